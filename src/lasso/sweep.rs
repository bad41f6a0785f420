//! One sweep of cyclic coordinate descent (Friedman, Hastie and Tibshirani 2010).

use crate::penalty::PenaltyTerm;

/// The rounding in a slope, relative to the root of its curvature times the objective.
pub(super) const SLOPE_ROUNDING: f64 = 1e-14;

/// A quadratic plus a penalty, as one coordinate sees it.
pub(super) struct Axis {
    pub term: PenaltyTerm,
    pub x: f64,
    pub slope: f64,
    /// Along the move, in which an intercept may follow.
    pub curvature: f64,
    /// The Hessian's own entry.
    pub diagonal: f64,
}

/// A point on a quadratic, whose Hessian may be a matrix or be read from columns.
pub(super) trait Axes {
    fn axis(&mut self, j: usize) -> Axis;

    fn set(&mut self, j: usize, to: f64);
}

#[derive(Clone, Copy, Default)]
pub(super) struct Swept {
    /// The largest violation of the KKT conditions, relative to `l1` or else to the slope's natural size.
    pub violation: f64,
    pub gain: f64,
    /// Whether a coordinate reached or left a kink or a bound.
    pub changed_piece: bool,
}

/// Minimises along each of the first `count` coordinates in turn. `value` is the objective.
#[inline]
pub(super) fn sweep(model: &mut impl Axes, count: usize, value: f64) -> Swept {
    let mut swept = Swept::default();
    for j in 0..count {
        let Axis { term, x, slope, curvature, diagonal } = model.axis(j);
        let violation = term.pseudo_gradient(x, slope).abs();
        if violation * violation > SLOPE_ROUNDING * SLOPE_ROUNDING * diagonal * value.abs() {
            let to = term.minimizer(x, slope, curvature);
            if to == x {
                // The move is below the last digit of `x`.
                continue;
            }
            model.set(j, to);
            let unit = if term.l1 > 0.0 { term.l1 } else { ((diagonal + term.l2) * value).sqrt() };
            swept.violation = swept.violation.max(violation / unit);
            swept.gain += (curvature + term.l2) * (to - x) * (to - x);
            swept.changed_piece |= term.piece(to, 0.0) != term.piece(x, 0.0);
        }
    }
    swept
}
