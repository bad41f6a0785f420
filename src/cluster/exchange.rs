//! Sums over a binary tree of workers, on timely dataflow's channels.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use timely::communication::{Allocator, Bytesable, Pull, Push};

use super::link::{End, Fate};
use crate::base::{Error, Result, fail};
use crate::kernel::vector;
use crate::stream::out_of_step;

/// A vector from a worker, or without one, a sign of life.
struct Packet {
    from: usize,
    values: Option<Vec<f64>>,
}

impl Bytesable for Packet {
    fn from_bytes(bytes: timely::bytes::arc::Bytes) -> Self {
        let mut words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let head = words.next().unwrap_or(0);
        Self { from: (head / 2) as usize, values: (head % 2 == 1).then(|| words.map(f64::from_bits).collect()) }
    }

    fn length_in_bytes(&self) -> usize {
        8 + 8 * self.values.as_ref().map_or(0, Vec::len)
    }

    fn into_bytes<W: std::io::Write>(&self, writer: &mut W) {
        let head = 2 * self.from as u64 + u64::from(self.values.is_some());
        // timely hands over a buffer of the stated length, so this cannot fail.
        [head]
            .into_iter()
            .chain(self.values.iter().flatten().map(|value| value.to_bits()))
            .for_each(|word| _ = writer.write_all(&word.to_le_bytes()));
    }
}

pub(super) struct Exchange {
    senders: Vec<Box<dyn Push<Packet>>>,
    receiver: Box<dyn Pull<Packet>>,
    allocator: Allocator,
    fates: Vec<Fate>,
    inboxes: Vec<VecDeque<Vec<f64>>>,
    next_signal: Instant,
}

/// The error for the first worker that was lost.
pub(super) fn lost(fates: &[Fate]) -> Option<Error> {
    let worker = fates.iter().position(|fate| fate.get() == Some(&End::Lost))?;
    Some(fail!(
        Io,
        "worker {worker} was lost: it was killed, or its network failed. Restart all workers, from a checkpoint if there is one"
    ))
}

fn left(worker: usize) -> Error {
    fail!(Io, "worker {worker} left before the fit was over: see the other workers' errors")
}

impl Exchange {
    pub fn new(mut allocator: Allocator, fates: Vec<Fate>) -> Self {
        let ((senders, receiver), inboxes) = (allocator.allocate(0), vec![VecDeque::new(); fates.len()]);
        Self { senders, receiver, allocator, fates, inboxes, next_signal: Instant::now() }
    }

    /// Answers requests until they end or another worker has gone. Returning tells the others that this one has.
    pub fn serve(mut self, requests: &Receiver<Vec<f64>>, replies: &Sender<Result<Vec<f64>>>) -> Result<()> {
        loop {
            self.poll();
            match requests.recv_timeout(Duration::from_millis(100)) {
                Ok(values) => _ = replies.send(Ok(self.sum(values)?)),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    self.fates.iter().position(|fate| fate.get().is_some()).map_or(Ok(()), |gone| Err(left(gone)))?;
                }
            }
        }
    }

    /// Adds up a binary tree and passes the total back down, so all get the same bits.
    fn sum(&mut self, mut values: Vec<f64>) -> Result<Vec<f64>> {
        let (own, length) = (self.allocator.index(), values.len());
        let children = 2 * own + 1..self.fates.len().min(2 * own + 3);
        for child in children.clone() {
            values = vector::added(values, self.receive(child, length)?);
        }
        if own > 0 {
            self.send((own - 1) / 2, Some(values));
            values = self.receive((own - 1) / 2, length)?;
        }
        children.for_each(|child| self.send(child, Some(values.clone())));
        Ok(values)
    }

    fn send(&mut self, to: usize, values: Option<Vec<f64>>) {
        self.senders[to].send(Packet { from: self.allocator.index(), values });
        self.senders[to].done();
        self.allocator.release();
    }

    fn poll(&mut self) {
        if Instant::now() >= self.next_signal {
            self.next_signal = Instant::now() + Duration::from_secs(1);
            (0..self.fates.len()).for_each(|other| self.send(other, None));
        }
        self.allocator.receive();
        self.allocator.events().borrow_mut().clear();
        while let Some(Packet { from, values }) = self.receiver.recv() {
            self.inboxes.get_mut(from).into_iter().zip(values).for_each(|(inbox, values)| inbox.push_back(values));
        }
    }

    fn receive(&mut self, from: usize, length: usize) -> Result<Vec<f64>> {
        loop {
            // The fate is read first: whatever came before the end of a stream is then sure to have been delivered.
            let gone = self.fates[from].get().is_some();
            self.poll();
            match self.inboxes[from].pop_front() {
                Some(values) if values.len() == length => return Ok(values),
                Some(_) => return Err(out_of_step()),
                None if gone => return Err(left(from)),
                None => lost(&self.fates).map_or(Ok(()), Err)?,
            }
            self.allocator.await_events(Some(Duration::from_millis(50)));
        }
    }
}
