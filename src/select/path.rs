use std::iter::{Copied, Zip};
use std::{slice, vec};

use nalgebra::DVector;

use super::grid::{Grid, Points};
use crate::base::{Real, Report, Result, StopFlag, ensure, limits};
use crate::data::{Dataset, Label};
use crate::lasso::{extrapolate, pace};
use crate::learn::{Fitting, LinearClassifier, Settings};
use crate::loss::Loss;
use crate::model::{Linear, Model};
use crate::risk::Risk;

/// No solver works further ahead than this many penalties.
const LOOK_AHEAD: usize = 16;

/// The models along a [`Grid`] of penalties.
///
/// ```
/// use logitron::{Dataset, Grid, LogisticRegression};
///
/// let data = Dataset::new(&[[1.0, 3.0], [2.0, 1.0], [3.0, 2.0], [4.0, 4.0], [5.0, 1.0]], &[0, 1, 0, 1, 1])?;
/// let path = LogisticRegression::new().path(&data, &Grid::lasso().points(10))?;
/// assert_eq!(path.models()[0].coefficients().as_slice(), [0.0, 0.0]);
/// assert!(path.models()[9].coefficients()[0] > 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Path<M> {
    pub(super) penalties: Vec<(f64, f64)>,
    pub(super) models: Vec<M>,
}

impl<M> Path<M> {
    /// Each point's `(l1, l2)`.
    pub fn penalties(&self) -> &[(f64, f64)] {
        &self.penalties
    }

    /// Each point's model.
    pub fn models(&self) -> &[M] {
        &self.models
    }

    /// The models, by value.
    pub fn into_models(self) -> Vec<M> {
        self.models
    }

    /// Each point's `(l1, l2)` and model, from the strongest penalty on. A `for` loop gives the same.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let path = LogisticRegression::new().path(&data, &Grid::l1([1.0, 0.01]))?;
    /// let used: Vec<_> = path.iter().map(|((l1, _), model)| (l1, model.coefficients()[0] != 0.0)).collect();
    /// assert_eq!(used, [(1.0, false), (0.01, true)]);
    /// assert_eq!(path.into_iter().next_back().map(|(penalty, _)| penalty), Some((0.01, 0.0)));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.penalties.iter().copied().zip(&self.models)
    }
}

impl<M> IntoIterator for Path<M> {
    type Item = ((f64, f64), M);
    type IntoIter = Zip<vec::IntoIter<(f64, f64)>, vec::IntoIter<M>>;

    fn into_iter(self) -> Self::IntoIter {
        self.penalties.into_iter().zip(self.models)
    }
}

impl<'a, M> IntoIterator for &'a Path<M> {
    type Item = ((f64, f64), &'a M);
    type IntoIter = Zip<Copied<slice::Iter<'a, (f64, f64)>>, slice::Iter<'a, M>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<F: Loss> LinearClassifier<F> {
    /// Fits a model for each penalty of a grid, each starting from the one before. See [`Path`].
    ///
    /// An automatic grid with an L1 part knows its first solution, and starts there in place of any `start`.
    ///
    /// If an observer stops it, the path ends with the model that was being fitted, whose report says how far it came.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), with the penalty in front; or if the grid is invalid.
    pub fn path<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
    ) -> Result<Path<Model<L, Linear<T, F>>>> {
        let (classes, data) = data.observe()?;
        let shard = self.settings.narrow_shard(&self.loss, data.clone())?;
        let Points { mut penalties, null_fit } = grid.lay_out(&self.settings, &shard)?;
        check_size(&shard, &penalties)?;
        let settings = self.settings.in_job(&StopFlag::default());
        let scorers =
            walk(&settings, &shard, &penalties, null_fit.as_ref(), &|fitting, report| fitting.scorer(report))?;
        penalties.truncate(scorers.len());
        Ok(Path {
            penalties,
            models: scorers.into_iter().map(|scorer| Model::of(classes.clone(), scorer, &data)).collect(),
        })
    }
}

pub(super) fn check_size(risk: &dyn Risk, penalties: &[(f64, f64)]) -> Result<()> {
    let (points, each) = (penalties.len(), risk.layout().unknowns());
    let each = risk.outline().names.kept.as_ref().map_or(each, |kept| kept.width.saturating_mul(risk.layout().outputs));
    ensure!(
        points.saturating_mul(each) <= limits::SCORES,
        TooLarge,
        "{points} models of {each} coefficients are past the limit of {} in all: use fewer points",
        limits::SCORES
    );
    Ok(())
}

/// Solves for each penalty in turn, and keeps what `visit` makes of each solution. It ends early if the job is stopped.
pub(super) fn walk<R: Send>(
    settings: &Settings,
    risk: &dyn Risk,
    penalties: &[(f64, f64)],
    start: Option<&DVector<f64>>,
    visit: &(dyn Fn(&Fitting<'_>, Report) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    Fitting::with(settings, risk, |mut fitting| {
        start.inspect(|start| fitting.w.copy_from(start));
        let mut previous = DVector::zeros(0);
        let mut point = |index: usize| {
            let (l1, l2) = penalties[index];
            (fitting.problem.function.penalty.l1, fitting.problem.function.penalty.l2) = (l1, l2);
            if settings.optimizer.is_default() {
                fitting.problem.upcoming = penalties[index + 1..].iter().take(LOOK_AHEAD).copied().collect();
            }
            if let [.., (first, _), (second, _), _] = penalties[..=index]
                && let Some(pace) = pace([first, second, l1])
            {
                let coefficients = fitting.problem.function.penalty.layout.coefficients();
                extrapolate(fitting.w.as_mut_slice(), previous.as_mut_slice(), pace, coefficients);
            } else {
                previous.clone_from(&fitting.w);
            }
            let result = fitting.solve().and_then(|report| visit(&fitting, report));
            result.map_err(|error| {
                if penalties.len() > 1 {
                    error.within(format_args!("at l1 = {l1:.3e} and l2 = {l2:.3e}"))
                } else {
                    error
                }
            })
        };
        let goes_on = |&index: &usize| index == 0 || !settings.stopping.job.as_ref().is_some_and(StopFlag::is_raised);
        (0..penalties.len()).take_while(goes_on).map(&mut point).collect()
    })
}
