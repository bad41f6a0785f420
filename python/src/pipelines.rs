//! From a call's keywords to a pipeline, and the three things to do with one.

use std::collections::{BTreeMap, BTreeSet};

use logitron::io::Class;
use logitron::{
    AnyModel, CloglogRegression, Conditional, Folds, Formula, Grid, Learner, LinearClassifier,
    LogisticRegression, Loss, Ordinal, Pipeline, ProbitRegression, Result, Robust,
    SoftmaxRegression, Tunable, Weights,
};
use pyo3::prelude::*;

use crate::analysis::{Analysis, Borrowing, WithFrame};
use crate::errors::invalid_setting;
use crate::frames::Frame;
use crate::job::Job;
use crate::models::Model;
use crate::reports::Picture;

/// `logitron.Options`, with every key present.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    event: Option<String>,
    trials: Option<String>,
    impute: bool,
    drop_incomplete: bool,
    average_unseen: bool,
    pool_rare: Option<usize>,
    exclude: Vec<String>,
    weight: Option<String>,
    weights_are: Option<String>,
    balanced: bool,
    link: String,
    ordinal: bool,
    order: Vec<String>,
    strata: Option<String>,
    stratum_weights: bool,
    row_counts: bool,
    firth: bool,
    l1: f64,
    l2: f64,
    raw_units: bool,
    group_terms: bool,
    bounds: BTreeMap<String, (f64, f64)>,
    penalty_factors: BTreeMap<String, f64>,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    allow_imputed: bool,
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

fn refuse_if(is_wrong: bool, message: &str) -> Result<()> {
    if is_wrong {
        Err(invalid_setting(message))
    } else {
        Ok(())
    }
}

impl Options {
    /// A text without `~` is the label's name. The automatic formula leaves out the `others`, which have a part of their own.
    fn formula(
        &self,
        text: &str,
        frame: &logitron::Frame,
        others: &[&Option<String>],
    ) -> Result<Formula> {
        if text.contains('~') && frame.names().all(|name| name != text) {
            refuse_if(
                !self.exclude.is_empty(),
                "`exclude` is for an automatic formula: in your own, write `- name`",
            )?;
            return Ok(self.applied_to(Formula::new(text)?));
        }
        let roles = [&self.weight, &self.trials, &self.strata]
            .into_iter()
            .chain(others.iter().copied())
            .flatten();
        let left_out = Vec::from_iter(roles.chain(&self.exclude).map(String::as_str));
        Ok(self.applied_to(Formula::automatic_without(frame, text, &left_out)?))
    }

    fn applied_to(&self, mut formula: Formula) -> Formula {
        formula = self
            .event
            .as_deref()
            .into_iter()
            .fold(formula, Formula::event);
        formula = self.trials.iter().fold(formula, Formula::trials);
        formula = self.pool_rare.into_iter().fold(formula, Formula::pool_rare);
        if self.impute {
            formula = formula.impute();
        }
        if self.drop_incomplete {
            formula = formula.drop_incomplete();
        }
        if self.average_unseen {
            formula = formula.average_unseen();
        }
        formula
    }

    fn learner<F: Loss>(&self, learner: LinearClassifier<F>, job: &Job) -> LinearClassifier<F> {
        let mut settings = learner.settings();
        (settings.l1, settings.l2) = (self.l1, self.l2);
        settings.raw_units = self.raw_units;
        settings.balanced = self.balanced;
        settings.firth = self.firth;
        settings.tolerance = self.tolerance;
        settings.max_iterations = self.max_iterations;
        learner.with_settings(settings).observer(job.observer())
    }

    fn weighted<E: Learner>(&self, formula: Formula, learner: E) -> Result<Pipeline<E>> {
        let pipeline = self
            .weight
            .iter()
            .fold(Pipeline::new(formula, learner), Pipeline::weight);
        match self.weights_are.as_deref() {
            None => Ok(pipeline),
            Some("counts") => Ok(pipeline.weights_are(Weights::Counts)),
            Some("sampling") => Ok(pipeline.weights_are(Weights::Sampling)),
            Some(_) => Err(invalid_setting(r#"weights_are is "counts" or "sampling""#)),
        }
    }

    fn pipeline<E: Learner + Tunable>(&self, formula: Formula, learner: E) -> Result<Pipeline<E>> {
        let mut pipeline = self.weighted(formula, learner)?;
        for (term, &(lower, upper)) in &self.bounds {
            pipeline = pipeline.bounds(term, lower..=upper);
        }
        for (term, &factor) in &self.penalty_factors {
            pipeline = pipeline.penalty_factor(term, factor);
        }
        if self.group_terms {
            pipeline = pipeline.group_terms();
        }
        Ok(if self.allow_imputed {
            pipeline.allow_imputed()
        } else {
            pipeline
        })
    }

    fn kind(&self, formula: &Formula, frame: &logitron::Frame) -> Result<Kind> {
        let is_ordinal = self.ordinal || !self.order.is_empty();
        refuse_if(
            self.strata.is_some() && (is_ordinal || self.link != "logit"),
            "`strata` needs two classes and the logit link",
        )?;
        refuse_if(
            self.strata.is_none() && (self.stratum_weights || self.row_counts),
            "`stratum_weights` and `row_counts` need `strata`",
        )?;
        Ok(match self.link.as_str() {
            "logit" | "probit" | "cloglog" if is_ordinal => Kind::Ordinal,
            "logit" if self.strata.is_some() => Kind::Conditional,
            "logit" if self.classes(formula, frame)? > 2 => Kind::Softmax,
            "logit" => Kind::Logit,
            "probit" => Kind::Probit,
            "cloglog" => Kind::Cloglog,
            _ => return Err(invalid_setting(r#"link is "logit", "probit" or "cloglog""#)),
        })
    }

    /// The response alone shows two classes in a fraction of the time. A third may be in rows that the terms drop.
    fn classes(&self, formula: &Formula, frame: &logitron::Frame) -> Result<usize> {
        let count = |formula: Formula| {
            let (_, data) = self
                .weighted(formula, LogisticRegression::new())?
                .encode(frame)?;
            Ok(BTreeSet::from_iter(data.labels()).len())
        };
        let text = formula.to_string();
        let response = Formula::new(format!(
            "{} ~ 1",
            text.split('~').next().unwrap_or_default()
        ));
        match response.and_then(|response| count(self.applied_to(response))) {
            Ok(classes) if classes <= 2 || !self.drop_incomplete => Ok(classes),
            _ => count(formula.clone()),
        }
    }

    fn ordinal(&self, job: &Job) -> Ordinal<Class> {
        let ordinal = match self.link.as_str() {
            "probit" => Ordinal::new(self.learner(ProbitRegression::new(), job)),
            "cloglog" => Ordinal::new(self.learner(CloglogRegression::new(), job)),
            _ => Ordinal::new(self.learner(LogisticRegression::new(), job)),
        };
        if self.order.is_empty() {
            ordinal
        } else {
            ordinal.order(self.order.iter().map(String::as_str))
        }
    }

    fn conditional(&self, formula: Formula, job: &Job) -> Result<Pipeline<Conditional>> {
        let mut learner = Conditional::new(self.learner(LogisticRegression::new(), job));
        if self.stratum_weights {
            learner = learner.stratum_weights();
        }
        if self.row_counts {
            learner = learner.row_counts();
        }
        Ok(self
            .strata
            .iter()
            .fold(self.pipeline(formula, learner)?, Pipeline::strata))
    }
}

enum Kind {
    Logit,
    Probit,
    Cloglog,
    Softmax,
    Ordinal,
    Conditional,
}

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
