//! What is added to a risk: the L1 and L2 penalties, and bounds.

mod separable;
mod term;

pub(crate) use separable::Penalty;
pub use term::PenaltyTerm;
