//! The preconditioner for wide data: each output's block of the most curved columns, and the diagonal for the rest.
//!
//! The levels of a one-hot field add up to the intercept, and frequent words go together. A diagonal sees neither.

use nalgebra::{DMatrix, DVector};

use super::composite::Composite;
use super::jacobi::Jacobi;
use super::preconditioner::Preconditioner;
use super::stiff::stiff_columns;
use crate::kernel::{Cholesky, Design, Precision, parallel, vector};
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{COPIED_ENTRY, Layout, MemoryBudget, RowSum, Shape, Shard};

/// The rows from which the columns' densities are estimated.
const PROBED_ROWS: usize = 64;

/// A smaller block saves too few steps to repay the pass that copies its columns.
const FEWEST_COLUMNS: usize = 16;

/// With this many rows to a column, a block's eigenvalues are within half of the true ones.
pub(super) const ROWS_TO_A_COLUMN: f64 = 24.0;

pub(crate) struct FrequentBlock {
    /// The features that a proof has to solve exactly, in rising order.
    pub stiff: Vec<usize>,
    /// Those of the blocks in rising order, with the intercept. There may be none.
    columns: Vec<usize>,
    pub factors: Vec<Cholesky>,
    jacobi: Jacobi,
    layout: Layout,
}

impl FrequentBlock {
    /// The blocks may cost a `budget` of passes. `None` if they overflow.
    pub fn new(
        function: &Composite<'_>,
        shard: &Shard<'_>,
        w: &DVector<f64>,
        budget: f64,
    ) -> Result<Option<Self>> {
        let (mut jacobi, penalty, layout) =
            (Jacobi::new(function, w)?, &function.penalty, shard.layout());
        let stiff = stiff_columns(&jacobi.curvatures, penalty, shard.shape().budget);
        let (mut columns, row_length) = affordable(shard, penalty, &jacobi.curvatures, budget);
        jacobi.curvatures = Vec::new();
        // Two stiff columns may be nearly the same, as the start and the end of an event are.
        columns.extend(stiff.iter().filter(|_| stiff.len() > 1));
        columns.sort_unstable();
        columns.dedup();
        if columns.is_empty() {
            return Ok(Some(Self {
                stiff,
                columns,
                factors: Vec::new(),
                jacobi,
                layout,
            }));
        }
        jacobi.set_aside(&columns);
        let (size, bytes) = (
            columns.len() + usize::from(layout.intercept),
            COPIED_ENTRY * (row_length + stiff.len()).min(shard.shape().row_length),
        );
        let select = |design: &Design<'_>| design.select_columns(&columns);
        let blocks = <dyn RowSum>::output_hessians(
            shard,
            w.as_slice(),
            rows_wanted(shard.shape(), size),
            bytes,
            &select,
        )?;
        columns.extend(layout.features..layout.columns());
        let factor = |k: usize| {
            let mut block =
                DMatrix::from_column_slice(size, size, &blocks[k * size * size..][..size * size])
                    * jacobi.blend;
            columns
                .iter()
                .enumerate()
                .for_each(|(n, &j)| block[(n, n)] += penalty.column(j).l2);
            Cholesky::new(block)
        };
        let factors = vector::all_finite(&blocks)
            .then(|| parallel::map(layout.outputs, size.saturating_pow(3) / 8, &factor));
        Ok(factors.map(|factors| Self {
            stiff,
            columns,
            factors,
            jacobi,
            layout,
        }))
    }
}

impl Preconditioner for FrequentBlock {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        let unknowns = |k: usize| self.columns.iter().map(move |&j| self.layout.unknown(j, k));
        let solutions = parallel::map(self.factors.len(), 4 * self.columns.len().pow(2), &|k| {
            let mut own: Vec<f64> = unknowns(k).map(|unknown| v[unknown]).collect();
            self.factors[k].solve(&mut own);
            own
        });
        self.jacobi.solve_around(v, |mut rest| {
            for (k, own) in solutions.into_iter().enumerate() {
                unknowns(k)
                    .zip(own)
                    .for_each(|(unknown, value)| rest[unknown] = value);
            }
            rest
        })
    }
}

/// For each output. A row has curvature in about two classes.
fn rows_wanted(shape: Shape, size: usize) -> f64 {
    (2.0 * shape.rows as f64 / shape.layout.outputs as f64).max(ROWS_TO_A_COLUMN * size as f64)
}

/// The columns that are most curved against their ridge: as many as the `budget` pays for. Also returns their entries
/// in a row.
fn affordable(
    shard: &Shard<'_>,
    penalty: &Penalty,
    curvatures: &[f64],
    budget: f64,
) -> (Vec<usize>, usize) {
    /// A step solves twice, and reads each factor's entries once in each. That should take less than half a pass.
    const SOLVE_ENTRY: f64 = 1.0;
    let (shape, outputs) = (shard.shape(), shard.layout().outputs as f64);
    let held = shape.budget.for_rows() as f64 / MemoryBudget::matrix(1) as f64;
    let most = ((shape.pass_cost() / SOLVE_ENTRY).min(held) / outputs).sqrt() as usize;
    if budget <= 0.0 || most < FEWEST_COLUMNS {
        return (Vec::new(), 0);
    }
    let ratio = |j: usize| (curvatures[j] / penalty.column(j).l2.max(1e-300), j);
    let mut ranked: Vec<(f64, usize)> = (0..shape.layout.features)
        .map(ratio)
        .filter(|(ratio, _)| *ratio > 1.0)
        .collect();
    let falling = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, falling);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(falling);

    let (mut density, mut row_length) = (vec![0.0_f32; shape.layout.features], 0.0);
    for row in (0..PROBED_ROWS).map(|n| n * shape.rows / PROBED_ROWS) {
        shard
            .design
            .for_each(row, |j, _| density[j] += 1.0 / PROBED_ROWS as f32);
    }
    let within_budget = |&(size, &(_, j)): &(usize, &(f64, usize))| {
        row_length += density[j];
        let layout = Layout {
            features: size,
            ..shape.layout
        };
        let row = Shape {
            layout,
            row_length: row_length as usize,
            ..shape
        }
        .hessian_row_cost(1, Precision::Full);
        let rows = rows_wanted(shape, size).min(shape.rows as f64);
        outputs * (rows * row + Shape::factor_cost(size)) <= budget * shape.pass_cost()
    };
    let columns: Vec<usize> = ranked
        .iter()
        .enumerate()
        .take_while(within_budget)
        .map(|(_, &(_, j))| j)
        .collect();
    if columns.len() < FEWEST_COLUMNS {
        (Vec::new(), 0)
    } else {
        (columns, row_length as usize)
    }
}
