//! What each saved part says of itself: its format version, its scalar type and its loss.

use serde::{Deserialize, Serialize};

use crate::kernel::Real;
use crate::losses::{
    Cloglog, CrossEntropy, LinkFunction, Probit, ScaledCrossEntropy, Softmax, Squared, SquaredHinge,
};
use crate::outcomes::{Error, Result, ensure};

/// The first field of everything that is saved. It fails to load before the fields that a newer version has changed.
/// A part is written in the oldest version that holds it, and `NEWEST` is the last in which its kind changed.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub(crate) struct Version<const NEWEST: u32 = 1>(pub u32);

impl<const NEWEST: u32> From<Version<NEWEST>> for u32 {
    fn from(Version(version): Version<NEWEST>) -> Self {
        version
    }
}

impl<const NEWEST: u32> TryFrom<u32> for Version<NEWEST> {
    type Error = Error;
    fn try_from(version: u32) -> Result<Self> {
        check_version(version, NEWEST).map(|()| Self(version))
    }
}

pub(super) fn check_version(version: u32, newest: u32) -> Result<()> {
    ensure!(
        (1..=newest).contains(&version),
        Format,
        "it has format version {version}, but this logitron reads up to version {newest} of that kind: upgrade to a newer one"
    );
    Ok(())
}

pub(crate) fn scalar_name<T: Real>() -> &'static str {
    if T::SINGLE { "f32" } else { "f64" }
}

pub(crate) fn check_scalar<T: Real>(saved: &str) -> Result<()> {
    ensure!(
        saved == scalar_name::<T>(),
        Format,
        "it was saved with the scalar type {saved:?}, not {}: load it as that",
        scalar_name::<T>()
    );
    Ok(())
}

/// The loss that a marker type stands for.
pub(crate) fn loss_name<F>() -> &'static str {
    let known = [
        (typeid::of::<()>(), "none"),
        (typeid::of::<CrossEntropy>(), "cross-entropy"),
        (typeid::of::<ScaledCrossEntropy>(), "scaled-cross-entropy"),
        (typeid::of::<Probit>(), "probit"),
        (typeid::of::<Cloglog>(), "cloglog"),
        (typeid::of::<Softmax>(), "softmax"),
        (typeid::of::<Squared>(), "squared"),
        (typeid::of::<SquaredHinge>(), "squared-hinge"),
    ];
    known
        .iter()
        .find(|(id, _)| *id == typeid::of::<F>())
        .map_or("custom", |(_, name)| name)
}

pub(super) fn is_log_odds(loss: &str) -> bool {
    [
        loss_name::<CrossEntropy>(),
        loss_name::<ScaledCrossEntropy>(),
        loss_name::<Softmax>(),
    ]
    .contains(&loss)
        || link_of(loss) != LinkFunction::Logit
}

pub(super) fn link_of(loss: &str) -> LinkFunction {
    let others = [LinkFunction::Probit, LinkFunction::Cloglog];
    others
        .into_iter()
        .find(|&link| named_by(link, "") == loss)
        .unwrap_or(LinkFunction::Logit)
}

/// A loss's name, unless a link has outlasted its marker.
pub(super) fn named_by(link: LinkFunction, loss: &str) -> &str {
    match link {
        LinkFunction::Logit => loss,
        LinkFunction::Probit => loss_name::<Probit>(),
        LinkFunction::Cloglog => loss_name::<Cloglog>(),
    }
}
