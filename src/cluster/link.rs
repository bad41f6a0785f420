//! The sockets under timely's transport.
//!
//! timely frames, queues, sends and receives every message. But its own way to connect prints and waits for ever, and
//! its threads panic when a socket fails. So it is handed open sockets, which turn a failure into an orderly end.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::stream::Stream;

use crate::base::{Result, ensure, fail};

/// Workers signal each second, so this much silence means that one is gone.
const SILENCE: Duration = Duration::from_secs(10);

/// The numbers in the header of timely's messages, and which is the length. A length of 0 ends a stream.
const FIELDS: usize = 6;
const LENGTH: usize = 4;

/// How the stream from each worker has ended, once it has: in good order, or with the error that it was lost.
pub(super) type Ends = Arc<[OnceLock<Result<()>>]>;

/// The workers that have left, or the error for the first that was lost.
pub(super) fn gone(ends: &Ends) -> Result<Vec<usize>> {
    ends.iter().enumerate().filter_map(|(worker, end)| Some(end.get()?.clone().map(|()| worker))).collect()
}

pub(super) struct Link {
    socket: BufReader<TcpStream>,
    other: usize,
    ends: Ends,
    /// One whole message. timely sees no part of one that breaks off.
    message: io::Cursor<Vec<u8>>,
}

/// One to every other worker.
type Links = (Vec<Option<Link>>, Ends);

/// Each worker calls those before it, and answers those after it.
pub(super) fn connect(listener: &TcpListener, all: &[SocketAddr], worker: usize, patience: Duration) -> Result<Links> {
    let (started, ends) = (Instant::now(), Ends::from_iter(all.iter().map(|_| OnceLock::new())));
    listener.set_nonblocking(true)?;
    let mut links: Vec<Option<Link>> = all.iter().map(|_| None).collect();
    while let Some(missing) = (0..links.len()).find(|&other| other != worker && links[other].is_none()) {
        let (address, left) = (all[missing], patience.saturating_sub(started.elapsed()));
        ensure!(
            !left.is_zero(),
            Io,
            "worker {missing} at {address} did not join within {patience:?}: start every worker, with the same addresses"
        );
        // A caller waits as long as it may. If it hung up and called again, the stale call would be answered first.
        let (socket, expected, wait) = match missing < worker {
            true => (TcpStream::connect_timeout(&address, left.min(SILENCE)), missing..missing + 1, left),
            false => (listener.accept().map(|(socket, _)| socket), missing..links.len(), left.min(SILENCE)),
        };
        match socket.and_then(|socket| Ok((greet(&socket, worker, links.len(), wait)?, socket))) {
            Ok((Some(other), socket)) if expected.contains(&other) => {
                // The other worker is silent until it has all its own links.
                socket.set_read_timeout(Some(patience.saturating_add(SILENCE)))?;
                links[other] = Some(Link::new(socket, other, ends.clone()));
            }
            _ => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    Ok((links, ends))
}

/// Exchanges numbers with whoever is at the other end, and returns theirs if they are of a cluster of this size.
fn greet(mut socket: &TcpStream, worker: usize, workers: usize, wait: Duration) -> io::Result<Option<usize>> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(wait))?;
    let own = [*b"logitron", (workers as u64).to_le_bytes(), (worker as u64).to_le_bytes()];
    let mut theirs = [[0; 8]; 3];
    socket.write_all(own.as_flattened())?;
    socket.read_exact(theirs.as_flattened_mut())?;
    Ok((theirs[..2] == own[..2]).then(|| u64::from_le_bytes(theirs[2]) as usize))
}

impl Link {
    fn new(socket: TcpStream, other: usize, ends: Ends) -> Self {
        Self { socket: BufReader::with_capacity(1 << 16, socket), other, ends, message: io::Cursor::default() }
    }

    fn next_message(&mut self) -> io::Result<Vec<u8>> {
        let mut header = [[0; 8]; FIELDS];
        self.socket.read_exact(header.as_flattened_mut())?;
        let (mut message, length) = (header.concat(), u64::from_be_bytes(header[LENGTH]));
        if self.socket.by_ref().take(length).read_to_end(&mut message)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if length == 0 {
            _ = self.ends[self.other].set(Ok(()));
        }
        self.socket.get_ref().set_read_timeout(Some(SILENCE)).map(|()| message)
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.message.fill_buf()?.is_empty() && self.ends[self.other].get().is_none() {
            self.message = io::Cursor::new(self.next_message().unwrap_or_else(|_| {
                let advice = "Restart all workers, from a checkpoint if there is one";
                let lost = fail!(Io, "worker {} was lost: it was killed, or its network failed. {advice}", self.other);
                // The shutdown also frees a thread that is stuck in writing to the lost worker.
                _ = (self.ends[self.other].set(Err(lost)), self.shutdown(Shutdown::Both));
                vec![0; 8 * FIELDS]
            }));
        }
        self.message.read(buffer)
    }
}

/// Failures are left to the reading side, which meets them too.
impl Write for Link {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        _ = self.socket.get_mut().write_all(buffer).or_else(|_| self.shutdown(Shutdown::Both));
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(self.socket.get_ref().try_clone()?, self.other, self.ends.clone()))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.get_ref().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.get_ref().shutdown(how).or(Ok(()))
    }
}
