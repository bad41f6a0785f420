//! Scoring with the coefficients that an online pipeline has reached.

use std::borrow::Cow;

use nalgebra::DMatrix;
use serde::Serialize;

use super::learning::{Learnt, OnlinePipeline, Stage};
use crate::inputs::Class;
use crate::kernel::check_memory;
use crate::outcomes::{Result, ensure, fail, limits};
use crate::scale::online::{Online, Readout};
use crate::tables::formula::{FittedFormula, Scratch, Space};
use crate::tables::pipeline::reasons::Weighing;
use crate::tables::pipeline::scoring::check_finite;
use crate::tables::pipeline::{PipelineModel, Prediction};

/// All that a prediction needs but the coefficients, which change with every row.
#[derive(Clone)]
pub(super) struct Serving {
    /// Only its formula, its classes and its kind of scores are used.
    model: PipelineModel,
    readout: Readout,
}

impl Serving {
    pub fn of<F>(learner: &Online<f64, Class, F>, formula: &FittedFormula) -> Result<Self> {
        Ok(Self {
            readout: learner.readout()?,
            model: PipelineModel::of(formula.clone(), learner.model()?.into(), Vec::new()),
        })
    }
}

impl<F> OnlinePipeline<F> {
    fn ready(&self) -> Result<(&Learnt, &Serving)> {
        if let Stage::Learning(learnt) = &self.stage
            && let Some(serving) = &learnt.serving
        {
            return Ok((learnt, serving));
        }
        self.learner.model()?;
        Err(fail!(Classes, "there is no model yet: feed more rows"))
    }

    /// As [`PipelineModel::score_record`], with all that has been learnt so far. It costs about as much as that, though
    /// reasons take a pass over the features that have been seen.
    ///
    /// # Errors
    /// As for that, and for [`Online::model`].
    pub fn score_record(&self, record: &(impl Serialize + ?Sized)) -> Result<Prediction<'_>> {
        let (learnt, serving) = self.ready()?;
        let encoder = &learnt.formula.encoder;
        let rows = encoder.record(record)?;
        let (mut scratch, mut entries) = (Scratch::default(), Vec::new());
        encoder.encode((&rows, &[]), 0, Space::Slots, &mut scratch, &mut entries)?;
        let mut scores = self.learner.intercepts(&serving.readout);
        for &(slot, value) in &entries {
            let coefficients = self.of_slot(slot as usize);
            scores
                .iter_mut()
                .zip(&*coefficients)
                .for_each(|(score, w)| *score += w * value);
        }
        check_finite(&scores, &rows, 0)?;
        Ok(Prediction::new(
            &serving.model,
            self,
            entries,
            scores,
            encoder.details(&rows, 0, &scratch),
        ))
    }

    /// The model so far, to score frames with, evaluate, export or serve. It has a coefficient for every bucket of a hash.
    ///
    /// # Errors
    /// As for [`Online::model`], or past [`limits::COEFFICIENTS`].
    pub fn model(&self) -> Result<PipelineModel> {
        let (
            Learnt {
                formula, features, ..
            },
            serving,
        ) = self.ready()?;
        let (scores, width) = (serving.model.outputs(), formula.feature_count());
        ensure!(
            scores.saturating_mul(width) <= limits::COEFFICIENTS,
            TooLarge,
            "{scores} scores with {width} features are past the limits of a model: hash to fewer bits, or use `score_record`"
        );
        check_memory(2 * scores * width, "the model")?;
        let mut model = self.learner.model()?;
        let seen = std::mem::replace(
            &mut model.scorer.coefficients,
            DMatrix::zeros(scores, width),
        );
        for (&feature, coefficients) in features.iter().zip(seen.column_iter()) {
            model
                .scorer
                .coefficients
                .set_column(feature as usize, &coefficients);
        }
        model.features = width;
        let terms = 0..formula.encoder.plan.terms.len();
        let baselines = terms
            .flat_map(|term| self.baseline(term).into_owned())
            .collect();
        Ok(PipelineModel::of(formula.clone(), model.into(), baselines))
    }
}

/// Before there is a model, there are no scores.
impl<F> Weighing for OnlinePipeline<F> {
    fn of_slot(&self, slot: usize) -> Cow<'_, [f64]> {
        let Ok((learnt, serving)) = self.ready() else {
            return Cow::default();
        };
        let feature = learnt.formula.encoder.feature_in(slot);
        match feature.and_then(|feature| learnt.columns.get(&(feature as u32))) {
            Some(&column) => self
                .learner
                .coefficients_at(&serving.readout, column as usize)
                .collect(),
            None => vec![0.0; serving.model.outputs()].into(),
        }
    }

    fn baseline(&self, term: usize) -> Cow<'_, [f64]> {
        let Ok((learnt, serving)) = self.ready() else {
            return Cow::default();
        };
        let (own, _) = &learnt.formula.encoder.layout(Space::Features).terms[term];
        let mut parts = vec![0.0; serving.model.outputs()];
        for column in (0..learnt.features.len())
            .filter(|&column| own.contains(&(learnt.features[column] as usize)))
        {
            let mean = learnt.sums[column] / learnt.weight;
            let coefficients = self.learner.coefficients_at(&serving.readout, column);
            parts
                .iter_mut()
                .zip(coefficients)
                .for_each(|(part, w)| *part += mean * w);
        }
        parts.into()
    }
}
