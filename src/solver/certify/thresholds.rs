//! Candidates for separation by a threshold on one column.

use std::cmp::Ordering;

use crate::inputs::Targets;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shard;

/// Each candidate takes a pass to verify, and the first nearly always holds.
const CANDIDATES: usize = 8;

/// The least and the greatest value of one column in one class.
#[derive(Clone, Copy)]
struct Extent {
    low: f64,
    high: f64,
}

impl Extent {
    const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };

    fn include(&mut self, x: f64) {
        self.low = self.low.min(x);
        self.high = self.high.max(x);
    }
}

/// Directions for the first few columns in which one class lies wholly to one side of the others.
pub(super) fn threshold_directions(shard: &Shard<'_>, penalty: &Penalty) -> Vec<Vec<f64>> {
    let Targets::Classes(labels) = &shard.data.targets else {
        return Vec::new();
    };
    let extents = extents(shard, labels);
    let mut directions = Vec::new();
    for (column, extents) in extents.chunks_exact(shard.data.classes()).enumerate() {
        if penalty.freedom(column) == [false; 2] {
            continue;
        }
        for sign in [1.0, -1.0] {
            directions.extend(direction(penalty, column, sign, extents));
            if directions.len() == CANDIDATES {
                return directions;
            }
        }
    }
    directions
}

/// For each column, the extent of each class.
fn extents(shard: &Shard<'_>, labels: &[u16]) -> Vec<Extent> {
    let classes = shard.data.classes();
    let mut extents = vec![Extent::EMPTY; shard.layout().features * classes];
    let mut entries = vec![0_usize; extents.len()];
    let mut rows = vec![0; classes];
    for (row, &class) in labels.iter().enumerate() {
        let class = usize::from(class);
        rows[class] += 1;
        shard.design.for_each(row, |j, x| {
            extents[j * classes + class].include(x);
            entries[j * classes + class] += 1;
        });
    }
    shard.info.rows_read.add(shard.rows());
    for (place, extent) in extents.iter_mut().enumerate() {
        // The rows that store no value have a 0.
        if entries[place] < rows[place % classes] {
            extent.include(0.0);
        }
    }
    extents
}

/// The direction that favours a class in which `sign·x` is never below its value in any other class.
fn direction(penalty: &Penalty, column: usize, sign: f64, extents: &[Extent]) -> Option<Vec<f64>> {
    let layout = penalty.layout;
    let classes = extents.len();
    let ends = |k: usize| {
        if sign > 0.0 {
            (extents[k].low, extents[k].high)
        } else {
            (-extents[k].high, -extents[k].low)
        }
    };
    // Of classes that tie, as at the zeros of a sparse column, only the one that reaches furthest can lie apart.
    let own = (classes - layout.outputs..classes)
        .max_by(|&a, &b| ends(a).partial_cmp(&ends(b)).unwrap_or(Ordering::Equal))?;
    let (floor, _) = ends(own);
    let ceiling = (0..classes)
        .filter(|&k| k != own)
        .map(|k| ends(k).1)
        .fold(f64::MIN, f64::max);
    let constant = (0..classes).all(|k| ends(k) == (floor, floor));
    if floor < ceiling || constant || (!layout.intercept && (floor < 0.0 || ceiling > 0.0)) {
        return None;
    }
    let output = own + layout.outputs - classes;
    let mut direction = vec![0.0; layout.unknowns()];
    if penalty.freedom(column)[usize::from(sign > 0.0)] {
        direction[layout.unknown(column, output)] = sign;
    } else if layout.is_multinomial() {
        // Moving all the other classes the other way does the same.
        direction[layout.span(column)].fill(-sign);
        direction[layout.unknown(column, output)] = 0.0;
    } else {
        return None;
    }
    if layout.intercept {
        direction[layout.unknown(layout.features, output)] = -(floor / 2.0 + ceiling / 2.0);
    }
    Some(direction)
}
