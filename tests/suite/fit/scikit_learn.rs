//! Each equivalence that docs/guide.md claims for scikit-learn.

use std::process::Stdio;

use logitron::nalgebra::DMatrix;
use logitron::*;
use serde_json::{Value, json};

use crate::common::{self, Random};

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn the_calls_in_the_manual_give_what_scikit_learn_gives() {
    let (mut random, n) = (Random::new(5), 120.0);
    let three: Vec<usize> = (0..120).map(|row| row / 2 % 3).collect();
    let x = DMatrix::from_fn(120, 3, |row, j| {
        (j + 1) as f64 * (random.normal() + f64::from(three[row] == j)) + 0.5
    });
    let two: Vec<usize> = three.iter().map(|&class| usize::from(class == 0)).collect();
    let weights: Vec<f64> = (0..120).map(|_| 3.0 * random.uniform()).collect();

    let mut python = common::python();
    python
        .arg(common::local("tests/suite/fit/scikit_learn.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = python.spawn().unwrap();
    let rows: Vec<Vec<f64>> = x
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect();
    serde_json::to_writer(
        child.stdin.take().unwrap(),
        &json!([rows, two, three, weights]),
    )
    .unwrap();
    let mut theirs: serde_json::Map<String, Value> =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    let mut take = |name: &str| common::numbers(&theirs.remove(name).expect(name));

    let codes = OutputCodes::new(LogisticRegression::new().l2(1.0 / n))
        .fit(&x, &three)
        .unwrap()
        .predict(&x)
        .unwrap();
    let agreeing = codes
        .iter()
        .zip(take("OutputCode"))
        .filter(|(ours, theirs)| **ours as f64 == *theirs)
        .count();
    assert!(
        agreeing >= 110,
        "the codes are drawn otherwise, but only {agreeing} of 120 predictions agree"
    );

    let mut check = |name: &str, ours: Result<DMatrix<f64>>| {
        println!("{name}");
        common::assert_close(ours.unwrap().as_slice(), &take(name), 2e-4);
    };
    let (data, c) = (Dataset::new(&x, &two).unwrap(), |c: f64, n: f64| {
        LogisticRegression::new().l2(1.0 / (c * n))
    });
    let scores = |learner: LogisticRegression, data: &Dataset<'_, f64, usize>| {
        learner.fit_with(data)?.scores(&x)
    };
    let column = |values: Vec<f64>| Ok(DMatrix::from_vec(values.len(), 1, values));

    let plain = c(1.0, n).fit_with(&data).unwrap();
    check("decision_function", plain.scores(&x));
    check("predict_proba", plain.probabilities(&x));
    check("predict_log_proba", plain.log_probabilities(&x));
    let classes = plain.classes().iter().map(|&class| class as f64);
    check(
        "attributes",
        column(
            classes
                .chain(
                    plain
                        .coefficients()
                        .iter()
                        .chain(plain.intercepts())
                        .copied(),
                )
                .collect(),
        ),
    );
    check(
        "multinomial",
        SoftmaxRegression::new()
            .l2(1.0 / n)
            .fit(&x, &three)
            .unwrap()
            .scores(&x),
    );
    check(
        "l1_ratio",
        scores(
            LogisticRegression::new()
                .l1(0.7 / (0.2 * n))
                .l2(0.3 / (0.2 * n)),
            &data,
        ),
    );
    check("C=inf", scores(LogisticRegression::new(), &data));
    check("fit_intercept", scores(c(1.0, n).intercept(false), &data));
    check("balanced", scores(c(1.0, n).balanced(), &data));
    check(
        "class_weight",
        scores(
            c(1.0, 80.0 + 4.0 * 40.0),
            &data.clone().class_weights([(1, 4.0)]),
        ),
    );
    check(
        "sample_weight",
        scores(
            c(1.0, weights.iter().sum()),
            &data.clone().weights(&weights),
        ),
    );
    check(
        "warm_start",
        scores(c(1.0, n).start(&c(0.1, n).fit_with(&data).unwrap()), &data),
    );
    check("StandardScaler", scores(c(1.0, n).standardize(), &data));

    // A fold trains on 80 rows.
    let (grid, folds) = (
        Grid::l2([100.0 / 80.0, 10.0 / 80.0, 1.0 / 80.0]),
        (0..120).map(|row| row % 3).collect::<Vec<_>>(),
    );
    let tuned = LogisticRegression::new()
        .tolerance(1e-10)
        .tune(&data, &grid, &Folds::grouped(3, &folds))
        .unwrap();
    check(
        "LogisticRegressionCV",
        column(tuned.curve().iter().map(Validation::mean).collect()),
    );
    check(
        "OneVsRest",
        OneVsAll::new(c(1.0, n))
            .fit(&x, &three)
            .unwrap()
            .probabilities(&x),
    );
    let pairs = OneVsOne::new(c(1.0, 80.0)).fit(&x, &three).unwrap();
    check(
        "OneVsOne",
        Linear::<f64>::new(pairs.coefficients().clone(), pairs.intercepts().clone())
            .unwrap()
            .scores(&x.as_features().unwrap()),
    );

    let sgd = Sgd::new(0.01).epochs(3).order(Order::Cyclic);
    check(
        "SGDClassifier",
        scores(LogisticRegression::new().l2(0.05).optimizer(sgd), &data),
    );
    let mut online = Online::logistic().rule(UpdateRule::sgd(0.01)).unwrap();
    online
        .learn_with(
            &data
                .select_rows(
                    &[0..50, 0..50, 0..120]
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>(),
                )
                .unwrap(),
        )
        .unwrap();
    check("partial_fit", online.model().unwrap().scores(&x));
    // At a score of 0, theirs learns from a row of either class and ours from a positive one, so the first has to be that.
    check(
        "Perceptron",
        Perceptron::new()
            .epochs(3)
            .fit_with(&data)
            .unwrap()
            .scores(&x),
    );
    let svm = LinearSvm::new()
        .l2(1.0 / (0.5 * n))
        .intercept(false)
        .fit_with(&data)
        .unwrap();
    check("LinearSVC", svm.scores(&x));
    check(
        "RidgeClassifier",
        LeastSquares::new()
            .l2(2.0 * 3.0 / n)
            .fit_with(&data)
            .unwrap()
            .scores(&x),
    );
    check(
        "Calibrated",
        svm.calibrated(&data).unwrap().probabilities(&x),
    );
    assert!(theirs.is_empty(), "{:?} are not compared", theirs.keys());
}
