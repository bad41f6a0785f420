//! NumPy's and SciPy's matrices, which are read where they lie, and the coefficients that go back.

use logitron::{
    AsFeatures, Dataset, Features, Linear, LinearClassifier, LogisticRegression, Loss, Model, Real,
    Result, SoftmaxRegression,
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

pub type Fitted<T, F> = Model<i64, Linear<T, F>>;

/// What to fit.
pub trait Task: Sync {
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
    pub fn run<'py>(&self, py: Python<'py>, job: &Job, task: &impl Task) -> PyResult<PyFits<'py>> {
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
pub struct Fits {
    classes: Vec<i64>,
    coefficients: Vec<f64>,
    intercepts: Vec<f64>,
    notes: Vec<Note>,
}

/// A model's penalty and proof, and why it is no optimum if it is none.
type Note = ((f64, f64), Proof, Option<String>);

pub type PyFits<'py> = (
    Vec<i64>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray1<f64>>,
    Vec<Note>,
);

impl Fits {
    pub fn push<T: Real, F>(&mut self, model: &Fitted<T, F>, note: Note) {
        let wide = |value: &T| value.to_f64();
        self.classes = model.classes().to_vec();
        self.coefficients
            .extend(model.coefficients().as_slice().iter().map(wide));
        self.intercepts.extend(model.intercepts().iter().map(wide));
        self.notes.push(note);
    }

    pub fn of_path<T: Real, F>(path: &logitron::Path<Fitted<T, F>>) -> Self {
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
