//! What one cell of text can be.

use crate::base::{Result, fail};

/// The cell as a number. NaN and the infinities count, so that they can be refused by name.
#[inline]
pub(super) fn number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    if let [digit @ b'0'..=b'9'] = cell {
        return Some(f64::from(digit - b'0'));
    }
    if !decimal_comma {
        return fast_float2::parse(cell).ok();
    }
    let mut swapped = [0; 64];
    let swapped = swapped.get_mut(..cell.len())?;
    // A point may group thousands here, so it has to fail.
    swapped.iter_mut().zip(cell).for_each(|(to, &byte)| {
        *to = if byte == b',' {
            b'.'
        } else if byte == b'.' {
            b'?'
        } else {
            byte
        }
    });
    fast_float2::parse(swapped).ok()
}

pub(super) fn is_missing(cell: &[u8]) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?", "."].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether the cell is a number or a date in a dress that this reader does not take off: `1,234.5`, `12%`, `$3`, `1/2/2024`.
pub(super) fn is_dressed_number(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let is_dress = |c: char| c.is_whitespace() || "$€£¥%()'’,.+−/:".contains(c);
    let dashes = text.trim_start_matches(['-', '$', '€', '£', '¥']).matches('-').count();
    // One dash makes a range, such as the age band 18-24, which is a proper level.
    let band = dashes == 1 || text.ends_with('+');
    !band
        && text.chars().any(|c| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || c == '-' || is_dress(c))
}

/// The cell as text, without white space at its ends.
pub(super) fn text(cell: &[u8], line: u64) -> Result<&str> {
    match std::str::from_utf8(cell) {
        Ok(text) if !text.contains('\0') => Ok(text.trim()),
        _ => Err(fail!(
            Format,
            "line {line}: this is not UTF-8 text. Save the file in the UTF-8 encoding, and uncompressed"
        )),
    }
}

/// The start of a cell, safe to show in a message.
pub(super) fn quoted(cell: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&cell[..cell.len().min(160)]).chars().take(40).collect();
    format!("{shown:?}")
}
