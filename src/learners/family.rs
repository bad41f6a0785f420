//! The problems that a learner poses on some rows.

use super::multiclass::Members;
use super::{Matching, Ordering};
use crate::inputs::Observations;
use crate::losses::Loss;

#[derive(Clone)]
pub(crate) enum Family<'a> {
    /// One loss on all rows.
    Single(&'a dyn Loss),
    /// One binary loss on each of several labellings of the rows.
    Members(&'a dyn Loss, Members),
    Ordinal(Ordering),
    Conditional(Matching),
}

impl Family<'_> {
    pub fn problems(&self) -> usize {
        match self {
            Self::Members(_, members) => members.count(),
            _ => 1,
        }
    }

    /// The same family for a `part` that consists of some of the `rows`.
    pub fn on_rows(&self, rows: &[usize], part: &Observations<'_>) -> Self {
        match self {
            Self::Single(_) | Self::Ordinal(_) => self.clone(),
            Self::Members(loss, members) => Self::Members(*loss, members.on_rows(rows, part)),
            Self::Conditional(matching) => Self::Conditional(matching.on_rows(rows)),
        }
    }
}
