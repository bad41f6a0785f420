//! Learning from one row, in as many steps as its weight needs.

use super::rule::{RuleState, UpdateRule};
use crate::kernel::softmax_row;
use crate::models::softplus;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    Logistic,
    Softmax,
    Perceptron,
}

impl Task {
    /// Replaces a row's scores by their slopes, and returns its loss.
    fn differentiate(self, scores: &mut [f64], target: f64) -> f64 {
        let own = scores[if self == Self::Softmax {
            target as usize
        } else {
            0
        }];
        match self {
            Self::Softmax => {
                let loss = softmax_row(scores) - own;
                scores[target as usize] -= 1.0;
                loss
            }
            Self::Logistic => {
                scores[0] = crate::losses::logistic(own) - target;
                softplus(own) - target * own
            }
            Self::Perceptron => {
                let y = 2.0 * target - 1.0;
                scores[0] = if y * own > 0.0 { 0.0 } else { -y };
                scores[0].abs()
            }
        }
    }
}

pub(super) struct Row<'a> {
    /// The non-zeros, in order.
    pub entries: &'a [(usize, f64)],
    pub target: f64,
    pub weight: f64,
}

#[derive(Default)]
pub(super) struct Scratch {
    entries: Vec<(usize, f64)>,
    scores: Vec<f64>,
    slopes: Vec<f64>,
}

/// A step may stand for several copies as long as it moves no score further than this, which changes a slope by 5%.
const STRIDE: f64 = 0.05;

/// A slope is all but constant while the row's loss is above this, so there a step may cover a quarter of the rest.
const SATURATED: f64 = 4.0;

/// Enough for any weight to fit a label from any start. Only a row whose scores keep swinging takes more, as a soft
/// target with a huge weight does, and its further copies are not counted.
const MOST_STEPS: usize = 4000;

impl RuleState {
    /// Steps on copies of the row: first on one, and then on as many at a time as hardly move its scores.
    pub(super) fn learn(
        &mut self,
        task: Task,
        rule: &UpdateRule,
        row: Row<'_>,
        scratch: &mut Scratch,
    ) {
        let Scratch {
            entries,
            scores,
            slopes,
        } = scratch;
        let (before, mut left, mut copies, mut first_loss) =
            (self.weight, row.weight, 1.0_f64, None);
        for _ in 0..MOST_STEPS {
            copies = copies.min(left);
            entries.clear();
            entries.extend_from_slice(row.entries);
            self.prepare(rule, entries, copies);
            slopes.clear();
            slopes.extend((0..self.outputs.len()).map(|output| self.score(rule, output, entries)));
            scores.clone_from(slopes);
            let loss = task.differentiate(slopes, row.target);
            first_loss.get_or_insert(loss);
            for (output, &slope) in slopes
                .iter()
                .enumerate()
                .filter(|(_, slope)| **slope != 0.0)
            {
                self.step(rule, output, entries, slope, copies);
            }
            self.weight += copies;
            left -= copies;
            if left <= 0.0 {
                break;
            }
            let moves = scores
                .iter()
                .enumerate()
                .map(|(output, old)| (self.score(rule, output, entries) - old).abs());
            let shortfall = if task == Task::Perceptron {
                loss * scores[0].abs()
            } else {
                loss - SATURATED
            };
            copies = (copies * (STRIDE.max(shortfall / 4.0) / moves.fold(0.0, f64::max)).min(2.0))
                .max(1.0);
        }
        let learnt = if left > 0.0 {
            self.weight - before
        } else {
            row.weight
        };
        (self.rows, self.weight) = (self.rows + 1, before + learnt);
        self.loss += learnt * first_loss.unwrap_or(0.0);
    }
}
