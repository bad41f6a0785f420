//! The learners' settings as plain values, to read, compare and keep in a file.

use super::LinearClassifier;
use crate::kernel::Order;
use crate::losses::Loss;

/// Those settings of a [`LinearClassifier`] that are plain values, each named for the method that sets it. The optimizer,
/// the start and the callbacks are not among them.
///
/// With the `serde` feature it can be kept in a format that names its fields. Any may be absent, and `null` stands for an
/// infinite bound or factor.
///
/// ```
/// use logitron::{LinearSettings, LogisticRegression};
///
/// let mut settings: LinearSettings = LogisticRegression::new().l2(0.1).settings();
/// assert_eq!((settings.l2, settings.intercept), (0.1, true));
/// settings.l1 = 1.0;
/// let model = LogisticRegression::new().with_settings(settings).fit(&[[0.0], [1.0]], &[0, 1])?;
/// assert_eq!(model.coefficients()[0], 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[non_exhaustive]
pub struct LinearSettings {
    /// The lasso penalty.
    pub l1: f64,
    /// The ridge penalty.
    pub l2: f64,
    /// Each feature's factor on both penalties.
    #[cfg_attr(feature = "serde", serde(with = "null_is_infinity"))]
    pub penalty_factors: Option<Vec<f64>>,
    /// Each feature's least coefficient.
    #[cfg_attr(feature = "serde", serde(with = "null_is_minus_infinity"))]
    pub lower_bounds: Option<Vec<f64>>,
    /// Each feature's greatest coefficient.
    #[cfg_attr(feature = "serde", serde(with = "null_is_infinity"))]
    pub upper_bounds: Option<Vec<f64>>,
    /// Whether the penalty is in standard deviations, also on a matrix.
    pub standardize: bool,
    /// Whether there is an intercept.
    pub intercept: bool,
    /// Whether all classes have the same total weight.
    pub balanced: bool,
    /// Whether the fit is Firth's, which only logistic regression can be.
    pub firth: bool,
    /// The relative gap at which to stop, if not the default.
    pub tolerance: Option<f64>,
    /// The iterations after which to give up, if not the default.
    pub max_iterations: Option<usize>,
    /// Whether a fit that misses the tolerance still gives its model.
    pub allow_unconverged: bool,
    /// The bytes that a fit may take beyond its data, if not the default.
    pub memory_limit: Option<usize>,
    /// The columns of each group.
    pub groups: Option<Vec<Vec<usize>>>,
    /// Whether each other column's classes are a group.
    pub group_classes: bool,
    /// The plain lasso's share in the groups' penalty.
    pub lasso_share: Option<f64>,
    /// Whether the penalty is in the columns' own units, also in a pipeline. It counts unless `standardize` is set.
    pub raw_units: bool,
}

impl Default for LinearSettings {
    fn default() -> Self {
        Self {
            l1: 0.0,
            l2: 0.0,
            penalty_factors: None,
            lower_bounds: None,
            upper_bounds: None,
            standardize: false,
            intercept: true,
            balanced: false,
            firth: false,
            tolerance: None,
            max_iterations: None,
            allow_unconverged: false,
            memory_limit: None,
            groups: None,
            group_classes: false,
            lasso_share: None,
            raw_units: false,
        }
    }
}

impl<F: Loss> LinearClassifier<F> {
    /// The settings that are plain values. The example of [`LinearSettings`] shows it in use.
    pub fn settings(&self) -> LinearSettings {
        self.settings.values.clone()
    }

    /// Replaces all of those, and keeps the optimizer, the start and the callbacks.
    pub fn with_settings(self, settings: LinearSettings) -> Self {
        self.set(|values| *values = settings)
    }
}

/// The settings of a [`Perceptron`](crate::Perceptron), but for its start. Each is named for the method that sets it.
///
/// With the `serde` feature it can be kept in a format that names its fields. Any may be absent.
///
/// ```
/// use logitron::Perceptron;
///
/// let settings = Perceptron::new().pocket().epochs(5).settings();
/// assert_eq!((settings.pocket, settings.epochs), (true, Some(5)));
/// assert_eq!(Perceptron::new().with_settings(settings.clone()).settings(), settings);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[non_exhaustive]
pub struct PerceptronSettings {
    /// The order of the rows.
    pub order: Order,
    /// The seed of a random order.
    pub seed: u64,
    /// Whether the weights with the fewest errors are kept.
    pub pocket: bool,
    /// Whether the mean of the weights is returned.
    pub averaged: bool,
    /// The most passes over the rows, if not the default.
    pub epochs: Option<usize>,
    /// The most updates, if not the default.
    pub updates: Option<usize>,
    /// Whether there is an intercept.
    pub intercept: bool,
    /// Whether both classes have the same total weight.
    pub balanced: bool,
}

impl Default for PerceptronSettings {
    fn default() -> Self {
        Self {
            order: Order::Cyclic,
            seed: 0,
            pocket: false,
            averaged: false,
            epochs: None,
            updates: None,
            intercept: true,
            balanced: false,
        }
    }
}

/// JSON has no infinity.
macro_rules! null_is {
    ($name:ident, $infinity:expr) => {
        #[cfg(feature = "serde")]
        mod $name {
            use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};

            pub fn serialize<W: Serializer>(
                list: &Option<Vec<f64>>,
                out: W,
            ) -> Result<W::Ok, W::Error> {
                if let Some(value) = list
                    .iter()
                    .flatten()
                    .find(|value| !value.is_finite() && **value != $infinity)
                {
                    return Err(W::Error::custom(format_args!(
                        "{value} is no usable bound or factor"
                    )));
                }
                let finite = |list: &Vec<f64>| {
                    list.iter()
                        .map(|&value| value.is_finite().then_some(value))
                        .collect::<Vec<_>>()
                };
                list.as_ref().map(finite).serialize(out)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(
                input: D,
            ) -> Result<Option<Vec<f64>>, D::Error> {
                let list = Option::<Vec<Option<f64>>>::deserialize(input)?;
                Ok(list.map(|list| {
                    list.into_iter()
                        .map(|value| value.unwrap_or($infinity))
                        .collect()
                }))
            }
        }
    };
}

null_is!(null_is_infinity, f64::INFINITY);
null_is!(null_is_minus_infinity, f64::NEG_INFINITY);
