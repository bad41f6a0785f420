//! A proof for the point that a step leads to, from a lagged Hessian: one that may have been formed long before.
//!
//! Take any slopes `a₀` whose gradient `Xᵀa₀` is known, and the rows' Hessians `h₀` at any *anchor*. Then `a = a₀ + h₀·X·d`
//! has `Xᵀa = Xᵀa₀ + H₀·d` exactly, so a step that is solved with the old matrix `H₀` still balances the penalty. The loss's
//! part of the gap at the step's end only asks how far `a` is from the slopes there, and the pass that evaluates that point
//! can tell.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::dual_point::{DualFormula, DualPoint, split_off_sums};
use crate::kernel::vector;
use crate::losses::{Derivatives, RowHessians};
use crate::outcomes::Result;
use crate::solver::risk::{Gather, Risk, Shard, Tile};

/// A step, which was solved with the Hessian at an anchor.
#[derive(Clone, Copy)]
pub(crate) struct LaggedStep<'a> {
    pub base: BaseSlopes<'a>,
    pub step: &'a [f64],
    pub anchor: &'a [f64],
}

/// Where the slopes `a₀` come from.
#[derive(Clone, Copy)]
pub(crate) enum BaseSlopes<'a> {
    /// They are those at the step's start, which is given.
    AtStart(&'a [f64]),
    /// They are a sum of the [`StepEnd::slopes`] of earlier steps, each times a factor. The rows must be in memory.
    Combination {
        terms: &'a [(f64, &'a [f64])],
        end: &'a [f64],
    },
}

/// What to keep of a step's end, beside its gap.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keep {
    /// Only rows in memory can give them.
    pub slopes: bool,
    pub dual: bool,
}

/// The loss at a step's end.
pub(crate) struct StepEnd {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The bound on the loss's part of the gap. `None` if `a` is too far from the slopes there to be a dual point.
    pub loss_gap: Option<f64>,
    /// Those slopes: weighted, and one output after the other.
    pub slopes: Option<Vec<f64>>,
    /// `a`
    pub dual: Option<DualPoint>,
}

impl StepEnd {
    /// Takes one pass.
    pub fn new(risk: &dyn Risk, step: LaggedStep<'_>, keep: Keep) -> Result<Self> {
        let is_combination = matches!(step.base, BaseSlopes::Combination { .. });
        // A sum may go piece by piece, and a piece numbers its rows anew.
        let whole = risk
            .in_memory()
            .filter(|_| keep.slopes || keep.dual || is_combination);
        let slopes = whole.filter(|_| keep.slopes).map(SharedScores::new);
        let dual = whole.filter(|_| keep.dual).map(SharedScores::new);
        let pass = Pass {
            step,
            slopes: slopes.as_ref(),
            dual: dual.as_ref(),
        };
        let mut gradient = match whole {
            Some(shard) => pass.over(shard),
            None => risk.summed()?.sum_curvature(0, &|shard| pass.over(shard))?,
        };
        let [value, loss_gap, infeasible_tiles] = split_off_sums(&mut gradient);

        let dual = match (dual, step.base) {
            (Some(dual), _) => Some(DualPoint::Slopes(dual.into_values())),
            (None, BaseSlopes::AtStart(start)) if keep.dual => {
                Some(DualPoint::Formula(DualFormula {
                    at: start.to_vec(),
                    step: step.step.to_vec(),
                    anchor: step.anchor.to_vec(),
                }))
            }
            (None, _) => None,
        };
        Ok(Self {
            value,
            gradient,
            loss_gap: (infeasible_tiles == 0.0).then_some(loss_gap),
            slopes: slopes.map(SharedScores::into_values),
            dual,
        })
    }
}

/// A value for every score, which the threads of a pass write tile by tile.
struct SharedScores {
    rows: usize,
    values: Mutex<Vec<f64>>,
}

impl SharedScores {
    fn new(shard: &Shard<'_>) -> Self {
        Self {
            rows: shard.rows(),
            values: Mutex::new(vec![0.0; shard.rows() * shard.layout().outputs]),
        }
    }

    fn write(&self, rows: &Range<usize>, tile: &[f64]) {
        let mut values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        let planes = values.chunks_exact_mut(self.rows);
        for (plane, own) in planes.zip(tile.chunks_exact(rows.len())) {
            plane[rows.clone()].copy_from_slice(own);
        }
    }

    fn into_values(self) -> Vec<f64> {
        self.values
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// The pass that evaluates a step's end, with the places for what it keeps.
struct Pass<'a> {
    step: LaggedStep<'a>,
    slopes: Option<&'a SharedScores>,
    dual: Option<&'a SharedScores>,
}

impl Pass<'_> {
    /// The gradient, the value, the loss's part of the gap, and the number of tiles that are not dual feasible.
    fn over(&self, shard: &Shard<'_>) -> Vec<f64> {
        let (BaseSlopes::AtStart(w) | BaseSlopes::Combination { end: w, .. }) = self.step.base;
        let hessians = shard.row_hessians(self.step.anchor);
        shard.pass(&[w, self.step.step], Gather::Entries, 3, &|tile| {
            self.visit(shard, &hessians, tile)
        })
    }

    fn visit(&self, shard: &Shard<'_>, at_anchor: &RowHessians, tile: Tile<'_>) {
        let Tile {
            rows,
            scores,
            loss,
            extras,
        } = tile;
        let (scores, changes) = scores.split_at_mut(shard.layout().outputs * rows.len());
        shard.add_offsets(rows.clone(), scores);
        let mut base = vec![0.0; scores.len()];
        match self.step.base {
            BaseSlopes::AtStart(_) => {
                shard.loss_at(rows.clone(), scores, loss);
                std::mem::swap(&mut base, &mut loss.slopes);
                shard.weigh(rows.clone(), &mut base);
                vector::axpy(1.0, changes, scores);
            }
            BaseSlopes::Combination { terms, .. } => {
                for (output, plane) in base.chunks_exact_mut(rows.len()).enumerate() {
                    for &(factor, slopes) in terms {
                        vector::axpy(factor, &slopes[output * shard.rows() + rows.start..], plane);
                    }
                }
            }
        }
        let slope_changes = changes;
        at_anchor.multiply(rows.clone(), slope_changes);

        shard.loss_at(rows.clone(), scores, loss);
        shard.weigh(rows.clone(), &mut loss.slopes);
        shard.weigh_hessians(rows.clone(), &mut loss.hessians);
        // The slopes cancel first, so that a predicted change below their last digit is not lost.
        let misses: Vec<f64> = base
            .iter()
            .zip(&loss.slopes)
            .zip(&*slope_changes)
            .map(|((base, slope), change)| base - slope + change)
            .collect();
        let to_dual = loss.hessians.divide(&misses);
        let is_dual_feasible = vector::all_finite(&to_dual)
            && shard.is_dual_feasible(rows.clone(), scores, &to_dual, &mut Derivatives::default());
        let sums = [
            shard.mean(rows.clone(), &loss.values),
            shard.share_of_chi_square(&to_dual) * vector::dot(&to_dual, &misses),
            f64::from(!is_dual_feasible),
        ];
        for (total, sum) in extras.iter_mut().zip(sums) {
            *total += sum;
        }

        scores.copy_from_slice(&loss.slopes);
        if let Some(slopes) = self.slopes {
            slopes.write(&rows, scores);
        }
        if let Some(dual) = self.dual {
            vector::axpy(1.0, slope_changes, &mut base);
            dual.write(&rows, &base);
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DVector;

    use super::*;

    use crate::solver::fixtures::{Logistic, assert_near};

    #[test]
    fn the_dual_point_has_the_gradient_that_the_lagged_hessian_predicts() {
        let table = Logistic::new(40, 2);
        let shard = table.shard();
        let gradient = |w: &DVector<f64>| table.at(w, 0.0).gradient;
        let anchor = DVector::from_vec(vec![1.0, 0.0, 0.0]);
        let start = DVector::from_vec(vec![1.5, -0.5, 0.2]);
        let step = DVector::from_vec(vec![0.1, 0.05, -0.1]);
        let lagged = LaggedStep {
            base: BaseSlopes::AtStart(start.as_slice()),
            step: step.as_slice(),
            anchor: anchor.as_slice(),
        };
        let end = StepEnd::new(
            &shard,
            lagged,
            Keep {
                slopes: false,
                dual: true,
            },
        )
        .unwrap();
        assert_near(&end.gradient, gradient(&(&start + &step)).as_slice(), 1e-14);
        let dual = DVector::from_column_slice(&end.dual.unwrap().slopes(&shard));
        let predicted = gradient(&start) + table.at(&anchor, 0.0).hessian * step;
        assert_near(
            table.design().tr_mul(&dual).as_slice(),
            predicted.as_slice(),
            1e-14,
        );
        assert!(end.loss_gap.is_some_and(|gap| gap > 0.0));
    }
}
