//! Working sets (Johnson and Guestrin 2015), for many features of which few are, or may become, non-zero.
//!
//! Each round solves the problem on a set of them, and then tests the dual point on all the others in one pass.

use super::owlqn::Owlqn;
use super::restricted::Restricted;
use super::screening::Screen;
use super::set_solver::SetSolver;
use crate::base::{Method, Result};
use crate::certify::{Coordinate, Excess, Goal, duality_gap};
use crate::kernel::{Columns, vector};
use crate::penalty::Penalty;
use crate::risk::{Risk, Shard};

/// The state that carries over from round to round, and from one point of a path to the next.
pub(crate) struct WorkingSet<'a> {
    pub solver: SetSolver,
    /// The unknowns in the set, in order.
    pub set: Vec<usize>,
    /// The `l1` of the last round, or 0 before the first.
    pub last_l1: f64,
    /// `Xᵀa` at that round's dual point `a`.
    slopes: Vec<f64>,
    columns: Columns,
    screen: Screen,
    owlqn: Option<Owlqn<'a>>,
}

/// What solving on a set gave.
pub(crate) struct Round {
    pub value: f64,
    pub excess: Option<Excess>,
    /// The number of unknowns outside the set that violate the KKT conditions.
    pub violators: usize,
    pub methods: Vec<Method>,
}

/// An unknown at zero, with the ratio of its slope to its `l1`.
struct Candidate {
    unknown: usize,
    ratio: f64,
}

impl<'a> WorkingSet<'a> {
    pub fn new(shard: &Shard<'_>, penalty: &Penalty) -> Self {
        let (solver, columns) = (SetSolver::first(&shard.outline, penalty), Columns::new(&shard.design));
        Self {
            solver,
            set: Vec::new(),
            last_l1: 0.0,
            slopes: Vec::new(),
            columns,
            screen: Screen::default(),
            owlqn: None,
        }
    }

    /// Makes the set the non-zero unknowns, and the strongest of those whose slope is above `entry_ratio` times their `l1`.
    /// Returns the worst relative violation, or `None` if no slopes are known yet.
    pub fn choose(&mut self, shard: &Shard<'_>, penalty: &Penalty, w: &[f64], entry_ratio: f64) -> Option<f64> {
        self.set = vector::non_zeros(&w[..penalty.layout.coefficients()]);
        // A round of OWL-QN copies its set anew, so it starts with a larger one, which then grows more slowly.
        let (growth, rows_to_a_member) = if self.solver == SetSolver::Owlqn { (1, 24) } else { (2, 64) };
        let room = (growth * self.set.len()).max(shard.rows() / rows_to_a_member).clamp(8, 1 << 20);
        let joining = strongest(self.candidates(penalty, w, entry_ratio), room);
        self.set.extend(joining.iter().map(|candidate| candidate.unknown).chain(penalty.layout.intercepts()));
        self.set.sort_unstable();
        (!self.slopes.is_empty())
            .then(|| joining.iter().fold(0.0, |worst, candidate| (candidate.ratio - 1.0).max(worst)))
    }

    /// Moves `w` until the relative gap on the set is within `accuracy`, which is the goal's tolerance or more.
    pub fn round(
        &mut self,
        shard: &Shard<'a>,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        accuracy: f64,
    ) -> Result<Round> {
        if self.solver == SetSolver::Owlqn {
            let rough = accuracy > goal.tolerance;
            // OWL-QN only guesses a rough gap, so it aims lower.
            let goal = Goal { tolerance: if rough { 0.1 * accuracy } else { accuracy }, ..goal };
            match self.by_owlqn(shard, penalty, w, goal, rough)? {
                Some(round) => return Ok(round),
                None => (self.solver, self.owlqn) = (SetSolver::CoordinateDescent, None),
            }
            // The restricted problem takes `w` to be zero outside the set, and OWL-QN's copy may have held more than that.
            self.set.extend(vector::non_zeros(&w[..penalty.layout.coefficients()]));
            self.set.sort_unstable();
            self.set.dedup();
        }
        self.fetch(shard, penalty, w);
        let restricted = Restricted::new(shard, &self.columns, penalty, &self.set);
        let start = self.set.iter().map(|&unknown| w[unknown]).collect();
        let solution = restricted.solve(start, Goal { tolerance: accuracy, ..goal }, &mut self.solver)?;
        self.set.iter().zip(&solution.w).for_each(|(&unknown, &value)| w[unknown] = value);
        // The set's own gap has dealt with its members, so only an outsider can still spoil the dual point.
        let violators = self.test(shard, penalty, &solution.dual, w).map(|violators| self.count_outside(&violators))?;
        Ok(Round {
            value: solution.value,
            excess: solution.excess.filter(|_| violators == 0),
            violators,
            methods: solution.methods,
        })
    }

    /// `None` if it falters.
    fn by_owlqn(
        &mut self,
        shard: &Shard<'a>,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        rough: bool,
    ) -> Result<Option<Round>> {
        if !self.owlqn.as_ref().is_some_and(|owlqn| owlqn.suits(&self.set)) {
            self.owlqn = Owlqn::new(shard, &self.set, self.owlqn.take());
        }
        let Some(owlqn) = &mut self.owlqn else { return Ok(None) };
        let Some((value, dual)) = owlqn.solve(penalty, w, goal, rough)? else { return Ok(None) };
        let violators = self.test(shard, penalty, &dual.slopes, w)?;
        // These slopes are exact: only dense data is screened, and OWL-QN runs only on sparse.
        let at_rest = |&unknown: &usize| Coordinate::at_rest(penalty.term(unknown), w[unknown], self.slopes[unknown]);
        let support = vector::non_zeros(&w[..penalty.layout.coefficients()]);
        let coordinates: Vec<_> = support.iter().chain(&violators).map(at_rest).collect();
        let excess =
            Some(duality_gap(value, dual.curvature, dual.pearson, &coordinates)).filter(|gap| gap.value < value);
        Ok(Some(Round { value, excess, violators: self.count_outside(&violators), methods: vec![Method::Owlqn] }))
    }

    /// Finds the slopes at a dual point. Returns the zero unknowns whose slope is larger than their `l1`.
    fn test(&mut self, shard: &Shard<'_>, penalty: &Penalty, dual: &[f64], w: &[f64]) -> Result<Vec<usize>> {
        (self.slopes, self.last_l1) = (self.screen.correlate(shard, &mut self.columns, penalty, dual), penalty.l1);
        if !vector::all_finite(&self.slopes) {
            return Err((shard as &dyn Risk).blame(&self.slopes));
        }
        Ok(self.candidates(penalty, w, 1.0).iter().map(|candidate| candidate.unknown).collect())
    }

    fn count_outside(&self, unknowns: &[usize]) -> usize {
        unknowns.iter().filter(|unknown| self.set.binary_search(unknown).is_err()).count()
    }

    /// Those whose ratio is above `entry_ratio`.
    fn candidates(&self, penalty: &Penalty, w: &[f64], entry_ratio: f64) -> Vec<Candidate> {
        let floor = if penalty.factors.is_none() { entry_ratio * penalty.l1 } else { 0.0 };
        let slopes = &self.slopes[..penalty.layout.coefficients().min(self.slopes.len())];
        let candidate = |unknown: usize| {
            let (term, slope) = (penalty.term(unknown), slopes[unknown]);
            let room = if slope < 0.0 { term.upper > 0.0 } else { term.lower < 0.0 };
            (w[unknown] == 0.0 && room && slope.abs() > entry_ratio * term.l1)
                .then(|| Candidate { unknown, ratio: (slope.abs() / term.l1).min(1e300) })
        };
        vector::beyond(slopes, 0.0, slopes, floor).into_iter().filter_map(candidate).collect()
    }

    fn fetch(&mut self, shard: &Shard<'_>, penalty: &Penalty, w: &[f64]) {
        if self.set.iter().all(|&unknown| self.columns.holds(penalty.layout.column(unknown))) {
            return;
        }
        let mut wanted = self.set.clone();
        if shard.shape().sparse {
            // A fetch reads every row, so it also takes the columns that are likely to be wanted later.
            let likely = strongest(self.candidates(penalty, w, 0.0), 4 * self.set.len() + 1000);
            wanted.extend(likely.iter().map(|candidate| candidate.unknown));
            wanted.sort_unstable();
        }
        wanted.iter_mut().for_each(|unknown| *unknown = penalty.layout.column(*unknown));
        wanted.dedup();
        self.columns.fetch(&shard.design, &wanted);
    }
}

fn strongest(mut candidates: Vec<Candidate>, count: usize) -> Vec<Candidate> {
    if candidates.len() > count {
        candidates.select_nth_unstable_by(count, |a, b| b.ratio.total_cmp(&a.ratio).then(a.unknown.cmp(&b.unknown)));
        candidates.truncate(count);
    }
    candidates
}
