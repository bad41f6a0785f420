use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Bytesable, Hooks, Pull, Push};

use super::AllReduce;
use super::link::{self, LOST, OPEN};
use crate::base::{Result, ensure, fail};
use crate::kernel::vector;

/// Processes that add up vectors over TCP, on timely dataflow's transport.
///
/// The transport is neither authenticated nor encrypted, so use it on a trusted network only. A worker that is killed
/// makes the others fail at once, and one that falls silent does so after ten seconds. Dropping it waits for the
/// other workers to drop theirs.
///
/// ```no_run
/// use logitron::io::{Spool, TableReader};
/// use logitron::{Cluster, LogisticRegression};
///
/// let worker: usize = std::env::args().nth(1).unwrap().parse().unwrap();
/// let cluster = Cluster::local(worker, 3, 2101)?;
/// let mine = Spool::table(&TableReader::new(), std::fs::File::open(format!("part-{worker}.csv"))?)?;
/// let model = LogisticRegression::new().l2(1e-6).fit_across(&mine, &cluster)?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Debug)]
pub struct Cluster {
    worker: usize,
    workers: usize,
    /// timely's allocator cannot leave its thread, so sums are sent there.
    requests: Mutex<Option<mpsc::Sender<Request>>>,
    thread: Option<JoinHandle<()>>,
    rounds: AtomicU64,
    bytes: AtomicU64,
}

type Request = (Vec<f64>, mpsc::Sender<Result<Vec<f64>>>);

impl Cluster {
    /// Joins workers on this machine, which listen on loopback at `first_port` and the ports after it.
    ///
    /// # Errors
    /// As for [`join`](Self::join), which waits up to a minute.
    pub fn local(worker: usize, workers: usize, first_port: u16) -> Result<Self> {
        let addresses: Vec<SocketAddr> =
            (first_port..=u16::MAX).take(workers).map(|port| (Ipv4Addr::LOCALHOST, port).into()).collect();
        ensure!(
            first_port > 0 && addresses.len() == workers,
            InvalidSetting,
            "{workers} ports from {first_port} on do not all exist"
        );
        Self::join(worker, &addresses, Duration::from_secs(60))
    }

    /// Listens at `addresses[worker]`, and connects to all the others. Every worker gives the same list.
    ///
    /// # Errors
    /// If the address cannot be used, or a worker has not joined when `patience` runs out.
    pub fn join(worker: usize, addresses: &[SocketAddr], patience: Duration) -> Result<Self> {
        let workers = addresses.len();
        ensure!(
            worker < workers,
            InvalidSetting,
            "worker {worker} is not among the {workers} workers, which count from 0"
        );
        let links = link::connect(addresses, worker, patience)?;
        let states =
            links.iter().map(|link| link.as_ref().map_or_else(Arc::default, |link| link.state.clone())).collect();
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (mut builders, guard) = initialize_networking_from_sockets(local, links, worker, 1, hooks)?;
        let (builder, (requests, inbox)) = (builders.remove(0), mpsc::channel());
        let thread = std::thread::Builder::new().name("logitron-cluster".into()).spawn(move || {
            Exchange::new(Allocator::Tcp(builder.build()), states).serve(&inbox);
            drop(guard);
        })?;
        Ok(Self {
            worker,
            workers,
            requests: Mutex::new(Some(requests)),
            thread: Some(thread),
            rounds: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        })
    }

    /// The sums so far.
    pub fn rounds(&self) -> u64 {
        self.rounds.load(SeqCst)
    }

    /// The total size of the vectors summed so far, in bytes.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(SeqCst)
    }
}

impl AllReduce for Cluster {
    fn worker(&self) -> usize {
        self.worker
    }

    fn workers(&self) -> usize {
        self.workers
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.rounds.fetch_add(1, SeqCst);
        self.bytes.fetch_add(size_of_val(values) as u64, SeqCst);
        let (reply, answer) = mpsc::channel();
        if let Some(requests) = self.requests.lock().ok().as_deref().into_iter().flatten().next() {
            _ = requests.send((values.to_vec(), reply));
        } else {
            drop(reply);
        }
        values.copy_from_slice(
            &answer.recv().map_err(|_| fail!(Io, "the cluster has failed before, and cannot be used again"))??,
        );
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.requests = Mutex::new(None);
        self.thread.take().map(JoinHandle::join);
    }
}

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

struct Exchange {
    senders: Vec<Box<dyn Push<Packet>>>,
    receiver: Box<dyn Pull<Packet>>,
    allocator: Allocator,
    states: Vec<Arc<AtomicU8>>,
    inboxes: Vec<VecDeque<Vec<f64>>>,
    last_signal: Instant,
}

impl Exchange {
    fn new(mut allocator: Allocator, states: Vec<Arc<AtomicU8>>) -> Self {
        let (senders, receiver) = allocator.allocate(0);
        Self {
            senders,
            receiver,
            allocator,
            inboxes: vec![VecDeque::new(); states.len()],
            states,
            last_signal: Instant::now(),
        }
    }

    fn serve(mut self, requests: &mpsc::Receiver<Request>) {
        loop {
            match requests.recv_timeout(Duration::from_millis(250)) {
                Ok((values, reply)) => {
                    let sum = self.sum(values);
                    let failed = sum.is_err();
                    // Leaving at once tells the workers that are waiting for this one.
                    if reply.send(sum).is_err() || failed {
                        return;
                    }
                }
                Err(mpsc::RecvTimeoutError::Timeout) => self.poll(),
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Adds up a binary tree and passes the total back down, so all get the same bits.
    fn sum(&mut self, mut values: Vec<f64>) -> Result<Vec<f64>> {
        let (own, length) = (self.allocator.index(), values.len());
        let children = 2 * own + 1..self.states.len().min(2 * own + 3);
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
        if self.last_signal.elapsed() > Duration::from_secs(1) {
            self.last_signal = Instant::now();
            (0..self.states.len()).for_each(|other| self.send(other, None));
        }
        self.allocator.receive();
        self.allocator.events().borrow_mut().clear();
        while let Some(Packet { from, values }) = self.receiver.recv() {
            self.inboxes.get_mut(from).into_iter().zip(values).for_each(|(inbox, values)| inbox.push_back(values));
        }
    }

    fn receive(&mut self, from: usize, length: usize) -> Result<Vec<f64>> {
        loop {
            // The state is read first: whatever came before the end of a stream is then sure to have been delivered.
            let open = self.states[from].load(SeqCst) == OPEN;
            self.poll();
            if let Some(values) = self.inboxes[from].pop_front() {
                ensure!(
                    values.len() == length,
                    Io,
                    "worker {from} is out of step: run the same program with the same settings on all"
                );
                return Ok(values);
            }
            if let Some(lost) = self.states.iter().position(|state| state.load(SeqCst) == LOST) {
                return Err(fail!(
                    Io,
                    "worker {lost} was lost: it was killed, or its network failed. Restart all workers, from a checkpoint if there is one"
                ));
            }
            ensure!(open, Io, "worker {from} left before the fit was over, or lost another: see its own error");
            self.allocator.await_events(Some(Duration::from_millis(50)));
        }
    }
}
