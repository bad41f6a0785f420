//! Many classes from a binary learner.

mod codes;
mod multilabel;
mod one_vs_all;
mod one_vs_one;
mod strategy;
mod trainer;

pub use codes::OutputCodes;
pub use multilabel::Multilabel;
pub use one_vs_all::OneVsAll;
pub use one_vs_one::OneVsOne;
pub use strategy::MulticlassStrategy;
pub use trainer::{Split, Trainer};
