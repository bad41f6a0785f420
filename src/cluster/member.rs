use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Hooks};
use timely::dataflow::operators::Input;
use timely::worker::{Config as WorkerConfig, ProgressMode, Worker};

use super::dataflow::{GLANCE, Sums, left};
use super::link::{self, Fate, lost};
use crate::base::{Result, ensure, fail};
use crate::stream::{AllReduce, check_worker};

/// Processes that add up vectors over TCP, as a timely dataflow. Give it to
/// [`fit_across`](crate::LinearClassifier::fit_across), for any number of fits.
///
/// The transport is neither authenticated nor encrypted, so use it on a trusted network only. A worker that is killed
/// or leaves makes the others' next sum fail, and so does one that has been silent for ten seconds.
///
/// Let it drop before the process exits: that sends what the others are still waiting for.
///
/// ```no_run
/// use logitron::{Cluster, Dataset, LogisticRegression};
///
/// // Start this three times, with the arguments 0, 1 and 2.
/// let worker: usize = std::env::args().nth(1).unwrap().parse().unwrap();
/// let cluster = Cluster::local(worker, 3, 2101)?;
/// let (x, y) = ([[worker as f64]; 3], [true, false, worker > 0]);
/// let model = LogisticRegression::new().fit_across(&Dataset::new(&x, &y), &cluster)?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Debug)]
pub struct Cluster {
    worker: usize,
    workers: usize,
    /// timely's worker cannot leave its thread, and has to signal while this one works, so sums are sent there.
    line: Mutex<Line>,
    thread: Option<JoinHandle<()>>,
    rounds: AtomicU64,
    bytes: AtomicU64,
}

type Line = (Sender<Vec<f64>>, Receiver<Result<Vec<f64>>>);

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
        check_worker(worker, addresses.len())?;
        let own = addresses[worker];
        let listener = TcpListener::bind(own)
            .map_err(|error| fail!(Io, "worker {worker} cannot listen at {own}: {error}. Give it another address"))?;
        Self::join_with(listener, worker, addresses, patience)
    }

    /// The same as [`join`](Self::join) with a listener of your own, which the others reach at `addresses[worker]`.
    ///
    /// It serves a launcher that lets the system choose the ports, or a container whose address is translated.
    ///
    /// # Errors
    /// If an address is given twice, or a worker has not joined when `patience` runs out.
    pub fn join_with(
        listener: TcpListener,
        worker: usize,
        addresses: &[SocketAddr],
        patience: Duration,
    ) -> Result<Self> {
        check_worker(worker, addresses.len())?;
        for (other, address) in addresses.iter().enumerate() {
            ensure!(
                address.port() > 0 && !addresses[..other].contains(address),
                InvalidSetting,
                "worker {other} cannot be reached at {address}: give each an address of its own, with a port above 0"
            );
        }
        let links = link::connect(&listener, addresses, worker, patience)?;
        let fates: Vec<_> =
            links.iter().map(|link| link.as_ref().map(|link| link.fate.clone()).unwrap_or_default()).collect();
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (mut builders, streams) = initialize_networking_from_sockets(local, links, worker, 1, hooks)?;
        let ((request, requests), (replies, reply)) = (channel(), channel());
        let run = move || {
            let config = WorkerConfig::default().progress_mode(ProgressMode::Eager);
            let worker = Worker::new(config, Allocator::Tcp(builders.remove(0).build()), Some(Instant::now()));
            let ending = serve(worker, &fates, &requests, &replies);
            // Once all streams have ended, a worker that was lost can be told from those that left because of it.
            drop(streams);
            if let Err(error) = ending.map_err(|error| lost(&fates).unwrap_or(error)) {
                while replies.send(Err(error.clone())).is_ok() && requests.recv().is_ok() {}
            }
        };
        let thread = Some(std::thread::Builder::new().name("logitron-cluster".into()).spawn(run)?);
        let (line, (rounds, bytes)) = (Mutex::new((request, reply)), Default::default());
        Ok(Self { worker, workers: addresses.len(), line, thread, rounds, bytes })
    }

    /// The rounds of communication so far. Each is one sum.
    pub fn rounds(&self) -> u64 {
        self.rounds.load(Relaxed)
    }

    /// The total size of the vectors summed so far, in bytes.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

/// Answers requests until they end or another worker has gone. Returning tells the others that this one has.
fn serve(
    mut worker: Worker,
    fates: &[Fate],
    requests: &Receiver<Vec<f64>>,
    replies: &Sender<Result<Vec<f64>>>,
) -> Result<()> {
    // The engine tells all workers of this input's progress, which is a sign of life each second.
    let (mut clock, started) = (worker.dataflow(|scope| scope.new_input::<Vec<()>>().0), Instant::now());
    let mut gone = || {
        clock.advance_to(started.elapsed().as_secs());
        lost(fates)
            .map_or_else(|| Ok(Vec::from_iter((0..fates.len()).filter(|&other| fates[other].get().is_some()))), Err)
    };
    let mut sums = Sums::new(&mut worker);
    loop {
        match requests.recv_timeout(GLANCE) {
            Ok(values) => _ = replies.send(Ok(sums.sum(&values, &mut gone)?)),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => gone()?.pop().map(left).map_or(Ok(()), Err)?,
        }
        worker.step();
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
        self.rounds.fetch_add(1, Relaxed);
        self.bytes.fetch_add(size_of_val(values) as u64, Relaxed);
        let (request, reply) = &*self.line.lock().unwrap_or_else(PoisonError::into_inner);
        _ = request.send(values.to_vec());
        values.copy_from_slice(&reply.recv().map_err(|_| fail!(Io, "the cluster's thread has ended: join again"))??);
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Hanging up ends the thread, once it has sent all that the other workers are waiting for.
        self.line = Mutex::new((channel().0, channel().1));
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
