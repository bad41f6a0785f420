//! `fit --load`.

use serde_json::json;

use crate::folder::{Folder, assert_near};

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
            .fit(&format!("shop.csv --l2 0.001 --save model.json {flags}"))
            .unwrap();
        let mut predicted = folder.fit("new.txt --load model.json").unwrap();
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
fn predictions_line_up_with_a_file_that_has_gaps() {
    let folder = Folder::new();
    folder.write("new.csv", "id,dose\na,1\nb,NA\nc,0\nd,\n");
    folder
        .fit("trial.csv --weight n --save model.json")
        .unwrap();
    let mut out = folder
        .fit("new.csv --load model.json --drop-incomplete")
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
fn a_conditional_model_gives_scores_and_no_classes() {
    let folder = Folder::new();
    folder.write(
        "pairs.csv",
        "pair,x,y\n1,1,1\n1,0,0\n2,1,1\n2,0,0\n3,0,1\n3,1,0\n",
    );
    folder
        .fit("pairs.csv --formula y~x --strata pair --save model.json")
        .unwrap();
    let out = folder.fit("pairs.csv --load model.json").unwrap();
    assert!(
        out.get("predictions").is_none() && out.get("probabilities").is_none(),
        "{out}"
    );
    assert_near(&out["scores"][0], 2.0_f64.ln(), 1e-4);
}

#[test]
fn a_scored_file_may_lack_some_labels() {
    let folder = Folder::new();
    folder.write("new.csv", "dose,cured\n1,\n2,yes\n");
    for formula in ["--formula cured~dose", "--label cured --columns dose"] {
        folder
            .fit(&format!("trial.csv {formula} --l2 0.1 --save model.json"))
            .unwrap();
        let output = folder.fit("new.csv --load model.json").unwrap();
        assert_eq!(output["predictions"].as_array().unwrap().len(), 2);
    }
}
