//! From the user's groups of columns to their place in a penalty.

use std::sync::Arc;

use crate::inputs::Names;
use crate::outcomes::{Result, ensure, fail};
use crate::solver::Penalty;

#[derive(Clone, Debug, Default)]
pub(crate) struct Grouping {
    pub groups: Option<Vec<Vec<usize>>>,
    /// Whether each other column's classes are a group.
    pub classes: bool,
    pub lasso_share: Option<f64>,
}

impl Grouping {
    /// Fails if there are groups, and no L1 penalty for them to shape.
    pub fn require_l1(&self, has_l1: bool) -> Result<()> {
        ensure!(
            has_l1 || (self.groups.is_none() && !self.classes),
            InvalidSetting,
            "groups shape an L1 penalty, and there is none: set `l1`, or use a grid that does"
        );
        Ok(())
    }

    /// Moves the grouped columns' L1 terms into their groups' norms.
    pub fn apply(&self, penalty: &mut Penalty, names: &Names) -> Result<()> {
        let (layout, share) = (penalty.layout, self.lasso_share.unwrap_or(0.0));
        if self.groups.is_none() && !self.classes {
            ensure!(
                self.lasso_share.is_none(),
                InvalidSetting,
                "`lasso_share` is a share of the groups' penalty: set `groups` too"
            );
            return Ok(());
        }
        ensure!(
            (0.0..=1.0).contains(&share),
            InvalidSetting,
            "`lasso_share` is {share}: give a share in [0, 1]"
        );
        ensure!(
            !self.classes || layout.is_multinomial(),
            Unsupported,
            "only `SoftmaxRegression` has several classes in one fit: leave out `group_classes`"
        );
        let (given, owners) = (
            self.groups.as_deref().unwrap_or_default(),
            self.owners(layout.features, names)?,
        );
        let singles: Vec<usize> = (0..layout.features)
            .filter(|&j| self.classes && owners[j].is_none())
            .collect();
        let mut factors = penalty
            .factors
            .as_deref()
            .cloned()
            .unwrap_or_else(|| vec![[1.0; 2]; layout.features]);
        let (mut memberships, mut count) = (vec![(0, 0.0); layout.features], 0);
        for group in given.iter().map(Vec::as_slice).chain(singles.chunks(1)) {
            let mut members = Vec::new();
            for &j in group.iter().filter(|&&j| factors[j][0] > 0.0) {
                let term = penalty.column(j);
                match [term.lower, term.upper] {
                    [f64::NEG_INFINITY, f64::INFINITY] => members.push(j),
                    // It is left out of the model, and so of the norm.
                    [0.0, 0.0] => {}
                    _ => {
                        let name = names.column(j);
                        let error = fail!(
                            Unsupported,
                            "{name}: a column in a group takes no bounds. Drop those, or take it out of the group"
                        );
                        return Err(error.at(None, Some(j)));
                    }
                }
            }
            let weight = (1.0 - share) * (members.len() as f64).sqrt();
            for &j in &members {
                // The norm of one number is its size.
                let alone = members.len() == 1 && !layout.is_multinomial();
                memberships[j] = (count, if alone { 0.0 } else { weight * factors[j][0] });
                factors[j][0] *= if alone { share + weight } else { share };
            }
            count += u32::from(members.iter().any(|&j| memberships[j].1 > 0.0));
        }
        penalty.factors = Some(Arc::new(factors));
        penalty.groups = (count > 0).then(|| Arc::new(memberships));
        Ok(())
    }

    /// The given group that each feature is in.
    fn owners(&self, features: usize, names: &Names) -> Result<Vec<Option<usize>>> {
        let mut owners = vec![None; features];
        for (number, group) in self.groups.iter().flatten().enumerate() {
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
                    let twice = match other == number {
                        true => format!("twice in group {number}"),
                        false => format!("in both group {other} and group {number}"),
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
}
