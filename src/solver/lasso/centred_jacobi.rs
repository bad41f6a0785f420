//! The Hessian's diagonal, after each column is centred by the curvature: OWL-QN's preconditioner.

use nalgebra::DVector;

use crate::outcomes::Result;
use crate::solver::certify::{Coordinate, duality_gap};
use crate::solver::penalty::PenaltyTerm;
use crate::solver::risk::{Gather, Risk};

#[derive(Default)]
pub(super) struct CentredJacobi {
    pub inverses: Vec<f64>,
    /// For each coefficient, which unknown is its intercept, and its centre. Empty without intercepts.
    centres: Vec<(usize, f64)>,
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
        let gathers = &[Gather::Squares, Gather::Entries][..1 + usize::from(layout.intercept)];
        let mut diagonal = risk.summed()?.sum_curvature(0, &|shard| {
            let moments = gathers
                .iter()
                .map(|&gather| shard.gather_curvature(w, gather));
            moments
                .flat_map(|all| places.iter().map(move |&place| all[place]))
                .collect()
        })?;
        let (sums, mut centres) = (diagonal.split_off(places.len()), Vec::new());
        if layout.intercept {
            let coefficients = places.len() - layout.outputs;
            for (j, sum) in sums.into_iter().enumerate().take(coefficients) {
                let intercept = coefficients + layout.output(places[j]);
                let centre = sum / diagonal[intercept].max(1e-300);
                diagonal[j] = (diagonal[j] - sum * centre).max(1e-6 * diagonal[j]);
                centres.push((intercept, centre));
            }
        }
        // The floor keeps an unknown whose rows have lost their curvature from a step that costs more than all the objective.
        let inverse = |(h, term): (&f64, &PenaltyTerm)| {
            (h + term.l2)
                .max(50.0 * (term.l1 + term.weight).powi(2) / value)
                .max(1e-300)
                .recip()
        };
        Ok(Self {
            inverses: diagonal.iter().zip(terms).map(inverse).collect(),
            centres,
            value,
        })
    }

    /// The slopes that are left once the intercepts have balanced theirs.
    fn centred(&self, slopes: &[f64]) -> Vec<f64> {
        let mut centred = slopes.to_vec();
        centred
            .iter_mut()
            .zip(&self.centres)
            .for_each(|(own, &(intercept, centre))| *own -= centre * slopes[intercept]);
        centred
    }

    /// The step for some slopes, where `solve` turns those of the centred columns into theirs.
    pub fn in_centred_columns(&self, slopes: &[f64], solve: impl Fn(&mut [f64])) -> DVector<f64> {
        let mut r = self.centred(slopes);
        solve(&mut r);
        self.centres
            .iter()
            .enumerate()
            .for_each(|(j, &(intercept, centre))| r[intercept] -= centre * r[j]);
        r.into()
    }

    /// Changes one coefficient, and lets its intercept follow.
    pub fn set(&self, w: &mut [f64], j: usize, to: f64) {
        let from = std::mem::replace(&mut w[j], to);
        if let Some(&(intercept, centre)) = self.centres.get(j) {
            w[intercept] -= centre * (to - from);
        }
    }

    /// About what the duality gap will be found to be.
    pub fn gap(&self, terms: &[PenaltyTerm], w: &[f64], gradient: &[f64], value: f64) -> f64 {
        let (slopes, mut curvature, mut coordinates) =
            (self.centred(gradient), 0.0, Vec::with_capacity(w.len()));
        for (j, (&term, &slope)) in terms.iter().zip(&slopes).enumerate() {
            match term.is_smooth() && term.l2 == 0.0 {
                true => curvature += slope * slope * self.inverses[j],
                false => coordinates.push(Coordinate::at_rest(term, w[j], slope)),
            }
        }
        duality_gap(value, curvature, 2.0, &coordinates).value
    }
}
