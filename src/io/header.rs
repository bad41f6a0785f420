//! Telling a header from a row of data, and reading its names.

use super::TableReader;
use super::cell::{fold, is_missing, text};
use super::distinct::distinct;
use crate::kernel::number;
use crate::outcomes::{Result, ensure};

/// A line's number, and its cells.
pub(super) type Row = (u64, Vec<Vec<u8>>);

pub(super) fn is_word(cell: &[u8]) -> bool {
    !is_number(cell) && !is_missing(cell)
}

pub(super) fn is_number(cell: &[u8]) -> bool {
    number(cell, false).or_else(|| number(cell, true)).is_some()
}

/// Whether pandas or Dask has made a name up, for an index or a column that had none.
pub(crate) fn is_made_up(name: &str) -> bool {
    let of_index = name
        .strip_prefix("__index_level_")
        .and_then(|rest| rest.strip_suffix("__"));
    let place = of_index.or_else(|| name.strip_prefix("Unnamed: "));
    name == "__null_dask_index__" || place.is_some_and(|place| is_number(place.as_bytes()))
}

/// A column's name, unless that is made up. Bytes that are no UTF-8 matter only if it is used.
pub(super) fn heading(cell: &[u8]) -> String {
    text(String::from_utf8_lossy(cell).as_bytes())
        .ok()
        .filter(|name| !is_made_up(name))
        .unwrap_or_default()
}

/// The names in a header, without the `# ` that marks it as a comment. That of `# of rooms` is part of the name.
pub(super) fn headings(cells: &[Vec<u8>]) -> Vec<String> {
    let mut names: Vec<String> = cells.iter().map(|cell| heading(cell)).collect();
    if names.iter().rposition(|name| name.starts_with("# ")) == Some(0)
        && !fold(&names[0]).starts_with("# of ")
    {
        names[0] = names[0][2..].trim_start().to_owned();
    }
    names
}

/// What a heading is found by.
pub(crate) fn heading_key(name: &str) -> String {
    fold(name.strip_prefix('#').unwrap_or(name))
}

pub(super) fn has_header(
    line: u64,
    first: &[Vec<u8>],
    rest: &[Row],
    options: &TableReader,
) -> Result<bool> {
    let label = options.label.as_deref().unwrap_or("label");
    if first
        .iter()
        .any(|cell| is_word(cell) && cell.eq_ignore_ascii_case(label.as_bytes()))
    {
        return Ok(true);
    }
    let below = |j: usize| {
        rest.iter()
            .filter_map(move |(_, cells)| cells.get(j))
            .filter(|cell| !is_missing(cell))
    };
    let words = || (0..first.len()).filter(|&j| is_word(&first[j]));
    let recurs = |j: usize| below(j).any(|cell| *cell == first[j]);
    let numbers = first.iter().filter(|cell| is_number(cell)).count();
    let over_numbers =
        words().any(|j| 2 * below(j).filter(|cell| is_number(cell)).count() > below(j).count());

    // pandas numbers unnamed columns from 0, and people from 1 or by the year.
    let figures: Vec<f64> = first
        .iter()
        .filter_map(|cell| number(cell, false).filter(|_| !cell.contains(&b'.')))
        .collect();
    let counts =
        figures.len() == numbers && figures.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let from_zero = counts && figures.first() == Some(&0.0);

    let header = over_numbers || numbers == 0;
    let doubtful = if over_numbers {
        // A row of data with a stray word has as many numbers, and ends like the rows below.
        numbers >= words().count()
            && first
                .last()
                .is_some_and(|cell| is_number(cell) || recurs(first.len() - 1))
    } else if header {
        words().count() > 0 && 2 * words().filter(|&j| recurs(j)).count() > words().count()
    } else {
        // A word that never comes back among a few repeated ones is no class.
        let lone = |j: usize| !recurs(j) && below(j).count() > 10 * distinct(below(j)).len();
        // A mere `0,1` is a likely row too, unless it is the only one without a decimal point.
        let pointed = |j: usize| below(j).count() > 10 && below(j).all(|cell| cell.contains(&b'.'));
        let numbered = match words().next() {
            None => {
                from_zero
                    && (numbers > 2
                        || numbers == 2 && (first[0].is_empty() || pointed(0) || pointed(1)))
            }
            Some(_) => {
                !words().any(recurs) && (from_zero && numbers >= 2 || counts && numbers >= 3)
            }
        };
        // Any distinct whole numbers stand out above columns that all have decimals.
        let is_whole = |j: &usize| is_number(&first[*j]) && !first[*j].contains(&b'.');
        let above_decimals = distinct(
            (0..first.len())
                .filter(is_whole)
                .filter(|&j| pointed(j))
                .map(|j| &first[j]),
        );
        numbered || above_decimals.len() >= 2 || words().any(lone)
    };
    ensure!(
        !doubtful,
        Format,
        "line {line} could be a header or a row of data: set `header` to say which"
    );
    Ok(header)
}
