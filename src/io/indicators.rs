//! Settling each column's type and levels, once all of a table's cells have been read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Coding;
use super::builder::{Column, Declared, looks_like_identifier, spelling_of};
use super::cell::quoted;
use super::coding::{Feature, Scheme, Style};
use super::distinct::distinct;
use super::levels::{Matching, Place, Spelling};
use super::notation::decimal_comma;
use super::scan::{Scan, Stored};
use super::totals::check_totals;
use crate::inputs::{Class, Features, check_discrete};
use crate::kernel::{Dense, Design};
use crate::outcomes::{Result, ensure, fail, limits, listing};

/// What is known once a whole table has been read.
#[derive(Debug)]
pub(super) struct Summary {
    pub coding: Coding,
    pub weighted: bool,
    pub dropped: usize,
    /// The class of each of the label's spellings.
    pub classes: Vec<Class>,
    /// `None` for a column of numbers.
    ranks: Vec<Option<Ranks>>,
}

/// The rank among a column's levels of each cell that it has.
#[derive(Debug)]
struct Ranks {
    levels: usize,
    of_spelling: Vec<usize>,
    /// By the bits of a number among words.
    of_number: BTreeMap<u64, usize>,
}

impl Scan<'_> {
    pub fn settle(mut self, stored: Stored) -> Result<Summary> {
        self.summarize(stored).map_err(|error| self.explain(error))
    }

    fn summarize(&mut self, stored: Stored) -> Result<Summary> {
        let numbers = self.numbers_among_words(stored)?;
        let (schema, rows) = (&self.schema, self.rows);
        let notation = &schema.notation;
        for (column, numbers) in schema
            .features
            .iter()
            .zip(&numbers)
            .chain(schema.weight.iter().zip([&BTreeSet::new()]))
        {
            match (&column.declared, column.spellings.first()) {
                (Declared::Levels(_), _) | (_, None) => {}
                (Declared::Nothing, _) => {
                    column.check_words(rows, numbers.len(), false, notation)?
                }
                (_, Some(word)) => {
                    return Err(column.at(notation.refusal(word.text.as_bytes()), word.first));
                }
            }
        }
        let typed_label = schema
            .label
            .as_ref()
            .filter(|label| label.declared == Declared::Nothing);
        typed_label.map_or(Ok(()), |label| label.check_words(rows, 0, true, notation))?;

        let found = self.decimal_comma(typed_label)?;
        let decimal_comma = found.or(self.presumed_mark()).unwrap_or(true);
        let matching = Matching {
            notation,
            decimal_comma,
            merge: self.reader.merge_spellings,
        };
        let (mut features, mut ranks) = (Vec::new(), Vec::new());
        for (column, numbers) in schema.features.iter().zip(&numbers) {
            let (levels, found) = levels(column, numbers, rows, &matching)?.unzip();
            features.push(Feature {
                name: column.name.clone(),
                levels,
            });
            ranks.push(found);
        }
        let classes = schema
            .label
            .as_ref()
            .map_or(Ok(Vec::new()), |label| self.classes(label, &matching))?;
        if self.reader.coding.is_none() && self.reader.skip_last != Some(0) {
            check_totals(self, &classes, stored)?;
        }

        let mut units = BTreeMap::new();
        for column in schema.features.iter().chain(&schema.weight) {
            units.extend(
                column
                    .unit()?
                    .map(|unit| (column.name.clone(), unit.to_owned())),
            );
        }
        let words = classes
            .iter()
            .filter(|class| class.as_number().is_none())
            .map(Class::to_string);
        let style = Style {
            delimiter: self.layout.delimiter,
            decimal_comma: found,
            thousands: notation.thousands,
            units,
            classes: distinct(words),
        };
        let name = |column: &Option<Column>| column.as_ref().map(|column| column.name.clone());
        let (label, weight, missing) = (
            name(&schema.label).unwrap_or_default(),
            name(&schema.weight),
            &notation.missing,
        );
        let found = || Scheme::Columns {
            label,
            weight,
            missing: missing.clone(),
            features,
        };
        let coding = self.reader.coding.clone().unwrap_or_else(|| Coding {
            scheme: found(),
            style: Some(style),
        });
        Ok(Summary {
            coding,
            weighted: schema.weight.is_some(),
            dropped: self.dropped,
            classes,
            ranks,
        })
    }

    /// The bits of the distinct numbers in each column that has words too, until they outnumber the words.
    fn numbers_among_words(&self, stored: Stored) -> Result<Vec<BTreeSet<u64>>> {
        let columns = &self.schema.features;
        let is_mixed = |column: &Column| {
            let words: usize = column.spellings.iter().map(|spelling| spelling.count).sum();
            words < self.rows && 2 * words > self.rows
        };
        let mixed: Vec<usize> = (0..columns.len())
            .filter(|&j| is_mixed(&columns[j]))
            .collect();
        let mut numbers = vec![BTreeSet::new(); columns.len()];
        if !mixed.is_empty() {
            self.replay(stored, |_, cells| {
                for &j in mixed.iter().filter(|&&j| !cells[j].is_nan()) {
                    if numbers[j].len() <= columns[j].spellings.len() {
                        numbers[j].insert((cells[j] + 0.0).to_bits());
                    }
                }
            })?;
        }
        Ok(numbers)
    }

    /// The mark that the options set, or that the columns of numbers have.
    fn decimal_comma(&self, label: Option<&Column>) -> Result<Option<bool>> {
        let schema = &self.schema;
        if schema.notation.decimal_comma.is_some() {
            return Ok(schema.notation.decimal_comma);
        }
        let numeric = schema
            .features
            .iter()
            .chain(&schema.weight)
            .filter(|column| column.spellings.is_empty());
        let marks: Vec<_> = numeric
            .chain(label)
            .map(|column| (column.name.as_str(), &column.marks))
            .collect();
        decimal_comma(&marks, self.presumed_mark())
    }

    fn presumed_mark(&self) -> Option<bool> {
        self.schema
            .presumed_mark(&self.other_marks, self.layout.delimiter)
    }

    /// The class of each of the label's spellings. Words are matched as levels are, first of all to the coding's.
    fn classes(&self, label: &Column, matching: &Matching) -> Result<Vec<Class>> {
        let style = self
            .reader
            .coding
            .as_ref()
            .and_then(|coding| coding.style.as_ref());
        let known = style.map_or(&[][..], |style| &style.classes);
        let mut classes: Vec<Option<Class>> = (label
            .spellings
            .iter()
            .zip(matching.among(&label.spellings, known)))
        .map(|(spelling, place)| {
            place
                .map(|at| known[at].as_str().into())
                .or_else(|| matching.number(&spelling.text))
        })
        .collect();
        let (open, words): (Vec<_>, Vec<_>) = classes
            .iter_mut()
            .zip(&label.spellings)
            .filter(|(class, _)| class.is_none())
            .unzip();
        let names = matching
            .names(&words)
            .map_err(|(error, place)| label.at(error, place))?;
        open.into_iter()
            .zip(names)
            .for_each(|(class, name)| *class = Some(name.into()));
        let classes: Vec<Class> = classes.into_iter().flatten().collect();

        check_discrete(&classes)?;
        let is_guessed = self.reader.label.is_none()
            && self.reader.coding.is_none()
            && !self.schema.has_label_heading();
        let count = classes.iter().collect::<BTreeSet<_>>().len();
        ensure!(
            !is_guessed || count <= (self.rows / 3).max(20),
            Classes,
            "the last column, `{}`, has {count} values in {} rows, and does not look like classes: set `label`",
            label.name,
            self.rows
        );
        Ok(classes)
    }
}

/// The sorted levels of a column of text, and the rank of each cell among them.
fn levels(
    column: &Column,
    numbers: &BTreeSet<u64>,
    rows: usize,
    matching: &Matching,
) -> Result<Option<(Vec<String>, Ranks)>> {
    if let Declared::Levels(Some(levels)) = &column.declared {
        let unseen = |Spelling { text, first, .. }: &Spelling| {
            let (shown, levels) = (quoted(text.as_bytes()), listing(levels));
            let error = fail!(
                Format,
                "the level {shown} was not in the training data, which had {levels}: recode or drop the row"
            );
            column.at(error, *first)
        };
        let places = column
            .spellings
            .iter()
            .zip(matching.among(&column.spellings, levels));
        let of_spelling = places
            .map(|(spelling, place)| place.ok_or_else(|| unseen(spelling)))
            .collect::<Result<_>>()?;
        return Ok(Some((
            levels.clone(),
            Ranks {
                levels: levels.len(),
                of_spelling,
                of_number: BTreeMap::new(),
            },
        )));
    }
    if column.spellings.is_empty() && column.declared != Declared::Levels(None) {
        return Ok(None);
    }
    // The numbers among words were stored without their spelling.
    let spell = |&bits: &u64| {
        let number = Class::of_number(f64::from_bits(bits)).ok_or_else(|| {
            fail!(
                Format,
                "column `{}` has words, and numbers of over 15 digits: list it in `categorical`",
                column.name
            )
        })?;
        let text = number
            .to_string()
            .replace('.', if column.marks.has(true) { "," } else { "." });
        Ok(Spelling {
            text,
            count: 1,
            first: Place { line: 0, row: 0 },
        })
    };
    let spelled = numbers.iter().map(spell).collect::<Result<Vec<_>>>()?;
    let spellings: Vec<&Spelling> = spelled.iter().chain(&column.spellings).collect();
    let names = matching
        .names(&spellings)
        .map_err(|(error, place)| column.at(error, place))?;
    let sorted = distinct(names.iter().map(|&name| (Class::from(name), name)));
    ensure!(
        column.declared != Declared::Nothing || !looks_like_identifier(sorted.len(), rows),
        Format,
        "column `{}` has {} distinct words in {rows} rows, and looks like an identifier: leave it out with `exclude` or `columns`, or list it in `categorical`",
        column.name,
        sorted.len()
    );
    let rank: HashMap<&str, usize> = sorted.iter().map(|(_, name)| *name).zip(0..).collect();
    let mut ranks = names.iter().map(|name| rank[name]);
    let of_number = numbers.iter().copied().zip(&mut ranks).collect();
    let ranks = Ranks {
        levels: sorted.len(),
        of_number,
        of_spelling: ranks.collect(),
    };
    Ok(Some((
        sorted.iter().map(|(_, name)| (*name).to_owned()).collect(),
        ranks,
    )))
}

impl Summary {
    /// Gives a column of words more levels. `place` finds each present one among them.
    pub fn widen(&mut self, column: usize, levels: &[String], place: impl Fn(&str) -> usize) {
        let Scheme::Columns { features, .. } = &mut self.coding.scheme else {
            return;
        };
        let (Some(own), Some(ranks)) = (&mut features[column].levels, &mut self.ranks[column])
        else {
            return;
        };
        ranks
            .of_spelling
            .iter_mut()
            .chain(ranks.of_number.values_mut())
            .for_each(|rank| *rank = place(&own[*rank]));
        (*own, ranks.levels) = (levels.to_vec(), levels.len());
    }

    /// Turns the stored cells of text columns into indicators.
    pub fn expand(&self, cells: Vec<f64>, rows: usize) -> Result<Features<'static, f64>> {
        let width = self.coding.feature_count();
        if self.ranks.iter().all(Option::is_none) {
            return Features::checked(Design::dense(Dense::owned(cells, rows, width)));
        }
        ensure!(
            rows.saturating_mul(width) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {width} features, indicators included, are past the limit of {} cells: leave out the columns with the most levels",
            limits::SCORES
        );
        let (mut values, mut at) = (vec![0.0; rows * width], 0);
        for (cell, ranks) in cells.into_iter().zip(self.ranks.iter().cycle()) {
            let Some(Ranks {
                levels,
                of_spelling,
                of_number,
            }) = ranks
            else {
                values[at] = cell;
                at += 1;
                continue;
            };
            let rank = spelling_of(cell).map_or_else(
                || of_number[&(cell + 0.0).to_bits()],
                |word| of_spelling[word],
            );
            if rank > 0 {
                values[at + rank - 1] = 1.0;
            }
            at += levels - 1;
        }
        Features::checked(Design::dense(Dense::owned(values, rows, width)))
    }
}
