//! What a pipeline offers beyond a fit, where its learner minimises a loss.

use nalgebra::DMatrix;

use super::{Pipeline, Tunable};
use crate::inputs::{Class, Dataset};
use crate::learners::PosedInMemory;
use crate::models::Linear;
use crate::outcomes::{Result, ensure};
use crate::tables::formula::{Encoder, FittedFormula, Roles, Space, Training};
use crate::tables::frame::Frame;
use crate::tuning::{Criterion, Fold, Folds, Grid, Path, Recoded, Solutions, Tuned};

fn term_groups(formula: &FittedFormula) -> Vec<Vec<usize>> {
    formula
        .term_columns()
        .into_iter()
        .filter(|columns| !columns.is_empty())
        .map(Vec::from_iter)
        .collect()
}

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
        self.with_tuned(
            frame,
            &Grid::implied(),
            &Folds::automatic(),
            Criterion::Loss,
            |posed, tuned| posed.model(tuned.into_best()),
        )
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
            let mut learner = learner.clone();
            let groups = &mut learner.settings_mut().values.groups;
            ensure!(
                groups.is_none(),
                Unsupported,
                "the terms are the groups here: leave out the learner's `groups`"
            );
            *groups = Some(term_groups(formula));
            Ok(learner)
        });
        self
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
    /// As for that, and for [`Formula::fit`](crate::Formula::fit). Also if a setting goes by the column, and a fold has other
    /// columns.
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
        self.with_tuned(frame, grid, folds, criterion, |posed, tuned| {
            posed.models(tuned)
        })
    }

    /// Tunes, and leaves it to `finish` which models are made.
    fn with_tuned<R>(
        &self,
        frame: &Frame,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
        finish: impl FnOnce(&PosedInMemory<'_, E::Model>, Tuned<Solutions>) -> Result<R>,
    ) -> Result<R> {
        let training = self.training_on_path(frame)?;
        let folds = folds.with_groups(|column| training.groups(column))?;
        let (formula, data, learner) = self.encoded(&training)?;
        let posed = learner.pose_features(&data, &formula)?;
        let goes_by_column = self.learner.clone().settings_mut().goes_by_column();
        let recoder = Recoder {
            training: &training,
            whole: &formula,
            goes_by_column,
            groups_terms: self.group.is_some(),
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

    fn training_on_path<'a>(&self, frame: &'a Frame) -> Result<Training<'a>> {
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
    groups_terms: bool,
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
            "its rows make other columns than all rows do, so a setting that goes by the column does not fit them"
        );
        let data = self.training.fold_dataset(&formula, &fold)?;
        let train = if self.has_lists {
            data.unlabelled()?
        } else {
            data.observe()?.1
        };
        let groups = self.groups_terms.then(|| term_groups(&formula));

        let encoder = formula.encoder;
        let rows = encoder.rows(self.training.frame)?;
        let tested = |place: usize| Some(fold.tested[place].0);
        let (test, test_offsets) =
            encoder.matrix(&rows, (fold.tested.len(), &tested), Space::Slots)?;
        let encoder = encoder.clone();
        Ok(Some(Recoded {
            has_same_columns: encoder.has_columns_of(&self.whole.encoder),
            train,
            groups,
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
