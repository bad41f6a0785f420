//! The flags, as a user types them.

use std::fs;

use clap::Parser;
use serde_json::{Value, json};

use crate::options::Options;

/// A dose is given to 40 rows and withheld from 40. The odds of a cure are 3 with it and 1/3 without.
const TRIAL: &str = "dose,n,cured\n0,30,no\n0,10,yes\n1,10,no\n1,30,yes\n";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("trial.csv", TRIAL);
        folder.write("iris.csv", include_str!("../../../examples/data/iris.csv"));
        folder.write("small.txt", "1 1:1\n-1 2:1\n1 1:2\n-1 2:2\n");
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Runs with `--json`. A word that starts with `@` is a file in this folder.
    fn run(&self, flags: &str) -> Result<Value, String> {
        let word = |word: &str| {
            word.strip_prefix('@')
                .map_or(word.into(), |name| self.0.path().join(name))
        };
        let words = format!("train --json {flags}")
            .split_whitespace()
            .map(word)
            .collect::<Vec<_>>();
        let options = Options::try_parse_from(words).map_err(|error| error.to_string())?;
        Ok(
            serde_json::from_str(&crate::run(&options).map_err(|error| error.to_string())?)
                .unwrap(),
        )
    }

    fn coefficients(&self, flags: &str) -> Value {
        self.run(flags)
            .unwrap_or_else(|error| panic!("{flags}: {error}"))["fits"][0]["coefficients"]
            .take()
    }
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        (value.as_f64().unwrap() - expected).abs() < tolerance,
        "{value} is not {expected}"
    );
}

#[test]
fn every_route_reaches_the_log_odds_ratio() {
    let folder = Folder::new();
    let layouts = ["rows", "columns", "csr", "csc"].map(|layout| format!("--layout {layout}"));
    let optimizers =
        ["newton", "newton-cg", "lbfgs", "gd --rate 2"].map(|name| format!("--optimizer {name}"));
    let others = [
        "--f32",
        "--stream",
        "--repeat 2",
        "--columns dose --label cured --format table",
    ]
    .map(String::from);
    for flags in [layouts, optimizers, others].concat() {
        assert_near(
            &folder.coefficients(&format!("@trial.csv --weight n {flags}"))[0][0],
            9.0_f64.ln(),
            1e-2,
        );
    }
}

#[test]
fn each_fit_says_what_ran_and_whether_its_gap_is_proved() {
    let folder = Folder::new();
    let newton = folder
        .run("@trial.csv --weight n --optimizer newton")
        .unwrap()["fits"][0]
        .take();
    assert_eq!(
        (&newton["methods"], &newton["gap_proved"]),
        (&json!(["newton"]), &json!(true))
    );
    assert_near(&newton["gap"], 0.0, 1e-10);
    let perceptron = folder.run("@small.txt --model perceptron").unwrap()["fits"][0].take();
    assert_eq!(perceptron["methods"], json!(["perceptron"]));
    assert_eq!(
        (&perceptron["gap"], &perceptron["gap_proved"]),
        (&Value::Null, &json!(false))
    );
}

#[test]
fn inference_and_firth_match_their_closed_forms() {
    let folder = Folder::new();
    let out = folder
        .run("@trial.csv --weight n --inference --test @trial.csv")
        .unwrap();
    assert_eq!(
        (&out["rows"], &out["features"], &out["classes"]),
        (&json!(4), &json!(["dose"]), &json!(["no", "yes"]))
    );
    assert_eq!(out["inference"]["terms"], json!(["intercept", "dose"]));
    assert_near(
        &out["inference"]["standard_error"][1],
        (2.0 / 30.0 + 2.0 / 10.0_f64).sqrt(),
        1e-5,
    );
    assert_near(
        &out["inference"]["log_likelihood"],
        60.0 * 0.75_f64.ln() + 20.0 * 0.25_f64.ln(),
        1e-6,
    );
    assert_near(&out["test_error"], 0.25, 1e-12);
    // Firth's fit adds a half to each cell of a two-by-two table.
    assert_near(
        &folder.coefficients("@trial.csv --weight n --firth")[0][0],
        2.0 * (30.5 / 10.5_f64).ln(),
        1e-4,
    );
}

#[test]
fn a_path_has_a_fit_for_each_penalty() {
    let out = Folder::new()
        .run("@trial.csv --weight n --l1 0.2,0.025")
        .unwrap();
    assert_eq!(
        (&out["fits"][0]["l1"], &out["fits"][0]["coefficients"]),
        (&json!(0.2), &json!([[0.0]]))
    );
    // The penalty moves each group's share of cures by l1 over the group's share of the rows.
    assert_near(
        &out["fits"][1]["coefficients"][0][0],
        2.0 * (0.7 / 0.3_f64).ln(),
        1e-4,
    );
}

#[test]
fn each_flag_changes_the_fit() {
    let folder = Folder::new();
    let flags = "--l2 0.1|--l2 0.2|--l2 0.1 --l1 0.01|--l2 0.1 --tolerance 0.1|--l2 0.1 --strategy ova|--l2 0.1 --strategy ovo|\
        --l2 0.1 --model svm|--l2 0.1 --model least-squares|--model perceptron --steps 50|--model pocket --steps 50|\
        --model perceptron --steps 9|--model perceptron --steps 50 --seed 1|--model perceptron --steps 50 --seed 2|\
        --l2 0.1 --optimizer gd --steps 3|--l2 0.1 --optimizer gd --steps 4|--l2 0.1 --optimizer gd --steps 3 --rate 0.01|\
        --l2 0.1 --optimizer newton --steps 2|--l2 0.1 --optimizer lbfgs --steps 2|--l2 0.1 --optimizer sgd --rate 0.003 --steps 900|\
        --l2 0.1 --optimizer sgd --rate 0.003 --steps 900 --seed 1|--l2 0.1 --optimizer sgd --rate 0.003 --steps 900 --cyclic";
    let mut seen = std::collections::BTreeMap::new();
    for flags in flags.split('|') {
        assert_eq!(
            seen.insert(
                folder
                    .coefficients(&format!("@iris.csv {flags}"))
                    .to_string(),
                flags
            ),
            None,
            "{flags}"
        );
    }
}

#[test]
fn a_flag_that_cannot_be_honoured_is_refused() {
    let folder = Folder::new();
    folder.write("noted.csv", "dose,cured,note\n0,no,seen\n1,yes,seen\n");
    folder.write("numbered.csv", "dose,cured\n0,0\n1,1\n");
    for (flags, cause) in [
        (
            "@trial.csv --weight n --test @numbered.csv",
            "none of its labels",
        ),
        ("--rate 0.1", "--rate needs"),
        ("--steps 5", "--steps needs"),
        ("--seed 1", "--seed need"),
        ("--model pocket --l2 1", "takes no"),
        ("--model svm --inference", "need --model logistic"),
        ("--l1 0.1,0.2", "falling"),
        ("--stream", "required"),
        ("@iris.csv --firth --strategy ova", "two classes"),
        ("@trial.csv --link probit --firth", "with the logit link"),
        ("@trial.csv --model svm --link probit", "--link and"),
        ("@trial.csv --order no,yes", "--order needs"),
        ("@iris.csv --model ordinal", "is unclear"),
        ("@iris.csv --model ordinal --strategy ova", "take no"),
        ("@trial.csv --robust hc0", "needs --inference"),
        (
            "@trial.csv --formula cured~dose --cv 2 --robust hc0",
            "needs --inference",
        ),
        ("@trial.csv --cluster n", "needs --inference or --cv"),
        (
            "@trial.csv --load @model.json --average-unseen",
            "cannot be used",
        ),
        ("@trial.csv --weight n --event cured", "\"cured\""),
        ("@trial.csv --strata n --f32", "take no"),
        ("@iris.csv --stream --model ordinal", "in memory"),
        ("@iris.csv --zero-based true", "read as a table"),
        ("@small.txt --label y", "read as LIBSVM"),
        ("@small.txt --drop-unseen-features", "needs --test"),
        ("@small.txt --load @model.json --l2 1", "cannot be used"),
        (
            "@iris.csv --columns petal_width --label sepal_length",
            "continuous",
        ),
        ("@noted.csv", "the column `note`"),
        ("@absent.csv", "absent.csv"),
    ] {
        let error = folder.run(flags).expect_err(flags);
        assert!(error.contains(cause), "{flags}: {error}");
    }
}

#[test]
fn a_saved_model_predicts_a_file_with_other_columns_and_no_labels() {
    let folder = Folder::new();
    folder.write(
        "shop.csv",
        "city,size,sold\nOslo,1,low\nOslo,2,low\nRome,1,mid\nRome,2,mid\nRome,9,top\nOslo,8,top\n",
    );
    folder.write(
        "new.txt",
        "note;SIZE;city\nx;1,5;Rome\ny;8,5;Oslo\nz;1,5;Oslo\n",
    );
    for flags in [
        "",
        "--f32",
        "--strategy ovo",
        "--strategy ova --f32",
        "--stream",
    ] {
        folder
            .run(&format!("@shop.csv --l2 0.001 --save @model.json {flags}"))
            .unwrap();
        let mut predicted = folder.run("@new.txt --load @model.json").unwrap();
        let probabilities = predicted
            .as_object_mut()
            .unwrap()
            .remove("probabilities")
            .unwrap();
        assert!(
            probabilities[1][2].as_f64().unwrap() > 0.5,
            "{flags}: {probabilities}"
        );
        assert_eq!(
            predicted,
            json!({"rows": 3, "classes": ["low", "mid", "top"], "predictions": ["mid", "top", "low"]}),
            "{flags}"
        );
    }
}

#[test]
fn a_libsvm_test_file_keeps_the_training_width() {
    let folder = Folder::new();
    folder.write("wide.txt", "1 1:1 7:1\n1 2:1\n");
    assert!(
        folder
            .run("@small.txt --l2 0.1 --test @wide.txt")
            .unwrap_err()
            .contains("past the last index, 2")
    );
    assert_eq!(
        folder
            .run("@small.txt --l2 0.1 --test @wide.txt --drop-unseen-features")
            .unwrap()["test_error"],
        0.5
    );
    assert_eq!(
        folder.run("@small.txt --l2 0.1 --zero-based true").unwrap()["features"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn predictions_line_up_with_a_file_that_has_gaps() {
    let folder = Folder::new();
    folder.write("new.csv", "id,dose\na,1\nb,NA\nc,0\nd,\n");
    folder
        .run("@trial.csv --weight n --save @model.json")
        .unwrap();
    let mut out = folder
        .run("@new.csv --load @model.json --drop-incomplete")
        .unwrap();
    let probabilities = out
        .as_object_mut()
        .unwrap()
        .remove("probabilities")
        .unwrap();
    assert_near(&probabilities[2][1], 0.25, 1e-5);
    assert!(probabilities[1].is_null() && probabilities[3].is_null());
    assert_eq!(
        out,
        json!({"rows": 2, "dropped_rows": 2, "classes": ["no", "yes"], "predictions": ["yes", null, "no", null]})
    );
}

#[test]
fn the_flags_for_tables_reach_the_reader() {
    let folder = Folder::new();
    for (text, flags) in [
        (
            "Trial: May: draft\ndose:n:cured\n0:30:no\n0:10:yes\n1:10:no\n1:30:yes\n",
            "--delimiter : --skip-rows 1",
        ),
        (
            "dose;n;cured\n0;3,000;no\n0;1,000;yes\n1;1,000;no\n1;3,000;yes\n",
            "--decimal-comma true",
        ),
        ("0,n,2\n0,30,0\n0,10,1\n1,10,0\n1,30,1\n", "--header true"),
        (
            "dose,n,cured\n0,30,no\n0,10,yes\n1,10,No\n1,30,YES\n",
            "--merge-spellings true",
        ),
        (
            "dose,n,cured\n5,30,no\n5,10,yes\n50,10,no\n50,30,yes\n",
            "--categorical dose",
        ),
        (
            &format!("{TRIAL}-9,7,no\n"),
            "--missing -9 --drop-incomplete",
        ),
        (&format!("{TRIAL}(4 rows)\n"), "--skip-last-rows 1"),
        (
            &TRIAL.replace("cured", "cured,note"),
            "--exclude note --fill-short-rows",
        ),
        (&TRIAL.replace("1,", "'1',"), "--quote '"),
        (&TRIAL.replace("1,", "100%,"), "--amounts dose"),
        (
            "dose;n;cured\n0;3.000;no\n0;1.000;yes\n1;1.000;no\n1;3.000;yes\n",
            "--thousands .",
        ),
    ] {
        folder.write("messy.csv", text);
        assert_near(
            &folder.coefficients(&format!("@messy.csv --weight n {flags}"))[0][0],
            9.0_f64.ln(),
            1e-4,
        );
    }
}

#[test]
fn the_summary_shows_the_error_rate_and_each_coefficient() {
    let folder = Folder::new();
    let path = folder.0.path().join("trial.csv");
    let text = crate::run(&Options::parse_from([
        "train",
        path.to_str().unwrap(),
        "--weight",
        "n",
    ]))
    .unwrap();
    for part in ["`cured`", "training error 25.00%", "-1.0986", "2.1972"] {
        assert!(text.contains(part), "{text}");
    }
    assert!(
        crate::run(&Options::parse_from(["train"]))
            .unwrap()
            .contains("569 rows, 30 features")
    );
}

#[test]
fn groups_are_runs_of_columns_that_stay_or_go_together() {
    let folder = Folder::new();
    let classes = folder.coefficients("@iris.csv --groups 2,2 --l1 0.2");
    for class in classes.as_array().unwrap() {
        assert_eq!(
            [0, 1, 2, 3].map(|column| class[column] != 0.0),
            [false, false, true, true]
        );
    }
    for (flags, cause) in [
        ("--groups 2,2", "needs --l1"),
        ("--groups 2,1 --l1 0.1", "add up to 3, but there are 4"),
        ("--groups 2,0,2 --l1 0.1", "group 1 is empty"),
    ] {
        let message = folder.run(&format!("@iris.csv {flags}")).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_formula_is_fitted_saved_and_used_on_a_raw_file() {
    let folder = Folder::new();
    let fitted = folder
        .run("@trial.csv --formula Cured~factor(dose) --weight n --inference --save @model --test @trial.csv")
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
            .run("@new.csv --load @model")
            .unwrap_err()
            .contains("row 1, column `dose`")
    );
    let loaded = folder
        .run("@new.csv --load @model --drop-incomplete")
        .unwrap();
    assert_eq!(
        (&loaded["predictions"], &loaded["probabilities"][1]),
        (&json!(["yes", null]), &Value::Null)
    );
    assert_near(&loaded["probabilities"][0][1], 0.75, 1e-12);

    folder
        .run("@trial.csv --formula cured~dose --weight n --impute --save @model")
        .unwrap();
    assert_near(
        &folder.run("@new.csv --load @model").unwrap()["probabilities"][1][1],
        0.5,
        1e-5,
    );
}

#[test]
fn a_formula_of_all_columns_gives_what_the_table_does() {
    let folder = Folder::new();
    let label = include_str!("../../../examples/data/iris.csv")
        .lines()
        .next()
        .unwrap()
        .rsplit(',')
        .next()
        .unwrap();
    for flags in [
        "--standardize --cv 3",
        "--raw-units --l1 0.1,0.01 --cv 3",
        "--raw-units --l1 0.1,0.01",
        "--raw-units --model svm --l2 0.1 --strategy ovo",
        "--model pocket",
    ] {
        let [plain, by_formula] = [String::new(), format!("--formula {label}~.")]
            .map(|formula| folder.run(&format!("@iris.csv {flags} {formula}")).unwrap());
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
    let tuned = folder.run("@iris.csv --l1 0.5,0.01,0.001 --cv 5").unwrap();
    let best = tuned["cv"].as_array().unwrap().iter().min_by(|a, b| {
        a["loss"]
            .as_f64()
            .unwrap()
            .total_cmp(&b["loss"].as_f64().unwrap())
    });
    assert_eq!(tuned["fits"][0]["l1"], best.unwrap()["l1"]);
    assert!(
        folder
            .run("@iris.csv --l2 0.1 --cv 5")
            .unwrap_err()
            .contains("--cv chooses --l2")
    );
}

#[test]
fn a_test_error_leaves_no_row_out_unasked() {
    let (folder, flags) = (
        Folder::new(),
        "@trial.csv --formula cured~dose --weight n --test @test.csv",
    );
    for (rows, cause) in [
        ("0,1,\n", "row 2: its label"),
        ("0,,no\n", "row 2: its label or its weight"),
        ("0,two,no\n", "\"two\""),
    ] {
        folder.write(
            "test.csv",
            &format!("dose,n,cured\n1,3,YES\n1,1,no\n{rows}"),
        );
        assert!(folder.run(flags).unwrap_err().contains(cause), "{rows}");
    }
    folder.write("test.csv", "dose,n,cured\n1,3,YES\n1,1,no\n0,1,\n");
    assert_near(
        &folder.run(&format!("{flags} --drop-incomplete")).unwrap()["test_error"],
        0.25,
        1e-12,
    );
}

#[test]
fn each_model_of_the_family_matches_its_closed_form() {
    let folder = Folder::new();
    let table =
        |flags: &str| folder.run(&format!("{flags} --inference")).expect(flags)["inference"].take();
    let hazard_ratio = (0.25_f64.ln() / 0.75_f64.ln()).ln();
    assert_near(
        &table("@trial.csv --weight n --link cloglog")["estimate"][1],
        hazard_ratio,
        1e-9,
    );
    // The normal distribution's quartiles.
    assert_near(
        &table("@trial.csv --weight n --link probit")["estimate"][1],
        2.0 * 0.674_489_750_2,
        1e-9,
    );

    folder.write("counts.csv", "dose,of,cured\n0,40,10\n1,40,30\n");
    let counts = table("@counts.csv --trials of");
    assert_near(&counts["effects"][0]["estimate"], 0.5, 1e-9);
    assert_near(
        &counts["term_tests"][0]["chi_squared"],
        120.0 * 1.5_f64.ln() + 40.0 * 0.5_f64.ln(),
        1e-9,
    );

    folder.write(
        "pairs.csv",
        "pair,smokes,case\n1,1,1\n1,0,0\n2,1,1\n2,0,0\n3,0,1\n3,1,0\n4,1,0\n",
    );
    let pairs = table("@pairs.csv --strata pair");
    assert_near(&pairs["estimate"][0], 2.0_f64.ln(), 1e-8);
    assert_eq!(pairs["strata"]["dropped"], 1);

    // Both cumulative odds ratios are 3.
    folder.write(
        "grades.csv",
        "dose,n,grade\n0,2,low\n0,1,mid\n0,1,high\n1,1,low\n1,1,mid\n1,2,high\n",
    );
    let grades =
        table("@grades.csv --weight n --model ordinal --order low,mid,high --save @model.json");
    assert_near(&grades["estimate"][2], 3.0_f64.ln(), 1e-9);
    let predicted = folder.run("@grades.csv --load @model.json").unwrap();
    assert_eq!(predicted["classes"], json!(["low", "mid", "high"]));
    assert_near(&predicted["probabilities"][0][0], 0.5, 1e-4);
}

#[test]
fn strata_and_clusters_are_codes_and_no_predictors() {
    let folder = Folder::new();
    folder.write(
        "sets.csv",
        "set,x,y\n1.1,1,1\n1.1,0,0\n1.10,1,1\n1.10,0,0\n2,0,1\n2,1,0\n,1,1\n",
    );
    let run = |flags: &str| {
        folder.run(&format!(
            "@sets.csv --formula y~. --inference --drop-incomplete {flags}"
        ))
    };
    assert!(run("--strata set").unwrap_err().contains("1.10"));
    let pairs = run("--strata set --merge-spellings false --save @model.json").unwrap();
    assert_near(&pairs["inference"]["estimate"][0], 2.0_f64.ln(), 1e-8);
    folder.write("new.csv", "x\n1\n");
    assert_eq!(
        folder.run("@new.csv --load @model.json").unwrap()["rows"],
        1
    );

    folder.write(
        "sets.csv",
        "set,x,y\n1,1,1\n1,0,1\n2,1,1\n2,0,0\n3,0,0\n3,1,0\n4,0,0\n4,1,1\n,1,0\n",
    );
    let clustered = run("--cluster set").unwrap();
    assert_eq!(
        (&clustered["inference"]["terms"], &clustered["rows"]),
        (&json!(["intercept", "x"]), &json!(8))
    );
}

#[test]
fn the_event_turns_the_coefficients_on_every_route() {
    let folder = Folder::new();
    for flags in ["", "--stream", "--inference", "--formula cured~dose"] {
        let out = folder
            .run(&format!("@trial.csv --weight n --event no {flags}"))
            .unwrap();
        assert_eq!(out["event"], "no", "{flags}");
        assert_near(&out["fits"][0]["coefficients"][0][0], -(9.0_f64.ln()), 1e-4);
    }
}

#[test]
fn weights_are_what_they_are_said_to_be() {
    let folder = Folder::new();
    let error = |flags: &str| {
        let out = folder
            .run(&format!("@trial.csv --weight n --inference {flags}"))
            .unwrap();
        out["inference"]["standard_error"][1].as_f64().unwrap()
    };
    assert_eq!(error("--weights-are counts"), error(""));
    assert!(error("--weights-are sampling") > 3.0 * error(""));
    assert!(
        folder
            .run("@trial.csv --weight n --cv 2")
            .unwrap_err()
            .contains("counts of cases?")
    );
    let tuned = folder
        .run("@trial.csv --weight n --cv 2 --weights-are counts")
        .unwrap();
    assert!(
        tuned["fits"][0]["coefficients"][0][0].as_f64().unwrap() > 1.5,
        "{tuned}"
    );
}

#[test]
fn cross_validation_keeps_clusters_whole() {
    // A patient's visits have one outcome, which nothing but the patient's own number foretells.
    let visits = (0..240).map(|visit| format!("p{0},w{0},{1}\n", visit / 6, visit / 6 % 2));
    let folder = Folder::new();
    folder.write(
        "visits.csv",
        &format!("id,ward,ill\n{}", visits.collect::<String>()),
    );
    let least = |flags: &str| {
        let out = folder
            .run(&format!(
                "@visits.csv --formula ill~factor(ward) --average-unseen --cv 4 {flags}"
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
fn saving_does_not_replace_the_data() {
    let folder = Folder::new();
    assert!(
        folder
            .run("@trial.csv --weight n --save @trial.csv")
            .unwrap_err()
            .contains("would be lost")
    );
    assert_eq!(
        fs::read_to_string(folder.0.path().join("trial.csv")).unwrap(),
        TRIAL
    );
}

#[test]
fn a_conditional_model_gives_scores_and_no_classes() {
    let folder = Folder::new();
    folder.write(
        "pairs.csv",
        "pair,x,y\n1,1,1\n1,0,0\n2,1,1\n2,0,0\n3,0,1\n3,1,0\n",
    );
    folder
        .run("@pairs.csv --formula y~x --strata pair --save @model.json")
        .unwrap();
    let out = folder.run("@pairs.csv --load @model.json").unwrap();
    assert!(
        out.get("predictions").is_none() && out.get("probabilities").is_none(),
        "{out}"
    );
    assert_near(&out["scores"][0], 2.0_f64.ln(), 1e-4);
}

#[test]
fn every_learner_with_a_penalty_is_tuned() {
    let folder = Folder::new();
    // The case has the higher dose in three pairs of four.
    let pair = |pair: usize| {
        let higher = usize::from(!pair.is_multiple_of(4));
        format!("{pair},{higher},1\n{pair},{},0\n", 1 - higher)
    };
    folder.write(
        "pairs.csv",
        &format!("pair,dose,ill\n{}", String::from_iter((0..60).map(pair))),
    );
    let order = "--order setosa,versicolor,virginica";
    for (flags, scores) in [
        ("@iris.csv --model svm", 3),
        ("@iris.csv --strategy ovo", 3),
        ("@iris.csv --strategy ova --stream", 3),
        (&format!("@iris.csv --model ordinal {order}"), 1),
        ("@pairs.csv --strata pair", 1),
    ] {
        let out = folder.run(&format!("{flags} --cv 3")).unwrap();
        let curve = out["cv"].as_array().unwrap();
        let loss = |point: &Value| point["loss"].as_f64().unwrap();
        let best = curve
            .iter()
            .min_by(|a, b| loss(a).total_cmp(&loss(b)))
            .unwrap();
        assert!(loss(best) < 0.9 * loss(&curve[0]), "{flags}");
        assert_eq!(out["fits"][0]["l2"], best["l2"], "{flags}");
        assert_eq!(
            out["fits"][0]["coefficients"].as_array().unwrap().len(),
            scores,
            "{flags}"
        );
    }
}

#[test]
fn a_streamed_strategy_has_the_fit_in_memory() {
    let folder = Folder::new();
    let flags = "@iris.csv --strategy ova --l2 0.1";
    let streamed = folder.coefficients(&format!("{flags} --stream"));
    assert_near(
        &streamed[2][3],
        folder.coefficients(flags)[2][3].as_f64().unwrap(),
        1e-4,
    );
}

#[test]
fn a_scored_file_may_lack_some_labels() {
    let folder = Folder::new();
    folder.write("new.csv", "dose,cured\n1,\n2,yes\n");
    for formula in ["--formula cured~dose", "--label cured --columns dose"] {
        folder
            .run(&format!("@trial.csv {formula} --l2 0.1 --save @model.json"))
            .unwrap();
        let output = folder.run("@new.csv --load @model.json").unwrap();
        assert_eq!(output["predictions"].as_array().unwrap().len(), 2);
    }
}
