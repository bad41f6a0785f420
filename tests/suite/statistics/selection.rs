//! Intervals after a lasso cover the truth as often as they claim.

use logitron::{Dataset, ErrorKind, Features, LogisticRegression, logistic};
use rayon::prelude::*;

use super::{SAMPLE, assert_refused};
use crate::common::Random;

const ROWS: usize = 400;
const COLUMNS: usize = 600;
const SAMPLES: u64 = 500;

/// The coverage of two columns' intervals. Neighbouring columns have a correlation of 0.5, and every `spacing`th has an effect.
fn coverage(effects: [f64; 10], spacing: usize, wanted: [usize; 2]) -> [f64; 2] {
    let truth = |j: usize| {
        effects
            .get(j / spacing)
            .filter(|_| j.is_multiple_of(spacing))
            .copied()
            .unwrap_or(0.0)
    };
    let covers = |seed: u64| {
        let (mut random, mut last) = (Random::new(seed), 0.0);
        let mut next = |_| {
            last = 0.5 * last + 0.75_f64.sqrt() * random.normal();
            last
        };
        let values = Vec::from_iter((0..ROWS * COLUMNS).map(&mut next));
        let score = |row: &[f64]| (0..10).map(|n| effects[n] * row[n * spacing]).sum::<f64>();
        let y = Vec::from_iter(
            values
                .chunks(COLUMNS)
                .map(|row| random.uniform() < logistic(score(row))),
        );
        let (x, names) = (
            Features::row_major(&values, COLUMNS).unwrap(),
            wanted.map(|j| format!("x{j}")),
        );
        let fit = LogisticRegression::new()
            .infer_after_selection(&Dataset::new(&x, &y).unwrap(), names, 0.95)
            .unwrap();
        let interval = |n: usize| fit.terms()[n].estimate().unwrap().interval();
        [0, 1].map(|n| interval(n)[0] < truth(wanted[n]) && truth(wanted[n]) < interval(n)[1])
    };
    let hits: Vec<[bool; 2]> = (0..SAMPLES).into_par_iter().map(covers).collect();
    [0, 1].map(|n| hits.iter().filter(|hits| hits[n]).count() as f64 / SAMPLES as f64)
}

#[test]
#[ignore = "takes many seconds"]
fn a_moderate_effect_and_a_null_one_beside_it_are_covered_92_to_98_percent() {
    let alternating = std::array::from_fn(|n| [0.5, -0.5][n % 2]);
    let shares = [
        coverage([0.5; 10], 1, [4, 10]),
        coverage(alternating, 7, [14, 15]),
    ]
    .concat();
    println!("coverage: {shares:.3?}");
    assert!(
        shares.iter().all(|share| (0.92..=0.98).contains(share)),
        "{shares:?}"
    );
}

#[test]
fn a_penalty_of_the_users_own_or_an_unknown_name_is_refused() {
    let infer = |learner: LogisticRegression, name| {
        learner.infer_after_selection(&SAMPLE.binary(), [name], 0.95)
    };
    assert_refused(
        infer(LogisticRegression::new().l1(0.1), "x0"),
        ErrorKind::Unsupported,
        "its own penalties",
    );
    assert_refused(
        infer(LogisticRegression::new(), "x9"),
        ErrorKind::InvalidSetting,
        "`x9`",
    );
}
