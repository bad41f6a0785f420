//! Predictions beside the classes that came true.

use crate::kernel::{sort_by_key, vector};
use crate::losses::logistic;
use crate::models::{Predictions, softplus};
use crate::outcomes::{Result, ensure};

/// A class that a row has. A row of trials has both of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub row: usize,
    pub class: usize,
    pub weight: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tested {
    pub classes: usize,
    /// Each has weight.
    pub outcomes: Vec<Outcome>,
    pub predicted: Vec<usize>,
    /// Outcome after outcome, each class's log-odds against the rest; or without those, its score's lead over its strongest rival.
    leads: Vec<f64>,
    pub has_log_odds: bool,
    /// Whether the weights are sampling weights, and so no counts.
    pub is_sampled: bool,
    /// The number of each outcome's cluster, unless all cases are independent.
    pub clusters: Option<Vec<usize>>,
    /// The model's own.
    pub event: Option<usize>,
    /// Each one that a model has predicted by.
    pub thresholds: Vec<Option<f64>>,
}

impl Tested {
    /// Takes a prediction for each outcome.
    pub fn new(outcomes: Vec<Outcome>, is_sampled: bool, predictions: Predictions) -> Self {
        let Predictions {
            classes,
            predicted,
            mut scores,
            are_logits,
            event,
            threshold,
        } = predictions;
        for row in scores.chunks_exact_mut(classes) {
            into_leads(row, are_logits);
        }
        // Under sampling weights a row is one case, with all its trials.
        let shares_rows = is_sampled && outcomes.windows(2).any(|pair| pair[0].row == pair[1].row);
        Self {
            classes,
            clusters: shares_rows.then(|| outcomes.iter().map(|outcome| outcome.row).collect()),
            outcomes,
            predicted,
            leads: scores,
            has_log_odds: are_logits,
            is_sampled,
            event,
            thresholds: vec![threshold],
        }
    }

    /// The rows of one or more folds, in the order of the whole. Any `groups` have one for each of its rows.
    pub fn pooled(folds: &[Self], groups: Option<&[usize]>) -> Result<Self> {
        let first = &folds[0];
        let kind = |fold: &Self| (fold.classes, fold.has_log_odds, fold.event);
        ensure!(
            folds.iter().all(|fold| kind(fold) == kind(first)),
            Classes,
            "the folds' models differ in their classes or their event: fit each in the same way"
        );
        let mut all = Vec::from_iter(
            folds
                .iter()
                .flat_map(|fold| (0..fold.outcomes.len()).map(move |n| (fold, n))),
        );
        sort_by_key(&mut all, |&(fold, n)| {
            (fold.outcomes[n].row, fold.outcomes[n].class)
        });
        let has_clusters = groups.is_some() || folds.iter().any(|fold| fold.clusters.is_some());
        let cluster = |row: usize| groups.map_or(row, |groups| groups[row]);
        Ok(Self {
            clusters: has_clusters.then(|| {
                all.iter()
                    .map(|&(fold, n)| cluster(fold.outcomes[n].row))
                    .collect()
            }),
            outcomes: all.iter().map(|&(fold, n)| fold.outcomes[n]).collect(),
            predicted: all.iter().map(|&(fold, n)| fold.predicted[n]).collect(),
            leads: all
                .iter()
                .flat_map(|&(fold, n)| (0..fold.classes).map(move |class| fold.lead(n, class)))
                .collect(),
            is_sampled: folds.iter().any(|fold| fold.is_sampled),
            thresholds: folds
                .iter()
                .flat_map(|fold| fold.thresholds.clone())
                .collect(),
            ..*first
        })
    }

    pub fn lead(&self, outcome: usize, class: usize) -> f64 {
        self.leads[outcome * self.classes + class]
    }

    pub fn probability(&self, outcome: usize, class: usize) -> f64 {
        logistic(self.lead(outcome, class))
    }

    /// Each outcome's lead for a class, whether it is that class, and its weight.
    pub fn against_rest(&self, class: usize) -> impl Iterator<Item = (f64, f64, f64)> {
        let outcomes = self.outcomes.iter().enumerate();
        outcomes.map(move |(n, outcome)| {
            (
                self.lead(n, class),
                f64::from(outcome.class == class),
                outcome.weight,
            )
        })
    }

    /// The total weight of each class.
    pub fn totals(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.classes];
        for outcome in &self.outcomes {
            totals[outcome.class] += outcome.weight;
        }
        totals
    }

    /// Each outcome's `−ln p`.
    pub fn log_losses(&self) -> Vec<f64> {
        let loss = |(n, outcome): (usize, &Outcome)| softplus(-self.lead(n, outcome.class));
        self.outcomes.iter().enumerate().map(loss).collect()
    }

    /// Each outcome's `Σₖ (pₖ − [y = k])²`, which is halved for two classes.
    pub fn squared_errors(&self) -> Vec<f64> {
        let counted = if self.classes == 2 { 1 } else { self.classes };
        let error = |(n, outcome): (usize, &Outcome)| {
            let miss =
                |class: usize| self.probability(n, class) - f64::from(class == outcome.class);
            (0..counted).map(|class| miss(class).powi(2)).sum::<f64>()
        };
        self.outcomes.iter().enumerate().map(error).collect()
    }

    pub fn require_log_odds(&self) -> Result<()> {
        ensure!(
            self.has_log_odds,
            Unsupported,
            "this needs probabilities, and the model's scores are not log-odds: calibrate it first"
        );
        Ok(())
    }
}

/// Replaces each of a row's scores by its lead over the others: over the greatest, or if they `are_logits` over all together.
fn into_leads(scores: &mut [f64], are_logits: bool) {
    /// Sums of the squares of such leads stay finite.
    const LARGEST: f64 = 1e100;
    let top = vector::first_largest(scores);
    let others = || (0..scores.len()).filter(|&k| k != top).map(|k| scores[k]);
    let (best, second) = (scores[top], others().fold(f64::MIN, f64::max));
    let pools_rivals = are_logits && scores.len() > 2;
    // The others' odds against the second, which is among them.
    let rest: f64 = if pools_rivals {
        others().map(|score| (score - second).exp()).sum()
    } else {
        1.0
    };
    for (k, score) in scores.iter_mut().enumerate() {
        let lead = if k == top {
            best - second - rest.ln()
        } else if pools_rivals {
            let beside_best = (rest - (*score - second).exp()).max(0.0) * (second - best).exp();
            *score - best - beside_best.ln_1p()
        } else {
            *score - best
        };
        *score = lead.clamp(-LARGEST, LARGEST);
    }
}
