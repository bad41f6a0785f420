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
            column.copy_from(&sized(
                self.hessian_product(w, &unit(w.len(), j))?,
                w.len(),
            )?);
        }
        Ok((hessian.transpose() + hessian) / 2.0)
    }

    /// The Hessian at `w` times `v`. By default it is a central difference of gradients.
    ///
    /// # Errors
    /// Your own.
    fn hessian_product(&self, w: &DVector<f64>, v: &DVector<f64>) -> Result<DVector<f64>> {
        let step = difference_step(w, v);
        let (mut before, mut after) = (DVector::zeros(w.len()), DVector::zeros(w.len()));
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
    let largest = v.amax().max(1e-300);
    6e-6 * (w.component_mul(v).amax() / largest).max(1.0) / largest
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
    sized(gradient, w.len()).map(|gradient| (value, gradient))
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
    let at = |w: &DVector<f64>| checked_gradient(objective, w);
    let ((_, gradient), hessian) = (at(w)?, checked_hessian(objective, w)?);
    for (j, axis) in (0..w.len()).map(|j| (j, unit(w.len(), j))) {
        let step = difference_step(w, &axis);
        let (before, after) = (at(&(w - step * &axis))?, at(&(w + step * &axis))?);
        compare_derivative(
            &format!("gradient entry {j}"),
            gradient[j],
            [before.0, after.0],
            step,
        )?;
        for (i, &product) in sized(objective.hessian_product(w, &axis)?, w.len())?
            .iter()
            .enumerate()
        {
            let slopes = [before.1[i], after.1[i]];
            compare_derivative(
                &format!("Hessian entry ({i}, {j})"),
                hessian[(i, j)],
                slopes,
                step,
            )?;
            compare_derivative(
                &format!("entry {i} of the Hessian's product with axis {j}"),
                product,
                slopes,
                step,
            )?;
        }
    }
    Ok(())
}
