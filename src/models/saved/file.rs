use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::mem::discriminant;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tags::check_version;
use crate::outcomes::{Error, Result, ensure, fail};

/// Saves a model, a scorer, an [`Online`](crate::Online) learner, a coding, a pipeline's model, or any mix of them as JSON.
///
/// The file is replaced in one step, so a reader or a crash sees the old one or the new one, whole. It keeps its
/// permissions, and a link to it stays a link. Only a file that `save` has written is replaced, so a slip cannot cost you
/// your data.
///
/// ```
/// use logitron::{LogisticModel, LogisticRegression};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.json");
/// let model = LogisticRegression::new().l2(0.1).fit(&[[0.0], [1.0]], &["no", "yes"])?;
/// logitron::save(&path, &model)?;
/// let loaded: LogisticModel<String> = logitron::load(&path)?;
/// assert_eq!(loaded.probabilities(&[[0.3]])?, model.probabilities(&[[0.3]])?);
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Errors
/// If the file cannot be written, or is there and holds something else.
pub fn save(path: impl AsRef<Path>, value: &impl Serialize) -> Result<()> {
    let path = path.as_ref();
    let write = || -> Result<()> {
        let (target, old) = (
            std::fs::canonicalize(path).unwrap_or_else(|_| path.into()),
            path.metadata().ok(),
        );
        ensure!(
            old.as_ref().is_none_or(Metadata::is_file),
            Io,
            "this is a folder or a device: give the name of a file, or write to a stream with serde"
        );
        ensure!(
            old.is_none() || may_replace(&target, value)?,
            Io,
            "this file holds something that logitron has not saved, and would be lost: give another name, or remove it first"
        );
        let folder = target
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        // A plain new file gets the user's usual permissions, where a temporary one would be private.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        old.map_or(Ok(()), |old| {
            file.as_file().set_permissions(old.permissions())
        })?;
        let mut out = BufWriter::new(file.as_file());
        serde_json::to_writer(&mut out, value).map_err(std::io::Error::from)?;
        out.write_all(b"\n")?;
        out.into_inner().map_err(std::io::Error::from)?.sync_all()?;
        Ok(file
            .persist(&target)
            .map(drop)
            .map_err(std::io::Error::from)?)
    };
    write().map_err(|error| error.within(path.display()))
}

/// Whether a file is empty or has a saved part, even if it is cut short. A value without such parts, as settings are, may
/// replace its like.
fn may_replace(path: &Path, value: &impl Serialize) -> Result<bool> {
    let has_parts = |text: &str| {
        KINDS
            .iter()
            .any(|(kind, ..)| text.contains(&format!("\"logitron_{kind}\"")))
    };
    let mut file = BufReader::new(File::open(path)?);
    let head = file.fill_buf()?;
    let old = match head
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(head)
        .trim_ascii_start()
        .first()
    {
        None => return Ok(true),
        Some(b'{' | b'[') => match std::io::read_to_string(file).unwrap_or_default() {
            text if has_parts(&text) => return Ok(true),
            text => serde_json::from_str(&text),
        },
        // A table may be too large to read, and the parser gives up at its first cell.
        Some(_) => serde_json::from_reader(file),
    };
    Ok(match (old, serde_json::to_value(value)) {
        (Ok(Value::Object(old)), Ok(Value::Object(new))) => {
            old.keys().all(|key| new.contains_key(key))
        }
        (Ok(old), Ok(new)) => {
            discriminant(&old) == discriminant(&new) && !has_parts(&new.to_string())
        }
        _ => false,
    })
}

/// Loads what [`save`] wrote, and checks it. A loaded model predicts the same bits.
///
/// | fitted by | loads as, with labels `L` and scalar `T` |
/// |---|---|
/// | a `Pipeline` | `PipelineModel`, or with `Multilabel` a `LabelsModel` |
/// | `Multilabel` | `MultilabelModel<L, S>`, for its learner's scorer `S` |
/// | any of those below | `AnyModel<L>`, which takes `f64` rows. With `L = Class`, the labels may be numbers, words or Booleans |
/// | `LogisticRegression` | `LogisticModel<L>`, or `LogisticModel<L, f32>` |
/// | `SoftmaxRegression` | `SoftmaxModel<L>`, or `SoftmaxModel<L, f32>` |
/// | `ProbitRegression`, `CloglogRegression` | `Model<L, Linear<T, Probit>>`, `Model<L, Linear<T, Cloglog>>` |
/// | `Ordinal` | `OrdinalModel<L>`, or `OrdinalModel<L, f32>` |
/// | `Conditional`; any linear learner, without probabilities | `Model<L, Linear<T>>` |
/// | `OneVsAll`, `OneVsOne`, `OutputCodes` | `Model<L, Ensemble<Linear<T>>>`; with `Linear<T, CrossEntropy>` for probabilities |
///
/// # Errors
/// If the file cannot be read, is cut short or inconsistent, holds another type, or is from a newer version.
pub fn load<V: DeserializeOwned>(path: impl AsRef<Path>) -> Result<V> {
    let parse = |bytes: Vec<u8>| {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(bytes)
            .or_else(|error| with_spelled_classes(bytes).ok_or_else(|| diagnose(bytes, &error)))
    };
    std::fs::read(&path)
        .map_err(Error::from)
        .and_then(parse)
        .map_err(|error| error.within(path.as_ref().display()))
}

/// Loads models whose labels were numbers or Booleans with a label type that is saved as text.
fn with_spelled_classes<V: DeserializeOwned>(bytes: &[u8]) -> Option<V> {
    fn spell(value: &mut Value) {
        if value.get("logitron_model").is_some() {
            let classes = value["classes"].as_array_mut().into_iter().flatten();
            classes
                .filter(|class| class.is_number() || class.is_boolean())
                .for_each(|class| *class = class.to_string().into());
        } else if let Value::Array(items) = value {
            items.iter_mut().for_each(spell);
        } else if let Value::Object(fields) = value {
            fields.values_mut().for_each(spell);
        }
    }
    let mut value = serde_json::from_slice(bytes).ok()?;
    spell(&mut value);
    serde_json::from_value(value).ok()
}

/// Says what a file holds, once it has failed to load.
fn diagnose(bytes: &[u8], error: &serde_json::Error) -> Error {
    let mut found = Vec::new();
    match serde_json::from_slice(bytes) {
        Ok(value) => parts(&value, &mut found),
        Err(error) if error.is_eof() => {
            return fail!(Format, "the file is cut short: copy or save it again");
        }
        Err(error) => {
            return fail!(
                Format,
                "this is not JSON, so it is damaged or no saved model: {error}"
            );
        }
    }
    let mut names = Vec::new();
    for (kind, version) in found {
        let Some((_, newest, name)) = KINDS.iter().find(|(known, ..)| *known == kind) else {
            return fail!(
                Format,
                "it holds the kind {kind:?}, which this logitron does not know: upgrade to a newer one"
            );
        };
        match check_version(version, *newest) {
            Ok(()) if names.contains(name) => {}
            Ok(()) => names.push(*name),
            Err(error) => return error,
        }
    }
    // A part that was asked for as the wrong type has said all that there is to say.
    let message = error.to_string();
    if let Some((advice, _)) = message
        .rsplit_once(" at line ")
        .filter(|(advice, _)| advice.contains(": load it "))
    {
        return fail!(Format, "{advice}");
    }
    match names.is_empty() {
        true => fail!(
            Format,
            "this JSON holds nothing that logitron saved: {error}"
        ),
        false => {
            fail!(
                Format,
                "{error}. The file holds {}: load it as that, or if you do, it is damaged",
                names.join(", ")
            )
        }
    }
}

/// Each kind of part, its newest version, and the type that it loads as.
const KINDS: [(&str, u32, &str); 10] = [
    ("labels_pipeline", 1, "a `LabelsModel`"),
    ("multilabel", 1, "a `MultilabelModel`"),
    ("pipeline", 1, "a `PipelineModel`"),
    ("formula", 2, "a `FittedFormula`"),
    ("model", 3, "a `Model`"),
    ("linear", 3, "`Linear` scores"),
    ("cumulative", 1, "the scores of an `OrdinalModel`"),
    ("ensemble", 1, "an `Ensemble`"),
    ("coding", 2, "a `Coding`"),
    ("online", 2, "an `Online` learner"),
];

/// Lists the kind and version of each part, in whatever order a tool has put the fields.
fn parts(value: &Value, found: &mut Vec<(String, u32)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| parts(item, found)),
        Value::Object(fields) => {
            found.extend(fields.iter().filter_map(|(key, version)| {
                Some((
                    key.strip_prefix("logitron_")?.to_owned(),
                    version.as_u64()?.try_into().ok()?,
                ))
            }));
            fields.values().for_each(|field| parts(field, found));
        }
        _ => {}
    }
}
