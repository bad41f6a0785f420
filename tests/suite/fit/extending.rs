//! Each of the four traits, implemented outside the crate and mixed with the built-in ones.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    BinaryClassifier, Block, Capability, ErrorKind, Features, GradientDescent, Lbfgs,
    LinearClassifier, LogOdds, LogisticRegression, Loss, MulticlassStrategy, Newton, NewtonCg,
    OneVsAll, OneVsOne, Optimizer, OutputCodes, Problem, Result, Samples, Scorer, Sgd,
    SoftmaxRegression, Split, Termination, Trainer, check_loss, logistic,
};

use super::sample::{Sample, assert_fails, weights};
use crate::common::{Random, assert_close};

/// The cross-entropy, written out, with its slope multiplied by a factor that should be 1.
struct Plain(f64);

impl Loss for Plain {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill(|s, y| {
            (
                (-y * s).exp().ln_1p(),
                -self.0 * y * logistic(-y * s),
                logistic(s) * logistic(-s),
            )
        });
    }
}

impl LogOdds for Plain {}

/// Proximal gradient descent.
pub struct Ista;

impl Optimizer for Ista {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        let mut gradient = DVector::zeros(w.len());
        loop {
            let value = problem.evaluate(w, &mut gradient)?;
            if let Some(end) = problem.check(w, value, &gradient)? {
                return Ok(end);
            }
            *w -= &gradient;
            problem.proximal(w, 1.0);
        }
    }

    fn supports(&self, capability: Capability) -> bool {
        matches!(capability, Capability::L1 | Capability::Groups)
    }
}

#[test]
fn an_own_loss_and_an_own_optimizer_mix_with_the_built_in_ones() {
    check_loss(&Plain(1.0)).unwrap();
    let sample = Sample::draw(1, 200, 4, 2, 1.0);
    let expected = LogisticRegression::new()
        .l2(0.01)
        .fit(&sample.x, &sample.y)
        .unwrap();
    let optimizers = || -> [Box<dyn Optimizer>; 6] {
        let (auto, descent) = (logitron::Auto::new(), GradientDescent::new(1.0));
        [
            Box::new(auto),
            Box::new(descent),
            Box::new(Newton::new()),
            Box::new(NewtonCg::new()),
            Box::new(Lbfgs::new()),
            Box::new(Ista),
        ]
    };
    for optimizer in optimizers() {
        let model = LinearClassifier::with_loss(Plain(1.0))
            .l2(0.01)
            .optimizer(optimizer)
            .fit(&sample.x, &sample.y)
            .unwrap();
        assert_close(&weights(&model), &weights(&expected), 1e-4);
        assert_close(
            model.probabilities(&sample.x).unwrap().as_slice(),
            sample.probabilities(&model).as_slice(),
            1e-14,
        );
        // Only for its own losses does the crate know enough to prove a gap.
        assert!(!model.report().gap().unwrap().is_proved());
    }
    let sgd = Sgd::new(0.1).epochs(3);
    let own = LinearClassifier::with_loss(Plain(1.0))
        .optimizer(sgd.clone())
        .fit(&sample.x, &sample.y)
        .unwrap();
    assert_close(
        &weights(&own),
        &weights(
            &LogisticRegression::new()
                .optimizer(sgd)
                .fit(&sample.x, &sample.y)
                .unwrap(),
        ),
        1e-12,
    );
}

#[test]
fn an_own_optimizer_solves_the_lasso_for_softmax() {
    let (sample, learner) = (
        Sample::draw(2, 200, 4, 3, 1.0),
        SoftmaxRegression::new().l1(0.02),
    );
    let [own, built_in] = [learner.clone().optimizer(Ista), learner]
        .map(|learner| learner.fit(&sample.x, &sample.y).unwrap());
    assert_close(
        &[sample.objective(&own, 0.02, 0.0)],
        &[sample.objective(&built_in, 0.02, 0.0)],
        1e-9,
    );
}

#[test]
fn a_wrong_derivative_is_caught_by_the_checker() {
    assert_fails(
        check_loss(&Plain(1.01)),
        ErrorKind::InvalidValue,
        &["slope"],
    );
}

#[test]
fn a_false_claim_of_convergence_is_an_error() {
    struct Idle;
    impl Optimizer for Idle {
        fn minimize(&self, _: &mut Problem<'_>, _: &mut DVector<f64>) -> Result<Termination> {
            Ok(Termination::Converged)
        }
    }
    let sample = Sample::draw(3, 100, 3, 2, 1.0);
    assert_fails(
        LogisticRegression::new()
            .optimizer(Idle)
            .fit(&sample.x, &sample.y),
        ErrorKind::NotConverged,
        &["`Idle`"],
    );
}

/// Picks the class of the nearest row.
struct Nearest;
struct Memory(DMatrix<f64>, Vec<f64>);

impl BinaryClassifier<f64> for Nearest {
    type Scorer = Memory;
    fn train(&self, samples: &Samples<'_, f64>) -> Result<Memory> {
        Ok(Memory(
            samples.features().to_matrix(),
            samples.targets().collect(),
        ))
    }
}

impl Scorer for Memory {
    type Scalar = f64;
    fn scores(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
        let x = x.to_matrix();
        let distance = |i: usize, class: f64| {
            let rows = self
                .0
                .row_iter()
                .zip(&self.1)
                .filter(|(_, target)| **target == class);
            rows.map(|(row, _)| (row - x.row(i)).norm())
                .fold(f64::MAX, f64::min)
        };
        Ok(DMatrix::from_fn(x.nrows(), 1, |i, _| {
            distance(i, 0.0) - distance(i, 1.0)
        }))
    }
}

#[test]
fn an_own_learner_plugs_into_each_strategy() {
    // The labels are noise, which only a learner that memorises can get right.
    let (mut sample, mut random) = (Sample::draw(4, 60, 2, 5, 1.0), Random::new(4));
    sample.y[5..].fill_with(|| random.below(5));
    let Sample { x, y, .. } = &sample;
    assert_eq!(
        &OneVsAll::new(Nearest)
            .fit(x, y)
            .unwrap()
            .predict(x)
            .unwrap(),
        y
    );
    assert_eq!(
        &OneVsOne::new(Nearest)
            .fit(x, y)
            .unwrap()
            .predict(x)
            .unwrap(),
        y
    );
    assert_eq!(
        &OutputCodes::new(Nearest)
            .fit(x, y)
            .unwrap()
            .predict(x)
            .unwrap(),
        y
    );
}

/// Each class against the first.
struct AgainstFirst<B>(B);
struct Odds<S>(Vec<S>);

impl<B: BinaryClassifier<f64>> MulticlassStrategy<f64> for AgainstFirst<B> {
    type Scorer = Odds<B::Scorer>;
    fn train(&self, trainer: &Trainer<'_, f64>) -> Result<Self::Scorer> {
        trainer
            .train(
                &self.0,
                (1..trainer.class_count()).map(|class| Split::new([class], [0])),
            )
            .map(Odds)
    }
}

impl<S: Scorer<Scalar = f64>> Scorer for Odds<S> {
    type Scalar = f64;
    fn scores(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
        let columns = self
            .0
            .iter()
            .map(|member| member.scores(x))
            .collect::<Result<Vec<_>>>()?;
        Ok(DMatrix::from_fn(x.rows(), columns.len() + 1, |i, k| {
            if k == 0 { 0.0 } else { columns[k - 1][i] }
        }))
    }
}

impl<S: LogOdds> LogOdds for Odds<S> {}

#[test]
fn a_built_in_learner_plugs_into_an_own_strategy() {
    // With one indicator the model is saturated, so its probabilities are each group's shares.
    let (x, y) = (
        [[0.0], [0.0], [0.0], [0.0], [1.0], [1.0], [1.0], [1.0]],
        ['a', 'a', 'b', 'c', 'a', 'b', 'c', 'c'],
    );
    let model = AgainstFirst(LogisticRegression::new()).fit(&x, &y).unwrap();
    assert_close(
        model.probabilities(&[[0.0], [1.0]]).unwrap().as_slice(),
        &[0.5, 0.25, 0.25, 0.25, 0.25, 0.5],
        1e-5,
    );
    assert_eq!(model.predict(&[[0.0], [1.0]]).unwrap(), ['a', 'c']);
}

#[test]
fn firth_refuses_an_optimizer_whatever_its_name() {
    struct Auto;
    impl logitron::Optimizer for Auto {
        fn minimize(
            &self,
            _: &mut logitron::Problem<'_>,
            _: &mut DVector<f64>,
        ) -> logitron::Result<logitron::Termination> {
            Ok(logitron::Termination::StepsSpent)
        }
    }
    let (x, y, firth) = (
        [[0.0], [1.0]],
        [0, 1],
        logitron::LogisticRegression::new().firth(),
    );
    assert_eq!(
        firth
            .clone()
            .optimizer(Auto)
            .fit(&x, &y)
            .unwrap_err()
            .kind(),
        logitron::ErrorKind::Unsupported
    );
    assert_eq!(
        firth
            .clone()
            .optimizer(logitron::Auto::new())
            .fit(&x, &y)
            .unwrap_err()
            .kind(),
        logitron::ErrorKind::Unsupported
    );
    firth.fit(&x, &y).unwrap();
}

#[test]
fn losses_and_optimizers_can_be_borrowed_and_shared() {
    let (x, y) = ([[1.0], [2.0], [3.0], [4.0]], [0, 1, 0, 1]);
    let (loss, newton) = (
        logitron::CrossEntropy,
        std::sync::Arc::new(logitron::Newton::new()),
    );
    let borrowed = logitron::LinearClassifier::with_loss(&loss)
        .optimizer(newton)
        .fit(&x, &y)
        .unwrap();
    let shared = logitron::LinearClassifier::with_loss(std::sync::Arc::new(loss))
        .fit(&x, &y)
        .unwrap();
    assert_eq!(borrowed.report().methods(), ["newton"]);
    assert!((borrowed.coefficients() - shared.coefficients()).amax() < 1e-4);
}

#[test]
fn a_loss_that_fails_in_the_course_of_a_fit_ends_it_with_its_cause() {
    struct Bounded;
    impl logitron::Loss for Bounded {
        fn evaluate(&self, block: &mut logitron::Block<'_>) {
            block.fill(|score, y| ((score - y).powi(2), 2.0 * (score - y), 2.0));
            if block.scores().iter().any(|score| score.abs() > 0.5) {
                block.fail(
                    logitron::Error::new(logitron::ErrorKind::Other, "off the table")
                        .with_source(std::fmt::Error),
                );
            }
        }
    }
    let (x, y) = ([[1.0], [2.0], [3.0], [4.0]], [0, 0, 1, 1]);
    let (learner, data) = (
        logitron::LinearClassifier::with_loss(&Bounded),
        logitron::Dataset::new(&x, &y).unwrap(),
    );
    for result in [
        learner.fit_with(&data).map(drop),
        learner
            .clone()
            .allow_unconverged()
            .fit_shards(&data)
            .map(drop),
        learner
            .path(&data, &logitron::Grid::l1([0.1, 0.01]))
            .map(drop),
        logitron::check_loss(&Bounded),
    ] {
        let error = result.unwrap_err();
        assert!(
            std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::fmt::Error>()),
            "{error}"
        );
    }
}
