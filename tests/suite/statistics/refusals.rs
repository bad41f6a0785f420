//! Inference that would not be valid is refused, with the reason.

use std::ops::ControlFlow;

use logitron::ErrorKind::*;
use logitron::nalgebra::DMatrix;
use logitron::{
    Dataset, Features, GradientDescent, LogisticRegression, Newton, Robust, SoftmaxRegression,
    Weights,
};

use super::{SAMPLE, assert_refused};

#[test]
fn a_penalised_or_unconverged_fit_has_no_table() {
    let new = LogisticRegression::new;
    for (learner, kind, words) in [
        (new().l2(1e-9), Unsupported, "penalised"),
        (new().l1(0.1), Unsupported, "penalised"),
        (new().lower_bounds([0.0; 3]), Unsupported, "bounded"),
        (new().balanced(), Unsupported, "balanced"),
        (
            new().optimizer(GradientDescent::new(1e-4).steps(3)),
            NotConverged,
            "steps spent",
        ),
        (
            new().max_iterations(1).allow_unconverged(),
            NotConverged,
            "iteration limit",
        ),
        (
            new().observer(|_| ControlFlow::Break(())),
            NotConverged,
            "stopped",
        ),
        (
            new().firth().max_iterations(1),
            NotConverged,
            "max_iterations",
        ),
        (new().firth().optimizer(Newton::new()), Unsupported, "Firth"),
    ] {
        assert_refused(learner.infer(&SAMPLE.binary()), kind, words);
    }
    assert_refused(
        new().firth().l2(0.1).fit_with(&SAMPLE.binary()),
        Unsupported,
        "no penalty",
    );
}

#[test]
fn separated_data_has_no_table_however_the_fit_is_set() {
    let data = Dataset::new(&[[0.0], [0.0], [0.0], [1.0], [1.0]], &[0, 1, 0, 1, 1]).unwrap();
    assert_refused(LogisticRegression::new().infer(&data), Separation, "firth");
    assert_refused(
        LogisticRegression::new().tolerance(0.5).infer(&data),
        Separation,
        "firth",
    );
    assert_refused(
        LogisticRegression::new().allow_unconverged().infer(&data),
        NotConverged,
        "optimum",
    );
}

#[test]
fn bad_data_is_named_by_plain_and_firth_fits() {
    let (empty, wide) = (
        DMatrix::<f64>::zeros(0, 2),
        Features::csr(9000, &[0_u32, 1, 2], &[0_u32, 1], &[1.0, 1.0]),
    );
    let (wide, x) = (wide.unwrap(), [[1.0], [2.0], [3.0], [4.0]]);
    let near = SAMPLE.x.map_with_location(|i, j, x| {
        if j == 1 {
            SAMPLE.x[(i, 0)] + 1e-8 * x
        } else {
            x
        }
    });
    for learner in [LogisticRegression::new(), LogisticRegression::new().firth()] {
        let infer = |data: logitron::Result<Dataset<'_, f64, usize>>| {
            learner.infer(&data.unwrap()).map(drop)
        };
        let weighted = |weights| {
            Dataset::new(&x, &[0, 1, 0, 1])
                .map(|data| data.weights(weights).weights_are(Weights::Counts))
        };
        assert_refused(infer(Dataset::new(&empty, &[])), Shape, "no rows");
        assert_refused(infer(Dataset::new(&x, &[1; 4])), Classes, "every row");
        assert_refused(
            infer(Ok(SAMPLE.multinomial())),
            Classes,
            "SoftmaxRegression",
        );
        assert_refused(
            infer(Dataset::new(&[[1.0], [f64::NAN], [2.0]], &[0, 1, 0])),
            InvalidValue,
            "row 1",
        );
        assert_refused(infer(weighted(&[0.0; 4])), InvalidValue, "zero");
        assert_refused(infer(weighted(&[1e308; 4])), InvalidValue, "frequencies");
        assert_refused(infer(weighted(&[1e-300; 4])), InvalidValue, "frequencies");
        assert_refused(infer(Dataset::new(&wide, &[0, 1])), TooLarge, "8192");
        assert_refused(infer(Dataset::new(&near, &SAMPLE.y)), Numerical, "column 1");
    }
    assert_refused(
        SoftmaxRegression::new().infer_against(&SAMPLE.multinomial(), &7),
        Classes,
        "base class \"7\"",
    );
}

#[test]
fn questions_that_a_fit_cannot_answer_are_refused() {
    let fit = LogisticRegression::new().infer(&SAMPLE.binary()).unwrap();
    for level in [0.0, 1.0, 95.0, f64::NAN] {
        assert_refused(fit.clone().level(level), InvalidSetting, "0.95");
    }
    assert_refused(fit.profile_interval(4), Shape, "no term 4");
    assert_refused(
        fit.clone().clustered(&[1, 2]),
        Shape,
        "one group for each row",
    );
    assert_refused(fit.clone().clustered(&[1; 90]), InvalidValue, "one group");
    assert_refused(fit.probability_intervals(&[[1.0]]), Shape, "fitted on 3");
    assert_refused(
        fit.probability_intervals(&[[1.0, f64::NAN, 0.0]]),
        InvalidValue,
        "row 0, column 1",
    );
    assert_refused(
        fit.probability_intervals(&[[1e300, 0.0, 0.0]]),
        Numerical,
        "overflows",
    );
    assert_eq!(
        fit.probability_intervals(&DMatrix::<f64>::zeros(0, 3))
            .unwrap()
            .lower()
            .shape(),
        (0, 2)
    );
    assert_refused(
        fit.terms().estimate("age"),
        InvalidSetting,
        "intercept, x0, x1, x2",
    );
    assert_refused(
        fit.likelihood_ratio_test(["x0", "age"]),
        InvalidSetting,
        "no feature `age`",
    );
    assert_refused(fit.wald_test([""; 0]), InvalidSetting, "nothing to test");
    assert_refused(
        fit.clone()
            .clustered(&SAMPLE.classes)
            .unwrap()
            .wald_test(["x0", "x1", "x2"]),
        Numerical,
        "3 groups",
    );
    let multinomial = SoftmaxRegression::new()
        .infer(&SAMPLE.multinomial())
        .unwrap();
    assert_refused(
        multinomial.terms().estimate("x0"),
        InvalidSetting,
        "several",
    );
    assert_refused(fit.test_against(&fit), Unsupported, "not nested");
    let fewer = SAMPLE
        .binary()
        .select_rows(&(0..80).collect::<Vec<_>>())
        .unwrap();
    assert_refused(
        fit.test_against(&LogisticRegression::new().infer(&fewer).unwrap()),
        Shape,
        "different rows",
    );

    let robust = fit.clone().robust(Robust::Hc0).unwrap();
    assert_refused(robust.profile_interval(1), Unsupported, "HC0");
    assert_refused(
        robust.likelihood_ratio_test(["x0"]),
        Unsupported,
        "wald_test",
    );
    assert_refused(robust.null_test(), Unsupported, "HC0");
    assert_refused(robust.test_against(&fit), Unsupported, "HC0");
    let firth = LogisticRegression::new()
        .firth()
        .infer(&SAMPLE.binary())
        .unwrap();
    assert_refused(fit.test_against(&firth), Unsupported, "priors");
    assert_refused(firth.robust(Robust::Hc0), Unsupported, "Firth");

    let shares = LogisticRegression::new()
        .infer(
            &SAMPLE
                .binary()
                .weights(&[0.005; 90])
                .weights_are(Weights::Counts),
        )
        .unwrap();
    assert_refused(
        shares.clone().robust(Robust::Hc1),
        InvalidValue,
        "more observations",
    );
    assert_refused(
        shares.clustered(&SAMPLE.groups),
        InvalidValue,
        "more observations",
    );
}
