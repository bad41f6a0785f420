//! The solver.

pub(crate) mod auto;
pub(crate) mod certify;
pub(crate) mod lasso;
pub(crate) mod monitor;
pub(crate) mod penalty;
pub(crate) mod risk;
pub(crate) mod step;
