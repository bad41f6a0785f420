//! Rows with several labels.

use logitron::nalgebra::DMatrix;
use logitron::{
    Dataset, ErrorKind, Features, LinearSvm, LogisticRegression, Multilabel, Perceptron,
    ProbitRegression, Truth,
};

use crate::common::{Random, assert_close};

/// Label `k` goes with column `k`, and is the rarer the greater it is.
fn tagged(rows: usize) -> (DMatrix<f64>, Vec<Vec<usize>>) {
    let mut random = Random::new(4);
    let x = DMatrix::from_fn(rows, 3, |_, _| random.normal());
    let tags = (0..rows)
        .map(|row| {
            (0..3)
                .filter(|&k| x[(row, k)] + random.normal() > k as f64)
                .collect()
        })
        .collect();
    (x, tags)
}

#[test]
fn each_label_has_the_binary_fit_of_its_own_column_of_offsets() {
    let ((x, tags), learner) = (tagged(200), ProbitRegression::new().l2(0.01));
    let (weights, offsets): (Vec<_>, Vec<_>) = (
        (0..200).map(|n| f64::from(n % 3)).collect(),
        (0..600).map(|n| f64::from(n % 7) / 9.0).collect(),
    );
    let model = Multilabel::new(learner.clone())
        .fit_with(
            &Dataset::new(&x, &tags)
                .unwrap()
                .weights(&weights)
                .offsets(&offsets),
        )
        .unwrap();
    for k in 0..3 {
        let (y, own) = (
            Vec::from_iter(tags.iter().map(|tags| tags.contains(&k))),
            &offsets[200 * k..][..200],
        );
        let alone = learner
            .fit_with(&Dataset::new(&x, &y).unwrap().weights(&weights).offsets(own))
            .unwrap();
        let found = model
            .probabilities(&Features::with_offsets(&x, &offsets).unwrap())
            .unwrap();
        let expected = alone
            .probabilities(&Features::with_offsets(&x, own).unwrap())
            .unwrap();
        assert_close(
            found.column(k).as_slice(),
            expected.column(1).as_slice(),
            1e-9,
        );
    }
}

#[test]
fn a_tuned_threshold_has_the_best_f1_of_all() {
    let (x, tags) = tagged(120);
    let model = Multilabel::new(LinearSvm::new().l2(0.01))
        .fit(&x, &tags)
        .unwrap();
    let model = model
        .tune_thresholds(&Dataset::new(&x, &tags).unwrap())
        .unwrap();
    let (scores, measured) = (
        model.scores(&x).unwrap(),
        Truth::new(&tags)
            .label_scores(&model.predict(&x).unwrap())
            .unwrap(),
    );
    let best = [0, 1, 2].map(|k| {
        let count =
            |holds: &dyn Fn(usize) -> bool| (0..120).filter(|&row| holds(row)).count() as f64;
        let f1 = |&least: &f64| {
            let (given, has) = (
                |row: usize| scores[(row, k)] >= least,
                |row: usize| tags[row].contains(&k),
            );
            2.0 * count(&|row| given(row) && has(row)) / (count(&given) + count(&has))
        };
        scores.column(k).iter().map(f1).fold(0.0, f64::max)
    });
    assert_close(
        &[0, 1, 2].map(|k| measured.of(&k).unwrap().f1()),
        &best,
        1e-12,
    );
    assert_close(
        &[measured.macro_average().f1()],
        &[best.iter().sum::<f64>() / 3.0],
        1e-12,
    );
}

#[test]
fn a_failure_names_its_label() {
    let x = [[0.0], [1.0], [2.0], [3.0]];
    let error = Multilabel::new(LogisticRegression::new())
        .fit(&x, &[vec!["a"], vec![], vec!["b"], vec!["a", "b"]])
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Separation && error.to_string().contains("label \"b\""),
        "{error}"
    );
    let always = Multilabel::new(Perceptron::new())
        .fit(&x, &[["a"]; 4])
        .unwrap();
    assert_eq!(always.predict(&x).unwrap(), [["a"]; 4]);
}
