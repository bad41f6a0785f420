//! What a fitted model answers.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{CrossEntropy, ErrorKind, Linear, LogisticRegression, Model, SoftmaxRegression};

use super::sample::{LAYOUTS, Sample, assert_fails};
use crate::common::assert_close;

/// A model whose score is its one feature.
fn identity() -> Model<&'static str, Linear<f64, CrossEntropy>> {
    Model::from_linear(
        vec!["no", "yes"],
        Linear::new(DMatrix::identity(1, 1), DVector::zeros(1)).unwrap(),
    )
    .unwrap()
}

#[test]
fn batches_and_single_rows_match_the_naive_product_in_every_storage() {
    for (rows, columns, classes) in [(1, 1, 3), (37, 13, 3), (700, 70, 7), (3000, 9, 26)] {
        let (train, test) = (
            Sample::draw(1, 200, columns, classes, 0.6),
            Sample::draw(2, rows, columns, classes, 0.6),
        );
        let model = SoftmaxRegression::new()
            .l2(0.1)
            .fit_with(&train.data())
            .unwrap();
        let (scores, p) = (test.scores(&model), test.probabilities(&model));
        for layout in LAYOUTS {
            let answers = test.stored(layout, |data| {
                Ok([
                    model.scores(&data.features())?,
                    model.probabilities(&data.features())?,
                ])
            });
            answers
                .unwrap()
                .iter()
                .zip([&scores, &p])
                .for_each(|(got, naive)| assert_close(got.as_slice(), naive.as_slice(), 1e-13));
        }
        let (labels, mut one) = (model.predict(&test.x).unwrap(), vec![0.0; classes]);
        for (i, row) in test.x.transpose().column_iter().enumerate() {
            model.score_row(row.as_slice(), &mut one).unwrap();
            assert_close(&one, scores.row(i).transpose().as_slice(), 1e-13);
            assert_eq!(
                [labels[i], *model.predict_row(row.as_slice()).unwrap()],
                [scores.row(i).transpose().argmax().0; 2]
            );
        }
    }
}

#[test]
fn log_probabilities_keep_their_digits_at_any_finite_score() {
    let logs = identity()
        .log_probabilities(&[[40.0], [-5000.0], [f64::MAX]])
        .unwrap();
    approx::assert_relative_eq!(
        logs[(0, 1)],
        -(-40_f64).exp(),
        epsilon = 0.0,
        max_relative = 1e-14
    );
    assert_eq!(
        [logs[(1, 1)], logs[(1, 0)], logs[(2, 0)]],
        [-5000.0, 0.0, -f64::MAX]
    );
}

#[test]
fn a_score_of_zero_predicts_the_lesser_class_and_a_threshold_moves_the_cut() {
    let (model, x) = (identity(), [[-1.0], [0.0], [1e-300], [2.0]]);
    assert_eq!(model.predict(&x).unwrap(), ["no", "no", "yes", "yes"]);
    assert_eq!(
        model.predict_at(&x, 0.8).unwrap(),
        ["no", "no", "no", "yes"]
    );
    assert_eq!(
        model.predict_at(&x, 0.3).unwrap(),
        ["no", "yes", "yes", "yes"]
    );
    assert_fails(
        model.predict_at(&x, f64::NAN),
        ErrorKind::InvalidSetting,
        &["threshold"],
    );
}

#[test]
fn no_rows_give_no_predictions() {
    let none = DMatrix::zeros(0, 1);
    assert!(
        identity().predict(&none).unwrap().is_empty()
            && identity().probabilities(&none).unwrap().shape() == (0, 2)
    );
}

#[test]
fn the_greater_label_of_any_ordered_type_is_the_positive_class() {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
    enum Risk {
        Low,
        High,
    }
    let model = LogisticRegression::new()
        .l2(0.1)
        .fit(
            &[[3.0_f32], [2.0], [1.0]],
            &[Risk::High, Risk::High, Risk::Low],
        )
        .unwrap();
    assert!(model.classes() == [Risk::Low, Risk::High] && model.coefficients()[0] > 0.0);
}

#[test]
fn a_few_sparse_rows_are_scored_from_their_entries_in_f32() {
    let weights = DMatrix::from_fn(3, 1000, |k, j| (k * 1000 + j) as f32);
    let model = Model::from_linear(
        vec![0, 1, 2],
        Linear::<f32>::new(weights, DVector::repeat(3, 0.5)).unwrap(),
    )
    .unwrap();
    let x = logitron::Features::csr(
        1000,
        &[0_u32, 2, 3],
        &[7_u32, 999, 0],
        &[2.0_f32, 1.0, -1.0],
    )
    .unwrap();
    assert_eq!(
        model.scores(&x).unwrap().as_slice(),
        [1013.5, 0.5, 4013.5, -999.5, 7013.5, -1999.5]
    );
}

#[test]
fn no_rows_get_no_predictions() {
    let none: Vec<Vec<f64>> = Vec::new();
    assert!(identity().predict(&none).unwrap().is_empty());
    assert_eq!(identity().probabilities(&none).unwrap().shape(), (0, 2));
}

#[test]
fn signed_sparse_indices_are_read_and_negative_ones_refused() {
    use logitron::Features;
    let x = Features::csr(2, &[0_i64, 1, 2], &[1_i32, 0], &[3.0, 4.0]).unwrap();
    assert_eq!(x.to_matrix().as_slice(), [0.0, 4.0, 3.0, 0.0]);
    assert_fails(
        Features::csr(2, &[0_i32, 1], &[-1_i64], &[3.0]),
        ErrorKind::Shape,
        &["index -1"],
    );
    assert_fails(
        Features::csc(2, &[0_i32, -1], &[1_i32], &[3.0]),
        ErrorKind::Shape,
        &["offset -1"],
    );
}

#[test]
fn models_are_equal_if_their_classes_and_coefficients_are() {
    let sample = Sample::draw(1, 60, 2, 3, 1.0);
    let softmax = |l2| {
        SoftmaxRegression::new()
            .l2(l2)
            .fit_with(&sample.data())
            .unwrap()
    };
    let pairs = |l2| {
        logitron::OneVsOne::new(LogisticRegression::new().l2(l2))
            .fit_with(&sample.data())
            .unwrap()
    };
    assert!(softmax(0.1) == softmax(0.1) && softmax(0.1) != softmax(0.2));
    assert!(pairs(0.1) == pairs(0.1) && pairs(0.1) != pairs(0.2));
    assert!(identity() != Model::from_linear(vec!["a", "b"], identity().scorer().clone()).unwrap());
}
