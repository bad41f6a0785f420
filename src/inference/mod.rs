//! Reading a fit as a statistician does: standard errors, tests, intervals, effects and influence.

mod display;
mod distribution;
mod effects;
mod errors;
mod fit;
mod hypothesis;
mod influence;
mod prediction;
mod profile;
mod restriction;
mod robust;
mod table;

pub use errors::Robust;
pub use fit::Inference;
pub use hypothesis::ChiSquaredTest;
pub use influence::Influence;
pub use prediction::ProbabilityIntervals;
pub use table::{Estimate, Term, Terms};
