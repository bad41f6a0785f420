//! Rao's score test of an ordinal fit against the model in which each threshold has coefficients of its own.

use nalgebra::{DMatrix, DVector};

use super::fit::{Fit, Inference};
use super::table::ChiSquaredTest;
use crate::kernel::{Cholesky, Precision};
use crate::losses::Band;
use crate::models::Cumulative;
use crate::outcomes::{Result, ensure, fail, limits};

impl<L> Inference<'_, L, Cumulative<f64>> {
    /// The score test that every feature has the same effect at all thresholds, as in SAS. Under the logit link that is
    /// proportional odds. A small p-value speaks for [`SoftmaxRegression`](crate::SoftmaxRegression).
    ///
    /// It needs some rows of each class for each feature, and else rejects too often.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Ordinal};
    ///
    /// // The treatment moves rows out of the middle class, to both ends.
    /// let (x, grade) = ([[0.0], [0.0], [0.0], [1.0], [1.0], [1.0]], [1, 2, 3, 1, 2, 3]);
    /// let data = Dataset::new(&x, &grade)?.weights(&[10.0, 40.0, 10.0, 25.0, 10.0, 25.0]).feature_names(["treated"]);
    /// let fit = Ordinal::new(LogisticRegression::new()).infer(&data)?;
    /// assert!(fit.terms().estimate("1|2")?.value() < 0.0 && fit.terms().estimate("treated")?.p_value() > 0.9);
    /// assert!(fit.proportional_odds_test()?.p_value() < 1e-6);
    /// assert_eq!(fit.proportional_odds_test_of(["treated"])?, fit.proportional_odds_test()?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the standard errors are sandwich ones, or features times thresholds are past [`limits::HESSIAN`].
    pub fn proportional_odds_test(&self) -> Result<ChiSquaredTest> {
        self.fit
            .proportional_odds_test(&vec![true; self.fit.risk.layout().columns()])
    }

    /// The same for the named features alone, such as the levels of a factor.
    ///
    /// # Errors
    /// Also if a name is no feature's.
    pub fn proportional_odds_test_of(
        &self,
        features: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<ChiSquaredTest> {
        self.fit.proportional_odds_test(&self.fit.named(features)?)
    }
}

/// The sums over rows for one threshold's own linear score, `θₖ − s`.
struct Cut {
    slopes: DVector<f64>,
    information: DMatrix<f64>,
    /// With the threshold below, which has the opposite sign. No other has any.
    shared: DMatrix<f64>,
}

impl Fit<'_> {
    fn proportional_odds_test(&self, chosen: &[bool]) -> Result<ChiSquaredTest> {
        self.trust_likelihood("a score test")?;
        let info = self.risk.info();
        let (intercept, cuts) = (info.columns(), info.thresholds + 1);
        let columns: Vec<usize> = self
            .free
            .iter()
            .copied()
            .filter(|&j| j < intercept)
            .chain([intercept])
            .collect();
        ensure!(
            columns.len().saturating_mul(cuts) <= limits::HESSIAN,
            TooLarge,
            "{} columns at each of {cuts} thresholds are past the limit of {} coefficients: fit fewer features or classes",
            columns.len(),
            limits::HESSIAN
        );
        // Each column's parameter at each threshold. A column that is not tested has one for all.
        let (mut size, mut parameters) = (0, vec![Vec::new(); cuts]);
        for is_own in columns.iter().map(|&j| j == intercept || chosen[j]) {
            parameters
                .iter_mut()
                .enumerate()
                .for_each(|(k, own)| own.push(size + k * usize::from(is_own)));
            size += if is_own { cuts } else { 1 };
        }
        let (mut slopes, mut information) =
            (DVector::<f64>::zeros(size), DMatrix::zeros(size, size));
        for (k, own) in parameters.iter().enumerate() {
            let (cut, below) = (self.cut(k)?, &parameters[k.saturating_sub(1)]);
            for (a, &i) in columns.iter().enumerate() {
                slopes[own[a]] += cut.slopes[i];
                for (b, &j) in columns.iter().enumerate() {
                    information[(own[a], own[b])] += cut.information[(i, j)];
                    information[(own[a], below[b])] -= cut.shared[(i, j)];
                    information[(below[b], own[a])] -= cut.shared[(i, j)];
                }
            }
        }
        let factor = Cholesky::new(information);
        let mut step = slopes.clone();
        factor.solve(step.as_mut_slice());
        let gain = 0.5 * self.total_weight() * slopes.dot(&step);
        Ok(ChiSquaredTest::of_gain(
            gain,
            (size - factor.weak().len()).saturating_sub(self.free.len()),
        ))
    }

    fn cut(&self, k: usize) -> Result<Cut> {
        let (joint, loss) = self
            .ordinal()
            .ok_or_else(|| fail!(Unsupported, "only an ordinal fit has thresholds"))?;
        let (at, rows) = (joint.expansion(self.w.as_slice()), joint.own.rows());
        let bands = Band::all(loss.link, &loss.thresholds(&at.scores[rows..]));
        let [mut slopes, mut roots, mut shared] = [(); 3].map(|()| vec![0.0; rows]);
        for (row, (&score, &share)) in at.scores.iter().zip(&loss.shares).enumerate() {
            let [below, above] = [k, k + 1].map(|rank| bands[rank].loss(score));
            let rank = usize::from(loss.ranks[row]);
            slopes[row] = if rank == k {
                at.rows[row][1]
            } else if rank == k + 1 {
                -at.rows[row][0]
            } else {
                0.0
            };
            // A class that cannot occur adds nothing, however steep its loss.
            let expected = |value: f64, product: f64| {
                Some(share * (-value).exp())
                    .filter(|&p| p > 0.0)
                    .map_or(0.0, |p| p * product)
            };
            roots[row] = (expected(below.value, below.rates[1].powi(2))
                + expected(above.value, above.rates[0].powi(2)))
            .sqrt();
            shared[row] = expected(below.value, below.rates[0] * below.rates[1]).sqrt();
        }
        let gram = |roots: &[f64]| joint.own.design.gram(roots, 1, Precision::Full);
        Ok(Cut {
            slopes: joint.own.correlate(&slopes).into(),
            information: gram(&roots),
            shared: gram(&shared),
        })
    }
}
