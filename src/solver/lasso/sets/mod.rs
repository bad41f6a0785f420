//! Working sets.

pub(super) mod choice;
pub(super) mod narrow;
mod screening;
mod set_newton;
mod set_owlqn;
mod slopes;
mod streamed_set;
pub(super) mod working_set;
