use super::members::{Members, Splits, check_splittable};
use super::{OneVsAll, OneVsOne, OutputCodes, Trainer};
use crate::inputs::{AsFeatures, Dataset, Label, Observations};
use crate::kernel::Real;
use crate::learners::{Additive, BinaryClassifier, Family, LinearClassifier, Solution};
use crate::losses::Loss;
use crate::models::{Ensemble, Linear, Model, Scorer, several_scores};
use crate::outcomes::{Result, fail};

/// A way to choose binary problems and to join their scorers. The [`Trainer`] owns the rows and the threads.
///
/// ```
/// use logitron::nalgebra::DMatrix;
/// use logitron::{BinaryClassifier, Features, LogisticRegression, MulticlassStrategy, Result, Scorer, Split, Trainer};
///
/// /// For ordered classes: learns "above class k?" for each k.
/// struct Ordinal<B>(B);
/// struct Steps<S>(Vec<S>);
///
/// impl<B: BinaryClassifier<f64>> MulticlassStrategy<f64> for Ordinal<B> {
///     type Scorer = Steps<B::Scorer>;
///     fn train(&self, trainer: &Trainer<'_, f64>) -> Result<Self::Scorer> {
///         let splits = (1..trainer.class_count()).map(|k| Split::new(k..trainer.class_count(), 0..k));
///         trainer.train(&self.0, splits).map(Steps)
///     }
/// }
///
/// impl<S: Scorer<Scalar = f64>> Scorer for Steps<S> {
///     type Scalar = f64;
///     fn scores(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
///         let mut scores = DMatrix::zeros(x.rows(), self.0.len() + 1);
///         for (k, step) in self.0.iter().enumerate() {
///             let next = scores.column(k) + step.scores(x)?.column(0);
///             scores.set_column(k + 1, &next);
///         }
///         Ok(scores)
///     }
/// }
///
/// let model = Ordinal(LogisticRegression::new().l2(1e-3)).fit(&[[0.0], [1.0], [2.0]], &[1, 2, 3])?;
/// assert_eq!(model.predict(&[[1.1]])?, [2]);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait MulticlassStrategy<T: Real> {
    /// What training gives. It has a score for each class.
    type Scorer: Scorer<Scalar = T>;

    /// Has the trainer solve some binary problems, and joins the results.
    ///
    /// # Errors
    /// Any from the trainer, or the strategy's own.
    fn train(&self, trainer: &Trainer<'_, T>) -> Result<Self::Scorer>;

    /// Fits a model to rows and their labels.
    ///
    /// # Errors
    /// If the data is invalid, or a binary problem fails. The error then names its classes.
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

    /// Fits a model to a [`Dataset`], which can carry weights and names.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), or if there are offsets or soft targets, which have no meaning across problems.
    fn fit_with<L: Label>(&self, data: &Dataset<'_, T, L>) -> Result<Model<L, Self::Scorer>>
    where
        Self: Sized,
    {
        let (classes, data) = data.observe()?;
        let scorer = self.train(&Trainer::new(&data)?)?;
        Ok(Model::of(classes, scorer, &data))
    }
}

/// Joins the solutions of a built-in strategy's members.
pub(crate) fn ensemble<T: Real, F>(
    family: &Family<'_>,
    solutions: Vec<Solution>,
) -> Result<Ensemble<Linear<T, F>>> {
    let Family::Members(
        _,
        Members::Splits(Splits {
            decoder: Some(decoder),
            index,
            ..
        }),
    ) = family
    else {
        return Err(fail!(
            Unsupported,
            "these are no members of a built-in strategy"
        ));
    };
    let members = solutions.into_iter().map(Solution::into_linear);
    Ensemble::new(
        members.collect::<Result<_>>()?,
        decoder.clone(),
        index.classes(),
    )
}

/// Makes a strategy of each type that has a `learner`, and a `plan` of its splits and their decoder.
macro_rules! strategies {
    ($($strategy:ident),+) => {$(
        impl<T: Real, B: BinaryClassifier<T>> MulticlassStrategy<T> for $strategy<B> {
            type Scorer = Ensemble<B::Scorer>;

            fn train(&self, trainer: &Trainer<'_, T>) -> Result<Self::Scorer> {
                let classes = trainer.class_count();
                let (splits, decoder) = self.plan(classes)?;
                Ensemble::new(trainer.train(&self.learner, splits)?, decoder, classes)
            }
        }

        // The trait's two methods stand here too, so that callers need no import.
        impl<B> $strategy<B> {
            /// Fits a model to rows and their labels.
            ///
            /// # Errors
            /// If the data is invalid, or a binary problem fails. The error then names its classes.
            pub fn fit<X: AsFeatures + ?Sized, L: Label>(
                &self,
                x: &X,
                y: &[L],
            ) -> Result<Model<L, Ensemble<B::Scorer>>>
            where
                B: BinaryClassifier<X::Scalar>,
            {
                MulticlassStrategy::fit(self, x, y)
            }

            /// Fits a model to a [`Dataset`], which can carry weights and names.
            ///
            /// # Errors
            /// As for [`fit`](Self::fit), or if there are offsets or soft targets.
            pub fn fit_with<T: Real, L: Label>(
                &self,
                data: &Dataset<'_, T, L>,
            ) -> Result<Model<L, Ensemble<B::Scorer>>>
            where
                B: BinaryClassifier<T>,
            {
                MulticlassStrategy::fit_with(self, data)
            }
        }

        impl<F: Loss> Additive for $strategy<LinearClassifier<F>> {
            type Loss = F;
            type Scorer<T: Real> = Ensemble<Linear<T, F>>;

            fn classifier(&self) -> &LinearClassifier<F> {
                &self.learner
            }

            fn family(&self, data: &Observations<'_>) -> Result<Family<'_>> {
                check_splittable(data)?;
                if self.learner.loss.is_multinomial() {
                    return Err(several_scores());
                }
                let (splits, decoder) = self.plan(data.classes())?;
                let members = Members::of_splits(data, splits, Some(decoder))?;
                Ok(Family::Members(&self.learner.loss, members))
            }

            fn scorer<T: Real>(
                family: &Family<'_>,
                solutions: Vec<Solution>,
            ) -> Result<Ensemble<Linear<T, F>>> {
                ensemble(family, solutions)
            }

            #[cfg(feature = "serde")]
            fn identity(&self) -> String {
                self.name()
            }
        }
    )+};
}
strategies!(OneVsAll, OneVsOne, OutputCodes);
