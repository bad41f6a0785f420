//! Judging a model by its predictions for rows whose classes are known.

mod auc;
mod calibration;
mod decision;
mod doors;
mod judged;
mod means;
mod measures;
mod report;
mod tested;

pub use decision::Aim;
pub use measures::Evaluation;
#[cfg(feature = "frames")]
pub(crate) use tested::{Outcome, Tested};
