//! OWL-QN, or L-BFGS within an orthant (Andrew and Gao 2007), on the members of a working set.
//!
//! A step is one threaded pass, where a sweep of coordinate descent is serial and takes five times as long. It also needs
//! no restart for each Newton step, and along a path it keeps what it has learnt.

mod centred_jacobi;
mod class_shifts;
mod descent;
mod orthant;

pub(super) use descent::{Owlqn, SetColumns};
