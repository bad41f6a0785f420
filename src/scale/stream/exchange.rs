//! Every worker's value for every worker, through nothing but sums.
//!
//! A value travels as JSON. Each worker writes its bytes into a stretch of its own, where the others add zeros.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::workers::{Workers, out_of_step};
use crate::outcomes::{Error, ErrorKind, Result};

/// The bytes that a number holds exactly.
const BYTES_PER_NUMBER: usize = 6;

/// No worker sends more numbers, so a larger length is a sum of something else.
const LONGEST: f64 = 1e10;

#[derive(Serialize, Deserialize)]
struct Failure {
    kind: ErrorKind,
    message: String,
    row: Option<usize>,
    column: Option<usize>,
}

impl Workers<'_> {
    /// Every worker's value, or the error of the first that has one.
    pub fn gather<V: Serialize + DeserializeOwned>(&self, own: Result<V>) -> Result<Vec<V>> {
        let own = own.and_then(|own| to_json(&Ok::<_, Failure>(own)));
        let own = own.or_else(|error| to_json(&Err::<(), _>(Failure::of(&error))))?;
        let mut all = Vec::new();
        for (worker, bytes) in self.gather_bytes(&own)?.iter().enumerate() {
            let outcome: Result<V, Failure> =
                serde_json::from_slice(bytes).map_err(|_| out_of_step())?;
            all.push(outcome.map_err(|failure| failure.into_error(worker))?);
        }
        Ok(all)
    }

    fn gather_bytes(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let own = pack(own);
        let worker = self.group.worker();
        let mut lengths = vec![0.0; self.group.workers()];
        lengths[worker] = own.len() as f64;
        self.group.sum(&mut lengths)?;
        let are_lengths = lengths.iter().all(|length| (1.0..LONGEST).contains(length));
        if !are_lengths || lengths[worker] != own.len() as f64 {
            return Err(out_of_step());
        }

        let lengths = Vec::from_iter(lengths.into_iter().map(|length| length as usize));
        let start = |worker: usize| lengths[..worker].iter().sum::<usize>();
        let stretch = |worker: usize| start(worker)..start(worker + 1);
        let mut all = vec![0.0; start(lengths.len())];
        all[stretch(worker)].copy_from_slice(&own);
        self.group.sum(&mut all)?;
        Ok((0..lengths.len())
            .map(|worker| unpack(&all[stretch(worker)]))
            .collect())
    }
}

impl Failure {
    fn of(error: &Error) -> Self {
        Self {
            kind: error.kind(),
            message: error.to_string(),
            row: error.row(),
            column: error.column(),
        }
    }

    fn into_error(self, worker: usize) -> Error {
        let error = Error::new(self.kind, self.message).at(self.row, self.column);
        error.within(format_args!("worker {worker}"))
    }
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::new(ErrorKind::Format, error))
}

/// The last number is filled up with spaces, which JSON passes over.
fn pack(bytes: &[u8]) -> Vec<f64> {
    let number = |chunk: &[u8]| {
        let mut digits = [0; 8];
        digits[..BYTES_PER_NUMBER].fill(b' ');
        digits[..chunk.len()].copy_from_slice(chunk);
        u64::from_le_bytes(digits) as f64
    };
    bytes.chunks(BYTES_PER_NUMBER).map(number).collect()
}

fn unpack(numbers: &[f64]) -> Vec<u8> {
    let bytes = |&number: &f64| {
        (number as u64)
            .to_le_bytes()
            .into_iter()
            .take(BYTES_PER_NUMBER)
    };
    numbers.iter().flat_map(bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::{pack, unpack};

    #[test]
    fn any_bytes_come_back_with_only_spaces_added() {
        for length in 1..20 {
            let bytes = Vec::from_iter((0..length).map(|n| 255 - 13 * n));
            assert_eq!(unpack(&pack(&bytes)).trim_ascii_end(), bytes);
        }
    }
}
