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

/// Directions for the first few columns in which one class lies wholly to one side of the others.
pub(super) fn threshold_directions(shard: &Shard<'_>, penalty: &Penalty) -> Vec<Vec<f64>> {
    let Targets::Classes(labels) = &shard.data.targets else {
        return Vec::new();
    };
    let extents = extents(shard, labels);
    let columns = extents.chunks_exact(shard.data.classes()).enumerate();
    let free = columns.filter(|&(column, _)| penalty.freedom(column) != [false; 2]);
    free.flat_map(|(column, extents)| {
        [1.0, -1.0].map(|sign| direction(penalty, column, sign, extents))
    })
    .flatten()
    .take(CANDIDATES)
    .collect()
}

/// For each column, the extent of each class.
fn extents(shard: &Shard<'_>, labels: &[u16]) -> Vec<Extent> {
    let (classes, empty) = (
        shard.data.classes(),
        Extent {
            low: f64::INFINITY,
            high: f64::NEG_INFINITY,
        },
    );
    let (mut seen, mut sizes) = (
        vec![(empty, 0_usize); shard.layout().features * classes],
        vec![0; classes],
    );
    let widened = |extent: Extent, x: f64| Extent {
        low: extent.low.min(x),
        high: extent.high.max(x),
    };
    for (row, class) in labels.iter().map(|&class| usize::from(class)).enumerate() {
        sizes[class] += 1;
        shard.design.for_each(row, |j, x| {
            let (extent, entries) = &mut seen[j * classes + class];
            (*extent, *entries) = (widened(*extent, x), *entries + 1);
        });
    }
    shard.info.rows_read.add(shard.rows());
    let with_zeros = |((extent, entries), &rows)| {
        if entries < rows {
            widened(extent, 0.0)
        } else {
            extent
        }
    };
    seen.into_iter()
        .zip(sizes.iter().cycle())
        .map(with_zeros)
        .collect()
}

/// The direction that favours a class in which `sign·x` is never below its value in any other class.
fn direction(penalty: &Penalty, column: usize, sign: f64, extents: &[Extent]) -> Option<Vec<f64>> {
    let (layout, classes) = (penalty.layout, extents.len());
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
    let (mut direction, output) = (vec![0.0; layout.unknowns()], own + layout.outputs - classes);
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
