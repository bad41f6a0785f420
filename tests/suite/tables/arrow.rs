//! Frames from Arrow and Parquet.

use std::sync::Arc;

use logitron::arrow_array::types::Int8Type;
use logitron::arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, DictionaryArray, Float32Array,
    RecordBatch, StringViewArray, UInt64Array,
};
use logitron::{Cell, Frame};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::assert_refused;

fn batch() -> RecordBatch {
    let columns: [(&str, ArrayRef); 7] = [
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
    assert_refused(frame.column("day"), "`day`|Date32");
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
