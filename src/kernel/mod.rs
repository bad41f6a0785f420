//! The arithmetic that takes the time: scalars, vector lanes, cache blocks, threads and random numbers. Nothing here knows of
//! labels or models.
//!
//! It may use only `outcomes`.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod cholesky;
mod clock;
mod columns;
mod dense;
mod design;
mod entries;
mod gram;
mod lanes;
mod loan;
mod lockstep;
mod logistic;
pub(crate) mod long;
mod math;
mod matrix;
mod memory;
mod narrow;
#[cfg(feature = "io")]
mod number;
mod outputs;
pub(crate) mod parallel;
mod partial_gram;
mod product;
mod random;
mod rare;
mod real;
mod rounded;
mod row;
mod simd;
mod sort;
mod sparse;
mod split_columns;
mod sweep;
#[cfg(feature = "io")]
mod tape;
#[cfg(test)]
mod tests;
mod tile;
pub(crate) mod vector;

pub(crate) use cholesky::Cholesky;
pub(crate) use clock::Stopwatch;
pub(crate) use columns::{Column, Columns};
pub(crate) use dense::Dense;
pub(crate) use design::Design;
pub(crate) use gram::fills_tiles;
pub(crate) use loan::lend;
pub(crate) use lockstep::{Lane, Request, in_lockstep};
pub(crate) use logistic::{
    Outputs, cross_entropy, probabilities, softmax, softmax_row, softmax_slopes,
};
pub(crate) use matrix::{combination, congruence, cross_product, times_transposed};
#[cfg(feature = "frames")]
pub(crate) use memory::check_headroom;
pub(crate) use memory::{Aligned, can_reserve, check_memory, zeros};
#[cfg(feature = "io")]
pub(crate) use memory::{no_memory, reserve, try_zeros};
#[cfg(feature = "io")]
pub(crate) use number::{digits, number, short_number};
pub use random::Order;
pub(crate) use random::{Random, Visits};
pub use real::Real;
pub(crate) use real::Slice;
pub(crate) use rounded::Rounded;
#[cfg(feature = "serde")]
pub(crate) use simd::instructions;
#[cfg(feature = "io")]
pub(crate) use sort::sort_entries;
pub(crate) use sort::{ranks, sort_by, sort_by_key};
pub(crate) use sparse::{Buffer, Pattern};
pub(crate) use split_columns::{SplitColumn, SplitColumns, add_products, push_move, rough_dot};
pub(crate) use sweep::{Precision, Sweep};

#[cfg(feature = "io")]
pub(crate) use tape::Tape;
