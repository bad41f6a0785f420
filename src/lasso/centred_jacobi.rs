//! The Hessian's diagonal, after each column is centred by the curvature: a preconditioner for sparse columns.

use crate::certify::{Coordinate, duality};
use crate::penalty::PenaltyTerm;
use crate::risk::{Gather, Shard};

#[derive(Default)]
pub(crate) struct Metric {
    pub inverses: Vec<f64>,
    /// For each coefficient, which unknown is its intercept, and its centre. Empty without intercepts.
    centres: Vec<(usize, f64)>,
    /// The objective when it was formed.
    pub value: f64,
}

impl Metric {
    /// The metric at `w` for the unknowns at some rising `places`, among which are all the intercepts.
    pub fn new(shard: &Shard<'_>, w: &[f64], places: &[usize], terms: &[PenaltyTerm], value: f64) -> Self {
        let outputs = shard.layout().outputs;
        let gather = |gather| {
            let all = shard.gather_curvature(w, gather);
            places.iter().map(|&place| all[place]).collect::<Vec<f64>>()
        };
        let (mut diagonal, mut centres) = (gather(Gather::Squares), Vec::new());
        if shard.layout().intercept {
            let coefficients = places.len() - outputs;
            for (j, sum) in gather(Gather::Entries).into_iter().enumerate().take(coefficients) {
                let intercept = coefficients + places[j] % outputs;
                let centre = sum / diagonal[intercept].max(1e-300);
                diagonal[j] = (diagonal[j] - sum * centre).max(1e-6 * diagonal[j]);
                centres.push((intercept, centre));
            }
        }
        // The floor keeps an unknown whose rows have lost their curvature from a step that costs more than all the objective.
        let inverse =
            |(h, term): (&f64, &PenaltyTerm)| (h + term.l2).max(50.0 * term.l1 * term.l1 / value).max(1e-300).recip();
        Self { inverses: diagonal.iter().zip(terms).map(inverse).collect(), centres, value }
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

    /// `scale` times the step for some slopes, among the unknowns at which `free` is 1.
    pub fn solve(&self, slopes: &[f64], free: &[f64], scale: f64) -> Vec<f64> {
        let mut r = self.centred(slopes);
        r.iter_mut().zip(&self.inverses).zip(free).for_each(|((r, inverse), free)| *r *= scale * inverse * free);
        self.centres.iter().enumerate().for_each(|(j, &(intercept, centre))| r[intercept] -= centre * r[j]);
        r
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
        let (slopes, mut bend, mut coordinates) = (self.centred(gradient), 0.0, Vec::with_capacity(w.len()));
        for (j, (&term, &slope)) in terms.iter().zip(&slopes).enumerate() {
            match term.is_smooth() && term.l2 == 0.0 {
                true => bend += slope * slope * self.inverses[j],
                false => coordinates.push(Coordinate::at_rest(term, w[j], slope)),
            }
        }
        duality::gap(value, bend, 2.0, &coordinates).value
    }
}
