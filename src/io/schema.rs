//! What each column of a table is for.

use std::collections::{BTreeSet, HashMap};

use super::cell::{Notation, fold, is_dressed_number, number};
use super::coding::{Feature, Scheme};
use super::layout::Layout;
use super::words::Words;
use super::{Class, Coding, TableReader};
use crate::base::{Error, Result, ensure, fail, listing};

/// A column that is read.
pub(super) struct Source {
    pub name: String,
    pub position: usize,
    /// `None` for a column of numbers.
    pub words: Option<Words>,
}

pub(super) struct Schema {
    pub notation: Notation,
    pub features: Vec<Source>,
    pub label: Option<Source>,
    pub weight: Option<Source>,
    /// The class of each of the label column's words.
    pub classes: Vec<Class>,
    /// The columns without a name that have to stay empty: all but those of row names.
    pub padding: Vec<usize>,
}

/// A table's headings and first rows.
struct Columns<'a> {
    layout: &'a Layout,
    notation: &'a Notation,
    /// The positions of each folded heading.
    places: HashMap<String, Vec<usize>>,
}

/// The features, the label and the weight.
type Roles = (Vec<Source>, Option<Source>, Option<Source>);

impl Columns<'_> {
    fn named(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.layout.names.len()).filter(|&j| !self.layout.names[j].is_empty())
    }

    fn has(&self, name: &str) -> bool {
        self.places.contains_key(&fold(name))
    }

    fn find(&self, name: &str) -> Result<usize> {
        let names = &self.layout.names;
        let alike = self.places.get(&fold(name)).map_or(&[][..], Vec::as_slice);
        let exact: Vec<usize> = alike.iter().copied().filter(|&j| names[j] == name).collect();
        match if exact.is_empty() { alike } else { &exact } {
            [] => {
                let names = listing(self.named().map(|j| format!("`{}`", names[j])));
                Err(fail!(Format, "there is no column `{name}`: the table has {names}"))
            }
            [position] => Ok(*position),
            _ => Err(fail!(Format, "two columns are named `{name}`: rename one")),
        }
    }

    fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.find(name)).collect()
    }

    /// A column's first values.
    fn cells(&self, j: usize) -> impl Iterator<Item = &[u8]> {
        let cells = self.layout.sample.iter().filter_map(move |(_, cells)| cells.get(j).map(Vec::as_slice));
        cells.filter(|cell| !self.notation.is_missing(cell))
    }

    /// Whether at least half of a column's first values, or more than half of the distinct ones, pass a test.
    fn mostly(&self, j: usize, test: impl Fn(&[u8]) -> bool) -> bool {
        let cells = || self.cells(j);
        2 * cells().filter(|cell| test(cell)).count() >= cells().count() || {
            let distinct: BTreeSet<_> = cells().collect();
            2 * distinct.iter().filter(|cell| test(cell)).count() > distinct.len()
        }
    }

    fn source(&self, position: usize, words: Option<Words>) -> Source {
        Source { name: self.layout.names[position].clone(), position, words }
    }

    /// The roles that an earlier table's columns had.
    fn coded(&self, Coding(scheme): &Coding, options: &TableReader) -> Result<Roles> {
        let Scheme::Columns { label, weight, features, .. } = scheme else {
            return Err(fail!(Unsupported, "this coding is for LIBSVM text, not for a table"));
        };
        let chosen = options.columns.is_some() || !options.categorical.is_empty();
        ensure!(!chosen, Unsupported, "a coding already fixes the columns: leave out `columns` and `categorical`");
        let feature = |Feature { name, levels }: &Feature| {
            Ok(Source { name: name.clone(), position: self.find(name)?, words: levels.as_deref().map(Words::closed) })
        };
        let features: Vec<Source> = features.iter().map(feature).collect::<Result<_>>()?;
        // In a file that is only to be predicted, the labels and weights are absent or all missing.
        let optional = |given: &Option<String>, coded: Option<&String>| match (given, coded) {
            (Some(name), _) => self.find(name).map(Some),
            (None, Some(name)) if self.has(name) => {
                let is_free = |j: &usize| features.iter().all(|feature| feature.position != *j);
                Ok(Some(self.find(name)?).filter(|j| is_free(j) && self.cells(*j).next().is_some()))
            }
            _ => Ok(None),
        };
        let label = optional(&options.label, Some(label))?.map(|j| self.source(j, Some(Words::default())));
        let weight = optional(&options.weight, weight.as_ref())?.map(|j| self.source(j, None));
        Ok((features, label, weight))
    }

    /// The roles that the options and the first rows give.
    fn chosen(&self, options: &TableReader) -> Result<Roles> {
        let names = &self.layout.names;
        ensure!(
            self.named().count() > 1,
            Format,
            "only one column was found, but a table needs features and a label: check `delimiter` and `skip_rows`"
        );
        let weight = options.weight.as_deref().map(|name| self.find(name)).transpose()?;
        let label = match &options.label {
            Some(name) => self.find(name)?,
            None if self.has("label") => self.find("label")?,
            None => self.named().rfind(|&j| Some(j) != weight).unwrap_or(0),
        };
        let others = || self.named().filter(|&j| j != label && Some(j) != weight).map(|j| names[j].clone()).collect();
        let positions = self.find_all(&options.columns.clone().unwrap_or_else(others))?;
        ensure!(
            !positions.contains(&label) && weight != Some(label),
            InvalidSetting,
            "`{}` is the label, so it cannot also be a feature or the weight: set `label` to another column",
            names[label]
        );
        let mut used = BTreeSet::from([label]);
        if let Some(&twice) = positions.iter().find(|&&j| !used.insert(j)) {
            return Err(fail!(InvalidSetting, "`columns` lists `{}` twice: list it once", names[twice]));
        }
        let categorical = self.find_all(&options.categorical)?;
        if let Some(&unused) = categorical.iter().find(|j| !used.contains(j)) {
            return Err(fail!(InvalidSetting, "`categorical` lists `{}`, which is not in `columns`", names[unused]));
        }
        // A column of dates or prices counts as numbers too, so that it is refused and does not become indicators.
        let typed = |j: usize| {
            let is_number = |cell: &[u8]| number(cell, false).is_some() || j != label && is_dressed_number(cell);
            let numeric = self.mostly(j, |cell| is_number(cell) || number(cell, true).is_some());
            self.source(j, (categorical.contains(&j) || !numeric).then(Words::default))
        };
        Ok((positions.into_iter().map(typed).collect(), Some(typed(label)), weight.map(|j| self.source(j, None))))
    }
}

impl Schema {
    pub fn new(layout: &Layout, options: &TableReader) -> Result<Self> {
        let coded = options.coding.as_ref().and_then(|Coding(scheme)| match scheme {
            Scheme::Columns { missing, .. } => missing.clone(),
            Scheme::Indices { .. } => None,
        });
        let notation = Notation::new(layout.decimal_comma, options.missing.clone().or(coded));
        let mut columns = Columns { layout, notation: &notation, places: HashMap::new() };
        for (j, name) in layout.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            columns.places.entry(fold(name)).or_default().push(j);
        }
        let (features, label, weight) = match &options.coding {
            Some(coding) => columns.coded(coding, options)?,
            None => columns.chosen(options)?,
        };
        // Row names are words or whole numbers. Fractions are a feature that has lost its heading.
        let measured = columns.cells(0).any(|cell| notation.value(cell).is_some_and(|value| value.fract() != 0.0));
        // Once the features are listed, none can be lost among several columns of row names.
        let listed = options.columns.is_some() || options.coding.is_some();
        let start = if listed { columns.named().next().unwrap_or(0) } else { usize::from(!measured) };
        let padding = (start..layout.names.len()).filter(|&j| layout.names[j].is_empty()).collect();
        Ok(Self { notation, features, label, weight, classes: Vec::new(), padding })
    }

    /// The label's name, if it was chosen only for being the last column.
    pub fn guessed_label(&self, options: &TableReader) -> Option<String> {
        let name = &self.label.as_ref()?.name;
        (options.label.is_none() && options.coding.is_none() && fold(name) != "label").then(|| name.clone())
    }

    /// The error for a table without one complete row. It names the column that has the most gaps.
    pub fn all_dropped(&self, layout: &Layout, rows: usize) -> Error {
        let gaps = |source: &&Source| {
            let is_gap = |cells: &[Vec<u8>]| cells.get(source.position).is_none_or(|c| self.notation.is_missing(c));
            layout.sample.iter().filter(|(_, cells)| is_gap(cells)).count()
        };
        let worst = self.features.iter().chain(&self.label).chain(&self.weight).max_by_key(gaps);
        fail!(
            InvalidValue,
            "all {rows} rows have a missing cell, most often in column `{}`: fill it in, or leave it out with `columns`",
            worst.map_or("", |source| &source.name)
        )
    }

    /// The coding, once all `rows` have been read; and for each column of text, the rank of each word among its levels.
    pub fn finish(&self, rows: usize, options: &TableReader) -> Result<(Coding, Vec<Option<Vec<usize>>>)> {
        let (mut features, mut ranks) = (Vec::new(), Vec::new());
        for Source { name, words, .. } in &self.features {
            let mut levels = words.as_ref().map(|words| words.words.clone());
            if let Some(levels) = levels.as_mut().filter(|_| options.coding.is_none()) {
                let declared = options.categorical.iter().any(|other| fold(other) == fold(name));
                // The first rows chose the column's type, and later ones can belie it.
                let (numbers, words): (Vec<_>, Vec<_>) =
                    levels.iter().partition(|level| self.notation.value(level.as_bytes()).is_some());
                if let Some(word) = words.first().filter(|_| !declared && numbers.len() > words.len()) {
                    return Err(self.notation.refusal(word.as_bytes()).within(format_args!("column `{name}`")));
                }
                let identifier = !declared && levels.len() > 8 && 3 * levels.len() > 2 * rows;
                ensure!(
                    !identifier,
                    Format,
                    "column `{name}` has {} distinct words in {rows} rows, and looks like an identifier: leave it out with `columns`, or list it in `categorical`",
                    levels.len()
                );
                levels.sort_by_cached_key(|level| (Class::from(level.as_str()), level.clone()));
            }
            ranks.push(words.as_ref().zip(levels.as_ref()).map(|(words, levels)| {
                let rank: HashMap<&String, usize> = levels.iter().zip(0..).collect();
                words.words.iter().map(|word| rank[word]).collect()
            }));
            features.push(Feature { name: name.clone(), levels });
        }
        let name = |source: &Option<Source>| source.as_ref().map(|source| source.name.clone());
        let found = || {
            Coding(Scheme::Columns {
                label: name(&self.label).unwrap_or_default(),
                weight: name(&self.weight),
                missing: self.notation.missing.clone(),
                features,
            })
        };
        Ok((options.coding.clone().unwrap_or_else(found), ranks))
    }
}
