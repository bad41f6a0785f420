//! Aliased directions in echelon form, by Gaussian elimination, so that each has an unknown of its own.
//!
//! A direction that a ridge sees pivots where it sees most, which keeps those directions far from parallel. Any other
//! pivots on its last column: the one that is a combination of earlier ones.

use nalgebra::DVector;

use super::column_block::ColumnBlock;
use super::hessian_factor::HessianFactor;
use crate::solver::risk::{DIRECTION_ERROR, ROUNDINGS};

struct Alias {
    z: DVector<f64>,
    pivot: usize,
    /// The effect on the scores up to which an entry of `z` may be mere rounding.
    noise: f64,
}

impl Alias {
    /// Clears the entry at another one's pivot.
    fn eliminate(&mut self, other: &Self) {
        let factor = self.z[other.pivot] / other.z[other.pivot];
        if factor != 0.0 {
            self.z.axpy(-factor, &other.z, 1.0);
            self.z[other.pivot] = 0.0;
            self.noise += factor.abs() * other.noise;
        }
    }
}

pub(super) struct Aliases<'a> {
    block: &'a ColumnBlock<'a>,
    /// The root of each unknown's curvature.
    sizes: Vec<f64>,
    /// What earlier columns leave of that. Between nearly equal columns, rounding grows by as much as this has shrunk.
    own_sizes: Vec<f64>,
    ridged: Vec<Alias>,
    free: Vec<Alias>,
}

impl<'a> Aliases<'a> {
    /// Takes the factor of the loss's Hessian.
    pub fn new(block: &'a ColumnBlock<'a>, factor: &HessianFactor) -> Self {
        let sizes = Vec::from_iter(factor.diagonal().into_iter().map(f64::sqrt));
        let own_sizes = factor
            .roots()
            .into_iter()
            .zip(&sizes)
            .map(|(root, &size)| if root > 0.0 { root } else { size })
            .collect();
        Self {
            block,
            sizes,
            own_sizes,
            ridged: Vec::new(),
            free: Vec::new(),
        }
    }

    pub fn add(&mut self, z: DVector<f64>) {
        let mut alias = Alias {
            noise: self.noise(&z),
            z,
            pivot: 0,
        };
        for other in &self.ridged {
            alias.eliminate(other);
        }
        if let Some(pivot) = self.most_penalised(&alias, self.involved(&alias)) {
            self.ridged.push(Alias { pivot, ..alias });
            return;
        }
        for other in &self.free {
            alias.eliminate(other);
        }
        let last = self.involved(&alias).next_back();
        if let Some(pivot) = last {
            self.free.push(Alias { pivot, ..alias });
        } else if let Some(pivot) = self.most_penalised(&alias, 0..alias.z.len()) {
            // Elimination has left little but rounding. A proof still has to count what the ridge could gain along it.
            self.ridged.push(Alias { pivot, ..alias });
        }
    }

    fn most_penalised(
        &self,
        alias: &Alias,
        unknowns: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let pull =
            |unknown: usize| alias.z[unknown].abs() * self.block.penalty.term(unknown).l2.sqrt();
        unknowns
            .filter(|&unknown| pull(unknown) > 0.0)
            .max_by(|&a, &b| pull(a).total_cmp(&pull(b)))
    }

    /// The features whose coefficients no ridge settles, by their numbers in the whole risk.
    pub fn unidentified(&self) -> Vec<usize> {
        self.free
            .iter()
            .map(|alias| self.column(alias.pivot))
            .collect()
    }

    /// The directions that a ridge sees.
    pub fn into_ridged(self) -> Vec<DVector<f64>> {
        self.ridged.into_iter().map(|alias| alias.z).collect()
    }

    fn column(&self, unknown: usize) -> usize {
        self.block.columns[self.block.penalty.layout.column(unknown)]
    }

    /// Whether an entry is more than rounding. One whose rows have lost all their curvature cannot be judged.
    fn matters(&self, alias: &Alias, unknown: usize) -> bool {
        let entry = alias.z[unknown].abs();
        let size = self.own_sizes[unknown];
        entry > 0.0 && (size == 0.0 || entry * size > alias.noise)
    }

    /// The unknowns of the user's columns that take part in a dependence. Intercepts and thresholds are no columns.
    fn involved(&self, alias: &Alias) -> impl DoubleEndedIterator<Item = usize> {
        let columns = self.block.risk.info().columns();
        (0..alias.z.len())
            .filter(move |&unknown| self.column(unknown) < columns && self.matters(alias, unknown))
    }

    /// The rounding of the stored values leaks into every entry of `z`. In `f32` that is far more than the factor's own.
    fn noise(&self, z: &DVector<f64>) -> f64 {
        let info = self.block.risk.info();
        let layout = self.block.penalty.layout;
        // A softmax's pinned intercept has a stand-in for its curvature, which is larger than any true one.
        let size_of_one = self.sizes[layout.intercepts()]
            .iter()
            .copied()
            .reduce(f64::min)
            .unwrap_or(0.0);
        let noise = |unknown: usize| {
            let size = self.sizes[unknown];
            let stored = size + info.centre_of(self.column(unknown)).abs() * size_of_one;
            z[unknown].abs() * (DIRECTION_ERROR * size + ROUNDINGS * info.epsilon() * stored)
        };
        (0..layout.unknowns()).map(noise).fold(0.0, f64::max)
    }
}
