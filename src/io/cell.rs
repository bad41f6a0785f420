//! What one cell of text can be.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::outcomes::{Error, Result, fail, in_quotes};

/// The words that stand for a missing value, unless the user lists others.
pub(crate) const MISSING: [&str; 7] = ["na", "n/a", "#n/a", "nan", "null", "?", "."];

/// Whether the cell is empty, or one of those.
#[inline]
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    cell.is_empty()
        || MISSING
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// 1 or 0, for a Boolean's word.
pub(crate) fn truth(cell: &[u8]) -> Option<f64> {
    let words = ["false", "true"];
    let place = words
        .iter()
        .position(|word| cell.eq_ignore_ascii_case(word.as_bytes()))?;
    Some(place as f64)
}

/// The cell as [`plain`] text.
pub(super) fn text(cell: &[u8]) -> Result<String> {
    let text = std::str::from_utf8(cell)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| not_text(cell))?;
    Ok(plain(text).into_owned())
}

/// One spelling for all texts that look the same: accents are composed, every space is plain, and there is nothing
/// invisible inside it or blank at its ends.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.trim().into();
    }
    let visible = text.chars().filter(|&c| !is_invisible(c));
    let plain: String = visible
        .map(|c| {
            if c.is_whitespace() && !c.is_ascii() {
                ' '
            } else {
                c
            }
        })
        .nfc()
        .collect();
    plain.trim().to_owned().into()
}

fn is_invisible(c: char) -> bool {
    "\u{200b}\u{200e}\u{200f}\u{2060}\u{feff}".contains(c)
}

/// The cell without white space or invisible characters at its ends.
#[inline(never)]
pub(super) fn trimmed(cell: &[u8]) -> &[u8] {
    let is_blank = |c: char| c.is_whitespace() || is_invisible(c);
    match std::str::from_utf8(cell) {
        Ok(text) if !cell.is_ascii() => text.trim_matches(is_blank).as_bytes(),
        _ => cell.trim_ascii(),
    }
}

/// What is left of a word without its letter case, the width of its letters, its spacing and a final point.
pub(crate) fn fold(word: &str) -> String {
    let lower = if word.is_ascii() {
        word.to_ascii_lowercase()
    } else {
        word.nfkc().collect::<String>().to_lowercase()
    };
    lower
        .trim_end()
        .trim_end_matches('.')
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

pub(super) fn not_text(bytes: &[u8]) -> Error {
    if bytes
        .iter()
        .any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
    {
        fail!(
            Format,
            "this is binary data, such as Parquet, NumPy's .npy, a workbook or a compressed file: export it as UTF-8 text. UTF-16 needs a byte-order mark or its `encoding`, and gzip a path that ends in .gz"
        )
    } else {
        fail!(
            Format,
            "this is not UTF-8 text: name the file's `encoding`, which from Excel in Western Europe and the Americas is \"windows-1252\", or save it as UTF-8"
        )
    }
}

/// The start of a cell, safe to show in a message.
pub(crate) fn quoted(cell: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&cell[..cell.len().min(160)])
        .chars()
        .take(40)
        .collect();
    in_quotes(&shown)
}
