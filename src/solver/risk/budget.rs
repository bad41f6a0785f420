//! The memory that a fit may take beyond its data, and how that is shared out.
//!
//! A fit needs a dozen vectors over the unknowns. All else only makes it quicker, and is left out where it does not fit.

use std::fmt::Arguments;

use crate::outcomes::{Result, fail, limits};

/// The point, the gradient, the step, the diagonal, one secant pair and what a proof adds.
const VECTORS: usize = 12;

/// The default is the size of the data, and this much more.
const ALLOWANCE: usize = 100_000_000;

/// Members and folds are fitted side by side, so by default each gets this part of the data's size.
const SIDE_BY_SIDE: usize = 16;

/// What a streamed fit holds of a working set by default. It is small, since the rest lies in the system's file cache for
/// as long as that has room, and is read from there nearly as quickly.
const HELD: usize = 16_000_000;

/// A Hessian, its partial sums and its factor.
const COPIES_OF_A_MATRIX: usize = 3;

/// All sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryBudget {
    /// Beyond the vectors.
    spare: usize,
    /// The user's.
    limit: Option<usize>,
}

impl MemoryBudget {
    pub fn for_data(data: usize, side_by_side: bool) -> Self {
        Self {
            spare: ALLOWANCE.saturating_add(data / if side_by_side { SIDE_BY_SIDE } else { 1 }),
            limit: None,
        }
    }

    /// Fails if the vectors and what is already `taken` do not fit.
    pub fn within(limit: usize, unknowns: usize, taken: usize) -> Result<Self> {
        let budget = Self {
            spare: limit,
            limit: Some(limit),
        };
        let needed = Self::vectors(unknowns).saturating_add(taken);
        budget.require(needed, format_args!("this fit"))?;
        Ok(Self {
            spare: limit - needed,
            ..budget
        })
    }

    /// Whether the user has set a limit.
    #[cfg(not(feature = "io"))]
    pub fn is_limited(self) -> bool {
        self.limit.is_some()
    }

    /// For a fit within this one.
    pub fn halved(self) -> Self {
        Self {
            spare: self.spare / 2,
            ..self
        }
    }

    pub fn vectors(unknowns: usize) -> usize {
        unknowns.saturating_mul(VECTORS * size_of::<f64>())
    }

    fn require(self, needed: usize, purpose: Arguments<'_>) -> Result<()> {
        let Some(limit) = self.limit else {
            return Ok(());
        };
        if needed <= self.spare {
            return Ok(());
        }
        let least = (limit - self.spare).saturating_add(needed);
        Err(fail!(
            TooLarge,
            "{purpose} needs {least} bytes, which is more than the {limit} allowed: raise `memory_limit`"
        ))
    }

    /// For the results of a pass's parts, before they are added up.
    pub fn for_partial_sums(self) -> usize {
        self.spare / 8
    }

    /// For numbers that are kept for each row, such as its curvature.
    pub fn for_rows(self) -> usize {
        self.spare / 4
    }

    /// For a method's matrices, its copy of the data and its secant pairs.
    pub fn for_method(self) -> usize {
        self.spare / 8 * 5
    }

    /// For the copy of a working set's columns that a streamed fit keeps in memory.
    pub fn for_held_columns(self) -> usize {
        self.limit.map_or(HELD, |_| self.for_method() / 2)
    }

    pub fn matrix(size: usize) -> usize {
        size.saturating_mul(size)
            .saturating_mul(COPIES_OF_A_MATRIX * size_of::<f64>())
    }

    /// Whether a matrix may be formed to save time.
    pub fn holds_matrix(self, size: usize) -> bool {
        size <= limits::HESSIAN && Self::matrix(size) <= self.for_method()
    }

    /// Whether some bytes may be taken where nothing else would do. Only the user's limit can forbid that.
    pub fn permits(self, bytes: usize) -> bool {
        self.limit.is_none() || bytes <= self.for_method()
    }

    pub fn permits_matrix(self, size: usize) -> bool {
        size <= limits::HESSIAN && self.permits(Self::matrix(size))
    }

    /// Fails if the user's limit forbids a matrix.
    pub fn require_matrix(self, size: usize) -> Result<()> {
        self.require_for_method(
            Self::matrix(size),
            format_args!("a Hessian of {size} unknowns"),
        )
    }

    /// Fails unless it [`permits`](Self::permits) some bytes.
    pub fn require_for_method(self, bytes: usize, purpose: Arguments<'_>) -> Result<()> {
        self.require(bytes.div_ceil(5).saturating_mul(8), purpose)
    }
}
