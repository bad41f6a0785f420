//! The piece of the penalty on which it is smooth, and within which a step of OWL-QN stays.
//!
//! A group's norm bends the more sharply the smaller the group is, which secant pairs would learn too late. So the pairs
//! hold only the loss's curvature, and the norms' own is added to them at each point.

use nalgebra::DVector;

use super::centred_jacobi::CentredJacobi;
use crate::solver::lasso::subproblem::Norms;
use crate::solver::penalty::{Parabola, PenaltyTerm, group_minimizer, norm};
use crate::solver::step::{Point, SecantPairs, axpy, dot};

/// Columns that overlap all pull the same way at once, so the diagonal's step is cut: without secant pairs, and with.
const FIRST_SHARE: f64 = 0.4;
const SHARES: [f64; 2] = [0.02, 0.7];

/// A pair's own scale is that of its stiffest directions, which the pairs deal with themselves.
const BOLDNESS: f64 = 1.5;

pub(super) struct Orthant<'a> {
    w: &'a DVector<f64>,
    jacobi: &'a CentredJacobi,
    norms: Norms<'a>,
    /// The pseudo-gradient.
    pub slopes: DVector<f64>,
    /// The ends between which each unknown may move, unless a kink or a bound holds it.
    pub pieces: Vec<Option<[f64; 2]>>,
}

impl<'a> Orthant<'a> {
    /// At a point whose gradient is the loss's alone.
    pub fn at(
        here: &'a Point,
        terms: &'a [PenaltyTerm],
        groups: &'a [Vec<usize>],
        jacobi: &'a CentredJacobi,
    ) -> Self {
        let (w, gradient) = (here.w.as_slice(), here.gradient.as_slice());
        // A group that is about to leave zero is taken where the diagonal's step would put it.
        let mut near = w.to_vec();
        let push = |&j: &usize| (gradient[j].abs() - terms[j].l1).max(0.0) / terms[j].weight;
        let enters = |places: &&Vec<usize>| {
            places.iter().all(|&j| w[j] == 0.0) && norm(places.iter().map(push)) > 1.0
        };
        for places in groups.iter().filter(enters) {
            let curvature = |j: usize| (FIRST_SHARE * jacobi.inverses[j]).recip();
            let parabola = |&j: &usize| Parabola {
                term: terms[j],
                w: 0.0,
                slope: gradient[j],
                curvature: curvature(j),
            };
            let to = group_minimizer(&Vec::from_iter(places.iter().map(parabola)));
            places.iter().zip(to).for_each(|(&j, to)| near[j] = to);
        }
        let norms = Norms::at(terms, groups.iter().map(Vec::as_slice), &near);
        let own = |j: usize| {
            let slope = terms[j].pseudo_gradient(w[j], gradient[j] + norms.slopes[j]);
            if norms.sizes[j] == 0.0 {
                (0.0, None)
            } else {
                (slope, terms[j].piece(w[j], -slope))
            }
        };
        let (slopes, pieces): (Vec<f64>, _) = (0..w.len()).map(own).unzip();
        Self {
            w: &here.w,
            jacobi,
            norms,
            slopes: slopes.into(),
            pieces,
        }
    }

    /// A direction that mostly stays on each unknown's piece. Where one would leave it, its slope is pushed back and the
    /// others make up for that, which merely cutting the step short there would not do.
    pub fn direction(&self, pairs: &SecantPairs) -> DVector<f64> {
        let (slopes, share) = (&self.slopes, self.diagonal_share(pairs));
        let inverses = self.jacobi.inverses.iter().zip(&self.pieces);
        let inverses =
            Vec::from_iter(inverses.map(|(inverse, piece)| piece.map_or(0.0, |_| share * inverse)));
        let with_norms = (!self.norms.groups.is_empty())
            .then(|| pairs.with_curvature(|s, y| self.norms.add_product(1.0, s, y)));
        let initial = |q: DVector<f64>| {
            self.jacobi.in_centred_columns(q.as_slice(), |r| {
                r.iter_mut()
                    .zip(&inverses)
                    .for_each(|(r, inverse)| *r *= inverse);
                self.norms.bend(|j| inverses[j], r);
            })
        };
        let quasi_newton = |slopes: &DVector<f64>| {
            with_norms
                .as_ref()
                .unwrap_or(pairs)
                .two_loop(slopes, initial)
        };
        let (mut direction, mut pushed) = (quasi_newton(slopes), slopes.clone());
        for _ in 0..3 {
            let mut change = 0.0;
            for (j, [lower, upper]) in self
                .pieces
                .iter()
                .enumerate()
                .filter_map(|(j, piece)| Some((j, (*piece)?)))
            {
                let inverse = self.jacobi.inverses[j];
                let to = self.w[j] + direction[j] + inverse * (pushed[j] - slopes[j]);
                let slope = slopes[j] + (to - to.max(lower).min(upper)) / inverse;
                change += inverse * (slope - std::mem::replace(&mut pushed[j], slope)).powi(2);
            }
            let next = (change > -0.01 * dot(slopes, &direction)).then(|| quasi_newton(&pushed));
            match next.filter(|next| dot(slopes, next) < 0.0) {
                Some(next) => direction = next,
                None => break,
            }
        }
        direction
    }

    /// The share of the diagonal's step to take. The latest pair shows where the columns overlap more than usual.
    fn diagonal_share(&self, pairs: &SecantPairs) -> f64 {
        let divide = |r: &mut [f64]| {
            r.iter_mut()
                .zip(&self.jacobi.inverses)
                .for_each(|(r, inverse)| *r *= inverse)
        };
        let scale = pairs.latest_scale(|y| self.jacobi.in_centred_columns(y.as_slice(), divide));
        scale
            .filter(|scale| !scale.is_nan())
            .map_or(FIRST_SHARE, |scale| {
                (BOLDNESS * scale).clamp(SHARES[0], SHARES[1])
            })
    }

    /// The point at some length along a direction, with each unknown brought back to its piece. A group that has passed
    /// through zero stays there.
    pub fn projected(&self, length: f64, direction: &DVector<f64>) -> DVector<f64> {
        let mut point = self.w.clone();
        axpy(length, direction, &mut point);
        let to = point.as_mut_slice();
        for (j, piece) in self.pieces.iter().enumerate() {
            let [lower, upper] = piece.unwrap_or([self.w[j]; 2]);
            if !(lower..=upper).contains(&to[j]) {
                self.jacobi.set(to, j, to[j].max(lower).min(upper));
            }
        }
        for places in &self.norms.groups {
            if self.norms.growth(places, to) <= 0.0 {
                places.iter().for_each(|&j| self.jacobi.set(to, j, 0.0));
            }
        }
        point
    }
}
