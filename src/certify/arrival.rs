//! A proof for the point that a step leads to, from a Hessian that may have been formed long before.
//!
//! With the rows' Hessians `h₀` at any *anchor*, the slopes `a = ℓ′ + h₀·X·d` have `Xᵀa = ∇f + H₀·d` exactly, so a step that is
//! solved with the old matrix `H₀` still balances the penalty. The loss's part of the gap at the step's end only asks how far
//! `a` is from the slopes there, and the pass that evaluates that point can tell.

use std::sync::{Mutex, PoisonError};

use crate::base::Result;
use crate::kernel::vector;
use crate::loss::Derivatives;
use crate::risk::{Gather, Risk, Shard, Tile};

/// A step from `w`, which was solved with the Hessian at an anchor.
#[derive(Clone, Copy)]
pub(crate) struct Departure<'a> {
    pub w: &'a [f64],
    pub step: &'a [f64],
    pub anchor: &'a [f64],
}

/// The loss at a step's end.
pub(crate) struct Arrival {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The bound on the loss's part of the gap. `None` if `a` is too far from the slopes there to be a dual point.
    pub loss_gap: Option<f64>,
    /// `a`, weighted and one output after the other, if it was asked for.
    pub dual: Vec<f64>,
}

impl Arrival {
    /// Takes one pass. Only rows in memory can give their `dual` point.
    pub fn new(risk: &dyn Risk, departure: Departure<'_>, with_dual: bool) -> Result<Self> {
        let (mut gradient, dual) = match risk.in_memory().filter(|_| with_dual) {
            Some(shard) => {
                let dual = Mutex::new(vec![0.0; shard.rows() * shard.layout().outputs]);
                (shard.arrive(departure, Some(&dual)), dual.into_inner().unwrap_or_else(PoisonError::into_inner))
            }
            None => (risk.sum_curvature(0, &|shard| shard.arrive(departure, None))?, Vec::new()),
        };
        let sums = gradient.split_off(departure.w.len());
        Ok(Self { value: sums[0], gradient, loss_gap: (sums[2] == 0.0).then_some(sums[1]), dual })
    }
}

impl Shard<'_> {
    /// The gradient, the value, the loss's part of the gap, and the number of tiles that are not steady.
    fn arrive(&self, Departure { w, step, anchor }: Departure<'_>, dual: Option<&Mutex<Vec<f64>>>) -> Vec<f64> {
        let hessians = self.row_hessians(anchor);
        self.pass(&[w, step], Gather::Entries, 3, &|Tile { rows, scores, loss, extras }| {
            let (scores, changes) = scores.split_at_mut(self.layout().outputs * rows.len());
            self.add_offsets(rows.clone(), scores);
            self.loss_at(rows.clone(), scores, loss);
            let mut before = std::mem::take(&mut loss.slopes);
            self.weigh(rows.clone(), &mut before);
            vector::axpy(1.0, changes, scores);
            hessians.multiply(rows.clone(), changes);

            self.loss_at(rows.clone(), scores, loss);
            self.weigh(rows.clone(), &mut loss.slopes);
            self.weigh_hessians(rows.clone(), &mut loss.hessians);
            // The slopes cancel first, so that a predicted change below their last digit is not lost.
            let misses: Vec<f64> =
                before.iter().zip(&loss.slopes).zip(&*changes).map(|((a, b), c)| a - b + c).collect();
            let to_dual = loss.hessians.divide(&misses);
            let steady = vector::all_finite(&to_dual)
                && self.is_steady(rows.clone(), scores, &to_dual, &mut Derivatives::default());
            extras[0] += self.mean(rows.clone(), &loss.values);
            extras[1] += self.share_of_chi_square(&to_dual) * vector::dot(&to_dual, &misses);
            extras[2] += f64::from(!steady);
            scores.copy_from_slice(&loss.slopes);

            if let Some(dual) = dual {
                vector::axpy(1.0, changes, &mut before);
                let mut dual = dual.lock().unwrap_or_else(PoisonError::into_inner);
                for (all, own) in dual.chunks_exact_mut(self.rows()).zip(before.chunks_exact(rows.len())) {
                    all[rows.clone()].copy_from_slice(own);
                }
            }
        })
    }
}
