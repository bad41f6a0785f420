use logitron::io::{LibsvmReader, Table, write_libsvm};
use proptest::prelude::*;

use super::{Trickle, assert_refused, labels, rows};
use crate::common;

const CLEAN: &str = "1 1:0.5 3:2\n-1\n-1 2:-1.5\n";

fn read(text: &str) -> logitron::Result<Table> {
    LibsvmReader::new().read(text.as_bytes())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let forms = [
        CLEAN,
        "+1 3:2 1:.5\n-1.0\n-1 2:-15e-1",
        "1 0:0.5 2:2\n-1\n-1 1:-1.5\n",
        "# notes: 1:2\n\n 1\tqid:7  1:0.5 3:2.0 # more\n-1 qid:7#none\n\t\n-1 qid:8 2:-1.5 \n\n",
    ];
    for form in forms {
        for text in [
            form.into(),
            format!("\u{feff}{form}"),
            form.replace('\n', "\r\n"),
            form.replace('\n', "\r"),
        ] {
            for table in [
                read(&text),
                LibsvmReader::new().read(Trickle(text.as_bytes(), false)),
            ] {
                let table = table.unwrap_or_else(|error| panic!("{text:?}: {error}"));
                assert_eq!(
                    rows(&table),
                    [[0.5, 0.0, 2.0], [0.0; 3], [0.0, -1.5, 0.0]],
                    "{text:?}"
                );
                assert_eq!(labels(&table), ["1", "-1", "-1"], "{text:?}");
            }
        }
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (line, parts) in [
        ("1 2:1 1:1 2:3", "index 2 occurs twice"),
        ("1,2 1:1", "multi-label"),
        (" 1:1 2:1", "no label"),
        ("Results", "\"Results\" is not a number"),
        ("0.5,1.5,a", "table"),
        ("NA 1:1", "missing"),
        ("inf 1:1", "not a number"),
        ("1 1:nan", "index 1: NaN"),
        ("1 1:1e999", "index 1: inf"),
        ("1 1:0,5", "\"1:0,5\"|decimal point"),
        ("1 1:", "\"1:\""),
        ("1 :1", "\":1\""),
        ("1 -1:1", "\"-1:1\""),
        ("1 1.5:1", "\"1.5:1\""),
        ("1 qid:1,2:5", "qid:1,2:5"),
        ("1 1:1 note", "\"note\"|`#`"),
        ("1 268435457:1", "limit of 268435456"),
        ("1 18446744073709551617:1", "limit of 268435456"),
        ("1\0 1\0", "UTF-8"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            assert_refused(
                read(&format!("\u{feff}\n{CLEAN}{line}\n").replace('\n', end)),
                &format!("line 5: |{parts}"),
            );
        }
    }
}

#[test]
fn a_test_file_takes_the_base_and_width_of_the_training_file() {
    let coded = |train: &str| LibsvmReader::new().coding(read(train).unwrap().coding());
    let row = |reader: LibsvmReader, text: &str| {
        reader
            .read(text.as_bytes())
            .map(|table| rows(&table).concat())
    };
    assert_eq!(row(coded("1 0:1 2:1"), "1 1:7").unwrap(), [0.0, 7.0, 0.0]);
    assert_eq!(row(coded("1 1:1 3:1"), "1 1:7").unwrap(), [7.0, 0.0, 0.0]);
    assert_eq!(
        row(coded("1 2:1").drop_unseen_features(), "1 9:1 2:7").unwrap(),
        [0.0, 7.0]
    );
    assert_eq!(
        row(
            LibsvmReader::new().zero_based(true).feature_count(3),
            "1 1:7"
        )
        .unwrap(),
        [0.0, 7.0, 0.0]
    );
    assert_refused(
        row(coded("1 2:1"), "1 3:7"),
        "line 1|last index, 2|drop_unseen_features",
    );
    assert_refused(
        row(coded("1 2:1").drop_unseen_features(), "1 0:7"),
        "line 1|index 0",
    );
    assert_refused(
        row(coded("1 2:1").feature_count(5), "1 1:7"),
        "already fixes",
    );
    assert_refused(
        row(LibsvmReader::new().feature_count(2), "1 0:1 2:1"),
        "need 3 features",
    );
    assert_refused(
        row(LibsvmReader::new().drop_unseen_features(), "1 1:1"),
        "needs a coding",
    );
    assert_refused(
        row(
            LibsvmReader::new().coding(crate::files::iris().coding()),
            "1 1:1",
        ),
        "for a delimited table",
    );
}

#[test]
fn what_would_not_read_back_is_not_written() {
    let mut out = Vec::new();
    assert_refused(
        write_libsvm(&mut out, &[[1.0], [2.0]], &["1", "2 3:4"]),
        "row 1|Number the classes",
    );
    assert_refused(
        write_libsvm(&mut out, &[[1.0], [f64::NAN]], &[0, 1]),
        "row 1|NaN",
    );
    assert_refused(
        write_libsvm(&mut out, &[[1.0]], &[0, 1]),
        "one label for each row",
    );
    assert!(out.is_empty());
    assert_eq!(
        write_libsvm(&mut [0; 3][..], &[[1.0]], &[1])
            .unwrap_err()
            .kind(),
        logitron::ErrorKind::Io
    );
}

proptest! {
    #![proptest_config(common::seeded(100))]

    #[test]
    fn written_rows_read_back_the_same(
        x in prop::collection::vec([prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL | prop::num::f64::ZERO; 4], 1..9),
    ) {
        let (mut text, y) = (Vec::new(), (0..x.len()).map(|n| n.to_string()).collect::<Vec<_>>());
        write_libsvm(&mut text, &x, &y).unwrap();
        let table = LibsvmReader::new().feature_count(4).read(&text[..]).unwrap();
        prop_assert_eq!((rows(&table).concat(), labels(&table)), (x.concat(), y));
    }
}
