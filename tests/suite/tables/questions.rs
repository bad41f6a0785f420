//! Ratios, curves and tests of one variable, against R's `glm` and `clogit`.

use logitron::{Conditional, Frame, LogisticRegression, Pipeline, ProbitRegression, Result, Terms};

use super::{answer, assert_refused, exactly, file, formula};
use crate::common::{Random, assert_close};

const MODEL: &str = "died ~ ns(age, 3) * sex + arm * marker";

#[track_caller]
fn assert_as_in_r(table: &Terms, line: &str, name: &str) {
    let estimate = table.estimate(line).unwrap();
    assert_close(
        &[estimate.value(), estimate.standard_error()],
        &answer(name),
        1e-6,
    );
}

#[test]
fn contrasts_through_splines_and_interactions_match_r() -> Result<()> {
    let frame = file("judged.csv");
    let fit = exactly(formula(MODEL)).infer(&frame)?;
    let (age, arm) = (fit.variable("age")?, fit.variable("arm")?);
    let curve = age.clone().at([60]).by("sex").curve()?;
    for (n, sex) in ["f", "m"].into_iter().enumerate() {
        let odds = age.clone().at([50, 70]).by("Sex").odds_ratios()?;
        assert_as_in_r(
            &odds,
            &format!("age=70 vs 50 | sex={sex}"),
            &format!("odds of age {sex}"),
        );
        let risks = arm.clone().by("sex").risk_ratios()?;
        assert_as_in_r(
            &risks,
            &format!("arm=drug vs control | sex={sex}"),
            &format!("risk ratio of arm {sex}"),
        );
        let slopes = fit.variable("marker")?.by("sex").effects()?;
        assert_as_in_r(
            &slopes,
            &format!("marker | sex={sex}"),
            &format!("slope of marker {sex}"),
        );
        assert_close(
            &[curve.intervals().probabilities()[(n, 1)]],
            &answer(&format!("risk at 60 {sex}")),
            1e-6,
        );
    }
    let quartiles = age.odds_ratios()?;
    assert_as_in_r(&quartiles, quartiles[0].name(), "odds of age");
    assert_as_in_r(
        &arm.risk_differences()?,
        "arm=drug vs control",
        "risk difference of arm",
    );
    assert_as_in_r(
        &arm.against("Drug").given("marker", 2).odds_ratios()?,
        "arm=control vs Drug",
        "odds of arm given marker",
    );

    let joint = age.test()?.likelihood_ratio().unwrap();
    assert_close(
        &[joint.statistic(), joint.degrees_of_freedom() as f64],
        &answer("joint test of age"),
        1e-6,
    );
    Ok(())
}

#[test]
fn a_matched_study_has_the_dose_response_of_clogit() -> Result<()> {
    let frame = file("judged.csv");
    let learner = Conditional::new(LogisticRegression::new().tolerance(1e-12));
    let fit = Pipeline::new(formula("died ~ ns(age, 3) + arm"), learner)
        .strata("set")
        .infer(&frame)?;
    let age = fit.variable("age")?.against(50);
    let curve = age.clone().at([35, 80]).dose_response()?;
    let ours = curve
        .iter()
        .filter_map(|line| line.estimate())
        .flat_map(|at| [at.value(), at.standard_error()]);
    assert_close(&Vec::from_iter(ours), &answer("matched"), 1e-6);
    assert_eq!(
        age.dose_response()?
            .estimate("age=50 vs 50")?
            .ratio_interval()?,
        [1.0, 1.0]
    );
    assert_refused(age.risk_ratios(), "conditional");
    Ok(())
}

#[test]
fn the_interval_of_a_risk_ratio_covers_it_95_times_in_100() -> Result<()> {
    const STUDIES: usize = 1000;
    let risk =
        |x: f64, is_treated: bool| 1.0 / (1.0 + (0.8 - x + 0.6 * f64::from(is_treated)).exp());
    // The population's, over an even spread of x from −1 to 1.
    let mean = |is_treated: bool| {
        (0..1000)
            .map(|n| risk((f64::from(n) + 0.5) / 500.0 - 1.0, is_treated))
            .sum::<f64>()
    };
    let truth = mean(true) / mean(false);

    let (mut random, mut covered) = (Random::new(11), 0);
    for _ in 0..STUDIES {
        let x = Vec::from_iter((0..300).map(|_| 2.0 * random.uniform() - 1.0));
        let treated = Vec::from_iter(x.iter().map(|x| random.uniform() < 0.5 + 0.3 * x));
        let ill = Vec::from_iter(
            x.iter()
                .zip(&treated)
                .map(|(&x, &is_treated)| random.uniform() < risk(x, is_treated)),
        );
        let study = Frame::new()
            .with("ill", ill)?
            .with("x", x)?
            .with("treated", treated.into_iter().map(i32::from))?;
        let fit = exactly(formula("ill ~ treated + x")).infer(&study)?;
        let [lower, upper] = fit
            .variable("treated")?
            .risk_ratios()?
            .estimate("treated=1 vs 0")?
            .ratio_interval()?;
        covered += usize::from((lower..=upper).contains(&truth));
    }
    assert!((930..=970).contains(&covered), "{covered} of {STUDIES}");
    Ok(())
}

#[test]
fn a_curves_points_follow_the_rows() -> Result<()> {
    let frame = file("judged.csv");
    let curve = exactly(formula(MODEL)).infer(&frame)?.curve("marker")?;
    let values = Vec::from_iter(curve.values().iter().filter_map(|value| value.as_number()));
    assert!(values.len() == 50 && values.is_sorted_by(|a, b| a < b));
    // The marker has a long tail.
    assert!(values[25] < values[49] / 3.0);
    Ok(())
}

#[test]
fn questions_that_the_fit_cannot_answer_are_refused() -> Result<()> {
    let frame = file("judged.csv");
    let fit = exactly(formula(MODEL).average_unseen()).infer(&frame)?;
    let (age, arm) = (fit.variable("age")?, fit.variable("arm")?);
    assert_refused(fit.variable("agee"), "`agee`|`age`");
    assert_refused(
        arm.clone().against("placebo").odds_ratios(),
        "no level placebo|control",
    );
    assert_refused(age.clone().given("sex", "x").odds_ratios(), "no level x");
    assert_refused(fit.curve_at("arm", ["drug", "typo"]), "no level typo");
    assert_refused(
        age.clone().by("sex").given("sex", "f").curve(),
        "`by` or `given`",
    );
    assert_refused(
        age.clone().given("age", 3).odds_ratios(),
        "the variable that changes",
    );
    assert_refused(age.clone().by("sexx").odds_ratios(), "`sexx`|`sex`");
    assert_refused(age.clone().by("set").curve(), "over 100");
    assert_refused(age.clone().at([50, 50]).risk_ratios(), "no two values");
    assert_refused(age.clone().at([f64::NAN, 50.0]).odds_ratios(), "age");
    assert_refused(age.clone().by("sex").test(), "leave out");
    assert_refused(age.clone().against(50).curve(), "dose_response");
    assert_refused(age.at([50]).effects(), "risk_differences");
    assert_refused(arm.dose_response(), "odds_ratios");
    assert_refused(
        arm.risk_differences()?
            .estimate("arm=drug vs control")?
            .ratio(),
        "no logarithm",
    );
    let probit = Pipeline::new(formula(MODEL), ProbitRegression::new()).infer(&frame)?;
    assert_refused(probit.variable("arm")?.odds_ratios(), "risk_ratios");
    Ok(())
}
