//! A lagged Hessian with its factor, as in the chord method: it is kept for as long as its steps converge quickly.
//!
//! Along a path the curvature changes slowly, so one matrix and one factor serve many penalties. A point then costs one or
//! two passes, of which the last is also its proof (`certify/step_end.rs`).

use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};

use super::aging::Aging;
use crate::kernel::{combination, parallel, vector, zeros};
use crate::outcomes::Result;
use crate::solver::certify::GRADIENT_ROUNDING;
use crate::solver::lasso::subproblem::{FreeFactor, MatrixModel, ModelStep, matrix_step};
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::PenaltyTerm;
use crate::solver::risk::Risk;
use crate::solver::step::Composite;

pub(crate) struct KeptHessian {
    /// The function's unknowns that may move. The others are zero.
    pub(super) members: Subset,
    /// The point at which the matrix was formed.
    pub(super) anchor: Vec<f64>,
    pub(super) aging: Aging,
    matrix: DMatrix<f64>,
    factor: Option<FreeFactor>,
}

/// The point that a model is solved from.
#[derive(Clone, Copy)]
pub(super) struct ModelStart<'a> {
    /// The members' values, and the model's slopes for them.
    pub w: &'a [f64],
    pub gradient: &'a [f64],
    /// The objective.
    pub value: f64,
}

impl KeptHessian {
    /// A matrix costs a `price` in passes. At 0, each step gets a new one.
    pub fn new(members: Subset, price: f64) -> Self {
        Self {
            members,
            anchor: Vec::new(),
            aging: Aging::new(price),
            matrix: DMatrix::zeros(0, 0),
            factor: None,
        }
    }

    /// The positions of the members that the matrix's anchor needs.
    pub fn anchored(&self) -> Vec<usize> {
        if self.aging.is_due {
            return Vec::new();
        }
        vector::non_zeros(&self.members.gather(&self.anchor))
    }

    /// Goes over to other `members` of a risk on the same rows. Each has its `earlier` position, unless it is new, and none
    /// that is [`anchored`](Self::anchored) may go. Only the new ones' part of the matrix is formed.
    pub fn follow(
        self,
        risk: &dyn Risk,
        members: Subset,
        earlier: &[Option<usize>],
        price: f64,
    ) -> Result<Self> {
        let size = members.len();
        let (joining, staying): (Vec<usize>, Vec<usize>) =
            (0..size).partition(|&n| earlier[n].is_none());
        // The part that is known is worth keeping if it would cost more to form than its age has.
        let known_share = (staying.len() as f64 / size as f64).powi(2);
        if self.aging.is_due || self.aging.spent >= known_share * price {
            return Ok(Self::new(members, price));
        }

        let mut anchor = vec![0.0; members.whole];
        let mut new_positions = vec![None; self.members.len()];
        for (new, &old) in earlier.iter().enumerate() {
            if let Some(old) = old {
                anchor[members.places[new]] = self.anchor[self.members.places[old]];
                new_positions[old] = Some(new);
            }
        }
        // The new members lead, so that theirs are the columns which are formed.
        let mut ranks = vec![0; size];
        let mut unknowns = Vec::with_capacity(size);
        for &n in joining.iter().chain(&staying) {
            ranks[n] = unknowns.len();
            unknowns.push(members.places[n]);
        }
        let added = risk.hessian_on(&anchor, &unknowns, joining.len())?;
        if !vector::all_finite(added.as_slice()) {
            return Ok(Self::new(members, price));
        }
        let matrix = square_matrix(size, |i, j| match (earlier[i], earlier[j]) {
            (Some(i), Some(j)) => self.matrix[(i, j)],
            (_, None) => added[(ranks[i], ranks[j])],
            (None, _) => added[(ranks[j], ranks[i])],
        });
        let mut aging = self.aging;
        aging.price = price;
        Ok(Self {
            members,
            anchor,
            aging,
            matrix,
            factor: self
                .factor
                .and_then(|factor| factor.renumbered(&new_positions)),
        })
    }

    /// Forms the matrix at `w`, from a sample if that gives a finite one. Returns whether the sample served.
    pub(super) fn renew(
        &mut self,
        function: &Composite<'_>,
        sample: Option<&dyn Risk>,
        w: &DVector<f64>,
    ) -> Result<bool> {
        // The old matrix and its factor go first, to make room.
        *self = Self::new(self.members.clone(), self.aging.price);
        self.anchor = w.as_slice().to_vec();
        let members = &self.members.places;
        let sampled = match sample {
            Some(sample) => Some(sample.hessian_on(&self.anchor, members, members.len())?),
            None => None,
        };
        let sampled = sampled.filter(|matrix| vector::all_finite(matrix.as_slice()));
        let is_sampled = sampled.is_some();
        self.matrix = match sampled {
            Some(matrix) => matrix,
            None => function.smooth_hessian_on(w, members)?,
        };
        self.aging.is_due = false;
        Ok(is_sampled)
    }

    /// The model's minimum, as closely as is useful for a gap of `target`. `rows` are those that the matrix was formed from.
    pub(super) fn minimize(
        &mut self,
        function: &Composite<'_>,
        rows: Option<&dyn Risk>,
        start: ModelStart<'_>,
        target: f64,
    ) -> Result<ModelStep> {
        let failure = OnceLock::new();
        let through_rows = |z: &[f64]| {
            if failure.get().is_some() {
                return None;
            }
            match rows?.hessian_product(&self.anchor, &self.members.scatter(z)) {
                Ok(product) => Some(self.members.gather(&product)),
                Err(error) => {
                    failure.get_or_init(|| error);
                    None
                }
            }
        };
        let penalty = &function.penalty;
        let members = self.members.places.iter().copied();
        let terms: Vec<_> = members
            .clone()
            .map(|unknown| penalty.term(unknown))
            .collect();
        let is_in_a_sparse_group = |term: PenaltyTerm| term.is_grouped() && term.l1 > 0.0;
        let mut whole_columns = penalty.layout.whole_columns(members);
        whole_columns.retain(|column| !is_in_a_sparse_group(terms[column.start]));
        let model = MatrixModel {
            hessian: &self.matrix,
            product: &through_rows,
            gradient: start.gradient,
            w: start.w,
            terms: &terms,
            whole_columns: &whole_columns,
            value: start.value,
        };
        let step = matrix_step(model, target, &mut self.factor);
        match failure.into_inner() {
            Some(error) => Err(error),
            None => Ok(step),
        }
    }

    /// The matrix times a step of the members, of which many may be zero.
    pub(super) fn times(&self, step: &[f64]) -> Vec<f64> {
        let moved = vector::non_zeros(step);
        let moves: Vec<f64> = moved.iter().map(|&n| step[n]).collect();
        combination(&self.matrix, &moved, &moves)
    }

    /// Whether the matrix times a step has no more rounding than a proof allows a gradient. It has where large columns cancel.
    pub(super) fn multiplies_exactly(&self, step: &[f64], value: f64) -> bool {
        let terms: f64 = step
            .iter()
            .enumerate()
            .map(|(n, step)| step.abs() * self.matrix[(n, n)].sqrt())
            .sum();
        f64::EPSILON * terms <= GRADIENT_ROUNDING * value.abs().sqrt()
    }
}

fn square_matrix(size: usize, entry: impl Fn(usize, usize) -> f64 + Sync) -> DMatrix<f64> {
    let mut entries = zeros(size * size);
    let parts = parallel::parts(size_of_val(&entries[..]), 0);
    parallel::fill(&mut entries, size, parts, &|columns, entries| {
        for (j, column) in columns.zip(entries.chunks_exact_mut(size)) {
            for (i, to) in column.iter_mut().enumerate() {
                *to = entry(i, j);
            }
        }
    });
    DMatrix::from_vec(size, size, entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::solver::fixtures::{Logistic, assert_near, lasso};
    use crate::solver::step::Smooth;

    #[test]
    fn a_matrix_that_follows_its_members_is_their_hessian_at_the_anchor() {
        let table = Logistic::new(30, 5);
        let shard = table.shard();
        let function = Composite::new(Smooth::Risk(&shard), lasso(&shard, 0.1));
        let subset = |places: &[usize]| Subset {
            places: places.to_vec(),
            whole: 6,
        };
        let anchor = vec![0.0, 1.0, 0.0, 0.0, 0.0, -0.5];
        let mut hessian = KeptHessian::new(subset(&[1, 2, 5]), 10.0);
        hessian
            .renew(&function, None, &anchor.clone().into())
            .unwrap();
        assert_eq!(hessian.anchored(), [0, 2]);

        let members = [0, 1, 4, 5];
        let earlier = [None, Some(0), None, Some(2)];
        let hessian = hessian
            .follow(&shard, subset(&members), &earlier, 10.0)
            .unwrap();
        let expected = table
            .at(&anchor.into(), 0.0)
            .hessian
            .select_rows(&members)
            .select_columns(&members);
        assert_near(hessian.matrix.as_slice(), expected.as_slice(), 1e-14);
    }
}
