//! The duality gap under an L1 penalty or bounds.
//!
//! Take any step `d`, and the slopes `a = ℓ′ + ℓ″·X·d` that the quadratic model predicts at its end. If the step is
//! steady, `a` is a dual point. The loss's part of its gap is at most `dᵀHd`, and the penalty's part depends only on
//! the negative gradient `c = −Xᵀa = −(∇f + H·d)`. docs/architecture.md has the derivation.

use super::findings::{Evidence, Excess};
use crate::penalty::PenaltyTerm;

/// The rounding in a gradient's entry, relative to the size of its terms.
pub(crate) const GRADIENT_ROUNDING: f64 = 1e-13;

/// One unknown's part in a step.
#[derive(Clone, Copy)]
pub(crate) struct Coordinate {
    pub term: PenaltyTerm,
    pub from: f64,
    pub to: f64,
    /// `d`. On a stiff column, `to − from` would have too few of its digits.
    pub step: f64,
    /// `c`
    pub negative_gradient: f64,
    /// The entry on the Hessian's diagonal, or 0 to allow for no rounding in `c`.
    pub curvature: f64,
}

impl Coordinate {
    /// An unknown that the step leaves alone, with its slope at the dual point.
    pub fn at_rest(term: PenaltyTerm, w: f64, slope: f64) -> Self {
        Self { term, from: w, to: w, step: 0.0, negative_gradient: -slope, curvature: 0.0 }
    }
}

/// The gap at the start of a step whose `dᵀHd` is `curvature`.
///
/// `pearson` is `Σ a²/ℓ″`, or infinite if it is not known. It bounds what scaling the dual point down costs.
pub(crate) fn duality_gap(value: f64, curvature: f64, pearson: f64, coordinates: &[Coordinate]) -> Excess {
    // Against an L1 term alone, `|c|` may be at most `l1`, so the dual point must be scaled down until it is. With a
    // ridge or a bound as well, doing so is optional and may still give less.
    let (mut needed, mut optional, mut unexplained) = (1.0_f64, 1.0_f64, 0.0);
    let mut gradients = Vec::with_capacity(coordinates.len());
    for &Coordinate { term, to, negative_gradient: c, curvature, .. } in coordinates {
        let (balanced, unit) = (term.nearest_subgradient(to, c), (curvature * value.abs()).sqrt());
        let mut c = if (c - balanced).abs() <= GRADIENT_ROUNDING * (unit + c.abs()) { balanced } else { c };
        let open = if c > 0.0 { term.upper } else { term.lower }.is_infinite() && term.l2 == 0.0;
        if open && term.l1 == 0.0 && c != 0.0 {
            unexplained += c.abs() * value.abs() / unit;
            c = 0.0;
        } else if term.l1 > 0.0 && c.abs() > term.l1 {
            optional = optional.min(term.l1 / c.abs());
            needed = if open { needed.min(term.l1 / c.abs()) } else { needed };
        }
        gradients.push(c);
    }
    let loss = (value - coordinates.iter().map(|at| at.term.value(at.from)).sum::<f64>()).abs();
    let scaled = |scale: f64| {
        let terms = coordinates.iter().zip(&gradients).map(|(at, c)| at.term.fenchel_young(at.from, scale * c));
        ((1.0 - scale) * loss).min(curvature.abs() + 2.0 * (1.0 - scale).powi(2) * pearson) + terms.sum::<f64>()
    };
    let penalty = if optional < needed { scaled(needed).min(scaled(optional)) } else { scaled(needed) };
    let value = curvature.abs() + penalty + unexplained;
    let evidence = if unexplained == 0.0 { Evidence::Proof } else { Evidence::PartialStep };
    Excess { value: if value.is_nan() { f64::INFINITY } else { value }, evidence }
}
