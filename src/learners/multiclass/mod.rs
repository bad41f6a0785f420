//! Many classes from a binary learner.

mod codes;
mod members;
mod multilabel;
mod one_vs_all;
mod one_vs_one;
mod split;
mod strategy;
mod trainer;

pub use codes::OutputCodes;
pub(crate) use members::{LabelLists, Members, not_splittable};
pub use multilabel::Multilabel;
pub use one_vs_all::OneVsAll;
pub use one_vs_one::OneVsOne;
pub(crate) use split::Sides;
pub use split::Split;
pub use strategy::MulticlassStrategy;
pub(crate) use strategy::ensemble;
pub use trainer::Trainer;
