use super::path::{check_size, walk};
use super::{Folds, Grid, Path, Scores};
use crate::base::{Real, Result, ensure};
use crate::data::{Dataset, Features, Label, Observations};
use crate::kernel::parallel;
use crate::learn::{LinearClassifier, Settings};
use crate::loss::{Derivatives, Loss};
use crate::metrics::Ranking;
use crate::model::{Linear, Model, Scorer};
use crate::risk::{Shape, Shard};

/// What cross-validation minimises on the held-out rows, with their weights and offsets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Criterion {
    /// The learner's own loss: for logistic and softmax regression, the log-loss.
    #[default]
    Loss,
    /// The share of rows that are misclassified.
    ErrorRate,
    /// 1 minus the area under the ROC curve, for two classes.
    Misranking,
}

/// A path fitted on all rows, with each penalty's held-out score.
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
    pub(super) scores: Vec<Scores>,
}

impl<M> Tuned<M> {
    /// The model with the least held-out score.
    pub fn best(&self) -> &M {
        &self.path.models[self.best_index()]
    }

    /// The most penalised model whose score is within one standard error of the least.
    pub fn one_standard_error(&self) -> &M {
        &self.path.models[self.one_standard_error_index()]
    }

    /// The place of [`best`](Self::best) on the path. If it is the last, a grid with a smaller `span` may do better.
    pub fn best_index(&self) -> usize {
        (0..self.scores.len()).min_by(|&a, &b| self.scores[a].mean().total_cmp(&self.scores[b].mean())).unwrap_or(0)
    }

    /// The place of [`one_standard_error`](Self::one_standard_error) on the path.
    pub fn one_standard_error_index(&self) -> usize {
        let best = &self.scores[self.best_index()];
        self.scores.iter().position(|scores| scores.mean() <= best.mean() + best.standard_error()).unwrap_or(0)
    }

    /// The penalties, and their models on all rows.
    pub fn path(&self) -> &Path<M> {
        &self.path
    }

    /// Each penalty's held-out score.
    pub fn scores(&self) -> &[Scores] {
        &self.scores
    }
}

impl<F: Loss> LinearClassifier<F> {
    /// Chooses the penalty by the cross-validated loss, with the folds in parallel. See [`Tuned`].
    ///
    /// # Errors
    /// As for [`path`](Self::path) and [`Folds::split`].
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
    /// Also if the criterion does not suit the classes.
    pub fn tune_by<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        let (splits, (classes, data)) = (folds.rows(data)?, data.observe()?);
        ensure!(
            criterion != Criterion::Misranking || classes.len() == 2,
            Classes,
            "`Misranking` needs two classes, but the labels have {}",
            classes.len()
        );
        let shard = self.settings.shard(&self.loss, data.clone())?;
        let penalties = grid.penalties(&self.settings, &shard)?;
        check_size(&shard, &penalties)?;
        // A fold's models only have to rank the penalties.
        let mut rough = self.settings.clone();
        rough.stopping.tolerance = rough.stopping.tolerance.or(Some(1e-6));
        let fold = |index: usize| {
            let [train, test] = &splits[index];
            score_fold::<T>(&rough, &self.loss, [data.subset(train), shard.data.subset(test)], &penalties, criterion)
                .map_err(|error| error.within(format_args!("fold {index}")))
        };
        let whole = || walk(&self.settings, &shard, &penalties, &|fitting, report| fitting.scorer(report));
        let (scorers, by_fold) = parallel::join(whole, || parallel::try_map(splits.len(), &fold));
        let (models, by_fold) =
            (scorers?.into_iter().map(|scorer| Model::of(classes.clone(), scorer, &data)).collect(), by_fold?);
        let scores =
            (0..penalties.len()).map(|point| Scores::new(by_fold.iter().map(|fold| fold[point]).collect())).collect();
        Ok(Tuned { path: Path { penalties, models }, scores })
    }
}

fn score_fold<T: Real>(
    settings: &Settings,
    loss: &dyn Loss,
    [train, test]: [Observations<'_>; 2],
    penalties: &[(f64, f64)],
    criterion: Criterion,
) -> Result<Vec<f64>> {
    let (rows, x) = (0..test.rows(), Features::<T>::of(test.design.clone()));
    let test = Shard::new(Shape::new(&test, loss, false)?, test);
    walk(settings, &settings.shard(loss, train)?, penalties, &|fitting, report| {
        let mut scores = T::erase(fitting.scorer::<T, ()>(report)?.scores(&x)?.as_slice()).widen().into_owned();
        test.add_offsets(rows.clone(), &mut scores);
        let (outputs, target) = (test.shape.outputs, |row| test.data.targets.get(row));
        let score = |row: usize, k: usize| scores[k * rows.len() + row];
        Ok(match criterion {
            Criterion::Loss => {
                let mut at = Derivatives::default();
                test.loss_at(rows.clone(), &scores, &mut at);
                test.mean(rows.clone(), &at.values)
            }
            Criterion::ErrorRate => {
                let winner =
                    |row| (1..outputs).fold(0, |best, k| if score(row, k) > score(row, best) { k } else { best });
                let wrong = |row| {
                    if outputs == 1 {
                        (target(row) - f64::from(score(row, 0) > 0.0)).abs()
                    } else {
                        f64::from(winner(row) as f64 != target(row))
                    }
                };
                test.mean(rows.clone(), &rows.clone().map(wrong).collect::<Vec<_>>())
            }
            Criterion::Misranking => {
                let odds = |row| if outputs == 1 { score(row, 0) } else { score(row, 1) - score(row, 0) };
                1.0 - Ranking::new(rows.clone().map(|row| (odds(row), target(row), test.data.weight(row))))?.auc()
            }
        })
    })
}
