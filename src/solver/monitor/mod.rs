//! The one stopping rule of all optimizers, and the record of what has happened.

mod existence;
mod record;
mod separation_watch;
mod stopping;
#[cfg(test)]
mod tests;

pub(crate) use record::Monitor;
pub(crate) use stopping::{Observer, Stopping};
