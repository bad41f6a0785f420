use super::{Criterion, HeldOut, Path, PathEnd, Validation};
use crate::outcomes::{Result, fail};

/// A path fitted on all rows, with each penalty's held-out [`Criterion`].
///
/// ```
/// use logitron::{Dataset, Folds, Grid, LogisticRegression};
///
/// let x: Vec<[f64; 2]> = (0..60).map(|i| [f64::from(i), f64::from(i * 7 % 11)]).collect();
/// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
/// let tuned = LogisticRegression::new().standardize().tune(&Dataset::new(&x, &y)?, &Grid::lasso(), &Folds::stratified(5))?;
/// assert!(tuned.one_standard_error_index()? <= tuned.best_index());
/// assert_eq!(tuned.best().predict(&[[59.0, 3.0]])?, [true]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tuned<M> {
    pub(super) path: Path<M>,
    pub(super) curve: Vec<Validation>,
    pub(crate) criterion: Criterion,
    /// Each problem's standard deviation of each column, where those are known.
    #[cfg_attr(
        not(feature = "plot"),
        allow(dead_code, reason = "only a picture shows them")
    )]
    pub(crate) deviations: Vec<Vec<f64>>,
}

impl<M> Tuned<M> {
    /// The model with the least held-out [`Criterion`].
    pub fn best(&self) -> &M {
        &self.path.models[self.best_index()]
    }

    /// The most penalised model whose mean is within one standard error of the least.
    ///
    /// # Errors
    /// After a single split, which has no standard error.
    pub fn one_standard_error(&self) -> Result<&M> {
        Ok(&self.path.models[self.one_standard_error_index()?])
    }

    /// The `(l1, l2)` of [`best`](Self::best).
    pub fn best_penalty(&self) -> (f64, f64) {
        self.path.penalties[self.best_index()]
    }

    /// The `(l1, l2)` of [`one_standard_error`](Self::one_standard_error).
    ///
    /// # Errors
    /// As for that.
    pub fn one_standard_error_penalty(&self) -> Result<(f64, f64)> {
        Ok(self.path.penalties[self.one_standard_error_index()?])
    }

    /// Whether the best penalty is the weakest of several, so that a grid which goes further may do better. An automatic grid
    /// does go further, unless one of its options ends the path.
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
        self.curve.len() > 1
            && self.best_index() == self.curve.len() - 1
            && self.path.end != PathEnd::Flat
    }

    /// The place of [`best`](Self::best) on the path.
    pub fn best_index(&self) -> usize {
        (0..self.curve.len())
            .min_by(|&a, &b| self.curve[a].mean().total_cmp(&self.curve[b].mean()))
            .unwrap_or(0)
    }

    /// The place of [`one_standard_error`](Self::one_standard_error) on the path.
    ///
    /// # Errors
    /// As for that.
    pub fn one_standard_error_index(&self) -> Result<usize> {
        let best = &self.curve[self.best_index()];
        let error = best.standard_error().ok_or_else(|| {
            fail!(
                Unsupported,
                "a single split has no standard error: use `best`, or several folds"
            )
        })?;
        Ok(self
            .curve
            .iter()
            .position(|point| point.mean() <= best.mean() + error)
            .unwrap_or(0))
    }

    /// The penalties that were measured, and their models on all rows. Where a grid was searched, the two chosen models are within
    /// the tolerance, and the others within a proved gap of `1e-4`.
    pub fn path(&self) -> &Path<M> {
        &self.path
    }

    /// Each penalty's held-out [`Criterion`].
    pub fn curve(&self) -> &[Validation] {
        &self.curve
    }
}

impl<M> Tuned<M> {
    pub(super) fn new(path: Path<M>, curve: Vec<Validation>) -> Self {
        Self {
            path,
            curve,
            criterion: Criterion::Loss,
            deviations: Vec::new(),
        }
    }

    /// The path ends where the shortest fold does.
    pub(super) fn of_folds(mut path: Path<M>, folds: &[HeldOut]) -> Self {
        let shortest = folds.iter().map(|fold| fold.values.len()).min();
        if let Some(shortest) = shortest
            && shortest < path.models.len()
        {
            path.models.truncate(shortest);
            path = Path::new(&path.penalties, path.models, PathEnd::Separation);
        }
        let curve = (0..path.models.len())
            .map(|point| Validation::at(folds, point))
            .collect();
        Self::new(path, curve)
    }

    pub(crate) fn into_best(mut self) -> M {
        let best = self.best_index();
        self.path.models.swap_remove(best)
    }

    /// The places to mark in a table or a picture, with their names.
    pub(crate) fn choices(&self) -> Vec<(usize, &'static str)> {
        let mut choices = vec![(self.best_index(), "best")];
        choices.extend(
            self.one_standard_error_index()
                .map(|place| (place, "1 s.e.")),
        );
        choices
    }
}
