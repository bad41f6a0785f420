//! From a user's rows to strata of cases and controls, in which no column has a large common part.

use std::sync::Arc;

use super::Matching;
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
pub(crate) struct Arrangement<'a> {
    pub data: Observations<'a>,
    /// The given row that each is a copy of.
    pub places: Vec<usize>,
    pub strata: Vec<Stratum>,
    pub dropped: usize,
}

impl<'a> Arrangement<'a> {
    pub(super) fn new(given: &Observations<'a>, matching: &Matching) -> Result<Self> {
        let sets = matching.sets();
        let mut places = Vec::new();
        let mut labels = Vec::new();
        let mut weights = Vec::new();
        let mut strata = Vec::new();
        for set in &sets {
            let weight = stratum_weight(given, set, matching)?;
            let counts = set.iter().map(|&row| copies(given, row, weight));
            let counts = counts.collect::<Result<Vec<_>>>()?;
            let total = |class: usize| {
                counts
                    .iter()
                    .map(|own| own[class])
                    .fold(0, usize::saturating_add)
            };
            let [controls, cases] = [0, 1].map(total);
            if cases == 0 || controls == 0 {
                continue;
            }
            let first = places.len();
            let size = cases.saturating_add(controls);
            ensure!(
                size.saturating_mul(cases.min(controls)) <= limits::STRATUM
                    && first + size <= limits::STRATUM,
                TooLarge,
                "row {}: its stratum has {cases} cases and {controls} controls, which is past the limit of {} rows, or rows times cases. Strata so large can be a factor in a plain fit",
                given.design.stored_row(set[0]),
                limits::STRATUM
            );
            for class in [1, 0] {
                for (&row, own) in set.iter().zip(&counts) {
                    places.extend(std::iter::repeat_n(row, own[class]));
                }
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
        let copies = Observations {
            targets: Targets::Classes(Arc::new(labels)),
            weight_unit: 1.0,
            ..given.select(&places)
        };
        let data = copies.weighted(weights);
        for stratum in &mut strata {
            stratum.share = data.weight(stratum.rows.start) / places.len() as f64;
        }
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

fn stratum_weight(data: &Observations<'_>, set: &[usize], matching: &Matching) -> Result<f64> {
    let weight = |row: usize| matching.stratum_weight(data, row).unwrap_or(1.0);
    let differs = |row: &&usize| (weight(**row) / weight(set[0]) - 1.0).abs() > ROUNDING;
    if let Some(&other) = set.iter().find(differs) {
        let [row, first] = [other, set[0]].map(|row| data.design.stored_row(row));
        let error = fail!(
            InvalidValue,
            "row {row}: its weight is not that of row {first}, in the same stratum. Make them equal, or leave out `stratum_weights`"
        );
        return Err(error.at(Some(row), None));
    }
    Ok(weight(set[0]))
}

/// The controls and the cases that a row stands for.
fn copies(data: &Observations<'_>, row: usize, stratum_weight: f64) -> Result<[usize; 2]> {
    let all = data.weight(row) * data.weight_unit / stratum_weight;
    let target = data.targets.get(row);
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
    let width = design.features();
    let entries = design.rows().saturating_mul(design.row_length());
    check_memory(entries.saturating_add(3 * width), "a copy of the strata")?;

    // For each column in the current stratum: how many rows store it, and its value that is nearest to zero.
    let mut stored = vec![0; width];
    let mut nearest = vec![0.0_f64; width];
    let mut varies = vec![false; width];
    let mut starts = vec![0];
    let mut indices = Vec::new();
    let mut values = Vec::with_capacity(entries);
    for Stratum { rows, .. } in strata {
        for row in rows.clone() {
            design.for_each(row, |j, x| {
                if stored[j] == 0 || x.abs() < nearest[j].abs() {
                    nearest[j] = x;
                }
                stored[j] += 1;
            });
        }
        for row in rows.clone() {
            design.for_each(row, |j, x| {
                let has_zero = stored[j] < rows.len();
                let left = if has_zero { x } else { x - nearest[j] };
                varies[j] |= left != 0.0;
                values.push(left);
                if design.is_sparse() {
                    indices.push(j as u32);
                }
            });
            starts.push(values.len());
        }
        for row in rows.clone() {
            design.for_each(row, |j, _| stored[j] = 0);
        }
    }
    let copy = if design.is_sparse() {
        Features::owned_csr(width, starts, indices, values)?.design
    } else {
        Design::dense(Dense::owned(values, design.rows(), width))
    };
    Ok((copy, (0..width).filter(|&j| !varies[j]).collect()))
}
