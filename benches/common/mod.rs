//! Generated problems that the benchmarks share.

#[path = "../../tests/common/mod.rs"]
mod tests;

pub(crate) use tests::Random;

/// Row-major values whose neighbouring columns are correlated, and labels drawn from a logistic model of them.
pub fn tall(rows: usize, columns: usize) -> (Vec<f64>, Vec<bool>) {
    let mut random = Random::new(1);
    let truth: Vec<f64> = (0..columns).map(|_| 0.3 * random.normal()).collect();
    let mut last = 0.0;
    let mut next = || {
        last = 0.7 * last + 0.7 * random.normal();
        last
    };
    let values: Vec<f64> = (0..rows * columns).map(|_| next()).collect();
    let score = |row: &[f64]| row.iter().zip(&truth).map(|(x, w)| x * w).sum::<f64>() - 0.5;
    let labels = values
        .chunks(columns)
        .map(|row| random.uniform() < logitron::logistic(score(row)))
        .collect();
    (values, labels)
}
