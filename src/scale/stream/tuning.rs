//! Cross-validation on streamed rows, whose folds share each pass.

use std::sync::{Mutex, OnceLock, PoisonError};

use nalgebra::DVector;

use super::paths::{Walked, path_along, walk_together};
use super::streamed::Streamed;
use crate::inputs::Observations;
use crate::kernel::Real;
use crate::learners::Settings;
use crate::models::Linear;
use crate::outcomes::{Result, StopFlag, ensure};
use crate::solver::{Risk, RowSum, Shard};
use crate::tuning::{
    Criterion, FoldAssigner, Folds, Grid, PathEnd, Points, Tuned, for_folds, until_settled, walk,
};

/// The models of a fold that are kept, and then tested in one pass.
const TESTED_TOGETHER: usize = 16;

pub(super) fn tune<T: Real, F>(
    settings: &Settings,
    risk: &Streamed<'_>,
    grid: &Grid,
    folds: &Folds,
    criterion: Criterion,
) -> Result<Tuned<Linear<T, F>>> {
    ensure!(
        criterion != Criterion::OneMinusAuc,
        Unsupported,
        "an AUC ranks all the tested rows, so it needs them in memory: use `Criterion::Loss` or `Criterion::ErrorRate`"
    );
    let (totals, earlier) = count_classes(&risk.unbalanced())?;
    let assigner = folds.assigner(totals, risk.weights, &|term| {
        risk.unbalanced().sum(&|shard| term(&shard.data))
    })?;
    let settings = Settings {
        checkpoint: None,
        ..settings.clone()
    };

    let weights = vec![OnceLock::new(); assigner.folds];
    let walk_fold = |fold: usize, settings: &Settings, risk: &Streamed<'_>, points: &Points| {
        let rows = |is_test: bool, index: usize, data: &Observations<'_>| {
            let homes = assigner.homes(data, &earlier[index]);
            Vec::from_iter((0..homes.len()).filter(|&row| (homes[row] == fold) == is_test))
        };
        let [trained, tested] = [false, true]
            .map(|is_test| move |index: usize, data: &Observations<'_>| rows(is_test, index, data));
        let scored = risk.of_rows(&trained, true).and_then(|train| {
            let test = risk.of_rows(&tested, false)?;
            // As in memory, a fold counts by the weight that it tests before any balancing.
            weights[fold].get_or_init(|| {
                (risk.info.observations - train.info.observations).max(f64::MIN_POSITIVE)
            });
            score(settings, [&train, &test], points, criterion)
        });
        scored.map_err(|error| error.within(format_args!("fold {fold}")))
    };
    until_settled(grid.lay_out(&settings, risk)?, |points| {
        let path = path_along(&settings, risk, points)?;
        check_complete(path.end())?;
        let points = points.for_folds(path.models().len());
        let walked = walk_together(
            &for_folds(&settings),
            risk,
            &points,
            assigner.folds,
            &walk_fold,
        )?;
        let by_fold = walked
            .into_iter()
            .map(|(values, end)| check_complete(end).map(|()| values))
            .collect::<Result<Vec<_>>>()?;
        let weights = Vec::from_iter(weights.iter().filter_map(OnceLock::get));
        let total: f64 = weights.iter().copied().sum();
        Ok(Tuned::of_folds(
            path,
            &by_fold,
            &Vec::from_iter(weights.iter().map(|&weight| weight / total)),
        ))
    })
}

fn check_complete(end: PathEnd) -> Result<()> {
    if end == PathEnd::Stopped {
        Err(StopFlag::error())
    } else {
        Ok(())
    }
}

/// The rows of each class: in all, and before each of this worker's shards.
fn count_classes(risk: &Streamed<'_>) -> Result<(Vec<usize>, Vec<Vec<usize>>)> {
    let (worker, workers) = risk.workers.map_or((0, 1), |workers| {
        (workers.group.worker(), workers.group.workers())
    });
    let (classes, by_shard) = (
        risk.info.names.classes.len(),
        vec![OnceLock::new(); risk.shard_count()],
    );
    let count = |index: usize, shard: &Shard<'_>| {
        let own = by_shard[index].get_or_init(|| FoldAssigner::count(&shard.data));
        let mut all = vec![0.0; workers * classes];
        all[worker * classes..]
            .iter_mut()
            .zip(own)
            .for_each(|(to, &count)| *to = count as f64);
        Ok(all)
    };
    let by_worker = risk.sum_indexed(&count, &|| workers * classes)?;
    let before = |worker: usize| {
        Vec::from_iter((0..classes).map(|class| {
            by_worker[..worker * classes]
                .iter()
                .skip(class)
                .step_by(classes)
                .sum::<f64>() as usize
        }))
    };
    let mut so_far = before(worker);
    let earlier = |counts: OnceLock<Vec<usize>>| {
        let earlier = so_far.clone();
        so_far
            .iter_mut()
            .zip(counts.into_inner().unwrap_or_default())
            .for_each(|(sum, count)| *sum += count);
        earlier
    };
    Ok((before(workers), by_shard.into_iter().map(earlier).collect()))
}

/// The criterion of each penalty.
fn score(
    settings: &Settings,
    [train, test]: [&dyn Risk; 2],
    points: &Points,
    criterion: Criterion,
) -> Result<Walked<f64>> {
    let measure = |models: Vec<DVector<f64>>| {
        let of_model = |shard: &Shard<'_>, w: &DVector<f64>| {
            criterion
                .measure(shard, &shard.scores(w.as_slice()))
                .unwrap_or(f64::NAN)
        };
        test.summed()?
            .sum(&|shard| models.iter().map(|w| of_model(shard, w)).collect())
    };
    let waiting = Mutex::new(Vec::new());
    let (values, end) = walk(settings, train, points, None, &|fitting, _| {
        let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.push(fitting.w.clone());
        if waiting.len() < TESTED_TOGETHER {
            Ok(Vec::new())
        } else {
            measure(std::mem::take(&mut waiting))
        }
    })?;
    let last = measure(waiting.into_inner().unwrap_or_else(PoisonError::into_inner))?;
    Ok(([values.concat(), last].concat(), end))
}
