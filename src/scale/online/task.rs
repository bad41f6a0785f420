//! What an online learner minimises, one row at a time.

use std::sync::Arc;

use crate::losses::{Derivatives, Loss, LossProperties, Needs, check_statements};
use crate::outcomes::{Result, ensure};

/// Times the largest value and the largest weight, its square still fits the sums that the rules keep.
const LARGEST_SLOPE: f64 = 1e40;

/// A logistic slope is all but constant while the row's loss is above this.
const SATURATED: f64 = 4.0;

#[derive(Clone)]
pub(super) enum Task {
    Loss {
        loss: Arc<dyn Loss>,
        properties: LossProperties,
        is_lopsided: bool,
    },
    Perceptron,
}

impl Task {
    pub fn of(loss: impl Loss + 'static) -> Self {
        Self::Loss {
            properties: LossProperties::of(&loss),
            is_lopsided: !loss.is_multinomial() && !is_symmetric(&loss),
            loss: Arc::new(loss),
        }
    }

    pub fn properties(&self) -> Option<LossProperties> {
        match self {
            Self::Loss { properties, .. } => Some(*properties),
            Self::Perceptron => None,
        }
    }

    pub fn is_multinomial(&self) -> bool {
        self.properties()
            .is_some_and(|properties| properties.is_multinomial)
    }

    /// Whether it treats two classes differently, so that swapping them does more than change the scores' sign.
    pub fn is_lopsided(&self) -> bool {
        matches!(
            self,
            Self::Loss {
                is_lopsided: true,
                ..
            }
        )
    }

    pub fn check(&self) -> Result<()> {
        match self {
            Self::Loss { loss, .. } => check_statements(&**loss),
            Self::Perceptron => Ok(()),
        }
    }

    /// Replaces a row's scores by their slopes, and returns its loss.
    pub fn differentiate(
        &self,
        scores: &mut [f64],
        target: f64,
        scratch: &mut Derivatives,
    ) -> Result<f64> {
        let Self::Loss { loss, .. } = self else {
            let y = 2.0 * target - 1.0;
            scores[0] = if y * scores[0] > 0.0 { 0.0 } else { -y };
            return Ok(scores[0].abs());
        };
        if self.is_multinomial() && scores.len() == 1 {
            // The only class so far is certain.
            scores[0] = 0.0;
            return Ok(0.0);
        }
        let value = scratch.of_row(Needs::ValuesAndSlopes, &**loss, scores, target);
        if let Some(failure) = scratch.failure.take() {
            return Err(failure);
        }
        ensure!(
            value.abs() <= LARGEST_SLOPE.powi(5)
                && scores.iter().all(|slope| slope.abs() <= LARGEST_SLOPE),
            Diverged,
            "its loss has left all bounds: start again with `UpdateRule::adaptive`, or at a smaller rate"
        );
        Ok(value)
    }

    /// How far a row's first `score` can move before its slope changes, as far as its `loss` tells.
    pub fn straight_stretch(&self, loss: f64, score: f64) -> f64 {
        match self.properties() {
            None => loss * score.abs(),
            Some(properties) if properties.is_logistic() => loss - SATURATED,
            Some(_) => 0.0,
        }
    }
}

/// Whether a loss of one score has `ℓ(s, 1) = ℓ(−s, 0)`.
fn is_symmetric(loss: &dyn Loss) -> bool {
    const SCORES: [f64; 6] = [0.0, 0.3, 0.9, 1.7, 5.0, 20.0];
    let slope = |score: f64, target: f64| {
        let mut scores = [score];
        Derivatives::default().of_row(Needs::Slopes, loss, &mut scores, target);
        scores[0]
    };
    SCORES
        .into_iter()
        .flat_map(|score| [score, -score])
        .all(|score| {
            let own = slope(score, 1.0);
            (own + slope(-score, 0.0)).abs() <= 1e-9 * own.abs().max(1.0)
        })
}
