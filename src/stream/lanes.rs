//! Several fits in lockstep, so that they share each pass and each round.
//!
//! Each runs its optimizer on a thread of its own, as if it were alone. The caller's thread works out the sums, once all
//! are waiting for one. What is summed when thus depends on no timing, and is the same on every worker.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, ScopedJoinHandle};

use super::pass::{self, Job};
use super::workers::Workers;
use crate::base::{Result, fail};
use crate::kernel::parallel;

/// Each lane has its own coefficients and working set, so no more than this many run at once.
pub(super) const MOST_LANES: usize = 16;

/// A fit's line to the thread that makes the passes.
pub(super) struct Lane(Mutex<(Sender<Job<'static>>, Receiver<Vec<f64>>)>);

impl Lane {
    pub fn sum(&self, job: Job<'_>) -> Result<Vec<f64>> {
        let (jobs, sums) = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: only the lifetime changes. This call returns only once the sum has come or its sender is gone, and
        // `side_by_side` uses no job after either.
        _ = jobs.send(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        sums.recv().map_err(|_| fail!(Stopped, "another fit of the same job has failed"))
    }
}

/// The other end of a lane.
struct Running<'s, R> {
    index: usize,
    thread: ScopedJoinHandle<'s, Result<R>>,
    jobs: Receiver<Job<'static>>,
    sums: Sender<Vec<f64>>,
    waiting: Option<Job<'static>>,
}

type Fit<'f, R> = &'f (dyn Fn(usize, &Lane) -> Result<R> + Sync);

/// The results of `count` fits, or the first error to occur.
pub(super) fn in_lanes<R: Send>(count: usize, workers: Option<&Workers<'_>>, fit: Fit<'_, R>) -> Result<Vec<R>> {
    let mut results = Vec::new();
    for indices in Vec::from_iter(0..count).chunks(MOST_LANES) {
        results.extend(side_by_side(indices, workers, fit)?);
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

fn side_by_side<R: Send>(indices: &[usize], workers: Option<&Workers<'_>>, fit: Fit<'_, R>) -> Result<Vec<(usize, R)>> {
    std::thread::scope(|scope| {
        let (mut lanes, mut results) = (Vec::new(), Vec::new());
        for &index in indices {
            let ((asking, jobs), (sums, answers)) = (channel(), channel());
            let run = move || parallel::alone(|| fit(index, &Lane(Mutex::new((asking, answers)))));
            lanes.push(Running { index, thread: Builder::new().spawn_scoped(scope, run)?, jobs, sums, waiting: None });
        }
        loop {
            lanes.iter_mut().for_each(|lane| lane.waiting = lane.waiting.or_else(|| lane.jobs.recv().ok()));
            for Running { index, thread, .. } in lanes.extract_if(.., |lane| lane.waiting.is_none()) {
                results.push((index, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?));
            }
            // Sums over copies go first, so that a pass over the shards serves all.
            let Some(on_copies) = lanes.iter().filter_map(|lane| lane.waiting).map(|job| job.source.is_copy()).max()
            else {
                return Ok(results);
            };
            let due = lanes
                .iter_mut()
                .filter_map(|lane| Some((lane.waiting.take_if(|job| job.source.is_copy() == on_copies)?, &lane.sums)));
            let (jobs, senders): (Vec<_>, Vec<_>) = due.unzip();
            senders.into_iter().zip(pass::run(&jobs, workers)?).for_each(|(sender, sum)| _ = sender.send(sum));
        }
    })
}
