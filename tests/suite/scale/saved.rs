use logitron::ErrorKind::Format;
use logitron::{CrossEntropy, Online, Softmax, load, save};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::online::rules;
use super::sample::{Sample, assert_refused, unknowns};
use crate::common;

type Saved = Online<f64, String, CrossEntropy>;

fn fixture() -> std::path::PathBuf {
    common::local("tests/fixtures/v1/online.json")
}

pub fn reloaded<V: Serialize + DeserializeOwned>(value: &V) -> V {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn assert_resumes<F>(new: impl Fn() -> Online<f64, usize, F>, sample: &Sample)
where
    Online<f64, usize, F>: DeserializeOwned,
{
    for rule in rules() {
        let (mut steady, mut resumed) = (new().rule(rule).unwrap(), new().rule(rule).unwrap());
        steady.learn_with(&sample.data()).unwrap();
        for batch in sample.cut(17) {
            resumed = reloaded(&resumed);
            resumed.learn_with(&batch.data()).unwrap();
        }
        assert_eq!(json!(resumed), json!(steady));
        assert_eq!(
            unknowns(&resumed.model().unwrap()),
            unknowns(&steady.model().unwrap())
        );
    }
}

#[test]
fn resuming_gives_the_same_bits_as_never_stopping() {
    assert_resumes(Online::logistic, &Sample::new(200, 5, 2));
    assert_resumes(Online::perceptron, &Sample::new(200, 5, 2).sparse(true));
    assert_resumes(Online::softmax, &Sample::new(200, 5, 4).sorted_by_class());
}

#[test]
fn the_version_1_file_means_what_the_manual_says_and_is_written_back_unchanged() {
    let online: Saved = load(fixture()).unwrap();
    let model = online.model().unwrap();
    assert_eq!(
        (model.classes(), online.rows()),
        (&["dry".to_owned(), "wet".to_owned()][..], 8)
    );
    // The spreads are 512/128 and 3/3. The saved score is that of "dry", and the model's that of "wet".
    assert_eq!(
        unknowns(&model),
        [-0.5 / 4.0, 0.25, 1000.0 * 0.5 / 4.0 - 0.125]
    );
    assert_eq!(model.report().objective(), 5.0 / 8.0);
    let folder = tempfile::tempdir().unwrap();
    save(folder.path().join("again.json"), &online).unwrap();
    assert_eq!(
        common::json(folder.path().join("again.json")),
        common::json(fixture())
    );
}

#[test]
fn a_damaged_state_is_refused() {
    let changes: [(&str, Value, &str); 12] = [
        ("/logitron_online", json!(3), "version 3"),
        ("/rule/name", json!("adam"), "adam"),
        ("/rule/rate", json!(-1.0), "`rate`"),
        ("/classes", json!(["wet", "wet"]), "twice"),
        ("/classes", json!(["a", "b", "c"]), "do not agree"),
        ("/features", json!(usize::MAX), "do not agree"),
        ("/outputs", json!([]), "do not agree"),
        ("/scaler", Value::Null, "do not agree"),
        ("/scaler/means/0/0", json!(2), "do not agree"),
        ("/scaler/moments/0/0", json!(1e280), "out of range"),
        ("/outputs/0/0/1", json!(-1.0), "out of range"),
        ("/rows", json!(u64::MAX), "out of range"),
    ];
    for (place, value, cause) in changes {
        let (mut state, file) = (
            common::json(fixture()),
            tempfile::NamedTempFile::new().unwrap(),
        );
        *state.pointer_mut(place).unwrap() = value;
        std::fs::write(&file, state.to_string()).unwrap();
        assert_refused(load::<Saved>(&file), Format, cause);
    }
    assert_refused(
        load::<Online<f32, String, CrossEntropy>>(fixture()),
        Format,
        "f64",
    );
    assert_refused(
        load::<Online<f64, String, Softmax>>(fixture()),
        Format,
        "cross-entropy",
    );
}
