use std::marker::PhantomData;

use super::Split;
use super::members::{ClassIndex, Members, check_splittable, checked_splits};
use crate::inputs::Observations;
use crate::kernel::Real;
use crate::learners::{BinaryClassifier, Samples};
use crate::outcomes::{Result, StopFlag};

/// Solves a [`MulticlassStrategy`](crate::MulticlassStrategy)'s binary problems, in parallel, on views of one matrix.
#[derive(Debug)]
pub struct Trainer<'a, T> {
    pub(crate) data: &'a Observations<'a>,
    index: ClassIndex,
    scalar: PhantomData<T>,
}

impl<'a, T: Real> Trainer<'a, T> {
    pub(super) fn new(data: &'a Observations<'a>) -> Result<Self> {
        check_splittable(data)?;
        Ok(Self {
            data,
            index: ClassIndex::new(data),
            scalar: PhantomData,
        })
    }

    /// The number of classes, which is at least 2.
    pub fn class_count(&self) -> usize {
        self.data.classes()
    }

    /// Trains a learner on each split, and returns the scorers in the same order on any number of threads.
    ///
    /// # Errors
    /// If a split is malformed or there are too many, or with the first problem's error, under its classes' names.
    /// Also if the learner's observer stops it.
    pub fn train<B: BinaryClassifier<T>>(
        &self,
        learner: &B,
        splits: impl IntoIterator<Item = Split>,
    ) -> Result<Vec<B::Scorer>> {
        learner.train_splits(self, &checked_splits(self.data, splits)?)
    }

    /// One split's rows, for a learner that has its own way through a strategy's problems.
    ///
    /// ```
    /// use logitron::{BinaryClassifier, CrossEntropy, Linear, LogisticRegression, OneVsAll, Result, Samples, Split, Trainer};
    ///
    /// /// Fits one member at a time, to hold only one's memory.
    /// struct InTurn(LogisticRegression);
    ///
    /// impl BinaryClassifier<f64> for InTurn {
    ///     type Scorer = Linear<f64, CrossEntropy>;
    ///     fn train(&self, samples: &Samples<'_, f64>) -> Result<Self::Scorer> {
    ///         self.0.train(samples)
    ///     }
    ///     fn train_splits(&self, trainer: &Trainer<'_, f64>, splits: &[Split]) -> Result<Vec<Self::Scorer>> {
    ///         splits.iter().map(|split| self.train(&trainer.samples(split)?)).collect()
    ///     }
    /// }
    ///
    /// let x = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
    /// let model = OneVsAll::new(InTurn(LogisticRegression::new().l2(1e-3))).fit(&x, &[1, 2, 3])?;
    /// assert_eq!(model.predict(&x)?, [1, 2, 3]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the split is malformed.
    pub fn samples(&self, split: &Split) -> Result<Samples<'a, T>> {
        let data = self.index.pose(self.data, split)?;
        Ok(Samples::new(data, StopFlag::default()))
    }

    pub(crate) fn train_each<S: Send>(
        &self,
        splits: &[Split],
        train: &(dyn Fn(&Samples<'_, T>) -> Result<S> + Sync),
    ) -> Result<Vec<S>> {
        let stop = StopFlag::default();
        let members = Members::of_splits(self.data, splits.iter().cloned(), None)?;
        members.map(self.data, &stop, &|_, data| {
            train(&Samples::new(data, stop.clone()))
        })
    }
}
