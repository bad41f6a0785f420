//! Which rows each fold trains on, and which it tests.

use crate::base::{Error, Result, ensure};
use crate::data::{Observations, Targets};
use crate::kernel::parallel;

pub(super) enum Plan {
    /// A fold tests the units whose home it is, and trains on all others. A unit is a row, or an equal part of one.
    /// `owners` has the units' rows, in order.
    Dealt {
        homes: Vec<usize>,
        owners: Vec<usize>,
    },
    /// Each row's block of time. Fold `f` tests block `f + 1`, and trains on those before it.
    Forward(Vec<usize>),
    Given(Vec<[Vec<usize>; 2]>),
}

/// Some of the observations.
pub(super) struct Part {
    pub rows: Vec<usize>,
    /// The share of its weight that each brings, if not all of it.
    pub portions: Option<Vec<f64>>,
}

impl Part {
    pub fn of<'a>(&self, data: &Observations<'a>) -> Observations<'a> {
        let Some(portions) = &self.portions else { return data.subset(&self.rows) };
        let weights = self.rows.iter().zip(portions).map(|(&row, portion)| data.weight(row) * portion).collect();
        data.select(&self.rows).weighted(weights)
    }
}

/// One split, in a dataset's own rows.
#[cfg_attr(not(feature = "frames"), allow(dead_code))]
pub(crate) struct Fold {
    /// The weight that each row has in training.
    pub weights: Vec<f64>,
    /// The rows that are tested, each with its weight.
    pub tested: Vec<(usize, f64)>,
}

pub(super) struct Assignment {
    plan: Plan,
    /// The dataset's row for each observation: those of positive weight.
    pub kept: Vec<usize>,
    /// Each fold's share of the tested weight.
    pub shares: Vec<f64>,
}

impl Assignment {
    /// Fails if one of the `count` folds has nothing to test, or lacks a class to train on.
    pub fn new(plan: Plan, count: usize, data: &Observations<'_>, kept: Vec<usize>) -> Result<Self> {
        let mut assignment = Self { plan, kept, shares: vec![0.0; count] };
        if let Plan::Dealt { homes, owners } = &assignment.plan {
            assignment.shares = dealt_weights(data, homes, owners, count)?;
        } else {
            for fold in 0..count {
                let ([train, test], mut seen) = (assignment.parts(fold), vec![false; data.classes()]);
                train.rows.iter().flat_map(|&row| classes(data, row)).for_each(|class| seen[class] = true);
                seen.iter().position(|seen| !seen).map_or(Ok(()), |class| Err(untrained(data, fold, class)))?;
                ensure!(
                    !test.rows.is_empty(),
                    InvalidSetting,
                    "fold {fold} tests no row that has weight: give it some"
                );
                assignment.shares[fold] = test.rows.iter().map(|&row| data.weight(row)).sum();
            }
        }
        let tested = assignment.shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        assignment.shares.iter_mut().for_each(|weight| *weight /= tested);
        Ok(assignment)
    }

    /// A fold's part for training, and that for testing.
    pub fn parts(&self, fold: usize) -> [Part; 2] {
        let whole = |rows: Vec<usize>| Part { rows, portions: None };
        let rows = 0..self.kept.len();
        match &self.plan {
            Plan::Dealt { homes, .. } if homes.len() == rows.len() => {
                let (train, test) = rows.partition(|&row| homes[row] != fold);
                [train, test].map(whole)
            }
            Plan::Dealt { homes, owners } => [false, true].map(|is_test| {
                let portion = |(row, homes): (usize, &[usize])| {
                    (row, homes.iter().filter(|&&home| (home == fold) == is_test).count() as f64 / homes.len() as f64)
                };
                let (rows, portions) = by_row(homes, owners).map(portion).filter(|(_, portion)| *portion > 0.0).unzip();
                Part { rows, portions: Some(portions) }
            }),
            Plan::Forward(blocks) => [0..=fold, fold + 1..=fold + 1]
                .map(|span| whole(rows.clone().filter(|&row| span.contains(&blocks[row])).collect())),
            Plan::Given(splits) => splits[fold].clone().map(whole),
        }
    }

    /// The same in the rows of the dataset, whose own weights are `counts`.
    pub fn fold(&self, fold: usize, counts: &[f64]) -> Fold {
        let [train, tested] = self.parts(fold).map(|Part { rows, portions }| {
            let portion = |place: usize| portions.as_ref().map_or(1.0, |portions| portions[place]);
            Vec::from_iter(
                rows.iter().map(|&row| self.kept[row]).enumerate().map(|(n, row)| (row, portion(n) * counts[row])),
            )
        });
        let mut weights = vec![0.0; counts.len()];
        train.into_iter().for_each(|(row, weight)| weights[row] += weight);
        Fold { weights, tested }
    }

    /// Runs a job for each fold, in parallel.
    pub fn map<R: Send>(&self, job: &(dyn Fn(usize) -> Result<R> + Sync)) -> Result<Vec<R>> {
        parallel::try_map(self.shares.len(), &|fold| {
            job(fold).map_err(|error| error.within(format_args!("fold {fold}")))
        })
    }
}

/// Each row, with the homes of its units.
fn by_row<'a>(mut homes: &'a [usize], owners: &'a [usize]) -> impl Iterator<Item = (usize, &'a [usize])> {
    owners.chunk_by(|a, b| a == b).map(move |run| (run[0], homes.split_off(..run.len()).unwrap_or_default()))
}

/// The weight that each fold tests, in one pass however many folds there are. A home of `count` is never tested.
fn dealt_weights(data: &Observations<'_>, homes: &[usize], owners: &[usize], count: usize) -> Result<Vec<f64>> {
    let (mut weights, mut ranges) = (vec![0.0; count + 1], vec![(usize::MAX, 0); data.classes()]);
    for (row, homes) in by_row(homes, owners) {
        for &home in homes {
            weights[home] += data.weight(row) / homes.len() as f64;
            classes(data, row).for_each(|class| ranges[class] = (home.min(ranges[class].0), home.max(ranges[class].1)));
        }
    }
    weights.pop();
    // A class is missing from a training part if one fold tests all its rows.
    let lost = ranges.iter().position(|&(first, last)| first == last && first < count);
    lost.map_or(Ok(weights), |class| Err(untrained(data, ranges[class].0, class)))
}

/// A row's class, or both for a soft target between them.
fn classes(data: &Observations<'_>, row: usize) -> std::ops::RangeInclusive<usize> {
    match &data.targets {
        Targets::Classes(classes) => usize::from(classes[row])..=usize::from(classes[row]),
        Targets::Soft(targets) => targets[row].floor() as usize..=targets[row].ceil() as usize,
    }
}

fn untrained(data: &Observations<'_>, fold: usize, class: usize) -> Error {
    data.names.untrained(class).within(format_args!("fold {fold}"))
}
