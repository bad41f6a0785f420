//! What a pipeline offers beyond a fit, where its learner minimises a loss.

use nalgebra::DMatrix;

use super::{Pipeline, Tunable};
use crate::inputs::{Class, Dataset};
use crate::learners::{PosedInMemory, Settings};
use crate::models::Linear;
use crate::outcomes::{Result, ensure};
use crate::tables::formula::{Encoder, FittedFormula, Roles, Space, Training};
use crate::tables::frame::Frame;
use crate::tuning::{Criterion, Fold, Folds, Grid, Path, Recoded, Solutions, Tuned};

impl<E: Tunable> Pipeline<E> {
    /// Fits a model with the ridge penalty that predicts held-out rows best, as [`LinearClassifier::fit_tuned`](crate::LinearClassifier::fit_tuned) does.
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
    pub fn fit_tuned(&self, frame: &Frame) -> Result<E::Model> {
        self.best_of(&self.training_on_path(frame)?)
    }

    pub(super) fn best_of(&self, training: &Training<'_>) -> Result<E::Model> {
        if let Some(term) = training.own_atom() {
            let (formula, data, learner) = self.encoded(training)?;
            return learner
                .tune_beside(term, &data, &formula)
                .map_err(|error| formula.explain(error));
        }
        self.with_tuned(
            training,
            &Grid::implied(),
            &Folds::automatic(),
            Criterion::Loss,
            |posed, tuned| posed.model(tuned.into_best()),
        )
    }

    /// Fits a model for each penalty of a grid, as [`LinearClassifier::path`](crate::LinearClassifier::path) does.
    ///
    /// # Errors
    /// As for that, and for [`Formula::fit`](crate::Formula::fit).
    pub fn path(&self, frame: &Frame, grid: &Grid) -> Result<Path<E::Model>> {
        let (formula, data, learner) = self.encoded(&self.training_on_path(frame)?)?;
        let path = learner
            .pose_features(&data, &formula)
            .and_then(|posed| posed.path(grid));
        path.map_err(|error| formula.explain(error))
    }

    /// Chooses the penalty by cross-validation, as [`LinearClassifier::tune`](crate::LinearClassifier::tune) does. Each fold makes its own features.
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
    /// As for that, and for [`Formula::fit`](crate::Formula::fit). Also if one of the learner's settings goes by the column, and a fold has
    /// other columns: set it on the pipeline, by term.
    pub fn tune(&self, frame: &Frame, grid: &Grid, folds: &Folds) -> Result<Tuned<E::Model>> {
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
    /// Also as for [`LinearClassifier::tune_by`](crate::LinearClassifier::tune_by).
    pub fn tune_by(
        &self,
        frame: &Frame,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<E::Model>> {
        self.with_tuned(
            &self.training_on_path(frame)?,
            grid,
            folds,
            criterion,
            |posed, tuned| posed.models(tuned),
        )
    }

    /// Tunes, and leaves it to `finish` which models are made.
    fn with_tuned<R>(
        &self,
        training: &Training<'_>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
        finish: impl FnOnce(&PosedInMemory<'_, E::Model>, Tuned<Solutions>) -> Result<R>,
    ) -> Result<R> {
        let folds = training.folds(folds)?;
        let (formula, data, learner) = self.encoded(training)?;
        let posed = learner.pose_features(&data, &formula)?;
        let goes_by_column = self.learner.clone().settings_mut().goes_by_column();
        let recoder = Recoder {
            training,
            whole: &formula,
            goes_by_column,
            settings_for: &|formula| Ok(self.learner_for(formula)?.settings_mut().clone()),
            has_lists: E::HAS_LISTS,
        };
        let tuned = posed.cross_validate(
            &data,
            grid,
            &folds,
            criterion,
            Some(&|fold| recoder.recode(fold)),
        )?;
        finish(&posed, tuned)
    }

    pub(super) fn training_on_path<'a>(&self, frame: &'a Frame) -> Result<Training<'a>> {
        let roles = Roles {
            has_lists: E::HAS_LISTS,
            ..self.roles(true)
        };
        self.formula.training(frame, roles)
    }

    /// The fitted formula, its features, and the learner as it suits those.
    pub(crate) fn encoded(
        &self,
        training: &Training<'_>,
    ) -> Result<(FittedFormula, Dataset<'static, f64, Class>, E)> {
        let formula = training.fit()?;
        let learner = self.learner_for(&formula)?;
        let data = training.dataset(&formula, training.weights.clone())?;
        Ok((formula, data, learner))
    }

    pub(super) fn learner_for(&self, formula: &FittedFormula) -> Result<E> {
        let mut learner = self.with_learner(formula, |learner| Ok(learner.clone()))?;
        learner.adapt(formula)?;
        Ok(learner)
    }
}

/// Makes each fold's own features.
struct Recoder<'a> {
    training: &'a Training<'a>,
    /// The formula of all rows.
    whole: &'a FittedFormula,
    /// Whether a setting refers to columns by their place.
    goes_by_column: bool,
    /// The learner's, on a formula's columns.
    settings_for: &'a (dyn Fn(&FittedFormula) -> Result<Settings> + Sync),
    has_lists: bool,
}

impl Recoder<'_> {
    fn recode(&self, fold: Fold) -> Result<Option<Recoded>> {
        let formula = self.training.fit_fold(&fold.weights)?;
        if formula.encoder.encodes_as(&self.whole.encoder) {
            return Ok(None);
        }
        ensure!(
            !self.goes_by_column || formula.term_columns() == self.whole.term_columns(),
            Unsupported,
            "its rows make other columns than all rows do, so a setting that goes by the column does not fit them: set it on the pipeline, by term"
        );
        let data = self.training.fold_dataset(&formula, &fold)?;
        let train = if self.has_lists {
            data.unlabelled()?
        } else {
            data.observe()?.1
        };
        let settings = (self.settings_for)(&formula)?;

        let encoder = formula.encoder;
        let rows = encoder.rows(self.training.frame)?;
        let tested = |place: usize| Some(fold.tested[place].0);
        let (test, test_offsets) =
            encoder.matrix(&rows, (fold.tested.len(), &tested), Space::Slots)?;
        let encoder = encoder.clone();
        Ok(Some(Recoded {
            has_same_columns: encoder.has_columns_of(&self.whole.encoder),
            train,
            settings,
            test: test.design,
            test_offsets,
            to_slots: Box::new(move |scorer| in_slots(&encoder, scorer)),
        }))
    }
}

/// A scorer of a formula's slots, from one of its features.
pub(super) fn in_slots(encoder: &Encoder, scorer: &Linear<f64>) -> Result<Linear<f64>> {
    let outputs = scorer.intercepts().len();
    let slots = encoder.for_slots(scorer.coefficients().as_slice(), outputs);
    let coefficients = DMatrix::from_vec(outputs, slots.len() / outputs, slots);
    Linear::new(coefficients, scorer.intercepts().clone())
}
