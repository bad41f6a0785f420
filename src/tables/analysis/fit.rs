use std::fmt;
use std::ops::Deref;

use crate::inputs::{Class, Dataset};
use crate::learners::{Conditional, LinearClassifier, Ordinal, SoftmaxRegression};
use crate::losses::Loss;
use crate::losses::{CrossEntropy, Link};
use crate::models::saved::AnyModel;
use crate::models::{Cumulative, Linear, Model};
use crate::outcomes::{Result, fail};
use crate::statistics::{Inference, ProbabilityIntervals, Robust, Role, Terms};
use crate::tables::formula::{FittedFormula, Space, complete_groups};
use crate::tables::frame::Frame;
use crate::tables::pipeline::{Pipeline, PipelineModel, strata_of};
use crate::tables::pipeline::{Purpose, fit_own_penalties};

/// The [`Inference`] of a [`Pipeline`], which knows its formula and borrows its frame. It has all that an `Inference` has,
/// and adds tests by term, and effects, ratios and curves by [`variable`](Self::variable).
///
/// - An effect is a change from the base level for a factor or a column of 0 and 1, and else a slope. A slope leaves out the
///   jumps of `bins` and comparisons, and a number that only those read has none. Its curve shows them.
/// - Means are over the fitted rows, each with its weight, whatever its trials. So within an interaction, a contrast is
///   averaged over the rows, where `emmeans` takes a balanced grid.
/// - Beside sandwich errors, only Wald's tests are given.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline, Robust};
///
/// let trial = Frame::new()
///     .with("cured", (0..90).map(|i| (i * i + i / 7) % 10 < 2 + 3 * (i % 3)))?
///     .with("arm", (0..90).map(|i| ["a", "b", "c"][i % 3]))?
///     .with("age", (0..90).map(|i| 30 + i * 7 % 40))?
///     .with("clinic", (0..90).map(|i| i / 3))?;
/// let fit = Pipeline::new(Formula::new("cured ~ arm + log(age)")?, LogisticRegression::new()).infer(&trial)?;
/// println!("{fit}\n{}\n{}", fit.term_tests()?, fit.effects()?);
/// assert_eq!(fit.formula().term_names(), ["arm", "log(age)"]);
///
/// let new = Frame::new().with("arm", ["c"])?.with("age", [50])?;
/// let (model, limits) = (fit.model()?, fit.probability_intervals(&new)?);
/// assert!(limits.lower()[(0, 1)] < model.probabilities(&new)?[(0, 1)]);
///
/// println!("{}", fit.clone().robust(Robust::Hc3)?.level(0.9)?);
/// println!("{}", fit.clustered("clinic")?);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone)]
pub struct Analysis<'a, S = Linear<f64, CrossEntropy>> {
    pub(super) inference: Inference<'static, Class, S>,
    pub(super) formula: FittedFormula,
    pub(super) frame: &'a Frame,
    pub(super) data: Dataset<'static, f64, Class>,
    /// Where terms have their own penalties, the inference lacks the random effects' columns, and so cannot make it.
    model: Option<AnyModel<Class>>,
}

impl<F: Link> Pipeline<LinearClassifier<F>> {
    /// Fits, and works out standard errors and tests. See [`Analysis`].
    ///
    /// # Errors
    /// As for the learner's own `infer`, and for [`Formula::fit`](crate::Formula::fit). Also if the formula has filled a value
    /// in, unless you [`allow_imputed`](Self::allow_imputed).
    pub fn infer<'a>(&self, frame: &'a Frame) -> Result<Analysis<'a, Linear<f64, F>>> {
        self.infer_linear(frame, |learner, data| learner.infer(data))
    }
}

impl Pipeline<SoftmaxRegression> {
    /// Fits, and works out standard errors and tests for each class against the first that is not the event. See [`Analysis`].
    ///
    /// # Errors
    /// As for [`SoftmaxRegression::infer`], and for [`Formula::fit`](crate::Formula::fit).
    pub fn infer<'a>(&self, frame: &'a Frame) -> Result<Analysis<'a>> {
        self.infer_linear(frame, |learner, data| learner.infer(data))
    }
}

impl Pipeline<Ordinal<Class>> {
    /// Fits, and works out standard errors and tests. See [`Analysis`].
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Ordinal, Pipeline};
    ///
    /// let survey = Frame::new().with("mood", ["bad", "fair", "good"].repeat(2))?.with("sun", [0, 0, 0, 1, 1, 1])?.with("n", [9, 5, 2, 2, 5, 9])?;
    /// let learner = Ordinal::new(LogisticRegression::new()).order(["bad", "fair", "good"]);
    /// let fit = Pipeline::new(Formula::new("mood ~ sun")?, learner).weight("n").infer(&survey)?;
    /// assert!(fit.terms().estimate("sun")?.odds_ratio()? > 5.0 && fit.proportional_odds_test()?.p_value() > 0.5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Ordinal::infer`], and for [`Formula::fit`](crate::Formula::fit).
    pub fn infer<'a>(&self, frame: &'a Frame) -> Result<Analysis<'a, Cumulative<f64>>> {
        let (formula, data, learner) = self.encoded(&self.training(frame)?)?;
        self.analysis(formula, frame, data, |data| learner.infer(data))
    }
}

impl Pipeline<Conditional> {
    /// Fits, and works out standard errors and tests. The example of [`strata`](Self::strata) shows it in use.
    ///
    /// # Errors
    /// As for [`Conditional::infer`], and for [`Formula::fit`](crate::Formula::fit).
    pub fn infer<'a>(&self, frame: &'a Frame) -> Result<Analysis<'a, Linear<f64>>> {
        let (formula, data, learner) = self.encoded(&self.training(frame)?)?;
        self.analysis(formula, frame, data, |data| {
            learner.infer(data, strata_of(data)?)
        })
    }
}

/// A learner's own `infer`.
type Infer<F, G> = fn(
    &LinearClassifier<F>,
    &Dataset<'static, f64, Class>,
) -> Result<Inference<'static, Class, Linear<f64, G>>>;

impl<F: Loss + Clone> Pipeline<LinearClassifier<F>> {
    fn infer_linear<'a, G>(
        &self,
        frame: &'a Frame,
        infer: Infer<F, G>,
    ) -> Result<Analysis<'a, Linear<f64, G>>> {
        let (formula, data, learner) = self.encoded(&self.training(frame)?)?;
        if formula.encoder.plan.own_atom().is_none() {
            return self.analysis(formula, frame, data, |data| infer(&learner, data));
        }
        let mut model = None;
        let analysis = self.analysis(formula.clone(), frame, data, |data| {
            let mut fit = fit_own_penalties(&learner, data, &formula, Purpose::Infer)
                .map_err(|error| formula.explain(error))?;
            let inference = fit
                .inference
                .take()
                .ok_or_else(|| fail!(Unsupported, "this fit has no covariance"))?;
            Inference::linear(model.insert(fit.erased()).classes().to_vec(), inference)
        })?;
        Ok(Analysis { model, ..analysis })
    }
}

impl<E> Pipeline<E> {
    fn analysis<'a, S>(
        &self,
        formula: FittedFormula,
        frame: &'a Frame,
        mut data: Dataset<'static, f64, Class>,
        infer: impl FnOnce(&Dataset<'static, f64, Class>) -> Result<Inference<'static, Class, S>>,
    ) -> Result<Analysis<'a, S>> {
        data.filled_rows = Ok(formula.count_filled_rows(frame, &data, self.allows_imputed)?);
        let inference = infer(&data)?;
        Ok(Analysis {
            inference,
            formula,
            frame,
            data,
            model: None,
        })
    }
}

impl<S> Analysis<'_, S> {
    /// The terms, and the features that each has.
    pub fn formula(&self) -> &FittedFormula {
        &self.formula
    }

    /// As [`Inference::terms`]. Their forest plot shows each factor's base level, and leaves out the columns of a curve.
    pub fn terms(&self) -> Terms {
        self.described(self.inference.terms())
    }

    /// The same for [`Inference::table`].
    pub fn table(&self) -> Terms {
        self.described(self.inference.table())
    }

    /// With what the formula knows of each line.
    fn described(&self, mut table: Terms) -> Terms {
        let layout = self.formula.encoder.layout(Space::Features);
        let in_curves =
            Vec::from_iter((0..layout.terms.len()).map(|term| self.formula.is_part_of_curve(term)));
        let slopes = table
            .lines
            .iter_mut()
            .filter(|line| line.role == Role::Effect);
        let is_listed = |&column: &usize| !self.formula.encoder.plan.is_own(layout.term_of(column));
        for (line, column) in slopes.zip((0..layout.width).filter(is_listed).cycle()) {
            let term = layout.term_of(column);
            if in_curves[term] {
                line.role = Role::Basis;
            } else if column == layout.terms[term].0.start {
                line.reference = self.formula.base_level(term);
            }
        }
        table.outcomes = Some(self.study().outcomes());
        table
    }

    /// The fitted pipeline, to score records with or to save. Its coefficients are the table's.
    ///
    /// # Errors
    /// As for [`Inference::model`].
    pub fn model(&self) -> Result<PipelineModel>
    where
        S: Send,
        Model<Class, S>: Into<AnyModel<Class>>,
    {
        let model = match &self.model {
            Some(model) => model.clone(),
            None => self.inference.model()?.into(),
        };
        PipelineModel::new(self.formula.clone(), model, &self.data)
    }

    /// As [`Inference::level`].
    ///
    /// # Errors
    /// As for that.
    pub fn level(self, level: f64) -> Result<Self> {
        Ok(Self {
            inference: self.inference.level(level)?,
            ..self
        })
    }

    /// As [`Inference::robust`].
    ///
    /// # Errors
    /// As for that.
    pub fn robust(self, kind: Robust) -> Result<Self> {
        Ok(Self {
            inference: self.inference.robust(kind)?,
            ..self
        })
    }

    /// As [`Inference::clustered`], in the groups of one of the frame's columns.
    ///
    /// # Errors
    /// As for that; or if the column is absent, or has a missing value in a row that was fitted.
    pub fn clustered(self, column: &str) -> Result<Self> {
        let fitted = self.data.weighted_rows()?;
        let groups = complete_groups(self.frame, column, |row| fitted.binary_search(&row).is_ok())?;
        Ok(Self {
            inference: self.inference.clustered(&groups)?,
            ..self
        })
    }

    /// As [`Inference::probability_intervals`], for the rows of a frame, with their offsets.
    ///
    /// # Errors
    /// As for that, and for [`FittedFormula::features`].
    pub fn probability_intervals(&self, frame: &Frame) -> Result<ProbabilityIntervals> {
        let encoder = &self.formula.encoder;
        let (x, offsets) = encoder.matrix(
            &encoder.rows(frame)?,
            (frame.rows(), &Some),
            Space::Features,
        )?;
        self.inference
            .fit
            .probability_intervals(&x.design, offsets.as_deref())
    }
}

impl<S> Deref for Analysis<'_, S> {
    type Target = Inference<'static, Class, S>;

    fn deref(&self) -> &Self::Target {
        &self.inference
    }
}

impl<S> fmt::Display for Analysis<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inference.fmt(f)
    }
}

impl<S> fmt::Debug for Analysis<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Analysis")
            .field("formula", &self.formula.text())
            .field("inference", &self.inference)
            .finish()
    }
}
