//! ONNX graphs of linear models.

use std::fmt::Display;

use super::graph::{Graph, Head, real};
use super::support::{check_link, check_self_contained, one_vs_all};
use crate::kernel::Real;
#[cfg(feature = "serde")]
use crate::models::saved::{AnyModel, ByScalar, ScorerKind};
use crate::models::scorer::gives_probabilities;
use crate::models::{Ensemble, Linear, Model};
use crate::outcomes::Result;

impl<T: Real, L: Display, F> Model<L, Linear<T, F>> {
    /// The model as the bytes of an ONNX file.
    ///
    /// Its input `x` has a row for each sample, in the model's scalar type. Its outputs are `label` (as text),
    /// `class` (the label's place), `scores`, and for a built-in logistic loss, `probabilities`. Its metadata names each class by
    /// its place, the class that a single score speaks of, and the event.
    ///
    /// It uses the standard operators of opset 13.
    ///
    /// ```
    /// let model = logitron::LogisticRegression::new().l2(0.1).fit(&[[0.0_f32], [1.0]], &["no", "yes"])?;
    /// assert!(!model.to_onnx()?.is_empty());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it needs offsets or is conditional, or is larger than the format's 2 GiB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        encode(self, &self.scorer, gives_probabilities::<F>(), false)
    }
}

impl<T: Real, L: Display, F> Model<L, Ensemble<Linear<T, F>>> {
    /// A one-vs-all model as the bytes of an ONNX file, with the same inputs and outputs as a linear one.
    ///
    /// # Errors
    /// For another strategy, or if it is larger than the format's 2 GiB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        encode(
            self,
            one_vs_all(&self.scorer)?,
            gives_probabilities::<F>(),
            true,
        )
    }
}

#[cfg(feature = "serde")]
impl<L: Display> AnyModel<L> {
    /// A binary, softmax or one-vs-all model as the bytes of an ONNX file, in the scalar type that it was fitted in.
    ///
    /// # Errors
    /// As for a model of its own type, or if it is ordinal.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        match &self.scorer.scores {
            ByScalar::Single(kind) => encode_any(self, kind),
            ByScalar::Double(kind) => encode_any(self, kind),
        }
    }
}

#[cfg(feature = "serde")]
fn encode_any<T: Real>(model: &AnyModel<impl Display>, kind: &ScorerKind<T>) -> Result<Vec<u8>> {
    let (scorer, is_ensemble) = match kind {
        ScorerKind::Linear(linear) => (linear, false),
        ScorerKind::Ensemble(ensemble) => (one_vs_all(ensemble)?, true),
        ScorerKind::Cumulative(_) => return Err(super::support::no_thresholds()),
    };
    encode(model, scorer, model.scorer.is_logistic(), is_ensemble)
}

fn encode<T: Real, F, S>(
    model: &Model<impl Display, S>,
    scorer: &Linear<T, F>,
    probabilities: bool,
    one_vs_all: bool,
) -> Result<Vec<u8>> {
    check_link(scorer.link)?;
    check_self_contained(model)?;
    let ((outputs, features), mut graph) = (scorer.coefficients().shape(), Graph::default());
    graph.input("x", real::<T>(), Some(features));
    let w = graph.numbers(&[features, outputs], scorer.coefficients().as_slice());
    let b = graph.numbers(&[outputs], scorer.intercepts().as_slice());
    let (scores, classes) = (
        graph.add("Gemm", &["x", &w, &b], &[]),
        model.classes.iter().map(ToString::to_string).collect(),
    );
    graph.finish::<T>(
        &scores,
        Head {
            classes,
            event: model.event,
            outputs,
            tie_order: model.tie_order.as_deref(),
            threshold: model.threshold,
            probabilities,
            one_vs_all,
        },
    )
}
