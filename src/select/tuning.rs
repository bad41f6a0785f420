use std::fmt;

use super::assignment::Fold;
use super::grid::Points;
use super::walk::{Guide, PathEnd, check_size, walk};
use super::{Criterion, Folds, Grid, Path, Validation};
use crate::base::{Real, Result, StopFlag, ensure, write_table};
use crate::data::{Dataset, Features, Label, Observations};
use crate::learn::{LinearClassifier, Settings};
use crate::loss::Loss;
use crate::model::{Linear, Model, Scorer};
use crate::risk::{Outline, Shard};

/// A fold's models only have to rank the penalties.
const FOLD_TOLERANCE: f64 = 1e-6;

/// A path fitted on all rows, with each penalty's held-out [`Criterion`].
///
/// ```
/// use logitron::{Dataset, Folds, Grid, LogisticRegression};
///
/// let x: Vec<[f64; 2]> = (0..60).map(|i| [f64::from(i), f64::from(i * 7 % 11)]).collect();
/// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
/// let tuned = LogisticRegression::new().standardize().tune(&Dataset::new(&x, &y)?, &Grid::lasso(), &Folds::stratified(5))?;
/// assert!(tuned.one_standard_error_index() <= tuned.best_index());
/// assert_eq!(tuned.best().predict(&[[59.0, 3.0]])?, [true]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tuned<M> {
    pub(super) path: Path<M>,
    pub(super) curve: Vec<Validation>,
}

impl<M> Tuned<M> {
    /// The model with the least held-out [`Criterion`].
    pub fn best(&self) -> &M {
        &self.path.models[self.best_index()]
    }

    /// The most penalised model whose mean is within one standard error of the least.
    pub fn one_standard_error(&self) -> &M {
        &self.path.models[self.one_standard_error_index()]
    }

    /// The `(l1, l2)` of [`best`](Self::best).
    pub fn best_penalty(&self) -> (f64, f64) {
        self.path.penalties[self.best_index()]
    }

    /// The `(l1, l2)` of [`one_standard_error`](Self::one_standard_error).
    pub fn one_standard_error_penalty(&self) -> (f64, f64) {
        self.path.penalties[self.one_standard_error_index()]
    }

    /// Whether the best penalty is the weakest of several, so that a grid which goes further may do better.
    ///
    /// ```
    /// use logitron::{Dataset, Folds, Grid, LogisticRegression};
    ///
    /// let x: Vec<[f64; 1]> = (0..60).map(|i| [f64::from(i)]).collect();
    /// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
    /// let tuned = LogisticRegression::new().tune(&Dataset::new(&x, &y)?, &Grid::l2([1e4, 1e3]), &Folds::stratified(5))?;
    /// assert!(tuned.is_best_at_end() && tuned.to_string().contains("end of the grid"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn is_best_at_end(&self) -> bool {
        self.curve.len() > 1 && self.best_index() == self.curve.len() - 1
    }

    /// The place of [`best`](Self::best) on the path.
    pub fn best_index(&self) -> usize {
        (0..self.curve.len()).min_by(|&a, &b| self.curve[a].mean().total_cmp(&self.curve[b].mean())).unwrap_or(0)
    }

    /// The place of [`one_standard_error`](Self::one_standard_error) on the path.
    pub fn one_standard_error_index(&self) -> usize {
        let best = &self.curve[self.best_index()];
        self.curve.iter().position(|point| point.mean() <= best.mean() + best.standard_error()).unwrap_or(0)
    }

    /// The penalties, and their models on all rows.
    pub fn path(&self) -> &Path<M> {
        &self.path
    }

    /// Each penalty's held-out [`Criterion`].
    pub fn curve(&self) -> &[Validation] {
        &self.curve
    }
}

/// A line for each penalty, with the two choices marked.
impl<T: Real, L: Clone, F> fmt::Display for Tuned<Model<L, Linear<T, F>>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, |model| model.coefficients().iter().filter(|w| w.to_f64() != 0.0).count())
    }
}

impl<M> Tuned<M> {
    /// Takes each fold's values along the path, which ends where the shortest does, and its share of the tested weight.
    pub(crate) fn of_folds(mut path: Path<M>, by_fold: &[Vec<f64>], shares: &[f64]) -> Self {
        if let Some(shortest) = by_fold.iter().map(Vec::len).min().filter(|&shortest| shortest < path.models.len()) {
            path.models.truncate(shortest);
            path = Path::new(&path.penalties, path.models, PathEnd::Separation);
        }
        let at = |point: usize| Validation::of_folds(by_fold.iter().map(|fold| fold[point]).collect(), shares);
        Self { curve: (0..path.models.len()).map(at).collect(), path }
    }

    pub(crate) fn map<N>(self, convert: impl Fn(M) -> N) -> Tuned<N> {
        Tuned { path: self.path.map(convert), curve: self.curve }
    }

    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, non_zero: impl Fn(&M) -> usize) -> fmt::Result {
        let choices = [(self.best_index(), "best"), (self.one_standard_error_index(), "1 s.e.")];
        let mut rows = vec![["", "l1", "l2", "non-zero", "held out"].map(str::to_owned).to_vec()];
        for (point, (&(l1, l2), model)) in self.path.penalties.iter().zip(&self.path.models).enumerate() {
            let marks: Vec<&str> = choices.iter().filter(|choice| choice.0 == point).map(|choice| choice.1).collect();
            let [l1, l2] = [l1, l2].map(|value| if value == 0.0 { "0".to_owned() } else { format!("{value:.3e}") });
            rows.push(vec![marks.join(", "), l1, l2, non_zero(model).to_string(), self.curve[point].to_string()]);
        }
        write_table(f, &rows)?;
        if self.is_best_at_end() && matches!(self.path.end(), PathEnd::MaxNonZero | PathEnd::Separation) {
            let cause = if self.path.end() == PathEnd::Separation { "separation" } else { "the cap on coefficients" };
            writeln!(f, "The best penalty is the last before {cause} ended the path")?;
        } else if self.is_best_at_end() && self.path.end() == PathEnd::Complete {
            writeln!(
                f,
                "The best penalty is at the end of the grid: try a smaller `span` or values, or `standardize()`"
            )?;
        }
        Ok(())
    }
}

impl<F: Loss> LinearClassifier<F> {
    /// Chooses the penalty by the cross-validated loss, with the folds in parallel. See [`Tuned`].
    ///
    /// The grid is made from all rows, and they decide where it ends. Unless you set a `tolerance`, the folds' own fits stop at a gap of `1e-6`.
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
        let points = grid.lay_out(&self.settings, &shard)?;
        check_size(&shard, &points.penalties)?;
        let job = StopFlag::default();
        let settings = self.settings.for_trials(&job);
        let (scorers, end) = walk(&settings, &shard, &points, None, &|fitting, report| fitting.scorer(report))?;
        let (points, rough) = (points.for_folds(scorers.len()), for_folds(&settings));
        // The path of all rows has seen the tested ones, so it may only guide fits that will forget their start. A column
        // with no ridge need not. A lasso gains nothing, since its columns enter at other points in each fold.
        let forgets = rough.optimizer.is_default()
            && !rough.stopping.allow_unconverged
            && rough.stopping.tolerance <= Some(FOLD_TOLERANCE)
            && !rough.factors.as_ref().is_some_and(|factors| factors.contains(&0.0))
            && points.penalties.iter().all(|&(l1, l2)| l1 == 0.0 && l2 > 0.0);
        let whole = |index: usize| scorers[index].unknowns();
        let guide = forgets.then_some(&whole as Guide<'_>);
        let tested = Observations { design: data.design.clone(), names: data.names.clone(), ..shard.data.clone() };
        let counts =
            Vec::from_iter((0..if recode.is_some() { dataset.rows() } else { 0 }).map(|row| dataset.count(row)));
        let fold = |fold: usize| {
            job.check()?;
            let [train, test] = assignment.parts(fold);
            let test = test.of(&tested);
            let Some(recode) = recode else {
                let x = Features::<T>::of(test.design.clone());
                let scores = |scorer: &Linear<T>| Ok(T::erase(scorer.scores(&x)?.as_slice()).widen().into_owned());
                return score_fold(&rough, &self.loss, [train.of(&data), test], &scores, &points, guide, criterion);
            };
            let Recoded { train, groups, scores } = recode(assignment.fold(fold, &counts))?;
            let mut own = rough.clone();
            own.grouping.groups = groups.or(own.grouping.groups);
            score_fold(
                &own,
                &self.loss,
                [train, Observations { offsets: None, ..test }],
                &*scores,
                &points,
                None,
                criterion,
            )
        };
        let by_fold = assignment.map(&fold);
        job.check()?;
        let path = Path::new(&points.penalties, scorers, end).map(|scorer| Model::of(classes.clone(), scorer, &data));
        Ok(Tuned::of_folds(path, &by_fold?, &assignment.shares))
    }
}

pub(crate) fn for_folds(settings: &Settings) -> Settings {
    let mut rough = settings.clone();
    rough.stopping.tolerance = rough.stopping.tolerance.or(Some(FOLD_TOLERANCE));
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
    let test = Shard::new(Outline::new(&test, loss, settings.intercept)?, test);
    let (scores, _) = walk(settings, &settings.narrow_shard(loss, train)?, points, guide, &|fitting, report| {
        let mut scores = scores(&fitting.scorer(report)?)?;
        test.add_offsets(rows.clone(), &mut scores);
        criterion.measure(&test, &scores).and_then(|value| test.outline.check_failure().map(|()| value))
    })?;
    Ok(scores)
}
