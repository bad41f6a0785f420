//! Formulas: from R's grammar to terms, from training rows to what each term needs, and from any row to its features.

mod arguments;
mod arithmetic;
mod automatic;
mod basis;
mod calendar;
mod call;
mod comparisons;
mod description;
mod details;
mod encoder;
mod expansion;
mod fitted;
mod groups;
mod growing;
mod hashing;
mod labels;
mod layout;
mod levels;
mod matching;
mod matrix;
mod own_terms;
mod plan;
mod polynomial;
mod predictor;
mod quantiles;
mod random;
mod reader;
mod response;
mod rows;
mod saved;
mod sharded;
mod smooth;
mod spline;
mod splitting;
mod syntax;
mod training;
mod varied;
mod words;

pub use description::Formula;
pub use details::Guess;
pub(crate) use details::RowDetails;
pub(crate) use encoder::{Encoder, Scratch, Shortcut};
pub use fitted::FittedFormula;
pub(crate) use layout::Space;

pub use predictor::Predictor;
pub(crate) use response::{Response, Roles, as_spelled_in, complete_groups};
pub(crate) use rows::{Entry, Rows};
pub(crate) use sharded::FrameShards;
pub(crate) use training::Training;
pub(crate) use varied::{Reading, Varied};
#[cfg(feature = "onnx")]
pub(crate) use {
    arithmetic::{Expression, Function, Use, apply, combine},
    basis::Basis,
    call::{Call, Recoding},
    groups::Groups,
    layout::Axis,
    levels::Levels,
    polynomial::Polynomial,
    spline::Spline,
    syntax::Operator,
};
