//! The calls that evaluate a model on a dataset.

use nalgebra::DMatrix;

use super::Evaluation;
use super::tested::{Outcome, Tested};
use crate::inputs::{AsFeatures, Dataset, Label, Weights, settle_event};
use crate::kernel::{Real, vector};
use crate::measures::Truth;
use crate::models::{Model, Predictions, Scorer};
use crate::outcomes::{Result, ensure, fail};
use crate::tuning::Folds;

/// An event that the dataset names comes before the model's.
fn evaluation<L: Label>(
    classes: Vec<L>,
    tested: Tested,
    event: Option<&L>,
) -> Result<Evaluation<L>> {
    let report = Evaluation::new(classes, tested, &str::to_owned)?;
    match event {
        Some(event) => report.with_event(event.clone()),
        None => Ok(report),
    }
}

impl<T: Real, L: Label, S: Scorer<Scalar = T>> Model<L, S> {
    /// Measures it on labelled rows, with their weights and offsets. Class weights are for fitting, and do not count here. The
    /// example of [`Evaluation`] shows it in use.
    ///
    /// # Errors
    /// As for [`predict`](Self::predict); or if the rows have only one class, or one that the model lacks.
    pub fn evaluate(&self, data: &Dataset<'_, T, L>) -> Result<Evaluation<L>> {
        evaluation(self.classes.clone(), self.test(data)?, data.event.as_ref())
    }

    fn test(&self, data: &Dataset<'_, T, L>) -> Result<Tested> {
        let data = data.without_class_weights();
        let mut outcomes = Vec::with_capacity(data.rows());
        for row in data.weighted_rows()? {
            for (label, weight) in data.cases(row) {
                let unknown = |_| {
                    let name = data.class_name(label);
                    let error = fail!(
                        Classes,
                        "row {row}: its label {name} is not one of the model's classes. Train on rows that have it"
                    );
                    error.at(Some(row), None)
                };
                let class = self.classes.binary_search(label).map_err(unknown)?;
                outcomes.push(Outcome { row, class, weight });
            }
        }
        let rows = Vec::from_iter(outcomes.iter().map(|outcome| outcome.row));
        let tested = if rows.iter().copied().eq(0..data.rows()) {
            data.clone()
        } else {
            data.select_rows(&rows)?
        };
        let x = tested.as_features()?;
        Ok(Tested::new(
            outcomes,
            data.weight_kind() == Some(Weights::Sampling),
            self.predictions(&x)?,
        ))
    }
}

impl Folds {
    /// Evaluates the predictions that each fold's model makes for the rows that it has not seen. The folds are fitted in
    /// parallel. The example of [`Evaluation::threshold_for`] shows it in use. For a frame, see `Pipeline::cross_evaluate`.
    ///
    /// # Errors
    /// As for [`cross_validate`](Self::cross_validate) and [`Model::evaluate`], or if a row is tested more than once.
    pub fn cross_evaluate<'a, T: Real, L: Label + Send + Sync, S: Scorer<Scalar = T>>(
        &self,
        data: &Dataset<'a, T, L>,
        fit: impl Fn(&Dataset<'a, T, L>) -> Result<Model<L, S>> + Sync,
    ) -> Result<Evaluation<L>> {
        self.check_tests_once()?;
        let (folds, _) = self.map_parts(data, &|[train, test], rows| {
            let model = fit(&train)?;
            let mut tested = model.test(&test)?;
            tested
                .outcomes
                .iter_mut()
                .for_each(|outcome| outcome.row = rows[outcome.row]);
            Ok((model.classes, tested))
        })?;
        let (mut classes, folds): (Vec<_>, Vec<_>) = folds.into_iter().unzip();
        classes.dedup();
        ensure!(
            classes.len() == 1,
            Classes,
            "the folds' models have different classes: fit each to all of its training part"
        );
        evaluation(
            classes.remove(0),
            Tested::pooled(&folds, self.groups())?,
            data.event.as_ref(),
        )
    }
}

impl<L: Label> Truth<'_, L> {
    /// Evaluates the probabilities of any model at all, which have a column for each of the sorted classes. A probability of 0
    /// counts as the scalar's epsilon, or as the least other one. The example of [`Evaluation::compare`] shows it in use.
    ///
    /// # Errors
    /// As for [`log_loss`](Self::log_loss), or if the rows have only one class.
    pub fn evaluate<T: Real>(&self, probabilities: &DMatrix<T>) -> Result<Evaluation<L>> {
        let (places, weights) = self.columns(probabilities)?;
        let classes = self.sorted_classes(&weights)?;
        ensure!(
            classes.len() > 1,
            Classes,
            "an evaluation needs two or more classes, but there is one"
        );
        let outcome = |row: usize| Outcome {
            row,
            class: places[row],
            weight: weights[row],
        };
        let outcomes = Vec::from_iter(
            (0..places.len())
                .map(outcome)
                .filter(|outcome| outcome.weight > 0.0),
        );

        let positive = probabilities
            .iter()
            .map(|p| p.to_f64())
            .filter(|&p| p > 0.0);
        let least = positive.fold(T::default_epsilon().to_f64(), f64::min);
        let logit = |row: usize, class: usize| probabilities[(row, class)].to_f64().max(least).ln();
        let count = classes.len();
        let scores = Vec::from_iter(
            outcomes
                .iter()
                .flat_map(|outcome| (0..count).map(|class| logit(outcome.row, class))),
        );
        let predictions = Predictions {
            classes: count,
            predicted: scores
                .chunks_exact(count)
                .map(vector::first_largest)
                .collect(),
            scores,
            are_logits: true,
            event: settle_event(&classes, self.event.as_ref())?,
            threshold: None,
        };
        Evaluation::new(
            classes,
            Tested::new(outcomes, self.is_sampled(), predictions),
            &str::to_owned,
        )
    }
}
