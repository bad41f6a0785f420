//! What one cell of text can be.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::outcomes::{Error, Result, fail};

/// Whether the cell is empty, or one of the usual words for a missing value.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?", "."]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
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
#[inline(always)]
pub(super) fn trimmed(cell: &[u8]) -> &[u8] {
    #[inline(never)]
    fn trim(cell: &[u8]) -> &[u8] {
        let is_blank = |c: char| c.is_whitespace() || is_invisible(c);
        if cell.is_ascii() {
            cell.trim_ascii()
        } else {
            std::str::from_utf8(cell).map_or(cell.trim_ascii(), |text| {
                text.trim_matches(is_blank).as_bytes()
            })
        }
    }
    match (cell.first(), cell.last()) {
        (Some(b'!'..=b'~'), Some(b'!'..=b'~')) => cell,
        _ => trim(cell),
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
            "this is binary data, such as Parquet, NumPy's .npy, a workbook, a compressed file or UTF-16: export it as plain UTF-8 text"
        )
    } else {
        fail!(
            Format,
            "this is not UTF-8 text: save the file in the UTF-8 encoding"
        )
    }
}

/// The start of a cell, safe to show in a message.
pub(crate) fn quoted(cell: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&cell[..cell.len().min(160)])
        .chars()
        .take(40)
        .collect();
    format!("{shown:?}")
}
