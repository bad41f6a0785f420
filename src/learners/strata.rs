//! From a user's rows to strata of cases and controls, in which no column has a large common part.

use std::sync::Arc;

use crate::inputs::{Features, Observations, Targets};
use crate::kernel::{Dense, Design, check_memory};
use crate::losses::Stratum;
use crate::outcomes::{Result, ensure, fail, limits};

/// What [`Conditional`](crate::Conditional) regression uses of some data.
///
/// ```
/// use logitron::{Conditional, Dataset, LogisticRegression};
///
/// // The pairs are matched on age, and the third has no case.
/// let x = [[1.0, 50.0], [0.0, 50.0], [0.0, 60.0], [1.0, 60.0], [1.0, 70.0], [0.0, 70.0]];
/// let data = Dataset::new(&x, &[1, 0, 1, 0, 0, 0])?;
/// let strata = Conditional::new(LogisticRegression::new()).strata(&data, &[1, 1, 2, 2, 3, 3])?;
/// assert_eq!((strata.used(), strata.dropped(), strata.constant_columns()), (2, 1, &[1][..]));
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strata {
    pub(super) used: usize,
    pub(super) dropped: usize,
    pub(super) constant: Vec<usize>,
}

impl Strata {
    /// The number of strata that have both a case and a control.
    pub fn used(&self) -> usize {
        self.used
    }

    /// The number of the others, which say nothing of any coefficient.
    pub fn dropped(&self) -> usize {
        self.dropped
    }

    /// The columns that are constant within every stratum that is used, as those are that the strata were matched on.
    pub fn constant_columns(&self) -> &[usize] {
        &self.constant
    }
}

/// One row for each case and control, stratum after stratum.
pub(super) struct Arrangement<'a> {
    pub data: Observations<'a>,
    /// The given row that each is a copy of.
    pub places: Vec<usize>,
    pub strata: Vec<Stratum>,
    pub dropped: usize,
}

impl<'a> Arrangement<'a> {
    /// `sets` has each stratum's rows. If each row's `trials` are given, the rest of its weight is its stratum's.
    pub fn new(
        given: &Observations<'a>,
        sets: &[&[usize]],
        trials: Option<&[f64]>,
    ) -> Result<Self> {
        let (mut places, mut labels, mut weights, mut strata) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut counts = Vec::new();
        for set in sets {
            let weight = stratum_weight(given, set, trials)?;
            counts.clear();
            set.iter()
                .try_for_each(|&row| copies(given, row, weight).map(|own| counts.push(own)))?;
            let [controls, cases] = [0, 1].map(|class| {
                counts
                    .iter()
                    .map(|own| own[class])
                    .fold(0, usize::saturating_add)
            });
            if cases == 0 || controls == 0 {
                continue;
            }
            let (first, size, row) = (
                places.len(),
                cases.saturating_add(controls),
                given.design.stored_row(set[0]),
            );
            ensure!(
                size.saturating_mul(cases.min(controls)) <= limits::STRATUM
                    && first + size <= limits::STRATUM,
                TooLarge,
                "row {row}: its stratum has {cases} cases and {controls} controls, which is past the limit of {} rows, or rows times cases. Strata so large can be a factor in a plain fit",
                limits::STRATUM
            );
            for class in [1, 0] {
                set.iter()
                    .zip(&counts)
                    .for_each(|(&row, own)| places.extend(std::iter::repeat_n(row, own[class])));
                labels.resize(places.len(), class as u16);
            }
            weights.resize(places.len(), weight);
            strata.push(Stratum {
                rows: first..places.len(),
                cases,
                share: weight,
            });
        }
        ensure!(
            !strata.is_empty(),
            Classes,
            "none of the {} strata has both a case and a control: name the matched set, and not the row",
            sets.len()
        );
        let targets = Targets::Classes(Arc::new(labels));
        let data = Observations {
            targets,
            weight_unit: 1.0,
            ..given.select(&places)
        }
        .weighted(weights);
        strata.iter_mut().for_each(|stratum| {
            stratum.share = data.weight(stratum.rows.start) / places.len() as f64
        });
        Ok(Self {
            data,
            places,
            dropped: sets.len() - strata.len(),
            strata,
        })
    }
}

/// The relative rounding in a count that has been stored as a weight and a share, perhaps in `f32`.
const ROUNDING: f64 = 1e-6;

fn stratum_weight(data: &Observations<'_>, set: &[usize], trials: Option<&[f64]>) -> Result<f64> {
    let Some(trials) = trials else { return Ok(1.0) };
    let weight = |row: usize| data.weight(row) * data.weight_unit / trials[row];
    match set
        .iter()
        .find(|&&row| (weight(row) / weight(set[0]) - 1.0).abs() > ROUNDING)
    {
        Some(&other) => {
            let [row, first] = [other, set[0]].map(|row| data.design.stored_row(row));
            let error = fail!(
                InvalidValue,
                "row {row}: its weight is not that of row {first}, in the same stratum. Make them equal, or leave out `stratum_weights`"
            );
            Err(error.at(Some(row), None))
        }
        None => Ok(weight(set[0])),
    }
}

/// The controls and the cases that a row stands for.
fn copies(data: &Observations<'_>, row: usize, stratum_weight: f64) -> Result<[usize; 2]> {
    let (all, target) = (
        data.weight(row) * data.weight_unit / stratum_weight,
        data.targets.get(row),
    );
    let counts = [all * (1.0 - target), all * target];
    if counts
        .iter()
        .any(|count| (count - count.round()).abs() > ROUNDING * all)
    {
        let row = data.design.stored_row(row);
        let error = fail!(
            InvalidValue,
            "row {row}: it stands for no whole number of cases and controls. If the weights are those of whole strata, set `stratum_weights`"
        );
        return Err(error.at(Some(row), None));
    }
    Ok(counts.map(|count| count.round() as usize))
}

/// A copy in which each column has lost, in each stratum, its value that is nearest to zero there. That changes no likelihood,
/// fills no zero in, and keeps the digits of small differences. Also returns the columns that have nothing left.
pub(super) fn shifted(
    design: &Design<'_>,
    strata: &[Stratum],
) -> Result<(Design<'static>, Vec<usize>)> {
    let (width, entries) = (
        design.features(),
        design.rows().saturating_mul(design.row_length()),
    );
    check_memory(entries.saturating_add(3 * width), "a copy of the strata")?;
    // Each column's number of entries in the stratum, and the nearest to zero.
    let (mut nearest, mut varies) = (vec![(0, 0.0_f64); width], vec![false; width]);
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::with_capacity(entries));
    for Stratum { rows, .. } in strata {
        let each = |visit: &mut dyn FnMut(usize, f64)| {
            rows.clone()
                .for_each(|row| design.for_each(row, &mut *visit))
        };
        each(&mut |j, x| {
            nearest[j] = (
                nearest[j].0 + 1,
                if nearest[j].0 == 0 || x.abs() < nearest[j].1.abs() {
                    x
                } else {
                    nearest[j].1
                },
            )
        });
        for row in rows.clone() {
            design.for_each(row, |j, x| {
                let left = if nearest[j].0 == rows.len() {
                    x - nearest[j].1
                } else {
                    x
                };
                varies[j] |= left != 0.0;
                values.push(left);
                indices.extend(design.is_sparse().then_some(j as u32));
            });
            starts.push(values.len());
        }
        each(&mut |j, _| nearest[j].0 = 0);
    }
    let copy = match design.is_sparse() {
        true => Features::owned_csr(width, starts, indices, values)?.design,
        false => Design::dense(Dense::owned(values, design.rows(), width)),
    };
    Ok((copy, (0..width).filter(|&j| !varies[j]).collect()))
}
