//! The preconditioner for mixed data: the exact block of the stiff columns, and the diagonal for the rest.

use nalgebra::DVector;

use super::column_block::ColumnBlock;
use super::composite::{Composite, Point};
use super::exact_block::ExactBlock;
use super::jacobi::Jacobi;
use super::preconditioner::Preconditioner;
use super::stiff::stiff_columns;
use crate::outcomes::Result;

pub(crate) struct BlockJacobi<'a> {
    /// In rising order.
    pub stiff: Vec<usize>,
    /// Of those and the intercept. `None` if no column is stiff.
    pub exact: Option<ExactBlock<'a>>,
    jacobi: Jacobi,
}

impl<'a> BlockJacobi<'a> {
    pub fn new(function: &Composite<'a>, here: &mut Point) -> Result<Self> {
        let (mut jacobi, penalty) = (Jacobi::new(function, &here.w)?, &function.penalty);
        let stiff = function.shape().map_or_else(Vec::new, |shape| {
            stiff_columns(&jacobi.curvatures, penalty, shape.budget)
        });
        let Some(risk) = function.risk().filter(|_| !stiff.is_empty()) else {
            return Ok(Self {
                stiff,
                exact: None,
                jacobi,
            });
        };
        function.use_full_precision(here)?;
        jacobi.set_aside(&stiff);
        let columns = stiff
            .iter()
            .copied()
            .chain(penalty.layout.features..penalty.layout.columns())
            .collect();
        let exact = ExactBlock::new(ColumnBlock::new(risk, penalty, &here.w, columns))?
            .examine_null_space(here.value)?;
        Ok(Self {
            stiff,
            exact: Some(exact),
            jacobi,
        })
    }
}

impl Preconditioner for BlockJacobi<'_> {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        let Some(exact) = &self.exact else {
            return self.jacobi.solve(v);
        };
        let own = exact.solve(&v);
        self.jacobi
            .solve_around(v, |rest| exact.block.place(&own, rest))
    }
}
