use super::{Block, CrossEntropy, LinkFunction, LogOdds, Loss};
use crate::kernel::{softmax, softmax_row, softmax_slopes};

/// `ln Σₖ e^sₖ − s_y`, the loss of [`SoftmaxRegression`](crate::SoftmaxRegression). It has a score for each class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Softmax;

impl Loss for Softmax {
    fn evaluate(&self, block: &mut Block<'_>) {
        if block.scores.len() == block.targets.len() {
            // Inside someone else's loss there is one score to a row: the log-odds of two classes.
            CrossEntropy.evaluate(block);
        } else if let ([class], false) = (block.targets, block.needs_values()) {
            // A step of SGD has one row, so its classes fill the vector lanes.
            block.out.slopes.copy_from_slice(block.scores);
            softmax_row(block.out.slopes);
            block.out.slopes[*class as usize] -= 1.0;
        } else if !block.needs_curvatures() {
            softmax_slopes(block.scores, block.targets, &mut block.out);
        } else {
            softmax(block.scores, block.targets, &mut block.out);
        }
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        CrossEntropy.conjugate(slope, y)
    }

    fn link(&self) -> Option<LinkFunction> {
        Some(LinkFunction::Logit)
    }

    fn is_multinomial(&self) -> bool {
        true
    }
}

impl LogOdds for Softmax {}
