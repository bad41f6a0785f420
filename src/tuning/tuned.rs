use std::fmt;

use super::{Path, PathEnd, Validation};
use crate::kernel::Real;
use crate::models::{Linear, Model};
use crate::outcomes::{Result, fail, write_table};

/// A path fitted on all rows, with each penalty's held-out [`Criterion`](crate::Criterion).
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
}

impl<M> Tuned<M> {
    /// The model with the least held-out [`Criterion`](crate::Criterion).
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

    /// The penalties, and their models on all rows.
    pub fn path(&self) -> &Path<M> {
        &self.path
    }

    /// Each penalty's held-out [`Criterion`](crate::Criterion).
    pub fn curve(&self) -> &[Validation] {
        &self.curve
    }
}

/// A line for each penalty, with the two choices marked.
impl<T: Real, L: Clone, F> fmt::Display for Tuned<Model<L, Linear<T, F>>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, |model| {
            model
                .coefficients()
                .iter()
                .filter(|w| w.to_f64() != 0.0)
                .count()
        })
    }
}

impl<M> Tuned<M> {
    /// Takes each fold's values along the path, which ends where the shortest does, and its share of the tested weight.
    pub(crate) fn of_folds(mut path: Path<M>, by_fold: &[Vec<f64>], shares: &[f64]) -> Self {
        if let Some(shortest) = by_fold
            .iter()
            .map(Vec::len)
            .min()
            .filter(|&shortest| shortest < path.models.len())
        {
            path.models.truncate(shortest);
            path = Path::new(&path.penalties, path.models, PathEnd::Separation);
        }
        let at = |point: usize| {
            Validation::of_folds(by_fold.iter().map(|fold| fold[point]).collect(), shares)
        };
        Self {
            curve: (0..path.models.len()).map(at).collect(),
            path,
        }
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

    pub(crate) fn map<N>(self, convert: impl Fn(M) -> N) -> Tuned<N> {
        Tuned {
            path: self.path.map(convert),
            curve: self.curve,
        }
    }

    pub(crate) fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        non_zero: impl Fn(&M) -> usize,
    ) -> fmt::Result {
        let choices = self.choices();
        let mut rows = vec![
            ["", "l1", "l2", "non-zero", "held out"]
                .map(str::to_owned)
                .to_vec(),
        ];
        for (point, (&(l1, l2), model)) in self
            .path
            .penalties
            .iter()
            .zip(&self.path.models)
            .enumerate()
        {
            let marks: Vec<&str> = choices
                .iter()
                .filter(|choice| choice.0 == point)
                .map(|choice| choice.1)
                .collect();
            let [l1, l2] = [l1, l2].map(|value| {
                if value == 0.0 {
                    "0".to_owned()
                } else {
                    format!("{value:.3e}")
                }
            });
            rows.push(vec![
                marks.join(", "),
                l1,
                l2,
                non_zero(model).to_string(),
                self.curve[point].to_string(),
            ]);
        }
        write_table(f, &rows)?;
        if self.is_best_at_end()
            && matches!(self.path.end(), PathEnd::MaxNonZero | PathEnd::Separation)
        {
            let cause = if self.path.end() == PathEnd::Separation {
                "separation"
            } else {
                "the cap on coefficients"
            };
            writeln!(
                f,
                "The best penalty is the last before {cause} ended the path"
            )?;
        } else if self.is_best_at_end() && self.path.end() == PathEnd::Complete {
            writeln!(
                f,
                "The best penalty is at the end of the grid: try smaller values, or an automatic grid"
            )?;
        }
        Ok(())
    }
}
