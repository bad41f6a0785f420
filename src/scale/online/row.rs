//! Learning from one row, in as many steps as its weight needs.

use super::rule::{RuleState, UpdateRule};
use super::task::Task;
use crate::losses::Derivatives;
use crate::outcomes::Result;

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
    derivatives: Derivatives,
}

/// A step may stand for several copies as long as it moves no score further than this, which changes a slope by 5%.
const STRIDE: f64 = 0.05;

/// Where the slope is constant for a stretch, a step may cover this share of that.
const SHARE_OF_STRETCH: f64 = 0.25;

/// Enough for any weight to fit a label from any start. Only a row whose scores keep swinging takes more, as a soft
/// target with a huge weight does, and its further copies are not counted.
const MOST_STEPS: usize = 4000;

impl RuleState {
    /// Steps on copies of the row: first on one, and then on as many at a time as hardly move its scores.
    ///
    /// A row whose loss fails is counted, with no further step.
    pub(super) fn learn(
        &mut self,
        task: &Task,
        rule: &UpdateRule,
        row: Row<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch {
            entries,
            scores,
            slopes,
            derivatives,
        } = scratch;
        let weight_before = self.weight;
        let mut left = row.weight;
        let mut copies = 1.0_f64;
        let mut first_loss = None;
        let mut outcome = Ok(());
        for _ in 0..MOST_STEPS {
            copies = copies.min(left);
            entries.clear();
            entries.extend_from_slice(row.entries);
            self.prepare(rule, entries, copies);
            scores.clear();
            scores.extend((0..self.outputs.len()).map(|output| self.score(rule, output, entries)));
            slopes.clone_from(scores);
            let loss = task.differentiate(slopes, row.target, derivatives);
            if loss.is_ok() {
                for (output, &slope) in slopes
                    .iter()
                    .enumerate()
                    .filter(|(_, slope)| **slope != 0.0)
                {
                    self.step(rule, output, entries, slope, copies);
                }
            }
            self.weight += copies;
            left -= copies;
            let loss = match loss {
                Ok(loss) => loss,
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            };
            first_loss.get_or_insert(loss);
            if left <= 0.0 {
                break;
            }

            let moved =
                |(output, old): (usize, &f64)| (self.score(rule, output, entries) - old).abs();
            let largest_move = scores.iter().enumerate().map(moved).fold(0.0, f64::max);
            let allowed_move =
                STRIDE.max(SHARE_OF_STRETCH * task.straight_stretch(loss, scores[0]));
            copies = (copies * (allowed_move / largest_move).min(2.0)).max(1.0);
        }
        let learnt = if left > 0.0 {
            self.weight - weight_before
        } else {
            row.weight
        };
        self.rows += 1;
        self.weight = weight_before + learnt;
        self.loss += learnt * first_loss.unwrap_or(0.0);
        outcome
    }
}
