//! OWL-QN's preconditioner: the Hessian's diagonal on a set's members, after each column is centred by the curvature.
//!
//! Its centred columns are those of `step/jacobi.rs`. But it has an entry for each member alone, which is all that
//! workers exchange, and the L1 term bounds each entry where that one blends in a ridge.

use std::mem::take;
use std::ops::Range;

use nalgebra::DVector;

use super::class_shifts::ColumnClasses;
use crate::kernel::vector;
use crate::outcomes::Result;
use crate::solver::certify::{Coordinate, duality_gap};
use crate::solver::penalty::{PenaltyTerm, TINY};
use crate::solver::risk::{Gather, Layout, Risk};
use crate::solver::step::CentredColumn;

/// An unknown whose rows have lost their curvature is kept from a step whose L1 term costs more than the objective over this.
const STEPS_TO_THE_OBJECTIVE: f64 = 50.0;

/// A guess at `Σ a²/ℓ″`. It is about 1 for a likelihood that fits.
const USUAL_PEARSON: f64 = 2.0;

#[derive(Clone, Copy)]
struct Centre {
    /// Which member is the coefficient's intercept.
    intercept: usize,
    /// Of its column, with the rows weighted by their curvature.
    mean: f64,
}

#[derive(Default)]
pub(super) struct CentredJacobi {
    pub inverses: Vec<f64>,
    /// For each coefficient. It is empty without intercepts.
    centres: Vec<Centre>,
    /// It is empty but for a softmax.
    pub classes: Vec<ColumnClasses>,
    /// The objective when it was formed.
    pub value: f64,
}

impl CentredJacobi {
    /// The diagonal at `w` for the unknowns at some rising `places`, among which are all the intercepts.
    pub fn new(
        risk: &dyn Risk,
        w: &[f64],
        places: &[usize],
        terms: &[PenaltyTerm],
        value: f64,
    ) -> Result<Self> {
        let layout = risk.layout();
        let gathers: &[Gather] = if layout.intercept {
            &[Gather::Squares, Gather::Entries]
        } else {
            &[Gather::Squares]
        };
        let runs = shared_columns(layout, places);
        let mut diagonal = risk.summed()?.sum_curvature(0, &|shard| {
            let mut moments = Vec::new();
            for &gather in gathers {
                let mut all = shard.gather_curvature(w, gather);
                moments.extend(places.iter().map(|&place| take(&mut all[place])));
                if gather == Gather::Squares {
                    let of_others = |run: &Range<usize>| {
                        vector::sum(&all[layout.span(layout.column(places[run.start]))])
                    };
                    moments.extend(runs.iter().map(of_others));
                }
            }
            moments
        })?;
        let sums = diagonal.split_off(places.len() + runs.len());
        let others = diagonal.split_off(places.len());
        let column = |(places, others)| ColumnClasses { places, others };
        let classes = runs.into_iter().zip(others).map(column).collect();

        let mut centres = Vec::new();
        if layout.intercept {
            let coefficients = places.len() - layout.outputs;
            for j in 0..coefficients {
                let intercept = coefficients + layout.output(places[j]);
                let CentredColumn { mean, curvature } =
                    CentredColumn::new(diagonal[j], sums[j], diagonal[intercept]);
                diagonal[j] = curvature;
                centres.push(Centre { intercept, mean });
            }
        }
        let inverse = |(h, term): (&f64, &PenaltyTerm)| {
            let floor = STEPS_TO_THE_OBJECTIVE * (term.l1 + term.weight).powi(2) / value;
            (h + term.l2).max(floor).max(TINY).recip()
        };
        Ok(Self {
            inverses: diagonal.iter().zip(terms).map(inverse).collect(),
            centres,
            classes,
            value,
        })
    }

    /// The slopes that are left once the intercepts have balanced theirs.
    fn centred(&self, slopes: &[f64]) -> Vec<f64> {
        let mut centred = slopes.to_vec();
        for (slope, centre) in centred.iter_mut().zip(&self.centres) {
            *slope -= centre.mean * slopes[centre.intercept];
        }
        centred
    }

    /// The step for some slopes, where `solve` turns those of the centred columns into theirs.
    pub fn in_centred_columns(&self, slopes: &[f64], solve: impl Fn(&mut [f64])) -> DVector<f64> {
        let mut step = self.centred(slopes);
        solve(&mut step);
        for (j, centre) in self.centres.iter().enumerate() {
            step[centre.intercept] -= centre.mean * step[j];
        }
        step.into()
    }

    /// Changes one coefficient, and lets its intercept follow.
    pub fn set(&self, w: &mut [f64], j: usize, to: f64) {
        if let Some(centre) = self.centres.get(j) {
            w[centre.intercept] -= centre.mean * (to - w[j]);
        }
        w[j] = to;
    }

    /// About what the duality gap will be found to be.
    pub fn gap(&self, terms: &[PenaltyTerm], w: &[f64], gradient: &[f64], value: f64) -> f64 {
        let mut loss_gap = 0.0;
        let mut coordinates = Vec::with_capacity(w.len());
        for (j, slope) in self.centred(gradient).into_iter().enumerate() {
            if terms[j].is_smooth() && terms[j].l2 == 0.0 {
                loss_gap += slope * slope * self.inverses[j];
            } else {
                coordinates.push(Coordinate::at_rest(terms[j], w[j], slope));
            }
        }
        duality_gap(value, loss_gap, USUAL_PEARSON, &coordinates).value
    }
}

/// The places, among some rising unknowns, of each feature that has several there.
fn shared_columns(layout: Layout, unknowns: &[usize]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut first = 0;
    for run in unknowns.chunk_by(|&a, &b| layout.column(a) == layout.column(b)) {
        if run.len() > 1 && layout.feature(run[0]).is_some() {
            runs.push(first..first + run.len());
        }
        first += run.len();
    }
    runs
}
