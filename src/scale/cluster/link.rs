//! The sockets under timely's transport.
//!
//! timely frames, queues, sends and receives every message. But its own way to connect prints and waits for ever, and
//! its threads panic when a socket fails. So it is handed open sockets, which turn a failure into an orderly end.

use std::io::{self, BufRead, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use timely::communication::allocator::zero_copy::stream::Stream;

use super::record::{Records, SessionKeys};
use crate::outcomes::{Error, Result, fail};

/// Workers signal each second, so this much silence means that one is gone.
pub(super) const SILENCE: Duration = Duration::from_secs(10);

/// The numbers in the header of timely's messages, and which is the length. A length of 0 ends a stream.
const FIELDS: usize = 6;
const LENGTH: usize = 4;

/// How the stream from each worker has ended, once it has: in good order, or with the error that it was lost.
pub(super) type Ends = Arc<[OnceLock<Result<()>>]>;

/// The workers that have left, or the error for the first that was lost.
pub(super) fn gone(ends: &Ends) -> Result<Vec<usize>> {
    ends.iter()
        .enumerate()
        .filter_map(|(worker, end)| Some(end.get()?.clone().map(|()| worker)))
        .collect()
}

pub(super) struct Link {
    records: Records,
    other: usize,
    ends: Ends,
    /// One whole message. timely sees no part of one that breaks off.
    message: io::Cursor<Vec<u8>>,
}

impl Link {
    pub fn new(socket: TcpStream, keys: SessionKeys, other: usize, ends: Ends) -> Self {
        Self {
            records: Records::new(socket, keys),
            other,
            ends,
            message: io::Cursor::default(),
        }
    }

    fn next_message(&mut self) -> io::Result<Vec<u8>> {
        let mut header = [[0; 8]; FIELDS];
        self.records.read_exact(header.as_flattened_mut())?;
        let (mut message, length) = (header.concat(), u64::from_be_bytes(header[LENGTH]));
        if (&mut self.records).take(length).read_to_end(&mut message)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if length == 0 {
            _ = self.ends[self.other].set(Ok(()));
        }
        self.records
            .socket()
            .set_read_timeout(Some(SILENCE))
            .map(|()| message)
    }
}

fn lost(worker: usize, error: &io::Error) -> Error {
    let cause = match error.kind() {
        io::ErrorKind::InvalidData => "a message from it was altered on the way",
        _ => "it was killed, or its network failed",
    };
    fail!(
        Io,
        "worker {worker} was lost: {cause}. Restart all workers, from a checkpoint if there is one"
    )
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.message.fill_buf()?.is_empty() && self.ends[self.other].get().is_none() {
            self.message = io::Cursor::new(self.next_message().unwrap_or_else(|error| {
                // The shutdown also frees a thread that is stuck in writing to the lost worker.
                _ = (
                    self.ends[self.other].set(Err(lost(self.other, &error))),
                    self.shutdown(Shutdown::Both),
                );
                vec![0; 8 * FIELDS]
            }));
        }
        self.message.read(buffer)
    }
}

/// Failures are left to the reading side, which meets them too.
impl Write for Link {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        _ = self
            .records
            .write_all(buffer)
            .or_else(|_| self.shutdown(Shutdown::Both));
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(
            self.records.socket().try_clone()?,
            self.records.keys(),
            self.other,
            self.ends.clone(),
        ))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.records.socket().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.records.socket().shutdown(how).or(Ok(()))
    }
}
