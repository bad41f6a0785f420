//! A pipeline's settings and coefficients go by name.

use logitron::io::Class;
use logitron::{Folds, Grid, LogisticRegression, Pipeline, Result, SoftmaxRegression};

use super::{assert_refused, formula, patients, risks, rows_with};
use crate::common::assert_close;

#[test]
fn bounds_and_factors_by_term_are_those_of_its_columns() -> Result<()> {
    let (frame, text) = (patients(120), formula("cured ~ arm + ns(dose, 2) + n"));
    let learner = LogisticRegression::new().l2(0.05);
    let by_term = Pipeline::new(text.clone(), learner.clone())
        .bounds("arm", ..=0.2)
        .bounds("arm", -0.1..)
        .penalty_factor("ns(dose,2)", 0.0);
    let (free, factors) = (f64::INFINITY, [1.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    let by_column = learner
        .penalty_factors(factors)
        .lower_bounds([-0.1, -0.1, -0.1, -free, -free, -free])
        .upper_bounds([0.2, 0.2, 0.2, free, free, free]);
    let model = by_term.fit(&frame)?;
    assert_eq!(
        model.coefficients(),
        Pipeline::new(text.clone(), by_column.clone())
            .fit(&frame)?
            .coefficients()
    );
    assert_eq!(model.coefficient("Arm=Z")?, 0.2);

    assert_refused(
        by_term.bounds("dose", 0.0..).fit(&frame),
        "no term `dose`|`ns(dose, 2)`",
    );
    assert_refused(
        Pipeline::new(text, by_column)
            .bounds("n", 0.0..)
            .fit(&frame),
        "leave out the learner's `lower_bounds`",
    );
    Ok(())
}

#[test]
fn they_hold_in_folds_that_have_other_levels() -> Result<()> {
    // One row is in Oslo, so one fold has a column less before that of the dose.
    let frame = patients(120);
    let (grid, folds) = (Grid::l2([0.1, 0.01]), Folds::stratified(4));
    let pipeline = |text: &str| Pipeline::new(formula(text), LogisticRegression::new());
    let losses = |pipeline: Pipeline<LogisticRegression>| -> Result<Vec<f64>> {
        Ok(pipeline
            .tune(&frame, &grid, &folds)?
            .curve()
            .iter()
            .map(|point| point.mean())
            .collect())
    };
    let without = losses(pipeline("cured ~ city + arm"))?;
    let with = pipeline("cured ~ city + dose + arm");
    assert_close(
        &losses(with.clone().bounds("dose", ..=0.0))?,
        &without,
        1e-3,
    );
    assert_close(
        &losses(with.clone().penalty_factor("dose", f64::INFINITY))?,
        &without,
        1e-3,
    );
    assert!(losses(with)?[1] < 0.9 * without[1]);
    Ok(())
}

#[test]
fn an_earlier_model_starts_a_fit_with_new_levels_and_words() -> Result<()> {
    let frame = patients(400);
    let pipeline = Pipeline::new(
        formula("cured ~ city + dose + arm + words(note) + hash(id, 6)"),
        LogisticRegression::new().l2(1e-3),
    );
    let earlier = pipeline.fit(&frame.select_rows(&Vec::from_iter(6..400))?)?;
    assert!(earlier.coefficient("city=Oslo").is_err());
    let (cold, warm) = (
        pipeline.fit(&frame)?,
        pipeline.clone().start(&earlier).fit(&frame)?,
    );
    assert_close(&risks(&warm, &frame), &risks(&cold, &frame), 1e-4);
    assert!(warm.report().iterations() < cold.report().iterations());

    let other = Pipeline::new(formula("cured ~ n"), LogisticRegression::new());
    assert_refused(
        other.start(&earlier).fit(&frame),
        "none of this formula's features",
    );
    Ok(())
}

#[test]
fn a_model_names_its_coefficients_and_prints_itself() -> Result<()> {
    let frame = rows_with(&patients(200), "city", "Rome");
    let model = Pipeline::new(
        formula("grade ~ dose + factor(id)"),
        SoftmaxRegression::new().l2(0.1),
    )
    .fit(&frame)?;
    assert_eq!(
        model.coefficient("dose [c]")?,
        model.model().coefficients()[(2, 0)]
    );
    assert_eq!(
        model.coefficient("intercept [a]")?,
        model.model().intercepts()[0]
    );
    assert_refused(model.coefficient("dose"), "`dose`|dose [a]");
    let text = model.to_string();
    assert!(
        text.starts_with("grade ~ dose + factor(id)\n")
            && text.contains("smaller")
            && text.lines().count() < 30,
        "{text}"
    );

    let [word, number, truth] = [Class::from("yes"), Class::from("2.0"), Class::from(true)];
    assert!(
        word == "yes"
            && word != "no"
            && number == 2
            && number == 2.0
            && number != 3
            && truth == "true"
    );
    Ok(())
}
