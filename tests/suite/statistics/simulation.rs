//! Intervals cover the truth as often as they claim.

use logitron::nalgebra::DMatrix;
use logitron::{Dataset, Inference, LogisticRegression, logistic};

use crate::common::Random;

const TRUTH: [f64; 3] = [-0.5, 0.8, -0.4];
const TRIALS: usize = 5000;

/// Each kind of interval must cover its true value in 94% to 96% of the trials.
fn check_coverage(
    seed: u64,
    rows: usize,
    learner: &LogisticRegression,
    covered: impl Fn(Inference<'_, bool>) -> Vec<([f64; 2], f64)>,
) {
    let (mut random, mut hits) = (Random::new(seed), Vec::new());
    for _ in 0..TRIALS {
        let x = DMatrix::from_fn(rows, 2, |_, _| random.normal());
        let chance =
            |row: usize| logistic(TRUTH[0] + TRUTH[1] * x[(row, 0)] + TRUTH[2] * x[(row, 1)]);
        let y: Vec<bool> = (0..rows)
            .map(|row| random.uniform() < chance(row))
            .collect();
        let intervals = covered(learner.infer(&Dataset::new(&x, &y).unwrap()).unwrap());
        hits.resize(intervals.len(), 0.0);
        for (hits, ([low, high], truth)) in hits.iter_mut().zip(intervals) {
            *hits += f64::from(low < truth && truth < high) / TRIALS as f64;
        }
    }
    println!("coverage: {hits:.4?}");
    assert!(
        hits.iter().all(|share| (0.94..=0.96).contains(share)),
        "{hits:?}"
    );
}

fn wald(fit: &Inference<'_, bool>) -> Vec<([f64; 2], f64)> {
    fit.terms()
        .iter()
        .map(|term| term.estimate().unwrap().interval())
        .zip(TRUTH)
        .collect()
}

#[test]
#[ignore = "takes many seconds"]
fn wald_sandwich_and_probability_intervals_cover_94_to_96_percent() {
    check_coverage(1, 400, &LogisticRegression::new(), |fit| {
        let at = fit.probability_intervals(&[[1.0, 1.0]]).unwrap();
        let probability = ([at.lower()[1], at.upper()[1]], logistic(TRUTH.iter().sum()));
        [
            wald(&fit),
            vec![probability],
            wald(&fit.robust(logitron::Robust::Hc1).unwrap()),
        ]
        .concat()
    });
}

#[test]
#[ignore = "takes many seconds"]
fn firths_profile_interval_covers_94_to_96_percent_in_small_samples() {
    check_coverage(2, 50, &LogisticRegression::new().firth(), |fit| {
        vec![(fit.profile_interval(1).unwrap(), TRUTH[1])]
    });
}
