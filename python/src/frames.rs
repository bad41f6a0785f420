//! Frames from files, Arrow streams and Python's own lists.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use logitron::io::TableReader;
use logitron::{Cell, Error, ErrorKind};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::raised;
use crate::job::Job;
use crate::models::Model;

#[pyclass(frozen)]
pub struct Frame(pub logitron::Frame);

#[derive(FromPyObject)]
enum Column<'py> {
    Doubles(PyReadonlyArray1<'py, f64>),
    Singles(PyReadonlyArray1<'py, f32>),
    Integers(PyReadonlyArray1<'py, i64>),
    Values(Vec<Option<Scalar>>),
}

/// The commonest comes first, since each that does not match costs an exception.
#[derive(FromPyObject)]
pub enum Scalar {
    Text(String),
    Boolean(bool),
    Integer(i128),
    Number(f64),
    List(Vec<f64>),
}

impl From<Scalar> for Cell<'_> {
    fn from(value: Scalar) -> Self {
        match value {
            Scalar::Text(text) => text.into(),
            Scalar::Boolean(value) => value.into(),
            Scalar::Integer(number) => number.into(),
            Scalar::Number(number) => number.into(),
            Scalar::List(numbers) => numbers.into(),
        }
    }
}

#[pymethods]
impl Frame {
    /// With a model, the file is read as its training file was.
    #[staticmethod]
    fn read(py: Python<'_>, job: &Job, path: PathBuf, model: Option<&Model>) -> PyResult<Self> {
        let is_parquet = path.is_dir()
            || path
                .extension()
                .is_some_and(|ending| ending.eq_ignore_ascii_case("parquet"));
        let reader = model.map_or_else(TableReader::new, |model| model.0.formula().reader());
        job.run(py, || {
            if is_parquet {
                logitron::Frame::read_parquet(path)
            } else {
                reader.read_frame(path)
            }
        })
        .map(Self)
    }

    /// From what `__arrow_c_stream__` returns.
    #[staticmethod]
    #[allow(unsafe_code, reason = "Arrow's C interface")]
    fn of_stream(py: Python<'_>, job: &Job, capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of that name holds an `ArrowArrayStream`, which its consumer may move out.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
        job.run(py, || {
            let unreadable = |error| {
                Error::new(
                    ErrorKind::Format,
                    format_args!("the table cannot be read as Arrow: {error}"),
                )
            };
            let reader = reader.map_err(unreadable)?;
            let empty = RecordBatch::new_empty(reader.schema());
            let batches = reader.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
            logitron::Frame::from_arrow(if batches.is_empty() {
                vec![empty]
            } else {
                batches
            })
            .map(Self)
        })
    }

    #[staticmethod]
    fn of_columns(columns: Vec<(String, Column<'_>)>) -> PyResult<Self> {
        let add = |frame: logitron::Frame, (name, column)| match column {
            Column::Doubles(numbers) => frame.with(name, numbers.as_array()),
            Column::Singles(numbers) => frame.with(name, numbers.as_array()),
            Column::Integers(numbers) => frame.with(name, numbers.as_array()),
            Column::Values(values) => frame.with(name, values),
        };
        columns
            .into_iter()
            .try_fold(logitron::Frame::new(), add)
            .map(Self)
            .map_err(raised)
    }

    /// The same with the user's word on missing values and on spellings.
    fn understood(
        &self,
        py: Python<'_>,
        job: &Job,
        missing: Option<Vec<String>>,
        merge_spellings: Option<bool>,
    ) -> PyResult<Self> {
        job.run(py, || {
            let frame = missing
                .into_iter()
                .try_fold(self.0.clone(), logitron::Frame::missing)?;
            merge_spellings
                .into_iter()
                .try_fold(frame, logitron::Frame::merge_spellings)
                .map(Self)
        })
    }
}
