//! Learners that see each row once.

mod learner;
mod row;
mod rule;
#[cfg(feature = "serde")]
mod saved;
mod scaler;

pub use learner::Online;
pub use rule::UpdateRule;
#[cfg(feature = "serde")]
pub(crate) use {
    row::Task,
    rule::{RuleKind, RuleState},
    scaler::Scaler,
};
