//! What the preconditioner of L-BFGS is built from.

use crate::kernel::{Precision, can_reserve};
use crate::outcomes::{Method, Result, ensure};
use crate::solver::risk::{MemoryBudget, Shape};
use crate::solver::step::Kronecker;

/// A Newton step that takes less than this, in nanoseconds, is too quick to be worth sampling or `f32`.
const WORTH_SAMPLING: f64 = 3e5;

/// The sample's Hessian should cost about this many passes.
const SAMPLE_PASSES: f64 = 0.6;

/// The fewest sampled rows to an unknown that make a useful Hessian, and the most that still save a pass.
const FEWEST_ROWS_TO_AN_UNKNOWN: f64 = 8.0;
const MOST_ROWS_TO_AN_UNKNOWN: f64 = 400.0;

/// Fewer rows would save no time, and would miss rare classes and columns.
const FEWEST_ROWS: f64 = 1000.0;

/// A larger share saves less than drawing it costs.
const LARGEST_SHARE: f64 = 0.6;

/// Newton-CG needs about this many passes on ordinary data, so a dearer preconditioner cannot repay itself.
const PASSES_WITHOUT_PRECONDITIONER: f64 = 40.0;

/// A preconditioner that takes less than this, in nanoseconds, is worth having on any data.
const QUICK_PRECONDITIONER: f64 = 2e6;

/// A softmax gets its whole Hessian up to this price in passes. The Kronecker form takes about this many more.
const PASSES_SAVED_BY_HESSIAN: f64 = 5.0;

/// The vectors over the unknowns that a fit still takes once it holds its point and its gradient.
const VECTORS_TO_COME: usize = 8;

/// What stands in for the Hessian.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Hessian,
    /// One matrix for all the classes of a softmax, and a small block for each.
    Kronecker,
    /// The diagonal, and a block of the frequent columns.
    Jacobi,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Plan {
    pub form: Form,
    /// The share of the rows. At 1, there is no sample.
    pub share: f64,
    pub precision: Precision,
}

/// What makes a plan quicker, as far as there is room for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extras {
    /// Whether the scores are kept, for exact steps.
    pub ray: bool,
    /// Whether the steps are taken on a rounded copy of the rows.
    pub copy: bool,
    pub pairs: usize,
}

impl Plan {
    pub const JACOBI: Self = Self {
        form: Form::Jacobi,
        share: 1.0,
        precision: Precision::Full,
    };

    /// `None` if no matrix would repay its cost.
    pub fn choose(shape: Shape) -> Option<Self> {
        let whole = Self::of_form(shape, Form::Hessian);
        // Streamed rows make each pass dear.
        let is_cheap = |plan: Self| {
            plan.passes(shape) <= PASSES_SAVED_BY_HESSIAN
                || shape.newton_cost() <= WORTH_SAMPLING
                || shape.is_streamed()
        };
        if !shape.layout.is_multinomial() || whole.is_some_and(is_cheap) {
            return whole;
        }
        Self::of_form(shape, Form::Kronecker)
    }

    pub fn of_form(shape: Shape, form: Form) -> Option<Self> {
        let mut plan = Self {
            form,
            share: 1.0,
            precision: Precision::Full,
        };
        if shape.newton_cost() > WORTH_SAMPLING {
            plan.precision = Precision::Fast;
            plan.resize(plan.sampled_rows(shape) / shape.rows as f64);
        }
        let passes = plan.passes(shape);
        let repays = passes <= PASSES_WITHOUT_PRECONDITIONER
            || passes * shape.pass_cost() <= QUICK_PRECONDITIONER;
        if !repays || !shape.budget.holds_matrix(plan.size(shape)) {
            return None;
        }
        Some(plan)
    }

    /// As many rows as cost part of a pass, within the range in which they are of use.
    fn sampled_rows(self, shape: Shape) -> f64 {
        let size = self.size(shape) as f64;
        let affordable = SAMPLE_PASSES * shape.pass_cost() / self.row_cost(shape);
        let for_matrix = affordable.clamp(
            FEWEST_ROWS_TO_AN_UNKNOWN * size,
            MOST_ROWS_TO_AN_UNKNOWN * size,
        );
        let unknowns_of_blocks = match self.form {
            Form::Kronecker => Kronecker::directions(shape) * shape.layout.outputs,
            Form::Hessian | Form::Jacobi => 0,
        };
        let for_blocks = FEWEST_ROWS_TO_AN_UNKNOWN * unknowns_of_blocks as f64;
        for_matrix.max(FEWEST_ROWS).max(for_blocks)
    }

    pub fn method(self) -> Method {
        match self.form {
            Form::Hessian => Method::SubsampledLbfgs,
            Form::Kronecker => Method::KroneckerLbfgs,
            Form::Jacobi => Method::JacobiLbfgs,
        }
    }

    pub fn resize(&mut self, share: f64) {
        self.share = if share > LARGEST_SHARE { 1.0 } else { share };
    }

    /// The rows and columns of the matrix.
    fn size(self, shape: Shape) -> usize {
        if self.form == Form::Kronecker {
            shape.layout.columns()
        } else {
            shape.layout.unknowns()
        }
    }

    /// The time for one row's part of that.
    fn row_cost(self, shape: Shape) -> f64 {
        let outputs = if self.form == Form::Kronecker {
            1
        } else {
            shape.layout.outputs
        };
        shape.hessian_row_cost(outputs, self.precision)
    }

    /// Shares out the budget, first to what saves the most time. A rounded copy would take some `copy_bytes`.
    ///
    /// The choice depends on the shape alone. It fails if the system then refuses the memory.
    pub fn extras(self, shape: Shape, copy_bytes: usize) -> Result<Extras> {
        let unknowns = shape.layout.unknowns();
        let budget = shape
            .budget
            .for_method()
            .saturating_sub(self.matrix_bytes(shape));
        let mut taken = 0;
        let mut grant = |bytes: usize| {
            let fits = bytes <= budget - taken;
            if fits {
                taken += bytes;
            }
            fits
        };
        let scores = shape.score_bytes().saturating_mul(2);
        // A matrix makes the full step nearly the best. A diagonal does not, and there an exact step costs only more losses.
        let ray = self.form == Form::Jacobi && shape.is_loss_cheap() && grant(scores);
        let copy = copy_bytes > 0 && self.repays_copy(shape) && grant(copy_bytes);
        let pair_bytes = unknowns.saturating_mul(2 * size_of::<f64>());
        // The first pair is among the vectors that every fit has.
        let mut pairs = 1;
        while pairs < Self::pairs(shape) && grant(pair_bytes) {
            pairs += 1;
        }
        // One worker of a cluster must not fail by itself, so only a fit in memory asks the system.
        let to_come = unknowns.saturating_mul(VECTORS_TO_COME * size_of::<f64>());
        let needed = to_come.saturating_add(taken);
        ensure!(
            taken == 0 || shape.is_streamed() || can_reserve(needed),
            TooLarge,
            "the fit needs {:.1} GB more, which the system refuses: set a lower `memory_limit`, and it does without the copies that only make it quicker",
            needed as f64 * 1e-9
        );
        Ok(Extras { ray, copy, pairs })
    }

    /// The memory of the preconditioner's own matrices.
    fn matrix_bytes(self, shape: Shape) -> usize {
        match self.form {
            Form::Hessian => MemoryBudget::matrix(self.size(shape)),
            Form::Kronecker => {
                MemoryBudget::matrix(self.size(shape))
                    + shape.layout.outputs * MemoryBudget::matrix(Kronecker::directions(shape))
            }
            Form::Jacobi => 0,
        }
    }

    /// Whether the fit will take so many passes that a copy of the rows in fewer bytes repays itself.
    fn repays_copy(self, shape: Shape) -> bool {
        /// A Hessian that costs more than this many passes has so few rows to an unknown that a fit takes twenty.
        const DEAR_HESSIAN: f64 = 3.0;
        let many_passes =
            self.form != Form::Hessian || (!shape.sparse && self.passes(shape) > DEAR_HESSIAN);
        many_passes && shape.pass_cost() > WORTH_SAMPLING
    }

    /// The secant pairs to keep: as many as cost half a pass, within the range in which they save steps.
    fn pairs(shape: Shape) -> usize {
        /// The time for each unknown of one pair in the two loops.
        const PAIR: f64 = 1.0;
        const FEWEST: usize = 4;
        const MOST: usize = 30;
        let affordable = 0.5 * shape.pass_cost() / (PAIR * shape.layout.unknowns() as f64);
        (affordable as usize).clamp(FEWEST, MOST)
    }

    /// The price of a new preconditioner.
    pub fn passes(self, shape: Shape) -> f64 {
        let forming = self.share * shape.rows as f64 * self.row_cost(shape);
        (forming + Shape::factor_cost(self.size(shape))) / shape.pass_cost()
    }
}
