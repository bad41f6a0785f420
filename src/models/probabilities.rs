//! What a model whose scores are log-odds gives beyond classes.

use nalgebra::DMatrix;

use super::{Linear, Model, Scorer, log_odds};
use crate::inputs::{AsFeatures, Label, place_of};
use crate::kernel::{Real, probabilities};
use crate::losses::LogOdds;
use crate::outcomes::Result;

impl<T: Real, L: Clone, S: Scorer<Scalar = T> + LogOdds> Model<L, S> {
    /// A row for each row, and a column for each of the sorted [`classes`](Self::classes). Each row sums to 1.
    pub fn probabilities<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>> {
        Ok(self.by_class(&self.predicted(&x.as_features()?, S::logits)?, false))
    }

    /// Each row's probability of one class.
    ///
    /// ```
    /// let model = logitron::LogisticRegression::new().fit(&[[1.0], [2.0], [3.0], [4.0]], &["good", "bad", "good", "bad"])?;
    /// assert!(model.probability_of(&[[4.0]], "bad")?[0] > 0.7);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also if the model has no such class.
    pub fn probability_of<X: AsFeatures<Scalar = T> + ?Sized>(
        &self,
        x: &X,
        class: impl Into<L>,
    ) -> Result<Vec<T>>
    where
        L: Label,
    {
        let column = place_of(&self.classes, &class.into())?;
        Ok(self
            .probabilities(x)?
            .column(column)
            .iter()
            .copied()
            .collect())
    }

    /// The logarithms of the [`probabilities`](Self::probabilities), which stay accurate where those round to 0 or 1.
    pub fn log_probabilities<X: AsFeatures<Scalar = T> + ?Sized>(
        &self,
        x: &X,
    ) -> Result<DMatrix<T>> {
        Ok(self.by_class(&self.predicted(&x.as_features()?, S::logits)?, true))
    }

    /// For a model that was fitted with `balanced` or `class_weights`, the [`probabilities`](Self::probabilities) at the
    /// classes' true shares of the training rows. Each class's is divided by the factor on its weights.
    ///
    /// ```
    /// // One row in four is an event, whatever its value.
    /// let (x, y) = ([[0.0_f64], [1.0]].repeat(4), [1, 1, 0, 0, 0, 0, 0, 0]);
    /// let model = logitron::LogisticRegression::new().balanced().fit(&x, &y)?;
    /// assert!(model.report().is_balanced() && (model.probabilities(&x)?[(0, 1)] - 0.5).abs() < 1e-6);
    /// assert!((model.unbalanced_probabilities(&x)?[(0, 1)] - 0.25).abs() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also if the model has no record of that.
    pub fn unbalanced_probabilities<X: AsFeatures<Scalar = T> + ?Sized>(
        &self,
        x: &X,
    ) -> Result<DMatrix<T>> {
        Ok(self.by_class(
            &self.predicted(&x.as_features()?, S::unbalanced_logits)?,
            false,
        ))
    }

    /// The [`event`](Self::event) where its probability is above `threshold`, and else the other class. To keep a threshold with the
    /// model, use [`with_threshold`](Self::with_threshold).
    ///
    /// # Errors
    /// Also if there are more than two classes, the event is not known, or the threshold is not in `[0, 1]`.
    pub fn predict_at<X: AsFeatures<Scalar = T> + ?Sized>(
        &self,
        x: &X,
        threshold: f64,
    ) -> Result<Vec<L>> {
        let event = self.check_threshold(threshold)?;
        let odds = self.event_odds(&self.predicted(&x.as_features()?, S::logits)?);
        let cut = log_odds(threshold);
        let class = |odds: T| {
            if odds.to_f64() > cut {
                event
            } else {
                1 - event
            }
        };
        Ok(odds
            .into_iter()
            .map(|odds| self.classes[class(odds)].clone())
            .collect())
    }
}

impl<T: Real, L: Clone, S: Scorer<Scalar = T>> Model<L, S> {
    /// Each row's logit for the scored one of two classes against the other. A softmax has a logit for each.
    pub(super) fn event_odds(&self, logits: &DMatrix<T>) -> Vec<T> {
        let (event, other) = (self.scored_class(), 1 - self.scored_class());
        let odds = |i: usize| {
            if logits.ncols() == 1 {
                logits[i]
            } else {
                logits[(i, event)] - logits[(i, other)]
            }
        };
        (0..logits.nrows()).map(odds).collect()
    }

    /// The probabilities of the sorted classes, or their `logarithms`.
    fn by_class(&self, logits: &DMatrix<T>, logarithms: bool) -> DMatrix<T> {
        let mut all = normalize(logits, logarithms);
        if logits.ncols() == 1 && self.scored_class() == 0 {
            all.swap_columns(0, 1);
        }
        all
    }
}

impl<T: Real, L: Clone, F: LogOdds> Model<L, Linear<T, F>> {
    /// The probabilities for given [`scores`](Self::scores).
    pub fn probabilities_from_scores(&self, scores: &DMatrix<T>) -> Result<DMatrix<T>> {
        self.check_scores(scores, scores.nrows())?;
        Ok(self.by_class(&self.scorer.log_odds(scores.clone()), false))
    }
}

pub(super) fn normalize<T: Real>(logits: &DMatrix<T>, logarithms: bool) -> DMatrix<T> {
    let values = probabilities(
        &T::erase(logits.as_slice()).widen(),
        logits.nrows(),
        logarithms,
    );
    let mut matrix = DMatrix::from_vec(logits.nrows(), logits.ncols().max(2), T::narrow(values));
    if logarithms {
        // The difference of two finite scores can overflow.
        let least = T::of(if T::SINGLE { f32::MIN.into() } else { f64::MIN });
        matrix.apply(|value| *value = value.max(least));
    }
    matrix
}
