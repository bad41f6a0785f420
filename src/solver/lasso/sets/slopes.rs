//! The loss's slopes for all unknowns at a dual point, which say who should join a working set.

use super::screening::Screen;
use crate::kernel::vector;
use crate::outcomes::Result;
use crate::solver::penalty::{Penalty, dual_norm, groups};
use crate::solver::risk::{Risk, Shard};

/// An unknown at zero, with the ratio of its slope to the largest that the penalty would hold there.
pub(super) struct Candidate {
    pub unknown: usize,
    pub ratio: f64,
}

pub(super) struct Slopes {
    /// `Xᵀa`. It is empty before the first dual point `a`.
    pub values: Vec<f64>,
    /// The unknowns of each group, in the order of the groups' numbers.
    groups: Vec<Vec<usize>>,
    /// The least `l1` and the least weight among each group's members, where the penalty's `l1` is 1.
    floors: Vec<[f64; 2]>,
    has_singles: bool,
    screen: Option<Screen>,
}

/// Some dual points, whose slopes one pass finds.
pub(super) struct Batch<'a> {
    duals: Vec<&'a [f64]>,
    /// Empty until that pass.
    values: Vec<f64>,
}

impl<'a> Batch<'a> {
    pub fn new(duals: impl IntoIterator<Item = &'a [f64]>) -> Self {
        Self {
            duals: duals.into_iter().collect(),
            values: Vec::new(),
        }
    }
}

impl Slopes {
    pub fn new(risk: &dyn Risk, penalty: &Penalty) -> Self {
        let (unit, grouped) = (penalty.with_strengths(1.0, 0.0), penalty.groups.is_some());
        let unknowns = 0..if grouped {
            penalty.layout.coefficients()
        } else {
            0
        };
        let groups = groups(unknowns.map(|unknown| unit.term(unknown)));
        let least = |[l1, weight]: [f64; 2], &j: &usize| {
            [l1.min(unit.term(j).l1), weight.min(unit.term(j).weight)]
        };
        let floors = groups
            .iter()
            .map(|group| group.iter().fold([f64::INFINITY; 2], least))
            .collect();
        let has_singles =
            groups.iter().map(Vec::len).sum::<usize>() < penalty.layout.coefficients();
        Self {
            values: Vec::new(),
            groups,
            floors,
            has_singles,
            screen: risk
                .in_memory()
                .and_then(|shard| Screen::new(shard, penalty)),
        }
    }

    /// Goes over to one dual point of a batch.
    pub fn update(
        &mut self,
        shard: &Shard<'_>,
        penalty: &Penalty,
        batch: &mut Batch<'_>,
        index: usize,
    ) -> Result<()> {
        match &mut self.screen {
            Some(screen) => screen.correlate(shard, penalty, batch.duals[index], &mut self.values),
            None if batch.duals.len() == 1 => self.values = shard.correlate(batch.duals[0]),
            None => {
                if batch.values.is_empty() {
                    batch.values = shard.correlate_each(&batch.duals);
                }
                return self.take(shard, &batch.values, index);
            }
        }
        self.check_finite(shard)
    }

    /// Goes over to one of the dual points whose slopes `Shard::correlate_each` has found.
    pub fn take(&mut self, risk: &dyn Risk, all: &[f64], index: usize) -> Result<()> {
        let (unknowns, outputs) = (risk.layout().unknowns(), risk.layout().outputs);
        self.values.resize(unknowns, 0.0);
        for k in 0..outputs {
            let own = all[index * outputs + k..]
                .iter()
                .step_by(all.len() / unknowns * outputs);
            self.values[k..]
                .iter_mut()
                .step_by(outputs)
                .zip(own)
                .for_each(|(to, &slope)| *to = slope);
        }
        self.check_finite(risk)
    }

    fn check_finite(&self, risk: &dyn Risk) -> Result<()> {
        if vector::all_finite(&self.values) {
            Ok(())
        } else {
            Err(risk.blame(&self.values))
        }
    }

    /// Those outside a rising `set` whose ratio is above `entry_ratio`. The set must hold every non-zero unknown, and
    /// whole groups. A group's members share one ratio.
    pub fn candidates(&self, penalty: &Penalty, set: &[usize], entry_ratio: f64) -> Vec<Candidate> {
        /// Stands in for an infinite ratio.
        const UNPENALISED: f64 = 1e300;
        let floor = if penalty.factors.is_none() {
            entry_ratio * penalty.l1
        } else {
            0.0
        };
        let slopes = &self.values[..penalty.layout.coefficients().min(self.values.len())];
        let mut inside = set.iter().peekable();
        let mut is_outside = |unknown: usize| {
            while inside.next_if(|&&member| member < unknown).is_some() {}
            inside.peek() != Some(&&unknown)
        };
        let single = |unknown: usize| {
            let (term, slope) = (penalty.term(unknown), slopes[unknown]);
            let budget = if slope < 0.0 {
                term.upper > 0.0
            } else {
                term.lower < 0.0
            };
            (budget
                && !term.is_grouped()
                && slope.abs() > entry_ratio * term.l1
                && is_outside(unknown))
            .then(|| Candidate {
                unknown,
                ratio: (slope.abs() / term.l1).min(UNPENALISED),
            })
        };
        let singles = if self.has_singles {
            vector::beyond(slopes, 0.0, slopes, floor)
        } else {
            Vec::new()
        };
        let mut found: Vec<_> = singles.into_iter().filter_map(single).collect();
        // The floors rule out most groups without a look at their terms.
        let may_enter = |(group, [l1, weight]): &(&Vec<usize>, &[f64; 2])| {
            let push =
                |&j: &usize| (slopes[j].abs() / penalty.l1 - entry_ratio * l1).max(0.0) / weight;
            group.iter().map(push).map(|push| push * push).sum::<f64>()
                >= (1.0 - 1e-9) * entry_ratio * entry_ratio
        };
        let groups = self
            .groups
            .iter()
            .zip(&self.floors)
            .filter(|_| penalty.l1 > 0.0 && !slopes.is_empty());
        for (group, _) in groups
            .filter(may_enter)
            .filter(|(group, _)| set.binary_search(&group[0]).is_err())
        {
            debug_assert!(
                group
                    .iter()
                    .all(|member| set.binary_search(member).is_err())
            );
            let ratio = dual_norm(&Vec::from_iter(
                group.iter().map(|&j| (penalty.term(j), slopes[j])),
            ))
            .min(UNPENALISED);
            found.extend(
                group
                    .iter()
                    .filter(|_| ratio > entry_ratio)
                    .map(|&unknown| Candidate { unknown, ratio }),
            );
        }
        found
    }

    /// A set and up to `count` of the strongest candidates outside it, in order.
    pub fn widen(
        &self,
        penalty: &Penalty,
        set: &[usize],
        entry_ratio: f64,
        count: usize,
    ) -> Vec<usize> {
        let candidates = if count > 0 {
            self.candidates(penalty, set, entry_ratio)
        } else {
            Vec::new()
        };
        let joining = strongest(candidates, count)
            .into_iter()
            .map(|candidate| candidate.unknown);
        self.with_whole_groups(penalty, set.iter().copied().chain(joining).collect())
    }

    /// Some unknowns and all the others of their groups, in order.
    pub fn with_whole_groups(&self, penalty: &Penalty, mut unknowns: Vec<usize>) -> Vec<usize> {
        let mut numbers: Vec<usize> = unknowns
            .iter()
            .filter_map(|&unknown| penalty.group_of(unknown))
            .collect();
        numbers.sort_unstable();
        numbers.dedup();
        unknowns.extend(numbers.iter().flat_map(|&number| &self.groups[number]));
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
