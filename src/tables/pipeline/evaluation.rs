//! Evaluating a pipeline's model on a frame, and a pipeline on folds.

use super::fitting::outcomes;
use super::{Learner, Pipeline, PipelineModel, Tunable};
use crate::inputs::{Class, Weights};
use crate::models::Predictions;
use crate::outcomes::{Result, fail, listing};
use crate::statistics::{Evaluation, Outcome, Tested};
use crate::tables::formula::{FittedFormula, Response, Training};
use crate::tables::frame::Frame;
use crate::tuning::{Fold, Folds};

impl PipelineModel {
    /// Measures it on the rows of a frame, with the column of weights or of trials that it was fitted with.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{Aim, Folds, Formula, LogisticRegression, Pipeline};
    ///
    /// let customers = TableReader::new().read_frame("examples/data/customers.csv")?;
    /// let [train, test] = Folds::hold_out(0.25).stratify_by("left").split_once(&customers)?;
    /// let pipeline = Pipeline::new(Formula::new("left ~ plan + months")?.impute(), LogisticRegression::new());
    ///
    /// let held_out = pipeline.cross_evaluate_tuned(&train, &Folds::stratified(5))?;
    /// let model = pipeline.fit_tuned(&train)?.with_threshold(held_out.threshold_for(Aim::Recall(0.9))?)?;
    /// assert!(model.threshold() < Some(0.5));
    /// println!("{}", model.evaluate(&test)?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`predict`](Self::predict); or if a label is missing or is none of its classes, or the rows have only one class.
    pub fn evaluate(&self, frame: &Frame) -> Result<Evaluation<Class>> {
        self.model.require_classes()?;
        let (mut response, weights) = self.formula.response(frame, false)?;
        response.respell(self.classes());
        let weight = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]);
        let rows = Vec::from_iter((0..frame.rows()).map(|row| (row, [weight(row); 2])));
        evaluation(
            &self.formula,
            self.classes().to_vec(),
            self.test(frame, &response, &rows)?,
        )
    }

    /// Takes some rows, each with the weight of its failures and that of its successes.
    fn test(
        &self,
        frame: &Frame,
        response: &Response,
        rows: &[(usize, [f64; 2])],
    ) -> Result<Tested> {
        let (rows, labels, weights) = outcomes(response, rows);
        let outcome = |((&row, label), weight): ((&usize, Class), f64)| match self
            .classes()
            .binary_search(&label)
        {
            Ok(class) => Ok(Outcome { row, class, weight }),
            Err(_) => {
                let known = listing(self.classes().iter().map(|class| format!("{class:?}")));
                let error = fail!(
                    Classes,
                    "the label {label:?} is none of the model's classes, which are {known}. Recode it, or train on rows that have it"
                );
                Err(frame.blame(error, row, None))
            }
        };
        let outcomes = rows
            .iter()
            .zip(labels)
            .zip(weights)
            .map(outcome)
            .collect::<Result<_>>()?;
        let predictions = self.predictions(&self.member_scores(frame, Some(&rows))?);
        Ok(Tested::new(
            outcomes,
            response.weight_kind == Some(Weights::Sampling),
            predictions,
        ))
    }

    /// From the linear scores of some rows.
    fn predictions(&self, members: &[f64]) -> Predictions {
        let (classes, are_logits) = (self.classes().len(), self.check_log_odds().is_ok());
        let rows = members.chunks_exact(self.outputs());
        let mut scores = vec![0.0; rows.len() * classes];
        for (members, out) in rows.clone().zip(scores.chunks_exact_mut(classes)) {
            if are_logits {
                self.write_logits(members, None, out);
            } else if self.has_one_score() {
                out[self.model.scored_class()] = members[0];
            } else {
                out.copy_from_slice(&self.class_scores(members));
            }
        }
        Predictions {
            classes,
            predicted: rows.map(|members| self.winner(members)).collect(),
            scores,
            are_logits,
            event: self.model.event,
            threshold: self.threshold(),
        }
    }
}

fn evaluation(
    formula: &FittedFormula,
    classes: Vec<Class>,
    tested: Tested,
) -> Result<Evaluation<Class>> {
    Evaluation::new(classes, tested, &|class| formula.outcome(class))
}

/// Evaluates the model that `fit` makes of each fold.
fn out_of_fold(
    training: &Training<'_>,
    folds: &Folds,
    fit: &(dyn Fn(&Fold) -> Result<PipelineModel> + Sync),
) -> Result<Evaluation<Class>> {
    folds.check_tests_once()?;
    // Faults of the whole frame are not to be blamed on a fold.
    let formula = training.fit()?;
    let data = training.dataset(&formula, training.weights.clone())?;
    let folds = training.folds(folds)?;
    let (parts, _) = folds.map(&data, &|fold| {
        let model = fit(&fold)?;
        model.model.require_classes()?;
        Ok((
            model.classes().to_vec(),
            model.test(training.frame, &training.response, &fold.tested)?,
        ))
    })?;
    let (mut classes, parts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    evaluation(
        &formula,
        classes.swap_remove(0),
        Tested::pooled(&parts, folds.groups())?,
    )
}

impl<E: Learner> Pipeline<E> {
    /// Evaluates the predictions that each fold's [`fit`](Self::fit) makes for the rows that it has not seen.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{Folds, Formula, LogisticRegression, Pipeline, Result};
    ///
    /// let customers = TableReader::new().read_frame("examples/data/customers.csv")?;
    /// let held_out = |formula: &str| -> Result<_> {
    ///     let pipeline = Pipeline::new(Formula::new(formula)?.impute(), LogisticRegression::new().l2(0.01));
    ///     pipeline.cross_evaluate(&customers, &Folds::stratified(5))
    /// };
    /// println!("{}", held_out("left ~ plan + months")?.compare(&held_out("left ~ plan")?)?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), [`Folds::split`] and [`PipelineModel::evaluate`], or if a row is tested more than once.
    pub fn cross_evaluate(&self, frame: &Frame, folds: &Folds) -> Result<Evaluation<Class>> {
        let training = self.training(frame)?;
        out_of_fold(&training, folds, &|fold| self.fit_fold(&training, fold))
    }
}

impl<E: Tunable<Model = PipelineModel>> Pipeline<E> {
    /// The same for [`fit_tuned`](Self::fit_tuned). Each fold chooses its own penalty, from its training rows alone. The example of
    /// [`PipelineModel::evaluate`] shows it in use.
    ///
    /// # Errors
    /// As for that, and for [`cross_evaluate`](Self::cross_evaluate).
    pub fn cross_evaluate_tuned(&self, frame: &Frame, folds: &Folds) -> Result<Evaluation<Class>> {
        let training = self.training_on_path(frame)?;
        out_of_fold(&training, folds, &|fold| {
            self.best_of(&training.within(fold)?)
        })
    }
}
