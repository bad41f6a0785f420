use std::sync::Arc;

use nalgebra::DMatrix;

use super::classifier::Model;
use super::scorer::Scorer;
use crate::inputs::{AsFeatures, Features};
use crate::kernel::Real;
use crate::losses::{LogOdds, logistic};
use crate::outcomes::{Result, ensure, limits};

/// What [`Multilabel`](crate::Multilabel) fits, whose example shows it in use: a binary model for each label `L`.
///
/// A row has each label whose model's log-odds, or else score, is above that label's threshold. Those start at 0, which is a
/// probability of one half. Every method that takes rows fails as a [`Model`]'s does.
#[derive(Clone, Debug, PartialEq)]
pub struct MultilabelModel<L, S> {
    pub(crate) labels: Vec<L>,
    pub(crate) members: Vec<Model<bool, S>>,
    pub(crate) thresholds: Vec<f64>,
}

impl<T: Real, L: Clone, S: Scorer<Scalar = T>> MultilabelModel<L, S> {
    /// The sorted labels.
    pub fn labels(&self) -> &[L] {
        &self.labels
    }

    /// Each label's own model.
    pub fn members(&self) -> &[Model<bool, S>] {
        &self.members
    }

    /// Each label's threshold, on the scale of the [`scores`](Self::scores).
    pub fn thresholds(&self) -> &[f64] {
        &self.thresholds
    }

    /// The model with other thresholds, on that scale.
    ///
    /// # Errors
    /// Unless there is a finite one for each label.
    pub fn with_thresholds(self, thresholds: impl Into<Vec<f64>>) -> Result<Self> {
        let (thresholds, count) = (thresholds.into(), self.labels.len());
        ensure!(
            thresholds.len() == count && thresholds.iter().all(|threshold| threshold.is_finite()),
            InvalidSetting,
            "the model has {count} labels: give a finite threshold for each"
        );
        Ok(Self { thresholds, ..self })
    }

    /// The same from the probability above which each label is to be given.
    ///
    /// # Errors
    /// Unless there is one in `[0, 1]` for each label.
    pub fn with_probability_thresholds(self, thresholds: &[f64]) -> Result<Self>
    where
        S: LogOdds,
    {
        ensure!(
            thresholds.iter().all(|p| (0.0..=1.0).contains(p)),
            InvalidSetting,
            "a threshold is no probability: give each in [0, 1]"
        );
        self.with_thresholds(Vec::from_iter(
            thresholds
                .iter()
                .map(|p| (p / (1.0 - p)).ln().clamp(f64::MIN, f64::MAX)),
        ))
    }

    /// A row for each row, and a column for each label. They are log-odds if the model has probabilities, and have any
    /// offsets that the rows have.
    pub fn scores<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>> {
        let mut x = x.as_features()?;
        let (rows, labels) = (x.rows(), self.labels.len());
        ensure!(
            rows.saturating_mul(labels) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {labels} scores are past the limit of {}: predict in batches",
            limits::SCORES
        );
        let offsets = x.offsets.take();
        let count = offsets
            .as_ref()
            .map_or(rows * labels, |offsets| offsets.len());
        ensure!(
            count == rows * labels,
            Shape,
            "there are {count} offsets: give one for each row and label"
        );
        let mut all = DMatrix::zeros(rows, labels);
        for (label, member) in self.members.iter().enumerate() {
            x.offsets = offsets
                .as_ref()
                .map(|offsets| Arc::new(offsets[label * rows..][..rows].to_vec()));
            all.column_mut(label)
                .copy_from_slice(&member.event_odds(&member.checked(&x, S::logits)?));
        }
        Ok(all)
    }

    /// The scores behind a prediction.
    pub(crate) fn predicted_scores(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        self.members[0].check_predictable(x.offsets.is_some())?;
        self.scores(x)
    }

    /// Each label's own probability, in that shape. A row need not sum to 1.
    pub fn probabilities<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>>
    where
        S: LogOdds,
    {
        Ok(self.predicted_scores(&x.as_features()?)?.map(logistic))
    }

    /// Each row's sorted labels, of which it may have none.
    pub fn predict<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<Vec<Vec<L>>> {
        let scores = self.predicted_scores(&x.as_features()?)?;
        Ok((0..scores.nrows())
            .map(|row| self.labels_above(&scores, row))
            .collect())
    }

    /// The labels whose scores in a row are above their thresholds.
    pub(crate) fn labels_above(&self, scores: &DMatrix<T>, row: usize) -> Vec<L> {
        let is_above = |label: &usize| scores[(row, *label)].to_f64() > self.thresholds[*label];
        let above = (0..self.labels.len()).filter(is_above);
        above.map(|label| self.labels[label].clone()).collect()
    }
}
