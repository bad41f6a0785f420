//! The search of an automatic grid, against the same grid fitted whole.

use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, Dataset, Features, Folds, Formula, Frame, Grid, Linear, LogisticRegression,
    Model, PathEnd, Pipeline, Tuned,
};

use crate::common::{Random, assert_close};

type Binary = Model<bool, Linear<f64, CrossEntropy>>;

fn labels(random: &mut Random, scores: impl Iterator<Item = f64>) -> Vec<bool> {
    scores
        .map(|score| random.uniform() < 1.0 / (1.0 + (-score).exp()))
        .collect()
}

/// Its curve is that of folds that are solved to the end, and its choice is as good as that of every point.
#[track_caller]
fn searched(
    learner: &LogisticRegression,
    data: &Dataset<'_, f64, bool>,
    grid: Grid,
) -> Tuned<Binary> {
    let folds = Folds::stratified(4);
    let tuned = learner.tune(data, &grid, &folds).unwrap();
    let whole = learner.tune(data, &grid.points(50), &folds).unwrap();
    let least = |tuned: &Tuned<Binary>| tuned.curve()[tuned.best_index()].mean();
    assert!(least(&tuned) <= 1.003 * least(&whole), "{tuned}\n{whole}");
    assert!(tuned.curve().len() <= 20);

    let (l1, l2): (Vec<f64>, Vec<f64>) = tuned.path().penalties().iter().copied().unzip();
    let same = if l1[0] > 0.0 {
        Grid::l1(l1)
    } else {
        Grid::l2(l2)
    };
    let exact = learner
        .clone()
        .tolerance(1e-10)
        .tune(data, &same, &folds)
        .unwrap();
    for (found, exact) in tuned.curve().iter().zip(exact.curve()) {
        assert!(
            (found.mean() / exact.mean() - 1.0).abs() < 0.01,
            "{found:.5} is not {exact:.5}"
        );
    }

    let chosen = [
        tuned.best_index(),
        tuned.one_standard_error_index().unwrap(),
    ];
    for (point, (model, exact)) in tuned
        .path()
        .models()
        .iter()
        .zip(exact.path().models())
        .enumerate()
    {
        let tolerance = if chosen.contains(&point) { 1e-10 } else { 1e-4 };
        let gap = model.report().gap().unwrap();
        assert!(gap.is_proved() && gap.value() <= tolerance);
        assert!(model.report().objective() <= exact.report().objective() * (1.0 + 2.0 * tolerance));
    }
    tuned
}

#[test]
fn a_search_chooses_as_well_as_the_whole_grid() {
    for (seed, rows, columns, size) in [
        (1, 1500, 8, 1.0),
        (2, 200, 60, 0.5),
        (3, 60, 300, 1.0),
        (4, 300, 20, 0.0),
    ] {
        let mut random = Random::new(seed);
        let x = DMatrix::from_fn(rows, columns, |_, _| random.normal());
        let y = labels(
            &mut random,
            x.row_iter()
                .map(|row| size * (2.0 * row[0] - row[1] + row[2])),
        );
        let data = Dataset::new(&x, &y).unwrap();
        for grid in [Grid::ridge(), Grid::lasso()] {
            searched(&LogisticRegression::new(), &data, grid);
        }
    }
}

#[test]
fn a_signal_in_the_difference_of_two_columns_is_found_past_the_first_turn() {
    let mut random = Random::new(5);
    let mut x = DMatrix::from_fn(1200, 30, |_, _| random.normal());
    let y = labels(
        &mut random,
        x.row_iter().map(|row| 0.5 * row[0] + 1.5 * row[1]),
    );
    x.set_column(1, &(x.column(0) + 0.003 * x.column(1)));
    let tuned = searched(
        &LogisticRegression::new().standardize(),
        &Dataset::new(&x, &y).unwrap(),
        Grid::ridge(),
    );
    assert!(tuned.best_penalty().1 < 1e-6 && tuned.curve()[tuned.best_index()].mean() < 0.6);
}

#[test]
fn a_small_column_is_reached_past_the_noise_that_overfits_before_it() {
    for seed in 0..4 {
        let mut random = Random::new(seed);
        let mut x = DMatrix::from_fn(100, 30, |_, _| random.normal());
        let y = labels(&mut random, x.column(0).iter().map(|x| 20.0 * x));
        x.column_mut(0).scale_mut(1e-3);
        let data = Dataset::new(&x, &y).unwrap();
        let least = |grid: Grid| {
            let tuned = LogisticRegression::new()
                .tune(&data, &grid, &Folds::stratified(5))
                .unwrap();
            tuned.curve()[tuned.best_index()].mean()
        };
        assert!(least(Grid::ridge()) <= 1.03 * least(Grid::ridge().points(70)));
    }
}

#[test]
fn the_folds_of_a_text_learn_nothing_from_the_rows_that_they_test() {
    const WORDS: usize = 4000;
    let mut random = Random::new(6);
    let effects = Vec::from_iter((0..WORDS).map(|_| random.normal()));
    let mut starts = vec![0];
    let mut words = Vec::new();
    let mut scores = Vec::new();
    for _ in 0..800 {
        let word = |_| (WORDS as f64).powf(random.uniform()) as u32 - 1;
        let own = std::collections::BTreeSet::from_iter((0..30).map(word));
        scores.push(own.iter().map(|&word| effects[word as usize]).sum());
        words.extend(own);
        starts.push(words.len());
    }
    let ones = vec![1.0; words.len()];
    let x = Features::csr(WORDS, &starts, &words, &ones).unwrap();
    let y = labels(&mut random, scores.into_iter());
    let tuned = searched(
        &LogisticRegression::new(),
        &Dataset::new(&x, &y).unwrap(),
        Grid::ridge(),
    );
    assert_eq!(tuned.path().end(), PathEnd::Turned);
}

#[test]
fn folds_that_share_the_features_of_all_rows_measure_what_their_own_would() {
    let mut random = Random::new(8);
    let x = Vec::from_iter((0..240).map(|_| random.normal()));
    let y = labels(&mut random, x.iter().copied());
    let frame = Frame::new()
        .with("y", y.iter().copied())
        .and_then(|frame| frame.with("x", x.iter().copied()))
        .and_then(|frame| {
            frame.with(
                "gappy",
                x.iter()
                    .enumerate()
                    .map(|(row, x)| (row % 7 > 0).then_some(x * x)),
            )
        })
        .and_then(|frame| {
            frame.with(
                "town",
                (0..240).map(|row| {
                    ["Oslo", "Lund", "Bonn", "Riga"][row / 80 + usize::from(row == 239)]
                }),
            )
        })
        .unwrap();
    let split = |fold: usize| -> [Vec<usize>; 2] {
        (0..240)
            .partition::<Vec<_>, _>(|row| row % 3 != fold)
            .into()
    };
    for text in ["y ~ x", "y ~ x + town", "y ~ x + gappy", "y ~ ns(x, 3)"] {
        let formula = Formula::new(text).unwrap().impute().average_unseen();
        let pipeline = |l2: f64| Pipeline::new(formula.clone(), LogisticRegression::new().l2(l2));
        let tuned = pipeline(0.0)
            .tune(
                &frame,
                &Grid::ridge(),
                &Folds::given((0..3).map(split).collect::<Vec<_>>()),
            )
            .unwrap();
        let own = |fold: usize| {
            let [train, test] = split(fold);
            let model = pipeline(tuned.best_penalty().1)
                .fit(&frame.select_rows(&train).unwrap())
                .unwrap();
            let chances = model
                .probabilities(&frame.select_rows(&test).unwrap())
                .unwrap();
            test.iter()
                .enumerate()
                .map(|(n, &row)| -chances[(n, usize::from(y[row]))].ln())
                .sum::<f64>()
                / 80.0
        };
        assert_close(
            tuned.curve()[tuned.best_index()].folds(),
            &Vec::from_iter((0..3).map(own)),
            5e-4,
        );
    }
}
