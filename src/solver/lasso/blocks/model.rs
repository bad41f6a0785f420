//! The loss's quadratic model for one sweep, in terms of the rows.
//!
//! A coefficient moves along its centred column, so its intercept follows it.

use std::ops::Range;

use crate::kernel::{
    Aligned, SplitColumn, SplitColumns, add_products, push_move, rough_dot, vector,
};
use crate::losses::Derivatives;
use crate::solver::risk::Layout;

/// Products of smaller numbers would be subnormal, and so very slow.
const FAINT: f64 = 1e-24;

/// Slopes that are known exactly. The model holds only the change since, whose rounding shrinks with it.
#[derive(Default)]
pub(super) struct Anchor {
    /// For each score, or empty for zeros.
    pub rows: Vec<f64>,
    /// For each unknown, along its centred column.
    pub unknowns: Vec<f64>,
}

pub(super) struct RowModel {
    pub columns: SplitColumns,
    pub layout: Layout,
    rows: usize,
    /// All the unknowns.
    pub w: Vec<f64>,
    pub anchor: Anchor,
    /// The scores' moves in this sweep. This and the next three hold one output after the other.
    pub moves: Aligned,
    /// Less the anchor's. A row's Hessian is `D − uuᵀ`, and they leave out the part of the `u`.
    slopes: Aligned,
    diagonal: Aligned,
    couplings: Aligned,
    /// Each row's `uᵀ·moves`, if it has couplings.
    pub mean_moves: Aligned,
    scratch: Aligned,
    /// The sum of the Hessians' diagonals.
    pub total_curvature: f64,
}

impl RowModel {
    pub fn new(columns: SplitColumns, layout: Layout, rows: usize) -> Self {
        let scores = rows * layout.outputs;
        let if_coupled =
            |length: usize| Aligned::zeros(if layout.outputs > 1 { length } else { 0 });
        Self {
            columns,
            layout,
            rows,
            w: vec![0.0; layout.unknowns()],
            anchor: Anchor::default(),
            moves: Aligned::zeros(scores),
            slopes: Aligned::zeros(scores),
            diagonal: Aligned::zeros(scores),
            couplings: if_coupled(scores),
            mean_moves: if_coupled(rows),
            scratch: Aligned::zeros(rows),
            total_curvature: 0.0,
        }
    }

    /// Takes the loss's weighted derivatives at the present point.
    pub fn expand(&mut self, loss: &Derivatives) {
        let narrow = |value: f64| {
            if value.abs() < FAINT {
                0.0
            } else {
                value as f32
            }
        };
        let hessians = &loss.hessians;
        if self.anchor.rows.is_empty() {
            for (own, &slope) in self.slopes.iter_mut().zip(&loss.slopes) {
                *own = narrow(slope);
            }
        }
        for ((own, slope), known) in self
            .slopes
            .iter_mut()
            .zip(&loss.slopes)
            .zip(&self.anchor.rows)
        {
            *own = narrow(slope - known);
        }
        for (own, &h) in self.diagonal.iter_mut().zip(&hessians.diagonal) {
            *own = narrow(h);
        }
        for ((own, diagonal), &u) in self
            .couplings
            .iter_mut()
            .zip(self.diagonal.iter_mut())
            .zip(&hessians.couplings)
        {
            *own = if u * u < FAINT { 0.0 } else { u as f32 };
            *diagonal += *own * *own;
        }
        self.moves.fill(0.0);
        self.mean_moves.fill(0.0);
        self.total_curvature = vector::sum(&hessians.diagonal);
    }

    /// About the error in a slope, for a column of unit size.
    pub fn rounding(&self) -> f64 {
        f64::from(f32::EPSILON * rough_dot(&self.slopes, &self.slopes).sqrt())
    }

    fn plane(&self, output: usize) -> Range<usize> {
        output * self.rows..(output + 1) * self.rows
    }

    #[inline]
    pub fn column(&self, unknown: usize) -> SplitColumn<'_> {
        self.columns.get(self.layout.column(unknown))
    }

    /// Leaves a softmax's slopes for one output in the scratch space, with the couplings' part.
    #[inline]
    fn couple_slopes(&mut self, output: usize) {
        if !self.couplings.is_empty() {
            let plane = self.plane(output);
            let products = [&self.couplings[plane.clone()], &self.mean_moves[..]];
            add_products(-1.0, products, Some(&self.slopes[plane]), &mut self.scratch);
        }
    }

    #[inline]
    fn coupled_slopes(&self, output: usize) -> &[f32] {
        if self.couplings.is_empty() {
            &self.slopes[self.plane(output)]
        } else {
            &self.scratch
        }
    }

    #[inline]
    fn whole_slope(&self, column: usize, output: usize, product: f32) -> f64 {
        self.anchor
            .unknowns
            .get(self.layout.unknown(column, output))
            .unwrap_or(&0.0)
            + self.columns.get(column).scale * f64::from(product)
    }

    #[inline]
    pub fn slope(&mut self, column: usize, output: usize) -> f64 {
        self.couple_slopes(output);
        self.whole_slope(
            column,
            output,
            rough_dot(self.columns.get(column).high, self.coupled_slopes(output)),
        )
    }

    /// Those of some columns' unknowns for one output.
    pub fn slopes(&mut self, columns: &[usize], output: usize) -> impl Iterator<Item = f64> {
        self.couple_slopes(output);
        let products = self
            .columns
            .rough_dots(columns, self.coupled_slopes(output));
        let slope = move |(&j, product)| self.whole_slope(j, output, product);
        columns.iter().zip(products).map(slope)
    }

    /// The Hessian's entries between a column and some others, for one output.
    pub fn curvatures(&mut self, column: usize, others: &[usize], output: usize) -> Vec<f64> {
        let plane = self.plane(output);
        let own = self.columns.get(column);
        for ((weighted, x), weight) in self
            .scratch
            .iter_mut()
            .zip(own.high)
            .zip(&self.diagonal[plane.clone()])
        {
            *weighted = x * weight;
        }
        if let Some(couplings) = self.couplings.get(plane) {
            for ((weighted, x), u) in self.scratch.iter_mut().zip(own.high).zip(couplings) {
                *weighted -= x * u * u;
            }
        }
        let products = self.columns.rough_dots(others, &self.scratch);
        let entry = |(&j, product): (&usize, f32)| {
            own.scale * self.columns.get(j).scale * f64::from(product)
        };
        others.iter().zip(products).map(entry).collect()
    }

    /// Changes an unknown and its intercept, and returns the factor on its column's leading part.
    #[inline]
    fn set_value(&mut self, column: usize, output: usize, to: f64) -> f64 {
        let SplitColumn { scale, mean, .. } = self.columns.get(column);
        let change = to - std::mem::replace(&mut self.w[self.layout.unknown(column, output)], to);
        if self.layout.intercept {
            let intercept = self.layout.unknown(self.layout.features, output);
            self.w[intercept] -= mean * change;
        }
        scale * change
    }

    /// Moves one unknown. Returns its curvature, where a row has one score.
    #[inline]
    pub fn set(&mut self, column: usize, output: usize, to: f64) -> Option<f64> {
        let factor = self.set_value(column, output, to) as f32;
        let plane = self.plane(output);
        let column = self.columns.get(column);
        let weights = &self.diagonal[plane.clone()];
        let squares = push_move(
            factor,
            column.high,
            weights,
            &mut self.moves[plane.clone()],
            &mut self.slopes[plane.clone()],
        );
        let Some(couplings) = self.couplings.get(plane) else {
            return Some(column.scale * column.scale * f64::from(squares));
        };
        add_products(factor, [couplings, column.high], None, &mut self.mean_moves);
        None
    }

    /// Moves some columns' unknowns for one output. Returns `dᵀDd` for that move of the scores.
    pub fn set_together(&mut self, columns: &[usize], output: usize, to: &[f64]) -> f64 {
        let mut factors = Vec::with_capacity(columns.len());
        for (&j, &to) in columns.iter().zip(to) {
            factors.push(self.set_value(j, output, to));
        }
        // The squares of a small move would underflow.
        let size = factors
            .iter()
            .fold(0.0, |size, factor| factor.abs().max(size));
        if size == 0.0 {
            return 0.0;
        }
        let shares = Vec::from_iter(factors.iter().map(|factor| (factor / size) as f32));
        self.columns
            .rough_combination(columns, &shares, &mut self.scratch);
        let plane = self.plane(output);
        let weights = &self.diagonal[plane.clone()];
        let squares = push_move(
            size as f32,
            &self.scratch,
            weights,
            &mut self.moves[plane.clone()],
            &mut self.slopes[plane.clone()],
        );
        if let Some(couplings) = self.couplings.get(plane) {
            add_products(
                size as f32,
                [couplings, &self.scratch],
                None,
                &mut self.mean_moves,
            );
        }
        size * size * f64::from(squares)
    }
}
