//! The loss of ordinal regression (McCullagh 1980), in which `P(y ≤ k) = G(θₖ − s)`.
//!
//! The thresholds are those of the null model, plus an unknown for each but the first, whose place the intercept takes. So a
//! point of zeros is within the domain, as every solver expects.

use super::band::{Band, BandLoss};
use super::distribution::LinkFunction;
use super::joint::{Expansion, JointLoss};
use crate::kernel::parallel;

/// A row's loss takes as long as this many multiply-adds.
const ROW_WORK: usize = 200;

/// A row's entry in an [`Expansion`] is its rates, its curvatures and its coupling, each times its share.
pub(crate) struct CumulativeLoss {
    pub link: LinkFunction,
    /// The classes from low to high, by their places among the sorted ones.
    pub order: Vec<usize>,
    /// Each row's place in that order, and its share of the mean.
    pub ranks: Vec<u16>,
    pub shares: Vec<f64>,
    pub null_thresholds: Vec<f64>,
}

impl CumulativeLoss {
    /// Takes each row's class and share. Every class has some.
    pub fn new(link: LinkFunction, order: Vec<usize>, classes: &[u16], shares: Vec<f64>) -> Self {
        let mut places = vec![0; order.len()];
        let mut totals = vec![0.0; order.len()];
        for (&class, rank) in order.iter().zip(0..) {
            places[class] = rank;
        }
        let ranks: Vec<u16> = classes
            .iter()
            .map(|&class| places[usize::from(class)])
            .collect();
        for (&rank, share) in ranks.iter().zip(&shares) {
            totals[usize::from(rank)] += share;
        }
        let log_total = |totals: &[f64]| totals.iter().sum::<f64>().ln();
        let null_thresholds = (1..order.len())
            .map(|k| link.score_at(log_total(&totals[..k]) - log_total(&totals[k..])))
            .collect();
        Self {
            link,
            order,
            ranks,
            shares,
            null_thresholds,
        }
    }

    /// The loss of some rows, each of which stands for `inflation` rows.
    pub fn on_rows(&self, rows: &[usize], inflation: &[f64]) -> Self {
        Self {
            link: self.link,
            order: self.order.clone(),
            ranks: rows.iter().map(|&row| self.ranks[row]).collect(),
            shares: rows
                .iter()
                .zip(inflation)
                .map(|(&row, inflation)| self.shares[row] * inflation)
                .collect(),
            null_thresholds: self.null_thresholds.clone(),
        }
    }

    /// The thresholds, once all but the first have made some `moves`.
    pub fn thresholds(&self, moves: &[f64]) -> Vec<f64> {
        self.null_thresholds
            .iter()
            .zip([0.0].iter().chain(moves))
            .map(|(null, moved)| null + moved)
            .collect()
    }

    /// The places of a rank's lower and upper threshold among those that are unknowns. The first threshold is none of those.
    pub fn ends(&self, rank: usize) -> [Option<usize>; 2] {
        [
            rank.checked_sub(2),
            rank.checked_sub(1).filter(|_| rank + 1 < self.order.len()),
        ]
    }

    /// The thresholds' values in a vector of scores, such that a row of rank `k` finds its ends at `k` and `k + 1`.
    fn by_end(&self, all: &[f64]) -> Vec<f64> {
        [&[0.0; 2], &all[self.ranks.len()..], &[0.0]].concat()
    }

    /// Takes each row's loss at some scores from a `rule`.
    fn collect(
        &self,
        scores: Vec<f64>,
        rule: &(dyn Fn(&Band, f64) -> BandLoss + Sync),
    ) -> Expansion {
        let count = self.ranks.len();
        let classes = self.order.len();
        let bands = Band::all(self.link, &self.thresholds(&scores[count..]));
        let mut rows = vec![[0.0; 5]; count];
        let part = |part: std::ops::Range<usize>, rows: &mut [[f64; 5]]| {
            let mut sum = 0.0;
            for (row, out) in part.zip(rows) {
                let BandLoss {
                    value,
                    rates,
                    curvatures,
                    coupling,
                } = rule(&bands[usize::from(self.ranks[row])], scores[row]);
                *out = [rates[0], rates[1], curvatures[0], curvatures[1], coupling]
                    .map(|own| own * self.shares[row]);
                sum += value * self.shares[row];
            }
            sum
        };
        let value = parallel::fill_and_reduce(
            &mut rows,
            1,
            parallel::parts(ROW_WORK * count, 0),
            &part,
            |a, b| a + b,
        );
        let mut slopes = Vec::with_capacity(scores.len());
        let mut diagonal = Vec::with_capacity(scores.len());
        let mut end_slopes = vec![0.0; classes + 1];
        let mut end_curvatures = vec![0.0; classes + 1];
        for (&[lower, upper, below, above, coupling], &rank) in rows.iter().zip(&self.ranks) {
            let k = usize::from(rank);
            slopes.push(upper - lower);
            diagonal.push(below + above);
            end_slopes[k] += lower;
            end_slopes[k + 1] -= upper;
            end_curvatures[k] = end_curvatures[k] + below + coupling;
            end_curvatures[k + 1] = end_curvatures[k + 1] + above + coupling;
        }
        slopes.extend(&end_slopes[2..classes]);
        diagonal.extend(&end_curvatures[2..classes]);
        let is_ordered = bands.iter().all(|band| band.ends[0] < band.ends[1]);
        Expansion {
            scores,
            value: if is_ordered { value } else { f64::INFINITY },
            slopes,
            diagonal,
            rows,
            is_near: false,
        }
    }
}

impl JointLoss for CumulativeLoss {
    fn expand(&self, scores: Vec<f64>) -> Expansion {
        self.collect(scores, &Band::loss)
    }

    fn expand_near(&self, scores: Vec<f64>, limit: f64) -> Expansion {
        self.collect(scores, &|band, score| {
            let is_near = |end: f64, sign: f64| {
                f64::from(end.is_finite() && sign * self.link.log_odds(end - score) < limit)
            };
            BandLoss {
                curvatures: [is_near(band.ends[0], -1.0), is_near(band.ends[1], 1.0)],
                ..BandLoss::default()
            }
        })
    }

    fn multiply(&self, at: &Expansion, changes: &mut [f64]) {
        let moves = self.by_end(changes);
        let mut forces = vec![0.0; self.order.len() + 1];
        for ((change, &[.., below, above, coupling]), &rank) in
            changes.iter_mut().zip(&at.rows).zip(&self.ranks)
        {
            let k = usize::from(rank);
            let lower = below * (moves[k] - *change);
            let upper = above * (moves[k + 1] - *change);
            let widening = coupling * (moves[k + 1] - moves[k]);
            forces[k] += lower - widening;
            forces[k + 1] += upper + widening;
            *change = -(lower + upper);
        }
        changes[self.ranks.len()..].copy_from_slice(&forces[2..self.order.len()]);
    }

    /// Under the logit link a row is three losses of one number each, and this is the rule for a link. Under the others, the
    /// same rule for each end only shows that the quadratic model holds.
    fn is_dual_feasible(&self, at: &Expansion, changes: &[f64]) -> bool {
        let after = self.expand(
            at.scores
                .iter()
                .zip(changes)
                .map(|(score, change)| score + 2.0 * change)
                .collect(),
        );
        let parts = |&[.., below, above, coupling]: &[f64; 5]| match self.link {
            LinkFunction::Logit => [below, above, coupling],
            _ => [below + coupling, above + coupling, 0.0],
        };
        let keeps = |(before, after)| {
            parts(before)
                .into_iter()
                .zip(parts(after))
                .all(|(before, after)| after >= 0.5 * before)
        };
        after.value.is_finite() && at.rows.iter().zip(&after.rows).all(keeps)
    }

    fn margins(&self, changes: &[f64], noise: &[f64], visit: &mut dyn FnMut(f64, f64)) {
        let moves = self.by_end(changes);
        let rounding = self.by_end(noise);
        for (row, k) in self.ranks.iter().map(|&rank| usize::from(rank)).enumerate() {
            if k > 0 {
                visit(changes[row] - moves[k], noise[row] + rounding[k]);
            }
            if k + 1 < self.order.len() {
                visit(moves[k + 1] - changes[row], noise[row] + rounding[k + 1]);
            }
        }
    }
}
