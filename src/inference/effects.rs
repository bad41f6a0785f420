//! Average marginal effects, with errors by the delta method.

use nalgebra::DVector;

use super::distribution::critical_value;
use super::{Estimate, Inference, Term, Terms};
use crate::base::Result;
use crate::kernel::{probabilities, vector};
use crate::risk::Layout;

impl<L> Inference<'_, L> {
    /// Average marginal effects: the slope of a class's probability by each feature, averaged over the rows.
    ///
    /// A logistic fit has them for its second class, and a multinomial fit for every class in turn. An indicator is
    /// differentiated like any feature.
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
    /// If streamed rows cannot be read again.
    pub fn marginal_effects(&self) -> Result<Terms> {
        let (fit, mut terms) = (&self.fit, Vec::new());
        let (layout, size, critical) = (fit.risk.layout(), fit.w.len(), critical_value(fit.level));
        let Layout { features, outputs, .. } = layout;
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
                for (unknown, moments) in layout.span(j).zip(sums.chunks_exact(size + 1)) {
                    effect += moments[size] * fit.w[unknown];
                    vector::axpy(fit.w[unknown], &moments[..size], gradient.as_mut_slice());
                    gradient[unknown] += moments[size];
                }
                let estimated = fit.aliases.iter().all(|alias| alias.column != j);
                let estimate =
                    estimated.then(|| Estimate::new(effect, gradient.dot(&(&fit.covariance * &gradient)), critical));
                terms.push(Term { name: fit.name(j), class: fit.class_of(k), estimate });
            }
        }
        Ok(fit.table(terms, None))
    }
}
