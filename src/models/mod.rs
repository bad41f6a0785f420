//! Fitted models: predicting, saving, loading and exporting. They are plain data, with nothing of the optimizer left in them.
//!
//! ```
//! use logitron::LogisticRegression;
//! use logitron::models::LogisticModel;
//!
//! let model: LogisticModel<bool> = LogisticRegression::new().l2(0.1).fit(&[[-1.0], [1.0]], &[false, true])?;
//! assert!(model.coefficients()[0] > 0.0 && model.probability_of(&[[2.0]], true)?[0] > 0.9);
//! # Ok::<(), logitron::Error>(())
//! ```

// It may use `inputs` and `losses`, but not `solver`. A new file format for models goes in `export`.

mod classifier;
mod coefficients;
mod coupling;
mod cumulative;
mod ensemble;
pub(crate) mod export;
mod linear;
mod multilabel;
mod predictions;
mod probabilities;
#[cfg(feature = "serde")]
pub(crate) mod saved;
mod scorer;
mod threshold;

#[cfg(feature = "serde")]
pub(crate) use classifier::event_of_given;
pub use classifier::{LogisticModel, Model, SoftmaxModel};
pub(crate) use coefficients::Coefficients;
#[cfg(feature = "frames")]
pub(crate) use coefficients::{HIGHER_CLASSES, toward_label};
pub(crate) use coupling::pairs;
pub(crate) use cumulative::Cuts;
pub use cumulative::{Cumulative, OrdinalModel};
pub(crate) use ensemble::Decoder;
pub use ensemble::Ensemble;
pub(crate) use ensemble::several_scores;
pub use linear::Linear;
pub(crate) use linear::{softplus, wrong_width};
pub use multilabel::MultilabelModel;
pub(crate) use predictions::Predictions;
#[cfg(feature = "serde")]
pub use saved::{AnyModel, AnyScorer, load, save};
pub use scorer::Scorer;
#[cfg(feature = "frames")]
pub(crate) use scorer::not_balanced;
pub(crate) use threshold::log_odds;
