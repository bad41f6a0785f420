use super::{LinkFunction, Loss};

/// What a loss has stated of itself. [`check_statements`](super::check_statements) has tested that by then.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LossProperties {
    pub link: Option<LinkFunction>,
    pub is_multinomial: bool,
    pub is_quadratic: bool,
    pub has_conjugate: bool,
}

impl LossProperties {
    pub fn of(loss: &dyn Loss) -> Self {
        let is_multinomial = loss.is_multinomial();
        Self {
            link: loss.link(),
            is_multinomial,
            is_quadratic: loss.is_quadratic() && !is_multinomial,
            has_conjugate: !is_multinomial && loss.conjugate(0.0, 1.0).is_some(),
        }
    }

    /// The number of scores to a row.
    pub fn outputs(self, classes: usize) -> usize {
        if self.is_multinomial { classes } else { 1 }
    }

    /// A loss with no link has its boundary at a score of 0, as the logit has.
    pub fn link_or_logit(self) -> LinkFunction {
        self.link.unwrap_or(LinkFunction::Logit)
    }

    pub fn is_logistic(self) -> bool {
        self.link == Some(LinkFunction::Logit)
    }

    /// The link, if its expected information is not the Hessian.
    pub fn non_canonical_link(self) -> Option<LinkFunction> {
        self.link.filter(|_| !self.is_logistic())
    }

    /// Whether the form of its conjugate is known, so that a gap can be proved.
    pub fn is_provable(self) -> bool {
        self.link.is_some() || self.is_quadratic || self.has_conjugate
    }

    /// Whether a row's part of the gap is a Kullback-Leibler divergence or a square, which χ² bounds for any slopes.
    pub fn has_closed_gap(self) -> bool {
        self.is_logistic() || self.is_quadratic
    }
}
