use nalgebra::DMatrix;

use super::{Confusion, Measure, Ranking};
use crate::inputs::{Dataset, Label, Weights, check_weight, settle_event, spell, which_event};
use crate::kernel::Real;
use crate::outcomes::{Result, ensure, fail};

/// The true labels of some rows, with any weights, against which predictions are measured.
///
/// A weight of 3 equals three copies of a row, and 0 equals no row. Every measure returns an error if a length is wrong,
/// a value is not finite, no row has weight, or the labels do not match the classes that the predictions are for.
///
/// | call | takes | gives |
/// |---|---|---|
/// | `accuracy` | labels | the share that is right |
/// | `top_k_accuracy` | a matrix of scores or probabilities | the share whose class is among the `k` highest |
/// | `confusion` | labels | a matrix to print, with `balanced_accuracy`, `precision`, `recall`, `f1` and `macro_f1` |
/// | `log_loss`, `brier_score` | a matrix of probabilities | the mean |
/// | `ranking` | a score for each row | `auc`, `average_precision`, and the `thresholds` of the ROC and precision-recall curves |
/// | `calibration` | each row's probability of the event | predicted against observed shares, in bins of equal width |
/// | `mean_error` | a `Measure`, and a score for each row | the mean 0/1, squared, cross-entropy or scaled cross-entropy error |
///
/// Unlike in scikit-learn, a measure that is undefined, such as the precision of a class that is never predicted, is `None` and
/// not 0.
///
/// ```
/// use logitron::Truth;
///
/// let truth = Truth::new(&["no", "no", "yes", "yes"]);
/// assert_eq!(truth.accuracy(&["no", "yes", "yes", "yes"])?, 0.75);
/// assert_eq!(truth.ranking(&[0.1, 0.4, 0.4, 0.8])?.auc(), 0.875);
/// assert_eq!(truth.weights(&[1.0, 5.0, 1.0, 1.0]).accuracy(&["no", "yes", "yes", "yes"])?, 0.375);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Truth<'a, L> {
    pub(super) labels: Vec<&'a L>,
    weights: Option<Vec<f64>>,
    pub(super) weight_kind: Option<Weights>,
    classes: Option<&'a [L]>,
    pub(crate) event: Option<L>,
}

/// The rows whose predicted probabilities fall in one range. See [`Truth::calibration`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CalibrationBin {
    predicted: f64,
    observed: f64,
    weight: f64,
}

impl CalibrationBin {
    /// Their mean predicted probability.
    pub fn predicted(self) -> f64 {
        self.predicted
    }

    /// The share of them that has the event.
    pub fn observed(self) -> f64 {
        self.observed
    }

    /// Their total weight.
    pub fn weight(self) -> f64 {
        self.weight
    }
}

impl<'a, L: Label> Truth<'a, L> {
    /// Labels of equal weight.
    pub fn new(labels: &'a [L]) -> Self {
        Self {
            labels: labels.iter().collect(),
            weights: None,
            weight_kind: None,
            classes: None,
            event: None,
        }
    }

    /// The labels, the event and the weights of a dataset, class weights included.
    ///
    /// # Errors
    /// If its weights are invalid, or its targets are soft.
    pub fn of<T: Real>(data: &'a Dataset<'_, T, L>) -> Result<Self> {
        ensure!(
            !data.is_soft(),
            Unsupported,
            "these measures need labels, not soft targets"
        );
        Ok(Self {
            labels: data.labels().collect(),
            weights: data.row_weights()?,
            weight_kind: data.weight_kind(),
            classes: None,
            event: data.event.clone(),
        })
    }

    /// Sets a weight for each row.
    pub fn weights<T: Real>(self, weights: &[T]) -> Self {
        Self {
            weights: Some(T::erase(weights).widen().into_owned()),
            weight_kind: None,
            ..self
        }
    }

    /// Names the class that a row's one score or probability speaks of, as [`Dataset::event`] does. Of more than two
    /// classes, it is then measured against the rest.
    ///
    /// ```
    /// let (truth, risk) = (logitron::Truth::new(&["good", "good", "bad"]), [0.1, 0.2, 0.7]);
    /// assert!(truth.ranking(&risk).is_err());
    /// assert_eq!(truth.event("bad").ranking(&risk)?.average_precision(), 1.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn event(self, class: impl Into<L>) -> Self {
        Self {
            event: Some(class.into()),
            ..self
        }
    }

    /// Gives the model's sorted classes, which scores and probabilities refer to. It is needed if the labels lack one.
    pub fn classes(self, classes: &'a [L]) -> Self {
        Self {
            classes: Some(classes),
            ..self
        }
    }

    /// The weighted share of predictions that are right.
    pub fn accuracy(&self, predicted: &[L]) -> Result<f64> {
        Ok(mean(self.checked_weights(predicted.len())?, |row| {
            f64::from(*self.labels[row] == predicted[row])
        }))
    }

    /// The weighted share of rows whose class is among the `k` with the highest scores or probabilities. A tie goes to
    /// the first class.
    ///
    /// ```
    /// use logitron::{Truth, nalgebra::DMatrix};
    ///
    /// let scores = DMatrix::from_row_slice(3, 3, &[0.5, 0.3, 0.2, 0.5, 0.3, 0.2, 0.5, 0.3, 0.2]);
    /// assert_eq!(Truth::new(&["a", "b", "c"]).weights(&[1.0, 2.0, 1.0]).top_k_accuracy(&scores, 2)?, 0.75);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn top_k_accuracy<T: Real>(&self, scores: &DMatrix<T>, k: usize) -> Result<f64> {
        ensure!(k > 0, InvalidSetting, "`k` is 0: give 1 or more");
        if scores.ncols() == 1 {
            return if k == 1 {
                self.mean_error(Measure::ZeroOne, scores.as_slice())
                    .map(|wrong| 1.0 - wrong)
            } else {
                self.binary(scores.as_slice()).map(|_| 1.0)
            };
        }
        let (weights, count) = (self.checked_weights(scores.nrows())?, scores.ncols());
        check_finite(scores.as_slice(), scores.nrows())?;
        let classes = self.places(count, &weights)?;
        Ok(mean(weights, |row| {
            let rank = |class: usize| (-scores[(row, class)].to_f64(), class);
            f64::from(
                (0..count)
                    .filter(|&other| rank(other) < rank(classes[row]))
                    .count()
                    < k,
            )
        }))
    }

    /// The confusion matrix, which gives balanced accuracy, precision, recall and F1.
    pub fn confusion(&self, predicted: &[L]) -> Result<Confusion<L>> {
        let weights = self.checked_weights(predicted.len())?;
        let kept = || (0..weights.len()).filter(|&row| weights[row] > 0.0);
        let seen = kept().flat_map(|row| [self.labels[row], &predicted[row]]);
        let classes = distinct(seen.chain(self.classes.into_iter().flatten()));
        Confusion::new(
            classes,
            kept().map(|row| (self.labels[row], &predicted[row], weights[row])),
        )
    }

    /// The mean of `−ln p` for the true class, from a column of probabilities for each class.
    ///
    /// A probability counts as at least the scalar's epsilon, as in scikit-learn, so the mean stays finite.
    pub fn log_loss<T: Real>(&self, probabilities: &DMatrix<T>) -> Result<f64> {
        let ((classes, weights), least) =
            (self.columns(probabilities)?, T::default_epsilon().to_f64());
        Ok(mean(weights, |row| {
            -probabilities[(row, classes[row])].to_f64().max(least).ln()
        }))
    }

    /// The mean of `Σₖ (pₖ − [y = k])²`, halved for two classes as is the custom.
    pub fn brier_score<T: Real>(&self, probabilities: &DMatrix<T>) -> Result<f64> {
        let (classes, weights) = self.columns(probabilities)?;
        let squares = |row: usize| {
            probabilities
                .row(row)
                .iter()
                .enumerate()
                .map(|(k, p)| (p.to_f64() - f64::from(k == classes[row])).powi(2))
                .sum()
        };
        Ok(mean(weights, squares) / if probabilities.ncols() == 2 { 2.0 } else { 1.0 })
    }

    /// The mean of a pointwise error, from each row's score for the event.
    pub fn mean_error<T: Real>(&self, measure: Measure, scores: &[T]) -> Result<f64> {
        let rows = self.binary(scores)?;
        Ok(mean(rows.iter().map(|row| row.2).collect(), |row| {
            measure.error(rows[row].0, rows[row].1 > 0.0)
        }))
    }

    /// The ROC and precision-recall curves, from each row's score or probability for the event.
    pub fn ranking<T: Real>(&self, scores: &[T]) -> Result<Ranking> {
        Ok(Ranking {
            event: self.event_name()?,
            ..Ranking::new(self.binary(scores)?)?
        })
    }

    /// The calibration curve, from each row's probability of the event: equal ranges, without the empty ones.
    ///
    /// A range includes its upper end. There may be from 1 to 1,000,000.
    pub fn calibration<T: Real>(
        &self,
        probabilities: &[T],
        bins: usize,
    ) -> Result<Vec<CalibrationBin>> {
        ensure!(
            (1..=1_000_000).contains(&bins),
            InvalidSetting,
            "`bins` is {bins}: give from 1 to 1000000"
        );
        let mut sums = vec![[0.0; 3]; bins];
        for (row, (p, target, weight)) in self.binary(probabilities)?.into_iter().enumerate() {
            check_probability(row, p)?;
            // The product can round across an end, as 0.07 × 100 does, so the nearest end itself is compared.
            let end = (p * bins as f64).round();
            let sums = &mut sums
                [(end as usize + usize::from(p > T::of(end / bins as f64).to_f64())).max(1) - 1];
            *sums = [
                sums[0] + weight * p,
                sums[1] + weight * target,
                sums[2] + weight,
            ];
        }
        Ok(sums
            .iter()
            .filter(|sums| sums[2] > 0.0)
            .map(|&[p, positive, weight]| CalibrationBin {
                predicted: p / weight,
                observed: positive / weight,
                weight,
            })
            .collect())
    }

    /// Whether it has sampling weights, as was said or as their fractions show.
    pub(crate) fn is_sampled(&self) -> bool {
        let guessed = || Weights::guess(self.weights.iter().flatten().copied());
        self.weight_kind.unwrap_or_else(guessed) == Weights::Sampling
    }

    pub(super) fn checked_weights(&self, predictions: usize) -> Result<Vec<f64>> {
        let (rows, weights) = (
            self.labels.len(),
            self.weights
                .clone()
                .unwrap_or_else(|| vec![1.0; self.labels.len()]),
        );
        ensure!(
            predictions == rows,
            Shape,
            "there are {rows} labels but {predictions} predictions: give one for each"
        );
        ensure!(
            weights.len() == rows,
            Shape,
            "there are {rows} labels but {} weights: give one for each",
            weights.len()
        );
        weights
            .iter()
            .enumerate()
            .try_for_each(|(row, &weight)| check_weight(row, weight).map(drop))?;
        ensure!(rows > 0, Shape, "there are no rows to measure");
        let total: f64 = weights.iter().sum();
        ensure!(
            total.is_normal(),
            InvalidValue,
            "the weights add up to {total:e}: give some of an ordinary size"
        );
        Ok(weights)
    }

    /// The model's classes, or else those of the rows that have weight.
    pub(crate) fn sorted_classes(&self, weights: &[f64]) -> Result<Vec<L>> {
        let present = self
            .labels
            .iter()
            .zip(weights)
            .filter(|(_, weight)| **weight > 0.0)
            .map(|(&label, _)| label);
        let classes = self.classes.map_or_else(
            || distinct(present).into_iter().cloned().collect(),
            <[L]>::to_vec,
        );
        ensure!(
            classes.is_sorted_by(|a, b| a < b),
            Classes,
            "`classes` must be distinct and in rising order, as a model gives them. To choose the class that is measured, use `event`"
        );
        Ok(classes)
    }

    /// The classes, and the event's place among them.
    fn classes_and_event(&self, weights: &[f64]) -> Result<(Vec<L>, usize)> {
        let classes = self.sorted_classes(weights)?;
        ensure!(
            classes.len() > 1,
            Classes,
            "the predictions are for 2 classes, but there are 1: pass the model's with `.classes(model.classes())`"
        );
        match settle_event(&classes, self.event.as_ref())? {
            Some(event) => Ok((classes, event)),
            None => Err(which_event(
                &classes,
                "one score or probability to a row",
                "Set `event` on the `Truth`, and give it that class's `probability_of`, or the scores of a model with the same event",
            )),
        }
    }

    /// The event as text, if it has any.
    pub(crate) fn event_name(&self) -> Result<Option<String>> {
        let (classes, event) = self.classes_and_event(&self.checked_weights(self.labels.len())?)?;
        Ok(spell(&classes[event]))
    }

    /// Each row's place among the classes, of which there must be `count`. A row without weight may have any label.
    pub(super) fn places(&self, count: usize, weights: &[f64]) -> Result<Vec<usize>> {
        let classes = self.sorted_classes(weights)?;
        ensure!(
            classes.len() == count,
            Classes,
            "the predictions are for {count} classes, but there are {}: {}",
            classes.len(),
            match self.classes {
                None if classes.len() < count =>
                    "pass the model's with `.classes(model.classes())`",
                _ => "give a column for each class",
            }
        );
        let unknown = |row: usize| {
            let label =
                spell(self.labels[row]).map_or_else(String::new, |label| format!(" \"{label}\""));
            fail!(Classes, "row {row}: its label{label} is not one of the model's classes. Train on rows that have it")
                .at(Some(row), None)
        };
        self.labels
            .iter()
            .enumerate()
            .map(|(row, label)| {
                classes.binary_search(label).or_else(|_| {
                    if weights[row] > 0.0 {
                        Err(unknown(row))
                    } else {
                        Ok(0)
                    }
                })
            })
            .collect()
    }

    /// Each row's column and weight.
    pub(crate) fn columns<T: Real>(
        &self,
        probabilities: &DMatrix<T>,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let weights = self.checked_weights(probabilities.nrows())?;
        for (row, p) in probabilities.row_iter().enumerate() {
            if !(p.iter().all(|p| (0.0..=1.0).contains(&p.to_f64()))
                && (p.sum().to_f64() - 1.0).abs() < 1e-3)
            {
                let cause =
                    "these are not probabilities that sum to 1. Give a column for each class";
                return Err(fail!(InvalidValue, "row {row}: {cause}").at(Some(row), None));
            }
        }
        Ok((self.places(probabilities.ncols(), &weights)?, weights))
    }

    /// Each row's score, whether it has the event, and its weight.
    pub(crate) fn binary<T: Real>(&self, scores: &[T]) -> Result<Vec<(f64, f64, f64)>> {
        let weights = self.checked_weights(scores.len())?;
        check_finite(scores, scores.len())?;
        let (classes, event) = self.classes_and_event(&weights)?;
        let places = self.places(classes.len(), &weights)?;
        let row = |row: usize| {
            (
                scores[row].to_f64(),
                f64::from(places[row] == event),
                weights[row],
            )
        };
        let rows = Vec::from_iter((0..scores.len()).map(row));
        // Where the labels imply their first class, it is an easy slip to pass the second column of the probabilities.
        if self.event.is_none() && event == 0 && run_against_targets(&rows) {
            let way_out = "These values rise with the second, and the labels imply the first: name their class with `event`";
            return Err(which_event(
                &classes,
                "one score or probability to a row",
                way_out,
            ));
        }
        Ok(rows)
    }
}

/// Whether the scores of the rows that have weight fall with their targets, by more than chance would explain.
fn run_against_targets(rows: &[(f64, f64, f64)]) -> bool {
    const STANDARD_ERRORS: f64 = 3.0;
    let events: f64 = rows.iter().filter(|row| row.2 > 0.0).map(|row| row.1).sum();
    let others = rows.iter().filter(|row| row.2 > 0.0).count() as f64 - events;
    // That of the Mann-Whitney statistic.
    let standard_error = ((events + others + 1.0) / (12.0 * events * others)).sqrt();
    Ranking::new(rows.to_vec())
        .is_ok_and(|ranking| ranking.auc() < 0.5 - STANDARD_ERRORS * standard_error)
}

pub(crate) fn check_probability(row: usize, p: f64) -> Result<()> {
    if (0.0..=1.0).contains(&p) {
        return Ok(());
    }
    let error = fail!(
        InvalidValue,
        "row {row}: {p} is not a probability. Give probabilities, not scores"
    );
    Err(error.at(Some(row), None))
}

/// Checks scores that lie column after column.
fn check_finite<T: Real>(scores: &[T], rows: usize) -> Result<()> {
    let Some(place) = scores.iter().position(|score| !score.is_finite()) else {
        return Ok(());
    };
    let row = place % rows;
    Err(fail!(
        InvalidValue,
        "row {row}: {} is not a usable score",
        scores[place]
    )
    .at(Some(row), None))
}

fn distinct<'a, L: Ord>(labels: impl Iterator<Item = &'a L>) -> Vec<&'a L> {
    let mut set = std::collections::BTreeSet::new();
    labels.for_each(|label| _ = set.insert(label));
    set.into_iter().collect()
}

fn mean(weights: Vec<f64>, value: impl Fn(usize) -> f64) -> f64 {
    let total: f64 = weights.iter().sum();
    // Dividing by a power of two is exact, and keeps the products in range.
    let unit = total.log2().floor().min(1023.0).exp2();
    let kept = weights
        .iter()
        .enumerate()
        .filter(|(_, weight)| **weight > 0.0);
    kept.map(|(row, weight)| weight / unit * value(row))
        .sum::<f64>()
        / (total / unit)
}
