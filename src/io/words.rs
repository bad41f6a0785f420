//! The distinct words of one column, and the ways in which each has been spelled.

use std::collections::{BTreeMap, HashMap};

use super::cell::{Notation, fold, quoted, text};
use crate::base::{Result, ensure, fail, limits, listing};

/// Words, numbered as they appear.
#[derive(Default)]
pub(super) struct Words {
    pub words: Vec<String>,
    spellings: BTreeMap<Vec<u8>, usize>,
    /// The words that fold to each key.
    alike: HashMap<String, Vec<usize>>,
    /// Whether the words came from a coding, so that no more may be added.
    closed: bool,
}

impl Words {
    pub fn closed(words: &[String]) -> Self {
        let mut closed = Self { closed: true, ..Self::default() };
        for word in words {
            closed.add(word.clone());
        }
        closed
    }

    /// The word's number. `merge` is the reader's `merge_spellings`. The caller adds the place to an error.
    #[inline]
    pub fn number(&mut self, cell: &[u8], notation: &Notation, merge: Option<bool>) -> Result<usize> {
        self.spellings.get(cell).copied().map_or_else(|| self.learn(cell, notation, merge), Ok)
    }

    fn add(&mut self, word: String) -> usize {
        let number = self.words.len();
        self.alike.entry(fold(&word)).or_default().push(number);
        self.spellings.insert(word.clone().into_bytes(), number);
        self.words.push(word);
        number
    }

    fn learn(&mut self, cell: &[u8], notation: &Notation, merge: Option<bool>) -> Result<usize> {
        let word = text(cell)?;
        if notation.is_missing(word.as_bytes()) {
            return Err(notation.refusal(word.as_bytes()));
        }
        let alike = self.alike.get(&fold(&word)).filter(|_| merge != Some(false)).map(Vec::as_slice);
        let number = match (self.spellings.get(word.as_bytes()), alike) {
            (Some(&number), _) => number,
            (None, Some(&[number])) => {
                ensure!(
                    merge.is_some() || self.closed,
                    Format,
                    "{} and {} differ only in letter case, width, spacing or a final point: set `merge_spellings` to say whether they are the same",
                    quoted(cell),
                    quoted(self.words[number].as_bytes())
                );
                number
            }
            _ if self.closed => {
                return Err(fail!(
                    Format,
                    "the level {} was not in the training data, which had {}: recode or drop the row",
                    quoted(cell),
                    listing(&self.words)
                ));
            }
            _ => {
                ensure!(
                    self.words.len() < limits::CLASSES,
                    TooLarge,
                    "it has more than {} distinct words, and looks like an identifier: leave it out with `columns`",
                    limits::CLASSES
                );
                self.add(word)
            }
        };
        self.spellings.insert(cell.to_vec(), number);
        Ok(number)
    }
}
