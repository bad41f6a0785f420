//! What an optimizer is given: the function, the stopping rule, and the record of what has happened.

mod definition;
mod optimizer;
mod stopping;

pub use definition::Problem;
pub(crate) use definition::{Function, Point};
pub(crate) use optimizer::steps_setter;
pub use optimizer::{Capability, Optimizer};
pub(crate) use stopping::{Excess, Step, Stopping, diverged};
