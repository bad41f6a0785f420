use std::fmt;
use std::ops::Deref;

use super::PipelineModel;
use crate::base::{Result, sort};
use crate::data::Class;
use crate::formula::{Entry, Space};

/// What a [`PipelineModel`] makes of one record.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
///
/// let loans = Frame::new().with("repaid", [0, 0, 1, 1])?.with("income", [10, 20, 30, 40])?.with("home", ["rent", "own", "rent", "own"])?;
/// let model = Pipeline::new(Formula::new("repaid ~ .")?, LogisticRegression::new().l2(1.0)).fit(&loans)?;
/// let answer = model.score_record(&serde_json::json!({"income": 5, "home": "rent"}))?;
/// assert!(*answer.label() == 0.into() && answer.scores()[0] < 0.0);
/// assert_eq!(answer.probability()?, answer.probabilities()?[0]);
///
/// let reasons = answer.reasons(1);
/// assert!(reasons[0].term() == "income" && reasons[0].weight() > 0.0);
/// println!("{reasons}");
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone)]
pub struct Prediction<'a> {
    model: &'a PipelineModel,
    entries: Vec<Entry>,
    members: Vec<f64>,
    class: usize,
}

impl<'a> Prediction<'a> {
    pub(super) fn new(model: &'a PipelineModel, entries: Vec<Entry>, members: Vec<f64>) -> Self {
        Self { class: model.winner(&members), model, entries, members }
    }

    /// The class with the highest score.
    pub fn label(&self) -> &'a Class {
        &self.model.classes()[self.class]
    }

    /// The probability of that class.
    ///
    /// # Errors
    /// If the model's scores are not log-odds.
    pub fn probability(&self) -> Result<f64> {
        Ok(self.probabilities()?[self.class])
    }

    /// One for each of the model's classes.
    ///
    /// # Errors
    /// If the model's scores are not log-odds.
    pub fn probabilities(&self) -> Result<Vec<f64>> {
        self.model.check_log_odds()?;
        let mut all = vec![0.0; self.model.classes().len()];
        self.model.write_probabilities(&self.members, &mut all);
        Ok(all)
    }

    /// One score that is positive for the second class, or one for each class.
    pub fn scores(&self) -> Vec<f64> {
        self.model.class_scores(&self.members).into_owned()
    }

    /// Up to `count` of the terms that weighed most, for the label or against it.
    pub fn reasons(&self, count: usize) -> Reasons {
        let (model, encoder, lead) = (self.model, &self.model.formula.encoder, self.lead());
        let along = |all: &[f64], place: usize| {
            lead.iter().zip(&all[place * lead.len()..]).map(|(lead, w)| lead * w).sum::<f64>()
        };
        let part = |&(slot, value): &Entry| value * along(model.slots(), slot as usize);
        let mut rest = &self.entries[..];
        let terms = encoder.layout(Space::Slots).terms.iter().enumerate().map(|(term, (slots, _))| {
            let own =
                rest.split_off(..rest.partition_point(|entry| (entry.0 as usize) < slots.end)).unwrap_or_default();
            (term, own, own.iter().map(part).sum::<f64>() - along(&model.baselines, term))
        });
        let mut terms = Vec::from_iter(terms.filter(|(.., weight)| weight.abs() > 0.0));
        sort::falling(&mut terms, |(.., weight)| weight.abs());
        let reason = |(term, own, weight): (usize, &[Entry], f64)| {
            let strongest =
                own.iter().max_by(|a, b| (weight.signum() * part(a)).total_cmp(&(weight.signum() * part(b))));
            let is_named = encoder.plan.terms[term].iter().any(|part| encoder.bases[part.atom].has_named_columns());
            let feature = strongest.filter(|_| is_named).map(|entry| encoder.name(Space::Slots, entry.0 as usize));
            Reason { term: encoder.plan.term_name(term), feature, weight }
        };
        Reasons(terms.into_iter().take(count).map(reason).collect())
    }

    /// How much each linear score adds to the label's lead over the next class.
    fn lead(&self) -> Vec<f64> {
        let (scores, label) = (self.model.class_scores(&self.members), self.class);
        let Some(next) = (0..scores.len())
            .filter(|&k| k != label && scores.len() > 1)
            .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
        else {
            return vec![if label == 1 { 1.0 } else { -1.0 }];
        };
        if let Some(cuts) = self.model.model.scorer.cuts() {
            let rank = |class: usize| cuts.order.iter().position(|&other| other == class);
            return vec![if rank(label) > rank(next) { 1.0 } else { -1.0 }];
        }
        let members = 0..self.members.len();
        let Some(decoder) = self.model.model.scorer.decoder() else {
            return members.map(|k| f64::from(k == label) - f64::from(k == next)).collect();
        };
        let side = decoder.sides(scores.len());
        members
            .map(|m| side(m, label).zip(side(m, next)).map_or(0.0, |(own, other)| f64::from(own) - f64::from(other)))
            .collect()
    }
}

impl fmt::Debug for Prediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prediction").field("label", self.label()).field("scores", &self.scores()).finish()
    }
}

/// One term's part in a [`Prediction`], whose example shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    term: String,
    feature: Option<String>,
    weight: f64,
}

impl Reason {
    /// The term's name.
    pub fn term(&self) -> &str {
        &self.term
    }

    /// The record's level, bin or word that counted most in the term. There is none for a base level, a number or a hash.
    pub fn feature(&self) -> Option<&str> {
        self.feature.as_deref()
    }

    /// What the term adds to the label's lead over the next class, beyond what it does for the average training row. For a
    /// logistic model that is in log-odds.
    pub fn weight(&self) -> f64 {
        self.weight
    }
}

/// Such as `sex=male +1.31`. Control characters are escaped.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.feature().unwrap_or(&self.term).chars() {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") }?;
        }
        write!(f, " {:+.*}", f.precision().unwrap_or(2), self.weight)
    }
}

/// Some [`Reason`]s from the weightiest down. It is a slice, and prints as a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Reasons(Vec<Reason>);

impl Deref for Reasons {
    type Target = [Reason];
    fn deref(&self) -> &[Reason] {
        &self.0
    }
}

impl fmt::Display for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter()
            .enumerate()
            .try_for_each(|(n, reason)| f.write_str(if n > 0 { ", " } else { "" }).and_then(|()| reason.fmt(f)))
    }
}
