//! One reading of the shards, and one round among the workers, for any number of sums.

use std::ops::Range;

use super::loader::Loader;
use super::workers::Workers;
use crate::inputs::Observations;
use crate::kernel::{Lane, Request, in_lockstep, parallel, vector};
use crate::outcomes::Result;

/// The stretches of shards that threads can work on at once.
pub(crate) const STRETCHES: usize = 16;

/// Each lane has its own coefficients and working set, so no more than this many run at once.
pub(super) const MOST_LANES: usize = 16;

/// A sum that is wanted.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub source: &'a dyn Loader,
    /// Of a shard's index and rows. An empty result counts as zeros.
    pub term: &'a (dyn Fn(usize, Observations<'_>) -> Result<Vec<f64>> + Sync),
    /// Of the sum, for a worker that has no rows or has failed, and so has to send zeros.
    pub length: &'a (dyn Fn() -> usize + Sync),
}

pub(super) struct Sum;

impl Request for Sum {
    type Of<'a> = Job<'a>;

    fn shorten<'a>(job: Job<'static>) -> Job<'a> {
        job
    }
}

/// Runs several fits, each as if it were alone, so that they share each pass and each round.
pub(super) fn in_lanes<R: Send>(
    count: usize,
    workers: Option<&Workers<'_>>,
    fit: &(dyn Fn(usize, &Lane<Sum>) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    let mut results = Vec::new();
    for first in (0..count).step_by(MOST_LANES) {
        let fit = |index: usize, lane: &Lane<Sum>| fit(first + index, lane);
        // The quick sums go first, so that a pass over the shards serves all.
        results.extend(in_lockstep(
            MOST_LANES.min(count - first),
            fit,
            |job| job.source.is_own(),
            |jobs| run(jobs, workers),
        )?);
    }
    Ok(results)
}

/// Each job's sum. They are all on the user's shards, which are then loaded once, or each on a source of its own.
pub(super) fn run(jobs: &[Job<'_>], workers: Option<&Workers<'_>>) -> Result<Vec<Vec<f64>>> {
    let local = if jobs[0].source.is_own() {
        parallel::try_map(jobs.len(), &|job| {
            Ok(over_shards(&jobs[job..=job])?.remove(0))
        })
    } else {
        over_shards(jobs)
    };
    let known = |job: usize| {
        local
            .as_ref()
            .ok()
            .map(|sums| sums[job].len())
            .filter(|&length| length > 0)
    };
    let lengths =
        Vec::from_iter((0..jobs.len()).map(|job| known(job).unwrap_or_else(jobs[job].length)));
    let local = local.map(|mut sums| {
        for (sum, &length) in sums.iter_mut().zip(&lengths) {
            sum.resize(length, 0.0);
        }
        sums
    });
    let Some(workers) = workers else { return local };
    let mut all = workers
        .sum(local.map(|sums| sums.concat()), lengths.iter().sum())?
        .into_iter();
    Ok(lengths
        .iter()
        .map(|&length| all.by_ref().take(length).collect())
        .collect())
}

fn over_shards(jobs: &[Job<'_>]) -> Result<Vec<Vec<f64>>> {
    let source = jobs[0].source;
    let sizes = source.sizes();
    let stretch = |indices: Range<usize>| {
        let mut sums = vec![Vec::new(); jobs.len()];
        for index in indices.filter(|&index| sizes[index] > 0) {
            source.load(index, &mut |data| {
                let terms =
                    parallel::try_map(jobs.len(), &|job| (jobs[job].term)(index, data.clone()))?;
                add(&mut sums, terms);
                Ok(())
            })?;
        }
        Ok(sums)
    };
    // A thread that shared a shard's work would load another while it waits. So it does only if the stretches are too few.
    let are_enough = sizes.len().min(STRETCHES) >= 2 * parallel::threads();
    let stretch = |indices| {
        if are_enough {
            parallel::alone(|| stretch(indices))
        } else {
            stretch(indices)
        }
    };
    parallel::reduce(0..sizes.len(), STRETCHES, &stretch, |left, right| {
        let mut left = left?;
        add(&mut left, right?);
        Ok(left)
    })
}

/// Adds each job's term to its sum.
fn add(sums: &mut [Vec<f64>], terms: Vec<Vec<f64>>) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        if sum.is_empty() {
            *sum = term;
        } else if !term.is_empty() {
            vector::axpy(1.0, &term, sum);
        }
    }
}
