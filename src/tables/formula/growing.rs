//! A formula on a stream, whose factors gain levels as those appear.
//!
//! No level has a share in the average. So one that is unseen adds nothing to a score, as it will when it is first learnt.

use std::sync::Arc;

use hashbrown::HashSet;

use super::basis::Basis;
use super::call::Call;
use super::encoder::Encoder;
use super::layout::Space;
use super::levels::Levels;
use super::response::Roles;
use super::rows::{Rows, inexact, shown};
use super::{FittedFormula, Formula};
use crate::inputs::INEXACT;
use crate::io::are_spelled_alike;
use crate::outcomes::{Error, Result, ensure, fail, limits};
use crate::tables::frame::{Cell, Frame};

fn without_shares(names: Vec<String>, has_missing: bool) -> Basis {
    let shares = vec![0.0; names.len() + usize::from(has_missing)];
    Basis::Levels(Box::new(Levels::new(names, [false, has_missing], shares)))
}

impl Formula {
    /// Fits it to the first rows of a stream. `None` if none of them is to be learnt.
    pub(crate) fn start_stream(
        &self,
        frame: &Frame,
        weight: Option<&str>,
    ) -> Result<Option<FittedFormula>> {
        let roles = Roles {
            weight,
            is_penalized: true,
            is_shard: true,
            ..Roles::default()
        };
        let too_few = |error: Error| {
            match frame.rows() {
            1 => error.within("the first rows fix what a formula learns, and one record may be too few: start with a frame"),
            _ => error,
        }
        };
        let mut training = self.training(frame, roles).map_err(too_few)?;
        let plan = &mut training.plan;
        ensure!(
            plan.intercept,
            Unsupported,
            "an online learner always has an intercept: leave out the formula's `0 +`"
        );
        ensure!(
            plan.options.pool_rare.is_none(),
            Unsupported,
            "a stream does not tell in time which levels are rare: leave out `pool_rare`"
        );
        for atom in &plan.atoms {
            ensure!(
                !matches!(atom.call, Call::Offset(_)),
                Unsupported,
                "an online learner takes no offsets: use a batch fit"
            );
            if let Call::Words {
                tokenizing,
                min_count,
                ..
            } = &atom.call
            {
                ensure!(
                    tokenizing.bits.is_some() && *min_count <= 1,
                    Unsupported,
                    "`{}` would pass over each word that the first rows lack: give it `bits = 18`, and no `min_count`",
                    atom.text
                );
            }
        }
        plan.options.average_unseen = true;
        if training.is_empty() {
            return Ok(None);
        }
        let formula = training.fit_first_rows().map_err(too_few)?;
        let basis = |basis: &Basis| match basis {
            Basis::Levels(levels) => without_shares(levels.names.clone(), levels.has_missing),
            other => other.clone(),
        };
        formula
            .with_bases(formula.encoder.bases.iter().map(basis).collect())
            .map(Some)
    }
}

impl FittedFormula {
    fn with_bases(&self, bases: Vec<Basis>) -> Result<Self> {
        let Encoder {
            plan,
            fills,
            coding,
            ..
        } = &*self.encoder;
        let encoder = Encoder::new(plan.clone(), bases, fills.clone(), coding.clone())?;
        Ok(Self {
            encoder: Arc::new(encoder),
            ..self.clone()
        })
    }

    /// Whether [`Formula::start_stream`] could have made it.
    pub(crate) fn is_for_stream(&self) -> bool {
        let can_grow = |basis: &Basis| match basis {
            Basis::Levels(levels) => {
                !levels.has_rare && levels.shares.iter().all(|&share| share == 0.0)
            }
            _ => true,
        };
        self.has_intercept()
            && !self.encoder.has_offsets()
            && self.encoder.bases.iter().all(can_grow)
    }

    /// With the levels of some `picked` rows after its own, if they have any new ones.
    pub(crate) fn grown(
        &self,
        frame: &Frame,
        rows: &Rows<'_>,
        picked: &[usize],
    ) -> Result<Option<Self>> {
        let mut bases = None;
        for (atom, basis) in self.encoder.bases.iter().enumerate() {
            if let Basis::Levels(levels) = basis
                && let Some(grown) = self.encoder.grown_levels(
                    atom,
                    levels,
                    (rows, picked),
                    frame.merge_spellings,
                )?
            {
                bases.get_or_insert_with(|| self.encoder.bases.clone())[atom] = grown;
            }
        }
        bases.map(|bases| self.with_bases(bases)).transpose()
    }
}

impl Encoder {
    fn grown_levels(
        &self,
        atom: usize,
        levels: &Levels,
        (rows, picked): (&Rows<'_>, &[usize]),
        merge: Option<bool>,
    ) -> Result<Option<Basis>> {
        if let Call::Factor { variable, .. } = self.plan.atoms[atom].call
            && let Some(column) = rows.column(variable)
        {
            column.check_as_levels(merge)?;
        }
        let (mut added, mut known) = (Vec::new(), HashSet::new());
        let mut has_missing = levels.has_missing;
        for &row in picked {
            let cell = self.factor_cell(atom, rows, row)?;
            let is_new = match (
                &cell,
                levels.find(&cell).map(|level| levels.name(level as usize)),
            ) {
                (Cell::Missing, _) => {
                    has_missing = true;
                    false
                }
                (&Cell::Number(number), _) if number.abs() >= INEXACT => {
                    return Err(rows.in_row(inexact(number), row));
                }
                (Cell::Text(text), Some(level)) if !are_spelled_alike(text, level) => {
                    let (label, text) = (self.plan.label(atom), shown(&cell));
                    let error = fail!(
                        Ambiguous,
                        "`{label}` has {text} and, in earlier rows, {level:?}. Spell them alike, or learn from frames whose `merge_spellings` says whether they are the same"
                    );
                    !merge.ok_or_else(|| rows.in_row(error, row))?
                }
                (Cell::Number(_), None) => !levels.is_ambiguous(&cell),
                (_, level) => level.is_none(),
            };
            if is_new && known.insert(cell.to_string()) {
                added.push(cell.to_string());
            }
        }
        if added.is_empty() && has_missing == levels.has_missing {
            return Ok(None);
        }
        ensure!(
            levels.names.len() + added.len() <= limits::CLASSES,
            TooLarge,
            "`{0}` is past the limit of {1} levels in a stream: write `hash({0})`",
            self.plan.label(atom),
            limits::CLASSES
        );
        Ok(Some(without_shares(
            [&levels.names[..], &added].concat(),
            has_missing,
        )))
    }

    /// Where a feature lies once this encoder has `grown`. The level of missing values is its factor's last, and so moves.
    pub fn feature_when(&self, grown: &Self, feature: usize) -> Option<usize> {
        let own = |(atom, own): (usize, usize)| match (&self.bases[atom], &grown.bases[atom]) {
            (Basis::Levels(old), Basis::Levels(new)) if own == old.names.len() => new.names.len(),
            _ => own,
        };
        let features = self.layout(Space::Features);
        grown.layout(Space::Features).column_of(
            features.term_of(feature),
            features.factors(feature).map(own),
        )
    }

    /// The feature that a slot is, unless it stands for an unseen level.
    pub fn feature_in(&self, slot: usize) -> Option<usize> {
        let slots = self.layout(Space::Slots);
        self.layout(Space::Features)
            .column_of(slots.term_of(slot), slots.factors(slot).map(|(_, own)| own))
    }
}
