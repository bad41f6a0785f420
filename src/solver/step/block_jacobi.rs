//! The block Jacobi preconditioner: the Hessian's diagonal, with an optional block for the columns that it serves badly.
//!
//! Those are stiff columns, which may be nearly equal, and frequent ones: the levels of a one-hot field add up to the
//! intercept, and common words go together.

use nalgebra::DVector;

use super::column_block::ColumnBlock;
use super::composite::{Composite, Point};
use super::exact_block::ExactBlock;
use super::frequent_columns::FrequentColumns;
use super::jacobi::Jacobi;
use super::output_blocks::OutputBlocks;
use super::preconditioner::Preconditioner;
use super::stiff::stiff_columns;
use crate::kernel::Cholesky;
use crate::outcomes::Result;
use crate::solver::risk::Shard;

pub(crate) struct BlockJacobi<'a> {
    /// The features that a proof has to solve exactly, in rising order.
    pub stiff: Vec<usize>,
    jacobi: Jacobi,
    block: Option<Block<'a>>,
}

/// The inverse of the Hessian on some features and the intercept.
enum Block<'a> {
    /// From all rows, and across a softmax's classes. It bears columns that are nearly equal.
    Exact(Box<ExactBlock<'a>>),
    /// From a sample, and for each output by itself. It can hold many more columns for its price.
    ByOutput(OutputBlocks),
}

impl<'a> BlockJacobi<'a> {
    fn without_block(function: &Composite<'_>, w: &DVector<f64>) -> Result<Self> {
        let jacobi = Jacobi::new(function, w)?;
        let stiff = match function.shape() {
            Some(shape) => stiff_columns(&jacobi.curvatures, &function.penalty, shape.budget),
            None => Vec::new(),
        };
        Ok(Self {
            stiff,
            jacobi,
            block: None,
        })
    }

    /// For Newton-CG: any stiff columns are solved exactly.
    pub fn with_stiff_block(function: &Composite<'a>, here: &mut Point) -> Result<Self> {
        let mut built = Self::without_block(function, &here.w)?;
        if let Some(risk) = function.risk()
            && !built.stiff.is_empty()
        {
            function.use_full_precision(here)?;
            built.jacobi.set_aside(&built.stiff);
            let layout = function.penalty.layout;
            let mut columns = built.stiff.clone();
            columns.extend(layout.features..layout.columns());
            let block = ColumnBlock::new(risk, &function.penalty, &here.w, columns);
            let exact = ExactBlock::examined(block, here.value)?;
            built.block = Some(Block::Exact(Box::new(exact)));
        }
        Ok(built)
    }

    /// For L-BFGS: the block holds as many frequent columns as some `passes` pay for. `None` if it overflows.
    pub fn with_frequent_block(
        function: &Composite<'_>,
        shard: &Shard<'_>,
        w: &DVector<f64>,
        passes: f64,
    ) -> Result<Option<Self>> {
        let penalty = &function.penalty;
        let mut built = Self::without_block(function, w)?;
        let curvatures = std::mem::take(&mut built.jacobi.curvatures);
        let frequent = FrequentColumns::choose(shard, penalty, &curvatures, passes);
        drop(curvatures);

        let mut features = frequent.features;
        // Two stiff columns may be nearly the same, as the start and the end of an event are.
        if built.stiff.len() > 1 {
            features.extend(&built.stiff);
        }
        features.sort_unstable();
        features.dedup();
        if features.is_empty() {
            return Ok(Some(built));
        }
        built.jacobi.set_aside(&features);
        let row_length = frequent.row_length + built.stiff.len();
        let blend = built.jacobi.blend;
        let Some(blocks) = OutputBlocks::new(shard, penalty, w, features, row_length, blend)?
        else {
            return Ok(None);
        };
        built.block = Some(Block::ByOutput(blocks));
        Ok(Some(built))
    }

    pub fn has_block(&self) -> bool {
        self.block.is_some()
    }

    /// The factors whose weak pivots are left to the caller. An exact block has dealt with its own.
    pub fn factors(&self) -> &[Cholesky] {
        match &self.block {
            Some(Block::ByOutput(blocks)) => &blocks.factors,
            Some(Block::Exact(_)) | None => &[],
        }
    }
}

impl Preconditioner for BlockJacobi<'_> {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        match &self.block {
            None => self.jacobi.solve(v),
            Some(Block::Exact(exact)) => {
                let own = exact.solve(&v);
                self.jacobi
                    .solve_around(v, |rest| exact.block.place(&own, rest))
            }
            Some(Block::ByOutput(blocks)) => {
                let own = blocks.solve(&v);
                self.jacobi.solve_around(v, |rest| blocks.place(&own, rest))
            }
        }
    }
}
