//! What a walk leaves behind for a later one on the same problem, at a penalty nearby.

use std::sync::Arc;

use nalgebra::DVector;

use crate::solver::{Penalty, RowBasis};

#[derive(Clone, Default)]
pub(crate) struct Resume {
    /// In the risk's own terms. Beside a guide, it is the distance from that.
    pub w: DVector<f64>,
    /// The mean loss there.
    pub loss: f64,
    /// With its scales. Like the next two, those took passes to find, and are the same at any strength.
    pub penalty: Option<Penalty>,
    pub uninformed: Option<Arc<[usize]>>,
    pub row_basis: Option<Arc<RowBasis>>,
}

/// One for each problem of a family, but those that were left out.
pub(crate) type Resumes = Vec<Option<Resume>>;

impl Resume {
    pub fn at(w: DVector<f64>) -> Self {
        Self {
            w,
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.w.as_slice()) + self.row_basis.as_ref().map_or(0, |basis| basis.bytes())
    }

    /// The same, moved by a `share` of the way to another.
    pub fn toward(&self, other: &Self, share: f64) -> Self {
        Self {
            w: &self.w + share * (&other.w - &self.w),
            ..self.clone()
        }
    }
}
