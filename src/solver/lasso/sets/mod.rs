//! Working sets (Johnson and Guestrin 2015), for many features of which few are, or may become, non-zero.
//!
//! A round has three steps, which are the methods of [`WorkingSet`]: *screen* the unknowns for a set, *solve* the problem
//! on it, and *check* the solution's dual point on all the others. A new solver is a variant of `SetSolver`, and a rule in
//! `choice.rs` that says when it runs.

mod batch;
mod choice;
mod full_pass;
mod gradient_sets;
mod narrow;
mod round;
mod schedule;
mod screening;
mod set_blocks;
mod set_newton;
mod set_owlqn;
mod set_shape;
mod set_solver;
mod set_sweeps;
mod slopes;
mod working_set;

pub(crate) use choice::SetMethod;
pub(crate) use gradient_sets::OnGradientSets;
pub(crate) use round::{Round, Task};
pub(crate) use schedule::{Continuation, Schedule};
pub(crate) use working_set::WorkingSet;
