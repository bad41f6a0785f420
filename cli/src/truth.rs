//! Setting predictions against a file's own labels.

use logitron::io::Class;
use logitron::{Cell, Error, ErrorKind, Evaluation, Frame, Result};

use crate::console;
use crate::later::{Rows, other_kind_of_rows};
use crate::saved::Saved;
use crate::scoring::{Guesses, Outcome, Scoring};

/// A row's label and its weight, unless it lacks one.
type Truth = Option<(Class, f64)>;

/// One for each row of the file. The rows of a formula count by any column of `weights`.
pub fn truths(saved: &Saved, rows: &Rows, weights: Option<&str>) -> Result<Vec<Truth>> {
    match (saved, rows) {
        (Saved::Formula(model), Rows::Frame(frame)) => {
            let labels = model.labels(frame)?.into_iter();
            Ok(labels
                .zip(weights_in(frame, weights)?)
                .map(truth_of)
                .collect())
        }
        (_, Rows::Table(table)) => {
            // It says which label or weight is missing.
            table.dataset()?;
            let weight = |row: usize| table.weights().map_or(1.0, |weights| weights[row]);
            let mut kept = table
                .labels()
                .iter()
                .enumerate()
                .map(|(row, label)| (label.clone(), weight(row)));
            let dropped = table.dropped_positions();
            let truth = |row: usize| {
                dropped
                    .binary_search(&row)
                    .is_err()
                    .then(|| kept.next())
                    .flatten()
            };
            Ok((0..table.labels().len() + dropped.len())
                .map(truth)
                .collect())
        }
        _ => Err(other_kind_of_rows()),
    }
}

fn truth_of((label, weight): (Option<Class>, Option<f64>)) -> Truth {
    // A row of no weight needs no label.
    label
        .or((weight == Some(0.0)).then(|| 0.into()))
        .zip(weight)
}

fn weights_in(frame: &Frame, column: Option<&str>) -> Result<Vec<Option<f64>>> {
    let Some(column) = column else {
        return Ok(vec![Some(1.0); frame.rows()]);
    };
    let weight = |(row, cell): (usize, Cell<'_>)| {
        let text = cell.to_string();
        match text.parse::<f64>() {
            _ if cell == Cell::Missing => Ok(None),
            Ok(weight) if weight >= 0.0 && weight.is_finite() => Ok(Some(weight)),
            _ => Err(Error::new(
                ErrorKind::InvalidValue,
                format_args!(
                    "row {row}: the weight {text:?} is no number of 0 or more: correct it"
                ),
            )),
        }
    };
    frame.column(column)?.enumerate().map(weight).collect()
}

/// The weight of the rows that are predicted wrongly.
#[derive(Default)]
pub struct Mistakes {
    wrong: f64,
    total: f64,
    /// If no label is a class of the model, they are written in another way.
    has_a_class: bool,
    foreign_label: Option<Class>,
    /// Whether some rows' labels could not be read.
    pub is_partial: bool,
}

impl Mistakes {
    pub fn of(saved: &Saved, outcomes: &[Outcome], truths: Vec<Truth>) -> Self {
        let mut mistakes = Self::default();
        for (outcome, truth) in outcomes.iter().zip(truths) {
            let (Outcome::Answered(answer), Some((label, weight))) = (outcome, truth) else {
                continue;
            };
            let class = saved.model().classes().binary_search(&label).ok();
            mistakes.total += weight;
            if class != answer.class || class.is_none() {
                mistakes.wrong += weight;
            }
            mistakes.has_a_class |= class.is_some() && weight > 0.0;
            if class.is_none() && weight > 0.0 {
                mistakes.foreign_label.get_or_insert(label);
            }
        }
        mistakes
    }

    pub fn add(&mut self, later: Self) {
        self.wrong += later.wrong;
        self.total += later.total;
        self.has_a_class |= later.has_a_class;
        self.foreign_label = self.foreign_label.take().or(later.foreign_label);
        self.is_partial |= later.is_partial;
    }

    /// With a note, if labels that the model does not know count toward it.
    pub fn rate(&self) -> Option<f64> {
        if self.is_partial || !self.has_a_class {
            return None;
        }
        if let Some(label) = &self.foreign_label {
            console::note(format_args!(
                "some labels, such as {label:?}, are no class of the model: their rows count as errors"
            ));
        }
        Some(self.wrong / self.total)
    }
}

/// How well a model predicts some labelled rows.
pub struct Judged {
    pub mistakes: Mistakes,
    /// It needs more than a count of mistakes does: two classes, and no label that the model lacks.
    pub evaluation: Result<Evaluation<Class>>,
    pub guesses: Guesses,
    pub dropped: usize,
}

/// Fails for a row without an answer or a label, unless incomplete ones are to be left out.
pub fn judge(scoring: Scoring<'_>, rows: Rows, weights: Option<&str>) -> Result<Judged> {
    let saved = scoring.saved;
    let scored = scoring.score(&rows)?;
    let truths = match truths(saved, &rows, weights) {
        Ok(truths) => truths,
        // Rows that count successes out of trials have no single label, and can still be evaluated.
        Err(error) => {
            let evaluation = Ok(evaluate(saved, &rows)
                .map_err(|other| if other.row().is_some() { other } else { error })?);
            return Ok(Judged {
                mistakes: Mistakes::default(),
                evaluation,
                guesses: scored.guesses,
                dropped: 0,
            });
        }
    };
    let mut kept = Vec::new();
    for (row, (outcome, truth)) in scored.outcomes.iter().zip(&truths).enumerate() {
        match (outcome, truth) {
            (Outcome::Answered(_), Some(_)) => kept.push(row),
            (Outcome::Bad(error), _) => return Err(error.clone()),
            _ if scoring.drops_incomplete => {}
            _ => {
                let message = format_args!(
                    "row {row}: its label or its weight is missing. Fill it in, or set --drop-incomplete"
                );
                return Err(Error::new(ErrorKind::InvalidValue, message));
            }
        }
    }
    let dropped = truths.len() - kept.len();
    let rows = match rows {
        Rows::Frame(frame) if dropped > 0 => Rows::Frame(frame.select_rows(&kept)?),
        rows => rows,
    };
    Ok(Judged {
        mistakes: Mistakes::of(saved, &scored.outcomes, truths),
        evaluation: evaluate(saved, &rows),
        guesses: scored.guesses,
        dropped,
    })
}

impl Judged {
    pub fn error_rate(&self) -> Result<f64> {
        self.mistakes.rate().ok_or_else(|| match &self.mistakes.foreign_label {
            Some(label) => Error::new(ErrorKind::Classes, format_args!("none of its labels, such as {label:?}, is a class of the model: recode them")),
            None => Error::new(ErrorKind::Shape, "it has no rows to test on"),
        })
    }
}

pub fn evaluate(saved: &Saved, rows: &Rows) -> Result<Evaluation<Class>> {
    match (saved, rows) {
        (Saved::Formula(model), Rows::Frame(frame)) => model.evaluate(frame),
        (Saved::Coded(_, model), Rows::Table(table)) => model.evaluate(&table.dataset()?),
        _ => Err(other_kind_of_rows()),
    }
}
