//! Polynomials that are orthonormal on the training values, as R's `poly` makes them, by Stieltjes' recurrence.

use crate::kernel::vector;

/// With `u = (x − centre)/scale`, they are `p₀ = first` and `norms[k]·pₖ₊₁ = (u − means[k])·pₖ − norms[k − 1]·pₖ₋₁`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Polynomial {
    pub centre: f64,
    pub scale: f64,
    pub first: f64,
    pub means: Vec<f64>,
    pub norms: Vec<f64>,
}

impl Polynomial {
    /// `None` unless there are more distinct values than the degree.
    pub fn fit(values: &[f64], degree: usize) -> Option<Self> {
        /// Below this, what is left of a power beside the lower ones is rounding.
        const VANISHING: f64 = 1e-9;
        let [least, most] =
            [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        let (centre, scale, first) = (
            least.midpoint(most),
            0.5 * most - 0.5 * least,
            (values.len() as f64).sqrt().recip(),
        );
        let u = Vec::from_iter(values.iter().map(|x| (x - centre) / scale));
        let (mut last, mut before) = (vec![first; u.len()], vec![0.0; u.len()]);
        let (mut means, mut norms) = (Vec::new(), Vec::<f64>::new());
        for _ in 0..degree {
            let mut next = Vec::from_iter(u.iter().zip(&last).map(|(u, p)| u * p));
            vector::axpy(-norms.last().unwrap_or(&0.0), &before, &mut next);
            let mean = vector::dot(&next, &last);
            vector::axpy(-mean, &last, &mut next);
            let norm = Some(vector::dot(&next, &next).sqrt()).filter(|&norm| norm > VANISHING)?;
            next.iter_mut().for_each(|p| *p /= norm);
            before = std::mem::replace(&mut last, next);
            means.push(mean);
            norms.push(norm);
        }
        Some(Self {
            centre,
            scale,
            first,
            means,
            norms,
        })
    }

    /// The line that gives the values a mean of 0 and a standard deviation of 1, as R's `scale` does.
    pub fn standardizing(values: &[f64]) -> Option<Self> {
        let line = Self::fit(values, 1)?;
        // The squares of its values sum to 1, and have to sum to the degrees of freedom.
        let norm = line.norms[0] / (values.len() as f64 - 1.0).sqrt();
        Some(Self {
            norms: vec![norm],
            ..line
        })
    }

    /// From the first degree on.
    #[inline]
    pub fn values(&self, x: f64) -> impl Iterator<Item = f64> {
        let (u, mut last, mut carried) = ((x - self.centre) / self.scale, self.first, 0.0);
        self.means.iter().zip(&self.norms).map(move |(mean, norm)| {
            (last, carried) = (((u - mean) * last - carried) / norm, norm * last);
            last
        })
    }
}
