//! An all-reduce between processes and machines, on timely dataflow.

mod confined;
#[cfg(feature = "cluster")]
mod dataflow;
#[cfg(feature = "cluster")]
mod link;
#[cfg(feature = "cluster")]
mod member;

#[cfg(feature = "cluster")]
pub use {dataflow::Timely, member::Cluster};
