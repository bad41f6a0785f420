//! Scoring a record or a frame. Both go through one function, and so give the same bits.

use std::collections::BTreeMap;
use std::ops::Range;

use nalgebra::DMatrix;
use serde::Serialize;

use super::model::PipelineModel;
use super::prediction::Prediction;
use crate::inputs::{Class, place_of};

use crate::kernel::{check_headroom, check_memory, parallel, reserve};
use crate::outcomes::{Result, ensure, fail, limits};
use crate::tables::formula::{Entry, Guess, Rows, Scratch, Shortcut, Space, as_spelled_in};
use crate::tables::frame::Frame;

/// About the multiply-adds that one term of one row takes as long as.
const TERM_WORK: usize = 30;

/// An answer keeps its row's features. So many of them fit in the memory that is checked to be spare, on each thread.
const ANSWERS_IN_HEADROOM: usize = 128;

impl PipelineModel {
    /// Scores a struct, a map, or pairs of a name and a value. Other fields are passed over, and `None` or null is a missing value.
    ///
    /// In a struct with `#[serde(flatten)]`, serde does not tell of a field that `skip_serializing_if` leaves out. Such a field is
    /// absent, so let it be written as null.
    ///
    /// # Errors
    /// If a field is absent; or for a missing value or an unseen level that the formula has no option for, or an unusable number.
    /// Also for a conditional model, which has only [`scores`](Self::scores).
    pub fn score_record(&self, record: &(impl Serialize + ?Sized)) -> Result<Prediction<'_>> {
        self.model.require_classes()?;
        self.prediction(
            (&self.formula.encoder.record(record)?, &[]),
            0,
            &mut Scratch::default(),
        )
    }

    /// Scores each row by itself, so that a bad one fails alone.
    ///
    /// # Errors
    /// For the whole frame, only if a column is absent or unreadable, the model is conditional, or the answers
    /// do not fit in memory.
    pub fn score_frame(&self, frame: &Frame) -> Result<Vec<Result<Prediction<'_>>>> {
        self.model.require_classes()?;
        let rows = self.formula.encoder.rows(frame)?;
        let shortcuts = self.formula.encoder.shortcuts(&rows, frame.rows());
        let score = |part: Range<usize>| {
            let mut scratch = Scratch::default();
            let mut answers = Vec::new();
            reserve(&mut answers, part.len())?;
            for row in part {
                if (row + 1).is_multiple_of(ANSWERS_IN_HEADROOM) {
                    check_headroom()?;
                }
                answers.push(self.prediction((&rows, &shortcuts), row, &mut scratch));
            }
            Ok(answers)
        };
        parallel::reduce(
            0..frame.rows(),
            self.parts(frame.rows())?,
            &score,
            |first, second| {
                let (mut first, second) = (first?, second?);
                reserve(&mut first, second.len())?;
                first.extend(second);
                Ok(first)
            },
        )
    }

    /// Each row's class.
    ///
    /// # Errors
    /// For the first row that [`score_frame`](Self::score_frame) would fail on.
    pub fn predict(&self, frame: &Frame) -> Result<Vec<Class>> {
        self.model.require_classes()?;
        Ok(self.all_labels(&self.member_scores(frame, None)?))
    }

    /// A row for each row, and a column for each of the sorted [`classes`](Self::classes).
    ///
    /// # Errors
    /// As for [`predict`](Self::predict), or if the scores are not log-odds.
    pub fn probabilities(&self, frame: &Frame) -> Result<DMatrix<f64>> {
        self.check_log_odds()
            .and_then(|()| self.all_probabilities(&self.member_scores(frame, None)?, None))
    }

    /// Each row's probability of one class. The example of [`count_guesses`](Self::count_guesses) shows it in use.
    ///
    /// # Errors
    /// As for [`probabilities`](Self::probabilities), or if the model has no such class.
    pub fn probability_of(&self, frame: &Frame, class: impl Into<Class>) -> Result<Vec<f64>> {
        let column = place_of(self.classes(), &class.into())?;
        Ok(self
            .probabilities(frame)?
            .column(column)
            .iter()
            .copied()
            .collect())
    }

    /// As [`Model::unbalanced_probabilities`](crate::Model::unbalanced_probabilities). The example of
    /// [`Prediction::unbalanced_probabilities`] shows it in use.
    ///
    /// # Errors
    /// As for that, and for [`probabilities`](Self::probabilities).
    pub fn unbalanced_probabilities(&self, frame: &Frame) -> Result<DMatrix<f64>> {
        let shifts = self.balancing_shifts()?;
        self.all_probabilities(&self.member_scores(frame, None)?, Some(&shifts))
    }

    /// How many of a frame's rows need each [`Guess`]. Rows that cannot be scored do not count.
    ///
    /// ```
    /// use logitron::{Formula, Frame, Guess, LogisticRegression, Pipeline};
    ///
    /// let sales = Frame::new().with("sold", [0, 1, 1, 0, 0, 1])?.with("town", ["Oslo", "Lund"].repeat(3))?;
    /// let model = Pipeline::new(Formula::new("sold ~ town")?.average_unseen(), LogisticRegression::new()).fit(&sales)?;
    /// let renamed = Frame::new().with("town", ["Kristiania", "Lund", "Kristiania"])?;
    /// assert!((model.probability_of(&renamed, 1)?[0] - 0.5).abs() < 1e-4);
    ///
    /// let unseen = Guess::Unseen { variable: "town".into(), level: "Kristiania".into() };
    /// assert_eq!(model.count_guesses(&renamed)?, [(unseen, 2)].into());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a column is absent or unreadable.
    pub fn count_guesses(&self, frame: &Frame) -> Result<BTreeMap<Guess, usize>> {
        let rows = self.formula.encoder.rows(frame)?;
        let shortcuts = self.formula.encoder.shortcuts(&rows, frame.rows());
        let (mut counts, mut scratch) = (BTreeMap::new(), Scratch::default());
        for row in 0..frame.rows() {
            let Ok(answer) = self.prediction((&rows, &shortcuts), row, &mut scratch) else {
                continue;
            };
            for guess in answer.guesses() {
                *counts.entry(guess.clone()).or_default() += 1;
            }
        }
        Ok(counts)
    }

    /// A row of scores for each row, with any offset: one for each class, or one that is positive for the
    /// [`event`](Self::event), and without one for the second class.
    ///
    /// # Errors
    /// As for [`predict`](Self::predict).
    pub fn scores(&self, frame: &Frame) -> Result<DMatrix<f64>> {
        Ok(self.all_scores(&self.member_scores(frame, None)?))
    }

    /// Each row's true label, or `None` for a missing value. A word matches a class in any letter case, and a Boolean its 1 or 0.
    ///
    /// # Errors
    /// If the response's column is absent or unreadable.
    pub fn labels(&self, frame: &Frame) -> Result<Vec<Option<Class>>> {
        let (labels, mut matched) = (self.formula.labels(frame)?, BTreeMap::new());
        let mut class = |label: Class| {
            matched
                .entry(label)
                .or_insert_with_key(|label| as_spelled_in(self.classes(), label))
                .clone()
        };
        Ok(labels
            .into_iter()
            .map(|label| label.map(&mut class))
            .collect())
    }

    pub(super) fn all_labels(&self, members: &[f64]) -> Vec<Class> {
        members
            .chunks_exact(self.outputs())
            .map(|row| self.classes()[self.winner(row)].clone())
            .collect()
    }

    pub(super) fn all_scores(&self, members: &[f64]) -> DMatrix<f64> {
        let (width, mut all) = (self.class_scores(&self.intercepts).len(), Vec::new());
        members
            .chunks_exact(self.outputs())
            .for_each(|row| all.extend_from_slice(&self.class_scores(row)));
        DMatrix::from_row_slice(all.len() / width, width, &all)
    }

    pub(super) fn all_probabilities(
        &self,
        members: &[f64],
        shifts: Option<&[f64]>,
    ) -> Result<DMatrix<f64>> {
        self.check_log_odds()?;
        let (rows, classes) = (members.len() / self.outputs(), self.classes().len());
        let mut all = vec![0.0; rows * classes];
        let each = members
            .chunks_exact(self.outputs())
            .zip(all.chunks_exact_mut(classes));
        each.for_each(|(row, out)| self.write_probabilities(row, shifts, out));
        Ok(DMatrix::from_row_slice(rows, classes, &all))
    }

    /// The linear scores of all rows or of some, row after row.
    pub(super) fn member_scores(
        &self,
        frame: &Frame,
        picked: Option<&[usize]>,
    ) -> Result<Vec<f64>> {
        let (rows, count) = (
            self.formula.encoder.rows(frame)?,
            picked.map_or(frame.rows(), <[usize]>::len),
        );
        let (shortcuts, parts) = (
            self.formula.encoder.shortcuts(&rows, count),
            self.parts(count)?,
        );
        let part = |part: Range<usize>, out: &mut [f64]| {
            let (mut scratch, mut entries) = (Scratch::default(), Vec::new());
            part.zip(out.chunks_exact_mut(self.outputs()))
                .try_for_each(|(n, out)| {
                    entries.clear();
                    self.score_row(
                        (&rows, &shortcuts),
                        picked.map_or(n, |picked| picked[n]),
                        &mut scratch,
                        &mut entries,
                        out,
                    )
                })
        };
        let mut scores = vec![0.0; count * self.outputs()];
        parallel::fill_and_reduce(&mut scores, self.outputs(), parts, &part, Result::and)
            .map(|()| scores)
    }

    fn parts(&self, rows: usize) -> Result<usize> {
        let width = self.outputs().max(self.classes().len());
        ensure!(
            rows.saturating_mul(width) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {width} scores are past the limit of {}: predict in batches",
            limits::SCORES
        );
        // The scores, their copy as a matrix, and a label or the start of an answer.
        check_memory(rows * (2 * width + 2), "scoring these rows at once")?;
        Ok(parallel::parts(
            rows.saturating_mul(TERM_WORK * self.formula.encoder.plan.terms.len()),
            0,
        ))
    }

    fn prediction(
        &self,
        source: (&Rows<'_>, &[Shortcut]),
        row: usize,
        scratch: &mut Scratch,
    ) -> Result<Prediction<'_>> {
        let (mut entries, mut members) = (
            Vec::with_capacity(self.formula.encoder.plan.terms.len()),
            vec![0.0; self.outputs()],
        );
        self.score_row(source, row, scratch, &mut entries, &mut members)?;
        Ok(Prediction::new(
            self,
            self,
            entries,
            members,
            self.formula.encoder.details(source.0, row, scratch),
        ))
    }

    /// Appends a row's entries, and writes its linear scores.
    fn score_row(
        &self,
        source: (&Rows<'_>, &[Shortcut]),
        row: usize,
        scratch: &mut Scratch,
        entries: &mut Vec<Entry>,
        out: &mut [f64],
    ) -> Result<()> {
        let (offset, slots, outputs) = (
            self.formula
                .encoder
                .encode(source, row, Space::Slots, scratch, entries)?,
            self.slots(),
            out.len(),
        );
        out.iter_mut()
            .zip(&self.intercepts)
            .for_each(|(score, intercept)| *score = intercept + offset);
        for &(slot, value) in &*entries {
            out.iter_mut()
                .zip(&slots[slot as usize * outputs..])
                .for_each(|(score, w)| *score += w * value);
        }
        check_finite(out, source.0, row)
    }
}

pub(super) fn check_finite(scores: &[f64], rows: &Rows<'_>, row: usize) -> Result<()> {
    if scores.iter().all(|score| score.is_finite()) {
        return Ok(());
    }
    let error = fail!(
        Numerical,
        "the score overflows. Look for values far outside those in training"
    );
    Err(rows.in_row(error, row))
}
