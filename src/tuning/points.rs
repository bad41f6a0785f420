//! A grid's penalties, once it has been laid out for some data.

use std::sync::Arc;

use super::resume::{Resume, Resumes};

use crate::outcomes::{Result, ensure};

#[derive(Clone, Default)]
pub(crate) struct Points {
    /// Each point's `(l1, l2)`.
    pub penalties: Vec<(f64, f64)>,
    /// Where each problem starts, if that is known. From any start but its null fit, a lasso's first fit could stop beside its exact zeros.
    pub(super) starts: Arc<[Option<Resume>]>,
    /// Whether a later walk will go on from this one.
    pub(super) is_resumed: bool,
    pub(super) options: PathOptions,
    /// The loss with every penalised coefficient at zero, if the options need it.
    pub(super) null_loss: f64,
    /// If the grid is automatic.
    pub(super) extension: Option<GridExtension>,
}

/// What a path does beyond fitting each penalty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PathOptions {
    pub relax: Option<f64>,
    pub max_non_zero: Option<usize>,
    pub until_flat: Option<f64>,
}

/// How an automatic grid goes on past its end.
#[derive(Clone, Copy)]
pub(super) struct GridExtension {
    /// The share of the penalty that is L1.
    pub alpha: f64,
    /// The learner's own penalties.
    pub fixed_l1: f64,
    pub fixed_l2: f64,
    /// The ratio of each further strength to the one before.
    pub step: f64,
    /// The strength at which the grid has reached every column's scale.
    pub reach: f64,
}

impl Points {
    pub(super) fn of(penalties: Vec<(f64, f64)>) -> Self {
        Self {
            penalties,
            ..Self::default()
        }
    }

    /// One penalty of a search.
    pub(super) fn resumed(penalty: (f64, f64), starts: Resumes) -> Self {
        Self {
            starts: starts.into(),
            is_resumed: true,
            ..Self::of(vec![penalty])
        }
    }

    pub(super) fn start(&self, problem: usize) -> Option<&Resume> {
        self.starts.get(problem)?.as_ref()
    }

    /// The first `count`, where the path of all rows has ended.
    pub(super) fn for_folds(&self, count: usize) -> Self {
        let mut points = Self::of(self.penalties[..count].to_vec());
        points.options.relax = self.options.relax;
        points
    }

    /// Adds weaker penalties to an automatic grid: about half as many as it has by default, or as many as reach every
    /// column's scale.
    pub(super) fn extend(&mut self, extension: GridExtension) {
        let mut strength = extension.strength(self.penalties[self.penalties.len() - 1]);
        let half_span = default_span(extension.alpha, false).sqrt();
        let end = extension.reach.min(strength * half_span);
        while strength > end {
            strength *= extension.step;
            self.penalties.push(extension.penalty(strength));
        }
    }

    /// Whether a model can end the path, so that those after it have to wait.
    pub fn may_end_early(&self) -> bool {
        self.options != PathOptions::default()
    }

    /// One in each `stride`, from the `first` on.
    pub fn every(&self, stride: usize, first: usize) -> Self {
        let penalties = self.penalties[first..].iter().step_by(stride);
        Self {
            penalties: penalties.copied().collect(),
            ..self.clone()
        }
    }
}

impl PathOptions {
    pub fn validate(self, sets_l1: bool, problems: usize) -> Result<()> {
        let gamma = self.relax.unwrap_or(0.0);
        ensure!(
            (0.0..=1.0).contains(&gamma),
            InvalidSetting,
            "`relax` is {gamma}: give the lasso's share, in [0, 1]"
        );
        let share = self.until_flat.unwrap_or(0.0);
        ensure!(
            (0.0..1.0).contains(&share),
            InvalidSetting,
            "`until_flat` is {share}: give a share in [0, 1), such as 1e-5"
        );
        ensure!(
            sets_l1 || self.relax.is_none(),
            Unsupported,
            "`relax` refits the columns that a lasso has chosen: use a grid that sets `l1`"
        );
        ensure!(
            problems == 1 || self.until_flat.is_none(),
            Unsupported,
            "each binary problem has a deviance of its own, so no one point is flat: leave out `until_flat`"
        );
        Ok(())
    }

    /// The lasso's share in each model, if there is a refit to blend it with.
    pub fn relaxed_share(self) -> Option<f64> {
        self.relax.filter(|&gamma| gamma < 1.0)
    }

    /// Whether the path has to end before the model at an `index`, which has `count` non-zero coefficients.
    pub fn has_too_many(self, index: usize, count: usize) -> Result<bool> {
        let Some(most) = self.max_non_zero else {
            return Ok(false);
        };
        ensure!(
            count <= most || index > 0,
            InvalidSetting,
            "the first model has {count} non-zero coefficients, and `max_non_zero` is {most}: raise it, or start the grid at a stronger `l1`"
        );
        Ok(count > most)
    }
}

impl GridExtension {
    /// The part of a penalty that the grid sets.
    pub fn strength(self, (l1, l2): (f64, f64)) -> f64 {
        if self.alpha > 0.0 {
            l1 / self.alpha
        } else {
            l2
        }
    }

    /// The steps from the `first` penalty that a grid takes beyond its default span, to reach every column's scale.
    pub fn steps_past_default(self, first: (f64, f64)) -> usize {
        let default_end = self.strength(first) * default_span(self.alpha, true);
        ((self.reach / default_end).ln() / self.step.ln()) as usize
    }

    pub fn penalty(self, strength: f64) -> (f64, f64) {
        (
            self.fixed_l1 + self.alpha * strength,
            self.fixed_l2 + (1.0 - self.alpha) * strength,
        )
    }
}

/// The ratio of a grid's last penalty to its first, where all columns have one scale.
pub(super) fn default_span(alpha: f64, is_wide: bool) -> f64 {
    match (alpha == 0.0, is_wide) {
        (true, _) => 1e-8,
        // glmnet's 1e-2 ends before the best penalty on text.
        (false, true) => 1e-3,
        (false, false) => 1e-4,
    }
}
