//! Splitting a dataset or a frame into the parts of some folds.

use super::assignment::{Assignment, Subset};
use super::{Folds, Validation};
use crate::inputs::{Dataset, Label};
use crate::kernel::Real;
use crate::outcomes::{Result, ensure, limits};

/// Rows that folds can split.
#[diagnostic::on_unimplemented(
    message = "folds split a `Dataset` or a `Frame`, and `{Self}` is neither"
)]
pub(crate) trait Divisible: Sized {
    fn divide(&self, folds: &Folds) -> Result<Division>;

    /// Some of its rows, perhaps each with only a share of its failures and of its successes.
    fn part(&self, rows: &[usize], portions: Option<Vec<[f64; 2]>>) -> Result<Self>;
}

type PartsJob<'j, D, R> = &'j (dyn Fn([D; 2], &[usize]) -> Result<R> + Sync);

pub(crate) struct Division(pub(super) Assignment);

impl Division {
    fn count(&self) -> usize {
        self.0.shares.len()
    }

    /// Fails unless the rows of all folds can be listed at once.
    fn listed(self) -> Result<Self> {
        let count = self.count();
        let rows = self.0.kept.len();
        ensure!(
            count == 1 || count.saturating_mul(rows) <= limits::SPLIT_ROWS,
            TooLarge,
            "{count} folds of {rows} rows are past the limit of {} in all: use fewer, or `cross_validate`",
            limits::SPLIT_ROWS
        );
        Ok(self)
    }

    fn numbers(&self, part: &Subset) -> Vec<usize> {
        part.rows.iter().map(|&row| self.0.kept[row]).collect()
    }

    /// Also the numbers of the tested rows.
    fn parts<D: Divisible>(&self, fold: usize, data: &D) -> Result<([D; 2], Vec<usize>)> {
        let [train, test] = self.0.parts(fold);
        let tested = self.numbers(&test);
        let train = data.part(&self.numbers(&train), train.portions)?;
        Ok(([train, data.part(&tested, test.portions)?], tested))
    }
}

impl<T: Real, L: Label> Divisible for Dataset<'_, T, L> {
    fn divide(&self, folds: &Folds) -> Result<Division> {
        folds
            .assign_for(None, self, &self.observe()?.1)
            .map(Division)
    }

    fn part(&self, rows: &[usize], portions: Option<Vec<[f64; 2]>>) -> Result<Self> {
        let view = self.select_rows(rows)?.part_of(self);
        Ok(match portions {
            Some(portions) => view.portioned(portions),
            None => view,
        })
    }
}

#[expect(private_bounds, reason = "it seals the kinds of rows")]
impl Folds {
    /// Each split of a [`Dataset`] or a `Frame`, as `[train, test]`. Those of a dataset are views, so no values are copied.
    ///
    /// # Errors
    /// If there are too few rows or groups, or a class would be missing from a training part, which it names; or past
    /// [`limits::SPLIT_ROWS`].
    pub fn split<D: Divisible>(&self, data: &D) -> Result<Vec<[D; 2]>> {
        let division = data.divide(self)?.listed()?;
        (0..division.count())
            .map(|fold| Ok(division.parts(fold, data)?.0))
            .collect()
    }

    /// Each split as the numbers of its rows: `[train, test]`. The example of [`by_time`](Self::by_time)
    /// shows it in use. With [`counts`](Self::counts), a row can be in both.
    ///
    /// # Errors
    /// As for [`split`](Self::split).
    pub fn row_numbers<D: Divisible>(&self, data: &D) -> Result<Vec<[Vec<usize>; 2]>> {
        let division = data.divide(self)?.listed()?;
        let of_fold = |fold| division.0.parts(fold).map(|part| division.numbers(&part));
        Ok((0..division.count()).map(of_fold).collect())
    }

    /// The first split alone, as `[train, test]`: all that a hold-out has, or one `k`-th of the groups for testing.
    ///
    /// ```
    /// use logitron::{Dataset, Folds};
    ///
    /// let data = Dataset::new(&[[1.0]; 8], &[0, 0, 0, 0, 1, 1, 1, 1])?;
    /// let [train, test] = Folds::hold_out(0.25).split_once(&data)?;
    /// assert!(train.rows() == 6 && test.labels().eq(&[0, 1]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`split`](Self::split), but with no limit.
    pub fn split_once<D: Divisible>(&self, data: &D) -> Result<[D; 2]> {
        Ok(data.divide(self)?.parts(0, data)?.0)
    }

    /// Measures any learner on each split, in parallel. `measure` gets the training part and the test part.
    ///
    /// # Errors
    /// As for [`split`](Self::split), but with no limit; or the first from `measure`, with its fold in front.
    pub fn cross_validate<D: Divisible + Sync>(
        &self,
        data: &D,
        measure: impl Fn(&D, &D) -> Result<f64> + Sync,
    ) -> Result<Validation> {
        let (values, shares) = self.map_parts(data, &|[train, test], _| {
            let value = measure(&train, &test)?;
            ensure!(
                value.is_finite(),
                InvalidValue,
                "its measure is {value}, which cannot be averaged"
            );
            Ok(value)
        })?;
        Ok(Validation::of_folds(values, &shares))
    }

    /// What a job makes of each fold's parts and the numbers of its tested rows, in parallel, and the folds' shares of the tested weight.
    pub(crate) fn map_parts<D: Divisible + Sync, R: Send>(
        &self,
        data: &D,
        job: PartsJob<'_, D, R>,
    ) -> Result<(Vec<R>, Vec<f64>)> {
        let division = data.divide(self)?;
        let results = division.0.map(&|fold| {
            let (parts, tested) = division.parts(fold, data)?;
            job(parts, &tested)
        })?;
        Ok((results, division.0.shares))
    }
}
