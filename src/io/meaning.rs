//! Whether a column's words are what they seem: levels, and not measurements, dates or identifiers.

use super::cell::quoted;
use super::formatted::{Amount, is_formatted};
use super::levels::Spelling;
use super::notation::Notation;
use crate::inputs::INEXACT;
use crate::kernel::sort_by;
use crate::outcomes::{Error, Result, fail, limits};

/// More levels than this, all with one unit, are measurements. Fewer may be choices, such as loans of 36 or 60 months.
const FEW_LEVELS: usize = 8;

/// A column's spellings, without those of missing values.
pub(super) struct Words<'a> {
    pub column: &'a str,
    pub spellings: Vec<&'a Spelling>,
    pub notation: &'a Notation,
}

impl<'a> Words<'a> {
    pub fn new(column: &'a str, spellings: &'a [Spelling], notation: &'a Notation) -> Self {
        let is_present = |spelling: &&Spelling| !notation.is_missing(spelling.text.as_bytes());
        Self {
            column,
            spellings: spellings.iter().filter(is_present).collect(),
            notation,
        }
    }

    /// The number that a spelling is, by the table's decimal mark or else by either.
    pub fn value(&self, spelling: &Spelling) -> Option<f64> {
        let with_mark = |comma: bool| self.notation.value(spelling.text.as_bytes(), comma);
        match self.notation.decimal_comma {
            Some(comma) => with_mark(comma),
            None => with_mark(false).or_else(|| with_mark(true)),
        }
    }

    fn refusal(&self, spelling: &Spelling) -> Error {
        spelling
            .first
            .blame(self.column, self.notation.refusal(spelling.text.as_bytes()))
    }

    /// Fails if they are more likely measurements than the levels of a feature.
    pub fn check_feature(&self) -> Result<()> {
        let name = self.column;
        let others = Vec::from_iter(
            self.spellings
                .iter()
                .copied()
                .filter(|spelling| self.value(spelling).is_none()),
        );
        let Some(&first) = others.first() else {
            let is_long = |spelling: &&Spelling| {
                self.value(spelling)
                    .is_some_and(|value| value.abs() >= INEXACT)
            };
            return Err(if self.spellings.iter().any(is_long) {
                fail!(
                    Format,
                    "column `{name}` has numbers of over 15 digits: write `I({name})` if they are measurements, or `hash({name})`"
                )
            } else {
                fail!(
                    Ambiguous,
                    "column `{name}` is text with numbers in it: write `I({name})` for numbers, or `factor({name})` for levels. After `.`, also write `- {name}`"
                )
            });
        };
        // So many are judged by their counts, as a close look at each takes far longer than reading it.
        if self.spellings.len() > limits::CLASSES {
            let are_levels = self.are_most(&others) && !is_formatted(&first.text);
            return if are_levels {
                Ok(())
            } else {
                Err(self.refusal(first))
            };
        }
        // A date or a price would become an indicator for each value.
        let is_word =
            |spelling: &&Spelling| !self.is_figure(spelling) && !is_formatted(&spelling.text);
        if !self.are_most(&Vec::from_iter(others.iter().copied().filter(is_word))) {
            return Err(self.refusal(first));
        }
        if have_one_unit(&self.spellings) {
            let shown = quoted(first.text.as_bytes());
            let error = fail!(
                Format,
                "{shown} is among numbers with a unit: list the column in `amounts`, or in `categorical`"
            );
            return Err(first.first.blame(name, error));
        }
        Ok(())
    }

    /// Fails if they are numbers but for a few. A date or a price can be a class.
    pub fn check_labels(&self) -> Result<()> {
        let all = self.spellings.iter().copied();
        let words = Vec::from_iter(all.clone().filter(|spelling| !self.is_figure(spelling)));
        let has_no_value = |spelling: &&Spelling| {
            let marks = [false, true];
            marks.iter().all(|&comma| {
                self.notation
                    .value(spelling.text.as_bytes(), comma)
                    .is_none()
            })
        };
        match all.clone().find(has_no_value) {
            Some(odd) if !self.are_most(&words) => Err(self.refusal(odd)),
            _ => Ok(()),
        }
    }

    fn is_figure(&self, spelling: &Spelling) -> bool {
        self.notation.any_number(spelling.text.as_bytes()).is_some()
    }

    /// Whether `some` of them are most of the cells, and at least half of the distinct ones.
    fn are_most(&self, some: &[&Spelling]) -> bool {
        let cells = |spellings: &[&Spelling]| {
            spellings
                .iter()
                .map(|spelling| spelling.count)
                .sum::<usize>()
        };
        2 * cells(some) > cells(&self.spellings) && 2 * some.len() >= self.spellings.len()
    }
}

/// Whether most spellings, and many, are a number before the same unit. After a word a number is a code, and so it is
/// in `4th` or `10A`.
fn have_one_unit(spellings: &[&Spelling]) -> bool {
    let is_code = |unit: &str| {
        unit == "th" || unit.len() == 1 && unit != unit.to_lowercase() || unit.contains('+')
    };
    let amounts = spellings
        .iter()
        .filter_map(|spelling| Amount::new(&spelling.text));
    let mut units: Vec<String> = amounts
        .filter(|it| !it.has_prefix && !is_code(&it.unit))
        .map(|it| it.unit)
        .collect();
    sort_by(&mut units, Ord::cmp);
    let most = units
        .chunk_by(|a, b| a == b)
        .map(<[String]>::len)
        .max()
        .unwrap_or(0);
    most > FEW_LEVELS && 2 * most > spellings.len()
}

/// Whether some words are too many for `rows` rows to learn from.
pub(crate) fn looks_like_identifier(levels: usize, rows: usize) -> bool {
    levels > FEW_LEVELS && 3 * levels > 2 * rows
}
