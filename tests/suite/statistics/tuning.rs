//! Cross-validated penalties against a plain loop of cold fits, and where automatic grids start.

use logitron::ErrorKind::*;
use logitron::nalgebra::DMatrix;
use logitron::{
    Criterion, Dataset, Features, Folds, Grid, LinearClassifier, LogOdds, LogisticRegression, Loss,
    SoftmaxRegression, Truth, Validation,
};

use super::{SAMPLE, assert_refused, assert_relative, compress, generate};
use crate::common::assert_close;

fn means(curve: &[Validation]) -> Vec<f64> {
    curve.iter().map(Validation::mean).collect()
}

#[track_caller]
fn check_against_a_loop<F: Loss + LogOdds + Clone>(
    learner: LinearClassifier<F>,
    data: &Dataset<'_, f64, usize>,
    grid: Grid,
    criterion: Criterion,
) {
    let (learner, folds) = (learner.tolerance(1e-13), Folds::stratified(4).seed(3));
    let tuned = learner
        .tune_by(data, &grid.points(5).span(1e-2), &folds, criterion)
        .unwrap();
    // At the first point a fold's scores can be constant or nearly so, and rounding then decides their ranks.
    for (point, &(l1, l2)) in tuned
        .path()
        .penalties()
        .iter()
        .enumerate()
        .skip(usize::from(criterion != Criterion::Loss))
    {
        let cold = learner.clone().l1(l1).l2(l2);
        let measure = |[train, test]: [Dataset<'_, f64, usize>; 2]| {
            let (model, truth, x) = (cold.fit_with(&train)?, Truth::of(&test)?, test.features());
            match criterion {
                Criterion::Loss => truth.log_loss(&model.probabilities(&x)?),
                Criterion::ErrorRate => Ok(1.0 - truth.accuracy(&model.predict(&x)?)?),
                _ => Ok(1.0
                    - truth
                        .ranking(model.probabilities(&x)?.column(1).as_slice())?
                        .auc()),
            }
        };
        let expected: Vec<f64> = folds
            .split(data)
            .unwrap()
            .into_iter()
            .map(|split| measure(split).unwrap())
            .collect();
        assert_close(tuned.curve()[point].folds(), &expected, 1e-5);
        let [own, whole] = [&tuned.path().models()[point], &cold.fit_with(data).unwrap()]
            .map(|model| model.probabilities(&data.features()).unwrap());
        assert_close(own.as_slice(), whole.as_slice(), 1e-5);
    }
}

#[test]
fn a_tuned_curve_equals_cold_fits_on_each_fold() {
    let (starts, indices, values) = compress(&SAMPLE.x);
    let sparse = Features::csr(3, &starts, &indices, &values).unwrap();
    let (sparse, weighted) = (
        Dataset::new(&sparse, &SAMPLE.y).unwrap(),
        SAMPLE.binary().weights(&SAMPLE.weights),
    );
    let (logistic, softmax) = (
        LogisticRegression::new().standardize(),
        SoftmaxRegression::new().standardize(),
    );
    let shaped = logistic
        .clone()
        .penalty_factors([0.0, 2.0, 1.0])
        .lower_bounds([-1.0, -0.03, 0.0]);
    for criterion in [
        Criterion::Loss,
        Criterion::ErrorRate,
        Criterion::OneMinusAuc,
    ] {
        check_against_a_loop(logistic.clone(), &sparse, Grid::lasso(), criterion);
        check_against_a_loop(shaped.clone(), &weighted, Grid::elastic_net(0.5), criterion);
        check_against_a_loop(softmax.clone(), &weighted, Grid::ridge(), criterion);
    }
    check_against_a_loop(
        logistic.intercept(false),
        &weighted,
        Grid::lasso(),
        Criterion::Loss,
    );
    check_against_a_loop(
        softmax.clone(),
        &SAMPLE.multinomial(),
        Grid::elastic_net(0.7),
        Criterion::Loss,
    );
    check_against_a_loop(
        softmax,
        &SAMPLE.multinomial().weights(&SAMPLE.weights),
        Grid::lasso(),
        Criterion::ErrorRate,
    );
}

#[test]
fn held_out_rows_keep_their_offsets_and_f32_rows_tune_alike() {
    // An offset of 3·x equals a coefficient that is held at 3.
    let (offsets, folds) = (SAMPLE.x.column(0) * 3.0, Folds::stratified(5));
    let (grid, rest) = (Grid::l1([0.1, 0.01]), SAMPLE.x.columns(1, 2));
    let (learner, far) = (LogisticRegression::new().tolerance(1e-12), f64::INFINITY);
    let held = learner
        .clone()
        .lower_bounds([3.0, -far, -far])
        .upper_bounds([3.0, far, far]);
    let expected = means(held.tune(&SAMPLE.binary(), &grid, &folds).unwrap().curve());
    let data = Dataset::new(&rest, &SAMPLE.y)
        .unwrap()
        .offsets(offsets.as_slice());
    assert_close(
        &means(learner.tune(&data, &grid, &folds).unwrap().curve()),
        &expected,
        1e-5,
    );

    let (rest, offsets) = (rest.into_owned().cast::<f32>(), offsets.cast::<f32>());
    let data = Dataset::new(&rest, &SAMPLE.y)
        .unwrap()
        .offsets(offsets.as_slice());
    assert_close(
        &means(
            LogisticRegression::new()
                .tune(&data, &grid, &folds)
                .unwrap()
                .curve(),
        ),
        &expected,
        1e-3,
    );
}

#[test]
fn the_one_standard_error_choice_is_sparser_and_keeps_the_true_features() {
    let (x, y) = generate(7, 300, 40, 2);
    let tune = || {
        LogisticRegression::new().tune(
            &Dataset::new(&x, &y)?,
            &Grid::lasso(),
            &Folds::stratified(5),
        )
    };
    let tuned = tune().unwrap();
    let (curve, best, simple) = (
        means(tuned.curve()),
        tuned.best_index(),
        tuned.one_standard_error_index().unwrap(),
    );
    let bar = curve[best] + tuned.curve()[best].standard_error().unwrap();
    assert!(curve.iter().all(|&mean| mean >= curve[best]) && best < 49);
    assert!(
        simple < best && curve[simple] <= bar && curve[..simple].iter().all(|&mean| mean > bar)
    );
    let w = tuned.one_standard_error().unwrap().coefficients();
    assert!(
        w[0] < 0.0 && w[1] > 0.0 && w.iter().filter(|&&w| w != 0.0).count() < 10,
        "{w}"
    );
    let refit = |(l1, _)| LogisticRegression::new().l1(l1).fit(&x, &y).unwrap();
    assert_close(
        refit(tuned.one_standard_error_penalty().unwrap())
            .coefficients()
            .as_slice(),
        w.as_slice(),
        1e-4,
    );
    assert_close(
        refit(tuned.best_penalty()).coefficients().as_slice(),
        tuned.best().coefficients().as_slice(),
        1e-4,
    );
    let text = tuned.to_string();
    assert_eq!(
        ["best", "1 s.e."].map(|mark| text.lines().position(|line| line.starts_with(mark))),
        [best + 1, simple + 1].map(Some)
    );

    let alone = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap()
        .install(tune)
        .unwrap();
    assert_eq!(alone.curve(), tuned.curve());
}

#[test]
fn an_automatic_grid_starts_at_glmnets_lambda_max() {
    let (v, x) = (&SAMPLE.weights, &SAMPLE.x);
    let mean = |value: &dyn Fn(usize) -> f64| {
        (0..90).map(|i| v[i] * value(i)).sum::<f64>() / v.iter().sum::<f64>()
    };
    let (share, factors) = (mean(&|i| SAMPLE.y[i] as f64), [3.0, 0.5, 1.0]);
    let needed = |j: usize| {
        let centre = mean(&|i| x[(i, j)]);
        let spread = mean(&|i| (x[(i, j)] - centre).powi(2)).sqrt();
        mean(&|i| x[(i, j)] * (SAMPLE.y[i] as f64 - share)).abs() / spread / factors[j]
    };
    let lambda = (0..3).map(needed).fold(0.0, f64::max) / 0.4;
    let (learner, grid) = (
        LogisticRegression::new()
            .standardize()
            .penalty_factors(factors),
        Grid::elastic_net(0.4),
    );
    let path = learner
        .path(&SAMPLE.binary().weights(v), &grid.points(3).span(0.81))
        .unwrap();
    let actual: Vec<f64> = path
        .penalties()
        .iter()
        .flat_map(|&(l1, l2)| [l1, l2])
        .collect();
    assert_relative(
        &actual,
        &[0.4, 0.6, 0.36, 0.54, 0.324, 0.486].map(|share| share * lambda),
        1e-5,
    );
}

#[test]
fn the_first_point_of_a_grid_is_the_last_with_no_penalised_coefficient() {
    let (grid, offsets) = (Grid::lasso().points(2).span(0.99), SAMPLE.offsets.repeat(3));
    let used = |w: &DMatrix<f64>| w.columns(1, 2).iter().any(|&w| w != 0.0);
    let data = SAMPLE
        .binary()
        .weights(&SAMPLE.weights)
        .offsets(&SAMPLE.offsets);
    let free = LogisticRegression::new().penalty_factors([0.0, 1.0, 1.0]);
    for learner in [
        free.clone(),
        free.clone().lower_bounds([0.0; 3]),
        free.clone().intercept(false),
        free.l2(0.1),
    ] {
        let path = learner.path(&data, &grid).unwrap();
        assert_eq!(
            [0, 1].map(|point| used(path.models()[point].coefficients())),
            [false, true]
        );
    }
    let learner = SoftmaxRegression::new().penalty_factors([0.0, 1.0, 1.0]);
    let path = learner
        .path(&SAMPLE.multinomial().offsets(&offsets), &grid)
        .unwrap();
    assert_eq!(
        [0, 1].map(|point| used(path.models()[point].coefficients())),
        [false, true]
    );
}

#[test]
fn a_test_fold_of_one_class_has_a_loss_but_no_auc() {
    let y: Vec<bool> = (0..90).map(|row| row < 3).collect();
    let (data, learner) = (
        Dataset::new(&SAMPLE.x, &y).unwrap(),
        LogisticRegression::new(),
    );
    let tune =
        |criterion| learner.tune_by(&data, &Grid::l2([1e9]), &Folds::stratified(5), criterion);
    // The fold without the rare class trains on 3 of 72.
    let folds = tune(Criterion::Loss).unwrap().curve()[0].folds().to_vec();
    assert_close(
        &[folds.into_iter().fold(1.0, f64::min)],
        &[(72.0_f64 / 69.0).ln()],
        1e-3,
    );
    assert_refused(tune(Criterion::OneMinusAuc), Classes, "no AUC");
}

#[test]
fn grids_that_make_no_sense_are_refused() {
    let (new, folds) = (LogisticRegression::new, Folds::stratified(3));
    for (learner, grid, kind, words) in [
        (new(), Grid::l1([]), InvalidSetting, "one or more"),
        (
            new(),
            Grid::l2([0.1, 1.0]),
            InvalidSetting,
            "largest to the smallest",
        ),
        (new(), Grid::l1([f64::NAN]), InvalidSetting, "NaN"),
        (new(), Grid::l1([0.1]).points(5), Unsupported, "automatic"),
        (new(), Grid::lasso().points(0), InvalidSetting, "`points`"),
        (new(), Grid::lasso().span(1.0), InvalidSetting, "`span`"),
        (
            new(),
            Grid::elastic_net(f64::NAN),
            InvalidSetting,
            "`alpha`",
        ),
        (new().l1(0.1), Grid::lasso(), Unsupported, "`l1`"),
        (new().firth(), Grid::ridge(), Unsupported, "Firth"),
        (
            new().penalty_factors([0.0; 3]),
            Grid::lasso(),
            Unsupported,
            "no scale",
        ),
    ] {
        assert_refused(learner.tune(&SAMPLE.binary(), &grid, &folds), kind, words);
    }
    let three = SoftmaxRegression::new().tune_by(
        &SAMPLE.multinomial(),
        &Grid::ridge(),
        &folds,
        Criterion::OneMinusAuc,
    );
    assert_refused(three, Classes, "two classes");
    let x = SAMPLE
        .x
        .map_with_location(|i, j, x| if (i, j) == (40, 2) { f64::NAN } else { x });
    for grid in [Grid::lasso(), Grid::ridge(), Grid::l1([0.1])] {
        assert_refused(
            new().tune(&Dataset::new(&x, &SAMPLE.y).unwrap(), &grid, &folds),
            InvalidValue,
            "row 40, column 2",
        );
    }
}

#[test]
fn tuning_and_certifying_leave_a_checkpoint_alone() {
    let (data, grid) = (crate::statistics::SAMPLE.binary(), Grid::ridge().points(3));
    let learner = LogisticRegression::new()
        .checkpoint(|_| Err(logitron::Error::new(logitron::ErrorKind::Other, "called")));
    let tuned = learner.tune(&data, &grid, &Folds::stratified(3)).unwrap();
    learner.tune_leave_one_out(&data, &grid).unwrap();
    learner.certify(&data, tuned.best()).unwrap();
    crate::statistics::assert_refused(
        learner.fit_with(&data),
        logitron::ErrorKind::Other,
        "called",
    );
}
