//! Stochastic optimizers that are written with the public API alone.

use logitron::nalgebra::DVector;
use logitron::{
    Capability, ErrorKind, LogisticRegression, Optimizer, Order, Problem, Result, Sgd,
    SoftmaxRegression, Termination,
};

use super::sample::{LAYOUTS, Sample, assert_fails, weights};
use crate::common::assert_close;

/// Adam (Kingma and Ba 2015) on batches of 32 rows, at a rate that falls with each epoch.
struct Adam {
    rate: f64,
    steps: Option<usize>,
}

impl Optimizer for Adam {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        let (mut rows, epoch) = (
            Order::Shuffled.sequence(problem.term_count(), 1),
            problem.term_count().div_ceil(32),
        );
        let [mut gradient, mut mean, mut square] = [(); 3].map(|()| DVector::zeros(w.len()));
        let mut t = 0;
        problem.run(self, self.steps, w, |problem, w| {
            loop {
                let value = problem.evaluate(w, &mut gradient)?;
                if let Some(end) = problem.check(w, value, &gradient)? {
                    return Ok(end);
                }
                let rate = self.rate / (1.0 + f64::from(t) / epoch as f64);
                for _ in 0..epoch {
                    problem.batch_gradient(
                        w,
                        &rows.by_ref().take(32).collect::<Vec<_>>(),
                        &mut gradient,
                    )?;
                    t += 1;
                    mean = 0.9 * &mean + 0.1 * &gradient;
                    square = 0.999 * &square + 0.001 * gradient.component_mul(&gradient);
                    let scale =
                        square.map(|square| (square / (1.0 - 0.999_f64.powi(t))).sqrt() + 1e-8);
                    *w -= rate / (1.0 - 0.9_f64.powi(t)) * mean.component_div(&scale);
                }
                problem.count_steps(epoch);
            }
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}

/// SAGA (Defazio, Bach and Lacoste-Julien 2014), with its own proximal step.
struct Saga(f64);

impl Optimizer for Saga {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        let (terms, rate) = (problem.term_count(), self.0);
        let (mut rows, mut gradient) = (Order::Random.sequence(terms, 1), DVector::zeros(w.len()));
        let (mut table, mut mean) = (vec![gradient.clone(); terms], gradient.clone());
        loop {
            let value = problem.evaluate(w, &mut gradient)?;
            if let Some(end) = problem.check(w, value, &gradient)? {
                return Ok(end);
            }
            for row in rows.by_ref().take(terms) {
                problem.batch_gradient(w, &[row], &mut gradient)?;
                let change = &gradient - &table[row];
                *w -= rate * (&change + &mean);
                mean += change / terms as f64;
                table[row].copy_from(&gradient);
                for (unknown, w) in w.iter_mut().enumerate() {
                    let term = problem.penalty(unknown);
                    *w = (w.abs() - rate * term.l1())
                        .max(0.0)
                        .copysign(*w)
                        .clamp(term.lower(), term.upper());
                }
            }
            problem.count_steps(terms);
        }
    }

    fn supports(&self, capability: Capability) -> bool {
        matches!(capability, Capability::L1 | Capability::Bounds)
    }
}

fn weighted(seed: u64, classes: usize) -> Sample {
    Sample {
        weights: (0..320).map(|row| f64::from(1 + row % 3)).collect(),
        ..Sample::draw(seed, 320, 5, classes, 0.8)
    }
}

#[test]
fn adam_reaches_a_proved_gap_on_far_off_columns() {
    let mut sample = weighted(1, 3);
    sample.x.column_mut(0).add_scalar_mut(1e4);
    let learner = SoftmaxRegression::new().l2(0.01);
    let best = sample.objective(&learner.fit_with(&sample.data()).unwrap(), 0.0, 0.01);
    let model = learner
        .clone()
        .optimizer(Adam {
            rate: 0.2,
            steps: None,
        })
        .tolerance(1e-4)
        .fit_with(&sample.data())
        .unwrap();
    let gap = model.report().gap().unwrap();
    assert!(
        gap.is_proved()
            && 1.0 - best / sample.objective(&model, 0.0, 0.01) <= gap.value()
            && gap.value() <= 1e-4
    );

    let short = learner
        .optimizer(Adam {
            rate: 0.2,
            steps: Some(30),
        })
        .fit_with(&sample.data())
        .unwrap();
    assert_eq!(
        (short.report().termination(), short.report().iterations()),
        (Termination::StepsSpent, 30)
    );
}

#[test]
fn saga_solves_an_elastic_net_with_factors_and_bounds() {
    let sample = weighted(2, 2);
    let learner = LogisticRegression::new()
        .l1(0.02)
        .l2(0.01)
        .penalty_factors([0.0, 1.0, 2.0, 9.0, 1.0])
        .upper_bounds([0.1; 5]);
    let best = learner.fit_with(&sample.data()).unwrap();
    for layout in LAYOUTS {
        let model = sample
            .fit::<f64, _>(&learner.clone().optimizer(Saga(0.05)), layout)
            .unwrap();
        assert!(model.report().gap().unwrap().is_proved() && model.report().methods() == ["Saga"]);
        assert_close(&weights(&model), &weights(&best), 1e-4);
    }
}

/// An optimizer that claims centred columns for another, and checks what it is told.
struct Centred<O>(O);

impl<O: Optimizer> Optimizer for Centred<O> {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        assert_eq!(problem.target_gap(), 1e-7);
        let beyond = problem.batch_gradient(w, &[problem.term_count()], &mut w.clone());
        assert_fails(beyond, ErrorKind::InvalidValue, &["from 0 to 319"]);
        self.0.minimize(problem, w)
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}

#[test]
fn sgd_takes_the_same_steps_by_its_formula_as_in_its_lazy_form() {
    // Most of each column is zero, which is then its centre. Centred rows are given to the formula.
    let mut sample = Sample::draw(3, 320, 5, 2, 0.1);
    sample.x.column_mut(0).fill(0.0);
    for sgd in [
        Sgd::new(0.1).epochs(3),
        Sgd::new(0.1).batch(7).decay(0.01).steps(100).averaged(),
    ] {
        let learner = LogisticRegression::new().l2(0.01).tolerance(1e-7);
        let lazy = learner
            .clone()
            .optimizer(sgd.clone())
            .fit_with(&sample.data())
            .unwrap();
        let mut shifted = sample.clone();
        shifted.x.column_mut(0).fill(5.0);
        let plain = learner
            .optimizer(Centred(sgd))
            .fit_with(&shifted.data())
            .unwrap();
        assert_close(&weights(&plain), &weights(&lazy), 1e-12);
    }
}

#[test]
fn one_lasso_problem_serves_points_of_several_lengths() {
    struct Bowl;
    impl logitron::Objective for Bowl {
        fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> logitron::Result<f64> {
            *gradient = w.add_scalar(-1.0);
            Ok(gradient.norm_squared() / 2.0)
        }
    }
    let mut problem = Problem::new(&Bowl).l1(0.25);
    for length in [3, 2, 5] {
        let mut w = DVector::zeros(length);
        problem.solve(&logitron::Auto::new(), &mut w).unwrap();
        assert!(w.add_scalar(-0.75).amax() < 1e-6, "{w}");
    }
}
