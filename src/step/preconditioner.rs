//! Stand-ins for the Hessian that are cheap to invert.

use nalgebra::DVector;

use super::composite::Composite;
use crate::base::Result;
use crate::kernel::vector;
use crate::penalty::Penalty;

/// A positive definite `M` that resembles the Hessian of `F`.
pub(crate) trait Preconditioner {
    /// `M⁻¹v`
    fn solve(&self, v: DVector<f64>) -> DVector<f64>;
}

/// The Hessian's diagonal. For a user's own objective, whose diagonal is not known, it is the identity.
pub(crate) struct Jacobi {
    /// Each column's entry on the loss's diagonal, as a mean over the classes.
    pub curvatures: Vec<f64>,
    inverses: DVector<f64>,
    penalty: Penalty,
}

/// On wide data most eigenvalues sit at `l2`, and the plain diagonal would scatter them. So only this much of it is
/// blended in (Hsia, Chiang and Lin 2018).
const WIDE_BLEND: f64 = 0.01;

impl Jacobi {
    pub fn new(function: &Composite<'_>, w: &DVector<f64>) -> Result<Self> {
        let penalty = function.penalty.clone();
        let Some(risk) = function.risk() else {
            return Ok(Self { curvatures: Vec::new(), inverses: DVector::from_element(w.len(), 1.0), penalty });
        };
        let mut diagonal = risk.hessian_diagonal(w.as_slice())?;
        if !vector::all_finite(&diagonal) {
            return Err(risk.blame(&diagonal));
        }
        let blend = if risk.shape().rows < risk.layout().features { WIDE_BLEND } else { 1.0 };
        let mut curvatures = Vec::with_capacity(penalty.layout.columns());
        for (j, column) in diagonal.chunks_exact_mut(penalty.layout.outputs).enumerate() {
            // One value for all classes keeps a column's sum at zero.
            curvatures.push(column.iter().sum::<f64>() / column.len() as f64);
            let curvature = blend * curvatures[j] + penalty.column(j).l2;
            column.fill(if curvature > 1e-290 { curvature.recip() } else { 1.0 });
        }
        Ok(Self { curvatures, inverses: diagonal.into(), penalty })
    }
}

impl Preconditioner for Jacobi {
    fn solve(&self, mut v: DVector<f64>) -> DVector<f64> {
        v.component_mul_assign(&self.inverses);
        self.penalty.centre_classes(v.as_mut_slice());
        v
    }
}
