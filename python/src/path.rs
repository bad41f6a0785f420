//! The lasso's path on arrays.

use logitron::{Dataset, Grid, LinearClassifier, Loss, Real, Result};
use pyo3::prelude::*;

use crate::arrays::{AnyRows, Fits, PyFits, Task};
use crate::job::Job;

/// The keywords of `lasso_path`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Lasso {
    l1: Option<Vec<f64>>,
    l1_ratio: f64,
    points: Option<usize>,
    max_non_zero: Option<usize>,
    groups: Option<Vec<Vec<usize>>>,
    standardize: bool,
    intercept: bool,
    tolerance: Option<f64>,
}

impl Task for Lasso {
    fn run<T: Real, F: Loss + Clone>(
        &self,
        learner: LinearClassifier<F>,
        data: &Dataset<'_, T, i64>,
        _: &Job,
    ) -> Result<Fits> {
        let mut settings = learner.settings();
        settings.groups.clone_from(&self.groups);
        settings.standardize = self.standardize;
        settings.intercept = self.intercept;
        settings.tolerance = self.tolerance;
        let mut grid = self
            .l1
            .clone()
            .map_or(Grid::elastic_net(self.l1_ratio), Grid::l1);
        grid = self.points.into_iter().fold(grid, Grid::points);
        grid = self.max_non_zero.into_iter().fold(grid, Grid::max_non_zero);
        Ok(Fits::of_path(
            &learner.with_settings(settings).path(data, &grid)?,
        ))
    }
}

#[pyfunction]
pub fn path_of_arrays<'py>(
    py: Python<'py>,
    job: &Job,
    rows: AnyRows<'py>,
    task: Lasso,
) -> PyResult<PyFits<'py>> {
    rows.run(py, job, &task)
}
