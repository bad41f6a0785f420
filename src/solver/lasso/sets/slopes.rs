//! The loss's slopes for all unknowns at a dual point, which say who should join a working set.

use crate::kernel::vector;
use crate::solver::penalty::{Penalty, dual_norm, groups};
use crate::solver::risk::Layout;

/// Stands in for the infinite ratio of an unknown that has no `l1`.
const UNPENALISED_RATIO: f64 = 1e300;

/// A test that rules a group out allows for this much relative rounding.
const ROUNDING: f64 = 1e-9;

/// An unknown at zero, with the ratio of its slope to the largest that the penalty would hold there.
pub(super) struct Candidate {
    pub unknown: usize,
    pub ratio: f64,
}

struct Group {
    number: usize,
    unknowns: Vec<usize>,
    /// The least among its members, where the penalty's `l1` is 1.
    least_l1: f64,
    least_weight: f64,
}

pub(super) struct Slopes {
    /// `Xᵀa`. It is empty before the first dual point `a`.
    pub values: Vec<f64>,
    /// In the order of their numbers.
    groups: Vec<Group>,
    /// Whether any coefficient is in no group.
    has_singles: bool,
}

impl Slopes {
    pub fn new(penalty: &Penalty) -> Self {
        let coefficients = penalty.layout.coefficients();
        let unit = penalty.with_strengths(1.0, 0.0);
        let describe = |unknowns: Vec<usize>| {
            let terms = unknowns.iter().map(|&unknown| unit.term(unknown));
            Group {
                number: unit.term(unknowns[0]).group as usize,
                least_l1: terms
                    .clone()
                    .map(|term| term.l1)
                    .fold(f64::INFINITY, f64::min),
                least_weight: terms.map(|term| term.weight).fold(f64::INFINITY, f64::min),
                unknowns,
            }
        };
        let groups: Vec<Group> = if penalty.groups.is_some() {
            let terms = (0..coefficients).map(|unknown| unit.term(unknown));
            groups(terms).into_iter().map(describe).collect()
        } else {
            Vec::new()
        };
        let grouped: usize = groups.iter().map(|group| group.unknowns.len()).sum();
        Self {
            values: Vec::new(),
            groups,
            has_singles: grouped < coefficients,
        }
    }

    /// Goes over to one of the dual points whose slopes `Shard::correlate_each` has found.
    pub fn select(&mut self, layout: Layout, all: &[f64], index: usize) {
        let outputs = layout.outputs;
        let to_a_column = all.len() / layout.columns();
        self.values.resize(layout.unknowns(), 0.0);
        for output in 0..outputs {
            let found = all[index * outputs + output..].iter().step_by(to_a_column);
            for (to, &slope) in self.values[output..].iter_mut().step_by(outputs).zip(found) {
                *to = slope;
            }
        }
    }

    /// Those outside a rising `set` whose ratio is above `entry_ratio`. The set must hold every non-zero unknown, and
    /// whole groups. A group's members share one ratio.
    pub fn candidates(&self, penalty: &Penalty, set: &[usize], entry_ratio: f64) -> Vec<Candidate> {
        let mut found = Vec::new();
        if self.values.is_empty() {
            return found;
        }
        if self.has_singles {
            self.find_singles(penalty, set, entry_ratio, &mut found);
        }
        if penalty.l1 > 0.0 {
            self.find_groups(penalty, set, entry_ratio, &mut found);
        }
        found
    }

    fn find_singles(
        &self,
        penalty: &Penalty,
        set: &[usize],
        entry_ratio: f64,
        found: &mut Vec<Candidate>,
    ) {
        let slopes = &self.values[..penalty.layout.coefficients()];
        let floor = if penalty.factors.is_none() {
            entry_ratio * penalty.l1
        } else {
            0.0
        };
        let mut members = set.iter().copied().peekable();
        for unknown in vector::beyond(slopes, 0.0, slopes, floor) {
            let term = penalty.term(unknown);
            let slope = slopes[unknown];
            let has_room = if slope < 0.0 {
                term.upper > 0.0
            } else {
                term.lower < 0.0
            };
            if !(has_room && !term.is_grouped() && slope.abs() > entry_ratio * term.l1) {
                continue;
            }
            while members.next_if(|&member| member < unknown).is_some() {}
            if members.peek() != Some(&unknown) {
                let ratio = (slope.abs() / term.l1).min(UNPENALISED_RATIO);
                found.push(Candidate { unknown, ratio });
            }
        }
    }

    fn find_groups(
        &self,
        penalty: &Penalty,
        set: &[usize],
        entry_ratio: f64,
        found: &mut Vec<Candidate>,
    ) {
        let is_member = |unknown: &usize| set.binary_search(unknown).is_ok();
        for group in &self.groups {
            // The least `l1` and weight rule out most groups without a look at their terms.
            let push = |&j: &usize| {
                let beyond_l1 = self.values[j].abs() / penalty.l1 - entry_ratio * group.least_l1;
                beyond_l1.max(0.0) / group.least_weight
            };
            let squares: f64 = group
                .unknowns
                .iter()
                .map(push)
                .map(|push| push * push)
                .sum();
            let may_enter = squares >= (1.0 - ROUNDING) * entry_ratio * entry_ratio;
            if !may_enter || is_member(&group.unknowns[0]) {
                continue;
            }
            debug_assert!(!group.unknowns.iter().any(is_member));
            let members: Vec<_> = group
                .unknowns
                .iter()
                .map(|&j| (penalty.term(j), self.values[j]))
                .collect();
            let ratio = dual_norm(&members).min(UNPENALISED_RATIO);
            if ratio > entry_ratio {
                found.extend(
                    group
                        .unknowns
                        .iter()
                        .map(|&unknown| Candidate { unknown, ratio }),
                );
            }
        }
    }

    /// A set and up to `count` of the strongest candidates outside it, with whole groups and in rising order.
    pub fn widen(
        &self,
        penalty: &Penalty,
        set: &[usize],
        entry_ratio: f64,
        count: usize,
    ) -> Vec<usize> {
        let mut wider = set.to_vec();
        if count > 0 {
            let joiners = strongest(self.candidates(penalty, set, entry_ratio), count);
            wider.extend(joiners.iter().map(|candidate| candidate.unknown));
        }
        self.with_whole_groups(penalty, wider)
    }

    /// Some unknowns and all the others of their groups, in rising order.
    pub fn with_whole_groups(&self, penalty: &Penalty, mut unknowns: Vec<usize>) -> Vec<usize> {
        let mut numbers: Vec<usize> = unknowns
            .iter()
            .filter_map(|&unknown| penalty.group_of(unknown))
            .collect();
        numbers.sort_unstable();
        numbers.dedup();
        for number in numbers {
            if let Ok(place) = self
                .groups
                .binary_search_by_key(&number, |group| group.number)
            {
                unknowns.extend(&self.groups[place].unknowns);
            }
        }
        unknowns.sort_unstable();
        unknowns.dedup();
        unknowns
    }
}

fn strongest(mut candidates: Vec<Candidate>, count: usize) -> Vec<Candidate> {
    if candidates.len() > count {
        candidates.select_nth_unstable_by(count, |a, b| {
            b.ratio.total_cmp(&a.ratio).then(a.unknown.cmp(&b.unknown))
        });
        candidates.truncate(count);
    }
    candidates
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn the_strongest_violators_join_with_their_whole_groups() {
        // Features 1 and 4 are a group. Feature 3 may not go below zero, and all the others have an `l1` of 1.
        let grouped = |j: usize| f64::from(j == 1 || j == 4);
        let lower = |j: usize| if j == 3 { 0.0 } else { f64::NEG_INFINITY };
        let penalty = Penalty {
            factors: Some(Arc::new((0..6).map(|j| [1.0 - grouped(j), 1.0]).collect())),
            groups: Some(Arc::new((0..6).map(|j| (0, grouped(j))).collect())),
            bounds: Some(Arc::new(
                (0..6).map(|j| [lower(j), f64::INFINITY]).collect(),
            )),
            ..Penalty::none(Layout::plain(6)).with_strengths(1.0, 0.0)
        };
        let mut slopes = Slopes::new(&penalty);
        slopes.values = vec![0.95, 3.0, -2.0, 9.0, -4.0, 7.0];
        let found = slopes.candidates(&penalty, &[5], 1.0);
        let found: Vec<_> = found
            .iter()
            .map(|found| (found.unknown, found.ratio))
            .collect();
        assert_eq!(found, [(2, 2.0), (1, 5.0), (4, 5.0)]);
        assert_eq!(slopes.widen(&penalty, &[5], 1.0, 1), [1, 4, 5]);
        assert_eq!(slopes.widen(&penalty, &[5], 0.9, 9), [0, 1, 2, 4, 5]);
    }
}
