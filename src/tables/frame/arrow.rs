//! Frames from Arrow record batches, and from Parquet files.

use std::borrow::Borrow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, types};
use arrow_schema::{DataType, Schema};

use super::builder::Builder;
use super::{Cell, Frame};
use crate::outcomes::{Result, ensure, fail, limits};

impl Frame {
    /// The rows of some Arrow record batches, which all have the same columns. A null is a missing value.
    ///
    /// It takes integers, floats, decimals, Booleans, strings, and dictionaries of those. A column of another type, such
    /// as dates, is an error only once it is used.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use logitron::arrow_array::{ArrayRef, Int32Array, RecordBatch};
    ///
    /// let batch = RecordBatch::try_from_iter([("age", Arc::new(Int32Array::from(vec![Some(31), None])) as ArrayRef)])?;
    /// let frame = logitron::Frame::from_arrow([&batch, &batch])?;
    /// assert_eq!(frame.rows(), 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the batches' columns have different names.
    pub fn from_arrow(batches: impl IntoIterator<Item: Borrow<RecordBatch>>) -> Result<Self> {
        let mut batches = batches.into_iter().peekable();
        let Some(schema) = batches.peek().map(|first| first.borrow().schema()) else {
            return Ok(Self::new());
        };
        of_batches(&schema, batches.map(Ok))
    }

    /// Reads a Parquet file, as [`from_arrow`](Self::from_arrow) would its batches. It may be compressed with Snappy,
    /// Zstandard, gzip or LZ4.
    ///
    /// ```
    /// # use logitron::arrow_array::{ArrayRef, Int32Array, RecordBatch};
    /// # let (path, seconds) = (tempfile::NamedTempFile::new()?, std::sync::Arc::new(Int32Array::from(vec![3, 8])));
    /// # let batch = RecordBatch::try_from_iter([("seconds", seconds as ArrayRef)])?;
    /// # let mut writer = parquet::arrow::ArrowWriter::try_new(path.reopen()?, batch.schema(), None)?;
    /// # writer.write(&batch).and(writer.close())?;
    /// let clicks = logitron::Frame::read_parquet(&path)?;
    /// assert_eq!(clicks.rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// With the path, if the file cannot be read as Parquet.
    #[cfg(feature = "parquet")]
    pub fn read_parquet(path: impl AsRef<std::path::Path>) -> Result<Self> {
        use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

        fn unreadable(
            error: impl std::error::Error + Send + Sync + 'static,
        ) -> crate::outcomes::Error {
            fail!(Format, "this is no Parquet file that can be read: {error}").with_source(error)
        }
        crate::io::from_path(path.as_ref(), |file| {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(unreadable)?;
            let schema = builder.schema().clone();
            of_batches(
                &schema,
                builder
                    .build()
                    .map_err(unreadable)?
                    .map(|batch| batch.map_err(unreadable)),
            )
        })
    }
}

fn of_batches(
    schema: &Schema,
    batches: impl Iterator<Item = Result<impl Borrow<RecordBatch>>>,
) -> Result<Frame> {
    let mut builders = Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|field| (field.name().clone(), Builder::default())),
    );
    let mut rows = 0_usize;
    for (number, batch) in batches.enumerate() {
        let batch = batch?;
        let batch: &RecordBatch = batch.borrow();
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        ensure!(
            names.eq(builders.iter().map(|(name, _)| name)),
            Shape,
            "batch {number} has other columns than the first: give all the same, in the same order"
        );
        rows = rows.saturating_add(batch.num_rows());
        let cells = rows.saturating_mul(builders.len());
        ensure!(
            cells <= limits::SCORES,
            TooLarge,
            "the batches are past the limit of {} cells",
            limits::SCORES
        );
        for ((name, builder), array) in builders.iter_mut().zip(batch.columns()) {
            match cells_of(array) {
                Some(cell) => (0..array.len()).for_each(|row| builder.push(cell(row))),
                None => {
                    let kind = array.data_type();
                    builder.fault = Some(fail!(
                        Unsupported,
                        "column `{name}` has the type {kind}: cast it to numbers or strings"
                    ));
                    builder.pad(rows);
                }
            }
        }
    }
    Ok(Frame::of_builders(builders, rows))
}

type Cells<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

/// The cell of each row, unless the type has none.
fn cells_of(array: &dyn Array) -> Option<Cells<'_>> {
    fn mapped<'a, T: ArrowPrimitiveType>(
        array: &'a dyn Array,
        cell: impl Fn(T::Native) -> Cell<'a> + 'a,
    ) -> Cells<'a> {
        let array = array.as_primitive::<T>();
        Box::new(move |row| cell(array.value(row)))
    }
    fn decimal(digits: i128, scale: i8) -> Cell<'static> {
        if scale == 0 {
            digits.into()
        } else {
            (digits as f64 / 10_f64.powi(scale.into())).into()
        }
    }
    let value: Cells<'_> = match array.data_type() {
        DataType::Null => Box::new(|_| Cell::Missing),
        DataType::Boolean => Box::new(|row| array.as_boolean().value(row).into()),
        DataType::Int8 => mapped::<types::Int8Type>(array, Cell::from),
        DataType::Int16 => mapped::<types::Int16Type>(array, Cell::from),
        DataType::Int32 => mapped::<types::Int32Type>(array, Cell::from),
        DataType::Int64 => mapped::<types::Int64Type>(array, Cell::from),
        DataType::UInt8 => mapped::<types::UInt8Type>(array, Cell::from),
        DataType::UInt16 => mapped::<types::UInt16Type>(array, Cell::from),
        DataType::UInt32 => mapped::<types::UInt32Type>(array, Cell::from),
        DataType::UInt64 => mapped::<types::UInt64Type>(array, Cell::from),
        DataType::Float16 => mapped::<types::Float16Type>(array, |value| value.to_f64().into()),
        DataType::Float32 => mapped::<types::Float32Type>(array, Cell::from),
        DataType::Float64 => mapped::<types::Float64Type>(array, Cell::from),
        &DataType::Decimal32(_, scale) => {
            mapped::<types::Decimal32Type>(array, move |it| decimal(it.into(), scale))
        }
        &DataType::Decimal64(_, scale) => {
            mapped::<types::Decimal64Type>(array, move |it| decimal(it.into(), scale))
        }
        &DataType::Decimal128(_, scale) => {
            mapped::<types::Decimal128Type>(array, move |it| decimal(it, scale))
        }
        DataType::Utf8 => Box::new(|row| array.as_string::<i32>().value(row).into()),
        DataType::LargeUtf8 => Box::new(|row| array.as_string::<i64>().value(row).into()),
        DataType::Utf8View => Box::new(|row| array.as_string_view().value(row).into()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, word) = (cells_of(dictionary.keys())?, cells_of(dictionary.values())?);
            Box::new(move |row| {
                keys(row)
                    .as_number()
                    .map_or(Cell::Missing, |key| word(key as usize))
            })
        }
        _ => return None,
    };
    Some(Box::new(move |row| {
        if array.is_null(row) {
            Cell::Missing
        } else {
            value(row)
        }
    }))
}
