use super::block::Block;
use super::hessians::RowHessians;
use super::traits::Loss;
use crate::kernel::Outputs;
use crate::outcomes::Error;

/// Storage for a loss's results, laid out as `Outputs` describes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Derivatives {
    pub targets: Vec<f64>,
    pub values: Vec<f64>,
    pub slopes: Vec<f64>,
    pub hessians: RowHessians,
    /// What the loss has given in place of results.
    pub failure: Option<Error>,
}

impl Derivatives {
    /// Evaluates a loss at some scores and `self.targets`.
    pub fn evaluate(&mut self, loss: &dyn Loss, scores: &[f64]) {
        let rows = self.targets.len();
        self.values.resize(rows, 0.0);
        self.slopes.resize(scores.len(), 0.0);
        self.hessians.resize(rows, scores.len() / rows.max(1));
        let Self { targets, values, slopes, hessians: RowHessians { diagonal: curvatures, couplings, .. }, failure } =
            self;
        loss.evaluate(&mut Block { scores, targets, out: Outputs { values, slopes, curvatures, couplings }, failure });
    }
}
