use super::by_term::ByTerm;
use super::{Learner, PipelineModel};
use crate::inputs::{Class, Dataset, Weights};
use crate::learners::{Conditional, needs_a_likelihood};
use crate::measures::Truth;
use crate::outcomes::{Result, ensure};
use crate::tables::formula::{FittedFormula, Formula, Response, Roles, Training};
use crate::tables::frame::Frame;
use crate::tuning::{Criterion, Fold, Folds, Validation};

/// A [`Formula`] and a [`Learner`]: from a raw table to a model that scores raw records.
///
/// A penalty falls on numbers in their standard deviations,
/// unless the learner has [`raw_units`](crate::LinearClassifier::raw_units). Levels, words and hashes keep their scale, as does
/// a number with only two values. Under a penalty every level has a column.
///
/// Wherever it splits the rows, each fold learns its own levels, knots, fill values and word weights, so nothing leaks from
/// the rows that it tests. A level that a fold has not seen is scored as the average.
///
/// For a number with two values, their distance stands in for the deviation, and within an interaction with a factor, the root
/// mean square of the values that are not zero. The origin of a number changes a penalised model if that number is crossed with
/// a factor, or there is no intercept; and under `log`, a unit is an origin.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
///
/// let reviews = Frame::new()
///     .with("text", ["great food", "great staff", "cold food", "rude staff"])?
///     .with("liked", [true, true, false, false])?;
/// let model = Pipeline::new(Formula::new("liked ~ words(text)")?, LogisticRegression::new().l2(0.01)).fit(&reviews)?;
///
/// let answer = model.score_record(&[("text", "Great soup!")])?;
/// assert!(answer.label().to_string() == "true" && answer.probability()? > 0.8);
/// assert_eq!(answer.reasons(1)[0].feature(), Some("words(text)=great"));
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pipeline<E> {
    pub(super) formula: Formula,
    pub(crate) learner: E,
    weight: Option<String>,
    declared_weights: Option<Weights>,
    strata: Option<String>,
    pub(crate) allows_imputed: bool,
    pub(super) by_term: Option<ByTerm<E>>,
}

impl<E> Pipeline<E> {
    /// The formula's `0 +` turns a learner's intercept off. To `fit` a multiclass strategy or a `Multilabel`, you have to
    /// do that too.
    pub fn new(formula: Formula, learner: E) -> Self {
        Self {
            formula,
            learner,
            weight: None,
            declared_weights: None,
            strata: None,
            allows_imputed: false,
            by_term: None,
        }
    }

    /// Names a column of weights, which `.` then leaves out. Knots, fill values and word weights count each row once, unless its weight is 0.
    pub fn weight(self, column: impl Into<String>) -> Self {
        Self {
            weight: Some(column.into()),
            ..self
        }
    }

    /// Says what the [`weight`](Self::weight)s stand for.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline, Weights};
    ///
    /// let table = Frame::new().with("ill", [0, 1, 0, 1])?.with("smokes", [0, 0, 1, 1])?.with("n", [300, 100, 100, 300])?;
    /// let pipeline = Pipeline::new(Formula::new("ill ~ smokes")?, LogisticRegression::new()).weight("n");
    /// assert!(pipeline.fit_tuned(&table).is_err());
    /// assert!(pipeline.weights_are(Weights::Counts).fit_tuned(&table)?.model().coefficients()[0] > 2.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn weights_are(self, kind: Weights) -> Self {
        Self {
            declared_weights: Some(kind),
            ..self
        }
    }

    /// Lets `infer` go on where the formula has filled values in. That can bias the estimates and makes their errors too small,
    /// so by default it is refused. It is sound for the covariates of a randomised trial.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let ages = (0..40).map(|i| (i % 7 > 0).then_some(30 + i));
    /// let trial = Frame::new().with("cured", (0..40).map(|i| i % 3 == 0))?.with("age", ages)?;
    /// let pipeline = Pipeline::new(Formula::new("cured ~ age")?.impute(), LogisticRegression::new());
    /// assert!(pipeline.infer(&trial).is_err());
    /// assert!(pipeline.allow_imputed().infer(&trial)?.to_string().contains("6 rows"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn allow_imputed(self) -> Self {
        Self {
            allows_imputed: true,
            ..self
        }
    }

    /// `is_penalized` is the learner's, or true where a grid gives the penalties.
    pub(super) fn roles(&self, is_penalized: bool) -> Roles<'_> {
        Roles {
            weight: self.weight.as_deref(),
            declared_weights: self.declared_weights,
            strata: self.strata.as_deref(),
            is_penalized,
            ..Roles::default()
        }
    }

    /// Runs a job on the learner, with any settings that go by term laid out on the formula's columns.
    pub(super) fn with_learner<R>(
        &self,
        formula: &FittedFormula,
        job: impl FnOnce(&E) -> Result<R>,
    ) -> Result<R> {
        let result = match &self.by_term {
            Some(by_term) => job(&by_term.apply(&self.learner, formula)?),
            None => job(&self.learner),
        };
        result.map_err(|error| formula.explain(error))
    }
}

impl<E: Learner> Pipeline<E> {
    /// Fits the formula, and then the learner.
    ///
    /// # Errors
    /// As for [`Formula::fit`], or the learner's.
    pub fn fit(&self, frame: &Frame) -> Result<PipelineModel> {
        let training = self.training(frame)?;
        let formula = training.fit()?;
        let data = training.dataset(&formula, training.weights.clone())?;
        self.fit_rows(formula, &data)
    }

    /// The fitted formula and the rows as its learner would get them, for anything else that takes a [`Dataset`].
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("y", [0, 1, 0, 1])?.with("x", [1, 2, 3, 4])?.with("n", [5, 1, 1, 5])?;
    /// let (formula, data) = Pipeline::new(Formula::new("y ~ .")?, LogisticRegression::new()).weight("n").encode(&frame)?;
    /// assert!(formula.feature_names() == ["x"] && data.rows() == 4);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Formula::fit`].
    pub fn encode(&self, frame: &Frame) -> Result<(FittedFormula, Dataset<'static, f64, Class>)> {
        let training = self.training(frame)?;
        let formula = training.fit()?;
        let mut data = training.dataset(&formula, training.weights.clone())?;
        data.filled_rows = formula.count_filled_rows(frame, &data, self.allows_imputed);
        Ok((formula, data))
    }

    /// Measures the whole pipeline on each fold, in parallel. [`Criterion::Loss`] is the log-loss here.
    ///
    /// ```
    /// use logitron::{Criterion, Folds, Formula, Frame, LinearSvm, Pipeline};
    ///
    /// let frame = Frame::new().with("x", 0..40)?.with("y", (0..40).map(|x| x >= 20))?;
    /// let pipeline = Pipeline::new(Formula::new("y ~ bins(x, 4)")?, LinearSvm::new().l2(0.01));
    /// assert!(pipeline.cross_validate(&frame, &Folds::stratified(5), Criterion::OneMinusAuc)?.mean() < 0.1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit`](Self::fit) and [`Folds::split`], or if the model or the classes do not allow the criterion.
    pub fn cross_validate(
        &self,
        frame: &Frame,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Validation> {
        let training = self.training(frame)?;
        // Faults of the whole frame are not to be blamed on a fold.
        let data = training.dataset(&training.fit()?, training.weights.clone())?;
        let folds = training.folds(folds)?;
        let (values, shares) = folds.map(&data, &|fold| {
            let model = self.fit_fold(&training, &fold)?;
            let (rows, labels, weights) = outcomes(&training.response, &fold.tested);
            let (truth, scores) = (
                Truth::new(&labels)
                    .weights(&weights)
                    .classes(model.classes()),
                model.member_scores(frame, Some(&rows))?,
            );
            match criterion {
                Criterion::Loss => truth.log_loss(&model.all_probabilities(&scores, None)?),
                Criterion::ErrorRate => Ok(1.0 - truth.accuracy(&model.all_labels(&scores))?),
                Criterion::OneMinusAuc => {
                    let (count, scores) = (model.classes().len(), model.all_scores(&scores));
                    ensure!(
                        count == 2,
                        Classes,
                        "`OneMinusAuc` needs two classes, but the labels have {count}"
                    );
                    let scored = if scores.ncols() == 1 {
                        model.model.scored_class()
                    } else {
                        1
                    };
                    let odds = if scores.ncols() == 1 {
                        scores.column(0).into_owned()
                    } else {
                        scores.column(1) - scores.column(0)
                    };
                    Ok(1.0
                        - truth
                            .event(&model.classes()[scored])
                            .ranking(odds.as_slice())?
                            .auc())
                }
            }
        })?;
        Ok(Validation::of_folds(values, &shares))
    }

    pub(crate) fn training<'a>(&self, frame: &'a Frame) -> Result<Training<'a>> {
        self.formula
            .training(frame, self.roles(self.learner.is_penalized()))
    }

    pub(super) fn fit_fold(&self, training: &Training<'_>, fold: &Fold) -> Result<PipelineModel> {
        ensure!(
            self.strata.is_none(),
            Unsupported,
            "a conditional model only compares rows within a stratum, so no single row can be held out: use `tune`, which holds out whole strata"
        );
        let formula = training.fit_fold(&fold.weights)?;
        let data = training.fold_dataset(&formula, fold)?;
        self.fit_rows(formula, &data)
    }

    pub(super) fn fit_rows(
        &self,
        formula: FittedFormula,
        data: &Dataset<'_, f64, Class>,
    ) -> Result<PipelineModel> {
        let model = self.with_learner(&formula, |learner| learner.learn(data, &formula))?;
        if let Some(term) = formula
            .encoder
            .plan
            .own_atom()
            .filter(|_| model.report().own_penalties().is_empty())
        {
            return Err(needs_a_likelihood(term));
        }
        PipelineModel::new(formula, model, data)
    }
}

/// The tested rows, their labels and their weights. One with trials stands twice, for its failures and its successes.
pub(super) fn outcomes(
    response: &Response,
    tested: &[(usize, [f64; 2])],
) -> (Vec<usize>, Vec<Class>, Vec<f64>) {
    let each = |&(row, weights): &(usize, [f64; 2])| {
        let outcomes = response.outcomes(row).into_iter().zip(weights);
        outcomes.map(move |((label, count), weight)| (row, label, weight * count))
    };
    tested
        .iter()
        .flat_map(each)
        .filter(|(.., weight)| *weight > 0.0)
        .collect()
}

impl Pipeline<Conditional> {
    /// Names the column of the strata, which `.` then leaves out. A factor keeps its base level, though there is no intercept.
    ///
    /// ```
    /// use logitron::{Conditional, Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let pairs = Frame::new().with("case", [1, 0, 1, 0, 1, 0])?.with("smokes", [1, 0, 1, 0, 0, 1])?.with("pair", [1, 1, 2, 2, 3, 3])?;
    /// let pipeline = Pipeline::new(Formula::new("case ~ .")?, Conditional::new(LogisticRegression::new())).strata("pair");
    /// assert!((pipeline.infer(&pairs)?.terms().estimate("smokes")?.odds_ratio()? - 2.0).abs() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn strata(self, column: impl Into<String>) -> Self {
        Self {
            strata: Some(column.into()),
            ..self
        }
    }
}
