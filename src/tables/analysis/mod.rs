//! Inference for a formula: by term and by variable, where the solver knows only columns.

mod curve;
#[cfg(feature = "plot")]
mod curve_plot;
mod effects;
mod fit;
mod term_tests;
mod variable;

pub use curve::Curve;
pub use fit::Analysis;
pub use term_tests::{TermTest, TermTests};
