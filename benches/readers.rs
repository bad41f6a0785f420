//! How many bytes a second each reader takes in, on one thread, from text that is already in memory.

use criterion::{Criterion, Throughput};
use logitron::io::{LibsvmReader, TableReader};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

const COLUMNS: usize = 50;

/// About 8 MB of lines, each a label and then cells that are made from their column and a uniform number.
fn text(header: String, delimiter: char, cell: fn(usize, f64) -> String) -> String {
    let (mut text, mut random) = (header, Xoshiro256PlusPlus::seed_from_u64(1));
    while text.len() < 8_000_000 {
        text += ["0", "1"][random.next_u64() as usize % 2];
        for column in 0..COLUMNS {
            text.push(delimiter);
            text += &cell(
                column,
                (random.next_u64() >> 11) as f64 / (1_u64 << 53) as f64,
            );
        }
        text.push('\n');
    }
    text
}

fn table(delimiter: char, cell: fn(usize, f64) -> String) -> String {
    let names: String = (0..COLUMNS)
        .map(|column| format!("{delimiter}x{column}"))
        .collect();
    text(format!("label{names}\n"), delimiter, cell)
}

fn main() {
    let tables = [
        (
            "17 digits",
            table(',', |_, u| format!("{}", 20.0 * u - 10.0)),
        ),
        (
            "4 decimals",
            table(',', |_, u| format!("{:.4}", 20.0 * u - 10.0)),
        ),
        (
            "decimal commas",
            table(';', |_, u| {
                format!("{:.4}", 20.0 * u - 10.0).replace('.', ",")
            }),
        ),
        ("zeros and ones", table(',', |_, u| u.round().to_string())),
        (
            "quoted words in every tenth column",
            table(',', |column, u| match column % 10 {
                0 => ["\"north\"", "\"south\"", "\"east\""][(3.0 * u) as usize].into(),
                _ => format!("{:.4}", 20.0 * u),
            }),
        ),
    ];
    let sparse = [
        (
            "17 digits",
            text(String::new(), ' ', |column, u| {
                format!("{}:{u}", 500 * column + 1 + (u * 400.0) as usize)
            }),
        ),
        (
            "6 decimals",
            text(String::new(), ' ', |column, u| {
                format!("{}:{u:.6}", 500 * column + 1 + (u * 400.0) as usize)
            }),
        ),
        (
            "ones",
            text(String::new(), ' ', |column, u| {
                format!("{}:1", 5 * column + 1 + (u * 4.0) as usize)
            }),
        ),
    ];
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("read");
    for (name, text) in tables {
        group.throughput(Throughput::BytesDecimal(text.len() as u64));
        group.bench_function(format!("table, {name}"), |b| {
            b.iter(|| TableReader::new().read(text.as_bytes()).unwrap())
        });
    }
    for (name, text) in sparse {
        group.throughput(Throughput::BytesDecimal(text.len() as u64));
        group.bench_function(format!("libsvm, {name}"), |b| {
            b.iter(|| LibsvmReader::new().read(text.as_bytes()).unwrap())
        });
    }
    group.finish();
    criterion.final_summary();
}
