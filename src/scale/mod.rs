//! Fits beyond memory and beyond one machine: online, from shards, and across a cluster.

#[cfg(feature = "cluster")]
mod cluster;
mod crew;
#[cfg(feature = "cluster")]
mod link;
mod online;
mod rule;
mod shards;
#[cfg(feature = "io")]
mod spool;
mod streamed;

#[cfg(feature = "cluster")]
pub use cluster::Cluster;
pub use crew::AllReduce;
pub use online::Online;
pub use rule::Rule;
pub use shards::Shards;
#[cfg(feature = "io")]
pub use spool::Spool;
#[cfg(feature = "serde")]
pub(crate) use {
    online::Task,
    rule::{Kind, State},
};
