//! What a model makes of each of some rows.

use std::collections::BTreeMap;

use logitron::io::{Class, Table};
use logitron::{AnyModel, Cell, Error, Frame, Guess, PipelineModel, Prediction, Reasons, Result};

use crate::console;
use crate::later::{Rows, other_kind_of_rows};
use crate::saved::Saved;

#[derive(Clone, Copy)]
pub struct Scoring<'a> {
    pub saved: &'a Saved,
    pub reasons: Option<usize>,
    pub is_unbalanced: bool,
    pub drops_incomplete: bool,
}

pub enum Outcome {
    Answered(Answer),
    /// It lacks a value, and such rows are to be left out.
    Incomplete,
    Bad(Error),
}

pub struct Answer {
    /// Its place among the model's classes. A conditional model predicts none.
    pub class: Option<usize>,
    /// Each class's probability, or without those its score.
    pub figures: Vec<f64>,
    pub reasons: Option<Reasons>,
}

pub struct Scored {
    pub outcomes: Vec<Outcome>,
    pub guesses: Guesses,
}

impl<'a> Scoring<'a> {
    pub fn new(saved: &'a Saved, drops_incomplete: bool) -> Self {
        Self {
            saved,
            reasons: None,
            is_unbalanced: false,
            drops_incomplete,
        }
    }

    /// It fails as a whole for a fault that the library does not tell row by row.
    pub fn score(&self, rows: &Rows) -> Result<Scored> {
        match (self.saved, rows) {
            (Saved::Formula(model), Rows::Frame(frame)) if model.model().is_conditional() => {
                self.of_strata(model, frame)
            }
            (Saved::Formula(model), Rows::Frame(frame)) => self.of_frame(model, frame),
            (Saved::Coded(_, model), Rows::Table(table)) => self.of_table(model, table),
            _ => Err(other_kind_of_rows()),
        }
    }

    fn of_frame(&self, model: &PipelineModel, frame: &Frame) -> Result<Scored> {
        let mut guesses = Guesses::default();
        let is_incomplete = self.incomplete_rows(model, frame)?;
        let mut outcomes = Vec::with_capacity(frame.rows());
        for (prediction, is_incomplete) in model.score_frame(frame)?.into_iter().zip(is_incomplete)
        {
            outcomes.push(match prediction {
                Ok(prediction) => {
                    prediction
                        .guesses()
                        .iter()
                        .for_each(|guess| guesses.add(guess, 1));
                    Outcome::Answered(self.answer(&prediction)?)
                }
                Err(_) if is_incomplete => Outcome::Incomplete,
                Err(error) => Outcome::Bad(error),
            });
        }
        Ok(Scored { outcomes, guesses })
    }

    /// Whether each row may be left out, if it cannot be scored.
    fn incomplete_rows(&self, model: &PipelineModel, frame: &Frame) -> Result<Vec<bool>> {
        let mut is_incomplete = vec![false; frame.rows()];
        for name in model
            .formula()
            .variables()
            .iter()
            .filter(|_| self.drops_incomplete)
        {
            for (is_incomplete, cell) in is_incomplete.iter_mut().zip(frame.column(name)?) {
                *is_incomplete |= cell == Cell::Missing;
            }
        }
        Ok(is_incomplete)
    }

    fn answer(&self, prediction: &Prediction<'_>) -> Result<Answer> {
        let figures = if self.is_unbalanced {
            prediction.unbalanced_probabilities()?
        } else if self.saved.has_probabilities() {
            prediction.probabilities()?
        } else {
            self.for_each_class(prediction.scores())
        };
        let reasons = self.reasons.map(|count| prediction.reasons(count));
        Ok(Answer {
            class: Some(self.class_of(prediction.label(), &figures)),
            figures,
            reasons,
        })
    }

    /// The answer has to agree with the probabilities beside it.
    fn class_of(&self, label: &Class, figures: &[f64]) -> usize {
        let own = self.saved.place_of(label);
        let likelier = |best: usize, class: usize| {
            if figures[class] > figures[best] {
                class
            } else {
                best
            }
        };
        if self.is_unbalanced {
            (0..figures.len()).fold(own, likelier)
        } else {
            own
        }
    }

    /// A single score speaks for one of two classes as much as against the other.
    fn for_each_class(&self, scores: Vec<f64>) -> Vec<f64> {
        match scores[..] {
            [score] if self.saved.scored_class() == 0 => vec![score, -score],
            [score] => vec![-score, score],
            _ => scores,
        }
    }

    fn of_strata(&self, model: &PipelineModel, frame: &Frame) -> Result<Scored> {
        let scores = match model.scores(frame) {
            Err(_) if self.incomplete_rows(model, frame)? == [true] => {
                return Ok(Scored {
                    outcomes: vec![Outcome::Incomplete],
                    guesses: Guesses::default(),
                });
            }
            scores => scores?,
        };
        let answer = |&score: &f64| {
            Outcome::Answered(Answer {
                class: None,
                figures: self.for_each_class(vec![score]),
                reasons: None,
            })
        };
        let mut guesses = Guesses::default();
        guesses.extend(&Guesses(model.count_guesses(frame)?));
        Ok(Scored {
            outcomes: scores.iter().map(answer).collect(),
            guesses,
        })
    }

    fn of_table(&self, model: &AnyModel<Class>, table: &Table) -> Result<Scored> {
        let labels = if model.is_conditional() {
            Vec::new()
        } else {
            model.predict(table)?
        };
        let figures = if self.is_unbalanced {
            model.unbalanced_probabilities(table)?
        } else if self.saved.has_probabilities() {
            model.probabilities(table)?
        } else {
            model.scores(table)?
        };
        let mut answers = figures.row_iter().enumerate().map(|(row, figures)| {
            let figures = self.for_each_class(figures.iter().copied().collect());
            Answer {
                class: labels.get(row).map(|label| self.class_of(label, &figures)),
                figures,
                reasons: None,
            }
        });
        let dropped = table.dropped_positions();
        let outcome = |row: usize| {
            let answer = dropped
                .binary_search(&row)
                .is_err()
                .then(|| answers.next())
                .flatten();
            answer.map_or(Outcome::Incomplete, Outcome::Answered)
        };
        Ok(Scored {
            outcomes: (0..figures.nrows() + dropped.len()).map(outcome).collect(),
            guesses: Guesses::default(),
        })
    }
}

/// The rows that needed each guess.
#[derive(Default)]
pub struct Guesses(pub BTreeMap<Guess, usize>);

impl Guesses {
    /// A column of identifiers has an unseen level in every row. Past so many guesses, new levels are counted together.
    const MOST_KEPT: usize = 1000;
    const FURTHER_LEVELS: &str = "(further levels)";
    const MOST_SHOWN: usize = 10;

    fn add(&mut self, guess: &Guess, rows: usize) {
        if let Some(count) = self.0.get_mut(guess) {
            *count += rows;
            return;
        }
        let kept = match guess {
            Guess::Unseen { variable, .. } if self.0.len() >= Self::MOST_KEPT => Guess::Unseen {
                variable: variable.clone(),
                level: Self::FURTHER_LEVELS.to_owned(),
            },
            _ => guess.clone(),
        };
        *self.0.entry(kept).or_default() += rows;
    }

    pub fn extend(&mut self, later: &Self) {
        later
            .0
            .iter()
            .for_each(|(guess, &rows)| self.add(guess, rows));
    }

    /// The totals, and the commonest.
    pub fn note(&self) {
        if self.0.is_empty() {
            return;
        }
        let total = |is_wanted: fn(&Guess) -> bool| -> usize {
            self.0
                .iter()
                .filter(|(guess, _)| is_wanted(guess))
                .map(|(_, rows)| rows)
                .sum()
        };
        let unseen = total(|guess| matches!(guess, Guess::Unseen { .. }));
        let filled = total(|guess| matches!(guess, Guess::Filled { .. }));
        console::note(format_args!(
            "unseen levels: {unseen}; values filled in: {filled}"
        ));
        let mut commonest = Vec::from_iter(&self.0);
        commonest.sort_by_key(|&(_, &rows)| std::cmp::Reverse(rows));
        for (guess, rows) in commonest.iter().take(Self::MOST_SHOWN) {
            console::note(format_args!("  in {rows} of the rows, {guess}"));
        }
        if commonest.len() > Self::MOST_SHOWN {
            console::note("  and rarer ones");
        }
    }
}
