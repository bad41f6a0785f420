//! The three things to do with a pipeline: `fit`, `tune` and `infer`.

use logitron::io::Class;
use logitron::{
    AnyModel, CloglogRegression, Folds, Grid, LogisticRegression, ProbitRegression, Result, Robust,
    SoftmaxRegression,
};
use pyo3::prelude::*;

use crate::analysis::{Analysis, Borrowing, WithFrame};
use crate::errors::{invalid_setting, refuse_if};
use crate::frames::Frame;
use crate::job::Job;
use crate::models::Model;
use crate::options::{Kind, Options};
use crate::reports::Picture;

/// Evaluates a call on the pipeline that the options and the labels ask for. Each has a type of its own.
macro_rules! on_pipeline {
    ($options:ident, $job:ident, $formula:ident, $frame:expr, |$pipeline:ident| $call:expr) => {
        match $options.kind(&$formula, $frame)? {
            Kind::Logit => on_pipeline!(
                $pipeline =
                    $options.pipeline($formula, $options.learner(LogisticRegression::new(), $job)),
                $call
            ),
            Kind::Probit => on_pipeline!(
                $pipeline =
                    $options.pipeline($formula, $options.learner(ProbitRegression::new(), $job)),
                $call
            ),
            Kind::Cloglog => on_pipeline!(
                $pipeline =
                    $options.pipeline($formula, $options.learner(CloglogRegression::new(), $job)),
                $call
            ),
            Kind::Softmax => on_pipeline!(
                $pipeline =
                    $options.pipeline($formula, $options.learner(SoftmaxRegression::new(), $job)),
                $call
            ),
            Kind::Ordinal => on_pipeline!(
                $pipeline = $options.pipeline($formula, $options.ordinal($job)),
                $call
            ),
            Kind::Conditional => {
                on_pipeline!($pipeline = $options.conditional($formula, $job), $call)
            }
        }
    };
    ($pipeline:ident = $made:expr, $call:expr) => {{
        let $pipeline = $made?;
        $call
    }};
}

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    job: &Job,
    formula: &str,
    frame: &Frame,
    options: Options,
) -> PyResult<Model> {
    job.run(py, || {
        let formula = options.formula(formula, &frame.0, &[])?;
        on_pipeline!(options, job, formula, &frame.0, |pipeline| pipeline
            .fit(&frame.0))
        .map(Model)
    })
}

/// The keywords that only `tune` has.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Tuning {
    l1_ratio: f64,
    folds: Option<usize>,
    groups: Option<String>,
    time: Option<String>,
    seed: Option<u64>,
    one_standard_error: bool,
}

impl Tuning {
    /// `None` leaves all to `fit_tuned`.
    fn folds(&self) -> Result<Option<Folds>> {
        const FOLDS: usize = 5;
        let count = self.folds.unwrap_or(FOLDS);
        let is_plain = self.l1_ratio == 0.0
            && self.folds.is_none()
            && self.seed.is_none()
            && !self.one_standard_error;
        let folds = match (&self.groups, &self.time) {
            (None, None) if is_plain => return Ok(None),
            (None, None) => Folds::stratified(count),
            (Some(groups), None) => Folds::grouped_by(count, groups),
            (None, Some(time)) => Folds::ordered_by(count, time),
            (Some(_), Some(_)) => {
                return Err(invalid_setting(
                    "folds go by groups or by time: give only one",
                ));
            }
        };
        Ok(Some(self.seed.into_iter().fold(folds, Folds::seed)))
    }
}

/// With folds of the user's own, also the held-out curve as text and as a picture.
#[pyfunction]
pub fn tune(
    py: Python<'_>,
    job: &Job,
    formula: &str,
    frame: &Frame,
    options: Options,
    tuning: Tuning,
) -> PyResult<(Model, Option<(String, Picture)>)> {
    job.run(py, || {
        let formula = options.formula(formula, &frame.0, &[&tuning.groups, &tuning.time])?;
        let Some(folds) = tuning.folds()? else {
            return Ok((
                Model(on_pipeline!(options, job, formula, &frame.0, |pipeline| {
                    pipeline.fit_tuned(&frame.0)
                })?),
                None,
            ));
        };
        let grid = Grid::elastic_net(tuning.l1_ratio);
        let tuned = on_pipeline!(options, job, formula, &frame.0, |pipeline| pipeline
            .tune(&frame.0, &grid, &folds))?;
        let chosen = if tuning.one_standard_error {
            tuned.one_standard_error()?
        } else {
            tuned.best()
        };
        Ok((
            Model(chosen.clone()),
            Some((tuned.to_string(), Picture(tuned.plot()))),
        ))
    })
}

/// The keywords that only `infer` has.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Errors {
    robust: Option<String>,
    cluster: Option<String>,
    level: f64,
}

impl Errors {
    fn applied_to<'a, S: Send + Sync + 'a>(
        &self,
        mut fit: logitron::Analysis<'a, S>,
    ) -> Result<Borrowing<'a>>
    where
        logitron::Model<Class, S>: Into<AnyModel<Class>>,
    {
        refuse_if(
            self.robust.is_some() && self.cluster.is_some(),
            "clustered errors are robust already: give robust or cluster",
        )?;
        if let Some(kind) = &self.robust {
            fit = fit.robust(match kind.to_lowercase().as_str() {
                "hc0" => Robust::Hc0,
                "hc1" => Robust::Hc1,
                "hc2" => Robust::Hc2,
                "hc3" => Robust::Hc3,
                "quasi" => Robust::QuasiBinomial,
                _ => {
                    return Err(invalid_setting(
                        r#"robust is "hc0", "hc1", "hc2", "hc3" or "quasi""#,
                    ));
                }
            })?;
        }
        if let Some(column) = &self.cluster {
            fit = fit.clustered(column)?;
        }
        Ok(Box::new(fit.level(self.level)?))
    }
}

#[pyfunction]
pub fn infer(
    py: Python<'_>,
    job: &Job,
    formula: &str,
    frame: &Frame,
    options: Options,
    errors: Errors,
) -> PyResult<Analysis> {
    job.run(py, || {
        let formula = options.formula(formula, &frame.0, &[&errors.cluster])?;
        let analysis = WithFrame::try_new(frame.0.clone(), |frame| {
            on_pipeline!(options, job, formula, frame, |pipeline| errors
                .applied_to(pipeline.infer(frame)?))
        });
        analysis.map(Analysis)
    })
}
