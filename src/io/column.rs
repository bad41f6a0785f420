//! A table's columns for a frame: each with its type, its gaps, and what speaks against using it.
//!
//! Most columns of a raw table are never used. So what would stop a table of features is only noted here.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;

use super::batches::{Gathered, Source, keeps_digits};
use super::builder::{Column, Declared};
use super::cell::not_text;
use super::coding::{Feature, Scheme, Style};
use super::layout::Layout;
use super::levels::{Matching, Place, Spelling};
use super::notation::{Marks, Notation, decimal_comma};
use super::schema::{Purpose, Schema};
use super::{Coding, TableReader};
use crate::inputs::INEXACT;
use crate::kernel::parallel;
use crate::outcomes::{Error, Result, ensure, fail, limits};

/// The code of a missing word.
pub(crate) const GAP: u32 = u32::MAX;

/// This many of a column's spellings show its decimal mark, if it has one.
const SHOWING: usize = 100;

#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// NaN is a gap.
    Numbers(Arc<Vec<f64>>),
    /// Each row's place among some distinct words, of which not all need be in use.
    Words {
        codes: Arc<Vec<u32>>,
        words: Arc<Vec<String>>,
    },
}

/// Why a column cannot be used in some ways.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    pub in_any_way: Option<Error>,
    pub as_levels: Option<Error>,
    /// Its words may be meant as numbers, so it has to be told what they are.
    pub as_it_is: Option<Error>,
}

/// All that a table held.
pub(crate) struct Columns {
    pub columns: Vec<(String, Values, Faults)>,
    pub rows: usize,
    /// Whether the reader was asked to. Only a formula knows which columns are in use.
    pub drops_incomplete: bool,
    /// How it was written. It has no features.
    pub coding: Coding,
    /// Whether the options say how many rows at the end are no data.
    pub has_known_end: bool,
}

impl TableReader {
    pub(crate) fn read_columns(&self, bytes: &[u8]) -> Result<Columns> {
        self.validate()?;
        ensure!(
            self.label.is_none() && self.weight.is_none(),
            Unsupported,
            "a frame's columns have no roles: leave out `label` and `weight`, which the formula and the pipeline name"
        );
        ensure!(
            self.coding
                .as_ref()
                .is_none_or(|coding| coding.feature_count() == 0),
            Unsupported,
            "a frame is not read into features: leave out `coding`"
        );
        let (layout, head) = Layout::detect(&mut { bytes }, self)?;
        self.read_below(bytes, &layout, head.len())
            .map_err(|error| layout.explain(error))
    }

    fn read_below(&self, bytes: &[u8], layout: &Layout, head: usize) -> Result<Columns> {
        let schema = &Schema::new(layout, self, Purpose::Frame)?;
        let mut source = Source {
            bytes,
            reader: self,
            layout,
            schema,
            is_text: vec![false; layout.names.len()],
        };
        for column in &schema.features {
            let is_word = |cell: &Vec<u8>| {
                !schema.notation.is_missing(cell)
                    && schema
                        .notation
                        .any_number(cell)
                        .is_none_or(|value| !keeps_digits(value, cell))
            };
            // The sample's last row may be a note that is skipped.
            let first_rows = layout.sample.iter().rev().skip(self.skip_last.unwrap_or(0));
            source.is_text[column.position] = match column.declared {
                Declared::Nothing => first_rows
                    .filter_map(|(_, cells)| cells.get(column.position))
                    .any(is_word),
                Declared::Levels(_) => true,
                _ => false,
            };
        }
        let mut gathered = source.gather(head)?;
        let misjudged = Vec::from_iter(
            gathered
                .pieces
                .iter()
                .flat_map(|piece| piece.misjudged.clone()),
        );
        if !misjudged.is_empty() {
            drop(gathered);
            misjudged
                .into_iter()
                .for_each(|position| source.is_text[position] = true);
            gathered = source.gather(head)?;
        }
        settle(&source, gathered)
    }
}

fn settle(
    source: &Source<'_>,
    Gathered {
        numbers,
        spellings,
        pieces,
    }: Gathered,
) -> Result<Columns> {
    let (
        Source {
            schema,
            layout,
            reader,
            ..
        },
        notation,
    ) = (source, &source.schema.notation);
    let heights = Vec::from_iter(pieces.iter().map(|piece| piece.rows));
    let (of_numbers, of_words): (Vec<_>, Vec<_>) = pieces
        .into_iter()
        .map(|piece| (piece.numbers, piece.words))
        .unzip();
    let (of_numbers, of_words) = (by_column(of_numbers), by_column(of_words));

    let (mut units, mut numeric) = (BTreeMap::new(), Vec::new());
    for pieces in of_numbers {
        let column = Column::joined(pieces)?;
        units.extend(
            column
                .unit()?
                .map(|unit| (column.name.clone(), unit.to_owned())),
        );
        numeric.push(column);
    }
    let (found, mark_faults) = decimal_marks(&numeric, source);
    // A column of numbers with one bad cell is text, and its other cells still have to be read.
    let found = found.or_else(|| {
        let (mut marks, spellings) = (
            Marks::default(),
            of_words
                .iter()
                .flat_map(|pieces| pieces[0].spellings.iter().take(SHOWING)),
        );
        spellings.for_each(|spelling| {
            marks.glance(spelling.text.as_bytes(), spelling.first.line, notation)
        });
        marks
            .verdict()
            .and(schema.presumed_mark(&marks, layout.delimiter))
    });
    let matching = &Matching {
        notation,
        decimal_comma: found.unwrap_or(false),
        merge: reader.merge_spellings,
    };
    let tasks = Vec::from_iter(of_words.into_iter().zip(spellings).map(Mutex::new));
    let mut words = parallel::map(tasks.len(), heights.iter().sum(), &|n| {
        let (pieces, codes) =
            std::mem::take(&mut *tasks[n].lock().unwrap_or_else(PoisonError::into_inner));
        words(pieces, codes, &heights, matching)
    })
    .into_iter();

    let mut numbers = numbers
        .into_iter()
        .zip(mark_faults)
        .map(|(cells, in_any_way)| {
            (
                Values::Numbers(cells.into()),
                Faults {
                    in_any_way,
                    ..Faults::default()
                },
            )
        });
    let column = |column: &Column| {
        let (values, mut faults) = if source.is_text[column.position] {
            words.next()
        } else {
            numbers.next()
        }?;
        if column.name.contains(char::REPLACEMENT_CHARACTER) {
            faults.in_any_way =
                Some(not_text(b"").within(format_args!("the heading `{}`", column.name)));
        }
        Some((column.name.clone(), values, faults))
    };
    let (delimiter, thousands) = (layout.delimiter, notation.thousands);
    let style = Style {
        delimiter,
        decimal_comma: found,
        thousands,
        units,
        classes: Vec::new(),
    };
    Ok(Columns {
        columns: schema.features.iter().filter_map(column).collect(),
        rows: heights.iter().sum(),
        drops_incomplete: reader.drop_incomplete,
        has_known_end: reader.skip_last.is_some(),
        coding: Coding::of_frame(notation.missing.clone(), Some(style)),
    })
}

impl Coding {
    /// The same, where some columns are to stay text even if a file has only numbers there.
    pub(crate) fn with_text(mut self, names: impl Iterator<Item = String>) -> Self {
        if let Scheme::Columns { features, .. } = &mut self.scheme {
            *features = names
                .map(|name| Feature {
                    name,
                    levels: Some(Vec::new()),
                })
                .collect();
        }
        self
    }

    pub(crate) fn of_frame(missing: Option<Vec<String>>, style: Option<Style>) -> Self {
        Self {
            scheme: Scheme::Columns {
                label: String::new(),
                weight: None,
                missing,
                features: Vec::new(),
            },
            style,
        }
    }
}

/// From the columns of each piece to the pieces of each column.
fn by_column(pieces: Vec<Vec<Column>>) -> Vec<Vec<Column>> {
    let mut columns = Vec::from_iter(pieces.iter().take(1).flatten().map(|_| Vec::new()));
    pieces.into_iter().for_each(|piece| {
        columns
            .iter_mut()
            .zip(piece)
            .for_each(|(all, own)| all.push(own))
    });
    columns
}

/// The table's decimal mark, and for each column of numbers the fault if its own is another or in doubt.
fn decimal_marks(
    columns: &[Column],
    Source { schema, layout, .. }: &Source<'_>,
) -> (Option<bool>, Vec<Option<Error>>) {
    if schema.notation.decimal_comma.is_some() {
        return (schema.notation.decimal_comma, vec![None; columns.len()]);
    }
    let with_mark = |comma: bool| {
        columns
            .iter()
            .find(|column| column.marks.verdict() == Some(comma))
    };
    let usual = layout.delimiter == b';';
    let witness = with_mark(usual).or_else(|| with_mark(!usual));
    let presumed = schema.presumed_mark(&Marks::default(), layout.delimiter);
    let own = |column: &Column| {
        let marks = witness
            .into_iter()
            .chain([column])
            .map(|column| (column.name.as_str(), &column.marks));
        decimal_comma(&Vec::from_iter(marks), presumed)
    };
    let verdicts = Vec::from_iter(columns.iter().map(own));
    let found = verdicts.iter().find_map(|verdict| *verdict.as_ref().ok()?);
    (found, verdicts.into_iter().map(Result::err).collect())
}

/// A column of words, from its pieces and their own `codes`.
fn words(
    mut pieces: Vec<Column>,
    mut codes: Vec<u32>,
    heights: &[usize],
    matching: &Matching<'_>,
) -> (Values, Faults) {
    // Each distinct word's first piece, its place there, the rows before that piece, and its count in all pieces.
    let (mut distinct, mut rows) = (Vec::<[usize; 4]>::new(), 0);
    let mut places = HashMap::with_capacity(
        pieces
            .iter()
            .map(|piece| piece.spellings.len())
            .sum::<usize>()
            / 2,
    );
    for ((number, piece), height) in pieces.iter().enumerate().zip(heights) {
        let mut renumbered = vec![GAP; piece.spellings.len()];
        for (own, Spelling { text, count, .. }) in piece
            .spellings
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.text.is_empty())
        {
            renumbered[own] = *places.entry(text.as_str()).or_insert_with(|| {
                distinct.push([number, own, rows, 0]);
                distinct.len() as u32 - 1
            });
            let [.., total] = &mut distinct[renumbered[own] as usize];
            *total += count;
        }
        codes[rows..][..*height]
            .iter_mut()
            .for_each(|code| *code = renumbered[*code as usize]);
        rows += height;
    }
    drop(places);
    let mut column = Column::new(pieces[0].name.clone(), 0, Declared::Levels(None));
    let spelling = |[number, own, before, count]: [usize; 4]| {
        let Spelling { text, first, .. } = &mut pieces[number].spellings[own];
        Spelling {
            text: std::mem::take(text),
            count,
            first: Place {
                row: before + first.row,
                ..*first
            },
        }
    };
    column.spellings = distinct.into_iter().map(spelling).collect();
    let mut faults = Faults {
        in_any_way: pieces.iter().find_map(|piece| piece.fault.clone()),
        ..Faults::default()
    };
    if pieces[0].declared == Declared::Nothing {
        faults.as_it_is = doubt(&column, matching.notation).err();
    }
    let words = match merged(&column, &mut codes, matching) {
        Ok(Some(words)) => words,
        other => {
            faults.as_levels = other.err();
            column
                .spellings
                .into_iter()
                .map(|spelling| spelling.text)
                .collect()
        }
    };
    (
        Values::Words {
            codes: codes.into(),
            words: words.into(),
        },
        faults,
    )
}

/// Fails if a column of words is more likely one of measurements.
fn doubt(column: &Column, notation: &Notation) -> Result<()> {
    let value = |spelling: &Spelling| {
        notation.value(
            spelling.text.as_bytes(),
            notation.decimal_comma == Some(true),
        )
    };
    let refusal =
        |spelling: &Spelling| column.at(notation.refusal(spelling.text.as_bytes()), spelling.first);
    let (name, spellings) = (&column.name, &column.spellings);
    let (rows, others) = (spellings.iter().map(|it| it.count).sum(), || {
        spellings.iter().filter(|it| value(it).is_none())
    });
    match others().next() {
        None if spellings
            .iter()
            .filter_map(value)
            .any(|value| value.abs() >= INEXACT) =>
        {
            Err(fail!(
                Format,
                "column `{name}` has numbers of over 15 digits: write `I({name})` if they are measurements, or `hash({name})`"
            ))
        }
        // So many are checked only by their count, as judging each takes far longer than reading it.
        Some(word) if spellings.len() > limits::CLASSES => {
            match 2 * others().map(|it| it.count).sum::<usize>() <= rows {
                true => Err(refusal(word)),
                false => Ok(()),
            }
        }
        Some(word)
            if spellings
                .iter()
                .all(|it| notation.any_number(it.text.as_bytes()).is_some()) =>
        {
            Err(refusal(word))
        }
        _ => column.check_words(rows, 0, false, notation),
    }
}

/// The words that are left once each level has one spelling, unless they are too many to be levels.
fn merged(
    column: &Column,
    codes: &mut [u32],
    matching: &Matching<'_>,
) -> Result<Option<Vec<String>>> {
    if column.spellings.len() > limits::CLASSES && matching.merge != Some(true) {
        return Ok(None);
    }
    let names = matching
        .names(&Vec::from_iter(&column.spellings))
        .map_err(|(error, place)| column.at(error, place))?;
    let (mut places, mut words) = (HashMap::new(), Vec::new());
    let mut place = |name: &&str| {
        *places.entry(name.to_string()).or_insert_with(|| {
            words.push(name.to_string());
            words.len() as u32 - 1
        })
    };
    let renumbered = Vec::from_iter(names.iter().map(&mut place));
    if words.len() < names.len() {
        codes
            .iter_mut()
            .filter(|code| **code != GAP)
            .for_each(|code| *code = renumbered[*code as usize]);
    }
    Ok(Some(words))
}
