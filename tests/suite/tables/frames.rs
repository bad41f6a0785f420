//! Frames from files, columns and records.

use std::collections::BTreeMap;

use logitron::io::TableReader;
use logitron::{Cell, Frame};
use serde::Serialize;
use serde_json::json;

use super::{assert_refused, features, formula, read};

fn cells(frame: &Frame) -> Vec<Vec<Cell<'_>>> {
    frame
        .names()
        .map(|name| frame.column(name).unwrap().collect())
        .collect()
}

fn clean() -> Frame {
    let frame = Frame::new()
        .with("dose", [Some(0.5), None, Some(12.25)])
        .unwrap();
    frame
        .with("city", ["Oslo", "São Paulo", ""])
        .unwrap()
        .with("won", [1, 0, 1])
        .unwrap()
}

#[test]
fn a_file_gives_the_same_frame_however_it_was_saved() {
    for text in [
        "dose,city,won\n0.5,Oslo,1\n,São Paulo,0\n12.25,,1\n",
        "\u{feff}dose;city;won\r\n0,5;Oslo;1\r\nNA;Sa\u{303}o Paulo;0\r\n\r\n12,25;n/a;1\r\n;;",
        "Trial results\n\ndose\tcity\twon\n0.50\t Oslo \t1\n?\t\"São Paulo\"\t0.0\n1.225e1\tnull\t+1\n\n",
        ",dose,city,won\r0,0.5,Oslo,1\r1,NaN,São\u{a0}Paulo,0\r2,12.25,,1\r",
    ] {
        let frame = read(text);
        assert!(frame.names().eq(clean().names()), "{text:?} gave {frame:?}");
        assert_eq!(cells(&frame), cells(&clean()), "{text:?}");
    }
}

#[test]
fn records_give_the_same_frame_as_columns() {
    #[derive(Serialize)]
    enum City {
        Oslo,
        #[serde(rename = "São Paulo")]
        SaoPaulo,
    }
    #[derive(Serialize)]
    struct Row {
        #[serde(skip_serializing_if = "Option::is_none")]
        dose: Option<f32>,
        city: Option<City>,
        won: u8,
    }
    let rows = [
        (Some(0.5), Some(City::Oslo), 1),
        (None, Some(City::SaoPaulo), 0),
        (Some(12.25), None, 1),
    ];
    let structs =
        Frame::from_records(rows.map(|(dose, city, won)| Row { dose, city, won })).unwrap();
    assert_eq!(cells(&structs), cells(&clean()));

    let maps = Frame::from_records([
        json!({"a": 1, "tags": ["new"]}),
        json!({"b": true}),
        json!({"a": 3}),
    ])
    .unwrap();
    assert!(
        maps.column("a")
            .unwrap()
            .eq([1.into(), Cell::Missing, 3.into()])
    );
    assert!(
        maps.column("b")
            .unwrap()
            .eq([Cell::Missing, "true".into(), Cell::Missing])
    );
    assert_refused(maps.column("tags"), "row 0|`tags` holds|a list");
    assert_eq!(
        Frame::from_records([[("a", 1)], [("a", 2)]])
            .unwrap()
            .rows(),
        2
    );
    assert_refused(Frame::from_records([[("a", 1), ("a", 2)]]), "row 0|twice");
    assert_refused(Frame::from_records([[1, 2]]), "no record");
    assert_refused(
        clean().with("more", 0..),
        "more cells than the frame's 3 rows",
    );
}

const LONG: usize = 70_000;

/// Several megabytes, so that it is cut into pieces.
fn long_table(cell: impl Fn(usize) -> [String; 2]) -> String {
    let line = |row: usize| {
        format!(
            "{row},{},padding to make the line longer,{}\r\n",
            cell(row)[0],
            cell(row)[1]
        )
    };
    (0..LONG).fold("row,a,padding,b\r\n".to_owned(), |text, row| {
        text + &line(row) + if row % 7001 == 0 { "\r\n" } else { "" }
    })
}

#[test]
fn pieces_of_a_long_file_join_up() {
    let word = |row: usize| format!("w{}", row * row % 1000 + row / 30_000 * 1000);
    let code = |row: usize| {
        if row == LONG - 3 {
            "V45".to_owned()
        } else {
            format!("0{}.10", row % 7)
        }
    };
    let frame = read(&long_table(|row| [word(row), code(row)]));
    assert!(frame.column("row").unwrap().eq((0..LONG).map(Cell::from)));
    assert!(
        frame
            .column("a")
            .unwrap()
            .eq((0..LONG).map(|row| word(row).into()))
    );
    assert!(
        frame
            .column("b")
            .unwrap()
            .eq((0..LONG).map(|row| code(row).into())),
        "a late word keeps every spelling"
    );
    assert_refused(formula("row ~ b").fit(&frame), "line 70009, column `b`|V45");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        long_table(|row| [format!("\"{}{row}\"", "line\n".repeat(16)), "1".to_owned()]),
    )
    .unwrap();
    let quoted = TableReader::new().read_frame(&file).unwrap();
    assert!(
        quoted.column("a").unwrap().eq((0..LONG).map(|row| format!(
            "{}{row}",
            "line\n".repeat(16)
        )
        .into()))
    );
    let ragged = long_table(|row| {
        [
            "1".to_owned(),
            if row == 60_000 { "1,2" } else { "1" }.to_owned(),
        ]
    });
    assert_refused(
        TableReader::new().read_frame_from(ragged.as_bytes()),
        "line 60011 has 5 cells",
    );
}

#[test]
fn a_column_is_blamed_only_once_it_is_used() {
    let text = b"y,x,typo,day,mixed,case,id,latin\n0,1.5,1,2024-01-05,\"2,5\",Yes,10000000000000001,\xe9\n\
        1,2.5,2,2024-02-06,\"3,5\",yes,10000000000000002,a\n0,3.5,3o,2024-03-07,4,no,10000000000000001,b\n";
    let frame = TableReader::new().read_frame_from(&text[..]).unwrap();
    assert_eq!(features(&formula("y ~ x"), &frame), [[1.5], [2.5], [3.5]]);
    for (term, parts) in [
        ("typo", "line 4, column `typo`|not a number"),
        ("log(typo)", "row 2, column `typo`|\"3o\""),
        ("day", "line 2, column `day`|date"),
        ("mixed", "column `mixed`|another decimal mark"),
        ("case", "column `case`|merge_spellings"),
        ("id", "over 15 digits"),
        ("words(latin)", "line 2, column `latin`|UTF-8"),
    ] {
        assert_refused(
            formula(&format!("y ~ {term}"))
                .fit(&frame)
                .and_then(|fitted| fitted.features(&frame)),
            parts,
        );
    }
    assert_eq!(
        features(
            &formula("y ~ . - typo - day - mixed - case - id - latin + factor(id)"),
            &frame
        ),
        [[1.5, 0.0], [2.5, 1.0], [3.5, 0.0]]
    );
    let merged = TableReader::new()
        .merge_spellings(true)
        .read_frame_from(&text[..])
        .unwrap();
    assert_eq!(formula("y ~ case").fit(&merged).unwrap().feature_count(), 1);
}

#[test]
fn the_options_of_the_reader_hold_for_a_frame() {
    let text = "zip,price,age,skip\n01,$5,-999,a\n02,($7.50),30,b\n01,,40,c\n(3 rows)\n";
    let reader = TableReader::new()
        .categorical(["zip"])
        .amounts(["price"])
        .missing(["-999"])
        .exclude(["skip"])
        .skip_last_rows(1);
    let expected = Frame::new()
        .with("zip", ["01", "02", "01"])
        .unwrap()
        .with("price", [5.0, -7.5, f64::NAN])
        .unwrap();
    let expected = expected.with("age", [f64::NAN, 30.0, 40.0]).unwrap();
    assert_eq!(
        cells(&reader.read_frame_from(text.as_bytes()).unwrap()),
        cells(&expected)
    );
    let kept = reader
        .clone()
        .drop_incomplete()
        .read_frame_from(text.as_bytes())
        .unwrap();
    assert_eq!(cells(&kept), cells(&expected));
    assert_eq!(
        formula("zip ~ price + age")
            .fit(&kept)
            .unwrap()
            .dropped_rows(),
        2
    );
}

#[test]
fn a_row_of_totals_is_no_class() {
    let rows: String = (0..12)
        .map(|row| format!("{},{},{}\n", row + 1, row * row, row % 2))
        .collect();
    assert_refused(
        formula("y ~ a + b").fit(&read(&format!("a,b,y\n{rows}78,506,6\n"))),
        "row 12|totals",
    );
    formula("y ~ a + b")
        .fit(&read(&format!("a,b,y\n{rows}7,50,6\n")))
        .unwrap();
}

#[test]
fn large_integers_and_numbers_in_text_are_not_guessed_at() {
    let ids = Frame::from_records(
        [u64::MAX, u64::MAX - 1].map(|id| BTreeMap::from([("id", id), ("y", id % 2)])),
    )
    .unwrap();
    assert_eq!(features(&formula("y ~ factor(id)"), &ids), [[1.0], [0.0]]);
    let typed = Frame::new()
        .with("y", [0, 1])
        .unwrap()
        .with("age", ["31", "45"])
        .unwrap();
    assert_refused(formula("y ~ age").fit(&typed), "text with numbers");
    assert_eq!(features(&formula("y ~ I(age)"), &typed), [[31.0], [45.0]]);
    assert_refused(
        formula("y ~ hash(age)")
            .fit(&typed)
            .unwrap()
            .features(&typed.with("age", [1e17, 1.0]).unwrap()),
        "row 0|digits",
    );
}
