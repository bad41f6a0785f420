//! Fisher's expected information. Under the logit link it is the Hessian, and under the others it is what R's `glm` reports.

use crate::kernel::Precision;
use crate::losses::Derivatives;
use crate::solver::Shard;

impl Shard<'_> {
    /// The derivatives at some scores, with each curvature's mean over the labels that its row could have had.
    pub(super) fn expected_derivatives(&self, scores: &[f64]) -> Derivatives {
        let mut loss = Derivatives::default();
        self.loss_at(0..self.rows(), scores, &mut loss);
        if let Some(link) = self.info.properties.non_canonical_link() {
            loss.hessians
                .diagonal
                .iter_mut()
                .zip(scores)
                .for_each(|(h, &score)| *h = link.information(score));
        }
        loss
    }

    /// The mean over rows of one score.
    pub(super) fn information(&self, w: &[f64]) -> Vec<f64> {
        let link = self.info.properties.link_or_logit();
        let root =
            |(row, &score): (usize, &f64)| (self.share(row) * link.information(score)).sqrt();
        self.design
            .gram(
                &Vec::from_iter(self.scores(w).iter().enumerate().map(root)),
                1,
                Precision::Full,
            )
            .data
            .into()
    }
}
