//! Data with no finite optimum, and data that only looks so.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    CloglogRegression, Conditional, Dataset, ErrorKind, Features, Lbfgs, Linear, LinearSvm,
    LogisticRegression, Newton, OneVsOne, Ordinal, SoftmaxRegression, Termination,
};

use super::sample::{LAYOUTS, Layout, Sample, assert_fails};
use crate::common::{Random, assert_close};

/// Overlapping classes, and a last column that is 1 in a few rows of the last class only.
fn marked(rows: usize, columns: usize, classes: usize) -> Sample {
    let mut sample = Sample::draw(7, rows, columns, classes, 1.0);
    sample.x.column_mut(columns - 1).fill(0.0);
    (0..rows)
        .filter(|&row| sample.y[row] == classes - 1)
        .take(3)
        .for_each(|row| sample.x[(row, columns - 1)] = 1.0);
    sample
}

#[test]
fn the_message_names_the_column_the_class_and_the_remedies() {
    let (x, y) = (
        [[1.0, 0.0], [2.0, 0.0], [3.0, 0.0], [4.0, 0.0], [2.5, 1.0]],
        ["ill", "well", "ill", "well", "well"],
    );
    let fit = LogisticRegression::new().fit_with(
        &Dataset::new(&x, &y)
            .unwrap()
            .feature_names(["age", "treated"]),
    );
    let error = assert_fails(
        fit,
        ErrorKind::Separation,
        &["`treated`", "\"well\"", "`fit_tuned`", ".firth()"],
    );
    assert_eq!(error.column(), Some(1));
}

#[test]
#[ignore = "takes many seconds"]
fn a_rare_marker_is_found_among_many_rows() {
    for (rows, layout) in [100, 60_000]
        .into_iter()
        .flat_map(|rows| LAYOUTS.map(|layout| (rows, layout)))
    {
        let binary = marked(rows, 8, 2);
        assert_fails(
            binary.fit::<f64, _>(&LogisticRegression::new(), layout),
            ErrorKind::Separation,
            &["column 7", "3 rows"],
        );
        assert_fails(
            binary.fit::<f32, _>(&LogisticRegression::new(), layout),
            ErrorKind::Separation,
            &["column 7"],
        );
        assert_fails(
            marked(rows, 8, 3).fit::<f64, _>(&SoftmaxRegression::new(), layout),
            ErrorKind::Separation,
            &["column 7"],
        );
    }
}

#[test]
fn a_loose_tolerance_does_not_hide_separation() {
    for rows in [100, 60_000] {
        let fit = LogisticRegression::new()
            .tolerance(1e-2)
            .fit_with(&marked(rows, 8, 2).data());
        assert_fails(fit, ErrorKind::Separation, &["column 7"]);
    }
}

#[test]
fn a_marker_hidden_in_a_difference_of_columns_is_found() {
    let mut sample = marked(500, 5, 2);
    sample.x.apply(|x| *x = (*x * 64.0).round() / 64.0);
    let hidden = sample.x.column(4) + sample.x.column(0);
    sample.x.set_column(4, &hidden);
    assert_fails(
        LogisticRegression::new().fit_with(&sample.data()),
        ErrorKind::Separation,
        &["column 0", "column 4"],
    );
}

#[test]
fn more_columns_than_rows_are_separable() {
    let sample = Sample::draw(1, 200, 10_000, 2, 0.01);
    for layout in LAYOUTS {
        assert_fails(
            sample.fit::<f64, _>(&LogisticRegression::new(), layout),
            ErrorKind::Separation,
            &["`fit_tuned`"],
        );
    }
}

#[test]
fn bounds_and_penalty_factors_decide_whether_a_direction_escapes() {
    let (sample, learner, far) = (marked(100, 2, 2), LogisticRegression::new(), f64::INFINITY);
    let fit = |learner: LogisticRegression| learner.fit_with(&sample.data());
    assert_eq!(
        fit(learner.clone().upper_bounds([far, 5.0]))
            .unwrap()
            .coefficients()[1],
        5.0
    );
    assert_fails(
        fit(learner.clone().lower_bounds([-far, 0.0])),
        ErrorKind::Separation,
        &["column 1"],
    );
    for penalised in [learner.clone().l2(0.01), learner.l1(0.001)] {
        assert_fails(
            fit(penalised.clone().penalty_factors([1.0, 0.0])),
            ErrorKind::Separation,
            &["column 1"],
        );
        assert_eq!(
            fit(penalised.penalty_factors([0.0, 1.0]))
                .unwrap()
                .report()
                .termination(),
            Termination::Converged
        );
    }
}

#[test]
fn one_faint_row_on_the_wrong_side_makes_the_optimum_finite() {
    // Each group's log-odds are those of its weights.
    let (x, y) = ([[0.0], [0.0], [1.0], [1.0]], [0, 1, 0, 1]);
    let model = LogisticRegression::new()
        .fit_with(
            &Dataset::new(&x, &y)
                .unwrap()
                .weights(&[1.0, 1e-9, 1e-9, 1.0]),
        )
        .unwrap();
    assert_close(model.coefficients().as_slice(), &[2.0 * 1e9_f64.ln()], 1e-5);
}

#[test]
fn separated_classes_are_no_error_for_the_hinge_or_when_opted_in() {
    let (x, y) = ([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]);
    assert_eq!(
        LinearSvm::new().fit(&x, &y).unwrap().predict(&x).unwrap(),
        y
    );
    let model = LogisticRegression::new()
        .allow_unconverged()
        .max_iterations(8)
        .fit(&x, &y)
        .unwrap();
    assert!(
        model.report().termination() != Termination::Converged && model.predict(&x).unwrap() == y
    );
}

#[test]
fn a_strategy_names_the_pair_that_is_separated() {
    let (x, y) = (
        [[0.0], [1.0], [2.0], [3.0], [0.5], [9.0], [4.0]],
        ["a", "b", "a", "b", "a", "c", "b"],
    );
    assert_fails(
        OneVsOne::new(LogisticRegression::new()).fit(&x, &y),
        ErrorKind::Separation,
        &["class \"c\" against \"a\""],
    );
}

#[test]
fn a_word_of_one_class_is_named_at_once_where_no_hessian_fits() {
    for class in 0..4 {
        let mut sample = Sample::draw(1, 400, 2500, 4, 0.1);
        sample.x.column_mut(7).fill(0.0);
        sample.x[(class, 7)] = 1.0;
        let result = sample.fit::<f64, _>(&SoftmaxRegression::new(), Layout::Csr);
        let error = assert_fails(
            result,
            ErrorKind::Separation,
            &["column 7 ", &format!("1 row of class \"{class}\"")],
        );
        assert!(error.report().unwrap().iterations() <= 1);
    }
}

#[test]
fn a_word_that_one_class_never_uses_names_that_class() {
    let mut sample = Sample::draw(2, 200, 3, 4, 1.0);
    let uses = |row: usize| row < 4 && row != 2;
    sample
        .x
        .column_mut(1)
        .iter_mut()
        .enumerate()
        .for_each(|(row, x)| *x = f64::from(uses(row)));
    let result = SoftmaxRegression::new().fit_with(&sample.data());
    assert_fails(
        result,
        ErrorKind::Separation,
        &["column 1 ", "1 row of class \"3\" from class \"2\"."],
    );
}

#[test]
fn columns_that_mix_others_at_another_scale_are_aliased_and_not_separated() {
    for seed in 0..300 {
        let (plain, mut random) = (
            Sample::draw(seed, 120, 4, 2 + seed as usize % 2, 1.0),
            Random::new(seed),
        );
        let factor = |i, j| {
            if j < 4 {
                f64::from(i == j)
            } else {
                [0.0, 0.0, 1.0, -300.0][random.below(4)]
            }
        };
        let x = (&plain.x * DMatrix::from_fn(4, 7, factor)).add_scalar(3.0);
        let mut order: Vec<usize> = (0..7).collect();
        order.sort_by_cached_key(|_| random.below(1000));
        let mixed = Sample::new(x.select_columns(&order), plain.y.clone());
        let objective = |sample: &Sample| {
            let model = SoftmaxRegression::new().fit_with(&sample.data());
            model
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
                .report()
                .objective()
        };
        assert!(
            (objective(&mixed) - objective(&plain)).abs() < 1e-9,
            "seed {seed}"
        );
    }
}

#[test]
fn a_bound_on_one_side_does_not_hide_a_softmaxs_separation() {
    let mut sample = Sample::draw(3, 60, 40, 3, 1.0);
    sample
        .x
        .column_iter_mut()
        .enumerate()
        .for_each(|(j, mut column)| column *= 10_f64.powi(j as i32 % 9 - 4));
    let new = || SoftmaxRegression::new().max_iterations(20);
    for learner in [
        new().lower_bounds([-0.2; 40]),
        new().upper_bounds([0.2; 40]),
    ] {
        assert_fails(
            learner.fit(&sample.x, &sample.y),
            ErrorKind::Separation,
            &["no finite fit"],
        );
    }
}

/// One or two factors as indicators, without their base levels. Each row has its level of both.
struct Factors {
    columns: usize,
    starts: Vec<usize>,
    indices: Vec<usize>,
    ones: Vec<f64>,
}

impl Factors {
    fn new(levels: usize, rows: impl Iterator<Item = [usize; 2]>) -> Self {
        let (mut starts, mut indices) = (vec![0], Vec::new());
        for [first, second] in rows {
            indices.extend(first.checked_sub(1));
            indices.extend(second.checked_sub(1).map(|level| levels - 1 + level));
            starts.push(indices.len());
        }
        Self {
            columns: indices.iter().max().unwrap() + 1,
            ones: vec![1.0; indices.len()],
            starts,
            indices,
        }
    }

    fn one(levels: usize, rows_to_a_level: usize) -> Self {
        Self::new(
            levels,
            (0..levels * rows_to_a_level).map(|row| [row / rows_to_a_level, 0]),
        )
    }

    fn x(&self) -> Features<'_, f64> {
        Features::csr(self.columns, &self.starts, &self.indices, &self.ones).unwrap()
    }
}

/// More than a Hessian can hold.
const LEVELS: usize = 9000;

/// Each level of four rows has one, two or three events.
fn mixed_labels() -> Vec<usize> {
    (0..4 * LEVELS)
        .map(|row| usize::from(row % 4 <= row / 4 % 3))
        .collect()
}

fn shards<'a>(data: &Dataset<'a, f64, usize>, count: usize) -> Vec<Dataset<'a, f64, usize>> {
    let rows = Vec::from_iter(0..data.rows());
    rows.chunks(rows.len().div_ceil(count))
        .map(|rows| data.select_rows(rows).unwrap())
        .collect()
}

#[test]
#[ignore = "takes many seconds"]
fn a_base_level_of_one_class_is_found_where_no_hessian_fits() {
    let (factor, mut y) = (Factors::one(LEVELS, 4), mixed_labels());
    y[..4].fill(0);
    let (x, words) = (factor.x(), ["4 rows of class \"0\""]);
    let data = Dataset::new(&x, &y).unwrap();
    let learner = LogisticRegression::new;
    assert_fails(learner().fit_with(&data), ErrorKind::Separation, &words);
    assert_fails(
        learner().fit_shards(&shards(&data, 3)),
        ErrorKind::Separation,
        &words,
    );
    assert_fails(
        learner().tolerance(1e-2).fit_with(&data),
        ErrorKind::Separation,
        &words,
    );
    assert_fails(
        learner().optimizer(Lbfgs::new()).fit_with(&data),
        ErrorKind::Separation,
        &words,
    );
    assert_fails(
        learner()
            .lower_bounds(vec![-9.0; LEVELS - 1])
            .fit_with(&data),
        ErrorKind::Separation,
        &words,
    );
    assert_fails(
        CloglogRegression::new().fit_with(&data),
        ErrorKind::Separation,
        &words,
    );

    let faint = Vec::from_iter((0..y.len()).map(|row| if row < 4 { 1e-12 } else { 1.0 }));
    assert_fails(
        learner().fit_with(&data.weights(&faint)),
        ErrorKind::Separation,
        &words,
    );
}

#[test]
fn a_large_factor_with_both_classes_in_each_level_gets_their_shares() {
    let model = LogisticRegression::new()
        .fit(&Factors::one(LEVELS, 4).x(), &mixed_labels())
        .unwrap();
    let entropy = |p: f64| -p * p.ln() - (1.0 - p) * (1.0 - p).ln();
    assert_close(
        &[model.report().objective()],
        &[(2.0 * entropy(0.25) + entropy(0.5)) / 3.0],
        1e-10,
    );
}

#[test]
fn a_second_factors_base_level_is_found_where_no_hessian_fits() {
    let y = mixed_labels();
    let is_rare = |row: usize| row % 6000 == 10;
    assert!(
        (0..y.len())
            .filter(|&row| is_rare(row))
            .all(|row| y[row] == 1)
    );
    let second = |row: usize| if is_rare(row) { 0 } else { 1 + row / 4 % 7 };
    let factors = Factors::new(LEVELS, (0..y.len()).map(|row| [row / 4, second(row)]));
    assert_fails(
        LogisticRegression::new().fit(&factors.x(), &y),
        ErrorKind::Separation,
        &["6 rows of class \"1\""],
    );
}

#[test]
fn a_base_level_without_one_of_three_classes_is_found_where_no_hessian_fits() {
    let labels = |levels: usize| {
        Vec::from_iter((0..3 * levels).map(|row| if row < 3 { row % 2 } else { row % 3 }))
    };
    let softmax = SoftmaxRegression::new().fit(&Factors::one(3000, 3).x(), &labels(3000));
    assert_fails(softmax, ErrorKind::Separation, &["from class \"2\""]);

    // An ordinal model has one coefficient for a level, which escapes only if all its rows lie at one end.
    let (factor, mut y) = (Factors::one(LEVELS, 3), labels(LEVELS));
    let ordinal = Ordinal::new(LogisticRegression::new());
    ordinal.fit(&factor.x(), &y).unwrap();
    y[..3].fill(0);
    assert_fails(
        ordinal.fit(&factor.x(), &y),
        ErrorKind::Separation,
        &["some rows"],
    );
}

#[test]
fn a_base_level_that_loses_every_pair_is_found_where_no_hessian_fits() {
    // Each other level wins one pair against the first of them, and loses one.
    let pairs = (2..LEVELS)
        .flat_map(|level| [level, 1, 1, level])
        .chain([1, 0]);
    let factor = Factors::new(LEVELS, pairs.map(|level| [level, 0]));
    let rows = factor.starts.len() - 1;
    let y = Vec::from_iter((0..rows).map(|row| row % 2 == 0));
    let strata = Vec::from_iter((0..rows).map(|row| row / 2));
    let fit = Conditional::new(LogisticRegression::new()).fit(&factor.x(), &y, &strata);
    assert_fails(fit, ErrorKind::Separation, &["some cases"]);
}

/// Tall enough for a start from a sample, at whose optimum the cloglog loss of one row that it lacks overflows.
fn with_an_outlier(mut sample: Sample) -> Sample {
    sample.y = (0..sample.y.len())
        .map(|row| {
            if sample.x[(row, 0)] > 0.5 {
                1
            } else {
                sample.y[row]
            }
        })
        .collect();
    (sample.x[(78, 0)], sample.y[78]) = (1e5, 0);
    sample
}

#[test]
fn a_start_that_overflows_is_dropped() {
    let mut sample = with_an_outlier(Sample::draw(0, 20_000, 12, 2, 1.0));
    let newton = CloglogRegression::new()
        .optimizer(Newton::new())
        .fit_with(&sample.data())
        .unwrap();
    let quick = CloglogRegression::new().fit_with(&sample.data()).unwrap();
    assert_eq!(quick.report().methods()[0], "subsampled-start");
    assert_close(
        &[quick.report().objective()],
        &[newton.report().objective()],
        1e-9,
    );

    sample
        .x
        .column_mut(11)
        .iter_mut()
        .zip(&sample.y)
        .for_each(|(x, &y)| *x = f64::from(y == 1 && *x > 1.0));
    assert_fails(
        CloglogRegression::new().fit_with(&sample.data()),
        ErrorKind::Separation,
        &["column 11"],
    );
    let streamed = CloglogRegression::new().fit_shards(&shards(&sample.data(), 25));
    assert_fails(streamed, ErrorKind::Separation, &["column 11"]);
}

#[test]
fn rows_that_a_start_has_left_without_any_slope_are_still_separated() {
    for rows in [100, 60_000] {
        let sample = marked(rows, 8, 2);
        let far = DMatrix::from_fn(1, 8, |_, j| if j == 7 { 5000.0 } else { 0.01 });
        let far: Linear<f64> = Linear::new(far, DVector::zeros(1)).unwrap();
        let learner = || LogisticRegression::new().start(&far);
        let spared = || learner().penalty_factors([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
        for learner in [
            learner(),
            spared().l2(1e-3),
            spared().l1(1e-3),
            learner().lower_bounds([-0.1; 8]),
        ] {
            assert_fails(
                learner.fit_with(&sample.data()),
                ErrorKind::Separation,
                &["column 7"],
            );
        }
    }
}
