//! The duality gap under an L1 penalty or bounds.
//!
//! Take any step `d`, and the slopes `a = ℓ′ + ℓ″·X·d` that the quadratic model predicts at its end. If the step is
//! dual feasible, `a` is a dual point. The loss's part of its gap is at most `dᵀHd`, and the penalty's part depends only on
//! the negative gradient `c = −Xᵀa = −(∇f + H·d)`. src/README.md has the derivation.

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

    /// The size of the terms that `c` is a sum of.
    fn unit(&self, objective: f64) -> f64 {
        (self.curvature * objective.abs()).sqrt()
    }

    /// `c`, or the subgradient from which only rounding parts it.
    fn without_rounding(&self, objective: f64) -> f64 {
        let c = self.negative_gradient;
        let subgradient = self.term.nearest_subgradient(self.to, c);
        if (c - subgradient).abs() <= GRADIENT_ROUNDING * (self.unit(objective) + c.abs()) {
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
    members: Vec<SplitMember>,
    /// The largest factor, up to 1, that brings the rest within the ball.
    scale: f64,
}

struct SplitMember {
    at: Coordinate,
    own: f64,
    rest: f64,
}

impl GroupSplit {
    fn new(members: impl Iterator<Item = Coordinate> + Clone, objective: f64) -> Self {
        let size = group_norm(members.clone().map(|at| (at.term, at.to)));
        let split = |at: Coordinate| {
            let with_norm = Coordinate {
                term: at.term.at_norm(size),
                ..at
            };
            let c = with_norm.without_rounding(objective);
            let own = at.term.nearest_subgradient(at.to, c);
            SplitMember {
                at,
                own,
                rest: c - own,
            }
        };
        let mut group = Self {
            members: members.map(split).collect(),
            scale: 1.0,
        };
        group.remove_rounding(size > 0.0, objective);
        group.scale = group.length().recip().min(1.0);
        group
    }

    /// `‖rest/weight‖`
    fn length(&self) -> f64 {
        norm(
            self.members
                .iter()
                .map(|member| member.rest / member.at.term.weight),
        )
    }

    /// Moves the rest towards the ball's surface, as far as rounding explains why it misses that. The rest of a group
    /// that is not `in_use` may lie anywhere inside.
    fn remove_rounding(&mut self, in_use: bool, objective: f64) {
        let rounding = |member: &SplitMember| GRADIENT_ROUNDING * member.at.unit(objective);
        let in_length = |member: &SplitMember| {
            let weight = member.at.term.weight;
            member.rest.abs() / weight * rounding(member) / weight
        };
        let reach: f64 = self.members.iter().map(in_length).sum();
        let least_share = if in_use { -1.0 } else { 0.0 };
        let share = ((self.length() - 1.0) / reach).clamp(least_share, 1.0);
        if !share.is_finite() {
            return;
        }
        for member in &mut self.members {
            if member.rest != 0.0 {
                member.rest -= share * rounding(member) * member.rest.signum();
            }
        }
    }

    /// The group's part of the gap, once the dual point is scaled. What the norm cannot hold goes to the ridge.
    fn gap(&self, scale: f64) -> f64 {
        let held = scale.min(self.scale);
        let of_member = |&SplitMember { at, own, rest }: &SplitMember| {
            at.term
                .fenchel_young(at.from, scale * own + (scale - held) * rest)
                - held * rest * at.from
        };
        let size = group_norm(
            self.members
                .iter()
                .map(|member| (member.at.term, member.at.from)),
        );
        (size + self.members.iter().map(of_member).sum::<f64>()).abs()
    }
}

/// Factors that bring a dual point's `c` within what the L1 terms and the norms can hold.
struct Scales {
    /// Against an L1 term alone, `|c|` may be at most `l1`, so the dual point must be scaled by this.
    needed: f64,
    /// With a ridge or a bound as well, scaling is optional and may still give less. This does it for all terms.
    optional: f64,
}

impl Scales {
    fn limit(&mut self, scale: f64, is_needed: bool) {
        self.optional = self.optional.min(scale);
        if is_needed {
            self.needed = self.needed.min(scale);
        }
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
    let mut scales = Scales {
        needed: 1.0,
        optional: 1.0,
    };
    // An unpenalised unknown with a slope leaves no dual point. This is a guess at what it has to gain.
    let mut unbalanced = 0.0;
    let mut singles = Vec::with_capacity(coordinates.len());
    for at in coordinates.iter().filter(|at| !at.term.is_grouped()) {
        let term = at.term;
        let mut c = at.without_rounding(objective);
        let bound = if c > 0.0 { term.upper } else { term.lower };
        let has_only_l1 = bound.is_infinite() && term.l2 == 0.0;
        if has_only_l1 && term.l1 == 0.0 && c != 0.0 {
            unbalanced += c.abs() * objective.abs() / at.unit(objective);
            c = 0.0;
        } else if term.l1 > 0.0 && c.abs() > term.l1 {
            scales.limit(term.l1 / c.abs(), has_only_l1);
        }
        singles.push((at, c));
    }
    let mut splits = Vec::new();
    for places in groups(coordinates.iter().map(|at| at.term)) {
        let members = places.iter().map(|&j| coordinates[j]);
        let split = GroupSplit::new(members.clone(), objective);
        scales.limit(split.scale, members.into_iter().any(|at| at.term.l2 == 0.0));
        splits.push(split);
    }

    let loss = (objective - total(coordinates.iter().map(|at| (at.term, at.from)))).abs();
    let loss_gap = loss_gap.abs();
    let gap_at = |scale: f64| {
        let of_single = |(at, c): &(&Coordinate, f64)| at.term.fenchel_young(at.from, scale * c);
        let of_singles: f64 = singles.iter().map(of_single).sum();
        let of_groups: f64 = splits.iter().map(|split| split.gap(scale)).sum();
        loss_gap + cost_of_scaling(scale, loss, loss_gap, pearson) + of_singles + of_groups
    };
    let mut gap = gap_at(scales.needed);
    if scales.optional < scales.needed {
        gap = gap.min(gap_at(scales.optional));
    }
    let value = gap + unbalanced;
    Excess {
        value: if value.is_nan() { f64::INFINITY } else { value },
        evidence: if unbalanced == 0.0 {
            Evidence::Proof
        } else {
            Evidence::PartialStep
        },
    }
}

/// What scaling a dual point adds to the loss's part of the gap. It has two bounds: by the conjugate's convexity, and by
/// `KL ≤ χ²`.
fn cost_of_scaling(scale: f64, loss: f64, loss_gap: f64, pearson: f64) -> f64 {
    if scale == 1.0 {
        return 0.0;
    }
    let by_convexity = (1.0 - scale) * loss;
    let by_chi_square = loss_gap + 2.0 * (1.0 - scale).powi(2) * pearson;
    by_convexity.min(by_chi_square)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::{assert_near, member, soft_threshold, term};

    #[test]
    fn the_gap_bounds_the_excess_of_a_parabola_and_vanishes_at_its_minimum() {
        // The loss is `(w − 3)²/2`, and the dual point its own slope.
        for (l1, l2) in [(1.0, 0.0), (1.0, 0.5), (4.0, 0.0)] {
            let objective = |w: f64| 0.5 * (w - 3.0).powi(2) + l1 * w.abs() + 0.5 * l2 * w * w;
            let gap = |w: f64| {
                let at = Coordinate::at_rest(term(l1, l2), w, w - 3.0);
                duality_gap(objective(w), 0.0, (w - 3.0).powi(2), &[at])
            };
            let best = soft_threshold(3.0, l1) / (1.0 + l2);
            for w in [-1.0, 0.0, 0.5, 1.9, 2.5, 5.0] {
                assert!(gap(w).value >= objective(w) - objective(best) - 1e-14);
                assert_eq!(gap(w).evidence, Evidence::Proof);
            }
            assert_near(&[gap(best).value], &[0.0], 1e-14);
        }
    }

    #[test]
    fn the_same_holds_for_a_group() {
        // The loss is `‖w − (3, 4)‖²/2`, so a weight of 1 shrinks that point by a fifth.
        let objective = |[a, b]: [f64; 2]| 0.5 * (a - 3.0).hypot(b - 4.0).powi(2) + a.hypot(b);
        let gap = |w @ [a, b]: [f64; 2]| {
            let members = [(a, a - 3.0), (b, b - 4.0)]
                .map(|(w, slope)| Coordinate::at_rest(member(0, 1.0), w, slope));
            duality_gap(objective(w), 0.0, f64::INFINITY, &members).value
        };
        let best = [2.4, 3.2];
        for w in [[0.0, 0.0], [3.2, 2.4], [2.0, 3.0], [3.0, 4.0]] {
            assert!(gap(w) >= objective(w) - objective(best) - 1e-14);
        }
        assert_near(&[gap(best)], &[0.0], 1e-14);
    }

    #[test]
    fn a_slope_without_a_penalty_proves_nothing() {
        let at = Coordinate::at_rest(PenaltyTerm::FREE, 1.0, 1e-6);
        assert_eq!(
            duality_gap(1.0, 0.0, 1.0, &[at]).evidence,
            Evidence::PartialStep
        );
    }
}
