//! A pass, a whole fit and an online pass over 1 GB of rows, in memory and from a spool.
//!
//! The rows are twenty copies of `weather` if `LOGITRON_SHARED` names the reference data, or else as many random ones.

use std::io::Read;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use logitron::io::{Spool, TableReader};
use logitron::{Lbfgs, LogisticRegression, Online, Report};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

fn one_copy() -> String {
    let mut text = String::new();
    if let Some(shared) = std::env::var_os("LOGITRON_SHARED") {
        let file =
            std::fs::File::open(std::path::Path::new(&shared).join("data/bench/weather.csv.gz"))
                .unwrap();
        flate2::read::GzDecoder::new(file)
            .read_to_string(&mut text)
            .unwrap();
        return text;
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    text += "label";
    text.extend((0..58).map(|column| format!(",x{column}")));
    for _ in 0..112_925 {
        let row: Vec<u64> = (0..59).map(|_| random.next_u64() % 10).collect();
        text += if row[0] + row[1] + row[58] > 13 {
            "\n1"
        } else {
            "\n0"
        };
        text.extend(row[..58].iter().map(|cell| format!(",{cell}")));
    }
    text + "\n"
}

/// The optimizer's time for each pass, which leaves out the first one that checks the shards.
fn passes(count: u64, fit: impl Fn() -> Report) -> Duration {
    (0..count)
        .map(|_| fit())
        .map(|report| report.elapsed().div_f64(report.passes()))
        .sum()
}

fn main() {
    let one = one_copy();
    let text = one.clone() + &one.split_once('\n').unwrap().1.repeat(19);
    let reader = TableReader::new();
    let (table, spool) = (
        reader.read(text.as_bytes()).unwrap(),
        Spool::table(&reader, text.as_bytes()).unwrap(),
    );
    let (data, learner) = (table.dataset().unwrap(), LogisticRegression::new().l2(1e-5));
    let stepper = learner.clone().optimizer(Lbfgs::new().steps(4));

    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("stream");
    group
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(spool.rows() as u64));
    group.bench_function("pass, in memory", |b| {
        b.iter_custom(|count| passes(count, || stepper.fit_with(&data).unwrap().report().clone()))
    });
    group.bench_function("pass, spooled", |b| {
        b.iter_custom(|count| {
            passes(count, || {
                stepper.fit_shards(&spool).unwrap().report().clone()
            })
        })
    });
    group.bench_function("fit, in memory", |b| {
        b.iter(|| learner.fit_with(&data).unwrap())
    });
    group.bench_function("fit, spooled", |b| {
        b.iter(|| learner.fit_shards(&spool).unwrap())
    });
    group.bench_function("online", |b| {
        b.iter(|| Online::logistic().learn_with(&data).unwrap())
    });
    group.finish();
    criterion.final_summary();
}
