//! A sample that is drawn again from each shard as it passes, and so takes no memory.

use nalgebra::DMatrix;

use super::definition::{Risk, Structure};
use super::info::ProblemInfo;
use super::sample::EVEN;
use super::shard::Shard;
use super::sum::{RowSum, Summand};
use super::triangle::{pack, unpack};
use crate::kernel::Precision;
use crate::outcomes::Result;

/// The rows that a sample takes from each shard, at the least.
const FEWEST: f64 = 16.0;

pub(crate) struct Thinned<'a> {
    whole: &'a dyn RowSum,
    info: ProblemInfo<'a>,
    share: f64,
    w: Option<Vec<f64>>,
}

impl<'a> Thinned<'a> {
    /// See [`Risk::sample`]. A `share` of 1 is all rows.
    pub fn new(whole: &'a dyn RowSum, share: f64, w: Option<&[f64]>) -> Self {
        let all = whole.info();
        let rows = (share * whole.shape().rows as f64) as usize + 1;
        let info = if share < 1.0 {
            all.sampled(rows, 1.0 / (EVEN * share))
        } else {
            all.clone()
        };
        Self {
            whole,
            info,
            share,
            w: w.map(<[f64]>::to_vec),
        }
    }

    fn on_drawn(&self, shard: &Shard<'_>, term: Summand<'_>) -> Vec<f64> {
        // A small share of a small shard would round to no row at all, and the rows have been read anyway.
        let share = self.share.max(FEWEST / shard.rows().max(1) as f64);
        if self.share < 1.0 {
            term(&shard.draw(share, self.w.as_deref()))
        } else {
            term(shard)
        }
    }

    /// The mean loss of all rows with its gradient, and the sample's Hessian, in one pass.
    pub fn expand(&self, w: &[f64]) -> Result<(f64, Vec<f64>, DMatrix<f64>)> {
        let triangle = |shard: &Shard<'_>| {
            let hessian = shard.hessian(&shard.row_hessians(w), &shard.design, Precision::Full);
            pack(hessian.as_slice())
        };
        let mut gradient = self.whole.sum(&|shard| {
            let mut sums = shard.evaluate(w);
            sums.extend(self.on_drawn(shard, &|drawn| drawn.in_pieces(0, &triangle)));
            sums
        })?;
        let hessian = unpack(w.len(), &gradient.split_off(w.len() + 1));
        let value = gradient.pop().unwrap_or(f64::NAN);
        Ok((value, gradient, hessian))
    }
}

impl Risk for Thinned<'_> {
    fn info(&self) -> &ProblemInfo<'_> {
        &self.info
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Sum(self)
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        self.whole.sample(self.share * share, w)
    }
}

impl RowSum for Thinned<'_> {
    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>> {
        self.whole.sum(&|shard| self.on_drawn(shard, term))
    }
}
