//! Choosing a penalty by cross-validation, on rows in memory.

use super::assignment::Fold;
use super::grid::Points;
use super::settling::until_settled;
use super::walk::{Guide, check_size, walk};
use super::{Criterion, Folds, Grid, Path, Tuned};
use crate::inputs::{Dataset, Features, Label, Names, Observations};
use crate::kernel::Real;
use crate::learners::{LinearClassifier, Settings};
use crate::losses::Loss;
use crate::models::{Linear, Model, Scorer};
use crate::optimizers::Capability;
use crate::outcomes::{Result, StopFlag, ensure};
use crate::solver::{ProblemInfo, Shard};

/// A fold's models only have to rank the penalties.
const FOLD_TOLERANCE: f64 = 1e-6;

impl<F: Loss> LinearClassifier<F> {
    /// Chooses the penalty by the cross-validated loss, with the folds in parallel. See [`Tuned`].
    ///
    /// The grid is made from all rows. Unless you set a `tolerance`, the folds' own fits stop at a gap of `1e-6`.
    ///
    /// # Errors
    /// As for [`path`](Self::path) and [`Folds::split`], or if an observer stops it.
    pub fn tune<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        self.tune_by(data, grid, folds, Criterion::Loss)
    }

    /// The same as [`tune`](Self::tune), by another criterion.
    ///
    /// # Errors
    /// Also for [`Criterion::OneMinusAuc`] unless each fold tests rows of both of two classes.
    pub fn tune_by<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        self.tune_recoded(data, grid, folds, criterion, None)
    }

    /// The same, where each fold may make features of its own.
    pub(crate) fn tune_recoded<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
        recode: Option<Recode<'_, T>>,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        let (dataset, (classes, data)) = (data, data.observe()?);
        let assignment = folds.assign(dataset, &data)?;
        ensure!(
            criterion != Criterion::OneMinusAuc || classes.len() == 2,
            Classes,
            "`OneMinusAuc` needs two classes, but the labels have {}",
            classes.len()
        );
        let shard = self.settings.narrow_shard(&self.loss, data.clone())?;
        let job = StopFlag::default();
        let settings = self.settings.for_trials(&job);
        let rough = for_folds(&settings);
        // These have the weights and the order of classes that the fit of all rows has, and all the columns.
        let names = Names {
            kept: None,
            ..shard.data.names.clone()
        };
        let tested = Observations {
            design: data.design.clone(),
            names,
            ..shard.data.clone()
        };
        let counts = Vec::from_iter(
            (0..if recode.is_some() { dataset.rows() } else { 0 }).map(|row| dataset.count(row)),
        );

        let score = |fold: usize, points: &Points, guide: Option<Guide<'_>>| {
            job.check()?;
            let [train, test] = assignment.parts(fold);
            let test = test.of(&tested);
            let Some(recode) = recode else {
                let x = Features::<T>::of(test.design.clone());
                let scores = |scorer: &Linear<T>| {
                    Ok(T::erase(scorer.scores(&x)?.as_slice()).widen().into_owned())
                };
                return score_fold(
                    &rough,
                    &self.loss,
                    [train.of(&data), test],
                    &scores,
                    points,
                    guide,
                    criterion,
                );
            };
            let Recoded {
                train,
                groups,
                scores,
            } = recode(assignment.fold(fold, &data, &counts))?;
            let mut own = rough.clone();
            own.values.groups = groups.or(own.values.groups);
            let test = Observations {
                offsets: None,
                ..test
            };
            score_fold(
                &own,
                &self.loss,
                [train, test],
                &*scores,
                points,
                None,
                criterion,
            )
        };
        let tuned = until_settled(grid.lay_out(&self.settings, &shard)?, |points| {
            check_size(&shard, &points.penalties)?;
            let (scorers, end) = walk(&settings, &shard, points, None, &|fitting, report| {
                fitting.scorer(report)
            })?;
            let points = points.for_folds(scorers.len());
            let whole = |index: usize| scorers[index].unknowns();
            let guide = forgets_its_start(&rough, &points).then_some(&whole as Guide<'_>);
            let by_fold = assignment.map(&|fold| score(fold, &points, guide));
            job.check()?;
            Ok(Tuned::of_folds(
                Path::new(&points.penalties, scorers, end),
                &by_fold?,
                &assignment.shares,
            ))
        })?;
        Ok(tuned.map(|scorer| Model::of(classes.clone(), scorer, &data)))
    }
}

/// The path of all rows has seen the tested ones, so it may only guide fits that will forget their start. A column with no
/// ridge need not. A lasso gains nothing, since its columns enter at other points in each fold.
fn forgets_its_start(settings: &Settings, points: &Points) -> bool {
    settings.optimizer().supports(Capability::WarmStart)
        && !settings.values.allow_unconverged
        && settings.values.tolerance <= Some(FOLD_TOLERANCE)
        && !settings.has_factor(0.0)
        && points
            .penalties
            .iter()
            .all(|&(l1, l2)| l1 == 0.0 && l2 > 0.0)
}

pub(crate) fn for_folds(settings: &Settings) -> Settings {
    let mut rough = settings.clone();
    rough.values.tolerance = rough.values.tolerance.or(Some(FOLD_TOLERANCE));
    rough
}

/// The tested rows' scores, one output after the other.
type Scores<'a, T> = dyn Fn(&Linear<T>) -> Result<Vec<f64>> + Sync + 'a;

/// A fold's rows in features that were made from its training part alone. Its `scores` have their offsets.
pub(crate) struct Recoded<T> {
    pub train: Observations<'static>,
    /// In place of the learner's.
    pub groups: Option<Vec<Vec<usize>>>,
    pub scores: Box<Scores<'static, T>>,
}

type Recode<'a, T> = &'a (dyn Fn(Fold) -> Result<Recoded<T>> + Sync);

fn score_fold<T: Real>(
    settings: &Settings,
    loss: &dyn Loss,
    [train, test]: [Observations<'_>; 2],
    scores: &Scores<'_, T>,
    points: &Points,
    guide: Option<Guide<'_>>,
    criterion: Criterion,
) -> Result<Vec<f64>> {
    let rows = 0..test.rows();
    ensure!(
        criterion != Criterion::OneMinusAuc || !test.class_weights().contains(&0.0),
        Classes,
        "its test rows have one class, so they have no AUC: use fewer folds, or another criterion"
    );
    let test = Shard::new(
        ProblemInfo::new(&test, loss, settings.values.intercept)?,
        test,
    );
    let (scores, _) = walk(
        settings,
        &settings.narrow_shard(loss, train)?,
        points,
        guide,
        &|fitting, report| {
            let mut scores = scores(&fitting.scorer(report)?)?;
            test.add_offsets(rows.clone(), &mut scores);
            criterion
                .measure(&test, &scores)
                .and_then(|value| test.info.check_failure().map(|()| value))
        },
    )?;
    Ok(scores)
}
