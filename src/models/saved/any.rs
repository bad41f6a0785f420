//! One type for a saved model of any kind.

use std::any::Any;
use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::model::Marked;
use super::tags::{is_log_odds, link_of, loss_name, named_by};
use crate::inputs::Features;
use crate::kernel::Real;
use crate::losses::{CrossEntropy, LinkFunction, LogOdds};
use crate::models::Decoder;
use crate::models::{Cumulative, Cuts, Ensemble, HIGHER_CLASSES, Linear, Model, Scorer};
use crate::outcomes::{Report, Result, ensure};

/// A model of any learner, strategy and scalar type. Every model that was saved as JSON loads as this, and a fitted one
/// converts with `into`.
///
/// It takes `f64` rows, which a model of `f32` rounds first. Asking for probabilities is an error unless it has a
/// built-in logistic loss or link. With [`load`](crate::load), the label type `io::Class` opens labels that are numbers, words or
/// Booleans. Strings of digits, which sort otherwise, need `String`.
///
/// ```
/// use logitron::{AnyModel, LinearSvm, OneVsOne};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.json");
/// logitron::save(&path, &OneVsOne::new(LinearSvm::new().l2(0.01)).fit(&[[0.0_f32], [1.0], [2.0]], &["a", "b", "c"])?)?;
/// let model: AnyModel<String> = logitron::load(&path)?;
/// assert_eq!(model.predict(&[[1.9]])?, ["c"]);
/// assert!(model.probabilities(&[[1.9]]).is_err() && model.coefficients().nrows() == 3);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type AnyModel<L> = Model<L, AnyScorer>;

/// The scorer of an [`AnyModel`], whose example shows it in use. It loads only from a format that names its fields.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyScorer {
    pub(crate) scores: ByScalar,
    /// As it is saved.
    loss: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ByScalar {
    Single(ScorerKind<f32>),
    Double(ScorerKind<f64>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ScorerKind<T: Real> {
    Linear(Linear<T>),
    Ensemble(Ensemble<Linear<T>>),
    Cumulative(Cumulative<T>),
}

impl<T: Real> ScorerKind<T> {
    fn scorer(&self) -> &dyn Scorer<Scalar = T> {
        match self {
            Self::Linear(linear) => linear,
            Self::Ensemble(ensemble) => ensemble,
            Self::Cumulative(cumulative) => cumulative,
        }
    }

    fn stacked(&self) -> &Linear<T> {
        match self {
            Self::Linear(linear) => linear,
            Self::Ensemble(ensemble) => ensemble.stacked(),
            Self::Cumulative(cumulative) => &cumulative.linear,
        }
    }

    fn open(value: Value) -> serde_json::Result<Self> {
        match value.get("members") {
            Some(_) => serde_json::from_value(value).map(Self::Ensemble),
            None if value.get("thresholds").is_some() => {
                serde_json::from_value(value).map(Self::Cumulative)
            }
            None => serde_json::from_value(value).map(Self::Linear),
        }
    }

    fn save<W: Serializer>(&self, loss: &str, out: W) -> Result<W::Ok, W::Error> {
        match self {
            Self::Linear(linear) => Marked(linear, loss).serialize(out),
            Self::Ensemble(ensemble) => Marked(ensemble, loss).serialize(out),
            Self::Cumulative(cumulative) => cumulative.serialize(out),
        }
    }
}

impl AnyScorer {
    fn new<T: Real>(kind: ScorerKind<T>, loss: &str) -> Self {
        let loss = named_by(kind.stacked().link, loss).to_owned();
        let scores = match (Box::new(kind) as Box<dyn Any>).downcast() {
            Ok(single) => ByScalar::Single(*single),
            Err(double) => {
                ByScalar::Double(*double.downcast().expect("`Real` is sealed to f32 and f64"))
            }
        };
        Self { scores, loss }
    }

    fn require_log_odds(&self) -> Result<()> {
        ensure!(
            is_log_odds(&self.loss),
            Unsupported,
            "this model has the loss {:?}, so its scores are not known to be log-odds: use `scores`, or save a `calibrated` model",
            self.loss
        );
        Ok(())
    }

    /// Whether its probabilities are the logistic function, or the softmax, of its scores.
    pub(crate) fn is_logistic(&self) -> bool {
        is_log_odds(&self.loss) && link_of(&self.loss) == LinkFunction::Logit
    }

    /// Those of an ordinal model.
    pub(crate) fn cuts(&self) -> Option<&Cuts> {
        match &self.scores {
            ByScalar::Single(ScorerKind::Cumulative(cumulative)) => Some(&cumulative.cuts),
            ByScalar::Double(ScorerKind::Cumulative(cumulative)) => Some(&cumulative.cuts),
            _ => None,
        }
    }

    /// That of an ensemble.
    pub(crate) fn decoder(&self) -> Option<&Decoder> {
        match &self.scores {
            ByScalar::Single(ScorerKind::Ensemble(ensemble)) => Some(&ensemble.decoder),
            ByScalar::Double(ScorerKind::Ensemble(ensemble)) => Some(&ensemble.decoder),
            _ => None,
        }
    }
}

#[cfg(feature = "frames")]
impl AnyScorer {
    /// That of the linear scores, also within an ensemble.
    pub(crate) fn member_link(&self) -> LinkFunction {
        match &self.scores {
            ByScalar::Single(kind) => kind.stacked().link,
            ByScalar::Double(kind) => kind.stacked().link,
        }
    }

    /// What balancing has added to each member's log-odds, or to each of an ordinal model's classes.
    pub(crate) fn balancing_shifts(&self) -> Option<Vec<f64>> {
        fn shifts<T: Real>(kind: &ScorerKind<T>) -> Option<Vec<f64>> {
            match kind {
                ScorerKind::Linear(linear) => {
                    linear.report.balancing_shifts(linear.intercepts().len())
                }
                ScorerKind::Cumulative(own) => {
                    own.linear.report.balancing_shifts(own.cuts.order.len())
                }
                ScorerKind::Ensemble(all) => all
                    .members()
                    .iter()
                    .map(|own| own.report.balancing_shifts(1)?.pop())
                    .collect(),
            }
        }
        match &self.scores {
            ByScalar::Single(kind) => shifts(kind),
            ByScalar::Double(kind) => shifts(kind),
        }
    }
}

impl Scorer for AnyScorer {
    type Scalar = f64;

    fn scores(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
        match &self.scores {
            ByScalar::Single(kind) => kind.scorer().scores(&x.cast()).map(DMatrix::cast),
            ByScalar::Double(kind) => kind.scorer().scores(x),
        }
    }

    fn logits(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
        self.require_log_odds()?;
        match &self.scores {
            ByScalar::Single(kind) => kind.scorer().logits(&x.cast()).map(DMatrix::cast),
            ByScalar::Double(kind) => kind.scorer().logits(x),
        }
    }

    fn unbalanced_logits(&self, x: &Features<'_, f64>) -> Result<DMatrix<f64>> {
        self.require_log_odds()?;
        match &self.scores {
            ByScalar::Single(kind) => kind
                .scorer()
                .unbalanced_logits(&x.cast())
                .map(DMatrix::cast),
            ByScalar::Double(kind) => kind.scorer().unbalanced_logits(x),
        }
    }

    fn has_log_odds(&self) -> bool {
        is_log_odds(&self.loss)
    }

    fn logits_are_scores(&self) -> bool {
        match &self.scores {
            ByScalar::Single(kind) => kind.scorer().logits_are_scores(),
            ByScalar::Double(kind) => kind.scorer().logits_are_scores(),
        }
    }

    fn adds_offsets(&self) -> bool {
        true
    }

    fn reversed(&self) -> Option<Self> {
        let scores = match &self.scores {
            ByScalar::Single(ScorerKind::Linear(linear)) => {
                ByScalar::Single(ScorerKind::Linear(linear.reversed()?))
            }
            ByScalar::Double(ScorerKind::Linear(linear)) => {
                ByScalar::Double(ScorerKind::Linear(linear.reversed()?))
            }
            _ => return None,
        };
        Some(Self {
            scores,
            loss: self.loss.clone(),
        })
    }

    fn report(&self) -> Option<&Report> {
        Some(self.scores.report())
    }

    fn link(&self) -> LinkFunction {
        match &self.scores {
            ByScalar::Single(kind) => kind.scorer().link(),
            ByScalar::Double(kind) => kind.scorer().link(),
        }
    }
}

impl ByScalar {
    fn report(&self) -> &Report {
        match self {
            Self::Single(kind) => &kind.stacked().report,
            Self::Double(kind) => &kind.stacked().report,
        }
    }
}

impl LogOdds for AnyScorer {}

impl<L> AnyModel<L> {
    /// A row of coefficients for each score or member, and a column for each feature.
    pub fn coefficients(&self) -> Cow<'_, DMatrix<f64>> {
        match &self.scorer.scores {
            ByScalar::Single(kind) => Cow::Owned(kind.stacked().coefficients().map(f64::from)),
            ByScalar::Double(kind) => Cow::Borrowed(kind.stacked().coefficients()),
        }
    }

    /// An intercept for each row of coefficients.
    pub fn intercepts(&self) -> DVector<f64> {
        match &self.scorer.scores {
            ByScalar::Single(kind) => kind.stacked().intercepts().map(f64::from),
            ByScalar::Double(kind) => kind.stacked().intercepts().clone(),
        }
    }

    /// What each row of coefficients speaks for: a class, one class against another, or the higher classes.
    ///
    /// ```
    /// use logitron::{AnyModel, LinearSvm, OneVsOne};
    ///
    /// let model: AnyModel<&str> = OneVsOne::new(LinearSvm::new().l2(0.1)).fit(&[[0.0], [1.0], [2.0]], &["a", "b", "c"])?.into();
    /// assert_eq!(model.score_names(), ["b against a", "c against a", "c against b"]);
    /// assert_eq!(model.description(), "linear SVM, one-vs-one");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn score_names(&self) -> Vec<String> {
        match self.scorer.cuts() {
            Some(_) => vec![HIGHER_CLASSES.to_owned()],
            None => self.names_of_scores(self.intercepts().len(), self.scorer.decoder()),
        }
    }

    /// What kind of model it is, in words for a reader. The example of [`score_names`](Self::score_names) shows it in use.
    pub fn description(&self) -> String {
        let learner = match self.scorer.loss.as_str() {
            _ if self.is_conditional => "conditional logistic regression",
            _ if self.report().methods().contains(&"perceptron") => "perceptron",
            "cross-entropy" | "scaled-cross-entropy" => "logistic regression",
            "softmax" => "softmax regression",
            "probit" => "probit regression",
            "cloglog" => "complementary log-log regression",
            "squared" => "least squares",
            "squared-hinge" => "linear SVM",
            _ => "linear classifier",
        };
        match self.scorer.decoder() {
            _ if self.scorer.cuts().is_some() => format!("ordinal {learner}"),
            None => learner.to_owned(),
            Some(Decoder::Largest) => format!("{learner}, one-vs-all"),
            Some(Decoder::Votes) => format!("{learner}, one-vs-one"),
            Some(Decoder::Codes(_)) => format!("{learner}, with output codes"),
        }
    }

    /// For an ordinal model, its classes from low to high.
    ///
    /// ```
    /// use logitron::{AnyModel, LogisticRegression, Ordinal};
    ///
    /// let learner = Ordinal::new(LogisticRegression::new().l2(0.1)).order(["low", "high"]);
    /// let model: AnyModel<&str> = learner.fit(&[[1.0], [2.0]], &["low", "high"])?.into();
    /// assert!(model.order() == Some(vec![&"low", &"high"]) && model.thresholds().is_some_and(|all| all[0] > 0.0));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn order(&self) -> Option<Vec<&L>> {
        self.scorer.cuts().map(|cuts| {
            cuts.order
                .iter()
                .map(|&class| &self.classes[class])
                .collect()
        })
    }

    /// For an ordinal model, the thresholds between those. The example of [`order`](Self::order) shows it in use.
    pub fn thresholds(&self) -> Option<&[f64]> {
        self.scorer.cuts().map(|cuts| &cuts.thresholds[..])
    }

    /// How the fit went, or those of an ensemble's members together.
    pub fn report(&self) -> &Report {
        self.scorer.scores.report()
    }
}

impl<L, T: Real, F> From<Model<L, Linear<T, F>>> for AnyModel<L> {
    fn from(model: Model<L, Linear<T, F>>) -> Self {
        model.map_scorer(|linear| {
            AnyScorer::new(ScorerKind::Linear(linear.unmarked()), loss_name::<F>())
        })
    }
}

impl<L, T: Real, F> From<Model<L, Ensemble<Linear<T, F>>>> for AnyModel<L> {
    fn from(model: Model<L, Ensemble<Linear<T, F>>>) -> Self {
        model.map_scorer(|ensemble| {
            AnyScorer::new(ScorerKind::Ensemble(ensemble.unmarked()), loss_name::<F>())
        })
    }
}

impl<L, T: Real> From<Model<L, Cumulative<T>>> for AnyModel<L> {
    fn from(model: Model<L, Cumulative<T>>) -> Self {
        let loss = named_by(model.scorer.cuts.link, loss_name::<CrossEntropy>());
        model.map_scorer(|cumulative| AnyScorer::new(ScorerKind::Cumulative(cumulative), loss))
    }
}

impl Serialize for AnyScorer {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        match &self.scores {
            ByScalar::Single(kind) => kind.save(&self.loss, out),
            ByScalar::Double(kind) => kind.save(&self.loss, out),
        }
    }
}

impl<'de> Deserialize<'de> for AnyScorer {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let members = value["members"]
            .as_array()
            .map_or(std::slice::from_ref(&value), Vec::as_slice);
        let shared = |field: &str| {
            let first = members.first()?[field].as_str();
            first.filter(|_| members.iter().all(|member| member[field].as_str() == first))
        };
        let loss = shared("loss").unwrap_or(loss_name::<()>()).to_owned();
        let scores = match shared("scalar").or(value["linear"]["scalar"].as_str()) {
            Some("f32") => ScorerKind::open(value).map(ByScalar::Single),
            _ => ScorerKind::open(value).map(ByScalar::Double),
        };
        Ok(Self {
            scores: scores.map_err(D::Error::custom)?,
            loss,
        })
    }
}
