//! Reading a fit as a statistician does: standard errors, tests, intervals, effects, influence and pictures.
//!
//! ```
//! use logitron::{Dataset, LogisticRegression};
//!
//! let data = Dataset::trials(&[[0.0], [1.0]], &[10, 30], &[40, 40])?.feature_names(["treated"]);
//! let treated = LogisticRegression::new().infer(&data)?.terms().estimate("treated")?;
//! assert!((treated.odds_ratio()? - 9.0).abs() < 1e-6 && treated.p_value() < 1e-4);
//! # Ok::<(), logitron::Error>(())
//! ```

// It may use `tuning` and all that that uses.

mod average;
mod dispersion;
mod display;
mod distribution;
mod effects;
mod errors;
mod evaluation;
mod fit;
mod hypothesis;
mod influence;
mod information;
mod learners;
mod own_penalties;
#[cfg(feature = "plot")]
pub(crate) mod plot;
#[cfg(feature = "frames")]
mod posterior;
mod prediction;
mod profile;
mod proportional;
mod restriction;
mod robust;
mod selection;
mod sheet;
mod summary;
mod table;
mod units;

pub use dispersion::Overdispersion;
pub use errors::Robust;
pub use evaluation::{Aim, Evaluation};
pub(crate) use fit::Fit;
pub use fit::Inference;
pub use influence::Influence;
#[cfg(feature = "plot")]
pub use plot::Picture;
pub use prediction::ProbabilityIntervals;
pub use selection::Selected;
#[cfg(feature = "plot")]
pub(crate) use sheet::unquoted;
pub use table::{ChiSquaredTest, Estimate, Term, Terms};
#[cfg(feature = "frames")]
pub(crate) use {
    average::{Average, Scale},
    display::limit_names,
    evaluation::{Outcome, Tested},
    own_penalties::write_own_penalties,
    sheet::{Figure, Sheet, number},
    table::{Heading, Role},
};
