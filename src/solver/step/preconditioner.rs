//! Stand-ins for the Hessian that are cheap to invert.

use nalgebra::DVector;

/// A positive definite `M` that resembles the Hessian of `F`.
pub(crate) trait Preconditioner {
    /// `M⁻¹v`
    fn solve(&self, v: DVector<f64>) -> DVector<f64>;
}
