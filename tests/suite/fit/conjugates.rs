//! A loss that supplies its conjugate gets the proof and the quick methods.

use logitron::{
    Block, CrossEntropy, Dataset, ErrorKind, LinearClassifier, LinearSvm, LogisticRegression, Loss,
    NewtonCg, ScaledCrossEntropy, Softmax, Squared, SquaredHinge, check_loss,
};

use super::sample::{Layout, Sample, assert_fails};
use crate::common::assert_close;

/// A built-in loss as an outsider would give it, with its conjugate multiplied by a factor that should be 1.
#[derive(Clone)]
struct Outside<F>(F, f64);

impl<F: Loss> Loss for Outside<F> {
    fn evaluate(&self, block: &mut Block<'_>) {
        self.0.evaluate(block);
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        self.0
            .conjugate(slope, y)
            .map(|conjugate| self.1 * conjugate)
    }
}

#[test]
fn each_built_in_conjugate_is_the_supremum_that_defines_it() {
    let softplus = |s: f64| (-s).exp().ln_1p();
    let supremum = |loss: &dyn Fn(f64) -> f64, slope: f64| {
        (-20_000..20_000)
            .map(|n| f64::from(n) / 1e3)
            .map(|s| slope * s - loss(s))
            .fold(f64::MIN, f64::max)
    };
    type Formula<'a> = &'a dyn Fn(f64) -> f64;
    let losses: [(Box<dyn Loss>, Formula); 5] = [
        (Box::new(CrossEntropy), &softplus),
        (Box::new(Softmax), &softplus),
        (Box::new(ScaledCrossEntropy), &|s| softplus(s) / 2_f64.ln()),
        (Box::new(Squared), &|s| (1.0 - s).powi(2)),
        (Box::new(SquaredHinge), &|s| (1.0 - s).max(0.0).powi(2)),
    ];
    for (loss, formula) in losses {
        check_loss(&loss).unwrap();
        for slope in [-0.9, -0.3, 0.0] {
            let both_signs = [
                loss.conjugate(slope, 1.0).unwrap(),
                loss.conjugate(-slope, -1.0).unwrap(),
            ];
            assert_close(&both_signs, &[supremum(formula, slope); 2], 1e-6);
        }
        assert_eq!(
            loss.conjugate(0.5, 1.0).unwrap().is_infinite(),
            supremum(formula, 0.5) > 9.0
        );
    }
}

#[test]
#[ignore = "takes many seconds"]
fn an_outside_conjugate_gets_the_proof_on_every_shape() {
    let cases = [
        (Sample::draw(1, 200, 5, 2, 1.0), 0.0, 0.0, "newton"),
        (
            Sample::draw(2, 60_000, 24, 2, 1.0),
            0.0,
            1e-3,
            "subsampled-lbfgs",
        ),
        (
            Sample::draw(3, 1500, 6000, 2, 0.005),
            0.0,
            1e-3,
            "jacobi-lbfgs",
        ),
        (
            Sample::draw(4, 300, 1000, 2, 0.1),
            3e-3,
            0.0,
            "coordinate-descent",
        ),
    ];
    for (sample, l1, l2, method) in cases {
        let best = sample
            .fit::<f64, _>(&LogisticRegression::new().l1(l1).l2(l2), Layout::Csr)
            .unwrap();
        let learner = LinearClassifier::with_loss(Outside(CrossEntropy, 1.0))
            .l1(l1)
            .l2(l2)
            .tolerance(1e-6);
        let model = sample.fit::<f64, _>(&learner, Layout::Csr).unwrap();
        let (report, truth) = (
            model.report(),
            1.0 - sample.objective(&best, l1, l2) / sample.objective(&model, l1, l2),
        );
        assert!(
            report
                .gap()
                .is_some_and(|gap| gap.is_proved() && truth <= gap.value() + 1e-13),
            "{report}"
        );
        assert_eq!(report.methods().last(), Some(&method));
    }
}

#[test]
fn soft_targets_are_proved_as_a_mix_of_both_classes() {
    let (x, targets) = ([[1.0], [2.0], [3.0], [4.0]], [0.1, 0.6, 0.3, 1.0]);
    let data = Dataset::soft(&x, &targets).unwrap();
    let model = LinearClassifier::with_loss(Outside(CrossEntropy, 1.0))
        .fit_with(&data)
        .unwrap();
    assert!(model.report().gap().unwrap().is_proved());
    assert_close(
        &[model.report().objective()],
        &[LogisticRegression::new()
            .fit_with(&data)
            .unwrap()
            .report()
            .objective()],
        1e-10,
    );
}

#[test]
fn a_wide_sparse_svm_gets_the_same_route_as_a_log_loss() {
    let (sample, learner) = (
        Sample::draw(5, 1500, 6000, 2, 0.005),
        LinearSvm::new().l2(1e-2),
    );
    let [default, newton] = [learner.clone(), learner.optimizer(NewtonCg::new())]
        .map(|learner| sample.fit::<f64, _>(&learner, Layout::Csr).unwrap());
    assert_eq!(default.report().methods(), ["jacobi-lbfgs"]);
    assert_close(
        &[default.report().objective()],
        &[newton.report().objective()],
        1e-10,
    );
}

#[test]
fn a_wrong_conjugate_is_refused() {
    let wrong = Outside(SquaredHinge, 1.01);
    assert_fails(check_loss(&wrong), ErrorKind::InvalidValue, &["conjugate"]);
    assert_fails(
        LinearClassifier::with_loss(wrong).fit(&[[1.0], [2.0]], &[0, 1]),
        ErrorKind::InvalidValue,
        &["conjugate"],
    );
}
