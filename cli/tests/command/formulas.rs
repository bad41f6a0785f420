//! `fit`, with a formula.

use serde_json::{Value, json};

use crate::folder::{Folder, IRIS, assert_near};

#[test]
fn a_formula_is_fitted_saved_and_used_on_a_raw_file() {
    let folder = Folder::new();
    let fitted = folder
        .fit("trial.csv --formula Cured~factor(dose) --weight n --inference --save model --test trial.csv")
        .unwrap();
    assert_eq!(fitted["features"], json!(["dose=1"]));
    assert_near(&fitted["inference"]["estimate"][1], 9_f64.ln(), 1e-9);
    assert_near(
        &fitted["inference"]["deviance"],
        -40.0 * (3.0 * 0.75_f64.ln() + 0.25_f64.ln()),
        1e-9,
    );
    assert_near(&fitted["test_error"], 0.25, 1e-12);

    folder.write("new.csv", "when;DOSE\n2024-01-05;1\n2024-01-06;\n");
    assert!(
        folder
            .fit("new.csv --load model")
            .unwrap_err()
            .contains("line 3, column `dose`")
    );
    let loaded = folder
        .fit("new.csv --load model --drop-incomplete")
        .unwrap();
    assert_eq!(
        (&loaded["predictions"], &loaded["probabilities"][1]),
        (&json!(["yes", null]), &Value::Null)
    );
    assert_near(&loaded["probabilities"][0][1], 0.75, 1e-12);

    folder
        .fit("trial.csv --formula cured~dose --weight n --impute --save model")
        .unwrap();
    assert_near(
        &folder.fit("new.csv --load model").unwrap()["probabilities"][1][1],
        0.5,
        1e-5,
    );
}

#[test]
fn a_formula_of_all_columns_gives_what_the_table_does() {
    let folder = Folder::new();
    let label = IRIS.lines().next().unwrap().rsplit(',').next().unwrap();
    for flags in [
        "--standardize --cv 3",
        "--raw-units --l1 0.1,0.01 --cv 3",
        "--raw-units --l1 0.1,0.01",
        "--raw-units --model svm --l2 0.1 --strategy ovo",
        "--model pocket",
    ] {
        let [plain, by_formula] = [String::new(), format!("--formula {label}~.")]
            .map(|formula| folder.fit(&format!("iris.csv {flags} {formula}")).unwrap());
        assert_eq!(
            (&plain["fits"][0]["l1"], &plain["features"]),
            (&by_formula["fits"][0]["l1"], &by_formula["features"]),
            "{flags}"
        );
        assert_near(
            &by_formula["fits"][0]["coefficients"][2][3],
            plain["fits"][0]["coefficients"][2][3].as_f64().unwrap(),
            1e-6,
        );
    }
    let tuned = folder.fit("iris.csv --l1 0.5,0.01,0.001 --cv 5").unwrap();
    let best = tuned["cv"].as_array().unwrap().iter().min_by(|a, b| {
        a["loss"]
            .as_f64()
            .unwrap()
            .total_cmp(&b["loss"].as_f64().unwrap())
    });
    assert_eq!(tuned["fits"][0]["l1"], best.unwrap()["l1"]);
    assert!(
        folder
            .fit("iris.csv --l2 0.1 --cv 5")
            .unwrap_err()
            .contains("--cv chooses --l2")
    );
}

#[test]
fn a_test_error_leaves_no_row_out_unasked() {
    let (folder, flags) = (
        Folder::new(),
        "trial.csv --formula cured~dose --weight n --test test.csv",
    );
    for (rows, cause) in [
        ("0,1,\n", "row 2: its label"),
        ("0,,no\n", "row 2: its label or its weight"),
        ("0,two,no\n", "\"two\""),
    ] {
        folder.write("test.csv", format!("dose,n,cured\n1,3,YES\n1,1,no\n{rows}"));
        assert!(folder.fit(flags).unwrap_err().contains(cause), "{rows}");
    }
    folder.write("test.csv", "dose,n,cured\n1,3,YES\n1,1,no\n0,1,\n");
    assert_near(
        &folder.fit(&format!("{flags} --drop-incomplete")).unwrap()["test_error"],
        0.25,
        1e-12,
    );
}

#[test]
fn cross_validation_keeps_clusters_whole() {
    // A patient's visits have one outcome, which nothing but the patient's own number foretells.
    let visits = (0..240).map(|visit| format!("p{0},w{0},{1}\n", visit / 6, visit / 6 % 2));
    let folder = Folder::new();
    folder.write(
        "visits.csv",
        format!("id,ward,ill\n{}", visits.collect::<String>()),
    );
    let least = |flags: &str| {
        let out = folder
            .fit(&format!(
                "visits.csv --formula ill~factor(ward) --average-unseen --cv 4 {flags}"
            ))
            .unwrap();
        out["cv"]
            .as_array()
            .unwrap()
            .iter()
            .map(|point| point["loss"].as_f64().unwrap())
            .fold(f64::INFINITY, f64::min)
    };
    assert!(least("") < 0.3 && least("--cluster id") > 0.69);
}

#[test]
fn a_test_file_may_lack_the_weights() {
    let folder = Folder::new();
    folder.write("test.csv", "dose,cured\n1,yes\n0,no\n0,yes\n0,no\n");
    let out = folder.json("fit trial.csv --formula cured~dose --weight n --test test.csv");
    assert_near(&out["test"]["accuracy"], 0.75, 1e-12);
}

#[test]
fn auto_prints_a_formula_that_gives_the_same_model() {
    let folder = Folder::new();
    let automatic = folder.run("fit iris.csv --auto --json");
    let (_, formula) = automatic
        .notes
        .split_once("stands for: ")
        .expect(&automatic.notes);
    assert!(formula.contains("s("), "{formula}");
    let formula = formula.split('\'').nth(1).expect(formula).replace(' ', "");
    let typed = folder.json(&format!(
        "fit iris.csv --formula {formula} --impute --average-unseen"
    ));
    let automatic: Value = serde_json::from_str(&automatic.out).unwrap();
    assert_eq!(automatic["fits"], typed["fits"]);
    assert_eq!(typed["fits"][0]["smooths"].as_array().unwrap().len(), 4);
}
