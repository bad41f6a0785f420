//! Random effects, against lme4.

use logitron::{
    Analysis, CloglogRegression, Frame, Linear, Link, LogisticRegression, Pipeline, PipelineModel,
    ProbitRegression, Result, Robust, SoftmaxRegression,
};

use super::{answer, assert_refused, file, formula, read, reloaded, risks};
use crate::common::{Random, assert_close};

const CROSSED: &str = "y ~ x + arm + (1 | school) + (1 | rater)";

fn logistic(text: &str) -> Pipeline<LogisticRegression> {
    Pipeline::new(formula(text), LogisticRegression::new())
}

#[track_caller]
fn assert_as_glmer<F: Link>(name: &str, fit: &Analysis<'_, Linear<f64, F>>, frame: &Frame) {
    let expected = |part: &str| answer(&format!("{name} {part}"));
    let estimates = Vec::from_iter(fit.terms().iter().map(|term| term.estimate().unwrap()));
    let mut deviations = Vec::from_iter(
        fit.own_penalties()
            .iter()
            .map(|own| own.deviation().unwrap()),
    );
    deviations.sort_by(f64::total_cmp);
    assert_close(
        &Vec::from_iter(estimates.iter().map(|estimate| estimate.value())),
        &expected("estimates"),
        3e-4,
    );
    assert_close(
        &Vec::from_iter(estimates.iter().map(|estimate| estimate.standard_error())),
        &expected("errors"),
        3e-4,
    );
    assert_close(&deviations, &expected("deviations"), 1e-3);
    assert_close(&[fit.log_likelihood()], &expected("likelihood"), 1e-6);
    assert_close(
        &risks(&fit.model().unwrap(), frame)[..1],
        &expected("risks"),
        3e-4,
    );
}

#[test]
fn crossed_intercepts_match_glmer_for_each_link() -> Result<()> {
    let frame = file("mixed.csv");
    assert_as_glmer("crossed", &logistic(CROSSED).infer(&frame)?, &frame);
    assert_as_glmer(
        "probit",
        &Pipeline::new(formula(CROSSED), ProbitRegression::new()).infer(&frame)?,
        &frame,
    );
    assert_as_glmer(
        "cloglog",
        &Pipeline::new(formula(CROSSED), CloglogRegression::new()).infer(&frame)?,
        &frame,
    );
    Ok(())
}

#[test]
fn nested_groups_slopes_trials_offsets_and_counts_match_glmer() -> Result<()> {
    let frame = file("mixed.csv");
    let trials = formula("k ~ x + arm + offset(o) + (1 | school)").trials("n");
    for (name, pipeline) in [
        ("nested", logistic("y ~ x + arm + (1 | school/room)")),
        ("slopes", logistic("y ~ x + arm + (1 + x || school)")),
        ("origin", logistic("y ~ 0 + x + (1 | school)")),
        ("counts", logistic("y ~ x + arm + (1 | school)").weight("w")),
        ("trials", Pipeline::new(trials, LogisticRegression::new())),
    ] {
        assert_as_glmer(name, &pipeline.infer(&frame)?, &frame);
    }
    Ok(())
}

#[test]
fn groups_that_are_alike_have_a_deviation_of_zero() -> Result<()> {
    let frame = read("ward,ill,of\na,5,20\nb,5,20\nc,6,20\nd,4,20\n");
    let fit = Pipeline::new(
        formula("ill ~ (1 | ward)").trials("of"),
        LogisticRegression::new(),
    )
    .infer(&frame)?;
    let intercept = fit.terms().estimate("intercept")?;
    assert_eq!(fit.own_penalties()[0].deviation(), Some(0.0));
    assert_close(
        &[intercept.value(), intercept.standard_error()],
        &[-3_f64.ln(), 15_f64.sqrt().recip()],
        1e-4,
    );
    Ok(())
}

#[test]
fn a_new_group_is_scored_at_the_mean_and_the_prediction_says_so() -> Result<()> {
    let model: PipelineModel = reloaded(&logistic(CROSSED).fit(&file("mixed.csv"))?);
    let new = model.score_record(&[
        ("x", "1"),
        ("arm", "a"),
        ("school", "new"),
        ("rater", "other"),
    ])?;
    let fixed = answer("crossed estimates");
    assert_close(&new.scores(), &[fixed[0] + fixed[1]], 5e-4);
    assert_eq!(new.guesses().len(), 2);
    assert!(
        new.guesses()[0].to_string().contains("school"),
        "{:?}",
        new.guesses()
    );

    let known =
        model.score_record(&[("x", "0"), ("arm", "a"), ("school", "s2"), ("rater", "j1")])?;
    assert!(known.guesses().is_empty() && known.reasons(3).to_string().contains("school"));
    Ok(())
}

#[test]
fn a_single_group_gets_no_interval() -> Result<()> {
    let frame = file("mixed.csv");
    let fit = logistic(CROSSED).infer(&frame)?;
    assert_refused(fit.variable("school"), "`school`|single groups");
    assert_refused(fit.variable("x")?.by("school").curve(), "single groups");
    assert_refused(
        fit.variable("x")?.given("school", "S1").curve(),
        "single groups",
    );
    assert_refused(fit.probability_intervals(&frame), "row 0|known groups");

    let typical = fit
        .variable("x")?
        .at([0])
        .given("arm", "a")
        .given("school", "new")
        .given("rater", "new")
        .curve()?;
    let lower = answer("crossed estimates")[0] - 1.959964 * answer("crossed errors")[0];
    let of_row = fit.probability_intervals(&read("x,arm,school,rater\n0,a,new,new\n"))?;
    assert_close(
        &[typical.intervals().lower()[(0, 1)], of_row.lower()[(0, 1)]],
        &[1.0 / (1.0 + (-lower).exp()); 2],
        1e-3,
    );
    Ok(())
}

#[test]
fn a_variance_of_zero_costs_two_in_the_aic_whatever_the_other_terms() -> Result<()> {
    // Each half has the same rows, so the halves cannot differ.
    let frame = file("mixed.csv")
        .select_rows(&Vec::from_iter((0..960).map(|row| row % 480)))?
        .with("half", (0..960).map(|row| row / 480))?;
    for terms in ["x", "o + s(x)", "x + ridge(school)"] {
        let [without, with] = ["", "+ (1 | half)"].map(|more| {
            logistic(&format!("y ~ {terms} {more}"))
                .infer(&frame)
                .unwrap()
                .aic()
        });
        assert!(
            (with - without - 2.0).abs() < 0.3,
            "{terms}: {without}, {with}"
        );
    }
    Ok(())
}

#[test]
fn a_copy_of_a_fixed_column_changes_no_prediction() -> Result<()> {
    let frame = file("mixed.csv");
    let [plain, copied] =
        [CROSSED, &format!("{CROSSED} + I(2 * x)")].map(|text| logistic(text).fit(&frame).unwrap());
    assert_eq!(copied.report().aliased_columns().len(), 1);
    assert_close(&risks(&copied, &frame), &risks(&plain, &frame), 1e-4);
    Ok(())
}

#[test]
fn what_a_mixed_model_cannot_be_is_refused() -> Result<()> {
    let frame = file("mixed.csv")
        .with("one", ["all"; 480])?
        .with("row", 0..480)?;
    assert_refused(logistic("y ~ (1 | one)").fit(&frame), "`(1 |only one group");
    assert_refused(logistic("y ~ (1 | row)").fit(&frame), "row|each");
    assert_refused(logitron::Formula::new("y ~ (1 + x | school)"), "correlated");
    assert_refused(
        logistic(CROSSED).infer(&frame)?.robust(Robust::Hc0),
        "penalt",
    );
    assert_refused(
        Pipeline::new(formula(CROSSED), LogisticRegression::new().l1(0.1)).fit(&frame),
        "`l1`",
    );
    assert_refused(
        Pipeline::new(formula(CROSSED), logitron::LinearSvm::new().l2(0.1)).fit(&frame),
        "logistic, probit, cloglog or softmax",
    );
    let separated = frame.clone().with("copy", frame.column("y")?)?;
    assert_refused(
        logistic("y ~ copy + (1 | school)").fit(&separated),
        "`copy`|separates",
    );
    Ok(())
}

#[test]
fn a_softmax_takes_groups_as_a_penalised_factor() {
    let frame = file("mixed.csv");
    let [groups, ridge] = ["k ~ x + (1 | school)", "k ~ x + ridge(school)"].map(|text| {
        let model = Pipeline::new(formula(text), SoftmaxRegression::new()).fit(&frame);
        model.and_then(|model| model.probabilities(&frame)).unwrap()
    });
    assert_close(groups.as_slice(), ridge.as_slice(), 1e-3);
}

#[test]
fn own_penalties_have_the_same_bits_on_any_number_of_threads() -> Result<()> {
    let mut random = Random::new(5);
    let effects = Vec::from_iter((0..2000).map(|_| random.normal()));
    let groups = Vec::from_iter((0..40_000).map(|_| random.below(2000) as u32));
    let x = Vec::from_iter(groups.iter().map(|_| random.normal()));
    let y = Vec::from_iter(
        groups
            .iter()
            .zip(&x)
            .map(|(&group, x)| effects[group as usize] + x.sin() + 1.6 * random.normal() > 0.0),
    );
    let frame = Frame::new().with("g", groups)?.with("x", x)?.with("y", y)?;
    for text in ["y ~ s(x) + (1 | g)", "y ~ s(x) + ridge(factor(g))"] {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| logistic(text).fit(&frame).unwrap().coefficients())
        });
        assert!(one == three, "{text}");
    }
    Ok(())
}
