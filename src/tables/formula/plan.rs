//! What a formula asks of a frame's columns, before any row is looked at.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::arithmetic::{Expression, Use};
use super::call::{Call, Recoding, Wrappers};
use super::expansion::{CORRELATED, Expansion, contrasts};
use super::own_terms::check_own_terms;
use super::reader::read_atom;
use super::rows::list_in;
use super::syntax::{Node, NodeKind, Operator, Source};
use crate::io::{Column, Values};
use crate::outcomes::{Error, ErrorKind, Result};
use crate::tables::frame::{Cell, Directory, Frame};

/// What to do with missing values and with levels that training has not seen. This is also how it is saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Options {
    pub impute: bool,
    pub drop_incomplete: bool,
    pub pool_rare: Option<usize>,
    pub average_unseen: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Atom {
    pub call: Call,
    pub wrappers: Wrappers,
    /// As the grammar reads it.
    pub text: String,
    /// Whether that is only a name.
    pub is_bare: bool,
}

/// An atom within a term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Part {
    pub atom: usize,
    /// Whether it is a factor that leaves out its base level.
    pub has_base: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub text: String,
    /// It is read by itself, since the rows to be predicted lack it.
    pub response: String,
    /// The column that the response counts the successes out of.
    pub trials: Option<String>,
    /// The names of the columns that the atoms read.
    pub variables: Vec<String>,
    pub atoms: Vec<Atom>,
    pub terms: Vec<Vec<Part>>,
    pub intercept: bool,
    pub options: Options,
}

/// Numbers the names that some atoms mention.
#[derive(Default)]
pub(super) struct Variables {
    pub names: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Variables {
    pub fn number(&mut self, name: &str) -> (usize, String) {
        let number = *self.numbers.entry_ref(name).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        (number, name.to_owned())
    }

    /// An atom from its own text.
    pub fn atom(&mut self, text: &str) -> Result<Atom> {
        read_atom(Source(text), &Source(text).parse()?, &mut |name| {
            Ok(self.number(name))
        })
    }
}

/// The response, and the right side.
fn sides<'n>(source: Source<'_>, node: &'n Node) -> Result<[&'n Node; 2]> {
    match &node.kind {
        NodeKind::Chain(left, rest) if rest[0].0 == Operator::Tilde => match &rest[..] {
            [_, (_, third), ..] => {
                Err(source.mistake(&third.span, format_args!("a formula has only one `~`")))
            }
            _ => Ok([left, &rest[0].1]),
        },
        _ => Err(source.mistake(
            &(0..0),
            format_args!("a formula starts with its response, as in `y ~ a + b`"),
        )),
    }
}

impl Plan {
    /// Without a frame, it only checks the text. `.` leaves out the `reserved` columns.
    ///
    /// Also returns the variables whose flags the formula mentions, if only to take them away.
    pub fn new(
        text: &str,
        options: Options,
        frame: Option<&Frame>,
        reserved: &[&str],
    ) -> Result<(Self, Vec<String>)> {
        let (source, names) = (
            Source(text),
            Vec::from_iter(frame.iter().flat_map(|frame| frame.names())),
        );
        let (tree, directory) = (source.parse()?, Directory::new(names.iter().copied()));
        let ([left, right], mut mentioned) = (sides(source, &tree)?, Variables::default());
        let resolve = &mut |name: &str| match frame {
            Some(_) => directory
                .find(name)
                .map(|place| (place, names[place].to_owned())),
            None => Ok(mentioned.number(name)),
        };
        let Atom {
            call: response,
            text: response_text,
            wrappers,
            ..
        } = read_atom(source, left, resolve)?;
        let is_sum = matches!(&left.kind, NodeKind::Chain(_, rest) if rest[0].0 == Operator::Plus);
        let mut outcomes = response.variables();
        if is_sum
            || wrappers != Wrappers::default()
            || outcomes.is_empty()
            || !matches!(
                response,
                Call::Column(_)
                    | Call::Number(_)
                    | Call::Factor { base: None, .. }
                    | Call::Recoded(Recoding { base: None, .. })
            )
        {
            return Err(source.mistake(
                &left.span,
                format_args!("the response is one column, or a comparison such as `I(y > 5)`"),
            ));
        }
        outcomes.sort_unstable();
        let (is_outcome, reserved) = (
            |place: &usize| outcomes.binary_search(place).is_ok(),
            reserved
                .iter()
                .map(|name| directory.find(name))
                .collect::<Result<Vec<_>>>()?,
        );
        let others =
            (0..names.len()).filter(|place| !is_outcome(place) && !reserved.contains(place));
        // Two stand-ins let `.^2` be checked without a frame.
        let dot = if frame.is_some() {
            others.map(|place| names[place]).collect()
        } else {
            vec![".1", ".2"]
        };
        let mut expansion = Expansion::new(source, resolve, &dot);
        let mut terms = expansion.terms(right)?;
        let Expansion {
            atoms: all,
            intercept,
            lone_slopes,
            ..
        } = expansion;

        // What has been taken away is not read at all, so the rest is numbered anew.
        let (mut used, mut variables) = (terms.concat(), Variables::default());
        used.sort_unstable();
        used.dedup();
        if let Some(&atom) = used
            .iter()
            .find(|&&atom| all[atom].call.variables().iter().any(is_outcome))
        {
            return Err(source.mistake(
                &right.span,
                format_args!(
                    "`{}` reads the response, and so cannot predict it",
                    all[atom].text
                ),
            ));
        }
        terms
            .iter_mut()
            .flatten()
            .for_each(|atom| *atom = used.partition_point(|other| other < atom));
        let mut atoms = used
            .iter()
            .map(|&atom| variables.atom(&all[atom].text))
            .collect::<Result<Vec<_>>>()?;
        if let Some(frame) = frame {
            let places = variables
                .names
                .iter()
                .map(|name| directory.find(name))
                .collect::<Result<Vec<_>>>()?;
            atoms
                .iter_mut()
                .try_for_each(|atom| atom.settle(frame, &places))?;
        }
        terms.retain(|term| !matches!(atoms[term[0]].call, Call::Offset(_)));
        let is_lone_slope = |&(atom, _): &(&usize, &Atom)| lone_slopes.contains(atom);
        if let Some((_, atom)) = used
            .iter()
            .zip(&atoms)
            .filter(is_lone_slope)
            .find(|(_, atom)| atom.call.is_factor())
        {
            return Err(source.mistake(
                &right.span,
                format_args!(
                    "`{}` has a slope for each level, and {CORRELATED}",
                    atom.text
                ),
            ));
        }
        // Inference takes the random effects' columns to be the last.
        crate::kernel::sort_by_key(&mut terms, |term| {
            term.iter()
                .any(|&atom| matches!(atoms[atom].call, Call::Group(_)))
        });
        // A penalty settles what a base level would.
        let is_factor = Vec::from_iter(
            atoms
                .iter()
                .map(|atom| atom.call.is_factor() && !atom.has_own_penalty()),
        );
        let parts = |(term, bases): (&Vec<usize>, Vec<bool>)| {
            term.iter()
                .zip(bases)
                .map(|(&atom, has_base)| Part { atom, has_base })
                .collect()
        };
        let terms = terms
            .iter()
            .zip(contrasts(&terms, &is_factor, intercept))
            .map(parts)
            .collect();
        let flagged = |Atom { call, .. }: &Atom| {
            if let Call::IsMissing(place) = call {
                names.get(*place).map(|&name| name.to_owned())
            } else {
                None
            }
        };
        let plan = Self {
            text: text.to_owned(),
            response: response_text,
            trials: None,
            variables: variables.names,
            atoms,
            terms,
            intercept,
            options,
        };
        check_own_terms(&plan).map_err(|error| source.locate(&right.span, error))?;
        Ok((plan, all.iter().filter_map(flagged).collect()))
    }

    /// Gives every level a column, but for a base that the formula names. A penalty shrinks the others towards a level that
    /// has none, so the first name in the alphabet would decide the model.
    pub fn keep_base_levels(&mut self) {
        for part in self.terms.iter_mut().flatten() {
            part.has_base &= self.atoms[part.atom].call.base().is_some();
        }
    }

    /// What tables and messages call an atom.
    pub fn label(&self, atom: usize) -> &str {
        match &self.atoms[atom] {
            Atom {
                is_bare: true,
                call:
                    Call::Number(Expression::Variable(j))
                    | Call::Factor { variable: j, .. }
                    | Call::List(j),
                ..
            } => &self.variables[*j],
            atom => &atom.text,
        }
    }

    /// Whether one term is an interaction of another.
    pub fn contains(&self, outer: usize, inner: usize) -> bool {
        let (outer, inner) = (&self.terms[outer], &self.terms[inner]);
        outer.len() > inner.len()
            && inner
                .iter()
                .all(|part| outer.iter().any(|other| other.atom == part.atom))
    }

    pub fn term_name(&self, term: usize) -> String {
        Vec::from_iter(self.terms[term].iter().map(|part| self.label(part.atom))).join(":")
    }

    /// The variables that must have a value, unless those are imputed.
    pub fn needed(&self) -> impl Iterator<Item = usize> + use<> {
        let mut is_needed = vec![false; self.variables.len()];
        for (variable, _) in self.atoms.iter().flat_map(|atom| atom.call.needs()) {
            is_needed[variable] = true;
        }
        (0..is_needed.len()).filter(move |&variable| is_needed[variable])
    }

    /// For each variable, whether an atom reads it in some way.
    pub fn is_read_as(&self, way: impl Fn(Use<'_>) -> bool) -> Vec<bool> {
        let mut is_read = vec![false; self.variables.len()];
        for (variable, how) in self.atoms.iter().flat_map(|atom| atom.call.uses()) {
            is_read[variable] |= way(how);
        }
        is_read
    }

    /// For each variable, whether it is read for its words, and in no other way.
    pub fn are_free_text(&self) -> Vec<bool> {
        let as_words = self.is_read_as(|how| how == Use::Words);
        let otherwise = self.is_read_as(|how| how != Use::Words);
        as_words
            .into_iter()
            .zip(otherwise)
            .map(|(as_words, otherwise)| as_words && !otherwise)
            .collect()
    }
}

impl Atom {
    pub(super) fn plain(call: Call, text: String) -> Self {
        Self {
            call,
            wrappers: Wrappers::default(),
            text,
            is_bare: false,
        }
    }

    pub fn has_own_penalty(&self) -> bool {
        self.wrappers.is_ridge || matches!(self.call, Call::Smooth { .. } | Call::Group(_))
    }

    /// Whether it has a penalty or a direction of its own.
    pub fn is_own(&self) -> bool {
        self.has_own_penalty() || self.wrappers.direction.is_some()
    }

    /// Gives a bare name its column's type, and fails if a column cannot be used as asked. `places` has each variable's.
    pub(super) fn settle(&mut self, frame: &Frame, places: &[usize]) -> Result<()> {
        if let Call::Column(variable) = self.call {
            let column = frame.usable(places[variable])?;
            self.call = match (&column.values, &column.faults.as_it_is) {
                _ if holds_lists(column, frame.rows()) => Call::List(variable),
                (_, Some(doubt)) => return Err(frame.explain(with_ways_out(doubt, &self.text))),
                (Values::Numbers(_), _) => Call::Number(Expression::Variable(variable)),
                _ => Call::Factor {
                    variable,
                    base: None,
                },
            };
        }
        let check = |&variable: &usize| {
            frame
                .usable(places[variable])?
                .check_as_levels(frame.merge_spellings)
        };
        match &self.call {
            Call::Factor { variable, .. } => check(variable),
            Call::Group(variables) => variables.iter().try_for_each(check),
            _ => Ok(()),
        }
    }
}

/// Adds what a formula can do with a column that the reader has doubts about.
fn with_ways_out(doubt: &Error, name: &str) -> Error {
    if doubt.row().is_none() || doubt.kind() != ErrorKind::Format {
        return doubt.clone();
    }
    let message = format_args!(
        "{doubt}. In the formula, `factor({name})` takes levels, and `year({name})` or `days(a, b)` dates"
    );
    Error::new(doubt.kind(), message).at(doubt.row(), None)
}

/// Whether a column has lists, or its first texts spell lists of one length. Two numbers in brackets may name an interval.
pub(super) fn holds_lists(column: &Column, rows: usize) -> bool {
    const SHOWING: usize = 100;
    if !matches!(column.values, Values::Words(_)) {
        return matches!(column.values, Values::Lists(..));
    }
    let cells = (0..rows)
        .map(|row| Cell::of(column, row))
        .filter(|cell| *cell != Cell::Missing);
    let mut lengths = cells
        .take(SHOWING)
        .map(|cell| Some(list_in(cell.as_text()?)?.len()));
    lengths
        .next()
        .is_some_and(|first| first > Some(2) && lengths.all(|length| length == first))
}
