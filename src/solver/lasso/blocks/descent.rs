//! The loop of sweeps, with Anderson's extrapolation, and the proof that ends it.

use std::mem::take;

use super::group::Group;
use super::model::{Anchor, RowModel};
use crate::kernel::{SplitColumns, parallel, vector};
use crate::losses::Derivatives;
use crate::solver::certify::{Balanced, DualPoint, Goal};
use crate::solver::lasso::subproblem::{
    Axes, Axis, SweepPoint, Swept, extrapolate, floored, sweep,
};
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::{Penalty, groups, total};
use crate::solver::risk::Shard;

/// The sweeps between two extrapolations.
const WINDOW: usize = 4;

/// A member at zero is passed over while its slope is below this share of what would move it, but for every so many sweeps.
const AWAKE_RATIO: f64 = 0.9;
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

/// A sweep reads its entries once, in half their bytes. A product in `f64` is half a pass.
const SWEPT_ENTRY: f64 = 0.35;
const EXACT_ENTRY: f64 = 0.5;

/// Forming the model anew takes as long for each output as sweeping this many members.
const MEMBERS_TO_A_MODEL: usize = 60;

/// A shorter piece of a column would end before the processor had begun to fetch ahead.
const ROWS_TO_A_THREAD: usize = 1024;

pub(crate) struct BlockDescent<'a> {
    shard: &'a Shard<'a>,
    pub members: Subset,
    model: RowModel,
    singles: Vec<Single>,
    groups: Vec<Group>,
    scores: Vec<f64>,
    /// At those scores, and weighted.
    loss: Derivatives,
    value: f64,
    /// The penalty's part of the value.
    penalty: f64,
    /// Those of the last solve, as passes over the members' columns.
    pub passes: f64,
}

/// A member that is in no group.
#[derive(Clone, Copy)]
struct Single {
    unknown: usize,
    column: usize,
    output: usize,
    /// Its curvature when that was last measured, over the model's total then. It is 0 until it has moved.
    curvature_share: f64,
    is_awake: bool,
}

/// All the unknowns, and their scores.
#[derive(Clone)]
pub(crate) struct Scored {
    pub w: Vec<f64>,
    pub scores: Vec<f64>,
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
            penalty: 0.0,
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

    /// `Xᵀ·dual` at the end of a solve, or for an unknown that is zero, a little more in size. It needs all the columns.
    pub fn correlate(&self, penalty: &Penalty, dual: &[f64]) -> Vec<f64> {
        /// A slope whose error may be this share of its penalty is worked out exactly.
        const LARGEST_ERROR: f64 = 0.01;
        let RowModel {
            layout, w, columns, ..
        } = &self.model;
        let mut slopes = vec![0.0; layout.unknowns()];
        for (output, dual) in dual.chunks_exact(self.shard.rows()).enumerate() {
            let unused = Vec::from_iter(
                (0..layout.features).filter(|&j| w[layout.unknown(j, output)] == 0.0),
            );
            self.shard
                .info
                .rows_read
                .add(self.shard.rows() * unused.len() / (2 * layout.unknowns()));
            for (&j, [slope, error]) in unused.iter().zip(columns.bounded_dots(&unused, dual)) {
                let term = penalty.column(j);
                slopes[layout.unknown(j, output)] =
                    if error <= LARGEST_ERROR * term.l1.max(term.weight) {
                        slope + error.copysign(slope)
                    } else {
                        let column = columns.get(j);
                        column.centred_dot(dual) + column.mean * vector::sum(dual)
                    };
            }
        }
        // The proof has found the others.
        for &unknown in self
            .members
            .places
            .iter()
            .filter(|&&unknown| w[unknown] != 0.0)
        {
            slopes[unknown] = self.model.anchor.unknowns[unknown];
        }
        slopes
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
                left * self.penalty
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
                .zip(&from.image)
                .zip(&self.model.moves)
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
        let jump = extrapolate(window, &Vec::from_iter(metric));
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
            step: Vec::new(),
            image: self.scores.clone(),
        }
    }

    fn go_to(&mut self, penalty: &Penalty, point: &SweepPoint) {
        self.members.write(&point.x, &mut self.model.w);
        self.scores.clone_from(&point.image);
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
        self.penalty = total(
            members
                .filter(|&(_, w)| w != 0.0)
                .map(|(unknown, w)| (penalty.term(unknown), w)),
        );
        self.value = self.shard.mean(rows, &self.loss.values) + self.penalty;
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

    /// Measures the gap on the members from their exact scores and slopes, which then anchor the model.
    fn prove(&mut self, penalty: &Penalty) -> Balanced {
        self.scores = self.exact_scores(None);
        let mut anchor = Anchor::default();
        let correlate = &mut |rows: &[f64]| {
            let (centred, whole) = self.exact_slopes(rows);
            anchor = Anchor {
                rows: rows.to_vec(),
                unknowns: self.members.scatter(&centred),
            };
            whole
        };
        let proof = DualPoint::balanced_at(
            self.shard,
            penalty,
            &self.members.places,
            &self.model.w,
            self.scores.clone(),
            correlate,
        );
        self.model.anchor = anchor;
        self.count(EXACT_ENTRY, self.members.len());
        proof
    }

    /// The scores of the present point, by a product for the unknowns in which it differs from one that is `known`.
    fn exact_scores(&mut self, known: Option<Scored>) -> Vec<f64> {
        let layout = self.model.layout;
        let rows = self.shard.rows();
        let mut steps = self.model.w.clone();
        let mut scores = vec![0.0; rows * layout.outputs];
        match known {
            Some(known) => {
                vector::axpy(-1.0, &known.w, &mut steps);
                scores = known.scores;
            }
            None => self.shard.add_offsets(0..rows, &mut scores),
        }
        let moved = vector::non_zeros(&steps);
        let parts = parallel::parts(rows * moved.len(), 0).min(rows.div_ceil(ROWS_TO_A_THREAD));
        parallel::fill_planes([&mut scores], rows, parts, &|part, planes| {
            let mut shifts = vec![0.0; layout.outputs];
            for &unknown in &moved {
                let column = self.model.column(unknown);
                column.add_centred(steps[unknown], part.start, planes[layout.output(unknown)]);
                shifts[layout.output(unknown)] += steps[unknown] * column.mean;
            }
            for (plane, shift) in planes.iter_mut().zip(shifts) {
                for score in plane.iter_mut() {
                    *score += shift;
                }
            }
        });
        self.count(EXACT_ENTRY, moved.len());
        scores
    }

    /// Each member's product with the rows' `slopes`: that of its centred column, and that of the column itself.
    fn exact_slopes(&self, slopes: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let layout = self.model.layout;
        let planes = Vec::from_iter(slopes.chunks_exact(self.shard.rows()));
        let sums = Vec::from_iter(planes.iter().map(|plane| vector::sum(plane)));
        let places = &self.members.places;
        let mut centred = vec![0.0; places.len()];
        parallel::fill(
            &mut centred,
            1,
            parallel::parts(self.shard.rows() * places.len(), 0),
            &|part, out| {
                for (out, &unknown) in out.iter_mut().zip(&places[part]) {
                    *out = self
                        .model
                        .column(unknown)
                        .centred_dot(planes[layout.output(unknown)]);
                }
            },
        );
        let with_mean = |(&unknown, centred): (&usize, &f64)| {
            centred + self.model.column(unknown).mean * sums[layout.output(unknown)]
        };
        let whole = places.iter().zip(&centred).map(with_mean).collect();
        (centred, whole)
    }

    /// Counts the columns of some members towards the passes, each for a `share` of one.
    fn count(&mut self, share: f64, members: usize) {
        let read = share * members as f64;
        self.passes += read / self.members.len().max(1) as f64;
        let rows = read * self.shard.rows() as f64 / self.model.layout.unknowns() as f64;
        self.shard.info.rows_read.add(rows as usize);
    }
}

/// The members that move one by one.
struct SingleAxes<'s> {
    model: &'s mut RowModel,
    singles: &'s mut [Single],
    penalty: &'s Penalty,
    /// Whether a softmax's curvatures are to be measured anew, as its moves do not show them.
    is_stale: bool,
}

impl Axes for SingleAxes<'_> {
    #[inline]
    fn axis(&mut self, place: usize) -> Axis {
        let Self { model, singles, .. } = self;
        let single = &mut singles[place];
        let layout = model.layout;
        let term = self.penalty.column(single.column);
        let x = model.w[single.unknown];
        let slope = model.slope(single.column, single.output);
        single.is_awake = x != 0.0 || slope.abs() >= AWAKE_RATIO * term.l1;
        let is_unknown = single.curvature_share == 0.0 || (self.is_stale && layout.outputs > 1);
        if is_unknown && (x != 0.0 || slope.abs() > term.l1) {
            single.curvature_share =
                model.curvatures(single.column, &[single.column], single.output)[0]
                    / model.total_curvature;
        }
        let curvature = floored(single.curvature_share * model.total_curvature, slope, 1.0);
        Axis {
            term,
            x,
            slope,
            curvature,
            diagonal: curvature,
        }
    }

    #[inline]
    fn set(&mut self, place: usize, to: f64) {
        let single = &mut self.singles[place];
        if let Some(curvature) = self.model.set(single.column, single.output, to) {
            single.curvature_share = curvature / self.model.total_curvature;
        }
    }
}
