//! A proof for the point that a step leads to, from a Hessian that may have been formed long before.
//!
//! Take any slopes `a₀` whose gradient `Xᵀa₀` is known, and the rows' Hessians `h₀` at any *anchor*. Then `a = a₀ + h₀·X·d`
//! has `Xᵀa = Xᵀa₀ + H₀·d` exactly, so a step that is solved with the old matrix `H₀` still balances the penalty. The loss's
//! part of the gap at the step's end only asks how far `a` is from the slopes there, and the pass that evaluates that point
//! can tell.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::kernel::vector;
use crate::losses::Derivatives;
use crate::outcomes::Result;
use crate::solver::risk::{Gather, Risk, Shard, Tile};

/// A step, which was solved with the Hessian at an anchor.
#[derive(Clone, Copy)]
pub(crate) struct Departure<'a> {
    pub origin: Origin<'a>,
    pub step: &'a [f64],
    pub anchor: &'a [f64],
}

/// Where the slopes `a₀` come from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// They are those at the step's start.
    Point(&'a [f64]),
    /// They are a sum of the `slopes` of earlier arrivals, each times a factor. The step ends at `to`.
    Blend {
        parts: &'a [(f64, &'a [f64])],
        to: &'a [f64],
    },
}

/// Which values for all scores to keep. Only rows in memory can give any.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    pub slopes: bool,
    pub dual: bool,
}

/// The loss at a step's end.
pub(crate) struct Arrival {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The bound on the loss's part of the gap. `None` if `a` is too far from the slopes there to be a dual point.
    pub loss_gap: Option<f64>,
    /// Those slopes, and `a`: weighted, one output after the other, and empty unless they were wanted.
    pub slopes: Vec<f64>,
    pub dual: Vec<f64>,
}

/// A value for every score, which the threads of a pass write tile by tile.
struct Kept(Option<Mutex<Vec<f64>>>);

impl Kept {
    fn write(&self, rows: &Range<usize>, tile: &[f64]) {
        let Some(all) = &self.0 else { return };
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        let height = all.len() / (tile.len() / rows.len());
        for (all, own) in all
            .chunks_exact_mut(height)
            .zip(tile.chunks_exact(rows.len()))
        {
            all[rows.clone()].copy_from_slice(own);
        }
    }
}

impl Arrival {
    /// Takes one pass. A blend needs the rows in memory.
    pub fn new(risk: &dyn Risk, departure: Departure<'_>, wanted: Wanted) -> Result<Self> {
        let by_row =
            wanted.slopes || wanted.dual || matches!(departure.origin, Origin::Blend { .. });
        let shard = risk.in_memory().filter(|_| by_row);
        let budget =
            |shard: &Shard<'_>| Mutex::new(vec![0.0; shard.rows() * shard.layout().outputs]);
        let kept = [wanted.slopes, wanted.dual]
            .map(|is_wanted| Kept(shard.filter(|_| is_wanted).map(budget)));
        let mut gradient = match shard {
            Some(shard) => shard.arrive(departure, &kept),
            None => risk
                .summed()?
                .sum_curvature(0, &|shard| shard.arrive(departure, &kept))?,
        };
        let sums = gradient.split_off(departure.step.len());
        let [slopes, dual] = kept.map(|kept| {
            kept.0
                .and_then(|all| all.into_inner().ok())
                .unwrap_or_default()
        });
        Ok(Self {
            value: sums[0],
            gradient,
            loss_gap: (sums[2] == 0.0).then_some(sums[1]),
            slopes,
            dual,
        })
    }
}

impl Shard<'_> {
    /// The gradient, the value, the loss's part of the gap, and the number of tiles that are not steady.
    fn arrive(
        &self,
        Departure {
            origin,
            step,
            anchor,
        }: Departure<'_>,
        [slopes, dual]: &[Kept; 2],
    ) -> Vec<f64> {
        let (Origin::Point(w) | Origin::Blend { to: w, .. }) = origin;
        let hessians = self.row_hessians(anchor);
        self.pass(
            &[w, step],
            Gather::Entries,
            3,
            &|Tile {
                  rows,
                  scores,
                  loss,
                  extras,
              }| {
                let (scores, changes) = scores.split_at_mut(self.layout().outputs * rows.len());
                let mut before = vec![0.0; scores.len()];
                self.add_offsets(rows.clone(), scores);
                if let Origin::Blend { parts, .. } = origin {
                    for (k, plane) in before.chunks_exact_mut(rows.len()).enumerate() {
                        parts.iter().for_each(|(factor, all)| {
                            vector::axpy(*factor, &all[k * self.rows() + rows.start..], plane)
                        });
                    }
                } else {
                    self.loss_at(rows.clone(), scores, loss);
                    std::mem::swap(&mut before, &mut loss.slopes);
                    self.weigh(rows.clone(), &mut before);
                    vector::axpy(1.0, changes, scores);
                }
                hessians.multiply(rows.clone(), changes);

                self.loss_at(rows.clone(), scores, loss);
                self.weigh(rows.clone(), &mut loss.slopes);
                self.weigh_hessians(rows.clone(), &mut loss.hessians);
                // The slopes cancel first, so that a predicted change below their last digit is not lost.
                let misses: Vec<f64> = before
                    .iter()
                    .zip(&loss.slopes)
                    .zip(&*changes)
                    .map(|((a, b), c)| a - b + c)
                    .collect();
                let to_dual = loss.hessians.divide(&misses);
                let steady = vector::all_finite(&to_dual)
                    && self.is_steady(rows.clone(), scores, &to_dual, &mut Derivatives::default());
                extras[0] += self.mean(rows.clone(), &loss.values);
                extras[1] += self.share_of_chi_square(&to_dual) * vector::dot(&to_dual, &misses);
                extras[2] += f64::from(!steady);
                scores.copy_from_slice(&loss.slopes);
                vector::axpy(1.0, changes, &mut before);
                slopes.write(&rows, scores);
                dual.write(&rows, &before);
            },
        )
    }
}
