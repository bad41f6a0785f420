//! The derivatives of Jeffreys' prior, which Firth's fit adds to the likelihood.

use nalgebra::DMatrix;

use crate::kernel::Precision;
use crate::risk::Shard;

impl Shard<'_> {
    /// What Jeffreys' prior adds to a logistic gradient, and then roughly to the Hessian: it gives each row `h/2` more
    /// observations of each class, where `h` is its leverage. The whitener is that of the total information.
    pub fn prior_derivatives(&self, w: &[f64], whitener: &DMatrix<f64>) -> Vec<f64> {
        let (loss, mut shares) = (self.derivatives(w), self.quadratic_forms(whitener));
        shares.iter_mut().zip(&loss.hessians.diagonal).for_each(|(form, h)| *form *= h);
        self.weigh(0..self.rows(), &mut shares);
        let slopes: Vec<f64> =
            (0..self.rows()).map(|row| shares[row] * (loss.slopes[row] + loss.targets[row] - 0.5)).collect();
        let roots: Vec<f64> = shares.iter().zip(&loss.hessians.diagonal).map(|(share, h)| (share * h).sqrt()).collect();
        [self.correlate(&slopes), self.design.gram(&roots, 1, Precision::Full).data.into()].concat()
    }
}
