//! What each function of a formula learns, against R and scikit-learn.

use logitron::{Cell, Frame};

use super::{assert_refused, features, formula};
use crate::common::assert_close;

const X: [f64; 9] = [1.0, 2.0, 2.0, 3.0, 5.0, 8.0, 13.0, 21.0, 34.0];

fn frame<'a>(x: impl IntoIterator<Item = impl Into<Cell<'a>>>) -> Frame {
    let frame = Frame::new().with("x", x).unwrap();
    frame
        .clone()
        .with("y", (0..frame.rows()).map(|row| row % 2))
        .unwrap()
}

/// Row after row.
fn predicted(term: &str, training: &Frame, new: &Frame) -> Vec<f64> {
    formula(&format!("y ~ {term}"))
        .fit(training)
        .unwrap()
        .features(new)
        .unwrap()
        .to_matrix()
        .transpose()
        .data
        .into()
}

#[test]
fn splines_and_polynomials_are_those_of_r() {
    // From `predict(ns(x, 4), c(-5, 4, 40))`, and so on.
    let spline = [
        0.0,
        1.2054365723,
        -2.8700870769,
        1.6646505046,
        0.3125,
        -0.2153950964,
        0.5308829856,
        -0.3079121317,
        0.0,
        -0.5370174511,
        0.4214701216,
        1.1155473295,
    ];
    let tied = [
        0.0,
        9.7173159621,
        -21.8639609148,
        12.1466449527,
        0.2332361516,
        0.4832003059,
        0.2393299240,
        0.0442336185,
        0.0,
        -6.2622950820,
        0.8044496487,
        6.4578454333,
    ];
    let cubic = [
        -0.4725110439,
        1.0788792584,
        -2.8402085830,
        -0.1868886964,
        0.0109297275,
        0.2176654340,
        0.9556006932,
        1.3670121300,
        3.0194409489,
    ];
    for (shift, scale) in [(0.0, 1.0), (1.7e9, 1.0), (0.0, 1e-200), (0.0, 1e200)] {
        let moved = |x: &[f64]| frame(x.iter().map(|x| shift + scale * x));
        let new = moved(&[-5.0, 4.0, 40.0]);
        assert_close(&predicted("ns(x, 4)", &moved(&X), &new), &spline, 1e-9);
        assert_close(
            &predicted(
                "ns(x, df = 4)",
                &moved(&[0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 5.0, 9.0]),
                &new,
            ),
            &tied,
            1e-9,
        );
        assert_close(&predicted("poly(x, 3)", &moved(&X), &new), &cubic, 1e-9);
    }
    assert_refused(
        formula("y ~ poly(x, 2)").fit(&frame([1, 2, 2, 1])),
        "`poly(x, 2)`|distinct",
    );
    assert_refused(
        formula("y ~ ns(x, 2)").fit(&frame([3, 3])),
        "`ns(x, 2)`|distinct",
    );
}

#[test]
fn bins_are_cut_at_quantiles_and_none_is_empty() {
    let names = |x: &[f64], count: usize| {
        formula(&format!("y ~ 0 + bins(x, {count})"))
            .fit(&frame(x))
            .unwrap()
            .feature_names()
    };
    let expected = [
        "(-inf, 2.66666666667]",
        "(2.66666666667, 9.66666666667]",
        "(9.66666666667, inf]",
    ];
    assert_eq!(
        names(&X, 3),
        expected.map(|bin| format!("bins(x, 3)={bin}"))
    );
    assert_eq!(
        predicted("bins(x, 2)", &frame(X), &frame([-9.0, 5.0, 5.01, 99.0])),
        [0.0, 0.0, 1.0, 1.0]
    );
    assert_eq!(names(&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], 50).len(), 2);
}

#[test]
fn words_are_the_tf_idf_of_scikit_learn() {
    // From `TfidfVectorizer(ngram_range=(1, 2))`.
    let (texts, new) = (
        frame(["Good food, good wine", "no good", "E\u{301}té food"]),
        frame(["good wine is GOOD food"]),
    );
    let expected = [
        0.3133160689,
        0.0,
        0.6266321378,
        0.4119729784,
        0.4119729784,
        0.0,
        0.0,
        0.4119729784,
        0.0,
        0.0,
    ];
    assert_close(
        &predicted("words(x, pairs = TRUE)", &texts, &new),
        &expected,
        1e-9,
    );
    let total = |term: &str| {
        let row = formula(&format!("y ~ {term}"))
            .fit(&texts)
            .unwrap()
            .features(&texts)
            .unwrap();
        row.row(0).map(|(_, value)| value).sum::<f64>()
    };
    assert_close(
        &[total("words(x, TRUE, 20)")],
        &[total("words(x, TRUE)")],
        1e-9,
    );

    let names = |term: &str| {
        formula(&format!("y ~ {term}"))
            .fit(&texts)
            .unwrap()
            .feature_names()
    };
    assert_eq!(names("words(x)")[4], "words(x)=été");
    assert_eq!(names("words(x, min_count = 2)").len(), 2);
    assert_eq!(predicted("words(x)", &texts, &frame(["?!"])), [0.0; 5]);
}

#[test]
fn the_hash_is_the_published_xxh64() {
    let column = |cell: Cell| {
        formula("y ~ hash(x, 24)")
            .impute()
            .fit(&frame(X))
            .unwrap()
            .features(&frame([cell]))
            .unwrap()
            .row(0)
            .next()
    };
    // Its values for "" and "abc" are 0xef46db3751d8e999 and 0x44bc2cf5ad770999.
    assert_eq!(
        [column(Cell::Missing), column("abc".into())],
        [Some((0xd8_e999, 1.0)), Some((0x77_0999, 1.0))]
    );
    assert_eq!(column(7.into()), column("007".into()));
}

#[test]
fn a_gap_gets_the_median_and_a_flag_or_a_level_of_its_own() {
    let gappy = frame([Some(1), None, Some(2), Some(10), Some(4)]);
    assert_eq!(
        features(&formula("y ~ I(2 * x)").impute(), &gappy)[..2],
        [[2.0, 0.0], [6.0, 1.0]]
    );
    assert_eq!(
        features(&formula("y ~ x - is.na(x)").impute(), &gappy)[1],
        [3.0]
    );
    assert_eq!(
        features(&formula("y ~ is.na(x) + x").impute(), &gappy)[1],
        [1.0, 3.0]
    );
    assert_eq!(
        formula("y ~ factor(x)")
            .impute()
            .fit(&gappy)
            .unwrap()
            .feature_names(),
        ["x=2", "x=4", "x=10", "x=(missing)"]
    );
    assert_eq!(
        formula("y ~ x")
            .impute()
            .fit(&frame(X))
            .unwrap()
            .features(&gappy)
            .unwrap()
            .to_matrix()[1],
        5.0
    );
    assert_refused(
        formula("y ~ x").impute().fit(&frame([f64::NAN; 2])),
        "`x` has no value",
    );
    assert_refused(
        formula("y ~ x").impute().fit(&frame([1.0, f64::INFINITY])),
        "row 1, column `x`|inf",
    );
}

/// One sign in the basis rests on an exact zero, which rounding must not decide.
#[test]
fn a_spline_is_the_same_in_any_units() {
    for df in 1..6 {
        let basis = |unit: f64| {
            features(
                &formula(&format!("y ~ ns(x, {df})")),
                &frame(X.map(|x| unit * x + 0.1)),
            )
            .concat()
        };
        (1..40)
            .for_each(|tenths| assert_close(&basis(f64::from(tenths) / 10.0), &basis(1.0), 1e-11));
    }
}
