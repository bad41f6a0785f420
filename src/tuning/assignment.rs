//! Which rows each fold trains on, and which it tests.

use std::sync::Arc;

use super::cases::{Cases, share_of_row};
use crate::inputs::{Observations, Targets};
use crate::kernel::parallel;
use crate::outcomes::{Error, Result, ensure};

pub(super) enum FoldPlan {
    /// A fold tests the cases whose home it is, and trains on all others.
    Dealt {
        homes: Vec<usize>,
        cases: Cases,
    },
    /// Each row's block of time. Fold `f` tests block `f + 1`, and trains on those before it.
    Forward(Vec<usize>),
    Given(Vec<[Vec<usize>; 2]>),
}

/// Some of the observations.
pub(super) struct Subset {
    pub rows: Vec<usize>,
    /// The shares of its failures and of its successes that each brings, if not all. They differ only for rows of trials.
    pub portions: Option<Vec<[f64; 2]>>,
}

impl Subset {
    /// Each row with its portions.
    fn iter(&self) -> impl Iterator<Item = (usize, [f64; 2])> {
        let portions = |place: usize| {
            self.portions
                .as_ref()
                .map_or([1.0; 2], |portions| portions[place])
        };
        self.rows
            .iter()
            .enumerate()
            .map(move |(place, &row)| (row, portions(place)))
    }

    pub fn of<'a>(&self, data: &Observations<'a>) -> Observations<'a> {
        if self.portions.is_none() {
            return data.subset(&self.rows);
        }
        let mut part = data.select(&self.rows);
        if let Targets::Soft(targets) = &data.targets {
            let successes = if data.names.is_reversed { 0 } else { 1 };
            let target = |(row, portions): (usize, [f64; 2])| {
                (targets[row] * portions[successes] / share_of_row(data, row, portions)).min(1.0)
            };
            part.targets = Targets::Soft(Arc::new(self.iter().map(target).collect()));
        }
        part.weighted(
            self.iter()
                .map(|(row, portions)| data.weight(row) * share_of_row(data, row, portions))
                .collect(),
        )
    }
}

/// One split, in a dataset's own rows.
#[cfg_attr(not(feature = "frames"), allow(dead_code))]
pub(crate) struct Fold {
    /// The weight that each row has in training.
    pub weights: Vec<f64>,
    /// Where trials are shared out, what multiplies that weight for a row's failures and for its successes.
    pub tilts: Option<Vec<[f64; 2]>>,
    /// The rows that are tested, each with the weight of its failures and that of its successes.
    pub tested: Vec<(usize, [f64; 2])>,
}

pub(super) struct Assignment {
    plan: FoldPlan,
    /// The dataset's row for each observation: those of positive weight.
    pub kept: Vec<usize>,
    /// Each fold's share of the tested weight.
    pub shares: Vec<f64>,
}

impl Assignment {
    /// Fails if one of the `count` folds has nothing to test, or lacks a class to train on.
    pub fn new(
        plan: FoldPlan,
        count: usize,
        data: &Observations<'_>,
        kept: Vec<usize>,
    ) -> Result<Self> {
        let mut assignment = Self {
            plan,
            kept,
            shares: vec![0.0; count],
        };
        if let FoldPlan::Dealt { homes, cases } = &assignment.plan {
            assignment.shares = dealt_weights(data, homes, cases, count)?;
        } else {
            for fold in 0..count {
                let [train, test] = assignment.parts(fold);
                let mut is_trained = vec![false; data.classes()];
                for class in train.rows.iter().flat_map(|&row| classes(data, row)) {
                    is_trained[class] = true;
                }
                if let Some(class) = is_trained.iter().position(|is_trained| !is_trained) {
                    return Err(untrained(data, fold, class));
                }
                ensure!(
                    !test.rows.is_empty(),
                    InvalidSetting,
                    "fold {fold} tests no row that has weight: give it some"
                );
                assignment.shares[fold] = test.rows.iter().map(|&row| data.weight(row)).sum();
            }
        }
        let tested = assignment.shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        for weight in &mut assignment.shares {
            *weight /= tested;
        }
        Ok(assignment)
    }

    /// A fold's part for training, and that for testing.
    pub fn parts(&self, fold: usize) -> [Subset; 2] {
        let whole = |rows: Vec<usize>| Subset {
            rows,
            portions: None,
        };
        let rows = 0..self.kept.len();
        match &self.plan {
            FoldPlan::Dealt { homes, .. } if homes.len() == rows.len() => {
                let (train, test) = rows.partition(|&row| homes[row] != fold);
                [train, test].map(whole)
            }
            FoldPlan::Dealt { homes, cases } => [false, true].map(|is_test| {
                let portions = cases.portions(|case| (homes[case] == fold) == is_test);
                let (rows, portions) = portions
                    .filter(|(_, portions)| *portions != [0.0; 2])
                    .unzip();
                Subset {
                    rows,
                    portions: Some(portions),
                }
            }),
            FoldPlan::Forward(blocks) => [0..=fold, fold + 1..=fold + 1].map(|span| {
                whole(
                    rows.clone()
                        .filter(|&row| span.contains(&blocks[row]))
                        .collect(),
                )
            }),
            FoldPlan::Given(splits) => splits[fold].clone().map(whole),
        }
    }

    /// The same in the rows of the dataset, whose own weights are `counts`.
    pub fn fold(&self, fold: usize, data: &Observations<'_>, counts: &[f64]) -> Fold {
        let [train, test] = self.parts(fold);
        let by_outcome = matches!(&self.plan, FoldPlan::Dealt { cases, .. } if cases.by_outcome);
        let mut weights = vec![0.0; counts.len()];
        let mut tilts = by_outcome.then(|| vec![[1.0; 2]; counts.len()]);
        for (observation, portions) in train.iter() {
            let row = self.kept[observation];
            let share = share_of_row(data, observation, portions);
            weights[row] += share * counts[row];
            if let Some(tilts) = &mut tilts {
                tilts[row] = portions.map(|portion| portion / share);
            }
        }
        let tested = test.iter().map(|(observation, portions)| {
            let row = self.kept[observation];
            (row, portions.map(|portion| portion * counts[row]))
        });
        Fold {
            weights,
            tilts,
            tested: tested.collect(),
        }
    }

    /// Runs a job for each fold, in parallel.
    pub fn map<R: Send>(&self, job: &(dyn Fn(usize) -> Result<R> + Sync)) -> Result<Vec<R>> {
        parallel::try_map(self.shares.len(), &|fold| {
            job(fold).map_err(|error| error.within(format_args!("fold {fold}")))
        })
    }
}

/// The weight that each fold tests, in one pass however many folds there are. A home of `count` is never tested.
fn dealt_weights(
    data: &Observations<'_>,
    homes: &[usize],
    cases: &Cases,
    count: usize,
) -> Result<Vec<f64>> {
    let mut weights = vec![0.0; count + 1];
    // The first and the last home of each class.
    let mut firsts = vec![usize::MAX; data.classes()];
    let mut lasts = vec![0; data.classes()];
    let mut next_case = 0;
    for run in cases.rows.chunk_by(|a, b| a == b) {
        let row = run[0];
        for (case, &home) in (next_case..).zip(&homes[next_case..][..run.len()]) {
            weights[home] += data.weight(row) / run.len() as f64;
            let own_classes = if cases.by_outcome {
                cases.classes[case]..=cases.classes[case]
            } else {
                classes(data, row)
            };
            for class in own_classes {
                firsts[class] = firsts[class].min(home);
                lasts[class] = lasts[class].max(home);
            }
        }
        next_case += run.len();
    }
    // A class is missing from a training part if one fold tests all its rows.
    for (class, (first, last)) in firsts.into_iter().zip(lasts).enumerate() {
        if first == last && first < count {
            return Err(untrained(data, first, class));
        }
    }
    weights.truncate(count);
    Ok(weights)
}

/// A row's class, or both for a soft target between them.
fn classes(data: &Observations<'_>, row: usize) -> std::ops::RangeInclusive<usize> {
    match &data.targets {
        Targets::Classes(classes) => usize::from(classes[row])..=usize::from(classes[row]),
        Targets::Soft(targets) => targets[row].floor() as usize..=targets[row].ceil() as usize,
    }
}

fn untrained(data: &Observations<'_>, fold: usize, class: usize) -> Error {
    data.names
        .untrained(class)
        .within(format_args!("fold {fold}"))
}
