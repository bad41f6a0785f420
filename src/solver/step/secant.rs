//! Limited-memory BFGS (Nocedal 1980): curvature that is inferred from the last few steps.

use std::collections::VecDeque;

use nalgebra::{DMatrix, DVector};

use super::composite::{Point, axpy, dot, scaled};
use super::preconditioner::Preconditioner;
use crate::kernel::long;

/// A product `sᵀy` at or below this says nothing of the curvature, and dividing by it would overflow.
const FLAT: f64 = 1e-290;

/// A step `s`, the change `y` in the gradient over it, and `sᵀy`.
struct Pair {
    s: DVector<f64>,
    y: DVector<f64>,
    curvature: f64,
}

/// The latest comes first.
#[derive(Default)]
pub(crate) struct SecantPairs(VecDeque<Pair>);

impl SecantPairs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, s: DVector<f64>, y: DVector<f64>, capacity: usize) {
        self.0.truncate(capacity - 1);
        self.0.push_front(Pair {
            curvature: dot(&s, &y),
            s,
            y,
        });
    }

    /// Changes every `s` and `y` alike.
    pub fn edit(&mut self, change: impl Fn(&mut DVector<f64>)) {
        for Pair { s, y, curvature } in &mut self.0 {
            change(s);
            change(y);
            *curvature = dot(s, y);
        }
    }

    /// The pairs of a function with more curvature. `add` adds that times an `s` to its `y`.
    pub fn with_curvature(&self, add: impl Fn(&[f64], &mut [f64])) -> Self {
        let bent = |Pair { s, y, .. }: &Pair| {
            let mut y = y.clone();
            add(s.as_slice(), y.as_mut_slice());
            Pair {
                curvature: dot(s, &y),
                s: s.clone(),
                y,
            }
        };
        Self(self.0.iter().map(bent).collect())
    }

    pub fn discard_flat(&mut self) {
        self.0.retain(|pair| pair.curvature > FLAT);
    }

    /// `−B⁻¹·gradient`, by the two-loop recursion. Between the loops, `initial` multiplies by `B₀⁻¹`.
    pub fn two_loop(
        &self,
        gradient: &DVector<f64>,
        initial: impl FnOnce(DVector<f64>) -> DVector<f64>,
    ) -> DVector<f64> {
        self.scaled_two_loop(gradient, 1.0, initial)
    }

    /// The same where `B₀⁻¹` has a further `scale`. Each update also forms the product that the next one needs.
    fn scaled_two_loop(
        &self,
        gradient: &DVector<f64>,
        scale: f64,
        initial: impl FnOnce(DVector<f64>) -> DVector<f64>,
    ) -> DVector<f64> {
        let pairs = &self.0;
        let mut q = scaled(-scale, gradient);
        let mut alphas = Vec::with_capacity(pairs.len());
        let mut sq = pairs.front().map_or(0.0, |latest| dot(&latest.s, &q));
        for (i, pair) in pairs.iter().enumerate() {
            let alpha = sq / pair.curvature;
            let older = pairs.get(i + 1);
            sq = update_and_dot(-alpha, &pair.y, &mut q, older.map(|older| &older.s));
            alphas.push(alpha);
        }
        let mut r = initial(q);
        let mut yr = pairs.back().map_or(0.0, |oldest| dot(&oldest.y, &r));
        for (i, pair) in pairs.iter().enumerate().rev() {
            let beta = yr / pair.curvature;
            let newer = i.checked_sub(1).map(|newer| &pairs[newer]);
            yr = update_and_dot(
                alphas[i] / scale - beta,
                &pair.s,
                &mut r,
                newer.map(|newer| &newer.y),
            );
        }
        r
    }

    /// Remembers the step from one point to the next, in the storage of the first.
    pub fn remember(&mut self, last: Point, next: &Point, capacity: usize) {
        let mut s = last.w;
        let mut y = last.gradient;
        long::mix(1.0, next.w.as_slice(), -1.0, s.as_mut_slice());
        long::mix(1.0, next.gradient.as_slice(), -1.0, y.as_mut_slice());
        self.push(s, y, capacity);
        self.discard_flat();
    }

    /// `−B⁻¹·gradient`, where `B₀` is the multiple of a preconditioner that agrees with the latest pair.
    pub fn direction(
        &self,
        gradient: &DVector<f64>,
        preconditioner: &dyn Preconditioner,
    ) -> DVector<f64> {
        let scale = self
            .latest_scale(|y| preconditioner.solve(scaled(1.0, y)))
            .unwrap_or(1.0);
        self.scaled_two_loop(gradient, scale, |q| preconditioner.solve(q))
    }

    /// The factor on some `B₀⁻¹` that makes it agree with the latest pair, if there is one.
    pub fn latest_scale(&self, initial: impl FnOnce(&DVector<f64>) -> DVector<f64>) -> Option<f64> {
        self.0
            .front()
            .map(|Pair { y, curvature, .. }| curvature / dot(y, &initial(y)))
    }

    /// `XB⁻¹Xᵀ` for the `B` of [`direction`](Self::direction), from the `base` `XM⁻¹Xᵀ` and a function that multiplies by `X`
    /// (after Byrd, Nocedal and Schnabel 1994).
    pub fn quadratic_form(
        &self,
        preconditioner: &dyn Preconditioner,
        base: &DMatrix<f64>,
        times_x: impl Fn(&DVector<f64>) -> DVector<f64>,
    ) -> DMatrix<f64> {
        let pairs = &self.0;
        let count = pairs.len();
        // `YᵀM⁻¹Y` and `XM⁻¹Y`
        let mut ymy = DMatrix::zeros(count, count);
        let mut xmy = DMatrix::zeros(base.nrows(), count);
        // The first loop's `α`s, for each row of `X` in place of the gradient.
        let mut alphas = xmy.clone();
        for (i, Pair { s, y, curvature }) in pairs.iter().enumerate() {
            let solved = preconditioner.solve(y.clone());
            for j in 0..=i {
                ymy[(i, j)] = dot(&solved, &pairs[j].y);
            }
            xmy.set_column(i, &times_x(&solved));
            let mut alpha = times_x(s);
            for (j, newer) in pairs.iter().enumerate().take(i) {
                alpha -= dot(s, &newer.y) * alphas.column(j);
            }
            alphas.set_column(i, &(alpha / *curvature));
        }
        ymy.fill_upper_triangle_with_lower_triangle();
        let scale = pairs
            .front()
            .map_or(1.0, |latest| latest.curvature / ymy[(0, 0)]);
        let curvatures = DVector::from_fn(count, |i, _| pairs[i].curvature);
        let middle = scale * ymy + DMatrix::from_diagonal(&curvatures);
        let half = (0.5 * &alphas * middle - scale * xmy) * alphas.transpose();
        scale * base + half.transpose() + half
    }
}

/// `v ← v + factor·by`. Returns the product of that with any `next` vector, which is formed while `v` is in the cache.
fn update_and_dot(
    factor: f64,
    by: &DVector<f64>,
    v: &mut DVector<f64>,
    next: Option<&DVector<f64>>,
) -> f64 {
    let Some(next) = next else {
        axpy(factor, by, v);
        return 0.0;
    };
    long::axpy_and_dot(factor, by.as_slice(), v.as_mut_slice(), next.as_slice())
}
