//! Sandwich standard errors, `I⁻¹·(Σ ggᵀ)·I⁻¹`, which stay valid when the model is wrong.

use nalgebra::DMatrix;

use super::Inference;
use super::errors::{Errors, Robust};
use super::fit::{Fit, Origin};
use super::units::RowScores;
use crate::kernel::{Cholesky, Precision, congruence, cross_product, ranks, vector};
use crate::outcomes::{Error, Result, ensure, fail};
use crate::solver::Shard;

/// A sandwich variance below this share of the model's own is rounding: no data has so little spread by chance.
const NO_SPREAD: f64 = 1e-12;

impl<L, S> Inference<'_, L, S> {
    /// Switches all standard errors, Wald tests and Wald intervals to a sandwich estimator. A conditional fit's units are its strata.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Robust};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let fit = LogisticRegression::new().infer(&data)?;
    /// println!("{}", fit.clone().robust(Robust::Hc1)?);
    /// for kind in [Robust::Hc2, Robust::Hc3, Robust::Hc0ByRow, Robust::Hc1ByRow, Robust::Hc2ByRow, Robust::Hc3ByRow] {
    ///     println!("{}", fit.clone().robust(kind)?);
    /// }
    /// println!("{}", fit.clustered(&["a", "a", "b", "b", "c", "c"])?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For Firth's fit; if there are no more observations than parameters; or if the sandwich has lost rank, because some
    /// coefficient rests on a single unit.
    pub fn robust(mut self, kind: Robust) -> Result<Self> {
        self.fit.make_robust(kind)?;
        Ok(self)
    }

    /// The same as [`robust`](Self::robust) for rows that are correlated within groups. Give a group for each row.
    ///
    /// The variance is multiplied by `G/(G − 1)·(N − 1)/(N − k)` for `G` groups and `N` [`observations`](Self::observations), as
    /// in statsmodels. It needs some dozens of groups to be reliable.
    ///
    /// # Errors
    /// As for `robust`; or if the length is wrong, there are fewer than two groups, or the rows are streamed.
    pub fn clustered<G: Ord>(mut self, groups: &[G]) -> Result<Self> {
        self.fit.make_clustered(&ranks(groups))?;
        Ok(self)
    }
}

fn lost_rank(errors: Errors) -> Error {
    let unit = if matches!(errors, Errors::Clustered(_)) {
        "group"
    } else {
        "row"
    };
    fail!(
        Numerical,
        "{errors} would be 0 in some direction: the sandwich has lost rank, because a coefficient rests on a single {unit}, which shows no spread. Drop any column that marks one {unit}, use more {unit}s, or keep the model-based errors"
    )
}

impl Fit<'_> {
    fn make_robust(&mut self, kind: Robust) -> Result<()> {
        self.require_no_shrinkage("sandwich errors")?;
        self.is_sampled |= kind == Robust::SamplingWeights;
        self.freedom = None;
        // Where the kind would take a row's weight for copies, only counts are such, and its trials never.
        let copies = self
            .origin
            .copies
            .as_deref()
            .filter(|_| !kind.is_by_row() && !self.is_sampled);
        let has_trials = self.origin.grouped.is_some() || self.saturated_log_likelihood < 0.0;
        let kind = if self.is_sampled || has_trials {
            kind.by_row()
        } else {
            kind
        };
        let errors = Errors::Robust(kind);
        if kind == Robust::QuasiBinomial {
            self.check_sandwich(1.0, errors)?;
            let spread = self.overdispersion()?;
            ensure!(
                spread.ratio() > NO_SPREAD,
                Numerical,
                "{errors} would be 0, because the model fits every row exactly"
            );
            self.covariance = cross_product(&self.whitener) * spread.ratio();
            self.errors = errors;
            self.freedom = Some(spread.test().degrees_of_freedom() as f64);
            return Ok(());
        }
        ensure!(
            kind.leverage_power() == 0
                || (self.risk.joint().is_none() && !self.risk.layout().is_multinomial()),
            Unsupported,
            "{errors} take a binary fit, in which a row has one leverage: use `Hc0` or `Hc1`"
        );
        let scores = self
            .risk
            .joint()
            .map(|_| RowScores::new(self))
            .transpose()?
            .map(|scores| (scores.units(), scores));
        let (rows, count) = match &scores {
            Some((units, scores)) => (
                units.len() as f64,
                units.iter().map(|unit| scores.weight(unit)).sum(),
            ),
            None => (
                copies.map_or(self.risk.shape().rows as f64, |copies| copies.iter().sum()),
                self.total_weight(),
            ),
        };
        let factor = match kind {
            Robust::Hc1ByRow => rows / (rows - self.free.len() as f64),
            Robust::Hc1 => count / (count - self.free.len() as f64),
            Robust::SamplingWeights => rows / (rows - 1.0),
            _ => 1.0,
        };
        self.check_sandwich(factor, errors)?;
        let meat = match &scores {
            Some((units, scores)) => scores.meat(units.iter().map(|unit| {
                (
                    &unit[..],
                    if kind.is_by_row() {
                        1.0
                    } else {
                        scores.weight(unit).recip()
                    },
                )
            })),
            None => self
                .risk
                .summed()?
                .matrix(self.w.len(), &|shard| self.meat(shard, kind, copies))?,
        };
        if kind.leverage_power() > 0 && !vector::all_finite(meat.as_slice()) {
            return Err(lost_rank(errors));
        }
        self.sandwich(&(meat * factor), errors)
    }

    fn make_clustered(&mut self, groups: &[usize]) -> Result<()> {
        self.require_no_shrinkage("clustered errors")?;
        let scores = RowScores::new(self)?;
        let Origin {
            places,
            rows,
            strata,
            ..
        } = &self.origin;
        ensure!(
            groups.len() == *rows,
            Shape,
            "there are {rows} rows but {} groups: give one group for each row",
            groups.len()
        );
        let is_split = |unit: &&Vec<usize>| {
            unit.iter()
                .any(|&row| groups[places[row]] != groups[places[unit[0]]])
        };
        if let Some(stratum) = strata
            .as_ref()
            .map_or_else(Vec::new, |_| scores.units())
            .iter()
            .find(is_split)
        {
            let row = places[stratum[0]];
            return Err(fail!(
                InvalidValue,
                "row {row}: its stratum lies in several groups, but a group must hold whole strata"
            )
            .at(Some(row), None));
        }
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_by_key(|&row| groups[places[row]]);
        let members = || order.chunk_by(|&a, &b| groups[places[a]] == groups[places[b]]);
        let (count, total) = (members().count(), self.observations());
        ensure!(
            count > 1,
            InvalidValue,
            "all rows are in one group, but clustered errors need several"
        );
        let factor =
            count as f64 / (count - 1) as f64 * (total - 1.0) / (total - self.free.len() as f64);
        self.check_sandwich(factor, Errors::Clustered(count))?;
        // So few groups leave the meat singular in any case. One that has a coefficient to itself is then known by its
        // residuals, which sum to zero.
        if count <= self.free.len() && members().any(|group| scores.cancel(group, NO_SPREAD.sqrt()))
        {
            return Err(lost_rank(Errors::Clustered(count)));
        }
        let meat = scores.meat(members().map(|group| (group, factor)));
        self.sandwich(&meat, Errors::Clustered(count))?;
        self.freedom = None;
        Ok(())
    }

    /// `Σ ggᵀ` over a shard's units, of which a row has some `copies` if those are given. It is infinite if one of them has a
    /// leverage of 1 to correct for.
    fn meat(&self, shard: &Shard<'_>, kind: Robust, copies: Option<&[f64]>) -> Vec<f64> {
        /// Below this, `1 − h` is rounding.
        const SLACK: f64 = 1e-9;
        let (rows, outputs) = (shard.rows(), shard.layout().outputs);
        let loss = shard.expected_derivatives(&shard.scores(self.w.as_slice()));
        let forms = (kind.leverage_power() > 0).then(|| shard.quadratic_forms(&self.whitener));
        let root = |row: usize, k: usize| {
            let weight = shard.share(row) * self.total_weight();
            let units = copies.map_or(if kind.is_by_row() { 1.0 } else { weight }, |copies| {
                copies[row]
            });
            let root = weight / units.sqrt() * loss.slopes[k * rows + row];
            let Some(forms) = &forms else { return root };
            let rest = 1.0 - forms[row] * loss.hessians.diagonal[row] * weight / units;
            if rest > SLACK {
                root / rest.powi(kind.leverage_power()).sqrt()
            } else {
                f64::INFINITY
            }
        };
        let roots: Vec<f64> = (0..rows * outputs)
            .map(|n| root(n / outputs, n % outputs))
            .collect();
        shard
            .design
            .gram(&roots, outputs, Precision::Full)
            .data
            .into()
    }

    fn check_sandwich(&self, factor: f64, errors: Errors) -> Result<()> {
        ensure!(
            !self.firth,
            Unsupported,
            "sandwich errors need a maximum-likelihood fit, not Firth's: use `profile_interval`"
        );
        let corrected = matches!(errors, Errors::Robust(Robust::Hc1) | Errors::Clustered(_));
        let spare = self.observations() - self.free.len() as f64;
        ensure!(
            factor >= 1.0 && factor.is_finite() && (spare > 0.0 || !corrected),
            InvalidValue,
            "{errors} need more observations than parameters: get more rows, or drop columns"
        );
        Ok(())
    }

    fn sandwich(&mut self, meat: &DMatrix<f64>, errors: Errors) -> Result<()> {
        if !matches!(errors, Errors::Clustered(groups) if groups <= self.free.len()) {
            // Where the model holds, this is about the identity times a row's weight.
            let mut whitened = congruence(&self.whitener, meat);
            let least = NO_SPREAD * (self.total_weight() / self.risk.shape().rows as f64).min(1.0);
            whitened.set_diagonal(&whitened.diagonal().add_scalar(-least));
            if vector::all_finite(whitened.as_slice()) && !Cholesky::new(whitened).weak().is_empty()
            {
                return Err(lost_rank(errors));
            }
        }
        let bread = cross_product(&self.whitener);
        (self.covariance, self.errors) = (congruence(&bread, meat), errors);
        self.check_covariance()
    }
}
