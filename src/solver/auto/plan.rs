//! What the preconditioner of L-BFGS is built from.

use crate::kernel::{Precision, has_memory};
use crate::outcomes::Method;
use crate::solver::risk::{Layout, MemoryBudget, Shape};
use crate::solver::step::Kronecker;

/// A Newton step that takes less than this, in nanoseconds, is too quick to be worth sampling or `f32`.
const WORTH_SAMPLING: f64 = 3e5;

/// The sample's Hessian should cost about this many passes.
const SAMPLE_PASSES: f64 = 0.6;

/// The fewest sampled rows to an unknown that make a useful Hessian, and the most that still save a pass.
const ROWS_TO_AN_UNKNOWN: [f64; 2] = [8.0, 400.0];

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
    /// Whether the exact steps are taken on a copy by columns.
    pub columns: bool,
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
                || !shape.in_memory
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
            let [fewest, most] = ROWS_TO_AN_UNKNOWN.map(|rows| rows * plan.size(shape) as f64);
            let affordable = SAMPLE_PASSES * shape.pass_cost() / plan.row_cost(shape);
            let blocks = if form == Form::Kronecker {
                Kronecker::directions(shape) * shape.layout.outputs
            } else {
                0
            };
            plan.resize(
                affordable
                    .clamp(fewest, most)
                    .max(FEWEST_ROWS)
                    .max(ROWS_TO_AN_UNKNOWN[0] * blocks as f64)
                    / shape.rows as f64,
            );
        }
        let passes = plan.passes(shape);
        let repays = passes <= PASSES_WITHOUT_PRECONDITIONER
            || passes * shape.pass_cost() <= QUICK_PRECONDITIONER;
        (shape.budget.holds_matrix(plan.size(shape)) && repays).then_some(plan)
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

    fn size(self, shape: Shape) -> usize {
        if self.form == Form::Kronecker {
            shape.layout.columns()
        } else {
            shape.layout.unknowns()
        }
    }

    fn row_cost(self, shape: Shape) -> f64 {
        shape.hessian_row_cost(
            if self.form == Form::Kronecker {
                1
            } else {
                shape.layout.outputs
            },
            self.precision,
        )
    }

    /// Shares out the memory, first to what saves the most time. A rounded copy would take some `copy_bytes`.
    pub fn extras(self, shape: Shape, copy_bytes: usize) -> Extras {
        let (unknowns, budget) = (shape.layout.unknowns(), shape.budget.for_method());
        let matrices = match self.form {
            Form::Hessian => MemoryBudget::matrix(unknowns),
            Form::Kronecker => {
                MemoryBudget::matrix(self.size(shape))
                    + shape.layout.outputs * MemoryBudget::matrix(Kronecker::directions(shape))
            }
            Form::Jacobi => 0,
        };
        let (mut taken, pair) = (matrices, unknowns.saturating_mul(2 * size_of::<f64>()));
        let mut grant = |bytes: usize| {
            // The workers of a cluster all have to choose alike, so only a fit in memory asks the system.
            let fits = bytes <= budget.saturating_sub(taken)
                && (!shape.in_memory
                    || has_memory(MemoryBudget::vectors(unknowns).saturating_add(taken + bytes)));
            taken += if fits { bytes } else { 0 };
            fits
        };
        let scores = shape.score_bytes().saturating_mul(2);
        // A matrix makes the full step nearly the best. A diagonal does not, and there an exact step costs no more.
        let ray = self.form == Form::Jacobi && grant(scores);
        let by_columns = shape.copy_bytes(shape.row_length).saturating_add(scores);
        let columns = ray && Self::repays_columns(shape) && grant(by_columns);
        let copy = !columns && copy_bytes > 0 && self.repays_copy(shape) && grant(copy_bytes);
        Extras {
            ray,
            copy,
            columns,
            pairs: 1 + (1..Self::pairs(shape)).take_while(|_| grant(pair)).count(),
        }
    }

    /// Whether sparse rows have coefficients that outgrow a core's cache, and far fewer scores.
    fn repays_columns(shape: Shape) -> bool {
        /// With fewer, short columns cost more than the cache saves.
        const OUTPUTS: usize = 5;
        const CACHED_UNKNOWNS: usize = 1 << 17;
        let Layout {
            features, outputs, ..
        } = shape.layout;
        shape.sparse
            && outputs >= OUTPUTS
            && features * outputs > CACHED_UNKNOWNS
            && features >= 2 * shape.rows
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
        const RANGE: [usize; 2] = [4, 30];
        ((0.5 * shape.pass_cost() / (PAIR * shape.layout.unknowns() as f64)) as usize)
            .clamp(RANGE[0], RANGE[1])
    }

    /// The price of a new preconditioner.
    pub fn passes(self, shape: Shape) -> f64 {
        (self.share * shape.rows as f64 * self.row_cost(shape)
            + Shape::factor_cost(self.size(shape)))
            / shape.pass_cost()
    }
}
