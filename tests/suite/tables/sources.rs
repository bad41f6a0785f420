//! One random table from every source.

use std::sync::Arc;

use logitron::arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float32Array, Float64Array, Int64Array, RecordBatch,
    StringArray,
};
use logitron::io::{Spool, TableReader};
use logitron::{Frame, LogisticRegression, Pipeline};
use proptest::prelude::*;
use serde::Serialize;

use super::{formula, risks};
use crate::common::{self, Random, assert_close};

#[derive(Serialize)]
struct Visit {
    amount: Option<f64>,
    dose: f32,
    code: i64,
    member: bool,
    town: Option<&'static str>,
    note: &'static str,
    day: String,
    y: i64,
}

const NAMES: [&str; 8] = [
    "amount", "dose", "code", "member", "town", "note", "day", "y",
];

/// The days from 1970 to the last one of 2023.
const BEFORE_2024: i32 = 19_722;

fn visits(seed: u64) -> Vec<Visit> {
    let mut random = Random::new(seed);
    let towns = ["Oslo", "São Paulo", "Köln, DE", "a;b", "NA"];
    let notes = [
        "very good",
        "slow, \"so\" slow",
        "two\nlines",
        "?",
        "good; cheap",
    ];
    let visit = |row: usize| Visit {
        amount: (random.below(9) > 0).then(|| 100.0 * random.normal()),
        dose: [0.1, 0.7, 2.3][random.below(3)],
        code: [7, 250, -1][random.below(3)],
        member: random.below(2) == 0,
        town: (random.below(9) > 0).then(|| towns[random.below(5)]),
        note: notes[random.below(5)],
        day: format!("2024-01-{:02}", 1 + random.below(31)),
        y: i64::from(row < 3 || row > 5 && random.below(2) == 0),
    };
    (0..60).map(visit).collect()
}

struct Dialect {
    delimiter: &'static str,
    mark: &'static str,
    end: &'static str,
    booleans: [&'static str; 2],
    missing: &'static str,
    above: &'static str,
    is_utf16: bool,
}

/// As R, pandas, Excel in German, and Excel's Unicode text have it.
const DIALECTS: [Dialect; 4] = [
    Dialect {
        delimiter: ",",
        mark: ".",
        end: "\n",
        booleans: ["FALSE", "TRUE"],
        missing: "NA",
        above: "",
        is_utf16: false,
    },
    Dialect {
        delimiter: "|",
        mark: ".",
        end: "\r",
        booleans: ["False", "True"],
        missing: "",
        above: "Visits\n\n",
        is_utf16: false,
    },
    Dialect {
        delimiter: ";",
        mark: ",",
        end: "\r\n",
        booleans: ["false", "true"],
        missing: "#N/A",
        above: "\u{feff}",
        is_utf16: false,
    },
    Dialect {
        delimiter: "\t",
        mark: ".",
        end: "\r\n",
        booleans: ["FALSE", "TRUE"],
        missing: "",
        above: "\u{feff}",
        is_utf16: true,
    },
];

fn as_text(visits: &[Visit], dialect: &Dialect) -> Vec<u8> {
    let number = |text: String| text.replace('.', dialect.mark);
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let mut text = dialect.above.to_owned() + &NAMES.join(dialect.delimiter) + "\n";
    for visit in visits {
        let cells = [
            visit.amount.map_or(dialect.missing.to_owned(), |amount| {
                number(amount.to_string())
            }),
            number(format!("{:.2}", visit.dose)),
            visit.code.to_string(),
            dialect.booleans[usize::from(visit.member)].to_owned(),
            visit.town.map_or(dialect.missing.to_owned(), quoted),
            quoted(visit.note),
            visit.day.clone(),
            visit.y.to_string(),
        ];
        text += &(cells.join(dialect.delimiter) + "\n");
    }
    let text = text.replace('\n', dialect.end);
    if dialect.is_utf16 {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else {
        text.into_bytes()
    }
}

fn through_parquet(visits: &[Visit]) -> Frame {
    let each = || visits.iter();
    let columns: [ArrayRef; 8] = [
        Arc::new(Float64Array::from_iter(each().map(|visit| visit.amount))),
        Arc::new(Float32Array::from_iter_values(
            each().map(|visit| visit.dose),
        )),
        Arc::new(Int64Array::from_iter_values(each().map(|visit| visit.code))),
        Arc::new(BooleanArray::from_iter(
            each().map(|visit| Some(visit.member)),
        )),
        Arc::new(StringArray::from_iter(each().map(|visit| visit.town))),
        Arc::new(StringArray::from_iter_values(
            each().map(|visit| visit.note),
        )),
        Arc::new(Date32Array::from_iter_values(each().map(|visit| {
            BEFORE_2024 + visit.day[8..].parse::<i32>().unwrap()
        }))),
        Arc::new(Int64Array::from_iter_values(each().map(|visit| visit.y))),
    ];
    let batch = RecordBatch::try_from_iter(NAMES.into_iter().zip(columns)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(file.reopen().unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    Frame::read_parquet(&file).unwrap()
}

fn every_frame(visits: &[Visit]) -> Vec<Frame> {
    let read = |dialect: &Dialect| {
        TableReader::new()
            .read_frame_from(&as_text(visits, dialect)[..])
            .unwrap()
    };
    DIALECTS
        .iter()
        .map(read)
        .chain([
            through_parquet(visits),
            Frame::from_records(visits).unwrap(),
        ])
        .collect()
}

proptest! {
    #![proptest_config(common::seeded(40))]

    #[test]
    fn every_source_gives_the_same_model_and_the_same_predictions(seed: u64) {
        let visits = visits(seed);
        let terms = "y ~ amount + bins(dose, 2) + factor(dose) + factor(code) + member + town + hash(member:town, 6) \
            + words(note, pairs = TRUE) + weekday(day) + I(town == 'oslo')";
        let pipeline = Pipeline::new(formula(terms).impute(), LogisticRegression::new().l2(0.05));
        let frames = every_frame(&visits);
        let first = pipeline.fit(&frames[0]).unwrap();
        let expected = risks(&first, &frames[0]);
        for training in &frames {
            let model = pipeline.fit(training).unwrap();
            prop_assert_eq!(model.model().coefficients(), first.model().coefficients());
            for scored in &frames {
                prop_assert_eq!(&risks(&model, scored), &expected);
            }
            let one_by_one = visits.iter().map(|visit| model.score_record(visit).unwrap().probability().unwrap());
            prop_assert_eq!(&Vec::from_iter(one_by_one), &expected);
        }
    }

    #[test]
    fn a_table_and_a_spool_are_the_indicators_of_any_source(seed: u64) {
        let visits = visits(seed);
        let terms = formula("y ~ amount + dose + factor(code) + member + town").drop_incomplete();
        let reader = TableReader::new().columns(["amount", "dose", "code", "member", "town"]).categorical(["code"]).drop_incomplete();
        let learner = LogisticRegression::new().l2(0.05).tolerance(1e-12);
        for (dialect, frame) in DIALECTS.iter().cycle().zip(every_frame(&visits)) {
            let text = as_text(&visits, dialect);
            let table = reader.read(&text[..]).unwrap();
            let complete = Vec::from_iter((0..visits.len()).filter(|row| !table.dropped_positions().contains(row)));
            let x = terms.fit(&frame).unwrap().features(&frame.select_rows(&complete).unwrap()).unwrap();
            prop_assert_eq!(x.to_matrix(), table.features().to_matrix());

            let in_memory = learner.fit_with(&table.dataset().unwrap()).unwrap();
            let streamed = learner.fit_shards(&Spool::table(&reader, &text[..]).unwrap()).unwrap();
            let [expected, found] = [in_memory, streamed].map(|model| model.scores(&table).unwrap());
            assert_close(found.as_slice(), expected.as_slice(), 1e-5);
        }
    }
}
