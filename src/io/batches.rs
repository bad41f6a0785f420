//! Reading a table that is in memory column by column, in pieces on all threads.

use std::ops::Range;

use super::TableReader;
use super::builder::{Column, Declared};
use super::layout::Layout;
use super::levels::Place;
use super::notation::Notation;
use super::records::{Record, Records};
use super::schema::Schema;
use super::width::Width;
use crate::inputs::INEXACT;
use crate::kernel::{check_memory, parallel, zeros};
use crate::outcomes::{Result, ensure, limits};

/// Each piece finds its words anew, so there are few of them, and none is short.
const PIECE_BYTES: usize = 1 << 20;
const MOST_PIECES: usize = 16;

/// Some whole lines of a table.
pub(super) struct Piece {
    bytes: Range<usize>,
    lines_before: u64,
    /// The most rows that it can have.
    room: usize,
}

/// What the pieces had.
pub(super) struct Gathered {
    /// The cells of each column of numbers, where NaN is a gap; and the spellings of each column of words.
    pub numbers: Vec<Vec<f64>>,
    pub spellings: Vec<Vec<u32>>,
    pub pieces: Vec<Found>,
}

/// What one piece had beside its cells. Its spellings and rows are counted from its own start.
pub(super) struct Found {
    pub rows: usize,
    /// The columns of numbers, and those of words.
    pub numbers: Vec<Column>,
    pub words: Vec<Column>,
    /// The positions of those columns of numbers that had something else.
    pub misjudged: Vec<usize>,
}

/// A table, and which of its columns are read as words.
pub(super) struct Source<'a> {
    pub bytes: &'a [u8],
    pub reader: &'a TableReader,
    pub layout: &'a Layout,
    pub schema: &'a Schema,
    /// For each position.
    pub is_text: Vec<bool>,
}

impl Source<'_> {
    /// The first `head` bytes hold the titles and the header.
    pub fn gather(&self, head: usize) -> Result<Gathered> {
        let is_serial =
            self.reader.skip_last.is_some_and(|rows| rows > 0) || self.layout.has_row_names;
        let count = if is_serial {
            1
        } else {
            (self.bytes.len() / PIECE_BYTES).clamp(1, MOST_PIECES)
        };
        // A cut within quotes leaves them open. One piece has no such cut, and counts the rows for its errors.
        let in_pieces = (count > 1)
            .then(|| self.read(&self.cut(count, head)).ok())
            .flatten();
        in_pieces.map_or_else(|| self.read(&self.cut(1, head)), Ok)
    }

    fn cut(&self, count: usize, head: usize) -> Vec<Piece> {
        let bytes = self.bytes;
        let line_end = |from: usize| {
            memchr::memchr(b'\n', &bytes[from..]).map_or(bytes.len(), |at| from + at + 1)
        };
        let ends =
            Vec::from_iter((1..=count).map(|n| line_end((bytes.len() / count * n).max(head))));
        let span = |n: usize| {
            n.checked_sub(1).map_or(0, |n| ends[n])..if n + 1 == count {
                bytes.len()
            } else {
                ends[n]
            }
        };
        let lines = parallel::map(count, PIECE_BYTES, &|n| {
            let own = &bytes[span(n)];
            let returns =
                memchr::memchr_iter(b'\r', own).filter(|at| own.get(at + 1) != Some(&b'\n'));
            memchr::memchr_iter(b'\n', own).count() + returns.count()
        });
        let least_row = if self.reader.fill_short_rows {
            1
        } else {
            self.schema.features.len().max(1)
        };
        let piece = |n: usize| Piece {
            bytes: span(n),
            lines_before: lines[..n].iter().sum::<usize>() as u64,
            // An exact count spares moving the later pieces' cells.
            room: (lines[n] + usize::from(n + 1 == count))
                .saturating_sub(if n == 0 { self.layout.skipped } else { 0 })
                .min(span(n).len() / least_row + 1),
        };
        (0..count).map(piece).collect()
    }

    fn columns(&self, as_text: bool) -> impl Iterator<Item = Column> {
        let own = self
            .schema
            .features
            .iter()
            .filter(move |column| self.is_text[column.position] == as_text);
        own.map(|column| {
            Column::new(
                column.name.clone(),
                column.position,
                column.declared.clone(),
            )
        })
    }

    fn read(&self, pieces: &[Piece]) -> Result<Gathered> {
        let (room, width) = (
            pieces.iter().map(|piece| piece.room).sum::<usize>(),
            self.schema.features.len(),
        );
        ensure!(
            room.saturating_mul(width) <= limits::SCORES,
            TooLarge,
            "{room} rows of {width} columns are past the limit of {} cells: keep fewer of either",
            limits::SCORES
        );
        check_memory(room * width, "the frame")?;
        let mut numbers = Vec::from_iter(self.columns(false).map(|_| zeros::<f64>(room)));
        let mut spellings = Vec::from_iter(self.columns(true).map(|_| zeros::<u32>(room)));
        let mut tasks = Vec::from_iter(
            shares(&mut numbers, pieces)
                .into_iter()
                .zip(shares(&mut spellings, pieces)),
        );
        let read =
            |indices: Range<usize>, tasks: &mut [(Share<'_, f64>, Share<'_, u32>)]| {
                let tasks = pieces[indices].iter().zip(tasks);
                Vec::from_iter(tasks.map(|(piece, (numbers, spellings))| {
                    self.read_piece(piece, numbers, spellings)
                }))
            };
        let join = |mut first: Vec<_>, second| {
            first.extend(second);
            first
        };
        let found: Vec<Found> =
            parallel::fill_and_reduce(&mut tasks, 1, 2 * pieces.len(), &read, join)
                .into_iter()
                .collect::<Result<_>>()?;
        numbers
            .iter_mut()
            .for_each(|cells| close_up(cells, pieces, &found));
        spellings
            .iter_mut()
            .for_each(|cells| close_up(cells, pieces, &found));
        Ok(Gathered {
            numbers,
            spellings,
            pieces: found,
        })
    }

    fn read_piece(
        &self,
        piece: &Piece,
        numbers: &mut [&mut [f64]],
        spellings: &mut [&mut [u32]],
    ) -> Result<Found> {
        let (reader, notation, is_first) =
            (self.reader, &self.schema.notation, piece.bytes.start == 0);
        let mut records = Records::new(
            &self.bytes[piece.bytes.clone()],
            self.layout.delimiter,
            reader.quotation_mark(),
        )
        .after_lines(piece.lines_before);
        records
            .skip(if is_first { self.layout.skipped } else { 0 })?
            .check_closed()?;
        let (mut width, mut is_misjudged) = (
            Width::new(self.layout, self.schema, reader),
            vec![false; numbers.len()],
        );
        let [by_number, by_word] = [false, true].map(|as_text| self.columns(as_text).collect());
        let mut found = Found {
            rows: 0,
            numbers: by_number,
            words: by_word,
            misjudged: Vec::new(),
        };
        let skipped = records.for_each(reader.skip_last.unwrap_or(0), |record| {
            width.check(record, is_first && found.rows == 0, notation)?;
            let place = Place {
                line: record.line,
                row: found.rows,
            };
            ensure!(
                place.row < piece.room,
                Format,
                "line {} has fewer cells than the table has columns",
                place.line
            );
            for ((column, cells), is_misjudged) in found
                .numbers
                .iter_mut()
                .zip(&mut *numbers)
                .zip(&mut is_misjudged)
            {
                match number(column, record, place, notation)? {
                    Some(value) => cells[place.row] = value,
                    None => *is_misjudged = true,
                }
            }
            for (column, cells) in found.words.iter_mut().zip(&mut *spellings) {
                cells[place.row] =
                    column.spell(record.cell(column.position), place, notation) as u32;
            }
            found.rows += 1;
            Ok(())
        })?;
        reader
            .check_skipped(skipped, found.rows > 0)
            .and(width.check_row_names())?;
        let misjudged = found
            .numbers
            .iter()
            .zip(is_misjudged)
            .filter(|(_, is_misjudged)| *is_misjudged);
        Ok(Found {
            misjudged: misjudged.map(|(column, _)| column.position).collect(),
            ..found
        })
    }
}

/// A cell's number, or NaN for a gap. `None` if the column has to be read as words, which keep all their digits.
#[inline(always)]
fn number(
    column: &mut Column,
    record: &Record,
    place: Place,
    notation: &Notation,
) -> Result<Option<f64>> {
    let cell = record.cell(column.position);
    if column.declared == Declared::Nothing {
        return Ok(match column.marks.read(cell, place.line, notation) {
            Some(value) => keeps_digits(value, cell).then_some(value),
            None => notation.is_missing(cell).then_some(f64::NAN),
        });
    }
    if notation.is_missing(cell) {
        return Ok(Some(f64::NAN));
    }
    let amount = column.read(cell, place, notation)?;
    if amount.is_nan() {
        Err(column.at(notation.refusal(cell), place))
    } else {
        Ok(Some(amount))
    }
}

/// Whether a cell is a measurement, or a whole number that its value tells from all others.
#[inline(always)]
pub(super) fn keeps_digits(value: f64, cell: &[u8]) -> bool {
    value.abs() < INEXACT || cell.iter().any(|byte| b".,".contains(byte))
}

/// One piece's part of every column.
type Share<'a, T> = Vec<&'a mut [T]>;

/// For each piece, its share of every column.
fn shares<'a, T>(columns: &'a mut [Vec<T>], pieces: &[Piece]) -> Vec<Share<'a, T>> {
    let mut rests = Vec::from_iter(columns.iter_mut().map(Vec::as_mut_slice));
    let share = |piece: &Piece| {
        rests
            .iter_mut()
            .filter_map(|rest| rest.split_off_mut(..piece.room))
            .collect()
    };
    pieces.iter().map(share).collect()
}

/// Removes the room that the pieces have not used.
fn close_up<T: Copy>(cells: &mut Vec<T>, pieces: &[Piece], found: &[Found]) {
    let (mut from, mut to) = (0, 0);
    for (piece, found) in pieces.iter().zip(found) {
        if from > to {
            cells.copy_within(from..from + found.rows, to);
        }
        (from, to) = (from + piece.room, to + found.rows);
    }
    cells.truncate(to);
}
