//! How one row changes an online learner's coefficients.

use crate::base::{Result, ensure, non_negative};

/// The update rule of an [`Online`](crate::Online) learner. A step costs about the row's non-zeros.
///
/// ```
/// use logitron::{Online, Rule};
///
/// let mut online = Online::logistic().rule(Rule::ftrl(0.5, 0.05, 0.0))?;
/// for round in 0..200 {
///     let noise = f64::from(round % 3) / 10.0;
///     online.learn(&[[1.0, noise], [-1.0, noise]], &[true, false])?;
/// }
/// assert_eq!(online.model()?.coefficients()[1], 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub(crate) kind: Kind,
    pub(crate) rate: f64,
    pub(crate) l1: f64,
    pub(crate) l2: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Sgd,
    Adaptive,
    Ftrl,
}

impl Rule {
    /// `w ← w − rate·∇`, in your own coordinates. It needs scaled columns.
    pub fn sgd(rate: f64) -> Self {
        Self { kind: Kind::Sgd, rate, l1: 0.0, l2: 0.0 }
    }

    /// AdaGrad (Duchi, Hazan and Singer 2011) on columns that are scaled as they stream by. The default rate is 0.2.
    ///
    /// The columns that are not zero in the first row are centred too, so units and offsets do not matter.
    pub fn adaptive(rate: f64) -> Self {
        Self { kind: Kind::Adaptive, ..Self::sgd(rate) }
    }

    /// FTRL-Proximal (McMahan et al. 2013), which gives exact zeros. It suits sparse features of size about 1.
    ///
    /// `l1` and `l2` mean what they do in a batch fit: they are set against the mean loss, not the sum.
    pub fn ftrl(rate: f64, l1: f64, l2: f64) -> Self {
        Self { kind: Kind::Ftrl, rate, l1, l2 }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        ensure!(
            (1e-50..=1e6).contains(&self.rate),
            InvalidSetting,
            "`rate` is {}: give a number from 1e-50 to 1e6",
            self.rate
        );
        non_negative("l1", self.l1).and(non_negative("l2", self.l2))
    }
}

/// Everything that has been learnt. The intercept is the column after the last.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct State {
    pub features: usize,
    pub rows: u64,
    pub weight: f64,
    /// For each output and column: the coefficient, or FTRL's `z`; and the sum of the squared gradients.
    pub outputs: Vec<Vec<[f64; 2]>>,
    /// For each feature, under the adaptive rule: the values counted, their mean, and their squared deviations.
    pub moments: Vec<[f64; 3]>,
    /// The features that are centred, in order. The others count only their non-zeros, about a mean of 0.
    pub centred: Vec<usize>,
}

impl State {
    pub fn add_output(&mut self) {
        self.outputs.push(vec![[0.0; 2]; self.features + 1]);
    }

    fn spread(&self, feature: usize) -> f64 {
        let [count, _, squares] = self.moments[feature];
        if squares > 1e-200 { (squares / count).sqrt() } else { f64::INFINITY }
    }

    /// Counts a row's non-zeros, and rewrites them as the entries that the rule steps on, with the intercept's last.
    pub fn prepare(&mut self, rule: &Rule, entries: &mut Vec<(usize, f64)>) {
        if rule.kind == Kind::Adaptive {
            if self.rows == 0 {
                (self.moments, self.centred) =
                    (vec![[0.0; 3]; self.features], entries.iter().map(|entry| entry.0).collect());
            }
            let stored = entries.len();
            for &feature in &self.centred {
                if entries[..stored].binary_search_by_key(&feature, |entry| entry.0).is_err() {
                    entries.push((feature, 0.0));
                }
            }
            for (feature, x) in entries.iter_mut() {
                let [count, mean, squares] = &mut self.moments[*feature];
                let deviation = *x - *mean;
                *count += 1.0;
                if self.centred.binary_search(feature).is_ok() {
                    *mean += deviation / *count;
                }
                *x -= *mean;
                *squares += deviation * *x;
                *x /= self.spread(*feature);
            }
        }
        entries.push((self.features, 1.0));
    }

    /// The coefficient of a prepared entry.
    pub fn coefficient(&self, rule: &Rule, output: usize, column: usize) -> f64 {
        let [z, squares] = self.outputs[output][column];
        if rule.kind != Kind::Ftrl {
            return z;
        }
        let weight = if column < self.features { self.weight } else { 0.0 };
        (z.abs() - rule.l1 * weight).max(0.0).copysign(-z) / ((1.0 + squares.sqrt()) / rule.rate + rule.l2 * weight)
            + 0.0
    }

    pub fn step(&mut self, rule: &Rule, output: usize, entries: &[(usize, f64)], slope: f64) {
        for &(column, x) in entries {
            let (gradient, coefficient) = (slope * x, self.coefficient(rule, output, column));
            let [z, squares] = &mut self.outputs[output][column];
            let before = squares.sqrt();
            *squares += gradient * gradient;
            *z += match rule.kind {
                Kind::Sgd => -rule.rate * gradient,
                Kind::Adaptive => -rule.rate * gradient / (*squares + 1e-200).sqrt(),
                Kind::Ftrl => gradient - (squares.sqrt() - before) / rule.rate * coefficient,
            };
        }
    }

    /// One output's coefficients in the user's units, and then its intercept.
    pub fn unscaled(&self, rule: &Rule, output: usize) -> Vec<f64> {
        let mut w: Vec<f64> = (0..=self.features).map(|column| self.coefficient(rule, output, column)).collect();
        for (feature, [_, mean, _]) in self.moments.iter().enumerate() {
            w[feature] /= self.spread(feature);
            w[self.features] -= w[feature] * mean;
        }
        w
    }
}
