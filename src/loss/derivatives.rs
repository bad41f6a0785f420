use super::block::Block;
use super::traits::Loss;
use crate::kernel::Outputs;

/// Storage for a loss's results, laid out as [`Outputs`] describes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Derivatives {
    pub targets: Vec<f64>,
    pub values: Vec<f64>,
    pub slopes: Vec<f64>,
    pub curvatures: Vec<f64>,
    /// Empty where a row has one score.
    pub couplings: Vec<f64>,
}

impl Derivatives {
    /// Evaluates a loss at some scores and `self.targets`.
    pub fn evaluate(&mut self, loss: &dyn Loss, scores: &[f64]) {
        let rows = self.targets.len();
        self.values.resize(rows, 0.0);
        self.slopes.resize(scores.len(), 0.0);
        self.curvatures.resize(scores.len(), 0.0);
        self.couplings.resize(if scores.len() > rows { scores.len() } else { 0 }, 0.0);
        let Self { targets, values, slopes, curvatures, couplings } = self;
        loss.evaluate(&mut Block { scores, targets, out: Outputs { values, slopes, curvatures, couplings } });
    }
}
