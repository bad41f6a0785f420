//! Several penalties of a path on one set. A check waits for memory or a disk, so one pass can test them all.

use nalgebra::DVector;

use super::round::{Round, SetSolution, Task};
use super::set_solver::SetSolver;
use super::slopes::Slopes;
use crate::outcomes::{Method, Result};
use crate::solver::lasso::extrapolation::extrapolate;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shape;

/// The most scores to a row in a pass that tests several penalties. Beyond that, it is no longer memory that it waits for.
const MOST_SCORES: usize = 8;

/// A pass over streamed rows is so dear that it tests this many penalties, however many scores they have.
const FEWEST_STREAMED: usize = 2;

/// The least share of its first `l1` that a streamed batch may fall to. A weaker one would need too large a set.
const STREAMED_FALL: f64 = 0.6;

/// How many upcoming penalties a round on streamed rows solves too. Its set is widened to serve them.
pub(super) fn streamed_look_ahead(round: Round<'_>) -> usize {
    if round.task != Task::OnAPath {
        return 0;
    }
    let most = (MOST_SCORES / round.penalty.layout.outputs).max(FEWEST_STREAMED) - 1;
    let is_near = |&&(l1, _): &&(f64, f64)| l1 >= STREAMED_FALL * round.penalty.l1;
    round.upcoming.iter().take(most).take_while(is_near).count()
}

/// How many a round in memory solves too: those that its set is likely to serve as it is.
pub(super) fn look_ahead_in_memory(
    round: Round<'_>,
    shape: Shape,
    slopes: &Slopes,
    set: &[usize],
) -> usize {
    if round.task != Task::OnAPath || shape.sparse {
        return 0;
    }
    let penalty = round.penalty;
    let most =
        (MOST_SCORES / shape.layout.outputs).min(shape.budget.for_rows() / shape.score_bytes());
    let upcoming = &round.upcoming[..round.upcoming.len().min(most.saturating_sub(1))];
    let Some(&(weakest, _)) = upcoming.last() else {
        return 0;
    };
    // Outsiders' slopes mostly fall with the penalty, so one that is below it now will seldom pass it.
    let outsiders = slopes.candidates(penalty, set, weakest / penalty.l1);
    let strongest = outsiders
        .iter()
        .map(|outsider| outsider.ratio)
        .fold(0.0, f64::max);
    let is_served = |&&(l1, _): &&(f64, f64)| l1 >= strongest * penalty.l1;
    upcoming.iter().take_while(is_served).count()
}

/// Solutions on one set that have yet to be checked.
pub(crate) struct Batch {
    pub(super) method: Method,
    /// The round's own, and then some of those that are upcoming.
    pub(super) penalties: Vec<Penalty>,
    /// For one or more of them. All but the last are proved on the set.
    pub(super) solutions: Vec<SetSolution>,
}

impl Batch {
    /// Solves a round's penalty from the members' values `w`, and then up to `look_ahead` more.
    pub(super) fn solve(
        solver: &mut SetSolver<'_>,
        round: Round<'_>,
        w: Vec<f64>,
        look_ahead: usize,
        is_streamed: bool,
    ) -> Result<Self> {
        let Round {
            penalty,
            goal,
            task,
            ..
        } = round;
        let mut batch = Self {
            method: solver.method(),
            penalties: vec![penalty.clone()],
            solutions: vec![solver.solve(penalty, w, goal, task)?],
        };
        for &(l1, l2) in &round.upcoming[..look_ahead] {
            let Some(last) = batch.solutions.last().filter(|last| last.meets(goal)) else {
                break;
            };
            let next = penalty.with_strengths(l1, l2);
            // In memory, a solver has a history of its own that predicts more than a line does.
            let predicted =
                is_streamed.then(|| batch.extrapolated(&next, &solver.members().places));
            let start = predicted.flatten().unwrap_or_else(|| last.w.clone());
            match solver.solve(&next, start, goal, task) {
                Ok(solution) => batch.solutions.push(solution),
                // The workers of a cluster have to hear of a failure together.
                Err(error) if is_streamed => return Err(error),
                // The fault is left for that penalty's own turn to report.
                Err(_) => break,
            }
            batch.penalties.push(next);
        }
        Ok(batch)
    }

    /// The members' values for the next penalty, on the line through the last two solutions.
    fn extrapolated(&self, next: &Penalty, members: &[usize]) -> Option<Vec<f64>> {
        let ([.., first, second], [.., previous, last]) =
            (&self.penalties[..], &self.solutions[..])
        else {
            return None;
        };
        if !(first.l1 > second.l1 && next.l1 > 0.0) {
            return None;
        }
        let mut w = DVector::from_column_slice(&last.w);
        let kinked = members.len() - next.layout.intercepts().len();
        let strengths = [first.l1, second.l1, next.l1];
        extrapolate(&mut w, &mut previous.w.clone().into(), strengths, kinked);
        let within_bounds = |(&w, &unknown): (&f64, &usize)| next.term(unknown).bounds().clamp(w);
        Some(w.iter().zip(members).map(within_bounds).collect())
    }
}
