//! Intervals that hold after a lasso, by double selection (Belloni, Chernozhukov and Wei 2016).
//!
//! A lasso drops weak columns, and one that goes with the column of interest then biases it. So a second lasso finds the
//! columns that predict the column of interest, and the refit keeps those of both.

use std::fmt;
use std::sync::Arc;

use super::fit::{Fit, Origin};
use super::table::{Term, Terms};
use crate::inputs::{ColumnKinds, Dataset, Label, Names, Observations, Weights, feature_name};
use crate::kernel::{Real, parallel, vector};
use crate::learners::{Fitting, LogisticRegression, Settings};
use crate::losses::{CrossEntropy, Loss, Squared};
use crate::outcomes::{Result, StopFlag, ensure, fail};
use crate::solver::Shard;

/// Each lasso's penalty, as a share of the largest slope that noise alone would give. A larger one misses true columns, which
/// draws a logistic coefficient towards zero. A smaller one fits noise, which pushes it away.
const OUTCOME_SHARE: f64 = 0.8;
const COLUMN_SHARE: f64 = 1.0;

/// The noise is measured from the last fit's residuals, and has settled after this many.
const ROUNDS: usize = 4;

/// What [`LogisticRegression::infer_after_selection`] gives, whose example shows it in use. It prints as its table.
#[derive(Clone, Debug, PartialEq)]
pub struct Selected {
    terms: Terms,
    controls: Vec<Vec<usize>>,
}

impl Selected {
    /// A line for each column of interest.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// For each line, the other columns that its refit had.
    pub fn controls(&self) -> &[Vec<usize>] {
        &self.controls
    }
}

impl fmt::Display for Selected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Logistic regression after double selection\n\n{}",
            self.terms
        )
    }
}

impl LogisticRegression {
    /// Estimates, tests and intervals at a confidence `level` for some named columns, with a lasso choosing among all the others.
    /// There may be more columns than rows. Columns without names are `x0`, `x1` and so on.
    ///
    /// Name them before you look at a fit. Plain [`infer`](Self::infer) on the columns that a lasso has kept gives intervals
    /// that are too narrow. These hold if few columns matter, to the outcome and to each column of interest.
    ///
    /// It uses double selection, and the interval is Wald's, from Firth's fit. Each lasso's penalty follows from the spread of its
    /// own residuals. The outcome's is 0.8 of the largest slope that noise would give: in simulations of 400 rows and 600 columns,
    /// 95% intervals then cover about 93% to 96%, and at 0.65 or 1 as little as 91% or 88%.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let noise = |i: u32, j: u32| (1e5 * f64::from(1000 * i + j).sin()).rem_euclid(2.0) - 1.0;
    /// let x: Vec<[f64; 300]> = (0..200).map(|i| std::array::from_fn(|j| noise(i, j as u32))).collect();
    /// let y: Vec<bool> = x.iter().zip(0..).map(|(row, i)| row[0] + row[1] + 1.5 * noise(i, 999) > 0.0).collect();
    /// let fit = LogisticRegression::new().infer_after_selection(&Dataset::new(&x, &y)?, ["x0"], 0.95)?;
    /// assert!(fit.terms().estimate("x0")?.interval()[0] > 0.0 && fit.controls()[0].contains(&1));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `infer`, since it sets the penalties itself; if a name is no feature's; or if the lassos keep too many columns.
    pub fn infer_after_selection<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        features: impl IntoIterator<Item = impl AsRef<str>>,
        level: f64,
    ) -> Result<Selected> {
        data.filled_rows.clone()?;
        let (_, data) = data.observe()?;
        let columns = features
            .into_iter()
            .map(|name| place(&data, name.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        select(&self.settings, &data.toward_event(), &columns, level)
    }
}

fn name(data: &Observations<'_>, column: usize) -> String {
    feature_name(data.names.features.as_deref(), column)
}

fn place(data: &Observations<'_>, wanted: &str) -> Result<usize> {
    let mut found = (0..data.design.features()).filter(|&column| name(data, column) == wanted);
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        _ => Err(fail!(
            InvalidSetting,
            "the name `{wanted}` is not that of exactly one feature"
        )),
    }
}

fn select(
    given: &Settings,
    data: &Observations<'_>,
    columns: &[usize],
    level: f64,
) -> Result<Selected> {
    ensure!(
        !(given.is_constrained() || given.goes_by_column() || given.values.balanced)
            && given.values.intercept
            && given.optimizer.is_none(),
        Unsupported,
        "double selection sets its own penalties and has an intercept: start from a plain `LogisticRegression::new()`"
    );
    ensure!(
        data.names.class_factors.is_none() && data.names.weights != Some(Weights::Sampling),
        Unsupported,
        "double selection takes weights as counts, and so no fractions, sampling weights or class weights"
    );
    ensure!(
        !columns.is_empty(),
        InvalidSetting,
        "there is nothing to estimate: name one or more features"
    );
    Fit::check_level(level)?;
    let job = StopFlag::default();
    let settings = given.for_trials(&job).with(|values| {
        values.standardize = true;
        values.firth = false;
    });
    let shard = settings.shard(&CrossEntropy, data.clone())?;
    let w = scaled_lasso(&settings, &shard, OUTCOME_SHARE)?;
    let curvatures = shard.derivatives(&w).hessians.diagonal;
    let refits = parallel::try_map(columns.len(), &|n| {
        let mut kept = predictors(&settings, data, &curvatures, columns[n])?;
        kept.extend(
            vector::non_zeros(&w[..data.design.features()])
                .into_iter()
                .chain([columns[n]]),
        );
        kept.sort_unstable();
        kept.dedup();
        job.check()
            .and_then(|()| refit(data, kept, columns[n], level))
    })?;
    let lines = refits
        .iter()
        .flat_map(|(terms, _)| terms.iter().cloned())
        .collect();
    Ok(Selected {
        terms: Terms {
            lines,
            ..refits[0].0.clone()
        },
        controls: refits.into_iter().map(|(_, kept)| kept).collect(),
    })
}

/// The lasso whose penalty is a `share` of `σ·√(2·ln p/n)`, where `σ` is the spread of its own slopes (Sun and Zhang 2012).
fn scaled_lasso(settings: &Settings, shard: &Shard<'_>, share: f64) -> Result<Vec<f64>> {
    /// A lasso that fits a column exactly would else lose its penalty. This is the least, against the first.
    const LEAST: f64 = 1e-2;
    let noise =
        share * (2.0 * (shard.layout().columns() as f64).ln() / shard.info.observations).sqrt();
    Fitting::with(settings, shard, |mut fitting| {
        let mut first = None;
        for _ in 0..ROUNDS {
            let mut slopes = shard.derivatives(fitting.w.as_slice()).slopes;
            let mean = shard.mean(0..shard.rows(), &slopes);
            slopes
                .iter_mut()
                .for_each(|slope| *slope = (*slope - mean).powi(2));
            let l1 = noise * shard.mean(0..shard.rows(), &slopes).sqrt();
            fitting.problem.function.penalty.l1 = l1.max(LEAST * *first.get_or_insert(l1));
            fitting.solve_point()?;
        }
        Ok(fitting.w.data.into())
    })
}

/// The columns that a least-squares lasso keeps for one of them, on rows that are weighted by their `curvatures`.
fn predictors(
    settings: &Settings,
    data: &Observations<'_>,
    curvatures: &[f64],
    column: usize,
) -> Result<Vec<usize>> {
    /// A row that the outcome's lasso is sure of still needs some weight.
    const LEAST_CURVATURE: f64 = 1e-9;
    let mut values = vec![0.0; data.rows()];
    values.iter_mut().enumerate().for_each(|(row, value)| {
        data.design
            .for_each(row, |j, x| *value += if j == column { x } else { 0.0 })
    });
    let (low, high) = values
        .iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| {
            (low.min(x), high.max(x))
        });
    if low == high {
        return Ok(Vec::new());
    }
    // The squared loss pulls a score towards ±1. With these offsets, it pulls `wᵀx` towards the column instead.
    let offsets = values
        .iter()
        .enumerate()
        .map(|(row, x)| 2.0 * data.targets.get(row) - 1.0 - (x - low) / (high - low))
        .collect();
    let weights = curvatures
        .iter()
        .enumerate()
        .map(|(row, h)| data.weight(row) * h.max(LEAST_CURVATURE))
        .collect();
    let weighted = Observations {
        offsets: Some(Arc::new(offsets)),
        ..data.clone()
    }
    .weighted(weights);
    let factors = (0..data.design.features())
        .map(|j| if j == column { f64::INFINITY } else { 1.0 })
        .collect();
    let settings = settings.with(|values| values.penalty_factors = Some(factors));
    let shard = settings.shard(
        &Squared as &dyn Loss,
        Observations {
            weight_unit: data.weight_unit,
            ..weighted
        },
    )?;
    let w = scaled_lasso(&settings, &shard, COLUMN_SHARE)?;
    Ok(vector::non_zeros(&w[..data.design.features()]))
}

/// One column's line in Firth's fit of the `kept` ones, which is finite and has less bias than the plain one; and the others.
fn refit(
    data: &Observations<'_>,
    mut kept: Vec<usize>,
    column: usize,
    level: f64,
) -> Result<(Terms, Vec<usize>)> {
    let observations = data.rows() as f64 * data.weight_unit;
    ensure!(
        2.0 * kept.len() as f64 <= observations,
        Unsupported,
        "{}: the lassos keep {} columns for {observations} observations, and no interval holds with so many. It needs more rows",
        data.names.column(column),
        kept.len()
    );
    let features = Some(kept.iter().map(|&j| name(data, j)).collect());
    let names = Names {
        features,
        kinds: ColumnKinds::default(),
        ..data.names.clone()
    };
    let settings = Settings::default().with(|values| values.firth = true);
    let shard = settings.shard(
        &CrossEntropy,
        Observations {
            design: data.design.select_columns(&kept),
            names,
            ..data.clone()
        },
    )?;
    let fit = Fit {
        level,
        ..Fit::new(&settings, Arc::new(shard), 0, Origin::default())?
    };
    let (mut terms, own) = (fit.terms(), kept.partition_point(|&j| j < column));
    let is_aliased = fit
        .aliases
        .iter()
        .any(|alias| alias.relation.iter().any(|&(j, _)| j == own));
    terms.lines = vec![Term::new(
        name(data, column),
        fit.class_of(0),
        terms[1 + own].estimate.filter(|_| !is_aliased),
    )];
    kept.remove(own);
    Ok((terms, kept))
}
