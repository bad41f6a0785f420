//! Published fits of classic data.

use logitron::{ErrorKind, LeastSquares, LogisticRegression, OneVsAll, SoftmaxRegression};

use super::sample::{Sample, assert_fails};
use crate::common::{assert_close, json, local, numbers, shared};

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn vowel_errors_match_the_elements_of_statistical_learning() {
    let [train, test] = ["train", "test"].map(|part| {
        Sample::read(
            shared(&format!("data/textbook/vowel_{part}.csv")),
            Some("y"),
        )
    });
    let softmax = SoftmaxRegression::new().fit(&train.x, &train.y).unwrap();
    assert_eq!(
        [&train, &test].map(|part| part.errors(softmax.predict(&part.x))),
        [118, 237]
    );
    let squares = OneVsAll::new(LeastSquares::new())
        .fit(&train.x, &train.y)
        .unwrap();
    assert_eq!(
        [&train, &test].map(|part| part.errors(squares.predict(&part.x))),
        [252, 308]
    );
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_penalised_iris_optimum_matches_scikit_learn() {
    let iris = Sample::read(local("examples/data/iris.csv"), Some("label"));
    let expected = &json(shared("data/textbook/answers.json"))["iris"]["l2_raw_features"];
    let model = SoftmaxRegression::new()
        .l2(1.0 / 150.0)
        .tolerance(1e-15)
        .fit(&iris.x, &iris.y)
        .unwrap();
    assert_close(
        &[150.0 * model.report().objective()],
        &numbers(&expected["objective"]),
        1e-12,
    );
    assert_close(
        model.coefficients().transpose().as_slice(),
        &numbers(&expected["coef"]),
        1e-6,
    );
    assert_close(
        model.intercepts().as_slice(),
        &numbers(&expected["intercept"]),
        1e-6,
    );
    assert_eq!(iris.errors(model.predict(&iris.x)), 4);
}

#[test]
fn setosa_and_the_breast_cancer_classes_are_known_to_be_separable() {
    let iris = Sample::read(local("examples/data/iris.csv"), Some("label"));
    assert_fails(
        SoftmaxRegression::new().fit(&iris.x, &iris.y),
        ErrorKind::Separation,
        &["class \"0\" from the rest"],
    );
    let wdbc = Sample::read(local("examples/data/wdbc.csv"), Some("label"));
    assert_fails(
        LogisticRegression::new().fit(&wdbc.x, &wdbc.y),
        ErrorKind::Separation,
        &["completely", "`fit_tuned`"],
    );
}
