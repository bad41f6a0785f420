//! Standard output, which has the data, and standard error, which has everything else.

use std::error::Error as _;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use logitron::{Error, Result};
use serde::Serialize;

pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout());
    write(&mut out)?;
    Ok(out.flush()?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(|out| {
        write_json(out, value)?;
        Ok(writeln!(out)?)
    })
}

pub fn write_json<W: Write + ?Sized>(
    out: &mut W,
    value: &(impl Serialize + ?Sized),
) -> io::Result<()> {
    Ok(serde_json::to_writer(out, value)?)
}

/// Writes a line to standard error. A job goes on if that is closed.
pub fn note(message: impl Display) {
    _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Whether the reader of the output has seen enough, as `head` does.
pub fn is_closed_pipe(error: &Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.any(|cause| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
    })
}

/// A user's text as it can stand on one line of a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Rows of cells in aligned columns: the first to the left, and the others to the right.
pub fn write_columns(out: &mut dyn Write, rows: &[Vec<String>]) -> Result<()> {
    /// A longer cell pushes only its own row aside.
    const WIDEST: usize = 60;
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
            .min(WIDEST)
    };
    let widths = Vec::from_iter((0..rows.first().map_or(0, Vec::len)).map(width));
    for row in rows {
        for (column, (cell, &width)) in row
            .iter()
            .map(|cell| printable(cell))
            .zip(&widths)
            .enumerate()
        {
            match column {
                0 => write!(out, "{cell:width$}")?,
                _ => write!(out, "  {cell:>width$}")?,
            }
        }
        writeln!(out)?;
    }
    Ok(())
}
