use std::borrow::Cow;
use std::sync::OnceLock;

use nalgebra::DMatrix;

use crate::inputs::{Class, Dataset};
use crate::kernel::vector;
use crate::models::saved::AnyModel;
use crate::models::{Coefficients, Scorer, not_balanced};
use crate::outcomes::{Result, ensure};
use crate::tables::formula::{FittedFormula, Space};

/// A fitted [`Pipeline`](crate::Pipeline), which scores raw records and frames by their columns' names. One saved file holds
/// all of it, and threads can share it.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline, PipelineModel};
///
/// #[derive(serde::Serialize)]
/// struct Patient {
///     dose: Option<f64>,
///     arm: &'static str,
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.json");
/// let trial = Frame::new().with("cured", ["no", "no", "yes", "yes"])?.with("dose", [1, 2, 3, 4])?.with("arm", ["a", "b", "a", "b"])?;
/// let pipeline = Pipeline::new(Formula::new("cured ~ dose + arm")?.impute(), LogisticRegression::new().l2(0.1));
/// logitron::save(&path, &pipeline.fit(&trial)?)?;
///
/// let model: PipelineModel = logitron::load(&path)?;
/// assert_eq!(model.score_record(&Patient { dose: None, arm: "a" })?.label().to_string(), "yes");
/// assert!(model.predict(&trial)?.into_iter().map(Some).eq(model.labels(&trial)?));
/// assert!(model.probabilities(&trial)?[(0, 0)] > 0.8 && model.scores(&trial)?[0] < 0.0);
///
/// let answers = model.score_frame(&Frame::new().with("dose", [1, 4])?.with("arm", ["c", "b"])?)?;
/// assert!(answers[0].is_err() && answers[1].is_ok());
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PipelineModel {
    pub(super) formula: FittedFormula,
    pub(super) model: AnyModel<Class>,
    /// Each term's mean part in each score, over the training rows.
    pub(super) baselines: Vec<f64>,
    pub(super) intercepts: Vec<f64>,
    /// The coefficients for the formula's slots. Most models of a path never score a row.
    slots: OnceLock<Vec<f64>>,
}

impl PartialEq for PipelineModel {
    fn eq(&self, other: &Self) -> bool {
        (&self.formula, &self.model, &self.baselines)
            == (&other.formula, &other.model, &other.baselines)
    }
}

/// The weighted mean of each feature.
pub(super) fn column_means(data: &Dataset<'_, f64, Class>) -> Result<Vec<f64>> {
    let mut shares = data
        .row_weights()?
        .unwrap_or_else(|| vec![1.0; data.rows()]);
    let largest = shares.iter().copied().fold(0.0, f64::max);
    let total: f64 = shares.iter().map(|weight| weight / largest).sum();
    shares
        .iter_mut()
        .for_each(|share| *share = *share / largest / total);
    let design = data.features().design;
    Ok(if design.features() == 0 {
        Vec::new()
    } else {
        design.correlations(&[&shares])
    })
}

/// Fails if a learner has fitted an intercept that the formula has not.
pub(super) fn check_no_intercept<L>(formula: &FittedFormula, model: &AnyModel<L>) -> Result<()> {
    ensure!(
        formula.has_intercept() || model.intercepts().iter().all(|&b| b == 0.0),
        Unsupported,
        "the formula has no intercept, and the learner has fitted one: set `intercept(false)` on the binary learner"
    );
    Ok(())
}

impl Coefficients for PipelineModel {
    fn matrix(&self) -> DMatrix<f64> {
        self.model.coefficients().into_owned()
    }

    fn row_names(&self) -> Vec<String> {
        self.model.score_names()
    }

    fn column_name(&self, column: usize) -> String {
        self.formula.encoder.name(Space::Features, column)
    }

    fn outcome(&self) -> Option<String> {
        Some(match self.has_one_score() {
            true => self
                .formula
                .outcome(&self.classes()[self.model.scored_class()].to_string()),
            false => self
                .formula
                .encoder
                .plan
                .response
                .trim_matches('`')
                .to_owned(),
        })
    }
}

impl PipelineModel {
    /// From a model that some learner has fitted to `data`.
    pub(crate) fn new(
        formula: FittedFormula,
        model: AnyModel<Class>,
        data: &Dataset<'_, f64, Class>,
    ) -> Result<Self> {
        Self::check(&formula, &model)?;
        check_no_intercept(&formula, &model)?;
        Ok(Self::with_means(formula, model, &column_means(data)?))
    }

    pub(super) fn check<L: Clone>(formula: &FittedFormula, model: &AnyModel<L>) -> Result<()> {
        let (made, taken) = (formula.feature_count(), model.feature_count());
        ensure!(
            made == taken,
            Shape,
            "the formula makes {made} features, but the model takes {taken}"
        );
        Ok(())
    }

    pub(super) fn with_means(
        formula: FittedFormula,
        model: AnyModel<Class>,
        means: &[f64],
    ) -> Self {
        let (coefficients, mut baselines) = (model.coefficients(), Vec::new());
        for (columns, _) in &formula.encoder.layout(Space::Features).terms {
            let mean = |k: usize| {
                columns
                    .clone()
                    .map(|j| means[j] * coefficients[(k, j)])
                    .sum::<f64>()
            };
            baselines.extend((0..coefficients.nrows()).map(mean));
        }
        Self::of(formula, model, baselines)
    }

    pub(super) fn of(
        formula: FittedFormula,
        mut model: AnyModel<Class>,
        baselines: Vec<f64>,
    ) -> Self {
        // The formula has the names, and ties go to the first class.
        (model.feature_names, model.tie_order) = (None, None);
        model.needs_offsets = formula.encoder.has_offsets();
        Self {
            intercepts: model.intercepts().data.into(),
            formula,
            model,
            baselines,
            slots: OnceLock::new(),
        }
    }

    /// The sorted class labels.
    pub fn classes(&self) -> &[Class] {
        self.model.classes()
    }

    /// As [`Model::event`](crate::Model::event). The example of [`with_event`](Self::with_event) shows it in use.
    pub fn event(&self) -> Option<&Class> {
        self.model.event()
    }

    /// As [`Model::with_event`](crate::Model::with_event), for a model that is fitted or loaded already.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let loans = Frame::new().with("loan", ["good", "bad", "good", "bad"])?.with("debt", [1, 2, 3, 4])?;
    /// let model = Pipeline::new(Formula::new("loan ~ debt")?, LogisticRegression::new()).fit(&loans)?;
    /// assert!(model.event().is_none() && model.score_record(&[("debt", 0)])?.probability().is_err());
    /// assert!(model.with_event("bad")?.score_record(&[("debt", 0)])?.probability()? < 0.1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that.
    pub fn with_event(self, class: impl Into<Class>) -> Result<Self> {
        let (scored, has_one_score) = (self.model.scored_class(), self.has_one_score());
        let Self {
            mut formula,
            model,
            mut baselines,
            ..
        } = self;
        let model = model.with_event(class)?;
        if has_one_score && model.scored_class() != scored {
            baselines.iter_mut().for_each(|mean| *mean = -*mean);
        }
        formula.event = model.event().cloned();
        Ok(Self::of(formula, model, baselines))
    }

    /// As [`Model::with_threshold`](crate::Model::with_threshold). It then holds for every record and frame. The example of
    /// [`evaluate`](Self::evaluate) shows it in use.
    ///
    /// # Errors
    /// As for that.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        self.check_log_odds()?;
        Ok(Self {
            model: self.model.with_threshold(threshold)?,
            ..self
        })
    }

    /// The one that [`with_threshold`](Self::with_threshold) has set.
    pub fn threshold(&self) -> Option<f64> {
        self.model.threshold()
    }

    /// The terms, the features' names, and the columns that a record needs.
    pub fn formula(&self) -> &FittedFormula {
        &self.formula
    }

    /// The model of the formula's features, with its coefficients and its report.
    pub fn model(&self) -> &AnyModel<Class> {
        &self.model
    }

    /// The number of linear scores: one, or one for each class or member.
    pub(super) fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    /// Whether one score stands for both of two classes.
    pub(super) fn has_one_score(&self) -> bool {
        self.outputs() == 1
            && self.model.scorer.cuts().is_none()
            && self.model.scorer.decoder().is_none()
    }

    /// Slot after slot, with one for each output.
    pub(super) fn slots(&self) -> &[f64] {
        self.slots.get_or_init(|| {
            self.formula
                .encoder
                .for_slots(self.model.coefficients().as_slice(), self.outputs())
        })
    }

    /// One row's scores for the classes, or the one for two, from its linear ones.
    pub(super) fn class_scores<'s>(&self, members: &'s [f64]) -> Cow<'s, [f64]> {
        if let Some(cuts) = self.model.scorer.cuts() {
            return Vec::from(cuts.log_probabilities(members).data).into();
        }
        let Some(decoder) = self.model.scorer.decoder() else {
            return members.into();
        };
        let mut scores = vec![0.0; self.classes().len()];
        let even = self.model.scorer.member_link().median();
        decoder.scores(
            &Vec::from_iter(members.iter().map(|score| score - even)),
            &mut scores,
        );
        scores.into()
    }

    /// The class that any threshold gives, or that with the highest score. Ties go as in a [`Model`](crate::Model).
    pub(super) fn winner(&self, members: &[f64]) -> usize {
        if let Some(class) = self.model.decided(members.len(), |k| members[k]) {
            return class;
        }
        match *self.class_scores(members) {
            [score] if score > self.model.scorer.member_link().median() => {
                self.model.scored_class()
            }
            [_] => 1 - self.model.scored_class(),
            ref scores => vector::first_largest(scores),
        }
    }

    pub(super) fn check_log_odds(&self) -> Result<()> {
        self.model.require_classes()?;
        ensure!(
            self.model.scorer.has_log_odds(),
            Unsupported,
            "this model's scores are not log-odds: use its `scores`, or the pipeline's `calibrate`"
        );
        Ok(())
    }

    /// What has to be taken from each logit to undo balancing.
    pub(super) fn balancing_shifts(&self) -> Result<Vec<f64>> {
        self.model
            .scorer
            .balancing_shifts()
            .ok_or_else(not_balanced)
    }

    /// One row's logit for each class, into zeros. Any `shifts` are taken from them.
    pub(super) fn write_logits(&self, members: &[f64], shifts: Option<&[f64]>, out: &mut [f64]) {
        let shift = |logit: usize| shifts.map_or(0.0, |shifts| shifts[logit]);
        let log_odds = |member: usize| {
            self.model.scorer.member_link().log_odds(members[member]) - shift(member)
        };
        if let Some(decoder) = self.model.scorer.decoder() {
            decoder.logits(&Vec::from_iter((0..members.len()).map(log_odds)), out);
        } else if self.model.scorer.cuts().is_some() {
            for (class, score) in self.class_scores(members).iter().enumerate() {
                out[class] = score - shift(class);
            }
        } else if members.len() == 1 {
            out[self.model.scored_class()] = log_odds(0);
        } else {
            for (class, out) in out.iter_mut().enumerate() {
                *out = log_odds(class);
            }
        }
    }

    /// The same for its probabilities.
    pub(super) fn write_probabilities(
        &self,
        members: &[f64],
        shifts: Option<&[f64]>,
        out: &mut [f64],
    ) {
        self.write_logits(members, shifts, out);
        let top = out.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        out.iter_mut()
            .for_each(|logit| *logit = libm::exp(*logit - top));
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|share| *share /= total);
    }
}
