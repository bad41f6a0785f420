//! Approximate leave-one-out against a refit for every row, and against its own formula.

use logitron::ErrorKind::*;
use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Dataset, Features, Grid, Label, LogisticRegression, SoftmaxRegression, Weights, logistic,
};

use super::{SAMPLE, assert_refused, assert_relative, breast_cancer, compress, generate};

/// The weighted mean of `loss`, which gets the weights without a row, and that row.
fn brute_force(weights: &[f64], loss: impl Fn(&[f64], usize) -> f64) -> f64 {
    let left_out = |row: usize| {
        let mut others = weights.to_vec();
        others[row] = 0.0;
        weights[row] * loss(&others, row)
    };
    (0..weights.len()).map(left_out).sum::<f64>() / weights.iter().sum::<f64>()
}

fn approximate<F: logitron::Loss, L: Label>(
    learner: logitron::LinearClassifier<F>,
    data: &Dataset<'_, f64, L>,
    l2: f64,
) -> f64 {
    learner
        .tolerance(1e-14)
        .tune_leave_one_out(data, &Grid::l2([10.0 * l2, l2]))
        .unwrap()
        .curve()[1]
        .mean()
}

#[test]
fn it_is_within_3_percent_of_brute_force_on_the_breast_cancer_data() {
    let (raw, y) = breast_cancer();
    let x = raw
        .map_with_location(|_, j, x| (x - raw.column(j).mean()) / raw.column(j).variance().sqrt());
    let (data, learner) = (
        Dataset::new(&x, &y).unwrap(),
        LogisticRegression::new().l2(0.01),
    );
    let learner = learner.clone().start(&learner.fit_with(&data).unwrap());
    let exact = brute_force(&[1.0; 569], |weights, row| {
        let model = learner.fit_with(&data.clone().weights(weights)).unwrap();
        -model.log_probabilities(&x.rows(row, 1)).unwrap()[usize::from(y[row])]
    });
    let scaled = approximate(LogisticRegression::new(), &data, 0.01);
    let standardized = approximate(
        LogisticRegression::new().standardize(),
        &Dataset::new(&raw, &y).unwrap(),
        0.01,
    );
    println!("approximate {scaled:.6}, brute force {exact:.6}");
    assert_relative(&[scaled, standardized], &[exact; 2], 0.03);
}

#[test]
fn a_weighted_softmax_is_within_3_percent_of_brute_force_narrow_or_wide() {
    for (features, l2) in [(6, 0.02), (150, 0.2)] {
        let (x, y) = generate(8, 60, features, 3);
        let (data, weights) = (Dataset::new(&x, &y).unwrap(), &SAMPLE.weights[..60]);
        let exact = brute_force(weights, |weights, row| {
            let model = SoftmaxRegression::new()
                .l2(l2)
                .fit_with(&data.clone().weights(weights))
                .unwrap();
            -model.log_probabilities(&x.rows(row, 1)).unwrap()[y[row]]
        });
        let data = data.weights(weights).weights_are(Weights::Sampling);
        assert_relative(
            &[approximate(SoftmaxRegression::new(), &data, l2)],
            &[exact],
            0.03,
        );
    }
}

/// One Newton step of the objective without each row, with an explicit inverse.
fn by_formula(x: &DMatrix<f64>, y: &[usize], factors: &[f64], l2: f64) -> f64 {
    let (weights, offsets) = (&SAMPLE.weights[..y.len()], &SAMPLE.offsets[..y.len()]);
    let data = Dataset::new(x, y)
        .unwrap()
        .weights(weights)
        .offsets(offsets);
    let model = LogisticRegression::new()
        .l2(l2)
        .penalty_factors(factors)
        .tolerance(1e-14)
        .fit_with(&data)
        .unwrap();
    let (scores, x) = (
        model.scores(x).unwrap(),
        x.clone().insert_column(x.ncols(), 1.0),
    );
    let ridge = DMatrix::from_diagonal(&DVector::from_column_slice(factors).push(0.0))
        * l2
        * weights.iter().sum::<f64>();
    let p = |row: usize| logistic(scores[row] + offsets[row]);
    brute_force(weights, |others, row| {
        let hessian =
            x.tr_mul(&x.map_with_location(|i, _, x| x * others[i] * p(i) * (1.0 - p(i)))) + &ridge;
        let own = x.row(row).transpose();
        let shift =
            own.dot(&hessian.lu().solve(&own).unwrap()) * weights[row] * (p(row) - y[row] as f64);
        -logistic((scores[row] + offsets[row] + shift) * (2.0 * y[row] as f64 - 1.0)).ln()
    })
}

#[test]
fn it_takes_one_newton_step_for_any_shape_storage_and_scale() {
    for (features, unit) in [(5, 1.0), (50, 1.0), (50, 1e3), (50, 1e7)] {
        let (x, y) = generate(9, 30, features, 2);
        // Repeated rows make the rows' inner products singular.
        let x = x
            .map_with_location(|i, j, _| x[(i % 27, j)].max(0.0) * if j == 3 { unit } else { 1.0 });
        let factors: Vec<f64> = (0..features)
            .map(|j| if j == 1 { 0.0 } else { 1.0 + (j % 3) as f64 })
            .collect();
        let ((starts, indices, values), expected) =
            (compress(&x), by_formula(&x, &y, &factors, 0.05));
        let sparse = Features::csr(features, &starts, &indices, &values).unwrap();
        for data in [
            Dataset::new(&x, &y).unwrap(),
            Dataset::new(&sparse, &y).unwrap(),
        ] {
            let data = data
                .weights(&SAMPLE.weights[..30])
                .weights_are(Weights::Sampling)
                .offsets(&SAMPLE.offsets[..30]);
            let actual = approximate(
                LogisticRegression::new().penalty_factors(factors.clone()),
                &data,
                0.05,
            );
            assert_relative(&[actual], &[expected], 1e-5);
        }
    }
}

#[test]
fn few_rows_may_have_more_features_than_a_hessian_could() {
    let (x, y) = generate(10, 20, 4, 2);
    let wide = x.clone().resize_horizontally(20_000, 0.0);
    let curve = |x| {
        let tuned = LogisticRegression::new()
            .tune_leave_one_out(&Dataset::new(x, &y).unwrap(), &Grid::ridge().points(6));
        tuned
            .unwrap()
            .curve()
            .iter()
            .map(|point| point.mean())
            .collect::<Vec<_>>()
    };
    assert_relative(&curve(&wide), &curve(&x), 1e-3);
}

#[test]
fn what_it_cannot_approximate_is_refused() {
    let (learner, data) = (LogisticRegression::new(), SAMPLE.binary());
    assert_refused(
        learner.tune_leave_one_out(&data, &Grid::lasso()),
        Unsupported,
        "use `tune`",
    );
    assert_refused(
        learner
            .clone()
            .lower_bounds([0.0; 3])
            .tune_leave_one_out(&data, &Grid::ridge()),
        Unsupported,
        "bounds",
    );
    let (starts, y): (Vec<usize>, Vec<usize>) =
        ((0..=9000).collect(), (0..9000).map(|row| row % 2).collect());
    let x = Features::csr(9000, &starts, &starts[..9000], &[1.0; 9000]).unwrap();
    assert_refused(
        learner.tune_leave_one_out(&Dataset::new(&x, &y).unwrap(), &Grid::l2([1.0])),
        TooLarge,
        "8192",
    );
}
