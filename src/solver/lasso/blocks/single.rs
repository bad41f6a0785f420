//! The step of a member that is in no group.

use super::model::RowModel;
use crate::solver::lasso::subproblem::{Axes, Axis, floored};
use crate::solver::penalty::Penalty;

/// A member at zero is passed over while its slope is below this share of what would move it.
pub(super) const AWAKE_RATIO: f64 = 0.9;

/// A member that is in no group.
#[derive(Clone, Copy)]
pub(super) struct Single {
    pub unknown: usize,
    pub column: usize,
    pub output: usize,
    /// Its curvature when that was last measured, over the model's total then. It is 0 until it has moved.
    pub curvature_share: f64,
    pub is_awake: bool,
}

/// The members that move one by one.
pub(super) struct SingleAxes<'s> {
    pub model: &'s mut RowModel,
    pub singles: &'s mut [Single],
    pub penalty: &'s Penalty,
    /// Whether a softmax's curvatures are to be measured anew, as its moves do not show them.
    pub is_stale: bool,
}

impl Axes for SingleAxes<'_> {
    #[inline]
    fn axis(&mut self, place: usize) -> Axis {
        let Self { model, singles, .. } = self;
        let single = &mut singles[place];
        let layout = model.layout;
        let term = self.penalty.column(single.column);
        let x = model.w[single.unknown];
        let slope = model.slope(single.column, single.output);
        single.is_awake = x != 0.0 || slope.abs() >= AWAKE_RATIO * term.l1;
        let is_unknown = single.curvature_share == 0.0 || (self.is_stale && layout.outputs > 1);
        if is_unknown && (x != 0.0 || slope.abs() > term.l1) {
            single.curvature_share =
                model.curvatures(single.column, &[single.column], single.output)[0]
                    / model.total_curvature;
        }
        let curvature = floored(single.curvature_share * model.total_curvature, slope, 1.0);
        Axis {
            term,
            x,
            slope,
            curvature,
            diagonal: curvature,
        }
    }

    #[inline]
    fn set(&mut self, place: usize, to: f64) {
        let single = &mut self.singles[place];
        if let Some(curvature) = self.model.set(single.column, single.output, to) {
            single.curvature_share = curvature / self.model.total_curvature;
        }
    }
}
