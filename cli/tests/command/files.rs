//! A file appears whole or not at all, and replaces only an earlier output of its own kind.

use crate::folder::{Folder, TRIAL, assert_has};

const WRITERS: [&str; 7] = [
    "fit small.txt --l2 0.1 --save",
    "predict model.json small.txt --to csv --output",
    "predict model.json small.txt --to jsonl --output",
    "predict model.json small.txt --to json --output",
    "export model.json --to csv --output",
    "export model.json --to onnx --output",
    "export model.json --to liblinear --output",
];

fn with_a_model() -> Folder {
    let folder = Folder::new();
    folder.printed("fit small.txt --l2 0.1 --save model.json");
    folder
}

#[test]
fn an_output_replaces_only_its_own_kind() {
    let folder = with_a_model();
    for (place, first) in WRITERS.iter().enumerate() {
        folder.printed(&format!("{first} out{place}"));
        let written = folder.read(&format!("out{place}"));
        for second in WRITERS {
            let ending = folder.run(&format!("{second} out{place}"));
            assert_eq!(
                ending.status == 0,
                second == *first,
                "{second} after {first}: {}",
                ending.notes
            );
            assert_eq!(folder.read(&format!("out{place}")), written);
        }
        for data in ["small.txt", "trial.csv"] {
            assert_has(&folder.refusal(&format!("{first} {data}")), "would be lost");
        }
    }
    assert_eq!(folder.read("trial.csv"), TRIAL);
}

#[test]
fn answers_do_not_replace_the_file_that_is_read() {
    let folder = Folder::new();
    folder.printed("fit trial.csv --weight n --save model.json");
    folder.printed("predict model.json trial.csv --keep dose --output answers.csv");
    std::fs::hard_link(folder.path("answers.csv"), folder.path("link.csv")).unwrap();
    assert_has(
        &folder.refusal("predict model.json answers.csv --output link.csv"),
        "also read",
    );

    let appended = std::fs::File::options()
        .append(true)
        .open(folder.path("trial.csv"))
        .unwrap();
    let output = folder
        .command("predict model.json trial.csv")
        .stdout(appended)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &*folder.read("trial.csv")),
        (Some(2), TRIAL)
    );
}

#[test]
fn a_run_that_fails_leaves_the_earlier_answers() {
    let folder = with_a_model();
    folder.printed("predict model.json small.txt --output answers.csv");
    let (answers, names) = (folder.read("answers.csv"), folder.names("."));
    assert_eq!(
        folder
            .piped("predict model.json --output answers.csv", "1 1:1\n1 1:x\n")
            .status,
        1
    );
    assert_eq!(
        (folder.read("answers.csv"), folder.names(".")),
        (answers, names)
    );
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_no_file() {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;

    let folder = with_a_model();
    let names = folder.names(".");
    let mut child = folder
        .command("predict model.json --output answers.csv")
        .spawn()
        .unwrap();
    // Far more than a pipe holds, so answers have been written by the time that this returns.
    let mut input = child.stdin.take().unwrap();
    input
        .write_all("1 1:1 2:0.1234567890123456\n".repeat(400_000).as_bytes())
        .unwrap();
    let kill = format!("kill -TERM {}", child.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(folder.names("."), names);
}

#[test]
fn a_picture_does_not_replace_another_file() {
    let folder = with_a_model();
    let drawing = "<svg xmlns=\"http://www.w3.org/2000/svg\"><text>mine</text></svg>";
    folder.write("roc.svg", drawing);
    assert_has(
        &folder.refusal("test model.json small.txt --plot ."),
        "roc.svg",
    );
    assert_eq!(folder.read("roc.svg"), drawing);
}

#[test]
fn an_ending_that_promises_another_form_is_refused() {
    let folder = with_a_model();
    for name in ["answers.csv.gz", "answers.parquet", "answers.TSV"] {
        assert_has(
            &folder.refusal(&format!("predict model.json small.txt --output {name}")),
            "end its name",
        );
    }
}
