//! Choosing a threshold from held-out predictions.

use super::Evaluation;
use crate::losses::logistic;
use crate::measures::Threshold;
use crate::models::log_odds;
use crate::outcomes::{Result, ensure, fail};

/// What a threshold is chosen for. The example of [`Evaluation::threshold_for`] shows it in use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Aim {
    /// The least total cost of the two mistakes. Only their ratio matters.
    Costs {
        /// That of predicting the event for a row that does not have it.
        false_positive: f64,
        /// That of missing an event.
        false_negative: f64,
    },
    /// Finding at least this share of the events, with the fewest false alarms.
    Recall(f64),
    /// Finding the most events, while at least this share of the alarms is right.
    Precision(f64),
}

impl Aim {
    fn check(self) -> Result<()> {
        match self {
            Self::Costs {
                false_positive,
                false_negative,
            } => ensure!(
                [false_positive, false_negative]
                    .iter()
                    .all(|cost| *cost > 0.0 && cost.is_finite()),
                InvalidSetting,
                "a false positive costs {false_positive} and a false negative {false_negative}: give two costs above 0"
            ),
            Self::Recall(share) | Self::Precision(share) => ensure!(
                share > 0.0 && share <= 1.0,
                InvalidSetting,
                "the wanted share is {share}: give one above 0 and at most 1, such as 0.9"
            ),
        }
        Ok(())
    }
}

/// A probability that parts two neighbouring log-odds, and what follows from it.
#[derive(Clone, Copy)]
struct Cut {
    probability: f64,
    at: Threshold,
}

/// From the highest down. Log-odds so large that no probability lies between them stay together.
fn cuts(thresholds: &[Threshold]) -> impl Iterator<Item = Cut> {
    let lower = thresholds[1..]
        .iter()
        .map(|next| next.score())
        .chain([f64::NEG_INFINITY]);
    thresholds.iter().zip(lower).filter_map(|(&at, below)| {
        let probability = logistic(below.midpoint(at.score()));
        (below..at.score())
            .contains(&log_odds(probability).min(f64::MAX))
            .then_some(Cut { probability, at })
    })
}

impl<L> Evaluation<L> {
    /// The threshold on the event's probability that best meets an aim on these rows, for a model's `with_threshold`. It lies
    /// midway between two rows' log-odds.
    ///
    /// The rows should be held out, and should not be those that the decisions are then judged on. On new rows, a wanted recall
    /// or precision is met only about half of the time, and missed narrowly otherwise.
    ///
    /// ```
    /// use logitron::{Aim, Dataset, Folds, LogisticRegression};
    ///
    /// let x: Vec<[f64; 1]> = (0..200).map(|i| [f64::from(i)]).collect();
    /// let y: Vec<bool> = (0..200).map(|i| i + i * i % 97 > 190).collect();
    /// let (data, learner) = (Dataset::new(&x, &y)?, LogisticRegression::new());
    ///
    /// let held_out = Folds::stratified(5).cross_evaluate(&data, |train| learner.fit_with(train))?;
    /// let threshold = held_out.threshold_for(Aim::Costs { false_positive: 1.0, false_negative: 9.0 })?;
    /// assert!(threshold < 0.3 && held_out.threshold_for(Aim::Precision(0.9))? > 0.5);
    /// let model = learner.fit_with(&data)?.with_threshold(threshold)?;
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a cost is not positive, or no threshold has the precision; or unless there are two classes, an event and probabilities.
    pub fn threshold_for(&self, aim: Aim) -> Result<f64> {
        /// Sums of weights are off by less.
        const ROUNDING: f64 = 1e-12;
        aim.check()?;
        let (tested, event) = (&self.judged.tested, self.judged.event()?);
        tested.require_log_odds()?;
        ensure!(
            tested.classes == 2,
            Classes,
            "a threshold needs two classes, but the model has {}",
            tested.classes
        );
        ensure!(
            tested.event.is_none_or(|own| own == event),
            InvalidSetting,
            "the model's threshold is on its own event, and this is the other class: call `with_event` on the model"
        );
        let cuts = Vec::from_iter(cuts(self.ranking()?.thresholds()));
        let chosen = match aim {
            Aim::Costs {
                false_positive,
                false_negative,
            } => {
                let (totals, unit) = (tested.totals(), false_positive.max(false_negative));
                let all_false = false_positive / unit * totals[1 - event];
                let all_missed = false_negative / unit * totals[event];
                let cost = |cut: &&Cut| {
                    all_false * cut.at.false_positive_rate() + all_missed * (1.0 - cut.at.recall())
                };
                cuts.iter().min_by(|a, b| cost(a).total_cmp(&cost(b)))
            }
            Aim::Recall(wanted) => cuts.iter().find(|cut| cut.at.recall() >= wanted - ROUNDING),
            Aim::Precision(wanted) => cuts
                .iter()
                .filter(|cut| cut.at.recall() > 0.0 && cut.at.precision() >= wanted - ROUNDING)
                .min_by(|a, b| b.at.recall().total_cmp(&a.at.recall())),
        };
        chosen.map(|cut| cut.probability).ok_or_else(|| {
            let alarms = cuts.iter().filter(|cut| cut.at.recall() > 0.0);
            let best = alarms.map(|cut| cut.at.precision()).fold(0.0, f64::max);
            fail!(
                InvalidSetting,
                "no threshold has that precision on these rows: the highest is {best:.3}"
            )
        })
    }
}
