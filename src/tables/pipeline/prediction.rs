use std::fmt;

use super::PipelineModel;
use super::reasons::{Explained, Reasons, Weighing};
use crate::inputs::{Class, place_of, which_event};
use crate::outcomes::Result;
use crate::tables::formula::{Entry, Guess, RowDetails};

/// What a [`PipelineModel`] makes of one record.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
///
/// let loans = Frame::new().with("repaid", [0, 0, 1, 1])?.with("income", [10, 20, 30, 40])?.with("home", ["rent", "own", "rent", "own"])?;
/// let model = Pipeline::new(Formula::new("repaid ~ .")?, LogisticRegression::new().l2(0.1)).fit(&loans)?;
/// let answer = model.score_record(&serde_json::json!({"income": 5, "home": "rent"}))?;
/// assert!(answer.label() == 0 && answer.scores()[0] < 0.0);
/// assert!(answer.probability()? < 0.1 && answer.confidence()? > 0.9);
/// assert_eq!(answer.probability_of(0)?, answer.probabilities()?[0]);
///
/// let reasons = answer.reasons(1);
/// assert!(reasons.class() == 1 && reasons[0].term() == "income" && reasons[0].weight() < 0.0);
/// assert!(answer.reasons_for(0, 1)?[0].weight() > 0.0);
/// println!("{reasons}");
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone)]
pub struct Prediction<'a> {
    model: &'a PipelineModel,
    weighing: &'a dyn Weighing,
    entries: Vec<Entry>,
    members: Vec<f64>,
    details: RowDetails,
    class: usize,
}

impl<'a> Prediction<'a> {
    pub(super) fn new(
        model: &'a PipelineModel,
        weighing: &'a dyn Weighing,
        entries: Vec<Entry>,
        members: Vec<f64>,
        details: RowDetails,
    ) -> Self {
        Self {
            class: model.winner(&members),
            model,
            weighing,
            entries,
            members,
            details,
        }
    }

    /// The class that the model's [threshold](PipelineModel::with_threshold) gives, or without one the likeliest.
    pub fn label(&self) -> &'a Class {
        &self.model.classes()[self.class]
    }

    /// The probability of the [event](crate::Formula::event), whatever the label.
    ///
    /// # Errors
    /// If the event is not known, or the model's scores are not log-odds.
    pub fn probability(&self) -> Result<f64> {
        let probabilities = self.probabilities()?;
        let way_out = "Set `event` on the formula, or use `probability_of` for any class, or `confidence` for the label";
        let event = self
            .model
            .model
            .event
            .ok_or_else(|| which_event(self.model.classes(), "`probability`", way_out))?;
        Ok(probabilities[event])
    }

    /// The probability of a class. A word matches in any letter case.
    ///
    /// # Errors
    /// If the model has no such class, or its scores are not log-odds.
    pub fn probability_of(&self, class: impl Into<Class>) -> Result<f64> {
        Ok(self.probabilities()?[place_of(self.model.classes(), &class.into())?])
    }

    /// The probability of the [`label`](Self::label).
    ///
    /// # Errors
    /// If the model's scores are not log-odds.
    pub fn confidence(&self) -> Result<f64> {
        Ok(self.probabilities()?[self.class])
    }

    /// One for each of the model's sorted classes.
    ///
    /// # Errors
    /// If the model's scores are not log-odds.
    pub fn probabilities(&self) -> Result<Vec<f64>> {
        self.shifted_probabilities(None)
    }

    /// As [`Model::unbalanced_probabilities`](crate::Model::unbalanced_probabilities).
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("y", [1, 1, 0, 0, 0, 0, 0, 0])?.with("x", [0, 1].repeat(4))?;
    /// let model = Pipeline::new(Formula::new("y ~ x")?, LogisticRegression::new().balanced()).fit(&frame)?;
    /// assert!((model.score_record(&[("x", 0)])?.unbalanced_probabilities()?[1] - 0.25).abs() < 1e-6);
    /// assert!((model.unbalanced_probabilities(&frame)?[(0, 1)] - 0.25).abs() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that.
    pub fn unbalanced_probabilities(&self) -> Result<Vec<f64>> {
        self.shifted_probabilities(Some(&self.model.balancing_shifts()?))
    }

    fn shifted_probabilities(&self, shifts: Option<&[f64]>) -> Result<Vec<f64>> {
        self.model.check_log_odds()?;
        let mut all = vec![0.0; self.model.classes().len()];
        self.model
            .write_probabilities(&self.members, shifts, &mut all);
        Ok(all)
    }

    /// One score for each class, or one that is positive for the event, and without one for the second class.
    pub fn scores(&self) -> Vec<f64> {
        self.model.class_scores(&self.members).into_owned()
    }

    /// The record's levels that were unseen, and its values that were filled in.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let sales = Frame::new().with("sold", [0, 1, 1, 0])?.with("town", ["Oslo", "Oslo", "Lund", "Lund"])?.with("price", [4, 1, 3, 2])?;
    /// let formula = Formula::new("sold ~ town + price")?.impute().average_unseen();
    /// let model = Pipeline::new(formula, LogisticRegression::new().l2(0.1)).fit(&sales)?;
    /// let answer = model.score_record(&[("town", "Rome"), ("price", "")])?;
    /// assert_eq!(answer.guesses()[0].to_string(), "`price` is missing, and was filled in");
    /// assert_eq!(answer.guesses()[1].to_string(), "`town` has the unseen level \"Rome\"");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn guesses(&self) -> &[Guess] {
        &self.details.guesses
    }

    /// Up to `count` of the terms and words that weighed most, toward the event or away from it.
    ///
    /// Without an event they speak of the second of two classes, the highest of ordered ones, or else the label. They
    /// [say which](Reasons::class).
    pub fn reasons(&self, count: usize) -> Reasons {
        let model = &self.model.model;
        let highest = model
            .scorer
            .cuts()
            .and_then(|cuts| cuts.order.last().copied());
        let second = (model.classes().len() == 2).then_some(1);
        self.explained().reasons(
            model.event.or(highest).or(second).unwrap_or(self.class),
            count,
        )
    }

    /// The same toward any class.
    ///
    /// # Errors
    /// If the model has no such class.
    pub fn reasons_for(&self, class: impl Into<Class>, count: usize) -> Result<Reasons> {
        Ok(self
            .explained()
            .reasons(place_of(self.model.classes(), &class.into())?, count))
    }

    fn explained(&self) -> Explained<'_> {
        Explained {
            model: self.model,
            weighing: self.weighing,
            entries: &self.entries,
            members: &self.members,
            details: &self.details,
        }
    }
}

/// The label, and each class with its probability if the model has those.
impl fmt::Display for Prediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.label())?;
        let Ok(probabilities) = self.probabilities() else {
            return Ok(());
        };
        let digits = f.precision().unwrap_or(2);
        let classes = self
            .model
            .model
            .order()
            .unwrap_or_else(|| self.model.classes().iter().collect());
        let named = classes.iter().map(|&class| {
            let place = self.model.classes().partition_point(|other| other < class);
            format!("{class:?} {:.digits$}", probabilities[place])
        });
        write!(f, " ({})", Vec::from_iter(named).join(", "))
    }
}

impl fmt::Debug for Prediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Prediction");
        fields
            .field("label", self.label())
            .field("scores", &self.scores())
            .field("guesses", &self.guesses())
            .finish()
    }
}
