//! Scale.

#[cfg(any(feature = "cluster", feature = "mpi"))]
mod cluster;
mod online;
pub(crate) mod stream;

#[cfg(feature = "cluster")]
pub use cluster::Cluster;
#[cfg(any(feature = "cluster", feature = "mpi"))]
pub use cluster::Engine;
pub use online::{Online, UpdateRule};
pub use stream::{AllReduce, Shards};
