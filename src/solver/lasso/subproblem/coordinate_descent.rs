//! Coordinate descent with Anderson's extrapolation (Bertrand and Massias 2021), on a working set's quadratic model.
//!
//! A lone intercept follows every move at no cost, which does for sparse columns what centring does for dense ones.
//! Stiff members can be so nearly equal that single moves would never part them, so each sweep ends by solving their block.
//! A proof needs the slopes of unpenalised members to vanish, so the last step solves them with it.

use nalgebra::DMatrix;

use super::anderson::AndersonMix;
use super::matrix_model::MatrixModel;
use super::matrix_step::{LARGEST_MATRIX, matrix_step};
use super::model_step::ModelStep;
use super::quadratic::Quadratic;
use super::sweep::{Axes, Axis, Block, Swept, sweep};
use crate::kernel::vector;
use crate::solver::certify::{Coordinate, Evidence, Goal};
use crate::solver::penalty::total;
use crate::solver::step::stiffest;

/// The sweeps between two extrapolations, as in the paper.
const WINDOW: usize = 5;

/// The least and the most of the first violation that a step may leave. Between them, convergence is quadratic.
const LEAST_FORCING: f64 = 0.003;
const MOST_FORCING: f64 = 0.1;

/// The relative gap that a step leaves is of the order of the violation that it leaves. It aims at this share of the target.
const TARGET_SHARE: f64 = 0.5;

/// A last step that still misses the target goes on to this share of its violation, but not so often that it chases rounding.
const TIGHTENING: f64 = 0.3;
const MOST_TIGHTENINGS: i32 = 2;

/// With more stiff members, their block would take longer than the rest of a sweep.
const MOST_STIFF: usize = 128;

/// Below this share of a column's curvature, what the intercept leaves of it is rounding. Such a column is nearly constant.
const CANCELLED: f64 = 1e-12;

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
    let finished = |step| Descended {
        step,
        ran_out: false,
    };
    let target = goal.target(model.value);
    let mut descent = Descent::new(model, w);
    let stiff = stiff_members(model);
    let stiff_block = (!stiff.is_empty()).then(|| MemberBlock::new(model, stiff.clone()));
    let mut groups = Block::all(model.members.iter().map(|member| member.term));
    let mut window = vec![descent.at.clone()];
    let mut first_sweep = None;
    let mut tightenings = 0;
    for _ in 0..sweeps {
        let swept = descent.sweep(&mut groups, stiff_block.as_ref());
        if goal.is_interrupted(model.value) {
            return finished(descent.step());
        }
        let first: Swept = *first_sweep.get_or_insert(swept);
        let is_last_step = first.gain <= target;
        let forcing = if is_last_step {
            0.0
        } else {
            first.violation.clamp(LEAST_FORCING, MOST_FORCING)
        };
        let allowed = (TARGET_SHARE * target / model.value).max(forcing * first.violation);
        if swept.violation <= TIGHTENING.powi(tightenings) * allowed {
            let step = descent.provable_step(&stiff, target);
            if !is_last_step
                || step.gap(model.value).value <= target
                || tightenings == MOST_TIGHTENINGS
            {
                return finished(step);
            }
            tightenings += 1;
        }

        window.push(descent.at.clone());
        if window.len() > WINDOW {
            let mix = AndersonMix::new(&window, |at| &at.x, &model.diagonal);
            let jump = SweepPoint {
                x: mix.of(&window, |at| &at.x),
                step: mix.of(&window, |at| &at.step),
                image: mix.of(&window, |at| &at.image),
            };
            if descent.value(&jump) < descent.value(&descent.at) {
                descent.at = jump;
            }
            window = vec![descent.at.clone()];
        }
    }
    Descended {
        step: descent.step(),
        ran_out: true,
    }
}

/// Their places, and then the intercepts'. It is empty if no member is stiff.
fn stiff_members(model: &Quadratic<'_>) -> Vec<usize> {
    let coefficients = model.members.len() - model.shard.layout().intercepts().len();
    let ridge = |j: usize| model.members[j].term.l2;
    let mut places = stiffest(&model.diagonal[..coefficients], ridge, MOST_STIFF);
    places.retain(|&j| !model.members[j].term.is_grouped());
    if !places.is_empty() {
        places.extend(coefficients..model.members.len());
    }
    places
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

/// Two entries of the Hessian that say how an intercept follows a member.
struct Coupling {
    /// That between the two. It is 0 if no intercept follows.
    across: f64,
    /// The intercept's own.
    own: f64,
}

/// A point, and the image of the move to it. A following intercept is left out of both.
#[derive(Clone)]
struct SweepPoint {
    x: Vec<f64>,
    /// With the digits that `x` has no room for.
    step: Vec<f64>,
    image: Vec<f64>,
}

struct Descent<'a> {
    model: &'a Quadratic<'a>,
    start: &'a [f64],
    at: SweepPoint,
    /// The following intercept's move.
    intercept: f64,
    entries_read: usize,
}

impl Axes for Descent<'_> {
    #[inline]
    fn axis(&mut self, j: usize) -> Axis {
        let model = self.model;
        let member = &model.members[j];
        let diagonal = model.diagonal[j];
        let Coupling { across, own } = self.coupling(j);
        self.entries_read += member.column.entries();
        Axis {
            term: member.term,
            x: self.at.x[j],
            slope: model.gradient[j]
                + model.product(member, &self.at.image)
                + across * self.intercept,
            curvature: (diagonal - across * across / own).max(CANCELLED * diagonal),
            diagonal,
        }
    }

    #[inline]
    fn set(&mut self, j: usize, to: f64) {
        self.move_to(j, to, to - self.at.x[j]);
    }
}

impl<'a> Descent<'a> {
    fn new(model: &'a Quadratic<'a>, start: &'a [f64]) -> Self {
        Self {
            model,
            start,
            at: SweepPoint {
                x: start.to_vec(),
                step: vec![0.0; start.len()],
                image: model.zero_image(),
            },
            intercept: 0.0,
            entries_read: 0,
        }
    }

    /// The `change` may have digits that the new value has no room for.
    #[inline]
    fn move_to(&mut self, j: usize, to: f64, change: f64) {
        self.at.x[j] = to;
        self.at.step[j] += change;
        self.model
            .push(&self.model.members[j], change, &mut self.at.image);
        let Coupling { across, own } = self.coupling(j);
        self.intercept -= across * change / own;
    }

    /// The members that move by themselves: all but a following intercept.
    fn movers(&self) -> usize {
        self.model.members.len() - usize::from(!self.model.intercept_entries.is_empty())
    }

    #[inline]
    fn coupling(&self, j: usize) -> Coupling {
        let entries = &self.model.intercept_entries;
        match entries.last() {
            Some(&own) => Coupling {
                across: entries[j],
                own,
            },
            None => Coupling {
                across: 0.0,
                own: 1.0,
            },
        }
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
        let singles = (0..self.movers()).filter(|&j| !model.members[j].term.is_grouped());
        let mut swept = sweep(self, singles, model.value);
        for group in groups {
            group.step(self, model.value, &mut swept);
        }
        if let Some(stiff) = stiff {
            swept.gain += self.solve_block(stiff);
        }
        model.count(std::mem::take(&mut self.entries_read));
        swept
    }

    /// Returns the gain.
    fn solve_block(&mut self, block: &MemberBlock<'_>) -> f64 {
        let axes: Vec<Axis> = block.places.iter().map(|&j| self.axis(j)).collect();
        let model = MatrixModel {
            hessian: &block.matrix,
            product: &|z| Some(block.model.times(z)),
            gradient: &Vec::from_iter(axes.iter().map(|axis| axis.slope)),
            w: &Vec::from_iter(axes.iter().map(|axis| axis.x)),
            terms: &Vec::from_iter(axes.iter().map(|axis| axis.term)),
            whole_columns: &block.model.whole_columns(),
            value: self.model.value,
        };
        let step = matrix_step(model, 0.0, &mut None);
        for (&j, at) in block.places.iter().zip(&step.coordinates) {
            if j < self.movers() {
                self.move_to(j, at.to, at.step);
            }
        }
        step.curvature
    }

    /// The model and the penalty, with a following intercept at its best.
    fn value(&self, at: &SweepPoint) -> f64 {
        let model = self.model;
        let members = model
            .members
            .iter()
            .zip(&at.x)
            .map(|(member, &x)| (member.term, x));
        if !members.clone().all(|(term, x)| term.bounds().contains(x)) {
            return f64::INFINITY;
        }
        let linear: f64 = model
            .gradient
            .iter()
            .zip(&at.step)
            .map(|(slope, step)| slope * step)
            .sum();
        let saved_by_intercept = match model.intercept_entries.last() {
            Some(own) => own * self.intercept_move(&at.step).powi(2),
            None => 0.0,
        };
        linear + total(members) + 0.5 * (model.curvature(&at.image) - saved_by_intercept)
    }

    /// The step so far. If it is small enough to end the fit, it is first made exact on the stiff and the unpenalised members.
    fn provable_step(&mut self, stiff: &[usize], target: f64) -> ModelStep {
        let model = self.model;
        let step = self.step();
        if step.curvature > target || step.gap(model.value).evidence == Evidence::Proof {
            return step;
        }
        let must_be_exact =
            |j: &usize| model.members[*j].term.is_unpenalised() || stiff.contains(j);
        let exact: Vec<usize> = (0..model.members.len()).filter(must_be_exact).collect();
        if exact.len() <= LARGEST_MATRIX {
            self.solve_block(&MemberBlock::new(model, exact));
        }
        self.step()
    }

    fn step(&self) -> ModelStep {
        let model = self.model;
        let intercept = self.intercept_move(&self.at.step);
        let mut step = ModelStep {
            coordinates: Vec::with_capacity(model.members.len()),
            curvature: 0.0,
        };
        for (j, member) in model.members.iter().enumerate() {
            let from = self.start[j];
            let (to, change) = if j < self.movers() {
                (self.at.x[j], self.at.step[j])
            } else {
                (from + intercept, intercept)
            };
            let product =
                model.product(member, &self.at.image) + self.coupling(j).across * intercept;
            step.curvature += change * product;
            step.coordinates.push(Coordinate {
                term: member.term,
                from,
                to,
                step: change,
                negative_gradient: -(model.gradient[j] + product),
                curvature: model.diagonal[j],
            });
        }
        step
    }
}
