use std::fmt;
use std::ops::{Add, Mul, Sub};

use super::syntax::{in_quotes, spelled};

/// The right side of a [`Formula`](crate::Formula), built by calls. Any name is safe in it, whatever its characters.
///
/// `+`, `-` and `*` mean what they do in a formula's text.
///
/// ```
/// use logitron::{Formula, Predictor};
///
/// let terms = Predictor::column("sex") * Predictor::factor("class") + Predictor::spline("Age (years)", 4);
/// assert_eq!(Formula::of("survived", terms)?.to_string(), "survived ~ sex * factor(class) + ns(`Age (years)`, 4)");
///
/// let terms = Predictor::factor_against("arm", "b") + Predictor::polynomial("dose", 2) + Predictor::hash("site", 10);
/// assert_eq!(Formula::of("y", terms)?.to_string(), r#"y ~ factor(arm, "b") + poly(dose, 2) + hash(site, 10)"#);
///
/// let terms = Predictor::all_columns() + Predictor::function("log", "fare") + Predictor::written("I(a / b)");
/// assert_eq!(Formula::of("y", terms)?.to_string(), "y ~ . + log(fare) + I(a / b)");
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Predictor {
    text: String,
    /// Whether it needs brackets within a product.
    is_compound: bool,
}

impl Predictor {
    fn call(function: &str, name: &str, arguments: fmt::Arguments<'_>) -> Self {
        Self {
            text: format!("{function}({}{arguments})", spelled(name)),
            is_compound: false,
        }
    }

    /// A column as it is: its numbers, or its text as a factor.
    pub fn column(name: &str) -> Self {
        Self {
            text: spelled(name),
            is_compound: false,
        }
    }

    /// `.`, which is every column but the response, and any weights, trials and strata.
    pub fn all_columns() -> Self {
        Self {
            text: ".".to_owned(),
            is_compound: false,
        }
    }

    /// Any terms in the grammar's own words, such as `log(a / b)` or `0`.
    pub fn written(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_compound: true,
        }
    }

    /// `factor(name)`
    pub fn factor(name: &str) -> Self {
        Self::call("factor", name, format_args!(""))
    }

    /// `factor(name, "base")`
    pub fn factor_against(name: &str, base: &str) -> Self {
        Self::call("factor", name, format_args!(", {}", in_quotes(base, '"')))
    }

    /// A function of one column alone, such as `log`, `sqrt`, `offset` or `words`.
    pub fn function(function: &str, name: &str) -> Self {
        Self::call(&spelled(function), name, format_args!(""))
    }

    /// `poly(name, degree)`
    pub fn polynomial(name: &str, degree: usize) -> Self {
        Self::call("poly", name, format_args!(", {degree}"))
    }

    /// `ns(name, df)`
    pub fn spline(name: &str, df: usize) -> Self {
        Self::call("ns", name, format_args!(", {df}"))
    }

    /// `bins(name, k)`
    pub fn bins(name: &str, k: usize) -> Self {
        Self::call("bins", name, format_args!(", {k}"))
    }

    /// `hash(name, bits)`
    pub fn hash(name: &str, bits: usize) -> Self {
        Self::call("hash", name, format_args!(", {bits}"))
    }

    /// `self:other`, the interaction without the main effects.
    pub fn by(self, other: Self) -> Self {
        Self {
            text: format!("{}:{}", self.bracketed(), other.bracketed()),
            is_compound: false,
        }
    }

    fn bracketed(self) -> String {
        if self.is_compound {
            format!("({})", self.text)
        } else {
            self.text
        }
    }
}

impl Add for Predictor {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        // A removal on the right must not reach the left.
        let other = if other.text.contains('-') {
            other.bracketed()
        } else {
            other.text
        };
        Self::written(format!("{} + {other}", self.text))
    }
}

impl Sub for Predictor {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::written(format!("{} - {}", self.text, other.bracketed()))
    }
}

impl Mul for Predictor {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self::written(format!("{} * {}", self.bracketed(), other.bracketed()))
    }
}

impl fmt::Display for Predictor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
