use super::Gap;

/// How good some coefficients are. See [`LinearClassifier::certify`](crate::LinearClassifier::certify).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Certificate {
    pub(crate) objective: f64,
    pub(crate) optimum: f64,
    pub(crate) gap: Gap,
}

impl Certificate {
    /// The objective at the given coefficients.
    pub fn objective(&self) -> f64 {
        self.objective
    }

    /// The least objective that was found.
    pub fn optimum(&self) -> f64 {
        self.optimum
    }

    /// The given coefficients' relative gap.
    pub fn gap(&self) -> Gap {
        self.gap
    }
}
