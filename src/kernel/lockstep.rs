//! Several jobs in lockstep, each on a thread of its own, whose requests the caller's thread serves together.
//!
//! It does so once all are waiting. What is served when thus depends on no timing.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, ScopedJoinHandle};

use super::parallel;
use crate::outcomes::{Result, fail};

/// A kind of request, which may borrow from the job that makes it.
pub(crate) trait Request: 'static {
    type Of<'a>: Copy + Send;

    /// Returns the request as it is, and so shows that a longer borrow can stand for a shorter one.
    fn shorten<'a>(request: Self::Of<'static>) -> Self::Of<'a>;
}

/// A job's line to the thread that serves it.
pub(crate) struct Lane<Q: Request>(Mutex<Line<Q::Of<'static>>>);

type Line<T> = (Sender<T>, Receiver<Vec<f64>>);

impl<Q: Request> Lane<Q> {
    pub fn ask(&self, request: Q::Of<'_>) -> Result<Vec<f64>> {
        let (requests, answers) = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: only the lifetime changes. This call returns only once the answer has come or its sender is gone, and
        // `in_lockstep` uses no request after either. Its `serve` takes any lifetime, and so can keep none.
        _ = requests
            .send(unsafe { std::mem::transmute_copy::<Q::Of<'_>, Q::Of<'static>>(&request) });
        answers
            .recv()
            .map_err(|_| fail!(Stopped, "another fit of the same job has failed"))
    }
}

/// The other end of a lane.
struct Running<'s, Q: Request, R> {
    index: usize,
    thread: ScopedJoinHandle<'s, Result<R>>,
    requests: Receiver<Q::Of<'static>>,
    answers: Sender<Vec<f64>>,
    waiting: Option<Q::Of<'static>>,
}

/// The results of `count` jobs, or the first error to occur. `serve` answers all waiting requests of the highest `urgency`.
pub(crate) fn in_lockstep<Q: Request, R: Send>(
    count: usize,
    job: impl Fn(usize, &Lane<Q>) -> Result<R> + Sync,
    urgency: impl Fn(Q::Of<'_>) -> bool,
    serve: impl Fn(&[Q::Of<'_>]) -> Result<Vec<Vec<f64>>>,
) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let mut lanes = Vec::<Running<'_, Q, R>>::new();
        let mut results = Vec::from_iter((0..count).map(|_| None));
        let job = &job;
        for index in 0..count {
            let (asking, requests) = channel();
            let (answers, answered) = channel();
            let run = move || parallel::alone(|| job(index, &Lane(Mutex::new((asking, answered)))));
            lanes.push(Running {
                index,
                thread: Builder::new().spawn_scoped(scope, run)?,
                requests,
                answers,
                waiting: None,
            });
        }
        loop {
            for lane in lanes.iter_mut() {
                lane.waiting = lane.waiting.or_else(|| lane.requests.recv().ok());
            }
            for Running { index, thread, .. } in lanes.extract_if(.., |lane| lane.waiting.is_none())
            {
                results[index] = Some(
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            let Some(highest) = lanes
                .iter()
                .filter_map(|lane| lane.waiting)
                .map(|request| urgency(Q::shorten(request)))
                .max()
            else {
                return Ok(results.into_iter().flatten().collect());
            };
            let is_due = |request: &mut Q::Of<'static>| urgency(Q::shorten(*request)) == highest;
            let due = lanes.iter_mut().filter_map(|lane| {
                Some((Q::shorten(lane.waiting.take_if(is_due)?), &lane.answers))
            });
            let (requests, senders): (Vec<_>, Vec<_>) = due.unzip();
            for (sender, answer) in senders.into_iter().zip(serve(&requests)?) {
                _ = sender.send(answer);
            }
        }
    })
}
