//! A formula's fitted model, and its report on labelled rows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use logitron::io::Class;
use logitron::nalgebra::DMatrix;
use logitron::{Aim, Error, ErrorKind, PipelineModel, Result};
use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::errors::raised;
use crate::frames::Frame;
use crate::job::Job;
use crate::reports::{Picture, Proof};

#[pyclass(frozen)]
pub struct Model(pub PipelineModel);

/// A term's name, its effective degrees of freedom and its deviation.
pub type OwnPenalty = (String, Option<f64>, Option<f64>);

fn to_numpy(py: Python<'_>, matrix: DMatrix<f64>) -> Bound<'_, PyArray2<f64>> {
    Array2::from_shape_vec(matrix.shape().f(), matrix.data.into())
        .expect("a matrix's own shape")
        .into_pyarray(py)
}

fn of_json<V>(result: serde_json::Result<V>) -> Result<V> {
    result.map_err(|error| Error::new(ErrorKind::Format, error))
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, job: &Job, path: PathBuf) -> PyResult<Self> {
        job.run(py, || logitron::load(path).map(Self))
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, job: &Job, text: &str) -> PyResult<Self> {
        job.run(py, || of_json(serde_json::from_str(text)).map(Self))
    }

    fn save(&self, py: Python<'_>, job: &Job, path: PathBuf) -> PyResult<()> {
        job.run(py, || logitron::save(path, &self.0))
    }

    fn to_json(&self, py: Python<'_>, job: &Job) -> PyResult<String> {
        job.run(py, || of_json(serde_json::to_string(&self.0)))
    }

    fn to_onnx(&self, py: Python<'_>, job: &Job) -> PyResult<Vec<u8>> {
        job.run(py, || self.0.to_onnx())
    }

    fn summary(&self) -> String {
        self.0.to_string()
    }

    fn formula(&self) -> &str {
        self.0.formula().text()
    }

    /// Each one's text, and its value if it is a number.
    fn classes(&self) -> Vec<(String, Option<f64>)> {
        self.0
            .classes()
            .iter()
            .map(|class| (class.to_string(), class.as_number()))
            .collect()
    }

    fn event(&self) -> Option<usize> {
        self.0.event().map(|event| self.place_of(event))
    }

    fn coefficients(&self) -> Vec<(String, f64)> {
        self.0.coefficients()
    }

    fn proof(&self) -> Proof {
        self.0.report().into()
    }

    fn penalty(&self) -> Option<(f64, f64)> {
        self.0.report().penalty()
    }

    fn own_penalties(&self) -> Vec<OwnPenalty> {
        let all = self.0.report().own_penalties().iter();
        all.map(|own| (own.term().to_owned(), own.edf(), own.deviation()))
            .collect()
    }

    fn with_event(&self, class: &str) -> PyResult<Self> {
        self.0.clone().with_event(class).map(Self).map_err(raised)
    }

    fn with_threshold(&self, threshold: f64) -> PyResult<Self> {
        self.0
            .clone()
            .with_threshold(threshold)
            .map(Self)
            .map_err(raised)
    }

    /// The place of each row's label among the classes.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        job: &Job,
        frame: &Frame,
    ) -> PyResult<Bound<'py, PyArray1<usize>>> {
        let places = job.run(py, || {
            Ok(Vec::from_iter(
                self.0
                    .predict(&frame.0)?
                    .iter()
                    .map(|label| self.place_of(label)),
            ))
        })?;
        Ok(places.into_pyarray(py))
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        job: &Job,
        frame: &Frame,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(to_numpy(
            py,
            job.run(py, || self.0.probabilities(&frame.0))?,
        ))
    }

    /// Of the event, if no class is named.
    fn probability<'py>(
        &self,
        py: Python<'py>,
        job: &Job,
        frame: &Frame,
        class: Option<&str>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let all = job.run(py, || {
            match class.map(Class::from).as_ref().or(self.0.event()) {
                Some(class) => self.0.probability_of(&frame.0, class),
                None => self
                    .0
                    .score_frame(&frame.0)?
                    .into_iter()
                    .map(|answer| answer?.probability())
                    .collect(),
            }
        })?;
        Ok(all.into_pyarray(py))
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        job: &Job,
        frame: &Frame,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(to_numpy(py, job.run(py, || self.0.scores(&frame.0))?))
    }

    fn reasons(
        &self,
        py: Python<'_>,
        job: &Job,
        frame: &Frame,
        count: usize,
        class: Option<&str>,
    ) -> PyResult<Vec<Vec<(String, f64)>>> {
        let of_row = |answer: Result<logitron::Prediction<'_>>| {
            let answer = answer?;
            let reasons = class.map_or_else(
                || Ok(answer.reasons(count)),
                |class| answer.reasons_for(class, count),
            )?;
            Ok(reasons
                .iter()
                .map(|reason| {
                    (
                        reason.feature().unwrap_or(reason.term()).to_owned(),
                        reason.weight(),
                    )
                })
                .collect())
        };
        job.run(py, || {
            self.0
                .score_frame(&frame.0)?
                .into_iter()
                .map(of_row)
                .collect()
        })
    }

    fn guesses(
        &self,
        py: Python<'_>,
        job: &Job,
        frame: &Frame,
    ) -> PyResult<BTreeMap<String, usize>> {
        let counts = job.run(py, || self.0.count_guesses(&frame.0))?;
        Ok(counts
            .into_iter()
            .map(|(guess, rows)| (guess.to_string(), rows))
            .collect())
    }

    fn evaluate(&self, py: Python<'_>, job: &Job, frame: &Frame) -> PyResult<Evaluation> {
        job.run(py, || self.0.evaluate(&frame.0).map(Evaluation))
    }
}

impl Model {
    fn place_of(&self, class: &Class) -> usize {
        self.0.classes().partition_point(|other| other < class)
    }
}

#[pyclass(frozen)]
pub struct Evaluation(logitron::Evaluation<Class>);

#[pymethods]
impl Evaluation {
    fn summary(&self, py: Python<'_>, job: &Job) -> PyResult<String> {
        job.run(py, || Ok(self.0.to_string()))
    }

    fn log_loss(&self, py: Python<'_>, job: &Job) -> PyResult<f64> {
        job.run(py, || self.0.log_loss())
    }

    fn brier_score(&self, py: Python<'_>, job: &Job) -> PyResult<f64> {
        job.run(py, || self.0.brier_score())
    }

    fn auc(&self, py: Python<'_>, job: &Job) -> PyResult<f64> {
        job.run(py, || self.0.auc())
    }

    fn roc_plot(&self, py: Python<'_>, job: &Job) -> PyResult<Picture> {
        job.run(py, || self.0.roc_plot().map(Picture))
    }

    fn calibration_plot(&self, py: Python<'_>, job: &Job, bins: usize) -> PyResult<Picture> {
        job.run(py, || self.0.calibration_plot(bins).map(Picture))
    }

    fn threshold_for(
        &self,
        py: Python<'_>,
        job: &Job,
        recall: Option<f64>,
        precision: Option<f64>,
        costs: Option<(f64, f64)>,
    ) -> PyResult<f64> {
        job.run(py, || {
            self.0.threshold_for(match (recall, precision, costs) {
                (Some(recall), None, None) => Aim::Recall(recall),
                (None, Some(precision), None) => Aim::Precision(precision),
                (None, None, Some((false_positive, false_negative))) => Aim::Costs {
                    false_positive,
                    false_negative,
                },
                _ => {
                    return Err(crate::errors::invalid_setting(
                        "give exactly one of recall, precision and costs",
                    ));
                }
            })
        })
    }
}
