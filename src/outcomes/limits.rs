//! The sizes past which a request is refused, before any memory is set aside for it.
//!
//! ```
//! let labels = Vec::from_iter(0..=logitron::limits::CLASSES);
//! assert!(logitron::SoftmaxRegression::new().fit(&vec![[0.0]; labels.len()], &labels).is_err());
//! ```

/// The most classes that a target may have.
pub const CLASSES: usize = 10_000;

/// The most features that a matrix may have.
pub const FEATURES: usize = 1 << 28;

/// The most coefficients that a model may have: features times rows of coefficients. They take 2 GiB as `f64`.
pub const COEFFICIENTS: usize = 1 << 28;

/// The most unknowns for which a Hessian is stored as a matrix. It takes 512 MiB.
pub const HESSIAN: usize = 8192;

/// The most binary problems that a multiclass strategy may train: one-vs-one on 447 classes.
pub const MEMBERS: usize = 100_000;

/// The most cells in a table of scores or probabilities: rows times classes. They take 16 GiB as `f64`.
pub const SCORES: usize = 1 << 31;

/// The most bytes in one line of a table or of LIBSVM text.
pub const LINE: usize = 1 << 28;

/// The most rows times scores-to-a-row squared for leverages and leave-one-out, which keep a block for each row. They
/// take 2 GiB.
pub const ROW_BLOCKS: usize = 1 << 28;

/// The most rows times folds that [`Folds::split`](crate::Folds::split) lists at once. They take 1 GiB.
pub const SPLIT_ROWS: usize = 1 << 27;

/// The most terms that a formula may have, once its `.`, `*` and `^` are written out.
pub const TERMS: usize = 100_000;

/// The most columns that a formula may make of its terms.
pub const FORMULA_COLUMNS: usize = 1 << 26;

/// The most strengths that a formula's terms may choose for themselves. A curve has two, and a random effect one.
pub const OWN_PENALTIES: usize = 1000;

/// The most brackets, signs and powers of a formula that may lie within each other.
pub const NESTING: usize = 32;

/// The most rows times cases in one stratum of a conditional fit, or times controls if those are fewer; and the most rows in
/// all strata, where a weight counts as copies. The exact likelihood's tables then take 1 GiB.
pub const STRATUM: usize = 1 << 26;
