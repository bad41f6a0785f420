//! A pipeline for rows that have several labels, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use nalgebra::DMatrix;
use serde::Serialize;

use super::Pipeline;
use super::tuning::in_slots;
use crate::inputs::{Class, Dataset, Features};
use crate::io::fold;
use crate::learners::{BinaryClassifier, Multilabel};
use crate::losses::logistic;
use crate::models::saved::{AnyModel, AnyScorer};
use crate::models::{Coefficients, Linear, MultilabelModel, Scorer, toward_label};
use crate::outcomes::{Result, Termination, ensure};
use crate::tables::formula::{FittedFormula, Roles, Rows, Space};
use crate::tables::frame::Frame;

/// What parts the labels in a cell.
const SEPARATORS: [char; 3] = ['|', ';', ','];

/// What a [`Pipeline`] of a [`Multilabel`] fits. It scores raw records and frames by their columns' names, and one saved file
/// holds all of it.
///
/// The response is a column of text that lists each row's labels, parted by `|`, `;` or `,`. An empty cell has none. Labels
/// that differ only in letter case are one.
///
/// ```
/// use logitron::{Formula, Frame, LabelsModel, LogisticRegression, Multilabel, Pipeline};
///
/// let posts = Frame::new()
///     .with("text", ["late goal", "new tax", "tax on each goal", "hello"])?
///     .with("tags", [Some("sport"), Some("politics"), Some("politics; Sport"), None])?;
/// let learner = Multilabel::new(LogisticRegression::new().l2(0.01));
/// let model: LabelsModel = Pipeline::new(Formula::new("tags ~ words(text)")?, learner).fit(&posts)?;
///
/// assert_eq!(model.labels(), ["politics", "sport"]);
/// assert_eq!(model.predict_record(&[("text", "What a goal!")])?, ["sport"]);
/// assert!(model.predict(&posts)?[3].is_empty() && model.probabilities(&posts)?[(2, 0)] > 0.5);
/// assert!(model.scores(&posts)?[(0, 0)] < 0.0 && model.model().members().len() == 2);
/// assert!(model.formula().feature_count() > 3 && model.with_thresholds([99.0; 2])?.predict(&posts)?[0].is_empty());
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LabelsModel {
    pub(super) formula: FittedFormula,
    pub(super) model: MultilabelModel<Class, AnyScorer>,
    /// All members' scores, for the formula's slots. Most models of a path never score a row.
    slots: OnceLock<Result<Linear<f64>>>,
}

impl PartialEq for LabelsModel {
    fn eq(&self, other: &Self) -> bool {
        self.formula == other.formula && self.model == other.model
    }
}

impl<F, B: BinaryClassifier<f64, Scorer = Linear<f64, F>>> Pipeline<Multilabel<B>> {
    /// Fits the formula, and then a model for each label. The example of [`LabelsModel`] shows it in use.
    ///
    /// # Errors
    /// As for [`Formula::fit`](crate::Formula::fit) and [`Multilabel::fit`].
    pub fn fit(&self, frame: &Frame) -> Result<LabelsModel> {
        let roles = Roles {
            has_lists: true,
            ..self.roles(self.learner.learner.is_penalized())
        };
        let training = self.formula.training(frame, roles)?;
        let formula = training.fit()?;
        if let Some(term) = formula.encoder.plan.own_atom() {
            return Err(crate::learners::needs_a_likelihood(term));
        }
        let data = with_label_lists(&training.dataset(&formula, training.weights.clone())?)?;
        let model = self.with_learner(&formula, |learner| learner.fit_with(&data))?;
        let model = LabelsModel::new(formula.clone(), model);
        // A label that every row has is certain by its intercept, which was not fitted.
        let is_fitted =
            |member: &&AnyModel<bool>| member.report().termination() != Termination::Given;
        for member in model.model.members().iter().filter(is_fitted) {
            super::model::check_no_intercept(&formula, member)?;
        }
        Ok(model)
    }
}

/// The same rows, each with the labels that its cell lists.
pub(super) fn with_label_lists(
    data: &Dataset<'static, f64, Class>,
) -> Result<Dataset<'static, f64, Vec<Class>>> {
    ensure!(
        !data.is_soft() && !data.has_offsets(),
        Unsupported,
        "lists of labels take no `trials`, and no `offset`, which could only be one label's: leave it out of the formula"
    );
    let cells = Vec::from_iter(data.labels().map(Class::to_string));
    let labels_in = |cell: &'_ str| {
        Vec::from_iter(
            cell.split(SEPARATORS)
                .map(|label| label.trim().to_owned())
                .filter(|label| !label.is_empty()),
        )
    };

    // Each label takes the spelling that comes first.
    let mut spellings = BTreeMap::new();
    let mut lists = Vec::with_capacity(cells.len());
    for cell in &cells {
        let mut list = BTreeSet::new();
        for label in labels_in(cell) {
            let class = spellings
                .entry(fold(&label))
                .or_insert_with(|| Class::from(label.as_str()));
            list.insert(class.clone());
        }
        lists.push(Vec::from_iter(list));
    }
    data.with_lists(lists)
}

impl LabelsModel {
    pub(super) fn new<F>(
        formula: FittedFormula,
        fitted: MultilabelModel<Class, Linear<f64, F>>,
    ) -> Self {
        let erased = |member| {
            let mut member = AnyModel::<bool>::from(member);
            // The formula has the names.
            member.feature_names = None;
            member
        };
        let model = MultilabelModel {
            labels: fitted.labels,
            members: fitted.members.into_iter().map(erased).collect(),
            thresholds: fitted.thresholds,
        };
        Self::of(formula, model)
    }

    pub(super) fn of(formula: FittedFormula, model: MultilabelModel<Class, AnyScorer>) -> Self {
        let slots = OnceLock::new();
        Self {
            formula,
            model,
            slots,
        }
    }

    /// The sorted labels.
    pub fn labels(&self) -> &[Class] {
        self.model.labels()
    }

    /// The terms, the features' names, and the columns that a record needs.
    pub fn formula(&self) -> &FittedFormula {
        &self.formula
    }

    /// The model of the formula's features, with each label's coefficients and threshold.
    pub fn model(&self) -> &MultilabelModel<Class, AnyScorer> {
        &self.model
    }

    /// The model with other thresholds, on the scale of the [`scores`](Self::scores).
    ///
    /// # Errors
    /// Unless there is a finite one for each label.
    pub fn with_thresholds(self, thresholds: impl Into<Vec<f64>>) -> Result<Self> {
        let model = self.model.with_thresholds(thresholds)?;
        Ok(Self { model, ..self })
    }

    /// A row for each row, and a column for each label. They are log-odds if the model has probabilities.
    ///
    /// # Errors
    /// If a column is absent; or for a missing value or an unseen level that the formula has no option for.
    pub fn scores(&self, frame: &Frame) -> Result<DMatrix<f64>> {
        self.score_rows(&self.formula.encoder.rows(frame)?, frame.rows())
    }

    /// Each label's own probability, in that shape. A row need not sum to 1.
    ///
    /// # Errors
    /// As for [`scores`](Self::scores), or if those are not log-odds.
    pub fn probabilities(&self, frame: &Frame) -> Result<DMatrix<f64>> {
        ensure!(
            self.model
                .members
                .iter()
                .all(|member| member.scorer.has_log_odds()),
            Unsupported,
            "this model's scores are not log-odds: use its `scores`"
        );
        Ok(self.scores(frame)?.map(logistic))
    }

    /// Each row's sorted labels, of which it may have none.
    ///
    /// # Errors
    /// As for [`scores`](Self::scores).
    pub fn predict(&self, frame: &Frame) -> Result<Vec<Vec<Class>>> {
        let scores = self.scores(frame)?;
        Ok((0..scores.nrows())
            .map(|row| self.model.labels_above(&scores, row))
            .collect())
    }

    /// The labels of one struct, map, or list of names and values.
    ///
    /// # Errors
    /// As for [`scores`](Self::scores).
    pub fn predict_record(&self, record: &(impl Serialize + ?Sized)) -> Result<Vec<Class>> {
        let scores = self.score_rows(&self.formula.encoder.record(record)?, 1)?;
        Ok(self.model.labels_above(&scores, 0))
    }

    fn score_rows(&self, rows: &Rows<'_>, count: usize) -> Result<DMatrix<f64>> {
        let encoder = &self.formula.encoder;
        let members = &self.model.members;
        let slots = self.slots.get_or_init(|| {
            let intercepts = Vec::from_iter(
                members
                    .iter()
                    .map(|member| toward_label(member.intercepts().as_slice())),
            );
            in_slots(encoder, &Linear::new(self.matrix(), intercepts.into())?)
        });
        let (x, _): (Features<'_, f64>, _) = encoder.matrix(rows, (count, &Some), Space::Slots)?;
        let mut scores = slots.as_ref().map_err(Clone::clone)?.scores(&x)?;
        for (mut column, member) in scores.column_iter_mut().zip(members) {
            let link = member.scorer.member_link();
            column.apply(|score| *score = link.log_odds(*score));
        }
        Ok(scores)
    }
}

impl Coefficients for LabelsModel {
    fn matrix(&self) -> DMatrix<f64> {
        let rows = Vec::from_iter(self.model.members.iter().map(AnyModel::coefficients));
        DMatrix::from_fn(rows.len(), self.formula.feature_count(), |label, column| {
            toward_label(rows[label].column(column).as_slice())
        })
    }

    fn row_names(&self) -> Vec<String> {
        self.model.label_names()
    }

    fn column_name(&self, column: usize) -> String {
        self.formula.encoder.name(Space::Features, column)
    }
}
