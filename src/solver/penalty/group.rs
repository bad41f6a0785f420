//! The group lasso (Yuan and Lin 2006), which adds `‖weight ∘ w‖₂` for each group to its members' own terms.
//!
//! A norm `t` is the least of `‖weight ∘ w‖²/(2t) + t/2`. So a group that is not zero acts on each member as a ridge of
//! `weight²/t`, and all that a term can do serves here too.

use super::term::PenaltyTerm;

/// Newton's method rises to both roots below from one side, and needs about five steps.
const STEPS: usize = 60;

/// The places of each group's members among some terms, in the order of the groups' numbers.
pub(crate) fn groups(terms: impl Iterator<Item = PenaltyTerm>) -> Vec<Vec<usize>> {
    let grouped = terms.enumerate().filter(|(_, term)| term.is_grouped());
    let mut members: Vec<(u32, usize)> = grouped.map(|(place, term)| (term.group, place)).collect();
    members.sort_unstable();
    members
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| group.iter().map(|member| member.1).collect())
        .collect()
}

/// The Euclidean norm, also where the squares would overflow or vanish.
pub(crate) fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let squares: f64 = values.clone().map(|value| value * value).sum();
    if (1e-280..f64::INFINITY).contains(&squares) {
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
    let (mut sum, mut grouped) = (0.0, Vec::new());
    for (term, w) in unknowns {
        sum += term.value(w);
        grouped.extend(term.is_grouped().then_some((term.group, term.weight * w)));
    }
    sum + sum_of_norms(grouped)
}

/// From each member's group and weighted value.
fn sum_of_norms(mut members: Vec<(u32, f64)>) -> f64 {
    members.sort_by_key(|member| member.0);
    members
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| norm(group.iter().map(|member| member.1)))
        .sum()
}

/// The factor by which `l1` would have to grow to just hold a group at zero, from its members' terms and slopes.
pub(crate) fn dual_norm(members: &[(PenaltyTerm, f64)]) -> f64 {
    let mut factor = 0.0;
    for _ in 0..STEPS {
        let excess = |(term, slope): &(PenaltyTerm, f64)| {
            (slope.abs() - factor * term.l1).max(0.0) / term.weight
        };
        let length = norm(members.iter().map(excess));
        if !(length > factor * (1.0 + f64::EPSILON) && length.is_finite()) {
            return factor.max(length);
        }
        let fall: f64 = members
            .iter()
            .map(|member| excess(member) / length * member.0.l1 / member.0.weight)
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
    // Each member's push beyond its own `l1`, its curvature and its weight.
    let part = |&Parabola {
                    term,
                    w,
                    slope,
                    curvature,
                }: &Parabola| {
        [
            ((curvature * w - slope).abs() - term.l1).max(0.0),
            (curvature + term.l2).max(1e-300),
            term.weight,
        ]
    };
    let parts: Vec<[f64; 3]> = members.iter().map(part).collect();
    let mut t = parts.iter().fold(0.0, |t, [push, h, weight]| {
        ((push - weight) / h * weight).max(t)
    });
    for _ in 0..STEPS {
        let share = |[push, h, weight]: &[f64; 3]| push / (h * (t / weight) + weight);
        let length = norm(parts.iter().map(share));
        if length <= 1.0 + 2.0 * f64::EPSILON {
            break;
        }
        let fall = |part: &[f64; 3]| {
            (share(part) / length).powi(2) / (t + part[2] * part[2] / part[1]).max(1e-300)
        };
        t += (length - 1.0) / parts.iter().map(fall).sum::<f64>();
    }
    let at_norm = |at: &Parabola| {
        if t > 0.0 {
            at.term.at_norm(t).minimizer(at.w, at.slope, at.curvature)
        } else {
            0.0
        }
    };
    members.iter().map(at_norm).collect()
}
