//! A fitted formula's part of the saved format. An atom is kept as its text, which the grammar reads again.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::arithmetic::Expression;
use super::basis::Basis;
use super::call::Call;
use super::encoder::Encoder;
use super::fitted::FittedFormula;
use super::levels::Levels;
use super::plan::{Atom, Options, Part, Plan, Variables};
use super::polynomial::Polynomial;
use super::spline::Spline;
use super::words::Words;
use crate::base::{Result, ensure, fail, limits};
use crate::io::Coding;
use crate::persist::Version;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Formula")]
struct WireFormula {
    logitron_formula: Version,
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
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Basis", rename_all = "lowercase")]
enum WireBasis {
    Plain,
    Levels { names: Vec<String>, rare: bool, missing: bool, shares: Vec<f64> },
    Bins { cuts: Vec<f64> },
    Polynomial { centre: f64, scale: f64, first: f64, means: Vec<f64>, norms: Vec<f64> },
    Spline { knots: Vec<f64> },
    Words { texts: u64, counts: Vec<(u32, u64)>, names: Vec<String> },
}

impl From<&Basis> for WireBasis {
    fn from(basis: &Basis) -> Self {
        match basis {
            Basis::Plain | Basis::Empty | Basis::Hashed(_) => Self::Plain,
            Basis::Levels(it) => Self::Levels {
                names: it.names.clone(),
                rare: it.has_rare,
                missing: it.has_missing,
                shares: it.shares.clone(),
            },
            Basis::Bins(cuts) => Self::Bins { cuts: cuts.clone() },
            Basis::Polynomial(it) => Self::Polynomial {
                centre: it.centre,
                scale: it.scale,
                first: it.first,
                means: it.means.clone(),
                norms: it.norms.clone(),
            },
            Basis::Spline(spline) => Self::Spline { knots: spline.knots.clone() },
            Basis::Words(it) => Self::Words { texts: it.texts, counts: it.counts.clone(), names: it.names.clone() },
        }
    }
}

impl WireBasis {
    /// `None` unless it is sound, and what the atom's call needs.
    fn open(self, atom: &mut Atom) -> Option<Basis> {
        if let Call::Column(variable) = atom.call {
            let is_factor = matches!(self, Self::Levels { .. });
            atom.call = if is_factor {
                Call::Factor { variable, base: None }
            } else {
                Call::Number(Expression::Variable(variable))
            };
        }
        match (self, &atom.call) {
            (Self::Bins { cuts }, Call::Number(x)) if x.is_comparison() && cuts == [0.0] => Some(Basis::Bins(cuts)),
            (Self::Plain, Call::Number(_) | Call::Offset(_) | Call::IsMissing(_)) => Some(Basis::Plain),
            (Self::Plain, Call::Hash { bits, .. }) => Some(Basis::Hashed(1 << bits)),
            (Self::Levels { names, rare, missing, shares }, Call::Factor { .. }) => {
                let is_sound = !shares.is_empty()
                    && shares.len() == names.len() + usize::from(rare) + usize::from(missing)
                    && shares.iter().all(|share| (0.0..=1.0).contains(share));
                is_sound.then(|| Basis::Levels(Box::new(Levels::new(names, [rare, missing], shares))))
            }
            (Self::Bins { cuts }, Call::Bins(_, count)) => {
                (cuts.len() < *count && cuts.is_sorted_by(|a, b| a < b)).then_some(Basis::Bins(cuts))
            }
            (Self::Polynomial { centre, scale, first, means, norms }, Call::Polynomial(_, degree)) => {
                let is_sound =
                    [means.len(), norms.len()] == [*degree; 2] && norms.iter().chain([&scale]).all(|&norm| norm > 0.0);
                is_sound.then_some(Basis::Polynomial(Polynomial { centre, scale, first, means, norms }))
            }
            (Self::Spline { knots }, Call::Spline(_, df)) => {
                (knots.len() <= df + 1).then(|| Spline::new(knots))?.map(Basis::Spline)
            }
            (Self::Words { texts, counts, names }, &Call::Words { pairs, bits, .. }) => {
                let width = bits.map_or(names.len(), |bits| 1 << bits);
                let is_sound = names.len() == if bits.is_some() { 0 } else { counts.len() }
                    && counts.is_sorted_by(|a, b| a.0 < b.0)
                    && counts.iter().all(|&(column, count)| (column as usize) < width && count <= texts);
                is_sound.then(|| Basis::Words(Box::new(Words::new(pairs, bits, texts, counts, names))))
            }
            _ => None,
        }
    }
}

impl Serialize for FittedFormula {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Encoder { plan, bases, fills, coding, .. } = &*self.encoder;
        let wire = WireFormula {
            logitron_formula: Version(1),
            text: plan.text.clone(),
            response: plan.response.clone(),
            intercept: plan.intercept,
            options: plan.options,
            dropped_rows: self.dropped,
            variables: plan.variables.iter().cloned().zip(fills.iter().copied()).collect(),
            atoms: plan.atoms.iter().zip(bases).map(|(atom, basis)| (atom.text.clone(), basis.into())).collect(),
            terms: plan
                .terms
                .iter()
                .map(|parts| parts.iter().map(|part| (part.atom, part.has_base)).collect())
                .collect(),
            coding: coding.clone(),
            trials: plan.trials.clone(),
        };
        wire.serialize(out)
    }
}

impl<'de> Deserialize<'de> for FittedFormula {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open(WireFormula::deserialize(input)?).map_err(D::Error::custom)
    }
}

fn open(
    WireFormula { text, response, intercept, options, dropped_rows, variables, atoms, terms, coding, trials, .. }: WireFormula,
) -> Result<FittedFormula> {
    let ((names, fills), mut known): ((Vec<String>, Vec<_>), _) = (variables.into_iter().unzip(), Variables::default());
    names.iter().for_each(|name| _ = known.number(name));
    let atom = |(text, basis): (String, WireBasis)| {
        let mut atom = known.atom(&text)?;
        let basis = basis.open(&mut atom).ok_or_else(|| fail!(Format, "what `{text}` has learnt does not fit it"))?;
        Ok((atom, basis))
    };
    let (atoms, bases): (Vec<Atom>, Vec<Basis>) = atoms.into_iter().map(atom).collect::<Result<_>>()?;
    ensure!(known.names == names, Format, "its variables are not those that its terms read");
    ensure!(!Variables::default().atom(&response)?.call.variables().is_empty(), Format, "its response reads no column");
    let is_sound = |&(atom, has_base): &(usize, bool)| {
        bases.get(atom).is_some_and(|basis| !has_base || matches!(basis, Basis::Levels(_) | Basis::Bins(_)))
            && !matches!(atoms[atom].call, Call::Offset(_))
    };
    ensure!(
        terms.len() <= 2 * limits::TERMS && terms.iter().all(|parts| !parts.is_empty() && parts.iter().all(is_sound)),
        Format,
        "its terms do not fit its atoms"
    );
    let terms =
        terms.iter().map(|parts| parts.iter().map(|&(atom, has_base)| Part { atom, has_base }).collect()).collect();
    let plan = Plan { text, response, trials, variables: names, atoms, terms, intercept, options };
    Ok(FittedFormula { encoder: Arc::new(Encoder::new(plan, bases, fills, coding)?), dropped: dropped_rows })
}
