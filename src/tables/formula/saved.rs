//! A fitted formula's part of the saved format. An atom is kept as its text, which the grammar reads again.

use std::sync::Arc;

use serde::de::{Error as _, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::arithmetic::Expression;
use super::basis::Basis;
use super::call::{Call, Knots};
use super::encoder::Encoder;
use super::fitted::FittedFormula;
use super::groups::Groups;
use super::levels::Levels;
use super::plan::{Atom, Options, Part, Plan, Variables};
use super::polynomial::Polynomial;
use super::response::WeightColumn;
use super::spline::Spline;
use super::words::{Tokenizing, Words};
use crate::inputs::Class;
use crate::io::Coding;
use crate::models::saved::{Since, Version, Versioned, next};
use crate::outcomes::{Result, ensure, fail, limits};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Formula")]
struct WireFormula {
    logitron_formula: Version<2>,
    text: String,
    response: String,
    intercept: bool,
    options: Options,
    dropped_rows: usize,
    /// Each with its fill value.
    variables: Vec<(String, Option<f64>)>,
    atoms: Vec<(String, WireBasis)>,
    /// For each term its atoms, each with whether it leaves out a base level.
    terms: Vec<Vec<(usize, bool)>>,
    coding: Coding,
    #[serde(default)]
    trials: Option<String>,
    /// From version 2.
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    event: Since<Option<Class>>,
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    weight: Since<Option<WeightColumn>>,
}

impl<'de> Versioned<'de> for WireFormula {
    const NAME: &'static str = "Formula";
    const FIELDS: &'static [&'static str] = &[
        "logitron_formula",
        "text",
        "response",
        "intercept",
        "options",
        "dropped_rows",
        "variables",
        "atoms",
        "terms",
        "coding",
        "trials",
        "event",
        "weight",
    ];

    fn from_items<A: SeqAccess<'de>>(items: &mut A) -> Result<Self, A::Error> {
        let logitron_formula: Version<2> = next(items)?;
        Ok(Self {
            logitron_formula,
            text: next(items)?,
            response: next(items)?,
            intercept: next(items)?,
            options: next(items)?,
            dropped_rows: next(items)?,
            variables: next(items)?,
            atoms: next(items)?,
            terms: next(items)?,
            coding: next(items)?,
            trials: next(items)?,
            event: Since::read(logitron_formula.0 >= 2, items)?,
            weight: Since::read(logitron_formula.0 >= 2, items)?,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Basis", rename_all = "lowercase")]
enum WireBasis {
    Plain,
    Levels {
        names: Vec<String>,
        rare: bool,
        missing: bool,
        shares: Vec<f64>,
    },
    Bins {
        cuts: Vec<f64>,
    },
    Polynomial {
        centre: f64,
        scale: f64,
        first: f64,
        means: Vec<f64>,
        norms: Vec<f64>,
    },
    Spline {
        knots: Vec<f64>,
    },
    Words {
        texts: u64,
        counts: Vec<(u32, u64)>,
        names: Vec<String>,
    },
    /// From version 2: words with emoji. If they are hashed, their unseen buckets count too.
    Tokens {
        texts: u64,
        counts: Vec<(u32, u64)>,
        names: Vec<String>,
    },
    /// From version 2: a hash to which a Boolean is its 1 or 0.
    Hashed,
    /// From version 2.
    List {
        length: usize,
    },
    /// From version 2: for each stretch, each column's cubic.
    Smooth {
        knots: Vec<f64>,
        pieces: Vec<Vec<[f64; 4]>>,
    },
    /// From version 2: each variable's levels, and the combinations of those that are groups.
    Groups {
        levels: Vec<Vec<String>>,
        keys: Vec<u64>,
    },
}

impl From<&Basis> for WireBasis {
    fn from(basis: &Basis) -> Self {
        match basis {
            Basis::Hashed {
                reads_booleans: true,
                ..
            } => Self::Hashed,
            Basis::Plain | Basis::Empty | Basis::Hashed { .. } => Self::Plain,
            &Basis::List(length) => Self::List { length },
            Basis::Levels(it) => Self::Levels {
                names: it.names.clone(),
                rare: it.has_rare,
                missing: it.has_missing,
                shares: it.shares.clone(),
            },
            Basis::Bins(cuts) | Basis::Steps(cuts) => Self::Bins { cuts: cuts.clone() },
            Basis::Smooth(it) => Self::Smooth {
                knots: it.knots.clone(),
                pieces: it.pieces.clone(),
            },
            Basis::Groups(it) => Self::Groups {
                levels: it
                    .factors
                    .iter()
                    .map(|levels| levels.names.clone())
                    .collect(),
                keys: it.keys.clone(),
            },
            Basis::Polynomial(it) => Self::Polynomial {
                centre: it.centre,
                scale: it.scale,
                first: it.first,
                means: it.means.clone(),
                norms: it.norms.clone(),
            },
            Basis::Spline(spline) => Self::Spline {
                knots: spline.knots.clone(),
            },
            Basis::Words(it) if it.tokenizing.keeps_emoji => Self::Tokens {
                texts: it.texts,
                counts: it.counts.clone(),
                names: it.names.clone(),
            },
            Basis::Words(it) => Self::Words {
                texts: it.texts,
                counts: it.counts.clone(),
                names: it.names.clone(),
            },
        }
    }
}

impl WireBasis {
    /// `None` unless it is sound, and what the atom's call needs.
    fn open(self, atom: &mut Atom) -> Option<Basis> {
        if let Call::Column(variable) = atom.call {
            atom.call = match self {
                Self::Levels { .. } => Call::Factor {
                    variable,
                    base: None,
                },
                Self::List { .. } => Call::List(variable),
                _ => Call::Number(Expression::Variable(variable)),
            };
        }
        match (self, &atom.call) {
            (Self::Bins { cuts }, Call::Number(x)) if x.is_logical() && cuts == [0.0] => {
                Some(Basis::Bins(cuts))
            }
            (Self::Plain, Call::Number(_) | Call::Offset(_) | Call::IsMissing(_)) => {
                Some(Basis::Plain)
            }
            (kind @ (Self::Plain | Self::Hashed), Call::Hash { bits, .. }) => Some(Basis::Hashed {
                width: 1 << bits,
                reads_booleans: matches!(kind, Self::Hashed),
            }),
            (Self::List { length }, Call::List(_)) => (1..=limits::FORMULA_COLUMNS)
                .contains(&length)
                .then_some(Basis::List(length)),
            (
                Self::Levels {
                    names,
                    rare,
                    missing,
                    shares,
                },
                Call::Factor { .. } | Call::Recoded(_),
            ) => {
                let is_sound = !shares.is_empty()
                    && shares.len() == names.len() + usize::from(rare) + usize::from(missing)
                    && shares.iter().all(|share| (0.0..=1.0).contains(share));
                is_sound
                    .then(|| Basis::Levels(Box::new(Levels::new(names, [rare, missing], shares))))
            }
            (Self::Bins { cuts }, Call::Bins(_, count)) => (cuts.len() < *count
                && cuts.is_sorted_by(|a, b| a < b))
            .then_some(Basis::Bins(cuts)),
            (
                Self::Polynomial {
                    centre,
                    scale,
                    first,
                    means,
                    norms,
                },
                call @ (Call::Polynomial(..) | Call::Scaled(_)),
            ) => {
                let degree = if let Call::Polynomial(_, degree) = call {
                    *degree
                } else {
                    1
                };
                let is_sound = [means.len(), norms.len()] == [degree; 2]
                    && norms.iter().chain([&scale]).all(|&norm| norm > 0.0);
                is_sound.then_some(Basis::Polynomial(Polynomial {
                    centre,
                    scale,
                    first,
                    means,
                    norms,
                }))
            }
            (Self::Bins { cuts }, Call::Steps(_, count)) => (cuts.len() < *count
                && cuts.is_sorted_by(|a, b| a < b))
            .then_some(Basis::Steps(cuts)),
            (Self::Smooth { knots, pieces }, Call::Smooth { .. }) => {
                Spline::of_pieces(knots, pieces).map(Basis::Smooth)
            }
            (Self::Groups { levels, keys }, Call::Group(variables))
                if levels.len() == variables.len() =>
            {
                Groups::new(levels, keys).map(|groups| Basis::Groups(Box::new(groups)))
            }
            (Self::Spline { knots }, Call::Spline(_, asked)) => {
                let most = match asked {
                    Knots::Count(df) => df + 1,
                    Knots::Given(inner, _) => inner.len() + 2,
                };
                (knots.len() <= most)
                    .then(|| Spline::new(knots))?
                    .map(Basis::Spline)
            }
            (
                Self::Words {
                    texts,
                    counts,
                    names,
                },
                Call::Words { tokenizing, .. },
            ) => {
                let tokenizing = Tokenizing {
                    keeps_emoji: false,
                    ..tokenizing.clone()
                };
                Some(Basis::Words(Box::new(open_words(
                    tokenizing, texts, counts, names,
                )?)))
            }
            (
                Self::Tokens {
                    texts,
                    counts,
                    names,
                },
                Call::Words {
                    tokenizing,
                    min_count,
                    ..
                },
            ) => {
                let words = open_words(tokenizing.clone(), texts, counts, names)?;
                Some(Basis::Words(Box::new(
                    words.with_unseen_buckets(*min_count),
                )))
            }
            _ => None,
        }
    }
}

fn open_words(
    tokenizing: Tokenizing,
    texts: u64,
    counts: Vec<(u32, u64)>,
    names: Vec<String>,
) -> Option<Words> {
    let width = tokenizing.bits.map_or(names.len(), |bits| 1 << bits);
    let is_sound = names.len()
        == if tokenizing.bits.is_some() {
            0
        } else {
            counts.len()
        }
        && counts.is_sorted_by(|a, b| a.0 < b.0)
        && counts
            .iter()
            .all(|&(column, count)| (column as usize) < width && count <= texts);
    is_sound.then(|| Words::new(tokenizing, texts, counts, names))
}

impl Serialize for FittedFormula {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Encoder {
            plan,
            bases,
            fills,
            coding,
            ..
        } = &*self.encoder;
        let atoms = Vec::from_iter(
            plan.atoms
                .iter()
                .zip(bases)
                .map(|(atom, basis)| (atom.text.clone(), basis.into())),
        );
        let is_new = |(_, basis): &(String, WireBasis)| {
            matches!(
                basis,
                WireBasis::Tokens { .. } | WireBasis::Hashed | WireBasis::List { .. }
            )
        };
        let version = if atoms.iter().any(is_new)
            || plan.own_atom().is_some()
            || self.event.is_some()
            || self.weight_column.is_some()
        {
            2
        } else {
            1
        };
        let wire = WireFormula {
            logitron_formula: Version(version),
            event: Since::new(version >= 2, self.event.clone()),
            weight: Since::new(version >= 2, self.weight_column.clone()),
            text: plan.text.clone(),
            response: plan.response.clone(),
            intercept: plan.intercept,
            options: plan.options,
            dropped_rows: self.dropped,
            variables: plan
                .variables
                .iter()
                .cloned()
                .zip(fills.iter().copied())
                .collect(),
            atoms,
            terms: plan
                .terms
                .iter()
                .map(|parts| {
                    parts
                        .iter()
                        .map(|part| (part.atom, part.has_base))
                        .collect()
                })
                .collect(),
            coding: coding.clone(),
            trials: plan.trials.clone(),
        };
        wire.serialize(out)
    }
}

impl<'de> Deserialize<'de> for FittedFormula {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open(WireFormula::read(input)?).map_err(D::Error::custom)
    }
}

fn open(wire: WireFormula) -> Result<FittedFormula> {
    let WireFormula {
        text,
        response,
        intercept,
        options,
        variables,
        atoms,
        terms,
        coding,
        trials,
        ..
    } = wire;
    let ((names, fills), mut known): ((Vec<String>, Vec<_>), _) =
        (variables.into_iter().unzip(), Variables::default());
    names.iter().for_each(|name| _ = known.number(name));
    let atom = |(text, basis): (String, WireBasis)| {
        let mut atom = known.atom(&text)?;
        let basis = basis
            .open(&mut atom)
            .ok_or_else(|| fail!(Format, "what `{text}` has learnt does not fit it"))?;
        Ok((atom, basis))
    };
    let (atoms, bases): (Vec<Atom>, Vec<Basis>) =
        atoms.into_iter().map(atom).collect::<Result<_>>()?;
    ensure!(
        known.names == names,
        Format,
        "its variables are not those that its terms read"
    );
    ensure!(
        !Variables::default()
            .atom(&response)?
            .call
            .variables()
            .is_empty(),
        Format,
        "its response reads no column"
    );
    let is_sound = |&(atom, has_base): &(usize, bool)| {
        bases
            .get(atom)
            .is_some_and(|basis| !has_base || matches!(basis, Basis::Levels(_) | Basis::Bins(_)))
            && !matches!(atoms[atom].call, Call::Offset(_))
    };
    ensure!(
        terms.len() <= 2 * limits::TERMS
            && terms
                .iter()
                .all(|parts| !parts.is_empty() && parts.iter().all(is_sound)),
        Format,
        "its terms do not fit its atoms"
    );
    let terms = terms
        .iter()
        .map(|parts| {
            parts
                .iter()
                .map(|&(atom, has_base)| Part { atom, has_base })
                .collect()
        })
        .collect();
    let plan = Plan {
        text,
        response,
        trials,
        variables: names,
        atoms,
        terms,
        intercept,
        options,
    };
    let encoder = Arc::new(Encoder::new(plan, bases, fills, coding)?);
    Ok(FittedFormula {
        encoder,
        event: wire.event.or_default(),
        weight_column: wire.weight.or_default(),
        dropped: wire.dropped_rows,
    })
}
