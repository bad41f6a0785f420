//! The most memory that a fit holds beyond its data, as counted by the allocator on all threads.

#[path = "../tests/common/allocator.rs"]
mod allocator;
mod common;

use logitron::nalgebra::DMatrix;
use logitron::{AsFeatures, Dataset, Features, Grid, LogisticRegression};

fn measure(name: &str, learner: &LogisticRegression, x: &impl AsFeatures, y: &[bool], data: usize) {
    let (time, extra) = allocator::peak(|| learner.fit(x, y).unwrap().report().elapsed());
    let extra = extra as f64;
    println!(
        "{name:48} {:8.1} MB, {:6.1}% of the data, in {time:.1?}",
        extra / 1e6,
        100.0 * extra / data as f64
    );
}

/// The path's own models are not counted.
fn measure_path(name: &str, x: &impl AsFeatures<Scalar = f64>, y: &[bool], data: usize) {
    let (learner, grid) = (
        LogisticRegression::new().tolerance(1e-6),
        Grid::lasso().span(0.01),
    );
    let clock = std::time::Instant::now();
    let (path, peak) =
        allocator::peak(|| learner.path(&Dataset::new(x, y).unwrap(), &grid).unwrap());
    let extra = (peak
        - path
            .models()
            .iter()
            .map(|model| 8 * model.coefficients().len())
            .sum::<usize>()) as f64;
    let (time, share) = (clock.elapsed(), 100.0 * extra / data as f64);
    println!(
        "{name:48} {:8.1} MB, {share:6.1}% of the data, in {time:.1?}",
        extra / 1e6
    );
}

fn main() {
    for (rows, columns) in [
        (50_000, 64),
        (500_000, 64),
        (5000, 400),
        (50_000, 400),
        (500, 2000),
        (500, 20_000),
    ] {
        let (values, y) = common::tall(rows, columns);
        let x = Features::row_major(&values, columns).unwrap();
        measure_path(
            &format!("{rows} × {columns}, a lasso path"),
            &x,
            &y,
            size_of_val(&values[..]),
        );
    }

    let ridge = LogisticRegression::new().l2(1e-6);
    for rows in [50_000, 500_000, 5_000_000] {
        let (values, y) = common::tall(rows, 64);
        let x = Features::row_major(&values, 64).unwrap();
        measure(
            &format!("{rows} × 64, by rows"),
            &ridge,
            &x,
            &y,
            size_of_val(&values[..]),
        );
        let x = DMatrix::from_row_slice(rows, 64, &values);
        measure(
            &format!("{rows} × 64, by columns"),
            &ridge,
            &x,
            &y,
            size_of_val(&values[..]),
        );
    }

    let (rows, length, mut random) = (100_000, 50, common::Random::new(1));
    for columns in [1_000_000, 10_000_000] {
        // Each row has an entry in each band of the columns. The first band is narrow, and decides the label.
        let band = columns / length;
        let index = |n: usize| {
            (n % length * band + random.below(if n.is_multiple_of(length) { 20 } else { band }))
                as u32
        };
        let indices: Vec<u32> = (0..rows * length).map(index).collect();
        let y: Vec<bool> = indices
            .chunks(length)
            .map(|row| random.below(20) < row[0] as usize)
            .collect();
        let (offsets, values): (Vec<usize>, _) = (
            (0..=rows).map(|row| row * length).collect(),
            vec![0.2; indices.len()],
        );
        let x = Features::csr(columns, &offsets, &indices, &values).unwrap();
        measure_path(
            &format!(
                "{} entries in {columns} columns, a lasso path",
                values.len()
            ),
            &x,
            &y,
            12 * values.len(),
        );
        for (name, learner) in [
            ("ridge", ridge.clone().l2(1e-5)),
            ("lasso", LogisticRegression::new().l1(1e-5)),
        ] {
            measure(
                &format!("{} entries in {columns} columns, {name}", values.len()),
                &learner,
                &x,
                &y,
                12 * values.len(),
            );
        }
    }
}
