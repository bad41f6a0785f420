use std::marker::PhantomData;

use crate::inputs::{Features, Observations};
use crate::kernel::Real;
use crate::outcomes::StopFlag;

/// Checked training data, as a [`BinaryClassifier`](crate::BinaryClassifier) receives it.
///
/// There is at least one row of each class, every weight is positive, and every value is finite.
/// The example of `BinaryClassifier` shows it in use.
#[derive(Clone, Debug)]
pub struct Samples<'a, T> {
    pub(crate) data: Observations<'a>,
    pub(crate) job: StopFlag,

    scalar: PhantomData<T>,
}

impl<'a, T: Real> Samples<'a, T> {
    pub(crate) fn new(data: Observations<'a>, job: StopFlag) -> Self {
        Self {
            data,
            job,

            scalar: PhantomData,
        }
    }

    /// The rows.
    pub fn features(&self) -> Features<'a, T> {
        Features::of(self.data.design.clone())
    }

    /// Each row's target: 1 for the event, 0 for the other, or between them if it is soft.
    pub fn targets(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        (0..self.data.rows()).map(|row| self.data.targets.get(row))
    }

    /// Each row's weight, scaled so that the mean is 1.
    pub fn weights(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        (0..self.data.rows()).map(|row| self.data.weight(row))
    }

    /// What is to be added to each row's score, if anything. A learner that cannot do so should return an error.
    pub fn offsets(&self) -> Option<&[f64]> {
        self.data.offsets.as_ref().map(|offsets| offsets.as_slice())
    }
}
