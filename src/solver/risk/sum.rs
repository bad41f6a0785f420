//! A risk is a sum over shards, so memory, a spool and a cluster share every formula.

use nalgebra::DMatrix;

use super::info::ProblemInfo;
use super::joint::JointRisk;
use super::layout::Layout;
use super::shape::{COPIED_ENTRY, Shape};
use super::shard::{Gather, Shard};
use super::triangle::{pack, unpack};
use crate::kernel::{Design, Precision, vector};
use crate::outcomes::{Result, fail};

/// A function of a shard's rows. Its results add up across shards.
pub(crate) type Summand<'a> = &'a (dyn Fn(&Shard<'_>) -> Vec<f64> + Sync);

pub(crate) trait Risk: Send + Sync {
    fn info(&self) -> &ProblemInfo<'_>;

    fn shape(&self) -> Shape {
        self.info().shape
    }

    fn layout(&self) -> Layout {
        self.info().layout()
    }

    /// Adds a term over all shards.
    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>>;

    /// All the rows as one shard, if they are in memory.
    fn in_memory(&self) -> Option<&Shard<'_>>;

    /// Such a risk has no sum and no sample. Whatever would take one asks it instead.
    fn joint(&self) -> Option<&JointRisk<'_>> {
        None
    }

    /// The same risk, estimated from about `share` of the rows: those that matter most to the curvature at `w`, or
    /// without a point, to each class.
    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>>;

    /// The risk of one in each `stride` of the shards, if leaving the others unread saves time.
    fn skim(&self, _stride: usize) -> Result<Option<Box<dyn Risk + '_>>> {
        Ok(None)
    }

    /// The risk on a copy of some columns, given in rising order.
    fn on_columns(&self, _: &[usize]) -> Result<Box<dyn Risk + '_>> {
        Err(fail!(
            Unsupported,
            "the columns of this model cannot be copied out"
        ))
    }
}

/// Coefficients are in the outline's centred coordinates throughout.
impl dyn Risk + '_ {
    /// The mean loss and its gradient. Either may be infinite or NaN.
    pub fn evaluate(&self, w: &[f64]) -> Result<(f64, Vec<f64>)> {
        if let Some(joint) = self.joint() {
            return Ok(joint.evaluate(w));
        }
        let mut gradient = self.sum(&|shard| shard.evaluate(w))?;
        Ok((gradient.pop().unwrap_or(f64::NAN), gradient))
    }

    /// The same with the gradient's entries at some `places` alone, which are all that workers then exchange.
    pub fn evaluate_on(&self, w: &[f64], places: &[usize]) -> Result<(f64, Vec<f64>)> {
        let mut gradient = self.sum(&|shard| {
            let all = shard.evaluate(w);
            places
                .iter()
                .chain([&w.len()])
                .map(|&place| all[place])
                .collect()
        })?;
        Ok((gradient.pop().unwrap_or(f64::NAN), gradient))
    }

    /// The user's rows, if they are at hand. A joint risk's have another loss.
    pub fn given_rows(&self) -> Option<&Shard<'_>> {
        self.joint()
            .map_or(self.in_memory(), |joint| Some(&joint.given))
    }

    /// Adds a term that needs the rows' Hessians, and `extra` bytes for each row.
    pub fn sum_curvature(&self, extra: usize, term: Summand<'_>) -> Result<Vec<f64>> {
        self.sum(&|shard| shard.in_pieces(extra, term))
    }

    pub fn hessian(&self, w: &[f64], precision: Precision) -> Result<DMatrix<f64>> {
        if self.joint().is_some() {
            return self.hessian_on(w, &Vec::from_iter(0..w.len()), w.len());
        }
        self.matrix(w.len(), &|shard| {
            shard
                .hessian(&shard.row_hessians(w), &shard.design, precision)
                .data
                .into()
        })
    }

    /// The Hessian's rows for some unknowns, and of those the columns of the `leading` ones.
    pub fn hessian_on(
        &self,
        w: &[f64],
        unknowns: &[usize],
        leading: usize,
    ) -> Result<DMatrix<f64>> {
        if let Some(joint) = self.joint() {
            self.shape().budget.require_matrix(unknowns.len())?;
            return Ok(joint
                .hessian_at(w, unknowns)
                .resize_horizontally(leading, 0.0));
        }
        if leading == w.len() && unknowns.is_sorted() {
            return self.hessian(w, Precision::Full);
        }
        self.shape().budget.require_matrix(unknowns.len())?;
        let term = |shard: &Shard<'_>| shard.hessian_on(w, unknowns, leading).data.into();
        if leading == unknowns.len() {
            return self.symmetric(leading, 0, &term);
        }
        Ok(DMatrix::from_vec(
            unknowns.len(),
            leading,
            self.sum_curvature(0, &term)?,
        ))
    }

    /// One matrix for all classes, which stands in for the Hessian of a softmax with too many unknowns.
    pub fn pooled_hessian(&self, w: &[f64], precision: Precision) -> Result<DMatrix<f64>> {
        self.matrix(self.layout().columns(), &|shard| {
            shard.pooled_hessian(w, precision).data.into()
        })
    }

    /// The sum of the curvatures that go into [`pooled_hessian`](Self::pooled_hessian).
    pub fn pooled_curvature(&self, w: &[f64]) -> Result<f64> {
        Ok(self.sum_curvature(0, &|shard| vec![shard.pooled_curvature(w)])?[0])
    }

    /// Each output's own block of the Hessian, one after the other, from about `wanted` rows each.
    ///
    /// The blocks are of the design that `narrow` makes of a shard's, which takes some `bytes` for each row.
    pub fn output_hessians(
        &self,
        w: &[f64],
        wanted: f64,
        bytes: usize,
        narrow: &(dyn Fn(&Design<'_>) -> Design<'static> + Sync),
    ) -> Result<Vec<f64>> {
        self.sum_curvature(bytes, &|shard| {
            shard.info.rows_read.add(shard.rows());
            shard.output_hessians(
                w,
                &narrow(&shard.design),
                wanted * shard.rows() as f64 / self.shape().rows as f64,
            )
        })
    }

    /// The Hessian of the intercepts alone.
    pub fn intercept_hessian(&self, w: &[f64]) -> Result<DMatrix<f64>> {
        self.matrix(self.layout().outputs, &|shard| {
            shard
                .row_hessians(w)
                .total(self.layout().outputs)
                .data
                .into()
        })
    }

    /// A symmetric one. The term may keep the rows' Hessians, and a copy of fewer columns than the risk has.
    pub fn matrix(&self, size: usize, term: Summand<'_>) -> Result<DMatrix<f64>> {
        let Shape {
            layout,
            row_length,
            budget,
            ..
        } = self.shape();
        budget.require_matrix(size)?;
        let copied = if size < layout.columns() {
            (size / layout.outputs).min(row_length)
        } else {
            0
        };
        self.symmetric(size, COPIED_ENTRY * copied, term)
    }

    fn symmetric(&self, size: usize, extra: usize, term: Summand<'_>) -> Result<DMatrix<f64>> {
        Ok(match self.shape().in_memory {
            true => DMatrix::from_vec(size, size, self.sum_curvature(extra, term)?),
            false => unpack(
                size,
                &self.sum_curvature(extra, &|shard| pack(&term(shard)))?,
            ),
        })
    }

    pub fn hessian_product(&self, w: &[f64], v: &[f64]) -> Result<Vec<f64>> {
        if let Some(joint) = self.joint() {
            return Ok(joint.hessian_product(w, v));
        }
        self.sum_curvature(0, &|shard| shard.hessian_product(w, v))
    }

    pub fn hessian_diagonal(&self, w: &[f64]) -> Result<Vec<f64>> {
        Ok(self.curvature_moments(w, Gather::Squares)?.0)
    }

    /// Each unknown's `Σ h·x` or `Σ h·x²`, and `Σ h²` over all the scores.
    pub fn curvature_moments(&self, w: &[f64], gather: Gather) -> Result<(Vec<f64>, f64)> {
        if let Some(joint) = self.joint() {
            return Ok(joint.curvature_moments(w, gather));
        }
        let mut moments = self.sum_curvature(0, &|shard| shard.gather_curvature(w, gather))?;
        let squares = moments.pop().unwrap_or(f64::NAN);
        Ok((moments, squares))
    }

    /// The mean change in a score along `z`, or `None` if no score changes by more than rounding.
    pub fn reach(&self, z: &[f64]) -> Result<Option<f64>> {
        let sums = self.joint().map_or_else(
            || self.sum(&|shard| shard.reach(z)),
            |joint| Ok(joint.reach(z)),
        )?;
        let (moves, beyond, excess, noisy_rows) = (sums[0], sums[1], sums[2].sqrt(), sums[3]);
        // The error in `z` also reaches rows whose own values are next to zero, so a typical row's rounding is allowed for
        // as well. That is the geometric mean, which a few huge rows do not move.
        let allowed = noisy_rows.sqrt() * (sums[4] / noisy_rows).exp();
        let is_rounding = beyond == 0.0 || (excess > 0.0 && excess <= allowed);
        Ok((!is_rounding).then(|| moves / self.shape().rows as f64))
    }

    /// Explains why a gradient or a Hessian's diagonal is not finite.
    pub fn blame(&self, values: &[f64]) -> crate::outcomes::Error {
        let info = self.info();
        if let Some(error) = self
            .given_rows()
            .and_then(|shard| info.names.non_finite(&shard.data.design))
        {
            return error;
        }
        let layout = info.layout();
        let column = values
            .iter()
            .position(|value| !value.is_finite())
            .and_then(|unknown| layout.feature(unknown));
        match column.filter(|_| vector::all_finite(&values[layout.coefficients()..])) {
            Some(column) => {
                let name = info.names.column(column);
                fail!(
                    Numerical,
                    "{name}: its values are so large that their products overflow. Rescale it"
                )
                .at(None, Some(column))
            }
            None => fail!(
                Numerical,
                "the loss or its derivatives are not finite at these scores: check the loss, the offsets, the start and the size of the values"
            ),
        }
    }
}

impl Risk for Shard<'_> {
    fn info(&self) -> &ProblemInfo<'_> {
        &self.info
    }

    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>> {
        Ok(term(self))
    }

    fn in_memory(&self) -> Option<&Shard<'_>> {
        Some(self)
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        Ok(Box::new(self.draw(share, w)))
    }

    fn on_columns(&self, columns: &[usize]) -> Result<Box<dyn Risk + '_>> {
        let (Shape { budget, .. }, count) = (self.shape(), columns.len());
        budget.require_for_method(
            2 * self.shape().copy_bytes(count),
            format_args!("a refit of {count} columns"),
        )?;
        let (mut narrow, _) = self.narrowed(columns);
        narrow.info.shape.budget = budget.halved();
        Ok(Box::new(narrow))
    }
}

impl Risk for JointRisk<'_> {
    fn info(&self) -> &ProblemInfo<'_> {
        &self.info
    }

    fn sum(&self, _: Summand<'_>) -> Result<Vec<f64>> {
        Err(fail!(
            Unsupported,
            "this takes one row at a time, but an ordinal or conditional model ties its rows together"
        ))
    }

    fn in_memory(&self) -> Option<&Shard<'_>> {
        None
    }

    fn joint(&self) -> Option<&JointRisk<'_>> {
        Some(self)
    }

    fn sample(&self, share: f64, _: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        Ok(Box::new(self.draw(share)))
    }
}
