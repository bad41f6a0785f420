//! From the user's groups of columns to their place in a penalty.

use std::sync::Arc;

use super::Settings;
use crate::inputs::Names;
use crate::outcomes::{Result, ensure, fail};
use crate::solver::Penalty;

impl Settings {
    fn has_groups(&self) -> bool {
        self.values.groups.is_some() || self.values.group_classes
    }

    /// Fails if there are groups, and no L1 penalty for them to shape.
    pub fn check_groups(&self, has_l1: bool) -> Result<()> {
        ensure!(
            has_l1 || !self.has_groups(),
            InvalidSetting,
            "groups shape an L1 penalty, and there is none: set `l1`, or use a grid that does"
        );
        Ok(())
    }

    /// Moves the grouped columns' L1 terms into their groups' norms.
    pub(super) fn add_groups(&self, penalty: &mut Penalty, names: &Names) -> Result<()> {
        if !self.has_groups() {
            ensure!(
                self.values.lasso_share.is_none(),
                InvalidSetting,
                "`lasso_share` is a share of the groups' penalty: set `groups` too"
            );
            return Ok(());
        }
        let layout = penalty.layout;
        let share = self.values.lasso_share.unwrap_or(0.0);
        ensure!(
            (0.0..=1.0).contains(&share),
            InvalidSetting,
            "`lasso_share` is {share}: give a share in [0, 1]"
        );
        ensure!(
            !self.values.group_classes || layout.is_multinomial(),
            Unsupported,
            "only `SoftmaxRegression` has several classes in one fit: leave out `group_classes`"
        );

        let given = self.values.groups.as_deref().unwrap_or_default();
        let owners = owners(given, layout.features, names)?;
        let singles: Vec<usize> = (0..layout.features)
            .filter(|&j| self.values.group_classes && owners[j].is_none())
            .collect();
        let mut factors = match &penalty.factors {
            Some(factors) => factors.to_vec(),
            None => vec![[1.0; 2]; layout.features],
        };
        let mut memberships = vec![(0, 0.0); layout.features];
        let mut count = 0;
        for group in given.iter().map(Vec::as_slice).chain(singles.chunks(1)) {
            let penalized = group.iter().copied().filter(|&j| factors[j][0] > 0.0);
            let members = in_norm(penalized, penalty, names)?;
            let weight = (1.0 - share) * (members.len() as f64).sqrt();
            if let [j] = members[..]
                && !layout.is_multinomial()
            {
                // The norm of one number is its size.
                factors[j][0] *= share + weight;
                continue;
            }
            for &j in &members {
                memberships[j] = (count, weight * factors[j][0]);
                factors[j][0] *= share;
            }
            if members.iter().any(|&j| memberships[j].1 > 0.0) {
                count += 1;
            }
        }
        penalty.factors = Some(Arc::new(factors));
        penalty.groups = (count > 0).then(|| Arc::new(memberships));
        Ok(())
    }
}

/// Those of a group's columns that its norm takes in.
fn in_norm(
    group: impl Iterator<Item = usize>,
    penalty: &Penalty,
    names: &Names,
) -> Result<Vec<usize>> {
    let mut members = Vec::new();
    for j in group {
        let term = penalty.column(j);
        match [term.lower, term.upper] {
            [f64::NEG_INFINITY, f64::INFINITY] => members.push(j),
            // It is left out of the model, and so of the norm.
            [0.0, 0.0] => {}
            _ => {
                let error = fail!(
                    Unsupported,
                    "{}: a column in a group takes no bounds. Drop those, or take it out of the group",
                    names.column(j)
                );
                return Err(error.at(None, Some(j)));
            }
        }
    }
    Ok(members)
}

/// The group that each feature is in.
fn owners(groups: &[Vec<usize>], features: usize, names: &Names) -> Result<Vec<Option<usize>>> {
    let mut owners = vec![None; features];
    for (number, group) in groups.iter().enumerate() {
        ensure!(
            !group.is_empty(),
            InvalidSetting,
            "group {number} is empty: give it a column, or leave it out"
        );
        for &j in group {
            ensure!(
                j < features,
                InvalidSetting,
                "group {number} names column {j}, but there are {features} features: count them from 0"
            );
            if let Some(other) = owners[j].replace(number) {
                let twice = if other == number {
                    format!("twice in group {number}")
                } else {
                    format!("in both group {other} and group {number}")
                };
                let error = fail!(
                    InvalidSetting,
                    "{} is {twice}, but groups must not overlap: name it once",
                    names.column(j)
                );
                return Err(error.at(None, Some(j)));
            }
        }
    }
    Ok(owners)
}
