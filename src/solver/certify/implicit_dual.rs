//! A dual point for streamed rows, which have no room for a slope each. It is kept as its formula.

use super::duality::{Coordinate, duality_gap};
use super::findings::{Evidence, Excess};
use crate::kernel::{Cholesky, Precision, vector};
use crate::losses::Derivatives;
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::Point;

/// The slopes `a = ℓ′(at) + ℓ″(anchor)·X·step`.
pub(crate) struct ImplicitDual {
    pub at: Vec<f64>,
    pub step: Vec<f64>,
    pub anchor: Vec<f64>,
}

impl ImplicitDual {
    /// The loss's own slopes at a point.
    pub fn at_rest(w: Vec<f64>) -> Self {
        Self {
            step: vec![0.0; w.len()],
            anchor: w.clone(),
            at: w,
        }
    }

    /// For some rows: weighted, and one output after the other.
    pub fn slopes(&self, shard: &Shard<'_>) -> Vec<f64> {
        let (rows, mut at) = (0..shard.rows(), shard.derivatives(&self.at));
        let mut changes = self.changes(shard);
        shard.weigh(rows.clone(), &mut at.slopes);
        shard
            .row_hessians(&self.anchor)
            .multiply(rows, &mut changes);
        vector::added(at.slopes, changes)
    }

    fn changes(&self, shard: &Shard<'_>) -> Vec<f64> {
        shard
            .design
            .scores(&self.step, shard.layout().outputs, Precision::Full)
    }

    /// The dual point after Newton's step on the members that no penalty holds, and its gap on all members.
    ///
    /// `w` has all unknowns, and `here` those at the members' `places`, with the loss's gradient.
    pub fn balanced(
        risk: &dyn Risk,
        penalty: &Penalty,
        places: &[usize],
        here: &Point,
        w: Vec<f64>,
    ) -> Result<(Self, Option<Excess>)> {
        let is_free = |&n: &usize| {
            let term = penalty.term(places[n]);
            term.is_unpenalised() && term.lower < here.w[n] && here.w[n] < term.upper
        };
        let (free, mut dual) = (
            Vec::from_iter((0..places.len()).filter(is_free)),
            Self::at_rest(w),
        );
        if !risk.shape().budget.permits_matrix(free.len()) {
            return Ok((dual, None));
        }
        let (unknowns, mut curvatures) = (
            Vec::from_iter(free.iter().map(|&n| places[n])),
            vec![0.0; places.len()],
        );
        if !free.is_empty() {
            let hessian = risk.hessian_on(&dual.at, &unknowns, unknowns.len())?;
            free.iter()
                .zip(&hessian.diagonal())
                .for_each(|(&n, &h)| curvatures[n] = h);
            let mut step = Vec::from_iter(free.iter().map(|&n| -here.gradient[n]));
            Cholesky::new(hessian).solve(&mut step);
            unknowns
                .iter()
                .zip(step)
                .for_each(|(&unknown, step)| dual.step[unknown] = step);
        }
        let mut slopes = risk
            .summed()?
            .sum_curvature(0, &|shard| dual.measure(shard, places))?;
        let [loss_gap, pearson, unsteady] = [0, 1, 2].map(|n| slopes[places.len() + n]);
        slopes.truncate(places.len());
        let coordinate = |(n, slope): (usize, f64)| Coordinate {
            curvature: curvatures[n],
            ..Coordinate::at_rest(penalty.term(places[n]), here.w[n], slope)
        };
        let pearson = if risk.info().properties.has_closed_gap() {
            pearson
        } else {
            f64::INFINITY
        };
        let gap = duality_gap(
            here.value,
            loss_gap,
            pearson,
            &Vec::from_iter(slopes.into_iter().enumerate().map(coordinate)),
        );
        let excess = Excess {
            evidence: gap.evidence.min(Evidence::best_for(Some(risk))),
            ..gap
        };
        Ok((
            dual,
            Some(excess).filter(|_| unsteady == 0.0 && excess.value < here.value),
        ))
    }

    /// Where the anchor is the point itself: `Xᵀa` at some places, `dᵀHd`, `Σ a²/ℓ″`, and 1 if the step is not steady.
    fn measure(&self, shard: &Shard<'_>, places: &[usize]) -> Vec<f64> {
        let (rows, scores, changes) =
            (0..shard.rows(), shard.scores(&self.at), self.changes(shard));
        let (mut at, mut predicted) = (Derivatives::default(), changes.clone());
        shard.loss_at(rows.clone(), &scores, &mut at);
        shard.weigh(rows.clone(), &mut at.slopes);
        shard.weigh_hessians(rows.clone(), &mut at.hessians);
        at.hessians.multiply(rows.clone(), &mut predicted);
        let (loss_gap, slopes) = (
            vector::dot(&changes, &predicted),
            vector::added(at.slopes, predicted),
        );
        let pearson = slopes
            .iter()
            .zip(&at.hessians.diagonal)
            .map(|(slope, h)| slope * slope / h.max(1e-300))
            .sum();
        let (all, steady) = (
            shard.correlate(&slopes),
            shard.is_steady(rows, &scores, &changes, &mut Derivatives::default()),
        );
        places
            .iter()
            .map(|&place| all[place])
            .chain([loss_gap, pearson, f64::from(!steady)])
            .collect()
    }
}
