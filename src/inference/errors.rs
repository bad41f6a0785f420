//! The kinds of standard error.

/// A kind of sandwich standard error for independent rows. See [`Inference::robust`](crate::Inference::robust).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Robust {
    /// White's estimator, with weights as frequencies. A soft target counts as its two weighted rows.
    Hc0,
    /// The same times `N/(N − k)`, for `N` observations and `k` parameters.
    Hc1,
    /// For weights that are inverse chances of being sampled. Each row is one observation, the weights' scale does not
    /// matter, and the variance is multiplied by `n/(n − 1)` for `n` rows. A soft target is one fractional response.
    SamplingWeights,
    /// White's estimator with each row as one unit, whatever its weight, as R's `vcovHC` has it. For successes out of
    /// trials, this allows for more spread between rows than the binomial has, and `Hc0` does not.
    Hc0ByRow,
    /// The same times `n/(n − k)`, for `n` rows and `k` parameters.
    Hc1ByRow,
}

/// Where the covariance comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Errors {
    ModelBased,
    Robust(Robust),
    /// In this many groups.
    Clustered(usize),
}
