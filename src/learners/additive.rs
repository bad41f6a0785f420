//! The learners whose risks are sums over rows, and which can therefore take their rows in shards.

use super::{Family, InMemory, LinearClassifier, Posed, PosedInMemory, Solution, Source};
use crate::inputs::{Dataset, Label, Observations};
use crate::kernel::Real;
use crate::losses::Loss;
use crate::models::{Linear, Model, Scorer};
use crate::outcomes::Result;

/// A [`LinearClassifier`], alone or inside a built-in strategy.
pub(crate) trait Additive {
    type Loss: Loss;
    type Scorer<T: Real>: Scorer<Scalar = T>;

    fn classifier(&self) -> &LinearClassifier<Self::Loss>;

    /// Its problems, which depend on the rows' classes and not on their values.
    fn family(&self, data: &Observations<'_>) -> Result<Family<'_>>;

    fn scorer<T: Real>(family: &Family<'_>, solutions: Vec<Solution>) -> Result<Self::Scorer<T>>;

    /// All that decides its problems beside the classifier, for workers to compare.
    #[cfg(feature = "serde")]
    fn identity(&self) -> String;

    /// Takes a model of the right classes and columns, which is still `blank`.
    fn pose_on<'a, S: Source, T: Real, L: Label + 'a>(
        &'a self,
        source: S,
        blank: Model<L, ()>,
    ) -> Posed<'a, S, Model<L, Self::Scorer<T>>> {
        let settings = self.classifier().settings.clone();
        Posed::new(settings, source, move |family, solutions| {
            Ok(blank.with_scorer(Self::scorer(family, solutions)?))
        })
    }

    fn pose<'a, T: Real, L: Label>(
        &'a self,
        data: &Dataset<'a, T, L>,
    ) -> Result<PosedInMemory<'a, Model<L, Self::Scorer<T>>>> {
        let (classes, data) = data.observe()?;
        let blank = Model::of(classes, (), &data);
        let source = InMemory::new(&self.classifier().settings, self.family(&data)?, data)?;
        Ok(self.pose_on(source, blank))
    }
}

impl<F: Loss> Additive for LinearClassifier<F> {
    type Loss = F;
    type Scorer<T: Real> = Linear<T, F>;

    fn classifier(&self) -> &Self {
        self
    }

    fn family(&self, _: &Observations<'_>) -> Result<Family<'_>> {
        Ok(Family::Single(&self.loss))
    }

    fn scorer<T: Real>(_: &Family<'_>, mut solutions: Vec<Solution>) -> Result<Linear<T, F>> {
        solutions.remove(0).into_linear()
    }

    #[cfg(feature = "serde")]
    fn identity(&self) -> String {
        String::new()
    }
}
