//! The Cholesky factor of a model's Hessian on its free unknowns, which follows them as they come and go (Golub and Van
//! Loan 2013, 6.5).

use std::ops::Range;

use nalgebra::DMatrix;

use super::matrix_model::ModelPoint;
use crate::kernel::{Cholesky, parallel};

/// A new factor takes as long as this many removals, and one more to so many unknowns.
const REMOVALS: usize = 8;
const UNKNOWNS_TO_A_REMOVAL: usize = 16;

/// The same for additions, which are made together.
const ADDITIONS: usize = 8;
const UNKNOWNS_TO_AN_ADDITION: usize = 5;

pub(crate) struct FreeFactor {
    /// In the factor's order.
    pub free: Vec<usize>,
    pub cholesky: Cholesky,
    /// Their `l2`.
    ridges: Vec<f64>,
    /// The columns of a softmax that are free in all classes.
    shifts: Vec<Range<usize>>,
}

/// A symmetric matrix's entry for two unknowns.
type Entry<'a> = &'a (dyn Fn(usize, usize) -> f64 + Sync);

impl FreeFactor {
    /// Whether adding some unknowns to those that are `kept` is quicker than a new factor.
    pub fn repays_extending(kept: usize, added: usize) -> bool {
        added <= ADDITIONS + kept / UNKNOWNS_TO_AN_ADDITION
    }

    /// The factor on some rising unknowns, with the `penalty`'s own Hessian. It is a `kept` one of the same matrix, updated,
    /// where that is quicker.
    pub(super) fn of(
        point: &ModelPoint<'_>,
        free: Vec<usize>,
        penalty: Entry<'_>,
        kept: Option<Self>,
    ) -> Self {
        let model = point.model;
        let hessian = model.hessian;
        let entry = |i: usize, j: usize| hessian[(i, j)] + penalty(i, j);
        let is_whole =
            |column: &Range<usize>| column.clone().all(|j| free.binary_search(&j).is_ok());
        let shifts: Vec<_> = model
            .whole_columns
            .iter()
            .filter(|column| is_whole(column))
            .cloned()
            .collect();
        let ridges = |free: &[usize]| Vec::from_iter(free.iter().map(|&j| model.terms[j].l2));
        let kept = kept.filter(|kept| kept.shifts == shifts && kept.ridges == ridges(&kept.free));
        if let Some(updated) = kept.and_then(|kept| kept.updated(&free, model.w.len(), &entry)) {
            return Self {
                ridges: ridges(&updated.free),
                ..updated
            };
        }
        let mut matrix = lower_triangle(&free, entry);
        // No slope is left along a shift of the classes. So curvature there changes no step, and prevents a weak pivot.
        for column in &shifts {
            let first = free.partition_point(|&j| j < column.start);
            let mut block = matrix.view_mut((first, first), (column.len(), column.len()));
            block.add_scalar_mut(block.diagonal().min());
        }
        Self {
            ridges: ridges(&free),
            free,
            cholesky: Cholesky::new(matrix),
            shifts,
        }
    }

    /// The same factor for a matrix of other members. `places` has the new place of each old one, unless it has gone.
    pub fn renumbered(mut self, places: &[Option<usize>]) -> Option<Self> {
        self.keep(&|j| places[j].is_some());
        self.free = self
            .free
            .iter()
            .map(|&j| places[j])
            .collect::<Option<_>>()?;
        let shifted =
            |column: &Range<usize>| Some(places[column.start]?..places[column.end - 1]? + 1);
        Some(Self {
            shifts: self.shifts.iter().map(shifted).collect::<Option<_>>()?,
            ..self
        })
    }

    /// Takes out the unknowns that are not wanted. So go the weak ones, which may be strong without them.
    fn keep(&mut self, is_wanted: &dyn Fn(usize) -> bool) {
        for n in (0..self.free.len()).rev() {
            if !is_wanted(self.free[n]) || self.cholesky.weak().last() == Some(&n) {
                self.cholesky.remove(n);
                self.free.remove(n);
                self.ridges.remove(n);
            }
        }
    }

    /// `None` if a new factor would be quicker.
    fn updated(mut self, free: &[usize], members: usize, entry: Entry<'_>) -> Option<Self> {
        let mut is_free = vec![false; members];
        for &j in free {
            is_free[j] = true;
        }
        let leaving = self.free.iter().filter(|&&j| !is_free[j]).count();
        if leaving == 0 && free.len() == self.free.len() {
            return Some(self);
        }
        if leaving > REMOVALS + free.len() / UNKNOWNS_TO_A_REMOVAL {
            return None;
        }
        self.keep(&|j| is_free[j]);
        let kept = self.free.len();
        if !Self::repays_extending(kept, free.len() - kept) {
            return None;
        }
        let mut is_joining = is_free;
        for &j in &self.free {
            is_joining[j] = false;
        }
        self.free.extend(free.iter().filter(|&&j| is_joining[j]));
        let added = DMatrix::from_fn(free.len(), free.len() - kept, |a, b| {
            entry(self.free[a], self.free[kept + b])
        });
        self.cholesky.extend(&added);
        Some(self)
    }
}

/// Of the matrix on some unknowns. The factorisation reads no more.
fn lower_triangle(unknowns: &[usize], entry: impl Fn(usize, usize) -> f64 + Sync) -> DMatrix<f64> {
    let size = unknowns.len();
    let mut matrix = DMatrix::zeros(size, size);
    let parts = parallel::parts(size_of_val(matrix.as_slice()), 0);
    parallel::fill(matrix.as_mut_slice(), size, parts, &|columns, entries| {
        for (b, column) in columns.zip(entries.chunks_exact_mut(size.max(1))) {
            for (to, &i) in column[b..].iter_mut().zip(&unknowns[b..]) {
                *to = entry(i, unknowns[b]);
            }
        }
    });
    matrix
}
