//! The parts that a prediction's score is made of.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use super::PipelineModel;
use crate::inputs::Class;
use crate::kernel::sort_by;
use crate::outcomes::escape_controls;
use crate::tables::formula::{Entry, RowDetails, Space};

/// The coefficients behind a prediction: a model's own, or those that a learner has reached.
pub(super) trait Weighing: Sync {
    /// A slot's coefficient in each linear score.
    fn of_slot(&self, slot: usize) -> Cow<'_, [f64]>;

    /// A term's mean part in each, over the training rows.
    fn baseline(&self, term: usize) -> Cow<'_, [f64]>;
}

impl Weighing for PipelineModel {
    fn of_slot(&self, slot: usize) -> Cow<'_, [f64]> {
        self.slots()[slot * self.outputs()..][..self.outputs()].into()
    }

    fn baseline(&self, term: usize) -> Cow<'_, [f64]> {
        self.baselines[term * self.outputs()..][..self.outputs()].into()
    }
}

/// A scored row.
pub(super) struct Explained<'a> {
    pub model: &'a PipelineModel,
    pub weighing: &'a dyn Weighing,
    pub entries: &'a [Entry],
    pub members: &'a [f64],
    pub details: &'a RowDetails,
}

/// A reason before it is named.
struct Contribution {
    term: usize,
    /// The slot of one word, or else it is all the rest of the term.
    word: Option<usize>,
    weight: f64,
}

impl Explained<'_> {
    /// The `count` weightiest, toward a class or away from it.
    pub fn reasons(&self, class: usize, count: usize) -> Reasons {
        let encoder = &self.model.formula.encoder;
        let mut parts = self.parts(&self.lead(class));
        parts.retain(|part| part.weight.abs() > 0.0);
        sort_by(&mut parts, |a, b| b.weight.abs().total_cmp(&a.weight.abs()));
        let reason = |Contribution { term, word, weight }: Contribution| {
            let feature = match word {
                Some(slot) => Some(encoder.name_at_word(slot, self.details)),
                None => encoder.name_at_levels(term, self.details),
            };
            Reason {
                term: encoder.plan.term_name(term),
                feature,
                weight,
            }
        };
        let reasons = parts.into_iter().take(count).map(reason).collect();
        Reasons {
            class: self.model.classes()[class].clone(),
            reasons,
        }
    }

    /// They add up to the row's lead less that of the average training row.
    fn parts(&self, lead: &[f64]) -> Vec<Contribution> {
        let encoder = &self.model.formula.encoder;
        let along = |own: &[f64]| -> f64 { lead.iter().zip(own).map(|(lead, w)| lead * w).sum() };
        let (mut parts, mut rest) = (Vec::new(), self.entries);
        for (term, (slots, _)) in encoder.layout(Space::Slots).terms.iter().enumerate() {
            let (own, later) =
                rest.split_at(rest.partition_point(|entry| (entry.0 as usize) < slots.end));
            rest = later;
            let mut whole = -along(&self.weighing.baseline(term));
            for &(slot, value) in own {
                let weight = value * along(&self.weighing.of_slot(slot as usize));
                if encoder.has_words(term) {
                    parts.push(Contribution {
                        term,
                        word: Some(slot as usize),
                        weight,
                    });
                } else {
                    whole += weight;
                }
            }
            parts.push(Contribution {
                term,
                word: None,
                weight: whole,
            });
        }
        parts
    }

    /// How much each linear score adds to a class's lead over its strongest rival.
    fn lead(&self, class: usize) -> Vec<f64> {
        let (model, scores) = (&self.model.model, self.model.class_scores(self.members));
        let sign = |is_up: bool| vec![if is_up { 1.0 } else { -1.0 }];
        if self.model.has_one_score() {
            return sign(class == model.scored_class());
        }
        let others = (0..scores.len()).filter(|&other| other != class);
        let rival = others
            .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
            .unwrap_or(class);
        if let Some(cuts) = model.scorer.cuts() {
            let rank = |class: usize| cuts.order.iter().position(|&other| other == class);
            return sign(rank(class) > rank(rival));
        }
        let members = 0..self.members.len();
        let Some(decoder) = model.scorer.decoder() else {
            return members
                .map(|k| f64::from(k == class) - f64::from(k == rival))
                .collect();
        };
        let side = decoder.sides(scores.len());
        let lead = |member: usize| match (side(member, class), side(member, rival)) {
            (Some(own), Some(other)) => f64::from(own) - f64::from(other),
            _ => 0.0,
        };
        members.map(lead).collect()
    }
}

/// One term's or one word's part in a [`Prediction`](crate::Prediction), whose example shows it in use.
///
/// Its weight is what it adds to its class's lead over the strongest other class, beyond what its term adds for the average
/// training row.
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

    /// The record's level, bin or word. There is none for a number or a hash, or for the part of a term of words that
    /// stands for the average text's words, which this one has replaced.
    pub fn feature(&self) -> Option<&str> {
        self.feature.as_deref()
    }

    /// What it adds to the lead of the reasons' [`class`](Reasons::class) over its strongest rival, beyond what it does for the
    /// average training row. For a logistic model that is in log-odds.
    pub fn weight(&self) -> f64 {
        self.weight
    }
}

/// Such as `sex=male +1.31`. Control characters are escaped.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_controls(self.feature().unwrap_or(&self.term)))?;
        write!(f, " {:+.*}", f.precision().unwrap_or(2), self.weight)
    }
}

/// Some [`Reason`]s from the weightiest down. It is a slice, and prints as a list behind the class that it speaks of.
#[derive(Clone, Debug, PartialEq)]
pub struct Reasons {
    class: Class,
    reasons: Vec<Reason>,
}

impl Reasons {
    /// The class that a positive weight speaks for. The example of [`Prediction`](crate::Prediction) shows it in use.
    pub fn class(&self) -> &Class {
        &self.class
    }
}

impl Deref for Reasons {
    type Target = [Reason];
    fn deref(&self) -> &[Reason] {
        &self.reasons
    }
}

/// Such as `toward yes: sex=male +1.31, age -0.20`.
impl fmt::Display for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "toward {}:", escape_controls(&self.class.to_string()))?;
        for (place, reason) in self.iter().enumerate() {
            f.write_str(if place > 0 { ", " } else { " " })?;
            reason.fmt(f)?;
        }
        Ok(())
    }
}
