use std::collections::BTreeMap;

use super::Validation;
use super::dealing::{check_classes, check_count, deal_classes, deal_groups};
use crate::base::{Random, Real, Result, ensure, limits};
use crate::data::{Dataset, Label, Observations};
use crate::kernel::parallel;

/// A seeded way to split rows into a part for training and a part for testing, once or several times.
///
/// A row stays whole whatever its weight, and rows of weight zero are left out.
///
/// ```
/// use logitron::{Dataset, Folds, Perceptron, Truth};
///
/// let x: Vec<[f64; 1]> = (0..20).map(|i| [f64::from(i / 10 * 10 + i)]).collect();
/// let y: Vec<bool> = (0..20).map(|i| i >= 10).collect();
/// let accuracy = Folds::stratified(5).seed(1).cross_validate(&Dataset::new(&x, &y)?, |train, test| {
///     let model = Perceptron::new().fit_with(train)?;
///     Truth::of(test)?.accuracy(&model.predict(&test.features())?)
/// })?;
/// assert!(accuracy.mean() > 0.8);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Folds {
    kind: Kind,
    seed: u64,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Stratified(usize),
    Grouped(usize, Vec<usize>),
    HoldOut(f64),
}

/// Which fold tests each row of positive weight.
pub(super) struct Assignment {
    /// For a row that is never tested, the number of folds.
    homes: Vec<usize>,
    /// Each fold's share of the tested weight.
    pub shares: Vec<f64>,
}

impl Assignment {
    /// A fold's rows for training, and those for testing.
    pub fn rows(&self, fold: usize) -> [Vec<usize>; 2] {
        let (train, test) = (0..self.homes.len()).partition(|&row| self.homes[row] != fold);
        [train, test]
    }

    /// Runs a job for each fold, in parallel.
    pub fn map<R: Send>(&self, job: &(dyn Fn(usize) -> Result<R> + Sync)) -> Result<Vec<R>> {
        parallel::try_map(self.shares.len(), &|fold| {
            job(fold).map_err(|error| error.within(format_args!("fold {fold}")))
        })
    }

    /// The same rows as views. `kept` has the rows of positive weight.
    fn views<'a, T: Real, L: Label>(
        &self,
        fold: usize,
        data: &Dataset<'a, T, L>,
        kept: &[usize],
    ) -> Result<[Dataset<'a, T, L>; 2]> {
        let [train, test] =
            self.rows(fold).map(|rows| data.select_rows(&rows.iter().map(|&row| kept[row]).collect::<Vec<_>>()));
        Ok([train?, test?])
    }
}

impl Folds {
    /// `k` folds, each with its share of every class.
    pub fn stratified(k: usize) -> Self {
        Self { kind: Kind::Stratified(k), seed: 0 }
    }

    /// `k` folds that keep each group's rows together, and share out every class as evenly as that allows. Give a group for
    /// each row.
    ///
    /// With exactly `k` groups, each is a fold: that is how to give folds of your own.
    pub fn grouped<G: Ord>(k: usize, groups: &[G]) -> Self {
        let mut numbers = BTreeMap::new();
        let mut number = |group| {
            let next = numbers.len();
            *numbers.entry(group).or_insert(next)
        };
        Self { kind: Kind::Grouped(k, groups.iter().map(&mut number).collect()), seed: 0 }
    }

    /// One split, which tests on this share of every class.
    pub fn hold_out(share: f64) -> Self {
        Self { kind: Kind::HoldOut(share), seed: 0 }
    }

    /// Seeds the shuffle. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Each split as `[train, test]`. They are views, so no values are copied.
    ///
    /// # Errors
    /// If there are too few rows or groups, or a class would be missing from a training part, which it names; or past
    /// [`limits::SPLIT_ROWS`].
    pub fn split<'a, T: Real, L: Label>(&self, data: &Dataset<'a, T, L>) -> Result<Vec<[Dataset<'a, T, L>; 2]>> {
        let kept = data.weighted_rows()?;
        let assignment = self.assign(&data.observe()?.1, &kept, data.rows())?;
        let count = assignment.shares.len();
        ensure!(
            count == 1 || count.saturating_mul(kept.len()) <= limits::SPLIT_ROWS,
            TooLarge,
            "{count} folds of {} rows are past the limit of {} in all: use fewer, or `cross_validate`",
            kept.len(),
            limits::SPLIT_ROWS
        );
        (0..count).map(|fold| assignment.views(fold, data, &kept)).collect()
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
    pub fn split_once<'a, T: Real, L: Label>(&self, data: &Dataset<'a, T, L>) -> Result<[Dataset<'a, T, L>; 2]> {
        let kept = data.weighted_rows()?;
        self.assign(&data.observe()?.1, &kept, data.rows())?.views(0, data, &kept)
    }

    /// Measures any learner on each split, in parallel. `measure` gets the training part and the test part.
    ///
    /// # Errors
    /// As for [`split`](Self::split), but with no limit; or the first from `measure`, with its fold in front.
    pub fn cross_validate<'a, T: Real, L: Label + Send + Sync>(
        &self,
        data: &Dataset<'a, T, L>,
        measure: impl Fn(&Dataset<'a, T, L>, &Dataset<'a, T, L>) -> Result<f64> + Sync,
    ) -> Result<Validation> {
        let kept = data.weighted_rows()?;
        let assignment = self.assign(&data.observe()?.1, &kept, data.rows())?;
        let values = assignment.map(&|fold| {
            let [train, test] = assignment.views(fold, data, &kept)?;
            let value = measure(&train, &test)?;
            ensure!(value.is_finite(), InvalidValue, "its measure is {value}, which cannot be averaged");
            Ok(value)
        })?;
        Ok(Validation::of_folds(values, &assignment.shares))
    }

    /// Deals out the observations, which are the rows `kept` of a dataset of `given` rows.
    pub(super) fn assign(&self, data: &Observations<'_>, kept: &[usize], given: usize) -> Result<Assignment> {
        let mut random = Random::new(self.seed);
        let (count, homes) = match &self.kind {
            Kind::Stratified(k) => {
                check_count(*k, data.rows(), "rows")?;
                (*k, deal_classes(data, &mut random, |place| place % k))
            }
            Kind::Grouped(k, groups) => {
                ensure!(
                    groups.len() == given,
                    Shape,
                    "there are {given} rows but {} groups: give one group for each row",
                    groups.len()
                );
                (*k, deal_groups(*k, data, &kept.iter().map(|&row| groups[row]).collect::<Vec<_>>(), &mut random)?)
            }
            Kind::HoldOut(share) => {
                let due = |places: usize| (places as f64 * share).round();
                ensure!(
                    due(data.rows()) >= 1.0 && due(data.rows()) < data.rows() as f64,
                    InvalidSetting,
                    "a hold-out share of {share} leaves none of the {} rows to test or to train on: give one well between 0 and 1",
                    data.rows()
                );
                (1, deal_classes(data, &mut random, |place| usize::from(due(place + 1) == due(place))))
            }
        };
        check_classes(data, &homes, count)?;
        let mut shares = vec![0.0; count + 1];
        homes.iter().enumerate().for_each(|(row, &home)| shares[home] += data.weight(row));
        shares.pop();
        let tested = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Ok(Assignment { homes, shares: shares.iter().map(|weight| weight / tested).collect() })
    }
}
