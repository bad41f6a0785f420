//! A cell means the same from every source, in training and in serving. The figures are those of R and scikit-learn.

use std::collections::BTreeMap;

use logitron::io::TableReader;
use logitron::{
    Cell, Conditional, FittedFormula, Frame, LogisticRegression, Pipeline, PipelineModel,
};
use serde::Serialize;
use serde::ser::SerializeStruct;
use serde_json::json;

use super::{assert_refused, data, exactly, features, file, formula, read, risks};
use crate::common::assert_close;

fn reviews(impute: bool) -> PipelineModel {
    let words = formula("happy ~ words(review)");
    let words = if impute { words.impute() } else { words };
    Pipeline::new(words, LogisticRegression::new().l2(0.01))
        .fit(&file("reviews.csv"))
        .unwrap()
}

#[test]
fn an_empty_row_is_scored_in_its_place() {
    assert_close(
        &risks(&reviews(true), &file("empty_rows_new.csv")),
        &[0.7640, 0.4678, 0.1202, 0.4678, 0.8152],
        2e-4,
    );

    assert_eq!(read("x\n5.0\n6.0\n\"\"\n").rows(), 3);

    let model = reviews(false);
    let frame = read("id,review\n1,good\n\n,\n3,slow\n,\n,\n");
    let [first, empty, last] = model.score_frame(&frame).unwrap().try_into().unwrap();
    assert!(first.is_ok() && last.is_ok());
    assert_refused(empty, "line 4, row 1, column `review`|missing");
}

#[test]
fn an_empty_row_changes_no_fit() {
    let lines = [
        "y,x,w", "0,1,1", "1,2,2", "0,3,1", "1,4,1", "1,1,1", "0,2,3",
    ];
    let [clean, gappy] = ["\n", "\n,,\n"].map(|end| {
        let model = exactly(formula("y ~ x"))
            .weight("w")
            .fit(&read(&lines.join(end)))
            .unwrap();
        (
            model.model().coefficients()[0],
            model.formula().dropped_rows(),
        )
    });
    assert_eq!(clean, gappy);
}

#[test]
fn a_lone_mark_is_a_text_without_words() {
    let model = reviews(false);
    assert_close(
        &risks(&model, &file("mark_new.csv")),
        &[0.7640, 0.4678, 0.4678],
        2e-4,
    );
    assert_close(
        &risks(&model, &read("id,review\n1,?\n2,.\n")),
        &[0.4678; 2],
        2e-4,
    );
    assert_close(
        &[model
            .score_record(&[("review", ".")])
            .unwrap()
            .probability()
            .unwrap()],
        &[0.4678],
        2e-4,
    );
    assert_refused(model.score_record(&[("review", "NA")]), "missing");
}

#[test]
fn a_boolean_is_its_one_or_zero() {
    let model = exactly(formula("bought ~ member + score").average_unseen())
        .fit(&file("bool.csv"))
        .unwrap();
    assert_close(
        &risks(&model, &file("bool_new.csv")),
        &[0.7775, 0.1198],
        2e-4,
    );

    let spellings = ["1,0", "TRUE,FALSE", "true,False", "1.0,0.0"]
        .map(|pair| read(&format!("y,b\n1,{}\n", pair.replace(',', "\n0,"))));
    for terms in [
        "y ~ b",
        "y ~ factor(b)",
        "y ~ hash(b, 8)",
        "y ~ I(b == TRUE)",
        "b ~ y",
    ] {
        for training in &spellings {
            let model = Pipeline::new(formula(terms), LogisticRegression::new().l2(0.1))
                .fit(training)
                .unwrap();
            for new in &spellings {
                assert_eq!(risks(&model, new), risks(&model, training), "{terms}");
                assert_eq!(
                    model.labels(new).unwrap(),
                    model.labels(training).unwrap(),
                    "{terms}"
                );
            }
        }
    }

    let table = TableReader::new()
        .label("bought")
        .read_path(data("bool.csv"))
        .unwrap();
    let new = TableReader::new()
        .coding(table.coding())
        .read_path(data("bool_new.csv"))
        .unwrap();
    assert_eq!(new.features().to_matrix().as_slice(), [1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_single_precision_number_is_its_shortest_decimal() {
    #[derive(Serialize)]
    struct Patient {
        dose: f32,
    }
    let doses = [0.1, 0.1, 0.1, 0.1, 0.1, 0.7, 0.7, 0.7];
    let frame = Frame::new()
        .with("y", [0, 0, 0, 0, 1, 1, 1, 0])
        .unwrap()
        .with("dose", doses)
        .unwrap();
    for terms in ["y ~ bins(dose, 2)", "y ~ factor(dose)", "y ~ I(dose > 0.1)"] {
        let model = exactly(formula(terms)).fit(&frame).unwrap();
        let risk = model
            .score_record(&Patient { dose: 0.1 })
            .unwrap()
            .probability()
            .unwrap();
        assert_close(&[risk], &[0.2], 1e-6);
    }

    // A model whose levels came through an `f32` before that held.
    let widened = frame
        .with("dose", doses.map(|dose| f64::from(dose as f32)))
        .unwrap();
    let model = exactly(formula("y ~ factor(dose)")).fit(&widened).unwrap();
    assert_close(
        &[model
            .score_record(&Patient { dose: 0.1 })
            .unwrap()
            .probability()
            .unwrap()],
        &[0.2],
        1e-6,
    );
}

/// A column `x` beside a response, from a file, from slices and from records.
fn from_each_source(cells: &[&str]) -> [Frame; 3] {
    let rows = || cells.iter().enumerate().map(|(row, cell)| (row % 2, *cell));
    let text: String = rows().map(|(y, x)| format!("{y},{x}\n")).collect();
    let slices = Frame::new()
        .with("y", rows().map(|(y, _)| y))
        .unwrap()
        .with("x", cells)
        .unwrap();
    [
        read(&format!("y,x\n{text}")),
        slices,
        Frame::from_records(rows().map(|(y, x)| json!({"y": y, "x": x}))).unwrap(),
    ]
}

#[test]
fn spellings_and_missing_values_are_the_same_from_every_source() {
    for frame in from_each_source(&["Yes", "no", "yes", "no", "Yes"]) {
        for terms in ["y ~ x", "x ~ y"] {
            assert_refused(formula(terms).fit(&frame), "column `x`|merge_spellings");
        }
        let width = |merge| {
            formula("y ~ x")
                .fit(&frame.clone().merge_spellings(merge).unwrap())
                .unwrap()
                .feature_count()
        };
        assert_eq!([width(true), width(false)], [1, 2]);
    }
    for frame in from_each_source(&["NA", " ZA", "null", "ZA", "-"]) {
        let cells = |frame: &Frame| {
            Vec::from_iter(
                frame
                    .column("x")
                    .unwrap()
                    .map(|cell| cell.as_text().unwrap_or("_").to_owned()),
            )
            .join(" ")
        };
        assert_eq!(cells(&frame), "_ ZA _ ZA -");
        assert_eq!(cells(&frame.missing(["-"]).unwrap()), "NA ZA null ZA _");
    }
    for frame in from_each_source(&["2024-01-05", "2024-02-06", "2024-01-05"]) {
        assert_refused(formula("y ~ x").fit(&frame), "date|`year(x)`");
    }
}

#[test]
fn the_training_rows_decide_what_is_missing_in_later_ones() {
    let training = Frame::new().with("y", [0, 0, 1, 1, 1, 0, 1, 0]).unwrap();
    let training = training
        .with("x", ["NA", "NA", "NA", "ZA", "ZA", "ZA", "-", "-"])
        .unwrap()
        .missing(["-"])
        .unwrap();
    let model = exactly(formula("y ~ x").impute()).fit(&training).unwrap();
    for frame in from_each_source(&["NA", "ZA", "-"]) {
        assert_close(&risks(&model, &frame), &[1.0 / 3.0, 2.0 / 3.0, 0.5], 1e-6);
    }
    assert_close(&risks(&model, &read("y,x\n0,NA\n")), &[1.0 / 3.0], 1e-6);
}

#[test]
fn codes_that_are_one_number_are_not_merged_in_silence() {
    let pipeline = Pipeline::new(
        formula("y ~ x"),
        Conditional::new(LogisticRegression::new()),
    )
    .strata("set");
    assert_refused(
        pipeline.fit(&file("codes.csv")),
        "column `set`|1.10 and 1.1|`categorical`|`merge_spellings`",
    );
    assert_refused(
        formula("y ~ factor(icd)").fit(&file("codes.csv")),
        "column `icd`|two codes",
    );

    let reader = TableReader::new()
        .categorical(["set", "icd"])
        .merge_spellings(false);
    let apart = reader.read_frame(data("codes.csv")).unwrap();
    assert_close(
        &[pipeline.fit(&apart).unwrap().model().coefficients()[0]],
        &[0.723],
        1e-3,
    );
    let merged = file("codes.csv").merge_spellings(true).unwrap();
    assert_close(
        &[pipeline.fit(&merged).unwrap().model().coefficients()[0]],
        &[0.461],
        1e-3,
    );

    let model = exactly(formula("y ~ icd").average_unseen())
        .fit(&apart)
        .unwrap();
    assert_refused(
        model.score_record(&[("icd", 250.1)]),
        "several levels|as text",
    );
    assert_eq!(
        features(
            &formula("y ~ factor(x)"),
            &read("y,x\n0,1\n1,1.0\n0,2.00\n")
        ),
        [[0.0], [0.0], [1.0]]
    );
    assert_refused(
        formula("y ~ factor(x)").fit(&read("y,x\n0,1\n1,01\n")),
        "01 and 1",
    );
}

#[test]
fn a_list_of_numbers_is_one_variable_from_every_source() {
    let lists = [
        [0.5, -1.0, 2.0],
        [0.25, 3.0, 0.0],
        [1.0, 1.0, 0.1],
        [0.0, 0.0, 4.0],
    ];
    let slices = Frame::new().with("y", [0, 1, 0, 1]).unwrap();
    let slices = slices
        .with(
            "v",
            lists.map(|list| list.map(|number| number as f32).to_vec()),
        )
        .unwrap();
    let records =
        Frame::from_records((0..4).map(|row| json!({"y": row % 2, "v": lists[row]}))).unwrap();
    let text =
        read("y,v\n0,\"[0.5, -1.0, 2.0]\"\n1,[0.25 3.   0.  ]\n0,\"{1,1,0.1}\"\n1,\"[0,0,4]\"\n");
    for frame in [&slices, &records, &text] {
        assert_eq!(features(&formula("y ~ ."), frame), lists);
    }

    // It keeps its scale: the penalty is that of a bare matrix.
    let learner = LogisticRegression::new().l2(0.1).tolerance(1e-12);
    let model = Pipeline::new(formula("y ~ v").impute(), learner.clone())
        .fit(&slices)
        .unwrap();
    let bare = learner.fit(&lists, &[0, 1, 0, 1]).unwrap();
    assert_close(
        model.model().coefficients().as_slice(),
        bare.coefficients().as_slice(),
        1e-5,
    );
    let score = |list| {
        model
            .score_record(&json!({"v": list}))
            .and_then(|answer| answer.probability())
    };
    assert_eq!(score(json!(lists[1])).unwrap(), risks(&model, &text)[1]);
    assert_eq!(
        score(json!(null)).unwrap(),
        score(json!([0, 0, 0])).unwrap()
    );
    assert_refused(score(json!([1, 2])), "field `v`|2 numbers|had 3");
    assert_refused(score(json!([1, null, 2])), "field `v`|usable numbers");

    let saved: FittedFormula =
        serde_json::from_str(&serde_json::to_string(model.formula()).unwrap()).unwrap();
    assert_eq!(&saved, model.formula());
    assert_refused(formula("y ~ factor(v)").fit(&slices), "lists");
    let ragged = slices
        .with("v", [vec![1.0], vec![2.0], vec![1.0, 2.0], vec![3.0]])
        .unwrap();
    assert_refused(
        formula("y ~ v").fit(&ragged),
        "row 2, column `v`|same length",
    );
}

#[test]
fn a_number_of_arbitrary_precision_is_a_number() {
    /// As serde_json gives its numbers to a serialiser, once any crate of a program has turned that feature on.
    struct Digits(&'static str);
    impl Serialize for Digits {
        fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            const NAME: &str = "$serde_json::private::Number";
            let mut number = out.serialize_struct(NAME, 1)?;
            number.serialize_field(NAME, self.0)?;
            number.end()
        }
    }
    let record = BTreeMap::from([
        ("a", Digits("0.25")),
        ("b", Digits("-3")),
        ("c", Digits("12345678901234567890")),
    ]);
    let frame = Frame::from_records([record]).unwrap();
    let cells = ["a", "b", "c"].map(|name| frame.column(name).unwrap().next().unwrap());
    assert_eq!(
        cells,
        [
            Cell::from(0.25),
            Cell::from(-3),
            Cell::from("12345678901234567890")
        ]
    );
    let lists = Frame::from_records([[("v", [Digits("1"), Digits("2e-1")])]]).unwrap();
    assert!(lists.column("v").unwrap().eq([Cell::from(vec![1.0, 0.2])]));
}

#[test]
fn a_bad_cell_is_named_by_its_line_in_fitting_and_in_scoring() {
    let model = exactly(formula("y ~ x"))
        .fit(&read("y,x\n0,1\n1,2\n0,3\n1,2\n"))
        .unwrap();
    let frame = read("Title\ny,x\n0,1\n\n1,2o\n0,3\n");
    assert_refused(formula("y ~ x").fit(&frame), "line 5|column `x`|\"2o\"");
    assert_refused(model.predict(&frame), "line 5, row 1, column `x`|\"2o\"");
    assert_refused(
        model.predict(&frame.select_rows(&[1, 0]).unwrap()),
        "line 5, row 0",
    );
    assert_eq!(
        model
            .score_frame(&frame)
            .unwrap()
            .iter()
            .filter(|answer| answer.is_ok())
            .count(),
        2
    );
}

#[test]
fn any_fault_in_a_row_of_totals_names_the_way_out() {
    for last in ["Total,6,", "Total,6,Total", "Total,Sum,2", ",6,"] {
        let text = format!("id,x,y\na,1,0\nb,2,1\nc,3,0\nd,2,1\n{last}\n");
        assert_refused(
            exactly(formula("y ~ x")).fit(&read(&text)),
            "line 6|`skip_last_rows`",
        );
        let frame = TableReader::new()
            .skip_last_rows(1)
            .read_frame_from(text.as_bytes())
            .unwrap();
        exactly(formula("y ~ x")).fit(&frame).unwrap();
    }
}

#[test]
fn names_in_any_script_are_printed_as_they_were_written() {
    let frame = Frame::new()
        .with("y", ["ใช่", "ไม่", "ใช่", "ไม่", "हाँ", "हाँ"].repeat(2))
        .unwrap();
    let frame = frame
        .with("x", [1, 2, 3, 1, 2, 3, 2, 3, 1, 2, 1, 1])
        .unwrap();
    let pipeline = Pipeline::new(formula("y ~ x"), logitron::SoftmaxRegression::new());
    let fit = pipeline.infer(&frame).unwrap();
    let model = pipeline.fit(&frame).unwrap();
    let answer = model.score_record(&[("x", 1)]).unwrap();
    let refusal = model.probability_of(&frame, "नहीं").unwrap_err();
    for text in [
        fit.to_string(),
        fit.terms().to_csv(),
        fit.terms().to_markdown(),
        answer.to_string(),
        refusal.to_string(),
    ] {
        assert!(text.contains("ใช่") && !text.contains("u{"), "{text}");
    }
}

#[test]
fn a_level_stays_text_in_a_spreadsheet_and_in_markdown() {
    let levels = ["a", "q;=1+1;", "b\t＝2", "me@example.com"];
    let frame = Frame::new()
        .with("y", [0, 0, 0, 0, 1, 1, 1, 1])
        .unwrap()
        .with("＝g", levels.repeat(2))
        .unwrap();
    let fit = exactly(formula("y ~ `＝g`")).infer(&frame).unwrap();
    let csv = fit.terms().to_csv();
    assert!(
        csv.contains("\"'＝g=q;'=1+1;\"") && csv.contains("b\t'＝2"),
        "{csv}"
    );
    assert!(fit.terms().to_markdown().contains("me`@`example.com"));
}
