//! The piece of the penalty on which it is smooth, and within which a step of OWL-QN stays (Andrew and Gao 2007).
//!
//! A group's norm bends the more sharply the smaller the group is, which secant pairs would learn too late. So the pairs
//! hold only the loss's curvature, and the norms' own is added to them at each point.

use nalgebra::DVector;

use super::centred_jacobi::CentredJacobi;
use super::class_shifts::{ClassShifts, false_starters};
use crate::solver::lasso::subproblem::Norms;
use crate::solver::penalty::{Interval, Parabola, PenaltyTerm, group_minimizer, norm};
use crate::solver::step::{Point, SecantPairs, axpy, dot};

/// L-BFGS starts from the inverse diagonal times a scale `γ`. Columns that overlap all pull the same way at once, so it is
/// below 1: this before there is a secant pair, and within this range after.
const FIRST_SCALE: f64 = 0.4;
const LEAST_SCALE: f64 = 0.02;
const MOST_SCALE: f64 = 0.7;

/// The usual `γ = sᵀy/yᵀy` (Nocedal and Wright 2006, 7.20) mostly measures the directions of the highest curvature. The pairs
/// correct those anyway, and `γ` has to serve the flatter ones, so it is raised by this factor.
const SCALE_FACTOR: f64 = 1.5;

/// Each correction of a direction for the ends of the pieces takes a two-loop recursion. So there are at most this many,
/// and only while one changes the slopes by this share of the decrement.
const CORRECTIONS: usize = 3;
const WORTH_CORRECTING: f64 = 0.01;

/// The projection has to leave a step this share of its predicted decrease.
const PROJECTED_SHARE: f64 = 0.01;

pub(super) struct Orthant<'a> {
    w: &'a DVector<f64>,
    pub terms: &'a [PenaltyTerm],
    pub jacobi: &'a CentredJacobi,
    pub norms: Norms<'a>,
    pub pseudo_gradient: DVector<f64>,
    /// Where each unknown may move, unless a kink or a bound holds it.
    pub pieces: Vec<Option<Interval>>,
}

impl<'a> Orthant<'a> {
    /// At a point whose gradient is the loss's alone.
    pub fn at(
        here: &'a Point,
        terms: &'a [PenaltyTerm],
        groups: &'a [Vec<usize>],
        jacobi: &'a CentredJacobi,
    ) -> Self {
        let w = here.w.as_slice();
        let gradient = here.gradient.as_slice();
        let nearby = with_entering_groups(here, terms, groups, jacobi);
        let norms = Norms::at(terms, groups.iter().map(Vec::as_slice), &nearby);
        let mut pseudo_gradient = vec![0.0; w.len()];
        let mut pieces = vec![None; w.len()];
        for (j, term) in terms.iter().enumerate() {
            if norms.sizes[j] != 0.0 {
                pseudo_gradient[j] = term.pseudo_gradient(w[j], gradient[j] + norms.slopes[j]);
                pieces[j] = term.piece(w[j], -pseudo_gradient[j]);
            }
        }
        if groups.is_empty() {
            for j in false_starters(jacobi, w, &pseudo_gradient) {
                pseudo_gradient[j] = 0.0;
                pieces[j] = None;
            }
        }
        Self {
            w: &here.w,
            terms,
            jacobi,
            norms,
            pseudo_gradient: pseudo_gradient.into(),
            pieces,
        }
    }

    /// A direction that mostly stays on each unknown's piece. Where one would leave it, its slope is pushed back and the
    /// others make up for that, which merely cutting the step short there would not do.
    pub fn direction(&self, pairs: &SecantPairs) -> DVector<f64> {
        let scale = self.initial_scale(pairs);
        let inverses = self.free_inverses(scale);
        let shifts = ClassShifts::new(self, scale);
        let initial = |q: DVector<f64>| {
            let mut step = self.jacobi.in_centred_columns(q.as_slice(), |r| {
                multiply(&inverses, r);
                self.norms.update_solution(|j| inverses[j], r);
            });
            shifts.add(q.as_slice(), step.as_mut_slice());
            step
        };
        let with_norms;
        let pairs = if self.norms.groups.is_empty() {
            pairs
        } else {
            with_norms = pairs.with_curvature(|s, y| self.norms.add_product(1.0, s, y));
            &with_norms
        };

        let decrement = |direction: &DVector<f64>| -dot(&self.pseudo_gradient, direction);
        let mut slopes = self.pseudo_gradient.clone();
        let mut direction = pairs.two_loop(&slopes, initial);
        for _ in 0..CORRECTIONS {
            let change = self.push_back(&direction, slopes.as_mut_slice());
            if change > WORTH_CORRECTING * decrement(&direction) {
                let corrected = pairs.two_loop(&slopes, initial);
                if decrement(&corrected) > 0.0 {
                    direction = corrected;
                    continue;
                }
            }
            break;
        }
        direction
    }

    /// How far an unknown can move like a `direction` and stay on its piece. One that is held stops no other.
    pub fn room(&self, j: usize, direction: f64) -> f64 {
        match self.pieces[j] {
            Some(piece) if direction > 0.0 => piece.upper - self.w[j],
            Some(piece) => self.w[j] - piece.lower,
            None => f64::INFINITY,
        }
    }

    /// Adds to the `slopes` that gave a direction the multipliers that would keep each unknown on its piece, if it moved
    /// alone. Returns their squared change, in the metric of the inverse diagonal.
    fn push_back(&self, direction: &DVector<f64>, slopes: &mut [f64]) -> f64 {
        let mut change = 0.0;
        for (j, piece) in self.pieces.iter().enumerate() {
            let Some(piece) = piece else { continue };
            let inverse = self.jacobi.inverses[j];
            let unpushed =
                self.w[j] + direction[j] + inverse * (slopes[j] - self.pseudo_gradient[j]);
            let slope = self.pseudo_gradient[j] + (unpushed - piece.clamp(unpushed)) / inverse;
            change += inverse * (slope - slopes[j]).powi(2);
            slopes[j] = slope;
        }
        change
    }

    /// `γ`. The latest pair shows where the columns overlap more than usual.
    fn initial_scale(&self, pairs: &SecantPairs) -> f64 {
        let divide = |r: &mut [f64]| multiply(&self.jacobi.inverses, r);
        match pairs.latest_scale(|y| self.jacobi.in_centred_columns(y.as_slice(), divide)) {
            Some(scale) if !scale.is_nan() => (SCALE_FACTOR * scale).clamp(LEAST_SCALE, MOST_SCALE),
            _ => FIRST_SCALE,
        }
    }

    /// The end of a step of some length, toward which the objective starts downhill. The projection may cut off all that a
    /// direction gains. Then the step is shorter, or else the diagonal's.
    pub fn downhill(&self, length: f64, direction: &DVector<f64>) -> DVector<f64> {
        let decrement = -dot(&self.pseudo_gradient, direction);
        for length in [length, 0.5 * length, 0.25 * length] {
            let end = self.projected(length, direction);
            let gain = -dot(&self.pseudo_gradient, &(&end - self.w));
            if gain > PROJECTED_SHARE * length * decrement {
                return end;
            }
        }
        let inverses = self.free_inverses(-FIRST_SCALE);
        let divide = |r: &mut [f64]| multiply(&inverses, r);
        self.projected(
            length,
            &self
                .jacobi
                .in_centred_columns(self.pseudo_gradient.as_slice(), divide),
        )
    }

    /// The inverse diagonal times a `scale`, and zero where an unknown is held.
    fn free_inverses(&self, scale: f64) -> Vec<f64> {
        let if_free =
            |(inverse, piece): (&f64, &Option<Interval>)| piece.map_or(0.0, |_| scale * inverse);
        self.jacobi
            .inverses
            .iter()
            .zip(&self.pieces)
            .map(if_free)
            .collect()
    }

    /// The point at some length along a direction, with each unknown brought back to its piece. A group that has passed
    /// through zero stays there.
    fn projected(&self, length: f64, direction: &DVector<f64>) -> DVector<f64> {
        let mut point = self.w.clone();
        axpy(length, direction, &mut point);
        let to = point.as_mut_slice();
        for (j, piece) in self.pieces.iter().enumerate() {
            let piece = piece.unwrap_or(Interval {
                lower: self.w[j],
                upper: self.w[j],
            });
            if !piece.contains(to[j]) {
                self.jacobi.set(to, j, piece.clamp(to[j]));
            }
        }
        for &places in &self.norms.groups {
            if self.norms.growth(places, to) <= 0.0 {
                for &j in places {
                    self.jacobi.set(to, j, 0.0);
                }
            }
        }
        point
    }
}

/// A point, with each group that is about to leave zero where the diagonal's step would put it. A norm has no gradient at zero.
fn with_entering_groups(
    here: &Point,
    terms: &[PenaltyTerm],
    groups: &[Vec<usize>],
    jacobi: &CentredJacobi,
) -> Vec<f64> {
    let mut w = here.w.as_slice().to_vec();
    let gradient = here.gradient.as_slice();
    let push = |&j: &usize| (gradient[j].abs() - terms[j].l1).max(0.0) / terms[j].weight;
    let parabola = |&j: &usize| Parabola {
        term: terms[j],
        w: 0.0,
        slope: gradient[j],
        curvature: (FIRST_SCALE * jacobi.inverses[j]).recip(),
    };
    for places in groups {
        if places.iter().all(|&j| w[j] == 0.0) && norm(places.iter().map(push)) > 1.0 {
            let entered = group_minimizer(&Vec::from_iter(places.iter().map(parabola)));
            for (&j, value) in places.iter().zip(entered) {
                w[j] = value;
            }
        }
    }
    w
}

fn multiply(factors: &[f64], values: &mut [f64]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}
