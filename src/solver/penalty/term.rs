//! The penalty on one coefficient, with its proximal map, its subgradients and its conjugate.

/// Stands in for a divisor of zero. Its reciprocal leaves room for a few more factors.
pub(crate) const TINY: f64 = 1e-300;

/// Stands in for an infinite ridge, likewise.
const HUGE: f64 = 1e300;

/// `l1·|w| + (l2/2)·w²` on one coefficient, which must lie between two bounds.
///
/// The example of [`Problem::penalty`](crate::Problem::penalty) shows it in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PenaltyTerm {
    pub(crate) l1: f64,
    pub(crate) l2: f64,
    pub(crate) lower: f64,
    pub(crate) upper: f64,
    /// The coefficient's factor within its group's norm, or 0 if it is in none. A member of a group has no bounds.
    pub(crate) weight: f64,
    pub(crate) group: u32,
}

/// The values between two ends, which may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub lower: f64,
    pub upper: f64,
}

impl Interval {
    #[inline]
    pub fn contains(self, value: f64) -> bool {
        self.lower <= value && value <= self.upper
    }

    /// The nearest value within it. Unlike `f64::clamp`, it never panics, and takes NaN to an end.
    #[inline]
    pub fn clamp(self, value: f64) -> f64 {
        value.max(self.lower).min(self.upper)
    }
}

impl PenaltyTerm {
    /// The weight on `|w|`, with the column's own factor and scale.
    pub fn l1(self) -> f64 {
        self.l1
    }

    /// The weight on `w²/2`, likewise.
    pub fn l2(self) -> f64 {
        self.l2
    }

    /// The least value allowed, or minus infinity.
    pub fn lower(self) -> f64 {
        self.lower
    }

    /// The greatest value allowed, or infinity.
    pub fn upper(self) -> f64 {
        self.upper
    }

    pub(crate) const FREE: Self = Self {
        l1: 0.0,
        l2: 0.0,
        lower: f64::NEG_INFINITY,
        upper: f64::INFINITY,
        weight: 0.0,
        group: 0,
    };

    #[inline]
    pub(crate) fn bounds(self) -> Interval {
        Interval {
            lower: self.lower,
            upper: self.upper,
        }
    }

    #[inline]
    pub(crate) fn is_grouped(self) -> bool {
        self.weight > 0.0
    }

    /// The term with the same slope as this one and its group together. Where the group's norm is zero, it has no slope to add.
    pub(crate) fn at_norm(self, norm: f64) -> Self {
        if norm > 0.0 {
            Self {
                l2: (self.l2 + self.weight / norm * self.weight).min(HUGE),
                weight: 0.0,
                ..self
            }
        } else {
            self
        }
    }

    /// This and the other formulas here leave out the group's part.
    pub(crate) fn value(self, w: f64) -> f64 {
        self.l1 * w.abs() + 0.5 * self.l2 * w * w
    }

    pub(crate) fn is_unpenalised(self) -> bool {
        self.l1 == 0.0 && self.l2 == 0.0 && !self.is_grouped()
    }

    pub(crate) fn is_smooth(self) -> bool {
        self.l1 == 0.0
            && !self.is_grouped()
            && self.lower == f64::NEG_INFINITY
            && self.upper == f64::INFINITY
    }

    /// The `u` that minimises this term plus `slope·(u − w) + (curvature/2)·(u − w)²`, by soft thresholding.
    #[inline]
    pub(crate) fn minimizer(self, w: f64, slope: f64, curvature: f64) -> f64 {
        let slope = slope + self.l2 * w;
        let curvature = (curvature + self.l2).max(TINY);
        let if_positive = w - (slope + self.l1) / curvature;
        let if_negative = w - (slope - self.l1) / curvature;
        self.bounds()
            .clamp(if_positive.max(0.0) + if_negative.min(0.0))
    }

    /// The smooth piece that `w` is inside of, or that it enters by moving like `direction`.
    #[inline]
    pub(crate) fn piece(self, w: f64, direction: f64) -> Option<Interval> {
        let mut piece = self.bounds();
        if self.l1 > 0.0 {
            if w > 0.0 || (w == 0.0 && direction > 0.0) {
                piece.lower = piece.lower.max(0.0);
            } else {
                piece.upper = piece.upper.min(0.0);
            }
        }
        let is_past_lower = piece.lower < w || direction > 0.0;
        let is_short_of_upper = w < piece.upper || direction < 0.0;
        (is_past_lower && is_short_of_upper).then_some(piece)
    }

    /// The subgradient at `w` that is nearest to `to`. At an optimum, the loss's negative gradient is a subgradient.
    #[inline]
    pub(crate) fn nearest_subgradient(self, w: f64, to: f64) -> f64 {
        let least = if w <= self.lower {
            f64::NEG_INFINITY
        } else {
            self.l2 * w + if w > 0.0 { self.l1 } else { -self.l1 }
        };
        let most = if w >= self.upper {
            f64::INFINITY
        } else {
            self.l2 * w + if w < 0.0 { -self.l1 } else { self.l1 }
        };
        to.max(least).min(most)
    }

    /// The slope of the loss plus this term that is nearest to 0. Its size is the violation of the KKT conditions.
    #[inline]
    pub(crate) fn pseudo_gradient(self, w: f64, slope: f64) -> f64 {
        slope + self.nearest_subgradient(w, -slope)
    }

    /// `g(w) + g*(c) − c·w` for this term `g`, which is 0 where `c` is a subgradient at `w`.
    pub(crate) fn fenchel_young(self, w: f64, c: f64) -> f64 {
        let beyond = (c.abs() - self.l1).max(0.0).copysign(c);
        let unbounded = if beyond == 0.0 { 0.0 } else { beyond / self.l2 };
        // The point at which `c` is a subgradient.
        let best = self.bounds().clamp(unbounded);
        // The caller's scaling has brought an infinite case to within rounding of `l1`.
        let best = if best.is_finite() { best } else { w };
        let gap = self.l1 * (w.abs() - best.abs()) + (0.5 * self.l2 * (w + best) - c) * (w - best);
        if gap.is_finite() {
            gap.max(0.0)
        } else {
            f64::INFINITY
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::{assert_near, soft_threshold, term};

    #[test]
    fn the_minimizer_is_the_soft_threshold_within_the_bounds() {
        let bounded = PenaltyTerm {
            lower: -0.25,
            ..term(0.5, 1.0)
        };
        for slope in [-4.0, -0.2, 0.0, 1.0, 6.0] {
            let free = soft_threshold(3.0 * 0.1 - slope, 0.5) / (3.0 + 1.0);
            assert_near(&[term(0.5, 1.0).minimizer(0.1, slope, 3.0)], &[free], 1e-15);
            assert_near(
                &[bounded.minimizer(0.1, slope, 3.0)],
                &[free.max(-0.25)],
                1e-15,
            );
        }
    }

    #[test]
    fn the_elastic_net_has_the_conjugate_of_a_shifted_square() {
        for (w, c) in [(0.0, 0.2), (1.0, 2.5), (-2.0, 1.0), (0.5, -3.0)] {
            let conjugate = soft_threshold(c, 0.5).powi(2) / (2.0 * 2.0);
            let expected = 0.5 * f64::abs(w) + w * w + conjugate - c * w;
            assert_near(&[term(0.5, 2.0).fenchel_young(w, c)], &[expected], 1e-14);
        }
    }

    #[test]
    fn a_kink_holds_a_zero_until_it_is_pushed() {
        let lasso = term(1.0, 0.0);
        assert_eq!(lasso.piece(0.0, 0.0), None);
        assert_eq!(
            lasso.piece(0.0, 1.0),
            Some(Interval {
                lower: 0.0,
                upper: f64::INFINITY
            })
        );
        assert_eq!(
            lasso.piece(-2.0, 1.0),
            Some(Interval {
                lower: f64::NEG_INFINITY,
                upper: 0.0
            })
        );
        assert_eq!(lasso.pseudo_gradient(0.0, 0.75), 0.0);
        assert_eq!(lasso.pseudo_gradient(0.0, -1.5), -0.5);
    }
}
