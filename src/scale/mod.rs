//! Beyond one machine's memory: online learners, shards and clusters.

// Shards are one more source of rows for the learners. It may use every module but `io` and `tables`.

#[cfg(any(feature = "cluster", feature = "mpi"))]
mod cluster;
pub(crate) mod online;
pub(crate) mod stream;

#[cfg(feature = "cluster")]
pub use cluster::Cluster;
#[cfg(any(feature = "cluster", feature = "mpi"))]
pub use cluster::Engine;
pub use online::{Online, UpdateRule};
pub use stream::{AllReduce, Shards};
