//! The strategies against their definitions.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Dataset, ErrorKind, LogisticRegression, OneVsAll, OneVsOne, OutputCodes, Perceptron,
    SoftmaxRegression, logistic,
};

use super::sample::{LAYOUTS, Sample, assert_fails};
use crate::common::assert_close;

fn learner() -> LogisticRegression {
    LogisticRegression::new().l2(0.01)
}

fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |a| (a + 1..classes).map(move |b| (a, b)))
}

#[test]
fn one_vs_all_is_a_binary_fit_for_each_class() {
    let sample = Sample::draw(1, 150, 4, 4, 0.7);
    for layout in LAYOUTS {
        let model = sample
            .stored::<f64, _>(layout, |data| {
                OneVsAll::new(learner().balanced()).fit_with(data)
            })
            .unwrap();
        for (class, row) in model.coefficients().transpose().column_iter().enumerate() {
            let own = learner().balanced().fit(
                &sample.x,
                &sample.y.iter().map(|&y| y == class).collect::<Vec<_>>(),
            );
            assert_close(row.as_slice(), own.unwrap().coefficients().as_slice(), 1e-4);
        }
    }
}

#[test]
fn one_vs_one_counts_votes_and_breaks_ties_by_confidence() {
    // Each pair sees only a few rows, so the duels often go round in a circle.
    let (sample, fresh) = (
        Sample::draw(2, 40, 5, 6, 1.0),
        Sample::draw(3, 2000, 5, 6, 1.0).x,
    );
    let mut tallies = vec![[(0, 0.0); 6]; 2000];
    for (a, b) in pairs(6) {
        let rows: Vec<usize> = (0..40)
            .filter(|&row| [a, b].contains(&sample.y[row]))
            .collect();
        let scores = learner()
            .fit_with(&sample.select(&rows).data())
            .unwrap()
            .scores(&fresh)
            .unwrap();
        for (tally, &score) in tallies.iter_mut().zip(&scores) {
            tally[if score > 0.0 { b } else { a }].0 += 1;
            (tally[a].1, tally[b].1) = (tally[a].1 - score, tally[b].1 + score);
        }
    }
    let model = OneVsOne::new(learner()).fit_with(&sample.data()).unwrap();
    let (scores, mut ties) = (model.scores(&fresh).unwrap(), 0);
    for (i, (tally, winner)) in tallies
        .iter()
        .zip(model.predict(&fresh).unwrap())
        .enumerate()
    {
        assert!(
            tally.iter().all(|rival| *rival <= tally[winner])
                && scores.row(i).transpose().argmax().0 == winner
        );
        ties += usize::from(
            tally
                .iter()
                .filter(|rival| rival.0 == tally[winner].0)
                .count()
                > 1,
        );
    }
    assert!(ties > 10);
}

#[test]
fn coupled_probabilities_solve_wu_lin_and_wengs_linear_system() {
    let sample = Sample::draw(4, 120, 3, 4, 1.0);
    let model = OneVsOne::new(learner()).fit_with(&sample.data()).unwrap();
    for (row, p) in sample
        .x
        .row_iter()
        .zip(model.probabilities(&sample.x).unwrap().row_iter())
    {
        // r[(a, b)] is the probability of a, given a or b.
        let (mut r, scores) = (
            DMatrix::zeros(4, 4),
            model.coefficients() * row.transpose() + model.intercepts(),
        );
        pairs(4).zip(&scores).for_each(|((a, b), &score)| {
            (r[(a, b)], r[(b, a)]) = (logistic(-score), logistic(score))
        });
        let system = DMatrix::from_fn(5, 5, |a, b| match (a, b) {
            (4, 4) => 0.0,
            (4, _) | (_, 4) => 1.0,
            _ if a == b => r.column(a).norm_squared(),
            _ => -r[(a, b)] * r[(b, a)],
        });
        let expected = system
            .lu()
            .solve(&DVector::from_vec(vec![0.0, 0.0, 0.0, 0.0, 1.0]))
            .unwrap();
        assert_close(p.transpose().as_slice(), &expected.as_slice()[..4], 1e-10);
    }
}

#[test]
fn one_vs_all_probabilities_sum_to_one_when_every_score_is_far_below_zero() {
    // Each class has a column of its own, so a row that is very negative in all of them belongs to none.
    let learner = learner().lower_bounds([0.0; 3]);
    let model = OneVsAll::new(learner)
        .fit(&DMatrix::<f64>::identity(3, 3), &[0, 1, 2])
        .unwrap();
    let far = [[-1000.0; 3]];
    assert!(model.scores(&far).unwrap().max() < -1000.0);
    assert_close(
        model.probabilities(&far).unwrap().as_slice(),
        &[1.0 / 3.0; 3],
        1e-3,
    );
}

#[test]
fn output_codes_have_the_length_asked_for_and_recover_separate_classes() {
    let (x, y) = (
        DMatrix::<f32>::identity(12, 12),
        (0..12).collect::<Vec<_>>(),
    );
    for length in [4, 9, 40] {
        let model = OutputCodes::new(Perceptron::new())
            .length(length)
            .seed(3)
            .fit(&x, &y)
            .unwrap();
        assert_eq!(
            (model.scorer().members().len(), model.predict(&x).unwrap()),
            (length, y.clone())
        );
    }
    assert_fails(
        OutputCodes::new(Perceptron::new()).length(3).fit(&x, &y),
        ErrorKind::InvalidSetting,
        &["length"],
    );
}

#[test]
fn softmax_coefficients_and_intercepts_sum_to_zero() {
    let mut sample = Sample::draw(5, 300, 3, 4, 1.0);
    sample.x.add_scalar_mut(50.0);
    let model = SoftmaxRegression::new().fit_with(&sample.data()).unwrap();
    assert!(
        model.coefficients().row_sum().amax() < 1e-12 && model.intercepts().sum().abs() < 1e-10
    );
}

#[test]
fn a_strategy_refuses_offsets() {
    let data = Dataset::new(&[[0.0], [1.0], [2.0]], &[0, 1, 2])
        .unwrap()
        .offsets(&[0.0; 3]);
    assert_fails(
        OneVsAll::new(learner()).fit_with(&data),
        ErrorKind::Unsupported,
        &["offsets"],
    );
}

#[test]
fn a_linear_member_keeps_its_own_logits() {
    use logitron::nalgebra::DMatrix;
    use logitron::{BinaryClassifier, Features, Linear, LogOdds, Result, Samples, Scorer};

    /// Linear scores that claim no confidence at all.
    struct Humble(Linear<f64>);
    impl LogOdds for Humble {}
    impl Scorer for Humble {
        type Scalar = f64;
        fn scores(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
            self.0.scores(x)
        }
        fn logits(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
            Ok(DMatrix::zeros(x.rows(), 1))
        }
        fn to_linear(&self) -> Option<Linear<f64>> {
            Some(self.0.clone())
        }
    }
    struct Learner;
    impl BinaryClassifier<f64> for Learner {
        type Scorer = Humble;
        fn train(&self, samples: &Samples<'_, f64>) -> Result<Humble> {
            Ok(Humble(
                LogisticRegression::new()
                    .l2(0.01)
                    .train(samples)?
                    .to_linear()
                    .unwrap(),
            ))
        }
    }
    let (x, y) = ([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], [0, 1, 2]);
    let model = OneVsAll::new(Learner).fit(&x, &y).unwrap();
    assert_eq!(model.predict(&x).unwrap(), y);
    assert!(
        model
            .probabilities(&x)
            .unwrap()
            .iter()
            .all(|p| (p - 1.0 / 3.0).abs() < 1e-12)
    );
}
