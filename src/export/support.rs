//! Which models the other formats can hold.

use crate::base::{Real, Result, ensure};
use crate::loss::{CrossEntropy, ScaledCrossEntropy, Softmax};
use crate::model::{Decoder, Ensemble, Linear};

/// Whether a marker is one of the losses whose scores are known to be log-odds.
pub(super) fn gives_probabilities<F>() -> bool {
    [typeid::of::<CrossEntropy>(), typeid::of::<ScaledCrossEntropy>(), typeid::of::<Softmax>()]
        .contains(&typeid::of::<F>())
}

/// The one matrix of a one-vs-all ensemble.
pub(super) fn one_vs_all<T: Real, F>(ensemble: &Ensemble<Linear<T, F>>) -> Result<&Linear<T>> {
    ensure!(
        ensemble.decoder == Decoder::Largest,
        Unsupported,
        "this format cannot hold one-vs-one or output codes: use `OneVsAll` or `SoftmaxRegression`"
    );
    Ok(ensemble.stacked())
}
