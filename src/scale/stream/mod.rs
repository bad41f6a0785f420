//! Exact fits, paths and folds on rows in shards, which one process or several workers load again for each sum.

mod agreement;
mod doors;
mod loader;
mod message;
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
mod workers;

#[cfg(any(feature = "cluster", feature = "mpi"))]
pub(crate) use message::out_of_step;
pub use shards::Shards;
pub use workers::AllReduce;
#[cfg(feature = "cluster")]
pub(crate) use workers::check_worker;
#[cfg(feature = "io")]
pub(crate) use {
    message::Message,
    shards::no_such_shard,
    workers::{Workers, digest},
};
#[cfg(feature = "frames")]
pub(crate) use {
    pass::STRETCHES,
    source::{pose_across, pose_shards},
    spill::{Spill, Spilled},
};
