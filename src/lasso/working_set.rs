//! L1 penalties and bounds on many features, of which few are, or may become, non-zero.
//!
//! Each round solves the problem on a set of them, and then tests the dual point on all the others in one pass.

use nalgebra::DVector;

use super::owlqn::Orthant;
use super::restricted::Restricted;
use super::screening::Screen;
use crate::base::{Method, Result, Termination};
use crate::certify::{Coordinate, duality};
use crate::kernel::{Columns, vector};
use crate::loss::Family;
use crate::penalty::Penalty;
use crate::problem::{Excess, Problem};
use crate::risk::Shard;

/// What carries over from one point of a path to the next.
pub(crate) struct Workspace<'a> {
    columns: Columns,
    screen: Screen,
    orthant: Option<Orthant<'a>>,
    /// `Xᵀa` at the last dual point `a`, and the `l1` that it was for.
    slopes: Vec<f64>,
    l1: f64,
    /// Whether to try L-BFGS before Newton's method.
    quick: bool,
    /// Whether coordinate descent has been too slow for this data.
    stubborn: bool,
}

/// What solving on a set gave.
struct Round {
    value: f64,
    excess: Option<Excess>,
    /// The unknowns outside the set that the dual point pulls too hard.
    outsiders: usize,
}

pub(crate) fn minimize<'a>(problem: &mut Problem<'a>, shard: &Shard<'a>, w: &mut DVector<f64>) -> Result<Termination> {
    problem.monitor.ran(Method::WorkingSet);
    let (penalty, tolerance) = (problem.penalty.clone(), problem.goal());
    let mut space = problem.workspace.take().unwrap_or_else(|| Workspace::new(shard, &penalty));
    // After a step down a path, the slopes move about as far as the penalty did (Tibshirani et al. 2012).
    let mut nearness = if space.l1 > penalty.l1 { (2.0 - space.l1 / penalty.l1).clamp(0.5, 0.95) } else { 0.95 };
    let (mut set, mut worst) = space.choose(shard, &penalty, w.as_slice(), nearness);
    let mut accuracy = if space.slopes.is_empty() || worst > 1.0 { 0.01 } else { tolerance };
    loop {
        let round = match space.by_orthant(problem, shard, &set, w.as_mut_slice(), accuracy.max(tolerance))? {
            Some(round) => {
                problem.monitor.ran(Method::Owlqn);
                round
            }
            None => space.by_newton(problem, shard, &set, w.as_mut_slice(), accuracy.max(tolerance))?,
        };
        if round.excess.is_none() && round.outsiders == 0 {
            problem.suspect(w)?;
        }
        let end = problem.conclude(w, round.value, round.excess)?;
        if let Some(end) = end.or(problem.is_stuck(5).then_some(Termination::Stalled)) {
            problem.workspace = Some(space);
            return Ok(end);
        }
        space.quick &= !problem.is_stuck(1) || round.outsiders > 0 || accuracy > tolerance;
        // While many are still to join, a close solution would be wasted.
        let many = round.outsiders > 4 + set.len() / 30;
        nearness = 0.9;
        (set, worst) = space.choose(shard, &penalty, w.as_slice(), nearness);
        // L-BFGS pays for every digit again after a late joiner, so it looks for those before the last ones.
        let close = if space.quick && accuracy > 1e-5 && tolerance < 1e-7 { 1e-5 } else { tolerance };
        accuracy = if many { (0.03 * worst).min(0.03) } else { close };
    }
}

impl<'a> Workspace<'a> {
    fn new(shard: &Shard<'_>, penalty: &Penalty) -> Self {
        let outline = &shard.outline;
        Self {
            columns: Columns::new(&shard.design),
            screen: Screen::default(),
            orthant: None,
            slopes: Vec::new(),
            l1: 0.0,
            quick: outline.shape.sparse
                && outline.shape.pass_cost() > 5e4
                && outline.family != Family::Unknown
                && !penalty.leaves_any_free(),
            stubborn: false,
        }
    }

    /// A round of L-BFGS, if that suits the problem and does not falter.
    fn by_orthant(
        &mut self,
        problem: &Problem<'_>,
        shard: &Shard<'a>,
        set: &[usize],
        w: &mut [f64],
        accuracy: f64,
    ) -> Result<Option<Round>> {
        let penalty = &problem.penalty;
        if self.quick && !self.orthant.as_ref().is_some_and(|orthant| orthant.suits(set)) {
            self.orthant = Orthant::new(shard, set, self.orthant.take());
        }
        let Some(orthant) = self.orthant.as_mut().filter(|_| self.quick) else { return Ok(None) };
        let rough = accuracy > problem.goal();
        let Some((value, dual)) = orthant.solve(penalty, w, if rough { 0.1 * accuracy } else { accuracy }, rough)?
        else {
            (self.quick, self.orthant) = (false, None);
            return Ok(None);
        };
        let pulled = self.test(problem, shard, &dual.slopes, w)?;
        let at_rest = |&unknown: &usize| Coordinate::at_rest(penalty.term(unknown), w[unknown], self.slopes[unknown]);
        let coordinates: Vec<_> =
            vector::non_zeros(&w[..penalty.coefficients()]).iter().chain(&pulled).map(at_rest).collect();
        let excess = Some(duality::gap(value, dual.bend, dual.pearson, &coordinates)).filter(|gap| gap.value < value);
        Ok(Some(Round { value, excess, outsiders: outside(set, &pulled) }))
    }

    fn by_newton(
        &mut self,
        problem: &Problem<'_>,
        shard: &Shard<'_>,
        set: &[usize],
        w: &mut [f64],
        accuracy: f64,
    ) -> Result<Round> {
        self.fetch(shard, &problem.penalty, set, w);
        let mut restricted = Restricted::new(shard, &self.columns, &problem.penalty, set, w);
        let (dual, excess) = restricted.solve(problem, accuracy, &mut self.stubborn)?;
        set.iter().zip(&restricted.w).for_each(|(&unknown, &value)| w[unknown] = value);
        let value = restricted.value;
        // The set's own gap has dealt with its members, so only an outsider can still spoil the dual point.
        let outsiders = outside(set, &self.test(problem, shard, &dual, w)?);
        Ok(Round { value, excess: excess.filter(|_| outsiders == 0), outsiders })
    }

    /// Finds the slopes at a dual point. Returns the zero unknowns that it pulls harder than their penalty holds.
    fn test(&mut self, problem: &Problem<'_>, shard: &Shard<'_>, dual: &[f64], w: &[f64]) -> Result<Vec<usize>> {
        let penalty = &problem.penalty;
        (self.slopes, self.l1) = (self.screen.correlate(shard, &mut self.columns, penalty, dual), penalty.l1);
        if !vector::all_finite(&self.slopes) {
            return Err(problem.blame(&self.slopes));
        }
        Ok(self.candidates(penalty, w, 1.0).into_iter().map(|(_, unknown)| unknown).collect())
    }

    /// The zero unknowns whose slope is above `nearness` of what would move them, with that ratio.
    fn candidates(&self, penalty: &Penalty, w: &[f64], nearness: f64) -> Vec<(f64, usize)> {
        let floor = if penalty.factors.is_none() { nearness * penalty.l1 } else { 0.0 };
        let slopes = &self.slopes[..penalty.coefficients().min(self.slopes.len())];
        let candidate = |unknown: usize| {
            let (term, slope) = (penalty.term(unknown), slopes[unknown]);
            let room = if slope < 0.0 { term.upper > 0.0 } else { term.lower < 0.0 };
            (w[unknown] == 0.0 && room && slope.abs() > nearness * term.l1)
                .then(|| ((slope.abs() / term.l1).min(1e300), unknown))
        };
        vector::beyond(slopes, 0.0, slopes, floor).into_iter().filter_map(candidate).collect()
    }

    /// The next set, in order; and by how much the strongest candidate's slope is too large.
    fn choose(&self, shard: &Shard<'_>, penalty: &Penalty, w: &[f64], nearness: f64) -> (Vec<usize>, f64) {
        let mut set = vector::non_zeros(&w[..penalty.coefficients()]);
        let (growth, rows_each) = if self.quick { (1, 24) } else { (2, 64) };
        let room = (growth * set.len()).max(shard.rows() / rows_each).clamp(8, 1 << 20);
        let joining = strongest(self.candidates(penalty, w, nearness), room);
        let worst = joining.iter().fold(0.0, |worst, (urge, _)| (urge - 1.0).max(worst));
        set.extend(joining.iter().map(|(_, unknown)| unknown).copied().chain(penalty.coefficients()..w.len()));
        set.sort_unstable();
        (set, worst)
    }

    fn fetch(&mut self, shard: &Shard<'_>, penalty: &Penalty, set: &[usize], w: &[f64]) {
        if set.iter().all(|unknown| self.columns.holds(unknown / penalty.outputs)) {
            return;
        }
        let mut wanted = set.to_vec();
        if shard.shape().sparse {
            // A fetch reads every row, so it also takes the columns that are likely to be wanted later.
            let likely = strongest(self.candidates(penalty, w, 0.0), 4 * set.len() + 1000);
            wanted.extend(likely.iter().map(|(_, unknown)| unknown));
            wanted.sort_unstable();
        }
        wanted.iter_mut().for_each(|unknown| *unknown /= penalty.outputs);
        wanted.dedup();
        self.columns.fetch(&shard.design, &wanted);
    }
}

fn outside(set: &[usize], unknowns: &[usize]) -> usize {
    unknowns.iter().filter(|unknown| set.binary_search(unknown).is_err()).count()
}

fn strongest(mut candidates: Vec<(f64, usize)>, count: usize) -> Vec<(f64, usize)> {
    if candidates.len() > count {
        candidates.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        candidates.truncate(count);
    }
    candidates
}
