//! Stochastic dual coordinate ascent, SDCA (Shalev-Shwartz and Zhang 2013), for a ridge on wide, sparse rows.
//!
//! At the optimum `w = −Σᵢ vᵢ·aᵢ·xᵢ / l2`, where `aᵢ` is row `i`'s slope. Each step moves one `aᵢ` towards the slope at
//! the row's current score. Sparse rows barely overlap, so an epoch gains as much as many gradient passes.

use crate::base::{Order, Visits};
use crate::data::Targets;
use crate::kernel::softmax_row;
use crate::loss::{Derivatives, Family, Loss, logistic};
use crate::risk::Shard;

/// The epochs needed grow with how far a row can move its own slope. Beyond this, Newton-CG is quicker.
const LARGEST_MEAN_LEVERAGE: f64 = 50.0;

/// The intercept's squared size, against a mean row's. A larger one couples the rows, and a smaller one moves slowly.
const INTERCEPT_SHARE: f64 = 0.05;

pub(crate) struct Sdca<'a> {
    shard: &'a Shard<'a>,
    visits: Visits,
    /// Each row's slopes. For a logistic loss its targets are added, which makes them probabilities.
    dual: Vec<f64>,
    /// How far `w` moves for a unit of slope in a row of weight 1.
    rate: f64,
    norms: Vec<f64>,
    /// The intercept is a feature of this squared size, penalised for leaving where the last epoch put it.
    intercept_norm: f64,
    /// The intercepts' moves since then.
    drift: Vec<f64>,
    units: f64,
}

impl<'a> Sdca<'a> {
    /// `None` if the method does not suit the loss, or the penalty is too weak for it.
    pub fn new(shard: &'a Shard<'a>, l2: f64) -> Option<Self> {
        let (outline, layout, rows) = (&shard.outline, shard.layout(), shard.rows());
        let (units, curvature) = match outline.family {
            Family::Logistic(units) => (units, 0.25),
            Family::Softmax => (1.0, 0.25),
            _ if outline.convex && matches!(shard.data.targets, Targets::Classes(_)) => {
                let mut at_zero = Derivatives { targets: vec![0.0, 1.0], ..Derivatives::default() };
                at_zero.evaluate(outline.loss, &[0.0; 2]);
                (1.0, at_zero.hessians.diagonal[0].max(at_zero.hessians.diagonal[1]))
            }
            _ => return None,
        };
        let (norms, rate) = (shard.design.row_norms(), units * outline.scale / l2);
        let mean = norms.iter().enumerate().map(|(row, norm)| norm * shard.data.weight(row)).sum::<f64>() / rows as f64;
        let suits = curvature * rate * mean <= LARGEST_MEAN_LEVERAGE;
        let target = |n: usize| match outline.family {
            Family::Logistic(_) => shard.data.targets.get(n),
            Family::Softmax => f64::from(shard.data.targets.get(layout.column(n)) == layout.output(n) as f64),
            _ => 0.0,
        };
        suits.then(|| Self {
            shard,
            visits: Visits::new(Order::Shuffled, rows, 0),
            dual: (0..rows * layout.outputs).map(target).collect(),
            rate,
            norms,
            intercept_norm: if layout.intercept { INTERCEPT_SHARE * mean } else { 0.0 },
            drift: vec![0.0; layout.outputs],
            units,
        })
    }

    /// Visits every row once. Returns the mean loss and the duality gap, each as it stood when its row was visited.
    pub fn epoch(&mut self, w: &mut [f64]) -> (f64, f64) {
        let (shard, outputs) = (self.shard, self.shard.layout().outputs);
        let (coefficients, intercepts) = w.split_at_mut(shard.layout().coefficients());
        intercepts.iter_mut().zip(&self.drift).for_each(|(b, drift)| *b += drift);
        let (mut change, mut loss, mut gap) = (vec![0.0; outputs], 0.0, 0.0);
        let mut scratch = Derivatives::default();
        for _ in 0..shard.rows() {
            let row = self.visits.next();
            self.visits.upcoming().into_iter().for_each(|row| shard.design.prefetch_row(row));
            shard.design.row_dot(row, coefficients, &mut change);
            change.iter_mut().zip(&*intercepts).for_each(|(score, b)| *score += b);
            shard.add_offsets(row..row + 1, &mut change);

            let (weight, target) = (shard.data.weight(row), shard.data.targets.get(row));
            let leverage = weight * self.rate * (self.norms[row] + self.intercept_norm);
            let held = &mut self.dual[row * outputs..][..outputs];
            let (row_loss, row_gap) = match shard.outline.family {
                Family::Logistic(_) => binary_step(&mut change, held, target, leverage),
                Family::Softmax => softmax_step(&mut change, held, target, leverage),
                _ => conjugate_step(shard.outline.loss, &mut scratch, &mut change[0], &mut held[0], target, leverage),
            };
            (loss, gap) = (loss + weight * row_loss, gap + weight * row_gap);

            change.iter_mut().for_each(|change| *change *= -weight * self.rate);
            shard.design.row_add(row, &change, coefficients);
            for ((b, drift), change) in intercepts.iter_mut().zip(&mut self.drift).zip(&change) {
                *b += self.intercept_norm * change;
                *drift += self.intercept_norm * change;
            }
        }
        shard.outline.rows_read.add(shard.rows());
        (self.units * shard.outline.scale * loss, self.units * shard.outline.scale * gap)
    }
}

/// Moves `held` towards the probability at the score, and leaves the move in place of the score.
///
/// It is Newton's step with the largest curvature between the two, so it never overshoots. Returns the loss and gap.
fn binary_step(score: &mut [f64], held: &mut [f64], target: f64, leverage: f64) -> (f64, f64) {
    let (s, p) = (score[0], logistic(score[0]));
    let nearest_half = 0.5_f64.max(p.min(held[0])).min(p.max(held[0]));
    let (curvature, distance) = (nearest_half * (1.0 - nearest_half), p - held[0]);
    score[0] = distance / (1.0 + leverage * curvature);
    held[0] += score[0];
    (s.max(0.0) - target * s - p.max(1.0 - p).ln(), 0.5 * distance * distance / curvature.max(1e-300))
}

/// The same for softmax, where the moves also have to add up to zero.
fn softmax_step(scores: &mut [f64], held: &mut [f64], class: f64, leverage: f64) -> (f64, f64) {
    let own = scores[class as usize];
    let loss = softmax_row(scores) - own;
    let (mut surplus, mut room, mut gap) = (0.0, 0.0, 0.0);
    for (p, held) in scores.iter().zip(&*held) {
        let (curvature, distance) = (p.max(*held) + 1e-300, p - held);
        let damping = (1.0 + leverage * curvature).recip();
        (surplus, room, gap) =
            (surplus + damping * distance, room + damping * curvature, gap + distance * distance / curvature);
    }
    for (p, held) in scores.iter_mut().zip(held) {
        let curvature = p.max(*held);
        *p = (*p - *held - surplus / room * curvature) / (1.0 + leverage * curvature);
        *held += *p;
    }
    (loss, 0.5 * gap)
}

/// The same for any loss with a conjugate. The best slope is `ℓ′(z)` at the score `z = s − leverage·(ℓ′(z) − held)` that it
/// leads to, which Newton's method finds within a bracket.
fn conjugate_step(
    loss: &dyn Loss,
    at: &mut Derivatives,
    score: &mut f64,
    held: &mut f64,
    target: f64,
    leverage: f64,
) -> (f64, f64) {
    /// The share of the first mismatch that may remain. The next epoch moves the score by more than that.
    const CLOSE: f64 = 0.01;
    /// Enough bisections to come back from an overflow.
    const TRIALS: usize = 60;
    let (s, mut z) = (*score, *score);
    at.targets.clear();
    at.targets.push(target);
    at.evaluate(loss, &[s]);
    let (value, first) = (at.values[0], leverage * (at.slopes[0] - *held));
    let gap = value + loss.conjugate(*held, 2.0 * target - 1.0).unwrap_or(f64::INFINITY) - *held * s;
    let (mut low, mut high) = (s.min(s - first), s.max(s - first));
    *score = 0.0;
    for _ in 0..TRIALS {
        let mismatch = z - s + leverage * (at.slopes[0] - *held);
        if mismatch.abs() <= CLOSE * first.abs() + 4.0 * f64::EPSILON * (s.abs() + leverage * held.abs()) {
            *score = at.slopes[0] - std::mem::replace(held, at.slopes[0]);
            break;
        }
        *(if mismatch > 0.0 { &mut high } else { &mut low }) = z;
        let newton = z - mismatch / (1.0 + leverage * at.hessians.diagonal[0]);
        z = if (low..=high).contains(&newton) { newton } else { low.midpoint(high) };
        at.evaluate(loss, &[z]);
    }
    (value, gap.max(0.0))
}
