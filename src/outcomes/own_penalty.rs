//! What a fit has found for a term that chooses its own penalty.

use std::ops::Range;

/// A curve, a random effect or a `ridge(..)` term of a formula, as it was fitted. [`Report::own_penalties`](crate::Report::own_penalties)
/// lists them.
///
/// ```
/// # #[cfg(feature = "frames")] {
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
///
/// let wards = Frame::new().with("ward", ["a", "b", "c", "d"])?.with("ill", [2, 9, 14, 6])?.with("of", [20; 4])?;
/// let model = Pipeline::new(Formula::new("ill ~ (1 | ward)")?.trials("of"), LogisticRegression::new()).fit(&wards)?;
/// let spread = &model.report().own_penalties()[0];
/// assert!(spread.term() == "(1 | ward)" && spread.group() == Some("ward") && !spread.is_curve() && spread.columns() == (0..4));
/// assert!(spread.deviation() > Some(0.5) && spread.edf() < Some(4.0) && spread.cross_validated_l2().is_none());
/// # }
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default)
)]
pub struct OwnPenalty {
    pub(crate) term: String,
    pub(crate) columns: Range<usize>,
    pub(crate) is_curve: bool,
    pub(crate) group: Option<String>,
    pub(crate) edf: Option<f64>,
    pub(crate) deviation: Option<f64>,
    pub(crate) l2: Option<f64>,
}

impl OwnPenalty {
    /// The term's name, with its level if it is one of several curves or slopes.
    pub fn term(&self) -> &str {
        &self.term
    }

    /// The features of its whole term.
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// Whether it is written with `s(..)`.
    pub fn is_curve(&self) -> bool {
        self.is_curve
    }

    /// For a random effect, the columns that make its groups.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// The effective degrees of freedom: 0 for a term that has shrunk away, about 1 for a line, and more as it bends. A term
    /// whose penalty was cross-validated has none.
    pub fn edf(&self) -> Option<f64> {
        self.edf
    }

    /// The standard deviation of the effects that a random or `ridge(..)` term's coefficients are drawn from. It may be 0.
    pub fn deviation(&self) -> Option<f64> {
        self.deviation
    }

    /// The ridge of a `ridge(..)` term that is too wide for the marginal likelihood, as one of words is.
    pub fn cross_validated_l2(&self) -> Option<f64> {
        self.l2
    }
}
