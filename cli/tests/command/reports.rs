//! `test`, `show`, `export` and the pictures.

use serde_json::json;

use crate::folder::{Folder, assert_has, assert_near};

#[test]
fn a_report_matches_its_closed_forms() {
    let folder = Folder::new();
    for route in ["", "--formula cured~dose"] {
        folder.printed(&format!(
            "fit trial.csv --weight n --save model.json {route}"
        ));
        let report = folder.json("test model.json trial.csv");
        assert_near(&report["accuracy"], 0.75, 1e-12);
        assert_near(&report["auc"], 0.75, 1e-12);
        assert_near(&report["brier_score"], 0.1875, 1e-6);
        assert_near(
            &report["log_loss"],
            -(0.75 * 0.75_f64.ln() + 0.25 * 0.25_f64.ln()),
            1e-6,
        );
        assert_eq!(report["confusion"], json!([[30.0, 10.0], [10.0, 30.0]]));
        assert_has(&folder.printed("test model.json trial.csv"), "AUC");
    }
}

#[test]
fn a_model_is_tested_against_another() {
    let folder = Folder::new();
    folder.printed("fit trial.csv --weight n --formula cured~dose --save model.json");
    folder.printed("fit trial.csv --weight n --formula cured~1 --save null.json");
    let against = folder.json("test model.json trial.csv --against null.json")["against"].take();
    assert_eq!(
        (&against[0]["measure"], &against[1]["measure"]),
        (&json!("AUC"), &json!("log-loss"))
    );
    assert_near(&against[0]["difference"], 0.25, 1e-9);
    assert_near(
        &against[1]["difference"],
        -(0.75 * 1.5_f64.ln() + 0.25 * 0.5_f64.ln()),
        1e-6,
    );
}

#[test]
fn show_says_what_a_file_holds() {
    let folder = Folder::new();
    folder.printed(
        "fit trial.csv --weight n --formula cured~dose --event no --l2 0.01 --save model.json",
    );
    let text = folder.printed("show model.json");
    for part in [
        "cured~dose",
        "\"no\", \"yes\"",
        "event      \"no\"",
        "l2 = 1.000e-2",
        "proved",
        "dose",
    ] {
        assert_has(&text, part);
    }
    let shown = folder.json("show model.json");
    assert_eq!(
        (&shown["largest"][0]["toward"], &shown["gap_proved"]),
        (&json!("no"), &json!(true))
    );
}

#[test]
fn the_exports_hold_the_coefficients() {
    let folder = Folder::new();
    folder.printed("fit trial.csv --weight n --save model.json");
    let table = folder.printed("export model.json --to csv");
    assert!(
        table.starts_with("feature,toward,coefficient\nintercept,yes,-1.0986"),
        "{table}"
    );
    assert_has(&table, "\ndose,yes,2.1972");

    let weight = folder.coefficients("small.txt --l2 0.1 --save model.json")[0][0]
        .as_f64()
        .unwrap();
    let text = folder.printed("export model.json --to liblinear");
    let read =
        logitron::Model::<i32, logitron::Linear<f64>>::read_liblinear(text.as_bytes()).unwrap();
    assert_eq!(read.coefficients()[0], weight);

    folder.printed("export model.json --output model.onnx");
    let (_, model): (
        logitron::io::Coding,
        logitron::AnyModel<logitron::io::Class>,
    ) = logitron::load(folder.path("model.json")).unwrap();
    assert_eq!(
        std::fs::read(folder.path("model.onnx")).unwrap(),
        model.to_onnx().unwrap()
    );
}

#[test]
fn plot_draws_what_the_run_has_found() {
    let folder = Folder::new();
    folder.write("tumours.csv", include_str!("../../data/wdbc.csv"));
    let fit = "fit tumours.csv --formula label~mean_area --event malignant --save model.json";
    for (place, (line, pictures)) in [
        (
            &*format!("{fit} --cv 3"),
            "training-calibration training-roc tuning",
        ),
        (
            &format!("{fit} --inference --test tumours.csv"),
            "calibration coefficients effect-mean_area roc",
        ),
        ("test model.json tumours.csv", "calibration roc"),
    ]
    .into_iter()
    .enumerate()
    {
        folder.printed(&format!("{line} --plot {place}"));
        let names = folder.names(&place.to_string());
        assert_eq!(names.join(" ").replace(".svg", ""), pictures);
        assert_has(&folder.read(&format!("{place}/{}", names[0])), "</svg>");
    }
}
