//! Reports, tables and pictures, on their way to Python.

use std::path::PathBuf;

use logitron::{Cell, Report};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::errors::raised;

/// The fields of `logitron.Proof`.
#[derive(Clone, IntoPyObject)]
pub struct Proof {
    termination: String,
    objective: f64,
    gap: Option<f64>,
    is_proved: bool,
    iterations: usize,
    text: String,
}

impl From<&Report> for Proof {
    fn from(report: &Report) -> Self {
        Self {
            termination: format!("{:?}", report.termination()),
            objective: report.objective(),
            gap: report.gap().map(|gap| gap.value()),
            is_proved: report.gap().is_some_and(|gap| gap.is_proved()),
            iterations: report.iterations(),
            text: report.to_string(),
        }
    }
}

pub struct Value(Cell<'static>);

impl<'py> IntoPyObject<'py> for Value {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            Cell::Text(text) => text.into_bound_py_any(py),
            other => other.as_number().into_bound_py_any(py),
        }
    }
}

/// The fields of `logitron.Table`.
#[derive(IntoPyObject)]
pub struct Table {
    text: String,
    columns: Vec<(String, Vec<Value>)>,
    picture: Option<Picture>,
}

impl Table {
    pub fn new(
        table: &dyn std::fmt::Display,
        columns: Vec<(String, Vec<Cell<'static>>)>,
        picture: Option<logitron::Picture>,
    ) -> Self {
        let column = |(name, cells): (String, Vec<Cell<'static>>)| {
            (name, cells.into_iter().map(Value).collect())
        };
        Self {
            text: table.to_string(),
            columns: columns.into_iter().map(column).collect(),
            picture: picture.map(Picture),
        }
    }
}

/// A picture as SVG. A notebook shows it, and `str` gives its text.
#[pyclass(frozen, module = "logitron")]
pub struct Picture(pub logitron::Picture);

#[pymethods]
impl Picture {
    /// Writes it to a file whose name ends in `.svg`.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raised)
    }

    /// The same picture with other words, or another width and height.
    #[pyo3(signature = (*, title = None, x_label = None, y_label = None, size = None))]
    fn styled(
        &self,
        title: Option<String>,
        x_label: Option<String>,
        y_label: Option<String>,
        size: Option<(u32, u32)>,
    ) -> PyResult<Self> {
        let mut picture = self.0.clone();
        picture = title.into_iter().fold(picture, logitron::Picture::title);
        picture = x_label
            .into_iter()
            .fold(picture, logitron::Picture::x_label);
        picture = y_label
            .into_iter()
            .fold(picture, logitron::Picture::y_label);
        if let Some((width, height)) = size {
            picture = picture.size(width, height).map_err(raised)?;
        }
        Ok(Self(picture))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn _repr_svg_(&self) -> String {
        self.0.to_string()
    }
}
