//! The shortest of the least-squares solutions, where columns are aliased.

use nalgebra::DMatrix;

use super::Fitting;
use crate::kernel::{Cholesky, Precision};
use crate::outcomes::{Report, Result, ensure, limits};

impl Fitting<'_> {
    /// Moves to the shortest coefficients among those with the same scores.
    pub(super) fn move_to_minimum_norm(&mut self, report: &Report) -> Result<()> {
        let size = self.w.len();
        ensure!(
            size <= limits::HESSIAN,
            TooLarge,
            "the minimum-norm solution for {size} unknowns is past the limit of {}: add a small `l2` penalty",
            limits::HESSIAN
        );
        if report.aliased.is_empty() {
            return Ok(());
        }
        let factor = Cholesky::new(self.risk.hessian(self.w.as_slice(), Precision::Full)?);
        let mut null_space = Vec::new();
        for &weak in factor.weak() {
            let direction = factor.null_vector(weak);
            if self.risk.reach(&direction)?.is_none() {
                null_space.extend(direction);
            }
        }
        let null_space = DMatrix::from_vec(size, null_space.len() / size, null_space);

        // Project the coefficients off it. The intercept's length does not count.
        let features = self.risk.layout().features;
        let basis = null_space.rows(0, features);
        let across = basis.transpose();
        let mut amounts = &across * self.w.rows(0, features);
        Cholesky::new(&across * basis).solve(amounts.as_mut_slice());
        self.w -= null_space * amounts;
        Ok(())
    }
}
