//! Files and folders that workers share out by ranges of bytes.

use std::path::Path;

use logitron::ErrorKind::{Format, InvalidValue, Io, Shape};
use logitron::io::{LibsvmReader, Spool, Table, TableReader};
use logitron::{Result, SoftmaxRegression};

use super::sample::{assert_refused, unknowns};
use crate::common::{Random, assert_close};
use crate::threads::{WORKERS, on_all};

const ROWS: usize = 24_000;

/// Over a megabyte, in which each quarter has a town of its own and the last a class too.
fn rows(note: &str) -> Vec<String> {
    let mut random = Random::new(5);
    let row = |row: usize| {
        let (x, town) = (
            random.normal(),
            ["Oslo", "Lund", "Bern", "Aarhus"][row * 4 / ROWS],
        );
        let label = if row > ROWS - 500 && row.is_multiple_of(3) {
            "maybe"
        } else {
            ["no", "yes"][usize::from(x > random.normal())]
        };
        format!("{x:.15},{town},{note} and some padding,{label}")
    };
    (0..ROWS).map(row).collect()
}

fn table(rows: &[String], end: &str) -> String {
    ["A title", "x,town,note,label"]
        .into_iter()
        .chain(rows.iter().map(String::as_str))
        .map(|line| line.to_owned() + end)
        .collect()
}

fn reader() -> TableReader {
    TableReader::new().exclude(["note"])
}

fn shared_out(reader: &TableReader, text: &str) -> [Result<Vec<Spool>>; WORKERS] {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    on_all(|_, all| Spool::table_across(reader, file.path(), all))
}

/// Every worker has rows, each row is read once, and the fit is that of the whole.
#[track_caller]
fn assert_same_fit(spools: [Result<Vec<Spool>>; WORKERS], whole: &Table) {
    let (spools, learner) = (
        spools.map(Result::unwrap),
        SoftmaxRegression::new().l2(1e-3),
    );
    assert!(
        spools
            .iter()
            .all(|own| !own.is_empty() && own.iter().all(|spool| spool.coding() == whole.coding()))
    );
    assert_eq!(
        spools.iter().flatten().map(Spool::rows).sum::<usize>(),
        whole.labels().len()
    );
    let (expected, [found, ..]) = (
        learner.fit_with(&whole.dataset().unwrap()).unwrap(),
        on_all(|worker, all| learner.fit_across(&spools[worker], all).unwrap()),
    );
    assert_eq!(
        (found.classes(), found.feature_names()),
        (expected.classes(), expected.feature_names())
    );
    assert_close(&unknowns(&found), &unknowns(&expected), 1e-3);
}

#[test]
fn a_table_gives_the_fit_of_the_whole_however_it_is_written() {
    let mut stray = rows("plain");
    stray[100] = stray[100].replace("plain", "5\" nails");
    let quoted = Vec::from_iter(
        rows("\"two\nlines, \"\"quoted\"\",\nand more")
            .into_iter()
            .map(|row| row.replace("padding", "padding\"")),
    );
    let plain = rows("plain");
    for text in [
        table(&plain, "\n"),
        table(&plain, "\r\n"),
        table(&plain, "\r"),
        table(&quoted, "\n"),
        table(&stray, "\n"),
    ] {
        assert_same_fit(
            shared_out(&reader(), &text),
            &reader().read(text.as_bytes()).unwrap(),
        );
    }
    let (text, reader) = (
        table(&plain, "\n").replace(',', ";").replace('.', ",") + "Source: a survey",
        reader().skip_last_rows(1),
    );
    assert_same_fit(
        shared_out(&reader, &text),
        &reader.read(text.as_bytes()).unwrap(),
    );
}

#[test]
fn a_folder_gives_the_fit_of_its_files_together() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), rows("plain"));
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    for (n, range) in [0..30, 30..30, 30..20_000, 20_000..ROWS]
        .into_iter()
        .enumerate()
    {
        write(&format!("part-{n}.csv"), &table(&rows[range], "\n"));
    }
    [
        ("_SUCCESS", "done"),
        (".part-0.csv.crc", "\0"),
        ("part-9.csv", ""),
    ]
    .into_iter()
    .for_each(|(name, text)| write(name, text));
    let share = |path: &Path| on_all(|_, all| Spool::table_across(&reader(), path, all));
    assert_same_fit(
        share(folder.path()),
        &reader().read(table(&rows, "\n").as_bytes()).unwrap(),
    );

    write("part-9.csv", "y,town,note,label\n1,Oslo,a,no\n");
    share(folder.path())
        .into_iter()
        .for_each(|outcome| assert_refused(outcome, Shape, "part-9.csv|`y`|part-0.csv has `x`"));
    share(&folder.path().join("absent"))
        .into_iter()
        .for_each(|outcome| assert_refused(outcome, Io, "absent"));
    for outcome in on_all(|worker, all| {
        Spool::table_across(
            &reader(),
            folder.path().join(format!("part-{worker}.csv")),
            all,
        )
    }) {
        assert_refused(outcome, Io, "sees other files");
    }
}

#[test]
fn a_fault_in_any_part_fails_all_workers_with_its_line_in_the_file() {
    let check = |change: &dyn Fn(&mut Vec<String>), kind, cause: &str| {
        let mut rows = rows("plain");
        change(&mut rows);
        shared_out(&reader(), &table(&rows, "\r\n"))
            .into_iter()
            .for_each(|outcome| assert_refused(outcome, kind, cause));
    };
    check(
        &|rows| rows[20_000] = "NaN,Oslo,a,no".into(),
        InvalidValue,
        "worker 3|line 20003, column `x`",
    );
    check(
        &|rows| rows.push("12.5,Oslo,a,Total".into()),
        Format,
        "\"Total\"|skip_last_rows",
    );
    check(
        &|rows| rows.insert(0, "12.5,Oslo,a,Total".into()),
        Format,
        "\"Total\"|skip_last_rows",
    );
    let recase = |rows: &mut Vec<String>| {
        rows.iter_mut()
            .for_each(|row| *row = row.replace("Aarhus", "OSLO"))
    };
    check(&recase, Format, "column `town`|merge_spellings");
    let mut rows = rows("plain");
    recase(&mut rows);
    let merged =
        shared_out(&reader().merge_spellings(true), &table(&rows, "\n")).map(Result::unwrap);
    assert!(
        merged.iter().flatten().all(|spool| spool.coding().feature_names().unwrap() == ["x", "town=Lund", "town=Oslo"])
    );
}

#[test]
fn each_file_of_a_folder_is_searched_for_totals() {
    let (folder, mut rows) = (tempfile::tempdir().unwrap(), rows("plain"));
    rows.push("12.5,Oslo,a,Total".into());
    ["a.csv", "b.csv"]
        .iter()
        .for_each(|name| std::fs::write(folder.path().join(name), table(&rows, "\n")).unwrap());
    for outcome in on_all(|_, all| Spool::table_across(&reader(), folder.path(), all)) {
        assert_refused(outcome, Format, "a.csv|\"Total\"");
    }
}

#[test]
fn a_part_may_have_only_incomplete_rows() {
    let (folder, rows, reader) = (
        tempfile::tempdir().unwrap(),
        rows("plain"),
        reader().drop_incomplete(),
    );
    std::fs::write(
        folder.path().join("a.csv"),
        table(&vec![",Oslo,a,no".into(); 9], "\n"),
    )
    .unwrap();
    std::fs::write(folder.path().join("b.csv"), table(&rows, "\n")).unwrap();
    let spools = on_all(|_, all| Spool::table_across(&reader, folder.path(), all));
    assert_eq!(
        spools
            .iter()
            .flatten()
            .flatten()
            .map(Spool::dropped_rows)
            .sum::<usize>(),
        9
    );
    assert_same_fit(spools, &reader.read(table(&rows, "\n").as_bytes()).unwrap());
}

#[test]
fn libsvm_parts_agree_on_the_first_index_and_the_width() {
    let (file, mut random, reader) = (
        tempfile::NamedTempFile::new().unwrap(),
        Random::new(2),
        LibsvmReader::new(),
    );
    // Only the last part has an index of 0, and only the first the highest.
    let line = |row: usize| {
        let (x, other) = (
            random.normal(),
            if row < 50 {
                9
            } else if row > ROWS - 50 {
                0
            } else {
                2 + row % 3
            },
        );
        format!(
            "{} 1:{x:.15} {other}:1 # a \"remark on the row\n",
            u8::from(x > random.normal())
        )
    };
    let text: String = (0..ROWS).map(line).collect();
    std::fs::write(&file, &text).unwrap();
    let share = || on_all(|_, all| Spool::libsvm_across(&reader, file.path(), all));
    assert_same_fit(share(), &reader.read(text.as_bytes()).unwrap());
    let wide = on_all(|_, all| {
        Spool::libsvm_across(&reader.clone().feature_count(12), file.path(), all).unwrap()
    });
    assert!(
        wide.iter()
            .flatten()
            .all(|spool| spool.coding().feature_count() == 12)
    );
    std::fs::write(&file, text + "1 oops\n").unwrap();
    share()
        .into_iter()
        .for_each(|outcome| assert_refused(outcome, Format, "worker 3|line 24001"));
}
