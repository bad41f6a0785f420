//! Paths on streamed rows, whose neighbouring penalties share each pass.

use super::pass::{MOST_LANES, in_lanes};
use super::streamed::Streamed;
use crate::kernel::Real;
use crate::learners::Settings;
use crate::models::Linear;
use crate::outcomes::{Result, StopFlag};
use crate::solver::{MemoryBudget, Risk, Route};
use crate::tuning::{Grid, Path, PathEnd, Points, check_size, walk};

/// The most penalties that are fitted side by side. Each starts from one that is this many points away.
const STRIDE: usize = 8;

/// The bytes that their vectors may take together.
const VECTORS_OF_LANES: usize = 100_000_000;

/// What a walk along some points has found, and why it has ended.
pub(super) type Walked<R> = (Vec<R>, PathEnd);

/// Walks some points for the fit of some number.
type Walk<'w, R> =
    &'w (dyn Fn(usize, &Settings, &Streamed<'_>, &Points) -> Result<Walked<R>> + Sync);

pub(super) fn path<T: Real, F>(
    settings: &Settings,
    risk: &Streamed<'_>,
    grid: &Grid,
) -> Result<Path<Linear<T, F>>> {
    path_along(settings, risk, &grid.lay_out(settings, risk)?)
}

pub(super) fn path_along<T: Real, F>(
    settings: &Settings,
    risk: &Streamed<'_>,
    points: &Points,
) -> Result<Path<Linear<T, F>>> {
    check_size(risk, &points.penalties)?;
    let walk: Walk<'_, _> = &|_, settings, risk, points| {
        walk(settings, risk, points, None, &|fitting, report| {
            fitting.scorer(report)
        })
    };
    let (scorers, end) = walk_together(settings, risk, points, 1, walk)?.remove(0);
    Ok(Path::new(&points.penalties, scorers, end))
}

/// Walks the points for each of some `fits`, all side by side. Where lanes are left, each fit deals its points out to several.
pub(super) fn walk_together<R: Send>(
    settings: &Settings,
    risk: &Streamed<'_>,
    points: &Points,
    fits: usize,
    walk: Walk<'_, R>,
) -> Result<Vec<Walked<R>>> {
    let (stride, job) = (
        stride(settings, risk, points).min(MOST_LANES / fits).max(1),
        StopFlag::default(),
    );
    if fits * stride == 1 {
        return Ok(vec![walk(0, &settings.in_job(&job), risk, points)?]);
    }
    let lanes = in_lanes(fits * stride, risk.workers, &|index, lane| {
        // Workers agree to stop in a round. A flag that one lane raised for another would be seen at different times.
        let mut own = settings.in_job(
            &risk
                .workers
                .map_or_else(|| job.clone(), |_| StopFlag::default()),
        );
        own.checkpoint.take_if(|_| index > 0);
        walk(
            index / stride,
            &own,
            &risk.in_lane(lane),
            &points.every(stride, index % stride),
        )
    })?;
    let mut lanes = lanes.into_iter();
    Ok((0..fits)
        .map(|_| interleave(lanes.by_ref().take(stride).collect()))
        .collect())
}

/// How many of a fit's penalties may go side by side.
fn stride(settings: &Settings, risk: &dyn Risk, points: &Points) -> usize {
    // A working set looks ahead by itself, from nearer starts.
    let has_kinks = points.penalties[0].0 > 0.0 || settings.is_bounded();
    let looks_ahead = has_kinks && Route::proximal(Some(risk.shape())) == Route::WorkingSet;
    let has_threads = cfg!(not(target_family = "wasm"));
    if looks_ahead
        || !has_threads
        || points.may_end_early()
        || settings.values.memory_limit.is_some()
    {
        return 1;
    }
    STRIDE
        .min(points.penalties.len())
        .min(VECTORS_OF_LANES / MemoryBudget::vectors(risk.layout().unknowns()))
}

/// The lanes' results in the order of the grid, up to the first at which a lane has ended early.
fn interleave<R>(lanes: Vec<Walked<R>>) -> Walked<R> {
    let mut lanes = Vec::from_iter(
        lanes
            .into_iter()
            .map(|(results, end)| (results.into_iter(), end)),
    );
    let mut all = Vec::new();
    loop {
        for (results, end) in &mut lanes {
            let Some(result) = results.next() else {
                return (all, PathEnd::Complete);
            };
            all.push(result);
            if results.len() == 0 && *end != PathEnd::Complete {
                return (all, *end);
            }
        }
    }
}
