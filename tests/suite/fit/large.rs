//! Problems large enough for samples, preconditioners and threads to come into play.

use logitron::nalgebra::DMatrix;
use logitron::{Features, LinearClassifier, LogisticRegression, Loss, SoftmaxRegression};

use super::penalties::{assert_optimal, uniform};
use super::sample::{Layout, Sample};
use crate::common::Random;

/// Blends each column into the next, as with the pixels of a picture, so that coordinate descent crawls.
fn correlated(mut sample: Sample) -> Sample {
    for j in 1..sample.x.ncols() {
        let previous = sample.x.column(j - 1).clone_owned();
        sample.x.column_mut(j).axpy(0.98, &previous, 1.0);
    }
    sample
}

/// A problem for each method that the default optimizer can pick, with its storage, `l1` and `l2`.
fn problems() -> [(Sample, Layout, f64, f64); 21] {
    let mut sorted = Sample::draw(3, 50_000, 16, 2, 1.0);
    sorted
        .x
        .column_mut(15)
        .iter_mut()
        .enumerate()
        .for_each(|(row, x)| *x = f64::from(row % 2500 == 7));
    let mut rows: Vec<usize> = (0..50_000).collect();
    rows.sort_by_key(|&row| sorted.y[row]);
    [
        (Sample::draw(1, 60_000, 24, 2, 1.0), Layout::Rows, 0.0, 0.0),
        (
            Sample::draw(2, 40_000, 40, 2, 1.0),
            Layout::Columns,
            0.0,
            1e-5,
        ),
        (sorted.select(&rows), Layout::Csr, 0.0, 0.0),
        (Sample::draw(4, 5000, 300, 2, 1.0), Layout::Rows, 0.0, 1e-4),
        (Sample::draw(5, 20_000, 10, 8, 1.0), Layout::Rows, 0.0, 1e-5),
        (Sample::draw(6, 2000, 250, 10, 1.0), Layout::Rows, 0.0, 1e-3),
        (
            Sample::draw(7, 1500, 6000, 2, 0.005),
            Layout::Csr,
            0.0,
            1e-3,
        ),
        (
            Sample::draw(8, 1000, 4000, 5, 0.005),
            Layout::Csr,
            0.0,
            1e-3,
        ),
        (Sample::draw(9, 3000, 3000, 2, 0.03), Layout::Csr, 5e-4, 0.0),
        (Sample::draw(10, 600, 900, 4, 0.05), Layout::Csr, 1e-3, 1e-4),
        (
            Sample::draw(11, 40_000, 30, 2, 1.0),
            Layout::Rows,
            1e-3,
            0.0,
        ),
        (Sample::draw(12, 60, 3000, 2, 1.0), Layout::Rows, 0.02, 0.0),
        (
            Sample::draw(13, 60, 1500, 3, 1.0),
            Layout::Columns,
            0.02,
            0.0,
        ),
        (
            Sample::draw(14, 8000, 1500, 2, 0.004),
            Layout::Csr,
            0.0,
            1e-4,
        ),
        (Sample::draw(15, 900, 1000, 6, 0.03), Layout::Csr, 4e-4, 0.0),
        (Sample::draw(18, 80, 4000, 3, 1.0), Layout::Rows, 0.0, 1e-2),
        (
            Sample::draw(19, 900, 1100, 2, 1.0),
            Layout::Columns,
            0.0,
            1e-2,
        ),
        (Sample::draw(20, 4000, 20, 40, 1.0), Layout::Rows, 0.0, 1e-3),
        (
            Sample::draw(21, 400, 12_000, 12, 0.01),
            Layout::Csr,
            0.0,
            1e-2,
        ),
        (
            correlated(Sample::draw(16, 400, 70, 4, 1.0)),
            Layout::Rows,
            2e-3,
            0.0,
        ),
        (
            correlated(Sample::draw(17, 500, 250, 2, 1.0)),
            Layout::Columns,
            1e-3,
            0.0,
        ),
    ]
}

#[test]
#[ignore = "takes many seconds"]
fn every_method_reaches_the_optimum_with_the_same_bits_on_any_number_of_threads() {
    fn check<F: Loss>(
        learner: LinearClassifier<F>,
        (sample, layout, l1, l2): (Sample, Layout, f64, f64),
    ) {
        let learner = learner.l1(l1).l2(l2);
        let [one, three, eight] = [1, 3, 8].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| {
                sample
                    .fit::<f64, F>(&learner, layout)
                    .unwrap_or_else(|error| panic!("{:?}: {error}", sample.x.shape()))
            })
        });
        assert_optimal(&sample, &one, None, &uniform(&sample, l1, l2), 1e-5);
        assert!(
            [three, eight]
                .iter()
                .all(|other| (other.coefficients(), other.intercepts())
                    == (one.coefficients(), one.intercepts()))
        );
        let single = sample.fit::<f32, F>(&learner, layout).unwrap();
        assert!(sample.objective(&single, l1, l2) / sample.objective(&one, l1, l2) < 1.0 + 2e-6);
    }
    for problem in problems() {
        match problem.0.classes() {
            2 => check(LogisticRegression::new(), problem),
            _ => check(SoftmaxRegression::new(), problem),
        }
    }
}

#[test]
fn rare_columns_cost_few_more_passes() {
    let plain = Sample::draw(12, 100_000, 24, 2, 1.0);
    let (mut rare, mut random) = (plain.clone(), Random::new(1));
    rare.x
        .columns_mut(16, 8)
        .apply(|x| *x = f64::from(random.uniform() < 3e-4));
    for layout in [Layout::Rows, Layout::Columns, Layout::Csr] {
        let learner = LogisticRegression::new().l2(1e-6).tolerance(1e-6);
        let [plain, rare] = [&plain, &rare].map(|sample| {
            sample
                .fit::<f64, _>(&learner, layout)
                .unwrap()
                .report()
                .passes()
        });
        assert!(
            rare <= plain + 2.5,
            "{layout:?}: {rare} passes against {plain}"
        );
    }
}

#[test]
fn strategies_give_the_same_bits_on_any_number_of_threads() {
    let (sample, learner) = (
        Sample::draw(1, 20_000, 12, 5, 1.0),
        LogisticRegression::new().l2(1e-4),
    );
    let [one, five] = [1, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| {
                let all = logitron::OneVsAll::new(learner.clone())
                    .fit_with(&sample.data())
                    .unwrap();
                let pairs = logitron::OneVsOne::new(learner.clone())
                    .fit_with(&sample.data())
                    .unwrap();
                [
                    all.probabilities(&sample.x).unwrap(),
                    pairs.probabilities(&sample.x).unwrap(),
                ]
            })
    });
    assert!(one == five);
}

#[test]
#[ignore = "takes many seconds"]
fn ten_million_f32_rows_give_the_f64_objective() {
    let mut random = Random::new(1);
    let x = DMatrix::from_fn(10_000_000, 2, |_, j| {
        (random.uniform() + j as f64 * 100.0) as f32
    });
    let y: Vec<bool> = x
        .column(0)
        .iter()
        .map(|&x| random.uniform() < f64::from(x))
        .collect();
    let single = LogisticRegression::new().fit(&x, &y).unwrap();
    let double = LogisticRegression::new()
        .fit(&x.map(f64::from), &y)
        .unwrap();
    approx::assert_relative_eq!(
        single.report().objective(),
        double.report().objective(),
        max_relative = 1e-6
    );
    approx::assert_abs_diff_eq!(
        single.coefficients().map(f64::from),
        double.coefficients(),
        epsilon = 0.02
    );
}

#[test]
fn columns_without_entries_get_zeros_and_change_nothing() {
    let (sample, spacing) = (Sample::draw(2, 200, 5, 2, 1.0), 400_000);
    let (offsets, values) = (
        (0..=200).map(|row| 5 * row).collect::<Vec<usize>>(),
        sample.x.transpose(),
    );
    let indices: Vec<usize> = (0..1000).map(|entry| entry % 5 * spacing).collect();
    let x = Features::csr(5 * spacing, &offsets, &indices, values.as_slice()).unwrap();
    for learner in [
        LogisticRegression::new().l2(0.01),
        LogisticRegression::new().l1(0.01),
    ] {
        let [wide, narrow] = [
            learner.fit(&x, &sample.y),
            learner.fit(&sample.x, &sample.y),
        ]
        .map(Result::unwrap);
        approx::assert_relative_eq!(
            wide.coefficients().abs().sum(),
            narrow.coefficients().abs().sum(),
            max_relative = 1e-4
        );
    }
}
