use nalgebra::DVector;

use super::lbfgs::Lbfgs;
use crate::optimizers::problem::{Capability, Optimizer, Problem};
use crate::outcomes::{Result, Termination};
use crate::solver::{
    LOOSE, Route, RowSpace, run_joint_newton, run_newton, run_newton_cg, run_preconditioned_lbfgs,
    start_in_row_space,
};

/// The default optimizer. It picks and combines methods from the problem's shape and the progress that it sees.
///
/// | problem | method |
/// |---|---|
/// | L1, groups or bounds | [`ProximalNewton`](crate::ProximalNewton), on working sets if there are many features |
/// | a ridge on few dense rows | the methods below, on the rows' inner products |
/// | few unknowns, on streamed rows | Newton, with the Hessian of a sample that each pass also sums |
/// | up to some thousands of unknowns | L-BFGS, preconditioned by the Hessian of a sample of the rows |
/// | softmax with many unknowns, on tall dense rows | the same, with one matrix for all classes and a block for each |
/// | any other ridge in memory | the same, with the diagonal and a block of the frequent columns |
/// | all else | [`NewtonCg`](crate::NewtonCg) |
///
/// Exact [`Newton`](crate::Newton) steps take over where they are cheap, or a quick method falters.
/// [`Report::methods`](crate::Report::methods) says what ran.
///
/// ```
/// use logitron::{Auto, LogisticRegression};
///
/// LogisticRegression::new().optimizer(Auto::new()).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Auto;

impl Auto {
    /// The default optimizer.
    pub fn new() -> Self {
        Self
    }
}

impl Optimizer for Auto {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        problem.run(self, None, w, |problem, w| {
            let function = &problem.function;
            let route = Route::choose(function.shape(), &function.penalty, function.passes());
            follow(route, problem, w)
        })
    }

    fn supports(&self, _: Capability) -> bool {
        true
    }
}

pub(crate) fn follow(
    route: Route,
    problem: &mut Problem<'_>,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    let Problem {
        function,
        monitor,
        row_space,
        ..
    } = problem;
    match (route, function.risk()) {
        (Route::ProximalNewton | Route::WorkingSet, _) => problem.run_proximal(route, w),
        (Route::Lbfgs, _) => Lbfgs::new().minimize(problem, w),
        (Route::PreconditionedLbfgs(plan), Some(risk)) => {
            run_preconditioned_lbfgs(function, monitor, risk, plan, w)
        }
        (Route::RowSpace, Some(risk)) => {
            if let Some(shard) = risk.in_memory() {
                if row_space.is_none() {
                    *row_space = RowSpace::new(shard, &function.penalty);
                }
                if let Some(space) = row_space {
                    start_in_row_space(function, monitor, shard, space, w)?;
                }
            }
            let next = Route::on_all_columns(risk.shape(), &function.penalty);
            follow(next, problem, w)
        }
        (Route::Newton, Some(risk)) if risk.shape().joint => {
            run_joint_newton(function, monitor, risk, w)
        }
        (Route::Newton | Route::PreconditionedLbfgs(_) | Route::RowSpace, _) => {
            function.descend(w, |here| run_newton(function, monitor, here, LOOSE))
        }
        (Route::NewtonCg, _) => {
            function.descend(w, |here| run_newton_cg(function, monitor, here, true))
        }
    }
}
