//! How one table writes its numbers and its missing values.

use super::cell::{is_missing, quoted, text};
use super::formatted::is_formatted;
use crate::kernel::{number, sort_by_key};
use crate::outcomes::{Error, Result, fail};

/// What the options and the coding say about a table's cells.
#[derive(Clone, Debug)]
pub(crate) struct Notation {
    /// `None` leaves it to the cells.
    pub decimal_comma: Option<bool>,
    pub thousands: Option<char>,
    /// The words that stand for a missing value, in place of the usual ones.
    pub missing: Option<Vec<String>>,
    /// Those of them that are numbers, such as −999.
    pub sentinels: Vec<f64>,
}

impl Notation {
    pub fn new(
        decimal_comma: Option<bool>,
        thousands: Option<char>,
        missing: Option<Vec<String>>,
    ) -> Self {
        let sentinels = missing
            .iter()
            .flatten()
            .filter_map(|word| number(word.as_bytes(), false))
            .collect();
        // Whichever of the two marks groups the digits, the other marks the decimals.
        let implied = thousands
            .filter(|mark| ".,".contains(*mark))
            .map(|mark| mark == '.');
        Self {
            decimal_comma: decimal_comma.or(implied),
            thousands,
            missing,
            sentinels,
        }
    }

    #[inline]
    fn number(&self, cell: &[u8], comma: bool) -> Option<f64> {
        number(cell, comma).or_else(|| number(ungrouped(cell, self.thousands?)?.as_bytes(), comma))
    }

    /// The cell as a number, if it is a finite one that does not stand for a missing value.
    #[inline]
    pub fn value(&self, cell: &[u8], comma: bool) -> Option<f64> {
        self.number(cell, comma)
            .filter(|&value| self.is_usable(value))
    }

    #[inline(always)]
    fn is_usable(&self, value: f64) -> bool {
        value.is_finite() && !self.is_sentinel(value)
    }

    #[inline(always)]
    pub fn is_sentinel(&self, value: f64) -> bool {
        !self.sentinels.is_empty() && self.sentinels.contains(&value)
    }

    /// The cell as any number, with either decimal mark.
    pub fn any_number(&self, cell: &[u8]) -> Option<f64> {
        let comma = self.decimal_comma.unwrap_or(false);
        self.number(cell, comma).or_else(|| number(cell, !comma))
    }

    pub fn is_missing(&self, cell: &[u8]) -> bool {
        let Some(words) = &self.missing else {
            return is_missing(cell);
        };
        cell.is_empty()
            || words
                .iter()
                .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
            || !self.sentinels.is_empty()
                && self
                    .any_number(cell)
                    .is_some_and(|value| self.is_sentinel(value))
    }

    /// Says why a cell has no [`value`](Self::value).
    #[cold]
    pub fn refusal(&self, cell: &[u8]) -> Error {
        let shown = quoted(cell);
        let is_grouped = |mark| {
            ungrouped(cell, mark)
                .is_some_and(|plain| number(plain.as_bytes(), mark == '.').is_some())
        };
        match (
            text(cell),
            self.any_number(cell),
            ",.' ".chars().find(|&mark| is_grouped(mark)),
        ) {
            (Err(error), ..) => error,
            _ if cell.is_empty() => fail!(
                InvalidValue,
                "the value is missing. Fill it in, or set `drop_incomplete`"
            ),
            _ if self.is_missing(cell) => fail!(
                InvalidValue,
                "the value is missing ({shown}). Fill it in, set `drop_incomplete`, or if it is a proper value, set `missing`"
            ),
            (_, Some(value), _) if !value.is_finite() => fail!(
                InvalidValue,
                "{shown} reads as {value}, which is not a usable value: correct it, or list it in `missing`"
            ),
            (.., Some(mark)) => fail!(
                Format,
                "{shown} groups its digits: set `thousands` to \"{mark}\""
            ),
            (_, Some(_), _) => fail!(
                Format,
                "{shown} has another decimal mark than the rest: correct it, or check `decimal_comma` and `thousands`"
            ),
            (Ok(text), ..) if is_formatted(&text) => fail!(
                Format,
                "{shown} is a date or a formatted number. Save it as a plain number, or list the column in `amounts` if it holds prices or percentages, or in `categorical`. A formula can read a date, given its format"
            ),
            _ => fail!(
                Format,
                "{shown} is not a number, unlike others in the column: correct it, list it in `missing`, or list the column in `categorical`"
            ),
        }
    }
}

/// The cell without the marks between its groups of digits, if those are of three, or in India of two before the last.
fn ungrouped(cell: &[u8], mark: char) -> Option<String> {
    let text = std::str::from_utf8(cell).ok()?;
    let is_mark =
        |c: char| c == mark || (mark == ' ' && c.is_whitespace()) || (mark == '\'' && c == '’');
    let size = text.trim_start_matches(['-', '+', '−']);
    let (whole, rest) = size.split_at(
        size.find(|c: char| !c.is_ascii_digit() && !is_mark(c))
            .unwrap_or(size.len()),
    );
    let groups: Vec<usize> = whole.split(is_mark).map(str::len).collect();
    let is_grouped = matches!(groups[..], [1..=3, ref inner @ .., 3] if inner.iter().all(|size| (2..=3).contains(size)));
    (is_grouped && !whole.starts_with('0') && !rest.contains(is_mark))
        .then(|| text.replace(is_mark, ""))
}

/// The decimal marks that some cells have had: the point, and then the comma.
#[derive(Clone, Default)]
pub(super) struct Marks([Option<Box<Sighting>>; 2]);

/// The first cell with a mark, or the first in which it is sure to mark decimals.
#[derive(Clone)]
struct Sighting {
    line: u64,
    cell: String,
    sure: bool,
}

const MARKS: [u8; 2] = *b".,";

impl Marks {
    /// Reads a number with whichever decimal mark it has, and notes that mark.
    #[inline(always)]
    pub fn read(&mut self, cell: &[u8], line: u64, notation: &Notation) -> Option<f64> {
        let likely = notation.decimal_comma.unwrap_or(self.has(true));
        match number(cell, likely) {
            Some(value) if notation.is_usable(value) && !self.is_news(cell, likely) => Some(value),
            _ => self.read_unusual(cell, likely, line, notation),
        }
    }

    #[inline(never)]
    fn read_unusual(
        &mut self,
        cell: &[u8],
        likely: bool,
        line: u64,
        notation: &Notation,
    ) -> Option<f64> {
        let (value, comma) = match notation.value(cell, likely) {
            Some(value) => (value, likely),
            None if notation.decimal_comma.is_none() => (notation.value(cell, !likely)?, !likely),
            None => return None,
        };
        if self.is_news(cell, comma) {
            self.note(cell, comma, line, notation);
        }
        Some(value)
    }

    /// Notes the mark of a cell whose value is not needed.
    pub fn glance(&mut self, cell: &[u8], line: u64, notation: &Notation) {
        if self.is_news(cell, false) || self.is_news(cell, true) {
            self.read(cell, line, notation);
        }
    }

    pub fn has(&self, comma: bool) -> bool {
        self.0[usize::from(comma)].is_some()
    }

    #[inline]
    pub fn is_sure(&self, comma: bool) -> bool {
        self.0[usize::from(comma)]
            .as_ref()
            .is_some_and(|seen| seen.sure)
    }

    #[inline]
    fn is_news(&self, cell: &[u8], comma: bool) -> bool {
        cell.len() > 1
            && !self.is_sure(comma)
            && cell.iter().any(|&byte| byte == MARKS[usize::from(comma)])
    }

    fn note(&mut self, cell: &[u8], comma: bool, line: u64, notation: &Notation) {
        let sure = notation.thousands.is_some()
            || ungrouped(cell, MARKS[usize::from(comma)].into()).is_none();
        if sure || !self.has(comma) {
            self.0[usize::from(comma)] = Some(Box::new(Sighting {
                line,
                cell: quoted(cell),
                sure,
            }));
        }
    }

    /// Takes in the marks of the cells that follow these.
    pub fn extend(&mut self, later: &Self) {
        for (own, later) in self.0.iter_mut().zip(&later.0) {
            if own
                .as_ref()
                .is_none_or(|own| !own.sure && later.as_ref().is_some_and(|later| later.sure))
            {
                own.clone_from(later);
            }
        }
    }

    /// Whether the mark is a comma, if these cells show one mark for sure.
    pub fn verdict(&self) -> Option<bool> {
        (self.is_sure(true) != self.is_sure(false)).then(|| self.is_sure(true))
    }
}

/// Whether the named columns of numbers have decimal commas, unless they have no mark at all. Where each of their marks
/// could group thousands, `presumed` has to agree.
pub(super) fn decimal_comma(
    columns: &[(&str, &Marks)],
    presumed: Option<bool>,
) -> Result<Option<bool>> {
    let best = |comma: bool| {
        let seen = columns
            .iter()
            .filter_map(|(name, marks)| Some((name, marks.0[usize::from(comma)].as_deref()?)));
        seen.min_by_key(|(_, seen)| (!seen.sure, seen.line))
            .map(|(name, seen)| (comma, name, seen))
    };
    let mut found: Vec<_> = [false, true].into_iter().filter_map(best).collect();
    sort_by_key(&mut found, |(.., seen)| (!seen.sure, seen.line));
    let Some(&(comma, name, Sighting { line, cell, sure })) = found.last() else {
        return Ok(None);
    };
    let mark = char::from(MARKS[usize::from(comma)]);
    let error = match found[..] {
        [(.., other), _] => fail!(
            Format,
            "{cell} has another decimal mark than {} on line {}: {}",
            other.cell,
            other.line,
            if *sure {
                "correct one, or list its column in `categorical`, since `decimal_comma` holds for the whole table"
                    .to_owned()
            } else {
                format!("if it groups digits, set `thousands` to \"{mark}\"")
            }
        ),
        _ if *sure || presumed == Some(comma) => return Ok(Some(comma)),
        _ => fail!(
            Format,
            "in {cell}, the `{mark}` could mark decimals or thousands. Set `decimal_comma` to {comma}, or `thousands` to \"{mark}\""
        ),
    };
    Err(error.within(format_args!("line {line}, column `{name}`")))
}
