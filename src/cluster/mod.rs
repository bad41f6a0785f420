//! An all-reduce between processes and machines, on timely dataflow.

mod exchange;
mod link;
mod member;

pub use member::Cluster;
