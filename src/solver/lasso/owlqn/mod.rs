//! OWL-QN.

mod centred_jacobi;
pub(super) mod descent;
mod orthant;
