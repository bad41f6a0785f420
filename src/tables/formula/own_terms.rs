//! The terms that have a penalty or a direction of their own, and which of their columns share a strength.

use std::collections::BTreeMap;

use super::call::{Call, Direction};
use super::fitted::FittedFormula;
use super::layout::Space;
use super::plan::{Atom, Part, Plan};
use crate::outcomes::{Result, ensure};
use crate::tuning::marginal::{Block, BlockKind, OwnKind, OwnTerm, TermPart};

impl Plan {
    fn atoms_of<'a>(&'a self, parts: &'a [Part]) -> impl Iterator<Item = &'a Atom> + Clone {
        parts.iter().map(|part| &self.atoms[part.atom])
    }

    pub fn is_random(&self, parts: &[Part]) -> bool {
        self.atoms_of(parts)
            .any(|atom| matches!(atom.call, Call::Group(_)))
    }

    pub fn is_grouping(&self, variable: usize) -> bool {
        self.atoms.iter().any(
            |atom| matches!(&atom.call, Call::Group(variables) if variables.contains(&variable)),
        )
    }

    pub fn is_own(&self, term: usize) -> bool {
        self.atoms_of(&self.terms[term]).any(Atom::is_own)
    }

    /// The text of the first atom that has a penalty or a direction of its own.
    pub fn own_atom(&self) -> Option<&str> {
        self.atoms
            .iter()
            .find(|atom| atom.is_own())
            .map(|atom| atom.text.as_str())
    }
}

/// Fails for a product that could not be what it says.
pub(super) fn check_own_terms(plan: &Plan) -> Result<()> {
    for (term, parts) in plan
        .terms
        .iter()
        .enumerate()
        .filter(|(_, parts)| parts.len() > 1)
    {
        let atoms = plan.atoms_of(parts);
        // Without a frame, a bare name may still turn out to be a factor.
        let is_level = |atom: &&Atom| atom.call.is_factor() || matches!(atom.call, Call::Column(_));
        let others = || atoms.clone().filter(|atom| !is_level(atom));
        ensure!(
            atoms.clone().all(|atom| atom.wrappers.direction.is_none()) || others().count() == 1,
            InvalidSetting,
            "`{}` could rise in some rows and fall in others: cross a term that has a direction only with factors",
            plan.term_name(term)
        );
        let is_slope = |atom: &&Atom| {
            matches!(
                atom.call,
                Call::Number(_) | Call::Scaled(_) | Call::IsMissing(_)
            )
        };
        ensure!(
            !plan.is_random(parts) || others().filter(|atom| !is_slope(atom)).count() == 1,
            InvalidSetting,
            "`{}` is no random slope, which is of a number or a factor. For a curve in each group, write `s(x):ridge(factor(g))`",
            plan.term_name(term)
        );
    }
    Ok(())
}

impl FittedFormula {
    pub(crate) fn own_terms(&self) -> Vec<OwnTerm> {
        let plan = &self.encoder.plan;
        (0..plan.terms.len())
            .filter(|&term| plan.is_own(term))
            .map(|term| self.own_term(term))
            .collect()
    }

    fn own_term(&self, term: usize) -> OwnTerm {
        let (plan, bases) = (&self.encoder.plan, &self.encoder.bases);
        let (parts, kind) = (&plan.terms[term], self.kind_of(term));
        let bounds = match plan
            .atoms_of(parts)
            .find_map(|atom| atom.wrappers.direction)
        {
            Some(Direction::Rising) => [0.0, f64::INFINITY],
            Some(Direction::Falling) => [f64::NEG_INFINITY, 0.0],
            None => [f64::NEG_INFINITY, f64::INFINITY],
        };
        OwnTerm {
            name: self.part_name(term, &[]),
            columns: self.encoder.layout(Space::Features).terms[term].0.clone(),
            bounds,
            has_one_entry: parts
                .iter()
                .all(|part| bases[part.atom].has_levels() || bases[part.atom].width() == 1),
            parts: self.parts_of(term, &kind),
            kind,
        }
    }

    fn kind_of(&self, term: usize) -> OwnKind {
        let plan = &self.encoder.plan;
        let mut atoms = plan.atoms_of(&plan.terms[term]);
        let has = |is_wanted: fn(&Call) -> bool| atoms.clone().any(|atom| is_wanted(&atom.call));
        if atoms.clone().all(|atom| !atom.has_own_penalty()) {
            OwnKind::Unpenalized
        } else if has(|call| matches!(call, Call::Words { .. } | Call::Hash { .. })) {
            OwnKind::Text
        } else if has(|call| matches!(call, Call::Smooth { .. })) {
            OwnKind::Curve
        } else if let Some(Atom {
            call: Call::Group(variables),
            ..
        }) = atoms.find(|atom| matches!(atom.call, Call::Group(_)))
        {
            OwnKind::Group(
                Vec::from_iter(
                    variables
                        .iter()
                        .map(|&variable| plan.variables[variable].as_str()),
                )
                .join(":"),
            )
        } else {
            OwnKind::Ridge
        }
    }

    /// A curve or a random slope has a part for each level of its plain factors. Each curve's line and bends are blocks of their own.
    fn parts_of(&self, term: usize, kind: &OwnKind) -> Vec<TermPart> {
        let (plan, layout) = (&self.encoder.plan, self.encoder.layout(Space::Features));
        let is_random = matches!(kind, OwnKind::Group(_));
        let has_part_by_level = |atom: usize| {
            (is_random || *kind == OwnKind::Curve)
                && plan.atoms[atom].call.is_factor()
                && !plan.atoms[atom].has_own_penalty()
        };
        let has_line = |atom: usize| {
            matches!(
                plan.atoms[atom].call,
                Call::Smooth {
                    is_monotone: false,
                    ..
                }
            )
        };

        let mut parts = BTreeMap::<Vec<(usize, usize)>, BTreeMap<Vec<bool>, Vec<usize>>>::new();
        for column in layout.terms[term]
            .0
            .clone()
            .filter(|_| *kind != OwnKind::Text)
        {
            let levels = layout
                .factors(column)
                .filter(|&(atom, _)| has_part_by_level(atom))
                .collect();
            let are_bends = layout
                .factors(column)
                .filter(|&(atom, _)| has_line(atom))
                .map(|(_, own)| own > 0)
                .collect();
            parts
                .entry(levels)
                .or_default()
                .entry(are_bends)
                .or_default()
                .push(column);
        }
        if parts.is_empty() {
            parts.insert(Vec::new(), BTreeMap::new());
        }
        let parts_have =
            |is_wanted: fn(&Atom) -> bool| plan.atoms_of(&plan.terms[term]).any(is_wanted);
        let block = |(are_bends, columns): (Vec<bool>, Vec<usize>)| {
            let kind = match kind {
                OwnKind::Group(_) => BlockKind::Random,
                OwnKind::Curve
                    if are_bends == [false]
                        && parts_have(|atom| atom.wrappers.is_ridge && !atom.call.is_factor()) =>
                {
                    BlockKind::Ridge
                }
                OwnKind::Curve
                    if are_bends == [false] && !parts_have(|atom| atom.wrappers.is_ridge) =>
                {
                    BlockKind::Line
                }
                OwnKind::Curve => BlockKind::Bends,
                _ => BlockKind::Ridge,
            };
            Block { columns, kind }
        };
        let part = |(levels, blocks): (Vec<(usize, usize)>, BTreeMap<_, _>)| TermPart {
            name: self.part_name(term, &levels),
            blocks: blocks.into_iter().map(block).collect(),
        };
        parts.into_iter().map(part).collect()
    }

    /// The term's name, with some of its atoms at a level each. A random slope is written as in lme4.
    fn part_name(&self, term: usize, levels: &[(usize, usize)]) -> String {
        let (plan, bases) = (&self.encoder.plan, &self.encoder.bases);
        let name = |part: &Part| match levels.iter().find(|(atom, _)| *atom == part.atom) {
            Some(&(atom, level)) => bases[atom].name(plan, atom, level),
            None => plan.label(part.atom).to_owned(),
        };
        let (groups, mut others): (Vec<&Part>, Vec<&Part>) = plan.terms[term]
            .iter()
            .partition(|&part| plan.is_random(std::slice::from_ref(part)));
        crate::kernel::sort_by_key(&mut others, |part| !plan.atoms[part.atom].is_own());
        let product = Vec::from_iter(others.into_iter().map(name)).join(":");
        match groups.first().map(|group| name(group)) {
            Some(group) if product.is_empty() => group,
            Some(group) => group.replacen('1', &format!("0 + {product}"), 1),
            None => product,
        }
    }
}
