//! Terms and responses on awkward data. The figures are those of R.

use logitron::io::TableReader;
use logitron::{Frame, Grid, LogisticRegression, Multilabel, Pipeline, SoftmaxRegression};

use super::{assert_refused, data, exactly, file, formula, read};
use crate::common::assert_close;

fn log_likelihood(terms: &str, name: &str) -> f64 {
    exactly(formula(terms))
        .infer(&file(name))
        .unwrap()
        .log_likelihood()
}

#[test]
fn a_greatest_value_that_most_rows_have_is_a_bin_of_its_own() {
    assert!(
        (log_likelihood("relapse ~ age + bins(adherence, 4)", "bins_top.csv") + 176.3958).abs()
            < 1e-4
    );
    assert_refused(
        formula("y ~ bins(x, 4)").fit(&read("y,x\n0,5\n1,5\n")),
        "more distinct values",
    );
}

#[test]
fn a_spline_bends_though_most_rows_are_at_its_end() {
    let [line, curve] =
        ["ill ~ drinks", "ill ~ ns(drinks, 3)"].map(|terms| log_likelihood(terms, "ns_tied.csv"));
    assert!(
        (curve + 218.4).abs() < 0.5 && line < curve - 2.0,
        "{line} {curve}"
    );
    assert_refused(
        formula("y ~ ns(x, 3)").fit(&read("y,x\n0,0\n1,0\n0,0\n1,0\n0,1\n")),
        "more distinct values",
    );
}

#[test]
fn shares_are_no_classes_and_can_be_counted() {
    let seeds = file("share.csv");
    let softmax = |response: &str| {
        Pipeline::new(
            formula(&format!("{response} ~ dose")),
            SoftmaxRegression::new().l2(0.1),
        )
        .weight("seeds")
        .fit(&seeds)
    };
    assert_refused(softmax("share"), "shares|`trials`");
    assert_eq!(softmax("factor(share)").unwrap().classes().len(), 5);
    assert_refused(
        TableReader::new()
            .weight("seeds")
            .read_path(data("share.csv")),
        "shares|`trials`|`categorical`",
    );

    let model = exactly(formula("I(share * seeds) ~ dose").trials("seeds"))
        .fit(&seeds)
        .unwrap();
    assert_close(
        &[
            model.model().intercepts()[0],
            model.model().coefficients()[0],
        ],
        &[-1.291018, 0.591879],
        1e-6,
    );
    let rounded = exactly(formula("I(p * n) ~ 1").trials("n"))
        .fit(&read("p,n\n0.07,100\n0.29,100\n"))
        .unwrap();
    assert_close(
        &[rounded.model().intercepts()[0]],
        &[(0.18_f64 / 0.82).ln()],
        1e-6,
    );
}

#[test]
fn a_variable_without_a_slope_leaves_the_others_their_effects() {
    let frame = file("sqrt_zero.csv");
    let fit = exactly(formula("y ~ age + sqrt(visits)"))
        .infer(&frame)
        .unwrap();
    let effects = fit.effects().unwrap();
    let age = effects.estimate("age").unwrap();
    assert!(
        (age.value() - 0.005299).abs() < 1e-6 && (age.standard_error() - 0.001449).abs() < 1e-6
    );
    assert!(effects.estimate("visits").is_err() && effects.to_string().contains("visits"));
    assert_refused(fit.effect("visits"), "no slope|`curve`");
}

#[test]
fn without_an_intercept_only_the_first_factor_keeps_all_its_levels() {
    let frame = read("y,x,a,b\n0,1,p,u\n1,2,q,v\n0,3,r,u\n");
    assert_eq!(
        formula("y ~ 0 + a:x + b:x")
            .fit(&frame)
            .unwrap()
            .feature_names(),
        ["a=p:x", "a=q:x", "a=r:x", "x:b=v"]
    );
}

#[test]
fn a_label_that_every_row_has_is_certain() {
    let posts = Frame::new()
        .with("tags", ["news|tax", "news"].repeat(10))
        .unwrap()
        .with("x", (0..20).map(|row| row % 2 + row % 3))
        .unwrap();
    let pipeline = Pipeline::new(
        formula("tags ~ x"),
        Multilabel::new(LogisticRegression::new().l2(0.1)),
    );
    let alone = posts.clone().with("tags", ["tax", ""].repeat(10)).unwrap();
    let expected = pipeline.fit(&alone).unwrap().probabilities(&posts).unwrap();
    let tunable = Pipeline::new(
        formula("tags ~ x"),
        Multilabel::new(LogisticRegression::new()),
    );
    let path = tunable.path(&posts, &Grid::l2([0.1])).unwrap();
    for model in [&pipeline.fit(&posts).unwrap(), &path.models()[0]] {
        let probabilities = model.probabilities(&posts).unwrap();
        assert!(probabilities.column(0).iter().all(|&p| p == 1.0));
        assert_close(
            probabilities.column(1).as_slice(),
            expected.as_slice(),
            1e-4,
        );
    }
    let tuned = tunable.fit_tuned(&posts).unwrap();
    assert_eq!(tuned.probabilities(&posts).unwrap()[(3, 0)], 1.0);
}
