//! Proximal Newton.

pub(super) mod by_sweeps;
pub(super) mod kept_hessian;
pub(super) mod path_history;
