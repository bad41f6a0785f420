//! What every risk answers: its value, its derivatives and a sample of itself.

use nalgebra::DMatrix;

use super::info::ProblemInfo;
use super::joint::JointRisk;
use super::layout::Layout;
use super::reach::ScoreMoves;
use super::shape::Shape;
use super::shard::{Gather, Shard};
use super::sum::RowSum;
use crate::kernel::{Precision, vector};
use crate::outcomes::{Error, Result, fail};

/// A loss, averaged over some rows. Coefficients are in the centred coordinates of its [`ProblemInfo`] throughout.
pub(crate) trait Risk: Send + Sync {
    fn info(&self) -> &ProblemInfo<'_>;

    fn structure(&self) -> Structure<'_>;

    /// The same risk, estimated from about `share` of the rows: those that matter most to the curvature at `w`, or
    /// without a point, to each class.
    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>>;

    fn shape(&self) -> Shape {
        self.info().shape
    }

    fn layout(&self) -> Layout {
        self.info().layout()
    }
}

/// How a risk is made of its rows. Each kind offers more than what all have in common.
#[derive(Clone, Copy)]
pub(crate) enum Structure<'a> {
    /// Each row has a loss of its own, so any quantity is a sum over shards.
    Sum(&'a dyn RowSum),
    /// Thresholds or strata tie the rows together.
    Joint(&'a JointRisk<'a>),
}

impl dyn Risk + '_ {
    /// The mean loss and its gradient. Either may be infinite or NaN.
    pub fn evaluate(&self, w: &[f64]) -> Result<(f64, Vec<f64>)> {
        match self.structure() {
            Structure::Sum(rows) => rows.evaluate(w),
            Structure::Joint(joint) => Ok(joint.evaluate(w)),
        }
    }

    pub fn hessian(&self, w: &[f64], precision: Precision) -> Result<DMatrix<f64>> {
        match self.structure() {
            Structure::Sum(rows) => rows.hessian(w, precision),
            Structure::Joint(_) => self.hessian_on(w, &Vec::from_iter(0..w.len()), w.len()),
        }
    }

    /// The Hessian's rows for some unknowns, and of those the columns of the `leading` ones.
    pub fn hessian_on(
        &self,
        w: &[f64],
        unknowns: &[usize],
        leading: usize,
    ) -> Result<DMatrix<f64>> {
        self.shape().budget.require_matrix(unknowns.len())?;
        match self.structure() {
            Structure::Sum(rows) => rows.hessian_on(w, unknowns, leading),
            Structure::Joint(joint) => Ok(joint
                .hessian_at(w, unknowns)
                .resize_horizontally(leading, 0.0)),
        }
    }

    pub fn hessian_product(&self, w: &[f64], v: &[f64]) -> Result<Vec<f64>> {
        match self.structure() {
            Structure::Sum(rows) => rows.sum_curvature(0, &|shard| shard.hessian_product(w, v)),
            Structure::Joint(joint) => Ok(joint.hessian_product(w, v)),
        }
    }

    pub fn hessian_diagonal(&self, w: &[f64]) -> Result<Vec<f64>> {
        let (diagonal, _) = self.curvature_moments(w, Gather::Squares)?;
        Ok(diagonal)
    }

    /// Each unknown's `Σ h·x` or `Σ h·x²`, and `Σ h²` over all the scores.
    pub fn curvature_moments(&self, w: &[f64], gather: Gather) -> Result<(Vec<f64>, f64)> {
        match self.structure() {
            Structure::Sum(rows) => rows.curvature_moments(w, gather),
            Structure::Joint(joint) => Ok(joint.curvature_moments(w, gather)),
        }
    }

    /// The mean change in a score along `z`, or `None` if no score changes by more than rounding.
    pub fn reach(&self, z: &[f64]) -> Result<Option<f64>> {
        let moves = match self.structure() {
            Structure::Sum(rows) => {
                ScoreMoves::from_sums(&rows.sum(&|shard| shard.score_moves(z).into_sums())?)
            }
            Structure::Joint(joint) => joint.margin_moves(z),
        };
        Ok(moves.mean(self.shape().rows))
    }

    /// Explains why a gradient or a Hessian's diagonal is not finite.
    pub fn blame(&self, values: &[f64]) -> Error {
        let info = self.info();
        if let Some(shard) = self.given_rows()
            && let Some(error) = info.names.non_finite(&shard.data.design)
        {
            return error;
        }
        let layout = info.layout();
        // An intercept's entry holds no value of a column, so if that overflows, the loss is at fault.
        if let Some(unknown) = values.iter().position(|value| !value.is_finite())
            && let Some(column) = layout.feature(unknown)
            && vector::all_finite(&values[layout.coefficients()..])
        {
            let name = info.names.column(column);
            let error = fail!(
                Numerical,
                "{name}: its values are so large that their products overflow. Rescale it"
            );
            return error.at(None, Some(column));
        }
        fail!(
            Numerical,
            "the loss or its derivatives are not finite at these scores: check the loss, the offsets, the start and the size of the values"
        )
    }
}

/// The way to the services that only some risks offer.
impl dyn Risk + '_ {
    /// For work that takes one row at a time.
    pub fn summed(&self) -> Result<&dyn RowSum> {
        match self.structure() {
            Structure::Sum(rows) => Ok(rows),
            Structure::Joint(_) => Err(fail!(
                Unsupported,
                "this takes one row at a time, but an ordinal or conditional model ties its rows together"
            )),
        }
    }

    /// All the rows as one shard, if they are in memory and each has a loss of its own.
    pub fn in_memory(&self) -> Option<&Shard<'_>> {
        match self.structure() {
            Structure::Sum(rows) => rows.as_shard(),
            Structure::Joint(_) => None,
        }
    }

    pub fn joint(&self) -> Option<&JointRisk<'_>> {
        match self.structure() {
            Structure::Sum(_) => None,
            Structure::Joint(joint) => Some(joint),
        }
    }

    /// The user's rows, if they are at hand. A joint risk's have another loss.
    pub fn given_rows(&self) -> Option<&Shard<'_>> {
        match self.structure() {
            Structure::Sum(rows) => rows.as_shard(),
            Structure::Joint(joint) => Some(&joint.given),
        }
    }
}
