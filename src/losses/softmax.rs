use super::{Block, CrossEntropy, Family, LogOdds, Loss};
use crate::kernel::softmax;

/// `ln Σₖ e^sₖ − s_y`, the loss of [`SoftmaxRegression`](crate::SoftmaxRegression). It has a score for each class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Softmax;

impl Loss for Softmax {
    fn evaluate(&self, block: &mut Block<'_>) {
        if block.scores.len() == block.targets.len() {
            // Inside someone else's loss there is one score to a row: the log-odds of two classes.
            CrossEntropy.evaluate(block);
        } else {
            softmax(block.scores, block.targets, &mut block.out);
        }
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        CrossEntropy.conjugate(slope, y)
    }

    fn family(&self) -> Family {
        Family::Softmax
    }
}

impl LogOdds for Softmax {}
