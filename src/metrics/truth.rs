use nalgebra::DMatrix;

use super::{Confusion, Measure, Ranking};
use crate::base::{Real, Result, ensure, fail};
use crate::data::{Dataset, Label, check_weight, spell};
use crate::model::class_score;

/// The true labels of some rows, with any weights, against which predictions are measured.
///
/// A weight of 3 equals three copies of a row, and 0 equals no row. Every measure returns an error if a length is wrong,
/// a value is not finite, no row has weight, or the labels do not match the classes that the predictions are for.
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
    classes: Option<&'a [L]>,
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

    /// The share of them that is positive.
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
        Self { labels: labels.iter().collect(), weights: None, classes: None }
    }

    /// The labels and weights of a dataset, class weights included.
    ///
    /// # Errors
    /// If its weights are invalid, or its targets are soft.
    pub fn of<T: Real>(data: &'a Dataset<'_, T, L>) -> Result<Self> {
        ensure!(!data.is_soft(), Unsupported, "these measures need labels, not soft targets");
        Ok(Self { labels: data.labels().collect(), weights: data.row_weights()?, classes: None })
    }

    /// Sets a weight for each row.
    pub fn weights<T: Real>(self, weights: &[T]) -> Self {
        Self { weights: Some(T::erase(weights).widen().into_owned()), ..self }
    }

    /// Gives the model's sorted classes, which scores and probabilities refer to. It is needed if the labels lack one.
    pub fn classes(self, classes: &'a [L]) -> Self {
        Self { classes: Some(classes), ..self }
    }

    /// The weighted share of predictions that are right.
    pub fn accuracy(&self, predicted: &[L]) -> Result<f64> {
        Ok(mean(self.checked_weights(predicted.len())?, |row| f64::from(*self.labels[row] == predicted[row])))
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
        let (weights, count) =
            (self.checked_weights(scores.nrows())?, scores.ncols() + usize::from(scores.ncols() == 1));
        check_finite(scores.as_slice(), scores.nrows())?;
        let classes = self.places(count, &weights)?;
        Ok(mean(weights, |row| {
            let rank = |class: usize| (-class_score(scores, row, class), class);
            f64::from((0..count).filter(|&other| rank(other) < rank(classes[row])).count() < k)
        }))
    }

    /// The confusion matrix, which gives balanced accuracy, precision, recall and F1.
    pub fn confusion(&self, predicted: &[L]) -> Result<Confusion<L>> {
        let weights = self.checked_weights(predicted.len())?;
        let kept = || (0..weights.len()).filter(|&row| weights[row] > 0.0);
        let seen = kept().flat_map(|row| [self.labels[row], &predicted[row]]);
        let classes = distinct(seen.chain(self.classes.into_iter().flatten()));
        Confusion::new(classes, kept().map(|row| (self.labels[row], &predicted[row], weights[row])))
    }

    /// The mean of `−ln p` for the true class, from a column of probabilities for each class.
    ///
    /// A probability counts as at least the scalar's epsilon, as in scikit-learn, so the mean stays finite.
    pub fn log_loss<T: Real>(&self, probabilities: &DMatrix<T>) -> Result<f64> {
        let ((classes, weights), least) = (self.columns(probabilities)?, T::default_epsilon().to_f64());
        Ok(mean(weights, |row| -probabilities[(row, classes[row])].to_f64().max(least).ln()))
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

    /// The mean of a pointwise error, from a score for each row of two classes.
    pub fn mean_error<T: Real>(&self, measure: Measure, scores: &[T]) -> Result<f64> {
        let rows = self.binary(scores)?;
        Ok(mean(rows.iter().map(|row| row.2).collect(), |row| measure.error(rows[row].0, rows[row].1 > 0.0)))
    }

    /// The ROC and precision-recall curves, from a score or a probability for each row of two classes.
    pub fn ranking<T: Real>(&self, scores: &[T]) -> Result<Ranking> {
        Ranking::new(self.binary(scores)?)
    }

    /// The calibration curve, from each row's probability of the positive class: equal ranges, without the empty ones.
    ///
    /// A range includes its upper end. There may be from 1 to 1,000,000.
    pub fn calibration<T: Real>(&self, probabilities: &[T], bins: usize) -> Result<Vec<CalibrationBin>> {
        ensure!((1..=1_000_000).contains(&bins), InvalidSetting, "`bins` is {bins}: give from 1 to 1000000");
        let mut sums = vec![[0.0; 3]; bins];
        for (row, (p, target, weight)) in self.binary(probabilities)?.into_iter().enumerate() {
            if !(0.0..=1.0).contains(&p) {
                let error = fail!(InvalidValue, "row {row}: {p} is not a probability. Give probabilities, not scores");
                return Err(error.at(Some(row), None));
            }
            // The product can round across an end, as 0.07 × 100 does, so the nearest end itself is compared.
            let end = (p * bins as f64).round();
            let sums = &mut sums[(end as usize + usize::from(p > T::of(end / bins as f64).to_f64())).max(1) - 1];
            *sums = [sums[0] + weight * p, sums[1] + weight * target, sums[2] + weight];
        }
        Ok(sums
            .iter()
            .filter(|sums| sums[2] > 0.0)
            .map(|&[p, positive, weight]| CalibrationBin { predicted: p / weight, observed: positive / weight, weight })
            .collect())
    }

    pub(super) fn checked_weights(&self, predictions: usize) -> Result<Vec<f64>> {
        let (rows, weights) = (self.labels.len(), self.weights.clone().unwrap_or_else(|| vec![1.0; self.labels.len()]));
        ensure!(predictions == rows, Shape, "there are {rows} labels but {predictions} predictions: give one for each");
        ensure!(
            weights.len() == rows,
            Shape,
            "there are {rows} labels but {} weights: give one for each",
            weights.len()
        );
        weights.iter().enumerate().try_for_each(|(row, &weight)| check_weight(row, weight).map(drop))?;
        ensure!(rows > 0, Shape, "there are no rows to measure");
        let total: f64 = weights.iter().sum();
        ensure!(total.is_normal(), InvalidValue, "the weights add up to {total:e}: give some of an ordinary size");
        Ok(weights)
    }

    /// Each row's place among the classes, of which there must be `count`. A row without weight may have any label.
    pub(super) fn places(&self, count: usize, weights: &[f64]) -> Result<Vec<usize>> {
        let present = self.labels.iter().zip(weights).filter(|(_, weight)| **weight > 0.0).map(|(&label, _)| label);
        let classes: Vec<&L> = self.classes.map_or_else(|| distinct(present), |classes| classes.iter().collect());
        ensure!(
            classes.is_sorted_by(|a, b| a < b),
            Classes,
            "`classes` must be distinct and in rising order, as a model gives them"
        );
        ensure!(
            classes.len() == count,
            Classes,
            "the predictions are for {count} classes, but there are {}: {}",
            classes.len(),
            match self.classes {
                None if classes.len() < count => "pass the model's with `.classes(model.classes())`",
                _ if count == 2 => "to measure one class against the rest, give labels that say whether a row has it",
                _ => "give a column for each class",
            }
        );
        let unknown = |row: usize| {
            let label = spell(self.labels[row]).map_or_else(String::new, |label| format!(" \"{label}\""));
            fail!(Classes, "row {row}: its label{label} is not one of the model's classes. Train on rows that have it")
                .at(Some(row), None)
        };
        self.labels
            .iter()
            .enumerate()
            .map(|(row, label)| {
                classes.binary_search(label).or_else(|_| if weights[row] > 0.0 { Err(unknown(row)) } else { Ok(0) })
            })
            .collect()
    }

    /// Each row's column and weight.
    fn columns<T: Real>(&self, probabilities: &DMatrix<T>) -> Result<(Vec<usize>, Vec<f64>)> {
        let weights = self.checked_weights(probabilities.nrows())?;
        for (row, p) in probabilities.row_iter().enumerate() {
            if !(p.iter().all(|p| (0.0..=1.0).contains(&p.to_f64())) && (p.sum().to_f64() - 1.0).abs() < 1e-3) {
                let cause = "these are not probabilities that sum to 1. Give a column for each class";
                return Err(fail!(InvalidValue, "row {row}: {cause}").at(Some(row), None));
            }
        }
        Ok((self.places(probabilities.ncols(), &weights)?, weights))
    }

    /// Each row's score, target and weight.
    pub(super) fn binary<T: Real>(&self, scores: &[T]) -> Result<Vec<(f64, f64, f64)>> {
        let weights = self.checked_weights(scores.len())?;
        check_finite(scores, scores.len())?;
        Ok(scores
            .iter()
            .zip(self.places(2, &weights)?)
            .zip(weights)
            .map(|((score, class), weight)| (score.to_f64(), class as f64, weight))
            .collect())
    }
}

/// Checks scores that lie column after column.
fn check_finite<T: Real>(scores: &[T], rows: usize) -> Result<()> {
    let Some(place) = scores.iter().position(|score| !score.is_finite()) else { return Ok(()) };
    let row = place % rows;
    Err(fail!(InvalidValue, "row {row}: {} is not a usable score", scores[place]).at(Some(row), None))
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
    let kept = weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
    kept.map(|(row, weight)| weight / unit * value(row)).sum::<f64>() / (total / unit)
}
