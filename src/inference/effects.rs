//! What a fit says about probabilities, with errors by the delta method.

use nalgebra::{DMatrix, DVector};

use super::distribution::critical_value;
use super::{Estimate, Inference, Term};
use crate::base::{Result, ensure};
use crate::data::{AsFeatures, Names};
use crate::kernel::{Precision, probabilities, vector};
use crate::loss::logistic;
use crate::model::wrong_width;

/// Predicted probabilities with their confidence limits. Each has a row for each row and a column for each class.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProbabilityIntervals {
    /// The probabilities.
    pub estimate: DMatrix<f64>,
    /// The lower limits.
    pub lower: DMatrix<f64>,
    /// The upper limits.
    pub upper: DMatrix<f64>,
}

impl<L> Inference<'_, L> {
    /// Average marginal effects: the slope of a class's probability by each feature, averaged over the rows.
    ///
    /// They are for the second of two classes, or else for every class. An indicator is differentiated like any feature.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let fit = LogisticRegression::new().infer(&data)?;
    /// assert!(fit.marginal_effects()?[0].estimate().unwrap().value() > 0.1);
    /// let at = fit.probability_intervals(&[[3.5]])?;
    /// assert!(at.lower[(0, 1)] < 0.5 && 0.5 < at.upper[(0, 1)]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If streamed rows cannot be read again.
    pub fn marginal_effects(&self) -> Result<Vec<Term>> {
        let (fit, mut terms) = (&self.fit, Vec::new());
        let (features, outputs, size, critical) =
            (fit.risk.shape().features, fit.risk.shape().outputs, fit.w.len(), critical_value(fit.level));
        for k in 0..outputs {
            // The effect is Σₐ D[k][a]·w[j][a], where D = diag(p) − ppᵀ. For each `a`: the gradient of its mean, then the mean.
            let sums = fit.risk.sum(&|shard| {
                let rows = shard.rows();
                let all = probabilities(&shard.scores(fit.w.as_slice()), rows, false);
                let p = |class: usize, row: usize| all[fit.class_of(class) * rows + row];
                let d = |a: usize, b: usize, row: usize| p(a, row) * (f64::from(a == b) - p(b, row));
                let moments = |a: usize| {
                    let slope = |c: usize, row: usize| {
                        d(k, c, row) * (f64::from(k == a) - p(a, row)) - p(k, row) * d(a, c, row)
                    };
                    let mut slopes: Vec<f64> = (0..outputs * rows).map(|n| slope(n / rows, n % rows)).collect();
                    shard.weigh(0..rows, &mut slopes);
                    [
                        shard.correlate(&slopes),
                        vec![shard.mean(0..rows, &(0..rows).map(|row| d(k, a, row)).collect::<Vec<_>>())],
                    ]
                    .concat()
                };
                (0..outputs).flat_map(moments).collect()
            })?;
            for j in 0..features {
                let (mut effect, mut gradient) = (0.0, DVector::zeros(size));
                for (unknown, moments) in (j * outputs..).zip(sums.chunks_exact(size + 1)) {
                    effect += moments[size] * fit.w[unknown];
                    vector::axpy(fit.w[unknown], &moments[..size], gradient.as_mut_slice());
                    gradient[unknown] += moments[size];
                }
                let estimated = fit.free.iter().any(|unknown| unknown / outputs == j);
                let estimate =
                    estimated.then(|| Estimate::new(effect, gradient.dot(&(&fit.covariance * &gradient)), critical));
                terms.push(Term { name: fit.name(j), class: fit.class_of(k), estimate });
            }
        }
        Ok(terms)
    }

    /// Each class's probability for new rows, without offsets. Its interval is formed on the log-odds, and so stays
    /// within 0 and 1.
    ///
    /// # Errors
    /// If the rows have the wrong width or an unusable value.
    pub fn probability_intervals<X: AsFeatures + ?Sized>(&self, x: &X) -> Result<ProbabilityIntervals> {
        let (fit, shape, x) = (&self.fit, self.fit.risk.shape(), x.as_features()?);
        let (rows, outputs, classes, critical) =
            (x.rows(), shape.outputs, self.classes.len(), critical_value(fit.level));
        if x.columns() != shape.features {
            return Err(wrong_width(x.columns(), shape.features));
        }
        Names::non_finite(&shape.names, &x.design).map_or(Ok(()), Err)?;
        let design = shape
            .centre
            .as_ref()
            .map_or_else(|| x.design.clone(), |centre| x.design.centred(centre.clone()))
            .with_intercept(shape.intercept);
        let logs = DMatrix::from_vec(
            rows,
            classes,
            probabilities(&design.scores(fit.w.as_slice(), outputs, Precision::Full), rows, true),
        );
        let (mut lower, mut upper) = (logs.clone(), logs.clone());
        for row in 0..rows {
            let mut entries = Vec::new();
            design.for_each_with_intercept(row, |j, x| entries.push((j * outputs, x)));
            let mut spread = DMatrix::zeros(classes, classes);
            for (a, b) in (0..outputs).flat_map(|a| (0..outputs).map(move |b| (a, b))) {
                let column = |&(j, x): &(usize, f64)| {
                    x * entries.iter().map(|&(i, y)| y * fit.covariance[(i + a, j + b)]).sum::<f64>()
                };
                spread[(fit.class_of(a), fit.class_of(b))] = entries.iter().map(column).sum();
            }
            for k in 0..classes {
                // A class's log-odds rise with its own score, and fall with the others' in proportion to their chances.
                let top =
                    (0..classes).filter(|&other| other != k).map(|other| logs[(row, other)]).fold(f64::MIN, f64::max);
                let rivals = DVector::from_fn(
                    classes,
                    |other, _| if other == k { 0.0 } else { (logs[(row, other)] - top).exp() },
                );
                let (odds, mut gradient) = (logs[(row, k)] - top - rivals.sum().ln(), -&rivals / rivals.sum());
                gradient[k] = 1.0;
                let variance = gradient.dot(&(&spread * &gradient));
                ensure!(
                    odds.is_finite() && variance.is_finite(),
                    Numerical,
                    "row {row}: its score overflows. Check it for values far outside those in training"
                );
                [lower[(row, k)], upper[(row, k)]] = Estimate::new(odds, variance, critical).interval().map(logistic);
            }
        }
        Ok(ProbabilityIntervals { estimate: logs.map(f64::exp), lower, upper })
    }
}
