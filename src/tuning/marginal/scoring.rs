//! The variances that minimise an expansion, by Fisher scoring with a floor.
//!
//! The expected Hessian would need the whole inverse. The average information (Gilmour, Thompson and Cullis 1995) needs one solve
//! for each variance, and is scaled here to equal it where a block's columns are alike. Such a block then takes one step, also to
//! or from a variance of zero, which the update of Wood and Fasiolo (2017) only creeps toward.

use nalgebra::DMatrix;

use super::laplace::{Balance, Expansion, Factored, Minimum};
use crate::kernel::{parallel, vector};

const MOST_STEPS: usize = 30;
const HALVINGS: usize = 8;

/// The expansion is itself only near the criterion, so a step that gains this share of all so far is the last.
const LAST_GAIN: f64 = 1e-2;

/// The most by which a step multiplies or divides a block's variance, unless that has almost no effect.
const REACH: f64 = 10.0;
const LITTLE_FREEDOM: f64 = 0.5;

pub(super) struct Proposal {
    pub variances: Vec<f64>,
    pub unknowns: Vec<f64>,
    pub value: f64,
    /// Each block's effective degrees of freedom.
    pub freedoms: Vec<f64>,
}

/// Each variance stays at or above its `floor`. A gain below `enough` ends it.
pub(super) fn minimize<'a>(
    expansion: &Expansion<'a>,
    mut at: Factored<'a>,
    floors: &[f64],
    enough: f64,
) -> Proposal {
    let mut minimum = expansion.minimum(&at);
    let first = minimum.value;
    for _ in 0..MOST_STEPS {
        let changes = scoring_step(expansion, &at, &minimum, floors);
        let trial = |halvings: usize| {
            let length = 0.5_f64.powi(halvings as i32);
            let moved = at.variances.iter().zip(&changes).zip(floors);
            let at = expansion.factored(
                moved
                    .map(|((variance, change), floor)| {
                        (variance * (1.0 + length * change)).max(*floor)
                    })
                    .collect(),
            );
            (expansion.minimum(&at), at)
        };
        // A rise within rounding shows that there is nothing left to gain.
        let Some((next, there)) = (0..HALVINGS)
            .map(trial)
            .find(|(next, _)| next.value < minimum.value + 0.1 * enough)
        else {
            break;
        };
        let gain = minimum.value - next.value;
        (minimum, at) = (next, there);
        if gain <= (0.1 * enough).max(LAST_GAIN * (first - minimum.value)) {
            break;
        }
    }
    let freedom = |block: &Vec<usize>| {
        block
            .iter()
            .map(|&unknown| expansion.freedom(&at, unknown))
            .sum()
    };
    Proposal {
        freedoms: expansion
            .criterion
            .unknowns
            .blocks
            .iter()
            .map(freedom)
            .collect(),
        unknowns: expansion.step(&at, &minimum.slopes),
        variances: at.variances,
        value: minimum.value,
    }
}

/// Each variance's change, as a share of it.
fn scoring_step(
    expansion: &Expansion<'_>,
    at: &Factored<'_>,
    minimum: &Minimum,
    floors: &[f64],
) -> Vec<f64> {
    let w = expansion.step(at, &minimum.slopes);
    let balances = expansion.balances(at, minimum, &w);
    let count = balances.len();
    let pulls = parallel::map(count, at.inverse.tail.len() / 2, &|block| {
        expansion.whitened_pull(at, block, &w)
    });
    let scales = Vec::from_iter(balances.iter().map(|own| {
        if own.penalty > 0.0 {
            (own.freedom / own.penalty).sqrt()
        } else {
            0.0
        }
    }));
    let mut hessian = DMatrix::zeros(count, count);
    for a in 0..count {
        for b in 0..=a {
            let average =
                f64::from(a == b) * balances[a].penalty - vector::dot(&pulls[a], &pulls[b]);
            hessian[(a, b)] = 0.5 * average * scales[a] * scales[b];
            hessian[(b, a)] = hessian[(a, b)];
        }
    }
    let pooling = &expansion.criterion.unknowns.pooling;
    let mut slopes = Vec::from_iter(balances.iter().map(|own| own.slope));
    pooling.add_derivatives(&at.variances, &mut slopes, &mut hessian);
    let range = |(block, own): (usize, &Balance)| {
        let to_floor = floors[block] / at.variances[block] - 1.0;
        let may_vanish = own.freedom < LITTLE_FREEDOM && !pooling.holds(block);
        let least = if may_vanish {
            to_floor
        } else {
            to_floor.max(REACH.recip() - 1.0)
        };
        [least.min(0.0), REACH / own.freedom.clamp(1e-12, 1.0)]
    };
    within_ranges(
        &hessian,
        slopes,
        &Vec::from_iter(balances.iter().enumerate().map(range)),
    )
}

/// The minimum of a parabola in a box, by coordinate descent.
fn within_ranges(hessian: &DMatrix<f64>, mut slopes: Vec<f64>, ranges: &[[f64; 2]]) -> Vec<f64> {
    const SWEEPS: usize = 50;
    let mut changes = vec![0.0; slopes.len()];
    for _ in 0..SWEEPS {
        for (block, &[least, most]) in ranges.iter().enumerate() {
            let best = match hessian[(block, block)] {
                curvature if curvature > 0.0 => {
                    (changes[block] - slopes[block] / curvature).clamp(least, most)
                }
                // The rows say nothing for this block.
                _ => least,
            };
            vector::axpy(
                best - changes[block],
                hessian.column(block).as_slice(),
                &mut slopes,
            );
            changes[block] = best;
        }
    }
    changes
}
