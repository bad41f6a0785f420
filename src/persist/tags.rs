//! What each saved part says of itself: its format version, its scalar type and its loss.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Real, Result, ensure};
use crate::loss::{CrossEntropy, ScaledCrossEntropy, Softmax, Squared, SquaredHinge};

/// The first field of everything that is saved. It fails to load before the fields that a newer version has changed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub(super) struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        1
    }
}

impl TryFrom<u32> for Version {
    type Error = Error;
    fn try_from(version: u32) -> Result<Self> {
        ensure!(
            version == 1,
            Format,
            "it has format version {version}, but this logitron reads version 1: upgrade to a newer one"
        );
        Ok(Self)
    }
}

pub(super) fn scalar_name<T: Real>() -> &'static str {
    if T::SINGLE { "f32" } else { "f64" }
}

pub(super) fn check_scalar<T: Real>(saved: &str) -> Result<()> {
    ensure!(
        saved == scalar_name::<T>(),
        Format,
        "it was saved with the scalar type {saved:?}, not {}: load it as that",
        scalar_name::<T>()
    );
    Ok(())
}

/// The loss that a marker type stands for.
pub(super) fn loss_name<F>() -> &'static str {
    let known = [
        (typeid::of::<()>(), "none"),
        (typeid::of::<CrossEntropy>(), "cross-entropy"),
        (typeid::of::<ScaledCrossEntropy>(), "scaled-cross-entropy"),
        (typeid::of::<Softmax>(), "softmax"),
        (typeid::of::<Squared>(), "squared"),
        (typeid::of::<SquaredHinge>(), "squared-hinge"),
    ];
    known.iter().find(|(id, _)| *id == typeid::of::<F>()).map_or("custom", |(_, name)| name)
}
