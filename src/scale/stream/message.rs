//! Lists of values and errors as text, which numbers can carry through a sum.

use std::collections::VecDeque;
use std::fmt::Display;
use std::str::FromStr;

use crate::outcomes::ErrorKind::{self, *};
use crate::outcomes::{Error, Result, fail};

#[rustfmt::skip]
const KINDS: [ErrorKind; 15] = [
    Other, InvalidValue, Shape, Classes, InvalidSetting, Unsupported, TooLarge,
    Separation, NotConverged, Diverged, Numerical, Format, Io, Stopped, Ambiguous,
];

/// No text has these bytes.
const END_OF_ITEM: u8 = 0xFF;
const END_OF_LIST: u8 = 0xFE;

/// The bytes that a number holds exactly.
const PACKED: usize = 6;

pub(crate) fn out_of_step() -> Error {
    fail!(
        InvalidSetting,
        "the workers are out of step: see the others' errors, and give all one program and optimizer"
    )
}

/// Lists that are read in the order of writing.
#[derive(Default)]
pub(crate) struct Message(VecDeque<u8>);

impl Message {
    pub fn with(mut self, list: impl IntoIterator<Item: Display>) -> Self {
        list.into_iter()
            .for_each(|item| self.0.extend(item.to_string().bytes().chain([END_OF_ITEM])));
        self.0.push_back(END_OF_LIST);
        self
    }

    pub fn read<T: FromStr>(&mut self) -> Result<Vec<T>> {
        let list = Vec::from_iter(std::iter::from_fn(|| {
            self.0.pop_front().filter(|&byte| byte != END_OF_LIST)
        }));
        let parse = |item: &[u8]| str::from_utf8(&item[..item.len() - 1]).ok()?.parse().ok();
        list.split_inclusive(|&byte| byte == END_OF_ITEM)
            .map(parse)
            .collect::<Option<_>>()
            .ok_or_else(out_of_step)
    }

    /// A message, or the error that came in its place.
    pub(super) fn pack(outcome: Result<Self>) -> Vec<f64> {
        let message = outcome
            .map(|message| [vec![END_OF_LIST], message.0.into()].concat())
            .unwrap_or_else(|error| {
                let facts = [
                    KINDS.iter().position(|&kind| kind == error.kind()),
                    error.row(),
                    error.column(),
                ];
                Self::default()
                    .with(facts.map(|fact| fact.map_or(0, |fact| fact + 1)))
                    .with([error])
                    .0
                    .into()
            });
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0.0, |all, &byte| 256.0 * all + f64::from(byte))
        };
        message.chunks(PACKED).map(number).collect()
    }

    pub(super) fn unpack(numbers: impl Iterator<Item = f64>) -> Result<Self> {
        let mut message = Self(
            numbers
                .flat_map(|number| (number as u64).to_le_bytes().into_iter().take(PACKED))
                .collect(),
        );
        let Some(&facts) = message.read::<usize>()?.first_chunk() else {
            return Ok(message);
        };
        let [kind, row, column] = facts.map(|fact| fact.checked_sub(1));
        let kind = kind.and_then(|kind| KINDS.get(kind)).unwrap_or(&Other);
        Err(Error::new(*kind, message.read::<String>()?.concat()).at(row, column))
    }
}
