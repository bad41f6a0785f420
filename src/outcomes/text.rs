//! Laying out text for messages and tables.

use std::borrow::Cow;
use std::fmt::{self, Display};

/// Joins the first few items for a message, and counts the rest.
pub(crate) fn listing(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(6)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A user's text in quotes, for a message.
pub(crate) fn in_quotes(text: &str) -> String {
    readable(format_args!("{text:?}"))
}

/// Text as `{:?}` gives it, but with the marks that Thai, Hindi and other scripts put on their letters as they were written.
pub(crate) fn readable(escaped: impl Display) -> String {
    let mark_at = |text: &str| {
        let (digits, _) = text.strip_prefix(r"\u{")?.split_once('}')?;
        let mark = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
        // After a letter, only what cannot be printed is escaped.
        let is_printable = format!("a{mark}").escape_debug().count() == 2;
        let is_joiner = matches!(mark, '\u{200c}' | '\u{200d}');
        (is_printable || is_joiner).then_some((mark, digits.len() + 4))
    };
    let escaped = escaped.to_string();
    let mut text = String::with_capacity(escaped.len());
    let mut rest = escaped.as_str();
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some((mark, length)) = mark_at(rest) {
            text.push(mark);
            rest = &rest[length..];
        } else {
            let length = if rest.starts_with(r"\\") { 2 } else { 1 };
            text.push_str(&rest[..length]);
            rest = &rest[length..];
        }
    }
    text + rest
}

/// Writes aligned columns: the first to the left, the others to the right. A control character in a cell is escaped.
pub(crate) fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| escape_controls(cell)).collect())
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
    };
    // Formatting cannot pad to more than 65,535 places.
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len))
        .map(|column| width(column).min(200))
        .collect();
    for row in &rows {
        let cells = row
            .iter()
            .zip(&widths)
            .enumerate()
            .map(|(n, (cell, &width))| {
                if n == 0 {
                    format!("{cell:width$}")
                } else {
                    format!("  {cell:>width$}")
                }
            });
        writeln!(f, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}

/// A user's text as it can be printed on one line of a terminal.
pub(crate) fn escape_controls(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    text.chars().map(escape).collect()
}

/// Some text as a cell of a CSV file, in quotes if it needs them.
///
/// An apostrophe keeps a spreadsheet from running it as a formula, and likewise each part that would be a cell of its own where
/// semicolons or tabs are the delimiter. A number needs none.
///
/// ```
/// # #[cfg(feature = "io")]
/// assert_eq!(["Oslo", "a, b", "=1+1", "-1"].map(logitron::io::csv_cell), ["Oslo", "\"a, b\"", "\"'=1+1\"", "-1"]);
/// ```
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let is_formula = |part: &str| {
        let start = part.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '"');
        start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            && !text.parse().is_ok_and(f64::is_finite)
    };
    if !is_formula(text) && !text.bytes().any(|byte| b",;\"\t\n\r".contains(&byte)) {
        return text.into();
    }
    let mut cell = String::from('"');
    for part in text.split_inclusive([';', '\t', '\n', '\r']) {
        cell.extend(is_formula(part).then_some('\''));
        cell.push_str(&part.replace('"', "\"\""));
    }
    (cell + "\"").into()
}
