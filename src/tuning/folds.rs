use std::collections::{BTreeMap, BTreeSet};

use super::Validation;
use super::assigner::FoldAssigner;
use super::assignment::{Assignment, FoldPlan, Subset};
use super::cases::{Cases, SumOverRows, check_heavy_rows};
use super::dealing::{
    check_count, cut_times, deal_automatically, deal_classes, deal_groups, held_out,
};
use super::strata::{StratumCases, check_whole};
use crate::inputs::{Dataset, Label, Observations, RowWeights, Weights, check_rows};
use crate::kernel::{Random, Real};
use crate::learners::multiclass::Members;
use crate::learners::{Family, Matching};
use crate::outcomes::{Result, ensure, fail, limits};

/// A seeded way to split rows into a part for training and a part for testing, once or several times.
///
/// A row stays whole unless its weight or its trials are said to be counts, and rows of weight zero are left out. Where single
/// rows would fill much of a fold or of a level, and nothing says what the [`Weights`] are, splitting fails with that question.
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
    kind: FoldScheme,
    seed: u64,
}

#[derive(Clone, Debug, PartialEq)]
enum FoldScheme {
    /// Stratified, in a number that suits the rows.
    Automatic,
    Stratified(usize),
    /// Until a pipeline has read that column.
    #[cfg(feature = "frames")]
    GroupedBy(usize, String),
    Grouped(usize, Vec<usize>),
    HoldOut(f64),
    Counts(usize),
    /// With the rank of each row's time.
    ByTime(usize, Vec<usize>),
    Given(Vec<[Vec<usize>; 2]>),
}

impl Folds {
    /// `k` folds, each with its share of every class.
    pub fn stratified(k: usize) -> Self {
        Self {
            kind: FoldScheme::Stratified(k),
            seed: 0,
        }
    }

    /// `k` folds that keep each group's rows together, and share out every class as evenly as that allows. Give a group for
    /// each row. With exactly `k` groups, each is a fold.
    pub fn grouped<G: Ord>(k: usize, groups: &[G]) -> Self {
        let mut numbers = BTreeMap::new();
        let mut number = |group| {
            let next = numbers.len();
            *numbers.entry(group).or_insert(next)
        };
        Self {
            kind: FoldScheme::Grouped(k, groups.iter().map(&mut number).collect()),
            seed: 0,
        }
    }

    /// The same for a [`Pipeline`](crate::Pipeline), in the groups of one of its frame's columns.
    ///
    /// ```
    /// use logitron::{Criterion, Folds, Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let visits = Frame::new().with("patient", (0..40).map(|i| i / 4))?.with("dose", 0..40)?.with("well", (0..40).map(|i| i % 3 == 0))?;
    /// let pipeline = Pipeline::new(Formula::new("well ~ dose")?, LogisticRegression::new());
    /// assert_eq!(pipeline.cross_validate(&visits, &Folds::grouped_by(5, "patient"), Criterion::Loss)?.folds().len(), 5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[cfg(feature = "frames")]
    pub fn grouped_by(k: usize, column: impl Into<String>) -> Self {
        Self {
            kind: FoldScheme::GroupedBy(k, column.into()),
            seed: 0,
        }
    }

    /// The same folds, with the `groups` of any column that they name.
    #[cfg(feature = "frames")]
    pub(crate) fn with_groups<G: Ord>(
        &self,
        groups: impl Fn(&str) -> Result<Vec<G>>,
    ) -> Result<Self> {
        match &self.kind {
            FoldScheme::GroupedBy(k, column) => {
                Ok(Self::grouped(*k, &groups(column)?).seed(self.seed))
            }
            _ => Ok(self.clone()),
        }
    }

    pub(crate) fn automatic() -> Self {
        Self {
            kind: FoldScheme::Automatic,
            seed: 0,
        }
    }

    /// One split, which tests on this share of every class.
    pub fn hold_out(share: f64) -> Self {
        Self {
            kind: FoldScheme::HoldOut(share),
            seed: 0,
        }
    }

    /// `k` stratified folds for rows whose weights are counts. Each count is split between the folds, as that many copies
    /// of its row would be. [`stratified`](Self::stratified) does the same once the weights are said to be counts.
    ///
    /// ```
    /// use logitron::{Dataset, Folds, Grid, LogisticRegression};
    ///
    /// let (x, y) = ([[0.0], [0.0], [1.0], [1.0]], ["no", "yes", "no", "yes"]);
    /// let people = Dataset::new(&x, &y)?.weights(&[300.0, 100.0, 100.0, 300.0]);
    /// let tuned = LogisticRegression::new().tune(&people, &Grid::lasso(), &Folds::counts(5))?;
    /// assert!(tuned.best().coefficients()[0] > 2.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn counts(k: usize) -> Self {
        Self {
            kind: FoldScheme::Counts(k),
            seed: 0,
        }
    }

    /// `k` folds that train on the past and test on what comes next. Give a time for each row, in any order.
    ///
    /// The rows are cut into `k + 1` spans of about equal size, and those of one time stay together.
    ///
    /// ```
    /// use logitron::{Dataset, Folds};
    ///
    /// let data = Dataset::new(&[[1.0]; 6], &[0, 1, 0, 1, 0, 1])?;
    /// let splits = Folds::by_time(2, &[2023, 2023, 2021, 2021, 2022, 2022]).row_numbers(&data)?;
    /// assert_eq!(splits, [[vec![2, 3], vec![4, 5]], [vec![2, 3, 4, 5], vec![0, 1]]]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn by_time<G: Ord>(k: usize, times: &[G]) -> Self {
        let ranks: BTreeMap<&G, usize> = times
            .iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .zip(0..)
            .collect();
        Self {
            kind: FoldScheme::ByTime(k, times.iter().map(|time| ranks[time]).collect()),
            seed: 0,
        }
    }

    /// Splits of your own, each as the numbers of its rows: `[train, test]`.
    ///
    /// ```
    /// use logitron::{Dataset, Folds};
    ///
    /// let data = Dataset::new(&[[1.0]; 4], &[0, 1, 0, 1])?;
    /// let [train, test] = Folds::given([[vec![0, 1], vec![3]]]).split_once(&data)?;
    /// assert!(train.rows() == 2 && test.labels().eq(&[1]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn given(splits: impl IntoIterator<Item = [Vec<usize>; 2]>) -> Self {
        Self {
            kind: FoldScheme::Given(splits.into_iter().collect()),
            seed: 0,
        }
    }

    /// Seeds the shuffle. The default is 0. Folds by time and given ones have no shuffle, and refuse another seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Each split as `[train, test]`. They are views, so no values are copied.
    ///
    /// # Errors
    /// If there are too few rows or groups, or a class would be missing from a training part, which it names; or past
    /// [`limits::SPLIT_ROWS`].
    pub fn split<'a, T: Real, L: Label>(
        &self,
        data: &Dataset<'a, T, L>,
    ) -> Result<Vec<[Dataset<'a, T, L>; 2]>> {
        let assignment = self.assign_all(data)?;
        (0..assignment.shares.len())
            .map(|fold| views(&assignment, fold, data))
            .collect()
    }

    /// Each split as the numbers of its rows in the dataset: `[train, test]`. The example of [`by_time`](Self::by_time)
    /// shows it in use. With [`counts`](Self::counts), a row can be in both.
    ///
    /// # Errors
    /// As for [`split`](Self::split).
    pub fn row_numbers<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
    ) -> Result<Vec<[Vec<usize>; 2]>> {
        let assignment = self.assign_all(data)?;
        let numbers = |part: Subset| part.rows.iter().map(|&row| assignment.kept[row]).collect();
        Ok((0..assignment.shares.len())
            .map(|fold| assignment.parts(fold).map(numbers))
            .collect())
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
    pub fn split_once<'a, T: Real, L: Label>(
        &self,
        data: &Dataset<'a, T, L>,
    ) -> Result<[Dataset<'a, T, L>; 2]> {
        views(&self.assign(data, &data.observe()?.1)?, 0, data)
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
        let assignment = self.assign(data, &data.observe()?.1)?;
        let values = assignment.map(&|fold| {
            let [train, test] = views(&assignment, fold, data)?;
            let value = measure(&train, &test)?;
            ensure!(
                value.is_finite(),
                InvalidValue,
                "its measure is {value}, which cannot be averaged"
            );
            Ok(value)
        })?;
        Ok(Validation::of_folds(values, &assignment.shares))
    }

    /// What a job makes of each fold, in parallel, and the folds' shares of the tested weight.
    #[cfg(feature = "frames")]
    pub(crate) fn map<L: Label, R: Send>(
        &self,
        data: &Dataset<'_, f64, L>,
        job: &(dyn Fn(super::assignment::Fold) -> Result<R> + Sync),
    ) -> Result<(Vec<R>, Vec<f64>)> {
        let (_, observed) = data.observe()?;
        let assignment = self.assign(data, &observed)?;
        let counts = data.counts();
        Ok((
            assignment.map(&|fold| job(assignment.fold(fold, &observed, &counts)))?,
            assignment.shares,
        ))
    }

    /// The assignment, if the rows of all its folds can be listed at once.
    fn assign_all<T: Real, L: Label>(&self, data: &Dataset<'_, T, L>) -> Result<Assignment> {
        let assignment = self.assign(data, &data.observe()?.1)?;
        let count = assignment.shares.len();
        let rows = assignment.kept.len();
        ensure!(
            count == 1 || count.saturating_mul(rows) <= limits::SPLIT_ROWS,
            TooLarge,
            "{count} folds of {rows} rows are past the limit of {} in all: use fewer, or `cross_validate`",
            limits::SPLIT_ROWS
        );
        Ok(assignment)
    }

    /// Deals out a dataset's observations.
    fn assign<T: Real, L: Label>(
        &self,
        dataset: &Dataset<'_, T, L>,
        data: &Observations<'_>,
    ) -> Result<Assignment> {
        self.assign_for(None, dataset, data)
    }

    /// The same as a family of problems needs it: by each row's rarest label, or by whole strata.
    pub(super) fn assign_for<T: Real, L: Label>(
        &self,
        family: Option<&Family<'_>>,
        dataset: &Dataset<'_, T, L>,
        data: &Observations<'_>,
    ) -> Result<Assignment> {
        let kept = dataset.weighted_rows()?;
        if let Some(Family::Conditional(matching)) = family {
            return self.assign_strata(matching, data, kept, dataset.rows());
        }
        let mut cases = if self.splits_rows(dataset.row_weight_summary(), &|term| Ok(term(data)))? {
            let counts = Vec::from_iter(
                kept.iter()
                    .map(|&row| dataset.count(row) * dataset.trials_of(row)),
            );
            let shares = Option::<Vec<f64>>::from_iter(kept.iter().map(|&row| dataset.share(row)));
            Cases::counted(data, &counts, shares.as_deref())
        } else {
            Cases::whole_rows(data)
        };
        if let Some(Family::Members(_, Members::Labels(lists))) = family {
            cases.classify_by_rarest(lists);
        }
        let unit = if cases.len() == data.rows() {
            "rows"
        } else {
            "counted rows"
        };
        let (count, plan) = match self.shuffle(&cases.classes, unit)? {
            Some((count, homes)) => (count, FoldPlan::Dealt { homes, cases }),
            None => self.follow_lists(data, &kept, dataset.rows())?,
        };
        Assignment::new(plan, count, data, kept)
    }

    fn assign_strata(
        &self,
        matching: &Matching,
        data: &Observations<'_>,
        kept: Vec<usize>,
        given: usize,
    ) -> Result<Assignment> {
        let strata = StratumCases::new(matching, data)?;
        ensure!(
            strata.are_counted || !matches!(self.kind, FoldScheme::Counts(_)),
            InvalidSetting,
            "`Folds::counts` shares out counts, but only those of `stratum_weights` leave the strata whole: use `Folds::stratified`"
        );
        if let Some((count, homes)) =
            self.shuffle(&vec![0; strata.len()], "strata with a case and a control")?
        {
            return Assignment::new(strata.plan(data, &homes, count), count, data, kept);
        }
        let (count, plan) = self.follow_lists(data, &kept, given)?;
        let assignment = Assignment::new(plan, count, data, kept)?;
        check_whole(&assignment, matching)?;
        Ok(assignment)
    }

    /// Whether a row's weight is to be shared out between the folds. Done unasked, that would test a row that is trained on.
    fn splits_rows(&self, weights: RowWeights, sum: SumOverRows<'_>) -> Result<bool> {
        let tested_share = match self.kind {
            FoldScheme::Counts(_) => {
                ensure!(
                    weights.kind != Some(Weights::Sampling),
                    InvalidSetting,
                    "`Folds::counts` shares out counts, but these are fractions or sampling weights: use `Folds::stratified`"
                );
                return Ok(true);
            }
            FoldScheme::Automatic => 0.2,
            FoldScheme::Stratified(k) => 1.0 / k as f64,
            FoldScheme::HoldOut(share) => share,
            _ => return Ok(false),
        };
        check_heavy_rows(weights, tested_share, sum)?;
        Ok(weights.declared == Some(Weights::Counts))
    }

    /// For streamed rows, of which each class has a total.
    pub(crate) fn assigner(
        &self,
        totals: Vec<usize>,
        weights: RowWeights,
        sum: SumOverRows<'_>,
    ) -> Result<FoldAssigner> {
        ensure!(
            !self.splits_rows(weights, sum)?,
            Unsupported,
            "to share out counts between folds, the rows have to be in memory: use `tune`"
        );
        let seed = self.seed;
        let rows = totals.iter().sum();
        Ok(match self.kind {
            FoldScheme::Stratified(k) => {
                check_count(k, rows, "rows")?;
                FoldAssigner {
                    folds: k,
                    seed,
                    totals,
                    home: Box::new(move |place| place % k),
                }
            }
            FoldScheme::HoldOut(share) => FoldAssigner {
                folds: 1,
                seed,
                totals,
                home: Box::new(held_out(share, rows)?),
            },
            _ => {
                return Err(fail!(
                    Unsupported,
                    "these folds list every row, so they need the rows in memory: use `Folds::stratified` or `Folds::hold_out`"
                ));
            }
        })
    }

    /// The number of folds, and the one that tests each case of some `classes`. `None` for folds that follow a list of rows.
    fn shuffle(&self, classes: &[usize], unit: &str) -> Result<Option<(usize, Vec<usize>)>> {
        let mut random = Random::new(self.seed);
        Ok(match self.kind {
            FoldScheme::Automatic => Some(deal_automatically(classes, &mut random)?),
            FoldScheme::Stratified(k) | FoldScheme::Counts(k) => {
                check_count(k, classes.len(), unit)?;
                Some((k, deal_classes(classes, &mut random, |place| place % k)))
            }
            FoldScheme::HoldOut(share) => {
                let home = held_out(share, classes.len())?;
                Some((1, deal_classes(classes, &mut random, home)))
            }
            _ => None,
        })
    }

    /// The number of folds and their rows. The observations are the rows `kept` of a dataset of `given` rows.
    fn follow_lists(
        &self,
        data: &Observations<'_>,
        kept: &[usize],
        given: usize,
    ) -> Result<(usize, FoldPlan)> {
        let of_kept = |list: &[usize], what: &str| -> Result<Vec<usize>> {
            let length = list.len();
            ensure!(
                length == given,
                Shape,
                "there are {given} rows but {length} {what}s: give one {what} for each row"
            );
            Ok(kept.iter().map(|&row| list[row]).collect())
        };
        ensure!(
            self.seed == 0 || !matches!(self.kind, FoldScheme::ByTime(..) | FoldScheme::Given(_)),
            Unsupported,
            "these folds have no shuffle: leave out `seed`"
        );
        match &self.kind {
            FoldScheme::Grouped(k, groups) => {
                let groups = of_kept(groups, "group")?;
                let homes = deal_groups(*k, data, &groups, &mut Random::new(self.seed))?;
                let cases = Cases::whole_rows(data);
                Ok((*k, FoldPlan::Dealt { homes, cases }))
            }
            FoldScheme::ByTime(k, times) => {
                let blocks = cut_times(k.saturating_add(1), &of_kept(times, "time")?)?;
                Ok((*k, FoldPlan::Forward(blocks)))
            }
            FoldScheme::Given(splits) => {
                check_given(splits, given)?;
                let observed = |rows: &Vec<usize>| {
                    rows.iter()
                        .filter_map(|row| kept.binary_search(row).ok())
                        .collect()
                };
                let parts = splits.iter().map(|parts| parts.each_ref().map(observed));
                Ok((splits.len(), FoldPlan::Given(parts.collect())))
            }
            #[cfg(feature = "frames")]
            FoldScheme::GroupedBy(_, column) => Err(fail!(
                Unsupported,
                "a dataset has no column `{column}` to group by: use `Folds::grouped`"
            )),
            _ => Err(fail!(Unsupported, "shuffled folds follow no list")),
        }
    }
}

fn check_given(splits: &[[Vec<usize>; 2]], rows: usize) -> Result<()> {
    ensure!(
        !splits.is_empty(),
        InvalidSetting,
        "there are no folds: give one or more"
    );
    for (fold, [train, test]) in splits.iter().enumerate() {
        check_rows(train, rows)
            .and(check_rows(test, rows))
            .map_err(|error| error.within(format_args!("fold {fold}")))?;
        let trained: BTreeSet<usize> = train.iter().copied().collect();
        if let Some(row) = test.iter().find(|row| trained.contains(row)) {
            return Err(fail!(
                InvalidSetting,
                "fold {fold} tests row {row}, which it trains on: leave it out of one part"
            ));
        }
    }
    Ok(())
}

/// A fold's two parts as views of the dataset.
fn views<'a, T: Real, L: Label>(
    assignment: &Assignment,
    fold: usize,
    data: &Dataset<'a, T, L>,
) -> Result<[Dataset<'a, T, L>; 2]> {
    let view = |Subset { rows, portions }: Subset| -> Result<Dataset<'a, T, L>> {
        let rows = Vec::from_iter(rows.iter().map(|&row| assignment.kept[row]));
        let view = data.select_rows(&rows)?.part_of(data);
        Ok(match portions {
            Some(portions) => view.portioned(portions),
            None => view,
        })
    };
    let [train, test] = assignment.parts(fold);
    Ok([view(train)?, view(test)?])
}
