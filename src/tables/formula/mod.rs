//! Formulas: from R's grammar to terms, from training rows to what each term needs, and from any row to its features.

mod arithmetic;
mod basis;
mod call;
mod description;
mod details;
mod encoder;
mod expansion;
mod fitted;
mod hashing;
mod layout;
mod levels;
mod matrix;
mod plan;
mod polynomial;
mod predictor;
mod quantiles;
mod response;
mod rows;
mod saved;
mod sharded;
mod spline;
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
pub(crate) use response::{Roles, complete_groups};
pub(crate) use rows::{Entry, Rows};
pub(crate) use sharded::FrameShards;
pub(crate) use training::Training;
pub(crate) use varied::{Reading, Varied};
#[cfg(feature = "onnx")]
pub(crate) use {
    arithmetic::{Expression, Function},
    basis::Basis,
    call::Call,
    layout::Axis,
    levels::Levels,
    syntax::Operator,
};
