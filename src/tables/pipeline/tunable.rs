//! The learners that a pipeline can tune or stream, and how each poses its problems on a formula's features.

use super::PipelineModel;
use super::learner::{check_intercept, check_thresholds, strata_of};
use super::model::column_means;
use super::multilabel::{LabelsModel, with_label_lists};
use super::own_penalties::{Purpose, fit_own_penalties};
use crate::inputs::{Class, Dataset};
use crate::learners::{
    Additive, Conditional, LinearClassifier, Multilabel, OneVsAll, OneVsOne, Ordinal, OutputCodes,
    PosedInMemory, Settings, needs_a_likelihood,
};
use crate::losses::Loss;
use crate::models::Model;
use crate::models::saved::AnyModel;
use crate::outcomes::Result;
use crate::tables::formula::FittedFormula;

/// A learner whose penalty a [`Pipeline`](crate::Pipeline) can choose: a [`LinearClassifier`], alone or inside a built-in
/// strategy or a [`Multilabel`]; [`Ordinal`]; and [`Conditional`]. It cannot be implemented outside this crate.
///
/// ```
/// use logitron::{Formula, Frame, LinearSvm, OneVsAll, Pipeline, Result, Tunable};
///
/// fn best<E: Tunable>(learner: E, frame: &Frame) -> Result<E::Model> {
///     Pipeline::new(Formula::new("size ~ weight")?, learner).fit_tuned(frame)
/// }
///
/// let eggs = Frame::new().with("weight", 40..70)?.with("size", (0..30).map(|i| ["S", "M", "L"][i / 10]))?;
/// let model = best(OneVsAll::new(LinearSvm::new()), &eggs)?;
/// assert_eq!(model.score_record(&[("weight", 68)])?.label().to_string(), "L");
/// # Ok::<(), logitron::Error>(())
/// ```
#[expect(private_bounds, reason = "it seals the trait")]
pub trait Tunable: Poses<<Self as Tunable>::Model> {
    /// A [`PipelineModel`], or for a `Multilabel` a [`LabelsModel`].
    type Model: 'static;
}

/// A learner that a [`Pipeline`](crate::Pipeline) can fit to frames in shards: a [`LinearClassifier`], alone or inside a
/// built-in strategy. It cannot be implemented outside this crate.
///
/// The example of [`Pipeline::fit_shards`](crate::Pipeline::fit_shards) shows it in use.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait Streamable: Tunable<Model = PipelineModel> + Erases {}

pub(crate) trait Poses<M>: Clone + Sync {
    /// Whether the response holds lists of labels.
    const HAS_LISTS: bool = false;

    fn settings_mut(&mut self) -> &mut Settings;

    /// Takes over the formula's intercept, or its lack of one.
    fn adapt(&mut self, formula: &FittedFormula) -> Result<()> {
        let values = &mut self.settings_mut().values;
        check_intercept(values.intercept, formula)?;
        values.intercept = formula.has_intercept();
        Ok(())
    }

    fn pose_features<'a>(
        &'a self,
        data: &Dataset<'static, f64, Class>,
        formula: &'a FittedFormula,
    ) -> Result<PosedInMemory<'a, M>>;

    /// `fit_tuned` for a formula in which a `term` has its own penalty.
    fn tune_beside(
        &self,
        term: &str,
        _: &Dataset<'static, f64, Class>,
        _: &FittedFormula,
    ) -> Result<M> {
        Err(needs_a_likelihood(term))
    }
}

pub(crate) trait Erases: Additive {
    fn erased(model: Model<Class, Self::Scorer<f64>>) -> AnyModel<Class>;
}

/// Makes each of a learner's models one that scores raw records.
fn with_formula<'a, M: Into<AnyModel<Class>> + 'a>(
    posed: PosedInMemory<'a, M>,
    data: &Dataset<'_, f64, Class>,
    formula: &'a FittedFormula,
) -> Result<PosedInMemory<'a, PipelineModel>> {
    let means = column_means(data)?;
    Ok(posed.map(move |model| PipelineModel::with_means(formula.clone(), model.into(), &means)))
}

/// Takes each learner, the fields that lead to its classifier's settings, and any further methods.
macro_rules! streamable {
    ($($learner:ty => $($field:ident).+ $({ $($more:tt)* })?;)+) => {$(
        impl<F: Loss + Clone> Tunable for $learner {
            type Model = PipelineModel;
        }

        impl<F: Loss + Clone> Streamable for $learner {}

        impl<F: Loss + Clone> Poses<PipelineModel> for $learner {
            fn settings_mut(&mut self) -> &mut Settings {
                &mut self.$($field).+
            }

            fn pose_features<'a>(
                &'a self,
                data: &Dataset<'static, f64, Class>,
                formula: &'a FittedFormula,
            ) -> Result<PosedInMemory<'a, PipelineModel>> {
                with_formula(self.pose(data)?, data, formula)
            }

            $($($more)*)?
        }

        impl<F: Loss> Erases for $learner {
            fn erased(model: Model<Class, Self::Scorer<f64>>) -> AnyModel<Class> {
                model.into()
            }
        }
    )+};
}
streamable! {
    LinearClassifier<F> => settings {
        fn tune_beside(
            &self,
            _: &str,
            data: &Dataset<'static, f64, Class>,
            formula: &FittedFormula,
        ) -> Result<PipelineModel> {
            let fit = fit_own_penalties(self, data, formula, Purpose::FitTuned)?;
            PipelineModel::new(formula.clone(), fit.erased(), data)
        }
    };
    OneVsAll<LinearClassifier<F>> => learner.settings;
    OneVsOne<LinearClassifier<F>> => learner.settings;
    OutputCodes<LinearClassifier<F>> => learner.settings;
}

impl Tunable for Ordinal<Class> {
    type Model = PipelineModel;
}

impl Poses<PipelineModel> for Ordinal<Class> {
    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    fn adapt(&mut self, formula: &FittedFormula) -> Result<()> {
        check_thresholds(formula)
    }

    fn pose_features<'a>(
        &'a self,
        data: &Dataset<'static, f64, Class>,
        formula: &'a FittedFormula,
    ) -> Result<PosedInMemory<'a, PipelineModel>> {
        with_formula(self.pose(data)?, data, formula)
    }
}

impl Tunable for Conditional {
    type Model = PipelineModel;
}

impl Poses<PipelineModel> for Conditional {
    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// The strata take the intercept's place, whatever the formula has.
    fn adapt(&mut self, _: &FittedFormula) -> Result<()> {
        Ok(())
    }

    fn pose_features<'a>(
        &'a self,
        data: &Dataset<'static, f64, Class>,
        formula: &'a FittedFormula,
    ) -> Result<PosedInMemory<'a, PipelineModel>> {
        with_formula(self.pose(data, strata_of(data)?)?, data, formula)
    }
}

impl<F: Loss + Clone> Tunable for Multilabel<LinearClassifier<F>> {
    type Model = LabelsModel;
}

impl<F: Loss + Clone> Poses<LabelsModel> for Multilabel<LinearClassifier<F>> {
    const HAS_LISTS: bool = true;

    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.learner.settings
    }

    fn pose_features<'a>(
        &'a self,
        data: &Dataset<'static, f64, Class>,
        formula: &'a FittedFormula,
    ) -> Result<PosedInMemory<'a, LabelsModel>> {
        let posed = self.pose(&with_label_lists(data)?)?;
        Ok(posed.map(|model| LabelsModel::new(formula.clone(), model)))
    }
}
