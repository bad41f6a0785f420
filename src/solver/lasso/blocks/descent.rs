//! The loop of sweeps, with Anderson's extrapolation, and the proof that ends it.

use std::mem::take;

use super::group::Group;
use super::model::{Anchor, RowModel};
use super::single::{AWAKE_RATIO, Single, SingleAxes};
use crate::kernel::SplitColumns;
use crate::losses::Derivatives;
use crate::solver::certify::{Balanced, Goal};
use crate::solver::lasso::subproblem::{AndersonMix, Swept, sweep};
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::{Penalty, groups, total};
use crate::solver::risk::Shard;

/// The sweeps between two extrapolations.
const WINDOW: usize = 4;

/// Members that are not awake are visited once in so many sweeps.
const SWEEPS_TO_A_WAKING: usize = 12;

/// A proof that fails is tried again at this share of the violation, and at most so often.
const TIGHTENING: f64 = 0.5;
const MOST_PROOFS: i32 = 6;

/// A rough solve ends with a sweep that gains this share of the target.
const ROUGH_GAIN: f64 = 0.1;

/// The rise that rounding in `f32` explains, relative to the sizes of a sweep's terms.
const ROUNDED_RISE: f64 = 1e-6;

/// A sweep that has raised the objective is halved at most this often.
const MOST_HALVINGS: usize = 20;

/// A sweep reads its entries once, in half their bytes. So each counts for this share of a pass.
const SWEPT_ENTRY: f64 = 0.35;

/// Forming the model anew takes as long for each output as sweeping this many members.
const MEMBERS_TO_A_MODEL: usize = 60;

pub(crate) struct BlockDescent<'a> {
    pub(super) shard: &'a Shard<'a>,
    pub members: Subset,
    pub(super) model: RowModel,
    singles: Vec<Single>,
    groups: Vec<Group>,
    pub(super) scores: Vec<f64>,
    /// At those scores, and weighted.
    loss: Derivatives,
    value: f64,
    penalty_value: f64,
    /// Those of the last solve, as passes over the members' columns.
    pub passes: f64,
}

/// All the unknowns, and their scores.
#[derive(Clone)]
pub(crate) struct Scored {
    pub w: Vec<f64>,
    pub scores: Vec<f64>,
}

/// The members alone, and their scores.
struct SweepPoint {
    x: Vec<f64>,
    scores: Vec<f64>,
}

/// Where a solve has ended.
pub(crate) struct Descended {
    pub at: Scored,
    pub proof: Balanced,
    pub has_faltered: bool,
}

/// How far a descent has come.
#[derive(Clone, Copy)]
struct Pace {
    passes: f64,
    violation: f64,
}

impl Pace {
    /// Whether, at its rate since an `earlier` sweep, a further `fall` of the violation would take it past the `most_passes`.
    fn crawls(self, earlier: Self, fall: f64, most_passes: f64) -> bool {
        /// While members still come and go, the rate says little.
        const TRIAL_SHARE: f64 = 0.25;
        let to_come =
            (self.passes - earlier.passes) * fall.ln() / (earlier.violation / self.violation).ln();
        self.passes > TRIAL_SHARE * most_passes
            && !(0.0..=most_passes - self.passes).contains(&to_come)
    }
}

impl<'a> BlockDescent<'a> {
    /// It has no members yet.
    pub fn new(shard: &'a Shard<'a>) -> Self {
        let layout = shard.layout();
        Self {
            shard,
            members: Subset::none(layout.unknowns()),
            model: RowModel::new(SplitColumns::new(&shard.design), layout, shard.rows()),
            singles: Vec::new(),
            groups: Vec::new(),
            scores: Vec::new(),
            loss: Derivatives::default(),
            value: 0.0,
            penalty_value: 0.0,
            passes: 0.0,
        }
    }

    /// Copies every column, in one sweep over the rows. Its own checks then read half the bytes.
    pub fn copy_all_columns(&mut self) {
        self.model.columns.fetch(
            &self.shard.design,
            &Vec::from_iter(0..self.model.layout.features),
        );
    }

    /// Whether its copies have kept the digits that a proof needs.
    pub fn suits_its_columns(&self) -> bool {
        !self.model.columns.has_wild_column
    }

    pub fn has_all_columns(&self) -> bool {
        self.model.columns.holds_all() && self.suits_its_columns()
    }

    /// Goes over to another set, whose members keep their curvatures. If it needs more columns, it also copies those that are
    /// `likely` to follow.
    pub fn follow(
        &mut self,
        penalty: &Penalty,
        set: &[usize],
        likely: impl FnOnce() -> Vec<usize>,
    ) {
        let layout = self.model.layout;
        let columns_of = |unknowns: &[usize]| {
            let mut columns =
                Vec::from_iter(unknowns.iter().map(|&unknown| layout.column(unknown)));
            columns.dedup();
            columns
        };
        if !set
            .iter()
            .all(|&unknown| self.model.columns.holds(layout.column(unknown)))
        {
            self.model
                .columns
                .fetch(&self.shard.design, &columns_of(&likely()));
        }

        let earlier = take(&mut self.singles);
        for &unknown in set
            .iter()
            .filter(|&&unknown| !penalty.term(unknown).is_grouped())
        {
            let known = earlier.binary_search_by_key(&unknown, |single| single.unknown);
            let curvature_share = known.map_or(0.0, |place| earlier[place].curvature_share);
            self.singles.push(Single {
                unknown,
                column: layout.column(unknown),
                output: layout.output(unknown),
                curvature_share,
                is_awake: true,
            });
        }
        let number = |columns: &[usize]| penalty.column(columns[0]).group;
        let mut earlier = take(&mut self.groups).into_iter().peekable();
        for places in groups(set.iter().map(|&unknown| penalty.term(unknown))) {
            let columns = columns_of(&Vec::from_iter(places.iter().map(|&place| set[place])));
            while earlier
                .next_if(|group| number(&group.columns) < number(&columns))
                .is_some()
            {}
            let known = earlier.next_if(|group| group.columns == columns);
            self.groups
                .push(known.unwrap_or_else(|| Group::new(columns)));
        }
        self.members.places = set.to_vec();
    }

    /// Sweeps from the members' values `w` until their gap is proved within the goal, or is guessed to be if that `is_rough`. It
    /// falters if it would need more than the `most_passes`. The scores of a point `near` the start spare it most of a product.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        (w, near): (&[f64], Option<Scored>),
        goal: Goal<'_>,
        is_rough: bool,
        most_passes: f64,
    ) -> Descended {
        self.model.w.fill(0.0);
        self.members.write(w, &mut self.model.w);
        self.model.anchor = Anchor::default();
        self.passes = 0.0;
        self.scores = self.exact_scores(near);
        self.evaluate(penalty);
        let mut proofs = 0;
        loop {
            let aim = Goal {
                tolerance: TIGHTENING.powi(proofs) * goal.tolerance,
                ..goal
            };
            let has_descended = self.descend(penalty, aim, is_rough, most_passes);
            let proof = self.prove(penalty);
            proofs += 1;
            let is_proved = proof
                .excess
                .is_some_and(|excess| goal.is_met(excess, proof.value));
            let has_faltered = !is_proved && (!has_descended || proofs == MOST_PROOFS);
            if is_proved || has_faltered || is_rough || goal.is_interrupted(proof.value) {
                return Descended {
                    at: Scored {
                        w: self.model.w.clone(),
                        scores: take(&mut self.scores),
                    },
                    proof,
                    has_faltered,
                };
            }
            self.evaluate(penalty);
        }
    }

    /// Sweeps until a proof should succeed, or rounding hides any gain. Returns `false` if it falters.
    fn descend(
        &mut self,
        penalty: &Penalty,
        goal: Goal<'_>,
        is_rough: bool,
        most_passes: f64,
    ) -> bool {
        let mut window = vec![self.point()];
        let mut last_violation = 0.0;
        let noise = self.noise_scale(penalty);
        let mut pace = None;
        for count in 0.. {
            if !self.value.is_finite() || self.passes > most_passes {
                break;
            }
            let swept = self.sweep(penalty, count % SWEEPS_TO_A_WAKING == 0);
            if !self.accept_sweep(penalty, &window[window.len() - 1]) {
                break;
            }
            // The gap is about the penalty times the violation that is left, which is below the one that the sweep met.
            let left = swept.violation * (swept.violation / last_violation).min(1.0);
            let gap = if is_rough {
                swept.gain / ROUGH_GAIN
            } else {
                left * self.penalty_value
            };
            let target = goal.target(self.value);
            if gap <= target
                || swept.violation <= noise * self.model.rounding()
                || goal.is_interrupted(self.value)
            {
                return true;
            }
            last_violation = swept.violation;
            let now = Pace {
                passes: self.passes,
                violation: swept.violation,
            };
            if count % WINDOW == 1
                && pace
                    .replace(now)
                    .is_some_and(|earlier| now.crawls(earlier, gap / target, most_passes))
            {
                break;
            }

            window.push(self.point());
            if window.len() > WINDOW {
                self.try_extrapolation(penalty, &window);
                window = vec![self.point()];
            }
        }
        false
    }

    /// One step for each member that is awake, or for all.
    fn sweep(&mut self, penalty: &Penalty, wakes_all: bool) -> Swept {
        self.model.expand(&self.loss);
        let awake = Vec::from_iter(
            (0..self.singles.len()).filter(|&n| wakes_all || self.singles[n].is_awake),
        );
        let mut visited = awake.len();
        let mut axes = SingleAxes {
            model: &mut self.model,
            singles: &mut self.singles,

            penalty,
            is_stale: wakes_all,
        };
        let mut swept = sweep(&mut axes, awake.into_iter(), self.value);
        for group in self
            .groups
            .iter_mut()
            .filter(|group| wakes_all || group.is_awake)
        {
            group.step(&mut self.model, penalty, AWAKE_RATIO, &mut swept);
            visited += group.columns.len() * self.model.layout.outputs;
        }
        let outputs = self.model.layout.outputs;
        // A softmax's couplings double the work for each member.
        self.count(
            SWEPT_ENTRY,
            visited * outputs.min(2) + MEMBERS_TO_A_MODEL * outputs,
        );
        swept
    }

    /// Takes the sweep's move `from` a point, or as much of it as goes down. Returns `false`, and stays there, if none does.
    fn accept_sweep(&mut self, penalty: &Penalty, from: &SweepPoint) -> bool {
        let value = self.value;
        let mut w = self.members.gather(&self.model.w);
        let moves = || self.model.moves.iter().zip(&self.loss.slopes);
        let rounding = ROUNDED_RISE
            * moves()
                .map(|(&moved, slope)| (f64::from(moved) * slope).abs())
                .sum::<f64>()
            + 1e-14 * value;
        let mut length = 1.0;
        for _ in 0..MOST_HALVINGS {
            for ((score, from), &moved) in self
                .scores
                .iter_mut()
                .zip(&from.scores)
                .zip(self.model.moves.iter())
            {
                *score = from + length * f64::from(moved);
            }
            self.evaluate(penalty);
            if self.value <= value + rounding {
                return true;
            }
            length *= 0.5;
            for (w, from) in w.iter_mut().zip(&from.x) {
                *w = w.midpoint(*from);
            }
            self.members.write(&w, &mut self.model.w);
        }
        self.go_to(penalty, from);
        false
    }

    fn try_extrapolation(&mut self, penalty: &Penalty, window: &[SweepPoint]) {
        let value = self.value;
        let metric = self
            .members
            .places
            .iter()
            .map(|&unknown| self.model.column(unknown).scale.powi(2));
        let mix = AndersonMix::new(window, |at| &at.x, &Vec::from_iter(metric));
        let jump = SweepPoint {
            x: mix.of(window, |at| &at.x),
            scores: mix.of(window, |at| &at.scores),
        };
        let terms = self
            .members
            .places
            .iter()
            .map(|&unknown| penalty.term(unknown));
        if terms
            .zip(&jump.x)
            .all(|(term, &x)| term.bounds().contains(x))
        {
            self.go_to(penalty, &jump);
            let is_lower = self.value <= value;
            if !is_lower {
                self.go_to(penalty, &window[window.len() - 1]);
            }
        }
    }

    fn point(&self) -> SweepPoint {
        SweepPoint {
            x: self.members.gather(&self.model.w),
            scores: self.scores.clone(),
        }
    }

    fn go_to(&mut self, penalty: &Penalty, point: &SweepPoint) {
        self.members.write(&point.x, &mut self.model.w);
        self.scores.clone_from(&point.scores);
        self.evaluate(penalty);
    }

    /// Brings the derivatives and the objective to the scores.
    fn evaluate(&mut self, penalty: &Penalty) {
        let rows = 0..self.shard.rows();
        self.shard
            .loss_at(rows.clone(), &self.scores, &mut self.loss);
        self.shard.weigh(rows.clone(), &mut self.loss.slopes);
        self.shard
            .weigh_hessians(rows.clone(), &mut self.loss.hessians);
        let members = self
            .members
            .places
            .iter()
            .map(|&unknown| (unknown, self.model.w[unknown]));
        self.penalty_value = total(
            members
                .filter(|&(_, w)| w != 0.0)
                .map(|(unknown, w)| (penalty.term(unknown), w)),
        );
        self.value = self.shard.mean(rows, &self.loss.values) + self.penalty_value;
    }

    /// The violation that a unit of the model's rounding can feign.
    fn noise_scale(&self, penalty: &Penalty) -> f64 {
        let of_member = |&unknown: &usize| {
            let term = penalty.term(unknown);
            self.model.column(unknown).scale / (term.l1 + term.weight)
        };
        let sizes = self
            .members
            .places
            .iter()
            .map(of_member)
            .filter(|size| size.is_finite());
        sizes.fold(0.0, f64::max)
    }

    /// Counts the columns of some members towards the passes, each for a `share` of one.
    pub(super) fn count(&mut self, share: f64, members: usize) {
        let read = share * members as f64;
        self.passes += read / self.members.len().max(1) as f64;
        let rows = read * self.shard.rows() as f64 / self.model.layout.unknowns() as f64;
        self.shard.info.rows_read.add(rows as usize);
    }
}
