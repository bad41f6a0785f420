//! A pipeline as an ONNX graph, which gives the model's answer or fails.
//!
//! A graph has no errors of its own. So whatever would be one here becomes NaN, and passes on to the scores. Those then ask for an
//! index out of range, which stops the run, or on a runtime that does not check leaves them NaN.

mod builder;
mod edges;
mod numbers;
mod terms;
mod text;

use self::builder::Builder;
use super::PipelineModel;
use crate::inputs::Class;
use crate::losses::LinkFunction;
use crate::models::export::{Head, check_link};
use crate::models::{Decoder, Scorer};
use crate::outcomes::{Result, ensure, limits};
use crate::tables::formula::{Axis, Space};

impl PipelineModel {
    /// The model as the bytes of an ONNX file, with the outputs of [`Model::to_onnx`](crate::Model::to_onnx).
    ///
    /// It has an input of shape `[rows]` for each variable: a string for one that is read as words, and else a double. A list
    /// has the shape `[rows, length]`. A missing value is NaN, the empty string, or any word or number that stands for one. The
    /// graph gives this model's answer, or stops the run.
    ///
    /// A variable that is named like an output has `input_` in front. A graph with strings needs opset 20, and so onnxruntime 1.17.
    /// It stops with an index out of range; on a runtime that does not check that, its scores are NaN.
    ///
    /// The graph knows the model's missing values, and matches a level in any letter case and spacing. It fails on a string that it
    /// cannot be sure of: one that is not spelled as in training and has letters beyond the common Latin, Cyrillic, Chinese,
    /// Japanese and Korean ones, or is a number with an exponent or over 15 digits.
    ///
    /// A comparison with a constant, such as `I(log10(x) >= 3)`, is exact, while `I(log(a) > log(b))` is refused.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("y", [0, 1, 0, 1])?.with("x", [1, 2, 3, 4])?.with("arm", ["a", "a", "b", "b"])?;
    /// let model = Pipeline::new(Formula::new("y ~ log(x) * arm")?, LogisticRegression::new().l2(0.1)).fit(&frame)?;
    /// assert!(!model.to_onnx()?.is_empty());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Naming the term, for `hash`, `words` and dates, which no standard operator can express, and for a comparison that a
    /// runtime's rounding could turn. Also for one-vs-one and output codes.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let (encoder, decoder, outputs) = (
            &*self.formula.encoder,
            self.model.scorer.decoder(),
            self.outputs(),
        );
        ensure!(
            decoder.is_none_or(|decoder| *decoder == Decoder::Largest),
            Unsupported,
            "ONNX has no form for one-vs-one or output codes"
        );
        ensure!(
            self.model.scorer.cuts().is_none(),
            Unsupported,
            "an ordinal model has no ONNX form here: save it as JSON"
        );
        let link = self.model.scorer.member_link();
        check_link(link)?;
        self.model.require_classes()?;
        let mut builder = Builder::new(encoder)?;
        let mut values = Vec::new();
        for (place, atom) in encoder.plan.atoms.iter().enumerate() {
            let value = builder.atom(place);
            values.push(value.map_err(|error| {
                error.within(format_args!("ONNX cannot express `{}`", atom.text))
            })?);
        }
        // A table has a place for each base level too.
        let size = |axes: &[Axis]| {
            axes.iter()
                .map(|axis| axis.skipped + axis.width)
                .fold(outputs, usize::saturating_mul)
        };
        let numbers = encoder
            .layout(Space::Slots)
            .terms
            .iter()
            .map(|(_, axes)| size(axes))
            .fold(0, usize::saturating_add);
        ensure!(
            numbers <= limits::COEFFICIENTS,
            TooLarge,
            "the terms' tables are larger than the 2 GiB that an ONNX file can hold"
        );
        let mut parts = std::mem::take(&mut builder.addends);
        parts.extend(
            (0..encoder.plan.terms.len())
                .filter_map(|term| builder.term(term, &values, self.slots(), outputs)),
        );
        ensure!(
            !parts.is_empty(),
            Unsupported,
            "the formula reads nothing, so a graph could not tell how many rows there are"
        );
        let start = builder.graph.numbers(&[outputs], &self.intercepts);
        let scores = parts
            .iter()
            .fold(start, |sum, part| builder.apply("Add", &[&sum, part]));
        let (scores, classes) = (
            builder.checked(&scores),
            self.classes().iter().map(Class::to_string).collect(),
        );
        let probabilities = self.model.scorer.has_log_odds() && link == LinkFunction::Logit;
        builder.graph.finish::<f64>(
            &scores,
            Head {
                classes,
                event: self.model.event,
                outputs,
                tie_order: None,
                threshold: self.model.threshold,
                probabilities,
                one_vs_all: decoder.is_some(),
            },
        )
    }
}
