//! What a pipeline offers beyond a fit, where its learner minimises a loss.

use std::fmt;

use super::model::column_means;
use super::{Pipeline, PipelineModel};
use crate::inputs::{Class, Dataset};
use crate::learners::LinearClassifier;
use crate::losses::Loss;
use crate::models::{Linear, Scorer};
use crate::outcomes::{Result, ensure};
use crate::tables::formula::{FittedFormula, Space, Training};
use crate::tables::frame::Frame;
use crate::tuning::{Criterion, Fold, Folds, Grid, Path, Recoded, Tuned};

type Encoded<F> = (
    FittedFormula,
    Dataset<'static, f64, Class>,
    LinearClassifier<F>,
);

fn term_groups(formula: &FittedFormula) -> Vec<Vec<usize>> {
    formula
        .term_columns()
        .into_iter()
        .filter(|columns| !columns.is_empty())
        .map(Vec::from_iter)
        .collect()
}

impl<F: Loss + Clone> Pipeline<LinearClassifier<F>> {
    /// Fits a model with the ridge penalty that predicts held-out rows best, as [`LinearClassifier::fit_tuned`] does.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{Formula, LogisticRegression, Pipeline};
    ///
    /// let customers = TableReader::new().read_frame("examples/data/customers.csv")?;
    /// let formula = Formula::new("left ~ plan + months + words(note)")?.impute();
    /// let model = Pipeline::new(formula, LogisticRegression::new()).fit_tuned(&customers)?;
    /// assert!(model.score_record(&[("plan", "basic"), ("months", "1"), ("note", "Too slow")])?.probability()? > 0.5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`tune`](Self::tune).
    pub fn fit_tuned(&self, frame: &Frame) -> Result<PipelineModel> {
        self.tune(frame, &Grid::implied(), &Folds::automatic())
            .map(Tuned::into_best)
    }

    /// Makes the learner's `l1` a group lasso, which keeps or drops each term as a whole.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("y", (0..60).map(|i| i % 3 == 1))?.with("a", (0..60).map(|i| i % 3))?.with("b", (0..60).map(|i| i % 4))?;
    /// let pipeline = Pipeline::new(Formula::new("y ~ factor(a) + factor(b)")?, LogisticRegression::new().l1(0.01)).group_terms();
    /// let model = pipeline.fit(&frame)?;
    /// assert!(model.model().coefficients().iter().map(|&w| w != 0.0).eq([true, true, true, false, false, false, false]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn group_terms(mut self) -> Self {
        self.group = Some(|learner, formula| {
            let has_own = learner.settings.values.groups.is_some();
            ensure!(
                !has_own,
                Unsupported,
                "the terms are the groups here: leave out the learner's `groups`"
            );
            Ok(learner.clone().groups(term_groups(formula)))
        });
        self
    }

    /// Fits a model for each penalty of a grid, as [`LinearClassifier::path`] does.
    ///
    /// # Errors
    /// As for that, and for [`Formula::fit`](crate::Formula::fit).
    pub fn path(&self, frame: &Frame, grid: &Grid) -> Result<Path<PipelineModel>> {
        let (formula, data, learner) =
            self.encoded(&self.formula.training(frame, self.roles_on_path())?)?;
        let (path, means) = (
            learner
                .path(&data, grid)
                .map_err(|error| formula.explain(error))?,
            column_means(&data)?,
        );
        Ok(path.map(|model| PipelineModel::with_means(formula.clone(), model.into(), &means)))
    }

    /// Chooses the penalty by cross-validation, as [`LinearClassifier::tune`] does. Each fold makes its own features.
    ///
    /// ```
    /// use logitron::{Folds, Formula, Frame, Grid, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("x", 0..60)?.with("y", (0..60).map(|x| (20..40).contains(&(x + x * x % 7))))?;
    /// let pipeline = Pipeline::new(Formula::new("y ~ ns(x, 4)")?, LogisticRegression::new());
    /// let tuned = pipeline.tune(&frame, &Grid::ridge(), &Folds::stratified(5))?;
    /// assert_eq!(tuned.best().score_record(&[("x", 28)])?.label().to_string(), "true");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that, and for [`Formula::fit`](crate::Formula::fit). Also if a setting goes by the column, and a fold has other
    /// columns.
    pub fn tune(&self, frame: &Frame, grid: &Grid, folds: &Folds) -> Result<Tuned<PipelineModel>> {
        self.tune_by(frame, grid, folds, Criterion::Loss)
    }

    /// The same as [`tune`](Self::tune), by another criterion.
    ///
    /// ```
    /// use logitron::{Criterion, Folds, Formula, Frame, Grid, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("x", 0..60)?.with("y", (0..60).map(|x| x + x * x % 23 > 40))?;
    /// let pipeline = Pipeline::new(Formula::new("y ~ x")?, LogisticRegression::new());
    /// let tuned = pipeline.tune_by(&frame, &Grid::ridge(), &Folds::stratified(5), Criterion::OneMinusAuc)?;
    /// assert!(tuned.curve()[tuned.best_index()].mean() < 0.2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also as for [`LinearClassifier::tune_by`].
    pub fn tune_by(
        &self,
        frame: &Frame,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<PipelineModel>> {
        let training = self.formula.training(frame, self.roles_on_path())?;
        let folds = &folds.with_groups(|column| training.groups(column))?;
        let (formula, data, learner) = self.encoded(&training)?;
        let recode = |fold| self.recoded(&training, &formula, fold);
        let tuned = learner.tune_recoded(&data, grid, folds, criterion, Some(&recode))?;
        let means = column_means(&data)?;
        Ok(tuned.map(|model| PipelineModel::with_means(formula.clone(), model.into(), &means)))
    }

    pub(crate) fn encoded(&self, training: &Training<'_>) -> Result<Encoded<F>> {
        let formula = training.fit()?;
        let (learner, data) = (
            self.learner_for(&formula)?,
            training.dataset(&formula, training.weights.clone())?,
        );
        Ok((formula, data, learner))
    }

    pub(super) fn learner_for(&self, formula: &FittedFormula) -> Result<LinearClassifier<F>> {
        self.group
            .map_or_else(
                || Ok(self.learner.clone()),
                |group| group(&self.learner, formula),
            )?
            .for_formula(formula)
    }

    fn recoded(
        &self,
        training: &Training<'_>,
        whole: &FittedFormula,
        fold: Fold,
    ) -> Result<Recoded<f64>> {
        let formula = training.fit_fold(&fold.weights)?;
        ensure!(
            !self.learner.settings.goes_by_column()
                || formula.term_columns() == whole.term_columns(),
            Unsupported,
            "its rows make other columns than all rows do, so a setting that goes by the column does not fit them"
        );
        let (_, train) = training.fold_dataset(&formula, &fold)?.observe()?;
        let tested = fold.tested;
        let (groups, encoder) = (self.group.map(|_| term_groups(&formula)), formula.encoder);
        let (x, offsets) = encoder.matrix(
            &encoder.rows(training.frame)?,
            (tested.len(), &|n| Some(tested[n].0)),
            Space::Slots,
        )?;
        let scores = move |scorer: &Linear<f64>| {
            let outputs = scorer.intercepts().len();
            let slots = nalgebra::DMatrix::from_vec(
                outputs,
                x.columns(),
                encoder.for_slots(scorer.coefficients().as_slice(), outputs),
            );
            let mut scores: Vec<f64> = Linear::<f64>::new(slots, scorer.intercepts().clone())?
                .scores(&x)?
                .data
                .into();
            scores
                .iter_mut()
                .zip(offsets.iter().flatten())
                .for_each(|(score, offset)| *score += offset);
            Ok(scores)
        };
        Ok(Recoded {
            train,
            groups,
            scores: Box::new(scores),
        })
    }
}

/// A line for each penalty, with the two choices marked.
impl fmt::Display for Tuned<PipelineModel> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, |model| {
            model
                .model()
                .coefficients()
                .iter()
                .filter(|&&w| w != 0.0)
                .count()
        })
    }
}
