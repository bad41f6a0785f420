//! Numbers, texts and errors written as numbers, so that a sum can carry them.

use std::collections::VecDeque;

use crate::base::{Error, ErrorKind, Result, fail};

const KINDS: [ErrorKind; 13] = {
    use ErrorKind::*;
    [
        Other,
        InvalidValue,
        Shape,
        Classes,
        InvalidSetting,
        Unsupported,
        TooLarge,
        Separation,
        NotConverged,
        Diverged,
        Numerical,
        Format,
        Io,
    ]
};

pub(crate) fn out_of_step() -> Error {
    fail!(
        InvalidSetting,
        "the workers are out of step: run the same program on all, with the same settings and optimizer"
    )
}

/// Lists that are read in the order of writing.
#[derive(Default)]
pub(super) struct Message(pub VecDeque<f64>);

impl Message {
    pub fn numbers(mut self, numbers: impl IntoIterator<Item = f64, IntoIter: ExactSizeIterator>) -> Self {
        let numbers = numbers.into_iter();
        self.0.push_back(numbers.len() as f64);
        self.0.extend(numbers);
        self
    }

    pub fn texts(mut self, texts: impl IntoIterator<Item: AsRef<str>, IntoIter: ExactSizeIterator>) -> Self {
        let texts = texts.into_iter();
        self.0.push_back(texts.len() as f64);
        texts.fold(self, |message, text| message.numbers(text.as_ref().bytes().map(f64::from)))
    }

    /// A message, or the error that came in its place.
    pub fn of_outcome(outcome: Result<Self>) -> Self {
        match outcome {
            Ok(mut message) => {
                message.0.push_front(0.0);
                message
            }
            Err(error) => {
                let kind = KINDS.iter().position(|&kind| kind == error.kind()).or(Some(0));
                let facts = [kind, error.row(), error.column()].map(|fact| fact.map_or(-1.0, |fact| fact as f64));
                Self::default().numbers(facts).texts([error.to_string()])
            }
        }
    }

    pub fn into_outcome(mut self) -> Result<Self> {
        let facts = self.read_numbers()?;
        let Some(&[kind, row, column]) = facts.first_chunk() else { return Ok(self) };
        let place = |place: f64| (place >= 0.0).then_some(place as usize);
        let kind = *KINDS.get(kind as usize).ok_or_else(out_of_step)?;
        Err(Error::new(kind, self.read_texts()?.concat()).at(place(row), place(column)))
    }

    fn read_count(&mut self) -> Result<usize> {
        self.0.pop_front().map(|count| count as usize).filter(|&count| count <= self.0.len()).ok_or_else(out_of_step)
    }

    pub fn read_numbers(&mut self) -> Result<Vec<f64>> {
        self.read_count().map(|count| self.0.drain(..count).collect())
    }

    pub fn read_texts(&mut self) -> Result<Vec<String>> {
        let text = |bytes: Vec<f64>| String::from_utf8(bytes.into_iter().map(|byte| byte as u8).collect());
        (0..self.read_count()?).map(|_| text(self.read_numbers()?).map_err(|_| out_of_step())).collect()
    }
}
