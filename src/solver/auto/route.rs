//! Which method serves which shape. The choice reads no data, and only steers speed.
//!
//! Every route ends on a duality gap: that of `certify/smooth.rs`, or with an L1 penalty or bounds, of
//! `certify/duality.rs`. Only more unpenalised unknowns than a Hessian can hold leave none, and end as `Unproved`.

use super::plan::{Form, Plan};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Layout, Shape};

/// A user's Hessian may take two gradients for each unknown. Beyond this many, L-BFGS needs fewer in all.
const OWN_NEWTON_UNKNOWNS: usize = 50;

/// The rows' inner products repay this price in passes, which is what an easy fit takes without them. They also repay as
/// many passes as a path has taken so far.
const ROW_SPACE_PASSES: f64 = 30.0;

/// With fewer features to a row, a pass in the rows' space saves too little.
const ROW_SPACE_FEATURES_TO_A_ROW: usize = 2;

/// With fewer, the diagonal is as good as the Kronecker form, and far cheaper.
const KRONECKER_ROWS_TO_A_COLUMN: usize = 2;

/// A fit whose Hessian needs a smaller share of the rows takes so few passes that a shared start would only add to them.
const SHARE_OF_A_QUICK_FIT: f64 = 0.1;

/// So would it if a pass takes less than this, in nanoseconds.
const SHARED_PASS: f64 = 1e5;

/// A working set of so few unknowns would hold them all.
const FEW_UNKNOWNS: usize = 16;

/// A lasso on tall data keeps most of its columns. It gets the whole Hessian within these three limits, past which the
/// active-set solver or the matrix takes longer than copying columns.
const TALL_LASSO_UNKNOWNS: usize = 512;
const TALL_LASSO_ROWS_TO_AN_UNKNOWN: usize = 8;
const TALL_LASSO_PASSES: f64 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Route {
    /// A user's own smooth objective, or a joint loss, with few unknowns.
    Newton,
    /// A user's own, with many.
    Lbfgs,
    /// A smooth fit for which some stand-in for the Hessian repays its cost.
    PreconditionedLbfgs(Plan),
    /// A ridge on dense rows that are far fewer than the features.
    RowSpace,
    /// Any other smooth fit.
    NewtonCg,
    /// An L1 penalty or bounds, with few unknowns.
    ProximalNewton,
    /// The same, with many.
    WorkingSet,
}

impl Route {
    /// A user's own objective has no shape. Earlier fits of the same rows have `spent` some passes.
    pub fn choose(shape: Option<Shape>, penalty: &Penalty, spent: f64) -> Self {
        if !penalty.is_smooth() {
            return Self::proximal(shape);
        }
        let Some(shape) = shape else {
            return if penalty.layout.unknowns() <= OWN_NEWTON_UNKNOWNS {
                Self::Newton
            } else {
                Self::Lbfgs
            };
        };
        if shape.joint {
            return if shape.affords_hessian() {
                Self::Newton
            } else {
                Self::NewtonCg
            };
        }
        if Self::repays_row_space(shape, penalty, spent) {
            return Self::RowSpace;
        }
        Self::on_all_columns(shape, penalty)
    }

    fn repays_row_space(shape: Shape, penalty: &Penalty, spent: f64) -> bool {
        if !shape.in_memory || shape.sparse || shape.has_quick_newton() {
            return false;
        }
        // The inner products and the matrices of a fit on them take as much as one matrix of half as many rows again.
        let fits = shape.budget.holds_matrix(shape.rows * 3 / 2);
        let width = shape.rows + penalty.features_without_ridge();
        let is_narrower = ROW_SPACE_FEATURES_TO_A_ROW * width <= shape.layout.features;
        let is_cheap = shape.row_space_cost() <= ROW_SPACE_PASSES.max(spent) * shape.pass_cost();
        fits && is_narrower && is_cheap
    }

    /// Among the smooth routes that work on the data itself.
    pub fn on_all_columns(shape: Shape, penalty: &Penalty) -> Self {
        let diagonal_serves = shape.in_memory && penalty.l2 > 0.0;
        let is_weak = |plan: Plan| plan.form == Form::Kronecker && !Self::suits_kronecker(shape);
        match Plan::choose(shape) {
            Some(plan) if !(diagonal_serves && is_weak(plan)) => Self::PreconditionedLbfgs(plan),
            _ if diagonal_serves => Self::PreconditionedLbfgs(Plan::JACOBI),
            _ => Self::NewtonCg,
        }
    }

    /// For a problem on each output, if their passes are quicker together.
    pub fn for_separate_problems(shape: Shape, penalty: &Penalty) -> Option<Plan> {
        let layout = Layout {
            outputs: 1,
            ..shape.layout
        };
        let alone = Shape { layout, ..shape };
        let own_penalty = Penalty {
            layout,
            ..penalty.clone()
        };
        let Self::PreconditionedLbfgs(own_plan) = Self::choose(Some(alone), &own_penalty, 0.0)
        else {
            return None;
        };
        let is_quick_alone =
            own_plan.share <= SHARE_OF_A_QUICK_FIT || alone.pass_cost() <= SHARED_PASS;
        if is_quick_alone || penalty.features_without_ridge() > 0 {
            return None;
        }
        if Self::suits_kronecker(shape)
            && let Some(kronecker) = Plan::of_form(shape, Form::Kronecker)
        {
            return Some(kronecker);
        }
        Some(Plan::JACOBI)
    }

    /// One matrix for all classes says little of sparse columns, or of rows that are too few to determine it.
    fn suits_kronecker(shape: Shape) -> bool {
        !shape.sparse && shape.rows >= KRONECKER_ROWS_TO_A_COLUMN * shape.layout.features
    }

    /// Among the routes that handle kinks and bounds.
    pub fn proximal(shape: Option<Shape>) -> Self {
        let Some(shape) = shape.filter(|shape| !shape.joint) else {
            return Self::ProximalNewton;
        };
        let unknowns = shape.layout.unknowns();
        let tall = unknowns <= TALL_LASSO_UNKNOWNS
            && shape.rows >= TALL_LASSO_ROWS_TO_AN_UNKNOWN * unknowns
            && shape.newton_cost() <= TALL_LASSO_PASSES * shape.pass_cost();
        // A working set keeps several numbers for each score, and may copy columns.
        let is_past_default = shape.working_set_bytes(0) > shape.budget.for_method()
            && shape.budget.holds_matrix(unknowns);
        let is_past_limit = !shape
            .budget
            .permits(shape.working_set_bytes(shape.layout.features))
            && shape.budget.permits_matrix(unknowns);
        if unknowns <= FEW_UNKNOWNS
            || tall
            || (shape.in_memory && (is_past_default || is_past_limit))
        {
            Self::ProximalNewton
        } else {
            Self::WorkingSet
        }
    }
}
