//! From one row's cells to its features.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use serde::Serialize;

use super::arithmetic::Expression;
use super::basis::{Basis, finite_value, text_of};
use super::call::Call;
use super::hashing::{SEPARATOR, bucket, spell};
use super::layout::{Space, TermLayout};
use super::levels::{Levels, labelled};
use super::plan::{Atom, Options, Plan};
use super::quantiles::bin;
use super::rows::{Entry, Record, Rows, in_free_text, inexact, shown};
use crate::inputs::INEXACT;
use crate::io::{Coded, Coding, MISSING_CODE, Notation, Values};
use crate::outcomes::{Error, Result, ensure, fail};
use crate::tables::frame::{Cell, Directory, Frame, nearest, read_record};

/// A plan, and all that it has learnt.
#[derive(Debug)]
pub(crate) struct Encoder {
    pub plan: Plan,
    /// For each atom.
    pub bases: Vec<Basis>,
    /// For each variable, if missing values are imputed and it is read as a number.
    pub fills: Vec<Option<f64>>,
    /// How the training file was written.
    pub coding: Coding,
    /// The variables whose missing values are filled in.
    pub(super) imputed: Vec<usize>,
    features: TermLayout,
    slots: TermLayout,
    pub notation: Notation,
    /// That of the variables which are free text.
    of_free_text: Notation,
    are_free_text: Vec<bool>,
    variables: OnceLock<HashMap<String, usize>>,
}

/// What one thread reuses from row to row.
#[derive(Default)]
pub(crate) struct Scratch {
    own: Vec<Entry>,
    ends: Vec<usize>,
    text: String,
}

impl Scratch {
    /// The first of an atom's own columns that the last row had, which for a factor is its level.
    pub(super) fn first_column(&self, atom: usize) -> u32 {
        self.own[self.ends[atom]..self.ends[atom + 1]]
            .first()
            .map_or(0, |entry| entry.0)
    }
}

/// How an atom's entry is read straight from a frame's column, in all rows but those that need more.
pub(crate) enum Shortcut {
    /// With what fills a missing value, if anything.
    Numbers(Arc<Vec<f64>>, Option<f64>),
    IsMissing(Arc<Vec<f64>>),
    /// The one that all rows have been set to.
    Level(u32),
    /// Each row's word, and each word's level or `MISSING_CODE`.
    Levels(Arc<Vec<u32>>, Vec<u32>),
    None,
}

impl Shortcut {
    #[inline(always)]
    fn entry(&self, row: usize) -> Option<Entry> {
        match self {
            Self::Numbers(numbers, fill) if numbers[row].is_nan() => fill.map(|fill| (0, fill)),
            Self::Numbers(numbers, _) => numbers[row].is_finite().then(|| (0, numbers[row])),
            Self::IsMissing(numbers) => Some((0, f64::from(numbers[row].is_nan()))),
            Self::Levels(codes, levels) => levels
                .get(codes[row] as usize)
                .filter(|&&level| level != MISSING_CODE)
                .map(|&level| (level, 1.0)),
            Self::Level(level) => Some((*level, 1.0)),
            Self::None => None,
        }
    }
}

impl Encoder {
    pub(super) fn new(
        plan: Plan,
        bases: Vec<Basis>,
        fills: Vec<Option<f64>>,
        coding: Coding,
    ) -> Result<Self> {
        let Options {
            impute,
            pool_rare,
            average_unseen,
            ..
        } = plan.options;
        let features = TermLayout::new(&plan, &bases, false)?;
        let slots = TermLayout::new(
            &plan,
            &bases,
            impute
                || average_unseen
                || pool_rare.is_some()
                || bases.iter().any(|basis| matches!(basis, Basis::Groups(_))),
        )?;
        let notation = Notation::new(None, None, coding.missing());
        let imputed = if impute {
            plan.needed().collect()
        } else {
            Vec::new()
        };
        Ok(Self {
            of_free_text: Notation::new(None, None, in_free_text(coding.missing())),
            are_free_text: plan.are_free_text(),
            plan,
            bases,
            fills,
            coding,
            imputed,
            features,
            slots,
            notation,
            variables: OnceLock::new(),
        })
    }

    pub fn layout(&self, space: Space) -> &TermLayout {
        if space == Space::Features {
            &self.features
        } else {
            &self.slots
        }
    }

    pub fn name(&self, space: Space, column: usize) -> String {
        self.layout(space).name(&self.plan, &self.bases, column)
    }

    /// Whether a fold's encoder gives every row of its frame the features that the `whole` frame's does.
    pub fn encodes_as(&self, whole: &Self) -> bool {
        // A fold has a fill only where the frame has missing values.
        let fills_alike = self
            .fills
            .iter()
            .zip(&whole.fills)
            .all(|(own, whole)| own.is_none() || own == whole);
        fills_alike
            && self.has_columns_of(whole)
            && self
                .bases
                .iter()
                .zip(&whole.bases)
                .all(|(own, whole)| matches!(own, Basis::Levels(_)) || own == whole)
    }

    /// Whether each feature has the meaning that it has in another encoder of the same formula, if not quite the same values.
    pub fn has_columns_of(&self, other: &Self) -> bool {
        let is_alike = |(own, other): (&Basis, &Basis)| match (own, other) {
            (Basis::Levels(own), Basis::Levels(other)) => {
                (&own.names, own.has_rare, own.has_missing)
                    == (&other.names, other.has_rare, other.has_missing)
            }
            (Basis::Words(_), _) => own == other,
            _ => own.width() == other.width(),
        };
        self.plan.atoms == other.plan.atoms
            && self.plan.terms == other.plan.terms
            && self.bases.iter().zip(&other.bases).all(is_alike)
    }

    /// The features' coefficients, `outputs` to each, for the slots.
    pub fn for_slots(&self, coefficients: &[f64], outputs: usize) -> Vec<f64> {
        self.features
            .with_averages(&self.slots, &self.bases, coefficients, outputs)
    }

    /// Those of a variable that is a factor.
    #[cfg(feature = "onnx")]
    pub fn levels_of(&self, variable: usize) -> Option<&Levels> {
        self.plan
            .atoms
            .iter()
            .zip(&self.bases)
            .find_map(|(atom, basis)| match (&atom.call, basis) {
                (&Call::Factor { variable: own, .. }, Basis::Levels(levels)) if own == variable => {
                    Some(&**levels)
                }
                (Call::Group(variables), Basis::Groups(groups)) => variables
                    .iter()
                    .position(|&own| own == variable)
                    .map(|place| &groups.factors[place]),
                _ => None,
            })
    }

    pub fn has_offsets(&self) -> bool {
        self.plan
            .atoms
            .iter()
            .any(|atom| matches!(atom.call, Call::Offset(_)))
    }

    pub fn rows<'a>(&'a self, frame: &'a Frame) -> Result<Rows<'a>> {
        Rows::of_plan(frame, &self.plan, &self.fills, &self.coding)
    }

    /// A record has to have every variable, since a mistyped name would otherwise pass for a missing value.
    pub fn record(&self, record: &(impl Serialize + ?Sized)) -> Result<Rows<'_>> {
        let names = &self.plan.variables;
        let variables = self
            .variables
            .get_or_init(|| names.iter().cloned().zip(0..).collect());
        let notation = |variable: usize| {
            if self.are_free_text[variable] {
                &self.of_free_text
            } else {
                &self.notation
            }
        };
        let mut cells = Record::new(names.len());
        read_record(record, &mut |name, cell| {
            let Some(&variable) = variables.get(name) else {
                return Ok(());
            };
            ensure!(
                !cells.has(variable),
                Shape,
                "the record has `{name}` twice: keep one"
            );
            cell.map(|cell| cells.set(variable, &cell, notation(variable)))
        })?;
        // Few records spell a name in another letter case, so only then is there a second look.
        let absent = Vec::from_iter((0..names.len()).filter(|&variable| !cells.has(variable)));
        if !absent.is_empty() {
            let mut fields = Vec::new();
            read_record(record, &mut |name, cell| {
                fields.push((name.to_owned(), cell.map(Cell::into_owned)));
                Ok(())
            })?;
            // A field that is one variable's by its exact name is no other's.
            fields.retain(|(name, _)| !variables.contains_key(name));
            let directory = Directory::new(fields.iter().map(|(name, _)| name.as_str()));
            for variable in absent {
                let name = &names[variable];
                let place = match directory.find(name) {
                    Ok(place) => place,
                    Err(error) if directory.has(name) => return Err(error),
                    Err(_) => {
                        return Err(lacking_field(
                            name,
                            fields.iter().map(|(name, _)| name.as_str()),
                        ));
                    }
                };
                cells.set(variable, &fields[place].1.clone()?, notation(variable));
            }
        }
        Ok(Rows::of_record(
            cells,
            &self.plan,
            &self.fills,
            &self.notation,
        ))
    }

    /// For each atom, if there are `count` rows to encode. Looking up more words than that would not repay itself.
    pub fn shortcuts(&self, rows: &Rows<'_>, count: usize) -> Vec<Shortcut> {
        let shortcut = |(atom, basis): (&Atom, &Basis)| match (&atom.call, basis) {
            (&Call::Number(Expression::Variable(variable)), _) => match rows.values(variable) {
                Some(Values::Numbers(numbers)) => {
                    Shortcut::Numbers(numbers.clone(), rows.fills.get(variable).copied().flatten())
                }
                _ => Shortcut::None,
            },
            (&Call::IsMissing(variable), _) => match rows.values(variable) {
                Some(Values::Numbers(numbers)) => Shortcut::IsMissing(numbers.clone()),
                _ => Shortcut::None,
            },
            (&Call::Factor { variable, .. }, Basis::Levels(levels)) => {
                match rows.values(variable) {
                    Some(Values::Words(Coded { codes, words })) if words.len() <= count => {
                        let found = words.iter().map(|word| {
                            levels
                                .find(&word.text.as_str().into())
                                .unwrap_or(MISSING_CODE)
                        });
                        Shortcut::Levels(codes.clone(), found.collect())
                    }
                    _ => Shortcut::None,
                }
            }
            (Call::Group(variables), Basis::Groups(groups)) => {
                match (&variables[..], rows.values(variables[0])) {
                    ([_], Some(Values::Words(Coded { codes, words }))) if words.len() <= count => {
                        let found = words.iter().map(|word| {
                            groups
                                .find([word.text.as_str().into()].into_iter())
                                .unwrap_or(MISSING_CODE)
                        });
                        Shortcut::Levels(codes.clone(), found.collect())
                    }
                    _ => Shortcut::None,
                }
            }
            _ => Shortcut::None,
        };
        self.plan
            .atoms
            .iter()
            .zip(&self.bases)
            .map(shortcut)
            .collect()
    }

    /// Appends a row's entries in order, and returns its offset. The `shortcuts` may be empty.
    pub fn encode(
        &self,
        (rows, shortcuts): (&Rows<'_>, &[Shortcut]),
        row: usize,
        space: Space,
        scratch: &mut Scratch,
        out: &mut Vec<Entry>,
    ) -> Result<f64> {
        self.encode_from((|_| rows, shortcuts), row, space, scratch, out)
    }

    /// The same where each atom has rows of its own.
    #[inline]
    pub(super) fn encode_from<'r>(
        &self,
        (rows_of, shortcuts): (impl Fn(usize) -> &'r Rows<'r>, &[Shortcut]),
        row: usize,
        space: Space,
        scratch: &mut Scratch,
        out: &mut Vec<Entry>,
    ) -> Result<f64> {
        let (Scratch { own, ends, text }, mut offset) = (scratch, 0.0);
        own.clear();
        own.reserve(self.bases.len());
        ends.resize(self.bases.len() + 1, 0);
        for (atom, end) in ends[1..].iter_mut().enumerate() {
            match shortcuts.get(atom).and_then(|shortcut| shortcut.entry(row)) {
                Some(entry) => own.push(entry),
                None => offset += self.encode_atom(atom, (rows_of(atom), row), space, text, own)?,
            }
            *end = own.len();
        }
        self.layout(space).spread(own, ends, out);
        Ok(offset)
    }

    /// Appends the entries of an atom's own columns, or else returns the offset that it is.
    #[inline(never)]
    fn encode_atom(
        &self,
        atom: usize,
        (rows, row): (&Rows<'_>, usize),
        space: Space,
        text: &mut String,
        own: &mut Vec<Entry>,
    ) -> Result<f64> {
        let x = || finite_value(&self.plan, atom, rows, row);
        match (&self.plan.atoms[atom].call, &self.bases[atom]) {
            (Call::Offset(_), _) => return x(),
            (Call::Number(_), Basis::Plain) => own.push((0, x()?)),
            (_, Basis::Levels(levels)) => match self.level(levels, atom, rows, row)? {
                Some(level) => own.push((level, 1.0)),
                None if space == Space::Slots => own.push((levels.count() as u32, 1.0)),
                None => own.extend((0..).zip(levels.shares.iter().copied())),
            },
            (&Call::IsMissing(variable), _) => {
                own.push((0, f64::from(rows.is_missing(variable, row))))
            }
            (&Call::List(variable), &Basis::List(width)) => match rows.known_list(variable, row)? {
                Some(list) if list.len() == width => own.extend((0..).zip(list.iter().copied())),
                Some(list) => {
                    let error = fail!(
                        Shape,
                        "this list has {} numbers, but those in training had {width}: give it as many",
                        list.len()
                    );
                    return Err(rows.at(error, variable, row));
                }
                None if self.plan.options.impute => {}
                None => return Err(rows.missing_value(variable, row)),
            },
            (Call::Hash { variables, bits }, &Basis::Hashed { reads_booleans, .. }) => {
                text.clear();
                for (place, &variable) in variables.iter().enumerate() {
                    let cell = rows.present(variable, row)?;
                    if let Some(number) = cell.as_number().filter(|number| number.abs() >= INEXACT)
                    {
                        return Err(rows.at(inexact(number), variable, row));
                    }
                    text.extend((place > 0).then_some(SEPARATOR));
                    spell(&cell, reads_booleans, text);
                }
                own.push((bucket(text, *bits), 1.0));
            }
            (&Call::Words { variable, .. }, Basis::Words(words)) => {
                words.encode(&text_of(&rows.present(variable, row)?), own)
            }
            (_, Basis::Bins(cuts)) => own.push((bin(cuts, x()?) as u32, 1.0)),
            (_, Basis::Polynomial(polynomial)) => own.extend((0..).zip(polynomial.values(x()?))),
            (_, Basis::Spline(spline) | Basis::Smooth(spline)) => {
                own.extend((0..).zip(spline.values(x()?)))
            }
            (_, Basis::Steps(cuts)) => {
                own.extend((0..bin(cuts, x()?) as u32).map(|cut| (cut, 1.0)))
            }
            (Call::Group(variables), Basis::Groups(groups)) => {
                variables
                    .iter()
                    .try_for_each(|&variable| rows.present(variable, row).map(drop))?;
                let group = groups.find(variables.iter().map(|&variable| rows.cell(variable, row)));
                own.extend(
                    group
                        .or((space == Space::Slots).then_some(groups.keys.len() as u32))
                        .map(|group| (group, 1.0)),
                );
            }
            _ => {}
        }
        Ok(0.0)
    }

    /// What a factor is in a row.
    #[inline]
    pub(super) fn factor_cell<'r>(
        &'r self,
        atom: usize,
        rows: &'r Rows<'_>,
        row: usize,
    ) -> Result<Cell<'r>> {
        match &self.plan.atoms[atom].call {
            &Call::Factor { variable, .. } => rows.present(variable, row),
            Call::Recoded(recoding) => Ok(labelled(
                finite_value(&self.plan, atom, rows, row)?,
                &recoding.labels,
            )),
            _ => Ok(Cell::Missing),
        }
    }

    /// `None` for the average.
    fn level(
        &self,
        levels: &Levels,
        atom: usize,
        rows: &Rows<'_>,
        row: usize,
    ) -> Result<Option<u32>> {
        let cell = self.factor_cell(atom, rows, row)?;
        let options = self.plan.options;
        let error = match levels.find(&cell) {
            Some(level) => return Ok(Some(level)),
            None if cell == Cell::Missing => return Ok(None),
            None if levels.is_ambiguous(&cell) => fail!(
                Ambiguous,
                "several levels are the number {cell}: give it as text, spelled as in training. The formula's `reader` reads a file so"
            ),
            None if options.average_unseen || options.pool_rare.is_some() => {
                return Ok(levels.rare());
            }
            None => fail!(
                InvalidValue,
                "the level {} was not in the training rows, which had {}. Recode it, or for training set `pool_rare` or `average_unseen`",
                shown(&cell),
                levels.listed()
            ),
        };
        Err(match self.plan.atoms[atom].call {
            Call::Factor { variable, .. } => rows.at(error, variable, row),
            _ => rows.in_row(
                error.within(format_args!("`{}`", self.plan.label(atom))),
                row,
            ),
        })
    }
}

fn lacking_field<'a>(name: &str, unread: impl Iterator<Item = &'a str>) -> Error {
    let hint = nearest(name, unread).map(|near| format!(". Is its `{near}` meant for that?"));
    fail!(
        Shape,
        "the record lacks `{name}`, and a record needs each field, if only as null{}",
        hint.unwrap_or_default()
    )
}
