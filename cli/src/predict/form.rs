//! What every form of the answers is made from.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use logitron::Result;

use super::job::Totals;
use crate::advice::refuse_if;
use crate::saved::Saved;
use crate::scoring::{Answer, Outcome};

/// One way to write the answers.
pub trait Form: Sync {
    /// The streams that a row adds to.
    fn streams(&self) -> usize {
        1
    }

    fn start(&mut self, _out: &mut dyn Write) -> Result<()> {
        Ok(())
    }

    fn write_row(&self, row: &Row<'_>, streams: &mut [Vec<u8>]) -> std::io::Result<()>;

    /// Takes what some rows have added to the streams.
    fn emit(&mut self, streams: &[Vec<u8>], out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(&streams[0])?)
    }

    fn finish(&mut self, _totals: &Totals, _out: &mut dyn Write) -> Result<()> {
        Ok(())
    }

    /// Whether a file that starts so has answers in this form.
    fn has_written(&self, head: &str) -> bool;
}

/// What is said of each row.
pub struct Columns {
    pub kept: Vec<String>,
    /// The model's classes.
    pub names: Vec<String>,
    /// The places of those that get a figure.
    pub listed: Vec<usize>,
    pub has_prediction: bool,
    pub are_probabilities: bool,
    pub top: Option<usize>,
    pub reasons: Option<usize>,
}

impl Columns {
    pub fn new(saved: &Saved, kept: &[String], top: Option<usize>, reasons: Option<usize>) -> Self {
        let model = saved.model();
        Self {
            kept: kept.to_vec(),
            names: model.classes().iter().map(ToString::to_string).collect(),
            listed: if model.is_conditional() {
                vec![saved.scored_class()]
            } else {
                saved.listed_classes()
            },
            has_prediction: !model.is_conditional(),
            are_probabilities: saved.has_probabilities(),
            top: top.map(|top| top.min(model.classes().len())),
            reasons,
        }
    }

    /// About how many numbers a row's answer takes the room of.
    pub fn figures_to_a_row(&self) -> usize {
        /// A reason has two names beside its weight.
        const TO_A_REASON: usize = 8;
        self.names.len() + TO_A_REASON * self.reasons.unwrap_or(0)
    }

    /// The places of the `top` classes, from the highest figure down.
    pub fn highest(&self, answer: &Answer) -> Vec<usize> {
        let mut places = Vec::from_iter(0..answer.figures.len());
        let is_other = |place: usize| Some(place) != answer.class;
        places.sort_by(|&a, &b| {
            answer.figures[b]
                .total_cmp(&answer.figures[a])
                .then(is_other(a).cmp(&is_other(b)))
        });
        places.truncate(self.top.unwrap_or(0));
        places
    }

    /// Fails if a kept column would have the name of another, or of one of the answers' `own`.
    pub fn check_names<'a>(&'a self, own: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut names = BTreeSet::from_iter(own);
        for name in &self.kept {
            refuse_if(
                !names.insert(name),
                format_args!(
                    "the answers would have the column `{name}` twice: leave it out of --keep, or set --json"
                ),
            )?;
        }
        Ok(())
    }
}

pub struct Row<'a> {
    /// The kept columns of its slice, and its place there.
    pub kept: &'a [Vec<Cow<'a, str>>],
    pub place: usize,
    pub outcome: &'a Outcome,
}

impl Row<'_> {
    pub fn kept(&self) -> impl Iterator<Item = &str> {
        self.kept.iter().map(|column| &*column[self.place])
    }

    pub fn answer(&self) -> Option<&Answer> {
        match self.outcome {
            Outcome::Answered(answer) => Some(answer),
            _ => None,
        }
    }
}
