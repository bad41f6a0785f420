//! Fits of NumPy's and SciPy's matrices, which are read where they lie.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    AsFeatures, Dataset, ErrorKind, Features, Grid, Linear, LinearClassifier, LogisticRegression,
    Loss, Model, Real, Result, SoftmaxRegression,
};
use numpy::ndarray::ArrayView2;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::Job;
use crate::reports::Proof;

/// A sparse one has whether it is by rows, its other dimension, its offsets, indices and values.
#[derive(FromPyObject)]
pub enum Matrix<'py, T: Element> {
    Dense(PyReadonlyArray2<'py, T>),
    Sparse(
        bool,
        usize,
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, u32>,
        PyReadonlyArray1<'py, T>,
    ),
}

/// The same, for use without the GIL.
enum View<'a, T> {
    Dense(ArrayView2<'a, T>),
    Sparse(bool, usize, &'a [i64], &'a [u32], &'a [T]),
}

impl<T: Real> AsFeatures for View<'_, T> {
    type Scalar = T;

    fn as_features(&self) -> Result<Features<'_, T>> {
        match *self {
            Self::Dense(ref array) => array.as_features(),
            Self::Sparse(true, columns, offsets, indices, values) => {
                Features::csr(columns, offsets, indices, values)
            }
            Self::Sparse(false, rows, offsets, indices, values) => {
                Features::csc(rows, offsets, indices, values)
            }
        }
    }
}

/// `logitron._arrays.Rows`
#[derive(FromPyObject)]
pub struct Rows<'py, T: Element> {
    x: Matrix<'py, T>,
    labels: PyReadonlyArray1<'py, i64>,
    weights: Option<PyReadonlyArray1<'py, T>>,
    /// Those that are fitted, if not all.
    chosen: Option<PyReadonlyArray1<'py, usize>>,
}

#[derive(FromPyObject)]
pub enum AnyRows<'py> {
    Double(Rows<'py, f64>),
    Single(Rows<'py, f32>),
}

type Fitted<T, F> = Model<i64, Linear<T, F>>;

/// What to fit.
trait Task: Sync {
    fn run<T: Real, F: Loss + Clone>(
        &self,
        learner: LinearClassifier<F>,
        data: &Dataset<'_, T, i64>,
        job: &Job,
    ) -> Result<Fits>;
}

impl<T: Real + Element> Rows<'_, T> {
    fn run(&self, py: Python<'_>, job: &Job, task: &impl Task) -> PyResult<Fits> {
        let x = match &self.x {
            Matrix::Dense(array) => View::Dense(array.as_array()),
            Matrix::Sparse(is_by_rows, size, offsets, indices, values) => View::Sparse(
                *is_by_rows,
                *size,
                offsets.as_slice()?,
                indices.as_slice()?,
                values.as_slice()?,
            ),
        };
        let labels = self.labels.as_slice()?;
        let weights = self
            .weights
            .as_ref()
            .map(PyReadonlyArray1::as_slice)
            .transpose()?;
        let chosen = self
            .chosen
            .as_ref()
            .map(PyReadonlyArray1::as_slice)
            .transpose()?;
        job.run(py, || {
            let mut data = weights
                .into_iter()
                .fold(Dataset::new(&x, labels)?, Dataset::weights);
            if let Some(rows) = chosen {
                data = data.select_rows(rows)?;
            }
            if has_three_classes(data.labels()) {
                task.run(
                    SoftmaxRegression::new().observer(job.observer()),
                    &data,
                    job,
                )
            } else {
                task.run(
                    LogisticRegression::new().observer(job.observer()),
                    &data,
                    job,
                )
            }
        })
    }
}

fn has_three_classes<'a>(mut labels: impl Iterator<Item = &'a i64>) -> bool {
    let first = labels.next();
    let second = labels.find(|&label| Some(label) != first);
    // Without a branch on the label, which would be mispredicted in every other row.
    first
        .zip(second)
        .is_some_and(|(first, second)| labels.any(|label| (label != first) & (label != second)))
}

impl AnyRows<'_> {
    fn run<'py>(&self, py: Python<'py>, job: &Job, task: &impl Task) -> PyResult<PyFits<'py>> {
        let fits = match self {
            Self::Double(rows) => rows.run(py, job, task)?,
            Self::Single(rows) => rows.run(py, job, task)?,
        };
        Ok((
            fits.classes,
            fits.coefficients.into_pyarray(py),
            fits.intercepts.into_pyarray(py),
            fits.notes,
        ))
    }
}

/// Some models' numbers, one model after the other. Each has its coefficients feature by feature.
#[derive(Default)]
struct Fits {
    classes: Vec<i64>,
    coefficients: Vec<f64>,
    intercepts: Vec<f64>,
    notes: Vec<Note>,
}

/// A model's penalty and proof, and why it is no optimum if it is none.
type Note = ((f64, f64), Proof, Option<String>);

type PyFits<'py> = (
    Vec<i64>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray1<f64>>,
    Vec<Note>,
);

impl Fits {
    fn push<T: Real, F>(&mut self, model: &Fitted<T, F>, note: Note) {
        let wide = |value: &T| value.to_f64();
        self.classes = model.classes().to_vec();
        self.coefficients
            .extend(model.coefficients().as_slice().iter().map(wide));
        self.intercepts.extend(model.intercepts().iter().map(wide));
        self.notes.push(note);
    }

    fn of_path<T: Real, F>(path: &logitron::Path<Fitted<T, F>>) -> Self {
        let mut fits = Self::default();
        fits.coefficients.reserve(
            path.models()
                .iter()
                .map(|model| model.coefficients().len())
                .sum(),
        );
        for (penalty, model) in path {
            fits.push(model, (penalty, model.report().into(), None));
        }
        fits
    }
}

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
