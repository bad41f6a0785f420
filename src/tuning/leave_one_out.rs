//! Approximate leave-one-out (Rad and Maleki 2020): one Newton step away from the full fit for each row.

use super::walk::{check_size, walk};
use super::{Grid, Path, Tuned, Validation, check_heavy_rows, until_settled};
use crate::inputs::{Dataset, Label, Observations, Weights};
use crate::kernel::{Precision, Real, vector};
use crate::learners::{Fitting, LinearClassifier};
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
        let job = StopFlag::default();
        let (settings, (classes, observed)) = (&self.settings.for_trials(&job), data.observe()?);
        let cases = cases_left_out(data, &observed)?;
        let shard = settings.shard(&self.loss, observed)?;
        shard.check_row_blocks()?;
        let points = grid.lay_out(settings, &shard)?;
        ensure!(
            points.penalties.iter().all(|&(l1, _)| l1 == 0.0)
                && points.options.relax.is_none()
                && settings.values.lower_bounds.is_none()
                && settings.values.upper_bounds.is_none(),
            Unsupported,
            "leave-one-out takes an L2 penalty only, with no L1 or bounds: use `tune`"
        );
        let tuned = until_settled(points, |points| {
            let penalties = &points.penalties;
            check_size(&shard, penalties)?;
            let narrow = narrowed(
                &shard,
                &settings.penalty(&shard)?,
                penalties[penalties.len() - 1].1,
            )?;
            let (results, end) = walk(settings, &shard, points, None, &|fitting, report| {
                job.check()?;
                Ok((
                    fitting.scorer(report)?,
                    left_out_loss(&shard, narrow.as_ref(), fitting, &cases)?,
                ))
            })?;
            let (scorers, curve): (Vec<_>, _) = results.into_iter().unzip();
            Ok(Tuned {
                path: Path::new(penalties, scorers, end),
                curve,
            })
        })?;
        Ok(tuned.map(|scorer| Model::of(classes.clone(), scorer, &shard.data)))
    }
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
    Ok(data
        .weighted_rows()?
        .into_iter()
        .map(|row| {
            if are_counts {
                data.count(row).max(1.0)
            } else {
                1.0
            }
        })
        .collect())
}

/// The rows in fewer columns, if that can be done. Fails if neither form's Hessian is within the limit.
fn narrowed<'a>(
    shard: &Shard<'a>,
    penalty: &Penalty,
    least_l2: f64,
) -> Result<Option<RowSpace<'a>>> {
    let (layout, width) = (shard.layout(), RowSpace::width(shard, penalty));
    let fits = |features: usize| Layout { features, ..layout }.unknowns() <= limits::HESSIAN;
    shard.shape().budget.require_matrix(
        Layout {
            features: width.min(layout.features),
            ..layout
        }
        .unknowns(),
    )?;
    let narrow = (width < layout.features && fits(width))
        .then(|| RowSpace::new(shard, penalty))
        .flatten()
        .filter(|narrow| narrow.resolves(least_l2, 1.0));
    ensure!(
        narrow.is_some() || fits(layout.features),
        TooLarge,
        "leave-one-out needs a Hessian of {} unknowns, past the limit of {}: use `tune`{}",
        layout.unknowns(),
        limits::HESSIAN,
        if fits(width) {
            ", or `standardize`, or a grid that ends at a larger `l2`"
        } else {
            ""
        }
    );
    Ok(narrow)
}

fn left_out_loss(
    shard: &Shard<'_>,
    narrow: Option<&RowSpace<'_>>,
    fitting: &Fitting<'_>,
    cases: &[f64],
) -> Result<Validation> {
    let (w, rows, mut penalty) = (
        fitting.w.as_slice(),
        0..shard.rows(),
        fitting.problem.function.penalty.clone(),
    );
    let columns = narrow.map_or(shard, |narrow| {
        penalty = narrow.penalty(&penalty);
        &narrow.shard
    });
    shard.info.set_precision(Precision::Full);
    let factor = HessianFactor::new(
        shard.hessian(&shard.row_hessians(w), &columns.design, Precision::Full),
        &penalty,
    );
    let forms = columns.quadratic_forms(&factor.whitener());
    let (mut scores, mut loss) = (shard.scores(w), Derivatives::default());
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
