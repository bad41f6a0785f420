//! A column from cells that come one at a time.

use hashbrown::HashMap;

use super::Cell;
use crate::io::{Faults, GAP, Values, plain};
use crate::kernel::number;
use crate::outcomes::{Error, fail};

/// It holds numbers until the first word, and words from then on.
#[derive(Default)]
pub(super) struct Builder {
    numbers: Vec<f64>,
    codes: Vec<u32>,
    places: HashMap<String, u32>,
    /// Whether a number is among the words.
    is_mixed: bool,
    /// Why the column cannot be used.
    pub fault: Option<Error>,
}

impl Builder {
    pub fn len(&self) -> usize {
        self.numbers.len() + self.codes.len()
    }

    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Text(text) => self.push_word(&plain(&text)),
            Cell::Number(number) if !number.is_nan() && !self.places.is_empty() => {
                self.push_among_words(number)
            }
            _ if self.places.is_empty() => self.numbers.push(cell.as_number().unwrap_or(f64::NAN)),
            _ => self.codes.push(GAP),
        }
    }

    fn push_word(&mut self, word: &str) {
        if word.is_empty() {
            return self.push(Cell::Missing);
        }
        for number in std::mem::take(&mut self.numbers) {
            if number.is_nan() {
                self.codes.push(GAP)
            } else {
                self.push_among_words(number)
            }
        }
        let next = self.places.len() as u32;
        self.codes
            .push(*self.places.entry_ref(word).or_insert(next));
    }

    fn push_among_words(&mut self, number: f64) {
        self.is_mixed = true;
        self.push_word(&Cell::Number(number).to_string());
    }

    /// Adds gaps up to some number of rows.
    pub fn pad(&mut self, rows: usize) {
        (self.len()..rows).for_each(|_| self.push(Cell::Missing));
    }

    pub fn finish(self, name: &str) -> (Values, Faults) {
        let mut faults = Faults {
            in_any_way: self.fault,
            ..Faults::default()
        };
        if self.places.is_empty() {
            return (Values::Numbers(self.numbers.into()), faults);
        }
        let mut words = vec![String::new(); self.places.len()];
        self.places
            .into_iter()
            .for_each(|(word, place)| words[place as usize] = word);
        let figures = words
            .iter()
            .filter(|word| number(word.as_bytes(), false).is_some())
            .count();
        if self.is_mixed || 2 * figures > words.len() {
            faults.as_it_is = Some(fail!(
                Format,
                "column `{name}` is text with numbers in it: write `I({name})` for numbers, or `factor({name})` for levels"
            ));
        }
        (
            Values::Words {
                codes: self.codes.into(),
                words: words.into(),
            },
            faults,
        )
    }
}
