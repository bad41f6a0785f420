//! Paths on streamed rows, whose neighbouring penalties share each pass.

use super::pass::MOST_LANES;
use super::source::Stream;
use super::streamed::Streamed;
use crate::learners::{Settings, Solution};
use crate::outcomes::Result;
use crate::solver::{MemoryBudget, Risk, Route};
use crate::tuning::{PathEnd, PathSource, Points, Walk, Walked, check_size};

/// The most penalties that are fitted side by side. Each starts from one that is this many points away.
const STRIDE: usize = 8;

/// The bytes that their vectors may take together.
const VECTORS_OF_LANES: usize = 100_000_000;

/// Walks some points for the fit of some number, on a lane's rows.
type WalkFit<'w, R> =
    &'w (dyn Fn(usize, &Settings, &Streamed<'_>, &Points) -> Result<Walked<R>> + Sync);

impl PathSource for Stream<'_> {
    fn walk(&self, settings: &Settings, points: &Points) -> Result<Vec<Walked<Solution>>> {
        let problems = self.family.problems();
        check_size(&self.rows, problems, points)?;
        self.walk_together(
            settings,
            points,
            problems,
            &|problem, settings, rows, points| {
                self.with_problem(problem, settings, rows, |risk| {
                    Walk::new(problem, settings, risk, points).solutions()
                })
            },
        )
    }
}

impl Stream<'_> {
    /// Walks the points for each of some `fits`, all side by side. Where lanes are left, each fit deals its points out to several.
    pub(super) fn walk_together<R: Send>(
        &self,
        settings: &Settings,
        points: &Points,
        fits: usize,
        walk: WalkFit<'_, R>,
    ) -> Result<Vec<Walked<R>>> {
        let stride = stride(settings, &self.rows, points)
            .min(MOST_LANES / fits)
            .max(1);
        let lanes = self.in_lanes(fits * stride, settings, &|lane, settings, rows| {
            let first_point = lane % stride;
            let mut own = settings.clone();
            if first_point > 0 {
                own.checkpoint = None;
            }
            walk(
                lane / stride,
                &own,
                rows,
                &points.every(stride, first_point),
            )
        })?;
        let mut lanes = lanes.into_iter();
        let of_next_fit = |_| interleave(lanes.by_ref().take(stride).collect());
        Ok((0..fits).map(of_next_fit).collect())
    }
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
fn interleave<R>(mut lanes: Vec<Walked<R>>) -> Walked<R> {
    if lanes.len() == 1 {
        return lanes.swap_remove(0);
    }
    let mut lanes = Vec::from_iter(
        lanes
            .into_iter()
            .map(|lane| (lane.results.into_iter(), lane.end)),
    );
    let mut results = Vec::new();
    loop {
        for (own, end) in &mut lanes {
            let Some(result) = own.next() else {
                let end = PathEnd::Complete;
                return Walked {
                    results,
                    end,
                    resume: None,
                };
            };
            results.push(result);
            if own.len() == 0 && *end != PathEnd::Complete {
                return Walked {
                    results,
                    end: *end,
                    resume: None,
                };
            }
        }
    }
}
