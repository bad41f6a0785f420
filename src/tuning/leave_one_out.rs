//! Approximate leave-one-out (Rad and Maleki 2020): one Newton step away from the full fit for each row.

use super::cases::check_heavy_rows;
use super::settling::until_settled;
use super::verbs::Solutions;
use super::{Grid, Path, Tuned, Validation, Walk, check_size};
use crate::inputs::{Dataset, Label, Observations, Weights};
use crate::kernel::{Precision, Real, vector};
use crate::learners::{Additive, Fitting, InMemory, LinearClassifier, Settings};
use crate::losses::{Derivatives, Loss};
use crate::models::{Linear, Model};
use crate::outcomes::{Result, StopFlag, ensure, limits};
use crate::solver::{HessianFactor, Layout, Penalty, RowSpace, Shard};

impl<F: Loss> LinearClassifier<F> {
    /// Chooses an L2 penalty by the approximate leave-one-out loss, with no refits: it costs one path, and a Hessian at
    /// each point. With more features than rows, that Hessian has only as many columns as there are rows.
    ///
    /// A row is left out with its whole weight, or with one of its cases if the weights are said to be
    /// [`Weights::Counts`].
    ///
    /// It estimates each row's left-out score by one Newton step from the full fit (Rad and Maleki 2020). On many rows, `tune` is
    /// quicker.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let x: Vec<[f64; 1]> = (0..60).map(|i| [f64::from(i)]).collect();
    /// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
    /// let tuned = LogisticRegression::new().tune_leave_one_out(&Dataset::new(&x, &y)?, &Grid::ridge())?;
    /// assert!(tuned.curve()[tuned.best_index()].mean() < 0.4);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`path`](Self::path); if an observer stops it; with an L1 penalty or bounds; or past [`limits::HESSIAN`] or [`limits::ROW_BLOCKS`].
    pub fn tune_leave_one_out<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        let posed = self.pose(data)?;
        let cases = cases_left_out(data, &posed.source.data)?;
        posed.models(tune(
            &posed.settings,
            &self.loss,
            &posed.source,
            grid,
            &cases,
        )?)
    }
}

fn tune(
    settings: &Settings,
    loss: &dyn Loss,
    source: &InMemory<'_>,
    grid: &Grid,
    cases: &[f64],
) -> Result<Tuned<Solutions>> {
    let stop = StopFlag::default();
    let settings = &settings.for_trials(&stop);
    let shard = settings.shard(loss, source.data.clone())?;
    shard.check_row_blocks()?;
    let points = grid.lay_out(settings, source)?;
    ensure!(
        points.penalties.iter().all(|&(l1, _)| l1 == 0.0)
            && points.options.relax.is_none()
            && settings.values.lower_bounds.is_none()
            && settings.values.upper_bounds.is_none(),
        Unsupported,
        "leave-one-out takes an L2 penalty only, with no L1 or bounds: use `tune`"
    );
    until_settled(points, |points| {
        check_size(&shard, 1, points)?;
        let (_, least_l2) = points.penalties[points.penalties.len() - 1];
        let narrow = narrowed(&shard, &settings.penalty(&shard)?, least_l2)?;
        let walked = Walk::new(0, settings, &shard, points).map(&|fitting, report| {
            stop.check()?;
            let solutions = vec![fitting.solution(report)?];
            Ok((
                solutions,
                left_out_loss(&shard, narrow.as_ref(), fitting, cases)?,
            ))
        })?;
        let (models, curve) = walked.results.into_iter().unzip();
        let path = Path::new(&points.penalties, models, walked.end);
        Ok(Tuned::new(path, curve))
    })
}

/// For each row that has weight, the number of cases of which one is left out.
fn cases_left_out<T: Real, L: Label>(
    data: &Dataset<'_, T, L>,
    observed: &Observations<'_>,
) -> Result<Vec<f64>> {
    /// Counts mislead here as soon as they would in the usual number of folds.
    const TESTED_SHARE: f64 = 0.2;
    check_heavy_rows(data.row_weight_summary(), TESTED_SHARE, &|term| {
        Ok(term(observed))
    })?;
    let are_counts = data.declared_weights == Some(Weights::Counts);
    ensure!(
        !(are_counts && data.is_soft()),
        Unsupported,
        "leave-one-out cannot part a row of trials into its cases: use `tune`"
    );
    let cases = |row: usize| {
        if are_counts {
            data.count(row).max(1.0)
        } else {
            1.0
        }
    };
    Ok(data.weighted_rows()?.into_iter().map(cases).collect())
}

/// The rows in fewer columns, if that can be done. Fails if neither form's Hessian is within the limit.
fn narrowed<'a>(
    shard: &Shard<'a>,
    penalty: &Penalty,
    least_l2: f64,
) -> Result<Option<RowSpace<'a>>> {
    let layout = shard.layout();
    let width = RowSpace::width(shard, penalty);
    let unknowns = |features: usize| Layout { features, ..layout }.unknowns();
    let fits = |features: usize| unknowns(features) <= limits::HESSIAN;
    let budget = shard.shape().budget;
    budget.require_matrix(unknowns(width.min(layout.features)))?;
    if width < layout.features
        && fits(width)
        && let Some(narrow) = RowSpace::new(shard, penalty)
        && narrow.resolves(least_l2, 1.0)
    {
        return Ok(Some(narrow));
    }
    let other_ways = if fits(width) {
        ", or `standardize`, or a grid that ends at a larger `l2`"
    } else {
        ""
    };
    ensure!(
        fits(layout.features),
        TooLarge,
        "leave-one-out needs a Hessian of {} unknowns, past the limit of {}: use `tune`{other_ways}",
        layout.unknowns(),
        limits::HESSIAN
    );
    Ok(None)
}

fn left_out_loss(
    shard: &Shard<'_>,
    narrow: Option<&RowSpace<'_>>,
    fitting: &Fitting<'_>,
    cases: &[f64],
) -> Result<Validation> {
    let w = fitting.w.as_slice();
    let rows = 0..shard.rows();
    let penalty = &fitting.problem.function.penalty;
    let (columns, penalty) = match narrow {
        Some(narrow) => (&narrow.shard, narrow.penalty(penalty)),
        None => (shard, penalty.clone()),
    };
    shard.info.set_precision(Precision::Full);
    let factor = HessianFactor::new(
        shard.hessian(&shard.row_hessians(w), &columns.design, Precision::Full),
        &penalty,
    );
    let forms = columns.quadratic_forms(&factor.whitener());
    let mut scores = shard.scores(w);
    let mut loss = Derivatives::default();
    shard.loss_at(rows.clone(), &scores, &mut loss);
    let without = shard.deletions(&loss, &forms, &|row| shard.share(row) / cases[row]);
    vector::axpy(1.0, &without.shifts, &mut scores);
    shard.loss_at(rows, &scores, &mut loss);
    let left_out = Validation::of_rows(&loss.values, |row| shard.share(row), cases);
    ensure!(
        left_out.standard_error().is_some_and(f64::is_finite),
        Numerical,
        "a left-out row's loss overflows: use `tune`"
    );
    Ok(left_out)
}
