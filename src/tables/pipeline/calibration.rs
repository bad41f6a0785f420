//! Platt scaling on scores that come from cross-validation.

use nalgebra::DVector;

use super::fitting::outcomes;
use super::{Learner, Pipeline, PipelineModel};
use crate::inputs::Class;
use crate::losses::CrossEntropy;
use crate::measures::Platt;
use crate::models::{Ensemble, Linear};
use crate::outcomes::{Report, Result, ensure};
use crate::tables::frame::Frame;
use crate::tuning::Folds;

impl<E: Learner> Pipeline<E> {
    /// Fits all rows, and turns the scores into log-odds by [`Platt`] scaling, so that the model gives probabilities. The
    /// curve is fitted to the scores that each fold gives the rows that it has not seen.
    ///
    /// ```
    /// use logitron::{Folds, Formula, Frame, LinearSvm, Pipeline};
    ///
    /// let frame = Frame::new().with("x", 0..60)?.with("y", (0..60).map(|x| x + x * x % 23 > 40))?;
    /// let model = Pipeline::new(Formula::new("y ~ x")?, LinearSvm::new().l2(0.1)).calibrate(&frame, &Folds::stratified(5))?;
    /// assert!(model.score_record(&[("x", 59)])?.probability()? > 0.9);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit`](Self::fit) and [`Folds::split`]. Also for a softmax, or a formula with an offset.
    pub fn calibrate(&self, frame: &Frame, folds: &Folds) -> Result<PipelineModel> {
        let training = self.training(frame)?;
        let formula = training.fit()?;
        let data = training.dataset(&formula, training.weights.clone())?;
        let whole = self.fit_rows(formula, &data)?;
        let (classes, decoder, members) = (
            whole.classes(),
            whole.model.scorer.decoder(),
            whole.outputs(),
        );
        ensure!(
            !whole.formula.encoder.has_offsets(),
            Unsupported,
            "calibration would scale the formula's offset too, which is known"
        );
        ensure!(
            decoder.is_some() || (members == 1 && whole.model.scorer.cuts().is_none()),
            Unsupported,
            "Platt scaling needs one score to a row, but this model has one for each class"
        );
        let folds = training.folds(folds)?;
        let (held_out, _) = folds.map(&data, &|fold| {
            let (rows, labels, tested) = outcomes(&training.response, &fold.tested);
            Ok((
                self.fit_fold(&training, &fold)?
                    .member_scores(frame, Some(&rows))?,
                Vec::from_iter(labels.into_iter().zip(tested)),
            ))
        })?;
        let sides = decoder.map(|decoder| decoder.sides(classes.len()));
        let curve = |member: usize| {
            let rows = held_out
                .iter()
                .flat_map(|(scores, tested)| scores.chunks_exact(members).zip(tested));
            let point = |(scores, (label, weight)): (&[f64], &(Class, f64))| {
                let class = classes.binary_search(label).ok()?;
                let side = sides
                    .as_ref()
                    .map_or(Some(class == whole.model.scored_class()), |side| {
                        side(member, class)
                    })?;
                Some((scores[member], f64::from(side), *weight))
            };
            Platt::of_rows(
                rows.filter_map(point).collect(),
                training.response.weight_kind,
            )
        };
        whole.scaled(&(0..members).map(curve).collect::<Result<Vec<_>>>()?)
    }
}

impl PipelineModel {
    /// With a curve for each score.
    fn scaled(&self, curves: &[Platt]) -> Result<Self> {
        let (model, coefficients, intercepts) = (
            &self.model,
            self.model.coefficients(),
            self.model.intercepts(),
        );
        let member = |(m, curve): (usize, &Platt)| {
            let intercept =
                DVector::from_element(1, curve.slope() * intercepts[m] + curve.intercept());
            Linear::<f64, CrossEntropy>::new(coefficients.rows(m, 1) * curve.slope(), intercept)
        };
        let mut members = curves
            .iter()
            .enumerate()
            .map(member)
            .collect::<Result<Vec<_>>>()?;
        let scaled = match model.scorer.decoder() {
            Some(decoder) => model
                .with_scorer(Ensemble::new(
                    members,
                    decoder.clone(),
                    model.classes().len(),
                )?)
                .into(),
            None => {
                members[0].report = Report {
                    class_factors: None,
                    ..model.report().clone()
                };
                model.with_scorer(members.remove(0)).into()
            }
        };
        let baselines = self
            .baselines
            .iter()
            .zip(curves.iter().cycle())
            .map(|(mean, curve)| mean * curve.slope());
        Ok(Self::of(self.formula.clone(), scaled, baselines.collect()))
    }
}
