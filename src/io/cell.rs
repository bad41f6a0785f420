//! What one cell of text can be.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::base::{Error, Result, fail};

/// The cell as a number. NaN and the infinities count, so that they can be refused by name.
#[inline(always)]
pub(crate) fn number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    // A long number has too many digits for the short way.
    let short = if cell.len() < 17 { short_number(cell, if decimal_comma { b',' } else { b'.' }) } else { None };
    match short {
        Some((value, length)) if length == cell.len() => Some(value),
        _ => any_number(cell, decimal_comma),
    }
}

/// The plain decimal at the start of `text` and its length, unless it has more than 15 digits.
/// Both sides of the division are exact, so the quotient is correctly rounded.
#[inline(always)]
pub(super) fn short_number(text: &[u8], mark: u8) -> Option<(f64, usize)> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let sign = usize::from(text.first() == Some(&b'-'));
    let (whole, point) = digits(text, sign, 0);
    let (all, end, places) = match text.get(point) == Some(&mark) {
        true => Some(digits(text, point + 1, whole)).map(|(all, end)| (all, end, end - point - 1))?,
        false => (whole, point, 0),
    };
    (1..16).contains(&(point - sign + places)).then(|| {
        let size = all as i64 as f64 / POWERS[places];
        (f64::from_bits(size.to_bits() | (sign as u64) << 63), end)
    })
}

/// Appends the digits from `text[at]` on to `value`, and returns where they end. More than 19 wrap around.
#[inline(always)]
pub(super) fn digits(text: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    while let Some(digit @ b'0'..=b'9') = text.get(at) {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        at += 1;
    }
    (value, at)
}

fn any_number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    // Nordic locales write a typeset minus.
    if let Some(size @ [b'0'..=b'9', ..]) = cell.strip_prefix("−".as_bytes()) {
        return any_number(size, decimal_comma).map(|size| -size);
    }
    if !decimal_comma {
        return fast_float2::parse(cell).ok();
    }
    // A point may group thousands here, so it has to fail.
    let swap = |byte: u8| if matches!(byte, b',' | b'.') { byte ^ b',' ^ b'.' } else { byte };
    let mut swapped = [0; 64];
    let swapped = swapped.get_mut(..cell.len())?;
    swapped.iter_mut().zip(cell).for_each(|(to, &byte)| *to = swap(byte));
    fast_float2::parse(swapped).ok()
}

/// Whether the cell is empty, or one of the usual words for a missing value.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?", "."].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// The cell as [`plain`] text.
pub(super) fn text(cell: &[u8]) -> Result<String> {
    let text = std::str::from_utf8(cell).ok().filter(|text| !text.contains('\0')).ok_or_else(|| not_text(cell))?;
    Ok(plain(text).into_owned())
}

/// One spelling for all texts that look the same: accents are composed, every space is plain, and there is nothing
/// invisible inside it or blank at its ends.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.trim().into();
    }
    let visible = text.chars().filter(|&c| !is_invisible(c));
    let plain: String = visible.map(|c| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c }).nfc().collect();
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
            std::str::from_utf8(cell).map_or(cell.trim_ascii(), |text| text.trim_matches(is_blank).as_bytes())
        }
    }
    match (cell.first(), cell.last()) {
        (Some(b'!'..=b'~'), Some(b'!'..=b'~')) => cell,
        _ => trim(cell),
    }
}

/// What is left of a word without its letter case, the width of its letters, its spacing and a final point.
pub(crate) fn fold(word: &str) -> String {
    let lower =
        if word.is_ascii() { word.to_ascii_lowercase() } else { word.nfkc().collect::<String>().to_lowercase() };
    lower.trim_end().trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn not_text(bytes: &[u8]) -> Error {
    if bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        fail!(
            Format,
            "this is binary data, such as Parquet, NumPy's .npy, a workbook, a compressed file or UTF-16: export it as plain UTF-8 text"
        )
    } else {
        fail!(Format, "this is not UTF-8 text: save the file in the UTF-8 encoding")
    }
}

/// The start of a cell, safe to show in a message.
pub(crate) fn quoted(cell: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&cell[..cell.len().min(160)]).chars().take(40).collect();
    format!("{shown:?}")
}
