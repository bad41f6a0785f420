use std::collections::BTreeMap;
use std::fmt;

use crate::base::{Random, Real, Result, ensure, fail};
use crate::data::{Dataset, Label};
use crate::kernel::parallel;

/// A seeded way to split rows into a part for training and a part for testing, once or several times.
///
/// ```
/// use logitron::{Dataset, Folds, Perceptron, Truth};
///
/// let x: Vec<[f64; 1]> = (0..20).map(|i| [f64::from(i / 10 * 10 + i)]).collect();
/// let y: Vec<bool> = (0..20).map(|i| i >= 10).collect();
/// let scores = Folds::stratified(5).seed(1).cross_validate(&Dataset::new(&x, &y)?, |train, test| {
///     let model = Perceptron::new().fit_with(train)?;
///     Truth::of(test)?.accuracy(&model.predict(&test.features())?)
/// })?;
/// assert!(scores.mean() > 0.8);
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

/// The rows for training, and those for testing.
pub(super) type Rows = [Vec<usize>; 2];

impl Folds {
    /// `k` folds, each with its share of every class.
    pub fn stratified(k: usize) -> Self {
        Self { kind: Kind::Stratified(k), seed: 0 }
    }

    /// `k` folds of about equal size that keep each group's rows together. Give a group for each row.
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

    /// Each split as `[train, test]`. They are views, and leave out rows of weight zero.
    ///
    /// # Errors
    /// If there are too few rows or groups, or a class would be missing from a training part. It names the class.
    pub fn split<'a, T: Real, L: Label>(&self, data: &Dataset<'a, T, L>) -> Result<Vec<[Dataset<'a, T, L>; 2]>> {
        let kept = data.weighted_rows()?;
        let view = |rows: &[usize]| data.select_rows(&rows.iter().map(|&row| kept[row]).collect::<Vec<_>>());
        self.rows(data)?.iter().map(|[train, test]| Ok([view(train)?, view(test)?])).collect()
    }

    /// Scores any learner on each split, in parallel. `score` gets the training part and the test part.
    ///
    /// # Errors
    /// As for [`split`](Self::split), or the first from `score`, with its fold in front.
    pub fn cross_validate<'a, T: Real, L: Label + Send + Sync>(
        &self,
        data: &Dataset<'a, T, L>,
        score: impl Fn(&Dataset<'a, T, L>, &Dataset<'a, T, L>) -> Result<f64> + Sync,
    ) -> Result<Scores> {
        let splits = self.split(data)?;
        let fold = |fold: usize| {
            let score = score(&splits[fold][0], &splits[fold][1])?;
            ensure!(score.is_finite(), InvalidValue, "its score is {score}, which cannot be averaged");
            Ok(score)
        };
        parallel::try_map(splits.len(), &|index| {
            fold(index).map_err(|error| error.within(format_args!("fold {index}")))
        })
        .map(Scores::new)
    }

    /// The splits, as positions among the rows of positive weight.
    pub(super) fn rows<T: Real, L: Label>(&self, data: &Dataset<'_, T, L>) -> Result<Vec<Rows>> {
        let (observed, mut random) = (data.observe()?.1, Random::new(self.seed));
        let (rows, class) = (observed.rows(), |row: usize| observed.targets.get(row).round() as usize);
        let mut by_class: Vec<usize> = (0..rows).collect();
        random.shuffle(&mut by_class);
        by_class.sort_by_key(|&row| class(row));
        let mut fold = vec![usize::MAX; rows];
        let count = match &self.kind {
            Kind::Stratified(k) => {
                check_count(*k, rows, rows, "rows")?;
                by_class.iter().enumerate().for_each(|(place, &row)| fold[row] = place % k);
                *k
            }
            Kind::Grouped(k, groups) => {
                ensure!(
                    groups.len() == data.rows(),
                    Shape,
                    "there are {} rows but {} groups: give one group for each row",
                    data.rows(),
                    groups.len()
                );
                fold = deal_groups(
                    *k,
                    &data.weighted_rows()?.iter().map(|&row| groups[row]).collect::<Vec<_>>(),
                    &mut random,
                )?;
                *k
            }
            Kind::HoldOut(share) => {
                let tested =
                    |place: usize| ((place + 1) as f64 * share + 0.5).floor() > (place as f64 * share + 0.5).floor();
                by_class.iter().enumerate().filter(|(place, _)| tested(*place)).for_each(|(_, &row)| fold[row] = 0);
                ensure!(
                    *share < 1.0 && fold.contains(&0),
                    InvalidSetting,
                    "a hold-out share of {share} leaves no rows to test or to train on: give one between 0 and 1"
                );
                1
            }
        };
        let split = |index: usize| {
            let (train, test): (Vec<usize>, Vec<usize>) = (0..rows).partition(|&row| fold[row] != index);
            match observed.select(&train).class_weights().iter().position(|&weight| weight == 0.0) {
                Some(class) => Err(fail!(
                    Classes,
                    "fold {index}: class {} has no rows to train on. Merge or drop that class, or get more rows or groups of it",
                    observed.names.classes[class]
                )),
                None => Ok([train, test]),
            }
        };
        (0..count).map(split).collect()
    }
}

fn check_count(k: usize, units: usize, rows: usize, unit: &str) -> Result<()> {
    ensure!(
        (2..=units).contains(&k),
        InvalidSetting,
        "{k} folds cannot be made of {units} {unit}: give from 2 to that many"
    );
    ensure!(
        k.saturating_mul(rows) <= 1 << 30,
        TooLarge,
        "{k} folds of {rows} rows are past the limit of 2³⁰ rows in all: use fewer, or `leave_one_out`"
    );
    Ok(())
}

/// Each row's fold. The largest group goes first, and each to the fold that has the fewest rows.
fn deal_groups(k: usize, groups: &[usize], random: &mut Random) -> Result<Vec<usize>> {
    let mut sizes = vec![0_usize; groups.iter().max().map_or(0, |last| last + 1)];
    groups.iter().for_each(|&group| sizes[group] += 1);
    let mut order: Vec<usize> = (0..sizes.len()).filter(|&group| sizes[group] > 0).collect();
    check_count(k, order.len(), groups.len(), "groups")?;
    random.shuffle(&mut order);
    order.sort_by_key(|&group| std::cmp::Reverse(sizes[group]));
    let (mut loads, mut folds) = (vec![0; k], vec![0; sizes.len()]);
    for group in order {
        folds[group] = (0..k).min_by_key(|&fold| loads[fold]).unwrap_or(0);
        loads[folds[group]] += sizes[group];
    }
    Ok(groups.iter().map(|&group| folds[group]).collect())
}

/// A held-out score, and how much it varies. The example of [`Folds`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    folds: Vec<f64>,
    mean: f64,
    standard_error: f64,
}

impl Scores {
    pub(super) fn new(folds: Vec<f64>) -> Self {
        Self { folds: folds.clone(), ..Self::of_rows(&folds, |_| 1.0) }
    }

    /// The mean over rows whose weights average 1.
    pub(super) fn of_rows(values: &[f64], weight: impl Fn(usize) -> f64) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().enumerate().map(|(row, value)| weight(row) * value).sum::<f64>() / count;
        let squares: f64 = values.iter().enumerate().map(|(row, value)| (weight(row) * (value - mean)).powi(2)).sum();
        Self { folds: Vec::new(), mean, standard_error: (squares / (count * (count - 1.0).max(1.0))).sqrt() }
    }

    /// Each fold's score. Leave-one-out keeps none.
    pub fn folds(&self) -> &[f64] {
        &self.folds
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard error of the mean, or 0 for a single split.
    pub fn standard_error(&self) -> f64 {
        self.standard_error
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        write!(f, "{:.digits$} ± {:.digits$}", self.mean, self.standard_error)
    }
}
