use super::{Samples, Split, Trainer};
use crate::inputs::{AsFeatures, Dataset, Label};
use crate::kernel::Real;
use crate::models::{Model, Scorer};
use crate::outcomes::{Result, StopFlag};

/// A learner for two classes. Any [`MulticlassStrategy`](crate::MulticlassStrategy) extends it to more.
///
/// ```
/// use logitron::nalgebra::DMatrix;
/// use logitron::{BinaryClassifier, Features, OneVsOne, Result, Samples, Scorer};
///
/// /// Cuts the first feature halfway between the two classes' means.
/// struct Midpoint;
/// struct Cut([f64; 2]);
///
/// impl BinaryClassifier<f64> for Midpoint {
///     type Scorer = Cut;
///     fn train(&self, samples: &Samples<'_, f64>) -> Result<Cut> {
///         let (x, mut sums, mut totals) = (samples.features().to_matrix(), [0.0; 2], [0.0; 2]);
///         for (row, (target, weight)) in samples.targets().zip(samples.weights()).enumerate() {
///             sums[target as usize] += weight * x[(row, 0)];
///             totals[target as usize] += weight;
///         }
///         Ok(Cut([sums[0] / totals[0], sums[1] / totals[1]]))
///     }
/// }
///
/// impl Scorer for Cut {
///     type Scalar = f64;
///     fn scores(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
///         Ok(x.to_matrix().columns(0, 1).map(|x| (x - self.0[0]).abs() - (x - self.0[1]).abs()))
///     }
/// }
///
/// let model = OneVsOne::new(Midpoint).fit(&[[0.0], [5.0], [9.0]], &['a', 'b', 'c'])?;
/// assert_eq!(model.predict(&[[6.0]])?, ['b']);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait BinaryClassifier<T: Real>: Sync {
    /// What training gives. It has one score to a row, which is positive for the class whose target is 1.
    type Scorer: Scorer<Scalar = T>;

    /// Learns from checked samples.
    ///
    /// # Errors
    /// The learner's own.
    fn train(&self, samples: &Samples<'_, T>) -> Result<Self::Scorer>;

    /// Whether the fit is unique without columns of full rank, as it is under a penalty. A pipeline then gives every level
    /// of a factor a column, so that no level's name decides how far it is shrunk. Say `false` to get base levels.
    fn is_penalized(&self) -> bool {
        true
    }

    /// A scorer of so many `features` that is sure of the positive class in any row. [`Multilabel`](crate::Multilabel) takes it for a
    /// label that every row has, and without one refuses such a label.
    ///
    /// ```
    /// use logitron::{LogisticRegression, Multilabel};
    ///
    /// let x = [[0.0], [1.0]];
    /// let model = Multilabel::new(LogisticRegression::new().l2(0.1)).fit(&x, &[vec!["news"], vec!["news", "sport"]])?;
    /// assert_eq!(model.probabilities(&x)?[(0, 0)], 1.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    fn always_positive(&self, features: usize) -> Option<Self::Scorer> {
        let _ = features;
        None
    }

    /// Learns each of a strategy's binary problems. By default it calls [`train`](Self::train) for each, in parallel.
    ///
    /// Replace it if the problems can share work, as [`LinearClassifier`](crate::LinearClassifier) shares its passes in
    /// one-vs-all. The example of [`Trainer::samples`] does so.
    ///
    /// # Errors
    /// The first problem's, under its classes' names.
    fn train_splits(
        &self,
        trainer: &Trainer<'_, T>,
        splits: &[Split],
    ) -> Result<Vec<Self::Scorer>> {
        trainer.train_each(splits, &|samples| self.train(samples))
    }

    /// Fits a model to rows and their labels.
    ///
    /// # Errors
    /// If the data is invalid or does not have two classes, or training fails.
    fn fit<X: AsFeatures<Scalar = T> + ?Sized, L: Label>(
        &self,
        x: &X,
        y: &[L],
    ) -> Result<Model<L, Self::Scorer>>
    where
        Self: Sized,
    {
        self.fit_with(&Dataset::new(x, y)?)
    }

    /// Fits a model to a [`Dataset`], which can carry weights, offsets and names.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit).
    fn fit_with<L: Label>(&self, data: &Dataset<'_, T, L>) -> Result<Model<L, Self::Scorer>>
    where
        Self: Sized,
    {
        let (classes, data) = data.observe()?;
        data.require_two_classes("this learner")?;
        data.require_finite()?;
        let samples = Samples::new(data.toward_event(), StopFlag::default());
        Ok(Model::of(classes, self.train(&samples)?, &samples.data))
    }
}
