//! Saving and loading. The structs here are the file format, and are apart from the private fields that they fill.
//!
//! A released version's structs never change: a new layout gets new structs, and the old ones convert to it.

#[cfg(feature = "io")]
mod coding;
mod model;
mod online;
mod report;

use std::io::{BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{Error, ErrorKind, Real, Result, ensure};
use crate::loss::{CrossEntropy, ScaledCrossEntropy, Softmax, Squared, SquaredHinge};

/// Saves a model, a scorer, an [`Online`](crate::Online) learner, a coding, or any mix of them as JSON.
///
/// The file is replaced in one step, so a reader or a crash sees the old one or the new one, whole.
///
/// ```
/// use logitron::{CrossEntropy, Linear, LogisticRegression, Model};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.json");
/// let model = LogisticRegression::new().l2(0.1).fit(&[[0.0], [1.0]], &["no", "yes"])?;
/// logitron::save(&path, &model)?;
/// let loaded: Model<String, Linear<f64, CrossEntropy>> = logitron::load(&path)?;
/// assert_eq!(loaded.probabilities(&[[0.3]])?, model.probabilities(&[[0.3]])?);
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Errors
/// If the file cannot be written.
pub fn save(path: impl AsRef<Path>, value: &impl Serialize) -> Result<()> {
    let path = path.as_ref();
    let write = || -> std::io::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // A plain new file gets the user's usual permissions, where a temporary one would be private.
        let file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        let mut out = BufWriter::new(file.as_file());
        serde_json::to_writer(&mut out, value)?;
        out.flush()?;
        drop(out);
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| Error::from(error).within(path.display()))
}

/// Loads what [`save`] wrote, and checks it. A loaded model predicts the same bits.
///
/// # Errors
/// If the file cannot be read, is cut short or inconsistent, holds another type, or is from a newer version.
pub fn load<V: DeserializeOwned>(path: impl AsRef<Path>) -> Result<V> {
    let parse = |bytes: Vec<u8>| {
        serde_json::from_slice(&bytes).map_err(|error| {
            let cause = if error.is_eof() { "the file is cut short" } else { "the file is not what was asked for" };
            Error::new(ErrorKind::Format, error).within(cause)
        })
    };
    std::fs::read(&path).map_err(Error::from).and_then(parse).map_err(|error| error.within(path.as_ref().display()))
}

/// The first field of everything that is saved. It fails to load before the fields that a newer version has changed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
struct Version;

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

fn scalar_name<T: Real>() -> &'static str {
    if T::SINGLE { "f32" } else { "f64" }
}

fn check_scalar<T: Real>(saved: &str) -> Result<()> {
    ensure!(
        saved == scalar_name::<T>(),
        Format,
        "it was saved with the scalar type {saved:?}, not {}: load it as that",
        scalar_name::<T>()
    );
    Ok(())
}

/// The loss that a marker type stands for.
fn loss_name<F>() -> &'static str {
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
