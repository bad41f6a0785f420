//! Which columns of wide data deserve a block beside the diagonal: those that are most curved against their ridge.

use super::output_blocks::rows_wanted;
use crate::kernel::Precision;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Layout, MemoryBudget, Shape, Shard};

/// The rows from which the columns' densities are estimated.
const PROBED_ROWS: usize = 64;

/// A smaller block saves too few steps to repay the pass that copies its columns.
const FEWEST_COLUMNS: usize = 16;

#[derive(Default)]
pub(super) struct FrequentColumns {
    /// From the most curved down.
    pub features: Vec<usize>,
    /// About how many entries a row has in them.
    pub row_length: usize,
}

impl FrequentColumns {
    /// As many as some `passes` pay for. There may be none.
    pub fn choose(shard: &Shard<'_>, penalty: &Penalty, curvatures: &[f64], passes: f64) -> Self {
        let shape = shard.shape();
        let most = most_columns(shape);
        if passes <= 0.0 || most < FEWEST_COLUMNS {
            return Self::default();
        }
        let candidates = most_curved(penalty, curvatures, most);
        let densities = densities(shard);
        let mut features = Vec::new();
        let mut row_length = 0.0;
        for feature in candidates {
            row_length += densities[feature];
            if price(shape, features.len(), row_length as usize) > passes * shape.pass_cost() {
                break;
            }
            features.push(feature);
        }
        if features.len() < FEWEST_COLUMNS {
            return Self::default();
        }
        Self {
            features,
            row_length: row_length as usize,
        }
    }
}

/// The largest blocks that fit in memory, and that a step solves in less than a pass.
fn most_columns(shape: Shape) -> usize {
    /// The time for each entry of a factor, which a step reads once in each of its two solves.
    const SOLVE_ENTRY: f64 = 1.0;
    let held = shape.budget.for_rows() as f64 / MemoryBudget::matrix(1) as f64;
    let entries = (shape.pass_cost() / SOLVE_ENTRY).min(held);
    (entries / shape.layout.outputs as f64).sqrt() as usize
}

/// At `most` so many of the features whose curvature outweighs their ridge, from the one where it does so most.
fn most_curved(penalty: &Penalty, curvatures: &[f64], most: usize) -> Vec<usize> {
    let mut ranked = Vec::new();
    for (feature, curvature) in curvatures[..penalty.layout.features].iter().enumerate() {
        let ratio = curvature / penalty.column(feature).l2.max(1e-300);
        if ratio > 1.0 {
            ranked.push((ratio, feature));
        }
    }
    let falling = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, falling);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(falling);
    ranked.iter().map(|&(_, feature)| feature).collect()
}

/// About the share of the rows that have an entry in each feature.
fn densities(shard: &Shard<'_>) -> Vec<f32> {
    let mut densities = vec![0.0; shard.layout().features];
    for n in 0..PROBED_ROWS {
        let row = n * shard.shape().rows / PROBED_ROWS;
        shard
            .design
            .for_each(row, |j, _| densities[j] += 1.0 / PROBED_ROWS as f32);
    }
    densities
}

/// The time to form and factorise all outputs' blocks of some `size`.
fn price(shape: Shape, size: usize, row_length: usize) -> f64 {
    let layout = Layout {
        features: size,
        ..shape.layout
    };
    let block = Shape {
        layout,
        row_length,
        ..shape
    };
    let rows = rows_wanted(shape, size).min(shape.rows as f64);
    let forming = rows * block.hessian_row_cost(1, Precision::Full);
    layout.outputs as f64 * (forming + Shape::factor_cost(size))
}
