//! Exact fits to rows in shards, which one process or several workers load again for each sum.

mod agreement;
mod fit;
mod lanes;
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
mod workers;

#[cfg(any(feature = "cluster", feature = "mpi"))]
pub(crate) use message::out_of_step;
pub use shards::Shards;
#[cfg(feature = "io")]
pub(crate) use shards::no_such_shard;
pub use workers::AllReduce;
#[cfg(feature = "cluster")]
pub(crate) use workers::check_worker;
