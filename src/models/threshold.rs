//! A model's own threshold on the probability of its event.

use super::{Model, Scorer};
use crate::inputs::which_event;
use crate::kernel::Real;
use crate::losses::{LinkFunction, LogOdds};
use crate::outcomes::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DecisionThreshold {
    pub probability: f64,
    /// The event is predicted above this single score, or this lead of its own score over the other's.
    pub cut: f64,
}

impl DecisionThreshold {
    fn new(probability: f64, link: LinkFunction) -> Self {
        /// Past this score, the other links give a probability that rounds to 0 or 1.
        const FAR: f64 = 800.0;
        const HALVINGS: usize = 200;
        let log_odds = log_odds(probability);
        if link == LinkFunction::Logit || log_odds.is_infinite() {
            return Self {
                probability,
                cut: log_odds,
            };
        }
        let (mut low, mut high) = (-FAR, FAR);
        for _ in 0..HALVINGS {
            let middle = low.midpoint(high);
            if link.log_odds(middle) > log_odds {
                high = middle
            } else {
                low = middle
            }
        }
        Self {
            probability,
            cut: low,
        }
    }
}

pub(crate) fn log_odds(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

impl<T: Real, L: Clone, S: Scorer<Scalar = T> + LogOdds> Model<L, S> {
    /// Makes the model predict its [`event`](Self::event) wherever that has a probability above `threshold`. The threshold is
    /// saved with the model, and holds in ONNX. [`Evaluation::threshold_for`](crate::Evaluation::threshold_for) chooses one.
    ///
    /// ```
    /// let model = logitron::LogisticRegression::new().fit(&[[1.0], [2.0], [3.0], [4.0]], &["no", "yes", "no", "yes"])?;
    /// assert_eq!(model.predict(&[[2.0]])?, ["no"]);
    ///
    /// let cautious = model.with_threshold(0.2)?;
    /// assert!(cautious.predict(&[[2.0]])? == ["yes"] && cautious.threshold() == Some(0.2));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`predict_at`](Self::predict_at). Also for a multiclass strategy or an ordinal model.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        // A scorer of any kind says only now whether it has probabilities.
        self.at_zeros(S::logits)?;
        self.deciding_at(threshold)
    }
}

impl<T: Real, L: Clone, S: Scorer<Scalar = T>> Model<L, S> {
    /// The one that [`with_threshold`](Self::with_threshold) has set. Without one, the likeliest class is predicted.
    pub fn threshold(&self) -> Option<f64> {
        self.threshold.map(|threshold| threshold.probability)
    }

    pub(super) fn deciding_at(self, threshold: f64) -> Result<Self> {
        self.require_classes()?;
        self.check_threshold(threshold)?;
        ensure!(
            self.score_count()? == 1 || self.scorer.logits_are_scores(),
            Unsupported,
            "a threshold needs one model of the two classes: fit the binary learner by itself"
        );
        Ok(Self {
            threshold: Some(DecisionThreshold::new(threshold, self.scorer.link())),
            ..self
        })
    }

    /// Returns the event's place.
    pub(super) fn check_threshold(&self, threshold: f64) -> Result<usize> {
        ensure!(
            (0.0..=1.0).contains(&threshold),
            InvalidSetting,
            "the threshold is {threshold}: give a probability in [0, 1]"
        );
        ensure!(
            self.classes.len() == 2,
            Classes,
            "a threshold needs two classes, but the model has {}: use `probabilities`",
            self.classes.len()
        );
        let way_out = "Set `event` on the dataset or the formula, or use the model's `with_event`";
        self.event
            .ok_or_else(|| which_event(&self.classes, "a threshold", way_out))
    }
}

impl<L, S> Model<L, S> {
    /// The class that the threshold gives a row with one score, or one for each of two classes. `None` without a threshold.
    #[inline]
    pub(crate) fn decided(&self, scores: usize, score: impl Fn(usize) -> f64) -> Option<usize> {
        let cut = self.threshold?.cut;
        let event = self.scored_class();
        let lead = if scores == 1 {
            score(0)
        } else {
            score(event) - score(1 - event)
        };
        Some(if lead > cut { event } else { 1 - event })
    }

    /// Fails if it has a threshold, which some `change` would make wrong or would lose.
    pub(crate) fn check_no_threshold(&self, change: &str) -> Result<()> {
        ensure!(
            self.threshold.is_none(),
            Unsupported,
            "{change} would lose the model's threshold: use the model as it was before `with_threshold`"
        );
        Ok(())
    }
}
