//! Two workers prove to each other that they hold the job's key, by challenge and response.
//!
//! ```text
//! challenge   listener → caller   "logitron", the listener's nonce
//! response    caller → listener   the caller's number, its nonce, its proof
//! verdict     listener → caller   the listener's proof, or zeros
//! ```
//!
//! The proofs and the session keys are keyed BLAKE3 hashes of the transcript: the cluster's size, both numbers and both
//! nonces. So none is of use on another connection. Each hashes its purpose too, so none can stand for another. The
//! caller proves first, so a stranger who calls gets nothing to test guesses of the key against.

use std::io;

use blake3::{Hash, Hasher, KEY_LEN, OUT_LEN};

use super::record::SessionKeys;
use crate::outcomes::{Result, ensure};

/// In hexadecimal digits this is 128 bits, which are too many to guess from a handshake that was overheard.
const SHORTEST_KEY: usize = 32;

const GREETING: &[u8; 8] = b"logitron";
const NONCE: usize = 32;

/// The lengths of the three messages.
pub(super) const CHALLENGE: usize = GREETING.len() + NONCE;
pub(super) const RESPONSE: usize = size_of::<u64>() + NONCE + OUT_LEN;
pub(super) const VERDICT: usize = OUT_LEN;

pub(super) const REFUSAL: [u8; VERDICT] = [0; VERDICT];

/// It has no `Debug`, so that nothing that holds it can derive one.
pub(super) struct JobKey([u8; KEY_LEN]);

impl JobKey {
    pub fn new(secret: &[u8]) -> Result<Self> {
        ensure!(
            secret.len() >= SHORTEST_KEY,
            InvalidSetting,
            "the cluster's key is shorter than {SHORTEST_KEY} bytes, so it could be guessed: make one with \
             `openssl rand -hex 32`, and pass the same to every worker"
        );
        Ok(Self(blake3::derive_key(
            "logitron cluster job key, version 1",
            secret,
        )))
    }
}

/// What a worker proves.
pub(super) struct Identity {
    pub key: JobKey,
    pub worker: usize,
    pub workers: usize,
}

#[derive(Clone, Copy)]
enum Purpose {
    CallerProof,
    ListenerProof,
    CallerRecords,
    ListenerRecords,
}

struct Transcript(Hasher);

impl Transcript {
    fn new(
        own: &Identity,
        caller: u64,
        listener: u64,
        caller_nonce: &[u8],
        listener_nonce: &[u8],
    ) -> Self {
        let mut hasher = Hasher::new_keyed(&own.key.0);
        for number in [own.workers as u64, caller, listener] {
            hasher.update(&number.to_le_bytes());
        }
        hasher.update(caller_nonce).update(listener_nonce);
        Self(hasher)
    }

    /// A `Hash` compares in constant time.
    fn hash(&self, purpose: Purpose) -> Hash {
        self.0.clone().update(&[purpose as u8]).finalize()
    }

    fn keys(&self, sending: Purpose, receiving: Purpose) -> SessionKeys {
        SessionKeys {
            sending: self.hash(sending).into(),
            receiving: self.hash(receiving).into(),
        }
    }
}

fn nonce() -> Result<[u8; NONCE]> {
    let mut nonce = [0; NONCE];
    getrandom::fill(&mut nonce)
        .map_err(|error| io::Error::other(format!("the system gives no random bytes: {error}")))?;
    Ok(nonce)
}

/// The listener's side of one handshake.
pub(super) struct Challenge([u8; NONCE]);

pub(super) enum Verdict {
    Admitted {
        caller: usize,
        proof: [u8; VERDICT],
        keys: SessionKeys,
    },
    Refused {
        claimed: usize,
    },
}

impl Challenge {
    pub fn new() -> Result<Self> {
        nonce().map(Self)
    }

    pub fn message(&self) -> Vec<u8> {
        [&GREETING[..], &self.0].concat()
    }

    /// Only the workers after this one call it.
    pub fn judge(self, own: &Identity, response: &[u8; RESPONSE]) -> Verdict {
        let number = u64::from_le_bytes(std::array::from_fn(|n| response[n]));
        let (nonce, proof) = response[size_of::<u64>()..].split_at(NONCE);
        let transcript = Transcript::new(own, number, own.worker as u64, nonce, &self.0);
        let caller = usize::try_from(number).unwrap_or(usize::MAX);
        if transcript.hash(Purpose::CallerProof) != *proof
            || !(own.worker + 1..own.workers).contains(&caller)
        {
            return Verdict::Refused { claimed: caller };
        }
        let keys = transcript.keys(Purpose::ListenerRecords, Purpose::CallerRecords);
        Verdict::Admitted {
            caller,
            proof: transcript.hash(Purpose::ListenerProof).into(),
            keys,
        }
    }
}

/// The caller's side of one handshake.
pub(super) struct Response {
    pub message: Vec<u8>,
    transcript: Transcript,
}

impl Response {
    /// `None` if the challenge is not a worker's.
    pub fn new(
        own: &Identity,
        listener: usize,
        challenge: &[u8; CHALLENGE],
    ) -> Result<Option<Self>> {
        let Some(listener_nonce) = challenge.strip_prefix(GREETING) else {
            return Ok(None);
        };
        let number = own.worker as u64;
        let nonce = nonce()?;
        let transcript = Transcript::new(own, number, listener as u64, &nonce, listener_nonce);
        let message = [
            &number.to_le_bytes()[..],
            &nonce,
            transcript.hash(Purpose::CallerProof).as_bytes(),
        ]
        .concat();
        Ok(Some(Self {
            message,
            transcript,
        }))
    }

    /// The connection's keys, if the verdict is the listener's proof.
    pub fn verify(self, verdict: &[u8; VERDICT]) -> Option<SessionKeys> {
        let is_proved = self.transcript.hash(Purpose::ListenerProof) == *verdict;
        is_proved.then(|| {
            self.transcript
                .keys(Purpose::CallerRecords, Purpose::ListenerRecords)
        })
    }
}
