//! The area under the ROC curve with its variance, as in DeLong, DeLong and Clarke-Pearson (1988).

use super::means::Mean;
use super::tested::Tested;

impl Tested {
    /// For each outcome, the share of the other side that it is rightly ranked against. A tie is a half. The sides are a
    /// `class` and the rest, and each has to have weight.
    pub(super) fn placements(&self, class: usize) -> Vec<f64> {
        let side = |n: usize| usize::from(self.outcomes[n].class == class);
        let weights = |rows: &[(f64, usize)]| {
            let mut sums = [0.0; 2];
            rows.iter()
                .for_each(|&(_, n)| sums[side(n)] += self.outcomes[n].weight);
            sums
        };
        let mut rising = Vec::from_iter((0..self.outcomes.len()).map(|n| (self.lead(n, class), n)));
        let totals = weights(&rising);
        rising.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let mut placements = vec![0.0; rising.len()];
        let mut below = [0.0; 2];
        for tied in rising.chunk_by(|a, b| a.0 == b.0) {
            let level = weights(tied);
            let share_below = |side: usize| (below[side] + level[side] / 2.0) / totals[side];
            let by_side = [1.0 - share_below(1), share_below(0)];
            tied.iter()
                .for_each(|&(_, n)| placements[n] = by_side[side(n)]);
            below = [below[0] + level[0], below[1] + level[1]];
        }
        placements
    }

    /// The area that some placements give. Their differences give the difference of two areas.
    pub(super) fn area(&self, class: usize, placements: &[f64]) -> Mean {
        self.mean_by_side::<2>(placements, |own| usize::from(own != class))
    }
}
