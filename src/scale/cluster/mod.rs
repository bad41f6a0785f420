//! An all-reduce between processes and machines, on MPI or on timely dataflow.

#[cfg(feature = "cluster")]
mod dataflow;
mod engine;
#[cfg(feature = "mpi")]
mod finalize;
#[cfg(feature = "cluster")]
mod forming;
#[cfg(feature = "cluster")]
mod handshake;
#[cfg(feature = "cluster")]
mod link;
#[cfg(feature = "cluster")]
mod member;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "cluster")]
mod record;
#[cfg(feature = "mpi")]
mod roll_call;

pub use engine::Engine;
#[cfg(feature = "cluster")]
pub use member::Cluster;
