//! The duality gap under an L1 penalty or bounds.
//!
//! Take any step `d`, and the slopes `a = ℓ′ + ℓ″·X·d` that the quadratic model predicts at its end. If the step is
//! steady, `a` is a dual point. The loss's part of its gap is at most `dᵀHd`, and the penalty's part depends only on
//! the negative gradient `c = −Xᵀa = −(∇f + H·d)`. docs/architecture.md has the derivation.

use super::findings::{Evidence, Excess};
use crate::solver::penalty::{PenaltyTerm, group_norm, groups, norm, total};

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
        Self {
            term,
            from: w,
            to: w,
            step: 0.0,
            negative_gradient: -slope,
            curvature: 0.0,
        }
    }

    /// `c`, or the subgradient from which only rounding parts it. `unit` is the size of the terms that it is a sum of.
    fn without_rounding(&self, unit: f64) -> f64 {
        let c = self.negative_gradient;
        let subgradient = self.term.nearest_subgradient(self.to, c);
        if (c - subgradient).abs() <= GRADIENT_ROUNDING * (unit + c.abs()) {
            subgradient
        } else {
            c
        }
    }
}

/// A group's `c`, split into what the members' own terms hold, and the rest, which the norm has to.
///
/// The conjugate of a sum is at most the sum of the conjugates, however `c` is split. That of the norm is zero within the
/// ball `‖c/weight‖ ≤ 1`.
struct GroupSplit {
    members: Vec<Coordinate>,
    own: Vec<f64>,
    rest: Vec<f64>,
    /// The largest factor, up to 1, that brings the rest within the ball.
    scale: f64,
}

impl GroupSplit {
    fn new(members: Vec<Coordinate>, objective: f64) -> Self {
        let size = group_norm(members.iter().map(|at| (at.term, at.to)));
        let split = |at: &Coordinate| {
            let term = if size > 0.0 {
                at.term.at_norm(size)
            } else {
                at.term
            };
            let c = Coordinate { term, ..*at }
                .without_rounding((at.curvature * objective.abs()).sqrt());
            let own = at.term.nearest_subgradient(at.to, c);
            (own, c - own)
        };
        let (own, mut rest): (Vec<f64>, Vec<f64>) = members.iter().map(split).unzip();
        let length = |rest: &[f64]| {
            norm(
                members
                    .iter()
                    .zip(rest)
                    .map(|(at, rest)| rest / at.term.weight),
            )
        };
        // Rounding may also explain why the rest misses the ball's surface, where it belongs unless the group is zero.
        let rounding =
            |at: &Coordinate| GRADIENT_ROUNDING * (at.curvature * objective.abs()).sqrt();
        let reach: f64 = members
            .iter()
            .zip(&rest)
            .map(|(at, c)| c.abs() / at.term.weight * rounding(at) / at.term.weight)
            .sum();
        let share = ((length(&rest) - 1.0) / reach).clamp(if size > 0.0 { -1.0 } else { 0.0 }, 1.0);
        if share.is_finite() {
            members
                .iter()
                .zip(&mut rest)
                .filter(|(_, c)| **c != 0.0)
                .for_each(|(at, c)| *c -= share * rounding(at) * c.signum());
        }
        let scale = length(&rest).recip().min(1.0);
        Self {
            members,
            own,
            rest,
            scale,
        }
    }

    /// The group's part of the gap, once the dual point is scaled. What the norm cannot hold goes to the ridge.
    fn gap(&self, scale: f64) -> f64 {
        let held = scale.min(self.scale);
        let member = |((at, own), rest): ((&Coordinate, &f64), &f64)| {
            at.term
                .fenchel_young(at.from, scale * own + (scale - held) * rest)
                - held * rest * at.from
        };
        let size = group_norm(self.members.iter().map(|at| (at.term, at.from)));
        (size
            + self
                .members
                .iter()
                .zip(&self.own)
                .zip(&self.rest)
                .map(member)
                .sum::<f64>())
        .abs()
    }
}

/// The gap at the start of a step. `loss_gap` is its `dᵀHd`, and `objective` is `F`.
///
/// `pearson` is `Σ a²/ℓ″`, or infinite if it is not known.
pub(crate) fn duality_gap(
    objective: f64,
    loss_gap: f64,
    pearson: f64,
    coordinates: &[Coordinate],
) -> Excess {
    // Against an L1 term alone, `|c|` may be at most `l1`, so the dual point must be scaled down until it is. With a
    // ridge or a bound as well, doing so is optional and may still give less.
    let (mut needed_scale, mut optional_scale) = (1.0_f64, 1.0_f64);
    // An unpenalised unknown with a slope leaves no dual point. This is a guess at what it has to gain.
    let mut unbalanced = 0.0;
    let mut gradients = Vec::with_capacity(coordinates.len());
    let singles = || coordinates.iter().filter(|at| !at.term.is_grouped());
    for at in singles() {
        let (term, unit) = (at.term, (at.curvature * objective.abs()).sqrt());
        let mut c = at.without_rounding(unit);
        let unbounded =
            if c > 0.0 { term.upper } else { term.lower }.is_infinite() && term.l2 == 0.0;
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

    let split = |places: Vec<usize>| {
        GroupSplit::new(places.iter().map(|&j| coordinates[j]).collect(), objective)
    };
    let groups: Vec<_> = groups(coordinates.iter().map(|at| at.term))
        .into_iter()
        .map(split)
        .collect();
    for group in &groups {
        optional_scale = optional_scale.min(group.scale);
        if group.members.iter().any(|at| at.term.l2 == 0.0) {
            needed_scale = needed_scale.min(group.scale);
        }
    }

    let loss = (objective - total(coordinates.iter().map(|at| (at.term, at.from)))).abs();
    let gap_at = |scale: f64| {
        // What scaling adds to the loss's part has two bounds: by the conjugate's convexity, and by `KL ≤ χ²`.
        let (by_convexity, by_chi_square) = (
            (1.0 - scale) * loss,
            loss_gap.abs() + 2.0 * (1.0 - scale).powi(2) * pearson,
        );
        let scaling = if scale == 1.0 {
            0.0
        } else {
            by_convexity.min(by_chi_square)
        };
        let terms = singles()
            .zip(&gradients)
            .map(|(at, c)| at.term.fenchel_young(at.from, scale * c));
        loss_gap.abs()
            + scaling
            + terms.sum::<f64>()
            + groups.iter().map(|group| group.gap(scale)).sum::<f64>()
    };
    let mut gap = gap_at(needed_scale);
    if optional_scale < needed_scale {
        gap = gap.min(gap_at(optional_scale));
    }
    let evidence = if unbalanced == 0.0 {
        Evidence::Proof
    } else {
        Evidence::PartialStep
    };
    let value = gap + unbalanced;
    Excess {
        value: if value.is_nan() { f64::INFINITY } else { value },
        evidence,
    }
}
