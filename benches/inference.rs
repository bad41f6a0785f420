//! What a coefficient table and its extras cost beside a plain fit.
//!
//! It uses the table that `LOGITRON_TABLE` names, or else generated rows. `inference.py` times statsmodels beside it.

mod common;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use logitron::io::TableReader;
use logitron::{Dataset, Features, Grid, Label, LogisticRegression, Robust};

fn inference(criterion: &mut Criterion) {
    if let Some(path) = std::env::var_os("LOGITRON_TABLE") {
        return measure(
            criterion,
            &TableReader::new()
                .read_path(path)
                .unwrap()
                .dataset()
                .unwrap(),
        );
    }
    let (values, y) = common::tall(100_000, 50);
    measure(
        criterion,
        &Dataset::new(&Features::row_major(&values, 50).unwrap(), &y).unwrap(),
    );
}

fn measure<L: Label>(criterion: &mut Criterion, data: &Dataset<'_, f64, L>) {
    let (plain, firth) = (LogisticRegression::new(), LogisticRegression::new().firth());
    let (fit, grid) = (plain.infer(data).unwrap(), Grid::ridge().points(10));
    let errors = fit
        .terms()
        .into_iter()
        .filter_map(|term| term.estimate())
        .map(|estimate| estimate.standard_error());
    println!("standard errors: {:?}", errors.collect::<Vec<_>>());

    let mut group = criterion.benchmark_group("inference");
    group.sampling_mode(SamplingMode::Flat).sample_size(20);
    group.bench_function("fit", |b| b.iter(|| plain.fit_with(data).unwrap()));
    group.bench_function("table", |b| {
        b.iter(|| plain.infer(data).unwrap().to_string())
    });
    group.bench_function("hc1", |b| {
        b.iter(|| fit.clone().robust(Robust::Hc1).unwrap())
    });
    group.bench_function("effects", |b| b.iter(|| fit.marginal_effects().unwrap()));
    group.bench_function("influence", |b| b.iter(|| fit.influence().unwrap()));
    group.bench_function("profile", |b| b.iter(|| fit.profile_interval(1).unwrap()));
    group.bench_function("firth", |b| b.iter(|| firth.infer(data).unwrap()));
    group.bench_function("path", |b| b.iter(|| plain.path(data, &grid).unwrap()));
    group.bench_function("leave_one_out", |b| {
        b.iter(|| plain.tune_leave_one_out(data, &grid).unwrap())
    });
    group.finish();
}

criterion_group!(benches, inference);
criterion_main!(benches);
