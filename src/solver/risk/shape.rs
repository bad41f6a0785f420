//! The size of a risk, and what each operation on it costs.
//!
//! Costs are rough times in nanoseconds on one core. They only steer the choice of method, and are the same on every machine.

use super::budget::MemoryBudget;
use super::layout::Layout;
use crate::kernel::{Precision, fills_tiles};

/// The time for each entry of a dense Gram matrix and each row, in `f32`.
const GRAM_ENTRY: f64 = 0.016;

/// The time for each row and column of a Hessian that is made of products, as a joint loss's may be.
const JOINT_PRODUCT: f64 = 2.0;

/// A fit without a matrix takes about this many passes, so one Newton step that costs no more is worth trying.
const PASSES_OF_A_FIT: f64 = 100.0;

/// Nobody waits for this long, however many passes it would buy.
const MOMENT: f64 = 2e7;

/// The bytes of an entry in a copy of some columns, while that is made.
pub(crate) const COPIED_ENTRY: usize = 16;

/// All that the cost of a method depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub layout: Layout,
    pub rows: usize,
    /// The mean number of stored entries in a row.
    pub row_length: usize,
    pub sparse: bool,
    /// Whether the rows are one shard, of which a method may copy or draw some.
    pub in_memory: bool,
    /// Whether the loss ties them together.
    pub joint: bool,
    pub budget: MemoryBudget,
}

impl Shape {
    /// Whether each pass has to load the rows, or to wait for other workers.
    pub fn is_streamed(self) -> bool {
        !self.in_memory && !self.joint
    }

    /// The bytes of one number for each score.
    pub fn score_bytes(self) -> usize {
        (self.rows * self.layout.outputs).saturating_mul(size_of::<f64>())
    }

    /// The bytes of a copy of some entries of each row, while it is made.
    pub fn copy_bytes(self, row_length: usize) -> usize {
        self.rows
            .saturating_mul(row_length.min(self.row_length))
            .saturating_mul(COPIED_ENTRY)
    }

    /// The most bytes that a lasso takes for a set of some columns.
    pub fn working_set_bytes(self, columns: usize) -> usize {
        /// The numbers that it keeps for each score.
        const FOR_A_SCORE: usize = 10;
        self.copy_bytes(columns)
            .saturating_add(self.score_bytes().saturating_mul(FOR_A_SCORE))
    }

    /// The time for a value and a gradient: two products with each entry, and the loss of each score.
    pub fn pass_cost(self) -> f64 {
        let entries = self.row_length as f64;
        let outputs = self.layout.outputs as f64;
        let entry = if self.sparse {
            1.0 + 0.25 * outputs
        } else {
            0.3 + 0.1 * outputs
        };
        self.rows as f64 * (entries * entry + 4.0 * outputs)
    }

    /// Whether the products take most of a pass. With many classes on short rows, the loss does.
    pub fn is_loss_cheap(self) -> bool {
        2.0 * Self {
            row_length: 0,
            ..self
        }
        .pass_cost()
            < self.pass_cost()
    }

    /// The time for one row's part of a Hessian with `outputs` scores to a row.
    pub fn hessian_row_cost(self, outputs: usize, precision: Precision) -> f64 {
        if self.sparse && fills_tiles(self.row_length, self.layout.features) {
            return Self {
                row_length: self.layout.features,
                sparse: false,
                ..self
            }
            .hessian_row_cost(outputs, Precision::Full);
        }
        let length = ((self.row_length + 1) * outputs) as f64;
        let product = match precision {
            _ if self.sparse => 0.4 / (outputs as f64).sqrt().min(2.0),
            Precision::Fast => GRAM_ENTRY,
            Precision::Full => 2.0 * GRAM_ENTRY,
        };
        length * (length * product + 1.0)
    }

    /// The time for a Cholesky factorisation.
    pub fn factor_cost(size: usize) -> f64 {
        (size as f64).powi(2) * (0.014 * size as f64 + 4.0)
    }

    /// The time to form and factorise the exact Hessian.
    pub fn newton_cost(self) -> f64 {
        let hessian =
            self.rows as f64 * self.hessian_row_cost(self.layout.outputs, Precision::Full);
        let products = if self.joint {
            JOINT_PRODUCT * self.rows as f64 * self.layout.unknowns() as f64
        } else {
            0.0
        };
        hessian + products + Self::factor_cost(self.layout.unknowns())
    }

    /// The same for some of the unknowns, which have `row_length` entries in a row.
    pub fn newton_cost_on(self, members: usize, row_length: usize) -> f64 {
        Self {
            layout: Layout::plain(members),
            row_length,
            ..self
        }
        .newton_cost()
    }

    /// Whether an exact Newton step takes so little time that it may as well end any fit.
    pub fn has_quick_newton(self) -> bool {
        /// A millisecond.
        const QUICK: f64 = 1e6;
        self.newton_cost() <= QUICK && self.budget.holds_matrix(self.layout.unknowns())
    }

    /// The time to form and factorise the inner products of dense rows.
    pub fn row_space_cost(self) -> f64 {
        let column = Self {
            row_length: self.rows,
            ..self
        }
        .hessian_row_cost(1, Precision::Full);
        self.layout.features as f64 * column + Self::factor_cost(self.rows)
    }

    /// Whether an exact Newton step is to be preferred to one by conjugate gradients.
    pub fn affords_hessian(self) -> bool {
        let budget = (PASSES_OF_A_FIT * self.pass_cost()).max(MOMENT);
        self.budget.holds_matrix(self.layout.unknowns()) && self.newton_cost() <= budget
    }
}
