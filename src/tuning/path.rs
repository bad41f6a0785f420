use std::iter::{Copied, Zip};
use std::{slice, vec};

use super::PathEnd;
use crate::kernel::Real;
use crate::models::{Linear, Model};
use crate::outcomes::{Result, ensure};

/// The models along a [`Grid`](crate::Grid) of penalties.
///
/// ```
/// use logitron::{Dataset, Grid, LogisticRegression};
///
/// let data = Dataset::new(&[[1.0, 3.0], [2.0, 1.0], [3.0, 2.0], [4.0, 4.0], [5.0, 1.0]], &[0, 1, 0, 1, 1])?;
/// let path = LogisticRegression::new().path(&data, &Grid::lasso().points(10))?;
/// assert_eq!(path.models()[0].coefficients().as_slice(), [0.0, 0.0]);
/// assert!(path.models()[9].coefficients()[0] > 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Path<M> {
    pub(super) penalties: Vec<(f64, f64)>,
    pub(super) models: Vec<M>,
    pub(super) end: PathEnd,
}

impl<M> Path<M> {
    /// The models are for the first of the penalties.
    pub(crate) fn new(penalties: &[(f64, f64)], models: Vec<M>, end: PathEnd) -> Self {
        Self {
            penalties: penalties[..models.len()].to_vec(),
            models,
            end,
        }
    }

    /// Each point's `(l1, l2)`.
    pub fn penalties(&self) -> &[(f64, f64)] {
        &self.penalties
    }

    /// Each point's model.
    pub fn models(&self) -> &[M] {
        &self.models
    }

    /// Why it has no more points. The example of [`PathEnd`] shows it in use.
    pub fn end(&self) -> PathEnd {
        self.end
    }

    pub(super) fn try_map<N>(self, convert: impl Fn(M) -> Result<N>) -> Result<Path<N>> {
        Ok(Path {
            penalties: self.penalties,
            models: self
                .models
                .into_iter()
                .map(convert)
                .collect::<Result<_>>()?,
            end: self.end,
        })
    }

    /// The models, by value.
    pub fn into_models(self) -> Vec<M> {
        self.models
    }

    /// Each point's `(l1, l2)` and model, from the strongest penalty on. A `for` loop gives the same.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let path = LogisticRegression::new().path(&data, &Grid::l1([1.0, 0.01]))?;
    /// let used: Vec<_> = path.iter().map(|((l1, _), model)| (l1, model.coefficients()[0] != 0.0)).collect();
    /// assert_eq!(used, [(1.0, false), (0.01, true)]);
    /// assert_eq!(path.into_iter().next_back().map(|(penalty, _)| penalty), Some((0.01, 0.0)));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.penalties.iter().copied().zip(&self.models)
    }
}

impl<T: Real, L: Clone, F> Path<Model<L, Linear<T, F>>> {
    /// The model at any penalty within the path: at an `l1` if the path has several, and else at an `l2`.
    ///
    /// Between two points it is their linear interpolation, as in glmnet's `coef(fit, s)`, where `l1` is `s·alpha`. That is
    /// near the optimum, but it is no fit, and its report says [`Given`](crate::Termination::Given). For the optimum, fit
    /// from it as the [`start`](crate::LinearClassifier::start).
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let near = LogisticRegression::new().path(&data, &Grid::lasso())?.at(0.05)?;
    /// let exact = LogisticRegression::new().l1(0.05).start(&near).fit_with(&data)?;
    /// assert!((near.coefficients() - exact.coefficients()).amax() < 1e-2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the penalty lies outside the path.
    pub fn at(&self, penalty: f64) -> Result<Model<L, Linear<T, F>>> {
        let last = self.penalties.len() - 1;
        let (first_l1, first_l2) = self.penalties[0];
        let (last_l1, last_l2) = self.penalties[last];
        let by_l1 = first_l1 > last_l1 || (first_l2 == last_l2 && first_l1 > 0.0);
        let name = if by_l1 { "l1" } else { "l2" };
        let strength = |point: usize| {
            let (l1, l2) = self.penalties[point];
            if by_l1 { l1 } else { l2 }
        };
        ensure!(
            (strength(last)..=strength(0)).contains(&penalty),
            InvalidValue,
            "the path has `{name}` from {:e} to {:e}, and not {penalty:e}: ask within that, or fit a grid that reaches it",
            strength(0),
            strength(last)
        );
        let next = (0..last).find(|&n| strength(n) <= penalty).unwrap_or(last);
        let weaker = &self.models[next];
        if strength(next) == penalty {
            return Ok(weaker.with_scorer(weaker.scorer.clone()));
        }
        let stronger = &self.models[next - 1];
        let share = (penalty - strength(next)) / (strength(next - 1) - strength(next));
        let blend = |a: T, b: T| {
            if a == b {
                a
            } else {
                T::of(share * a.to_f64() + (1.0 - share) * b.to_f64())
            }
        };
        let coefficients = stronger
            .coefficients()
            .zip_map(weaker.coefficients(), blend);
        let mut scorer = Linear::new(
            coefficients,
            stronger.intercepts().zip_map(weaker.intercepts(), blend),
        )?;
        scorer.report.class_factors = weaker.report().class_factors.clone();
        Ok(weaker.with_scorer(scorer))
    }
}

impl<M> IntoIterator for Path<M> {
    type Item = ((f64, f64), M);
    type IntoIter = Zip<vec::IntoIter<(f64, f64)>, vec::IntoIter<M>>;

    fn into_iter(self) -> Self::IntoIter {
        self.penalties.into_iter().zip(self.models)
    }
}

impl<'a, M> IntoIterator for &'a Path<M> {
    type Item = ((f64, f64), &'a M);
    type IntoIter = Zip<Copied<slice::Iter<'a, (f64, f64)>>, slice::Iter<'a, M>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
