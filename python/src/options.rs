//! From a call's keywords to a formula, a learner and their pipeline.

use std::collections::{BTreeMap, BTreeSet};

use logitron::io::Class;
use logitron::{
    CloglogRegression, Conditional, Formula, Learner, LinearClassifier, LogisticRegression, Loss,
    Ordinal, Pipeline, ProbitRegression, Result, Tunable, Weights,
};
use pyo3::prelude::*;

use crate::errors::{invalid_setting, refuse_if};
use crate::job::Job;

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

impl Options {
    /// A text without `~` is the label's name. The automatic formula leaves out the `others`, which have a part of their own.
    pub fn formula(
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

    pub fn learner<F: Loss>(&self, learner: LinearClassifier<F>, job: &Job) -> LinearClassifier<F> {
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

    pub fn pipeline<E: Learner + Tunable>(
        &self,
        formula: Formula,
        learner: E,
    ) -> Result<Pipeline<E>> {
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

    pub fn kind(&self, formula: &Formula, frame: &logitron::Frame) -> Result<Kind> {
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

    pub fn ordinal(&self, job: &Job) -> Ordinal<Class> {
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

    pub fn conditional(&self, formula: Formula, job: &Job) -> Result<Pipeline<Conditional>> {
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

pub enum Kind {
    Logit,
    Probit,
    Cloglog,
    Softmax,
    Ordinal,
    Conditional,
}
