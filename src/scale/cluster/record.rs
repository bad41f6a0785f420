//! A stream whose bytes cannot be altered on the way. It does not hide them.
//!
//! They travel in records, as in TLS: a length, the bytes, and a message authentication code (MAC). The MAC covers the
//! record's sequence number, and each direction has its own key, so no record can be repeated, moved or sent back.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use blake3::{Hash, Hasher, KEY_LEN, OUT_LEN};

/// A length is believed before its MAC is checked, so this bounds what a forged one can allocate.
const LONGEST_RECORD: usize = 1 << 16;

/// The keys of one connection.
#[derive(Clone, Copy)]
pub(super) struct SessionKeys {
    pub sending: [u8; KEY_LEN],
    pub receiving: [u8; KEY_LEN],
}

/// Of all those on one socket, only one may read and only one may write, since each counts its own records.
pub(super) struct Records {
    socket: BufReader<TcpStream>,
    keys: SessionKeys,
    sent: u64,
    received: u64,
    verified: io::Cursor<Vec<u8>>,
}

impl Records {
    pub fn new(socket: TcpStream, keys: SessionKeys) -> Self {
        let socket = BufReader::with_capacity(LONGEST_RECORD, socket);
        Self {
            socket,
            keys,
            sent: 0,
            received: 0,
            verified: io::Cursor::default(),
        }
    }

    pub fn socket(&self) -> &TcpStream {
        self.socket.get_ref()
    }

    pub fn keys(&self) -> SessionKeys {
        self.keys
    }

    fn next_record(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST_RECORD {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; length];
        self.socket.read_exact(&mut bytes)?;
        let mut claimed = [0; OUT_LEN];
        self.socket.read_exact(&mut claimed)?;
        // A `Hash` compares in constant time.
        if mac(&self.keys.receiving, self.received, &bytes) != claimed {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.received += 1;
        Ok(bytes)
    }
}

fn mac(key: &[u8; KEY_LEN], sequence_number: u64, bytes: &[u8]) -> Hash {
    // The bytes come first, because BLAKE3 is fastest on whole chunks.
    Hasher::new_keyed(key)
        .update(bytes)
        .update(&sequence_number.to_le_bytes())
        .finalize()
}

/// A record that was altered is an error of kind `InvalidData`.
impl Read for Records {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.verified.fill_buf()?.is_empty() {
            self.verified = io::Cursor::new(self.next_record()?);
        }
        self.verified.read(buffer)
    }
}

impl Write for Records {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let bytes = &buffer[..buffer.len().min(LONGEST_RECORD)];
        let length = (bytes.len() as u32).to_le_bytes();
        let mac = mac(&self.keys.sending, self.sent, bytes);
        self.sent += 1;
        self.socket
            .get_mut()
            .write_all(&[&length, bytes, mac.as_bytes()].concat())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
