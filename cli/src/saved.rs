//! A model with what turns a file's rows into its features, as it is saved.

use std::collections::BTreeMap;
use std::path::Path;

use logitron::io::{Class, Coding};
use logitron::{AnyModel, Error, ErrorKind, PipelineModel, Result, Scorer};
use serde::de::IgnoredAny;

use crate::advice::{refuse_if, within};
use crate::args::Decision;
use crate::files;

pub enum Saved {
    Formula(PipelineModel),
    /// A program may have saved the model without a coding.
    Coded(Option<Coding>, AnyModel<Class>),
}

impl Saved {
    pub fn load(path: &Path) -> Result<Self> {
        // A coding with its model is saved as a list, and all else as an object that names its kind.
        let Ok(fields) = logitron::load::<BTreeMap<String, IgnoredAny>>(path) else {
            let not_a_model =
                |error: Error| match path.is_file() && !has_saved_part(&files::head_of(path)?) {
                    true => Err(within(
                        path.display(),
                        Error::new(
                            ErrorKind::Format,
                            "this is no saved model. Name the model first, and then any rows",
                        ),
                    )),
                    false => Err(error),
                };
            return logitron::load(path)
                .map(|(coding, model)| Self::Coded(Some(coding), model))
                .or_else(not_a_model);
        };
        if fields.contains_key("logitron_model") {
            return logitron::load(path).map(|model| Self::Coded(None, model));
        }
        if ["labels_pipeline", "multilabel", "online"]
            .iter()
            .any(|kind| fields.contains_key(&format!("logitron_{kind}")))
        {
            let message = "this holds an online learner or a model of several labels to a row, which only the library opens";
            return Err(within(
                path.display(),
                Error::new(ErrorKind::Unsupported, message),
            ));
        }
        logitron::load(path).map(Self::Formula)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::uninterrupted(|| match self {
            Self::Formula(model) => logitron::save(path, model),
            Self::Coded(Some(coding), model) => logitron::save(path, &(coding, model)),
            Self::Coded(None, model) => logitron::save(path, model),
        })
    }

    pub fn decided_by(self, Decision { event, threshold }: &Decision) -> Result<Self> {
        refuse_if(
            threshold.is_some_and(|threshold| !(threshold > 0.0 && threshold < 1.0)),
            "--threshold is a probability: give a number between 0 and 1",
        )?;
        Ok(match self {
            Self::Formula(model) => {
                let model = event
                    .as_deref()
                    .into_iter()
                    .try_fold(model, PipelineModel::with_event)?;
                Self::Formula(
                    threshold
                        .iter()
                        .copied()
                        .try_fold(model, PipelineModel::with_threshold)?,
                )
            }
            Self::Coded(coding, model) => {
                let model = event
                    .as_deref()
                    .into_iter()
                    .try_fold(model, AnyModel::with_event)?;
                Self::Coded(
                    coding,
                    threshold
                        .iter()
                        .copied()
                        .try_fold(model, AnyModel::with_threshold)?,
                )
            }
        })
    }

    pub fn model(&self) -> &AnyModel<Class> {
        match self {
            Self::Formula(pipeline) => pipeline.model(),
            Self::Coded(_, model) => model,
        }
    }

    pub fn has_probabilities(&self) -> bool {
        self.model().scorer().has_log_odds() && !self.model().is_conditional()
    }

    /// The classes' places, as every output lists them. An ordinal model's go from low to high.
    pub fn listed_classes(&self) -> Vec<usize> {
        match self.model().order() {
            Some(order) => order
                .into_iter()
                .map(|class| self.place_of(class))
                .collect(),
            None => (0..self.model().classes().len()).collect(),
        }
    }

    pub fn listed_names(&self) -> Vec<String> {
        self.listed_classes()
            .into_iter()
            .map(|place| self.model().classes()[place].to_string())
            .collect()
    }

    /// Of one of its own classes.
    pub fn place_of(&self, class: &Class) -> usize {
        self.model()
            .classes()
            .partition_point(|other| other < class)
    }

    /// The place of the class that a single score speaks for.
    pub fn scored_class(&self) -> usize {
        self.model().event().map_or(1, |event| self.place_of(event))
    }

    /// Gives each feature's name. A hash has too many to list them in advance.
    pub fn feature_namer(&self) -> impl Fn(usize) -> String {
        let listed = match self {
            Self::Coded(Some(coding), _) => coding.feature_names(),
            _ => self.model().feature_names().map(<[String]>::to_vec),
        };
        move |column| {
            let name = match self {
                Self::Formula(pipeline) => pipeline.formula().feature_name(column),
                Self::Coded(..) => listed.as_ref().and_then(|names| names.get(column).cloned()),
            };
            name.unwrap_or_else(|| unnamed_feature(column))
        }
    }

    /// The named constants of its scores, with a value for each: an intercept, or an ordinal model's thresholds.
    pub fn constants(&self) -> Vec<(String, Vec<f64>)> {
        let model = self.model();
        if let Some(thresholds) = model.thresholds() {
            let names = self.listed_names();
            return names
                .windows(2)
                .zip(thresholds)
                .map(|(pair, &value)| (pair.join("|"), vec![value]))
                .collect();
        }
        let has_none = model.is_conditional()
            || matches!(self, Self::Formula(pipeline) if !pipeline.formula().has_intercept());
        Vec::from_iter((!has_none).then(|| {
            (
                "intercept".to_owned(),
                model.intercepts().as_slice().to_vec(),
            )
        }))
    }
}

pub fn unnamed_feature(column: usize) -> String {
    format!("x{column}")
}

/// Whether a file's first bytes are those of something that the library has saved.
pub fn has_saved_part(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    text.trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with(['{', '['])
        && text.contains("\"logitron_")
}
