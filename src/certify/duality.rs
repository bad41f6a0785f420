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

    /// `c`, or the subgradient from which only rounding parts it. `unit` is the size of the terms that it is a sum of.
    fn without_rounding(&self, unit: f64) -> f64 {
        let c = self.negative_gradient;
        let subgradient = self.term.nearest_subgradient(self.to, c);
        if (c - subgradient).abs() <= GRADIENT_ROUNDING * (unit + c.abs()) { subgradient } else { c }
    }
}

/// The gap at the start of a step. `loss_gap` is its `dᵀHd`, and `objective` is `F`.
///
/// `pearson` is `Σ a²/ℓ″`, or infinite if it is not known.
pub(crate) fn duality_gap(objective: f64, loss_gap: f64, pearson: f64, coordinates: &[Coordinate]) -> Excess {
    // Against an L1 term alone, `|c|` may be at most `l1`, so the dual point must be scaled down until it is. With a
    // ridge or a bound as well, doing so is optional and may still give less.
    let (mut needed_scale, mut optional_scale) = (1.0_f64, 1.0_f64);
    // An unpenalised unknown with a slope leaves no dual point. This is a guess at what it has to gain.
    let mut unbalanced = 0.0;
    let mut gradients = Vec::with_capacity(coordinates.len());
    for at in coordinates {
        let (term, unit) = (at.term, (at.curvature * objective.abs()).sqrt());
        let mut c = at.without_rounding(unit);
        let unbounded = if c > 0.0 { term.upper } else { term.lower }.is_infinite() && term.l2 == 0.0;
        if unbounded && term.l1 == 0.0 && c != 0.0 {
            unbalanced += c.abs() * objective.abs() / unit;
            c = 0.0;
        } else if term.l1 > 0.0 && c.abs() > term.l1 {
            optional_scale = optional_scale.min(term.l1 / c.abs());
            if unbounded {
                needed_scale = needed_scale.min(term.l1 / c.abs());
            }
        }
        gradients.push(c);
    }

    let loss = (objective - coordinates.iter().map(|at| at.term.value(at.from)).sum::<f64>()).abs();
    let gap_at = |scale: f64| {
        // What scaling adds to the loss's part has two bounds: by the conjugate's convexity, and by `KL ≤ χ²`.
        let (by_convexity, by_chi_square) =
            ((1.0 - scale) * loss, loss_gap.abs() + 2.0 * (1.0 - scale).powi(2) * pearson);
        let scaling = if scale == 1.0 { 0.0 } else { by_convexity.min(by_chi_square) };
        let terms = coordinates.iter().zip(&gradients).map(|(at, c)| at.term.fenchel_young(at.from, scale * c));
        loss_gap.abs() + scaling + terms.sum::<f64>()
    };
    let mut gap = gap_at(needed_scale);
    if optional_scale < needed_scale {
        gap = gap.min(gap_at(optional_scale));
    }
    let evidence = if unbalanced == 0.0 { Evidence::Proof } else { Evidence::PartialStep };
    let value = gap + unbalanced;
    Excess { value: if value.is_nan() { f64::INFINITY } else { value }, evidence }
}
