//! A pass, a fit and a prediction on 500,000 × 64 values, beside the floor of reading them once.

mod common;

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Capability, Features, LogisticRegression, Optimizer, Problem, Real, Result, Termination,
};
use rayon::prelude::*;

const ROWS: usize = 500_000;
const COLUMNS: usize = 64;

/// An optimizer that only evaluates, so that passes are timed through the public traits, with centring.
struct Evaluate(u64, std::sync::mpsc::Sender<Duration>);

impl Optimizer for Evaluate {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        w.fill(0.01);
        let (mut gradient, clock) = (w.clone(), Instant::now());
        (0..self.0).try_for_each(|_| problem.evaluate(w, &mut gradient).map(drop))?;
        self.1.send(clock.elapsed()).unwrap();
        Ok(Termination::Stopped)
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}

fn read(values: &[f64]) -> u64 {
    values
        .par_chunks(1 << 16)
        .map(|part| part.iter().fold(0, |bits, x| bits ^ x.to_bits()))
        .reduce(|| 0, |a, b| a ^ b)
}

fn layout<T: Real>(criterion: &mut Criterion, name: &str, x: &Features<'_, T>, y: &[bool]) {
    let learner = LogisticRegression::new().l2(1e-6).tolerance(1e-6);
    let model = learner.fit(x, y).unwrap();
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("pass", |b| {
        b.iter_custom(|count| {
            let (sender, time) = std::sync::mpsc::channel();
            learner
                .clone()
                .optimizer(Evaluate(count, sender))
                .fit(x, y)
                .unwrap();
            time.recv().unwrap()
        })
    });
    group.bench_function("fit", |b| b.iter(|| learner.fit(x, y).unwrap()));
    group.bench_function("predict", |b| b.iter(|| model.predict(x).unwrap()));
    group.finish();
}

fn passes(criterion: &mut Criterion) {
    let (values, y) = common::tall(ROWS, COLUMNS);
    criterion.bench_function("read", |b| b.iter(|| read(black_box(&values))));
    layout(
        criterion,
        "rows",
        &Features::row_major(&values, COLUMNS).unwrap(),
        &y,
    );
    let matrix = DMatrix::from_row_slice(ROWS, COLUMNS, &values);
    layout(
        criterion,
        "columns",
        &Features::column_major(matrix.as_slice(), ROWS).unwrap(),
        &y,
    );
    let narrow: Vec<f32> = values.iter().map(|&x| x as f32).collect();
    layout(
        criterion,
        "f32 rows",
        &Features::row_major(&narrow, COLUMNS).unwrap(),
        &y,
    );

    let (tenth, learner) = (
        Features::row_major(&values[..values.len() / 10], COLUMNS).unwrap(),
        LogisticRegression::new(),
    );
    let (learner, y) = (learner.l2(1e-6).tolerance(1e-6), &y[..ROWS / 10]);
    criterion.bench_function("a tenth of the rows/fit", |b| {
        b.iter(|| learner.fit(&tenth, y).unwrap())
    });
    let model = learner.fit(&tenth, y).unwrap();
    criterion.bench_function("one row", |b| {
        b.iter(|| *model.predict_row(black_box(&values[..COLUMNS])).unwrap())
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = passes
}
criterion_main!(benches);
