//! The fits of the stand-ins for scikit-learn.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{Dataset, ErrorKind, Grid, Linear, LinearClassifier, Loss, Real, Result};
use pyo3::prelude::*;

use crate::arrays::{AnyRows, Fits, Fitted, PyFits, Task};
use crate::job::Job;
use crate::reports::Proof;

/// A fit at each of some falling penalties, for scikit-learn: one that fails still gives its last model.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Lenient {
    penalties: Vec<(f64, f64)>,
    intercept: bool,
    tolerance: f64,
    max_iterations: usize,
    /// Whether to go on from the tolerance to the last digits.
    polish: bool,
    /// Coefficients feature by feature, and intercepts.
    start: Option<(Vec<f64>, Vec<f64>)>,
}

impl Lenient {
    /// Only a ridge or a lasso has a grid. A path shares work between its fits.
    fn grid(&self) -> Option<Grid> {
        let (l1, l2): (Vec<f64>, Vec<f64>) = self.penalties.iter().copied().unzip();
        match [&l1, &l2].map(|values| values.iter().all(|&value| value == 0.0)) {
            _ if self.penalties.len() == 1 || self.polish => None,
            [true, false] => Some(Grid::l2(l2)),
            [false, true] => Some(Grid::l1(l1)),
            _ => None,
        }
    }

    fn fit<T: Real, F: Loss + Clone>(
        &self,
        learner: LinearClassifier<F>,
        data: &Dataset<'_, T, i64>,
    ) -> Result<(Fitted<T, F>, Proof, Option<String>)> {
        /// Newton's steps double the digits, so few are needed. A gap this small is past what rounding allows.
        const POLISHING: (usize, f64) = (3, 1e-22);
        let model = match learner.fit_with(data) {
            Ok(model) => model,
            Err(error)
                if [ErrorKind::Separation, ErrorKind::NotConverged].contains(&error.kind()) =>
            {
                let last = learner.allow_unconverged().fit_with(data)?;
                let proof = last.report().into();
                return Ok((last, proof, Some(error.to_string())));
            }
            Err(error) => return Err(error),
        };
        // The objective does not rise, so the first proof holds for the polished model too.
        let proof = model.report().into();
        let polisher = learner
            .start(&model)
            .max_iterations(POLISHING.0)
            .tolerance(POLISHING.1)
            .allow_unconverged();
        let polished = self.polish.then(|| polisher.fit_with(data).ok()).flatten();
        let is_no_worse = |polished: &Fitted<T, F>| {
            polished.report().objective() <= model.report().objective() * (1.0 + 1e-14)
        };
        Ok((polished.filter(is_no_worse).unwrap_or(model), proof, None))
    }
}

impl Task for Lenient {
    fn run<T: Real, F: Loss + Clone>(
        &self,
        learner: LinearClassifier<F>,
        data: &Dataset<'_, T, i64>,
        job: &Job,
    ) -> Result<Fits> {
        let mut learner = learner
            .intercept(self.intercept)
            .tolerance(self.tolerance)
            .max_iterations(self.max_iterations);
        if let Some((coefficients, intercepts)) = &self.start {
            let coefficients = DMatrix::from_column_slice(
                intercepts.len(),
                coefficients.len() / intercepts.len(),
                coefficients,
            );
            learner = learner.start(&Linear::<f64>::new(
                coefficients,
                DVector::from_column_slice(intercepts),
            )?);
        }
        if let Some(Ok(path)) = self.grid().map(|grid| learner.path(data, &grid))
            && path.models().len() == self.penalties.len()
        {
            return Ok(Fits::of_path(&path));
        }
        let mut fits = Fits::default();
        for &(l1, l2) in &self.penalties {
            job.check()?;
            let (model, proof, cause) = self.fit(learner.clone().l1(l1).l2(l2), data)?;
            fits.push(&model, ((l1, l2), proof, cause));
            learner = learner.start(&model);
        }
        Ok(fits)
    }
}

#[pyfunction]
pub fn fit_arrays<'py>(
    py: Python<'py>,
    job: &Job,
    rows: AnyRows<'py>,
    task: Lenient,
) -> PyResult<PyFits<'py>> {
    rows.run(py, job, &task)
}
