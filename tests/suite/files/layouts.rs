//! What lies around a table's data: headers, footers, empty rows and columns that are not used.

use logitron::LogisticRegression;
use logitron::io::{LibsvmReader, Table, TableReader};

use super::{assert_refused, data, labels, rows};
use crate::common;

fn reader() -> TableReader {
    TableReader::new()
}

fn names(reader: TableReader, text: &str) -> String {
    let table = reader
        .read(text.as_bytes())
        .unwrap_or_else(|error| panic!("{text:?}: {error}"));
    format!(
        "{} ~ {} in {}",
        table.coding().label().unwrap(),
        table.feature_names().unwrap().join(" + "),
        rows(&table).len()
    )
}

#[track_caller]
fn assert_fits_age(table: logitron::Result<Table>) {
    let table = table.unwrap();
    let model = LogisticRegression::new()
        .fit_with(&table.dataset().unwrap())
        .unwrap();
    common::assert_close(
        &[model.intercepts()[0], model.coefficients()[0]],
        &[-4.1039, 0.09821],
        1e-4,
    );
    assert_eq!(table.labels().len(), 60);
}

#[test]
fn a_header_behind_a_comment_mark_is_the_header() {
    for name in ["savetxt.csv", "savetxt.dat"] {
        assert_eq!(
            names(reader(), &std::fs::read_to_string(data(name)).unwrap()),
            "label ~ age + smoker in 40"
        );
    }
    for (reader, text, expected) in [
        (
            reader(),
            "# run 5\n# made by hand\n# a label b\n1 0 3\n2 1 4\n",
            "label ~ a + b in 2",
        ),
        (
            reader(),
            "# label, a, b\n# made by sim.py\n0 1 3\n1 2 4\n",
            "label ~ a + b in 2",
        ),
        (
            reader(),
            "# label a b\n0,1,3\n1,2,4\n",
            "label ~ a + b in 2",
        ),
        (
            reader().label("y").header(true),
            "# y a b\n0\t1\t3\n1\t2\t4\n",
            "y ~ a + b in 2",
        ),
        (reader(), "# a b y\n1 3 0\n2 4 1\n", "y ~ a + b in 2"),
        (
            reader(),
            "# Simulated trial data\n1 3 0\n2 4 1\n",
            "x3 ~ x1 + x2 in 2",
        ),
        (
            reader().drop_incomplete(),
            "# of kids,sex,y\nNA,m,yes\n1,m,no\n2,f,yes\n",
            "y ~ # of kids + sex=m in 2",
        ),
        (
            reader(),
            "#label a b\n0 1 3\n1 2 4\n",
            "#label ~ a + b in 2",
        ),
        (
            reader(),
            "# made by hand\na b c\n1 3 0\n2 4 1\n",
            "c ~ a + b in 2",
        ),
        (
            reader(),
            "# run number 5\n1 3 0\n2 4 1\n",
            "x3 ~ x1 + x2 in 2",
        ),
        (
            reader().label("x1"),
            "# made by hand\n1 3 0\n2 4 1\n",
            "x1 ~ x2 + x3 in 2",
        ),
        (reader().label("# a"), "# a,b\n1,3\n2,4\n", "a ~ b in 2"),
        (
            reader(),
            "# of rooms,sold\n1,0\n2,1\n",
            "sold ~ # of rooms in 2",
        ),
    ] {
        assert_eq!(names(reader, text), expected);
    }
}

#[test]
fn numbered_headings_are_not_read_as_data() {
    for header in [
        "0,1,2,species",
        "species,0,1,2",
        "1,2,3,species",
        "2021,2022,2023,species",
    ] {
        let body = if header.starts_with('s') {
            "a,5,3.5,1\nb,6,2.5,4\n"
        } else {
            "5,3.5,1,a\n6,2.5,4,b\n"
        };
        let text = format!("{header}\n{body}");
        assert_refused(reader().read(text.as_bytes()), "line 1|`header`");
        assert_eq!(
            labels(&reader().label("species").read(text.as_bytes()).unwrap()),
            ["a", "b"]
        );
        assert_eq!(
            rows(&reader().header(true).read(text.as_bytes()).unwrap()).len(),
            2
        );
    }
}

#[test]
fn whole_numbers_above_decimals_are_not_read_as_data() {
    for header in ["0,1,2,0", "400,410,420,0"] {
        let text = format!("{header}\n{}", "0.5,1.5,2.5,1\n".repeat(12));
        assert_refused(reader().read(text.as_bytes()), "line 1|`header`");
    }
}

#[test]
fn the_layout_rests_on_all_the_first_rows_in_either_order() {
    for (reader, header, some, others, expected) in [
        (
            reader().columns(["age"]),
            "age,codes,y\n",
            "20,1;2;3;4;5,0\n",
            "20,7,1\n",
            "y ~ age in 22",
        ),
        (
            reader().drop_incomplete(),
            "",
            "1,5,0\n",
            "2,6,\n",
            "x3 ~ x1 + x2 in 10",
        ),
        (
            reader().drop_incomplete().fill_short_rows(),
            "",
            "1,5,0\n",
            "2,6\n",
            "x3 ~ x1 + x2 in 10",
        ),
        (reader(), "a y\n", "1,5 ja\n", "3,5 nein\n", "y ~ a in 22"),
    ] {
        let (some, others) = (some.repeat(10), others.repeat(12));
        for text in [
            format!("{header}{some}{others}"),
            format!("{header}{others}{some}"),
        ] {
            assert_eq!(names(reader.clone(), &text), expected);
        }
    }
    assert_eq!(
        names(reader(), "\"a\",\"y\"\n\"17\",1,0\n\"4\",2,1\n"),
        "y ~ a in 2"
    );
}

#[test]
fn totals_and_notes_at_the_end_are_named_and_can_be_skipped() {
    let age = || reader().columns(["age"]);
    assert_refused(
        age().read_path(data("total.csv")),
        "line 62|totals|`skip_last_rows`",
    );
    assert_refused(
        age().read_path(data("footer.csv")),
        "line 63|`skip_last_rows`",
    );
    assert_fits_age(age().skip_last_rows(1).read_path(data("total.csv")));
    assert_fits_age(age().skip_last_rows(1).read_path(data("footer.csv")));
    assert_eq!(
        age()
            .skip_last_rows(0)
            .read_path(data("total.csv"))
            .unwrap()
            .labels()
            .len(),
        61
    );
    assert_refused(
        age().skip_last_rows(61).read_path(data("total.csv")),
        "only 61 rows",
    );

    let text = std::fs::read_to_string(data("total.csv")).unwrap();
    let with = |last: &str| text.replace("Total,2563,31", last);
    for last in [
        "Total,42.7,31",
        "Mean,42.7,0.52",
        "Summe,2563,31\nMittel,42.72,0.517",
        "c60,,1\nc61,900,\nTotal,3463,32",
    ] {
        assert_refused(
            age().drop_incomplete().read(with(last).as_bytes()),
            "totals or means",
        );
    }
    let worded = with(",2563,All")
        .replace(",1\r", ",yes\r")
        .replace(",0\r", ",no\r");
    assert_refused(age().read(worded.as_bytes()), "line 62|totals or means");
    assert_refused(
        age().read(with("Source,the registry,2024").as_bytes()),
        "line 62|`skip_last_rows`",
    );
    for last in ["c60,43,2", "c60,50,31", "c60,43,other"] {
        assert_eq!(
            age()
                .categorical(["y"])
                .read(with(last).as_bytes())
                .unwrap()
                .labels()
                .len(),
            61
        );
    }
}

#[test]
fn a_column_that_is_not_used_may_hold_anything() {
    let age = || reader().label("y").columns(["age"]);
    assert_fits_age(age().read_path(data("blank.csv")));
    assert_fits_age(age().read_path(data("latin1_head.csv")));
    assert_fits_age(age().fill_short_rows().read_path(data("ragged.csv")));
    assert_refused(
        age().read_path(data("ragged.csv")),
        "line 3|`fill_short_rows`",
    );
    assert_refused(reader().read_path(data("latin1_head.csv")), "heading|UTF-8");
    assert_eq!(
        names(age(), "age,,,y,\n1,2,3,0,seen\n2,3,4,1,seen\n"),
        "y ~ age in 2"
    );
    // The label, unless it is named, could be the column that has lost its heading.
    assert_refused(
        reader()
            .columns(["age"])
            .read(&b"age,dose,\n1,2,0\n2,3,1\n"[..]),
        "no name|`label`",
    );
}

#[test]
fn a_column_can_be_excluded() {
    let text = "id,age,y,note\n1,30,0,a\n2,40,1,b\n";
    assert_eq!(
        names(reader().exclude(["ID", "note"]), text),
        "y ~ age in 2"
    );
    assert_refused(
        reader().exclude(["name"]).read(text.as_bytes()),
        "no column `name`",
    );
    assert_refused(
        reader().exclude(["y"]).label("y").read(text.as_bytes()),
        "`exclude` lists `y`",
    );
}

#[test]
fn a_row_of_empty_cells_among_the_data_is_a_row() {
    let dropped = |train: &str, text: &str| {
        let train = reader().read(train.as_bytes()).unwrap();
        reader()
            .coding(train.coding())
            .drop_incomplete()
            .read(text.as_bytes())
            .unwrap()
            .dropped_positions()
            .to_vec()
    };
    assert_eq!(
        dropped("a,b,y\n1,1,0\n", "a,b\n1,1\n,\n3,3\n,4\n5,5\n"),
        [1, 3]
    );
    assert_eq!(dropped("a,b,y\n1,1,0\n", "a,b\n,\n\n3,3\n,\n,\n"), [0]);
    assert_eq!(dropped("a,y\n1,0\n", "a\n1\n\n\"\"\n4\n\n"), [1]);
}

#[test]
fn what_is_no_plain_table_gets_a_true_diagnosis() {
    for text in [
        "'x','y'\n'1.5','a'\n'2.5','b'\n",
        "x,y\n'1.5',a\n'2.5',b\n",
        "x,note,y\n1.5,'so, so',a\n2.5,ok,b\n",
    ] {
        let x = || reader().columns(["x"]);
        assert_refused(x().read(text.as_bytes()), "single quotes|`quote`");
        assert_eq!(
            rows(&x().quote(b'\'').read(text.as_bytes()).unwrap()),
            [[1.5], [2.5]]
        );
    }
    for bytes in [
        &b"PAR1\x15\x04\x15\xa0\x01\n\x00\x12"[..],
        b"\x93NUMPY\x01\x00v\x00{'descr': '<f8'}\n",
    ] {
        assert_refused(reader().read(bytes), "binary|Parquet|.npy");
        assert_refused(LibsvmReader::new().read(bytes), "binary|Parquet|.npy");
    }
    assert_refused(
        LibsvmReader::new().read(&b"1:0.5 1:3 2:4\n"[..]),
        "line 1|`label:weight`",
    );
}
