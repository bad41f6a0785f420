//! Which models the other formats can hold.

use crate::kernel::Real;
use crate::losses::LinkFunction;
use crate::models::{Decoder, Ensemble, Linear, Model};
use crate::outcomes::{Result, ensure};

/// Other programs take a score's sign for its class.
pub(crate) fn check_link(link: LinkFunction) -> Result<()> {
    ensure!(
        link.median() == 0.0,
        Unsupported,
        "this format cannot hold the complementary log-log link: save the model as JSON"
    );
    Ok(())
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

/// Other programs predict a class from the features alone.
pub(super) fn check_self_contained<L, S>(model: &Model<L, S>) -> Result<()> {
    ensure!(
        !model.needs_offsets,
        Unsupported,
        "this format cannot hold a model that needs offsets: save it as JSON"
    );
    model.require_classes()
}

#[cfg(feature = "serde")]
pub(super) fn no_thresholds() -> crate::outcomes::Error {
    crate::outcomes::fail!(
        Unsupported,
        "this format cannot hold an ordinal model: save it as JSON"
    )
}
