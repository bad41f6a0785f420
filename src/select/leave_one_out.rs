//! Approximate leave-one-out (Rad and Maleki 2020): one Newton step away from the full fit for each row.

use nalgebra::{DMatrix, DVector};

use super::path::{check_size, walk};
use super::{Grid, Path, Scores, Tuned};
use crate::base::{Real, Result, ensure, limits};
use crate::data::{Dataset, Label};
use crate::kernel::Precision;
use crate::learn::{Fitting, LinearClassifier};
use crate::loss::{Derivatives, Loss};
use crate::model::{Linear, Model};
use crate::optimize::Factor;
use crate::risk::{Risk, Shard};

impl<F: Loss> LinearClassifier<F> {
    /// Chooses an L2 penalty by the approximate leave-one-out loss, for the price of one path and a Hessian at each point.
    ///
    /// A row is left out with its whole weight.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let x: Vec<[f64; 1]> = (0..60).map(|i| [f64::from(i)]).collect();
    /// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
    /// let tuned = LogisticRegression::new().leave_one_out(&Dataset::new(&x, &y)?, &Grid::ridge())?;
    /// assert!(tuned.scores()[tuned.best_index()].mean() < 0.4);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`path`](Self::path); or with an L1 penalty, bounds, or more unknowns than [`limits::HESSIAN`].
    pub fn leave_one_out<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        let (classes, data) = data.observe()?;
        let shard = self.settings.shard(&self.loss, data)?;
        let (unknowns, outputs) = (shard.shape.unknowns(), shard.shape.outputs);
        ensure!(
            unknowns <= limits::HESSIAN && shard.rows().saturating_mul(outputs * outputs) <= limits::SCORES,
            TooLarge,
            "leave-one-out needs the Hessian of {unknowns} unknowns, past the limit of {} or too large for this many rows: use `tune`",
            limits::HESSIAN
        );
        let penalties = grid.penalties(&self.settings, &shard)?;
        let smooth = penalties.iter().all(|&(l1, _)| l1 == 0.0)
            && self.settings.lower.is_none()
            && self.settings.upper.is_none();
        ensure!(smooth, Unsupported, "leave-one-out takes an L2 penalty only, with no L1 or bounds: use `tune`");
        check_size(&shard, &penalties)?;
        let points = walk(&self.settings, &shard, &penalties, &|fitting, report| {
            Ok((fitting.scorer(report)?, left_out_loss(&shard, fitting)?))
        })?;
        let (models, scores) = points
            .into_iter()
            .map(|(scorer, scores)| (Model::of(classes.clone(), scorer, &shard.data), scores))
            .unzip();
        Ok(Tuned { path: Path { penalties, models }, scores })
    }
}

/// Without a row, its scores move by `Q·(I − D·Q)⁻¹·g`, where `g` and `D` are its derivatives and `Q = xᵀH⁻¹x`.
fn left_out_loss(shard: &Shard<'_>, fitting: &Fitting<'_>) -> Result<Scores> {
    let (w, rows, outputs) = (fitting.w.as_slice(), shard.rows(), shard.shape.outputs);
    shard.shape.set_precision(Precision::Full);
    let factor = Factor::new((shard as &dyn Risk).hessian(w, Precision::Full)?, &fitting.problem.penalty);
    let forms = shard.quadratic_forms(&factor.whitener(&fitting.problem.penalty));
    let (mut scores, mut loss) = (shard.scores(w), Derivatives::default());
    shard.loss_at(0..rows, &scores, &mut loss);
    for (row, form) in forms.chunks_exact(outputs * outputs).enumerate() {
        let share = shard.data.weight(row) * shard.shape.scale;
        if let [form] = form {
            scores[row] += loss.slopes[row] * share * form / (1.0 - loss.curvatures[row] * share * form).max(1e-12);
            continue;
        }
        let (q, at) = (DMatrix::from_column_slice(outputs, outputs, form) * share, |k: usize| k * rows + row);
        let d = DMatrix::from_fn(outputs, outputs, |a, b| {
            if a == b { loss.curvatures[at(a)] } else { -loss.couplings[at(a)] * loss.couplings[at(b)] }
        });
        let slopes = DVector::from_fn(outputs, |k, _| loss.slopes[at(k)]);
        let solved =
            (DMatrix::identity(outputs, outputs) * (1.0 + 1e-12) - d * &q).lu().solve(&slopes).unwrap_or(slopes);
        (q * solved).iter().enumerate().for_each(|(k, change)| scores[at(k)] += change);
    }
    shard.loss_at(0..rows, &scores, &mut loss);
    Ok(Scores::of_rows(&loss.values, |row| shard.data.weight(row)))
}
