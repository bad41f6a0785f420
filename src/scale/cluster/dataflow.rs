//! A sum as a timely dataflow. Each worker adds up one piece of all vectors, and broadcasts its total.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Inspect, Operator};
use timely::dataflow::{InputHandleVec, StreamVec};
use timely::worker::Worker;

use super::Engine;
use crate::kernel::vector;
use crate::outcomes::{Error, Result, fail};
use crate::scale::stream::out_of_step;

/// How long a worker waits for the engine before it looks around.
pub(super) const GLANCE: Duration = Duration::from_millis(50);

/// The workers that it goes to and comes from, the length of the whole vector, and the values.
type Piece = (usize, usize, usize, Vec<f64>);

/// If there is none, the worker that gave nothing, unless it is the lengths that differ.
type Total = Result<Vec<f64>, Option<usize>>;

/// The dataflow, in which each sum is an epoch.
pub(super) struct Sums {
    worker: Worker,
    input: InputHandleVec<u64, Piece>,
    /// By the worker that added it up.
    totals: Rc<RefCell<BTreeMap<usize, Total>>>,
}

impl Sums {
    pub fn new(worker: &mut Worker) -> Self {
        let (mut input, totals) = (
            InputHandleVec::new(),
            Rc::<RefCell<BTreeMap<_, _>>>::default(),
        );
        let inbox = totals.clone();
        worker.dataflow_named("logitron", |scope| {
            add_up(input.to_stream(scope))
                .broadcast()
                .inspect(move |total| inbox.borrow_mut().extend([total.clone()]));
        });
        Self {
            worker: worker.clone(),
            input,
            totals,
        }
    }

    /// `gone` lists the workers from which all that they will ever send has come.
    pub fn sum(
        &mut self,
        values: &mut [f64],
        mut gone: impl FnMut() -> Result<Vec<usize>>,
    ) -> Result<()> {
        let (own, peers, length) = (self.worker.index(), self.worker.peers(), values.len());
        let piece = |to: usize| values[to * length / peers..(to + 1) * length / peers].to_vec();
        (0..peers).for_each(|to| self.input.send((to, own, length, piece(to))));
        self.input.advance_to(self.input.time() + 1);
        while self.totals.borrow().len() < peers {
            let gone = gone()?;
            self.worker.step_or_park(Some(GLANCE));
            let awaited = gone
                .into_iter()
                .find(|worker| !self.totals.borrow().contains_key(worker));
            awaited.map_or(Ok(()), |worker| Err(left(worker)))?;
        }
        let pieces: Result<Vec<_>, _> = self.totals.take().into_values().collect();
        pieces
            .map(|all| values.copy_from_slice(&all.concat()))
            .map_err(|absent| absent.map_or_else(out_of_step, left))
    }
}

/// Waits until the frontier has passed an epoch, and then adds its pieces in the workers' order, for the same bits each time.
fn add_up(pieces: StreamVec<'_, u64, Piece>) -> StreamVec<'_, u64, (usize, Total)> {
    let (own, peers) = (pieces.scope().index(), pieces.scope().peers());
    let (mut held, mut epoch) = (BTreeMap::new(), None);
    let by_receiver = Exchange::new(|piece: &Piece| piece.0 as u64);
    pieces.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
        by_receiver,
        "AddUp",
        move |_, _| {
            move |(input, frontier), output| {
                input.for_each(|time, pieces| {
                    held.extend(
                        pieces
                            .drain(..)
                            .map(|(_, from, length, values)| (from, (length, values))),
                    );
                    epoch = time.retain_least(0);
                });
                let Some(epoch) = epoch.take_if(|epoch| !frontier.less_equal(epoch.time())) else {
                    return;
                };
                let absent = (0..peers).find(|worker| !held.contains_key(worker));
                let (lengths, pieces): (Vec<_>, Vec<_>) =
                    std::mem::take(&mut held).into_values().unzip();
                let agree = absent.is_none() && lengths.iter().all(|&length| length == lengths[0]);
                let total = pieces.into_iter().filter(|_| agree).reduce(vector::added);
                output.session(&epoch).give((own, total.ok_or(absent)));
            }
        },
    )
}

pub(super) fn left(worker: usize) -> Error {
    fail!(
        Io,
        "worker {worker} left before the fit was over: see the other workers' errors"
    )
}

impl Engine<'_> {
    /// Your own timely workers. It adds a dataflow, so every worker calls it at the same point of its program.
    ///
    /// Your other dataflows run while a fit waits for a sum. A lost process ends the computation, as timely has it.
    ///
    /// ```
    /// use logitron::{Dataset, Engine, LogisticRegression, timely};
    ///
    /// let workers = timely::execute(timely::Config::process(3), |worker| {
    ///     let (x, y) = ([[worker.index() as f64]; 3], [true, false, worker.index() > 0]);
    ///     LogisticRegression::new().fit_across(&Dataset::new(&x, &y), &Engine::timely(worker))
    /// });
    /// assert!(workers.unwrap().join().remove(0).unwrap()?.coefficients()[0] > 0.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn timely(worker: &mut Worker) -> Self {
        let sums = RefCell::new(Sums::new(worker));
        let sum = move |values: &mut [f64]| sums.borrow_mut().sum(values, || Ok(Vec::new()));
        Self::new(worker.index(), worker.peers(), Box::new(sum))
    }
}
