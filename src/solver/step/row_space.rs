//! A narrow stand-in for a matrix with more features than rows.
//!
//! Under a ridge with factors `Λ`, the best coefficients are `Λ⁻¹Xᵀα` for some `α`, so a fit depends on the penalised columns
//! only through the rows' inner products `K = X·Λ⁻¹·Xᵀ`. Any `R` with `R·Rᵀ = K` can take their place, with the coefficients
//! `Rᵀα`. Cholesky's has one column for each row.

use std::sync::Arc;

use crate::inputs::Observations;
use crate::kernel::{Cholesky, Dense, Design, Precision, vector};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{ProblemInfo, Shard};

pub(crate) struct RowSpace<'a> {
    /// Its features are the columns of `R`, and then the free ones.
    pub shard: Shard<'a>,
    /// `Λ⁻¹`, with 0 for a free feature.
    inverses: Vec<f64>,
    free: Vec<usize>,
    cholesky: Cholesky,
    /// The curvature that rounding `K` may have added to each row or lost, in rising order.
    rounding: Vec<f64>,
}

impl<'a> RowSpace<'a> {
    /// The number of features that the stand-in has.
    pub fn width(shard: &Shard<'_>, penalty: &Penalty) -> usize {
        shard.rows()
            + penalty
                .factors
                .iter()
                .flat_map(|factors| factors.iter())
                .filter(|[_, l2]| *l2 == 0.0)
                .count()
    }

    /// `None` if `K` overflows.
    pub fn new(shard: &Shard<'a>, penalty: &Penalty) -> Option<Self> {
        let (rows, features) = (shard.rows(), shard.layout().features);
        let factor = |j: usize| {
            penalty
                .factors
                .as_ref()
                .map_or(1.0, |factors| factors[j][1])
        };
        let inverses: Vec<f64> = (0..features)
            .map(factor)
            .map(|f| if f > 0.0 { f.recip() } else { 0.0 })
            .collect();
        let products = shard.design.inner_products(&Vec::from_iter(
            inverses.iter().map(|inverse| inverse.sqrt()),
        ));
        shard.info.rows_read.add(rows);
        vector::all_finite(products.as_slice()).then_some(())?;
        let mut rounding: Vec<f64> = (0..rows)
            .map(|row| products[(row, row)] * shard.share(row))
            .collect();
        let cholesky = Cholesky::new(products);
        let lost = if cholesky.weak().is_empty() {
            f64::EPSILON
        } else {
            Cholesky::WEAK
        };
        rounding.iter_mut().for_each(|curvature| *curvature *= lost);
        rounding.sort_unstable_by(f64::total_cmp);

        let free: Vec<usize> = (0..features).filter(|&j| inverses[j] == 0.0).collect();
        let mut columns = cholesky.lower().resize_horizontally(rows + free.len(), 0.0);
        if !free.is_empty() {
            let own = shard.design.select_columns(&free);
            (0..rows).for_each(|row| own.for_each(row, |n, x| columns[(row, rows + n)] = x));
        }
        let design = Design::dense(Dense::owned(
            columns.transpose().data.into(),
            rows,
            columns.ncols(),
        ));
        let data = Observations {
            design,
            ..shard.data.clone()
        };
        let mut info = ProblemInfo::new(&data, shard.info.loss, shard.layout().intercept).ok()?;
        info.shape.budget = shard.shape().budget.halved();
        Some(Self {
            shard: Shard::new(info, data),
            inverses,
            free,
            cholesky,
            rounding,
        })
    }

    /// Whether the rounding of `K` is small against a ridge for a `share` of the rows. It is not beside a column far larger
    /// than the rest.
    pub fn resolves(&self, l2: f64, share: f64) -> bool {
        self.rounding
            .partition_point(|&rounding| rounding < 1e-2 * l2) as f64
            >= share * self.rounding.len() as f64
    }

    /// The stand-in for the whole matrix's penalty.
    pub fn penalty(&self, whole: &Penalty) -> Penalty {
        let layout = self.shard.layout();
        let factors = || {
            Arc::new(
                (0..layout.features)
                    .map(|j| [f64::from(j < self.shard.rows()); 2])
                    .collect(),
            )
        };
        Penalty {
            factors: (!self.free.is_empty()).then(factors),
            layout,
            ..whole.clone()
        }
    }

    /// The point that gives the same scores as `w` does on the `whole` matrix.
    pub fn narrow(&self, whole: &Shard<'_>, w: &[f64]) -> Vec<f64> {
        let (layout, rows) = (self.shard.layout(), self.shard.rows());
        let (mut penalised, mut v) = (w.to_vec(), vec![0.0; layout.unknowns()]);
        for (own, given) in self.shared_columns(whole) {
            v[layout.span(own)].swap_with_slice(&mut penalised[layout.span(given)]);
        }
        if penalised.iter().any(|&w| w != 0.0) {
            let mut scores = whole
                .design
                .scores(&penalised, layout.outputs, Precision::Full);
            self.cholesky.forward(&mut scores);
            scores
                .iter()
                .enumerate()
                .for_each(|(n, &score)| v[layout.unknown(n % rows, n / rows)] = score);
        }
        v
    }

    /// The shortest point that gives the same scores on the `whole` matrix as `v` does on this one.
    pub fn widen(&self, whole: &Shard<'_>, v: &[f64]) -> Vec<f64> {
        let (layout, rows) = (self.shard.layout(), self.shard.rows());
        let mut alphas: Vec<f64> = (0..rows * layout.outputs)
            .map(|n| v[layout.unknown(n % rows, n / rows)])
            .collect();
        self.cholesky.backward(&mut alphas);
        let mut w = whole.correlate(&alphas);
        for (column, inverse) in w.chunks_exact_mut(layout.outputs).zip(&self.inverses) {
            column.iter_mut().for_each(|w| *w *= inverse);
        }
        for (own, given) in self.shared_columns(whole) {
            w[layout.span(given)].copy_from_slice(&v[layout.span(own)]);
        }
        w
    }

    /// The places here and in the `whole` matrix of the free features and the intercept.
    fn shared_columns(&self, whole: &Shard<'_>) -> impl Iterator<Item = (usize, usize)> {
        (self.shard.rows()..).zip(
            self.free
                .iter()
                .copied()
                .chain(whole.layout().features..whole.layout().columns()),
        )
    }
}
