use std::collections::{BTreeMap, BTreeSet};

use super::assigner::FoldAssigner;
use super::assignment::{Assignment, FoldPlan};
use super::cases::{Cases, SumOverRows, check_heavy_rows};
use super::dealing::{
    check_count, cut_times, deal_automatically, deal_classes, deal_groups, held_out,
};
use super::strata::{StratumCases, check_whole};
use crate::inputs::{Dataset, Label, Observations, RowWeights, Weights, check_rows};
use crate::kernel::{Random, Real};
use crate::learners::multiclass::Members;
use crate::learners::{Family, Matching};
use crate::outcomes::{Result, ensure, fail};

/// A seeded way to split rows into a part for training and a part for testing, once or several times.
///
/// A row stays whole unless its weight or its trials are said to be counts, and rows of weight zero are left out. Where single
/// rows would fill much of a fold or of a level, and nothing says what the [`Weights`] are, splitting fails with that question.
///
/// That is so if one row would fill over a tenth of a test part, or if many rows each hold most of some level's weight.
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
    /// The column that stands for the classes, until a frame has been read.
    strata: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum FoldScheme {
    /// Stratified, in a number that suits the rows.
    Automatic,
    Stratified(usize),
    /// Until a pipeline has read that column.
    #[cfg(feature = "frames")]
    GroupedBy(usize, String),
    #[cfg(feature = "frames")]
    OrderedBy(usize, String),
    Grouped(usize, Vec<usize>),
    HoldOut(f64),
    Counts(usize),
    /// With the rank of each row's time.
    ByTime(usize, Vec<usize>),
    Given(Vec<[Vec<usize>; 2]>),
}

impl Folds {
    fn of(kind: FoldScheme) -> Self {
        Self {
            kind,
            seed: 0,
            strata: None,
        }
    }

    /// `k` folds, each with its share of every class.
    pub fn stratified(k: usize) -> Self {
        Self::of(FoldScheme::Stratified(k))
    }

    /// `k` folds that keep each group's rows together, and share out every class as evenly as that allows. Give a group for
    /// each row. With exactly `k` groups, each is a fold.
    pub fn grouped<G: Ord>(k: usize, groups: &[G]) -> Self {
        let mut numbers = BTreeMap::new();
        let mut number = |group| {
            let next = numbers.len();
            *numbers.entry(group).or_insert(next)
        };
        Self::of(FoldScheme::Grouped(
            k,
            groups.iter().map(&mut number).collect(),
        ))
    }

    /// The same for a [`Frame`](crate::Frame), in the groups of one of its columns.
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
        Self::of(FoldScheme::GroupedBy(k, column.into()))
    }

    /// As [`by_time`](Self::by_time) for a [`Frame`](crate::Frame), by one of its columns: of numbers, or of dates in ISO 8601.
    ///
    /// ```
    /// use logitron::{Folds, Frame};
    ///
    /// let sales = Frame::new().with("day", ["2025-03-01", "2024-12-31", "2025-01-15"])?;
    /// assert_eq!(Folds::ordered_by(2, "day").row_numbers(&sales)?, [[vec![1], vec![2]], [vec![1, 2], vec![0]]]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[cfg(feature = "frames")]
    pub fn ordered_by(k: usize, column: impl Into<String>) -> Self {
        Self::of(FoldScheme::OrderedBy(k, column.into()))
    }

    /// Names the label's column of a [`Frame`](crate::Frame), so that each part gets its share of every class. Without it, a frame's
    /// hold-out is a plain random sample. A pipeline knows its own label.
    ///
    /// ```
    /// use logitron::{Folds, Frame};
    ///
    /// let customers = Frame::new().with("left", (0..100).map(|i| i % 20 == 0))?.with("months", 0..100)?;
    /// let [train, test] = Folds::hold_out(0.2).stratify_by("left").split_once(&customers)?;
    /// assert!(train.rows() == 80 && test.column("left")?.filter(|cell| *cell == true.into()).count() == 1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[cfg(feature = "frames")]
    pub fn stratify_by(self, column: impl Into<String>) -> Self {
        Self {
            strata: Some(column.into()),
            ..self
        }
    }

    /// The same folds, with the `groups` or the `times` of any column that they name, and the classes of a `label`.
    #[cfg(feature = "frames")]
    pub(crate) fn with_columns<G: Ord>(
        &self,
        label: &str,
        groups: impl Fn(&str) -> Result<Vec<G>>,
        times: impl Fn(&str) -> Result<Vec<G>>,
    ) -> Result<Self> {
        if let Some(column) = &self.strata {
            ensure!(
                column.to_lowercase() == label.trim_matches('`').to_lowercase(),
                Unsupported,
                "a pipeline's folds share out the classes of `{label}`, and cannot also do so for `{column}`: leave out `stratify_by`"
            );
        }
        let folds = match &self.kind {
            FoldScheme::GroupedBy(k, column) => Self::grouped(*k, &groups(column)?),
            FoldScheme::OrderedBy(k, column) => Self::by_time(*k, &times(column)?),
            kind => Self::of(kind.clone()),
        };
        Ok(folds.seed(self.seed))
    }

    /// The column that is to stand for a bare frame's classes, if any.
    #[cfg(feature = "frames")]
    pub(crate) fn label_of_frame(&self) -> Result<Option<&str>> {
        ensure!(
            !matches!(self.kind, FoldScheme::Counts(_)),
            Unsupported,
            "a frame does not know its counts, so its rows cannot be shared out: give these folds to a pipeline"
        );
        ensure!(
            self.strata.is_some() || !matches!(self.kind, FoldScheme::Stratified(_)),
            InvalidSetting,
            "a frame does not know which column is its label: name it with `stratify_by`"
        );
        ensure!(
            self.strata.is_none()
                || !matches!(
                    self.kind,
                    FoldScheme::OrderedBy(..) | FoldScheme::ByTime(..) | FoldScheme::Given(_)
                ),
            Unsupported,
            "these folds have no choice of rows: leave out `stratify_by`"
        );
        Ok(self.strata.as_deref())
    }

    /// Divides rows that have nothing but their labels, which may all be the same.
    #[cfg(feature = "frames")]
    pub(crate) fn divide_labels<L: Label>(
        &self,
        data: &Dataset<'_, f64, L>,
    ) -> Result<super::Division> {
        self.assign_for(None, data, &data.encode()?.1)
            .map(super::Division)
    }

    /// The number of each row's group, if these folds keep groups together.
    pub(crate) fn groups(&self) -> Option<&[usize]> {
        match &self.kind {
            FoldScheme::Grouped(_, groups) => Some(groups),
            _ => None,
        }
    }

    /// Fails if a row would count several times among the pooled predictions, which would narrow their intervals.
    pub(crate) fn check_tests_once(&self) -> Result<()> {
        let FoldScheme::Given(splits) = &self.kind else {
            return Ok(());
        };
        let mut tested = Vec::from_iter(splits.iter().flat_map(|[_, test]| test.iter().copied()));
        tested.sort_unstable();
        match tested.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(fail!(
                InvalidSetting,
                "row {} is tested more than once, and would count as several: evaluate one round of folds at a time, or use `cross_validate`",
                pair[0]
            )),
            None => Ok(()),
        }
    }

    /// Fails if it names a column, which only a frame has.
    fn check_no_strata(&self) -> Result<()> {
        match &self.strata {
            Some(column) => Err(fail!(
                Unsupported,
                "a dataset has no column `{column}`, and is stratified by its labels: leave out `stratify_by`"
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn automatic() -> Self {
        Self::of(FoldScheme::Automatic)
    }

    /// One split, which tests on this share of every class.
    pub fn hold_out(share: f64) -> Self {
        Self::of(FoldScheme::HoldOut(share))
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
        Self::of(FoldScheme::Counts(k))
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
        Self::of(FoldScheme::ByTime(k, crate::kernel::ranks(times)))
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
        Self::of(FoldScheme::Given(splits.into_iter().collect()))
    }

    /// Seeds the shuffle. The default is 0. Folds by time and given ones have no shuffle, and refuse another seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// What a job makes of each fold, in parallel, and the folds' shares of the tested weight.
    #[cfg(feature = "frames")]
    pub(crate) fn map<L: Label, R: Send>(
        &self,
        data: &Dataset<'_, f64, L>,
        job: &(dyn Fn(super::assignment::Fold) -> Result<R> + Sync),
    ) -> Result<(Vec<R>, Vec<f64>)> {
        let (_, observed) = data.observe()?;
        let assignment = self.assign_for(None, data, &observed)?;
        let counts = data.counts();
        Ok((
            assignment.map(&|fold| job(assignment.fold(fold, &observed, &counts)))?,
            assignment.shares,
        ))
    }

    /// Deals out a dataset's observations as any family of problems needs it: by each row's rarest label, or by whole strata.
    pub(super) fn assign_for<T: Real, L: Label>(
        &self,
        family: Option<&Family<'_>>,
        dataset: &Dataset<'_, T, L>,
        data: &Observations<'_>,
    ) -> Result<Assignment> {
        self.check_no_strata()?;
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
        self.check_no_strata()?;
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
            #[cfg(feature = "frames")]
            FoldScheme::OrderedBy(_, column) => Err(fail!(
                Unsupported,
                "a dataset has no column `{column}` to order by: use `Folds::by_time`"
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
