//! Preconditioned conjugate gradients (Hestenes and Stiefel 1952) on Newton's equation, `H·d = −∇F`.

use nalgebra::DVector;

use super::composite::{Composite, Point, axpy, dot};
use super::preconditioner::Preconditioner;
use crate::outcomes::Result;

pub(crate) struct ConjugateGradients<'a> {
    function: &'a Composite<'a>,
    here: &'a Point,
    preconditioner: &'a dyn Preconditioner,
    /// `d`
    pub direction: DVector<f64>,
    /// `r = −∇F − H·d`
    pub residual: DVector<f64>,
    /// `−∇Fᵀd`. It rises towards Newton's squared decrement, and is no bound on it.
    pub decrement: f64,
    /// `rᵀM⁻¹r`
    pub residual_size: f64,
    /// The same at the start.
    pub first_size: f64,
    /// Of the first step, which is the inverse of the curvature along it.
    pub first_length: Option<f64>,
    /// The next conjugate direction.
    search: DVector<f64>,
}

impl<'a> ConjugateGradients<'a> {
    pub fn new(
        function: &'a Composite<'a>,
        here: &'a Point,
        preconditioner: &'a dyn Preconditioner,
    ) -> Self {
        let residual = -&here.gradient;
        let search = preconditioner.solve(residual.clone());
        let size = dot(&residual, &search);
        Self {
            function,
            here,
            preconditioner,
            direction: DVector::zeros(here.w.len()),
            residual,
            decrement: 0.0,
            residual_size: size,
            first_size: size,
            first_length: None,
            search,
        }
    }

    /// Takes one step, at the cost of a product with `H`. Returns `false` if `H` has no curvature along it.
    pub fn advance(&mut self) -> Result<bool> {
        let product = self.function.hessian_product(&self.here.w, &self.search)?;
        let length = self.residual_size / dot(&self.search, &product);
        if !(length > 0.0 && length.is_finite()) {
            if self.decrement == 0.0 {
                self.direction.clone_from(&self.search);
            }
            return Ok(false);
        }
        self.first_length.get_or_insert(length);
        axpy(length, &self.search, &mut self.direction);
        axpy(-length, &product, &mut self.residual);
        self.decrement += length * self.residual_size;
        let solved = self.preconditioner.solve(self.residual.clone());
        let size = dot(&self.residual, &solved);
        self.search.axpy(1.0, &solved, size / self.residual_size);
        self.residual_size = size;
        Ok(true)
    }

    /// Whether the direction is close enough to Newton's for a superlinear rate (Dembo, Eisenstat and Steihaug 1982).
    /// There is no use in a step that would leave less than a hundredth of the `target`.
    pub fn meets_forcing_term(&self, target: f64) -> bool {
        /// A rougher step than this saves fewer products than the next Newton iteration costs.
        const ROUGHEST: f64 = 0.05;
        /// The share of the target that is worth leaving.
        const FINEST: f64 = 0.01;
        let superlinear = (self.decrement / self.here.value.abs()).sqrt();
        let forcing = superlinear
            .max(FINEST * target / self.decrement)
            .min(ROUGHEST);
        self.residual_size <= forcing * self.first_size
    }
}
