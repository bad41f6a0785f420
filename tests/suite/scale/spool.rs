use std::io::{self, Read};

use logitron::ErrorKind::{Format, InvalidValue, Io, Shape};
use logitron::io::{LibsvmReader, Spool, Table, TableReader, write_libsvm};
use logitron::{LogisticRegression, Shards, SoftmaxRegression};

use super::sample::{Sample, assert_refused, unknowns};
use crate::common::{self, Random, assert_close};

fn table(text: &str) -> logitron::Result<Spool> {
    Spool::table(&TableReader::new(), text.as_bytes())
}

fn libsvm(text: &str) -> logitron::Result<Spool> {
    Spool::libsvm(&LibsvmReader::new(), text.as_bytes())
}

/// Asserts that the shards, one after the other, are the table's rows.
fn assert_holds(spool: &Spool, table: &Table) {
    let mut row = 0;
    for index in 0..spool.count() {
        let visit = &mut |shard: &logitron::Dataset<'_, f64, _>| {
            let x = shard.features();
            for (own, label) in shard.labels().enumerate() {
                assert!(
                    x.row(own).eq(table.features().row(row)) && *label == table.labels()[row],
                    "row {row}"
                );
                row += 1;
            }
            Ok(())
        };
        spool.load(index, visit).unwrap();
    }
    assert_eq!(
        (row, spool.rows(), spool.coding()),
        (table.labels().len(), row, table.coding())
    );
    assert_refused(
        spool.load(spool.count(), &mut |_| Ok(())),
        Shape,
        "no shard",
    );
}

#[test]
fn a_spooled_table_keeps_late_levels_weights_and_dropped_rows() {
    let (mut text, mut random) = ("x,region,n,label\n".to_owned(), Random::new(1));
    for row in 0..90_000 {
        let (x, region) = (
            random.normal(),
            ["south", "north", "east"][random.below(2 + row / 80_000)],
        );
        let label = ["no", "yes", "maybe"]
            [usize::from(x > random.normal()) + random.below(1 + row / 85_000)];
        text += &if row % 1000 == 999 {
            "NA,south,1,no\n".into()
        } else {
            format!("{x:.3},{region},{},{label}\n", row % 3)
        };
    }
    let reader = TableReader::new().weight("n").drop_incomplete();
    let (spool, table) = (
        Spool::table(&reader, text.as_bytes()).unwrap(),
        reader.read(text.as_bytes()).unwrap(),
    );
    assert_holds(&spool, &table);
    assert_eq!(
        (spool.count(), spool.dropped_rows(), spool.classes().len()),
        (3, 90, 3)
    );
    let learner = SoftmaxRegression::new().l2(1e-3);
    let (streamed, whole) = (
        learner.fit_shards(&spool).unwrap(),
        learner.fit_with(&table.dataset().unwrap()).unwrap(),
    );
    assert_eq!(
        (streamed.classes(), streamed.feature_names()),
        (whole.classes(), whole.feature_names())
    );
    assert_close(
        &[streamed.report().objective()],
        &[whole.report().objective()],
        1e-9,
    );
}

#[test]
fn spooled_libsvm_learns_its_first_index_and_its_width_from_the_last_line() {
    let (sample, mut copy) = (Sample::new(1000, 50, 2), Vec::new());
    write_libsvm(&mut copy, &sample.x.map(f64::round), &sample.y).unwrap();
    let copies = String::from_utf8(copy).unwrap().repeat(70);
    for (last, shards) in [("1 0:1 60:1", 3), ("1 0:1 600000:1", 2)] {
        let text = copies.clone() + last;
        let (spool, table) = (
            libsvm(&text).unwrap(),
            LibsvmReader::new().read(text.as_bytes()).unwrap(),
        );
        assert_eq!(spool.count(), shards);
        assert_holds(&spool, &table);
    }
}

#[test]
fn the_streamed_table_prints_as_the_in_memory_one() {
    let text = std::fs::read_to_string(common::local("examples/data/wdbc.csv")).unwrap();
    let reader = TableReader::new().columns(["mean_radius", "mean_texture", "mean_smoothness"]);
    let (spool, table) = (
        Spool::table(&reader, text.as_bytes()).unwrap(),
        reader.read(text.as_bytes()).unwrap(),
    );
    let (learner, data) = (LogisticRegression::new(), table.dataset().unwrap());
    assert_eq!(
        learner.infer_shards(&spool).unwrap().to_string(),
        learner.infer(&data).unwrap().to_string()
    );
}

#[test]
fn several_files_fit_as_one() {
    let (sample, learner) = (
        Sample::new(300, 3, 2).sorted_by_class(),
        LogisticRegression::new(),
    );
    let whole = unknowns(&learner.fit_with(&sample.data()).unwrap());
    let parts = [0..100, 100..100, 100..300].map(|rows| sample.select(rows));
    let sparse = parts.each_ref().map(|part| {
        let mut text = Vec::new();
        write_libsvm(&mut text, part, &part.y).unwrap();
        Spool::libsvm(&LibsvmReader::new(), &text[..]).unwrap()
    });
    for spools in [parts.map(|part| table(&part.csv()).unwrap()), sparse] {
        assert_close(
            &unknowns(&learner.fit_shards(&spools).unwrap()),
            &whole,
            1e-4,
        );
    }
}

#[test]
fn files_whose_columns_mean_different_things_are_refused() {
    let fit = |spools: [logitron::Result<Spool>; 2]| {
        LogisticRegression::new()
            .l2(0.1)
            .fit_shards(&spools.map(Result::unwrap))
    };
    assert_refused(
        fit(["0 0:1\n1 1:1", "0 1:1\n1 2:1"].map(libsvm)),
        Shape,
        "from 0|from 1|`zero_based`",
    );
    assert_refused(
        fit(["c,label\na,0\nz,1\n", "c,label\nb,0\nz,1\n"].map(table)),
        Shape,
        "base levels|coding",
    );
    assert_refused(
        fit(["a,b,label\n1,2,0\n", "b,a,label\n2,1,1\n"].map(table)),
        Shape,
        "different names",
    );
}

struct Broken;

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("the cable is out"))
    }
}

#[test]
fn a_bad_line_or_a_failing_source_is_a_typed_error() {
    let lines = "1 1:0.5\n".repeat(20_000);
    assert_refused(libsvm(&(lines.clone() + "1 x")), Format, "line 20001");
    assert_refused(
        Spool::libsvm(&LibsvmReader::new(), lines.as_bytes().chain(Broken)),
        Io,
        "cable",
    );
    let rows = "x,n,label\n".to_owned() + &"1,1,0\n".repeat(100_000);
    assert_refused(
        Spool::table(&TableReader::new(), rows.as_bytes().chain(Broken)),
        Io,
        "cable",
    );
    let (reader, negative) = (TableReader::new().weight("n"), rows + "1,-1,0\n");
    assert_refused(
        Spool::table(&reader, negative.as_bytes()),
        InvalidValue,
        "negative",
    );
}

/// The test runs itself again, with a temporary folder of its own and a limit on the size of files.
#[test]
#[cfg(unix)]
fn a_full_disk_is_a_typed_error_and_no_file_is_left() {
    if std::env::var_os("LOGITRON_SMALL_DISK").is_some() {
        let _open = libsvm("1 1:0.5\n").unwrap();
        assert_refused(libsvm(&"1 1:0.5\n".repeat(100_000)), Io, "spool|TMPDIR");
        return assert_eq!(std::fs::read_dir(std::env::temp_dir()).unwrap().count(), 0);
    }
    let folder = tempfile::tempdir().unwrap();
    let output = std::process::Command::new("sh")
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 64; exec \"$0\" a_full_disk_is_a_typed_error",
        ])
        .arg(std::env::current_exe().unwrap())
        .env("LOGITRON_SMALL_DISK", "1")
        .env("TMPDIR", folder.path())
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
        "{output:?}"
    );
}
