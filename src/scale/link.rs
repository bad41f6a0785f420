//! The sockets under timely's transport.
//!
//! timely's own way to connect prints and waits for ever, and its threads panic when a socket fails. So the sockets are
//! opened here, and a failure is turned into a flag and an orderly end of the stream.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

use crate::base::{Result, ensure, fail};

/// Workers signal each second, so this much silence means that one is gone.
const SILENCE: Duration = Duration::from_secs(10);
const GREETING: &[u8; 8] = b"logitron";

pub(super) const OPEN: u8 = 0;
pub(super) const CLOSED: u8 = 1;
pub(super) const LOST: u8 = 2;

pub(super) struct Link {
    socket: TcpStream,
    pub state: Arc<AtomicU8>,
    received: Vec<u8>,
    /// What is left to hand on of the one whole message at the front.
    ready: io::Cursor<Vec<u8>>,
}

/// A link to every other worker. Each calls those before it, and answers those after it.
pub(super) fn connect(addresses: &[SocketAddr], worker: usize, patience: Duration) -> Result<Vec<Option<Link>>> {
    let (started, own) = (Instant::now(), addresses[worker]);
    let listener =
        TcpListener::bind(own).map_err(|error| fail!(Io, "worker {worker} cannot listen at {own}: {error}"))?;
    listener.set_nonblocking(true)?;
    let mut links: Vec<Option<Link>> = addresses.iter().map(|_| None).collect();
    while let Some(missing) = (0..links.len()).find(|&other| other != worker && links[other].is_none()) {
        ensure!(
            started.elapsed() < patience,
            Io,
            "worker {missing} at {} did not join within {patience:?}: start every worker, with the same addresses",
            addresses[missing]
        );
        let socket = if missing < worker {
            TcpStream::connect_timeout(&addresses[missing], Duration::from_secs(1))
        } else {
            listener.accept().map(|(socket, _)| socket)
        };
        match socket.and_then(|socket| Link::greet(socket, worker, addresses.len())) {
            Ok((other, link)) if other == missing || (other > missing && missing > worker) => links[other] = Some(link),
            _ => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    // A worker that has its links may still have to wait for others to get theirs, and is silent until then.
    for link in links.iter_mut().flatten() {
        link.socket.write_all(&[0])?;
    }
    for (other, link) in links.iter_mut().enumerate().filter_map(|(other, link)| Some((other, link.as_mut()?))) {
        link.socket.set_read_timeout(Some(patience.max(SILENCE)))?;
        link.socket
            .read_exact(&mut [0])
            .map_err(|error| fail!(Io, "worker {other} was lost while the cluster was forming: {error}"))?;
        link.socket.set_read_timeout(Some(SILENCE))?;
    }
    Ok(links)
}

impl Link {
    /// Exchanges numbers with whoever is at the other end, and returns theirs.
    fn greet(mut socket: TcpStream, worker: usize, workers: usize) -> io::Result<(usize, Self)> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE))?;
        socket.set_write_timeout(Some(SILENCE))?;
        let (own, mut theirs) =
            ([*GREETING, (workers as u64).to_le_bytes(), (worker as u64).to_le_bytes()], [[0; 8]; 3]);
        socket.write_all(own.as_flattened())?;
        socket.read_exact(theirs.as_flattened_mut())?;
        let other = usize::try_from(u64::from_le_bytes(theirs[2]))
            .ok()
            .filter(|&other| other < workers && theirs[..2] == own[..2]);
        Ok((other.ok_or(io::ErrorKind::InvalidData)?, Self::of(socket, Arc::default())))
    }

    fn of(socket: TcpStream, state: Arc<AtomicU8>) -> Self {
        Self { socket, state, received: Vec::new(), ready: io::Cursor::default() }
    }

    /// The next whole message, or timely's closing one in place of a broken one.
    fn next_message(&mut self) -> Vec<u8> {
        let mut chunk = vec![0; 1 << 16];
        loop {
            if let Some(header) = MessageHeader::try_read(&self.received) {
                if header.length == 0 {
                    self.state.store(CLOSED, SeqCst);
                }
                let rest = self.received.split_off(header.required_bytes());
                return std::mem::replace(&mut self.received, rest);
            }
            match self.socket.read(&mut chunk) {
                Ok(count @ 1..) => self.received.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => {
                    self.state.store(LOST, SeqCst);
                    _ = self.socket.shutdown(Shutdown::Both);
                    let mut closing = Vec::new();
                    _ = MessageHeader { channel: 0, source: 0, target_lower: 0, target_upper: 0, length: 0, seqno: 0 }
                        .write_to(&mut closing);
                    return closing;
                }
            }
        }
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 && self.state.load(SeqCst) == OPEN {
            self.ready = io::Cursor::new(self.next_message());
        }
        self.ready.read(buffer)
    }
}

/// A write that fails closes the socket, and the reading side then reports the loss.
impl Write for Link {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        if self.socket.write_all(buffer).is_err() {
            _ = self.socket.shutdown(Shutdown::Both);
        }
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::of(self.socket.try_clone()?, self.state.clone()))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.shutdown(how).or(Ok(()))
    }
}
