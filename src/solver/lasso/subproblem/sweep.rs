//! One sweep of cyclic coordinate descent (Friedman, Hastie and Tibshirani 2010), and its steps on groups (Tseng and Yun
//! 2009).

use crate::solver::penalty::{Parabola, PenaltyTerm, group_minimizer, group_norm, groups, norm};

/// The rounding in a slope, relative to the root of its curvature times the objective.
pub(super) const SLOPE_ROUNDING: f64 = 1e-14;

/// A group's step stands if it meets up to this many times the curvature that was assumed. It goes down until twice.
const TOLERATED_CURVATURE: f64 = 1.5;

/// A quadratic plus a penalty, as one coordinate sees it.
pub(crate) struct Axis {
    pub term: PenaltyTerm,
    pub x: f64,
    pub slope: f64,
    /// Along the move, in which an intercept may follow.
    pub curvature: f64,
    /// The Hessian's own entry.
    pub diagonal: f64,
}

/// A point on a quadratic, whose Hessian may be a matrix or be read from columns.
pub(crate) trait Axes {
    fn axis(&mut self, j: usize) -> Axis;

    fn set(&mut self, j: usize, to: f64);
}

/// What a sweep has found and done.
#[derive(Clone, Copy, Default)]
pub(crate) struct Swept {
    /// The largest violation of the KKT conditions, relative to `l1` or else to the slope's natural size.
    pub violation: f64,
    pub gain: f64,
    /// Whether a coordinate reached or left a kink or a bound.
    pub changed_piece: bool,
}

/// Minimises along each of some coordinates in turn, which are in no group. `value` is the objective.
#[inline]
pub(crate) fn sweep(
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
        let is_beyond_rounding =
            violation * violation > SLOPE_ROUNDING * SLOPE_ROUNDING * diagonal * value.abs();
        if !is_beyond_rounding {
            continue;
        }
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
    swept
}

/// The members of a group, which move together.
pub(super) struct Block {
    pub places: Vec<usize>,
    /// How many times the diagonal's curvature its moves have met. It is at most the number of members.
    majorant: f64,
}

/// What one try at a group's step has met.
#[derive(Default)]
struct BlockMove {
    /// `dᵀDd` for the diagonal `D`, and `dᵀHd`.
    diagonal_curvature: f64,
    true_curvature: f64,
    changed_piece: bool,
}

impl Block {
    pub fn all(terms: impl Iterator<Item = PenaltyTerm>) -> Vec<Self> {
        let block = |places| Self {
            places,
            majorant: 1.0,
        };
        groups(terms).into_iter().map(block).collect()
    }

    fn axes(&self, model: &mut impl Axes) -> Vec<Axis> {
        self.places.iter().map(|&j| model.axis(j)).collect()
    }

    /// Of the KKT conditions, relative to the group's weights.
    pub fn violation(&self, model: &mut impl Axes, value: f64) -> f64 {
        group_violation(&self.axes(model), value)
    }

    /// Takes a proximal step in the metric of the diagonal, and adds what it did to `swept`.
    pub fn step(&mut self, model: &mut impl Axes, value: f64, swept: &mut Swept) {
        let start = self.axes(model);
        let violation = group_violation(&start, value);
        if violation == 0.0 {
            return;
        }
        let most = self.places.len() as f64;
        let mut moved = self.try_step(model, &start);
        while moved.true_curvature > TOLERATED_CURVATURE * self.majorant * moved.diagonal_curvature
            && self.majorant < most
        {
            self.majorant = (moved.true_curvature / moved.diagonal_curvature).min(most);
            moved = self.try_step(model, &start);
        }
        if moved.diagonal_curvature > 0.0 {
            swept.violation = swept.violation.max(violation);
        }
        swept.gain += self.majorant * moved.diagonal_curvature;
        swept.changed_piece |= moved.changed_piece;
    }

    /// Moves the members to the minimum of the majorant at their `start`.
    fn try_step(&self, model: &mut impl Axes, start: &[Axis]) -> BlockMove {
        let parabola = |at: &Axis| Parabola {
            term: at.term,
            w: at.x,
            slope: at.slope,
            curvature: self.majorant * at.curvature,
        };
        let ends = group_minimizer(&Vec::from_iter(start.iter().map(parabola)));
        for (&j, &to) in self.places.iter().zip(&ends) {
            model.set(j, to);
        }
        let mut moved = BlockMove::default();
        for ((&j, from), &to) in self.places.iter().zip(start).zip(&ends) {
            if to != from.x {
                let change = to - from.x;
                moved.diagonal_curvature += from.curvature * change * change;
                moved.true_curvature += (model.axis(j).slope - from.slope) * change;
                moved.changed_piece |= from.x == 0.0 || to == 0.0;
            }
        }
        moved
    }
}

/// Of a group's KKT conditions, relative to its weights. What rounding could explain is left out.
pub(crate) fn group_violation(axes: &[Axis], value: f64) -> f64 {
    let size = group_norm(axes.iter().map(|at| (at.term, at.x)));
    let of_member = |at: &Axis| {
        let slope = at.term.at_norm(size).pseudo_gradient(at.x, at.slope).abs();
        let rounding = SLOPE_ROUNDING * (at.diagonal * value.abs()).sqrt();
        (slope - rounding).max(0.0) / at.term.weight
    };
    // At zero, the norm holds any slopes within its unit ball.
    let held = if size == 0.0 { 1.0 } else { 0.0 };
    (norm(axes.iter().map(of_member)) - held).max(0.0)
}
