//! What each column of a table is for, and the words that have been met in it.

use std::collections::HashMap;

use super::cell::{is_dressed_number, is_missing, number, quoted, text};
use super::coding::{Feature, Scheme};
use super::layout::Layout;
use super::{Class, Coding, TableReader};
use crate::base::{Result, ensure, fail, limits, listing};

/// The distinct words of one column, numbered as they appear.
#[derive(Default)]
pub(super) struct Words {
    pub words: Vec<String>,
    /// Every spelling that has been met, and every word in lower case.
    spellings: HashMap<Vec<u8>, usize>,
    folded: HashMap<String, usize>,
    /// Whether the words came from a coding, so that no more may be added.
    closed: bool,
}

impl Words {
    fn closed(words: &[String]) -> Self {
        let numbered = || words.iter().cloned().zip(0..);
        let (spellings, folded) = (
            numbered().map(|(word, n)| (word.into_bytes(), n)).collect(),
            numbered().map(|(word, n)| (word.to_lowercase(), n)).collect(),
        );
        Self { words: words.to_vec(), spellings, folded, closed: true }
    }

    /// The word's number. The caller adds the place to an error.
    #[inline]
    pub fn number(&mut self, cell: &[u8], line: u64, case_matters: Option<bool>) -> Result<usize> {
        self.spellings.get(cell).copied().map_or_else(|| self.learn(cell, line, case_matters), Ok)
    }

    fn learn(&mut self, cell: &[u8], line: u64, case_matters: Option<bool>) -> Result<usize> {
        let word = text(cell, line)?;
        let number = match self
            .spellings
            .get(word.as_bytes())
            .or(self.folded.get(&word.to_lowercase()).filter(|_| case_matters != Some(true)))
        {
            Some(&number) if self.words[number] == word || case_matters.is_some() || self.closed => number,
            Some(&number) => {
                return Err(fail!(
                    Format,
                    "{} and {:?} differ only in letter case: set `case_sensitive` to say whether they are the same",
                    quoted(cell),
                    self.words[number]
                ));
            }
            None => {
                ensure!(
                    !self.closed,
                    Format,
                    "the level {} was not in the training data, which had {}: recode or drop the row",
                    quoted(cell),
                    listing(&self.words)
                );
                ensure!(
                    self.words.len() < limits::CLASSES,
                    TooLarge,
                    "it has more than {} distinct words, and looks like an identifier: leave it out with `columns`",
                    limits::CLASSES
                );
                self.folded.insert(word.to_lowercase(), self.words.len());
                self.spellings.insert(word.into(), self.words.len());
                self.words.push(word.to_owned());
                self.words.len() - 1
            }
        };
        self.spellings.insert(cell.to_vec(), number);
        Ok(number)
    }
}

/// A column that is read.
pub(super) struct Source {
    pub name: String,
    pub position: usize,
    /// `None` for a column of numbers.
    pub words: Option<Words>,
}

pub(super) struct Schema {
    pub features: Vec<Source>,
    pub label: Option<Source>,
    pub weight: Option<Source>,
    /// The class of each of the label column's words.
    pub classes: Vec<Class>,
    /// The columns without a name, after the first, which have to stay empty.
    pub padding: Vec<usize>,
}

impl Schema {
    pub fn new(layout: &Layout, options: &TableReader) -> Result<Self> {
        let names = &layout.names;
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        names
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
            .for_each(|(j, name)| places.entry(name.to_lowercase()).or_default().push(j));
        let find = |name: &str| {
            let alike = places.get(&name.trim().to_lowercase()).map_or(&[][..], Vec::as_slice);
            let exact: Vec<usize> = alike.iter().copied().filter(|&j| names[j] == name).collect();
            match if exact.is_empty() { alike } else { &exact } {
                [] => Err(fail!(
                    Format,
                    "there is no column `{name}`: the table has {}",
                    listing(names.iter().map(|name| format!("`{name}`")))
                )),
                [position] => Ok(*position),
                _ => Err(fail!(Format, "two columns are named `{name}`: rename one")),
            }
        };
        let cells = |j: usize| {
            layout
                .sample
                .iter()
                .filter_map(move |(line, cells)| Some((line, cells.get(j).filter(|cell| !is_missing(cell))?)))
        };
        let mostly_numbers = |j: usize| {
            2 * cells(j).filter(|(_, cell)| number(cell, layout.decimal_comma).is_some()).count() >= cells(j).count()
        };
        let source = |position: usize, words: Option<Words>| Source { name: names[position].clone(), position, words };
        let label_source = |position: usize| source(position, Some(Words::default()));
        let padding = (1..names.len()).filter(|&j| names[j].is_empty()).collect();

        if let Some(Coding(scheme)) = &options.coding {
            let Scheme::Columns { label, weight, features } = scheme else {
                return Err(fail!(Unsupported, "this coding is for LIBSVM text, not for a table"));
            };
            let chosen = options.columns.is_some() || !options.categorical.is_empty();
            ensure!(!chosen, Unsupported, "a coding already fixes the columns: leave out `columns` and `categorical`");
            let feature = |Feature { name, levels }: &Feature| {
                Ok(Source { name: name.clone(), ..source(find(name)?, levels.as_deref().map(Words::closed)) })
            };
            // A file that is only to be predicted has no labels or weights.
            let optional = |given: &Option<String>, coded: Option<&String>| {
                given.as_deref().map(find).transpose().map(|given| given.or(find(coded?).ok()))
            };
            let (label, weight) = (optional(&options.label, Some(label))?, optional(&options.weight, weight.as_ref())?);
            let features = features.iter().map(feature).collect::<Result<_>>()?;
            return Ok(Self {
                features,
                label: label.map(label_source),
                weight: weight.map(|j| source(j, None)),
                classes: Vec::new(),
                padding,
            });
        }

        let named = || (0..names.len()).filter(|&j| !names[j].is_empty());
        ensure!(
            named().count() > 1,
            Format,
            "only one column was found, but a table needs features and a label: check the `delimiter`"
        );
        let weight = options.weight.as_deref().map(find).transpose()?;
        let label = match &options.label {
            Some(name) => find(name)?,
            None if places.contains_key("label") => find("label")?,
            None => named().rfind(|&j| Some(j) != weight).unwrap_or(0),
        };
        let positions = match &options.columns {
            Some(columns) => columns.iter().map(|name| find(name)).collect::<Result<Vec<_>>>()?,
            None => {
                named().filter(|&j| j != label && Some(j) != weight).map(|j| find(&names[j])).collect::<Result<_>>()?
            }
        };
        ensure!(
            !positions.contains(&label) && weight != Some(label),
            InvalidSetting,
            "`{}` is the label, so it cannot also be a feature or the weight",
            names[label]
        );
        let categorical = options.categorical.iter().map(|name| find(name)).collect::<Result<Vec<_>>>()?;
        if let Some(&unused) = categorical.iter().find(|j| !positions.contains(j)) {
            return Err(fail!(
                InvalidSetting,
                "`categorical` lists `{}`, which is not among the features",
                names[unused]
            ));
        }
        let feature = |j: usize| {
            if !categorical.contains(&j)
                && !mostly_numbers(j)
                && 2 * cells(j).filter(|(_, cell)| is_dressed_number(cell)).count() > cells(j).count()
            {
                let (line, cell) = cells(j)
                    .find(|(_, cell)| number(cell, layout.decimal_comma).is_none())
                    .unwrap_or((&0, &layout.sample[0].1[0]));
                let (name, cell) = (&names[j], quoted(cell));
                return Err(fail!(
                    Format,
                    "line {line}, column `{name}`: {cell} is a date or a formatted number. Save it as a plain number, set `decimal_comma`, or list the column in `categorical`"
                ));
            }
            Ok(source(j, (categorical.contains(&j) || !mostly_numbers(j)).then(Words::default)))
        };
        let features = positions.into_iter().map(feature).collect::<Result<_>>()?;
        Ok(Self {
            features,
            label: Some(label_source(label)),
            weight: weight.map(|j| source(j, None)),
            classes: Vec::new(),
            padding,
        })
    }

    /// The coding, once all `rows` have been read; and for each column of text, the rank of each word among its levels.
    pub fn finish(&self, rows: usize, options: &TableReader) -> Result<(Coding, Vec<Option<Vec<usize>>>)> {
        let (mut features, mut ranks) = (Vec::new(), Vec::new());
        for Source { name, words, .. } in &self.features {
            let mut levels = words.as_ref().map(|words| words.words.clone());
            if let Some(levels) = levels.as_mut().filter(|_| options.coding.is_none()) {
                let declared = options.categorical.iter().any(|other| other.eq_ignore_ascii_case(name));
                let identifier = !declared && levels.len() > 8 && 3 * levels.len() > 2 * rows;
                ensure!(
                    !identifier,
                    Format,
                    "column `{name}` has {} distinct words in {rows} rows, and looks like an identifier: leave it out with `columns`",
                    levels.len()
                );
                levels.sort_by_cached_key(|level| Class::from(level.as_str()));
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
                features,
            })
        };
        Ok((options.coding.clone().unwrap_or_else(found), ranks))
    }
}
