//! One sweep of cyclic coordinate descent (Friedman, Hastie and Tibshirani 2010).

use crate::solver::penalty::{Parabola, PenaltyTerm, group_minimizer, group_norm, groups, norm};

/// The rounding in a slope, relative to the root of its curvature times the objective.
pub(super) const SLOPE_ROUNDING: f64 = 1e-14;

/// A quadratic plus a penalty, as one coordinate sees it.
pub(super) struct Axis {
    pub term: PenaltyTerm,
    pub x: f64,
    pub slope: f64,
    /// Along the move, in which an intercept may follow.
    pub curvature: f64,
    /// The Hessian's own entry.
    pub diagonal: f64,
}

/// A point on a quadratic, whose Hessian may be a matrix or be read from columns.
pub(super) trait Axes {
    fn axis(&mut self, j: usize) -> Axis;

    fn set(&mut self, j: usize, to: f64);
}

#[derive(Clone, Copy, Default)]
pub(super) struct Swept {
    /// The largest violation of the KKT conditions, relative to `l1` or else to the slope's natural size.
    pub violation: f64,
    pub gain: f64,
    /// Whether a coordinate reached or left a kink or a bound.
    pub changed_piece: bool,
}

/// Minimises along each of some coordinates in turn, which are in no group. `value` is the objective.
#[inline]
pub(super) fn sweep(
    model: &mut impl Axes,
    coordinates: impl Iterator<Item = usize>,
    value: f64,
) -> Swept {
    let mut swept = Swept::default();
    for j in coordinates {
        let Axis {
            term,
            x,
            slope,
            curvature,
            diagonal,
        } = model.axis(j);
        let violation = term.pseudo_gradient(x, slope).abs();
        if violation * violation > SLOPE_ROUNDING * SLOPE_ROUNDING * diagonal * value.abs() {
            let to = term.minimizer(x, slope, curvature);
            if to == x {
                // The move is below the last digit of `x`.
                continue;
            }
            model.set(j, to);
            let unit = if term.l1 > 0.0 {
                term.l1
            } else {
                ((diagonal + term.l2) * value).sqrt()
            };
            swept.violation = swept.violation.max(violation / unit);
            swept.gain += (curvature + term.l2) * (to - x) * (to - x);
            swept.changed_piece |= term.piece(to, 0.0) != term.piece(x, 0.0);
        }
    }
    swept
}

/// The members of a group, which move together (Tseng and Yun 2009).
pub(super) struct Block {
    pub places: Vec<usize>,
    /// How many times the diagonal's curvature its moves have met. It is at most the number of members.
    majorant: f64,
}

impl Block {
    pub fn all(terms: impl Iterator<Item = PenaltyTerm>) -> Vec<Self> {
        groups(terms)
            .into_iter()
            .map(|places| Self {
                places,
                majorant: 1.0,
            })
            .collect()
    }

    /// Of the KKT conditions, relative to the group's weights.
    pub fn violation(&self, model: &mut impl Axes, value: f64) -> f64 {
        violation(
            &Vec::from_iter(self.places.iter().map(|&j| model.axis(j))),
            value,
        )
    }

    /// Takes a proximal step in the metric of the diagonal, and adds what it did to `swept`.
    pub fn step(&mut self, model: &mut impl Axes, value: f64, swept: &mut Swept) {
        /// A step still goes down where the curvature is up to twice what was assumed.
        const TOLERATED: f64 = 1.5;
        let axes: Vec<Axis> = self.places.iter().map(|&j| model.axis(j)).collect();
        let violation = violation(&axes, value);
        if violation == 0.0 {
            return;
        }
        loop {
            let parabola = |at: &Axis| Parabola {
                term: at.term,
                w: at.x,
                slope: at.slope,
                curvature: self.majorant * at.curvature,
            };
            let to = group_minimizer(&Vec::from_iter(axes.iter().map(parabola)));
            self.places
                .iter()
                .zip(&to)
                .for_each(|(&j, &to)| model.set(j, to));
            let (mut assumed, mut met, mut changed_piece) = (0.0, 0.0, false);
            for ((&j, at), &to) in self
                .places
                .iter()
                .zip(&axes)
                .zip(&to)
                .filter(|((_, at), to)| at.x != **to)
            {
                assumed += at.curvature * (to - at.x) * (to - at.x);
                met += (model.axis(j).slope - at.slope) * (to - at.x);
                changed_piece |= at.x == 0.0 || to == 0.0;
            }
            let most = self.places.len() as f64;
            if met > TOLERATED * self.majorant * assumed && self.majorant < most {
                self.majorant = (met / assumed).min(most);
                continue;
            }
            swept.violation = swept
                .violation
                .max(if assumed > 0.0 { violation } else { 0.0 });
            swept.gain += self.majorant * assumed;
            swept.changed_piece |= changed_piece;
            return;
        }
    }
}

/// Of a group's KKT conditions, relative to its weights. What rounding could explain is left out.
fn violation(axes: &[Axis], value: f64) -> f64 {
    let size = group_norm(axes.iter().map(|at| (at.term, at.x)));
    let own = |at: &Axis| {
        let slope = if size > 0.0 {
            at.term.at_norm(size)
        } else {
            at.term
        }
        .pseudo_gradient(at.x, at.slope)
        .abs();
        (slope - SLOPE_ROUNDING * (at.diagonal * value.abs()).sqrt()).max(0.0) / at.term.weight
    };
    (norm(axes.iter().map(own)) - f64::from(size == 0.0)).max(0.0)
}
