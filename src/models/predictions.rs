//! All that a model says of some rows, in one form for every kind of model.

use super::{Model, Scorer};
use crate::inputs::Features;
use crate::kernel::Real;
use crate::outcomes::Result;

pub(crate) struct Predictions {
    pub classes: usize,
    /// The place of each row's class.
    pub predicted: Vec<usize>,
    /// Row after row, with one for each class.
    pub scores: Vec<f64>,
    /// Whether those are log-probabilities, up to a constant for each row.
    pub are_logits: bool,
    pub event: Option<usize>,
    pub threshold: Option<f64>,
}

impl<T: Real, L: Clone, S: Scorer<Scalar = T>> Model<L, S> {
    pub(crate) fn predictions(&self, x: &Features<'_, T>) -> Result<Predictions> {
        let mut given = self.predicted(x, S::scores)?;
        let predicted = self.winners(&given);
        let are_logits = self.scorer.has_log_odds();
        if are_logits && !self.scorer.logits_are_scores() {
            given = self.predicted(x, S::logits)?;
        }
        let (classes, scored) = (self.classes.len(), self.scored_class());
        let score = |row: usize, class: usize| match given.ncols() {
            1 if class == scored => given[row].to_f64(),
            1 => 0.0,
            _ => given[(row, class)].to_f64(),
        };
        let scores =
            (0..given.nrows()).flat_map(|row| (0..classes).map(move |class| score(row, class)));
        Ok(Predictions {
            classes,
            predicted,
            scores: scores.collect(),
            are_logits,
            event: self.event,
            threshold: self.threshold(),
        })
    }
}
