//! The same rows give the same result, however they are written and wherever they come from.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::folder::{Folder, TRIAL, assert_near};

#[test]
fn a_libsvm_test_file_keeps_the_training_width() {
    let folder = Folder::new();
    folder.write("wide.txt", "1 1:1 7:1\n1 2:1\n");
    assert!(
        folder
            .fit("small.txt --l2 0.1 --test wide.txt")
            .unwrap_err()
            .contains("past the last index, 2")
    );
    assert_eq!(
        folder
            .fit("small.txt --l2 0.1 --test wide.txt --drop-unseen-features")
            .unwrap()["test_error"],
        0.5
    );
    assert_eq!(
        folder.fit("small.txt --l2 0.1 --zero-based true").unwrap()["features"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn the_flags_for_tables_reach_the_reader() {
    let folder = Folder::new();
    for (text, flags) in [
        (
            "Trial: May: draft\ndose:n:cured\n0:30:no\n0:10:yes\n1:10:no\n1:30:yes\n",
            "--delimiter : --skip-rows 1",
        ),
        (
            "dose;n;cured\n0;3,000;no\n0;1,000;yes\n1;1,000;no\n1;3,000;yes\n",
            "--decimal-comma true",
        ),
        ("0,n,2\n0,30,0\n0,10,1\n1,10,0\n1,30,1\n", "--header true"),
        (
            "dose,n,cured\n0,30,no\n0,10,yes\n1,10,No\n1,30,YES\n",
            "--merge-spellings true",
        ),
        (
            "dose,n,cured\n5,30,no\n5,10,yes\n50,10,no\n50,30,yes\n",
            "--categorical dose",
        ),
        (
            &format!("{TRIAL}-9,7,no\n"),
            "--missing -9 --drop-incomplete",
        ),
        (&format!("{TRIAL}(4 rows)\n"), "--skip-last-rows 1"),
        (
            &TRIAL.replace("cured", "cured,note"),
            "--exclude note --fill-short-rows",
        ),
        (&TRIAL.replace("1,", "'1',"), "--quote '"),
        (&TRIAL.replace("1,", "100%,"), "--amounts dose"),
        (
            "dose;n;cured\n0;3.000;no\n0;1.000;yes\n1;1.000;no\n1;3.000;yes\n",
            "--thousands .",
        ),
    ] {
        folder.write("messy.csv", text);
        assert_near(
            &folder.coefficients(&format!("messy.csv --weight n {flags}"))[0][0],
            9.0_f64.ln(),
            1e-4,
        );
    }
}

fn zipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_file_may_be_compressed_or_piped() {
    let folder = Folder::new();
    for (name, text) in [
        ("rows.csv", TRIAL.to_owned()),
        ("rows.libsvm", folder.read("small.txt")),
    ] {
        folder.write(name, &text);
        folder.write(&format!("{name}.gz"), zipped(&text));
        let outcome = |file: &str| {
            let fit = folder.piped(&format!("fit {file} --l2 0.1 --save model.json"), &text);
            assert_eq!(fit.status, 0, "{file}: {}", fit.notes);
            let [answers, report] = ["predict", "test"]
                .map(|job| folder.piped(&format!("{job} model.json {file}"), &text).out);
            assert_eq!(answers.lines().count(), 5);
            (folder.read("model.json"), answers, report)
        };
        assert_eq!(outcome(&format!("{name}.gz")), outcome(name));
        assert_eq!(outcome("-"), outcome(name));
    }
}

/// With the column `size`, and some of text.
#[cfg(feature = "parquet")]
fn parquet_of(sizes: &[Option<f64>], texts: &[(&str, &[&str])]) -> Vec<u8> {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};

    let mut columns = vec![(
        "size",
        Arc::new(Float64Array::from(sizes.to_vec())) as ArrayRef,
    )];
    for (name, cells) in texts {
        columns.push((name, Arc::new(StringArray::from(cells.to_vec()))));
    }
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[cfg(feature = "parquet")]
#[test]
fn every_row_of_parquet_has_an_answer() {
    let folder = Folder::new();
    folder.write("shop.csv", "size,sold\n1,no\n2,yes\n3,no\n");
    folder.write("new.parquet", parquet_of(&[Some(1.0), None, None], &[]));
    for route in ["", "--formula sold~size"] {
        folder.printed(&format!("fit shop.csv --save model.json {route}"));
        assert_eq!(
            folder
                .printed("predict model.json new.parquet --bad-rows blank")
                .lines()
                .count(),
            4
        );
    }
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_may_have_amounts() {
    let folder = Folder::new();
    let texts: [(&str, &[&str]); 2] = [
        ("price", &["$1", "$2", "$3"]),
        ("sold", &["no", "yes", "no"]),
    ];
    folder.write("shop.parquet", parquet_of(&[None; 3], &texts));
    folder.printed("fit shop.parquet --formula sold~price --amounts price --test shop.parquet --save model.json");
    let answers = folder.json("predict model.json shop.parquet --amounts price");
    assert_near(&answers["probabilities"][0][1], 1.0 / 3.0, 1e-5);
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_gives_what_its_csv_does() {
    let folder = Folder::new();
    let sizes = [1.5, 2.0, 3.0, 0.25, 9.0, 4.0];
    let cities = ["Oslo", "Rome, IT", "Oslo", "Rome, IT", "Oslo", "Oslo"];
    let sold = ["no", "yes", "yes", "no", "yes", "no"];
    let line = |row: usize| format!("{},\"{}\",{}\n", sizes[row], cities[row], sold[row]);
    folder.write(
        "shop.csv",
        format!("size,city,sold\n{}", String::from_iter((0..6).map(line))),
    );
    folder.write(
        "shop.parquet",
        parquet_of(&sizes.map(Some), &[("city", &cities), ("sold", &sold)]),
    );

    for route in ["", "--stream", "--formula sold~size+city", "--impute"] {
        let outcome = |file: &str| {
            let fitted = folder.coefficients(&format!("{file} --l2 0.1 {route} --save model.json"));
            let answers = folder.printed(&format!("predict model.json {file} --keep city,size"));
            (
                fitted,
                answers,
                folder.printed(&format!("test model.json {file}")),
            )
        };
        assert_eq!(outcome("shop.parquet"), outcome("shop.csv"), "{route}");
    }
}
