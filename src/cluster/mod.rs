//! An all-reduce between processes and machines, on MPI or on timely dataflow.

mod confined;
#[cfg(feature = "cluster")]
mod dataflow;
#[cfg(feature = "cluster")]
mod link;
#[cfg(feature = "cluster")]
mod member;
#[cfg(feature = "mpi")]
mod mpi;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
#[cfg(feature = "cluster")]
pub use {dataflow::Timely, member::Cluster};
