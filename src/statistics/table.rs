//! Estimates, the tables that list them, and tests.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::distribution::{chi_squared_tail, student_two_sided, two_sided};
use super::sheet::p_value;
use crate::outcomes::{Result, ensure, fail, listing};

/// The lines of a table of coefficients or of marginal effects. It prints as that table, and is a slice of [`Term`]s.
///
/// The example of [`Inference`](crate::Inference) shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub(crate) lines: Vec<Term>,
    /// Ready to print.
    pub(crate) classes: Arc<[String]>,
    pub(crate) heading: Heading,
    pub(crate) level: f64,
    /// What it is for a row to have each class, such as `churn = yes`, if a formula names the response.
    pub(crate) outcomes: Option<Vec<String>>,
    /// Whether it prints the ratios in place of their logarithms.
    pub(crate) prints_ratios: bool,
}

pub(super) const ODDS_RATIO: &str = "odds ratio";

/// What the estimates of a table are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Heading {
    /// It goes before a class's name.
    pub title: &'static str,
    /// The class that they are against, if any.
    pub base: Option<usize>,
    /// What `e^estimate` is, if anything.
    pub ratio: Option<&'static str>,
}

impl Heading {
    pub const EFFECTS: Self = Self {
        title: "Average marginal effects on the probability of",
        base: None,
        ratio: None,
    };

    #[cfg(feature = "frames")]
    pub const RISK_DIFFERENCES: Self = Self {
        title: "Differences in the risk of",
        base: None,
        ratio: None,
    };

    #[cfg(feature = "frames")]
    pub const RISK_RATIOS: Self = Self {
        title: "Log-risk of",
        base: None,
        ratio: Some("risk ratio"),
    };

    /// The title of a table of the ratios, if there are such.
    pub fn ratio_title(self) -> String {
        let rest = self
            .title
            .strip_prefix("Log-")
            .filter(|_| self.ratio.is_some());
        rest.map_or_else(
            || self.title.to_owned(),
            |rest| rest[..1].to_uppercase() + &rest[1..],
        )
    }
}

impl Terms {
    pub(super) fn new(
        lines: Vec<Term>,
        classes: Arc<[String]>,
        heading: Heading,
        level: f64,
    ) -> Self {
        Self {
            lines,
            classes,
            heading,
            level,
            outcomes: None,
            prints_ratios: false,
        }
    }

    /// The estimate of the term with this name.
    ///
    /// # Errors
    /// If there is no such term, it is aliased, or there are several, as in a multinomial fit.
    pub fn estimate(&self, name: &str) -> Result<Estimate> {
        let mut named = self.iter().filter(|term| term.name == name);
        let term = named.next().ok_or_else(|| {
            fail!(
                InvalidSetting,
                "there is no term `{name}`: the table has {}",
                listing(self.iter().map(Term::name))
            )
        })?;
        ensure!(
            named.next().is_none(),
            InvalidSetting,
            "several terms are named `{name}`: go through the terms, and pick by `Term::class` or by place"
        );
        term.estimate.ok_or_else(|| {
            fail!(
                Unsupported,
                "`{name}` is aliased, so the data cannot show its own effect"
            )
        })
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

/// A line of a table: a coefficient or a marginal effect. The example of [`Inference`](crate::Inference) shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub(crate) name: String,
    pub(super) class: usize,
    pub(super) estimate: Option<Estimate>,
    pub(crate) role: Role,
    /// The name of the base level, if this is the first line that is set against it.
    pub(crate) reference: Option<String>,
    variable: Option<String>,
    level: Option<String>,
    subgroup: Option<String>,
}

/// What a line stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Effect,
    /// An intercept or a threshold.
    Baseline,
    /// One of a curve's columns, which means nothing by itself.
    #[cfg(feature = "frames")]
    Basis,
}

impl Term {
    pub(crate) fn new(name: String, class: usize, estimate: Option<Estimate>) -> Self {
        Self {
            name,
            class,
            estimate,
            role: Role::Effect,
            reference: None,
            variable: None,
            level: None,
            subgroup: None,
        }
    }

    pub(super) fn is_baseline(&self) -> bool {
        self.role == Role::Baseline
    }

    /// The same for a value of its variable. The name also says what that is `against`, if this is given.
    #[cfg(feature = "frames")]
    pub(crate) fn at_level(self, level: &str, against: Option<&str>) -> Self {
        let against = against
            .map(|reference| format!(" vs {reference}"))
            .unwrap_or_default();
        Self {
            name: format!("{}={level}{against}", self.name),
            variable: Some(self.name),
            level: Some(level.to_owned()),
            ..self
        }
    }

    /// The same within a subgroup, if there is one.
    #[cfg(feature = "frames")]
    pub(crate) fn within(self, subgroup: Option<&str>) -> Self {
        let Some(subgroup) = subgroup else {
            return self;
        };
        let named = |name: &str| format!("{name} | {subgroup}");
        Self {
            name: named(&self.name),
            reference: self.reference.as_deref().map(named),
            variable: self.variable.or(Some(self.name)),
            subgroup: Some(subgroup.to_owned()),
            ..self
        }
    }

    /// The subgroup that the line is for, such as `sex=female`. The example of `Variable` shows it in use.
    pub fn subgroup(&self) -> Option<&str> {
        self.subgroup.as_deref()
    }

    /// For an effect by variable, its name without the [`level`](Self::level). Any other line has its whole name.
    ///
    /// The example of `Analysis::effects` shows it in use.
    pub fn variable(&self) -> &str {
        self.variable.as_ref().unwrap_or(&self.name)
    }

    /// For an effect by variable, the level that is set against the base. A slope has none.
    ///
    /// The example of `Analysis::effects` shows it in use.
    pub fn level(&self) -> Option<&str> {
        self.level.as_deref()
    }

    /// `intercept`, the feature's name, or `x0`, `x1` and so on.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The class that the term is for, as a place in [`Inference::classes`](crate::Inference::classes).
    pub fn class(&self) -> usize {
        self.class
    }

    /// `None` if the column is aliased: a combination of earlier ones, whose own effect the data cannot show.
    pub fn estimate(&self) -> Option<Estimate> {
        self.estimate
    }
}

/// A value with its standard error, and Wald's test and interval. The example of [`Inference`](crate::Inference) shows it in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    value: f64,
    error: f64,
    critical: f64,
    /// In a table that is to be printed, what takes the place of Wald's limits and p-value.
    pub(super) profile: Option<([f64; 2], f64)>,
    /// What `e^value` is, if anything.
    pub(super) ratio: Option<&'static str>,
    /// Student's, if it is not normal.
    pub(super) freedom: Option<f64>,
}

impl Estimate {
    pub(super) fn new(value: f64, variance: f64, critical: f64) -> Self {
        Self {
            value,
            error: variance.max(0.0).sqrt(),
            critical,
            profile: None,
            ratio: None,
            freedom: None,
        }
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
        if self.value == 0.0 {
            0.0
        } else {
            self.value / self.error
        }
    }

    /// The two-sided probability of so large a `z` if the true value were 0. It is accurate down to `1e-300`.
    pub fn p_value(self) -> f64 {
        match (self.profile, self.freedom) {
            (Some((_, p_value)), _) => p_value,
            (None, Some(freedom)) => student_two_sided(self.z(), freedom),
            (None, None) => two_sided(self.z()),
        }
    }

    /// The confidence interval.
    pub fn interval(self) -> [f64; 2] {
        let wald = [
            self.value - self.critical * self.error,
            self.value + self.critical * self.error,
        ];
        self.profile.map_or(wald, |(limits, _)| limits)
    }

    /// The odds ratio, risk ratio or hazard ratio whose logarithm this is. The example of `Variable` shows it in use.
    ///
    /// # Errors
    /// If it is no such logarithm.
    pub fn ratio(self) -> Result<f64> {
        ensure!(
            self.ratio.is_some(),
            Unsupported,
            "this estimate is no logarithm of a ratio: use `value`"
        );
        Ok(self.value.exp())
    }

    /// The confidence interval of the ratio.
    ///
    /// # Errors
    /// As for [`ratio`](Self::ratio).
    pub fn ratio_interval(self) -> Result<[f64; 2]> {
        self.ratio().map(|_| self.interval().map(f64::exp))
    }

    /// For a coefficient, the factor on the odds for one more unit of the feature: `e^value`.
    ///
    /// # Errors
    /// If the estimate is no difference of log-odds: under another link than the logit, or for an effect on a probability.
    pub fn odds_ratio(self) -> Result<f64> {
        ensure!(
            self.ratio == Some(ODDS_RATIO),
            Unsupported,
            "only a coefficient of the logit link has an odds ratio: use `value`, or `ratio` for a hazard ratio or a risk ratio"
        );
        Ok(self.value.exp())
    }

    /// The confidence interval of the odds ratio.
    ///
    /// # Errors
    /// As for [`odds_ratio`](Self::odds_ratio).
    pub fn odds_ratio_interval(self) -> Result<[f64; 2]> {
        self.odds_ratio().map(|_| self.interval().map(f64::exp))
    }
}

/// A likelihood-ratio or Wald test that some coefficients are all zero.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// let x = [[1.0, 4.0], [2.0, 1.0], [3.0, 5.0], [4.0, 2.0], [5.0, 6.0], [6.0, 3.0], [7.0, 1.0], [8.0, 4.0]];
/// let data = Dataset::new(&x, &[0, 1, 1, 0, 0, 1, 0, 1])?.feature_names(["dose", "age"]);
/// let test = LogisticRegression::new().infer(&data)?.likelihood_ratio_test(["age"])?;
/// assert!(test.degrees_of_freedom() == 1 && test.p_value() > 0.05);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChiSquaredTest {
    pub(super) statistic: f64,
    pub(super) degrees_of_freedom: usize,
}

impl ChiSquaredTest {
    pub(super) fn of_gain(gain: f64, degrees_of_freedom: usize) -> Self {
        Self {
            statistic: if degrees_of_freedom == 0 {
                0.0
            } else {
                (2.0 * gain).max(0.0)
            },
            degrees_of_freedom,
        }
    }

    /// Twice the gain in log-likelihood, or Wald's `wᵀV⁻¹w` for the tested coefficients and their covariance.
    pub fn statistic(self) -> f64 {
        self.statistic
    }

    /// The number of coefficients that the smaller model lacks. At 0, the other columns stand in for all that were named.
    pub fn degrees_of_freedom(self) -> usize {
        self.degrees_of_freedom
    }

    /// The chi-squared probability of so large a statistic if they were all 0.
    pub fn p_value(self) -> f64 {
        chi_squared_tail(self.statistic, self.degrees_of_freedom)
    }
}

impl fmt::Display for ChiSquaredTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.degrees_of_freedom == 0 {
            return write!(f, "chi-squared 0 on 0 df: not testable");
        }
        write!(
            f,
            "chi-squared {:.4} on {} df, p {}",
            self.statistic,
            self.degrees_of_freedom,
            p_value(self.p_value())
        )
    }
}
