//! `predict`.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::folder::{Folder, assert_has, assert_near};

const ROUTES: [&str; 2] = ["", "--formula cured~dose"];

fn with_a_model(flags: &str) -> Folder {
    let folder = Folder::new();
    folder.printed(&format!(
        "fit trial.csv --weight n --save model.json {flags}"
    ));
    folder
}

/// The cells of CSV without quotes, with each number rounded.
fn rounded(text: &str) -> Vec<String> {
    let cell = |cell: &str| match cell.parse::<f64>() {
        Ok(number) if cell.contains('.') => format!("{number:.3}"),
        _ => cell.to_owned(),
    };
    text.lines()
        .map(|line| Vec::from_iter(line.split(',').map(cell)).join(","))
        .collect()
}

#[test]
fn each_form_has_the_kept_columns_the_label_and_the_probabilities() {
    for route in ROUTES {
        let folder = with_a_model(route);
        let answers = |flags: &str| {
            folder
                .piped(
                    &format!("predict model.json --keep id {flags}"),
                    "dose;id\n1;007\n0;b\n",
                )
                .out
        };
        assert_eq!(
            rounded(&answers("")),
            [
                "id,prediction,p_no,p_yes",
                "007,yes,0.250,0.750",
                "b,no,0.750,0.250"
            ]
        );

        let line: Value =
            serde_json::from_str(answers("--to jsonl").lines().next().unwrap()).unwrap();
        assert_eq!(
            (&line["id"], &line["prediction"]),
            (&json!("007"), &json!("yes"))
        );
        assert_near(&line["probabilities"]["yes"], 0.75, 1e-5);

        let all: Value = serde_json::from_str(&answers("--json")).unwrap();
        assert_eq!(
            (&all["classes"], &all["predictions"]),
            (&json!(["no", "yes"]), &json!(["yes", "no"]))
        );
        assert_eq!(all["kept"][1], json!({"id": "b"}));
        assert_near(&all["probabilities"][1][1], 0.25, 1e-5);
    }
}

#[test]
fn a_reason_is_a_terms_distance_from_the_average_row() {
    let folder = with_a_model("--formula cured~dose");
    let answers = folder
        .piped("predict model.json --reasons 2 --top 1", "dose\n1\n")
        .out;
    // The average dose is a half, and the coefficient is ln 9.
    assert_eq!(rounded(&answers)[1], "yes,yes,0.750,yes,dose,1.099,,");
}

#[test]
fn a_bad_row_stops_the_run_or_gets_a_blank_answer() {
    // It lies beyond the first batch, behind a cell of two lines.
    let rows = format!(
        "dose,id\n1,\"a, b\nc\"\n{}many,x\n0,y\n",
        "1,z\n".repeat(300_000)
    );
    for route in ROUTES {
        let folder = with_a_model(route);
        let stopped = folder.piped("predict model.json", &rows);
        assert_eq!((stopped.status, stopped.out.lines().count()), (1, 300_002));
        assert_has(&stopped.notes, "line 300004, column `dose`");
        assert_has(&stopped.notes, "--bad-rows blank");

        let blanked = folder.piped("predict model.json --keep id --bad-rows blank", &rows);
        assert_eq!(blanked.status, 0);
        let end = blanked.out.rfind("x,").unwrap();
        assert_eq!(rounded(&blanked.out[end..]), ["x,,,", "y,no,0.750,0.250"]);
        assert_has(&blanked.notes, "line 300004, column `dose`");
        assert_has(&blanked.notes, "rows scored: 300002");
    }
}

#[test]
fn a_row_of_the_wrong_length_is_a_bad_row() {
    let folder = with_a_model("");
    let ending = folder.piped(
        "predict model.json --bad-rows blank",
        "dose,id\n1,a\n1,b,c\n0,d\n1,e\n",
    );
    assert_eq!(
        rounded(&ending.out)[2..4],
        [",,", "no,0.750,0.250"],
        "{}",
        ending.notes
    );
    assert_has(&ending.notes, "line 3");
}

#[test]
fn a_missing_column_is_no_rows_fault() {
    for route in ROUTES {
        let ending = with_a_model(route).piped("predict model.json --bad-rows blank", "a,b\n1,x\n");
        assert_eq!((ending.status, &*ending.out), (1, ""));
        assert_has(&ending.notes, "`dose`");
    }
}

#[test]
fn unseen_levels_and_filled_values_are_counted() {
    let folder = Folder::new();
    folder.write(
        "shop.csv",
        "city,size,sold\nOslo,1,no\nOslo,2,yes\nRome,3,no\nRome,4,yes\n",
    );
    folder.printed("fit shop.csv --impute --average-unseen --l2 0.1 --save model.json");
    let ending = folder.piped(
        "predict model.json",
        "city,size\nLima,1\nLima,\nOslo,2\nPisa,3\n",
    );
    assert_eq!((ending.status, ending.out.lines().count()), (0, 5));
    assert_has(&ending.notes, "unseen levels: 3; values filled in: 1");
}

#[test]
fn users_text_stays_text_in_a_spreadsheet() {
    let folder = Folder::new();
    folder.write("odd.csv", "=x,y\n1,=1+1\n2,@b\n3,=1+1\n4,@b\n");
    folder.printed("fit odd.csv --save model.json");
    for line in [
        "predict model.json odd.csv --keep =x,y",
        "export model.json --to csv",
    ] {
        let text = folder.printed(line);
        let is_formula = |cell: &str| cell.trim_start_matches('"').starts_with(['=', '@']);
        assert!(
            text.contains("=x") && !text.split([',', '\n']).any(is_formula),
            "{text}"
        );
    }
}

#[test]
fn answers_come_while_the_input_is_open_and_a_closed_pipe_ends_it_quietly() {
    let folder = with_a_model("");
    let mut child = folder.command("predict model.json").spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let endless = std::thread::spawn(move || {
        let rows = "1,a\n".repeat(1000);
        input.write_all(b"dose,id\n").unwrap();
        while input.write_all(rows.as_bytes()).is_ok() {}
    });
    let second = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .nth(1)
        .unwrap()
        .unwrap();
    assert!(second.starts_with("yes,"));
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    endless.join().unwrap();
}

#[test]
fn answers_are_the_same_on_any_number_of_threads() {
    let folder = with_a_model("--formula cured~dose");
    let rows =
        String::from_iter((0..20_000).map(|row| format!("{},r{row}\n", f64::from(row) / 1e4)));
    let answers = |threads: usize| {
        folder
            .piped(
                &format!("predict model.json --keep id --threads {threads}"),
                &format!("dose,id\n{rows}"),
            )
            .out
    };
    let alone = answers(1);
    assert!(
        alone
            .lines()
            .skip(1)
            .zip(0..)
            .all(|(line, row)| line.starts_with(&format!("r{row},")))
    );
    assert!(alone.lines().count() == 20_001 && alone == answers(5));
}

#[test]
fn an_unbalanced_answer_agrees_with_its_probabilities() {
    let folder = Folder::new();
    folder.write(
        "uneven.csv",
        "dose,n,cured\n0,150,no\n0,10,yes\n1,50,no\n1,30,yes\n",
    );
    for route in ROUTES {
        folder.printed(&format!(
            "fit uneven.csv --weight n --balanced --save model.json {route}"
        ));
        let answers = |flags: &str| {
            rounded(
                &folder
                    .piped(&format!("predict model.json {flags}"), "dose\n1\n")
                    .out,
            )
        };
        assert_eq!(answers("")[1], "yes,0.250,0.750");
        assert_eq!(answers("--unbalanced")[1], "no,0.625,0.375");
        assert!(answers("--unbalanced --threshold 0.3").is_empty());
    }
}
