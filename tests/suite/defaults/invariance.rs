//! What a table's author could as well have chosen otherwise leaves a tuned model's predictions as they are.

use logitron::{Folds, Frame, Grid, LogisticRegression, Pipeline};
use proptest::prelude::*;

use super::{draw, formula};
use crate::common::{Random, assert_close, seeded};

#[derive(Clone, Copy)]
struct Spelling {
    unit: f64,
    levels: [&'static str; 4],
    /// Of the outcome, and of its opposite.
    labels: [&'static str; 2],
}

const PLAIN: Spelling = Spelling {
    unit: 1.0,
    levels: ["a", "b", "c", "d"],
    labels: ["yes", "no"],
};

/// Each row's probability of the outcome, by a ridge and by a lasso.
fn tuned(
    seed: u64,
    Spelling {
        unit,
        levels,
        labels,
    }: Spelling,
) -> Vec<f64> {
    let mut random = Random::new(seed);
    let row = |_| {
        let (size, level, flag) = (
            random.normal().exp(),
            random.below(9).min(3),
            random.below(6) == 0,
        );
        let is_event = draw(
            &mut random,
            0.7 * size.ln() + [1.0, -1.0, 0.5, -0.5][level] + f64::from(flag),
        );
        (size, level, flag, is_event, random.below(10) > 0)
    };
    let rows = Vec::from_iter((0..120).map(row));
    let frame = Frame::new()
        .with("size", rows.iter().map(|row| row.4.then_some(unit * row.0)))
        .unwrap();
    let frame = frame
        .with("town", rows.iter().map(|row| levels[row.1]))
        .unwrap();
    let frame = frame
        .with("flag", rows.iter().map(|row| unit * f64::from(row.2)))
        .unwrap();
    let frame = frame
        .with("y", rows.iter().map(|row| labels[usize::from(!row.3)]))
        .unwrap();
    let pipeline = Pipeline::new(
        formula("y ~ size * town + flag + ns(size, 2)").impute(),
        LogisticRegression::new(),
    );
    let lasso = pipeline
        .tune(
            &frame,
            &Grid::lasso().points(15).span(1e-2),
            &Folds::stratified(4),
        )
        .unwrap();
    [&pipeline.fit_tuned(&frame).unwrap(), lasso.best()]
        .map(|model| model.probability_of(&frame, labels[0]).unwrap())
        .concat()
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn a_column_may_have_any_unit(seed: u64, exponent in -9..9) {
        assert_close(&tuned(seed, Spelling { unit: 3.0 * 10.0_f64.powi(exponent), ..PLAIN }), &tuned(seed, PLAIN), 1e-4);
    }

    #[test]
    fn levels_may_have_any_names(seed: u64, levels in Just(["Oslo", "bern", "Rome", "x1"]).prop_shuffle()) {
        assert_close(&tuned(seed, Spelling { levels, ..PLAIN }), &tuned(seed, PLAIN), 1e-4);
    }

    #[test]
    fn the_two_labels_may_swap_names(seed: u64, labels in prop::sample::select(&[["no", "yes"], ["bad", "good"], ["False", "True"]])) {
        assert_close(&tuned(seed, Spelling { labels, ..PLAIN }), &tuned(seed, PLAIN), 1e-4);
    }

    #[test]
    fn one_call_on_a_matrix_takes_any_units(seed: u64, exponents in [-9..9, -9..9, -9..9]) {
        let mut random = Random::new(seed);
        let row = |_| [random.normal(), f64::from(random.below(4) == 0), (random.normal() - 1.0).max(0.0)];
        let x: Vec<[f64; 3]> = (0..100).map(row).collect();
        let y: Vec<bool> = x.iter().map(|row| draw(&mut random, row.iter().sum())).collect();
        let scaled = x.iter().map(|row| std::array::from_fn(|j| row[j] * 10.0_f64.powi(exponents[j]))).collect();
        let [a, b] = [scaled, x].map(|x| LogisticRegression::new().fit_tuned(&x, &y).unwrap().probability_of(&x, true).unwrap());
        assert_close(&a, &b, 1e-4);
    }
}
