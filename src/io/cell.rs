//! What one cell of text can be.

use unicode_normalization::UnicodeNormalization;

use crate::base::{Error, Result, fail};

/// The cell as a number. NaN and the infinities count, so that they can be refused by name.
#[inline]
pub(super) fn number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    match short_number(cell, if decimal_comma { b',' } else { b'.' }) {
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
pub(super) fn is_missing(cell: &[u8]) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?", "."].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// How one table writes its numbers and its missing values.
pub(super) struct Notation {
    pub decimal_comma: bool,
    /// The words that stand for a missing value, in place of the usual ones.
    pub missing: Option<Vec<String>>,
    /// Those of them that are numbers, such as −999.
    sentinels: Vec<f64>,
}

impl Notation {
    pub fn new(decimal_comma: bool, missing: Option<Vec<String>>) -> Self {
        let sentinels = missing.iter().flatten().filter_map(|word| number(word.as_bytes(), false)).collect();
        Self { decimal_comma, missing, sentinels }
    }

    /// The cell as a number, if it is a finite one that does not stand for a missing value.
    #[inline]
    pub fn value(&self, cell: &[u8]) -> Option<f64> {
        // A long number has too many digits for the short way.
        let value =
            if cell.len() < 17 { number(cell, self.decimal_comma) } else { any_number(cell, self.decimal_comma) };
        value.filter(|value| value.is_finite() && self.sentinels.iter().all(|sentinel| sentinel != value))
    }

    pub fn is_missing(&self, cell: &[u8]) -> bool {
        let Some(words) = &self.missing else { return is_missing(cell) };
        cell.is_empty()
            || words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
            || number(cell, self.decimal_comma).is_some_and(|value| self.sentinels.contains(&value))
    }

    /// Says why a cell has no [`value`](Self::value).
    #[cold]
    pub fn refusal(&self, cell: &[u8]) -> Error {
        let shown = quoted(cell);
        match (text(cell), number(cell, self.decimal_comma)) {
            (Err(error), _) => error,
            _ if cell.is_empty() => fail!(InvalidValue, "the value is missing. Fill it in, or set `drop_incomplete`"),
            _ if self.is_missing(cell) => fail!(
                InvalidValue,
                "the value is missing ({shown}). Fill it in, set `drop_incomplete`, or if it is a proper value, set `missing`"
            ),
            (_, Some(value)) => fail!(
                InvalidValue,
                "{shown} reads as {value}, which is not a usable value: correct it, or list it in `missing`"
            ),
            _ if number(cell, !self.decimal_comma).is_some() => {
                fail!(
                    Format,
                    "{shown} groups thousands, or has another decimal mark than the rest: save it as a plain number, or set `decimal_comma`"
                )
            }
            _ if is_dressed_number(cell) => fail!(
                Format,
                "{shown} is a date or a formatted number. Save it as a plain number, or list the column in `categorical`"
            ),
            _ => fail!(
                Format,
                "{shown} is not a number, unlike others in the column: correct it, list it in `missing`, or list the column in `categorical`"
            ),
        }
    }
}

/// Whether the cell is a number or a date in a dress that this reader does not take off: `1,234.5`, `12%`, `$3`, `1/2/2024`.
pub(super) fn is_dressed_number(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let is_dress = |c: char| c.is_whitespace() || "$€£¥%()'’,.+−/:".contains(c);
    let dashes = text.trim_start_matches(['-', '$', '€', '£', '¥']).matches('-').count();
    // One dash makes a range, such as the age band 18-24, which is a proper level.
    let band = dashes == 1 && !text.ends_with('-') || text.ends_with('+');
    !band
        && text.chars().any(|c| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || c == '-' || is_dress(c))
}

/// The cell as text, in one spelling for all that look the same: accents are composed, every space is plain, and there
/// is nothing invisible inside it or blank at its ends.
pub(super) fn text(cell: &[u8]) -> Result<String> {
    let text = std::str::from_utf8(cell).ok().filter(|text| !text.contains('\0')).ok_or_else(not_text)?;
    let visible = text.chars().filter(|c| !"\u{200b}\u{200e}\u{200f}\u{2060}\u{feff}".contains(*c));
    let plain: String = visible.map(|c| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c }).nfc().collect();
    Ok(plain.trim().to_owned())
}

/// What is left of a word without its letter case, the width of its letters, its spacing and a final point.
pub(super) fn fold(word: &str) -> String {
    let lower = word.nfkc().collect::<String>().to_lowercase();
    lower.trim_end().trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn not_text() -> Error {
    fail!(Format, "this is not UTF-8 text, or has a NUL byte. Save the file in the UTF-8 encoding, and uncompressed")
}

/// The start of a cell, safe to show in a message.
pub(super) fn quoted(cell: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&cell[..cell.len().min(160)]).chars().take(40).collect();
    format!("{shown:?}")
}
