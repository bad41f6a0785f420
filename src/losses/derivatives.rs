use super::block::{Block, Needs};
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
        self.evaluate_only(Needs::All, loss, scores);
    }

    /// The same, where results that are not needed are left unspecified.
    pub fn evaluate_only(&mut self, needs: Needs, loss: &dyn Loss, scores: &[f64]) {
        let rows = self.targets.len();
        self.values.resize(rows, 0.0);
        self.slopes.resize(scores.len(), 0.0);
        self.hessians.resize(rows, scores.len() / rows.max(1));
        let Self {
            targets,
            values,
            slopes,
            hessians:
                RowHessians {
                    diagonal: curvatures,
                    couplings,
                    ..
                },
            failure,
        } = self;
        loss.evaluate(&mut Block {
            scores,
            targets,
            out: Outputs {
                values,
                slopes,
                curvatures,
                couplings,
            },
            needs,
            failure,
        });
    }

    /// Replaces one row's scores by its slopes, and returns its loss if that is needed.
    #[inline]
    pub fn of_row(
        &mut self,
        needs: Needs,
        loss: &dyn Loss,
        scores: &mut [f64],
        target: f64,
    ) -> f64 {
        // This is called for each step of SGD, so the common case stays on the stack.
        if let [score] = scores {
            let [mut values, mut slopes, mut curvatures] = [[0.0]; 3];
            let out = Outputs {
                values: &mut values,
                slopes: &mut slopes,
                curvatures: &mut curvatures,
                couplings: &mut [],
            };
            loss.evaluate(&mut Block {
                scores: &[*score],
                targets: &[target],
                out,
                needs,
                failure: &mut self.failure,
            });
            *score = slopes[0];
            return values[0];
        }
        self.targets.clear();
        self.targets.push(target);
        self.evaluate_only(needs, loss, scores);
        scores.copy_from_slice(&self.slopes);
        self.values[0]
    }
}
