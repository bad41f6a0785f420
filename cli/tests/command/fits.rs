//! `fit`, without a formula.

use serde_json::{Value, json};

use crate::folder::{Folder, assert_has, assert_near};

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
            &folder.coefficients(&format!("trial.csv --weight n {flags}"))[0][0],
            9.0_f64.ln(),
            1e-2,
        );
    }
}

#[test]
fn each_fit_says_what_ran_and_whether_its_gap_is_proved() {
    let folder = Folder::new();
    let newton = folder
        .fit("trial.csv --weight n --optimizer newton")
        .unwrap()["fits"][0]
        .take();
    assert_eq!(
        (&newton["methods"], &newton["gap_proved"]),
        (&json!(["newton"]), &json!(true))
    );
    assert_near(&newton["gap"], 0.0, 1e-10);
    let perceptron = folder.fit("small.txt --model perceptron").unwrap()["fits"][0].take();
    assert_eq!(perceptron["methods"], json!(["perceptron"]));
    assert_eq!(
        (&perceptron["gap"], &perceptron["gap_proved"]),
        (&Value::Null, &json!(false))
    );
}

#[test]
fn a_path_has_a_fit_for_each_penalty() {
    let out = Folder::new()
        .fit("trial.csv --weight n --l1 0.2,0.025")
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
fn each_learner_and_optimizer_has_a_fit_of_its_own() {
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
                    .coefficients(&format!("iris.csv {flags}"))
                    .to_string(),
                flags
            ),
            None,
            "{flags}"
        );
    }
}

#[test]
fn groups_are_runs_of_columns_that_stay_or_go_together() {
    let folder = Folder::new();
    let classes = folder.coefficients("iris.csv --groups 2,2 --l1 0.2");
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
        let message = folder.fit(&format!("iris.csv {flags}")).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_event_turns_the_coefficients_on_every_route() {
    let folder = Folder::new();
    for flags in ["", "--stream", "--inference", "--formula cured~dose"] {
        let out = folder
            .fit(&format!("trial.csv --weight n --event no {flags}"))
            .unwrap();
        assert_eq!(out["event"], "no", "{flags}");
        assert_near(&out["fits"][0]["coefficients"][0][0], -(9.0_f64.ln()), 1e-4);
    }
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
        format!("pair,dose,ill\n{}", String::from_iter((0..60).map(pair))),
    );
    let order = "--order setosa,versicolor,virginica";
    for (flags, scores) in [
        ("iris.csv --model svm", 3),
        ("iris.csv --strategy ovo", 3),
        ("iris.csv --strategy ova --stream", 3),
        (&format!("iris.csv --model ordinal {order}"), 1),
        ("pairs.csv --strata pair", 1),
    ] {
        let out = folder.fit(&format!("{flags} --cv 3")).unwrap();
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
    let flags = "iris.csv --strategy ova --l2 0.1";
    let streamed = folder.coefficients(&format!("{flags} --stream"));
    assert_near(
        &streamed[2][3],
        folder.coefficients(flags)[2][3].as_f64().unwrap(),
        1e-4,
    );
}

#[test]
fn the_summary_shows_the_error_rate_and_each_coefficient() {
    let text = Folder::new().printed("fit trial.csv --weight n");
    for part in ["cured", "25.00% in training", "-1.0986", "2.1972", "proved"] {
        assert_has(&text, part);
    }
}

#[test]
fn the_summary_of_a_wide_model_is_short() {
    let folder = Folder::new();
    let row = |row: usize| format!("{} {}:1\n", row % 7, 1 + row * 4);
    folder.write("wide.libsvm", String::from_iter((0..2000).map(row)));
    let text = folder.printed("fit wide.libsvm --l2 0.01");
    assert_has(&text, "The 20 largest");
    assert!(text.lines().count() < 40, "{text}");
}

#[test]
fn without_a_file_it_fits_the_built_in_data() {
    let built_in = include_str!("../../data/wdbc.csv");
    assert_eq!(built_in, include_str!("../../../examples/data/wdbc.csv"));
    let out = Folder::new().json("fit");
    assert_eq!(
        (&out["rows"], &out["classes"]),
        (&json!(569), &json!(["benign", "malignant"]))
    );
}

#[test]
fn balancing_and_bounds_match_their_closed_forms() {
    let folder = Folder::new();
    // There are twice as many failures as cures.
    folder.write(
        "uneven.csv",
        "dose,n,cured\n0,60,no\n0,10,yes\n1,20,no\n1,30,yes\n",
    );
    for route in ["", "--stream", "--formula cured~dose"] {
        let fit = |flags: &str| {
            folder.json(&format!("fit uneven.csv --weight n {route} {flags}"))["fits"][0].take()
        };
        assert_near(&fit("")["intercept"][0], -(6.0_f64.ln()), 1e-4);
        assert_near(&fit("--balanced")["intercept"][0], -(3.0_f64.ln()), 1e-4);
        assert_near(
            &fit("--no-intercept")["coefficients"][0][0],
            1.5_f64.ln(),
            1e-4,
        );
        let held = fit("--bounds dose=..0");
        assert_near(&held["coefficients"][0][0], 0.0, 1e-12);
        assert_near(&held["intercept"][0], 0.5_f64.ln(), 1e-4);
        assert_near(
            &fit("--l2 9 --penalty-factor dose=0")["coefficients"][0][0],
            9.0_f64.ln(),
            1e-4,
        );
    }
}

#[test]
fn a_threshold_is_chosen_on_folds_and_saved() {
    let folder = Folder::new();
    folder.write("tumours.csv", include_str!("../../data/wdbc.csv"));
    for route in ["--columns mean_texture", "--formula label~mean_texture"] {
        folder.printed(&format!(
            "fit tumours.csv {route} --event malignant --recall 0.9 --save model.json"
        ));
        let report = folder.json("test model.json tumours.csv");
        assert_near(&report["by_class"][1]["recall"], 0.9, 0.015);
    }
}
