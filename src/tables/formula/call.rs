//! The parts that terms are made of: a column, or a function of columns.

use super::arithmetic::{Expression, Use};
use super::words::Tokenizing;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Call {
    /// A bare name, until its column's type makes it one of the next three.
    Column(usize),
    Number(Expression),
    Factor {
        variable: usize,
        base: Option<String>,
    },
    List(usize),
    /// A factor whose levels are computed.
    Recoded(Recoding),
    Scaled(Expression),
    Polynomial(Expression, usize),
    Spline(Expression, Knots),
    Bins(Expression, usize),
    /// A penalised spline. A monotone one has a basis of its own.
    Smooth {
        x: Expression,
        knots: usize,
        is_monotone: bool,
    },
    /// Monotone bins, with a column for each cut that is 1 above it.
    Steps(Expression, usize),
    /// A random effect's groups, which are the combinations of some variables' levels.
    Group(Vec<usize>),
    Offset(Expression),
    Hash {
        variables: Vec<usize>,
        bits: usize,
    },
    Words {
        variable: usize,
        tokenizing: Tokenizing,
        min_count: usize,
    },
    IsMissing(usize),
}

/// The calls around an atom that say what its coefficients may be, and leave its meaning as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Wrappers {
    pub is_ridge: bool,
    pub direction: Option<Direction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Direction {
    Rising,
    Falling,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recoding {
    /// The place of a row's label, or without labels its level.
    pub value: Expression,
    pub labels: Vec<String>,
    /// Whether the labels go from low to high.
    pub is_ordered: bool,
    pub base: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Knots {
    /// At quantiles, for so many columns.
    Count(usize),
    /// The inner ones, rising, and perhaps the ends.
    Given(Vec<f64>, Option<[f64; 2]>),
}

impl Call {
    pub fn expression(&self) -> Option<&Expression> {
        match self {
            Self::Number(x)
            | Self::Offset(x)
            | Self::Scaled(x)
            | Self::Polynomial(x, _)
            | Self::Spline(x, _)
            | Self::Bins(x, _)
            | Self::Smooth { x, .. }
            | Self::Steps(x, _) => Some(x),
            Self::Recoded(recoding) => Some(&recoding.value),
            _ => None,
        }
    }

    pub fn is_factor(&self) -> bool {
        match self {
            Self::Number(x) => x.is_logical(),
            _ => matches!(
                self,
                Self::Factor { .. } | Self::Recoded(_) | Self::Bins(..)
            ),
        }
    }

    /// Whether it has no slope.
    pub fn is_stepwise(&self) -> bool {
        self.is_factor() || matches!(self, Self::Steps(..))
    }

    /// The level that the formula names as a factor's base.
    pub fn base(&self) -> Option<&str> {
        match self {
            Self::Factor { base, .. } | Self::Recoded(Recoding { base, .. }) => base.as_deref(),
            _ => None,
        }
    }

    /// Each mention of a variable.
    pub fn uses(&self) -> Vec<(usize, Use<'_>)> {
        match *self {
            Self::Hash { ref variables, .. } | Self::Group(ref variables) => variables
                .iter()
                .map(|&variable| (variable, Use::Level))
                .collect(),
            Self::Column(variable) | Self::Factor { variable, .. } => vec![(variable, Use::Level)],
            Self::List(variable) => vec![(variable, Use::List)],
            Self::Words { variable, .. } => vec![(variable, Use::Words)],
            Self::IsMissing(variable) => vec![(variable, Use::Presence)],
            _ => {
                let mut uses = Vec::new();
                if let Some(x) = self.expression() {
                    x.list_uses(&mut uses);
                }
                uses
            }
        }
    }

    /// Those that need a value. A call that asks whether a variable is missing sees to that itself.
    pub fn needs(&self) -> Vec<(usize, Use<'_>)> {
        let mut uses = self.uses();
        let asked = Vec::from_iter(
            uses.iter()
                .filter(|(_, how)| *how == Use::Presence)
                .map(|(variable, _)| *variable),
        );
        uses.retain(|(variable, _)| !asked.contains(variable));
        uses
    }

    pub fn variables(&self) -> Vec<usize> {
        self.uses()
            .into_iter()
            .map(|(variable, _)| variable)
            .collect()
    }
}
