//! One column's cells as they are read. Its type is settled only when all have been seen.

use hashbrown::HashMap;

use super::cell::{quoted, text};
use super::formatted::{Amount, is_currency, is_formatted};
use super::levels::{Place, Spelling};
use super::notation::{Marks, Notation};
use crate::outcomes::{Error, Result, ensure, fail, limits};

/// What the options or the coding say that a column holds.
#[derive(Clone, PartialEq)]
pub(super) enum Declared {
    Nothing,
    Numbers,
    /// Numbers with one unit, which is known once a cell or the coding has had one.
    Amounts(Option<String>),
    /// Levels, which are known if there is a coding.
    Levels(Option<Vec<String>>),
}

pub(super) struct Column {
    pub name: String,
    pub position: usize,
    pub declared: Declared,
    /// The distinct cells that were not kept as numbers, in order of appearance.
    pub spellings: Vec<Spelling>,
    /// Their places: by a [`short_key`], or else by their bytes.
    short: HashMap<(u64, u64, u8), usize>,
    places: HashMap<Vec<u8>, usize>,
    /// Those of them that are whole numbers, and do not count towards the limit.
    exempt: usize,
    pub marks: Marks,
    /// The first amount that had no unit, other than 0.
    bare: Option<Place>,
    /// The sum of the numbers in the rows that were left out.
    pub dropped_sum: f64,
    /// For the first cell that is no text, where that does not end the reading.
    #[cfg(feature = "frames")]
    pub fault: Option<Error>,
}

/// A cell that is no number is stored as a NaN, whose low bits say which of the column's spellings it has.
const WORD: u64 = 0x7ff8 << 48;

/// The spelling that a stored cell stands for, unless it is a number.
#[inline]
pub(super) fn spelling_of(stored: f64) -> Option<usize> {
    stored.is_nan().then(|| stored.to_bits() as u32 as usize)
}

/// A cell of up to 16 bytes as its first and last ones, which may overlap, and its length. These compare far more quickly.
#[inline(always)]
fn short_key(cell: &[u8]) -> Option<(u64, u64, u8)> {
    let [first, last] = match cell.len() {
        8..=16 => [cell.first_chunk()?, cell.last_chunk()?].map(|&bytes| u64::from_le_bytes(bytes)),
        4..8 => {
            [cell.first_chunk()?, cell.last_chunk()?].map(|&bytes| u32::from_le_bytes(bytes).into())
        }
        0..4 => [
            cell.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)),
            0,
        ],
        _ => return None,
    };
    Some((first, last, cell.len() as u8))
}

/// More levels than this, all with one unit, are measurements. Fewer may be choices, such as loans of 36 or 60 months.
const FEW_LEVELS: usize = 8;

impl Column {
    pub fn new(name: String, position: usize, declared: Declared) -> Self {
        let (spellings, short, places, marks) = Default::default();
        Self {
            name,
            position,
            declared,
            spellings,
            short,
            places,
            exempt: 0,
            marks,
            bare: None,
            dropped_sum: 0.0,
            #[cfg(feature = "frames")]
            fault: None,
        }
    }

    /// Forgets the cells so far, whose rows have turned out to be incomplete.
    pub fn restart(&mut self) {
        *self = Self::new(
            std::mem::take(&mut self.name),
            self.position,
            self.declared.clone(),
        );
    }

    /// The cell as it is stored.
    #[inline(always)]
    pub fn read(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<f64> {
        if self.spellings.is_empty()
            && matches!(self.declared, Declared::Nothing | Declared::Numbers)
            && let Some(value) = self.marks.read(cell, place.line, notation)
        {
            return Ok(value);
        }
        self.read_other(cell, place, notation)
            .map_err(|error| self.at(error, place))
    }

    #[inline(never)]
    fn read_other(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<f64> {
        let stored = |spelling: usize| f64::from_bits(WORD | spelling as u64);
        if let Some(spelling) = self.count(cell) {
            return Ok(stored(spelling));
        }
        let value = match self.declared {
            Declared::Levels(_) => None,
            Declared::Amounts(_) if !notation.is_missing(cell) => {
                self.amount(&text(cell)?, place, notation)?
            }
            _ => self.marks.read(cell, place.line, notation),
        };
        value.map_or_else(|| self.add(cell, place, notation).map(stored), Ok)
    }

    /// The spelling of a label. Unless `bounded`, there may be any number of whole numbers, as when a column of
    /// identifiers is named as the label to keep it out of the features.
    pub fn read_label(
        &mut self,
        cell: &[u8],
        place: Place,
        notation: &Notation,
        bounded: bool,
    ) -> Result<usize> {
        if let Some(spelling) = self.count(cell) {
            return Ok(spelling);
        }
        let value = self.marks.read(cell, place.line, notation);
        self.exempt += usize::from(!bounded && value.is_some_and(|value| value.fract() == 0.0));
        ensure!(
            self.spellings.len() + 1 - self.exempt <= limits::CLASSES,
            Classes,
            "the labels in `{}` have more than {} classes, the limit, and look continuous: name the column of classes as the `label`, or bin it",
            self.name,
            limits::CLASSES
        );
        self.add(cell, place, notation)
            .map_err(|error| self.at(error, place))
    }

    /// The spelling of any cell, however many there are. That of a missing one is empty.
    #[cfg(feature = "frames")]
    #[inline]
    pub fn spell(&mut self, cell: &[u8], first: Place, notation: &Notation) -> usize {
        self.count(cell).unwrap_or_else(|| {
            let text = text(cell).unwrap_or_else(|error| {
                self.fault = self.fault.take().or_else(|| Some(self.at(error, first)));
                String::from_utf8_lossy(cell).into_owned()
            });
            self.insert(
                cell,
                if notation.is_missing(text.as_bytes()) {
                    String::new()
                } else {
                    text
                },
                first,
            )
        })
    }

    fn insert(&mut self, cell: &[u8], text: String, first: Place) -> usize {
        match short_key(cell) {
            Some(key) => self.short.insert(key, self.spellings.len()),
            None => self.places.insert(cell.to_vec(), self.spellings.len()),
        };
        self.spellings.push(Spelling {
            text,
            count: 1,
            first,
        });
        self.spellings.len() - 1
    }

    #[inline]
    fn count(&mut self, cell: &[u8]) -> Option<usize> {
        let spelling =
            *short_key(cell).map_or_else(|| self.places.get(cell), |key| self.short.get(&key))?;
        self.spellings[spelling].count += 1;
        Some(spelling)
    }

    fn add(&mut self, cell: &[u8], first: Place, notation: &Notation) -> Result<usize> {
        let text = text(cell)?;
        if notation.is_missing(text.as_bytes()) {
            return Err(notation.refusal(text.as_bytes()));
        }
        if self.spellings.len() + 1 - self.exempt > limits::CLASSES {
            return Err(
                if is_formatted(&text) && !matches!(self.declared, Declared::Levels(_)) {
                    notation.refusal(cell)
                } else {
                    fail!(
                        TooLarge,
                        "it has more than {} distinct words, and looks like an identifier: leave it out with `exclude` or `columns`",
                        limits::CLASSES
                    )
                },
            );
        }
        Ok(self.insert(cell, text, first))
    }

    fn amount(&mut self, text: &str, place: Place, notation: &Notation) -> Result<Option<f64>> {
        // A ledger writes nothing as a dash.
        if text
            .split_once('-')
            .is_some_and(|(before, after)| is_currency([before, after].concat().trim()))
        {
            return Ok(Some(0.0));
        }
        let (Some(amount), Declared::Amounts(unit)) = (Amount::new(text), &mut self.declared)
        else {
            return Ok(None);
        };
        let figure = amount.figure.as_bytes();
        let size = self
            .marks
            .read(figure, place.line, notation)
            .ok_or_else(|| notation.refusal(figure))?;
        if amount.unit.is_empty() {
            self.bare = self.bare.or((size != 0.0).then_some(place));
        } else {
            let unit = unit.get_or_insert_with(|| amount.unit.clone());
            ensure!(
                *unit == amount.unit,
                Format,
                "{} is not in the unit of the other amounts, {unit:?}: convert them to one",
                quoted(text.as_bytes())
            );
        }
        let size = if amount.unit == "%" {
            size / 100.0
        } else {
            size
        };
        Ok(Some(if amount.is_negative { -size } else { size }))
    }

    /// A column of numbers, from its pieces in order. There is at least one.
    #[cfg(feature = "frames")]
    pub fn joined(mut pieces: Vec<Self>) -> Result<Self> {
        let mut whole = pieces.remove(0);
        for piece in pieces {
            if let (Declared::Amounts(unit), Declared::Amounts(Some(later))) =
                (&mut whole.declared, piece.declared)
            {
                let (name, first) = (&whole.name, unit.get_or_insert_with(|| later.clone()));
                ensure!(
                    *first == later,
                    Format,
                    "column `{name}` has amounts in {first:?} and in {later:?}: convert them to one"
                );
            }
            whole.marks.extend(piece.marks);
            whole.bare = whole.bare.or(piece.bare);
        }
        Ok(whole)
    }

    /// The unit of a column of amounts. A price may lack it, but a bare 12 beside `12%` or `5k` could mean two things.
    pub fn unit(&self) -> Result<Option<&str>> {
        let Declared::Amounts(unit) = &self.declared else {
            return Ok(None);
        };
        match (unit.as_deref(), self.bare) {
            (Some(unit), Some(place)) if !unit.is_empty() && !is_currency(unit) => Err(self.at(
                fail!(
                    Format,
                    "this number lacks the unit of the others, {unit:?}: add it"
                ),
                place,
            )),
            (unit, _) => Ok(Some(unit.unwrap_or_default())),
        }
    }

    /// Refuses a column of `rows` cells if it is one of measurements but for some of its spellings: if half of its cells
    /// are figures, or most of its distinct ones. `numbers` is how many distinct numbers were stored as such.
    pub fn check_words(
        &self,
        rows: usize,
        numbers: usize,
        is_label: bool,
        notation: &Notation,
    ) -> Result<()> {
        let is_number =
            |spelling: &&Spelling| notation.any_number(spelling.text.as_bytes()).is_some();
        // A date or a price can be a class, but as a feature it would become an indicator for each value.
        let is_word = |spelling: &&Spelling| {
            !is_number(spelling) && (is_label || !is_formatted(&spelling.text))
        };
        let words: Vec<&Spelling> = self.spellings.iter().filter(is_word).collect();
        let is_text = 2 * words.iter().map(|word| word.count).sum::<usize>() > rows
            && 2 * words.len() >= numbers + self.spellings.len();
        let has_numbers = is_label || matches!(self.declared, Declared::Levels(_));
        let is_faulty = |spelling: &&Spelling| {
            !has_numbers
                || [false, true]
                    .iter()
                    .all(|&comma| notation.value(spelling.text.as_bytes(), comma).is_none())
        };
        match self.spellings.iter().find(is_faulty) {
            Some(Spelling { text, first, .. }) if !is_text => Err(self.at(notation.refusal(text.as_bytes()), *first)),
            Some(Spelling { text, first, .. }) if !is_label && self.has_one_unit() => Err(self.at(
                fail!(
                    Format,
                    "{} is among numbers with a unit: list the column in `amounts`, or in `categorical`",
                    quoted(text.as_bytes())
                ),
                *first,
            )),
            _ => Ok(()),
        }
    }

    /// Whether most spellings, and many, are a number before the same unit. After a word a number is a code, and so it is
    /// in `4th` or `10A`.
    fn has_one_unit(&self) -> bool {
        let is_code = |unit: &str| {
            unit == "th" || unit.len() == 1 && unit != unit.to_lowercase() || unit.contains('+')
        };
        let amounts = self
            .spellings
            .iter()
            .filter_map(|spelling| Amount::new(&spelling.text));
        let mut units: Vec<String> = amounts
            .filter(|it| !it.has_prefix && !is_code(&it.unit))
            .map(|it| it.unit)
            .collect();
        units.sort();
        let most = units
            .chunk_by(|a, b| a == b)
            .map(<[String]>::len)
            .max()
            .unwrap_or(0);
        most > FEW_LEVELS && 2 * most > self.spellings.len()
    }

    /// Puts the place in front of an error.
    pub fn at(&self, error: Error, Place { line, row }: Place) -> Error {
        error
            .within(format_args!("line {line}, column `{}`", self.name))
            .at(Some(row), None)
    }
}

/// Whether some words are too many for `rows` rows to learn from.
pub(crate) fn looks_like_identifier(levels: usize, rows: usize) -> bool {
    levels > FEW_LEVELS && 3 * levels > 2 * rows
}
