//! A column's type, levels and decimal mark, which rest on all of its cells.

use logitron::io::{Coding, Spool, Table, TableReader};
use logitron::{LogisticRegression, Truth};
use proptest::prelude::*;

use super::{assert_refused, data, labels, rows};
use crate::common;

fn reader() -> TableReader {
    TableReader::new()
}

/// A table with these cells in a column `x`, each six times.
fn column(cells: &[impl AsRef<str>]) -> String {
    let line = |row: usize| format!("\"{}\",{}\n", cells[row % cells.len()].as_ref(), row % 2);
    "x,label\n".to_owned() + &(0..6 * cells.len()).map(line).collect::<String>()
}

fn slopes(table: &Table) -> Vec<f64> {
    LogisticRegression::new()
        .fit_with(&table.dataset().unwrap())
        .unwrap()
        .coefficients()
        .as_slice()
        .to_vec()
}

fn saved(table: &Table) -> Coding {
    serde_json::from_str(&serde_json::to_string(table.coding()).unwrap()).unwrap()
}

#[test]
fn grouped_digits_far_down_are_refused_until_an_option_reads_them() {
    assert_refused(
        reader().read_path(data("thou_late.csv")),
        "`Betrag`|decimals or thousands|`thousands` to \".\"",
    );
    assert!(
        (slopes(
            &reader()
                .thousands('.')
                .read_path(data("thou_late.csv"))
                .unwrap()
        )[0] - 0.001633)
            .abs()
            < 1e-6
    );

    for (mark, cell) in [
        (',', "-1,234,567.5"),
        (',', "-12,34,567.5"),
        ('.', "−1.234.567,5"),
        ('\'', "-1’234’567.5"),
    ] {
        assert_refused(
            reader().read(column(&[cell, "7"]).as_bytes()),
            &format!("`thousands` to \"{mark}\""),
        );
        let table = reader()
            .thousands(mark)
            .read(column(&[cell, "7"]).as_bytes())
            .unwrap();
        assert_eq!(rows(&table)[..2], [[-1_234_567.5], [7.0]], "{cell}");
    }
    assert_eq!(
        rows(
            &reader()
                .thousands(' ')
                .read(column(&["1\u{202f}234,567"]).as_bytes())
                .unwrap()
        )[0],
        [1234.567]
    );
    assert_refused(
        reader()
            .thousands('.')
            .read(column(&["1.000", "1.5"]).as_bytes()),
        "\"1.5\"|decimal mark",
    );
    assert_refused(
        reader().thousands(',').decimal_comma(true).read(&b""[..]),
        "`thousands` must be",
    );
}

#[test]
fn prices_and_dates_that_repeat_do_not_become_indicators() {
    for name in [
        "money_chf",
        "money_real",
        "money_rupee",
        "date_ampm",
        "date_isoT",
        "date_mon",
    ] {
        assert_refused(
            reader().read_path(data(&format!("{name}.csv"))),
            "line 2|date or a formatted number",
        );
    }
    let forms = "$#0k|$#/mo|#,50 TL|2024年#月|# EUR|USD #.50|Rs. #|#,50 zł|US$#|(€#)|#.5 %|#円|# kg|#.5km|Jul #, 2024|# July 2024|Fri, # Jul 2024 10:00 GMT|\
        0#JUL2024|#-Okt-24|# de mayo de 2024|2024年7月#日|2024-0#|Jul-2#|#:30 PM|2024-07-0# 10:00:00+02:00";
    for form in forms.split('|') {
        let text = column(
            &(1..=9)
                .map(|n| form.replace('#', &n.to_string()))
                .collect::<Vec<_>>(),
        );
        assert_refused(
            reader().read(text.as_bytes()),
            "line 2, column `x`|`amounts`|`categorical`",
        );
        assert_eq!(
            reader()
                .categorical(["x"])
                .read(text.as_bytes())
                .unwrap()
                .features()
                .columns(),
            8,
            "{form}"
        );
    }
}

#[test]
fn numbers_with_a_unit_are_found_among_a_few_other_words() {
    let cells: Vec<String> = ["1 day".into(), "unknown".into()]
        .into_iter()
        .chain((2..12).map(|n| format!("{n} days")))
        .collect();
    assert_refused(reader().read(column(&cells).as_bytes()), "with a unit");
}

#[test]
fn codes_and_bands_stay_levels() {
    for form in
        "CAD#|#th|#A|Q#|Type #|ASA #|E11.#|v1.#|H#N1|#0-#9|#0 to #9|#0+|$#0,000-$#9,999|<=#0K|2024 Q#|202#-2#|#:00-#:59"
            .split('|')
    {
        let text = column(&(1..=9).map(|n| form.replace('#', &n.to_string())).collect::<Vec<_>>());
        assert_eq!(reader().read(text.as_bytes()).expect(form).features().columns(), 8, "{form}");
    }
    for cells in [
        &["36 months", "60 months"][..],
        &["1st", "2nd", "3rd"],
        &["May", "June"],
        &["a", "b", "c", "4"],
    ] {
        assert_eq!(
            reader()
                .read(column(cells).as_bytes())
                .unwrap()
                .features()
                .columns(),
            cells.len() - 1
        );
    }
}

#[test]
fn amounts_are_read_without_their_one_unit() {
    let amounts = || reader().amounts(["x"]).thousands(',');
    for (cells, expected) in [
        (["$1,200.50", "-$3", "$-.5", "7"], [1200.5, -3.0, -0.5, 7.0]),
        (
            ["(2 CHF)", "CHF 12.-", "3CHF", "4-"],
            [-2.0, 12.0, 3.0, -4.0],
        ),
        (["$(3.00)", "$ -", "$ (1)", "- $"], [-3.0, 0.0, -1.0, 0.0]),
        (["12%", "+50 %", "−25%", "0"], [0.12, 0.5, -0.25, 0.0]),
    ] {
        assert_eq!(
            rows(&amounts().read(column(&cells).as_bytes()).unwrap()).concat()[..4],
            expected
        );
    }
    assert_refused(
        amounts().read(column(&["$1", "€2"]).as_bytes()),
        "line 3|not in the unit",
    );
    assert_refused(
        amounts().read(column(&["500", "2k"]).as_bytes()),
        "line 2|lacks the unit",
    );
    assert_refused(
        amounts().read(column(&["$5", "free"]).as_bytes()),
        "line 3|\"free\"",
    );
    assert_refused(
        reader().amounts(["label"]).read(column(&["5"]).as_bytes()),
        "`amounts` lists `label`",
    );

    let coding = saved(&amounts().read(column(&["$1"]).as_bytes()).unwrap());
    assert_eq!(
        rows(
            &reader()
                .coding(&coding)
                .read(column(&["$2,000"]).as_bytes())
                .unwrap()
        )[0],
        [2000.0]
    );
    assert_refused(
        reader().coding(&coding).read(column(&["£2"]).as_bytes()),
        "not in the unit",
    );
    let [francs, reais] = ["money_chf.csv", "money_real.csv"]
        .map(|name| reader().amounts(["price"]).read_path(data(name)));
    assert_eq!(rows(francs.as_ref().unwrap())[0], [48.0, 49.9]);
    assert_eq!(rows(&francs.unwrap()), rows(&reais.unwrap()));
}

#[test]
fn equal_numbers_are_one_level() {
    let read = |name| {
        reader()
            .categorical(["plan"])
            .read_path(data(name))
            .unwrap()
    };
    let (mixed, train) = (read("code_mixed.csv"), read("code_train.csv"));
    assert_eq!(mixed.feature_names().unwrap(), ["age", "plan=2", "plan=3"]);
    common::assert_close(&slopes(&mixed)[1..], &[-1.98765, -0.96898], 1e-5);
    assert_eq!(
        rows(
            &reader()
                .coding(train.coding())
                .read_path(data("code_float.csv"))
                .unwrap()
        ),
        rows(&train)
    );

    let names = |reader: TableReader, text: &str| {
        reader
            .read(text.as_bytes())
            .unwrap()
            .feature_names()
            .unwrap()
    };
    assert_eq!(
        names(
            reader().categorical(["x"]),
            "x;y\n1,0;a\n2;b\n1;a\n2,00;b\n"
        ),
        ["x=2"]
    );
    assert_eq!(
        names(reader(), &column(&["1", "1.0", "none", "some", "all"])),
        ["x=all", "x=none", "x=some"]
    );
    assert_eq!(
        names(reader().categorical(["x"]), &column(&["01", "02134"])),
        ["x=02134"]
    );
    for cells in [["01", "1"], ["1.1", "1.10"]] {
        assert_refused(
            reader().categorical(["x"]).read(column(&cells).as_bytes()),
            "zeros|`merge_spellings`",
        );
        assert!(
            names(
                reader().categorical(["x"]).merge_spellings(true),
                &column(&cells)
            )
            .is_empty()
        );
    }
    assert_eq!(
        names(reader().categorical(["x"]), &column(&["1,1", "1,10"])),
        ["x=1,10"]
    );
    assert_eq!(
        names(
            reader().categorical(["x"]).merge_spellings(false),
            &column(&["1.1", "1.10"])
        ),
        ["x=1.10"]
    );
}

#[test]
fn labels_are_matched_as_levels_are() {
    let train = reader().read_path(data("bool_r.csv")).unwrap();
    let model = LogisticRegression::new()
        .fit_with(&train.dataset().unwrap())
        .unwrap();
    let test = reader()
        .coding(&saved(&train))
        .read_path(data("bool_py.csv"))
        .unwrap();
    let accuracy = Truth::of(&test.dataset().unwrap())
        .unwrap()
        .accuracy(&model.predict(&test).unwrap())
        .unwrap();
    assert!((accuracy - 44.0 / 60.0).abs() < 1e-12, "{accuracy}");
    let text = "age,member,y\n1,true,true\n2,true,TRUE.\n3,true,maybe\n";
    assert_eq!(
        labels(
            &reader()
                .coding(train.coding())
                .read(text.as_bytes())
                .unwrap()
        ),
        ["TRUE", "TRUE", "maybe"]
    );
}

#[test]
fn a_column_that_starts_empty_gets_its_type_from_the_rest() {
    let table = reader()
        .drop_incomplete()
        .read_path(data("late_text.csv"))
        .unwrap();
    assert_eq!(
        (table.features().rows(), table.features().columns()),
        (400, 2)
    );

    // So do labels, which a file to be predicted may lack.
    let coding = saved(&reader().read(&b"x,y\nu,a\nv,b\n"[..]).unwrap());
    let text = format!("x,y\nw,\n{}v,b\n", "u,\n".repeat(20_000));
    let known = text.replace("w,", "v,");
    assert_refused(
        reader()
            .coding(&coding)
            .read(known.as_bytes())
            .unwrap()
            .dataset(),
        "line 2, column `y`|missing",
    );
    let table = reader()
        .coding(&coding)
        .drop_incomplete()
        .read(text.as_bytes())
        .unwrap();
    assert_eq!(
        (rows(&table), labels(&table), table.dropped_rows()),
        (vec![vec![1.0]], vec!["b".into()], 20_001)
    );
}

#[test]
fn the_coding_keeps_the_decimal_mark() {
    let german = saved(&reader().read_path(data("de_train.csv")).unwrap());
    assert_eq!(
        rows(
            &reader()
                .coding(&german)
                .read_path(data("de_new.csv"))
                .unwrap()
        ),
        [[1.25], [2.375]]
    );
    let read = |coding: &Coding, text: &str| reader().coding(coding).read(text.as_bytes());
    for text in [
        "Dosis\n1,250\n",
        "Dosis\ty\n1,250\t1\n",
        "Dosis,y\n1.250,1\n",
        "Dosis;y\n1.25;1\n",
    ] {
        assert_eq!(rows(&read(&german, text).unwrap()), [[1.25]], "{text}");
    }
    let american = saved(&reader().read(&b"Dosis,y\n0.5,1\n"[..]).unwrap());
    for (coding, text) in [
        (&german, "Dosis\ty\n1.250\t1\n"),
        (&german, "Dosis,y\n\"1,250\",1\n"),
        (&american, "Dosis;y\n1.250;1\n"),
    ] {
        assert_refused(read(coding, text), "decimals or thousands");
    }
}

/// A table by the names of its features, with its rows in sorted order.
fn contents(table: logitron::Result<Table>) -> Option<(Vec<String>, Vec<String>, usize)> {
    let table = table.ok()?;
    let mut lines: Vec<String> = rows(&table)
        .iter()
        .zip(labels(&table))
        .map(|row| format!("{row:?}"))
        .collect();
    lines.sort();
    Some((table.feature_names()?, lines, table.dropped_rows()))
}

/// A column has one of these lists of usual cells, and a few cells of any list.
const CELLS: [&[&str]; 9] = [
    &["1", "20", "300"],
    &["0.5", "1.25", "3"],
    &["0,5", "1,25", "3"],
    &["1.001", "2.500"],
    &["1,001", "2,500"],
    &["red", "green", "blue", "pink"],
    &["Red", "red.", "1.0", "01"],
    &["", "NA"],
    &["$5", "7 CHF", "05-Jul-24", "inf"],
];

proptest! {
    #![proptest_config(common::seeded(300))]

    #[test]
    fn the_order_of_the_rows_changes_neither_what_is_read_nor_whether_it_is_refused(
        kinds in prop::collection::vec((0..6usize, 0..9usize, prop::sample::select(vec![0, 0, 1, 3, 1100])), 2..4),
        delimiter in prop::sample::select(vec![",", ";", "\t"]),
        options in 0..16,
    ) {
        let cell = |row: usize, j: usize| {
            let (usual, odd, count) = kinds[j];
            let cells = CELLS[if row < count { odd } else { usual }];
            let cell = cells[(row / (j + 1)) % cells.len()];
            if cell.contains(delimiter) { format!("\"{cell}\"") } else { cell.to_owned() }
        };
        let line = |row| (0..kinds.len()).map(|j| cell(row, j)).chain([row.to_string()]).collect::<Vec<_>>().join(delimiter);
        let header = ["label", "a", "b"][..kinds.len()].join(delimiter) + delimiter + "id\n";
        let text = |order: fn(usize) -> usize| (0..1300).fold(header.clone(), |text, row| text + &line(order(row)) + "\n");
        let mut reader = reader().exclude(["id"]).categorical((options & 1 != 0).then_some("a"));
        reader = if options & 2 != 0 { reader.drop_incomplete() } else { reader };
        reader = if options & 4 != 0 { reader.merge_spellings(options & 8 != 0) } else { reader };
        let forward = contents(reader.read(text(|row| row).as_bytes()));
        prop_assert_eq!(&contents(reader.read(text(|row| 1299 - row).as_bytes())), &forward);
        prop_assert_eq!(&contents(reader.read(text(|row| (row * 7 + 5) % 1300).as_bytes())), &forward);
        let spool = Spool::table(&reader, text(|row| row).as_bytes());
        prop_assert_eq!(spool.ok().and_then(|spool| spool.coding().feature_names()), forward.map(|table| table.0));
    }
}
