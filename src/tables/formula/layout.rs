//! Where each term's columns lie. Within a term, its first atom's columns vary fastest, as in R.

use std::ops::Range;

use super::basis::Basis;
use super::plan::Plan;
use super::rows::Entry;
use crate::outcomes::{Result, ensure, limits};

/// Which columns a row is spread over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    /// Those that a learner sees. An average level has an entry in each of its factor's.
    Features,
    /// One more for each factor's average level, so that scoring it takes no longer than any other.
    Slots,
}

/// An atom's columns within a term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    pub atom: usize,
    /// 1 if it leaves out a base level.
    pub skipped: usize,
    pub width: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TermLayout {
    pub terms: Vec<(Range<usize>, Vec<Axis>)>,
    pub width: usize,
}

impl TermLayout {
    pub fn new(plan: &Plan, bases: &[Basis], has_averages: bool) -> Result<Self> {
        let (mut terms, mut width) = (Vec::new(), 0_usize);
        for (term, parts) in plan.terms.iter().enumerate() {
            let axes = Vec::from_iter(parts.iter().map(|part| {
                let (basis, skipped) = (&bases[part.atom], usize::from(part.has_base));
                let average = usize::from(
                    has_averages && matches!(basis, Basis::Levels(_) | Basis::Groups(_)),
                );
                Axis {
                    atom: part.atom,
                    skipped,
                    width: basis.width() + average - skipped,
                }
            }));
            // An axis without columns must not hide the size of the others, which a row still crosses.
            let bound = axes
                .iter()
                .map(|axis| axis.width.max(1))
                .fold(1, usize::saturating_mul);
            ensure!(
                width.saturating_add(bound) <= limits::FORMULA_COLUMNS,
                TooLarge,
                "with `{}`, the formula is past the limit of {} columns: cross fewer levels, or hash them",
                plan.term_name(term),
                limits::FORMULA_COLUMNS
            );
            let start = width;
            width += axes.iter().map(|axis| axis.width).product::<usize>();
            terms.push((start..width, axes));
        }
        Ok(Self { terms, width })
    }

    /// Appends a row's entries in order, from those of each atom: `own[ends[atom]..ends[atom + 1]]`. Zeros are left out.
    #[inline]
    pub fn spread(&self, own: &[Entry], ends: &[usize], out: &mut Vec<Entry>) {
        let of_axis = |axis: &Axis| {
            let skipped = axis.skipped as u32;
            let entries = own[ends[axis.atom]..ends[axis.atom + 1]].iter();
            entries
                .filter(move |entry| entry.0 >= skipped && entry.1 != 0.0)
                .map(move |&(column, value)| (column - skipped, value))
        };
        for (columns, axes) in &self.terms {
            // Whether a row has the base level is a coin toss, so its entry is written and then perhaps taken back.
            if let ([axis], &[(column, value)]) =
                (&axes[..], &own[ends[axes[0].atom]..ends[axes[0].atom + 1]])
            {
                out.push((
                    (columns.start as u32 + column).wrapping_sub(axis.skipped as u32),
                    value,
                ));
                out.truncate(
                    out.len() - usize::from((column < axis.skipped as u32) | (value == 0.0)),
                );
                continue;
            }
            let (first, mut stride) = (out.len(), axes[0].width as u32);
            of_axis(&axes[0])
                .for_each(|(column, value)| out.push((columns.start as u32 + column, value)));
            for axis in &axes[1..] {
                let end = out.len();
                for (column, factor) in of_axis(axis) {
                    (first..end)
                        .for_each(|n| out.push((out[n].0 + column * stride, out[n].1 * factor)));
                }
                out.drain(first..end);
                stride *= axis.width as u32;
            }
        }
    }

    /// The term that has a column.
    pub fn term_of(&self, column: usize) -> usize {
        self.terms
            .partition_point(|(columns, _)| columns.end <= column)
    }

    /// Each atom of a column's term, with the one of its own columns that goes into it.
    pub fn factors(&self, column: usize) -> impl Iterator<Item = (usize, usize)> {
        let (columns, axes) = &self.terms[self.term_of(column)];
        let mut rest = column - columns.start;
        axes.iter().map(move |axis| {
            let own = rest % axis.width;
            rest /= axis.width;
            (axis.atom, own + axis.skipped)
        })
    }

    /// The column of a term that these of its atoms' own columns go into, if there is one.
    pub fn column_of(&self, term: usize, own: impl Iterator<Item = usize>) -> Option<usize> {
        let (columns, axes) = &self.terms[term];
        let (mut column, mut stride) = (columns.start, 1);
        for (axis, own) in axes.iter().zip(own) {
            column += stride
                * own
                    .checked_sub(axis.skipped)
                    .filter(|&own| own < axis.width)?;
            stride *= axis.width;
        }
        Some(column)
    }

    pub fn name(&self, plan: &Plan, bases: &[Basis], column: usize) -> String {
        Vec::from_iter(
            self.factors(column)
                .map(|(atom, own)| bases[atom].name(plan, atom, own)),
        )
        .join(":")
    }

    /// Coefficients for these features, `outputs` to each, with those of the average levels that some `slots` have.
    pub fn with_averages(
        &self,
        slots: &Self,
        bases: &[Basis],
        coefficients: &[f64],
        outputs: usize,
    ) -> Vec<f64> {
        let mut all = Vec::with_capacity(slots.width * outputs);
        for ((columns, axes), (_, wider)) in self.terms.iter().zip(&slots.terms) {
            let (mut own, mut inner) = (
                coefficients[columns.start * outputs..columns.end * outputs].to_vec(),
                outputs,
            );
            for (n, (axis, wider)) in axes.iter().zip(wider).enumerate() {
                if wider.width > axis.width {
                    // A new group is at the mean of all groups, which is 0.
                    let shares = if let Basis::Levels(levels) = &bases[axis.atom] {
                        &levels.shares[axis.skipped..]
                    } else {
                        &[]
                    };
                    let (outer, block) = (
                        axes[n + 1..].iter().map(|axis| axis.width).product(),
                        inner * axis.width,
                    );
                    let mut extended = Vec::with_capacity(own.len() + outer * inner);
                    for block in (0..outer).map(|n: usize| &own[n * block..][..block]) {
                        let average = |i: usize| {
                            block
                                .iter()
                                .skip(i)
                                .step_by(inner)
                                .zip(shares)
                                .map(|(w, share)| w * share)
                                .sum::<f64>()
                        };
                        extended.extend(block.iter().copied().chain((0..inner).map(average)));
                    }
                    own = extended;
                }
                inner *= wider.width;
            }
            all.extend(own);
        }
        all
    }
}
