//! Frames from Arrow and Parquet.

use std::sync::Arc;

use logitron::arrow_array::types::Int8Type;
use logitron::arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, DictionaryArray, DurationSecondArray,
    Float32Array, RecordBatch, StringViewArray, UInt64Array,
};
use logitron::{Cell, Frame, LogisticRegression, Ordinal, Pipeline};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{assert_refused, data, exactly, features, formula};
use crate::common::assert_close;

fn batch() -> RecordBatch {
    let columns: [(&str, ArrayRef); 8] = [
        (
            "dose",
            Arc::new(Float32Array::from(vec![Some(0.5), None, Some(f32::NAN)])),
        ),
        (
            "price",
            Arc::new(
                Decimal128Array::from(vec![1999, -5, 0])
                    .with_precision_and_scale(9, 2)
                    .unwrap(),
            ),
        ),
        (
            "city",
            Arc::new(DictionaryArray::<Int8Type>::from_iter([
                Some("Oslo"),
                None,
                Some("Oslo"),
            ])),
        ),
        ("note", Arc::new(StringViewArray::from(vec!["a", "", " b"]))),
        (
            "won",
            Arc::new(BooleanArray::from(vec![Some(true), Some(false), None])),
        ),
        ("id", Arc::new(UInt64Array::from(vec![7, u64::MAX, 9]))),
        ("day", Arc::new(Date32Array::from(vec![1, 2, 3]))),
        ("wait", Arc::new(DurationSecondArray::from(vec![1, 2, 3]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn assert_is_the_batch(frame: &Frame) {
    let shown = |name: &str| {
        Vec::from_iter(frame.column(name).unwrap().map(|cell| cell.to_string())).join(" ")
    };
    let expected = [
        "0.5 NA NA",
        "19.99 -0.05 0",
        "Oslo NA Oslo",
        "a NA b",
        "true false NA",
        "7 18446744073709551615 9",
    ];
    assert_eq!(
        ["dose", "price", "city", "note", "won", "id"].map(shown),
        expected
    );
    assert_eq!(
        frame.column("price").unwrap().next(),
        Some(Cell::Number(19.99))
    );
    assert_eq!(shown("day"), "1970-01-02 1970-01-03 1970-01-04");
    assert_refused(frame.column("wait"), "`wait`|Duration");
}

#[test]
fn batches_join_into_one_frame() {
    assert_is_the_batch(&Frame::from_arrow([batch().slice(0, 1), batch().slice(1, 2)]).unwrap());
    assert_refused(
        Frame::from_arrow([batch(), batch().project(&[1, 0]).unwrap()]),
        "batch 1",
    );
}

#[test]
fn a_parquet_file_is_read_with_any_usual_compression() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for compression in [
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::GZIP(Default::default()),
        Compression::LZ4_RAW,
        Compression::BROTLI(Default::default()),
    ] {
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .build();
        let mut writer = ArrowWriter::try_new(
            std::fs::File::create(&file).unwrap(),
            batch().schema(),
            Some(properties),
        )
        .unwrap();
        writer
            .write(&batch())
            .and_then(|()| writer.close())
            .unwrap();
        assert_is_the_batch(&Frame::read_parquet(&file).unwrap());
    }
    std::fs::write(&file, "a,b\n1,2\n").unwrap();
    assert_refused(Frame::read_parquet(&file), "no Parquet file");
}

fn parquet(name: &str) -> Frame {
    Frame::read_parquet(data(name)).unwrap()
}

#[test]
fn the_index_of_pandas_is_no_feature() {
    let model = exactly(formula("y ~ ."))
        .fit(&parquet("index.parquet"))
        .unwrap();
    assert_close(
        model.model().coefficients().as_slice(),
        &[0.864642, 1.954079, 0.344530],
        1e-6,
    );
}

#[test]
fn floats_and_decimals_are_the_numbers_that_they_print_as() {
    for (name, column, level, expected) in [
        ("float32.parquet", "dose", 0.4, 0.7692),
        ("decimal.parquet", "price", 590.31, 0.2740),
    ] {
        let model = exactly(formula(&format!("y ~ factor({column})")))
            .fit(&parquet(name))
            .unwrap();
        assert!(
            model
                .formula()
                .feature_names()
                .contains(&format!("{column}={level}"))
        );
        assert_close(
            &[model
                .score_record(&[(column, level)])
                .unwrap()
                .probability()
                .unwrap()],
            &[expected],
            2e-4,
        );
    }
}

/// Spark and Oracle write their integers with a scale of 10 or 18.
#[test]
fn long_identifiers_stay_distinct_as_decimals_of_any_scale() {
    let ids = [90_071_992_547_409_921, 90_071_992_547_409_922, 7];
    for scale in [0, 10, 18] {
        let column = Decimal128Array::from_iter_values(ids.map(|id| id * 10_i128.pow(scale)))
            .with_precision_and_scale(38, scale as i8)
            .unwrap();
        let batch = RecordBatch::try_from_iter([("id", Arc::new(column) as ArrayRef)]).unwrap();
        let frame = Frame::from_arrow([batch]).unwrap();
        let read = Vec::from_iter(frame.column("id").unwrap().map(|cell| cell.to_string()));
        assert_eq!(read, ids.map(|id| id.to_string()));
    }
}

/// pyarrow wrote the file, with Brotli and in two groups of rows.
#[test]
fn the_columns_that_real_files_have_are_read() {
    let frame = parquet("kinds.parquet");
    let third = |name: &str| frame.column(name).unwrap().nth(2).unwrap().to_string();
    assert_eq!(
        ["seen", "born", "vector", "town", "price", "half"].map(third),
        [
            "2024-03-31T03:30:00+02:00",
            "2000-02-29",
            "[0.2, 0.5, -1.0]",
            "Malmö",
            "590.31",
            "0.1"
        ]
    );
    assert_eq!(
        features(
            &formula("dose ~ hour(seen) + weekday(born) + vector"),
            &frame
        )[2],
        [3.0, 2.0, 0.2, 0.5, -1.0]
    );
}

#[test]
fn an_ordered_categorical_keeps_its_order() {
    let frame = parquet("kinds.parquet");
    assert_eq!(
        formula("dose ~ pain").fit(&frame).unwrap().feature_names(),
        ["pain=mild", "pain=severe"]
    );
    let ordinal = Pipeline::new(
        formula("pain ~ dose"),
        Ordinal::new(LogisticRegression::new()),
    );
    let path = ordinal.path(&frame, &logitron::Grid::l2([0.1])).unwrap();
    for model in [&ordinal.fit(&frame).unwrap(), &path.models()[0]] {
        assert_eq!(model.model().order().unwrap(), ["none", "mild", "severe"]);
    }
}

#[test]
fn a_page_that_fails_its_checksum_is_refused() {
    assert_eq!(parquet("checksum.parquet").rows(), 2);
    let mut bytes = std::fs::read(data("checksum.parquet")).unwrap();
    let at = bytes
        .windows(8)
        .position(|window| window == 1_234_567_f64.to_le_bytes())
        .unwrap();
    bytes[at + 5] ^= 1;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    assert_refused(Frame::read_parquet(&file), "checksum");
}

#[test]
fn a_partitioned_folder_is_one_frame() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, batch: RecordBatch| {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer =
            ArrowWriter::try_new(std::fs::File::create(path).unwrap(), batch.schema(), None)
                .unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
    };
    write(
        "year=2023/site=S%C3%A3o%20Paulo/part-0.parquet",
        batch().slice(0, 1),
    );
    write("year=2024/site=Oslo/part-0.parquet", batch().slice(1, 1));
    write(
        "year=2024/site=__HIVE_DEFAULT_PARTITION__/part-0.parquet",
        batch().slice(2, 1),
    );
    std::fs::write(folder.path().join("_SUCCESS"), "").unwrap();

    let frame = Frame::read_parquet(folder.path()).unwrap();
    assert_is_the_batch(&frame);
    assert!(
        frame
            .column("year")
            .unwrap()
            .eq([2023, 2024, 2024].map(Cell::from))
    );
    assert!(
        frame
            .column("site")
            .unwrap()
            .eq(["São Paulo", "Oslo", ""].map(Cell::from))
    );
    write(
        "year=2025/site=Oslo/part-0.parquet",
        batch().project(&[0]).unwrap(),
    );
    assert_refused(
        Frame::read_parquet(folder.path()),
        "year=2025|other columns",
    );
}
