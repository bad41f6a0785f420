//! `fit --inference`, against closed forms.

use serde_json::json;

use crate::folder::{Folder, assert_near};

#[test]
fn inference_and_firth_match_their_closed_forms() {
    let folder = Folder::new();
    let out = folder
        .fit("trial.csv --weight n --inference --test trial.csv")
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
        &folder.coefficients("trial.csv --weight n --firth")[0][0],
        2.0 * (30.5 / 10.5_f64).ln(),
        1e-4,
    );
}

#[test]
fn each_model_of_the_family_matches_its_closed_form() {
    let folder = Folder::new();
    let table =
        |flags: &str| folder.fit(&format!("{flags} --inference")).expect(flags)["inference"].take();
    let hazard_ratio = (0.25_f64.ln() / 0.75_f64.ln()).ln();
    assert_near(
        &table("trial.csv --weight n --link cloglog")["estimate"][1],
        hazard_ratio,
        1e-9,
    );
    // The normal distribution's quartiles.
    assert_near(
        &table("trial.csv --weight n --link probit")["estimate"][1],
        2.0 * 0.674_489_750_2,
        1e-9,
    );

    folder.write("counts.csv", "dose,of,cured\n0,40,10\n1,40,30\n");
    let counts = table("counts.csv --trials of");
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
    let pairs = table("pairs.csv --strata pair");
    assert_near(&pairs["estimate"][0], 2.0_f64.ln(), 1e-8);
    assert_eq!(pairs["strata"]["dropped"], 1);

    // Both cumulative odds ratios are 3.
    folder.write(
        "grades.csv",
        "dose,n,grade\n0,2,low\n0,1,mid\n0,1,high\n1,1,low\n1,1,mid\n1,2,high\n",
    );
    let grades =
        table("grades.csv --weight n --model ordinal --order low,mid,high --save model.json");
    assert_near(&grades["estimate"][2], 3.0_f64.ln(), 1e-9);
    let predicted = folder.fit("grades.csv --load model.json").unwrap();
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
        folder.fit(&format!(
            "sets.csv --formula y~. --inference --drop-incomplete {flags}"
        ))
    };
    assert!(run("--strata set").unwrap_err().contains("1.10"));
    let pairs = run("--strata set --merge-spellings false --save model.json").unwrap();
    assert_near(&pairs["inference"]["estimate"][0], 2.0_f64.ln(), 1e-8);
    folder.write("new.csv", "x\n1\n");
    assert_eq!(folder.fit("new.csv --load model.json").unwrap()["rows"], 1);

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
fn weights_are_what_they_are_said_to_be() {
    let folder = Folder::new();
    let error = |flags: &str| {
        let out = folder
            .fit(&format!("trial.csv --weight n --inference {flags}"))
            .unwrap();
        out["inference"]["standard_error"][1].as_f64().unwrap()
    };
    assert_eq!(error("--weights-are counts"), error(""));
    assert!(error("--weights-are sampling") > 3.0 * error(""));
    assert!(
        folder
            .fit("trial.csv --weight n --cv 2")
            .unwrap_err()
            .contains("counts of cases?")
    );
    let tuned = folder
        .fit("trial.csv --weight n --cv 2 --weights-are counts")
        .unwrap();
    assert!(
        tuned["fits"][0]["coefficients"][0][0].as_f64().unwrap() > 1.5,
        "{tuned}"
    );
}
