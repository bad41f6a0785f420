//! Tests by term, and effects, contrasts and curves by variable, against refits and changed frames.

use logitron::{
    Analysis, Cell, Conditional, Estimate, Frame, LogisticRegression, Ordinal, Pipeline,
    PipelineModel, ProbitRegression, SoftmaxRegression,
};

use super::{assert_refused, formula, patients};
use crate::common::assert_close;

const TERMS: &str = "arm * log(dose) + ns(age, 2) + n";

fn infer<'a>(frame: &'a Frame, terms: &str) -> Analysis<'a> {
    Pipeline::new(
        formula(&format!("cured ~ {terms}")).impute(),
        LogisticRegression::new(),
    )
    .allow_imputed()
    .infer(frame)
    .unwrap()
}

/// A class's mean probability once one column has been changed.
fn mean(
    model: &PipelineModel,
    frame: &Frame,
    class: usize,
    name: &str,
    change: impl Fn(Cell) -> Cell<'static>,
) -> f64 {
    let column = |own: &str| {
        frame
            .column(own)
            .unwrap()
            .map(|cell| if own == name { change(cell) } else { cell })
            .collect::<Vec<_>>()
    };
    let changed = frame.names().fold(Frame::new(), |changed, name| {
        changed.with(name, column(name)).unwrap()
    });
    model.probabilities(&changed).unwrap().column(class).mean()
}

#[test]
fn each_outermost_term_is_tested_against_the_fit_without_it() {
    let frame = patients(300);
    let (fit, smaller) = (
        infer(&frame, TERMS),
        [
            "arm * log(dose) + n + is.na(age)",
            "arm * log(dose) + ns(age, 2)",
            "arm + log(dose) + ns(age, 2) + n",
        ],
    );
    let tests = fit.term_tests().unwrap();
    assert_eq!(
        Vec::from_iter(tests.iter().map(|test| test.term())),
        ["ns(age, 2)", "n", "arm:log(dose)", "is.na(age)"]
    );
    for (test, smaller) in tests.iter().zip(smaller.map(|terms| infer(&frame, terms))) {
        let (found, nested) = (
            test.likelihood_ratio().unwrap(),
            fit.test_against(&smaller).unwrap(),
        );
        assert_close(
            &[found.statistic(), nested.statistic()],
            &[smaller.deviance() - fit.deviance(); 2],
            1e-8,
        );
        assert_eq!(
            found.degrees_of_freedom(),
            fit.parameters() - smaller.parameters()
        );
    }
    let z = fit.terms().estimate("n").unwrap().z();
    assert_close(
        &[tests.of("n").unwrap().wald().unwrap().statistic()],
        &[z * z],
        1e-10,
    );
    assert_refused(tests.of("arm"), "an interaction contains it");
}

#[test]
fn effects_and_curves_go_through_every_term_for_each_model() {
    fn check<S>(fit: &Analysis<'_, S>, model: &PipelineModel, frame: &Frame) {
        let effects = fit.effects().unwrap();
        for line in effects.iter().filter(|line| line.variable() != "age") {
            let (class, name) = (line.class(), line.variable());
            let moved = |step: f64| {
                mean(model, frame, class, name, |cell| {
                    (cell.as_number().unwrap() + step).into()
                })
            };
            let at = |level: &str| mean(model, frame, class, name, |_| level.to_owned().into());
            let expected = line.level().map_or_else(
                || (moved(1e-4) - moved(-1e-4)) / 2e-4,
                |level| at(level) - at("x"),
            );
            assert_close(&[line.estimate().unwrap().value()], &[expected], 1e-7);
        }
        assert!(effects.len().is_multiple_of(5) && !effects.is_empty());
        let curve = fit.curve_at("dose", [7.5]).unwrap();
        let (found, expected) = (
            curve.intervals(),
            mean(model, frame, 1, "dose", |_| 7.5.into()),
        );
        assert_close(&[found.probabilities()[1]], &[expected], 1e-10);
        assert!(found.lower()[1] < expected && expected < found.upper()[1]);
    }
    let (frame, terms) = (patients(300), |response: &str| {
        formula(&format!("{response} ~ {TERMS} + offset(dose / 50)")).impute()
    });
    let fit = Pipeline::new(terms("cured"), ProbitRegression::new())
        .allow_imputed()
        .infer(&frame)
        .unwrap();
    check(&fit, &fit.model().unwrap(), &frame);
    let fit = Pipeline::new(
        terms("grade"),
        Ordinal::new(LogisticRegression::new()).order(["c", "b", "a"]),
    )
    .allow_imputed()
    .infer(&frame)
    .unwrap();
    check(&fit, &fit.model().unwrap(), &frame);
    let fit = Pipeline::new(
        formula(&format!("grade ~ {TERMS}")).impute(),
        SoftmaxRegression::new(),
    )
    .allow_imputed()
    .infer(&frame)
    .unwrap();
    check(&fit, &fit.model().unwrap(), &frame);
}

#[test]
fn a_contrast_is_the_coefficient_under_another_base_level() {
    let frame = patients(300);
    let contrast = infer(&frame, "arm + dose")
        .contrasts("arm")
        .unwrap()
        .estimate("z vs y")
        .unwrap();
    let rebased = infer(&frame, "factor(arm, \"y\") + dose").terms()[2]
        .estimate()
        .unwrap();
    let figures = |at: Estimate| [at.value(), at.standard_error()];
    assert_close(&figures(contrast), &figures(rebased), 1e-9);
    assert_refused(infer(&frame, "arm + dose").contrasts("dose"), "no levels");
    assert_refused(infer(&frame, "arm + dose").curve("does"), "`dose`");
}

#[test]
fn a_saved_pipeline_of_each_model_scores_the_same_bits() {
    let (frame, file) = (patients(300), tempfile::NamedTempFile::new().unwrap());
    let ordinal = Ordinal::new(ProbitRegression::new().l1(0.01)).order(["c", "b", "a"]);
    for model in [
        Pipeline::new(formula("grade ~ arm + dose + offset(n / 9)"), ordinal).fit(&frame),
        Pipeline::new(
            formula("cured ~ arm + dose"),
            logitron::CloglogRegression::new(),
        )
        .fit(&frame),
        Pipeline::new(
            formula("cured ~ arm + dose"),
            Conditional::new(LogisticRegression::new()),
        )
        .strata("n")
        .fit(&frame),
        Pipeline::new(
            formula("n ~ arm").trials("age").drop_incomplete(),
            LogisticRegression::new(),
        )
        .fit(&frame),
    ] {
        let model = model.unwrap();
        logitron::save(&file, &model).unwrap();
        let loaded: PipelineModel = logitron::load(&file).unwrap();
        assert_eq!(
            loaded.scores(&frame).unwrap(),
            model.scores(&frame).unwrap()
        );
        assert_eq!(
            loaded.probabilities(&frame).ok(),
            model.probabilities(&frame).ok()
        );
    }
}
