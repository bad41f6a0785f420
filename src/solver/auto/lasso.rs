//! The two loops for an L1 penalty or bounds.

use nalgebra::DVector;

use super::plan::Plan;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{Findings, Wanted};
use crate::solver::lasso::{KeptHessian, Reached, SetSolver, Trail, WorkingSet};
use crate::solver::monitor::Monitor;
use crate::solver::risk::Risk;
use crate::solver::step::{Composite, Point};

/// Each step draws a new sample, and a larger share of the rows saves less than that costs.
const LARGEST_LASSO_SHARE: f64 = 0.3;

/// A sample is tripled after each step from this iteration on, and after a late step that gains this share of the last.
const SAMPLED_ITERATIONS: usize = 15;
const SLOW: f64 = 0.2;

/// On a path, one of this many steps nearly always ends on a proof.
const ARRIVALS: usize = 4;

/// The relative gain below which a step is late, so that Newton's method should be converging quadratically.
const LATE: f64 = 1e-3;

/// The accuracy on a set that is far from complete, and the most that the violations may loosen it to.
const FIRST_ACCURACY: f64 = 0.01;
const ROUGHEST_ACCURACY: f64 = 0.03;

/// Rough rounds go on for as long as each gains this share of the objective.
const ROUGH_GAIN: f64 = 1e-5;

/// After a penalty that was this many times as strong, a set is far from complete.
const FAR: f64 = 2.0;

/// A new member sets OWL-QN back by all the digits that it has gained. So on the way to a much finer tolerance it stops
/// at this one, to look for members once more.
const OWLQN_PAUSE: f64 = 1e-5;

/// An unknown joins the set once its slope is this share of its `l1`, since the round may well raise it the rest of the way.
const ENTRY_RATIO: f64 = 0.9;

/// The same for the first round, where the strong rule sets it within this range.
const FIRST_ENTRY_RATIOS: [f64; 2] = [0.5, 0.95];

/// A few violators, and one more to so many members, hardly move the others. More leave a close solution wasted.
const FEW_VIOLATORS: usize = 4;
const MEMBERS_TO_A_VIOLATOR: usize = 30;

/// The rounds without a fall after which the working sets have stalled.
const STALLED_ROUNDS: usize = 5;

/// Proximal Newton with the whole Hessian, which an earlier penalty may have `kept`. A first fit forms it from a sample of
/// the rows for as long as that converges quickly.
pub(crate) fn run_proximal_newton(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    kept: &mut Option<(KeptHessian, Trail)>,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    monitor.ran(Method::ProximalNewton);
    let (shape, on_a_path) = (function.shape(), kept.is_some());
    // For a user's objective, a pass costs about as much as a matrix.
    let keeping = shape.filter(|_| !monitor.counts_steps());
    let price = keeping.map_or(0.0, |shape| shape.newton_cost() / shape.pass_cost());
    let (hessian, trail) = kept.get_or_insert_with(|| {
        (
            KeptHessian::new((0..w.len()).collect(), price),
            Trail::default(),
        )
    });
    let wanted = Wanted {
        slopes: on_a_path && keeping.is_some_and(Trail::fits),
        dual: false,
    };
    let mut here = match hessian.restart(function, trail, monitor.goal(function), wanted)? {
        Some(predicted) => predicted,
        None => Reached::unproved(function.start(w)?),
    };
    // No secant pairs make up for the sample here, so it is twice as large as for a smooth fit.
    let share = shape
        .filter(|_| !on_a_path)
        .and_then(Plan::choose)
        .map_or(1.0, |plan| 2.0 * plan.share);
    let end = take_steps(function, monitor, hessian, &mut here, share, wanted);
    trail.push(function, &here.point, here.slopes);
    *w = here.point.w;
    end
}

/// The first matrices come from a `share` of the rows.
fn take_steps(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    hessian: &mut KeptHessian,
    here: &mut Reached,
    mut share: f64,
    wanted: Wanted,
) -> Result<Termination> {
    let mut last_gain = f64::INFINITY;
    loop {
        let Point { w, value, .. } = &here.point;
        if here
            .excess
            .is_some_and(|excess| monitor.goal(function).is_met(excess, *value))
            && let Some(end) = monitor.conclude(function, w, *value, Findings::of(here.excess))?
        {
            return Ok(end);
        }
        let risk = function.risk().filter(|_| share < LARGEST_LASSO_SHARE);
        let sample = risk
            .map(|risk| risk.sample(share, Some(w.as_slice())))
            .transpose()?;
        let step = hessian.step(
            function,
            sample.as_deref(),
            &here.point,
            monitor.goal(function),
        )?;
        // A path needs the slopes that an arrival keeps, so it proves a step's start only once that has failed.
        let findings = match wanted.slopes && monitor.iterations() < ARRIVALS {
            true => Findings::default(),
            false => hessian.findings(
                function,
                sample.as_deref(),
                &here.point,
                &step,
                monitor.goal(function),
            )?,
        };
        if let Some(end) = monitor.conclude(function, w, *value, findings)? {
            return Ok(end);
        }
        let Some(next) =
            hessian.search(function, here, &step, monitor.goal(function), Some(wanted))?
        else {
            return Ok(Termination::Stalled);
        };
        let slow = step.predicted > SLOW * last_gain && step.predicted < LATE * value.abs();
        if next.point.w == *w {
            share = 1.0;
        } else if slow || monitor.iterations() > SAMPLED_ITERATIONS {
            share *= 3.0;
        }
        (*here, last_gain) = (next, step.predicted);
    }
}

/// Rounds on growing sets, each solved only as closely as the violations outside it warrant.
pub(crate) fn run_working_sets<'a>(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &'a dyn Risk,
    sets: &mut WorkingSet<'a>,
    upcoming: &[(f64, f64)],
    w: &mut DVector<f64>,
) -> Result<Termination> {
    monitor.ran(Method::WorkingSet);
    let (penalty, tolerance) = (&function.penalty, monitor.goal(function).tolerance);
    let mut solved = sets.take_solved(penalty, w.as_mut_slice());
    if solved.is_none() {
        // The strong rule: after a step down a path, the slopes move about as far as the penalty did (Tibshirani et al. 2012).
        let strong_rule = if sets.last_l1 > penalty.l1 {
            2.0 - sets.last_l1 / penalty.l1
        } else {
            1.0
        };
        sets.choose(
            risk.shape(),
            penalty,
            w.as_slice(),
            strong_rule.clamp(FIRST_ENTRY_RATIOS[0], FIRST_ENTRY_RATIOS[1]),
        );
    }
    let is_near = sets.has_slopes() && sets.last_l1 <= FAR * penalty.l1;
    let mut last_value = f64::INFINITY;
    let mut accuracy = if is_near { tolerance } else { FIRST_ACCURACY };
    loop {
        let (shape, members) = (risk.shape(), sets.set.len());
        if shape.in_memory {
            let purpose = format_args!("a working set of {members} unknowns");
            shape
                .budget
                .require_for_method(shape.working_set_bytes(members), purpose)?;
        }
        let round = match solved.take() {
            Some(round) => round,
            None => sets.round(
                risk,
                penalty,
                w.as_mut_slice(),
                monitor.goal(function),
                accuracy.max(tolerance),
                upcoming,
            )?,
        };
        monitor.ran(round.method);
        let findings = if round.violators == 0 && accuracy <= tolerance {
            Findings::of_small_step(round.excess)
        } else {
            Findings::of(round.excess)
        };
        let end = monitor.conclude(function, w, round.value, findings)?;
        if let Some(end) = end.or(monitor
            .is_stuck(STALLED_ROUNDS)
            .then_some(Termination::Stalled))
        {
            sets.on_a_path = true;
            return Ok(end);
        }
        if sets.solver == SetSolver::Owlqn
            && monitor.is_stuck(1)
            && round.violators == 0
            && accuracy <= tolerance
        {
            sets.solver = SetSolver::CoordinateDescent;
        }
        // A rough round may find its start nearly good enough, and would then do so for ever.
        let has_gained = std::mem::replace(&mut last_value, round.value) - round.value
            > ROUGH_GAIN * round.value.abs();
        let many_will_join =
            round.violators > FEW_VIOLATORS + sets.set.len() / MEMBERS_TO_A_VIOLATOR && has_gained;
        sets.choose(risk.shape(), penalty, w.as_slice(), ENTRY_RATIO);
        accuracy = if many_will_join {
            ROUGHEST_ACCURACY * round.worst.min(1.0)
        } else if sets.solver == SetSolver::Owlqn
            && accuracy > OWLQN_PAUSE
            && tolerance < 0.01 * OWLQN_PAUSE
        {
            OWLQN_PAUSE
        } else {
            tolerance
        };
    }
}
