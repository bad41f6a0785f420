//! Metrics and Platt scaling against scikit-learn, and the pointwise errors against their formulas.

use logitron::ErrorKind::*;
use logitron::nalgebra::DMatrix;
use logitron::{
    CalibrationBin, Dataset, LinearSvm, Measure, OneVsAll, OneVsOne, Perceptron, Platt,
    SoftmaxRegression, Threshold, Truth, generalization_bound,
};
use proptest::prelude::*;

use super::{REFERENCE, SAMPLE, assert_refused, generate, integers};
use crate::common::{assert_close, numbers, seeded};

fn given(key: &str) -> Vec<f64> {
    numbers(&REFERENCE["metrics"][key])
}

fn weighted(labels: &[usize]) -> Truth<'_, usize> {
    Truth::new(labels).weights(
        &SAMPLE
            .weights
            .iter()
            .map(|weight| 0.7 * weight)
            .collect::<Vec<_>>(),
    )
}

#[test]
fn the_confusion_matrix_and_its_measures_match_scikit_learn() {
    let (truth, predicted) = (
        weighted(&SAMPLE.classes),
        integers(&REFERENCE["metrics"]["predicted"]),
    );
    let confusion = truth.confusion(&predicted).unwrap();
    assert_close(confusion.counts().as_slice(), &given("confusion"), 1e-10);
    let actual = [
        truth.accuracy(&predicted).unwrap(),
        confusion.accuracy(),
        confusion.balanced_accuracy(),
        confusion.macro_f1(),
    ];
    assert_close(
        &actual,
        &["accuracy", "accuracy", "balanced_accuracy", "macro_f1"]
            .map(given)
            .concat(),
        1e-10,
    );
    let by_class = [
        logitron::Confusion::precision,
        logitron::Confusion::recall,
        logitron::Confusion::f1,
    ]
    .map(|measure| [0, 1, 2].map(|class| measure(&confusion, &class).unwrap()));
    assert_close(by_class.as_flattened(), &given("by_class"), 1e-10);
}

#[test]
fn log_loss_brier_score_and_calibration_match_scikit_learn() {
    let (p, scores) = (given("p"), given("scores"));
    let two = DMatrix::from_fn(90, 2, |row, k| [1.0 - p[row], p[row]][k]);
    let odds = |row: usize| [0.0, 1.0, -0.6].map(|slope| (slope * scores[row]).exp());
    let three = DMatrix::from_fn(90, 3, |row, k| odds(row)[k] / odds(row).iter().sum::<f64>());
    let cases = [
        (weighted(&SAMPLE.y), two),
        (weighted(&SAMPLE.classes), three),
    ];
    assert_close(
        &cases
            .each_ref()
            .map(|(truth, p)| truth.log_loss(p).unwrap()),
        &given("log_loss"),
        1e-10,
    );
    assert_close(
        &cases
            .each_ref()
            .map(|(truth, p)| truth.brier_score(p).unwrap()),
        &given("brier"),
        1e-10,
    );
    let bins = cases[0].0.calibration(&p, 4).unwrap();
    let curve = [CalibrationBin::observed, CalibrationBin::predicted]
        .map(|read| bins.iter().copied().map(read));
    assert_close(
        &curve.into_iter().flatten().collect::<Vec<_>>(),
        &given("calibration"),
        1e-10,
    );
}

#[test]
fn curves_with_ties_and_weights_match_scikit_learn() {
    let ranking = weighted(&SAMPLE.y).ranking(&given("scores")).unwrap();
    let read = |read: fn(Threshold) -> f64| {
        ranking
            .thresholds()
            .iter()
            .copied()
            .map(read)
            .collect::<Vec<_>>()
    };
    assert!(ranking.thresholds().len() < 20, "the scores have ties");
    assert_close(
        &[Threshold::false_positive_rate, Threshold::recall]
            .map(read)
            .concat(),
        &given("roc"),
        1e-10,
    );
    assert_close(
        &[Threshold::precision, Threshold::recall].map(read).concat(),
        &given("precision_recall"),
        1e-10,
    );
    assert_close(
        &[ranking.auc(), ranking.average_precision()],
        &["auc", "average_precision"].map(given).concat(),
        1e-10,
    );
}

#[test]
fn platts_curve_matches_scikit_learn() {
    // It takes any weights for counts.
    let weights = Vec::from_iter(SAMPLE.weights.iter().map(|weight| 0.7 * weight));
    let data = SAMPLE
        .binary()
        .weights(&weights)
        .weights_are(logitron::Weights::Counts);
    let platt = Platt::fit(&Truth::of(&data).unwrap(), &given("scores")).unwrap();
    assert_close(&[platt.slope(), platt.intercept()], &given("platt"), 1e-5);
    let flat = Platt::fit(&Truth::new(&[0, 1, 1, 1]), &[5.0; 4]).unwrap();
    assert_close(
        &[flat.probability(5.0)],
        &[(1.0 / 3.0 + 3.0 * 0.8) / 4.0],
        1e-6,
    );
}

#[test]
fn calibrated_models_come_close_to_the_true_models_log_loss() {
    for classes in [2, 3] {
        let [train, held, test] = [1, 2, 3].map(|seed| generate(seed, 1500, 3, classes));
        let (data, truth) = (Dataset::new(&held.0, &held.1).unwrap(), Truth::new(&test.1));
        let odds = test.0.columns(0, classes).map(|x| (1.5 * x).exp());
        let best = truth
            .log_loss(&odds.map_with_location(|row, _, own| own / odds.row(row).sum()))
            .unwrap();
        let svm = LinearSvm::new().l2(0.3);
        let pairs = OneVsOne::new(svm.clone())
            .fit(&train.0, &train.1)
            .unwrap()
            .calibrated(&data)
            .unwrap();
        let mut predictions = vec![pairs.probabilities(&test.0)];
        // With more classes, one against the rest is not logistic under a softmax, so it cannot reach the true loss.
        if classes == 2 {
            let all = OneVsAll::new(svm.clone())
                .fit(&train.0, &train.1)
                .unwrap()
                .calibrated(&data)
                .unwrap();
            predictions.push(all.probabilities(&test.0));
            predictions.push(
                svm.fit(&train.0, &train.1)
                    .unwrap()
                    .calibrated(&data)
                    .unwrap()
                    .probabilities(&test.0),
            );
        }
        for probabilities in predictions {
            assert_close(
                &[truth.log_loss(&probabilities.unwrap()).unwrap()],
                &[best],
                0.015,
            );
        }
    }
}

#[test]
fn calibrated_one_vs_all_normalises_platts_curve_for_each_class() {
    let [(x, y), (held, labels)] = [1, 2].map(|seed| generate(seed, 300, 3, 3));
    let model = OneVsAll::new(LinearSvm::new().l2(0.3)).fit(&x, &y).unwrap();
    let curves = [0, 1, 2].map(|class| {
        let sides: Vec<bool> = labels.iter().map(|&label| label == class).collect();
        Platt::fit(
            &Truth::new(&sides),
            model.scores(&held).unwrap().column(class).as_slice(),
        )
        .unwrap()
    });
    let each = model
        .scores(&x)
        .unwrap()
        .map_with_location(|_, class, score| curves[class].probability(score));
    let expected = each.map_with_location(|row, _, own| own / each.row(row).sum());
    let calibrated = model
        .calibrated(&Dataset::new(&held, &labels).unwrap())
        .unwrap();
    assert_close(
        calibrated.probabilities(&x).unwrap().as_slice(),
        expected.as_slice(),
        1e-9,
    );
}

#[test]
fn calibration_names_what_it_cannot_use() {
    let model = Perceptron::new()
        .fit(&[[-1.0], [1.0]], &["no", "yes"])
        .unwrap();
    let held = |labels| Dataset::new(&[[0.0], [1.0]], labels).unwrap();
    assert_refused(
        model.calibrated(&held(&["no", "no"])),
        Classes,
        "lack class \"yes\"",
    );
    assert_refused(
        model.calibrated(&held(&["no", "maybe"])),
        Classes,
        "row 1: its label \"maybe\"",
    );
    assert_refused(
        model.calibrated(&held(&["no", "yes"]).offsets(&[1.0, 2.0])),
        Unsupported,
        "offsets",
    );
    let softmax = SoftmaxRegression::new()
        .fit_with(&SAMPLE.multinomial())
        .unwrap();
    assert_refused(
        softmax.calibrated(&SAMPLE.multinomial()),
        Unsupported,
        "one score",
    );
}

#[test]
fn a_row_without_weight_adds_no_class_and_huge_weights_do_not_overflow() {
    let truth = Truth::new(&["a", "b", "c"])
        .weights(&[8e307, 8e307, 0.0])
        .event("b");
    assert_eq!(truth.ranking(&[0.0, 1.0, 2.0]).unwrap().auc(), 1.0);
    assert_eq!(
        truth.confusion(&["a", "a", "d"]).unwrap().classes(),
        ["a", "b"]
    );
    assert_eq!(
        truth
            .mean_error(Measure::Squared, &[3.0, 3.0, 0.0])
            .unwrap(),
        10.0
    );
}

#[test]
fn a_class_that_is_absent_or_never_predicted_has_no_made_up_measure() {
    let confusion = Truth::new(&[0, 0, 1])
        .classes(&[0, 1, 2])
        .confusion(&[0, 0, 0])
        .unwrap();
    assert_eq!(
        (
            confusion.precision(&1),
            confusion.f1(&1),
            confusion.recall(&2)
        ),
        (None, Some(0.0), None)
    );
    assert_eq!(
        (confusion.balanced_accuracy(), confusion.macro_f1()),
        (0.5, 0.4)
    );
    let halves = DMatrix::from_element(2, 2, 0.5_f32);
    assert_refused(
        Truth::new(&[1, 1]).log_loss(&halves),
        Classes,
        ".classes(model.classes())",
    );
    assert_close(
        &[Truth::new(&[1, 1])
            .classes(&[0, 1])
            .log_loss(&halves)
            .unwrap()],
        &[2.0_f64.ln()],
        1e-15,
    );
}

#[test]
fn a_calibration_bin_includes_its_upper_end() {
    let labels: Vec<bool> = (0..=100).map(|n| n % 2 == 0).collect();
    let p: Vec<f64> = (0..=100).map(|n| f64::from(n) / 100.0).collect();
    let (truth, single) = (
        Truth::new(&labels),
        p.iter().map(|&p| p as f32).collect::<Vec<_>>(),
    );
    for bins in [truth.calibration(&p, 100), truth.calibration(&single, 100)] {
        let weights: Vec<f64> = bins.unwrap().iter().map(|bin| bin.weight()).collect();
        assert_eq!(weights, [vec![2.0], vec![1.0; 99]].concat());
    }
}

#[test]
fn bad_predictions_and_weights_are_refused() {
    let truth = || Truth::new(&[0, 1]);
    assert_refused(Truth::<u8>::new(&[]).accuracy(&[]), Shape, "no rows");
    assert_refused(
        Truth::<u8>::new(&[]).log_loss(&DMatrix::<f64>::zeros(0, 2)),
        Shape,
        "no rows",
    );
    assert_refused(truth().accuracy(&[0]), Shape, "2 labels but 1 predictions");
    assert_refused(
        truth().weights(&[1.0]).accuracy(&[0, 1]),
        Shape,
        "1 weights",
    );
    assert_refused(
        truth().weights(&[1.0, -1.0]).confusion(&[0, 1]),
        InvalidValue,
        "row 1",
    );
    assert_refused(
        truth().weights(&[0.0, 0.0]).accuracy(&[0, 1]),
        InvalidValue,
        "add up to 0",
    );
    assert_refused(truth().ranking(&[0.0, f64::NAN]), InvalidValue, "row 1");
    assert_refused(
        truth().log_loss(&DMatrix::from_element(2, 1, 0.3)),
        InvalidValue,
        "column for each class",
    );
    assert_refused(truth().calibration(&[0.5, 1.5], 10), InvalidValue, "row 1");
    assert_refused(truth().calibration(&[0.5, 0.5], 0), InvalidSetting, "bins");
    assert_refused(
        truth().classes(&[1, 0]).ranking(&[0.0, 1.0]),
        Classes,
        "rising",
    );
    assert_refused(
        Truth::new(&[0, 1, 2]).ranking(&[0.0; 3]),
        logitron::ErrorKind::Ambiguous,
        "`event`",
    );
    assert_refused(
        Truth::new(&[1, 1]).classes(&[0, 1]).ranking(&[0.0; 2]),
        Classes,
        "both classes",
    );
}

#[test]
fn the_generalisation_bound_follows_its_formula_even_where_that_overflows() {
    let omega = (8.0 / 1000.0 * (4.0 * (2000.0_f64.powi(3) + 1.0) / 0.05).ln()).sqrt();
    assert_close(
        &[generalization_bound(0.1, 1000, 3, 0.05).unwrap()],
        &[0.1 + omega],
        1e-14,
    );
    let omega = (8e-6 * (80.0_f64.ln() + 5000.0 * 2e6_f64.ln())).sqrt();
    assert_close(
        &[generalization_bound(0.0, 1_000_000, 5000, 0.05).unwrap()],
        &[omega],
        1e-14,
    );
    for (error, rows, delta) in [
        (f64::NAN, 9, 0.1),
        (-0.1, 9, 0.1),
        (0.1, 0, 0.1),
        (0.1, 9, 0.0),
        (0.1, 9, 1.0),
    ] {
        assert_eq!(
            generalization_bound(error, rows, 3, delta)
                .unwrap_err()
                .kind(),
            InvalidSetting
        );
    }
}

#[test]
fn pointwise_errors_follow_their_formulas() {
    let all = [
        Measure::ZeroOne,
        Measure::Squared,
        Measure::CrossEntropy,
        Measure::ScaledCrossEntropy,
    ];
    let base = 1.0 + 2.0_f64.exp();
    assert_close(
        &all.map(|measure| measure.error(2.0, false)),
        &[1.0, 9.0, base.ln(), base.log2()],
        1e-14,
    );
    assert_eq!(
        [true, false].map(|positive| Measure::ZeroOne.error(0.0, positive)),
        [1.0, 0.0]
    );
    assert_eq!(Measure::CrossEntropy.error(-1000.0, true), 1000.0);
    crate::statistics::assert_relative(
        &[Measure::CrossEntropy.error(100.0, true)],
        &[(-100.0_f64).exp()],
        1e-14,
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn squared_error_and_scaled_cross_entropy_bound_the_zero_one_error(
        score in prop_oneof![-3.0..3.0, proptest::num::f64::ANY.prop_filter("finite", |s| s.is_finite())],
        positive: bool,
    ) {
        for measure in [Measure::Squared, Measure::ScaledCrossEntropy] {
            prop_assert!(measure.error(score, positive) >= Measure::ZeroOne.error(score, positive));
        }
    }

    #[test]
    fn auc_is_the_weighted_share_of_pairs_in_order(rows in prop::collection::vec((-2..3, 1..5), 2..30)) {
        let labels: Vec<bool> = (0..rows.len()).map(|row| row % 3 == 0).collect();
        // Negating every other score ties 0 with −0.
        let scores: Vec<f64> = rows.iter().enumerate().map(|(n, row)| f64::from(row.0) * [1.0, -1.0][n % 2]).collect();
        let weights: Vec<f64> = rows.iter().map(|row| f64::from(row.1)).collect();
        let (mut right, mut all) = (0.0, 0.0);
        for (a, b) in (0..rows.len()).flat_map(|a| (0..rows.len()).map(move |b| (a, b))) {
            let weight = weights[a] * weights[b] * f64::from(labels[a] && !labels[b]);
            right += weight * (f64::from(scores[a] > scores[b]) + 0.5 * f64::from(scores[a] == scores[b]));
            all += weight;
        }
        assert_close(&[Truth::new(&labels).weights(&weights).ranking(&scores).unwrap().auc()], &[right / all], 1e-12);
    }
}

#[test]
fn top_k_accuracy_counts_the_rows_whose_class_is_among_the_top_classes() {
    let x: Vec<[f64; 1]> = (0..40).map(|i| [f64::from(i / 2)]).collect();
    for classes in [2, 4] {
        let y: Vec<i32> = (0..40).map(|i| (i / 10 + i % 3) % classes).collect();
        let model = logitron::OneVsAll::new(logitron::LogisticRegression::new())
            .fit(&x, &y)
            .unwrap();
        for k in 1..6 {
            let top = model.top_classes(&x, k).unwrap();
            assert!(top.iter().map(|top| top[0]).eq(model.predict(&x).unwrap()));
            let hits = top
                .iter()
                .zip(&y)
                .filter(|(top, y)| top.contains(y))
                .count();
            assert_eq!(
                Truth::new(&y)
                    .top_k_accuracy(&model.scores(&x).unwrap(), k)
                    .unwrap(),
                hits as f64 / 40.0
            );
        }
    }
    let single = logitron::nalgebra::DMatrix::from_column_slice(4, 1, &[-1.0, 0.0, 0.0, 2.0]);
    assert_eq!(
        Truth::new(&[0, 0, 1, 1])
            .top_k_accuracy(&single, 1)
            .unwrap(),
        0.75
    );
}
