//! Average marginal effects, with errors by the delta method.

use nalgebra::DVector;

use super::fit::Inference;
use super::table::{Estimate, Heading, Term, Terms};
use crate::kernel::{probabilities, vector};
use crate::losses::CumulativeLoss;
use crate::outcomes::{Result, ensure};
use crate::solver::{JointRisk, Shard};

impl<L, S> Inference<'_, L, S> {
    /// Average marginal effects: the slope of a class's probability by each feature, averaged over the rows.
    ///
    /// A binary fit has them for its event, and any other for every class in turn. An indicator is differentiated
    /// like any feature.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let fit = LogisticRegression::new().infer(&data)?;
    /// assert!(fit.marginal_effects()?.estimate("x0")?.value() > 0.1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For a conditional fit, or if streamed rows cannot be read again. Also for the columns that a formula has derived from
    /// its variables, which cannot move one at a time.
    pub fn marginal_effects(&self) -> Result<Terms> {
        let (fit, mut terms) = (&self.fit, Vec::new());
        fit.require_probabilities()?;
        ensure!(
            !fit.risk.info().names.kinds.are_derived,
            Unsupported,
            "a formula has derived these columns from its variables, so none moves alone: use the pipeline's `infer`, and its `effects`"
        );
        let (layout, size, critical) = (fit.risk.layout(), fit.w.len(), fit.critical_value());
        for (k, class) in fit.listed_classes().into_iter().enumerate() {
            // The effect is Σₐ D[a]·w[j][a], where D[a] is the probability's mean slope by score `a`.
            let sums = match fit.ordinal() {
                Some((joint, loss)) => ordinal_slope(joint, loss, fit.w.as_slice(), k),
                None => fit
                    .risk
                    .summed()?
                    .sum(&|shard| shard.probability_slopes(fit.w.as_slice(), k))?,
            };
            for j in 0..fit.risk.info().columns() {
                let (mut effect, mut gradient) = (0.0, DVector::zeros(size));
                for (unknown, moments) in layout.span(j).zip(sums.chunks_exact(size + 1)) {
                    effect += moments[size] * fit.w[unknown];
                    vector::axpy(fit.w[unknown], &moments[..size], gradient.as_mut_slice());
                    gradient[unknown] += moments[size];
                }
                let estimated = fit.aliases.iter().all(|alias| alias.column != j);
                let estimate = estimated.then(|| {
                    Estimate::new(
                        effect,
                        gradient.dot(&(&fit.covariance * &gradient)),
                        critical,
                    )
                });
                terms.push(Term::new(fit.name(j), class, estimate));
            }
        }
        Ok(fit.table(terms, Heading::EFFECTS))
    }
}

impl Shard<'_> {
    /// For each score: the gradient of the mean slope by it of output `k`'s probability, and then that mean.
    fn probability_slopes(&self, w: &[f64], k: usize) -> Vec<f64> {
        let (rows, outputs, scores) = (self.rows(), self.layout().outputs, self.scores(w));
        let moments = |slopes: Vec<f64>, mut bends: Vec<f64>| {
            self.weigh(0..rows, &mut bends);
            [self.correlate(&bends), vec![self.mean(0..rows, &slopes)]].concat()
        };
        if outputs == 1 {
            let (slopes, bends) = scores
                .iter()
                .map(|&score| {
                    <(f64, f64)>::from(self.info.properties.link_or_logit().density(score))
                })
                .unzip();
            return moments(slopes, bends);
        }
        // A softmax's slopes are diag(p) − ppᵀ.
        let all = probabilities(&scores, rows, false);
        let p = |class: usize, row: usize| all[class * rows + row];
        let d = |a: usize, b: usize, row: usize| p(a, row) * (f64::from(a == b) - p(b, row));
        let by_score = |a: usize| {
            let bend = |c: usize, row: usize| {
                d(k, c, row) * (f64::from(k == a) - p(a, row)) - p(k, row) * d(a, c, row)
            };
            moments(
                (0..rows).map(|row| d(k, a, row)).collect(),
                (0..outputs * rows)
                    .map(|n| bend(n / rows, n % rows))
                    .collect(),
            )
        };
        (0..outputs).flat_map(by_score).collect()
    }
}

/// The same for the class of some `rank` in an ordinal fit, whose slope is `G′(θₖ₋₁ − s) − G′(θₖ − s)`.
fn ordinal_slope(joint: &JointRisk<'_>, loss: &CumulativeLoss, w: &[f64], rank: usize) -> Vec<f64> {
    let (scores, rows) = (joint.scores(w), loss.ranks.len());
    let (thresholds, mut bends, mut mean) = (
        loss.thresholds(&scores[rows..]),
        vec![0.0; scores.len()],
        0.0,
    );
    for (k, sign) in [(rank.wrapping_sub(1), 1.0), (rank, -1.0)]
        .into_iter()
        .filter(|end| end.0 < thresholds.len())
    {
        for (row, share) in loss.shares.iter().enumerate() {
            let [slope, bend] = loss
                .link
                .density(thresholds[k] - scores[row])
                .map(|own| sign * share * own);
            mean += slope;
            bends[row] -= bend;
            if k > 0 {
                bends[rows + k - 1] += bend;
            }
        }
    }
    [joint.correlate(&bends), vec![mean]].concat()
}
