//! Measuring lists of labels, and choosing each label's threshold.

use std::collections::{BTreeMap, BTreeSet};

use super::ranking::Ranking;
use super::truth::Truth;
use crate::inputs::{AsFeatures, Dataset, Label};
use crate::kernel::Real;
use crate::models::{MultilabelModel, Scorer};
use crate::outcomes::Result;

/// Precision, recall and F1. A share of nothing counts as 0, as in scikit-learn. The example of [`LabelScores`] shows it in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retrieval {
    precision: f64,
    recall: f64,
    f1: f64,
}

impl Retrieval {
    /// From the weights of the right predictions, of all predictions, and of all true labels.
    fn new([right, predicted, actual]: [f64; 3]) -> Self {
        let share = |whole: f64| if whole > 0.0 { right / whole } else { 0.0 };
        Self {
            precision: share(predicted),
            recall: share(actual),
            f1: share(predicted.midpoint(actual)),
        }
    }

    /// The share of the predicted labels that is right.
    pub fn precision(self) -> f64 {
        self.precision
    }

    /// The share of the true labels that is found.
    pub fn recall(self) -> f64 {
        self.recall
    }

    /// Their harmonic mean.
    pub fn f1(self) -> f64 {
        self.f1
    }
}

/// How well predicted lists of labels match the true ones, over the labels that are in either.
///
/// ```
/// let (truth, predicted) = ([vec!['a'], vec!['a', 'b']], [vec!['a'], vec!['a']]);
/// let scores = logitron::Truth::new(&truth).label_scores(&predicted)?;
/// assert_eq!((scores.micro().f1(), scores.macro_average().f1()), (0.8, 0.5));
/// assert_eq!(scores.of(&'b').map(|b| b.recall()), Some(0.0));
/// assert_eq!((scores.hamming_loss(), scores.exact_match()), (0.25, 0.5));
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct LabelScores<L> {
    /// As [`Retrieval::new`] takes them, in shares of the rows' weight.
    counts: BTreeMap<L, [f64; 3]>,
    exact_match: f64,
}

impl<L: Label> LabelScores<L> {
    /// One label's, unless no row has it in either list.
    pub fn of(&self, label: &L) -> Option<Retrieval> {
        self.counts.get(label).copied().map(Retrieval::new)
    }

    /// With all labels' predictions pooled, so that the frequent labels count most.
    pub fn micro(&self) -> Retrieval {
        Retrieval::new([0, 1, 2].map(|kind| self.counts.values().map(|counts| counts[kind]).sum()))
    }

    /// The mean of the labels' own, so that each counts the same.
    pub fn macro_average(&self) -> Retrieval {
        let mean =
            |measure: fn(Retrieval) -> f64| self.mean(|counts| measure(Retrieval::new(counts)));
        Retrieval {
            precision: mean(Retrieval::precision),
            recall: mean(Retrieval::recall),
            f1: mean(Retrieval::f1),
        }
    }

    /// The share of all pairs of a row and a label that is wrong.
    pub fn hamming_loss(&self) -> f64 {
        self.mean(|[right, predicted, actual]| (predicted - right) + (actual - right))
    }

    /// The share of the rows whose whole list is right.
    pub fn exact_match(&self) -> f64 {
        self.exact_match
    }

    fn mean(&self, of_label: impl Fn([f64; 3]) -> f64) -> f64 {
        self.counts
            .values()
            .fold(0.0, |sum, &counts| sum + of_label(counts))
            / self.counts.len().max(1) as f64
    }
}

impl<Y: Label> Truth<'_, Y> {
    /// For rows that each have a list of labels, in any order. The example of [`LabelScores`] shows it in use.
    pub fn label_scores<L: Label>(&self, predicted: &[impl AsRef<[L]>]) -> Result<LabelScores<L>>
    where
        Y: AsRef<[L]>,
    {
        let weights = self.checked_weights(predicted.len())?;
        let (total, mut counts, mut exact) = (
            weights.iter().sum::<f64>(),
            BTreeMap::<&L, [f64; 3]>::new(),
            0.0,
        );
        for (row, &weight) in weights
            .iter()
            .enumerate()
            .filter(|(_, weight)| **weight > 0.0)
        {
            let [actual, predicted] =
                [self.labels[row].as_ref(), predicted[row].as_ref()].map(BTreeSet::from_iter);
            exact += if actual == predicted { weight } else { 0.0 };
            for &label in actual.union(&predicted) {
                let (is_actual, is_predicted) = (actual.contains(label), predicted.contains(label));
                let own = counts.entry(label).or_default().iter_mut().zip([
                    is_actual && is_predicted,
                    is_predicted,
                    is_actual,
                ]);
                own.for_each(|(count, holds)| *count += if holds { weight / total } else { 0.0 });
            }
        }
        Ok(LabelScores {
            counts: counts
                .into_iter()
                .map(|(label, counts)| (label.clone(), counts))
                .collect(),
            exact_match: exact / total,
        })
    }
}

impl<T: Real, L: Label, S: Scorer<Scalar = T>> MultilabelModel<L, S> {
    /// The model with each label's threshold where its F1 is greatest on some held-out rows, midway between two of their scores.
    /// A label that all of them have, or none, keeps its threshold.
    ///
    /// # Errors
    /// If the rows are invalid.
    pub fn tune_thresholds<Y: Label + AsRef<[L]>>(
        self,
        held_out: &Dataset<'_, T, Y>,
    ) -> Result<Self> {
        let (truth, scores, mut thresholds) = (
            Truth::of(held_out)?,
            self.predicted_scores(&held_out.as_features()?)?,
            self.thresholds.clone(),
        );
        let weights = truth.checked_weights(scores.nrows())?;
        for ((label, threshold), scores) in self
            .labels
            .iter()
            .zip(&mut thresholds)
            .zip(scores.column_iter())
        {
            let row = |row: usize| {
                (
                    scores[row].to_f64(),
                    f64::from(truth.labels[row].as_ref().contains(label)),
                    weights[row],
                )
            };
            *threshold = Ranking::new((0..weights.len()).map(row))
                .map_or(*threshold, |ranking| best_threshold(&ranking));
        }
        self.with_thresholds(thresholds)
    }
}

fn best_threshold(ranking: &Ranking) -> f64 {
    let points = &ranking.thresholds()[1..];
    let f1 = |n: usize| {
        points[n].precision() * points[n].recall()
            / (points[n].precision() + points[n].recall()).max(f64::MIN_POSITIVE)
    };
    let best = (1..points.len()).fold(0, |best, n| if f1(n) > f1(best) { n } else { best });
    let score = points[best].score();
    points.get(best + 1).map_or(f64::MIN, |next| {
        score.midpoint(next.score()).min(score.next_down())
    })
}
