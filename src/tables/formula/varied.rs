//! A frame's rows with one variable set to another value, which moves every term that reads it.

use super::arithmetic::Use;
use super::basis::Basis;
use super::call::Call;
use super::encoder::{Encoder, Scratch, Shortcut};
use super::layout::Space;
use super::rows::{Entry, Rows};
use crate::inputs::Class;
use crate::io::Values;
use crate::outcomes::Result;
use crate::tables::frame::{Cell, Frame};

/// How the terms read a variable.
pub(crate) enum Reading {
    /// As a factor, whose base level comes first.
    Levels(Vec<Cell<'static>>),
    /// As a number. It is smooth unless only bins and comparisons read it.
    Number { is_smooth: bool },
    /// As words, a hash, a date, a list or a text to compare, or only in an offset or a flag.
    Other,
}

pub(crate) struct Varied<'a> {
    encoder: &'a Encoder,
    variable: usize,
    given: Rows<'a>,
    changed: Rows<'a>,
    shortcuts: Vec<Shortcut>,
    scratch: Scratch,
}

impl<'a> Varied<'a> {
    pub fn new(encoder: &'a Encoder, frame: &'a Frame, variable: usize) -> Result<Self> {
        let (given, changed) = (encoder.rows(frame)?, encoder.rows(frame)?);
        let mut shortcuts = encoder.shortcuts(&given, frame.rows());
        for (shortcut, _) in shortcuts
            .iter_mut()
            .zip(&encoder.plan.atoms)
            .filter(|(_, atom)| atom.call.variables().contains(&variable))
        {
            *shortcut = Shortcut::None;
        }
        Ok(Self {
            encoder,
            variable,
            given,
            changed,
            shortcuts,
            scratch: Scratch::default(),
        })
    }

    pub fn reading(&self) -> Reading {
        let (plan, mut reading) = (&self.encoder.plan, Reading::Other);
        let atoms = plan
            .atoms
            .iter()
            .zip(&self.encoder.bases)
            .filter(|(atom, _)| atom.call.variables().contains(&self.variable));
        for (atom, basis) in atoms {
            match (&atom.call, basis) {
                (Call::Factor { .. }, Basis::Levels(levels)) => {
                    return Reading::Levels(
                        levels.names.iter().map(|name| self.cell_of(name)).collect(),
                    );
                }
                (Call::Offset(_), _) => {}
                (call, _) if !call.uses().contains(&(self.variable, Use::Number)) => {}
                _ => {
                    let was_smooth = matches!(reading, Reading::Number { is_smooth: true });
                    reading = Reading::Number {
                        is_smooth: was_smooth || !atom.call.is_stepwise(),
                    };
                }
            }
        }
        reading
    }

    /// A level as the frame's column would hold it.
    fn cell_of(&self, name: &str) -> Cell<'static> {
        let is_numeric = matches!(self.given.values(self.variable), Some(Values::Numbers(_)));
        Class::from(name)
            .as_number()
            .filter(|_| is_numeric)
            .map_or_else(|| name.to_owned().into(), Cell::Number)
    }

    pub fn cell(&self, row: usize) -> Cell<'_> {
        self.given.cell(self.variable, row)
    }

    /// The variable's own number in a row, unless that is a missing value.
    pub fn number(&self, row: usize) -> Result<Option<f64>> {
        self.given.known_number(self.variable, row)
    }

    pub fn set(&mut self, cell: Cell<'static>) {
        self.changed.set = Some((self.variable, cell));
    }

    /// The same for a value that all rows are to have, whose level is then looked up once. It holds until the next such call.
    pub fn set_for_all(&mut self, cell: Cell<'static>) {
        let atoms = self.encoder.plan.atoms.iter().zip(&self.encoder.bases);
        for (shortcut, (atom, basis)) in self.shortcuts.iter_mut().zip(atoms) {
            if let (&Call::Factor { variable, .. }, Basis::Levels(levels)) = (&atom.call, basis)
                && variable == self.variable
            {
                *shortcut = levels.find(&cell).map_or(Shortcut::None, Shortcut::Level);
            }
        }
        self.set(cell);
    }

    /// Writes a row's entries, and returns its offset. For a slope, bins and comparisons are to `stay` where they are.
    pub fn encode(&mut self, row: usize, stay: bool, out: &mut Vec<Entry>) -> Result<f64> {
        let Self {
            encoder,
            given,
            changed,
            shortcuts,
            scratch,
            ..
        } = self;
        let rows_of = |atom: usize| {
            if stay && encoder.plan.atoms[atom].call.is_stepwise() {
                &*given
            } else {
                &*changed
            }
        };
        out.clear();
        encoder.encode_from((rows_of, shortcuts), row, Space::Features, scratch, out)
    }
}
