//! A factor's levels, and which of them a cell is.

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::rows::{Rows, shown, truth};
use crate::base::{Error, Result, fail, listing};
use crate::data::{Class, INEXACT};
use crate::frame::Cell;
use crate::io::{GAP, Values, fold, plain};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Levels {
    /// The base comes first. After these come the pooled level and that of gaps, if there are such.
    pub names: Vec<String>,
    pub has_rare: bool,
    pub has_missing: bool,
    /// Of the training weight, for all of them.
    pub shares: Vec<f64>,
    exact: HashMap<String, u32>,
    /// By the bits of a number, and by a folded word. `None` where several levels are alike.
    numbers: HashMap<u64, Option<u32>>,
    alike: HashMap<String, Option<u32>>,
}

/// How often a level occurs, and its weight.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally(usize, f64);

impl Tally {
    fn add(&mut self, Self(rows, weight): Self) {
        *self = Self(self.0 + rows, self.1 + weight);
    }
}

/// The levels that some rows have.
#[derive(Serialize, Deserialize)]
pub(super) struct LevelCounts {
    found: Vec<(String, Tally)>,
    gaps: Tally,
}

/// The rows that a fit sees, each with its weight.
pub(super) type Weighted<'a> = &'a dyn Fn(&mut dyn FnMut(usize, f64));

impl LevelCounts {
    pub fn of(rows: &Rows<'_>, variable: usize, each_row: Weighted<'_>) -> Result<Self> {
        let (mut found, mut gaps) = (Vec::<(Cell<'_>, Tally)>::new(), Tally::default());
        if let Some(Values::Words { codes, words }) = rows.values(variable) {
            let mut tallies = vec![Tally::default(); words.len()];
            each_row(&mut |row, weight| {
                if codes[row] == GAP { &mut gaps } else { &mut tallies[codes[row] as usize] }.add(Tally(1, weight))
            });
            found.extend(words.iter().map(|word| word.as_str().into()).zip(tallies).filter(|(_, tally)| tally.0 > 0));
        } else {
            let (mut tallies, mut fault) = (HashMap::<u64, Tally>::new(), Ok(()));
            each_row(&mut |row, weight| match rows.cell(variable, row).as_number() {
                Some(number) if number.abs() < INEXACT => {
                    tallies.entry((number + 0.0).to_bits()).or_default().add(Tally(1, weight))
                }
                Some(number) if fault.is_ok() => fault = Err(rows.at(inexact(number), variable, row)),
                _ => gaps.add(Tally(1, weight)),
            });
            fault?;
            found.extend(tallies.into_iter().map(|(bits, tally)| (Cell::Number(f64::from_bits(bits)), tally)));
        }
        Ok(Self { found: found.into_iter().map(|(cell, tally)| (cell.to_string(), tally)).collect(), gaps })
    }

    /// Some classes, only to compare how they are spelled.
    pub fn of_classes<'c>(classes: impl IntoIterator<Item = &'c Class>) -> Self {
        Self {
            found: classes.into_iter().map(|class| (class.to_string(), Tally::default())).collect(),
            gaps: Tally::default(),
        }
    }

    /// Fails where the `other` rows spell a level otherwise than these.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let places: HashMap<String, usize> = self.found.iter().map(|(name, _)| name.clone()).zip(0..).collect();
        let theirs: HashSet<&String> = other.found.iter().map(|(name, _)| name).collect();
        let key = |name: &str| Class::from(name).as_number().map_or_else(|| fold(name), |number| number.to_string());
        let only_here: HashMap<String, &String> =
            places.keys().filter(|name| !theirs.contains(name)).map(|name| (key(name), name)).collect();
        for (name, tally) in &other.found {
            match (places.get(name), only_here.get(&key(name))) {
                (Some(&place), _) => self.found[place].1.add(*tally),
                (None, Some(alike)) => {
                    return Err(fail!(
                        Format,
                        "one shard has the level {name:?} and another {alike:?}: spell them alike"
                    ));
                }
                (None, None) => self.found.push((name.clone(), *tally)),
            }
        }
        self.gaps.add(other.gaps);
        Ok(())
    }
}

impl Levels {
    pub fn new(names: Vec<String>, [has_rare, has_missing]: [bool; 2], shares: Vec<f64>) -> Self {
        let (mut numbers, mut alike) = (HashMap::new(), HashMap::new());
        for (name, level) in names.iter().zip(0..) {
            match Class::from(name.as_str()).as_number() {
                Some(number) => numbers.entry(number.to_bits()).and_modify(|only| *only = None).or_insert(Some(level)),
                None => alike.entry(fold(name)).and_modify(|only| *only = None).or_insert(Some(level)),
            };
        }
        Self { exact: names.iter().cloned().zip(0..).collect(), names, has_rare, has_missing, shares, numbers, alike }
    }

    /// The sorted levels, of which those with fewer than `least` rows are pooled. Also the rows that have one.
    pub(super) fn fit(LevelCounts { mut found, gaps }: LevelCounts, least: usize) -> (Self, usize) {
        found.sort_by_cached_key(|(name, _)| (Class::from(name.as_str()), name.clone()));
        let (mut rare, known) = (Tally::default(), found.iter().map(|(_, tally)| tally.0).sum());
        found.extract_if(.., |(_, tally)| tally.0 < least).for_each(|(_, tally)| rare.add(tally));
        let (names, mut tallies): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        tallies.extend([rare, gaps].into_iter().filter(|tally| tally.0 > 0));
        let total: f64 = tallies.iter().map(|tally| tally.1).sum();
        (Self::new(names, [rare.0 > 0, gaps.0 > 0], tallies.iter().map(|tally| tally.1 / total).collect()), known)
    }

    /// The same levels against another base, if that is one of them.
    pub fn against(&self, base: &str) -> Option<Self> {
        let (mut names, mut shares, base) =
            (self.names.clone(), self.shares.clone(), self.find(&plain(base).into())? as usize);
        names[..=base].rotate_right(1);
        shares[..=base].rotate_right(1);
        Some(Self::new(names, [self.has_rare, self.has_missing], shares))
    }

    pub fn count(&self) -> usize {
        self.shares.len()
    }

    /// The level that a cell is, without pooling. Letter case does not count, and nor does a number's spelling.
    #[inline]
    pub fn find(&self, cell: &Cell<'_>) -> Option<u32> {
        let by_number = |number: f64| *self.numbers.get(&(number + 0.0).to_bits())?;
        match cell {
            Cell::Missing => self.has_missing.then(|| self.count() as u32 - 1),
            Cell::Number(number) => by_number(*number),
            Cell::Text(text) => self.exact.get(&**text).copied().or_else(|| match Class::from(&**text).as_number() {
                Some(number) => by_number(number),
                None => self.alike.get(&fold(text)).copied().unwrap_or_else(|| by_number(truth(text)?)),
            }),
        }
    }

    /// The level that unseen ones join.
    pub fn rare(&self) -> Option<u32> {
        self.has_rare.then_some(self.names.len() as u32)
    }

    pub fn name(&self, level: usize) -> &str {
        match level.checked_sub(self.names.len()) {
            None => &self.names[level],
            Some(0) if self.has_rare => "(rare)",
            _ if level < self.count() => "(missing)",
            _ => "(average)",
        }
    }

    pub fn listed(&self) -> String {
        let pooled = self.has_rare.then(|| "the rare ones, which are pooled".to_owned());
        listing(self.names.iter().map(|name| shown(&name.as_str().into())).chain(pooled))
    }
}

pub(super) fn inexact(number: f64) -> Error {
    fail!(InvalidValue, "{number:e} has too many digits to be told from its neighbours: give it as text")
}
