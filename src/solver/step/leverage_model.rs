//! The subproblem of proximal L-BFGS: a model that is quadratic for most rows, and exact for those of high leverage.
//!
//! Such a row's loss is flat on one side of a kink and steep on the other, so no quadratic describes it, and each Newton
//! step stops at the next kink. On this model those steps cost no pass. If these rows `X` have the weighted slopes `β`, its
//! minimum is at `d = −B⁻¹(g + Xᵀβ)`. So a change in `β` moves their scores by `−Q` times that, where `Q = XB⁻¹Xᵀ`, and what
//! is left to solve is `β = ℓ′(scores)`.

use nalgebra::{DMatrix, DVector};

use super::composite::{Point, dot};
use super::preconditioner::Preconditioner;
use super::secant::SecantPairs;
use crate::kernel::Precision;
use crate::losses::Derivatives;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shard;

/// Each step brings about one more score to its kink.
const STEPS_TO_A_SCORE: usize = 4;
const MORE_STEPS: usize = 50;

/// The multiply-adds of one search, which take a second or two. With more scores on kinks, the model saves no time.
const MOST_WORK: f64 = 5e9;

/// The gain, relative to the objective, of a step that leaves the slopes as exact as a proof needs them.
const SOLVED: f64 = 1e-18;

/// A score whose own curvature is below this share of the quadratic's is not on a kink.
const FLAT: f64 = 1e-3;

/// The share of the slope that a step may leave. A rougher one would miss the kink.
const EXACT: f64 = 0.01;

/// Enough to double a length and then halve a bracket, over all the digits of `f64`.
const TRIALS: usize = 120;

pub(crate) struct LeverageModel<'a> {
    /// Those of high leverage.
    rows: &'a Shard<'a>,
    preconditioner: &'a dyn Preconditioner,
    /// `XM⁻¹Xᵀ`
    base: DMatrix<f64>,
}

impl<'a> LeverageModel<'a> {
    pub fn new(
        rows: &'a Shard<'a>,
        preconditioner: &'a dyn Preconditioner,
        penalty: &Penalty,
    ) -> Self {
        let count = rows.rows() * rows.layout().outputs;
        let mut model = Self {
            rows,
            preconditioner,
            base: DMatrix::zeros(count, count),
        };
        for score in 0..count {
            let unit = DVector::from_fn(count, |n, _| f64::from(n == score));
            let mut row = rows.correlate(unit.as_slice());
            penalty.centre_classes(&mut row);
            let column = model.changes(&preconditioner.solve(row.into()));
            model.base.set_column(score, &column);
        }
        model
    }

    /// `X·v`
    fn changes(&self, v: &DVector<f64>) -> DVector<f64> {
        let outputs = self.rows.layout().outputs;
        self.rows
            .design
            .scores(v.as_slice(), outputs, Precision::Full)
            .into()
    }

    /// The step to the minimum from a point of the other rows' objective. `value` is the whole objective.
    ///
    /// The search is `fresh` if it ignores where these rows are: at a cold start all are on kinks, and few belong there.
    pub fn step(
        &self,
        others: &Point,
        pairs: &SecantPairs,
        fresh: bool,
        value: f64,
    ) -> DVector<f64> {
        let q = pairs.quadratic_form(self.preconditioner, &self.base, |v| self.changes(v));
        let direction = |slopes: &DVector<f64>| {
            let gradient = DVector::from(self.rows.correlate(slopes.as_slice())) + &others.gradient;
            pairs.direction(&gradient, self.preconditioner)
        };
        let present = DVector::from(self.rows.scores(others.w.as_slice()));
        let here = self.loss_at(&present);
        let mut slopes = if fresh {
            DVector::zeros(present.len())
        } else {
            here.slopes.clone().into()
        };
        let mut changes = self.changes(&direction(&slopes));
        let mut scores = &present + &changes;
        if !fresh {
            // Newton's step from the present scores keeps the rows on their kinks.
            here.hessians
                .multiply(0..self.rows.rows(), changes.as_mut_slice());
            let step = self.newton(&q, &here, changes);
            scores -= &q * &step;
            slopes += step;
        }
        direction(&self.solve_slopes(&q, scores, slopes, value))
    }

    /// Damped Newton on `β = ℓ′(scores)`, from some slopes and the scores that they lead to.
    fn solve_slopes(
        &self,
        q: &DMatrix<f64>,
        mut scores: DVector<f64>,
        mut slopes: DVector<f64>,
        value: f64,
    ) -> DVector<f64> {
        let mut work = 0.0;
        for _ in 0..STEPS_TO_A_SCORE * scores.len() + MORE_STEPS {
            let loss = self.loss_at(&scores);
            work += (self.on_kinks(q, &loss).len() as f64).powi(3);
            let residual = DVector::from_column_slice(&loss.slopes) - &slopes;
            let step = self.newton(q, &loss, residual.clone());
            let falls = q * &step;
            let decrement = dot(&falls, &residual);
            if decrement.is_nan() || decrement <= SOLVED * value.abs() || work > MOST_WORK {
                break;
            }
            let slope = |length: f64| {
                let true_slopes = DVector::from(self.loss_at(&(&scores - length * &falls)).slopes);
                dot(&falls, &(&slopes + length * &step - true_slopes))
            };
            let length = bisect(slope, EXACT * decrement);
            if length == 0.0 {
                break;
            }
            scores -= length * falls;
            slopes += length * step;
        }
        slopes
    }

    /// With the rows' weights.
    fn loss_at(&self, scores: &DVector<f64>) -> Derivatives {
        let all = 0..self.rows.rows();
        let mut loss = Derivatives::default();
        self.rows.loss_at(all.clone(), scores.as_slice(), &mut loss);
        self.rows.weigh(all.clone(), &mut loss.slopes);
        self.rows.weigh_hessians(all, &mut loss.hessians);
        loss
    }

    /// The scores whose own curvature counts.
    fn on_kinks(&self, q: &DMatrix<f64>, loss: &Derivatives) -> Vec<usize> {
        (0..self.base.nrows())
            .filter(|&n| loss.hessians.diagonal[n] * q[(n, n)] > FLAT)
            .collect()
    }

    /// `(I + H·Q)⁻¹·residual`, which takes a solve only for the scores that are on kinks.
    fn newton(
        &self,
        q: &DMatrix<f64>,
        loss: &Derivatives,
        mut residual: DVector<f64>,
    ) -> DVector<f64> {
        let curved = self.on_kinks(q, loss);
        if curved.is_empty() {
            return residual;
        }
        let rows = self.rows.rows();
        let size = curved.len();
        // Only the scores of one row are coupled.
        let hessian = DMatrix::from_fn(size, size, |a, b| {
            let row = curved[a] % rows;
            if row == curved[b] % rows {
                loss.hessians.entry(row, curved[a] / rows, curved[b] / rows)
            } else {
                0.0
            }
        });
        let own = residual.select_rows(&curved);
        for &score in &curved {
            residual[score] = 0.0;
        }
        let across = q.select_rows(&curved);
        let matrix = DMatrix::identity(size, size) + &hessian * across.select_columns(&curved);
        if let Some(solved) = matrix.lu().solve(&(own - hessian * (across * &residual))) {
            for (&score, &step) in curved.iter().zip(&solved) {
                residual[score] = step;
            }
        }
        residual
    }
}

/// A length at which a rising `slope` is within `small` of zero, or else the longest one known to be too short.
fn bisect(slope: impl Fn(f64) -> f64, small: f64) -> f64 {
    let mut short = 0.0;
    let mut long = None;
    let mut length = 1.0;
    for _ in 0..TRIALS {
        let slope = slope(length);
        if slope.abs() <= small {
            return length;
        }
        if slope < 0.0 {
            short = length;
        } else {
            long = Some(length);
        }
        length = match long {
            Some(long) => f64::midpoint(long, short),
            None => 2.0 * length,
        };
    }
    short
}
