//! Exact fits to rows in shards, which one process or several workers load again for each sum.

mod agreement;
mod fit;
mod message;
mod shards;
mod streamed;
mod survey;
mod workers;

#[cfg(any(feature = "cluster", feature = "mpi"))]
pub(crate) use message::out_of_step;
pub use shards::Shards;
#[cfg(feature = "io")]
pub(crate) use shards::no_such_shard;
pub use workers::AllReduce;
#[cfg(feature = "cluster")]
pub(crate) use workers::check_worker;
