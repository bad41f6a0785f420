//! The routes for an L1 penalty or bounds: rounds on working sets, or proximal Newton on the problem itself.

use nalgebra::DVector;

use super::plan::Plan;
use super::route::Route;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{Findings, Goal, Keep};
use crate::solver::lasso::{
    ByMatrix, Continuation, Iterate, KeptHessian, OnGradientSets, PathHistory, Position, Proofs,
    Round, Schedule, SetMethod, StoppingRule, Subset, Task, WorkingSet, proximal_newton,
};
use crate::solver::monitor::Monitor;
use crate::solver::penalty::Penalty;
use crate::solver::step::Composite;

/// The rounds without a fall after which the working sets have stalled.
const STALLED_ROUNDS: usize = 5;

/// On a path, one of this many steps nearly always ends on a proof. Only such a proof keeps the slopes that predict the
/// next penalty, so no step's start is measured before then.
const STEPS_TO_A_PROOF: usize = 4;

/// No secant pairs make up for a sample here, so it is this many times as large as for a smooth fit.
const SAMPLE_FACTOR: f64 = 2.0;

/// What a lasso keeps from one point of a path to the next.
#[derive(Default)]
pub(crate) enum LassoState<'a> {
    #[default]
    Cold,
    WholeHessian(Box<KeptHessian>, PathHistory),
    WorkingSet(Box<WorkingSet<'a>>),
}

impl<'a> LassoState<'a> {
    /// Moves `w` to the minimum by one of the two routes. The `(l1, l2)` that a path will ask for next are `upcoming`.
    pub fn minimize(
        &mut self,
        route: Route,
        function: &Composite<'a>,
        monitor: &mut Monitor<'_>,
        upcoming: &[(f64, f64)],
        w: &mut DVector<f64>,
    ) -> Result<Termination> {
        match (route, function.risk()) {
            (Route::WorkingSet, Some(risk)) => {
                let mut sets = match std::mem::take(self) {
                    Self::WorkingSet(sets) => sets,
                    _ => Box::new(WorkingSet::new(risk, &function.penalty)),
                };
                let end = run_rounds(function, monitor, &mut sets, upcoming, w);
                sets.on_a_path |= end.is_ok();
                *self = Self::WorkingSet(sets);
                end
            }
            (_, Some(risk)) if risk.shape().joint => run_on_gradient_sets(function, monitor, w),
            _ => {
                let on_a_path = matches!(self, Self::WholeHessian(..));
                let (mut hessian, mut history) = match std::mem::take(self) {
                    Self::WholeHessian(hessian, history) => (hessian, history),
                    _ => (
                        Box::new(whole_hessian(function, monitor, w.len())),
                        PathHistory::default(),
                    ),
                };
                let end = run_on_all_unknowns(
                    function,
                    monitor,
                    &mut hessian,
                    &mut history,
                    on_a_path,
                    w,
                );
                *self = Self::WholeHessian(hessian, history);
                end
            }
        }
    }
}

/// Screens, solves and checks, on sets that grow until one proves its solution for the whole problem.
fn run_rounds(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    sets: &mut WorkingSet<'_>,
    upcoming: &[(f64, f64)],
    w: &mut DVector<f64>,
) -> Result<Termination> {
    monitor.ran(Method::WorkingSet);
    let penalty = &function.penalty;
    if let Some(verdict) = sets.take_solved(penalty, w.as_mut_slice()) {
        monitor.ran(verdict.method);
        if let Some(end) =
            monitor.conclude(function, w, verdict.value, Findings::of(verdict.excess))?
        {
            return Ok(end);
        }
    }
    sets.survey(penalty, w.as_slice());
    approach(function, monitor, sets, w)?;
    let mut schedule = Schedule::new(penalty.l1, sets.last_l1, monitor.goal(function).tolerance);
    loop {
        let task = schedule.task(sets.on_a_path);
        let goal = Goal {
            tolerance: schedule.accuracy,
            ..monitor.goal(function)
        };
        let round = Round {
            penalty,
            upcoming,
            goal,
            task,
        };
        sets.screen(round, w.as_slice(), schedule.entry_ratio)?;
        let batch = sets.solve(round, w.as_mut_slice())?;
        let verdict = sets.check(round, batch)?;

        monitor.ran(verdict.method);
        let should_have_ended = verdict.violators == 0 && task != Task::Rough;
        let findings = if should_have_ended {
            Findings::of_small_step(verdict.excess)
        } else {
            Findings::of(verdict.excess)
        };
        if let Some(end) = monitor.conclude(function, w, verdict.value, findings)? {
            return Ok(end);
        }
        if monitor.is_stuck(STALLED_ROUNDS) {
            return Ok(Termination::Stalled);
        }
        schedule.advance(&verdict, sets.size(), sets.method() == SetMethod::Owlqn);
    }
}

/// Moves `w` near the solution by continuation, if it is far.
fn approach(
    function: &Composite<'_>,
    monitor: &Monitor<'_>,
    sets: &mut WorkingSet<'_>,
    w: &mut DVector<f64>,
) -> Result<()> {
    let Penalty { l1, l2, .. } = function.penalty;
    let Some(last) = sets
        .last_l1
        .filter(|_| sets.needs_continuation(&function.penalty))
    else {
        return Ok(());
    };
    let mut continuation = Continuation::new(l1, last);
    while continuation.l1 > l1 {
        let round = Round {
            penalty: &function.penalty.with_strengths(continuation.l1, l2),
            upcoming: &[],
            goal: Goal {
                tolerance: Continuation::ACCURACY,
                ..monitor.goal(function)
            },
            task: Task::Rough,
        };
        sets.screen(round, w.as_slice(), Continuation::ENTRY_RATIO)?;
        let batch = sets.solve(round, w.as_mut_slice())?;
        let verdict = sets.check(round, batch)?;
        if round.goal.is_interrupted(verdict.value) {
            break;
        }
        continuation.advance(&verdict);
        // A rough set is not yet complete, however near its penalty is.
        sets.last_l1 = None;
    }
    Ok(())
}

/// For a user's objective a pass costs about as much as a matrix, and steps that are counted should each be a full one.
fn keeps_hessian(function: &Composite<'_>, monitor: &Monitor<'_>) -> bool {
    function.risk().is_some() && !monitor.counts_steps()
}

fn whole_hessian(function: &Composite<'_>, monitor: &Monitor<'_>, unknowns: usize) -> KeptHessian {
    let price = match function.shape() {
        Some(shape) if keeps_hessian(function, monitor) => shape.newton_cost() / shape.pass_cost(),
        _ => 0.0,
    };
    KeptHessian::new(Subset::all(unknowns), price)
}

/// Proximal Newton with the whole Hessian. A first fit forms it from a sample of the rows, and the later ones of a path keep it.
fn run_on_all_unknowns(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    hessian: &mut KeptHessian,
    history: &mut PathHistory,
    on_a_path: bool,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    monitor.ran(Method::ProximalNewton);
    let keep = Keep {
        slopes: on_a_path
            && keeps_hessian(function, monitor)
            && function.shape().is_some_and(PathHistory::fits),
        dual: false,
    };
    let start = match hessian.restart(function, history, monitor.goal(function), keep)? {
        Some(predicted) => predicted,
        None => Iterate::unproved(function.start(w)?),
    };
    let proofs = Proofs {
        at_end: Some(keep),
        at_start_after: Some(if keep.slopes { STEPS_TO_A_PROOF } else { 0 }),
    };
    let mut model = ByMatrix::new(function, hessian, start, proofs);
    if !on_a_path && let Some(plan) = function.shape().and_then(Plan::choose) {
        model = model.sampled(SAMPLE_FACTOR * plan.share);
    }
    let end = proximal_newton(&mut model, &mut Monitored { function, monitor });
    history.push(function, &model.here.point, model.here.slopes);
    *w = model.here.point.w;
    end
}

/// Proximal Newton for a loss that ties rows together, which has no pass that could prove a step's end.
fn run_on_gradient_sets(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    monitor.ran(Method::ProximalNewton);
    let start = Iterate::unproved(function.start(w)?);
    let proofs = Proofs {
        at_end: None,
        at_start_after: Some(0),
    };
    let mut hessian = KeptHessian::new(Subset::none(w.len()), 0.0);
    let mut model = ByMatrix::new(function, &mut hessian, start, proofs);
    let end = proximal_newton(
        &mut OnGradientSets::new(&mut model),
        &mut Monitored { function, monitor },
    );
    *w = model.here.point.w;
    end
}

/// The fit's own stopping rule, to which each Newton step is an iteration.
struct Monitored<'r, 'm> {
    function: &'r Composite<'r>,
    monitor: &'r mut Monitor<'m>,
}

impl StoppingRule for Monitored<'_, '_> {
    fn goal(&self) -> Goal<'_> {
        self.monitor.goal(self.function)
    }

    fn before_step(&mut self, here: Position<'_>) -> Result<Option<Termination>> {
        match here.excess {
            Some(excess) if self.goal().is_met(excess, here.value) => {
                self.monitor
                    .conclude(self.function, here.w, here.value, Findings::of(here.excess))
            }
            _ => Ok(None),
        }
    }

    fn after_step(
        &mut self,
        here: Position<'_>,
        _: f64,
        findings: Findings,
    ) -> Result<Option<Termination>> {
        self.monitor
            .conclude(self.function, here.w, here.value, findings)
    }
}
