//! What the preconditioner of subsampled L-BFGS is built from.

use crate::base::limits;
use crate::kernel::Precision;
use crate::risk::Shape;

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Plan {
    /// Whether one matrix serves all the classes of a softmax.
    pub kronecker: bool,
    /// The share of the rows. At 1, there is no sample.
    pub share: f64,
    pub precision: Precision,
}

impl Plan {
    /// `None` if no matrix would repay its cost.
    pub fn choose(shape: Shape) -> Option<Self> {
        Self::of_kind(shape, false).or_else(|| Self::of_kind(shape, true).filter(|_| shape.layout.is_multinomial()))
    }

    fn of_kind(shape: Shape, kronecker: bool) -> Option<Self> {
        let mut plan = Self { kronecker, share: 1.0, precision: Precision::Full };
        if shape.newton_cost() > WORTH_SAMPLING {
            plan.precision = Precision::Fast;
            let [fewest, most] = ROWS_TO_AN_UNKNOWN.map(|rows| rows * plan.size(shape) as f64);
            let affordable = SAMPLE_PASSES * shape.pass_cost() / plan.row_cost(shape);
            plan.resize(affordable.clamp(fewest, most).max(FEWEST_ROWS) / shape.rows as f64);
        }
        let passes = plan.passes(shape);
        let repays = passes <= PASSES_WITHOUT_PRECONDITIONER || passes * shape.pass_cost() <= QUICK_PRECONDITIONER;
        (plan.size(shape) <= limits::HESSIAN && repays).then_some(plan)
    }

    pub fn resize(&mut self, share: f64) {
        self.share = if share > LARGEST_SHARE { 1.0 } else { share };
    }

    fn size(self, shape: Shape) -> usize {
        if self.kronecker { shape.layout.columns() } else { shape.layout.unknowns() }
    }

    fn row_cost(self, shape: Shape) -> f64 {
        /// The Kronecker form's strong directions add this much.
        const KRONECKER: f64 = 1.4;
        match self.kronecker {
            true => KRONECKER * shape.hessian_row_cost(1, self.precision),
            false => shape.hessian_row_cost(shape.layout.outputs, self.precision),
        }
    }

    /// The price of a new preconditioner.
    pub fn passes(self, shape: Shape) -> f64 {
        (self.share * shape.rows as f64 * self.row_cost(shape) + Shape::factor_cost(self.size(shape)))
            / shape.pass_cost()
    }
}
