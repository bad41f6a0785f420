//! Each worker calls those before it, and answers those after it.
//!
//! Anyone can call, so the listener waits for no caller: it looks at each in turn. A worker's own calls have a thread to
//! themselves, or strangers could fill the listener's queue while it waited for an answer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use super::handshake::{Challenge, Identity, REFUSAL, RESPONSE, Response, Verdict};
use super::link::{Ends, Link, SILENCE};
use super::record::SessionKeys;
use crate::outcomes::{Error, Result, fail};

/// Between two looks at the callers, and between two calls.
const PAUSE: Duration = Duration::from_millis(5);

/// Each caller takes a file descriptor, and some systems allow only 256. Past this many more than the workers, the oldest
/// is dropped. A worker responds at once, so it is rarely that one, and then it calls again.
const MOST_STRANGERS: usize = 128;

/// A link to every other worker, and how each has ended.
pub(super) fn connect(
    listener: &TcpListener,
    addresses: &[SocketAddr],
    own: &Identity,
    patience: Duration,
) -> Result<(Vec<Option<Link>>, Ends)> {
    let forming = Forming {
        addresses,
        own,
        patience,
        started: Instant::now(),
        failure: OnceLock::new(),
    };
    let mut called = Connections::new();
    let mut answered = Connections::new();
    thread::scope(|scope| {
        let calls = || forming.keep_failure(forming.call_all(&mut called));
        thread::Builder::new()
            .name("logitron-calls".into())
            .spawn_scoped(scope, calls)?;
        forming.keep_failure(forming.answer_all(listener, &mut answered));
        io::Result::Ok(())
    })?;
    if let Some(failure) = forming.failure.into_inner() {
        return Err(failure);
    }

    let ends = Ends::from_iter(addresses.iter().map(|_| OnceLock::new()));
    let mut links = Vec::from_iter(addresses.iter().map(|_| None));
    for (other, (socket, keys)) in called.into_iter().chain(answered) {
        socket.set_nodelay(true)?;
        // The other worker is silent until it has all its own links.
        socket.set_read_timeout(Some(patience.saturating_add(SILENCE)))?;
        links[other] = Some(Link::new(socket, keys, other, ends.clone()));
    }
    Ok((links, ends))
}

type Connection = (TcpStream, SessionKeys);

/// By the other worker's number.
type Connections = BTreeMap<usize, Connection>;

struct Forming<'a> {
    addresses: &'a [SocketAddr],
    own: &'a Identity,
    patience: Duration,
    started: Instant,
    /// The first of either thread. It ends the other's patience.
    failure: OnceLock<Error>,
}

impl Forming<'_> {
    fn keep_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            _ = self.failure.set(error);
        }
    }

    fn time_left(&self) -> Duration {
        if self.failure.get().is_some() {
            Duration::ZERO
        } else {
            self.patience.saturating_sub(self.started.elapsed())
        }
    }

    fn absent(&self, worker: usize, was_refused: bool) -> Error {
        let advice = if was_refused {
            "a caller with its number was refused, so it likely has another key. Start every worker"
        } else {
            "start every worker"
        };
        let Self {
            addresses,
            patience,
            ..
        } = self;
        let address = addresses[worker];
        fail!(
            Io,
            "worker {worker} at {address} did not join within {patience:?}: {advice} with the same key and addresses"
        )
    }

    fn call_all(&self, called: &mut Connections) -> Result<()> {
        while called.len() < self.own.worker {
            let other = called.len();
            if self.time_left().is_zero() {
                return Err(self.absent(other, false));
            }
            match self.call(other)? {
                Some(connection) => _ = called.insert(other, connection),
                None => thread::sleep(PAUSE),
            }
        }
        Ok(())
    }

    /// `None` if it is worth calling again.
    fn call(&self, other: usize) -> Result<Option<Connection>> {
        let address = self.addresses[other];
        let Ok(mut socket) = TcpStream::connect_timeout(&address, self.time_left().min(SILENCE))
        else {
            return Ok(None);
        };
        // While nothing listens at a local port, the system may give that very port to the call, which then reaches itself.
        if socket.local_addr()? == address {
            return Ok(None);
        }
        let Ok(challenge) = self.receive(&socket) else {
            return Ok(None);
        };
        let Some(response) = Response::new(self.own, other, &challenge)? else {
            return Ok(None);
        };
        let Ok(verdict) = socket
            .write_all(&response.message)
            .and_then(|()| self.receive(&socket))
        else {
            return Ok(None);
        };
        let keys = response.verify(&verdict).ok_or_else(|| {
            fail!(
                InvalidSetting,
                "worker {other} at {address} is not of this job: it likely has another key, or else other addresses. \
                 Start every worker with the same key and addresses, on ports that no other job takes"
            )
        })?;
        Ok(Some((socket, keys)))
    }

    /// Unlike `read_exact`, it keeps to the time that is left however slowly the bytes come.
    fn receive<const N: usize>(&self, socket: &TcpStream) -> io::Result<[u8; N]> {
        let mut message = Partial::new();
        loop {
            // A timeout of zero is an error, which ends the wait.
            socket.set_read_timeout(Some(self.time_left()))?;
            if message.read_from(socket)? {
                return Ok(message.bytes);
            }
        }
    }

    fn answer_all(&self, listener: &TcpListener, answered: &mut Connections) -> Result<()> {
        listener.set_nonblocking(true)?;
        let expected = self.own.worker + 1..self.own.workers;
        let mut callers = VecDeque::new();
        // A refusal ends nothing, or any stranger could end the job. It only explains an absence.
        let mut refused = BTreeSet::new();
        while let Some(missing) = expected.clone().find(|other| !answered.contains_key(other)) {
            if self.time_left().is_zero() {
                return Err(self.absent(missing, refused.contains(&missing)));
            }
            match listener.accept() {
                Ok((socket, _)) => callers.extend(Caller::greet(socket, Challenge::new()?)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(PAUSE),
                Err(_) => {
                    // The file descriptors may have run out.
                    callers.pop_front();
                    thread::sleep(PAUSE);
                }
            }
            for mut caller in take_responded(&mut callers) {
                match caller.challenge.judge(self.own, &caller.response.bytes) {
                    Verdict::Admitted {
                        caller: other,
                        proof,
                        keys,
                    } => {
                        if caller.socket.write_all(&proof).is_ok() {
                            answered.insert(other, (caller.socket, keys));
                        }
                    }
                    Verdict::Refused { claimed } => {
                        _ = caller.socket.write_all(&REFUSAL);
                        if expected.contains(&claimed) {
                            refused.insert(claimed);
                        }
                    }
                }
            }
            if callers.len() > expected.len() + MOST_STRANGERS {
                callers.pop_front();
            }
        }
        Ok(())
    }
}

/// One that has been challenged, and has proved nothing yet.
struct Caller {
    socket: TcpStream,
    challenge: Challenge,
    response: Partial<RESPONSE>,
}

impl Caller {
    /// A new socket has room for the whole handshake, so writing to it never has to wait.
    fn greet(mut socket: TcpStream, challenge: Challenge) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.write_all(&challenge.message())?;
        Ok(Self {
            socket,
            challenge,
            response: Partial::new(),
        })
    }
}

/// Takes out the callers whose response is whole, and drops those that have hung up.
fn take_responded(callers: &mut VecDeque<Caller>) -> Vec<Caller> {
    let mut responded = Vec::new();
    for mut caller in std::mem::take(callers) {
        match caller.response.read_from(&caller.socket) {
            Ok(true) => responded.push(caller),
            Ok(false) => callers.push_back(caller),
            Err(_) => {}
        }
    }
    responded
}

/// A message of which only the start may have come.
struct Partial<const N: usize> {
    bytes: [u8; N],
    filled: usize,
}

impl<const N: usize> Partial<N> {
    fn new() -> Self {
        Self {
            bytes: [0; N],
            filled: 0,
        }
    }

    /// Reads once, and returns whether the message is now whole.
    fn read_from(&mut self, mut socket: &TcpStream) -> io::Result<bool> {
        match socket.read(&mut self.bytes[self.filled..]) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.filled += count,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) => {}
            Err(error) => return Err(error),
        }
        Ok(self.filled == N)
    }
}
