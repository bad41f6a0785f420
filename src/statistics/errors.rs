//! The kinds of standard error.

/// A kind of sandwich standard error for independent rows. See [`Inference::robust`](crate::Inference::robust).
///
/// | call | factor on the variance | statsmodels' `cov_type` |
/// |---|---|---|
/// | `robust(Robust::Hc0)` | 1 | `"HC0"` |
/// | `robust(Robust::Hc1)` | N/(N − k) | none: `Logit` gives HC0 for `"HC1"` too |
/// | `robust(Robust::Hc0ByRow)` | 1 | none; R's `vcovHC` |
/// | `robust(Robust::Hc1ByRow)` | n/(n − k) | |
/// | `robust(Robust::Hc2)`, `Hc2ByRow` | 1/(1 − h) for each unit | R's `vcovHC` is `ByRow` |
/// | `robust(Robust::Hc3)`, `Hc3ByRow` | 1/(1 − h)² for each unit | the same |
/// | `robust(Robust::SamplingWeights)` | n/(n − 1) | `"HC0"` with `var_weights`, apart from the factor |
/// | `clustered(&groups)` | G/(G − 1) · (N − 1)/(N − k) | `"cluster"` |
///
/// N is the number of observations, n the number of rows, k that of parameters, G that of groups and h the leverage. HC2 and
/// HC3 take a binary fit, and HC3 is the safest with few rows. Clustered errors are too small unless there are some dozens of
/// groups.
///
/// A row of trials is one unit, which allows for overdispersion, and so is a row with a sampling weight. A row whose weight is
/// a count of 3 is three units, or one for the `ByRow` kinds. `Robust::QuasiBinomial` scales the model's own variance instead,
/// and tests by Student's `t`. The table says which. With sampling weights, the likelihood, its criteria and the influences are
/// those of the weights scaled to a mean of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Robust {
    /// White's estimator. A row whose weight is a count is that many units. A row of trials or a soft target is one, as is a
    /// row with a sampling weight.
    Hc0,
    /// The same times `N/(N − k)`, for `N` observations and `k` parameters.
    Hc1,
    /// For weights that are inverse chances of being sampled. Each row is one observation, the weights' scale does not
    /// matter, and the variance is multiplied by `n/(n − 1)` for `n` rows. A soft target is one fractional response.
    SamplingWeights,
    /// White's estimator with each row as one unit, whatever its weight, as R's `vcovHC` has it. It differs from `Hc0`
    /// only where the weights are counts.
    Hc0ByRow,
    /// The same times `n/(n − k)`, for `n` rows and `k` parameters.
    Hc1ByRow,
    /// `Hc0` with each observation's squared score over `1 − h`, for its leverage `h`. It takes a binary fit.
    Hc2,
    /// The same over `(1 − h)²`, which is near the jackknife, and the safest with few rows.
    Hc3,
    /// `Hc2` with each row as one unit, as R's `vcovHC` has it.
    Hc2ByRow,
    /// `Hc3` with each row as one unit.
    Hc3ByRow,
    /// For successes out of trials: the model's variance times the ratio of
    /// [`overdispersion`](crate::Inference::overdispersion), as in R's `quasibinomial`. Tests and intervals of one estimate use
    /// Student's `t`.
    QuasiBinomial,
}

impl Robust {
    /// Whether a row is one unit, whatever its weight.
    pub(super) fn is_by_row(self) -> bool {
        !matches!(self, Self::Hc0 | Self::Hc1 | Self::Hc2 | Self::Hc3)
    }

    pub(super) fn by_row(self) -> Self {
        match self {
            Self::Hc0 => Self::Hc0ByRow,
            Self::Hc1 => Self::Hc1ByRow,
            Self::Hc2 => Self::Hc2ByRow,
            Self::Hc3 => Self::Hc3ByRow,
            other => other,
        }
    }

    /// The power of `1 − h` that divides a unit's squared score.
    pub(super) fn leverage_power(self) -> i32 {
        match self {
            Self::Hc2 | Self::Hc2ByRow => 1,
            Self::Hc3 | Self::Hc3ByRow => 2,
            _ => 0,
        }
    }
}

/// Where the covariance comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Errors {
    ModelBased,
    Robust(Robust),
    /// In this many groups.
    Clustered(usize),
    /// From the posterior in which each term's own penalty is its prior.
    #[cfg_attr(
        not(feature = "frames"),
        expect(dead_code, reason = "only a formula has such terms")
    )]
    OwnPenalties,
}
