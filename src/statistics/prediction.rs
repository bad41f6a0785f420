//! Confidence intervals for predicted probabilities, by the delta method.

use std::fmt;

use nalgebra::{DMatrix, DVector};

use super::average::{Average, Scale};
use super::fit::Fit;
use super::sheet::{Figure, Sheet};
use super::{Estimate, Inference};
use crate::inputs::AsFeatures;
use crate::kernel::Design;
use crate::losses::logistic;
use crate::models::wrong_width;
use crate::outcomes::{Result, ensure, fail, limits};

/// Predicted probabilities with their confidence limits. Each has a row for each row, and a column for each of the
/// sorted [`classes`](Self::classes). It prints as a table that names them.
///
/// The example of [`Inference::probability_intervals`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbabilityIntervals {
    pub(crate) probabilities: DMatrix<f64>,
    pub(crate) lower: DMatrix<f64>,
    pub(crate) upper: DMatrix<f64>,
    pub(crate) classes: Vec<String>,
}

impl fmt::Display for ProbabilityIntervals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::new();
        for row in 0..self.probabilities.nrows() {
            for (class, name) in self.classes.iter().enumerate() {
                let figures = [&self.probabilities, &self.lower, &self.upper]
                    .map(|all| Figure::Number(all[(row, class)]));
                rows.push((vec![row.to_string(), name.clone()], figures.into()));
            }
        }
        Sheet {
            header: ["row", "class", "probability", "lower", "upper"]
                .map(str::to_owned)
                .into(),
            rows,
        }
        .fmt(f)
    }
}

impl ProbabilityIntervals {
    /// The class of each column, as text.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The probabilities.
    pub fn probabilities(&self) -> &DMatrix<f64> {
        &self.probabilities
    }

    /// The lower limits.
    pub fn lower(&self) -> &DMatrix<f64> {
        &self.lower
    }

    /// The upper limits.
    pub fn upper(&self) -> &DMatrix<f64> {
        &self.upper
    }
}

impl<L, S> Inference<'_, L, S> {
    /// Each class's probability for new rows, with their offsets. Wald's interval is formed on the class's log-odds, or
    /// on a binary link's own scale, so it stays within 0 and 1.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let at = LogisticRegression::new().infer(&data)?.probability_intervals(&[[3.5]])?;
    /// assert!(at.classes() == ["0", "1"] && at.lower()[(0, 1)] < 0.5 && 0.5 < at.upper()[(0, 1)]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the rows have the wrong width or an unusable value, or one breaks the relation that made a column aliased:
    /// the data says nothing about such a row. Also for a conditional fit, or if the fit had offsets and the rows have none.
    pub fn probability_intervals<X: AsFeatures + ?Sized>(
        &self,
        x: &X,
    ) -> Result<ProbabilityIntervals> {
        let x = x.as_features()?;
        self.fit
            .probability_intervals(&x.design, x.offsets.as_deref().map(Vec::as_slice))
    }
}

impl Fit<'_> {
    pub(crate) fn probability_intervals(
        &self,
        x: &Design<'_>,
        offsets: Option<&[f64]>,
    ) -> Result<ProbabilityIntervals> {
        self.require_probabilities()?;
        let (info, classes) = (self.risk.info(), self.risk.info().names.classes.len());
        let width = info.columns() + self.group_effects().len();
        if x.features() != width {
            return Err(wrong_width(x.features(), width));
        }
        ensure!(
            x.rows().saturating_mul(3 * classes) <= limits::SCORES,
            TooLarge,
            "{} rows of {classes} intervals are past the limit of {} numbers: predict in batches",
            x.rows(),
            limits::SCORES
        );
        ensure!(
            offsets.is_some() || !info.names.has_offsets,
            Unsupported,
            "the model was fitted with offsets, and these rows have none: give it a `Dataset` that has them, or `Features::with_offsets`"
        );
        let outputs = self.risk.layout().outputs;
        let count = offsets.map_or(x.rows() * outputs, <[f64]>::len);
        ensure!(
            count == x.rows() * outputs,
            Shape,
            "there are {count} offsets: give one for each row and score"
        );
        info.names.non_finite(x).map_or(Ok(()), Err)?;
        let [mut probabilities, mut lower, mut upper] =
            [(); 3].map(|()| DMatrix::zeros(x.rows(), classes));
        for row in 0..x.rows() {
            let entries = self.centred_row(x, row)?;
            let offsets = Vec::from_iter(
                (0..outputs).map(|k| offsets.map_or(0.0, |all| all[k * x.rows() + row])),
            );
            let mut has_known_group = false;
            x.for_each(row, |j, value| {
                has_known_group |= j >= info.columns() && value != 0.0
            });
            if has_known_group {
                let cause = "a random effect gives no intervals for its known groups. For a group whose effect is 0, give the row a new one";
                return Err(fail!(Unsupported, "row {row}: {cause}").at(Some(row), None));
            }
            let all = match self.ordinal() {
                Some(_) => self.ordinal_limits(x.dense_row(row), offsets[0]),
                None => self.limits(&entries, &offsets),
            };
            let Some(all) = all else {
                let cause =
                    "its score overflows. Check it for values far outside those in training";
                return Err(fail!(Numerical, "row {row}: {cause}").at(Some(row), None));
            };
            all.into_iter().enumerate().for_each(|(k, own)| {
                [probabilities[(row, k)], lower[(row, k)], upper[(row, k)]] = own
            });
        }
        Ok(ProbabilityIntervals {
            probabilities,
            lower,
            upper,
            classes: self.class_names(),
        })
    }

    /// Each class's probability and its limits, unless they overflow.
    fn limits(&self, entries: &[(usize, f64)], offsets: &[f64]) -> Option<Vec<[f64; 3]>> {
        let (info, critical) = (self.risk.info(), self.critical_value());
        let (link, classes) = (info.properties.link_or_logit(), info.names.classes.len());
        let (mut scores, spread) = self.score_moments(entries, classes);
        for (output, offset) in offsets.iter().enumerate() {
            scores[self.class_of(output)] += offset;
        }
        let limits = |k: usize| {
            // A class's log-odds rise with its own score, and fall with the others' in proportion to their chances.
            let mut rivals = scores.clone();
            rivals[k] = f64::NEG_INFINITY;
            let top = rivals.max();
            rivals.apply(|score| *score = (*score - top).exp());
            let (lead, mut gradient) =
                (scores[k] - top - rivals.sum().ln(), -&rivals / rivals.sum());
            gradient[k] = 1.0;
            let variance = gradient.dot(&(&spread * &gradient));
            let ([low, high], sign) = (
                Estimate::new(lead, variance, critical).interval(),
                if k == self.class_of(0) { 1.0 } else { -1.0 },
            );
            (lead.is_finite() && variance.is_finite())
                .then(|| [lead, low, high].map(|lead| logistic(sign * link.log_odds(sign * lead))))
        };
        (0..classes).map(limits).collect()
    }

    fn ordinal_limits(&self, row: Vec<f64>, offset: f64) -> Option<Vec<[f64; 3]>> {
        let mut average = Average::new(self, Scale::Probability).ok()?;
        average.add(row.into_iter().enumerate(), offset, 1.0);
        (0..self.risk.info().names.classes.len())
            .map(|class| average.limits(class).ok())
            .collect()
    }

    /// A row's non-zero entries, each with its column's first unknown. The centre is subtracted here, in `f64`, since
    /// the rows' own type may not hold it.
    fn centred_row(&self, x: &Design<'_>, row: usize) -> Result<Vec<(usize, f64)>> {
        let info = self.risk.info();
        let mut raw = vec![0.0; info.layout().features];
        x.for_each(row, |j, value| {
            if j < info.columns() {
                raw[j] = value;
            }
        });
        raw.extend(info.layout().intercept.then_some(1.0));
        let centred = |j: usize| {
            raw[j]
                - info
                    .centre
                    .as_ref()
                    .and_then(|centre| centre.get(j))
                    .unwrap_or(&0.0)
        };
        let epsilon = if info.single || x.is_single() {
            f32::EPSILON.into()
        } else {
            f64::EPSILON
        };
        for alias in &self.aliases {
            let (mut sum, mut noise) = (0.0, 1e-6 * alias.scale);
            for &(j, factor) in &alias.relation {
                sum += factor * centred(j);
                noise += factor.abs() * (1e-6 * centred(j).abs() + 4.0 * epsilon * raw[j].abs());
            }
            if sum.abs() > noise {
                let name = info.names.column(alias.column);
                return Err(fail!(
                    Unsupported,
                    "row {row}: {name} was aliased in training, but here it is not the same combination of the others, so the data cannot predict this row. Leave out the row, or fit without that column"
                )
                .at(Some(row), Some(alias.column)));
            }
        }
        Ok((0..raw.len())
            .map(|j| (info.layout().unknown(j, 0), centred(j)))
            .filter(|&(_, x)| x != 0.0)
            .collect())
    }

    /// Each class's score for a row, and their covariance.
    fn score_moments(
        &self,
        entries: &[(usize, f64)],
        classes: usize,
    ) -> (DVector<f64>, DMatrix<f64>) {
        let (outputs, size) = (self.risk.layout().outputs, self.w.len());
        let dot = |values: &[f64]| {
            entries
                .iter()
                .map(|&(first, x)| x * values[first])
                .sum::<f64>()
        };
        let (mut scores, mut spread) = (DVector::zeros(classes), DMatrix::zeros(classes, classes));
        for a in 0..outputs {
            scores[self.class_of(a)] = dot(&self.w.as_slice()[a..]);
            for b in 0..outputs {
                let part = |&(first, x): &(usize, f64)| {
                    x * dot(&self.covariance.as_slice()[(first + b) * size + a..])
                };
                spread[(self.class_of(a), self.class_of(b))] = entries.iter().map(part).sum();
            }
        }
        (scores, spread)
    }
}
