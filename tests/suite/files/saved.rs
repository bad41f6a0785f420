use std::fmt::Debug;
use std::fs;

use logitron::io::{Class, Coding, LibsvmReader, TableReader};
use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    CrossEntropy, Ensemble, LeastSquares, Linear, LinearSvm, LogisticRegression, Model, OneVsAll,
    OneVsOne, OutputCodes, Perceptron, Real, Scorer, Softmax, SoftmaxRegression, Termination, load,
    save,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{assert_refused, iris, rows};
use crate::common;

type Binary = Model<String, Linear<f64, CrossEntropy>>;
type Joined = Model<String, Ensemble<Linear<f64, CrossEntropy>>>;

fn fixture(name: &str) -> std::path::PathBuf {
    common::local(&format!("tests/fixtures/v1/{name}.json"))
}

pub fn load_text<V: DeserializeOwned>(text: &str) -> logitron::Result<V> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, text)?;
    load(&file)
}

/// Loads a fixture with one field set. The fields come out sorted, so the version is no longer the first.
pub fn load_changed<V: DeserializeOwned>(
    path: std::path::PathBuf,
    place: &str,
    value: Value,
) -> logitron::Result<V> {
    let (mut file, (parent, field)) = (common::json(path), place.rsplit_once('/').unwrap());
    file.pointer_mut(parent).unwrap()[field] = value;
    load_text(&file.to_string())
}

pub fn assert_reloads<L, S>(model: Model<L, S>, x: &DMatrix<S::Scalar>)
where
    Model<L, S>: Send + Sync + Clone + Serialize + DeserializeOwned,
    L: Clone + PartialEq + Debug,
    S: Scorer,
{
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    save(&path, &model).unwrap();
    let loaded: Model<L, S> = load(&path).unwrap();
    let bits = |model: &Model<L, S>| {
        model
            .scores(x)
            .unwrap()
            .map(|score| score.to_f64().to_bits())
    };
    assert_eq!(bits(&loaded), bits(&model));
    assert_eq!(
        (loaded.classes(), loaded.feature_names()),
        (model.classes(), model.feature_names())
    );
    assert_eq!(loaded.scorer().report(), model.scorer().report());

    let (any, wide): (logitron::AnyModel<Class>, _) = (load(&path).unwrap(), x.map(Real::to_f64));
    assert_eq!(any.scores(&wide).unwrap().map(f64::to_bits), bits(&model));
    assert_eq!(
        serde_json::to_value(any.scorer()).unwrap(),
        common::json(path)["scorer"]
    );
    match any.probabilities(&wide) {
        Ok(p) => assert!(p.row_iter().all(|row| (row.sum() - 1.0).abs() < 1e-12)),
        error => assert_refused(
            error,
            if model.is_conditional() {
                "conditional|`scores`"
            } else {
                "log-odds|`calibrated`"
            },
        ),
    }
}

#[test]
fn every_kind_of_model_reloads_to_the_same_bits() {
    let table = iris();
    let (x, data) = (table.features().to_matrix(), table.dataset().unwrap());
    let (single, two) = (
        x.clone().cast::<f32>(),
        (0..150).map(|i| i >= 100).collect::<Vec<_>>(),
    );
    let logistic = LogisticRegression::new().l2(0.01);
    assert_reloads(logistic.fit(&x, &two).unwrap(), &x);
    assert_reloads(logistic.fit(&single, &two).unwrap(), &single);
    assert_reloads(LeastSquares::new().fit(&x, &two).unwrap(), &x);
    assert_reloads(LinearSvm::new().l2(0.01).fit(&x, &two).unwrap(), &x);
    assert_reloads(
        Perceptron::new().pocket().epochs(3).fit(&x, &two).unwrap(),
        &x,
    );
    assert_reloads(
        SoftmaxRegression::new()
            .l2(0.01)
            .l1(0.01)
            .fit_with(&data)
            .unwrap(),
        &x,
    );
    assert_reloads(OneVsAll::new(logistic.clone()).fit_with(&data).unwrap(), &x);
    assert_reloads(OneVsAll::new(logistic.clone()).fit(&x, &two).unwrap(), &x);
    assert_reloads(
        OneVsOne::new(logistic.clone())
            .fit(&single, table.labels())
            .unwrap(),
        &single,
    );
    assert_reloads(OutputCodes::new(logistic).fit_with(&data).unwrap(), &x);
}

#[test]
fn any_finite_coefficient_keeps_its_bits() {
    let mut random = common::Random::new(2);
    let mut w = DMatrix::from_fn(1, 2000, |_, j| {
        random.normal() * 10.0_f64.powi(j as i32 % 600 - 300)
    });
    w.as_mut_slice()[..4].copy_from_slice(&[-0.0, 5e-324, f64::MAX, f64::MIN_POSITIVE]);
    let text =
        serde_json::to_string(&Linear::<f64>::new(w.clone(), DVector::zeros(1)).unwrap()).unwrap();
    assert_eq!(
        load_text::<Linear<f64>>(&text)
            .unwrap()
            .coefficients()
            .map(f64::to_bits),
        w.map(f64::to_bits)
    );
}

/// Loads a fixture, and checks that today's writer still gives the same file.
fn load_fixture<V: Serialize + DeserializeOwned>(name: &str) -> V {
    let value = load(fixture(name)).unwrap();
    assert_eq!(
        serde_json::to_value(&value).unwrap(),
        common::json(fixture(name)),
        "{name}"
    );
    value
}

#[test]
fn version_1_models_predict_their_closed_forms() {
    let (x, logistic) = ([[2.0, 1.0]], |score: f64| 1.0 / (1.0 + (-score).exp()));
    let shares = |weights: [f64; 3]| weights.map(|weight| weight / weights.iter().sum::<f64>());

    let binary: Binary = load_fixture("logistic");
    common::assert_close(
        binary.probabilities(&x).unwrap().as_slice(),
        &[logistic(-0.25), logistic(0.25)],
        1e-15,
    );
    assert_eq!(
        (binary.report().termination(), binary.report().iterations()),
        (Termination::Converged, 4)
    );
    assert_eq!(binary.feature_names().unwrap(), ["dose", "sex=m"]);

    let softmax: Model<Class, Linear<f32, Softmax>> = load_fixture("softmax");
    let p = softmax.probabilities(&[[2.0, 1.0]]).unwrap().cast::<f64>();
    common::assert_close(p.as_slice(), &shares([2.0, 1.5, -3.0].map(f64::exp)), 1e-6);
    assert_eq!(softmax.classes(), ["2", "10", "other"]);

    // The members of each ensemble score 2, 1 and −3.
    let all: Joined = load_fixture("one_vs_all");
    common::assert_close(
        all.probabilities(&x).unwrap().as_slice(),
        &shares([2.0, 1.0, -3.0].map(logistic)),
        1e-14,
    );
    assert_eq!(
        load_fixture::<Joined>("one_vs_one").predict(&x).unwrap(),
        ["b"]
    );
    let words = [[2.0, 1.0, 3.0], [-2.0, 1.0, -3.0], [2.0, -1.0, -3.0]]
        .map(|word| word.map(logistic).iter().product());
    let codes: Joined = load_fixture("output_codes");
    common::assert_close(
        codes.probabilities(&x).unwrap().as_slice(),
        &shares(words),
        1e-14,
    );

    let any = |name| {
        load_fixture::<logitron::AnyModel<Class>>(name)
            .probabilities(&x)
            .unwrap()
    };
    assert_eq!(any("logistic"), binary.probabilities(&x).unwrap());
    assert_eq!(any("output_codes"), codes.probabilities(&x).unwrap());
    common::assert_close(any("softmax").as_slice(), p.as_slice(), 1e-6);
    assert_eq!(
        logitron::AnyModel::from(all),
        load(fixture("one_vs_all")).unwrap()
    );
}

#[test]
fn version_1_codings_read_new_files() {
    let table = TableReader::new()
        .coding(&load_fixture("table_coding"))
        .read(&b"sex,dose\nm,2\n"[..])
        .unwrap();
    let libsvm = LibsvmReader::new()
        .coding(&load_fixture("libsvm_coding"))
        .read(&b"1 1:5\n"[..])
        .unwrap();
    assert_eq!(
        (rows(&table).concat(), rows(&libsvm).concat()),
        (vec![2.0, 1.0], vec![0.0, 5.0, 0.0])
    );
}

#[test]
fn a_version_2_coding_reads_numbers_and_labels_as_they_were_written() {
    let path = common::local("tests/fixtures/v2/table_coding.json");
    let coding: Coding = load(&path).unwrap();
    assert_eq!(serde_json::to_value(&coding).unwrap(), common::json(path));
    let table = TableReader::new()
        .coding(&coding)
        .read("sex;cost;cured\nm;1.250 €;yes\n".as_bytes())
        .unwrap();
    assert_eq!(
        (rows(&table).concat(), table.labels()),
        (vec![1250.0, 1.0], &["Yes".into()][..])
    );
}

#[test]
fn a_file_cut_anywhere_says_so() {
    let text = fs::read_to_string(fixture("logistic")).unwrap();
    for end in 0..text.trim_end().len() {
        assert_refused(load_text::<Binary>(&text[..end]), "cut short");
    }
}

#[test]
fn an_inconsistent_file_is_refused_with_its_fault() {
    for (place, value, parts) in [
        ("/classes", json!(["no"]), "two or more"),
        ("/classes", json!(["yes", "no"]), "sorted"),
        ("/classes", json!(["a", "b", "c"]), "do not agree"),
        ("/feature_names", json!(["dose"]), "a name for each"),
        (
            "/scorer/coefficients",
            json!([[1.0, 2.0, 3.0]]),
            "do not agree",
        ),
        (
            "/scorer/coefficients",
            json!([[1.0, 2.0], [3.0]]),
            "differ in length",
        ),
        ("/scorer/coefficients", json!([[1.0, null]]), "null"),
        ("/scorer/intercepts", json!([]), "intercepts"),
        ("/scorer/scalar", json!("f32"), "\"f32\", not f64"),
        ("/scorer/loss", json!("squared-hinge"), "squared-hinge"),
        ("/scorer/offsets", json!([1.0]), "unknown field `offsets`"),
        ("/scorer/report/seconds", json!(-1), "-1 seconds"),
    ] {
        assert_refused(
            load_changed::<Binary>(fixture("logistic"), place, value),
            parts,
        );
    }
    for (place, value, parts) in [
        ("/scorer/classes", json!(4), "needs 6 members"),
        ("/scorer/members", json!([]), "there are 0"),
        (
            "/scorer/strategy",
            json!("output-codes"),
            "codes do not fit",
        ),
    ] {
        assert_refused(
            load_changed::<Joined>(fixture("one_vs_one"), place, value),
            parts,
        );
    }
    let twice = json!([{"name": "sex", "levels": ["f", "f"]}]);
    assert_refused(
        load_changed::<Coding>(fixture("table_coding"), "/scheme/table/columns", twice),
        "\"f\" twice",
    );
}

#[test]
fn a_file_of_another_kind_says_what_it_holds() {
    assert_refused(
        load::<Binary>(fixture("one_vs_all")),
        "one_vs_all.json|holds a `Model`, an `Ensemble`",
    );
    assert_refused(load::<Binary>(fixture("table_coding")), "holds a `Coding`");
    assert_refused(
        load_text::<Binary>("{\"coef\": [1]}"),
        "nothing that logitron saved",
    );
    assert_refused(load_text::<Binary>("solver_type L2R_LR"), "not JSON");
}

#[test]
fn a_newer_file_asks_for_an_upgrade_unless_only_its_report_is_new() {
    let changed = |place, value| load_changed::<Binary>(fixture("logistic"), place, value);
    assert_refused(changed("/logitron_model", json!(4)), "version 4|upgrade");
    assert_refused(
        changed("/scorer", json!({"bias": 1, "logitron_linear": 4})),
        "version 4|upgrade",
    );
    assert_refused(
        changed("/scorer", json!({"logitron_forest": 1})),
        "\"forest\"|upgrade",
    );
    for (place, value) in [
        ("/scorer/report/threads", json!(8)),
        ("/scorer/report/last/step", json!(0.5)),
        ("/scorer/report/termination", json!("out-of-time")),
        ("/scorer/report/aliased_columns", json!([2])),
        ("/scorer/report", Value::Null),
    ] {
        assert_eq!(
            changed(place, value)
                .unwrap()
                .predict(&[[2.0, 1.0]])
                .unwrap(),
            ["yes"]
        );
    }
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let old: Binary = load(fixture("logistic")).unwrap();
    save(&path, &old).unwrap();
    // JSON's keys are strings, so this fails after much has been written.
    assert_refused(
        save(
            &path,
            &(
                vec![0; 100_000],
                std::collections::BTreeMap::from([((1, 2), 3)]),
            ),
        ),
        "key",
    );
    assert_eq!(load::<Binary>(&path).unwrap(), old);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_refused(save(&folder, &1), "a folder");
    assert_refused(
        save(folder.path().join("absent/model.json"), &1),
        "model.json",
    );
}

#[test]
#[cfg(unix)]
fn saving_keeps_a_link_and_a_private_file_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (
        folder.path().join("model.json"),
        folder.path().join("latest.json"),
    );
    save(&path, &"old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&path, &link).unwrap();
    save(&link, &"new").unwrap();
    assert_eq!(load::<String>(&path).unwrap(), "new");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn plain_coefficients_give_the_probabilities_of_scikit_learn() {
    let script = "
import json, sys, numpy as np
from sklearn.linear_model import LogisticRegression
x, y = map(np.array, json.loads(sys.argv[1]))
fit = LogisticRegression(max_iter=1000).fit(x, y)
print(json.dumps([v.tolist() for v in (fit.classes_, fit.coef_, fit.intercept_, fit.predict_proba(x).T)]))";
    let table = iris();
    for first in [0, 50] {
        let (x, y) = (
            rows(&table).split_off(first),
            crate::files::labels(&table).split_off(first),
        );
        let out = common::python()
            .args(["-c", script, &json!([x, y]).to_string()])
            .output()
            .unwrap();
        let (classes, w, b, p): (Vec<String>, Vec<Vec<f64>>, Vec<f64>, Value) =
            serde_json::from_slice(&out.stdout).unwrap();
        let scorer =
            Linear::<f64, Softmax>::new(DMatrix::from_row_slice(w.len(), 4, &w.concat()), b.into())
                .unwrap();
        let model = Model::from_linear(classes, scorer).unwrap();
        common::assert_close(
            model.probabilities(&x).unwrap().as_slice(),
            &common::numbers(&p),
            1e-13,
        );
    }
}

#[test]
fn an_error_keeps_the_io_error_behind_it() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    for error in [
        load::<Binary>(&missing).unwrap_err(),
        TableReader::new().read_path(&missing).unwrap_err(),
    ] {
        let cause = std::error::Error::source(&error)
            .and_then(|cause| cause.downcast_ref::<std::io::Error>());
        assert_eq!(
            cause.map(std::io::Error::kind),
            Some(std::io::ErrorKind::NotFound)
        );
    }
}

#[test]
fn a_byte_order_mark_is_passed_over_and_the_wrong_scalar_gets_one_sentence() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let model = LogisticRegression::new()
        .l2(0.1)
        .fit(&[[0.0], [1.0]], &["no", "yes"])
        .unwrap();
    fs::write(
        &path,
        format!("\u{feff}{}", serde_json::to_string(&model).unwrap()),
    )
    .unwrap();
    assert_eq!(
        load::<Binary>(&path).unwrap().coefficients(),
        model.coefficients()
    );
    let error = load::<Model<String, Linear<f32, CrossEntropy>>>(&path)
        .unwrap_err()
        .to_string();
    assert!(
        error.ends_with(
            r#"model.json: it was saved with the scalar type "f64", not f32: load it as that"#
        ),
        "{error}"
    );
}

/// Bytes in a format that does not name its fields, so that it cannot tell when one is added.
#[test]
fn binary_files_of_release_0_1_open_and_new_ones_reload() {
    let bytes = fs::read(common::local("tests/data/release_0_1.postcard")).unwrap();
    let (coding, model): (Coding, Binary) = postcard::from_bytes(&bytes).unwrap();
    assert_eq!(
        (coding, &model),
        (
            load(fixture("table_coding")).unwrap(),
            &load(fixture("logistic")).unwrap()
        )
    );
    assert_eq!(model.report().iterations(), 4);

    let table = iris();
    let fitted = SoftmaxRegression::new()
        .l2(0.1)
        .fit_with(&table.dataset().unwrap())
        .unwrap();
    let pair = (fitted, table.coding().clone());
    assert_eq!(
        postcard::from_bytes::<(_, _)>(&postcard::to_stdvec(&pair).unwrap()),
        Ok(pair)
    );
}

#[test]
fn the_same_fit_saves_to_the_same_bytes() {
    let table = iris();
    let (data, learner) = (table.dataset().unwrap(), LogisticRegression::new().l2(0.1));
    let [first, second] = [1, 3].map(|threads| {
        let fit = || {
            (
                SoftmaxRegression::new().l1(0.1).fit_with(&data),
                OneVsOne::new(learner.clone()).fit_with(&data),
            )
        };
        let (softmax, pairs) = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(fit);
        serde_json::to_string(&(softmax.unwrap(), pairs.unwrap(), table.coding())).unwrap()
    });
    assert_eq!(first, second);
}

#[test]
fn the_model_of_a_multinomial_inference_loads_as_softmax() {
    let table = TableReader::new()
        .columns(["sepal_width"])
        .read_path(common::local("examples/data/iris.csv"))
        .unwrap();
    let data = table.dataset().unwrap();
    let text = serde_json::to_string(
        &SoftmaxRegression::new()
            .infer(&data)
            .unwrap()
            .model()
            .unwrap(),
    )
    .unwrap();
    let expected = SoftmaxRegression::new()
        .fit_with(&data)
        .unwrap()
        .probabilities(&table)
        .unwrap();
    let loaded: logitron::SoftmaxModel<Class> = load_text(&text).unwrap();
    common::assert_close(
        loaded.probabilities(&table).unwrap().as_slice(),
        expected.as_slice(),
        1e-5,
    );
    load_text::<logitron::LogisticModel<Class>>(&text).unwrap();
}

#[test]
fn settings_reload_with_their_infinities_and_refuse_a_misspelt_field() {
    let (low, high) = (f64::NEG_INFINITY, f64::INFINITY);
    let learner = LogisticRegression::new()
        .l1(0.1)
        .l2(0.2)
        .standardize()
        .intercept(false)
        .balanced()
        .firth();
    let learner = learner
        .penalty_factors([1.0, high])
        .lower_bounds([low, 0.0])
        .upper_bounds([2.0, high]);
    let learner = learner.groups([[0, 1]]).group_classes().lasso_share(0.5);
    let settings = learner
        .tolerance(1e-3)
        .max_iterations(7)
        .allow_unconverged()
        .memory_limit(9000)
        .settings();
    let expected = json!({
        "l1": 0.1, "l2": 0.2, "penalty_factors": [1.0, null], "lower_bounds": [null, 0.0], "upper_bounds": [2.0, null],
        "standardize": true, "intercept": false, "balanced": true, "firth": true,
        "tolerance": 1e-3, "max_iterations": 7, "allow_unconverged": true, "memory_limit": 9000,
        "groups": [[0, 1]], "group_classes": true, "lasso_share": 0.5, "raw_units": false,
    });
    assert_eq!(serde_json::to_value(&settings).unwrap(), expected);
    let svm = LinearSvm::new().with_settings(serde_json::from_value(expected).unwrap());
    assert_eq!(svm.settings(), settings);
    assert_refused(svm.fit(&[[0.0, 1.0], [1.0, 0.0]], &[0, 1]), "Firth");

    let parse = |text| serde_json::from_str::<logitron::LinearSettings>(text);
    assert_eq!(
        parse(r#"{"l2": 0.5}"#).unwrap(),
        LogisticRegression::new().l2(0.5).settings()
    );
    assert!(
        parse(r#"{"lambda": 0.5}"#)
            .unwrap_err()
            .to_string()
            .contains("unknown field `lambda`")
    );
    let settings: logitron::PerceptronSettings =
        serde_json::from_str(r#"{"order": "shuffled", "seed": 3}"#).unwrap();
    assert_eq!(
        settings,
        Perceptron::new()
            .order(logitron::Order::Shuffled)
            .seed(3)
            .settings()
    );
}
