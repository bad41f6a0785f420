//! Beyond one machine's memory: online learners, shards and clusters.
//!
//! ```
//! use logitron::scale::Online;
//!
//! let mut online = Online::logistic();
//! for (x, y) in [(1.0, false), (9.0, true), (2.0, false), (8.0, true)] {
//!     online.learn_row(&[x], &y)?;
//! }
//! assert_eq!(online.model()?.predict(&[[10.0]])?, [true]);
//! # Ok::<(), logitron::Error>(())
//! ```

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
