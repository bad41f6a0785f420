//! Every route, forced on every built-in loss: the true gap is never above one that is reported as proved.

use std::collections::BTreeSet;

use nalgebra::{DMatrix, DVector};

use crate::kernel::{Precision, Random};
use crate::optimizers::follow;
use crate::solver::{Form, LassoState, Plan, Route, SetMethod, WorkingSet};
use crate::{
    AsFeatures, Capability, Cloglog, CrossEntropy, Features, Linear, LinearClassifier, Loss, Model,
    Newton, Optimizer, Probit, Problem, ProximalNewton, Result, ScaledCrossEntropy, Softmax,
    Squared, SquaredHinge, Termination,
};

#[derive(Clone, Copy, Debug)]
struct Forced(Route, Option<SetMethod>);

impl Optimizer for Forced {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        if let (Some(solver), Some(shard)) = (
            self.1,
            problem.function.risk().and_then(|risk| risk.in_memory()),
        ) {
            let sets = WorkingSet::new(shard, &problem.function.penalty).with_method(solver);
            problem.lasso = LassoState::WorkingSet(Box::new(sets));
        }
        follow(self.0, problem, w)
    }

    fn supports(&self, _: Capability) -> bool {
        true
    }
}

/// Rows whose last two columns are a start and a wait. A `stiff` case stores the end in place of the wait.
struct Case {
    x: DMatrix<f64>,
    y: Vec<usize>,
    stiff: bool,
    l1: f64,
    l2: f64,
    factors: Option<Vec<f64>>,
}

/// A row's loss, from its scores and its class.
type Formula = fn(&[f64], usize) -> f64;

impl Case {
    fn draw(random: &mut Random, [rows, columns, classes]: [usize; 3], stiff: bool) -> Self {
        let (span, wait) = if stiff {
            (3e8, [4.0, 4e3, 4e5][random.below(3)])
        } else {
            (3.0, 4.0)
        };
        let density = (10.0 / columns as f64).min(0.9);
        let x = DMatrix::from_fn(rows, columns, |_, j| match columns - j {
            2 => (span * random.unit()).round(),
            1 => (wait * random.unit()).round(),
            _ => f64::from(random.unit() < density) * (2.0 * random.unit() - 0.5),
        });
        let mut truth = DMatrix::from_fn(columns, classes, |_, _| random.unit() - 0.5);
        truth.row_mut(columns - 2).fill(0.0);
        truth
            .row_mut(columns - 1)
            .iter_mut()
            .enumerate()
            .for_each(|(k, w)| *w = k as f64 / wait);
        let scores = (&x * truth).map(|score| score - (-random.unit().ln()).ln());
        let y = (0..rows)
            .map(|i| {
                if i < classes {
                    i
                } else {
                    scores.row(i).transpose().imax()
                }
            })
            .collect();
        Self {
            x,
            y,
            stiff,
            l1: 0.0,
            l2: 0.0,
            factors: None,
        }
    }

    fn learner<F: Loss>(
        &self,
        loss: F,
        optimizer: impl Optimizer + 'static,
    ) -> LinearClassifier<F> {
        let learner = LinearClassifier::with_loss(loss)
            .l1(self.l1)
            .l2(self.l2)
            .optimizer(optimizer);
        if let Some(factors) = &self.factors {
            learner.penalty_factors(factors.clone())
        } else {
            learner
        }
    }

    fn fit<F: Loss>(
        &self,
        learner: &LinearClassifier<F>,
        sparse: bool,
    ) -> Result<Model<usize, Linear<f64, F>>> {
        let (mut x, last) = (self.x.clone(), self.x.ncols() - 1);
        if self.stiff {
            x.set_column(last, &(x.column(last) + x.column(last - 1)));
        }
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in x.row_iter() {
            for (j, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                indices.push(j);
                values.push(value);
            }
            starts.push(values.len());
        }
        let features = if sparse {
            Features::csr(x.ncols(), &starts, &indices, &values)?
        } else {
            x.as_features()?
        };
        learner.fit(&features, &self.y)
    }

    /// The objective, written out, at coefficients for the start and the wait.
    fn objective(&self, formula: Formula, mut w: DMatrix<f64>, intercepts: &[f64]) -> f64 {
        let (mut scores, last) = (&w * self.x.transpose(), w.ncols() - 1);
        scores
            .row_iter_mut()
            .zip(intercepts)
            .for_each(|(mut row, &b)| row.add_scalar_mut(b));
        let loss: f64 = scores
            .as_slice()
            .chunks(w.nrows())
            .zip(&self.y)
            .map(|(s, &y)| formula(s, y))
            .sum();
        if self.stiff {
            w.set_column(last - 1, &(w.column(last - 1) - w.column(last)));
        }
        let factor = |j: usize| self.factors.as_ref().map_or(1.0, |factors| factors[j]);
        let penalty = |j: usize| {
            self.l1 * w.column(j).abs().sum() + 0.5 * self.l2 * w.column(j).norm_squared()
        };
        loss / self.y.len() as f64 + (0..=last).map(|j| factor(j) * penalty(j)).sum::<f64>()
    }

    /// An objective that some point does reach. It is found with the wait stored directly, which leaves nothing stiff.
    fn optimum<F: Loss>(&self, loss: F, formula: Formula) -> f64 {
        let mut factors = self.factors.clone().unwrap_or(vec![1.0; self.x.ncols()]);
        // The wait's coefficient stands for two, of opposite signs.
        factors[self.x.ncols() - 1] *= if self.stiff { 2.0 } else { 1.0 };
        let direct = Self {
            x: self.x.clone(),
            y: self.y.clone(),
            stiff: false,
            factors: Some(factors),
            ..*self
        };
        let exact: Box<dyn Optimizer> = if self.l1 > 0.0 {
            Box::new(ProximalNewton::new())
        } else {
            Box::new(Newton::new())
        };
        let best = direct
            .fit(&direct.learner(loss, exact).tolerance(1e-12), true)
            .unwrap();
        self.objective(
            formula,
            best.coefficients().clone(),
            best.intercepts().as_slice(),
        )
    }

    /// Checks every gap that a route reports. Returns the method that came last.
    fn check<F: Loss + Copy>(
        &self,
        loss: F,
        formula: Formula,
        optimum: f64,
        forced: Forced,
        random: &mut Random,
    ) -> String {
        /// A start and an end near 3e8 cancel in each score, and leave it this uncertain.
        const ROUNDING: [f64; 2] = [1e-13, 2e-9];
        let tolerance = 10_f64.powf(-2.0 - 6.0 * random.unit());
        let needs_sparse = forced.1 == Some(SetMethod::Owlqn);
        let needs_dense = forced.1 == Some(SetMethod::BlockDescent);
        let sparse =
            (needs_sparse || self.x.nrows() > 1000 || random.below(2) == 0) && !needs_dense;
        let what = format!(
            "{forced:?} on {:?} of {}, stiff {}, sparse {sparse}, l1 {:e}, l2 {:e}, factors {}, tolerance {tolerance:e}",
            self.x.shape(),
            std::any::type_name::<F>(),
            self.stiff,
            self.l1,
            self.l2,
            self.factors.is_some()
        );
        // Plain L-BFGS may run out of steps on stiff columns. It must then claim nothing.
        let may_fail = self.stiff && forced.0 == Route::Lbfgs;
        let learner = self
            .learner(loss, forced)
            .tolerance(tolerance)
            .max_iterations(if may_fail { 60 } else { 2000 });
        let fit = self
            .fit(&learner.allow_unconverged(), sparse)
            .unwrap_or_else(|error| panic!("{what}: {error}"));
        let (report, rounding) = (fit.report(), ROUNDING[usize::from(self.stiff)]);
        for at in report.history() {
            if let Some(gap) = at.gap().filter(|gap| gap.is_proved()) {
                let truth = 1.0 - optimum / at.objective();
                assert!(
                    truth <= gap.value() + rounding,
                    "{what}: the gap is {truth:e}, and not {gap}"
                );
            }
        }
        let mut w = fit.coefficients().clone();
        if self.stiff {
            w.set_column(
                w.ncols() - 2,
                &(w.column(w.ncols() - 2) + w.column(w.ncols() - 1)),
            );
        }
        let reached = self.objective(formula, w, fit.intercepts().as_slice());
        assert!(
            (reached / report.objective() - 1.0).abs() <= 10.0 * rounding,
            "{what}: {reached} is not in {report}"
        );
        let proved = report
            .gap()
            .is_some_and(|gap| gap.is_proved() && gap.value() <= tolerance);
        assert!(
            proved == (report.termination() == Termination::Converged) && (proved || may_fail),
            "{what}: {report}"
        );
        report.methods().last().unwrap().to_string()
    }
}

fn check_every_route<F: Loss + Copy>(seed: u64, loss: F, classes: usize, formula: Formula) {
    let lbfgs = |form, share| {
        Route::PreconditionedLbfgs(Plan {
            form,
            share,
            precision: Precision::Full,
        })
    };
    let mut smooth = vec![
        Route::Newton,
        Route::Lbfgs,
        Route::NewtonCg,
        Route::RowSpace,
    ];
    smooth.extend([
        lbfgs(Form::Jacobi, 1.0),
        lbfgs(Form::Hessian, 1.0),
        lbfgs(Form::Hessian, 0.2),
    ]);
    smooth.extend((classes > 2).then_some(lbfgs(Form::Kronecker, 0.5)));
    let smooth: Vec<_> = smooth
        .into_iter()
        .map(|route| Forced(route, None))
        .collect();
    let solvers = [
        SetMethod::Owlqn,
        SetMethod::BlockDescent,
        SetMethod::CoordinateDescent,
        SetMethod::ActiveSet,
    ];
    let mut kinked = solvers
        .map(|solver| Forced(Route::WorkingSet, Some(solver)))
        .to_vec();
    kinked.push(Forced(Route::ProximalNewton, None));

    let (mut random, mut last_methods) = (Random::new(seed), BTreeSet::new());
    for (size, stiff) in [[300, 120], [20_000, 28]]
        .into_iter()
        .flat_map(|size| [(size, false), (size, true)])
    {
        let mut case = Case::draw(&mut random, [size[0], size[1], classes], stiff);
        let one_free: Vec<f64> = (0..size[1])
            .map(|j| {
                if j == 0 {
                    0.0
                } else {
                    1.0 + f64::from(j % 3 == 0 && j + 2 < size[1])
                }
            })
            .collect();
        let ridge = 10_f64.powf(-1.5 - random.unit());
        for (l1, l2, factors) in [
            (0.0, ridge, None),
            (0.0, 1e-3 * ridge, Some(one_free.clone())),
            (2e-3, 0.0, None),
            (3e-3, 0.0, Some(one_free)),
            (1e-3, ridge, None),
        ] {
            (case.l1, case.l2, case.factors) = (l1, l2, factors);
            let optimum = case.optimum(loss, formula);
            let applies = |forced: &&Forced| match forced {
                // These are written for a penalty on every column.
                Forced(_, Some(SetMethod::Owlqn | SetMethod::BlockDescent))
                    if case.factors.is_some() =>
                {
                    false
                }
                Forced(Route::RowSpace, _) => size[0] <= 1000,
                // Many rows are for the routes that sample them. On stiff columns, the others would take a minute.
                Forced(Route::WorkingSet | Route::Lbfgs, _) => !(stiff && size[0] > 1000),
                _ => true,
            };
            for &forced in (if l1 > 0.0 { &kinked } else { &smooth })
                .iter()
                .filter(applies)
            {
                let is_block_descent = forced.1 == Some(SetMethod::BlockDescent);
                let random = if is_block_descent {
                    &mut random.clone()
                } else {
                    &mut random
                };
                last_methods.insert(case.check(loss, formula, optimum, forced, random));
            }
        }
    }
    // A route that always handed over to another would leave its own proof untested.
    let proofs = [
        "newton",
        "lbfgs",
        "newton-cg",
        "stiff-block",
        "jacobi-lbfgs",
        "row-space",
        "subsampled-lbfgs",
        "proximal-newton",
        "owlqn",
        "block-descent",
        "coordinate-descent",
        "active-set",
    ];
    for method in proofs
        .into_iter()
        .chain((classes > 2).then_some("kronecker-lbfgs"))
    {
        assert!(
            last_methods.contains(method),
            "no fit ended with {method}, but only with {last_methods:?}"
        );
    }
}

fn margin(scores: &[f64], class: usize) -> f64 {
    scores[0] * (2.0 * class as f64 - 1.0)
}

#[test]
fn logistic_gaps_hold_on_every_route() {
    check_every_route(1, CrossEntropy, 2, |s, y| (-margin(s, y)).exp().ln_1p());
}

#[test]
#[ignore = "takes many seconds"]
fn scaled_logistic_gaps_hold_on_every_route() {
    check_every_route(2, ScaledCrossEntropy, 2, |s, y| {
        (1.0 + (-margin(s, y)).exp()).log2()
    });
}

#[test]
#[ignore = "takes many seconds"]
fn probit_gaps_hold_on_every_route() {
    check_every_route(6, Probit, 2, |s, y| {
        -(0.5 * libm::erfc(-margin(s, y) / 2_f64.sqrt())).ln()
    });
}

#[test]
#[ignore = "takes many seconds"]
fn cloglog_gaps_hold_on_every_route() {
    check_every_route(7, Cloglog, 2, |s, y| {
        if y == 1 {
            -(-(-s[0].exp()).exp_m1()).ln()
        } else {
            s[0].exp()
        }
    });
}

#[test]
#[ignore = "takes many seconds"]
fn softmax_gaps_hold_on_every_route() {
    check_every_route(3, Softmax, 3, |s, y| {
        s.iter().map(|score| (score - s[y]).exp()).sum::<f64>().ln()
    });
}

#[test]
#[ignore = "takes many seconds"]
fn least_squares_gaps_hold_on_every_route() {
    check_every_route(4, Squared, 2, |s, y| (1.0 - margin(s, y)).powi(2));
}

#[test]
fn svm_gaps_hold_on_every_route() {
    check_every_route(5, SquaredHinge, 2, |s, y| {
        (1.0 - margin(s, y)).max(0.0).powi(2)
    });
}
