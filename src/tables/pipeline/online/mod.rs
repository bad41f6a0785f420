//! A formula with a learner that sees each row once.

mod learning;
mod saved;
mod scoring;

pub use learning::OnlinePipeline;
