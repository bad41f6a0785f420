//! What an atom has learnt from the training rows, and so which columns it has.

use serde::{Deserialize, Serialize};

use super::call::{Call, Knots, Recoding};
use super::groups::Groups;
use super::levels::{Fitted, LevelCounts, Levels};
use super::plan::Plan;
use super::polynomial::Polynomial;
use super::quantiles::{Sketch, bin_name, cuts, shortened};
use super::rows::Rows;
use super::smooth::{self, FEWEST_VALUES};
use super::spline::Spline;
use super::words::{WordCounts, Words};
use crate::io::looks_like_identifier;
use crate::outcomes::{Result, ensure, fail, limits};
use crate::tables::frame::Cell;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Basis {
    /// One column, for which there is nothing to learn.
    Plain,
    /// No column, where a fold has too few values for a curve.
    Empty,
    Hashed {
        width: usize,
        /// Whether a Boolean is its 1 or 0. In format 1 it is a word.
        reads_booleans: bool,
    },
    /// Of so many numbers.
    List(usize),
    Levels(Box<Levels>),
    Bins(Vec<f64>),
    Polynomial(Polynomial),
    Spline(Spline),
    /// A penalised one, which its knots do not determine.
    Smooth(Spline),
    /// With a column for each cut.
    Steps(Vec<f64>),
    Groups(Box<Groups>),
    Words(Box<Words>),
}

/// All that an atom needs of some rows.
#[derive(Serialize, Deserialize)]
pub(super) enum Seen {
    Nothing,
    Values(Sketch),
    Levels(LevelCounts),
    Words(WordCounts),
    Groups(Vec<Vec<String>>, Vec<u64>),
    /// That of the first list.
    Length(usize),
}

impl Seen {
    pub fn in_rows(plan: &Plan, atom: usize, rows: &Rows<'_>, fitted: Fitted<'_>) -> Result<Self> {
        Ok(match plan.atoms[atom].call {
            Call::Scaled(_)
            | Call::Polynomial(..)
            | Call::Spline(..)
            | Call::Bins(..)
            | Call::Smooth { .. }
            | Call::Steps(..) => {
                let values = fitted.rows().map(|row| finite_value(plan, atom, rows, row));
                Self::Values(Sketch::of(values.collect::<Result<_>>()?))
            }
            Call::Words {
                variable,
                ref tokenizing,
                ..
            } => Self::Words(WordCounts::of(tokenizing, |visit| {
                for row in fitted.rows() {
                    visit(&text_of(&rows.cell(variable, row)));
                }
            })),
            Call::Factor { variable, .. } => {
                Self::Levels(LevelCounts::of_column(rows, variable, fitted)?)
            }
            Call::Recoded(Recoding {
                ref labels,
                is_ordered,
                ..
            }) => {
                let order = if is_ordered {
                    labels.clone()
                } else {
                    Vec::new()
                };
                let value = |row: usize| finite_value(plan, atom, rows, row).map(Some);
                Self::Levels(LevelCounts::of_numbers(&value, labels, order, fitted)?)
            }
            Call::Group(ref variables) => {
                let (names, keys) = Groups::see(rows, variables, fitted)?;
                Self::Groups(names, keys)
            }
            Call::List(variable) => {
                let first = fitted
                    .rows()
                    .find_map(|row| rows.known_list(variable, row).transpose());
                Self::Length(first.transpose()?.map_or(0, |list| list.len()))
            }
            _ => Self::Nothing,
        })
    }

    /// Adds what the same atom has seen in other rows.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Values(own), Self::Values(other)) => own.merge(other),
            (Self::Levels(own), Self::Levels(other)) => own.merge(other)?,
            (Self::Words(own), Self::Words(other)) => own.merge(other),
            (Self::Length(own), Self::Length(other)) => *own = other.max(*own),
            _ => {}
        }
        Ok(())
    }
}

impl Basis {
    /// A fold may lack the base level, and its levels may be as many as they like.
    pub(super) fn fit(plan: &Plan, atom: usize, seen: Seen, is_fold: bool) -> Result<Self> {
        let (call, text) = (&plan.atoms[atom].call, &plan.atoms[atom].text);
        let sorted = |values: Sketch| {
            let mut values = values.into_values();
            values.sort_unstable_by(f64::total_cmp);
            values
        };
        let curve = |basis: Option<Self>| {
            let too_few = || {
                fail!(
                    InvalidValue,
                    "`{text}` needs more distinct values than the rows have: ask for less, or leave it out"
                )
            };
            basis.or(is_fold.then_some(Self::Empty)).ok_or_else(too_few)
        };
        Ok(match (call, seen) {
            (Call::Number(x), _) if x.is_logical() => Self::Bins(vec![0.0]),
            (Call::Hash { bits, .. }, _) => Self::Hashed {
                width: 1 << bits,
                reads_booleans: true,
            },
            (Call::List(_), Seen::Length(length)) => {
                curve((length > 0).then_some(Self::List(length)))?
            }
            (Call::Scaled(_), Seen::Values(values)) => {
                curve(Polynomial::standardizing(&values.into_values()).map(Self::Polynomial))?
            }
            (Call::Polynomial(_, degree), Seen::Values(values)) => {
                curve(Polynomial::fit(&values.into_values(), *degree).map(Self::Polynomial))?
            }
            (Call::Spline(_, Knots::Count(df)), Seen::Values(values)) => {
                curve(Spline::fit(&sorted(values), *df).map(Self::Spline))?
            }
            (Call::Spline(_, Knots::Given(inner, ends)), Seen::Values(values)) => {
                let values = sorted(values);
                let [least, most] = ends.unwrap_or([values[0], values[values.len() - 1]]);
                let inside = Vec::from_iter(
                    inner
                        .iter()
                        .copied()
                        .filter(|&knot| least < knot && knot < most),
                );
                ensure!(
                    is_fold || inside == *inner,
                    InvalidSetting,
                    "`{text}` needs its knots strictly between {least} and {most}: move them, or set `Boundary.knots`"
                );
                curve(Spline::new([&[least], &inside[..], &[most]].concat()).map(Self::Spline))?
            }
            (
                &Call::Smooth {
                    knots, is_monotone, ..
                },
                Seen::Values(values),
            ) => {
                let smooth = smooth::basis(&sorted(values), knots, is_monotone).map(Self::Smooth);
                curve(smooth).map_err(|_| fail!(InvalidValue, "`{text}` needs {FEWEST_VALUES} or more distinct values for a curve: use the number as it is, or its levels by `ridge(factor(..))`"))?
            }
            (Call::Steps(_, count), Seen::Values(values)) => curve(
                Some(cuts(&sorted(values), *count))
                    .filter(|cuts| !cuts.is_empty())
                    .map(Self::Steps),
            )?,
            (_, Seen::Groups(names, keys)) => {
                let too_many = || {
                    fail!(
                        TooLarge,
                        "the levels of `{text}` have too many combinations to number: give the groups a column of their own"
                    )
                };
                Self::Groups(Box::new(Groups::new(names, keys).ok_or_else(too_many)?))
            }
            (Call::Bins(_, count), Seen::Values(values)) => match cuts(&sorted(values), *count) {
                cuts if cuts.is_empty() && !is_fold => curve(None)?,
                cuts => Self::Bins(cuts),
            },
            (
                Call::Words {
                    tokenizing,
                    min_count,
                    ..
                },
                Seen::Words(counts),
            ) => Self::Words(Box::new(Words::fit(tokenizing.clone(), *min_count, counts))),
            (_, Seen::Levels(counts)) => {
                let (levels, count) = Levels::fit(counts, plan.options.pool_rare.unwrap_or(0));
                ensure!(
                    is_fold
                        || !plan.atoms[atom].is_bare
                        || !(looks_like_identifier(levels.names.len(), count)
                            || levels.count() > limits::CLASSES),
                    Format,
                    "column `{}` has {} distinct words in {count} rows: write `words({text})` for free text, `hash({text})` for an identifier, `factor({text})` for levels, or `- {text}`",
                    plan.label(atom),
                    levels.names.len()
                );
                match call.base().map(|base| (base, levels.against(base))) {
                    Some((_, Some(levels))) => Self::Levels(Box::new(levels)),
                    Some((base, None)) if !is_fold => {
                        return Err(fail!(
                            InvalidSetting,
                            "`{text}` has no level {base:?}, but only {}",
                            levels.listed()
                        ));
                    }
                    _ => Self::Levels(Box::new(levels)),
                }
            }
            _ => Self::Plain,
        })
    }

    /// With a factor's base level.
    pub fn width(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Plain => 1,
            Self::Hashed { width, .. } | Self::List(width) => *width,
            Self::Levels(levels) => levels.count(),
            Self::Bins(cuts) => cuts.len() + 1,
            Self::Polynomial(polynomial) => polynomial.norms.len(),
            Self::Spline(spline) | Self::Smooth(spline) => spline.width(),
            Self::Steps(cuts) => cuts.len(),
            Self::Groups(groups) => groups.keys.len(),
            Self::Words(words) => words.width(),
        }
    }

    /// Whether a row has just one of its columns, which names the row's level.
    pub fn has_levels(&self) -> bool {
        matches!(self, Self::Levels(_) | Self::Bins(_) | Self::Groups(_))
    }

    /// Whether most of its columns are zero in a row.
    pub fn is_sparse(&self) -> bool {
        !matches!(
            self,
            Self::Plain | Self::List(_) | Self::Polynomial(_) | Self::Spline(_) | Self::Smooth(_)
        )
    }

    /// The name of one of its columns.
    pub fn name(&self, plan: &Plan, atom: usize, column: usize) -> String {
        let label = plan.label(atom);
        match (self, &plan.atoms[atom].call) {
            (Self::Plain, _) | (_, Call::Scaled(_)) => label.to_owned(),
            (Self::Levels(levels), Call::Factor { variable, .. }) => {
                format!("{}={}", plan.variables[*variable], levels.name(column))
            }
            (Self::Levels(levels), _) => format!("{label}={}", levels.name(column)),
            (Self::Bins(_), Call::Number(_)) => format!("{label}={}", column == 1),
            (Self::Bins(cuts), _) => format!("{label}={}", bin_name(cuts, column)),
            (Self::Words(words), _) if !words.names.is_empty() => {
                format!("{label}={}", words.names[column])
            }
            (Self::Steps(cuts), _) => format!("{label}>{}", shortened(cuts[column])),
            (Self::Groups(groups), Call::Group(variables)) => {
                let levels = variables.iter().zip(groups.names(column));
                Vec::from_iter(
                    levels
                        .map(|(&variable, level)| format!("{}={level}", plan.variables[variable])),
                )
                .join(":")
            }
            (Self::Polynomial(_) | Self::Spline(_) | Self::Smooth(_), _) => {
                format!("{label}[{}]", column + 1)
            }
            _ => format!("{label}[{column}]"),
        }
    }
}

/// The number that an atom starts from.
#[inline]
pub(super) fn finite_value(plan: &Plan, atom: usize, rows: &Rows<'_>, row: usize) -> Result<f64> {
    let atom = &plan.atoms[atom];
    match atom
        .call
        .expression()
        .map_or(Ok(0.0), |x| x.value(rows, row))?
    {
        value if value.is_nan() => {
            Err(rows.outside_domain(&atom.text, &atom.call.variables(), row))
        }
        value => Ok(value),
    }
}

/// A missing value is empty.
pub(super) fn text_of<'a>(cell: &'a Cell<'_>) -> std::borrow::Cow<'a, str> {
    cell.as_number().map_or_else(
        || cell.as_text().unwrap_or_default().into(),
        |number| number.to_string().into(),
    )
}
