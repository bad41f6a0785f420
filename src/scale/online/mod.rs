//! Learners that see each row once.

mod learner;
mod row;
mod rule;
#[cfg(feature = "serde")]
mod saved;
mod scaler;
mod task;

pub use learner::Online;
#[cfg(feature = "frames")]
pub(crate) use learner::{LARGEST, Readout};
pub use rule::UpdateRule;
