//! A group's step. Its Hessian is diagonalised once, after which the step is one scalar equation for its norm (Yang and Hastie 2024).

use nalgebra::{DMatrix, DVector};

use super::model::RowModel;
use crate::kernel::rough_dot;
use crate::solver::lasso::subproblem::{Axis, Swept, group_violation};
use crate::solver::penalty::{Parabola, Penalty, PenaltyTerm, group_minimizer, norm};

/// The Hessian of a wider group would take longer than the sweeps that it saves.
const WIDEST_ROTATED: usize = 32;

/// Below this share of the largest, an eigenvalue is the rounding of `f32`.
const LEAST_EIGENVALUE: f64 = 1e-5;

/// A step that met less curvature than it assumed lowers the next one's by at most this factor, as that goes another way.
const EASING: f64 = 0.8;

pub(super) struct Group {
    pub columns: Vec<usize>,
    /// For each output, once the group has moved.
    hessians: Vec<BlockHessian>,
    /// What multiplies their curvatures. It follows the rows' as they change, and makes up for what a diagonal misses.
    stretch: f64,
    pub is_awake: bool,
}

/// The Hessian on a group's columns for one output.
struct BlockHessian {
    /// Its eigenvectors, for coefficients in units in which all have the first one's penalty. Without them, it is the diagonal.
    rotation: Option<DMatrix<f64>>,
    curvatures: DVector<f64>,
}

impl BlockHessian {
    fn new(model: &mut RowModel, columns: &[usize], terms: &[PenaltyTerm], output: usize) -> Self {
        let size = columns.len();
        if (2..=WIDEST_ROTATED).contains(&size) && is_round(terms) {
            let mut hessian = DMatrix::zeros(size, size);
            for (a, &column) in columns.iter().enumerate() {
                for (b, entry) in model
                    .curvatures(column, &columns[..=a], output)
                    .into_iter()
                    .enumerate()
                {
                    hessian[(a, b)] = entry / (unit(terms, a) * unit(terms, b));
                    hessian[(b, a)] = hessian[(a, b)];
                }
            }
            if let Some(eigen) = hessian.try_symmetric_eigen(f64::EPSILON, 100 * size) {
                let least = LEAST_EIGENVALUE * eigen.eigenvalues.max();
                return Self {
                    curvatures: eigen.eigenvalues.map(|value| value.max(least)),
                    rotation: Some(eigen.eigenvectors),
                };
            }
        }
        let own = |a: usize, _| model.curvatures(columns[a], &columns[a..=a], output)[0];
        Self {
            rotation: None,
            curvatures: DVector::from_fn(size, own),
        }
    }

    /// The members' parabolas along its own axes.
    fn parabolas(
        &self,
        terms: &[PenaltyTerm],
        axes: &[Axis],
        stretch: f64,
        out: &mut Vec<Parabola>,
    ) {
        for (a, axis) in axes.iter().enumerate() {
            let mut own = Parabola {
                term: axis.term,
                w: axis.x,
                slope: axis.slope,
                curvature: stretch * self.curvatures[a],
            };
            if let Some(rotation) = &self.rotation {
                let parts = || axes.iter().zip(rotation.column(a)).enumerate();
                own.term = terms[0];
                own.w = parts()
                    .map(|(b, (axis, share))| share * axis.x * unit(terms, b))
                    .sum();
                own.slope = parts()
                    .map(|(b, (axis, share))| share * axis.slope / unit(terms, b))
                    .sum();
            }
            out.push(own);
        }
    }

    /// The members' values at some `ends` along its own axes.
    fn values(&self, terms: &[PenaltyTerm], ends: &[f64]) -> Vec<f64> {
        let Some(rotation) = &self.rotation else {
            return ends.to_vec();
        };
        let value = |b: usize| {
            rotation
                .row(b)
                .iter()
                .zip(ends)
                .map(|(share, end)| share * end)
                .sum::<f64>()
                / unit(terms, b)
        };
        (0..ends.len()).map(value).collect()
    }
}

/// A member's weight in the group's norm, against the first's.
#[inline]
fn unit(terms: &[PenaltyTerm], member: usize) -> f64 {
    terms[member].weight / terms[0].weight
}

/// Whether the penalty depends on the group's norm alone, so that a rotation leaves it as it is.
fn is_round(terms: &[PenaltyTerm]) -> bool {
    const ROUNDING: f64 = 1e-12;
    let ridge = terms[0].l2;
    terms.iter().enumerate().all(|(member, term)| {
        term.l1 == 0.0 && (term.l2 / unit(terms, member).powi(2) - ridge).abs() <= ROUNDING * ridge
    })
}

impl Group {
    pub fn new(columns: Vec<usize>) -> Self {
        Self {
            columns,
            hessians: Vec::new(),
            stretch: 1.0,
            is_awake: true,
        }
    }

    /// Moves to the minimum along the group, and adds what it did to `swept`. A group at zero stays awake if its slopes reach
    /// `awake_ratio` of what would move it.
    pub fn step(
        &mut self,
        model: &mut RowModel,
        penalty: &Penalty,
        awake_ratio: f64,
        swept: &mut Swept,
    ) {
        let layout = model.layout;
        let size = self.columns.len();
        let terms = Vec::from_iter(self.columns.iter().map(|&j| penalty.column(j)));
        let mut axes = Vec::with_capacity(size * layout.outputs);
        for output in 0..layout.outputs {
            let slopes = model.slopes(&self.columns, output).zip(&terms);
            axes.extend(slopes.map(|(slope, &term)| Axis {
                term,
                x: 0.0,
                slope,
                curvature: 0.0,
                diagonal: 0.0,
            }));
            for (axis, &j) in axes[output * size..].iter_mut().zip(&self.columns) {
                axis.x = model.w[layout.unknown(j, output)];
            }
        }
        let pull = norm(axes.iter().map(|axis| axis.slope / axis.term.weight));
        self.is_awake = pull >= awake_ratio || axes.iter().any(|axis| axis.x != 0.0);
        let violation = group_violation(&axes, 0.0);
        if violation == 0.0 {
            return;
        }
        swept.violation = swept.violation.max(violation);

        if self.hessians.is_empty() {
            self.hessians.extend(
                (0..layout.outputs)
                    .map(|output| BlockHessian::new(model, &self.columns, &terms, output)),
            );
            // What one class gains the others lose.
            self.stretch = layout.outputs as f64 / (layout.outputs - 1).max(1) as f64;
        }
        let mut parabolas = Vec::with_capacity(axes.len());
        for (hessian, axes) in self.hessians.iter().zip(axes.chunks_exact(size)) {
            hessian.parabolas(&terms, axes, self.stretch, &mut parabolas);
        }
        let ends = group_minimizer(&parabolas);
        let assumed: f64 = parabolas
            .iter()
            .zip(&ends)
            .map(|(at, end)| at.curvature * (end - at.w).powi(2))
            .sum();
        let met = self.move_to(model, &terms, &ends);
        swept.gain += met;
        if assumed > 0.0 && met > 0.0 {
            self.stretch *= (met / assumed).max(EASING);
        }
    }

    /// Returns the move's `dᵀHd`.
    fn move_to(&self, model: &mut RowModel, terms: &[PenaltyTerm], ends: &[f64]) -> f64 {
        let size = self.columns.len();
        let hessians = self.hessians.iter().zip(ends.chunks_exact(size));
        let mut values =
            Vec::from_iter(hessians.map(|(hessian, ends)| hessian.values(terms, ends)));
        // A softmax ignores what its classes share, and the penalty is least without it.
        for member in
            (0..size).filter(|&member| model.layout.is_multinomial() && terms[member].l1 == 0.0)
        {
            let mean = values.iter().map(|own| own[member]).sum::<f64>() / values.len() as f64;
            for own in &mut values {
                own[member] -= mean;
            }
        }

        let mut mean_moves = model.mean_moves.to_vec();
        let mut curvature = 0.0;
        for (output, values) in values.iter().enumerate() {
            curvature += model.set_together(&self.columns, output, values);
        }
        for (before, now) in mean_moves.iter_mut().zip(model.mean_moves.iter()) {
            *before -= now;
        }
        curvature - f64::from(rough_dot(&mean_moves, &mean_moves))
    }
}
