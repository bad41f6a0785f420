//! A file's rows through a model, a slice to each thread, and their answers out in order.

use logitron::{Error, Result};
use rayon::prelude::*;

use super::form::{Columns, Form, Row};
use crate::advice::{followed_by, with_flags};
use crate::args::BadRows;
use crate::console;
use crate::files::Output;
use crate::later::{LaterFile, Part};
use crate::progress::Bar;
use crate::scoring::{Guesses, Outcome, Scoring};
use crate::truth::{Mistakes, truths};

/// A slice has about so many figures, and at most so many rows. That repays setting it up, and bounds the memory of its answers.
const SLICE_FIGURES: usize = 1 << 16;
const SLICE_ROWS: usize = 1 << 11;

/// More slices at once would only hold more memory.
const AT_ONCE: usize = 16;

pub struct Job<'a> {
    pub scoring: Scoring<'a>,
    pub columns: &'a Columns,
    /// `None` where the user has no choice, and they stop the run.
    pub bad_rows: Option<BadRows>,
    pub counts_mistakes: bool,
    pub weights: Option<&'a str>,
}

#[derive(Default)]
pub struct Totals {
    pub answered: usize,
    pub incomplete: usize,
    pub bad: usize,
    pub guesses: Guesses,
    mistakes: Mistakes,
    /// Set once all rows are in.
    pub error_rate: Option<f64>,
}

/// What has become of a slice's rows.
struct Answers {
    streams: Vec<Vec<u8>>,
    faults: Vec<Error>,
    totals: Totals,
}

impl Job<'_> {
    pub fn run(&self, file: LaterFile<'_>, form: &mut dyn Form, output: &Output) -> Result<Totals> {
        let mut totals = Totals::default();
        output.write(|out| {
            // On a terminal, the answers show the progress themselves.
            let bar = if output.is_terminal() {
                Bar::hidden()
            } else {
                file.bar()
            };
            let mut has_started = false;
            file.for_each_part(&bar, |part| {
                self.check_columns(&part)?;
                if !std::mem::replace(&mut has_started, true) {
                    form.start(out)?;
                }
                self.answer_part(&part, form, &mut |form, answers| {
                    form.emit(&answers.streams, out)?;
                    totals.add(answers.totals);
                    answers
                        .faults
                        .iter()
                        .try_for_each(|fault| self.report(fault, &bar))
                })?;
                Ok(out.flush()?)
            })?;
            drop(bar);
            totals.error_rate = totals.mistakes.rate();
            form.finish(&totals, out)
        })?;
        totals.note();
        Ok(totals)
    }

    /// A fault that shows without any rows is no row's.
    fn check_columns(&self, part: &Part<'_>) -> Result<()> {
        let empty = part.slice(0..0)?;
        empty.texts(&self.columns.kept)?;
        let rows = empty.rows_for(self.scoring.saved, false)?;
        if let Some(weights) = self.weights {
            empty.texts(&[weights.to_owned()])?;
        }
        self.scoring.score(&rows).map(drop)
    }

    fn answer_part(
        &self,
        part: &Part<'_>,
        form: &mut dyn Form,
        take: &mut dyn FnMut(&mut dyn Form, Answers) -> Result<()>,
    ) -> Result<()> {
        let height = (SLICE_FIGURES / self.columns.figures_to_a_row()).clamp(1, SLICE_ROWS);
        let starts = Vec::from_iter((0..part.len()).step_by(height));
        for starts in starts.chunks(AT_ONCE) {
            let shared = &*form;
            let answer = |&start: &usize| {
                self.answer_slice(&part.slice(start..part.len().min(start + height))?, shared)
            };
            for answers in Vec::from_par_iter(starts.par_iter().map(answer)) {
                take(form, answers?)?;
            }
        }
        Ok(())
    }

    fn answer_slice(&self, slice: &Part<'_>, form: &dyn Form) -> Result<Answers> {
        let mut answers = Answers {
            streams: vec![Vec::new(); form.streams()],
            faults: Vec::new(),
            totals: Totals::default(),
        };
        let mut outcomes = Vec::with_capacity(slice.len());
        self.score(slice, &mut outcomes, &mut answers.totals)?;
        let kept = slice.texts(&self.columns.kept)?;
        for (place, outcome) in outcomes.iter().enumerate() {
            match outcome {
                Outcome::Answered(_) => answers.totals.answered += 1,
                Outcome::Incomplete => answers.totals.incomplete += 1,
                Outcome::Bad(fault) => {
                    answers.totals.bad += 1;
                    answers.faults.push(fault.clone());
                    if self.stops_at_a_bad_row() {
                        break;
                    }
                }
            }
            form.write_row(
                &Row {
                    kept: &kept,
                    place,
                    outcome,
                },
                &mut answers.streams,
            )?;
        }
        Ok(answers)
    }

    /// Where the rows fail together, each half is tried by itself, down to the single rows at fault.
    fn score(
        &self,
        slice: &Part<'_>,
        outcomes: &mut Vec<Outcome>,
        totals: &mut Totals,
    ) -> Result<()> {
        let saved = self.scoring.saved;
        let read = slice.rows_for(saved, self.counts_mistakes);
        match read.and_then(|rows| Ok((self.scoring.score(&rows)?, rows))) {
            Ok((scored, rows)) => {
                if self.counts_mistakes {
                    match truths(saved, &rows, self.weights) {
                        Ok(truths) => {
                            totals
                                .mistakes
                                .add(Mistakes::of(saved, &scored.outcomes, truths))
                        }
                        Err(_) => totals.mistakes.is_partial = true,
                    }
                }
                totals.guesses.extend(&scored.guesses);
                outcomes.extend(scored.outcomes);
            }
            Err(error) if slice.len() == 1 => outcomes.push(Outcome::Bad(slice.locate(error))),
            Err(_) => {
                let middle = slice.len() / 2;
                self.score(&slice.slice(0..middle)?, outcomes, totals)?;
                if !(self.stops_at_a_bad_row() && matches!(outcomes.last(), Some(Outcome::Bad(_))))
                {
                    self.score(&slice.slice(middle..slice.len())?, outcomes, totals)?;
                }
            }
        }
        Ok(())
    }

    fn stops_at_a_bad_row(&self) -> bool {
        self.bad_rows != Some(BadRows::Blank)
    }

    fn report(&self, fault: &Error, bar: &Bar) -> Result<()> {
        match self.bad_rows {
            None => return Err(fault.clone()),
            Some(BadRows::Stop) => {
                return Err(followed_by(
                    fault,
                    "To go on with a blank answer, set --bad-rows blank",
                ));
            }
            Some(BadRows::Blank) => bar.aside(|| console::note(with_flags(fault))),
        }
        Ok(())
    }
}

impl Totals {
    fn add(&mut self, later: Self) {
        self.answered += later.answered;
        self.incomplete += later.incomplete;
        self.bad += later.bad;
        self.guesses.extend(&later.guesses);
        self.mistakes.add(later.mistakes);
    }

    fn note(&self) {
        let Self {
            answered,
            incomplete,
            bad,
            ..
        } = self;
        if incomplete + bad > 0 {
            console::note(format_args!(
                "rows scored: {answered}; left blank: {incomplete} incomplete and {bad} bad"
            ));
        }
        self.guesses.note();
    }
}
