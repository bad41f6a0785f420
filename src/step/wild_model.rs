//! A model of the objective that is quadratic for most rows, and exact for the wild ones.
//!
//! A wild row's loss is flat on one side of a thin edge and steep on the other, so no quadratic describes it, and each
//! Newton step stops at the next edge. On this model those steps cost no pass.

use nalgebra::{DMatrix, DVector};

use super::composite::{Composite, Point, dot};
use super::hessian_factor::HessianFactor;
use super::line_search::LAST_DIGITS;
use super::preconditioner::Preconditioner;
use crate::base::Result;
use crate::kernel::{Precision, vector};
use crate::risk::{Ray, Risk, Shard};

/// Each step brings about one more row to its edge, and no more rows than unknowns can be there.
const STEPS: usize = 300;

/// The share of the slope that a step may leave. A rougher one would miss the edge.
const EXACT: f64 = 0.01;

/// Enough to double a length and then halve a bracket, over all the digits of `f64`.
const TRIALS: usize = 120;

pub(crate) struct WildModel<'a> {
    /// The wild rows' risk, and the whole penalty.
    pub wild: Composite<'a>,
    pub shard: &'a Shard<'a>,
    /// Of the other rows' risk.
    pub hessian: DMatrix<f64>,
}

impl WildModel<'_> {
    /// The step to the model's minimum, and what it gains. The search is `fresh` if it ignores where `here` has put the
    /// wild rows: at a cold start all are on their edges, and most do not belong there.
    pub fn step(&self, here: &Point, fresh: bool) -> Result<Option<(DVector<f64>, f64)>> {
        let (penalty, risk): (_, &dyn Risk) = (&self.wild.penalty, self.shard);
        let first = self.wild.point(here.w.clone())?;
        let tame_gradient = &here.gradient - &first.gradient;
        let mut d = DVector::zeros(here.w.len());
        if fresh {
            let (_, gradient) = self.wild.with_penalty(&here.w, (0.0, tame_gradient.as_slice().to_vec()));
            d -= HessianFactor::new(self.hessian.clone(), penalty).solve(gradient);
        }
        for _ in 0..STEPS {
            let (at, tame) = (self.wild.point(&here.w + &d)?, &tame_gradient + &self.hessian * &d);
            let hessian = risk.hessian(at.w.as_slice(), Precision::Full)? + &self.hessian;
            if !(at.is_finite() && vector::all_finite(hessian.as_slice())) {
                return Ok(None);
            }
            let gradient = &tame + &at.gradient;
            let newton = -HessianFactor::new(hessian, penalty).solve(gradient.clone());
            let decrement = -dot(&gradient, &newton);
            if decrement.is_nan() || decrement <= LAST_DIGITS * here.value.abs() {
                break;
            }
            let (w, u) = (at.w.as_slice(), newton.as_slice());
            let slope = dot(&tame, &newton) + penalty.ridge_product(w, u);
            let curvature = dot(&(&self.hessian * &newton), &newton) + penalty.ridge_product(u, u);
            let mut ray = Ray::new(self.shard, w);
            ray.aim(u);
            d += bisect(|length| ray.at(length)[1] + slope + length * curvature, EXACT * decrement) * &newton;
        }
        let tame_change = dot(&tame_gradient, &d) + 0.5 * dot(&(&self.hessian * &d), &d);
        let gain = first.value - self.wild.point(&here.w + &d)?.value - tame_change;
        Ok(gain.is_finite().then_some((d, gain)))
    }
}

/// A length at which a rising `slope` is within `small` of zero, or else the longest one known to be too short.
fn bisect(slope: impl Fn(f64) -> f64, small: f64) -> f64 {
    let (mut short, mut long, mut length) = (0.0, None, 1.0);
    for _ in 0..TRIALS {
        match slope(length) {
            slope if slope.abs() <= small => return length,
            slope if slope < 0.0 => short = length,
            _ => long = Some(length),
        }
        length = long.map_or(2.0 * length, |long: f64| long.midpoint(short));
    }
    short
}
