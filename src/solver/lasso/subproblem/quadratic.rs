//! The loss's quadratic model on a working set, straight from copies of its columns.

use std::ops::Range;

use nalgebra::DMatrix;

use super::model_step::floored;
use crate::kernel::{Column, vector};
use crate::losses::{Derivatives, RowHessians};
use crate::solver::penalty::{PenaltyTerm, TINY};
use crate::solver::risk::Shard;

/// An intercept with no more curvature than this cannot follow the other members: its moves would overflow.
const FLAT_INTERCEPT: f64 = 1e-200;

/// Forming a block's matrix counts as reading each of its columns once for so many members: half the matrix is left to
/// symmetry, and a product is half a pass.
const MEMBERS_TO_A_READING: usize = 4;

/// One unknown of a working set.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub unknown: usize,
    pub column: Column<'a>,
    /// Where its class begins in a vector that has a value for each score.
    pub plane: usize,
    pub term: PenaltyTerm,
}

/// `gᵀd + ½·dᵀXᵀ(D − uuᵀ)Xd`, with the `u` of [`RowHessians`].
pub(crate) struct Quadratic<'a> {
    pub shard: &'a Shard<'a>,
    pub members: Vec<Member<'a>>,
    pub gradient: Vec<f64>,
    /// The Hessian's, [`floored`].
    pub diagonal: Vec<f64>,
    /// Each member's entry of the Hessian with a lone intercept, which is the last. Empty if there is none.
    pub intercept_entries: Vec<f64>,
    /// The objective where `d` is 0.
    pub value: f64,
    slopes: Vec<f64>,
    hessians: RowHessians,
    /// `D`
    weights: Vec<f64>,
}

impl<'a> Quadratic<'a> {
    pub fn new(
        shard: &'a Shard<'a>,
        members: &[Member<'a>],
        loss: Derivatives,
        value: f64,
    ) -> Self {
        let Derivatives {
            mut slopes,
            mut hessians,
            ..
        } = loss;
        shard.weigh(0..shard.rows(), &mut slopes);
        shard.weigh_hessians(0..shard.rows(), &mut hessians);
        let mut gradient = Vec::with_capacity(members.len());
        let mut diagonal = Vec::with_capacity(members.len());
        let mut intercept_entries = Vec::with_capacity(members.len());
        for &Member { column, plane, .. } in members {
            let moments = column.moments(&slopes[plane..], &hessians.diagonal[plane..]);
            gradient.push(moments.slope);
            intercept_entries.push(moments.with_ones);
            diagonal.push(floored(moments.curvature, moments.slope, value));
        }
        let has_lone_intercept = shard.layout().intercept && !hessians.is_coupled();
        if !has_lone_intercept
            || intercept_entries
                .last()
                .is_none_or(|&own| own <= FLAT_INTERCEPT)
        {
            intercept_entries.clear();
        }
        let mut weights = hessians.diagonal.clone();
        for (weight, u) in weights.iter_mut().zip(&hessians.couplings) {
            *weight += u * u;
        }
        Self {
            shard,
            members: members.to_vec(),
            gradient,
            diagonal,
            intercept_entries,
            value,
            slopes,
            hessians,
            weights,
        }
    }

    /// The slopes that the model predicts after the scores have changed.
    pub fn predicted_slopes(&self, changes: &[f64]) -> Vec<f64> {
        let mut slopes = changes.to_vec();
        self.hessians.multiply(0..self.shard.rows(), &mut slopes);
        vector::axpy(1.0, &self.slopes, &mut slopes);
        slopes
    }

    /// The image of `d = 0`. An image is `D·X·d` and then each row's `uᵀ·X·d`, from which one column gives its entry of `H·d`.
    pub fn zero_image(&self) -> Vec<f64> {
        vec![0.0; self.weights.len() + self.hessians.couplings.len().min(self.shard.rows())]
    }

    /// Adds a move of one member to an image.
    #[inline]
    pub fn push(&self, member: &Member<'_>, change: f64, image: &mut [f64]) {
        self.push_weighted(member, change, &self.weights, image);
    }

    #[inline]
    fn push_weighted(&self, member: &Member<'_>, change: f64, weights: &[f64], image: &mut [f64]) {
        member
            .column
            .add_weighted(change, &weights[member.plane..], &mut image[member.plane..]);
        if self.hessians.is_coupled() {
            member.column.add_weighted(
                change,
                &self.hessians.couplings[member.plane..],
                &mut image[weights.len()..],
            );
        }
    }

    /// A member's entry of `H·d`.
    #[inline]
    pub fn product(&self, member: &Member<'_>, image: &[f64]) -> f64 {
        let own = member.column.dot(&image[member.plane..]);
        if !self.hessians.is_coupled() {
            return own;
        }
        let couplings = &self.hessians.couplings[member.plane..];
        let means = &image[self.weights.len()..];
        own - member.column.sum(|row, x| x * couplings[row] * means[row])
    }

    /// `H·z`, through the columns.
    pub fn times(&self, z: &[f64]) -> Vec<f64> {
        let mut image = self.zero_image();
        for (member, &z) in self.members.iter().zip(z) {
            if z != 0.0 {
                self.push(member, z, &mut image);
            }
        }
        self.count(self.entries());
        self.members
            .iter()
            .map(|member| self.product(member, &image))
            .collect()
    }

    /// See [`Layout::whole_columns`](crate::solver::risk::Layout::whole_columns).
    pub fn whole_columns(&self) -> Vec<Range<usize>> {
        self.shard
            .layout()
            .whole_columns(self.members.iter().map(|member| member.unknown))
    }

    /// The model on some of the members, given by their places.
    pub fn select(&self, places: &[usize]) -> Self {
        let select = |values: &[f64]| {
            places
                .iter()
                .filter_map(|&j| values.get(j).copied())
                .collect()
        };
        Self {
            members: places.iter().map(|&j| self.members[j]).collect(),
            gradient: select(&self.gradient),
            diagonal: select(&self.diagonal),
            intercept_entries: select(&self.intercept_entries),
            slopes: Vec::new(),
            hessians: self.hessians.clone(),
            weights: self.weights.clone(),
            ..*self
        }
    }

    /// `dᵀHd`
    pub fn curvature(&self, image: &[f64]) -> f64 {
        let (own, means) = image.split_at(self.weights.len());
        let squares = own
            .iter()
            .zip(&self.weights)
            .map(|(image, h)| image * image / h.max(TINY));
        squares.sum::<f64>() - vector::dot(means, means)
    }

    /// Those that are stored in all the members' columns.
    fn entries(&self) -> usize {
        self.members
            .iter()
            .map(|member| member.column.entries())
            .sum()
    }

    /// Counts entries that were read towards the passes.
    pub fn count(&self, entries: usize) {
        let to_a_row = (self.shard.shape().row_length + 1) * self.shard.layout().outputs;
        self.shard.info.rows_read.add(entries / to_a_row);
    }

    /// `H`
    pub fn matrix(&self) -> DMatrix<f64> {
        let size = self.members.len();
        self.count(self.entries() * size / MEMBERS_TO_A_READING);
        let mut image = self.zero_image();
        let mut matrix = DMatrix::zeros(size, size);
        for (j, member) in self.members.iter().enumerate() {
            image.fill(0.0);
            // Within one class, `D − u²` would cancel where the class is nearly certain.
            self.push_weighted(member, 1.0, &self.hessians.diagonal, &mut image);
            for (i, other) in self.members[..=j].iter().enumerate() {
                let entry = if other.plane == member.plane {
                    other.column.dot(&image[other.plane..])
                } else {
                    self.product(other, &image)
                };
                matrix[(i, j)] = entry;
                matrix[(j, i)] = entry;
            }
        }
        matrix
    }
}
