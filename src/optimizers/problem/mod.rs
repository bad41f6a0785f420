//! What an optimizer is given: the function and its monitor, behind one public type.

mod check;
mod definition;
mod optimizer;
mod solve;

pub(crate) use check::diverged;
pub use definition::Problem;
pub(crate) use optimizer::steps_setter;
pub use optimizer::{Capability, Optimizer};
