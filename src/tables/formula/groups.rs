//! A random effect's groups: the combinations of some columns' levels that the training rows have.

use super::levels::{Fitted, LevelCounts, Levels};
use super::rows::Rows;
use crate::inputs::INEXACT;
use crate::outcomes::Result;
use crate::tables::frame::Cell;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Groups {
    pub factors: Vec<Levels>,
    /// Each group's levels as the digits of one number, with the first factor's as the highest. They rise.
    pub keys: Vec<u64>,
}

impl Groups {
    /// `None` if the keys are not in order, or there could be too many for a double to hold each.
    pub fn new(names: Vec<Vec<String>>, keys: Vec<u64>) -> Option<Self> {
        let combinations: f64 = names.iter().map(|names| names.len() as f64).product();
        let levels = |names: Vec<String>| {
            let shares = vec![0.0; names.len()];
            Levels::new(names, [false; 2], shares)
        };
        let is_sound = combinations < INEXACT
            && keys.is_sorted_by(|a, b| a < b)
            && keys.last().is_none_or(|&key| (key as f64) < combinations);
        is_sound.then(|| Self {
            factors: names.into_iter().map(levels).collect(),
            keys,
        })
    }

    /// The names of each variable's levels, and the keys.
    pub(super) fn see(
        rows: &Rows<'_>,
        variables: &[usize],
        fitted: Fitted<'_>,
    ) -> Result<(Vec<Vec<String>>, Vec<u64>)> {
        let names_of = |&variable: &usize| {
            LevelCounts::of_column(rows, variable, fitted).map(LevelCounts::into_sorted_names)
        };
        let names = variables.iter().map(names_of).collect::<Result<Vec<_>>>()?;
        if let [only] = &names[..] {
            let keys = (0..only.len() as u64).collect();
            return Ok((names, keys));
        }
        let mut keys = Vec::new();
        if let Some(groups) = Self::new(names.clone(), Vec::new()) {
            keys.extend(fitted.rows().filter_map(|row| {
                groups.key(variables.iter().map(|&variable| rows.cell(variable, row)))
            }));
        }
        keys.sort_unstable();
        keys.dedup();
        Ok((names, keys))
    }

    fn key<'c>(&self, cells: impl Iterator<Item = Cell<'c>>) -> Option<u64> {
        let add = |key: u64, (levels, cell): (&Levels, Cell<'_>)| {
            Some(key * levels.count() as u64 + u64::from(levels.find(&cell)?))
        };
        self.factors.iter().zip(cells).try_fold(0, add)
    }

    /// The group that has a cell of each variable.
    pub fn find<'c>(&self, cells: impl Iterator<Item = Cell<'c>>) -> Option<u32> {
        let key = self.key(cells)?;
        let is_in_place = self.keys.get(key as usize) == Some(&key);
        if is_in_place {
            Some(key as u32)
        } else {
            self.keys.binary_search(&key).ok().map(|group| group as u32)
        }
    }

    /// The name of a group's level in each variable. One past the last is any new group.
    pub fn names(&self, group: usize) -> Vec<&str> {
        let Some(mut key) = self.keys.get(group).copied() else {
            return vec!["(new)"; self.factors.len()];
        };
        let mut names = Vec::new();
        for levels in self.factors.iter().rev() {
            names.insert(0, levels.name((key % levels.count() as u64) as usize));
            key /= levels.count() as u64;
        }
        names
    }
}
