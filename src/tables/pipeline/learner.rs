use super::own_penalties::{Purpose, fit_own_penalties};
use super::tunable::Poses;
use crate::inputs::{Class, Dataset};
use crate::learners::multiclass::{OneVsAll, OneVsOne, OutputCodes};
use crate::learners::{BinaryClassifier, Conditional, LinearClassifier, Ordinal, Perceptron};
use crate::losses::Loss;
use crate::models::Linear;
use crate::models::saved::AnyModel;
use crate::outcomes::{Result, ensure, fail};
use crate::tables::formula::FittedFormula;

/// What a [`Pipeline`](crate::Pipeline) can fit: every built-in learner and strategy, and yours if its scores are linear.
///
/// Any other learner can be given a [`FittedFormula`]'s `dataset`.
///
/// ```
/// use logitron::io::Class;
/// use logitron::{AnyModel, Dataset, FittedFormula, Formula, Frame, Learner, LogisticRegression, Pipeline, Result};
///
/// /// A ridge that leaves the first term free.
/// struct FirstFree;
///
/// impl Learner for FirstFree {
///     fn learn(&self, data: &Dataset<'_, f64, Class>, formula: &FittedFormula) -> Result<AnyModel<Class>> {
///         let mut factors = vec![1.0; formula.feature_count()];
///         factors[formula.term_columns()[0].clone()].fill(0.0);
///         LogisticRegression::new().l2(0.1).penalty_factors(factors).learn(data, formula)
///     }
/// }
///
/// let frame = Frame::new().with("y", [0, 1, 0, 1])?.with("x", [1, 2, 3, 4])?.with("z", [0, 5, 1, 4])?;
/// assert_eq!(Pipeline::new(Formula::new("y ~ x + z")?, FirstFree).fit(&frame)?.predict(&frame)?[1], 1);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Learner: Sync {
    /// Fits the features that a formula has made. The model must have no intercept unless the formula has.
    ///
    /// # Errors
    /// The learner's own.
    fn learn(
        &self,
        data: &Dataset<'_, f64, Class>,
        formula: &FittedFormula,
    ) -> Result<AnyModel<Class>>;

    /// As [`BinaryClassifier::is_penalized`]: whether every level of a factor is to have a column.
    fn is_penalized(&self) -> bool {
        true
    }
}

/// Fails if a formula leaves a base level to an intercept that the learner does not fit.
pub(super) fn check_intercept(learner_has_one: bool, formula: &FittedFormula) -> Result<()> {
    ensure!(
        learner_has_one || !formula.has_intercept(),
        Unsupported,
        "the formula has an intercept, and the learner has none: add `0 +` to the formula"
    );
    Ok(())
}

impl<F: Loss + Clone> Learner for LinearClassifier<F> {
    fn learn(
        &self,
        data: &Dataset<'_, f64, Class>,
        formula: &FittedFormula,
    ) -> Result<AnyModel<Class>> {
        let mut learner = self.clone();
        learner.adapt(formula)?;
        if formula.encoder.plan.own_atom().is_some() {
            return Ok(fit_own_penalties(&learner, data, formula, Purpose::Fit)?.erased());
        }
        learner.fit_with(data).map(Into::into)
    }

    fn is_penalized(&self) -> bool {
        self.settings.is_penalized()
    }
}

impl Learner for Perceptron {
    fn learn(
        &self,
        data: &Dataset<'_, f64, Class>,
        formula: &FittedFormula,
    ) -> Result<AnyModel<Class>> {
        check_intercept(self.settings().intercept, formula)?;
        self.clone()
            .intercept(formula.has_intercept())
            .fit_with(data)
            .map(Into::into)
    }
}

impl Learner for Ordinal<Class> {
    fn learn(
        &self,
        data: &Dataset<'_, f64, Class>,
        formula: &FittedFormula,
    ) -> Result<AnyModel<Class>> {
        check_thresholds(formula)
            .and_then(|()| self.fit_with(data))
            .map(Into::into)
    }

    fn is_penalized(&self) -> bool {
        self.settings.is_penalized()
    }
}

pub(crate) fn check_thresholds(formula: &FittedFormula) -> Result<()> {
    ensure!(
        formula.has_intercept(),
        Unsupported,
        "an ordinal model's thresholds are its intercepts, so its formula takes no `0 +`"
    );
    Ok(())
}

impl Learner for Conditional {
    fn learn(&self, data: &Dataset<'_, f64, Class>, _: &FittedFormula) -> Result<AnyModel<Class>> {
        self.fit_with(data, strata_of(data)?).map(Into::into)
    }

    fn is_penalized(&self) -> bool {
        self.settings.is_penalized()
    }
}

pub(crate) fn strata_of<'d>(data: &'d Dataset<'_, f64, Class>) -> Result<&'d [Option<u64>]> {
    let unnamed = || {
        fail!(
            Unsupported,
            "conditional regression needs each row's stratum: set the pipeline's `strata`"
        )
    };
    data.strata
        .as_deref()
        .map(Vec::as_slice)
        .ok_or_else(unnamed)
}

macro_rules! strategies {
    ($($strategy:ident),+) => {$(
        impl<F, B: BinaryClassifier<f64, Scorer = Linear<f64, F>>> Learner for $strategy<B> {
            fn learn(&self, data: &Dataset<'_, f64, Class>, _: &FittedFormula) -> Result<AnyModel<Class>> {
                self.fit_with(data).map(Into::into)
            }

            fn is_penalized(&self) -> bool {
                self.learner.is_penalized()
            }
        }
    )+};
}
strategies!(OneVsAll, OneVsOne, OutputCodes);
