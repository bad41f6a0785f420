use nalgebra::{DMatrix, DVector};

use crate::auto::Plan;
use crate::base::{Method, Result, Termination, ensure};
use crate::certify::{Coordinate, duality};
use crate::kernel::{Precision, vector};
use crate::lasso::{active_set, working_set};
use crate::loss::Family;
use crate::problem::{Capability, Excess, Optimizer, Point, Problem, steps_setter};
use crate::step::backtrack;

/// Proximal Newton (Lee, Sun and Saunders 2014): each step minimises the loss's quadratic model plus the exact penalty.
///
/// It handles L1 penalties and bounds, gives exact zeros, and stops on a duality gap. With many features it works on
/// copies of the columns that are in play: by coordinate descent, or first by L-BFGS within an orthant if they are sparse.
///
/// ```
/// use logitron::{LogisticRegression, ProximalNewton};
///
/// let x = [[1.0, 0.1], [2.0, -0.1], [3.0, 0.1], [4.0, -0.1]];
/// let model = LogisticRegression::new().l1(0.1).optimizer(ProximalNewton::new()).fit(&x, &[0, 0, 1, 1])?;
/// assert_eq!(model.coefficients()[1], 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ProximalNewton {
    steps: Option<usize>,
}

impl ProximalNewton {
    /// Proximal Newton, run to the tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    steps_setter!();
}

impl Optimizer for ProximalNewton {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        problem.monitor.steps = self.steps;
        let Some(risk) = problem.risk() else {
            return problem.descend(w, |problem, here| by_matrix(problem, here, 1.0));
        };
        let outline = risk.outline();
        outline.set_precision(Precision::Full);
        ensure!(
            risk.shape().in_memory || w.len() <= 2048,
            Unsupported,
            "an L1 penalty or bounds on more than 2048 coefficients need the rows in memory: use `fit`, or `Online` with FTRL"
        );
        let few = w.len() <= 16
            || (w.len() <= 512
                && outline.shape.rows >= 8 * w.len()
                && outline.shape.newton_cost() <= 60.0 * outline.shape.pass_cost());
        match risk.in_memory() {
            Some(shard) if !few => working_set::minimize(problem, shard, w),
            _ => problem.descend(w, |problem, here| {
                by_matrix(problem, here, Plan::new(outline).map_or(1.0, |plan| 2.0 * plan.share))
            }),
        }
    }

    fn supports(&self, capability: Capability) -> bool {
        matches!(capability, Capability::L1 | Capability::Bounds | Capability::Centering)
    }
}

/// Steps with the whole Hessian as a matrix, formed from a `share` of the rows for as long as that converges quickly.
fn by_matrix(problem: &mut Problem<'_>, here: &mut Point, mut share: f64) -> Result<Termination> {
    problem.monitor.ran(Method::ProximalNewton);
    let terms: Vec<_> = (0..here.w.len()).map(|unknown| problem.penalty.term(unknown)).collect();
    let mut last = f64::INFINITY;
    loop {
        let w = here.w.as_slice();
        let sample = problem.risk().filter(|_| share < 0.3).map(|risk| risk.sample(share, Some(w))).transpose()?;
        let sampled: Option<DMatrix<f64>> =
            sample.as_ref().map(|sample| sample.hessian(w, Precision::Full)).transpose()?;
        let hessian = match sampled {
            Some(hessian) if vector::all_finite(hessian.as_slice()) => hessian,
            _ => problem.bare_hessian(&here.w)?,
        };
        let mut gradient = here.gradient.as_slice().to_vec();
        problem.penalty.add_ridge(-1.0, w, &mut gradient);
        let (coordinates, bend) = active_set::solve(hessian, &gradient, w, &terms, here.value);

        let rows = sample.as_deref().or(problem.risk());
        let mut excess = Some(duality::gap(
            here.value,
            bend * rows.map_or(1.0, |rows| rows.outline().inflation),
            f64::INFINITY,
            &coordinates,
        ));
        if bend <= problem.target(here.value).max(1e-6 * here.value.abs()) {
            let step: Vec<f64> = coordinates.iter().map(|at| at.to - at.from).collect();
            if !rows.map_or(Ok(true), |rows| rows.is_steady(w, &step))? {
                excess = None;
                sample.is_none().then(|| problem.suspect(&here.w)).transpose()?;
            }
        } else {
            excess = None;
        }
        let known = rows.is_some_and(|rows| rows.outline().family != Family::Unknown);
        if let Some(end) = problem.conclude(
            &here.w,
            here.value,
            excess.map(|excess| Excess { proved: excess.proved && known, ..excess }),
        )? {
            return Ok(end);
        }

        let predicted = predicted_decrease(&coordinates, &gradient);
        let next = backtrack(here.value, predicted, |length| {
            let point =
                problem.point(DVector::from_iterator(terms.len(), coordinates.iter().map(|at| at.at(length))))?;
            Ok((if point.is_finite() { point.value } else { f64::INFINITY }, point))
        })?;
        let slow = predicted > 0.2 * last && predicted < 1e-3 * here.value.abs();
        match next {
            Some(next) => *here = next,
            None if sample.is_none() => return Ok(Termination::Stalled),
            None => share = 1.0,
        }
        (share, last) = (if slow || problem.monitor.iterations() > 15 { 3.0 * share } else { share }, predicted);
    }
}

/// What the step would gain if the loss were linear.
pub(crate) fn predicted_decrease(coordinates: &[Coordinate], gradient: &[f64]) -> f64 {
    coordinates
        .iter()
        .zip(gradient)
        .map(|(at, slope)| at.term.value(at.from) - at.term.value(at.to) - slope * (at.to - at.from))
        .sum()
}

impl Coordinate {
    /// The value after part of the step. The whole step lands exactly on a kink or a bound.
    pub(crate) fn at(&self, length: f64) -> f64 {
        if length == 1.0 { self.to } else { self.from + length * (self.to - self.from) }
    }
}
