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
    pub basis: Arc<RowBasis>,
}

/// The part that takes the time, and borrows nothing.
pub(crate) struct RowBasis {
    design: Design<'static>,
    /// `Λ⁻¹`, with 0 for a free feature.
    inverses: Vec<f64>,
    free: Vec<usize>,
    cholesky: Cholesky,
    /// The curvature that rounding `K` may have added to each row or lost, in rising order.
    rounding: Vec<f64>,
}

impl RowBasis {
    pub fn bytes(&self) -> usize {
        2 * self.design.bytes()
    }
}

impl<'a> RowSpace<'a> {
    /// The number of features that the stand-in has.
    pub fn width(shard: &Shard<'_>, penalty: &Penalty) -> usize {
        let factors = penalty.factors.iter().flat_map(|factors| factors.iter());
        shard.rows() + factors.filter(|[_, l2]| *l2 == 0.0).count()
    }

    /// `None` if `K` overflows.
    pub fn new(shard: &Shard<'a>, penalty: &Penalty) -> Option<Self> {
        let rows = shard.rows();
        let features = shard.layout().features;
        let inverse = |j: usize| {
            let [_, factor] = penalty
                .factors
                .as_ref()
                .map_or([1.0; 2], |factors| factors[j]);
            if factor > 0.0 { factor.recip() } else { 0.0 }
        };
        let inverses = Vec::from_iter((0..features).map(inverse));
        let roots = Vec::from_iter(inverses.iter().map(|inverse| inverse.sqrt()));
        let products = shard.design.inner_products(&roots);
        shard.info.rows_read.add(rows);
        if !vector::all_finite(products.as_slice()) {
            return None;
        }
        let diagonal = products.diagonal();
        let cholesky = Cholesky::new(products);
        let lost = if cholesky.weak().is_empty() {
            f64::EPSILON
        } else {
            Cholesky::WEAK
        };
        let mut rounding =
            Vec::from_iter((0..rows).map(|row| diagonal[row] * shard.share(row) * lost));
        rounding.sort_unstable_by(f64::total_cmp);

        let free: Vec<usize> = (0..features).filter(|&j| inverses[j] == 0.0).collect();
        let mut columns = cholesky.lower().resize_horizontally(rows + free.len(), 0.0);
        if !free.is_empty() {
            let own = shard.design.select_columns(&free);
            for row in 0..rows {
                own.for_each(row, |n, x| columns[(row, rows + n)] = x);
            }
        }
        let design = Design::dense(Dense::owned(
            columns.transpose().data.into(),
            rows,
            columns.ncols(),
        ));
        Self::with_basis(
            shard,
            Arc::new(RowBasis {
                design,
                inverses,
                free,
                cholesky,
                rounding,
            }),
        )
    }

    /// From that of an earlier one for the same rows and factors.
    pub fn with_basis(shard: &Shard<'a>, basis: Arc<RowBasis>) -> Option<Self> {
        let data = Observations {
            design: basis.design.clone(),
            ..shard.data.clone()
        };
        let mut info = ProblemInfo::new(&data, shard.info.loss, shard.layout().intercept).ok()?;
        info.shape.budget = shard.shape().budget.halved();
        Some(Self {
            shard: Shard::new(info, data),
            basis,
        })
    }

    /// Whether the rounding of `K` is small against a ridge for a `share` of the rows. It is not beside a column far larger
    /// than the rest.
    pub fn resolves(&self, l2: f64, share: f64) -> bool {
        /// Rounding below this share of the ridge leaves the optimum two digits, which a start needs.
        const SMALL: f64 = 1e-2;
        let resolved = self
            .basis
            .rounding
            .partition_point(|&rounding| rounding < SMALL * l2);
        resolved as f64 >= share * self.basis.rounding.len() as f64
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
            factors: (!self.basis.free.is_empty()).then(factors),
            layout,
            ..whole.clone()
        }
    }

    /// The point that gives the same scores as `w` does on the `whole` matrix.
    pub fn narrow(&self, whole: &Shard<'_>, w: &[f64]) -> Vec<f64> {
        let layout = self.shard.layout();
        let rows = self.shard.rows();
        let mut penalised = w.to_vec();
        let mut v = vec![0.0; layout.unknowns()];
        for (own, given) in self.shared_columns(whole) {
            v[layout.span(own)].swap_with_slice(&mut penalised[layout.span(given)]);
        }
        if penalised.iter().any(|&w| w != 0.0) {
            let mut scores = whole
                .design
                .scores(&penalised, layout.outputs, Precision::Full);
            self.basis.cholesky.forward(&mut scores);
            for (n, &score) in scores.iter().enumerate() {
                v[layout.unknown(n % rows, n / rows)] = score;
            }
        }
        v
    }

    /// The shortest point that gives the same scores on the `whole` matrix as `v` does on this one.
    pub fn widen(&self, whole: &Shard<'_>, v: &[f64]) -> Vec<f64> {
        let layout = self.shard.layout();
        let rows = self.shard.rows();
        let mut alphas: Vec<f64> = (0..rows * layout.outputs)
            .map(|n| v[layout.unknown(n % rows, n / rows)])
            .collect();
        self.basis.cholesky.backward(&mut alphas);
        let mut w = whole.correlate(&alphas);
        for (column, inverse) in w.chunks_exact_mut(layout.outputs).zip(&self.basis.inverses) {
            for w in column {
                *w *= inverse;
            }
        }
        for (own, given) in self.shared_columns(whole) {
            w[layout.span(given)].copy_from_slice(&v[layout.span(own)]);
        }
        w
    }

    /// The places here and in the `whole` matrix of the free features and the intercept.
    fn shared_columns(&self, whole: &Shard<'_>) -> impl Iterator<Item = (usize, usize)> {
        let intercept = whole.layout().features..whole.layout().columns();
        let in_whole = self.basis.free.iter().copied().chain(intercept);
        (self.shard.rows()..).zip(in_whole)
    }
}
