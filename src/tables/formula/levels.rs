//! A factor's levels, and which of them a cell is.

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::response::Response;
use super::rows::{Rows, inexact, shown};
use crate::inputs::{Class, INEXACT, Weights};
use crate::io::{Coded, Likeness, MISSING_CODE, Values, fold, plain};
use crate::outcomes::{Result, fail, listing};
use crate::tables::frame::{Cell, shortest};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Levels {
    /// The base comes first. After these come the pooled level and that of missing values, if there are such.
    pub names: Vec<String>,
    pub has_rare: bool,
    pub has_missing: bool,
    /// Of the training weight, for all of them.
    pub shares: Vec<f64>,
    exact: HashMap<String, u32>,
    /// By the bits of a number, and by a folded word. `None` where several levels are alike.
    pub numbers: HashMap<u64, Option<u32>>,
    pub alike: HashMap<String, Option<u32>>,
}

/// How often a level occurs.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    rows: usize,
    weight: f64,
    trials: f64,
    weighted_trials: f64,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.trials += other.trials;
        self.weighted_trials += other.weighted_trials;
    }
}

/// The levels that some rows have.
#[derive(Serialize, Deserialize)]
pub(super) struct LevelCounts {
    found: Vec<(String, Tally)>,
    missing_values: Tally,
    has_sampling_weights: bool,
    /// The levels from low to high, if they have an order of their own.
    order: Vec<String>,
}

/// The rows that a fit sees.
#[derive(Clone, Copy)]
pub(super) struct Fitted<'a> {
    pub count: usize,
    pub weights: Option<&'a [f64]>,
    pub response: &'a Response,
}

impl Fitted<'_> {
    pub fn rows(self) -> impl Iterator<Item = usize> {
        (0..self.count).filter(move |&row| self.weights.is_none_or(|weights| weights[row] > 0.0))
    }

    fn tally(self, row: usize) -> Tally {
        let (weight, trials) = (
            self.weights.map_or(1.0, |weights| weights[row]),
            self.response.trials(row),
        );
        Tally {
            rows: 1,
            weight,
            trials,
            weighted_trials: weight * trials,
        }
    }
}

impl LevelCounts {
    pub fn of_column(rows: &Rows<'_>, variable: usize, fitted: Fitted<'_>) -> Result<Self> {
        let order = rows
            .column(variable)
            .map(|column| column.order.clone())
            .unwrap_or_default();
        let Some(Values::Words(Coded { codes, words })) = rows.values(variable) else {
            let number = |row: usize| match rows.cell(variable, row).as_number() {
                Some(number) if number.abs() >= INEXACT => {
                    Err(rows.at(inexact(number), variable, row))
                }
                number => Ok(number),
            };
            return Self::of_numbers(&number, &[], order, fitted);
        };
        let mut tallies = vec![Tally::default(); words.len()];
        let mut missing_values = Tally::default();
        for row in fitted.rows() {
            let tally = if codes[row] == MISSING_CODE {
                &mut missing_values
            } else {
                &mut tallies[codes[row] as usize]
            };
            tally.add(fitted.tally(row));
        }
        let used = words
            .iter()
            .zip(tallies)
            .filter(|(_, tally)| tally.rows > 0);
        let found = used
            .map(|(word, tally)| (word.text.clone(), tally))
            .collect();
        Ok(Self::new(found, missing_values, order, fitted))
    }

    /// Each row's `number` is the place of its label, or without `labels` its level.
    pub fn of_numbers(
        number: &dyn Fn(usize) -> Result<Option<f64>>,
        labels: &[String],
        order: Vec<String>,
        fitted: Fitted<'_>,
    ) -> Result<Self> {
        // A label may stand in several places.
        let first_places = Vec::from_iter(
            labels
                .iter()
                .map(|label| labels.iter().position(|other| other == label)),
        );
        let mut tallies = HashMap::<u64, Tally>::new();
        let mut missing_values = Tally::default();
        for row in fitted.rows() {
            let tally = match number(row)? {
                Some(number) => {
                    let place = first_places.get(number as usize).copied().flatten();
                    let key = place.map_or(number + 0.0, |place| place as f64);
                    tallies.entry(key.to_bits()).or_default()
                }
                None => &mut missing_values,
            };
            tally.add(fitted.tally(row));
        }
        let found = tallies
            .into_iter()
            .map(|(bits, tally)| (labelled(f64::from_bits(bits), labels).to_string(), tally));
        Ok(Self::new(found.collect(), missing_values, order, fitted))
    }

    fn new(
        found: Vec<(String, Tally)>,
        missing_values: Tally,
        order: Vec<String>,
        fitted: Fitted<'_>,
    ) -> Self {
        let has_sampling_weights = fitted.response.weight_kind == Some(Weights::Sampling);
        Self {
            found,
            missing_values,
            has_sampling_weights,
            order,
        }
    }

    /// Sorts the levels by any order of their own, and then numbers before words.
    fn sort(&mut self) {
        let ranks: HashMap<&String, usize> = self.order.iter().zip(0..).collect();
        let rank = |name: &String| ranks.get(name).copied().unwrap_or(usize::MAX);
        self.found
            .sort_by_cached_key(|(name, _)| (rank(name), Class::from(name.as_str()), name.clone()));
    }

    pub fn into_sorted_names(mut self) -> Vec<String> {
        self.sort();
        self.found.into_iter().map(|(name, _)| name).collect()
    }

    /// Some classes, only to compare how they are spelled.
    pub fn of_classes<'c>(classes: impl IntoIterator<Item = &'c Class>) -> Self {
        Self {
            found: classes
                .into_iter()
                .map(|class| (class.to_string(), Tally::default()))
                .collect(),
            missing_values: Tally::default(),
            has_sampling_weights: false,
            order: Vec::new(),
        }
    }

    /// Fails where the `other` rows spell a level otherwise than these.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let places: HashMap<String, usize> = self
            .found
            .iter()
            .map(|(name, _)| name.clone())
            .zip(0..)
            .collect();
        let theirs: HashSet<&String> = other.found.iter().map(|(name, _)| name).collect();
        let only_here: HashMap<Likeness, &String> = places
            .keys()
            .filter(|name| !theirs.contains(name))
            .map(|name| (Likeness::of_name(name), name))
            .collect();
        for (name, tally) in &other.found {
            match (places.get(name), only_here.get(&Likeness::of_name(name))) {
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
        if other.order.len() > self.order.len() {
            self.order = other.order;
        }
        self.missing_values.add(other.missing_values);
        self.has_sampling_weights |= other.has_sampling_weights;
        Ok(())
    }
}

/// The level of a computed factor: the label in some place, or without labels the number.
pub(super) fn labelled(value: f64, labels: &[String]) -> Cell<'_> {
    labels
        .get(value as usize)
        .map_or(Cell::Number(value), |label| label.as_str().into())
}

impl Levels {
    pub fn new(names: Vec<String>, [has_rare, has_missing]: [bool; 2], shares: Vec<f64>) -> Self {
        let (mut numbers, mut alike) = (HashMap::new(), HashMap::new());
        for (name, level) in names.iter().zip(0..) {
            match Class::from(name.as_str()).as_number() {
                Some(number) => numbers
                    .entry(number.to_bits())
                    .and_modify(|only| *only = None)
                    .or_insert(Some(level)),
                None => alike
                    .entry(fold(name))
                    .and_modify(|only| *only = None)
                    .or_insert(Some(level)),
            };
        }
        // A Boolean is its 1 or 0, unless that is a level too.
        for (word, number) in [("false", 0.0_f64), ("true", 1.0)] {
            if let Some(&level) = alike.get(word) {
                numbers.entry(number.to_bits()).or_insert(level);
            } else if let Some(&level) = numbers.get(&number.to_bits()) {
                alike.insert(word.to_owned(), level);
            }
        }
        // A fraction may have come through an `f32` or a division, and is then also the decimal that was meant.
        for (name, level) in names.iter().zip(0..) {
            let Some(number) = Class::from(name.as_str())
                .as_number()
                .filter(|number| number.fract() != 0.0)
            else {
                continue;
            };
            let is_single = f64::from(number as f32) == number;
            let meant = if is_single {
                shortest(number as f32)
            } else {
                format!("{number:.14e}").parse().unwrap_or(number)
            };
            numbers.entry(meant.to_bits()).or_insert(Some(level));
        }
        Self {
            exact: names.iter().cloned().zip(0..).collect(),
            names,
            has_rare,
            has_missing,
            shares,
            numbers,
            alike,
        }
    }

    /// Some texts to compare cells with.
    pub(super) fn of_texts(texts: impl Iterator<Item = String>) -> Self {
        let mut names = Vec::from_iter(texts.map(|text| plain(&text).into_owned()));
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(Likeness::of_name(name)));
        let shares = vec![0.0; names.len()];
        Self::new(names, [false; 2], shares)
    }

    /// The sorted levels, of which those with fewer than `least` cases are pooled. Also the cases that have one.
    pub(super) fn fit(mut counts: LevelCounts, least: usize) -> (Self, usize) {
        /// A fold's share of a count may fall this far short of a whole number.
        const ROUNDING: f64 = 1e-6;
        counts.sort();
        let LevelCounts {
            mut found,
            missing_values,
            has_sampling_weights,
            ..
        } = counts;
        let cases = |tally: &Tally| {
            ROUNDING
                + if has_sampling_weights {
                    tally.trials
                } else {
                    tally.weighted_trials
                }
        };
        let known: f64 = found
            .iter()
            .map(|(_, tally)| cases(tally).max(tally.rows as f64))
            .sum();
        let mut rare = Tally::default();
        for (_, tally) in found.extract_if(.., |(_, tally)| cases(tally) < least as f64) {
            rare.add(tally);
        }
        let (names, mut tallies): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        tallies.extend(
            [rare, missing_values]
                .into_iter()
                .filter(|tally| tally.rows > 0),
        );
        let total: f64 = tallies.iter().map(|tally| tally.weight).sum();
        let shares = tallies.iter().map(|tally| tally.weight / total).collect();
        (
            Self::new(names, [rare.rows > 0, missing_values.rows > 0], shares),
            known as usize,
        )
    }

    /// The same levels against another base, if that is one of them.
    pub fn against(&self, base: &str) -> Option<Self> {
        let (mut names, mut shares, base) = (
            self.names.clone(),
            self.shares.clone(),
            self.find(&plain(base).into())? as usize,
        );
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
        self.matches(cell).flatten()
    }

    /// Whether a cell is a number that several levels are, such as 250.1 and 250.10.
    pub fn is_ambiguous(&self, cell: &Cell<'_>) -> bool {
        self.matches(cell) == Some(None) && Class::from(cell.to_string()).as_number().is_some()
    }

    /// `Some(None)` where several levels match.
    #[inline]
    fn matches(&self, cell: &Cell<'_>) -> Option<Option<u32>> {
        let by_number = |number: f64| self.numbers.get(&(number + 0.0).to_bits()).copied();
        match cell {
            Cell::Missing => self.has_missing.then(|| Some(self.count() as u32 - 1)),
            Cell::Number(number) => by_number(*number),
            Cell::Text(text) => match self.exact.get(&**text) {
                Some(&level) => Some(Some(level)),
                None => match Class::from(&**text).as_number() {
                    Some(number) => by_number(number),
                    None => self.alike.get(&fold(text)).copied(),
                },
            },
            Cell::List(_) => None,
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
        let pooled = self
            .has_rare
            .then(|| "the rare ones, which are pooled".to_owned());
        listing(
            self.names
                .iter()
                .map(|name| shown(&name.as_str().into()))
                .chain(pooled),
        )
    }
}
