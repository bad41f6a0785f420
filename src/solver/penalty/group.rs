//! The group lasso (Yuan and Lin 2006), which adds `‖weight ∘ w‖₂` for each group to its members' own terms.
//!
//! A norm `t` is the least of `‖weight ∘ w‖²/(2t) + t/2`. So a group that is not zero acts on each member as a ridge of
//! `weight²/t`, and all that a term can do serves here too.

use super::term::{PenaltyTerm, TINY};

/// Newton's method rises to both roots below from one side, and needs about five steps.
const STEPS: usize = 60;

/// Below this sum, some squares may have underflowed by more than its rounding.
const SAFE_SQUARES: f64 = 1e-280;

/// The places of each group's members among some terms, in the order of the groups' numbers.
pub(crate) fn groups(terms: impl Iterator<Item = PenaltyTerm>) -> Vec<Vec<usize>> {
    let grouped = terms.enumerate().filter(|(_, term)| term.is_grouped());
    let mut members: Vec<(u32, usize)> = grouped.map(|(place, term)| (term.group, place)).collect();
    members.sort_unstable();
    members
        .chunk_by(|(a, _), (b, _)| a == b)
        .map(|group| group.iter().map(|&(_, place)| place).collect())
        .collect()
}

/// The Euclidean norm, also where the squares would overflow or vanish.
pub(crate) fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let squares: f64 = values.clone().map(|value| value * value).sum();
    if (SAFE_SQUARES..f64::INFINITY).contains(&squares) {
        squares.sqrt()
    } else {
        values.fold(0.0, f64::hypot)
    }
}

/// One group's part of the penalty, from its members' terms and values.
pub(crate) fn group_norm(members: impl Iterator<Item = (PenaltyTerm, f64)> + Clone) -> f64 {
    norm(members.map(|(term, w)| term.weight * w))
}

/// The penalty on some unknowns, from their terms and values. Those that are zero may be left out.
pub(crate) fn total(unknowns: impl Iterator<Item = (PenaltyTerm, f64)>) -> f64 {
    let mut own = 0.0;
    let mut members = Vec::new();
    for (term, w) in unknowns {
        own += term.value(w);
        if term.is_grouped() {
            members.push((term.group, term.weight * w));
        }
    }
    own + sum_of_norms(members)
}

/// From each member's group and weighted value. It is apart from its generic caller so that the sort is compiled once.
fn sum_of_norms(mut members: Vec<(u32, f64)>) -> f64 {
    members.sort_by_key(|&(group, _)| group);
    members
        .chunk_by(|(a, _), (b, _)| a == b)
        .map(|group| norm(group.iter().map(|&(_, weighted)| weighted)))
        .sum()
}

/// The factor by which `l1` would have to grow to just hold a group at zero, from its members' terms and slopes.
pub(crate) fn dual_norm(members: &[(PenaltyTerm, f64)]) -> f64 {
    let mut factor = 0.0;
    for _ in 0..STEPS {
        let beyond_l1 =
            |term: PenaltyTerm, slope: f64| (slope.abs() - factor * term.l1).max(0.0) / term.weight;
        let length = norm(members.iter().map(|&(term, slope)| beyond_l1(term, slope)));
        if !(length > factor * (1.0 + f64::EPSILON) && length.is_finite()) {
            return factor.max(length);
        }
        let fall: f64 = members
            .iter()
            .map(|&(term, slope)| beyond_l1(term, slope) / length * term.l1 / term.weight)
            .sum();
        factor += (length - factor) / (1.0 + fall);
    }
    factor
}

/// One member's part in a quadratic whose Hessian is diagonal.
#[derive(Clone, Copy)]
pub(crate) struct Parabola {
    pub term: PenaltyTerm,
    pub w: f64,
    pub slope: f64,
    pub curvature: f64,
}

/// The values that minimise a group's penalty plus its members' parabolas.
///
/// The norm there is the root of a secular equation, as for a trust region (Moré and Sorensen 1983).
pub(crate) fn group_minimizer(members: &[Parabola]) -> Vec<f64> {
    let terms: Vec<SecularTerm> = members.iter().map(SecularTerm::of).collect();
    let mut size = terms
        .iter()
        .map(SecularTerm::size_alone)
        .fold(0.0, f64::max);
    for _ in 0..STEPS {
        let length = norm(terms.iter().map(|term| term.share(size)));
        if length <= 1.0 + 2.0 * f64::EPSILON {
            break;
        }
        let fall: f64 = terms.iter().map(|term| term.fall(size, length)).sum();
        size += (length - 1.0) / fall;
    }
    if size > 0.0 {
        let at_size = |at: &Parabola| {
            at.term
                .at_norm(size)
                .minimizer(at.w, at.slope, at.curvature)
        };
        members.iter().map(at_size).collect()
    } else {
        vec![0.0; members.len()]
    }
}

/// One member's part in the secular equation `‖share(t)‖ = 1`, whose root is the group's norm `t`.
struct SecularTerm {
    /// The size of its slope at zero, beyond its own `l1`.
    push: f64,
    /// With its own ridge.
    curvature: f64,
    weight: f64,
}

impl SecularTerm {
    fn of(at: &Parabola) -> Self {
        Self {
            push: ((at.curvature * at.w - at.slope).abs() - at.term.l1).max(0.0),
            curvature: (at.curvature + at.term.l2).max(TINY),
            weight: at.term.weight,
        }
    }

    /// The root if it were the only member. The others can only raise it.
    fn size_alone(&self) -> f64 {
        (self.push - self.weight) / self.curvature * self.weight
    }

    /// Its weighted value over the norm, if that is `size`.
    fn share(&self, size: f64) -> f64 {
        self.push / (self.curvature * (size / self.weight) + self.weight)
    }

    /// Its part in how fast the logarithm of the shares' `length` falls with the size.
    fn fall(&self, size: f64, length: f64) -> f64 {
        let to_the_pole = size + self.weight * self.weight / self.curvature;
        (self.share(size) / length).powi(2) / to_the_pole.max(TINY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::{assert_near, member, term};

    #[test]
    fn equal_curvatures_give_the_block_soft_threshold() {
        for weight in [1.0, 4.0, 6.0] {
            let parabola = |slope| Parabola {
                term: member(0, weight),
                w: 0.0,
                slope,
                curvature: 2.0,
            };
            let kept = f64::max(1.0 - weight / 5.0, 0.0);
            assert_near(
                &group_minimizer(&[parabola(-3.0), parabola(4.0)]),
                &[1.5 * kept, -2.0 * kept],
                1e-14,
            );
        }
    }

    #[test]
    fn unequal_curvatures_leave_no_slope_at_the_minimizer() {
        let members = [(1.0, -3.0, 0.01), (2.0, 4.0, 50.0), (0.5, 1.0, 1.0)].map(
            |(weight, slope, curvature)| Parabola {
                term: member(0, weight),
                w: 0.3,
                slope,
                curvature,
            },
        );
        let x = group_minimizer(&members);
        let weighted = members
            .iter()
            .zip(&x)
            .map(|(at, x)| (at.term.weight * x).powi(2));
        let size = weighted.sum::<f64>().sqrt();
        for (at, x) in members.iter().zip(x) {
            let slope = at.slope + at.curvature * (x - at.w) + at.term.weight.powi(2) * x / size;
            assert_near(&[slope], &[0.0], 1e-12);
        }
    }

    #[test]
    fn the_dual_norm_of_a_sparse_group_puts_its_slopes_on_the_ball() {
        // At a factor of 5, the members' own terms leave slopes of 3 and 4.
        let sparse = PenaltyTerm {
            l1: 2.0,
            ..member(0, 1.0)
        };
        assert_near(
            &[dual_norm(&[(sparse, 13.0), (sparse, -14.0), (sparse, 1.0)])],
            &[5.0],
            1e-13,
        );
    }

    #[test]
    fn a_total_adds_each_group_wherever_its_members_lie() {
        let unknowns = [
            (member(1, 2.0), 3.0),
            (term(0.5, 2.0), -2.0),
            (member(0, 1.0), -7.0),
            (member(1, 2.0), 4.0),
        ];
        assert_eq!(total(unknowns.into_iter()), 10.0 + 5.0 + 7.0);
        assert_eq!(
            groups(unknowns.iter().map(|&(term, _)| term)),
            [vec![2], vec![0, 3]]
        );
    }

    #[test]
    fn a_norm_survives_squares_that_overflow_or_vanish() {
        for unit in [1e200, 1e-200] {
            assert_near(
                &[norm([3.0 * unit, 4.0 * unit].into_iter()) / unit],
                &[5.0],
                1e-14,
            );
        }
    }
}
