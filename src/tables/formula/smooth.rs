//! Bases for curves, in which the penalty is a plain ridge.
//!
//! A free curve is a natural cubic spline under the penalty `∫ f″²`, like mgcv's `bs = "cr"`. Its first column is a line, which has a
//! ridge of its own so that the curve can shrink to nothing (Marra and Wood 2011). A monotone curve is a sum of B-splines' partial
//! sums (Ramsay 1988), each of which rises, and so has coefficients of one sign.

use nalgebra::{DMatrix, DVector, SymmetricEigen};

use super::quantiles::quantile;
use super::spline::{Spline, b_splines};
use crate::kernel::Cholesky;

/// Fewer distinct values are better fitted as levels.
pub(super) const FEWEST_VALUES: usize = 5;

/// So many of the distinct values show well enough where they lie.
const SAMPLE: usize = 256;

/// A matrix of curves has a column for each, and a row for each of the four coefficients of each stretch's cubic.
type Curves = DMatrix<f64>;

/// A basis on up to `count` knots, whose columns have a mean of 0. `None` if there are too few distinct values.
pub(super) fn basis(sorted: &[f64], count: usize, is_monotone: bool) -> Option<Spline> {
    let mut distinct = sorted.to_vec();
    distinct.dedup();
    if distinct.len() < FEWEST_VALUES {
        return None;
    }
    let at_quantiles = |count: usize| {
        let count = count.min(distinct.len());
        Vec::from_iter((0..count).map(|part| quantile(&distinct, part, count - 1)))
    };
    let mut knots = at_quantiles(count);
    knots.dedup();
    let mut curves = if is_monotone {
        rising(&knots)
    } else {
        line_and_bends(&knots, &at_quantiles(SAMPLE))?
    };

    let mut moments = DVector::zeros(curves.nrows());
    for &x in sorted {
        let (first, powers) = powers(&knots, x);
        moments.as_mut_slice()[first..]
            .iter_mut()
            .zip(powers)
            .for_each(|(sum, power)| *sum += power);
    }
    let means = moments.transpose() * &curves / sorted.len() as f64;
    curves -= constant(&knots) * means;
    let piece = |stretch: usize| {
        Vec::from_iter(
            curves
                .column_iter()
                .map(|curve| std::array::from_fn(|power| curve[4 * stretch + power])),
        )
    };
    let pieces = (0..=knots.len()).map(piece).collect();
    Spline::of_pieces(knots, pieces)
}

/// The first row of a value's stretch, and what multiplies that stretch's coefficients.
fn powers(knots: &[f64], x: f64) -> (usize, [f64; 4]) {
    let stretch = knots.partition_point(|&knot| knot <= x);
    let u = along(knots, knots[stretch.saturating_sub(1)], x);
    (4 * stretch, [1.0, u, u * u, u * u * u])
}

/// A distance, as a share of the knots' range.
fn along(knots: &[f64], from: f64, to: f64) -> f64 {
    (to - from) / (knots[knots.len() - 1] - knots[0])
}

fn constant(knots: &[f64]) -> DVector<f64> {
    DVector::from_fn(4 * (knots.len() + 1), |row, _| {
        f64::from(row.is_multiple_of(4))
    })
}

/// The natural spline with some second derivatives at the knots, and a value of 0 and some `slope` at the middle one. Integrating
/// from there keeps the digits of the bulk beside a far outlier.
fn integral(knots: &[f64], bends: &[f64], slope: f64) -> DVector<f64> {
    let (last, middle) = (knots.len() - 1, knots.len() / 2);
    let length = |i: usize| along(knots, knots[i], knots[i + 1]);
    let turn = |i: usize| length(i) * (bends[i] + bends[i + 1]) / 2.0;
    let rise = |i: usize, slope: f64| {
        length(i) * (slope + length(i) * (2.0 * bends[i] + bends[i + 1]) / 6.0)
    };
    let (mut values, mut slopes) = (vec![0.0; knots.len()], vec![slope; knots.len()]);
    for i in middle..last {
        slopes[i + 1] = slopes[i] + turn(i);
        values[i + 1] = values[i] + rise(i, slopes[i]);
    }
    for i in (0..middle).rev() {
        slopes[i] = slopes[i + 1] - turn(i);
        values[i] = values[i + 1] - rise(i, slopes[i]);
    }
    let line = |i: usize| [values[i], slopes[i], 0.0, 0.0];
    let cubic = |i: usize| {
        [
            values[i],
            slopes[i],
            bends[i] / 2.0,
            (bends[i + 1] - bends[i]) / (6.0 * length(i)),
        ]
    };
    DVector::from_vec(
        [line(0)]
            .into_iter()
            .chain((0..last).map(cubic))
            .chain([line(last)])
            .flatten()
            .collect(),
    )
}

/// Over a `sample`, the columns are uncorrelated. The line has a variance of 1, and so have the bends together.
fn line_and_bends(knots: &[f64], sample: &[f64]) -> Option<Curves> {
    // With `γ` for the second derivatives at the inner knots, `∫ f″² = γᵀRγ` (Green and Silverman 1994).
    let inner = knots.len() - 2;
    let length = |i: usize| along(knots, knots[i], knots[i + 1]);
    let roughness = DMatrix::from_fn(inner, inner, |i, j| match i.abs_diff(j) {
        0 => (length(i) + length(i + 1)) / 3.0,
        1 => length(i.max(j)) / 6.0,
        _ => 0.0,
    });
    let whitened = Cholesky::new(roughness).inverse_root();
    let bend = |column: usize| {
        let bends = Vec::from_iter(
            [0.0]
                .into_iter()
                .chain(whitened.row(column).iter().copied())
                .chain([0.0]),
        );
        integral(knots, &bends, 0.0)
    };
    let mut bends = Curves::from_columns(&Vec::from_iter((0..inner).map(bend)));

    let mut at_sample = DMatrix::zeros(sample.len(), bends.nrows());
    for (row, &x) in sample.iter().enumerate() {
        let (first, powers) = powers(knots, x);
        at_sample
            .view_mut((row, first), (1, 4))
            .copy_from_slice(&powers);
    }
    at_sample /= (sample.len() as f64).sqrt();
    let one = constant(knots);
    let mut line = integral(knots, &vec![0.0; knots.len()], 1.0);
    line -= &one * (&at_sample * &one).dot(&(&at_sample * &line));
    line /= (&at_sample * &line).norm();
    for straight in [&one, &line] {
        bends -= straight * ((&at_sample * straight).transpose() * (&at_sample * &bends));
    }
    bends /= (&at_sample * &bends).norm();

    // A rotation leaves the ridge as it is (Demmler and Reinsch 1975).
    const MOST_ROTATIONS: usize = 100_000;
    let values = &at_sample * &bends;
    let gram = Some(values.transpose() * values)
        .filter(|gram| gram.iter().all(|entry| entry.is_finite()))?;
    let axes = SymmetricEigen::try_new(gram, f64::EPSILON, MOST_ROTATIONS)?;
    let mut order = Vec::from_iter(0..inner);
    crate::kernel::sort_by(&mut order, |&a, &b| {
        axes.eigenvalues[b].total_cmp(&axes.eigenvalues[a])
    });
    let mut curves = (bends * axes.eigenvectors.select_columns(&order)).insert_column(0, 0.0);
    curves.set_column(0, &line);
    Some(curves)
}

fn rising(knots: &[f64]) -> Curves {
    let (count, last) = (knots.len() + 1, knots.len() - 1);
    let scaled = Vec::from_iter(knots.iter().map(|&knot| along(knots, knots[0], knot)));
    let padded = [&[0.0; 3], &scaled[..], &[1.0; 3]].concat();
    let mut curves = Curves::zeros(4 * count, count);
    for stretch in 0..last {
        let mut sum = [0.0; 4];
        for (column, spline) in b_splines(&padded, stretch).iter().enumerate().rev() {
            // A sum of all that are not zero here is 1, without any rounding.
            sum = if column < stretch {
                [1.0, 0.0, 0.0, 0.0]
            } else {
                std::array::from_fn(|power| sum[power] + spline[power])
            };
            curves
                .view_mut((4 * (stretch + 1), column), (4, 1))
                .copy_from_slice(&sum);
        }
    }
    // Only the first has a slope at the lower end, and only the last at the upper.
    curves[(1, 0)] = 3.0 / scaled[1];
    curves.row_mut(4 * knots.len()).fill(1.0);
    curves[(4 * knots.len() + 1, count - 1)] = 3.0 / (1.0 - scaled[last - 1]);
    // Those near an end span fewer stretches. With steps to match, equal coefficients make an even rise.
    for (column, mut curve) in curves.column_iter_mut().enumerate() {
        curve *= (column + 1).min(count - column).min(3) as f64 / 3.0;
    }
    curves
}
