//! The arithmetic that takes the time: vector lanes, cache blocks and threads. Nothing here knows of labels or losses.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod cholesky;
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
mod narrow;
mod outputs;
mod pages;
pub(crate) mod parallel;
mod partial_gram;
mod product;
mod rare;
mod rounded;
mod row;
mod simd;
mod sparse;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;
mod transposed;
pub(crate) mod vector;

pub(crate) use cholesky::Cholesky;
pub(crate) use columns::{Column, Columns};
pub(crate) use dense::Dense;
pub(crate) use design::Design;
pub(crate) use gram::fills_tiles;
pub(crate) use loan::lend;
pub(crate) use lockstep::{Lane, Request, in_lockstep};
pub(crate) use logistic::{Outputs, cross_entropy, probabilities, softmax, softmax_row, softmax_slopes};
pub(crate) use matrix::{combination, times_transposed};
pub(crate) use pages::zeros;
pub(crate) use rounded::Rounded;
pub(crate) use simd::instructions;
pub(crate) use sparse::{Buffer, Pattern};
pub(crate) use sweep::{Precision, Sweep};
pub(crate) use transposed::Transposed;
