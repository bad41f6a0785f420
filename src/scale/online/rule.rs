//! How one row changes an online learner's coefficients.

use super::scaler::Scaler;
use crate::outcomes::{Result, ensure, non_negative};

/// How an [`Online`](crate::Online) learner steps on a row's gradient `g`. A step costs about the row's non-zeros.
///
/// ```
/// use logitron::{Online, UpdateRule};
///
/// let mut online = Online::logistic().rule(UpdateRule::ftrl(0.5).l1(0.05))?;
/// for round in 0..200 {
///     let noise = f64::from(round % 3) / 10.0;
///     online.learn(&[[1.0, noise], [-1.0, noise]], &[true, false])?;
/// }
/// assert_eq!(online.model()?.coefficients()[1], 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct UpdateRule {
    pub(crate) method: RuleKind,
    pub(crate) rate: f64,
    pub(crate) l1: f64,
    pub(crate) l2: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RuleKind {
    Sgd,
    Adaptive,
    Ftrl,
}

impl UpdateRule {
    /// `w ← w − rate·g`, in your own coordinates. It needs scaled columns.
    pub fn sgd(rate: f64) -> Self {
        Self {
            method: RuleKind::Sgd,
            rate,
            l1: 0.0,
            l2: 0.0,
        }
    }

    /// AdaGrad (Duchi, Hazan and Singer 2011), `wⱼ ← wⱼ − rate·gⱼ/√Σgⱼ²`, on columns that are scaled as they stream by.
    ///
    /// Units do not matter, from `1e-90` to `1e50`. Nor does the origin of a column that is not zero in the first row:
    /// such a column is centred too, and is stepped on in every row.
    pub fn adaptive(rate: f64) -> Self {
        Self {
            method: RuleKind::Adaptive,
            ..Self::sgd(rate)
        }
    }

    /// FTRL-Proximal (McMahan et al. 2013), at the rates `rate/(1 + √Σgⱼ²)`. It suits sparse features of size about 1.
    pub fn ftrl(rate: f64) -> Self {
        Self {
            method: RuleKind::Ftrl,
            ..Self::sgd(rate)
        }
    }

    /// Sets FTRL's lasso penalty, which makes coefficients exactly zero. As in a batch fit, it is added to the mean loss.
    pub fn l1(self, l1: f64) -> Self {
        Self { l1, ..self }
    }

    /// Sets FTRL's ridge penalty. As in a batch fit, `(l2/2)·‖w‖²` is added to the mean loss.
    pub fn l2(self, l2: f64) -> Self {
        Self { l2, ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let Self {
            method,
            rate,
            l1,
            l2,
        } = *self;
        ensure!(
            (1e-50..=1e6).contains(&rate),
            InvalidSetting,
            "`rate` is {rate}: give a number from 1e-50 to 1e6"
        );
        non_negative("l1", l1).and(non_negative("l2", l2))?;
        ensure!(
            method == RuleKind::Ftrl || l1 + l2 == 0.0,
            Unsupported,
            "only `UpdateRule::ftrl` takes a penalty: use it, or leave out `l1` and `l2`"
        );
        Ok(())
    }
}

/// Everything that has been learnt. The intercept is the column after the last.
#[derive(Clone, Debug, Default)]
pub(crate) struct RuleState {
    pub features: usize,
    pub rows: u64,
    pub weight: f64,
    /// The weighted sum of each row's loss before it was learnt.
    pub loss: f64,
    /// For each output and column: the coefficient, or FTRL's `z`; and the sum of the squared gradients.
    pub outputs: Vec<Vec<[f64; 2]>>,
    /// Under the adaptive rule, from the first row on.
    pub scaler: Option<Scaler>,
}

impl RuleState {
    pub fn add_output(&mut self) {
        self.outputs.push(vec![[0.0; 2]; self.features + 1]);
    }

    /// Rewrites a row's non-zeros as the entries that the rule steps on, with the intercept's last.
    pub fn prepare(&mut self, rule: &UpdateRule, entries: &mut Vec<(usize, f64)>, weight: f64) {
        if rule.method == RuleKind::Adaptive {
            self.scaler
                .get_or_insert_with(|| Scaler::new(self.features, entries))
                .scale(entries, weight, self.weight + weight);
        }
        entries.push((self.features, 1.0));
    }

    pub fn score(&self, rule: &UpdateRule, output: usize, entries: &[(usize, f64)]) -> f64 {
        entries
            .iter()
            .map(|&(column, x)| x * self.coefficient(rule, output, column))
            .sum()
    }

    /// The coefficient of a prepared entry.
    fn coefficient(&self, rule: &UpdateRule, output: usize, column: usize) -> f64 {
        let [z, squares] = self.outputs[output][column];
        if rule.method != RuleKind::Ftrl {
            return z;
        }
        // `z` sums the gradients of all rows, so the penalty has to count once for each too.
        let rows = if column < self.features {
            self.weight
        } else {
            0.0
        };
        (z.abs() - rule.l1 * rows).max(0.0).copysign(-z)
            / ((1.0 + squares.sqrt()) / rule.rate + rule.l2 * rows)
    }

    pub fn step(
        &mut self,
        rule: &UpdateRule,
        output: usize,
        entries: &[(usize, f64)],
        slope: f64,
        weight: f64,
    ) {
        // k copies add k·g² to the squares, not (k·g)².
        let per_copy = 1.0 / weight.max(1.0);
        for &(column, x) in entries {
            let (gradient, coefficient) =
                (weight * slope * x, self.coefficient(rule, output, column));
            let [z, squares] = &mut self.outputs[output][column];
            let before = std::mem::replace(squares, *squares + gradient * gradient * per_copy);
            *z += match rule.method {
                RuleKind::Sgd => -rule.rate * gradient,
                RuleKind::Adaptive => -rule.rate * gradient / (*squares + f64::MIN_POSITIVE).sqrt(),
                RuleKind::Ftrl => {
                    gradient - (squares.sqrt() - before.sqrt()) / rule.rate * coefficient
                }
            };
        }
    }

    /// A feature's coefficient in the user's units.
    pub fn unscaled(&self, rule: &UpdateRule, output: usize, feature: usize) -> f64 {
        let spread = self
            .scaler
            .as_ref()
            .map_or(1.0, |scaler| scaler.spread(feature));
        self.coefficient(rule, output, feature) / spread
    }

    /// The intercept that goes with those.
    pub fn intercept(&self, rule: &UpdateRule, output: usize) -> f64 {
        let means = self.scaler.iter().flat_map(|scaler| &scaler.means);
        let at_centre: f64 = means
            .map(|&(feature, mean)| self.unscaled(rule, output, feature) * mean)
            .sum();
        self.coefficient(rule, output, self.features) - at_centre
    }

    /// Adds or removes features at the end, of which nothing has been learnt.
    #[cfg(feature = "frames")]
    pub fn resize(&mut self, features: usize) {
        for columns in &mut self.outputs {
            let intercept = columns.pop();
            columns.resize(features, [0.0; 2]);
            columns.extend(intercept);
        }
        if let Some(scaler) = &mut self.scaler {
            scaler.moments.resize(features, [0.0; 2]);
        }
        self.features = features;
    }
}
