//! What a row's features no longer show: its levels, its hashed words, and what was guessed for it.

use std::fmt;

use super::basis::{Basis, text_of};
use super::call::Call;
use super::encoder::{Encoder, Scratch};
use super::layout::Space;
use super::rows::{Rows, shown};
use crate::outcomes::readable;
use crate::tables::frame::Cell;

/// Something that a model has had to make up for a row, as its formula allowed. It prints as a sentence.
///
/// The example of [`Prediction::guesses`](crate::Prediction::guesses) shows it in use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Guess {
    /// A level that has no coefficient of its own was scored as the average, or as the pooled ones. A new group of a random
    /// effect was scored at the mean.
    Unseen {
        /// The column.
        variable: String,
        /// The row's level.
        level: String,
    },
    /// A missing value was filled in.
    Filled {
        /// The column.
        variable: String,
    },
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unseen { variable, level } => {
                write!(
                    f,
                    "`{}` has the unseen level {}",
                    readable(variable.escape_debug()),
                    shown(&level.as_str().into())
                )
            }
            Self::Filled { variable } => write!(
                f,
                "`{}` is missing, and was filled in",
                readable(variable.escape_debug())
            ),
        }
    }
}

#[derive(Clone)]
pub(crate) struct RowDetails {
    /// For each atom, its level if it has levels.
    levels: Vec<u32>,
    /// The text of each atom of hashed words.
    texts: Vec<(usize, String)>,
    pub guesses: Vec<Guess>,
}

impl Encoder {
    /// Of the row that was last encoded with this `scratch`.
    pub fn details(&self, rows: &Rows<'_>, row: usize, scratch: &Scratch) -> RowDetails {
        let levels = Vec::from_iter((0..self.bases.len()).map(|atom| scratch.first_column(atom)));
        let name = |variable: usize| self.plan.variables[variable].clone();
        let mut guesses = Vec::from_iter(self.filled(rows, row).map(|variable| Guess::Filled {
            variable: name(variable),
        }));
        let mut texts = Vec::new();
        for (atom, basis) in self.bases.iter().enumerate() {
            match (&self.plan.atoms[atom].call, basis) {
                (call, Basis::Levels(known)) if levels[atom] as usize >= known.names.len() => {
                    let cell = self.factor_cell(atom, rows, row).unwrap_or(Cell::Missing);
                    let variable = match *call {
                        Call::Factor { variable, .. } => name(variable),
                        _ => self.plan.label(atom).to_owned(),
                    };
                    let guess = Guess::Unseen {
                        variable,
                        level: cell.to_string(),
                    };
                    if cell != Cell::Missing && !guesses.contains(&guess) {
                        guesses.push(guess);
                    }
                }
                (Call::Group(variables), Basis::Groups(groups))
                    if levels[atom] as usize == groups.keys.len() =>
                {
                    let cells =
                        Vec::from_iter(variables.iter().map(|&variable| rows.cell(variable, row)));
                    if !cells.contains(&Cell::Missing) {
                        guesses.push(Guess::Unseen {
                            variable: Vec::from_iter(variables.iter().copied().map(name)).join(":"),
                            level: Vec::from_iter(cells.iter().map(Cell::to_string)).join(":"),
                        });
                    }
                }
                (&Call::Words { variable, .. }, Basis::Words(words))
                    if words.tokenizing.bits.is_some() =>
                {
                    texts.push((atom, text_of(&rows.cell(variable, row)).into_owned()));
                }
                _ => {}
            }
        }
        RowDetails {
            levels,
            texts,
            guesses,
        }
    }

    /// The variables whose values are filled in for a row.
    pub fn filled(&self, rows: &Rows<'_>, row: usize) -> impl Iterator<Item = usize> {
        self.imputed
            .iter()
            .copied()
            .filter(move |&variable| rows.is_missing(variable, row))
    }

    /// Whether a term has a column for each word, and so several in one row.
    pub fn has_words(&self, term: usize) -> bool {
        self.plan.terms[term]
            .iter()
            .any(|part| matches!(self.bases[part.atom], Basis::Words(_)))
    }

    /// A term's name with the row's levels, base levels too, if it has any.
    pub fn name_at_levels(&self, term: usize, details: &RowDetails) -> Option<String> {
        let has_levels = |atom: usize| self.bases[atom].has_levels();
        let name = |atom: usize| match has_levels(atom) {
            true => self.bases[atom].name(&self.plan, atom, details.levels[atom] as usize),
            false => self.plan.label(atom).to_owned(),
        };
        let atoms = self.plan.terms[term].iter().map(|part| part.atom);
        atoms
            .clone()
            .any(has_levels)
            .then(|| Vec::from_iter(atoms.map(name)).join(":"))
    }

    /// A slot's name, with the row's own word in place of a hash.
    pub fn name_at_word(&self, slot: usize, details: &RowDetails) -> String {
        let name = |(atom, column): (usize, usize)| {
            let text = details.texts.iter().find(|(own, _)| *own == atom);
            let word = match (&self.bases[atom], text) {
                (Basis::Words(words), Some((_, text))) => words.hashed_to(column, text),
                _ => None,
            };
            match word {
                Some(word) => format!("{}={word}", self.plan.label(atom)),
                None => self.bases[atom].name(&self.plan, atom, column),
            }
        };
        Vec::from_iter(self.layout(Space::Slots).factors(slot).map(name)).join(":")
    }
}
