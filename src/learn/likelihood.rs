//! The likelihood as statisticians use it: with enough unknowns held at zero for the others to be identified, with or
//! without Jeffreys' prior, and maximised to full precision, also under one linear constraint.

use std::ops::ControlFlow;

use nalgebra::{DMatrix, DVector};

use crate::base::{Result, ensure, fail, limits};
use crate::kernel::{Cholesky, Precision, vector};
use crate::risk::Risk;

pub(crate) struct Likelihood<'a> {
    pub risk: &'a dyn Risk,
    /// The unknowns that are estimated: class by class, each with its intercept first.
    pub free: Vec<usize>,
    /// The sum of the weights, which turns a mean into a total.
    pub observations: f64,
    pub firth: bool,
}

/// A point. `value` is minus the log-likelihood, with the prior if there is one, and all is in totals over the rows.
pub(crate) struct Estimate {
    pub w: DVector<f64>,
    pub value: f64,
    /// The log-likelihood alone.
    pub plain: f64,
    /// Of the free unknowns, like the two factors.
    gradient: DVector<f64>,
    pub information: Cholesky,
    /// What steps are solved with, if not the information.
    metric: Option<Cholesky>,
}

impl<'a> Likelihood<'a> {
    /// Finds the aliased unknowns, and moves `w` so that they and the `base` class's are zero with the same fit.
    pub fn identify(
        risk: &'a dyn Risk,
        base: usize,
        firth: bool,
        w: &mut DVector<f64>,
    ) -> Result<(Self, DMatrix<f64>)> {
        let shape = risk.shape();
        let (outputs, size) = (shape.outputs, w.len());
        ensure!(
            size <= limits::HESSIAN,
            TooLarge,
            "{size} coefficients are past the limit of {} for a covariance matrix or Firth's fit: use fewer features",
            limits::HESSIAN
        );
        shape.set_precision(Precision::Full);
        for column in w.as_mut_slice().chunks_exact_mut(outputs).filter(|_| outputs > 1) {
            let zero = column[base];
            column.iter_mut().for_each(|w| *w -= zero);
        }
        let columns = || shape.intercept.then_some(shape.features).into_iter().chain(0..shape.features);
        let mut free: Vec<usize> = (0..outputs)
            .filter(|&k| outputs == 1 || k != base)
            .flat_map(|k| columns().map(move |j| j * outputs + k))
            .collect();
        let hessian = risk.hessian(w.as_slice(), Precision::Full)?;
        if !vector::all_finite(hessian.as_slice()) {
            return Err(risk.blame(hessian.diagonal().as_slice()));
        }
        let factor = Cholesky::new(hessian.select_rows(&free).select_columns(&free));
        for &weak in factor.weak() {
            let mut z = DVector::zeros(size);
            free.iter().zip(factor.null_vector(weak)).for_each(|(&unknown, value)| z[unknown] = value);
            if risk.reach(z.as_slice())?.is_some() {
                let column = free[weak] / outputs;
                let name =
                    if column < shape.features { shape.names.column(column) } else { "the intercept".to_owned() };
                return Err(fail!(Numerical, "{name} is so nearly a combination of earlier columns, or so extreme, that its variance has no reliable digits: drop or rescale it").at(None, Some(column)));
            }
            w.axpy(-w[free[weak]], &z, 1.0);
        }
        factor.weak().iter().rev().for_each(|&weak| _ = free.remove(weak));
        ensure!(
            shape.observations.is_finite(),
            InvalidValue,
            "the weights count as frequencies here, and their sum overflows"
        );
        Ok((Self { risk, free, observations: shape.observations, firth }, hessian))
    }

    fn factor(&self, hessian: &DMatrix<f64>) -> Cholesky {
        Cholesky::new(hessian.select_rows(&self.free).select_columns(&self.free) * self.observations)
    }

    /// The rows `Z` for which `ZᵀZ` is the inverse of the information, with a column for every unknown.
    pub fn whitener(&self, information: &Cholesky) -> DMatrix<f64> {
        let (mut whitener, mut root) = (
            DMatrix::zeros(self.free.len(), self.risk.shape().unknowns()),
            DMatrix::identity(self.free.len(), self.free.len()),
        );
        information.forward(root.as_mut_slice());
        self.free.iter().zip(root.column_iter()).for_each(|(&unknown, column)| whitener.set_column(unknown, &column));
        whitener
    }

    /// `None` where the scores have saturated. The Hessian there may be given if it is known.
    pub fn at(&self, w: DVector<f64>, hessian: Option<DMatrix<f64>>) -> Result<Option<Estimate>> {
        let (mean, mut gradient) = self.risk.evaluate(w.as_slice())?;
        let hessian = hessian.map_or_else(|| self.risk.hessian(w.as_slice(), Precision::Full), Ok)?;
        let (information, plain) = (self.factor(&hessian), -mean * self.observations);
        if !(information.weak().is_empty() && plain.is_finite()) {
            return Ok(None);
        }
        let (mut value, mut metric) = (-plain, None);
        if self.firth {
            let (whitener, size) = (self.whitener(&information), w.len());
            let sums = self.risk.sum(&|shard| shard.prior_derivatives(w.as_slice(), &whitener))?;
            vector::axpy(1.0, &sums[..size], &mut gradient);
            metric = Some(self.factor(&(hessian + DMatrix::from_column_slice(size, size, &sums[size..]))));
            value -= 0.5 * information.log_determinant();
        }
        let gradient = DVector::from_iterator(
            self.free.len(),
            self.free.iter().map(|&unknown| gradient[unknown] * self.observations),
        );
        Ok(Some(Estimate { w, value, plain, gradient, information, metric }))
    }

    /// Newton's step, kept within `a·w = constant` if `a` is given. Also returns the slope of the maximum by that constant.
    pub fn step(&self, here: &Estimate, a: Option<&DVector<f64>>) -> (DVector<f64>, f64) {
        let solve = |mut v: DVector<f64>| {
            here.metric.as_ref().unwrap_or(&here.information).solve(v.as_mut_slice());
            v
        };
        let step = solve(-&here.gradient);
        let Some(a) = a else { return (step, 0.0) };
        let along = solve(a.clone());
        let multiplier = -a.dot(&step) / a.dot(&along);
        (step + multiplier * along, multiplier)
    }

    pub fn moved(&self, w: &DVector<f64>, length: f64, step: &DVector<f64>) -> DVector<f64> {
        let mut w = w.clone();
        self.free.iter().zip(step).for_each(|(&unknown, step)| w[unknown] += length * step);
        w
    }

    /// Steps until what is left is a hundred-millionth of a standard error, or `watch` breaks. It sees each point and
    /// its decrement. Returns the last point, and whether it is the maximum.
    pub fn maximize(
        &self,
        mut here: Estimate,
        a: Option<&DVector<f64>>,
        watch: &mut dyn FnMut(&Estimate, f64) -> ControlFlow<()>,
    ) -> Result<(Estimate, bool)> {
        let mut last = f64::INFINITY;
        for _ in 0..2000 {
            let (step, multiplier) = self.step(&here, a);
            let decrement = -a.map_or_else(|| here.gradient.clone(), |a| &here.gradient - multiplier * a).dot(&step);
            let stopped = watch(&here, decrement).is_break();
            // Rounding grows with the total, and shows as a decrement that has stopped falling.
            let done = decrement <= 1e-16 * here.value.abs().min(1.0)
                || (decrement >= last && decrement <= 1e-14 * here.value.abs());
            if done || stopped {
                return Ok((here, done));
            }
            let mut length = 1.0;
            here = loop {
                match self.at(self.moved(&here.w, length, &step), None)? {
                    Some(next)
                        if next.value
                            <= here.value - 1e-4 * length * decrement
                                + 1e-11 * (here.value.abs() + here.plain.abs()) =>
                    {
                        break next;
                    }
                    _ if length < 1e-12 => return Ok((here, false)),
                    _ => length *= 0.4,
                }
            };
            last = decrement;
        }
        Ok((here, false))
    }
}
