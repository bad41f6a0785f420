//! Finding a term by its name, and a feature's counterpart in another fit of a formula.

use std::ops::Range;

use hashbrown::HashMap;

use super::basis::Basis;
use super::fitted::FittedFormula;
use super::layout::Space;
use super::syntax::spelled;
use crate::outcomes::{Result, fail, listing};

/// A name without its spaces and its quotes.
fn bare(name: &str) -> String {
    name.replace([' ', '`'], "")
}

impl FittedFormula {
    /// The features of the term with this name. The flag of an imputed variable has none, where the rows have no missing value.
    pub(crate) fn columns_of(&self, term: &str) -> Result<Range<usize>> {
        let names = self.term_names();
        let exact = names.iter().position(|name| name == term);
        if let Some(place) = exact.or_else(|| {
            names
                .iter()
                .position(|name| bare(name).eq_ignore_ascii_case(&bare(term)))
        }) {
            return Ok(self.encoder.layout(Space::Features).terms[place].0.clone());
        }
        let is_flag = |name: &String| bare(term) == bare(&format!("is.na({})", spelled(name)));
        if self.encoder.plan.options.impute && self.variables().iter().any(is_flag) {
            return Ok(0..0);
        }
        Err(fail!(
            InvalidSetting,
            "the formula has no term `{term}`: it has {}",
            listing(names.iter().map(|name| format!("`{name}`")))
        ))
    }

    /// Each feature that an `earlier` formula has too: its place here, and there.
    pub(crate) fn shared_features(&self, earlier: &Self) -> Vec<(usize, usize)> {
        let theirs: HashMap<String, Range<usize>> = earlier
            .term_names()
            .into_iter()
            .zip(earlier.term_columns())
            .collect();
        let mut shared = Vec::new();
        for (term, (name, columns)) in self
            .term_names()
            .iter()
            .zip(self.term_columns())
            .enumerate()
        {
            let Some(others) = theirs.get(name).cloned() else {
                continue;
            };
            if self.is_hashed(term)
                && self.encoder.plan.terms[term].len() == 1
                && columns.len() == others.len()
            {
                shared.extend(columns.zip(others));
                continue;
            }
            let places: HashMap<String, usize> = others
                .map(|column| (earlier.encoder.name(Space::Features, column), column))
                .collect();
            shared.extend(columns.filter_map(|column| {
                Some((
                    column,
                    *places.get(&self.encoder.name(Space::Features, column))?,
                ))
            }));
        }
        shared
    }

    /// Whether a term's columns are a hash's buckets.
    pub(crate) fn is_hashed(&self, term: usize) -> bool {
        self.has_basis(term, |basis| match basis {
            Basis::Words(words) => words.tokenizing.bits.is_some(),
            _ => matches!(basis, Basis::Hashed { .. }),
        })
    }

    pub(crate) fn is_smooth(&self, term: usize) -> bool {
        self.has_basis(term, |basis| matches!(basis, Basis::Smooth(_)))
    }

    /// Whether a term's coefficients only make up a curve together with others: it is a curve, or one is crossed with it.
    pub(crate) fn is_part_of_curve(&self, term: usize) -> bool {
        let plan = &self.encoder.plan;
        let is_curve = |basis: &Basis| {
            matches!(
                basis,
                Basis::Spline(_) | Basis::Polynomial(_) | Basis::Smooth(_)
            ) && basis.width() > 1
        };
        (0..plan.terms.len()).any(|other| {
            (other == term || plan.contains(other, term)) && self.has_basis(other, is_curve)
        })
    }

    /// The name of the level that a term leaves out, if it is one factor.
    pub(crate) fn base_level(&self, term: usize) -> Option<String> {
        let plan = &self.encoder.plan;
        match plan.terms[term][..] {
            [part] if part.has_base => Some(self.encoder.bases[part.atom].name(plan, part.atom, 0)),
            _ => None,
        }
    }

    fn has_basis(&self, term: usize, is_wanted: fn(&Basis) -> bool) -> bool {
        self.encoder.plan.terms[term]
            .iter()
            .any(|part| is_wanted(&self.encoder.bases[part.atom]))
    }
}
