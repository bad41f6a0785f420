//! Folds for conditional regression, which keep each stratum whole.

use std::collections::BTreeSet;

use super::assignment::{Assignment, FoldPlan};
use super::cases::{Cases, most_cases};
use crate::inputs::{Observations, Weights};
use crate::kernel::sort_by_key;
use crate::learners::Matching;
use crate::outcomes::{Result, ensure, fail};

/// What shuffled folds deal out: the strata that have a case and a control, or the copies that each stands for.
pub(super) struct StratumCases {
    /// For each row, its stratum's copies by their numbers. One that teaches nothing has none.
    copies: Vec<std::ops::Range<usize>>,
    total: usize,
    /// Whether the weights are counts of strata.
    pub are_counted: bool,
}

impl StratumCases {
    pub fn new(matching: &Matching, data: &Observations<'_>) -> Result<Self> {
        let are_counted = data.names.weights == Some(Weights::Counts)
            && matching.stratum_weight(data, 0).is_some();
        let has_both = |set: &Vec<usize>| {
            let targets = set.iter().map(|&row| data.targets.get(row));
            targets.clone().any(|target| target > 0.0) && targets.clone().any(|target| target < 1.0)
        };
        // Strata come in the order of their first rows, so that their names do not decide the folds.
        let mut sets = matching.sets();
        sets.retain(has_both);
        sort_by_key(&mut sets, |set| set[0]);

        let count = |row: usize| match matching.stratum_weight(data, row) {
            Some(weight) if are_counted => weight,
            _ => 1.0,
        };
        let most = most_cases(&Vec::from_iter((0..data.rows()).map(count)));
        let mut copies = vec![0..0; data.rows()];
        let mut total = 0;
        for set in sets {
            let first = total;
            total += (count(set[0]).round() as usize).clamp(1, most);
            for row in set {
                copies[row] = first..total;
            }
        }
        ensure!(
            total > 1,
            Classes,
            "only one stratum has both a case and a control, so none can be held out to choose a penalty: get more, or set `l2`"
        );
        Ok(Self {
            copies,
            total,
            are_counted,
        })
    }

    pub fn len(&self) -> usize {
        self.total
    }

    /// Takes the home of each copy among so many `folds`. Rows of no copy are never tested.
    pub fn plan(
        &self,
        data: &Observations<'_>,
        homes_of_copies: &[usize],
        folds: usize,
    ) -> FoldPlan {
        let mut homes = Vec::new();
        let mut cases = Cases {
            rows: Vec::new(),
            classes: Vec::new(),
            by_outcome: false,
        };
        for (row, copies) in self.copies.iter().enumerate() {
            if copies.is_empty() {
                homes.push(folds);
            }
            homes.extend(&homes_of_copies[copies.clone()]);
            cases.rows.resize(homes.len(), row);
            cases.classes.resize(homes.len(), data.targets.class(row));
        }
        FoldPlan::Dealt { homes, cases }
    }
}

/// Fails if a fold tests rows of a stratum that it trains on.
pub(super) fn check_whole(assignment: &Assignment, matching: &Matching) -> Result<()> {
    for fold in 0..assignment.shares.len() {
        let [train, test] = assignment.parts(fold);
        let trained = BTreeSet::from_iter(train.rows.iter().map(|&row| matching.strata[row]));
        if let Some(&cut) = test
            .rows
            .iter()
            .find(|&&row| trained.contains(&matching.strata[row]))
        {
            let row = assignment.kept[cut];
            let error = fail!(
                InvalidSetting,
                "fold {fold} tests row {row}, and trains on other rows of its stratum: keep each stratum in one group, time or part"
            );
            return Err(error.at(Some(row), None));
        }
    }
    Ok(())
}
