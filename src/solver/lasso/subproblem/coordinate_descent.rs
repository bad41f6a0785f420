//! Coordinate descent with Anderson's extrapolation (Bertrand and Massias 2021), on a working set's quadratic model.
//!
//! A lone intercept follows every move at no cost, which does for sparse columns what centring does for dense ones.
//! Stiff members can be so nearly equal that single moves would never part them, so each sweep ends by solving their block.
//! A proof needs the slopes of unpenalised members to vanish, so the last step solves them with it.

use nalgebra::DMatrix;

use super::matrix_model::MatrixModel;
use super::matrix_step::{LARGEST_MATRIX, matrix_step};
use super::model_step::ModelStep;
use super::quadratic::Quadratic;
use super::sweep::{Axes, Axis, Block, Swept, sweep};
use crate::kernel::{Cholesky, vector};

use crate::solver::certify::{Coordinate, Evidence, Goal};
use crate::solver::penalty::total;
use crate::solver::step::stiffest;

/// The sweeps between two extrapolations.
const WINDOW: usize = 5;

/// The least and the most of the first violation that a step may leave. Between them, convergence is quadratic.
const FORCING: [f64; 2] = [0.003, 0.1];

/// A point, and the image of the move to it. A following intercept is left out of both.
#[derive(Clone)]
struct Iterate {
    x: Vec<f64>,
    /// With the digits that `x` has no room for.
    step: Vec<f64>,
    image: Vec<f64>,
}

struct Descent<'a> {
    model: &'a Quadratic<'a>,
    start: &'a [f64],
    at: Iterate,
    /// The following intercept's move.
    intercept: f64,
    entries_read: usize,
}

/// Some members and the intercepts, which are solved together: their places, their own model, and its matrix.
struct MemberBlock<'a> {
    places: Vec<usize>,
    model: Quadratic<'a>,
    matrix: DMatrix<f64>,
}

impl<'a> MemberBlock<'a> {
    fn new(whole: &Quadratic<'a>, places: Vec<usize>) -> Self {
        let model = whole.select(&places);
        Self {
            places,
            matrix: model.matrix(),
            model,
        }
    }
}

pub(crate) struct Descended {
    pub step: ModelStep,
    /// Whether the sweeps ran out, so that the step is only as far as they got.
    pub ran_out: bool,
}

/// Minimises the model plus the penalty from `w`, as closely as is useful for reaching the goal.
pub(crate) fn coordinate_descent(
    model: &Quadratic<'_>,
    w: &[f64],
    goal: Goal<'_>,
    sweeps: usize,
) -> Descended {
    let at = Iterate {
        x: w.to_vec(),
        step: vec![0.0; w.len()],
        image: model.zero_image(),
    };
    let mut past = vec![at.clone()];
    let stiff = stiff_members(model);
    let stiff_block = (!stiff.is_empty()).then(|| MemberBlock::new(model, stiff.clone()));
    let mut groups = Block::all(model.members.iter().map(|member| member.term));
    let mut descent = Descent {
        model,
        start: w,
        at,
        intercept: 0.0,
        entries_read: 0,
    };
    let (target, mut first, mut strictness) = (goal.target(model.value), None, 1.0);
    for _ in 0..sweeps {
        let swept = descent.sweep(&mut groups, stiff_block.as_ref());
        if goal.is_interrupted(model.value) {
            return Descended {
                step: descent.step(),
                ran_out: false,
            };
        }
        let first: Swept = *first.get_or_insert(swept);
        let is_last_step = first.gain <= target;
        let forcing = if is_last_step {
            0.0
        } else {
            first.violation.clamp(FORCING[0], FORCING[1])
        };
        // The relative gap that is left after this step is of the order of the violation left now.
        if swept.violation
            <= strictness * (0.5 * target / model.value).max(forcing * first.violation)
        {
            let step = descent.provable_step(&stiff, target);
            if !is_last_step || step.gap(model.value).value <= target || strictness < 0.1 {
                return Descended {
                    step,
                    ran_out: false,
                };
            }
            strictness *= 0.3;
        }
        past.push(descent.at.clone());
        if past.len() > WINDOW {
            let jump = descent.extrapolate(&past);
            if descent.value(&jump) < descent.value(&descent.at) {
                descent.at = jump;
            }
            past = vec![descent.at.clone()];
        }
    }
    Descended {
        step: descent.step(),
        ran_out: true,
    }
}

/// Their places, and then the intercepts'. It is empty if no member is stiff.
fn stiff_members(model: &Quadratic<'_>) -> Vec<usize> {
    /// With more, their block would take longer than the rest of a sweep.
    const MOST: usize = 128;
    let coefficients = model.members.len() - model.shard.layout().intercepts().len();
    let mut places = stiffest(
        &model.diagonal[..coefficients],
        |j| model.members[j].term.l2,
        MOST,
    );
    places.retain(|&j| !model.members[j].term.is_grouped());
    if !places.is_empty() {
        places.extend(coefficients..model.members.len());
    }
    places
}

impl Axes for Descent<'_> {
    #[inline]
    fn axis(&mut self, j: usize) -> Axis {
        let (model, member) = (self.model, &self.model.members[j]);
        let (diagonal, (entry, own)) = (model.diagonal[j], self.with_intercept(j));
        self.entries_read += member.column.entries();
        let slope =
            model.gradient[j] + model.product(member, &self.at.image) + entry * self.intercept;
        // The floor is for a column that is nearly constant, where the difference is rounding.
        let curvature = (diagonal - entry * entry / own).max(1e-12 * diagonal);
        Axis {
            term: member.term,
            x: self.at.x[j],
            slope,
            curvature,
            diagonal,
        }
    }

    #[inline]
    fn set(&mut self, j: usize, to: f64) {
        let change = to - std::mem::replace(&mut self.at.x[j], to);
        self.record_move(j, change);
    }
}

impl Descent<'_> {
    #[inline]
    fn record_move(&mut self, j: usize, change: f64) {
        self.at.step[j] += change;
        self.model
            .push(&self.model.members[j], change, &mut self.at.image);
        let (entry, own) = self.with_intercept(j);
        self.intercept -= entry * change / own;
    }

    /// The members that move by themselves: all but a following intercept.
    fn movers(&self) -> usize {
        self.model.members.len() - self.model.intercept_entries.len().min(1)
    }

    /// Returns the gain.
    fn solve_block(&mut self, block: &MemberBlock<'_>) -> f64 {
        let axes: Vec<Axis> = block.places.iter().map(|&j| self.axis(j)).collect();
        let (slopes, x): (Vec<f64>, Vec<f64>) =
            axes.iter().map(|axis| (axis.slope, axis.x)).unzip();
        let terms: Vec<_> = axes.iter().map(|axis| axis.term).collect();
        let model = MatrixModel {
            hessian: &block.matrix,
            product: &|z| Some(block.model.times(z)),
            gradient: &slopes,
            w: &x,
            terms: &terms,
            whole_columns: &block.model.whole_columns(),
            value: self.model.value,
        };
        let step = matrix_step(model, 0.0, &mut None);
        let movers = self.movers();
        for (&j, at) in block
            .places
            .iter()
            .zip(&step.coordinates)
            .filter(|(j, _)| **j < movers)
        {
            self.at.x[j] = at.to;
            self.record_move(j, at.step);
        }
        step.curvature
    }

    /// The Hessian's entry between a member and a following intercept, and the intercept's own.
    #[inline]
    fn with_intercept(&self, j: usize) -> (f64, f64) {
        self.model
            .intercept_entries
            .last()
            .map_or((0.0, 1.0), |&own| (self.model.intercept_entries[j], own))
    }

    /// The move of a following intercept after a step of the other members.
    fn intercept_move(&self, step: &[f64]) -> f64 {
        let Some((own, entries)) = self.model.intercept_entries.split_last() else {
            return 0.0;
        };
        -(self.model.gradient[entries.len()] + vector::dot(entries, &step[..entries.len()])) / own
    }

    fn sweep(&mut self, groups: &mut [Block], stiff: Option<&MemberBlock<'_>>) -> Swept {
        let model = self.model;
        self.intercept = self.intercept_move(&self.at.step);
        let mut swept = sweep(
            self,
            (0..self.movers()).filter(|&j| !model.members[j].term.is_grouped()),
            model.value,
        );
        groups
            .iter_mut()
            .for_each(|group| group.step(self, model.value, &mut swept));
        swept.gain += stiff.map_or(0.0, |block| self.solve_block(block));
        model.count(std::mem::take(&mut self.entries_read));
        swept
    }

    /// The model and the penalty, with a following intercept at its best.
    fn value(&self, at: &Iterate) -> f64 {
        let own_part = |j: usize| {
            let (term, x) = (self.model.members[j].term, at.x[j]);
            let allowed = (term.lower..=term.upper).contains(&x);
            if allowed {
                self.model.gradient[j] * at.step[j]
            } else {
                f64::INFINITY
            }
        };
        let intercept = self
            .model
            .intercept_entries
            .last()
            .map_or(0.0, |own| own * self.intercept_move(&at.step).powi(2));
        let penalty = total(
            self.model
                .members
                .iter()
                .zip(&at.x)
                .map(|(member, &x)| (member.term, x)),
        );
        (0..at.x.len()).map(own_part).sum::<f64>()
            + penalty
            + 0.5 * (self.model.curvature(&at.image) - intercept)
    }

    /// The mix of the past iterates whose mix of moves is shortest.
    fn extrapolate(&self, past: &[Iterate]) -> Iterate {
        let scaled = |pair: &[Iterate]| {
            self.model
                .diagonal
                .iter()
                .enumerate()
                .map(|(j, h)| (pair[1].x[j] - pair[0].x[j]) * h.sqrt())
                .collect()
        };
        let moves: Vec<Vec<f64>> = past.windows(2).map(scaled).collect();
        let mut shares = vec![1.0; moves.len()];
        Cholesky::new(DMatrix::from_fn(moves.len(), moves.len(), |a, b| {
            vector::dot(&moves[a], &moves[b])
        }))
        .solve(&mut shares);
        let (sum, mut mix) = (shares.iter().sum::<f64>(), self.at.clone());
        // Mixing differences from the last iterate leaves exactly where it is an unknown that has not moved.
        for (iterate, share) in past[1..].iter().zip(shares) {
            let add = |mix: &mut [f64], own: &[f64], last: &[f64]| {
                mix.iter_mut()
                    .zip(own)
                    .zip(last)
                    .for_each(|((mix, own), last)| *mix += share / sum * (own - last));
            };
            add(&mut mix.x, &iterate.x, &self.at.x);
            add(&mut mix.step, &iterate.step, &self.at.step);
            add(&mut mix.image, &iterate.image, &self.at.image);
        }
        mix
    }

    /// The step so far. If it is small enough to end the fit, it is first made exact on the heavy members.
    fn provable_step(&mut self, stiff: &[usize], target: f64) -> ModelStep {
        let (model, step) = (self.model, self.step());
        if step.curvature > target || step.gap(model.value).evidence == Evidence::Proof {
            return step;
        }
        let is_heavy = |j: &usize| model.members[*j].term.is_unpenalised() || stiff.contains(j);
        let heavy: Vec<usize> = (0..model.members.len()).filter(is_heavy).collect();
        if heavy.len() <= LARGEST_MATRIX {
            self.solve_block(&MemberBlock::new(model, heavy));
        }
        self.step()
    }

    fn step(&self) -> ModelStep {
        let (model, intercept) = (self.model, self.intercept_move(&self.at.step));
        let mut step = ModelStep {
            coordinates: Vec::with_capacity(model.members.len()),
            curvature: 0.0,
        };
        for (j, member) in model.members.iter().enumerate() {
            let (from, (entry, _)) = (self.start[j], self.with_intercept(j));
            let (to, change) = if j < self.movers() {
                (self.at.x[j], self.at.step[j])
            } else {
                (from + intercept, intercept)
            };
            let product = model.product(member, &self.at.image) + entry * intercept;
            let negative_gradient = -(model.gradient[j] + product);
            step.curvature += change * product;
            step.coordinates.push(Coordinate {
                term: member.term,
                from,
                to,
                step: change,
                negative_gradient,
                curvature: model.diagonal[j],
            });
        }
        step
    }
}
