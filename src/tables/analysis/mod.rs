//! Inference for a formula: by term and by variable, where the solver knows only columns.

mod comparisons;
mod curve;
#[cfg(feature = "plot")]
mod curve_plot;
mod dose_response;
mod effects;
mod fit;
mod question;
mod term_tests;
mod variable;

pub use curve::Curve;
pub use dose_response::DoseResponse;
pub use fit::Analysis;
pub use question::Variable;
pub use term_tests::{TermTest, TermTests};
