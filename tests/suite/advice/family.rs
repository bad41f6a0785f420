//! The advice of ordinal and conditional regression, and of trials.

use logitron::*;

const X: [[f64; 1]; 8] = [[1.0], [2.0], [3.0], [4.0], [5.0], [6.0], [8.0], [7.0]];
const CASES: [u8; 8] = [0, 1, 1, 0, 0, 1, 0, 1];
const PAIRS: [u8; 8] = [1, 1, 2, 2, 3, 3, 4, 4];
const PAIN: [&str; 8] = ["none", "mild", "none", "bad", "mild", "none", "bad", "mild"];

fn lr() -> LogisticRegression {
    LogisticRegression::new()
}

#[test]
fn the_order_of_classes() {
    let fit = |order: &[&'static str]| {
        Ordinal::<&str>::new(lr())
            .order(order.iter().copied())
            .fit(&X, &PAIN)
    };
    follow!("is unclear", Ordinal::new(lr()).fit(&X, &PAIN) => fit(&["none", "mild", "bad"]));
    follow!("so it has no threshold", fit(&["none", "mild", "bad", "worst"]) => fit(&["none", "mild", "bad"]));
    follow!("give it its place", fit(&["none", "bad"]) => fit(&["none", "mild", "bad"]));
    follow!("ordinal regression has no Firth's fit", Ordinal::new(lr().firth()).fit(&X, &CASES) => Ordinal::new(lr()).fit(&X, &CASES));
    let ordinal = || Ordinal::new(lr()).infer(&Dataset::new(&X, &CASES)?);
    follow!("in which a row has one leverage", ordinal().unwrap().robust(Robust::Hc3) => ordinal().unwrap().robust(Robust::Hc0), ordinal().unwrap().robust(Robust::Hc1));
}

#[test]
fn strata_and_their_weights() {
    let (by_row, by_stratum) = (
        Conditional::new(lr()),
        Conditional::new(lr()).stratum_weights(),
    );
    follow!("and fixes each class's count", Conditional::new(lr().balanced()).fit(&X, &CASES, &PAIRS) => by_row.fit(&X, &CASES, &PAIRS));
    let weighted = |weights| Dataset::new(&X, &CASES).unwrap().weights(weights);
    let (uneven, halves) = (
        weighted(&[1.0, 2.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
        weighted(&[0.5; 8]),
    );
    follow!("in the same stratum", by_stratum.fit_with(&uneven, &PAIRS) => by_row.fit_with(&uneven, &PAIRS), by_stratum.fit_with(&halves, &PAIRS));
    follow!("no whole number of cases", by_row.clone().row_counts().fit_with(&halves, &PAIRS) => by_stratum.fit_with(&halves, &PAIRS));

    let frame = Frame::new()
        .with("y", CASES)
        .unwrap()
        .with("x", X.map(|[x]| x))
        .unwrap();
    let frame = frame
        .with(
            "pair",
            PAIRS.map(|pair| Some(pair).filter(|&pair| pair < 4)),
        )
        .unwrap();
    let (plain, pipeline) = (
        || Formula::new("y ~ x").unwrap(),
        |formula| Pipeline::new(formula, by_row.clone()),
    );
    let complete = || {
        pipeline(plain().drop_incomplete())
            .strata("pair")
            .fit(&frame)
    };
    follow!("needs each row's stratum", pipeline(plain()).fit(&frame) => complete());
    follow!("a fit needs this cell", pipeline(plain()).strata("pair").fit(&frame) => complete());
}

#[test]
fn overdispersion() {
    let spread = |data: Result<Dataset<'static, f64, bool>>| lr().infer(&data?)?.overdispersion();
    const SINGLE: [bool; 8] = [false, true, true, false, false, true, false, true];
    follow!("single trials cannot show", spread(Dataset::new(&X, &SINGLE)) => spread(Dataset::trials(&X, &PAIRS, &[5; 8])));
}
