//! Exact fits, paths and folds on rows in shards, which one process or several workers load again for each sum.

#[cfg(feature = "serde")]
mod across;
#[cfg(feature = "serde")]
mod agreement;
mod doors;
#[cfg(feature = "serde")]
mod exchange;
mod loader;

mod pass;
mod paths;
mod shards;
mod source;
#[cfg(feature = "io")]
mod spill;
mod store;
mod streamed;
mod survey;
mod tuning;
mod whole;
#[cfg_attr(
    not(feature = "serde"),
    allow(unused, reason = "no workers can be made")
)]
mod workers;

pub use shards::Shards;
pub use workers::AllReduce;
#[cfg(feature = "cluster")]
pub(crate) use workers::check_worker;
#[cfg(any(feature = "cluster", feature = "mpi"))]
pub(crate) use workers::out_of_step;
#[cfg(feature = "frames")]
pub(crate) use {
    across::pose_across,
    pass::STRETCHES,
    source::pose_shards,
    spill::{Spill, Spilled},
};
#[cfg(feature = "io")]
pub(crate) use {
    shards::no_such_shard,
    workers::{Workers, digest},
};
