//! Proximal Newton with the Hessian as a matrix, which is kept for as long as its steps converge quickly.
//!
//! Along a path the curvature changes slowly, so one matrix and one factor serve many penalties. A point then costs one or
//! two passes, of which the last is also its proof (`certify/arrival.rs`).

use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};

use super::free_factor::FreeFactor;
use super::matrix_model::MatrixModel;
use super::matrix_step::matrix_step;
use super::model_step::ModelStep;
use super::trail::Trail;
use crate::kernel::{combination, parallel, vector, zeros};
use crate::outcomes::Result;
use crate::solver::certify::{
    Arrival, Coordinate, Departure, Evidence, Excess, Fading, Findings, GRADIENT_ROUNDING, Goal,
    ImplicitDual, Origin, Prediction, Wanted, duality_gap,
};
use crate::solver::risk::Risk;
use crate::solver::step::{Composite, HALVE, Point, backtrack};

/// The steps that a fresh matrix still needs, on top of its own price.
const STEPS_WHEN_FRESH: f64 = 2.0;

/// Stands for the `dᵀHd` of the step to a forecast, whose pace says nothing.
const FORECAST: f64 = f64::INFINITY;

/// A forecast that needs a further step counts as this many passes, since those after it mostly will too.
const MISSED_FORECAST: f64 = 2.0;

/// About the gap that a step with a fresh matrix leaves, against its own `dᵀHd`.
const GAP_WHEN_FRESH: f64 = 1e-3;

/// A pass that can prove costs half as much again as a plain one. It is taken if it should come this near the target.
const NEAR_ENOUGH: f64 = 10.0;

pub(crate) struct KeptHessian {
    /// The function's unknowns that may move, in rising order. The others are zero.
    members: Vec<usize>,
    matrix: DMatrix<f64>,
    /// The point at which the matrix was formed.
    anchor: Vec<f64>,
    factor: Option<FreeFactor>,
    /// The passes that a new matrix costs, and those that the age of this one may have cost so far.
    price: f64,
    spent: f64,
    is_due: bool,
    /// The last step's `dᵀHd`, within one solve.
    last_curvature: Option<f64>,
    /// The gap that the last proof found, against its step's `dᵀHd`.
    gap_ratio: f64,
}

pub(crate) struct ProximalStep {
    step: ModelStep,
    /// What it would gain if the loss were linear.
    pub predicted: f64,
    /// Whether its matrix was formed at its own start, and whether from a sample.
    is_fresh: bool,
    is_sampled: bool,
}

/// Where a step has led.
pub(crate) struct Reached {
    pub point: Point,
    /// The gap there, if it was measured.
    pub excess: Option<Excess>,
    /// As in an [`Arrival`].
    pub slopes: Vec<f64>,
    pub dual: Vec<f64>,
}

impl Reached {
    pub fn unproved(point: Point) -> Self {
        Self {
            point,
            excess: None,
            slopes: Vec::new(),
            dual: Vec::new(),
        }
    }

    /// Whether its gap ends the solve on a set, after some `steps`. One that does not is dropped.
    pub fn ends_solve(&mut self, goal: Goal<'_>, steps: usize) -> bool {
        // A small step that proves nothing is followed by one more, which may.
        let target = goal.target(self.point.value);
        self.excess.take_if(|gap| {
            gap.value > target || (gap.evidence == Evidence::PartialStep && steps <= 1)
        });
        self.excess.is_some()
    }
}

impl KeptHessian {
    /// A matrix costs some passes. At a `price` of 0, each step gets a new one.
    pub fn new(members: Vec<usize>, price: f64) -> Self {
        Self {
            price,
            members,
            matrix: DMatrix::zeros(0, 0),
            anchor: Vec::new(),
            factor: None,
            spent: 0.0,
            is_due: true,
            last_curvature: None,
            gap_ratio: GAP_WHEN_FRESH,
        }
    }

    /// The places of the members that the matrix's anchor needs.
    pub fn anchored(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&n| !self.is_due && self.anchor[self.members[n]] != 0.0)
    }

    /// Goes over to other `members` of a risk on the same rows. Each has its `earlier` place, unless it is new, and none
    /// that is [`anchored`](Self::anchored) may go. Only the new ones' part of the matrix is formed.
    pub fn follow(
        self,
        risk: &dyn Risk,
        members: Vec<usize>,
        earlier: &[Option<usize>],
        price: f64,
    ) -> Result<Self> {
        let (size, mut order) = (members.len(), Vec::from_iter(0..members.len()));
        order.sort_by_key(|&n| earlier[n].is_some());
        let new = order.partition_point(|&n| earlier[n].is_none());
        let known = ((size - new) as f64 / size as f64).powi(2);
        // The part that is known is worth keeping if it would cost more to form than its age has.
        if self.is_due || self.spent >= known * price {
            return Ok(Self::new(members, price));
        }
        let (mut anchor, mut places) = (
            vec![0.0; risk.layout().unknowns()],
            vec![None; self.members.len()],
        );
        for (n, old) in earlier
            .iter()
            .enumerate()
            .filter_map(|(n, old)| Some((n, (*old)?)))
        {
            (anchor[members[n]], places[old]) = (self.anchor[self.members[old]], Some(n));
        }
        let added = risk.hessian_on(
            &anchor,
            &Vec::from_iter(order.iter().map(|&n| members[n])),
            new,
        )?;
        if !vector::all_finite(added.as_slice()) {
            return Ok(Self::new(members, price));
        }
        let mut ranks = vec![0; size];
        order
            .iter()
            .enumerate()
            .for_each(|(rank, &n)| ranks[n] = rank);
        let entry = |i: usize, j: usize| match (earlier[i], earlier[j]) {
            (Some(i), Some(j)) => self.matrix[(i, j)],
            (_, None) => added[(ranks[i], ranks[j])],
            (None, _) => added[(ranks[j], ranks[i])],
        };
        let mut matrix = DMatrix::from_vec(size, size, zeros(size * size));
        parallel::fill(
            matrix.as_mut_slice(),
            size,
            parallel::parts(8 * size * size, 0),
            &|columns, out| {
                for (j, column) in columns.zip(out.chunks_exact_mut(size)) {
                    column
                        .iter_mut()
                        .enumerate()
                        .for_each(|(i, to)| *to = entry(i, j));
                }
            },
        );
        Ok(Self {
            members,
            matrix,
            anchor,
            factor: self.factor.and_then(|factor| factor.renumbered(&places)),
            price,
            ..self
        })
    }

    /// Starts on another penalty, at the point that a `trail` predicts if that is finite. It takes one pass.
    pub fn restart(
        &mut self,
        function: &Composite<'_>,
        trail: &Trail,
        goal: Goal<'_>,
        wanted: Wanted,
    ) -> Result<Option<Reached>> {
        self.last_curvature = None;
        let (Some(forecast), Some(risk)) = (trail.forecast(&function.penalty), function.risk())
        else {
            return Ok(None);
        };
        let (start, value) = (
            self.of_members(&forecast.start(&function.penalty)),
            forecast.last.loss + function.penalty.value(&forecast.last.w),
        );
        if self.is_due || self.spent >= self.price {
            self.renew(
                function,
                None,
                &self.spread(&start, risk.layout().unknowns()).into(),
            )?;
        }
        // The model is that at the forecast, though it is solved from the start.
        let (mut moves, mut gradient) = (start.clone(), self.of_members(&forecast.gradient));
        vector::axpy(-1.0, &self.of_members(&forecast.w), &mut moves);
        let moved = vector::non_zeros(&moves);
        vector::axpy(
            1.0,
            &combination(
                &self.matrix,
                &moved,
                &Vec::from_iter(moved.iter().map(|&n| moves[n])),
            ),
            &mut gradient,
        );
        let step = self.minimize(
            function,
            Some(risk),
            [&start, &gradient],
            value,
            goal.target(value),
        )?;
        let is_exact = self.multiplies_exactly(&moves, value)
            && self.multiplies_exactly(&step.direction(), value);
        vector::axpy(1.0, &step.direction(), &mut moves);

        let [to, moves] = [step.point(1.0), moves].map(|own| self.spread(&own, self.anchor.len()));
        let origin = Origin::Blend {
            parts: &forecast.parts,
            to: &to,
        };
        let arrival = Arrival::new(
            risk,
            Departure {
                origin,
                step: &moves,
                anchor: &self.anchor,
            },
            wanted,
        )?;
        let reached = reached(
            function,
            to.into(),
            &step,
            Arrival {
                loss_gap: arrival.loss_gap.filter(|_| is_exact),
                ..arrival
            },
        );
        self.last_curvature = Some(FORECAST);
        // The last solution is a surer start than a point that is no lower.
        let is_lower = reached.point.height() <= value;
        Ok((is_lower
            || reached
                .excess
                .is_some_and(|excess| goal.is_met(excess, reached.point.value)))
        .then_some(reached))
    }

    /// The step from a point. The matrix is formed anew if that is due, or if there is a `sample` to form it from.
    pub fn step(
        &mut self,
        function: &Composite<'_>,
        sample: Option<&dyn Risk>,
        here: &Point,
        goal: Goal<'_>,
    ) -> Result<ProximalStep> {
        let is_fresh = self.is_due || sample.is_some();
        let is_sampled = is_fresh && self.renew(function, sample, &here.w)?;
        let rows = sample.filter(|_| is_sampled).or(function.risk());
        let [w, gradient] =
            [here.w.as_slice(), &function.loss_gradient(here)].map(|all| self.of_members(all));
        let step = self.minimize(
            function,
            rows,
            [&w, &gradient],
            here.value,
            goal.target(here.value),
        )?;
        self.is_due =
            self.has_aged(step.curvature, goal.target(here.value), is_fresh) || is_sampled;
        Ok(ProximalStep {
            predicted: step.predicted_decrease(&gradient),
            step,
            is_fresh,
            is_sampled,
        })
    }

    /// The model's minimum, from the members' values and slopes. `rows` are those that the matrix was formed from.
    fn minimize(
        &mut self,
        function: &Composite<'_>,
        rows: Option<&dyn Risk>,
        [w, gradient]: [&[f64]; 2],
        value: f64,
        target: f64,
    ) -> Result<ModelStep> {
        let (mut factor, failure) = (self.factor.take(), OnceLock::new());
        let product = |z: &[f64]| {
            let rows = rows.filter(|_| failure.get().is_none())?;
            let product = rows.hessian_product(&self.anchor, &self.spread(z, self.anchor.len()));
            product
                .map(|product| self.of_members(&product))
                .map_err(|error| failure.set(error))
                .ok()
        };
        let terms = &Vec::from_iter(
            self.members
                .iter()
                .map(|&unknown| function.penalty.term(unknown)),
        );
        let mut whole_columns = function
            .penalty
            .layout
            .whole_columns(self.members.iter().copied());
        whole_columns
            .retain(|column| !(terms[column.start].is_grouped() && terms[column.start].l1 > 0.0));
        let model = MatrixModel {
            hessian: &self.matrix,
            product: &product,
            gradient,
            w,
            terms,
            whole_columns: &whole_columns,
            value,
        };
        let step = matrix_step(model, target, &mut factor);
        self.factor = factor;
        failure.into_inner().map_or(Ok(step), Err)
    }

    /// Returns whether the sample served.
    fn renew(
        &mut self,
        function: &Composite<'_>,
        sample: Option<&dyn Risk>,
        w: &DVector<f64>,
    ) -> Result<bool> {
        // The old matrix and its factor go first, to make room.
        *self = Self::new(std::mem::take(&mut self.members), self.price);
        self.anchor = w.as_slice().to_vec();
        let sampled = sample
            .map(|sample| sample.hessian_on(&self.anchor, &self.members, self.members.len()))
            .transpose()?;
        let sampled = sampled.filter(|hessian| vector::all_finite(hessian.as_slice()));
        let is_sampled = sampled.is_some();
        self.matrix = sampled.map_or_else(|| function.smooth_hessian_on(w, &self.members), Ok)?;
        self.is_due = false;
        Ok(is_sampled)
    }

    /// Whether a new matrix would cost less than the steps that this one has needed, and at its pace still will.
    fn has_aged(&mut self, curvature: f64, target: f64, is_fresh: bool) -> bool {
        let last = self.last_curvature.replace(curvature).filter(|_| !is_fresh);
        self.spent += last.map_or(0.0, |last| {
            if last == FORECAST {
                MISSED_FORECAST
            } else {
                1.0
            }
        });
        // Without progress, this is negative or NaN, and so within no range.
        let remaining = |last: f64| {
            (curvature * self.gap_ratio.max(1.0) / target).ln().max(1.0) / (last / curvature).ln()
        };
        let is_quick =
            |last| (0.0..STEPS_WHEN_FRESH + self.price - self.spent).contains(&remaining(last));
        self.spent >= self.price || !last.is_none_or(is_quick)
    }

    /// What a step with a fresh matrix shows of the point that it starts from.
    pub fn findings(
        &self,
        function: &Composite<'_>,
        sample: Option<&dyn Risk>,
        here: &Point,
        &ProximalStep {
            ref step,
            is_fresh,
            is_sampled,
            ..
        }: &ProximalStep,
        goal: Goal<'_>,
    ) -> Result<Findings> {
        if !(is_fresh && goal.is_near(step.curvature, here.value)) {
            return Ok(Findings::default());
        }
        let rows = sample.filter(|_| is_sampled).or(function.risk());
        let prediction = match rows {
            Some(rows) => Prediction::new(
                rows,
                here.w.as_slice(),
                &self.spread(&step.direction(), here.w.len()),
            )?,
            None => Some(Prediction {
                product: DVector::zeros(here.w.len()),
                loss_gap: 0.0,
            }),
        };
        let Some(Prediction { product, loss_gap }) = prediction else {
            return Ok(Findings {
                fading: if is_sampled {
                    Fading::No
                } else {
                    Fading::Suspected
                },
                ..Findings::default()
            });
        };
        let others =
            (0..here.w.len()).filter(|unknown| self.members.binary_search(unknown).is_err());
        let at_rest = others.map(|j| {
            Coordinate::at_rest(function.penalty.term(j), 0.0, here.gradient[j] + product[j])
        });
        let coordinates: Vec<_> = step.coordinates.iter().copied().chain(at_rest).collect();
        let excess = duality_gap(
            here.value,
            loss_gap.max(step.curvature),
            f64::INFINITY,
            &coordinates,
        );
        Ok(Findings::of(Some(Excess {
            evidence: excess.evidence.min(Evidence::best_for(rows)),
            ..excess
        })))
    }

    /// A lower point along a step. `None` if even a fresh matrix finds none.
    ///
    /// If a `proof` is asked for and the point may be within the goal, it comes with its gap and what else is wanted.
    pub fn search(
        &mut self,
        function: &Composite<'_>,
        here: &Reached,
        &ProximalStep {
            ref step,
            predicted,
            is_fresh,
            is_sampled,
        }: &ProximalStep,
        goal: Goal<'_>,
        proof: Option<Wanted>,
    ) -> Result<Option<Reached>> {
        let (Point { w: from, value, .. }, known) = (&here.point, [(1.0, &here.slopes[..])]);
        let may_end =
            !is_sampled && step.curvature * self.gap_ratio <= NEAR_ENOUGH * goal.target(*value);
        let lower = backtrack(*value, predicted, step.rounding(*value), HALVE, |length| {
            self.is_due |= length < 1.0;
            let to = self.spread(&step.point(length), from.len());
            let Some((risk, wanted)) = function
                .risk()
                .zip(proof)
                .filter(|_| may_end && length == 1.0)
            else {
                let point = function.point(to.into())?;
                return Ok((point.height(), Reached::unproved(point)));
            };
            let origin = if here.slopes.is_empty() {
                Origin::Point(from.as_slice())
            } else {
                Origin::Blend {
                    parts: &known,
                    to: &to,
                }
            };
            let departure = Departure {
                origin,
                step: &self.spread(&step.direction(), from.len()),
                anchor: &self.anchor,
            };
            let arrival = Arrival::new(risk, departure, wanted)?;
            match arrival.loss_gap {
                Some(gap) if step.curvature > 0.0 => {
                    self.gap_ratio = (gap / step.curvature).max(GAP_WHEN_FRESH)
                }
                gap => self.is_due |= gap.is_none(),
            }
            // A step within the target has gone through the data wherever the matrix is too coarse for it.
            let is_exact = step.curvature <= goal.target(*value)
                || self.multiplies_exactly(&step.direction(), *value);
            let reached = reached(
                function,
                to.into(),
                step,
                Arrival {
                    loss_gap: arrival.loss_gap.filter(|_| is_exact),
                    ..arrival
                },
            );
            Ok((reached.point.height(), reached))
        })?;
        Ok(lower
            .or_else(|| (is_sampled || !is_fresh).then(|| Reached::unproved(here.point.clone()))))
    }

    /// The dual point that proves the end of a whole step `from` a point.
    pub fn dual(&self, from: &Point, step: &ProximalStep) -> ImplicitDual {
        let step = self.spread(&step.step.direction(), from.w.len());
        ImplicitDual {
            at: from.w.as_slice().to_vec(),
            step,
            anchor: self.anchor.clone(),
        }
    }

    /// Whether the matrix times a step has no more rounding than a proof allows a gradient. It has where large columns cancel.
    fn multiplies_exactly(&self, step: &[f64], value: f64) -> bool {
        let terms: f64 = step
            .iter()
            .enumerate()
            .map(|(n, step)| step.abs() * self.matrix[(n, n)].sqrt())
            .sum();
        f64::EPSILON * terms <= GRADIENT_ROUNDING * value.abs().sqrt()
    }

    fn of_members(&self, all: &[f64]) -> Vec<f64> {
        self.members.iter().map(|&unknown| all[unknown]).collect()
    }

    fn spread(&self, own: &[f64], unknowns: usize) -> Vec<f64> {
        super::narrow::spread(unknowns, &self.members, own)
    }
}

/// The end `w` of a step, with the penalty's part in its value and its gap.
fn reached(
    function: &Composite<'_>,
    w: DVector<f64>,
    step: &ModelStep,
    arrival: Arrival,
) -> Reached {
    let Arrival {
        value,
        gradient,
        loss_gap,
        slopes,
        dual,
    } = arrival;
    let (value, gradient) = function.with_penalty(&w, (value, gradient));
    let excess = loss_gap.map(|loss_gap| step.gap_on_arrival(value, loss_gap));
    let excess = excess.map(|excess| Excess {
        evidence: excess.evidence.min(Evidence::best_for(function.risk())),
        ..excess
    });
    Reached {
        point: Point { w, value, gradient },
        excess,
        slopes,
        dual,
    }
}
