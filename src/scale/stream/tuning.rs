//! Cross-validation on streamed rows, whose folds share each pass.

use std::sync::{Mutex, OnceLock, PoisonError};

use nalgebra::DVector;

use super::source::Stream;
use super::streamed::Streamed;
use crate::inputs::Observations;
use crate::learners::{Posed, Source};
use crate::outcomes::{Result, StopFlag, ensure};
use crate::solver::{RowSum, Shard};
use crate::tuning::{
    Criterion, FoldAssigner, FoldJob, Folds, Grid, HeldOut, PathEnd, Tuned, Walk, Walked,
};

/// The models of a fold that are kept, and then tested in one pass.
const TESTED_TOGETHER: usize = 16;

impl<'a, M: 'a> Posed<'a, Stream<'a>, M> {
    pub fn tune(&self, grid: &Grid, folds: &Folds, criterion: Criterion) -> Result<Tuned<M>> {
        let validation = match CrossValidation::new(&self.source, folds, criterion) {
            Ok(validation) => validation,
            Err(error) => return self.source.agreed(Err(error), |_| &[]),
        };
        self.models(self.tune_with(grid, criterion, &|job| validation.measure(job))?)
    }
}

struct CrossValidation<'a> {
    stream: &'a Stream<'a>,
    assigner: FoldAssigner,
    /// For each of this worker's shards, the rows of each class that come before it.
    earlier: Vec<Vec<usize>>,
    criterion: Criterion,
}

impl<'a> CrossValidation<'a> {
    fn new(stream: &'a Stream<'a>, folds: &Folds, criterion: Criterion) -> Result<Self> {
        ensure!(
            criterion != Criterion::OneMinusAuc,
            Unsupported,
            "an AUC ranks all the tested rows, so it needs them in memory: use `Criterion::Loss` or `Criterion::ErrorRate`"
        );
        ensure!(
            criterion == Criterion::Loss || stream.family.problems() == 1,
            Unsupported,
            "a strategy's members are tested one by one in a stream, so its error rate needs the rows in memory: use `Criterion::Loss`"
        );
        let rows = stream.rows.unbalanced();
        let (totals, earlier) = count_classes(&rows)?;
        let assigner = folds.assigner(totals, rows.weights, &|term| {
            rows.sum(&|shard| term(&shard.data))
        })?;
        Ok(Self {
            stream,
            assigner,
            earlier,
            criterion,
        })
    }

    fn measure(&self, job: &FoldJob<'_>) -> Result<Vec<HeldOut>> {
        let starts = Vec::from_iter((0..self.assigner.folds).map(job.starts));
        let problems = self.stream.family.problems();
        let fits = self.assigner.folds * problems;
        let weights = vec![OnceLock::new(); fits];
        let walks = self.stream.walk_together(
            job.settings,
            job.points,
            fits,
            &|fit, settings, rows, points| {
                let fold = fit / problems;
                let walked = self
                    .stream
                    .with_problem(fit % problems, settings, rows, |risk| {
                        let start = starts[fold].get(fit % problems).and_then(Option::as_ref);
                        let walk = Walk {
                            start,
                            ..Walk::new(0, settings, risk, points)
                        };
                        let (walked, weight) = self.measure_fold(fold, risk, walk)?;
                        weights[fit].get_or_init(|| weight);
                        Ok(walked)
                    });
                walked.map_err(|error| error.within(format_args!("fold {fold}")))
            },
        )?;
        if walks.iter().any(|walk| walk.end == PathEnd::Stopped) {
            return Err(StopFlag::error());
        }
        let held_out = |(walk, weight): (Walked<f64>, OnceLock<f64>)| HeldOut {
            values: walk.results,
            weight: weight.into_inner().unwrap_or_default(),
            resumes: vec![walk.resume],
        };
        let mut members = walks.into_iter().zip(weights).map(held_out).map(Some);
        let of_next_fold = |_| HeldOut::pooled(members.by_ref().take(problems).collect());
        Ok((0..self.assigner.folds).map(of_next_fold).collect())
    }

    /// The criterion of each penalty, and the weight that is tested before any balancing.
    fn measure_fold(
        &self,
        fold: usize,
        risk: &Streamed<'_>,
        walk: Walk<'_>,
    ) -> Result<(Walked<f64>, f64)> {
        let rows = |is_test: bool, shard: usize, data: &Observations<'_>| {
            let homes = self.assigner.homes(data, &self.earlier[shard]);
            Vec::from_iter((0..homes.len()).filter(|&row| (homes[row] == fold) == is_test))
        };
        let trained = |shard: usize, data: &Observations<'_>| rows(false, shard, data);
        let tested = |shard: usize, data: &Observations<'_>| rows(true, shard, data);
        let train = risk.of_rows(&trained, true)?;
        let test = risk.of_rows(&tested, false)?;

        let waiting = Mutex::new(Vec::new());
        let walked = Walk {
            risk: &train,
            ..walk
        }
        .map(&|fitting, _| {
            let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.push(fitting.w.clone());
            if waiting.len() < TESTED_TOGETHER {
                return Ok(Vec::new());
            }
            self.test(&test, &std::mem::take(&mut *waiting))
        })?;
        let mut results = walked.results.concat();
        results.extend(self.test(
            &test,
            &waiting.into_inner().unwrap_or_else(PoisonError::into_inner),
        )?);

        let weight = (risk.info.observations - train.info.observations).max(f64::MIN_POSITIVE);
        Ok((
            Walked {
                results,
                end: walked.end,
                resume: walked.resume,
            },
            weight,
        ))
    }

    /// The criterion of each of some models, in one pass.
    fn test(&self, rows: &Streamed<'_>, models: &[DVector<f64>]) -> Result<Vec<f64>> {
        let of_model = |shard: &Shard<'_>, w: &DVector<f64>| {
            let scores = shard.scores(w.as_slice());
            self.criterion.measure(shard, &scores).unwrap_or(f64::NAN)
        };
        rows.sum(&|shard| models.iter().map(|w| of_model(shard, w)).collect())
    }
}

/// The rows of each class: in all, and before each of this worker's shards.
fn count_classes(rows: &Streamed<'_>) -> Result<(Vec<usize>, Vec<Vec<usize>>)> {
    let (worker, workers) = match rows.workers {
        Some(workers) => (workers.group.worker(), workers.group.workers()),
        None => (0, 1),
    };
    let classes = rows.info.names.classes.len();
    let by_shard = vec![OnceLock::new(); rows.shard_count()];
    let count = |index: usize, shard: &Shard<'_>| {
        let own = by_shard[index].get_or_init(|| FoldAssigner::count(&shard.data));
        let mut all = vec![0.0; workers * classes];
        for (class, &count) in own.iter().enumerate() {
            all[worker * classes + class] = count as f64;
        }
        Ok(all)
    };
    let by_worker = rows.sum_indexed(&count, &|| workers * classes)?;
    let before_worker = |worker: usize| {
        let of_class = |class: usize| {
            (0..worker)
                .map(|other| by_worker[other * classes + class] as usize)
                .sum()
        };
        Vec::from_iter((0..classes).map(of_class))
    };

    let mut so_far: Vec<usize> = before_worker(worker);
    let mut earlier = Vec::new();
    for counts in by_shard {
        earlier.push(so_far.clone());
        for (sum, count) in so_far
            .iter_mut()
            .zip(counts.into_inner().unwrap_or_default())
        {
            *sum += count;
        }
    }
    Ok((before_worker(workers), earlier))
}
