//! The likelihood as statisticians use it: with enough unknowns held at zero for the others to be identified, with or
//! without Jeffreys' prior, and maximised to full precision, also under a constraint.

use std::ops::ControlFlow;

use nalgebra::{DMatrix, DVector};

use crate::inputs::Weights;
use crate::kernel::{Cholesky, Precision, vector};
use crate::outcomes::{Error, Result, ensure, fail, limits};
use crate::solver::{Cuts, ProblemInfo, Risk, backtrack, damped_newton};

pub(crate) struct Likelihood<'a> {
    pub risk: &'a dyn Risk,
    /// The unknowns that are estimated: class by class, each with its intercept first.
    pub free: Vec<usize>,
    /// The sum of the weights, which turns a mean into a total.
    pub observations: f64,
    pub firth: bool,
}

/// A column that is a combination of earlier ones.
#[derive(Clone)]
pub(crate) struct Alias {
    pub column: usize,
    /// The centred columns involved, with the factors by which they sum to zero in every row.
    pub relation: Vec<(usize, f64)>,
    /// About the size of the column's values.
    pub scale: f64,
}

/// Where a maximisation may move.
#[derive(Clone, Copy)]
pub(crate) enum Moves<'a> {
    Anywhere,
    /// Within `a·w = constant`, for an `a` over the free unknowns.
    Level(&'a DVector<f64>),
    /// Some of the free unknowns, given by their places among them.
    Only(&'a [usize]),
}

/// A point. `value` is minus the log-likelihood, with the prior if there is one, and all is in totals over the rows.
pub(crate) struct LikelihoodPoint {
    pub w: DVector<f64>,
    pub value: f64,
    /// The log-likelihood alone.
    pub plain: f64,
    /// The rounding that correlated columns bring into the prior: into its value, and its gradient in standard errors.
    pub noise: f64,
    /// Of the free unknowns, like the matrices.
    gradient: DVector<f64>,
    pub information: Cholesky,
    /// What steps are solved with, and its factor if that is not the information's.
    curvature: DMatrix<f64>,
    metric: Option<Cholesky>,
}

impl<'a> Likelihood<'a> {
    /// Refuses what can be refused before any fit.
    pub fn check(info: &ProblemInfo<'_>) -> Result<()> {
        ensure!(
            info.layout().unknowns() <= limits::HESSIAN,
            TooLarge,
            "{} coefficients are past the limit of {} for a covariance matrix or Firth's fit: use fewer features",
            info.layout().unknowns(),
            limits::HESSIAN
        );
        ensure!(
            (1e-100..1e100).contains(&info.observations),
            InvalidValue,
            "the weights count as frequencies here, but they add up to {:e}: rescale them",
            info.observations
        );
        Ok(())
    }

    /// Finds the aliased unknowns, and moves `w` so that they and the `base` class's are zero with the same fit.
    /// Also returns the Hessian there.
    pub fn identify(
        risk: &'a dyn Risk,
        base: usize,
        firth: bool,
        w: &mut DVector<f64>,
    ) -> Result<(Self, DMatrix<f64>, Vec<Alias>)> {
        let info = risk.info();
        let layout = risk.layout();
        Self::check(info)?;
        info.set_precision(Precision::Full);
        if layout.is_multinomial() {
            for classes in w.as_mut_slice().chunks_exact_mut(layout.outputs) {
                let zero = classes[base];
                for own in classes {
                    *own -= zero;
                }
            }
        }
        let mut free: Vec<usize> = layout.identifiable(base).collect();
        let hessian = risk.hessian(w.as_slice(), Precision::Full)?;
        if !vector::all_finite(hessian.as_slice()) {
            return Err(risk.blame(hessian.diagonal().as_slice()));
        }
        let factor = strict_factor(hessian.select_rows(&free).select_columns(&free));
        let mut aliases: Vec<Alias> = Vec::new();
        for &weak in factor.weak() {
            let column = layout.column(free[weak]);
            let Some(z) = alias_direction(risk, w, &factor, &free, weak)? else {
                return Err(nearly_aliased(info, column));
            };
            w.axpy(-w[free[weak]], &z, 1.0);
            if aliases.iter().all(|alias| alias.column != column) {
                let factors = z
                    .iter()
                    .copied()
                    .skip(layout.output(free[weak]))
                    .step_by(layout.outputs);
                let relation = factors
                    .enumerate()
                    .filter(|&(_, factor)| factor != 0.0)
                    .collect();
                aliases.push(Alias {
                    column,
                    relation,
                    scale: hessian[(free[weak], free[weak])].sqrt(),
                });
            }
        }
        for &weak in factor.weak().iter().rev() {
            free.remove(weak);
        }
        // The prior is worth so many cases, and the scale of sampling weights says nothing of those.
        let is_sampled = firth && info.names.weights == Some(Weights::Sampling);
        let observations = if is_sampled {
            info.shape.rows as f64
        } else {
            info.observations
        };
        let likelihood = Self {
            risk,
            free,
            observations,
            firth,
        };
        Ok((likelihood, hessian, aliases))
    }

    /// The free unknowns' part of a mean over the rows, as a total.
    pub fn total(&self, hessian: &DMatrix<f64>) -> DMatrix<f64> {
        hessian.select_rows(&self.free).select_columns(&self.free) * self.observations
    }

    /// The rows `Z` for which `ZᵀZ` is the inverse of the information, with a column for every unknown.
    pub fn whitener(&self, information: &Cholesky) -> DMatrix<f64> {
        let root = information.inverse_root();
        let mut whitener = DMatrix::zeros(self.free.len(), self.risk.layout().unknowns());
        for (&unknown, column) in self.free.iter().zip(root.column_iter()) {
            whitener.set_column(unknown, &column);
        }
        whitener
    }

    /// `None` where the scores have saturated. The Hessian there may be given if it is known.
    pub fn at(
        &self,
        w: DVector<f64>,
        hessian: Option<DMatrix<f64>>,
    ) -> Result<Option<LikelihoodPoint>> {
        let (mean, mut gradient) = self.risk.evaluate(w.as_slice())?;
        let hessian =
            hessian.map_or_else(|| self.risk.hessian(w.as_slice(), Precision::Full), Ok)?;
        let mut curvature = self.total(&hessian);
        let information = Cholesky::new(curvature.clone());
        let plain = -mean * self.observations;
        if !(information.weak().is_empty() && plain.is_finite()) {
            return Ok(None);
        }
        let mut value = -plain;
        let mut metric = None;
        let mut noise = 0.0;
        if self.firth {
            let whitener = self.whitener(&information);
            let size = w.len();
            let sums = self
                .risk
                .summed()?
                .sum(&|shard| shard.prior_derivatives(w.as_slice(), &whitener))?;
            vector::axpy(1.0, &sums[..size], &mut gradient);
            curvature += self.total(&DMatrix::from_column_slice(size, size, &sums[size..]));
            metric = Some(Cholesky::new(curvature.clone()));
            value -= 0.5 * information.log_determinant();
            let inflation =
                |(&j, own): (&usize, &f64)| (whitener.column(j) * own.sqrt()).norm_squared();
            noise = f64::EPSILON
                * self
                    .free
                    .iter()
                    .zip(information.diagonal())
                    .map(inflation)
                    .sum::<f64>();
        }
        let gradient = DVector::from_iterator(
            self.free.len(),
            self.free
                .iter()
                .map(|&unknown| gradient[unknown] * self.observations),
        );
        Ok(Some(LikelihoodPoint {
            w,
            value,
            plain,
            noise,
            gradient,
            information,
            curvature,
            metric,
        }))
    }

    /// Newton's step and its decrement. On a level, also how fast the least `value` rises with that level.
    pub fn step(&self, here: &LikelihoodPoint, moves: Moves<'_>) -> (DVector<f64>, f64, f64) {
        let metric = here.metric.as_ref().unwrap_or(&here.information);
        let solve = |mut v: DVector<f64>| {
            metric.solve(v.as_mut_slice());
            v
        };
        let mut negative_gradient = -&here.gradient;
        let mut multiplier = 0.0;
        if let Moves::Level(a) = moves {
            let along = solve(a.clone());
            multiplier = along.dot(&here.gradient) / along.dot(a);
            negative_gradient.axpy(multiplier, a, 1.0);
        }
        let step = match moves {
            Moves::Only(places) => {
                let block = here.curvature.select_rows(places).select_columns(places);
                let mut part = negative_gradient.select_rows(places);
                Cholesky::new(block).solve(part.as_mut_slice());
                let mut step = DVector::zeros(negative_gradient.len());
                for (&place, &own) in places.iter().zip(&part) {
                    step[place] = own;
                }
                step
            }
            _ => solve(negative_gradient.clone()),
        };
        let decrement = negative_gradient.dot(&step);
        (step, decrement, multiplier)
    }

    pub fn moved(&self, w: &DVector<f64>, length: f64, step: &DVector<f64>) -> DVector<f64> {
        let mut w = w.clone();
        for (&unknown, step) in self.free.iter().zip(step) {
            w[unknown] += length * step;
        }
        w
    }

    /// Steps until what is left is a hundred-millionth of a standard error, or `watch` breaks. It sees each point and
    /// its decrement. Returns the last point, and whether it is the maximum.
    pub fn maximize(
        &self,
        mut here: LikelihoodPoint,
        moves: Moves<'_>,
        watch: &mut dyn FnMut(&LikelihoodPoint, f64) -> ControlFlow<()>,
    ) -> Result<(LikelihoodPoint, bool)> {
        /// Firth's steps leave out part of the prior's curvature, and so can converge slowly.
        const STEPS: usize = 2000;
        /// They are then often twice or four times too long, and halving would land as far beyond the maximum.
        /// A step that twelve digits of cuts do not mend has come from saturated scores, and leads nowhere.
        const CUTS: Cuts = Cuts {
            kept: 0.4,
            kept_if_far: 0.4,
            trials: 32,
        };
        let mut last = f64::INFINITY;
        let mut steps = 0;
        let step = |here: &mut LikelihoodPoint| {
            let (step, decrement, _) = self.step(here, moves);
            let stopped = watch(here, decrement).is_break();
            // Rounding grows with the total, and shows as a decrement that has stopped falling.
            let done = decrement <= 1e-16 * here.value.abs().min(1.0)
                || (decrement >= last
                    && decrement <= 1e-14 * here.value.abs() + here.noise.powi(2));
            last = decrement;
            steps += 1;
            Ok(if done || stopped || steps == STEPS {
                ControlFlow::Break(done)
            } else {
                ControlFlow::Continue((step, decrement))
            })
        };
        let search = |here: &LikelihoodPoint, (step, decrement): (DVector<f64>, f64)| {
            let noise = 1e-11 * (here.value.abs() + here.plain.abs()) + 8.0 * here.noise;
            let next = backtrack(here.value, decrement, noise, CUTS, |length| {
                let next = self.at(self.moved(&here.w, length, &step), None)?;
                Ok((next.as_ref().map_or(f64::INFINITY, |next| next.value), next))
            });
            next.map(Option::flatten)
        };
        let done = damped_newton(&mut here, step, search)?;
        Ok((here, done == Some(true)))
    }
}

fn nearly_aliased(info: &ProblemInfo<'_>, column: usize) -> Error {
    let name = if column < info.layout().features {
        info.names.column(column)
    } else {
        "the intercept".to_owned()
    };
    let error = fail!(
        Numerical,
        "{name} is so nearly a combination of earlier columns, or so extreme, that its variance has no reliable digits: drop or rescale it"
    );
    error.at(None, Some(column))
}

/// A factor in which every unknown whose pivot is mostly rounding is weak.
///
/// The pivot of a small difference of large columns, such as a duration beside its start and its end, has the rounding
/// of those columns. Against its own diagonal it can then look strong.
fn strict_factor(mut matrix: DMatrix<f64>) -> Cholesky {
    loop {
        let factor = Cholesky::new(matrix.clone());
        let mut magnified = DVector::zeros(matrix.nrows());
        for (column, diagonal) in factor.inverse_root().column_iter().zip(factor.diagonal()) {
            magnified.zip_apply(&column, |sum: &mut f64, entry| {
                *sum += (entry * diagonal.sqrt()).powi(2)
            });
        }
        let Some(lost) = magnified
            .iter()
            .position(|&times| times > 10.0 / Cholesky::WEAK)
        else {
            return factor;
        };
        matrix[(lost, lost)] = 0.0;
    }
}

/// The move of a weak unknown by 1 that changes no score, if there is one. `factor` is of the Hessian at `w`.
fn alias_direction(
    risk: &dyn Risk,
    w: &DVector<f64>,
    factor: &Cholesky,
    free: &[usize],
    weak: usize,
) -> Result<Option<DVector<f64>>> {
    let layout = risk.layout();
    let mut null = factor.null_vector(weak);
    for refine in [true, false] {
        // A relation between columns holds within each class, so the other classes' parts are only rounding.
        let mut z = DVector::zeros(w.len());
        for (&unknown, &value) in free.iter().zip(&null) {
            if layout.output(unknown) == layout.output(free[weak]) {
                z[unknown] = value;
            }
        }
        if risk.reach(z.as_slice())?.is_none() {
            return Ok(Some(z));
        }
        if refine {
            // Among correlated columns, the factor's own rounding may be all that moves the scores.
            let product = risk.hessian_product(w.as_slice(), z.as_slice())?;
            let mut error: Vec<f64> = free.iter().map(|&unknown| product[unknown]).collect();
            factor.solve(&mut error);
            null = free
                .iter()
                .zip(error)
                .map(|(&unknown, error)| z[unknown] - error)
                .collect();
            factor.tidy(&mut null);
        }
    }
    Ok(None)
}
