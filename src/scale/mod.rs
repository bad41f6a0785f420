//! Fits beyond memory and beyond one machine: online, from shards, and across a cluster.

#[cfg(feature = "cluster")]
mod cluster;
mod crew;
#[cfg(feature = "cluster")]
mod exchange;
mod fit;
#[cfg(feature = "cluster")]
mod link;
mod message;
mod online;
mod rule;
mod scaler;
mod shards;
mod streamed;
mod survey;

#[cfg(feature = "cluster")]
pub use cluster::Cluster;
pub use crew::AllReduce;
pub use online::Online;
pub use rule::UpdateRule;
pub use shards::Shards;
#[cfg(feature = "io")]
pub(crate) use shards::no_such_shard;
#[cfg(feature = "serde")]
pub(crate) use {
    online::Task,
    rule::{Method, State},
    scaler::Scaler,
};
