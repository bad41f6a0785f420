//! A model of the objective that is L-BFGS's quadratic for most rows, and exact for the wild ones.
//!
//! A wild row's loss is flat on one side of a thin edge and steep on the other, so no quadratic describes it, and each
//! Newton step stops at the next edge. On this model those steps cost no pass. If the wild rows `X` have the weighted
//! slopes `β`, its minimum is at `d = −B⁻¹(g + Xᵀβ)`. So a change in `β` moves their scores by `−Q` times that, where
//! `Q = XB⁻¹Xᵀ`, and what is left to solve is `β = ℓ′(scores)`.

use nalgebra::{DMatrix, DVector};

use super::composite::{Point, dot};
use super::preconditioner::Preconditioner;
use super::secant::SecantPairs;
use crate::kernel::Precision;
use crate::losses::Derivatives;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shard;

/// Each step brings about one more score to its edge.
const STEPS_TO_A_SCORE: usize = 4;
const MORE_STEPS: usize = 50;

/// The multiply-adds of one search, which take a second or two. With more scores on edges, the model saves no time.
const MOST_WORK: f64 = 5e9;

/// The gain, relative to the objective, of a step that leaves the slopes as exact as a proof needs them.
const SOLVED: f64 = 1e-18;

/// A score whose own curvature is below this share of the quadratic's is not on an edge.
const FLAT: f64 = 1e-3;

/// The share of the slope that a step may leave. A rougher one would miss the edge.
const EXACT: f64 = 0.01;

/// Enough to double a length and then halve a bracket, over all the digits of `f64`.
const TRIALS: usize = 120;

pub(crate) struct WildModel<'a> {
    wild: &'a Shard<'a>,
    preconditioner: &'a dyn Preconditioner,
    /// `XM⁻¹Xᵀ`
    base: DMatrix<f64>,
}

impl<'a> WildModel<'a> {
    pub fn new(
        wild: &'a Shard<'a>,
        preconditioner: &'a dyn Preconditioner,
        penalty: &Penalty,
    ) -> Self {
        let count = wild.rows() * wild.layout().outputs;
        let mut model = Self {
            wild,
            preconditioner,
            base: DMatrix::zeros(count, count),
        };
        for score in 0..count {
            let mut row =
                wild.correlate(DVector::from_fn(count, |n, _| f64::from(n == score)).as_slice());
            penalty.centre_classes(&mut row);
            model
                .base
                .set_column(score, &model.changes(&preconditioner.solve(row.into())));
        }
        model
    }

    /// `X·v`
    fn changes(&self, v: &DVector<f64>) -> DVector<f64> {
        self.wild
            .design
            .scores(v.as_slice(), self.wild.layout().outputs, Precision::Full)
            .into()
    }

    /// The step to the minimum from a point of the `tame` rows' objective.
    ///
    /// The search is `fresh` if it ignores where the wild rows are: at a cold start all are on edges, and few belong there.
    pub fn step(&self, tame: &Point, pairs: &SecantPairs, fresh: bool, value: f64) -> DVector<f64> {
        let q = pairs.quadratic_form(self.preconditioner, &self.base, |v| self.changes(v));
        let direction = |slopes: &DVector<f64>| {
            pairs.direction(
                &(DVector::from(self.wild.correlate(slopes.as_slice())) + &tame.gradient),
                self.preconditioner,
            )
        };
        let present = DVector::from(self.wild.scores(tame.w.as_slice()));
        let here = self.loss_at(&present);
        let mut slopes = if fresh {
            DVector::zeros(present.len())
        } else {
            here.slopes.clone().into()
        };
        let mut changes = self.changes(&direction(&slopes));
        let mut scores = &present + &changes;
        if !fresh {
            // Newton's step from the present scores keeps the rows on their edges.
            here.hessians
                .multiply(0..self.wild.rows(), changes.as_mut_slice());
            let step = self.newton(&q, &here, changes);
            (scores, slopes) = (scores - &q * &step, slopes + step);
        }
        let mut work = 0.0;
        for _ in 0..STEPS_TO_A_SCORE * scores.len() + MORE_STEPS {
            let loss = self.loss_at(&scores);
            work += (self.edges(&q, &loss).len() as f64).powi(3);
            let residual = DVector::from_column_slice(&loss.slopes) - &slopes;
            let step = self.newton(&q, &loss, residual.clone());
            let falls = &q * &step;
            let decrement = dot(&falls, &residual);
            if decrement.is_nan() || decrement <= SOLVED * value.abs() || work > MOST_WORK {
                break;
            }
            let slope = |t: f64| {
                dot(
                    &falls,
                    &(&slopes + t * &step
                        - DVector::from(self.loss_at(&(&scores - t * &falls)).slopes)),
                )
            };
            let length = bisect(slope, EXACT * decrement);
            if length == 0.0 {
                break;
            }
            (scores, slopes) = (scores - length * falls, slopes + length * step);
        }
        direction(&slopes)
    }

    /// With the rows' weights.
    fn loss_at(&self, scores: &DVector<f64>) -> Derivatives {
        let (rows, mut loss) = (0..self.wild.rows(), Derivatives::default());
        self.wild
            .loss_at(rows.clone(), scores.as_slice(), &mut loss);
        self.wild.weigh(rows.clone(), &mut loss.slopes);
        self.wild.weigh_hessians(rows, &mut loss.hessians);
        loss
    }

    fn edges(&self, q: &DMatrix<f64>, loss: &Derivatives) -> Vec<usize> {
        (0..self.base.nrows())
            .filter(|&n| loss.hessians.diagonal[n] * q[(n, n)] > FLAT)
            .collect()
    }

    /// `(I + H·Q)⁻¹·residual`, which takes a solve only for the scores that are on edges.
    fn newton(
        &self,
        q: &DMatrix<f64>,
        loss: &Derivatives,
        mut residual: DVector<f64>,
    ) -> DVector<f64> {
        let rows = self.wild.rows();
        let edges = self.edges(q, loss);
        if edges.is_empty() {
            return residual;
        }
        let hessian = DMatrix::from_fn(edges.len(), edges.len(), |a, b| {
            match (edges[a] % rows, edges[b] % rows) {
                (row, other) if row == other => {
                    loss.hessians.entry(row, edges[a] / rows, edges[b] / rows)
                }
                _ => 0.0,
            }
        });
        let own = residual.select_rows(&edges);
        edges.iter().for_each(|&n| residual[n] = 0.0);
        let across = q.select_rows(&edges);
        let matrix =
            DMatrix::identity(edges.len(), edges.len()) + &hessian * across.select_columns(&edges);
        let solved = matrix.lu().solve(&(own - hessian * (across * &residual)));
        edges
            .iter()
            .zip(solved.iter().flatten())
            .for_each(|(&n, &step)| residual[n] = step);
        residual
    }
}

/// A length at which a rising `slope` is within `small` of zero, or else the longest one known to be too short.
fn bisect(slope: impl Fn(f64) -> f64, small: f64) -> f64 {
    let (mut short, mut long, mut length) = (0.0, None, 1.0);
    for _ in 0..TRIALS {
        match slope(length) {
            slope if slope.abs() <= small => return length,
            slope if slope < 0.0 => short = length,
            _ => long = Some(length),
        }
        length = long.map_or(2.0 * length, |long: f64| long.midpoint(short));
    }
    short
}
