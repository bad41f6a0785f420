//! The indicator encoding of typed columns, which is what a [`Table`](super::Table) and a [`Spool`](super::Spool) hold.

use std::collections::{BTreeSet, HashMap};

use super::Coding;
use super::builder::{Builder, Declared, code_of};
use super::cell::quoted;
use super::coding::{Feature, Scheme};
use super::complete::{CompleteRows, Stored, check_class_count};
use super::distinct::distinct;
use super::levels::{Matching, Spelling};
use super::meaning::{Words, looks_like_identifier};
use super::scan::Scan;
use super::totals::check_totals;
use crate::inputs::{Class, Features, check_discrete, check_no_shares};
use crate::kernel::{Dense, Design, try_zeros};
use crate::outcomes::{Error, Result, ensure, fail, limits, listing};

/// What is known once a whole table has been read.
#[derive(Debug)]
pub(super) struct Summary {
    pub coding: Coding,
    pub weighted: bool,
    pub dropped: usize,
    /// The class of each of the label's spellings, if every row has one.
    pub classes: Vec<Class>,
    /// Why it can only be predicted, if some rows have a label or a weight and others do not.
    pub unfit: Option<Error>,
    /// `None` for a column of numbers.
    ranks: Vec<Option<Ranks>>,
}

/// The rank of each of a column's spellings among its levels.
#[derive(Debug)]
struct Ranks {
    levels: usize,
    of_spelling: Vec<usize>,
}

impl CompleteRows<'_> {
    pub fn settle(self, stored: Stored) -> Result<Summary> {
        self.summarize(stored).map_err(|error| self.explain(error))
    }

    fn summarize(&self, stored: Stored) -> Result<Summary> {
        let Scan {
            reader,
            schema,
            rows,
            ..
        } = &self.scan;
        let notation = &schema.notation;

        for column in schema.features().iter().chain(schema.weight()) {
            if let Some(stray) = &column.stray {
                return Err(stray.clone());
            }
            if column.is_text && column.declared == Declared::Nothing {
                words_of(column, &self.scan).check_feature()?;
            }
        }
        if let Some(label) = schema
            .label()
            .filter(|label| label.declared == Declared::Nothing)
        {
            words_of(label, &self.scan).check_labels()?;
        }
        let mark = self.scan.decimal_mark();
        if let Some(fault) = mark.faults.into_iter().flatten().next() {
            return Err(fault);
        }

        let matching = Matching {
            notation,
            decimal_comma: mark.of_levels,
            merge: reader.merge_spellings,
        };
        let mut features = Vec::new();
        let mut ranks = Vec::new();
        for column in schema.features() {
            let (levels, found) = levels(column, *rows, &matching)?.unzip();
            features.push(Feature {
                name: column.name.clone(),
                levels,
            });
            ranks.push(found);
        }
        let is_complete = |column: &&Builder| column.first_missing.is_none();
        let classes = match schema.label().filter(is_complete) {
            Some(label) => self.classes(label, &matching)?,
            None => Vec::new(),
        };
        if reader.coding.is_none() && reader.skip_last != Some(0) {
            check_totals(self, &classes, stored)?;
        }
        if schema
            .label()
            .is_some_and(|label| label.declared == Declared::Nothing)
        {
            check_no_shares(
                &classes,
                "If they are classes, list the column in `categorical`",
            )?;
        }
        let has_some = |column: &&Builder| {
            column
                .spellings
                .list
                .iter()
                .map(|spelling| spelling.count)
                .sum::<usize>()
                < *rows
                || !words_of(column, &self.scan).spellings.is_empty()
        };
        let unfit = schema
            .columns
            .iter()
            .filter(has_some)
            .find_map(|column| self.missing_value(column));

        let mut style = self.scan.style(mark.found)?;
        style.classes = distinct(
            classes
                .iter()
                .filter(|class| class.as_number().is_none())
                .map(Class::to_string),
        );
        let name = |column: &Builder| column.name.clone();
        let scheme = Scheme::Columns {
            label: schema.label().map(name).unwrap_or_default(),
            weight: schema.weight().map(name),
            missing: notation.missing.clone(),
            features,
        };
        Ok(Summary {
            coding: reader.coding.clone().unwrap_or(Coding {
                scheme,
                style: Some(style),
            }),
            weighted: schema.weight().filter(is_complete).is_some(),
            dropped: self.dropped,
            classes,
            unfit,
            ranks,
        })
    }

    /// The class of each of the label's spellings. Words are matched as levels are, first of all to the coding's.
    fn classes(&self, label: &Builder, matching: &Matching) -> Result<Vec<Class>> {
        let style = self
            .scan
            .reader
            .coding
            .as_ref()
            .and_then(|coding| coding.style.as_ref());
        let known = style.map_or(&[][..], |style| &style.classes);
        let mut classes: Vec<Option<Class>> = (label
            .spellings
            .list
            .iter()
            .zip(matching.among(&label.spellings.list, known)))
        .map(|(spelling, place)| {
            place
                .map(|at| known[at].as_str().into())
                .or_else(|| matching.number(&spelling.text))
        })
        .collect();
        let (open, words): (Vec<_>, Vec<_>) = classes
            .iter_mut()
            .zip(&label.spellings.list)
            .filter(|(class, _)| class.is_none())
            .unzip();
        let names = matching
            .names(&words)
            .map_err(|(error, place)| place.blame(&label.name, error))?;
        open.into_iter()
            .zip(names)
            .for_each(|(class, name)| *class = Some(name.into()));
        let classes: Vec<Class> = classes.into_iter().flatten().collect();

        // There may be any number of whole numbers, as when identifiers are named as the label to keep them out of the features.
        let is_whole = |class: &&Class| {
            class
                .as_number()
                .is_some_and(|number| number.fract() == 0.0)
        };
        check_class_count(
            label,
            classes.len() - classes.iter().filter(is_whole).count(),
        )?;
        check_discrete(&classes)?;
        let is_guessed = self.scan.reader.label.is_none()
            && self.scan.reader.coding.is_none()
            && !self.scan.schema.has_label_heading();
        let count = classes.iter().collect::<BTreeSet<_>>().len();
        ensure!(
            !is_guessed || count <= (self.scan.rows / 3).max(20),
            Classes,
            "the last column, `{}`, has {count} values in {} rows, and does not look like classes: set `label`",
            label.name,
            self.scan.rows
        );
        Ok(classes)
    }
}

fn words_of<'a>(column: &'a Builder, scan: &'a Scan<'_>) -> Words<'a> {
    Words::new(&column.name, &column.spellings.list, &scan.schema.notation)
}

/// The sorted levels of a column of text, and the rank of each spelling among them.
fn levels(
    column: &Builder,
    rows: usize,
    matching: &Matching,
) -> Result<Option<(Vec<String>, Ranks)>> {
    let spellings = &column.spellings.list;
    if let Declared::Levels(Some(levels)) = &column.declared {
        let unseen = |Spelling { text, first, .. }: &Spelling| {
            let shown = quoted(text.as_bytes());
            let error = fail!(
                Format,
                "the level {shown} was not in the training data, which had {}: recode or drop the row",
                listing(levels)
            );
            first.blame(&column.name, error)
        };
        let places = spellings.iter().zip(matching.among(spellings, levels));
        let of_spelling = places
            .map(|(spelling, place)| place.ok_or_else(|| unseen(spelling)))
            .collect::<Result<_>>()?;
        return Ok(Some((
            levels.clone(),
            Ranks {
                levels: levels.len(),
                of_spelling,
            },
        )));
    }
    if !column.is_text {
        return Ok(None);
    }
    // Those before the first word have been rounded.
    let is_long = |spelling: &Spelling| {
        matching
            .notation
            .any_number(spelling.text.as_bytes())
            .is_some_and(|number| number.is_finite() && Class::of_number(number).is_none())
    };
    ensure!(
        column.declared != Declared::Nothing || !spellings.iter().any(is_long),
        Format,
        "column `{}` has words, and numbers of over 15 digits: list it in `categorical`",
        column.name
    );
    let names = matching
        .names(&Vec::from_iter(spellings))
        .map_err(|(error, place)| place.blame(&column.name, error))?;
    let sorted = distinct(names.iter().map(|&name| (Class::from(name), name)));
    ensure!(
        column.declared != Declared::Nothing || !looks_like_identifier(sorted.len(), rows),
        Format,
        "column `{}` has {} distinct words in {rows} rows, and looks like an identifier: leave it out with `exclude` or `columns`, or list it in `categorical`",
        column.name,
        sorted.len()
    );
    let rank: HashMap<&str, usize> = sorted.iter().map(|(_, name)| *name).zip(0..).collect();
    let ranks = Ranks {
        levels: sorted.len(),
        of_spelling: names.iter().map(|name| rank[name]).collect(),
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
        for rank in &mut ranks.of_spelling {
            *rank = place(&own[*rank]);
        }
        *own = levels.to_vec();
        ranks.levels = levels.len();
    }

    /// Turns the stored cells of text columns into indicators.
    pub fn expand(&self, cells: Vec<f64>, rows: usize) -> Result<Features<'static, f64>> {
        let width = self.coding.feature_count();
        if self.ranks.iter().all(Option::is_none) {
            return Features::checked(Design::dense(Dense::owned(cells, rows, width)));
        }
        let way_out =
            "leave out the columns with the most levels, or use a formula, which stores no zeros";
        ensure!(
            rows.saturating_mul(width) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {width} features, indicators included, are past the limit of {} cells: {way_out}",
            limits::SCORES
        );
        let mut values = try_zeros(rows * width).ok_or_else(|| {
            fail!(TooLarge, "the system refuses the memory for {rows} rows of {width} features, indicators included: {way_out}")
        })?;
        let mut at = 0;
        for (cell, ranks) in cells.into_iter().zip(self.ranks.iter().cycle()) {
            let Some((ranks, code)) = ranks.as_ref().zip(code_of(cell)) else {
                values[at] = cell;
                at += 1;
                continue;
            };
            let rank = ranks.of_spelling[code as usize];
            if rank > 0 {
                values[at + rank - 1] = 1.0;
            }
            at += ranks.levels - 1;
        }
        Features::checked(Design::dense(Dense::owned(values, rows, width)))
    }
}
