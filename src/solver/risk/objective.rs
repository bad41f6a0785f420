//! A user's own smooth function, and the checks of what it returns.

use nalgebra::{DMatrix, DVector};

use crate::losses::compare_derivative;
use crate::outcomes::{Result, ensure, limits};

/// A smooth function of your own, for any [`Optimizer`](crate::Optimizer) to minimise.
///
/// Only the value and the gradient are required. For a function that is not convex, the minimum found is a local one.
///
/// ```
/// use logitron::nalgebra::DVector;
/// use logitron::{Lbfgs, Objective, Problem, Result, check_objective};
///
/// /// (u − 3)² + cosh v
/// struct Bowl;
///
/// impl Objective for Bowl {
///     fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
///         gradient.copy_from_slice(&[2.0 * (w[0] - 3.0), w[1].sinh()]);
///         Ok((w[0] - 3.0).powi(2) + w[1].cosh())
///     }
/// }
///
/// let mut w = DVector::from_element(2, 1.0);
/// check_objective(&Bowl, &w)?;
/// let report = Problem::new(&Bowl).solve(&Lbfgs::new(), &mut w)?;
/// assert!((w[0] - 3.0).abs() < 1e-4 && (report.objective() - 1.0).abs() < 1e-9);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Objective {
    /// Returns the value at `w`, and overwrites `gradient`.
    ///
    /// # Errors
    /// Your own, which ends the minimisation. To make a line search back off instead, return an infinite value.
    fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64>;

    /// The matrix of second derivatives. By default it is made from [`hessian_product`](Self::hessian_product).
    ///
    /// # Errors
    /// Your own.
    fn hessian(&self, w: &DVector<f64>) -> Result<DMatrix<f64>> {
        let mut hessian = DMatrix::zeros(w.len(), w.len());
        for (j, mut column) in hessian.column_iter_mut().enumerate() {
            let product = self.hessian_product(w, &unit(w.len(), j))?;
            column.copy_from(&sized(product, w.len())?);
        }
        Ok((hessian.transpose() + hessian) / 2.0)
    }

    /// The Hessian at `w` times `v`. By default it is a central difference of gradients.
    ///
    /// # Errors
    /// Your own.
    fn hessian_product(&self, w: &DVector<f64>, v: &DVector<f64>) -> Result<DVector<f64>> {
        let step = difference_step(w, v);
        let mut before = DVector::zeros(w.len());
        let mut after = DVector::zeros(w.len());
        self.evaluate(&(w - step * v), &mut before)?;
        self.evaluate(&(w + step * v), &mut after)?;
        Ok((sized(after, w.len())? - sized(before, w.len())?) / (2.0 * step))
    }

    /// If the function is a mean, the number of its terms. [`Sgd`](crate::Sgd) draws from them.
    fn term_count(&self) -> usize {
        1
    }

    /// Overwrites `gradient` with that of the mean of some terms. By default it is the whole gradient.
    ///
    /// # Errors
    /// Your own.
    fn batch_gradient(
        &self,
        w: &DVector<f64>,
        terms: &[usize],
        gradient: &mut DVector<f64>,
    ) -> Result<()> {
        let _ = terms;
        self.evaluate(w, gradient).map(drop)
    }
}

fn unit(size: usize, axis: usize) -> DVector<f64> {
    DVector::from_fn(size, |j, _| f64::from(j == axis))
}

/// A step along `v` that is small against the parts of `w` which it moves.
fn difference_step(w: &DVector<f64>, v: &DVector<f64>) -> f64 {
    /// The cube root of the rounding, which balances that against the error of a central difference.
    const RELATIVE: f64 = 6e-6;
    let largest = v.amax().max(1e-300);
    RELATIVE * (w.component_mul(v).amax() / largest).max(1.0) / largest
}

pub(crate) fn sized(vector: DVector<f64>, size: usize) -> Result<DVector<f64>> {
    ensure!(
        vector.len() == size,
        Shape,
        "the objective gave a vector of length {} for a point of length {size}",
        vector.len()
    );
    Ok(vector)
}

pub(crate) fn check_hessian_size(size: usize) -> Result<()> {
    ensure!(
        size <= limits::HESSIAN,
        TooLarge,
        "a Hessian of {size} unknowns is past the limit of {}: use the default optimizer, `NewtonCg` or `Lbfgs`, which need none",
        limits::HESSIAN
    );
    Ok(())
}

pub(crate) fn checked_gradient(
    objective: &dyn Objective,
    w: &DVector<f64>,
) -> Result<(f64, DVector<f64>)> {
    let mut gradient = DVector::zeros(w.len());
    let value = objective.evaluate(w, &mut gradient)?;
    Ok((value, sized(gradient, w.len())?))
}

pub(crate) fn checked_hessian(objective: &dyn Objective, w: &DVector<f64>) -> Result<DMatrix<f64>> {
    check_hessian_size(w.len())?;
    let hessian = objective.hessian(w)?;
    ensure!(
        hessian.shape() == (w.len(), w.len()),
        Shape,
        "the objective gave a {:?} Hessian for a point of length {}",
        hessian.shape(),
        w.len()
    );
    Ok(hessian)
}

/// Tests an objective's gradient, Hessian and Hessian products at a point against finite differences.
///
/// The example of [`Objective`] shows it in use.
///
/// # Errors
/// Names the first derivative that is wrong.
pub fn check_objective(objective: &dyn Objective, w: &DVector<f64>) -> Result<()> {
    let (_, gradient) = checked_gradient(objective, w)?;
    let hessian = checked_hessian(objective, w)?;
    for j in 0..w.len() {
        let axis = unit(w.len(), j);
        let step = difference_step(w, &axis);
        let (value_before, gradient_before) = checked_gradient(objective, &(w - step * &axis))?;
        let (value_after, gradient_after) = checked_gradient(objective, &(w + step * &axis))?;
        let name = format!("gradient entry {j}");
        compare_derivative(&name, gradient[j], [value_before, value_after], step)?;

        let product = sized(objective.hessian_product(w, &axis)?, w.len())?;
        for i in 0..w.len() {
            let slopes = [gradient_before[i], gradient_after[i]];
            let name = format!("Hessian entry ({i}, {j})");
            compare_derivative(&name, hessian[(i, j)], slopes, step)?;
            let name = format!("entry {i} of the Hessian's product with axis {j}");
            compare_derivative(&name, product[i], slopes, step)?;
        }
    }
    Ok(())
}
