//! Dual points under an L1 penalty or bounds, and the one that needs no solved step.
//!
//! The loss's own slopes are no dual point while an unknown without a penalty has a slope. Newton's step on those unknowns
//! alone *balances* them, and the slopes `a = ℓ′ + ℓ″·X·d` that it predicts are one if it is dual feasible.

use std::borrow::Cow;

use super::duality::{Coordinate, duality_gap};
use super::findings::{Evidence, Excess};
use crate::kernel::{Cholesky, Precision, vector};
use crate::losses::Derivatives;
use crate::outcomes::Result;
use crate::solver::penalty::{Penalty, TINY};
use crate::solver::risk::{Risk, Shard};

/// A slope for every score.
pub(crate) enum DualPoint {
    /// Weighted, and one output after the other.
    Slopes(Vec<f64>),
    /// For streamed rows, which have no room for a slope each.
    Formula(DualFormula),
}

/// The slopes `a = ℓ′(at) + ℓ″(anchor)·X·step`.
pub(crate) struct DualFormula {
    pub at: Vec<f64>,
    pub step: Vec<f64>,
    pub anchor: Vec<f64>,
}

/// A point's objective, and what its balanced slopes prove.
pub(crate) struct Balanced {
    pub value: f64,
    pub dual: DualPoint,
    /// On the members alone. `None` if the slopes prove nothing.
    pub excess: Option<Excess>,
}

impl DualPoint {
    /// Slopes that prove nothing, but tell which unknowns want to move from `w`. It takes no pass over streamed rows.
    pub fn unproved(risk: &dyn Risk, w: &[f64]) -> Self {
        match risk.in_memory() {
            Some(shard) => {
                let expansion = Expansion::at(shard, w);
                let (changes, _) = expansion.intercept_step();
                Self::Slopes(expansion.predicted_slopes(&changes))
            }
            None => Self::Formula(DualFormula::at_rest(w)),
        }
    }

    /// Balances the slopes at `w`, and measures their gap on some rising `members`, among which are all the intercepts and
    /// all the unknowns that are not zero. `gradient` is the loss's, for the members.
    pub fn balanced(
        risk: &dyn Risk,
        penalty: &Penalty,
        members: &[usize],
        w: &[f64],
        gradient: &[f64],
    ) -> Result<Balanced> {
        let measured = match risk.in_memory() {
            Some(shard) => {
                let correlate = &mut |slopes: &[f64]| gathered(&shard.correlate(slopes), members);
                return Ok(Self::balanced_at(
                    shard,
                    penalty,
                    members,
                    w,
                    shard.scores(w),
                    correlate,
                ));
            }
            None => Measured::by_sums(risk, penalty, members, w, gradient)?,
        };
        Ok(Self::judge(measured, risk, penalty, members, w))
    }

    /// The same for rows in memory whose `scores` are known, where `correlate` gives `Xᵀa` for the members.
    pub fn balanced_at(
        shard: &Shard<'_>,
        penalty: &Penalty,
        members: &[usize],
        w: &[f64],
        scores: Vec<f64>,
        correlate: &mut dyn FnMut(&[f64]) -> Vec<f64>,
    ) -> Balanced {
        let measured = Measured::in_memory(&Expansion::of(shard, scores), correlate);
        Self::judge(measured, shard, penalty, members, w)
    }

    fn judge(
        measured: Measured,
        risk: &dyn Risk,
        penalty: &Penalty,
        members: &[usize],
        w: &[f64],
    ) -> Balanced {
        let Measured {
            dual,
            mut sums,
            curvatures,
        } = measured;
        let [loss, loss_gap, pearson, infeasible_shards] = split_off_sums(&mut sums);
        let value = loss + penalty.value(w);
        let coordinates: Vec<_> = members
            .iter()
            .zip(sums)
            .zip(curvatures)
            .map(|((&unknown, slope), curvature)| Coordinate {
                curvature,
                ..Coordinate::at_rest(penalty.term(unknown), w[unknown], slope)
            })
            .collect();
        let pearson = if risk.info().properties.has_closed_gap() {
            pearson
        } else {
            f64::INFINITY
        };
        let mut excess = duality_gap(value, loss_gap, pearson, &coordinates);
        excess.evidence = excess.evidence.min(Evidence::best_for(Some(risk)));
        Balanced {
            value,
            dual,
            excess: (infeasible_shards == 0.0 && excess.value < value).then_some(excess),
        }
    }

    /// For the rows of a shard: weighted, and one output after the other.
    pub fn slopes(&self, shard: &Shard<'_>) -> Cow<'_, [f64]> {
        match self {
            Self::Slopes(slopes) => slopes.into(),
            Self::Formula(formula) => formula.slopes(shard).into(),
        }
    }
}

impl DualFormula {
    /// The loss's own slopes at a point.
    fn at_rest(w: &[f64]) -> Self {
        Self {
            at: w.to_vec(),
            step: vec![0.0; w.len()],
            anchor: w.to_vec(),
        }
    }

    fn score_changes(&self, shard: &Shard<'_>) -> Vec<f64> {
        let outputs = shard.layout().outputs;
        shard.design.scores(&self.step, outputs, Precision::Full)
    }

    fn slopes(&self, shard: &Shard<'_>) -> Vec<f64> {
        let rows = 0..shard.rows();
        let mut slopes = shard.derivatives(&self.at).slopes;
        shard.weigh(rows.clone(), &mut slopes);
        let mut changes = self.score_changes(shard);
        shard
            .row_hessians(&self.anchor)
            .multiply(rows, &mut changes);
        vector::added(slopes, changes)
    }
}

/// A balanced dual point, with what its gap depends on.
struct Measured {
    dual: DualPoint,
    /// Those of [`Expansion::sums`], over all rows.
    sums: Vec<f64>,
    /// For each member, its entry on the Hessian's diagonal if the step moves it, and 0 if not.
    curvatures: Vec<f64>,
}

impl Measured {
    /// Balances the intercepts, whose step follows from the rows' derivatives without a further product.
    fn in_memory(expansion: &Expansion<'_>, correlate: &mut dyn FnMut(&[f64]) -> Vec<f64>) -> Self {
        let (changes, of_intercepts) = expansion.intercept_step();
        let slopes = expansion.predicted_slopes(&changes);
        let products = correlate(&slopes);
        let mut curvatures = vec![0.0; products.len() - of_intercepts.len()];
        curvatures.extend(of_intercepts);
        Self {
            sums: expansion.sums(&changes, &slopes, products),
            dual: DualPoint::Slopes(slopes),
            curvatures,
        }
    }

    /// Balances all the members that no penalty holds, if there is room for their Hessian. No row's slope is known until
    /// that has been summed over all rows, so it takes two passes.
    fn by_sums(
        risk: &dyn Risk,
        penalty: &Penalty,
        members: &[usize],
        w: &[f64],
        gradient: &[f64],
    ) -> Result<Self> {
        let is_free = |unknown: usize| {
            let term = penalty.term(unknown);
            term.is_unpenalised() && term.lower < w[unknown] && w[unknown] < term.upper
        };
        let free: Vec<usize> = (0..members.len())
            .filter(|&n| is_free(members[n]))
            .collect();
        let mut formula = DualFormula::at_rest(w);
        let mut curvatures = vec![0.0; members.len()];
        let has_room = risk.shape().budget.permits_matrix(free.len());
        if has_room && !free.is_empty() {
            let unknowns: Vec<usize> = free.iter().map(|&n| members[n]).collect();
            let hessian = risk.hessian_on(w, &unknowns, unknowns.len())?;
            let diagonal = hessian.diagonal();
            let mut step: Vec<f64> = free.iter().map(|&n| -gradient[n]).collect();
            Cholesky::new(hessian).solve(&mut step);
            for (place, &n) in free.iter().enumerate() {
                curvatures[n] = diagonal[place];
                formula.step[members[n]] = step[place];
            }
        }
        let sums = risk.summed()?.sum_curvature(0, &|shard| {
            let expansion = Expansion::at(shard, w);
            let changes = formula.score_changes(shard);
            let slopes = expansion.predicted_slopes(&changes);
            expansion.sums(
                &changes,
                &slopes,
                gathered(&shard.correlate(&slopes), members),
            )
        })?;
        Ok(Self {
            dual: DualPoint::Formula(formula),
            sums,
            curvatures,
        })
    }
}

/// The loss of some rows to the second order.
struct Expansion<'a> {
    shard: &'a Shard<'a>,
    scores: Vec<f64>,
    /// Its slopes and Hessians are weighted.
    loss: Derivatives,
}

impl<'a> Expansion<'a> {
    fn at(shard: &'a Shard<'a>, w: &[f64]) -> Self {
        Self::of(shard, shard.scores(w))
    }

    fn of(shard: &'a Shard<'a>, scores: Vec<f64>) -> Self {
        let rows = 0..shard.rows();
        let mut loss = Derivatives::default();
        shard.loss_at(rows.clone(), &scores, &mut loss);
        shard.weigh(rows.clone(), &mut loss.slopes);
        shard.weigh_hessians(rows, &mut loss.hessians);
        Self {
            shard,
            scores,
            loss,
        }
    }

    /// The changes of the scores in Newton's step on the intercepts, and the diagonal of its Hessian.
    fn intercept_step(&self) -> (Vec<f64>, Vec<f64>) {
        let layout = self.shard.layout();
        let rows = self.shard.rows();
        if !layout.intercept {
            return (vec![0.0; self.scores.len()], Vec::new());
        }
        let hessian = self.loss.hessians.total(layout.outputs);
        let diagonal = hessian.diagonal().data.into();
        let planes = self.loss.slopes.chunks_exact(rows);
        let mut step: Vec<f64> = planes.map(|plane| -vector::sum(plane)).collect();
        Cholesky::new(hessian).solve(&mut step);
        let mut changes = Vec::with_capacity(self.scores.len());
        for change in step {
            changes.resize(changes.len() + rows, change);
        }
        (changes, diagonal)
    }

    /// `ℓ″·δ`
    fn slope_changes(&self, changes: &[f64]) -> Vec<f64> {
        let mut slope_changes = changes.to_vec();
        self.loss
            .hessians
            .multiply(0..self.shard.rows(), &mut slope_changes);
        slope_changes
    }

    /// `a = ℓ′ + ℓ″·δ`
    fn predicted_slopes(&self, changes: &[f64]) -> Vec<f64> {
        let mut slopes = self.slope_changes(changes);
        vector::axpy(1.0, &self.loss.slopes, &mut slopes);
        slopes
    }

    /// For the slopes `a` that some changes predict: the members' `sums` `Xᵀa`, and then the mean loss, `dᵀHd`, `Σ a²/ℓ″`, and 1
    /// if the step is not dual feasible.
    fn sums(&self, changes: &[f64], slopes: &[f64], mut sums: Vec<f64>) -> Vec<f64> {
        let rows = 0..self.shard.rows();
        let loss = self.shard.mean(rows.clone(), &self.loss.values);
        let loss_gap = vector::dot(changes, &self.slope_changes(changes));
        let ratios: Vec<f64> = slopes
            .iter()
            .zip(&self.loss.hessians.diagonal)
            .map(|(slope, h)| slope / h.max(TINY))
            .collect();
        let pearson = vector::dot(&ratios, slopes);
        let scratch = &mut Derivatives::default();
        let is_dual_feasible = self
            .shard
            .is_dual_feasible(rows, &self.scores, changes, scratch);

        sums.extend([loss, loss_gap, pearson, f64::from(!is_dual_feasible)]);
        sums
    }
}

fn gathered(all: &[f64], members: &[usize]) -> Vec<f64> {
    members.iter().map(|&unknown| all[unknown]).collect()
}

/// Takes the sums that a pass returns behind its vector.
pub(super) fn split_off_sums<const N: usize>(all: &mut Vec<f64>) -> [f64; N] {
    let sums = all.split_off(all.len() - N);
    std::array::from_fn(|n| sums[n])
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::solver::fixtures::{Logistic, Orthogonal, assert_near, lasso};

    #[test]
    fn balanced_slopes_bound_the_true_excess() {
        let table = Orthogonal::new();
        let shard = table.shard();
        let members = Vec::from_iter(0..32);
        let best = table.lasso_solution(0.2);
        for error in [0.0, 1e-4, 1e-2] {
            let w: Vec<f64> = best.iter().map(|w| w * (1.0 - error)).collect();
            let balanced =
                DualPoint::balanced(&shard, &lasso(&shard, 0.2), &members, &w, &[]).unwrap();
            assert_near(&[balanced.value], &[table.lasso_objective(0.2, &w)], 1e-14);
            let excess = balanced.excess.unwrap();
            let truth = balanced.value - table.lasso_objective(0.2, &best);
            assert_eq!(excess.evidence, Evidence::Proof);
            // The slopes have to shrink by this share, which costs at most as much of an objective that is below 1.
            let largest = best.iter().map(|w| w.abs()).fold(0.0, f64::max);
            let shrinking = 2.0 * error * largest / 0.2;
            assert!(
                (truth - 1e-14..=shrinking + 1e-14).contains(&excess.value),
                "{excess:?} for {truth}"
            );
        }
    }

    #[test]
    fn a_formula_and_a_list_of_slopes_both_sum_to_zero_and_agree() {
        let shard = Logistic::new(20, 3).shard();
        let members = [0, 1, 2, 3];
        let w = [0.5, 0.0, -1.0, 0.3];
        let (_, gradient) = (&shard as &dyn Risk).evaluate(&w).unwrap();
        let listed = Measured::in_memory(&Expansion::at(&shard, &w), &mut |slopes| {
            shard.correlate(slopes)
        });
        let formula =
            Measured::by_sums(&shard, &lasso(&shard, 0.1), &members, &w, &gradient).unwrap();
        let slopes = listed.dual.slopes(&shard);
        assert_near(&[slopes.iter().sum()], &[0.0], 1e-15);
        assert_near(&formula.dual.slopes(&shard), &slopes, 1e-15);
        assert_near(&formula.sums, &listed.sums, 1e-14);
    }
}
