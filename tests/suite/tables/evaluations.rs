//! A model's report, against R's pROC and `glm`, and against the single measures.

use logitron::nalgebra::DMatrix;
use logitron::{
    Dataset, Estimate, Folds, Frame, LinearSvm, LogisticRegression, OneVsOne, Pipeline,
    ProbitRegression, Result, SoftmaxRegression, Truth, Weights,
};

use super::{answer, assert_refused, exactly, file, formula, patients, reloaded, rows_with};
use crate::common::{Random, assert_close};

fn with_error(estimate: Estimate) -> [f64; 2] {
    [estimate.value(), estimate.standard_error()]
}

#[test]
fn reports_and_comparisons_match_r() -> Result<()> {
    let all = file("judged.csv");
    let train = rows_with(&all, "test", 0).with("n", [1; 240])?;
    let counted = rows_with(&all, "test", 1);
    for (kind, test) in [
        ("plain", counted.clone().with("n", [1; 240])?),
        ("counted", counted),
    ] {
        let mut reports = Vec::new();
        for (k, text) in [(1, "died ~ age + marker + arm"), (2, "died ~ sex + arm")] {
            // The file has to keep the column of weights.
            let report = reloaded(&exactly(formula(text)).weight("n").infer(&train)?.model()?)
                .evaluate(&test)?;
            let check = |what: &str, ours: &[f64]| {
                assert_close(ours, &answer(&format!("{kind} {k} {what}")), 1e-6)
            };
            let [lower, upper] = report.auc_interval()?;
            check("auc", &[lower, report.auc()?, upper]);
            check("slope", &with_error(report.calibration_slope()?));
            check("intercept", &with_error(report.calibration_intercept()?));
            check("losses", &[report.log_loss()?, report.brier_score()?]);
            reports.push(report);
        }
        let differences = reports[0].compare(&reports[1])?;
        let auc = differences.estimate("AUC")?;
        let [lower, upper] = auc.interval();
        assert_close(
            &[auc.z(), auc.p_value(), lower, upper],
            &answer(&format!("{kind} compared")),
            1e-6,
        );
        assert_close(
            &[differences.estimate("log-loss")?.z()],
            &answer(&format!("{kind} compared losses")),
            1e-6,
        );
    }
    Ok(())
}

#[test]
fn a_frame_a_dataset_and_bare_probabilities_give_one_report() -> Result<()> {
    let frame = patients(300);
    for text in ["cured ~ dose + arm", "grade ~ dose + arm"] {
        let pipeline = Pipeline::new(formula(text), SoftmaxRegression::new().l2(0.01)).weight("n");
        let (model, (_, data)) = (pipeline.fit(&frame)?, pipeline.encode(&frame)?);
        let (truth, probabilities) = (Truth::of(&data)?, model.probabilities(&frame)?);
        let last = model.classes().len() - 1;
        let event = &model.classes()[last];
        let ranking = truth
            .clone()
            .event(event)
            .ranking(probabilities.column(last).as_slice())?;
        let expected = [
            truth.log_loss(&probabilities)?,
            truth.brier_score(&probabilities)?,
            ranking.auc(),
            ranking.average_precision(),
        ];
        for report in [
            model.evaluate(&frame)?,
            model.model().evaluate(&data)?,
            truth.evaluate(&probabilities)?,
        ] {
            let report = report.with_event(event)?;
            assert_close(
                &[
                    report.log_loss()?,
                    report.brier_score()?,
                    report.auc()?,
                    report.average_precision()?,
                ],
                &expected,
                1e-9,
            );
            assert_close(
                report.probabilities()?.as_slice(),
                probabilities.as_slice(),
                1e-12,
            );
            assert_eq!(
                report.confusion()?,
                truth.confusion(&model.predict(&frame)?)?
            );
        }
    }
    Ok(())
}

#[test]
fn trials_are_measured_as_their_rows_and_a_link_by_its_probabilities() -> Result<()> {
    let grouped = Frame::new()
        .with("dead", [1, 4, 7])?
        .with("of", [8; 3])?
        .with("dose", [1, 2, 4])?;
    let dead = [1, 4, 7]
        .into_iter()
        .flat_map(|dead| (0..8).map(move |n| i32::from(n < dead)));
    let single = Frame::new()
        .with("dead", dead)?
        .with("dose", (0..24).map(|n| 1 << (n / 8)))?;
    let learner = ProbitRegression::new().tolerance(1e-12);
    let by_trials = Pipeline::new(formula("dead ~ dose").trials("of"), learner.clone());
    let model = Pipeline::new(formula("dead ~ dose"), learner).fit(&single)?;

    let (labels, probabilities) = (
        Vec::from_iter(model.labels(&single)?.into_iter().flatten()),
        model.probabilities(&single)?,
    );
    let expected = Truth::new(&labels).evaluate(&probabilities)?;
    let fitted = by_trials.fit(&grouped)?;
    for report in [
        fitted.evaluate(&grouped)?,
        fitted.model().evaluate(&by_trials.encode(&grouped)?.1)?,
        model.evaluate(&single)?,
    ] {
        assert_close(&[report.log_loss()?], &[expected.log_loss()?], 1e-6);
        assert_close(&report.auc_interval()?, &expected.auc_interval()?, 1e-12);
        assert_close(
            &with_error(report.calibration_slope()?),
            &with_error(expected.calibration_slope()?),
            1e-5,
        );
    }
    Ok(())
}

#[test]
fn the_scale_of_sampling_weights_changes_no_interval() -> Result<()> {
    let mut random = Random::new(3);
    let x = DMatrix::from_fn(200, 1, |_, _| random.normal());
    let y = Vec::from_iter(x.iter().map(|x| x + random.normal() > 0.0));
    let model = LogisticRegression::new().fit(&x, &y)?;
    let plain = model.evaluate(&Dataset::new(&x, &y)?)?;
    let sampled = model.evaluate(
        &Dataset::new(&x, &y)?
            .weights(&[500.0; 200])
            .weights_are(Weights::Sampling),
    )?;
    assert_close(&sampled.auc_interval()?, &plain.auc_interval()?, 1e-12);
    assert!(
        sampled.calibration_slope()?.standard_error()
            > 0.5 * plain.calibration_slope()?.standard_error()
    );

    let balanced = model.evaluate(&Dataset::new(&x, &y)?.class_weights([(true, 9.0)]))?;
    assert_eq!(balanced.to_string(), plain.to_string());
    Ok(())
}

#[test]
fn out_of_fold_predictions_are_those_of_models_fitted_one_by_one() -> Result<()> {
    let frame = patients(150);
    let pipeline = Pipeline::new(
        formula("cured ~ ns(dose, 2) + arm"),
        LogisticRegression::new().l2(0.01),
    );
    let splits = Folds::stratified(3)
        .stratify_by("cured")
        .row_numbers(&frame)?;
    let folds = Folds::given(splits.clone());
    let (formula, data) = pipeline.encode(&frame)?;
    let learner = LogisticRegression::new().l2(0.01);

    let tunable = Pipeline::new(
        super::formula("cured ~ ns(dose, 2) + arm"),
        LogisticRegression::new(),
    );
    let reports = [
        pipeline.cross_evaluate(&frame, &folds)?,
        tunable.cross_evaluate_tuned(&frame, &folds)?,
        folds.cross_evaluate(&data, |train| learner.fit_with(train))?,
    ];
    for [train, test] in &splits {
        let (trained, tested) = (frame.select_rows(train)?, frame.select_rows(test)?);
        let expected = [
            pipeline.fit(&trained)?.probabilities(&tested)?,
            tunable.fit_tuned(&trained)?.probabilities(&tested)?,
            learner
                .fit_with(&data.select_rows(train)?)?
                .probabilities(&formula.features(&tested)?)?,
        ];
        for (report, expected) in reports.iter().zip(expected) {
            assert!(report.rows().into_iter().eq(0..150));
            assert_close(
                report.probabilities()?.select_rows(test).as_slice(),
                expected.as_slice(),
                1e-5,
            );
        }
    }
    let twice = Folds::given([splits.clone(), splits].concat());
    assert_refused(
        pipeline.cross_evaluate(&frame, &twice),
        "row 0 is tested more than once",
    );
    Ok(())
}

#[test]
fn a_report_prints_what_its_model_has() -> Result<()> {
    let frame = patients(200);
    let binary = exactly(formula("cured ~ dose"))
        .fit(&frame)?
        .with_threshold(0.25)?
        .evaluate(&frame)?
        .to_string();
    let lines = [
        "200 rows",
        "with cured = yes",
        "log-loss",
        "Brier",
        "AUC",
        "average precision",
        "calibration slope",
        "calibration intercept",
        "above a probability of 0.2500",
        "true \\ predicted",
    ];
    assert!(lines.iter().all(|line| binary.contains(line)), "{binary}");

    let svm = Pipeline::new(
        formula("grade ~ dose"),
        OneVsOne::new(LinearSvm::new().l2(0.01)),
    )
    .fit(&frame)?
    .evaluate(&frame)?;
    let text = svm.to_string();
    assert!(
        ["\na ", "\nb ", "\nc ", "AUC"]
            .iter()
            .all(|line| text.contains(line))
            && !text.contains("log-loss"),
        "{text}"
    );
    assert_refused(svm.log_loss(), "not log-odds");
    assert_refused(svm.auc(), "with_event");
    assert!(svm.with_event("c")?.auc()? > 0.7);
    Ok(())
}

#[test]
fn rows_that_cannot_be_judged_are_refused() -> Result<()> {
    let frame = patients(100);
    let model = exactly(formula("cured ~ dose")).fit(&frame)?;
    assert_refused(
        model.evaluate(&rows_with(&frame, "cured", "no")),
        "every tested row has the class|no",
    );
    let typed = |labels: [&str; 4]| {
        Frame::new()
            .with("dose", [1, 9, 30, 40])?
            .with("cured", labels)
    };
    assert_refused(
        model.evaluate(&typed(["no", "no", "maybe", "yes"])?),
        "row 2|maybe|none of the model's classes",
    );
    assert_refused(
        model.evaluate(&typed(["no", "", "no", "yes"])?),
        "row 1|missing",
    );
    assert_refused(model.evaluate(&Frame::new().with("dose", [1, 2])?), "cured");

    let separated = model.evaluate(&typed(["NO", "NO", "YES", "YES"])?)?;
    assert!(separated.auc()? == 1.0 && !separated.to_string().contains("NaN"));
    assert_refused(separated.calibration_slope(), "separate");
    assert_refused(
        model
            .evaluate(&typed(["no", "no", "no", "yes"])?)?
            .auc_interval(),
        "two or more rows",
    );
    assert_refused(separated.compare(&model.evaluate(&frame)?), "same rows");
    Ok(())
}

#[test]
fn a_datasets_offsets_and_event_count() -> Result<()> {
    let x = Vec::from_iter((0..40).map(|n| [f64::from(n % 7)]));
    let y = Vec::from_iter((0..40).map(|n| n % 7 + n % 3 > 4));
    let offsets = Vec::from_iter((0..40).map(|n| f64::from(n % 2)));
    let weights = Vec::from_iter((0..40).map(|n| f64::from(n % 5)));
    let data = Dataset::new(&x, &y)?
        .offsets(&offsets)
        .weights(&weights)
        .weights_are(Weights::Sampling);
    let learner = LogisticRegression::new().l2(0.1);
    for model in [learner.fit_with(&data)?, learner.fit(&x, &y)?] {
        let expected = Truth::of(&data)?.log_loss(&model.probabilities(&data)?)?;
        assert_close(&[model.evaluate(&data)?.log_loss()?], &[expected], 1e-12);
    }
    let each_its_own = |train: &Dataset<f64, bool>| {
        learner
            .fit(&x, &y)?
            .with_threshold(train.rows() as f64 / 100.0)
    };
    let report = Folds::stratified(3)
        .cross_evaluate(&data.event(false), each_its_own)?
        .to_string();
    assert!(
        report.contains("with false") && report.contains("each fold's own threshold"),
        "{report}"
    );
    Ok(())
}

#[test]
fn a_sampled_row_is_one_case_with_all_its_trials() -> Result<()> {
    let mut random = Random::new(5);
    let x = Vec::from_iter((0..400).map(|_| random.normal()));
    let mut successes = |x: &f64| {
        (0..50)
            .filter(|_| random.uniform() < 1.0 / (1.0 + (-x).exp()))
            .count() as i32
    };
    let frame = Frame::new()
        .with("k", Vec::from_iter(x.iter().map(&mut successes)))?
        .with("x", x)?
        .with("of", [50; 400])?;
    let pipeline = exactly(formula("k ~ x").trials("of"));
    let counted = pipeline.fit(&frame)?.evaluate(&frame)?;

    // The fit has seen fractions, so whole weights stay sampling weights.
    let model = pipeline
        .weight("w")
        .fit(&frame.clone().with("w", [1.5; 400])?)?;
    let sampled = model.evaluate(&frame.with("w", [100; 400])?)?;
    let ratio = sampled.calibration_intercept()?.standard_error()
        / counted.calibration_intercept()?.standard_error();
    assert!((0.85..1.15).contains(&ratio), "{ratio}");
    // The rows' scores vary too, which trials do not average out.
    let width = |[lower, upper]: [f64; 2]| upper - lower;
    assert!(
        (1.0..3.0).contains(&(width(sampled.auc_interval()?) / width(counted.auc_interval()?)))
    );
    Ok(())
}

#[test]
fn copies_of_a_row_in_one_group_narrow_no_interval() -> Result<()> {
    let once = patients(150);
    let copied = once.select_rows(&Vec::from_iter((0..600).map(|row| row / 4)))?;
    let errors = |frame: &Frame, folds: &Folds| -> Result<[f64; 3]> {
        let held_out = |text: &str| exactly(formula(text)).cross_evaluate(frame, folds);
        let report = held_out("cured ~ dose")?;
        let ([lower, upper], gain) = (
            report.auc_interval()?,
            report.compare(&held_out("cured ~ arm")?)?,
        );
        Ok([
            upper - lower,
            report.calibration_slope()?.standard_error(),
            gain.estimate("log-loss")?.standard_error(),
        ])
    };
    let (single, grouped) = (
        errors(&once, &Folds::stratified(5))?,
        errors(&copied, &Folds::grouped_by(5, "id"))?,
    );
    assert!(
        single
            .iter()
            .zip(grouped)
            .all(|(single, grouped)| (0.8..1.25).contains(&(grouped / single))),
        "{single:?} {grouped:?}"
    );
    Ok(())
}
