//! Ridge penalties that go by term, with the strengths that maximise Laplace's approximation of the marginal likelihood.
//!
//! A ridge of `1/τ` on a block of columns is a normal prior of variance `τ` on their coefficients. With `L` for minus the
//! log-likelihood and `S` for the diagonal matrix of all ridges, the variances minimise
//!
//! ```text
//! V = L(ŵ) + ½·ŵᵀSŵ + ½·ln|XᵀWX + S| + ½·Σ ln τ
//! ```
//!
//! where `ŵ` is the ridge fit, and `W` the rows' expected information there.
//!
//! - With random effects, this is lme4's criterion (Bates et al. 2015). The fixed coefficients are *held* out of the ridge fit and of
//!   the determinant, and minimise `V` along with the variances.
//! - Without them it is mgcv's REML, with `W` taken as given, as in its `bam` and in Wood and Fasiolo (2017). Where terms can separate
//!   the classes, `V` would otherwise fall for ever as `W` vanishes, and choose no penalty at all.
//!
//! Each round of `search` has the solver find `ŵ` (`ridge`), expands `V` around it (`laplace`), and minimises that expansion
//! without reading the rows again (`scoring`). `columns` says which part each column plays, `rows` holds their values, and
//! `arrowhead` is the algebra that makes a factor of many levels cheap.

mod arrowhead;
mod columns;
mod fit;
mod laplace;
mod pooling;
mod posterior;
mod ridge;
mod rows;
mod scoring;
mod search;
mod terms;

pub(crate) use fit::{MarginalFit, Request};
pub(crate) use posterior::Posterior;
pub(crate) use terms::{Block, BlockKind, OwnKind, OwnTerm, TermPart};
