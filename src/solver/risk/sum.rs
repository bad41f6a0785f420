//! A risk that is a sum over shards, so that memory, a spool and a cluster share every formula.

use nalgebra::DMatrix;

use super::definition::{Risk, Structure};
use super::info::ProblemInfo;
use super::shape::COPIED_ENTRY;
use super::shard::{Gather, Shard};
use super::triangle::{pack, unpack};
use crate::kernel::{Design, Precision};
use crate::outcomes::{Result, fail};

/// A function of a shard's rows. Its results add up across shards.
pub(crate) type Summand<'a> = &'a (dyn Fn(&Shard<'_>) -> Vec<f64> + Sync);

/// A risk whose rows each have a loss of their own.
pub(crate) trait RowSum: Risk {
    /// Adds a term over all shards.
    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>>;

    /// All the rows as one shard, if they are in memory.
    fn as_shard(&self) -> Option<&Shard<'_>> {
        None
    }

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

/// Its answers to the questions of every [`Risk`].
impl dyn RowSum + '_ {
    pub(super) fn evaluate(&self, w: &[f64]) -> Result<(f64, Vec<f64>)> {
        let mut gradient = self.sum(&|shard| shard.evaluate(w))?;
        let value = gradient.pop().unwrap_or(f64::NAN);
        Ok((value, gradient))
    }

    pub(super) fn hessian(&self, w: &[f64], precision: Precision) -> Result<DMatrix<f64>> {
        self.matrix(w.len(), &|shard| {
            let hessian = shard.hessian(&shard.row_hessians(w), &shard.design, precision);
            hessian.data.into()
        })
    }

    pub(super) fn hessian_on(
        &self,
        w: &[f64],
        unknowns: &[usize],
        leading: usize,
    ) -> Result<DMatrix<f64>> {
        if leading == w.len() && unknowns.is_sorted() {
            return self.hessian(w, Precision::Full);
        }
        let term = |shard: &Shard<'_>| shard.hessian_on(w, unknowns, leading).data.into();
        if leading == unknowns.len() {
            return self.symmetric(leading, 0, &term);
        }
        let entries = self.sum_curvature(0, &term)?;
        Ok(DMatrix::from_vec(unknowns.len(), leading, entries))
    }

    pub(super) fn curvature_moments(&self, w: &[f64], gather: Gather) -> Result<(Vec<f64>, f64)> {
        let mut moments = self.sum_curvature(0, &|shard| shard.gather_curvature(w, gather))?;
        let squares = moments.pop().unwrap_or(f64::NAN);
        Ok((moments, squares))
    }
}

/// What only a sum offers.
impl dyn RowSum + '_ {
    /// The mean loss, and its gradient's entries at some `places` alone, which are all that workers then exchange.
    pub fn evaluate_on(&self, w: &[f64], places: &[usize]) -> Result<(f64, Vec<f64>)> {
        let mut gradient = self.sum(&|shard| {
            let all = shard.evaluate(w);
            let mut wanted = Vec::from_iter(places.iter().map(|&place| all[place]));
            wanted.push(all[w.len()]);
            wanted
        })?;
        let value = gradient.pop().unwrap_or(f64::NAN);
        Ok((value, gradient))
    }

    /// Adds a term that needs the rows' Hessians, and `extra` bytes for each row.
    pub fn sum_curvature(&self, extra: usize, term: Summand<'_>) -> Result<Vec<f64>> {
        self.sum(&|shard| shard.in_pieces(extra, term))
    }

    /// The Hessian's block for some rising features and the intercept.
    pub fn hessian_of_features(&self, w: &[f64], features: &[usize]) -> Result<DMatrix<f64>> {
        let layout = self.layout();
        if features.is_empty() {
            return self.matrix(layout.outputs, &|shard| {
                shard.row_hessians(w).total(layout.outputs).data.into()
            });
        }
        if features.len() == layout.features {
            return self.hessian(w, Precision::Full);
        }
        let size = (features.len() + usize::from(layout.intercept)) * layout.outputs;
        self.matrix(size, &|shard| {
            let hessians = shard.row_hessians(w);
            let design = shard.design.select_columns(features);
            shard
                .hessian(&hessians, &design, Precision::Full)
                .data
                .into()
        })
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
            let wanted_here = wanted * shard.rows() as f64 / self.shape().rows as f64;
            shard.output_hessians(w, &narrow(&shard.design), wanted_here)
        })
    }

    /// Adds up a symmetric matrix. The term may keep the rows' Hessians, and a copy of fewer columns than the risk has.
    pub fn matrix(&self, size: usize, term: Summand<'_>) -> Result<DMatrix<f64>> {
        let shape = self.shape();
        shape.budget.require_matrix(size)?;
        let copied = if size < shape.layout.columns() {
            (size / shape.layout.outputs).min(shape.row_length)
        } else {
            0
        };
        self.symmetric(size, COPIED_ENTRY * copied, term)
    }

    fn symmetric(&self, size: usize, extra: usize, term: Summand<'_>) -> Result<DMatrix<f64>> {
        if self.as_shard().is_some() {
            return Ok(DMatrix::from_vec(
                size,
                size,
                self.sum_curvature(extra, term)?,
            ));
        }
        let triangle = self.sum_curvature(extra, &|shard| pack(&term(shard)))?;
        Ok(unpack(size, &triangle))
    }
}

impl Risk for Shard<'_> {
    fn info(&self) -> &ProblemInfo<'_> {
        &self.info
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Sum(self)
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        Ok(Box::new(self.draw(share, w)))
    }
}

impl RowSum for Shard<'_> {
    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>> {
        Ok(term(self))
    }

    fn as_shard(&self) -> Option<&Shard<'_>> {
        Some(self)
    }

    fn on_columns(&self, columns: &[usize]) -> Result<Box<dyn Risk + '_>> {
        let budget = self.shape().budget;
        let count = columns.len();
        budget.require_for_method(
            2 * self.shape().copy_bytes(count),
            format_args!("a refit of {count} columns"),
        )?;
        let (mut narrow, _) = self.narrowed(columns);
        narrow.info.shape.budget = budget.halved();
        Ok(Box::new(narrow))
    }
}
