//! Weighted sums of what a fit predicts for some rows, with errors by the delta method.

use nalgebra::DMatrix;

use super::fit::Fit;
use super::table::Estimate;
use crate::kernel::softmax_row;
use crate::losses::{Band, BandLoss, LinkFunction, logistic};
use crate::outcomes::{Result, ensure};

/// What is summed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    Probability,
    /// Each class's against the base's, or the only one.
    #[cfg_attr(not(feature = "frames"), allow(dead_code))]
    Score,
}

/// A sum for each class, with its gradient by the unknowns.
#[derive(Clone)]
pub(crate) struct Average<'f> {
    fit: &'f Fit<'f>,
    scale: Scale,
    /// Of a model with one score. A binary one has its event below a threshold of 0, and its score turned round.
    bands: Vec<(usize, Band)>,
    sign: f64,
    /// Whether it is binary with the logit link, which takes a quarter of the time that bands do.
    is_plain_logit: bool,
    /// The columns that have a centre, and the row in hand without it.
    centred: Vec<(usize, f64)>,
    row: Vec<(usize, f64)>,
    values: Vec<f64>,
    gradients: DMatrix<f64>,
    /// Each unknown's sum of the sizes of its entries, times their slopes, which shows how much has cancelled.
    sizes: Vec<f64>,
}

impl<'f> Average<'f> {
    pub fn new(fit: &'f Fit<'f>, scale: Scale) -> Result<Self> {
        if scale == Scale::Probability {
            fit.require_probabilities()?;
        }
        let (info, size) = (fit.risk.info(), fit.w.len());
        let (order, thresholds, sign) = match fit.ordinal() {
            Some((_, loss)) => (
                loss.order.clone(),
                loss.thresholds(&fit.w.as_slice()[info.threshold_unknowns()]),
                1.0,
            ),
            None => (vec![fit.class_of(0), 1 - fit.class_of(0)], vec![0.0], -1.0),
        };
        let bands = order
            .into_iter()
            .zip(Band::all(info.properties.link_or_logit(), &thresholds))
            .collect();
        let centred = info
            .centre
            .iter()
            .flat_map(|centre| centre.iter().copied().enumerate())
            .filter(|entry| entry.1 != 0.0)
            .collect();
        let classes = info.names.classes.len();
        Ok(Self {
            fit,
            scale,
            bands,
            sign,
            is_plain_logit: fit.ordinal().is_none()
                && !info.layout().is_multinomial()
                && info.properties.link_or_logit() == LinkFunction::Logit,
            centred,
            row: Vec::new(),
            values: vec![0.0; classes],
            gradients: DMatrix::zeros(size, classes),
            sizes: vec![0.0; size],
        })
    }

    /// Adds a row, given as its rising entries, times a `factor`.
    pub fn add(
        &mut self,
        entries: impl IntoIterator<Item = (usize, f64)>,
        offset: f64,
        factor: f64,
    ) {
        let offset = offset + self.load(entries);
        let (fit, layout) = (self.fit, self.fit.risk.layout());
        let score = |output: usize| {
            let terms = self
                .row
                .iter()
                .map(|&(j, x)| x * fit.w[layout.unknown(j, output)]);
            offset + terms.sum::<f64>()
        };
        if self.scale == Scale::Probability && self.is_plain_logit {
            return self.add_log_odds(score(0), factor);
        }
        let mut scores = Vec::from_iter((0..layout.outputs).map(score));
        if self.scale == Scale::Score {
            for (output, score) in scores
                .into_iter()
                .enumerate()
                .filter(|&(output, _)| !layout.is_multinomial() || output != fit.base)
            {
                self.values[fit.class_of(output)] += factor * score;
                self.add_slope(fit.class_of(output), output, factor);
            }
        } else if layout.is_multinomial() {
            softmax_row(&mut scores);
            for (class, &p) in scores.iter().enumerate() {
                let others = || {
                    scores
                        .iter()
                        .enumerate()
                        .filter(|&(other, _)| other != class)
                };
                self.values[class] += factor * p;
                self.add_slope(
                    class,
                    class,
                    factor * p * others().map(|(_, q)| q).sum::<f64>(),
                );
                others().for_each(|(other, q)| self.add_slope(class, other, -factor * p * q));
            }
        } else {
            (0..self.bands.len()).for_each(|rank| self.add_band(rank, scores[0], factor));
        }
    }

    /// Subtracts the centre within each entry, since the sums would have lost the digits of a column of Unix times.
    /// It returns what any random effects add to the score.
    fn load(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) -> f64 {
        let mut of_groups = 0.0;
        let (layout, mut centred) = (
            self.fit.risk.layout(),
            self.centred.iter().copied().peekable(),
        );
        self.row.clear();
        for (j, mut x) in entries {
            if let Some(group) = j.checked_sub(layout.features) {
                of_groups += x * self.fit.group_effects()[group];
                continue;
            }
            while let Some((column, centre)) = centred.next_if(|&(column, _)| column <= j) {
                if column == j {
                    x -= centre
                } else {
                    self.row.push((column, -centre))
                }
            }
            self.row.push((j, x));
        }
        self.row
            .extend(centred.map(|(column, centre)| (column, -centre)));
        self.row
            .extend(layout.intercept.then_some((layout.features, 1.0)));
        of_groups
    }

    fn add_log_odds(&mut self, score: f64, factor: f64) {
        let odds = (-score.abs()).exp();
        let likelier = (1.0 + odds).recip();
        let rarer = odds * likelier;
        let [event, other] = if score >= 0.0 {
            [likelier, rarer]
        } else {
            [rarer, likelier]
        };
        let class = self.fit.class_of(0);
        for (class, probability, sign) in [(class, event, 1.0), (1 - class, other, -1.0)] {
            self.values[class] += factor * probability;
            self.add_slope(class, 0, sign * factor * rarer * likelier);
        }
    }

    fn add_band(&mut self, rank: usize, score: f64, factor: f64) {
        let (class, band) = self.bands[rank];
        let BandLoss {
            value,
            rates: [lower, upper],
            ..
        } = band.loss(self.sign * score);
        let part = factor * (-value).exp();
        if part == 0.0 {
            return;
        }
        self.values[class] += part;
        self.add_slope(class, 0, self.sign * part * (lower - upper));
        let Some((_, loss)) = self.fit.ordinal() else {
            return;
        };
        let first = self.fit.risk.info().columns();
        for (end, rate) in loss.ends(rank).into_iter().zip([-lower, upper]) {
            if let Some(end) = end {
                self.gradients[(first + end, class)] += part * rate;
            }
        }
    }

    fn add_slope(&mut self, class: usize, output: usize, slope: f64) {
        let layout = self.fit.risk.layout();
        for &(j, x) in &self.row {
            let unknown = layout.unknown(j, output);
            self.gradients[(unknown, class)] += slope * x;
            self.sizes[unknown] += (slope * x).abs();
        }
    }

    /// The logarithms of these mean probabilities.
    #[cfg(feature = "frames")]
    pub fn logarithms(mut self) -> Self {
        let least = self
            .values
            .iter()
            .copied()
            .fold(1.0, f64::min)
            .max(f64::EPSILON);
        self.sizes.iter_mut().for_each(|size| *size /= least);
        for (value, mut gradient) in self.values.iter_mut().zip(self.gradients.column_iter_mut()) {
            gradient /= *value;
            *value = value.ln();
        }
        self
    }

    /// These sums less those of a `base`.
    #[cfg(feature = "frames")]
    pub fn since(&self, base: &Self) -> Self {
        let mut change = Self {
            gradients: &self.gradients - &base.gradients,
            ..self.clone()
        };
        crate::kernel::vector::axpy(-1.0, &base.values, &mut change.values);
        crate::kernel::vector::axpy(1.0, &base.sizes, &mut change.sizes);
        change
    }

    /// Whether a class's sum is the same whichever of some aliased columns are estimated.
    #[cfg(feature = "frames")]
    pub fn is_estimable(&self, class: usize) -> bool {
        /// A relation holds to about this share of its terms, or of what they have cancelled from.
        const ROUNDING: [f64; 2] = [1e-6, 1e-12];
        let layout = self.fit.risk.layout();
        self.fit.aliases.iter().all(|alias| {
            (0..layout.outputs).all(|output| {
                let (mut sum, mut noise) = (0.0, 0.0);
                for (unknown, factor) in alias
                    .relation
                    .iter()
                    .map(|&(j, factor)| (layout.unknown(j, output), factor))
                {
                    sum += factor * self.gradients[(unknown, class)];
                    noise += factor.abs()
                        * (ROUNDING[0] * self.gradients[(unknown, class)].abs()
                            + ROUNDING[1] * self.sizes[unknown]);
                }
                sum.abs() <= noise
            })
        })
    }

    pub fn estimate(&self, class: usize) -> Result<Estimate> {
        let gradient = self.gradients.column(class);
        let (value, variance) = (
            self.values[class],
            gradient.dot(&(&self.fit.covariance * gradient)),
        );
        ensure!(
            value.is_finite() && variance.is_finite(),
            Numerical,
            "a score overflows: look for values far outside those in training"
        );
        Ok(Estimate::new(value, variance, self.fit.critical_value()))
    }

    /// A mean probability, and then the limits of Wald's interval for its log-odds.
    pub fn limits(&self, class: usize) -> Result<[f64; 3]> {
        let rest: f64 = self
            .values
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != class)
            .map(|(_, p)| p)
            .sum();
        let (p, error) = (self.values[class], self.estimate(class)?.standard_error());
        let reach = if p * rest > 0.0 {
            (self.fit.critical_value() * error / (p * rest)).min(f64::MAX)
        } else {
            0.0
        };
        Ok([0.0, -reach, reach].map(|shift| logistic(p.ln() - rest.ln() + shift)))
    }
}
