//! Parquet files: as typed frames for a formula, and as a delimited table for a fit without one.

use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use logitron::{Cell, Error, ErrorKind, Frame, Result};

use crate::args::Reading;
use crate::input::Input;

#[cfg(feature = "parquet")]
fn read_whole(path: &Path) -> Result<Frame> {
    Frame::read_parquet(path)
}

#[cfg(feature = "parquet")]
fn read_batches(path: &Path, visit: &mut dyn FnMut(Frame) -> Result<()>) -> Result<()> {
    Frame::read_parquet_batches(path, visit)
}

#[cfg(not(feature = "parquet"))]
fn read_whole(_: &Path) -> Result<Frame> {
    Err(Error::new(
        ErrorKind::Unsupported,
        "this build reads no Parquet: install it with its default features",
    ))
}

#[cfg(not(feature = "parquet"))]
fn read_batches(path: &Path, _: &mut dyn FnMut(Frame) -> Result<()>) -> Result<()> {
    read_whole(path).map(drop)
}

pub fn read_frame(input: &Input, reading: &Reading) -> Result<Frame> {
    let _bar = input.bar();
    as_flags_say(read_whole(input.path())?, reading)
}

pub fn for_each_frame(
    input: &Input,
    reading: &Reading,
    mut visit: impl FnMut(Frame) -> Result<()>,
) -> Result<()> {
    read_batches(input.path(), &mut |frame| {
        visit(as_flags_say(frame, reading)?)
    })
}

fn as_flags_say(frame: Frame, reading: &Reading) -> Result<Frame> {
    let frame = reading.missing.iter().try_fold(frame, Frame::missing)?;
    reading
        .merge_spellings
        .into_iter()
        .try_fold(frame, Frame::merge_spellings)
}

/// The same frame, in which words such as `NA` are words.
pub fn as_written(frame: &Frame) -> Result<Frame> {
    frame.clone().missing([""])
}

pub fn text_of(cell: &Cell<'_>) -> String {
    if *cell == Cell::Missing {
        String::new()
    } else {
        cell.to_string()
    }
}

/// What a fit or a model does with a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// It is a feature, whose cells decide whether it is one of numbers or of levels.
    Undeclared,
    Declared,
    /// It may be needed. If it is and cannot be read, it is found to be absent.
    Possible,
    /// Only its name is needed.
    Excluded,
}

/// Writes the file out as a delimited table, which has no name. Every flag for tables then means the same for both.
///
/// A table's last rows are dropped if all their cells are empty. A further column `keeps_empty_rows`.
pub fn as_table(
    input: &Input,
    keeps_empty_rows: bool,
    use_of: impl Fn(&str) -> Use,
) -> Result<Input> {
    let filler = keeps_empty_rows.then_some(Cell::from("(row)"));
    let _bar = input.bar();
    let mut out = BufWriter::new(tempfile::tempfile()?);
    let mut header: Option<Vec<String>> = None;
    read_batches(input.path(), &mut |frame| {
        let frame = as_written(&frame)?;
        if header.is_none() {
            let is_kept = |name: &&str| use_of(name) != Use::Possible || frame.column(name).is_ok();
            let names = header.insert(frame.names().filter(is_kept).map(str::to_owned).collect());
            write_row(
                &mut out,
                names
                    .iter()
                    .map(|name| name.as_str().into())
                    .chain(filler.clone()),
            )?;
        }
        let mut columns = Vec::new();
        for name in header.iter().flatten() {
            if use_of(name) == Use::Undeclared {
                check_undeclared(&frame, name)?;
            }
            columns.push(
                (use_of(name) != Use::Excluded)
                    .then(|| frame.column(name))
                    .transpose()?,
            );
        }
        for _ in 0..frame.rows() {
            let cells = columns
                .iter_mut()
                .map(|cells| cells.as_mut().and_then(Iterator::next));
            write_row(
                &mut out,
                cells
                    .map(|cell| cell.unwrap_or(Cell::Missing))
                    .chain(filler.clone()),
            )?;
        }
        Ok(())
    })?;
    let mut file = out.into_inner().map_err(std::io::Error::from)?;
    let size = file.stream_position()?;
    file.rewind()?;
    Ok(Input::of_table(
        format!("{input}, with its names as line 1"),
        file,
        size,
    ))
}

/// As text, a list would pass for a level, and a postcode for a number.
fn check_undeclared(frame: &Frame, name: &str) -> Result<()> {
    let mut cells = frame
        .column(name)?
        .filter(|cell| *cell != Cell::Missing)
        .peekable();
    let (kind, advice) = match cells.peek().cloned() {
        Some(Cell::List(_)) => (
            ErrorKind::Unsupported,
            "holds lists: give a --formula, or leave it out with --exclude",
        ),
        Some(Cell::Text(_)) if cells.all(|cell| cell.to_string().parse::<f64>().is_ok()) => (
            ErrorKind::Ambiguous,
            "is text with numbers in it: list it in --categorical for levels, or in --amounts for numbers",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(kind, format_args!("column `{name}` {advice}")))
}

fn write_row<'a>(out: &mut impl Write, cells: impl Iterator<Item = Cell<'a>>) -> Result<()> {
    for (column, cell) in cells.enumerate() {
        out.write_all(if column > 0 { b"," } else { b"" })?;
        match cell {
            Cell::Number(number) => write!(out, "{number}")?,
            other => write!(out, "\"{}\"", text_of(&other).replace('"', "\"\""))?,
        }
    }
    Ok(writeln!(out)?)
}
