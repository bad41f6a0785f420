//! Thresholds: how they are chosen, and that they hold.

use logitron::io::TableReader;
use logitron::{
    Aim, CloglogRegression, Folds, Formula, LinearSvm, LogisticRegression, Pipeline, PipelineModel,
    Result, SoftmaxRegression,
};

use super::{assert_refused, exactly, formula, patients, reloaded, risks};

#[test]
fn a_chosen_threshold_is_the_best_of_all() -> Result<()> {
    let frame = patients(300);
    let model = Pipeline::new(
        formula("cured ~ dose + arm").event("no"),
        CloglogRegression::new(),
    )
    .weight("n")
    .fit(&frame)?;
    let report = model.evaluate(&frame)?;
    // The false alarms, the missed events, the recall and the precision.
    let outcome = |threshold: f64| {
        let confusion = model
            .clone()
            .with_threshold(threshold)
            .unwrap()
            .evaluate(&frame)
            .unwrap()
            .confusion()
            .unwrap();
        let share = |share: Option<f64>| share.unwrap_or(0.0);
        let event = &model.classes()[0];
        [
            confusion.counts()[(1, 0)],
            confusion.counts()[(0, 1)],
            share(confusion.recall(event)),
            share(confusion.precision(event)),
        ]
    };
    let mut risks = risks(&model, &frame);
    risks.sort_by(f64::total_cmp);
    risks.dedup();
    let all = Vec::from_iter(
        risks
            .windows(2)
            .map(|pair| pair[0].midpoint(pair[1]))
            .chain([0.0, 1.0])
            .map(outcome),
    );

    for (false_positive, false_negative) in [
        (1.0, 1.0),
        (1.0, 7.0),
        (5.0, 0.5),
        (1e-9, 1.0),
        (1e300, 1.0),
    ] {
        let cost = |at: &[f64; 4]| false_positive * at[0] + false_negative * at[1];
        let chosen = outcome(report.threshold_for(Aim::Costs {
            false_positive,
            false_negative,
        })?);
        assert!(all.iter().all(|other| cost(other) >= cost(&chosen)));
    }
    for wanted in [0.5, 0.9, 1.0] {
        let chosen = outcome(report.threshold_for(Aim::Recall(wanted))?);
        assert!(
            chosen[2] >= wanted
                && all
                    .iter()
                    .all(|other| other[2] < wanted || other[0] >= chosen[0])
        );
        let chosen = outcome(report.threshold_for(Aim::Precision(wanted))?);
        assert!(
            chosen[3] >= wanted
                && all
                    .iter()
                    .all(|other| other[3] < wanted || other[2] <= chosen[2])
        );
    }
    Ok(())
}

#[test]
fn a_threshold_holds_in_every_prediction_and_in_the_file() -> Result<()> {
    let (frame, text) = (patients(120), formula("cured ~ dose + arm"));
    let models = [
        exactly(text.clone()).fit(&frame)?,
        exactly(text.clone().event("no")).fit(&frame)?,
        Pipeline::new(text.clone(), CloglogRegression::new()).fit(&frame)?,
        Pipeline::new(text, SoftmaxRegression::new().l2(0.01)).fit(&frame)?,
    ];
    for plain in models {
        let model = reloaded(&plain.clone().with_threshold(0.2)?);
        let labels = model.predict(&frame)?;
        let alarms = labels.iter().map(|label| Some(label) == model.event());
        assert!(alarms.eq(risks(&plain, &frame).iter().map(|&risk| risk > 0.2)));
        assert!(model.threshold() == Some(0.2) && labels != plain.predict(&frame)?);
        assert!(
            model
                .score_frame(&frame)?
                .into_iter()
                .flatten()
                .map(|answer| answer.label())
                .eq(&labels)
        );
        assert_eq!(
            model.model().predict(&model.formula().features(&frame)?)?,
            labels
        );
    }
    Ok(())
}

#[test]
fn aims_and_thresholds_that_mean_nothing_are_refused() -> Result<()> {
    let frame = patients(120);
    let model = exactly(formula("cured ~ arm")).fit(&frame)?;
    let report = model.evaluate(&frame)?;
    for false_positive in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(
            report.threshold_for(Aim::Costs {
                false_positive,
                false_negative: 1.0,
            }),
            "two costs above 0",
        );
    }
    assert_refused(report.threshold_for(Aim::Recall(90.0)), "such as 0.9");
    assert_refused(report.threshold_for(Aim::Precision(0.99)), "the highest is");
    assert_refused(
        report.with_event("no")?.threshold_for(Aim::Recall(0.9)),
        "its own event",
    );
    assert_refused(model.with_threshold(1.5), "[0, 1]");

    let svm = Pipeline::new(formula("cured ~ arm"), LinearSvm::new().l2(0.1)).fit(&frame)?;
    assert_refused(
        svm.evaluate(&frame)?.threshold_for(Aim::Recall(0.9)),
        "calibrate",
    );
    assert_refused(svm.with_threshold(0.3), "calibrate");
    let grades =
        Pipeline::new(formula("grade ~ arm").event("c"), SoftmaxRegression::new()).fit(&frame)?;
    assert_refused(
        grades.evaluate(&frame)?.threshold_for(Aim::Recall(0.9)),
        "two classes",
    );
    Ok(())
}

#[test]
#[ignore = "needs the reference data"]
fn a_churn_model_goes_from_its_file_to_a_decision() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("churn.json");

    let customers =
        TableReader::new().read_frame(crate::common::shared("quality/data/telco.train.csv.gz"))?;
    let [train, test] = Folds::hold_out(0.2)
        .stratify_by("Churn")
        .split_once(&customers)?;
    let pipeline = Pipeline::new(
        Formula::new("Churn ~ . - customerID")?.impute(),
        LogisticRegression::new(),
    );
    let held_out = pipeline.cross_evaluate_tuned(&train, &Folds::stratified(5))?;
    let threshold = held_out.threshold_for(Aim::Costs {
        false_positive: 1.0,
        false_negative: 4.0,
    })?;
    logitron::save(
        &path,
        &pipeline.fit_tuned(&train)?.with_threshold(threshold)?,
    )?;
    let model: PipelineModel = logitron::load(&path)?;
    let report = model.evaluate(&test)?;

    assert!(
        (0.1..0.3).contains(&threshold) && report.auc()? > 0.8,
        "{report}"
    );
    assert!(report.confusion()?.recall(&"Yes".into()) > Some(0.75));
    assert_eq!(model.score_frame(&test)?.remove(0)?.reasons(3).len(), 3);
    Ok(())
}
