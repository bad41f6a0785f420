use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Hooks};
use timely::dataflow::operators::Input;
use timely::worker::{Config, ProgressMode, Worker};

use super::dataflow::{GLANCE, Sums, left};
use super::forming::connect;
use super::handshake::{Identity, JobKey};
use super::link::{Ends, gone};
use crate::outcomes::{Result, ensure, fail};
use crate::scale::stream::{AllReduce, check_worker};

/// Processes that add up vectors over TCP, as a timely dataflow. Give it to
/// [`fit_across`](crate::LinearClassifier::fit_across), for any number of fits.
///
/// All workers are given the job's *key*: a secret of 32 bytes or more, such as `openssl rand -hex 32` prints. Only
/// those that prove that they hold it get in, and a message that is altered on the way fails the fit. Make a new key for
/// each job. Nothing is encrypted, so whoever can watch the network can read the sums.
///
/// A worker that is killed or leaves makes the others' next sum fail, and so does one that has been silent for ten
/// seconds.
///
/// Let it drop before the process exits: that sends what the others are still waiting for.
///
/// Two jobs with one key can take each other's workers, and a phrase can be guessed from an overheard handshake. Pass the key
/// in the environment, since `ps` would show a flag to every user. A worker that is only slow is waited for, and one that never
/// joins for a minute. Each keeps a connection and two threads for every other, which suits hundreds of workers but not many
/// thousands.
///
/// ```
/// use logitron::{Cluster, Dataset, LogisticRegression};
///
/// # let key = "only this example's workers hold this key";
/// // What each of three processes does. Here they are threads. The `key` comes from a file or the environment.
/// let work = move |worker: usize| {
///     let cluster = Cluster::local(worker, 3, 2101, key)?;
///     let (x, y) = ([[worker as f64]; 3], [true, false, worker > 0]);
///     LogisticRegression::new().fit_across(&Dataset::new(&x, &y), &cluster)
/// };
/// let models = [0, 1, 2].map(|worker| std::thread::spawn(move || work(worker))).map(|own| own.join().unwrap());
/// let [first, _, last] = models;
/// assert_eq!(first?.coefficients(), last?.coefficients());
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Debug)]
pub struct Cluster {
    worker: usize,
    workers: usize,
    /// timely's worker cannot leave its thread, and has to signal while this one works, so sums are sent there.
    requests: Sender<Request>,
    thread: Option<JoinHandle<()>>,
    rounds: AtomicU64,
    bytes: AtomicU64,
}

/// A vector, and where its sum is to go.
type Request = (Vec<f64>, Sender<Result<Vec<f64>>>);

impl Cluster {
    /// Joins workers on this machine, which listen on loopback at `first_port` and the ports after it.
    ///
    /// # Errors
    /// As for [`join`](Self::join), which waits up to a minute.
    pub fn local(
        worker: usize,
        workers: usize,
        first_port: u16,
        key: impl AsRef<[u8]>,
    ) -> Result<Self> {
        let ports = (first_port..=u16::MAX)
            .take(workers)
            .filter(|&port| port > 0);
        let addresses =
            Vec::from_iter(ports.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))));
        ensure!(
            addresses.len() == workers,
            InvalidSetting,
            "{workers} ports from {first_port} on do not all exist"
        );
        Self::join(worker, &addresses, Duration::from_secs(60), key)
    }

    /// Listens at `addresses[worker]`, and connects to all the others. Every worker gives the same list and key.
    ///
    /// # Errors
    /// If the address cannot be used, and as for [`join_with`](Self::join_with).
    pub fn join(
        worker: usize,
        addresses: &[SocketAddr],
        patience: Duration,
        key: impl AsRef<[u8]>,
    ) -> Result<Self> {
        check_worker(worker, addresses.len())?;
        let own = addresses[worker];
        let listener = TcpListener::bind(own).map_err(|error| {
            fail!(
                Io,
                "worker {worker} cannot listen at {own}: {error}. Give it another address"
            )
        })?;
        Self::join_with(listener, worker, addresses, patience, key)
    }

    /// The same as [`join`](Self::join) with a listener of your own, which the others reach at `addresses[worker]`.
    ///
    /// It serves a launcher that lets the system choose the ports, or a container whose address is translated.
    ///
    /// # Errors
    /// If the key is shorter than 32 bytes, an address is given twice, a worker that this one calls has another key, or
    /// a worker has not joined when `patience` runs out.
    pub fn join_with(
        listener: TcpListener,
        worker: usize,
        addresses: &[SocketAddr],
        patience: Duration,
        key: impl AsRef<[u8]>,
    ) -> Result<Self> {
        check_worker(worker, addresses.len())?;
        for (other, address) in addresses.iter().enumerate() {
            ensure!(
                address.port() > 0 && !addresses[..other].contains(address),
                InvalidSetting,
                "worker {other} cannot be reached at {address}: give each an address of its own, with a port above 0"
            );
        }
        let identity = Identity {
            key: JobKey::new(key.as_ref())?,
            worker,
            workers: addresses.len(),
        };
        let (links, ends) = connect(&listener, addresses, &identity, patience)?;
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (mut builders, streams) =
            initialize_networking_from_sockets(local, links, worker, 1, hooks)?;
        let ((requests, inbox), (rounds, bytes)) = (channel(), Default::default());
        let run = move || {
            let ending = serve(Allocator::Tcp(builders.remove(0).build()), &ends, &inbox);
            // Once all streams have ended, a worker that was lost can be told from those that left because of it.
            drop(streams);
            inbox.iter().for_each(|(values, reply)| {
                _ = reply.send(gone(&ends).and(ending.clone()).map(|()| values))
            });
        };
        let thread = Some(
            std::thread::Builder::new()
                .name("logitron-cluster".into())
                .spawn(run)?,
        );
        Ok(Self {
            worker,
            workers: addresses.len(),
            requests,
            thread,
            rounds,
            bytes,
        })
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
fn serve(allocator: Allocator, ends: &Ends, requests: &Receiver<Request>) -> Result<()> {
    let started = Instant::now();
    let mut worker = Worker::new(
        Config::default().progress_mode(ProgressMode::Eager),
        allocator,
        Some(started),
    );
    // The engine tells all workers of this input's progress, which is a sign of life each second.
    let (mut clock, mut sums) = (
        worker.dataflow(|scope| scope.new_input::<Vec<()>>().0),
        Sums::new(&mut worker),
    );
    let mut gone = || {
        clock.advance_to(started.elapsed().as_secs());
        gone(ends)
    };
    loop {
        match requests.recv_timeout(GLANCE) {
            Ok((mut values, reply)) => sums
                .sum(&mut values, &mut gone)
                .map(|()| _ = reply.send(Ok(values)))?,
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
        let ask = || {
            let (reply, answer) = channel();
            self.requests
                .send((values.to_vec(), reply))
                .ok()
                .and_then(|()| answer.recv().ok())
        };
        // The sum that meets a failure gets no answer. Every later one is told the cause.
        let sum = ask()
            .or_else(ask)
            .ok_or_else(|| fail!(Io, "the cluster's thread has ended"))?;
        sum.map(|sum| values.copy_from_slice(&sum))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Hanging up ends the thread, once it has sent all that the other workers are waiting for.
        self.requests = channel().0;
        _ = self.thread.take().map(JoinHandle::join);
    }
}
