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
        let (pairs, mut q) = (&self.0, scaled(-scale, gradient));
        let update = |factor: f64,
                      by: &DVector<f64>,
                      q: &mut DVector<f64>,
                      next: Option<&DVector<f64>>| match next {
            Some(next) => {
                long::axpy_and_dot(factor, by.as_slice(), q.as_mut_slice(), next.as_slice())
            }
            None => {
                axpy(factor, by, q);
                0.0
            }
        };
        let (mut alphas, mut sq) = (
            Vec::with_capacity(pairs.len()),
            pairs.front().map_or(0.0, |first| dot(&first.s, &q)),
        );
        for (i, Pair { y, curvature, .. }) in pairs.iter().enumerate() {
            alphas.push(sq / curvature);
            sq = update(-alphas[i], y, &mut q, pairs.get(i + 1).map(|next| &next.s));
        }
        let mut r = initial(q);
        let mut yr = pairs.back().map_or(0.0, |last| dot(&last.y, &r));
        for (i, Pair { s, curvature, .. }) in pairs.iter().enumerate().rev() {
            yr = update(
                alphas[i] / scale - yr / curvature,
                s,
                &mut r,
                i.checked_sub(1).map(|next| &pairs[next].y),
            );
        }
        r
    }

    /// Remembers the step from one point to the next, in the storage of the first.
    pub fn remember(
        &mut self,
        Point {
            w: mut s,
            gradient: mut y,
            ..
        }: Point,
        next: &Point,
        capacity: usize,
    ) {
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
        let (pairs, count) = (&self.0, self.0.len());
        let (mut ymy, mut xmy) = (
            DMatrix::zeros(count, count),
            DMatrix::zeros(base.nrows(), count),
        );
        // The first loop's `α`s, for each row of `X` in place of the gradient.
        let mut alphas = xmy.clone();
        for (i, Pair { s, y, curvature }) in pairs.iter().enumerate() {
            let solved = preconditioner.solve(y.clone());
            (0..=i).for_each(|j| ymy[(i, j)] = dot(&solved, &pairs[j].y));
            xmy.set_column(i, &times_x(&solved));
            let alpha = (0..i).fold(times_x(s), |alpha, j| {
                alpha - dot(s, &pairs[j].y) * alphas.column(j)
            });
            alphas.set_column(i, &(alpha / *curvature));
        }
        ymy.fill_upper_triangle_with_lower_triangle();
        let scale = pairs
            .front()
            .map_or(1.0, |latest| latest.curvature / ymy[(0, 0)]);
        let middle = scale * ymy
            + DMatrix::from_diagonal(&DVector::from_fn(count, |i, _| pairs[i].curvature));
        let half = (0.5 * &alphas * middle - scale * xmy) * alphas.transpose();
        scale * base + half.transpose() + half
    }
}
