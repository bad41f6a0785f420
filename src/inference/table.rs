//! The coefficient table and the summaries of the likelihood.

use std::ops::Deref;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Inference;
use super::distribution::{critical_value, two_sided};
use super::fit::Fit;
use crate::base::{Result, ensure, fail, listing};

/// The lines of a table of coefficients or of marginal effects. It prints as that table, and is a slice of [`Term`]s.
///
/// The example of [`Inference`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub(super) lines: Vec<Term>,
    /// Ready to print.
    pub(super) classes: Arc<[String]>,
    /// What coefficients are against. Marginal effects have no base.
    pub(super) base: Option<usize>,
    pub(super) level: f64,
}

impl Terms {
    /// The estimate of the term with this name.
    ///
    /// # Errors
    /// If there is no such term, it is aliased, or there are several, as in a multinomial fit.
    pub fn estimate(&self, name: &str) -> Result<Estimate> {
        let mut named = self.iter().filter(|term| term.name == name);
        let term = named.next().ok_or_else(|| {
            fail!(InvalidSetting, "there is no term `{name}`: the table has {}", listing(self.iter().map(Term::name)))
        })?;
        ensure!(
            named.next().is_none(),
            InvalidSetting,
            "several terms are named `{name}`: go through the terms, and pick by `Term::class` or by place"
        );
        term.estimate.ok_or_else(|| fail!(Unsupported, "`{name}` is aliased, so the data cannot show its own effect"))
    }
}

impl Deref for Terms {
    type Target = [Term];

    fn deref(&self) -> &[Term] {
        &self.lines
    }
}

impl IntoIterator for Terms {
    type Item = Term;
    type IntoIter = std::vec::IntoIter<Term>;

    fn into_iter(self) -> Self::IntoIter {
        self.lines.into_iter()
    }
}

impl<'a> IntoIterator for &'a Terms {
    type Item = &'a Term;
    type IntoIter = std::slice::Iter<'a, Term>;

    fn into_iter(self) -> Self::IntoIter {
        self.lines.iter()
    }
}

/// A line of a table: a coefficient or a marginal effect. The example of [`Inference`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub(super) name: String,
    pub(super) class: usize,
    pub(super) estimate: Option<Estimate>,
}

impl Term {
    /// `intercept`, the feature's name, or `x0`, `x1` and so on.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The class that the term is for, as a place in [`Inference::classes`].
    pub fn class(&self) -> usize {
        self.class
    }

    /// `None` if the column is aliased: a combination of earlier ones, whose own effect the data cannot show.
    pub fn estimate(&self) -> Option<Estimate> {
        self.estimate
    }
}

/// A value with its standard error, and Wald's test and interval. The example of [`Inference`] shows it in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    value: f64,
    error: f64,
    critical: f64,
    /// In a table that is to be printed, what takes the place of Wald's limits and p-value.
    pub(super) profile: Option<([f64; 2], f64)>,
}

impl Estimate {
    pub(super) fn new(value: f64, variance: f64, critical: f64) -> Self {
        Self { value, error: variance.max(0.0).sqrt(), critical, profile: None }
    }

    /// The estimate itself.
    pub fn value(self) -> f64 {
        self.value
    }

    /// Its standard error.
    pub fn standard_error(self) -> f64 {
        self.error
    }

    /// The value in standard errors.
    pub fn z(self) -> f64 {
        if self.value == 0.0 { 0.0 } else { self.value / self.error }
    }

    /// The two-sided probability of so large a `z` if the true value were 0. It is accurate down to `1e-300`.
    pub fn p_value(self) -> f64 {
        self.profile.map_or_else(|| two_sided(self.z()), |(_, p_value)| p_value)
    }

    /// The confidence interval.
    pub fn interval(self) -> [f64; 2] {
        let wald = [self.value - self.critical * self.error, self.value + self.critical * self.error];
        self.profile.map_or(wald, |(limits, _)| limits)
    }

    /// For a coefficient, the factor on the odds for one more unit of the feature: `e^value`.
    pub fn odds_ratio(self) -> f64 {
        self.value.exp()
    }

    /// The confidence interval of the odds ratio.
    pub fn odds_ratio_interval(self) -> [f64; 2] {
        self.interval().map(f64::exp)
    }
}

impl Fit<'_> {
    /// The unknown behind each line of the table.
    pub fn lines(&self) -> impl Iterator<Item = usize> {
        self.risk.layout().identifiable(self.base)
    }

    /// The `a` for which `a·w` is an unknown in the user's own coordinates.
    pub fn contrast(&self, unknown: usize) -> DVector<f64> {
        let (layout, mut a) = (self.risk.layout(), DVector::zeros(self.w.len()));
        if let Some(centre) = self.risk.outline().centre.as_ref().filter(|_| layout.feature(unknown).is_none()) {
            centre.iter().enumerate().for_each(|(j, centre)| a[layout.unknown(j, layout.output(unknown))] = -centre);
        }
        a[unknown] = 1.0;
        a
    }

    fn deviance_of(&self, log_likelihood: f64) -> f64 {
        (2.0 * self.weight_scale() * (self.saturated_log_likelihood - log_likelihood)).max(0.0)
    }

    pub fn name(&self, column: usize) -> String {
        match &self.risk.outline().names.features {
            _ if column == self.risk.layout().features => "intercept".to_owned(),
            Some(names) => names[column].clone(),
            None => format!("x{column}"),
        }
    }

    pub fn table(&self, lines: Vec<Term>, base: Option<usize>) -> Terms {
        Terms { lines, classes: self.risk.outline().names.classes.clone(), base, level: self.level }
    }

    pub fn terms(&self) -> Terms {
        let (layout, critical) = (self.risk.layout(), critical_value(self.level));
        let estimate = |unknown: usize| {
            if layout.feature(unknown).is_none() {
                let a = self.contrast(unknown);
                return Estimate::new(a.dot(&self.w), a.dot(&(&self.covariance * &a)), critical);
            }
            Estimate::new(self.w[unknown], self.covariance[(unknown, unknown)], critical)
        };
        let term = |unknown: usize| Term {
            name: self.name(layout.column(unknown)),
            class: self.class_of(layout.output(unknown)),
            estimate: self.free.contains(&unknown).then(|| estimate(unknown)),
        };
        self.table(self.lines().map(term).collect(), Some(self.base))
    }
}

impl<L> Inference<'_, L> {
    /// The table's lines: for each class but the base, its intercept and then the features.
    pub fn terms(&self) -> Terms {
        self.fit.terms()
    }

    /// The covariance of the [`terms`](Self::terms) that are not aliased, in their order.
    pub fn covariance(&self) -> DMatrix<f64> {
        let contrasts: Vec<f64> =
            self.fit.free.iter().flat_map(|&unknown| Vec::from(self.fit.contrast(unknown).data)).collect();
        let contrasts = DMatrix::from_vec(self.fit.w.len(), self.fit.free.len(), contrasts);
        contrasts.transpose() * &self.fit.covariance * contrasts
    }

    /// The number of observations: the sum of the weights. Sampling weights are first scaled to a mean of 1, for this and
    /// for every figure that comes from the likelihood.
    pub fn observations(&self) -> f64 {
        self.fit.weight_scale() * self.fit.total_weight()
    }

    /// The number of coefficients that are estimated.
    pub fn parameters(&self) -> usize {
        self.fit.free.len()
    }

    /// The log-likelihood, without Firth's penalty. A soft target counts as its two weighted rows.
    pub fn log_likelihood(&self) -> f64 {
        self.fit.weight_scale() * self.fit.log_likelihood
    }

    /// For Firth's fit, the log-likelihood plus half the log-determinant of the information.
    pub fn penalized_log_likelihood(&self) -> Option<f64> {
        self.fit.firth.then_some(self.fit.maximum)
    }

    /// The log-likelihood with only the intercepts and the offsets.
    pub fn null_log_likelihood(&self) -> f64 {
        self.fit.weight_scale() * self.fit.null_log_likelihood
    }

    /// The residual deviance: twice the log-likelihood that is lost against a perfect fit of every row's target.
    ///
    /// With labels it is `−2·ln L`. With soft targets it is that of grouped binomial data.
    pub fn deviance(&self) -> f64 {
        self.fit.deviance_of(self.fit.log_likelihood)
    }

    /// The deviance with only the intercepts and the offsets.
    pub fn null_deviance(&self) -> f64 {
        self.fit.deviance_of(self.fit.null_log_likelihood)
    }

    /// Akaike's criterion: `−2·ln L`, plus 2 for each parameter.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters() as f64 - self.log_likelihood())
    }

    /// Schwarz's criterion: `−2·ln L`, plus `ln N` for each parameter.
    pub fn bic(&self) -> f64 {
        self.observations().ln() * self.parameters() as f64 - 2.0 * self.log_likelihood()
    }

    /// McFadden's pseudo-R², `1 − ln L / ln L₀`.
    pub fn mcfadden_r2(&self) -> f64 {
        1.0 - self.log_likelihood() / self.null_log_likelihood()
    }
}
