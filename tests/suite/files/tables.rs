use std::io::Read;

use logitron::ErrorKind;
use logitron::io::{Table, TableReader};
use proptest::prelude::*;

use super::{Trickle, assert_refused, labels, rows};
use crate::common;

const CLEAN: &str =
    "age,city,dose,won\n31,Oslo,0.5,yes\n45,Rome,1.25,no\n28,Bern,-2,no\n52,Oslo,3.5,yes\n";

fn read(text: &str) -> logitron::Result<Table> {
    TableReader::new().read(text.as_bytes())
}

#[track_caller]
fn assert_clean(table: logitron::Result<Table>, text: &str) {
    let table = table.unwrap_or_else(|error| panic!("{text:?}: {error}"));
    let expected = [
        [31.0, 1.0, 0.0, 0.5],
        [45.0, 0.0, 1.0, 1.25],
        [28.0, 0.0, 0.0, -2.0],
        [52.0, 1.0, 0.0, 3.5],
    ];
    assert_eq!(rows(&table), expected, "{text:?}");
    assert_eq!(
        table.feature_names().unwrap(),
        ["age", "city=Oslo", "city=Rome", "dose"],
        "{text:?}"
    );
    assert_eq!(labels(&table), ["yes", "no", "no", "yes"], "{text:?}");
}

fn each_line(change: impl Fn(usize, &str) -> String) -> String {
    CLEAN
        .lines()
        .enumerate()
        .map(|(n, line)| change(n, line) + "\n")
        .collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let row_name = |n: usize| {
        if n == 0 {
            String::new()
        } else {
            format!("\"r{n}\"")
        }
    };
    let forms = [
        CLEAN.to_owned(),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace('-', "−"),
        CLEAN
            .replacen("Oslo", "Os\u{200b}lo\u{a0}", 1)
            .replace("age", "age\u{a0}"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', "  \t "),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN
            .replace("0.5", "\"0,5\"")
            .replace("1.25", "\"1,25\"")
            .replace("3.5", "\"3,5\""),
        CLEAN.replace('\n', "\n\n,,,\n \n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
        format!("Trial results\n\n{CLEAN}"),
        format!("Trial results,,,\nExported on 2 May,,,\n,,,\n{CLEAN}"),
        format!("# by hand, twice\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        each_line(|_, line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(|_, line| format!("\"{}\"", line.replace(',', "\", \""))),
        each_line(|_, line| format!(",,{line}")),
        each_line(|n, line| {
            if n == 0 {
                line.into()
            } else {
                format!("{},{line}", n - 1)
            }
        }),
        each_line(|n, line| {
            if n == 0 {
                format!("Unnamed: 0,{line},Unnamed: 5")
            } else {
                format!("{n},{line},")
            }
        }),
        each_line(|n, line| format!("{},{line}", row_name(n))),
        each_line(|n, line| format!("{} {}", row_name(n), line.replace(',', " "))),
    ];
    for form in forms {
        for text in [
            format!("\u{feff}{form}"),
            form.replace('\n', "\r\n"),
            form.replace('\n', "\r"),
            form,
        ] {
            assert_clean(read(&text), &text);
            assert_clean(
                TableReader::new().read(Trickle(text.as_bytes(), false)),
                &text,
            );
        }
    }
}

#[test]
fn a_fault_is_named_with_its_line_and_column() {
    for (from, to, parts) in [
        ("28", "", "line 4, column `age`|missing|drop_incomplete"),
        ("Bern", "N/A", "line 4, column `city`|missing"),
        ("-2,no", "-2,", "line 4, column `won`|missing"),
        ("-2", "two", "line 4, column `dose`|\"two\" is not a number"),
        ("-2", "1e999", "line 4, column `dose`|inf"),
        ("-2", "\"2,5\"", "line 4, column `dose`|decimal_comma"),
        ("-2", "20%", "line 4, column `dose`|formatted number"),
        ("-2", "2,5", "line 4 has 5 cells"),
        (",-2", "", "line 4 has 3 cells"),
        ("-2,no", "-2,\"no", "line 4|quote|not closed"),
        ("-2,no", "-2,NO", "line 4, column `won`|merge_spellings"),
        ("-2,no", "-2,no.", "line 4, column `won`|merge_spellings"),
        ("-2,no", "-2,ｎｏ", "line 4, column `won`|merge_spellings"),
        ("-2", "2-", "line 4, column `dose`|formatted number"),
        ("dose", "age", "two columns are named `age`"),
        ("dose", "", "line 2|no name"),
        ("dose", "\"dose", "line 1|quote"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            assert_refused(read(&CLEAN.replace(from, to).replace('\n', end)), parts);
        }
    }
}

#[test]
fn blank_lines_and_breaks_inside_quotes_count_as_lines() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "x,note,label\n\n1,\"two\nlines\",a\n\n\n2,b,a\n,c,b\n".replace('\n', end);
        assert_refused(read(&text), "line 8, column `x`");
    }
}

#[test]
fn what_could_be_read_two_ways_names_the_option() {
    for (text, parts) in [
        (
            "x;label\n1,250;a\n2,500;b\n",
            "line 2|thousands|decimal_comma",
        ),
        (
            "x;label\n1.250;a\n980;b\n",
            "line 2|thousands|`decimal_comma` to false",
        ),
        (
            "x;z;label\n1.250;0,5;a\n980;0,25;b\n",
            "line 2, column `x`|decimal mark",
        ),
        (
            "# SVMlight\n1 1:0.5 3:2\n-1 2:1\n",
            "LIBSVM text|`delimiter`",
        ),
        ("0,1,2\n5,6,1\n7,8,0\n", "line 1|`header`"),
        (",0,1\n0,6,1\n1,8,0\n", "line 1|`header`"),
        (
            &format!("0,1\n{}", "0.5,1\n1.5,0\n".repeat(6)),
            "line 1|`header`",
        ),
        (",Unnamed: 0,x,y\n0,0,5,a\n1,1,7,b\n", "no name|`columns`"),
        (
            "red,big,yes\nblue,big,no\nred,small,yes\n",
            "line 1|`header`",
        ),
        ("1.5,oops,0\n2.5,3,1\n3.5,4,0\n", "line 1|`header`"),
        ("a,,,1\nb,2,3,0\na,4,5,1\nb,6,7,0\n", "line 1|`skip_rows`"),
        (
            "Report, May, draft\nx,z,y\n1,2,0\n3,4,1\n5,6,0\n",
            "line 2|`skip_rows`",
        ),
        ("x,y\n1,0\n2,1\n3,O\n", "line 4, column `y`|`categorical`"),
        (
            "x,y\n-,a\n-,b\n-,a\n1.5,b\n2.5,a\n",
            "line 2, column `x`|`missing`",
        ),
        (
            "day,y\n2024-01-02,a\n2024-01-03,b\n",
            "line 2, column `day`|date",
        ),
        ("x,y\n7,5,a\n3,25,b\n", "line 2 has 3 cells|decimal comma"),
        (",z,y\n0.5,1,a\n1.5,2,b\n", "no name"),
        ("x\n1\n2\n", "one column"),
        ("\n\n", "empty"),
    ] {
        assert_refused(read(text), parts);
    }
    assert_refused(TableReader::new().read(&b"x\0,\0y\0"[..]), "UTF-8");
    assert_refused(
        TableReader::new().read(&b"x,y\n1,caf\xe9\n2,tea\n"[..]),
        "line 2|UTF-8",
    );
}

#[test]
fn each_option_settles_its_doubt() {
    let reader = TableReader::new;
    for (reader, text, x, y) in [
        (
            reader().decimal_comma(true),
            "x;label\n1,250;a\n2,500;b\n",
            [1.25, 2.5],
            ["a", "b"],
        ),
        (
            reader().decimal_comma(false),
            "x;label\n1.250;a\n2.500;b\n",
            [1.25, 2.5],
            ["a", "b"],
        ),
        (
            reader().columns(["x"]),
            ",Unnamed: 0,x,y\n0,0,5,a\n1,1,7,b\n",
            [5.0, 7.0],
            ["a", "b"],
        ),
        (reader(), "0,1\n2,0\n", [0.0, 2.0], ["1", "0"]),
        (
            reader().header(false),
            "red,yes\nblue,no\n",
            [1.0, 0.0],
            ["yes", "no"],
        ),
        (
            reader().header(true),
            "0,1\n5,1\n7,0\n",
            [5.0, 7.0],
            ["1", "0"],
        ),
        (
            reader().skip_rows(1),
            "Report, May\nx,y\n1,0\n3,1\n",
            [1.0, 3.0],
            ["0", "1"],
        ),
        (
            reader().delimiter(b':'),
            "x:y\n1:a,b\n2:c,d\n",
            [1.0, 2.0],
            ["a,b", "c,d"],
        ),
        (
            reader().merge_spellings(true),
            "x,y\n1,Yes\n2,YES\n",
            [1.0, 2.0],
            ["Yes", "Yes"],
        ),
        (
            reader().merge_spellings(false),
            "x,y\n1,Yes\n2,YES\n",
            [1.0, 2.0],
            ["Yes", "YES"],
        ),
        (
            reader().categorical(["x", "y"]),
            "x,y\n10,1\n9,3+\n",
            [1.0, 0.0],
            ["1", "3+"],
        ),
        (
            reader().label("A").columns(["c"]),
            "a,b,c\n+1.0,?,5\n-1,x,6\n",
            [5.0, 6.0],
            ["1", "-1"],
        ),
        (
            reader().missing(["-999"]).drop_incomplete(),
            "x,y\n1,NA\n-999.0,EU\n2,EU\n",
            [1.0, 2.0],
            ["NA", "EU"],
        ),
        (
            reader(),
            "1,9007199254740993\n2,9007199254740992\n",
            [1.0, 2.0],
            ["9007199254740993", "9007199254740992"],
        ),
    ] {
        let table = reader
            .read(text.as_bytes())
            .unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(rows(&table).concat(), x, "{text:?}");
        assert_eq!(labels(&table), y, "{text:?}");
    }
}

#[test]
fn an_option_that_cannot_be_honoured_is_refused() {
    let (reader, coding) = (TableReader::new, read(CLEAN).unwrap().coding().clone());
    for (reader, parts) in [
        (reader().label("lost"), "no column `lost`|`age`, `city`"),
        (reader().columns(["age", "won"]), "`won` is the label"),
        (reader().columns(["age", "AGE"]), "twice"),
        (
            reader().columns(["age"]).categorical(["dose"]),
            "`dose`|not in `columns`",
        ),
        (reader().weight("city"), "line 2, column `city`"),
        (reader().delimiter(b'"'), "`delimiter`"),
        (reader().skip_rows(9), "`skip_rows`"),
        (reader().coding(&coding).columns(["age"]), "already fixes"),
    ] {
        assert_refused(reader.read(CLEAN.as_bytes()), parts);
    }
}

#[test]
fn a_coding_reads_a_test_file_as_it_did_the_training_file() {
    let train = TableReader::new()
        .missing(["-1"])
        .read(CLEAN.as_bytes())
        .unwrap();
    let read = |text: &str| {
        TableReader::new()
            .coding(train.coding())
            .read(text.as_bytes())
    };
    let shuffled = "WON;dose;id;city;age\nyes;0,5;a;Oslo;31\nno;1,25;b;rome;45\nno;-2;c;Bern;28\nyes;3,5;d;Oslo;52\n";
    assert_clean(read(shuffled), shuffled);
    for unlabelled in [
        "city,age,dose\nRome,1,2\n",
        "city,age,dose,won\nRome,1,2,\n",
    ] {
        let table = read(unlabelled).unwrap();
        assert_eq!(
            (rows(&table).concat(), table.labels()),
            (vec![1.0, 0.0, 1.0, 2.0], &[][..])
        );
        assert_refused(table.dataset(), "no column of labels");
    }
    assert_refused(
        read("city,age,dose\nLima,1,2\n"),
        "line 2, column `city`|\"Lima\"|Bern, Oslo, Rome",
    );
    assert_refused(
        read("city,age,dose\nRome,-1,2\n"),
        "line 2, column `age`|missing",
    );
    assert_refused(read("city,age\nRome,1\n"), "no column `dose`");
}

#[test]
fn dropped_rows_are_counted_and_leave_no_level_behind() {
    let text = "x,city,w,y\n1,Rome,2,a\n,Bern,1,b\n3,Oslo,4,b\n4,Oslo,NA,a\n5,Oslo,1,?\n";
    let table = TableReader::new()
        .weight("w")
        .drop_incomplete()
        .read(text.as_bytes())
        .unwrap();
    assert_eq!(
        (table.dropped_rows(), table.weights()),
        (3, Some(&[2.0, 4.0][..]))
    );
    assert_eq!(rows(&table), [[1.0, 1.0], [3.0, 0.0]]);
    assert_eq!(table.dropped_positions(), [1, 3, 4]);
    assert_refused(
        TableReader::new()
            .drop_incomplete()
            .read(&b"x,note,y\n1,,a\n,,b\n"[..]),
        "all 2 rows|`note`",
    );
}

#[test]
fn identifiers_and_continuous_labels_are_refused() {
    let table =
        |row: fn(usize) -> String| "a,b\n".to_owned() + &(0..50).map(row).collect::<String>();
    assert_refused(
        read(&table(|n| format!("guest{},{}\n", n.min(47), n % 2))),
        "`a`|identifier",
    );
    assert_refused(read(&table(|n| format!("1,{n}.5\n"))), "continuous");
    let ages = table(|n| format!("{},{}\n", n % 2, 20 + n / 2));
    assert_refused(read(&ages), "last column, `b`|25 values|`label`");
    assert_eq!(
        TableReader::new()
            .label("b")
            .read(ages.as_bytes())
            .unwrap()
            .labels()
            .len(),
        50
    );
}

#[test]
fn words_that_look_the_same_are_one_level() {
    let table = read("città,y\nSão Paulo,a\nSa\u{303}o\u{a0}Paulo,b\nOslo,a\n").unwrap();
    assert_eq!(table.feature_names().unwrap(), ["città=São Paulo"]);
    let new = TableReader::new()
        .coding(table.coding())
        .read("CITTA\u{300},y\nsão  paulo,a\nOslo,b\n".as_bytes());
    assert_eq!(
        (rows(&table).concat(), rows(&new.unwrap()).concat()),
        (vec![1.0, 1.0, 0.0], vec![1.0, 0.0])
    );

    let genes = TableReader::new()
        .merge_spellings(false)
        .read(&b"gene,label\nAa,0\naa,1\n"[..])
        .unwrap();
    assert_refused(
        TableReader::new()
            .coding(genes.coding())
            .read(&b"gene,label\nAA,0\n"[..]),
        "\"AA\"|training data",
    );
}

#[test]
fn a_fault_far_below_the_first_lines_is_found() {
    let text = format!("x,label\n{}oops,1\n", "1.5,0\r\n".repeat(30_000));
    assert_refused(read(&text), "line 30002, column `x`");
    let text = format!("x,label\n{}1.5,1\n2.5,0\n", "none,0\n".repeat(30_000));
    assert_refused(read(&text), "column `x`|\"none\" is not a number");
}

#[test]
fn a_preamble_longer_than_the_table_can_be_skipped() {
    let text = "gain;1;2;3;4;5\n".repeat(3000) + CLEAN;
    assert_clean(
        TableReader::new().skip_rows(3000).read(text.as_bytes()),
        "a long preamble",
    );
}

#[test]
fn an_endless_line_is_refused() {
    let start = format!("x,label\n{}", "1,0\n".repeat(200_000));
    let error = TableReader::new()
        .read(start.as_bytes().chain(std::io::repeat(b'1')))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
}

#[test]
fn a_failing_source_is_not_taken_for_the_end() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the cable came out"))
        }
    }
    for last in ["", "1,\"open\n"] {
        let start = format!("x,label\n{}{last}", "1,0\n".repeat(20_000));
        assert_refused(
            TableReader::new().read(start.as_bytes().chain(Broken)),
            "the cable came out",
        );
    }
}

proptest! {
    #![proptest_config(common::seeded(200))]

    #[test]
    fn numbers_get_the_bits_that_the_standard_library_gives(
        cells in prop::collection::vec("[-+]?([0-9]{1,18}|[0-9]{0,10}\\.[0-9]{1,12}|[0-9]{1,3}\\.)([eE]-?[0-9]{1,2})?", 1..30),
    ) {
        let expected: Vec<u64> = cells.iter().map(|cell| cell.parse::<f64>().unwrap().to_bits()).collect();
        let bits = |table: Table| rows(&table).concat().into_iter().map(f64::to_bits).collect::<Vec<_>>();
        let text: String = cells.iter().map(|cell| format!("{cell};a\n")).collect();
        for (comma, text) in [(true, text.replace('.', ",")), (false, text)] {
            let reader = TableReader::new().header(false).decimal_comma(comma);
            prop_assert_eq!(&bits(reader.read(text.as_bytes()).unwrap()), &expected);
        }
        let line: String = cells.iter().zip(1..).map(|(cell, index)| format!(" {index}:{cell}")).collect();
        prop_assert_eq!(bits(logitron::io::LibsvmReader::new().read(format!("1{line}").as_bytes()).unwrap()), expected);
    }

    #[test]
    fn quoted_text_stays_as_it_was_written(words in prop::collection::vec("w[a-c,;\"\n =é]{0,8}w", 1..8)) {
        let lines: String = words.iter().map(|word| format!("1,\"{}\"\n2,plain\n", word.replace('"', "\"\""))).collect();
        let reader = TableReader::new().delimiter(b',').merge_spellings(false);
        let table = reader.read(format!("x,label\n{lines}").as_bytes()).unwrap();
        prop_assert_eq!(labels(&table).into_iter().step_by(2).collect::<Vec<_>>(), words);
    }
}

#[test]
fn a_model_refuses_a_table_whose_columns_are_swapped() {
    let read = |reader: TableReader, text: &str| reader.read(text.as_bytes()).unwrap();
    let train = read(
        TableReader::new(),
        "age,dose,y\n30,1,0\n40,4,1\n50,2,0\n60,3,1\n",
    );
    let model = logitron::LogisticRegression::new()
        .l2(0.1)
        .fit_with(&train.dataset().unwrap())
        .unwrap();
    let text = "dose,age,y\n4,40,1\n1,30,0\n";
    let swapped = read(TableReader::new(), text);
    for error in [
        model.predict(&swapped).unwrap_err(),
        model
            .predict(&swapped.dataset().unwrap().features())
            .unwrap_err(),
    ] {
        assert!(
            error.column() == Some(0) && error.to_string().contains("`dose`"),
            "{error}"
        );
    }
    // Both ways out work, and so do another letter case and no header.
    model.predict(swapped.features()).unwrap();
    let others = ["AGE,Dose,y\n40,4,1\n30,1,0\n", "40,4,1\n30,1,0\n"]
        .map(|text| read(TableReader::new(), text));
    for table in others
        .iter()
        .chain([&read(TableReader::new().coding(train.coding()), text)])
    {
        assert_eq!(model.predict(table).unwrap(), table.labels());
    }
}
