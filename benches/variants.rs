//! The race's L2 workloads under other settings: the default tolerance, `f32`, columns, one thread, and an SGD epoch.
//!
//! It reads the files that the race leaves in `target/race`, and passes over those that are not there.

use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use logitron::io::{LibsvmReader, Table, TableReader};
use logitron::{Features, LinearClassifier, LogisticRegression, Loss, Order, Sgd, SoftmaxRegression};

/// Each file, and scikit-learn's `C` for it.
const WORKLOADS: [(&str, f64); 9] = [
    ("wdbc.csv", 1.0),
    ("weather.csv", 1.0),
    ("tall.csv", 1.0),
    ("fashion-binary.csv", 1.0),
    ("a9a.libsvm", 1.0),
    ("news-binary.libsvm", 10.0),
    ("letter-softmax.csv", 1.0),
    ("fashion-softmax.csv", 0.1),
    ("news-softmax.libsvm", 10.0),
];

fn variants(criterion: &mut Criterion) {
    for (file, c) in WORKLOADS {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/race").join(file);
        let (name, kind) = file.split_once('.').unwrap();
        let table = match kind {
            _ if !path.exists() => {
                println!("{name}: run the race first");
                continue;
            }
            "csv" => TableReader::new().read_path(path).unwrap(),
            _ => LibsvmReader::new().read_path(path).unwrap(),
        };
        let l2 = 1.0 / (c * table.labels().len() as f64);
        match name.ends_with("softmax") {
            true => measure(criterion, name, &table, SoftmaxRegression::new().l2(l2)),
            false => measure(criterion, name, &table, LogisticRegression::new().l2(l2)),
        }
    }
}

fn measure<F: Loss + Clone>(criterion: &mut Criterion, name: &str, table: &Table, exact: LinearClassifier<F>) {
    let (x, y, learner) = (table.features(), table.labels(), exact.clone().tolerance(1e-6));
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("1e-6", |b| b.iter(|| learner.fit(x, y).unwrap()));
    group.bench_function("default", |b| b.iter(|| exact.fit(x, y).unwrap()));
    group.bench_function("one thread", |b| b.iter_custom(|count| alone.install(|| time(count, || learner.fit(x, y)))));
    if table.feature_names().is_some() {
        let columns = x.to_matrix();
        group.bench_function("columns", |b| b.iter(|| learner.fit(&columns, y).unwrap()));
        let narrow = columns.transpose().cast::<f32>();
        let narrow = Features::row_major(narrow.as_slice(), x.columns()).unwrap();
        group.bench_function("f32", |b| b.iter(|| learner.fit(&narrow, y).unwrap()));
    } else {
        let sgd = exact.optimizer(Sgd::new(0.1).order(Order::Shuffled).epochs(10));
        group.bench_function("10 epochs", |b| b.iter(|| sgd.fit(x, y).unwrap()));
    }
    group.finish();
}

fn time<R>(count: u64, fit: impl Fn() -> logitron::Result<R>) -> Duration {
    let clock = std::time::Instant::now();
    (0..count).for_each(|_| drop(fit().unwrap()));
    clock.elapsed()
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = variants
}
criterion_main!(benches);
