//! The folds of conditional regression.

use logitron::{
    Conditional, Dataset, Folds, Formula, Frame, Grid, LogisticRegression, Pipeline, Weights,
};

use super::{ROWS, Sample};
use crate::common::assert_close;

fn learner() -> Conditional {
    Conditional::new(LogisticRegression::new())
}

#[test]
fn shuffled_folds_keep_each_pair_whole() {
    // With no coefficient, a whole pair has a loss of ln 2 for its two rows. A pair that is cut would count in neither part.
    let sample = Sample::new();
    let (ill, pairs): (Vec<bool>, Vec<usize>) = (0..ROWS)
        .map(|row| (row < ROWS / 2, row % (ROWS / 2)))
        .unzip();
    let tuned = learner()
        .tune(
            &sample.with(&ill),
            &pairs,
            &Grid::l1([9.0, 1e-3]),
            &Folds::stratified(ROWS / 2),
        )
        .unwrap();
    assert_close(
        tuned.curve()[0].folds(),
        &[2.0_f64.ln() / 2.0; ROWS / 2],
        1e-12,
    );

    // As many folds as pairs leave out each once.
    let left_out = |pair: usize| {
        (0..ROWS)
            .partition::<Vec<_>, _>(|&row| pairs[row] != pair)
            .into()
    };
    let each = Folds::given((0..ROWS / 2).map(left_out));
    let expected = learner()
        .tune(&sample.with(&ill), &pairs, &Grid::l1([9.0, 1e-3]), &each)
        .unwrap();
    assert_close(
        &[tuned.curve()[1].mean()],
        &[expected.curve()[1].mean()],
        1e-9,
    );
}

#[test]
fn folds_that_cut_a_stratum_are_refused() {
    let sample = Sample::new();
    let data = sample.with(&sample.flags);
    let tune = |folds: Folds| learner().tune(&data, &sample.strata, &Grid::l2([1.0]), &folds);
    let per = |size: usize| Vec::from_iter((0..ROWS).map(|row| row / size));
    for folds in [Folds::grouped(3, &per(6)), Folds::by_time(6, &per(1))] {
        assert!(
            tune(folds)
                .unwrap_err()
                .to_string()
                .contains("other rows of its stratum")
        );
    }
    assert_eq!(
        tune(Folds::grouped(3, &per(8))).unwrap().curve()[0]
            .folds()
            .len(),
        3
    );
    assert!(
        tune(Folds::counts(3))
            .unwrap_err()
            .to_string()
            .contains("`stratum_weights`")
    );
}

#[test]
fn counts_of_pairs_are_shared_out_between_the_folds() {
    // 300 pairs have only the case exposed, 100 only the control, and 50 both.
    let exposed = [[1.0], [0.0], [0.0], [1.0], [1.0], [1.0]];
    let (ill, pair) = ([1, 0, 1, 0, 1, 0], [1, 1, 2, 2, 3, 3]);
    let counts = [300.0, 300.0, 100.0, 100.0, 50.0, 50.0];
    let data = Dataset::new(&exposed, &ill).unwrap().weights(&counts);
    let model = learner()
        .stratum_weights()
        .fit_tuned_with(&data, &pair)
        .unwrap();
    assert_close(model.coefficients().as_slice(), &[3.0_f64.ln()], 0.05);

    let table = Frame::new()
        .with("ill", ill)
        .unwrap()
        .with("pair", pair)
        .unwrap();
    let table = table
        .with("exposed", exposed.map(|[x]| x))
        .unwrap()
        .with("n", counts)
        .unwrap();
    let pipeline = Pipeline::new(
        Formula::new("ill ~ exposed").unwrap(),
        learner().stratum_weights(),
    );
    let model = pipeline
        .strata("pair")
        .weight("n")
        .fit_tuned(&table)
        .unwrap();
    assert_close(
        model.model().coefficients().as_slice(),
        &[3.0_f64.ln()],
        0.05,
    );

    // Sampling weights stand for no copies, so three strata make no more than three folds.
    let sampled = data.weights_are(Weights::Sampling);
    let error = learner()
        .tune(&sampled, &pair, &Grid::l2([1.0]), &Folds::stratified(4))
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("4 folds cannot be made of 3 strata"),
        "{error}"
    );
}

#[test]
fn a_column_that_the_strata_account_for_stays_at_zero_along_a_path() {
    let mut sample = Sample::new();
    for row in 0..ROWS {
        sample.x[(row, 2)] = sample.strata[row] as f64;
    }
    let path = learner()
        .path(
            &sample.with(&sample.flags),
            &sample.strata,
            &Grid::ridge().points(5),
        )
        .unwrap();
    for model in path.models() {
        assert_eq!(
            (model.coefficients()[2], model.report().aliased_columns()),
            (0.0, &[2][..])
        );
    }
}

#[test]
fn strata_without_a_case_give_a_fold_no_more_weight() {
    let sample = Sample::new();
    let data = sample.with(&sample.flags);
    let cases = |row: &usize| sample.flags[row / 4 * 4..][..4].iter().sum::<usize>();
    let used = |part: Vec<usize>| {
        Vec::from_iter(part.into_iter().filter(|row| (1..4).contains(&cases(row))))
    };
    let mean = |folds: Folds| {
        learner()
            .tune(&data, &sample.strata, &Grid::l2([0.1]), &folds)
            .unwrap()
            .curve()[0]
            .mean()
    };
    let without = Folds::given(Sample::splits().into_iter().map(|parts| parts.map(used)));
    assert_close(
        &[mean(Folds::given(Sample::splits()))],
        &[mean(without)],
        1e-9,
    );
}
