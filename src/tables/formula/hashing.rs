//! The column that a text is hashed to: the low bits of XXH64, with seed 0, of its UTF-8. Saved models depend on it.

use std::fmt::Write as _;

use xxhash_rust::xxh64::xxh64;

use crate::inputs::INEXACT;
use crate::io::truth;
use crate::kernel::number;
use crate::tables::frame::Cell;

/// ASCII's unit separator, which stands between the values of `a:b`.
pub(super) const SEPARATOR: char = '\x1f';

#[inline]
pub(super) fn bucket(text: &str, bits: usize) -> u32 {
    (xxh64(text.as_bytes(), 0) & ((1 << bits) - 1)) as u32
}

/// Appends a cell's text, which for a missing value is empty. Text that is a number counts as that number, since a file of a few rows
/// cannot show that `007` is among words. So does a Boolean, if the hash `reads_booleans`.
#[inline]
pub(super) fn spell(cell: &Cell<'_>, reads_booleans: bool, out: &mut String) {
    let value = cell.as_number().or_else(|| {
        let text = cell.as_text()?.as_bytes();
        number(text, false).or_else(|| truth(text).filter(|_| reads_booleans))
    });
    match value.filter(|value| value.abs() < INEXACT) {
        // A whole number is written several times as quickly.
        Some(value) if value.fract() == 0.0 => _ = write!(out, "{}", value as i64),
        Some(value) => _ = write!(out, "{value}"),
        None => out.push_str(cell.as_text().unwrap_or_default()),
    }
}
