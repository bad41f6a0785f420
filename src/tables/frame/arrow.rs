//! Frames from Arrow record batches.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{self, DecimalType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType, Field, TimeUnit};
use jiff::civil::{Time, date};

use jiff::{SignedDuration, Timestamp};

use super::builder::TypedColumn;
use super::{Cell, Frame};
use crate::io::{Declared, Notation};
use crate::outcomes::{Result, ensure, fail, limits};

impl Frame {
    /// The rows of some Arrow record batches, which all have the same columns. A null is a missing value.
    ///
    /// It takes integers, floats, decimals, Booleans, strings, binary strings, dictionaries of those, and lists of numbers. Dates
    /// and times become ISO 8601 text, in their own time zone. A dictionary of strings is a factor, in its order if it has one.
    /// A column of another type is an error only once it is used.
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
        let mut table = ArrowTable::new();
        for (number, batch) in batches.into_iter().enumerate() {
            table
                .append(batch.borrow())
                .map_err(|error| error.within(format_args!("batch {number}")))?;
        }
        table.finish()
    }
}

/// The batches so far.
pub(super) struct ArrowTable {
    /// Those of the first batch. Any others that are added here stand after them.
    pub columns: Vec<TypedColumn>,
    pub rows: usize,
    pub notation: Notation,
    /// For each of the batches' columns, the levels of an ordered dictionary.
    orders: Vec<Vec<String>>,
}

impl ArrowTable {
    pub fn new() -> Self {
        Self {
            columns: Vec::new(),
            rows: 0,
            notation: Frame::new().notation(),
            orders: Vec::new(),
        }
    }

    pub fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        let fields = batch.schema_ref().fields();
        if self.columns.is_empty() {
            self.columns = fields
                .iter()
                .map(|field| TypedColumn::new(field.name().clone(), declared(field)))
                .collect();
            self.orders = vec![Vec::new(); fields.len()];
        }
        let names = self.columns[..self.orders.len()]
            .iter()
            .map(|column| &column.cells.name);
        ensure!(
            names.eq(fields.iter().map(|field| field.name())),
            Shape,
            "it has other columns than the first: give all the same, in the same order"
        );
        self.rows = self.rows.saturating_add(batch.num_rows());
        let cells = self.rows.saturating_mul(self.columns.len());
        ensure!(
            cells <= limits::SCORES,
            TooLarge,
            "the batches are past the limit of {} cells",
            limits::SCORES
        );

        for (j, array) in batch.columns().iter().enumerate() {
            let column = &mut self.columns[j];
            let Some(cell) = cells_of(array) else {
                let name = &column.cells.name;
                let kind = array.data_type();
                column.cells.fault = Some(fail!(
                    Unsupported,
                    "column `{name}` has the type {kind}: cast it to numbers or strings"
                ));
                column.pad(self.rows, &self.notation)?;
                continue;
            };
            for row in 0..array.len() {
                match cell(row) {
                    Value::Cell(cell) => column.push(cell, &self.notation)?,
                    Value::Bytes(text) => column.push_bytes(text, &self.notation)?,
                    Value::OutOfRange => {
                        column.refuse(fail!(
                            InvalidValue,
                            "this date or time is out of range: correct it, or make it null"
                        ));
                        column.push(Cell::Missing, &self.notation)?;
                    }
                }
            }
            if fields[j].dict_is_ordered() == Some(true)
                && !extend_order(&mut self.orders[j], array)
            {
                let name = &column.cells.name;
                column.cells.fault = Some(fail!(
                    Format,
                    "the parts of column `{name}` order its levels differently: give all the same categories"
                ));
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Frame> {
        let names = self.columns.iter().map(|column| column.cells.name.clone());
        let orders = Vec::from_iter(
            names
                .zip(self.orders)
                .filter(|(_, order)| !order.is_empty()),
        );
        let mut frame = Frame::of_typed(self.columns, self.rows)?;
        for (name, order) in orders {
            if let Some(column) = frame.columns.iter_mut().find(|column| column.name == name) {
                Arc::make_mut(column).order = order;
            }
        }
        Ok(frame)
    }
}

fn declared(field: &Field) -> Declared {
    match field.data_type() {
        DataType::Dictionary(_, values)
            if values.is_string() || field.dict_is_ordered() == Some(true) =>
        {
            Declared::Levels(None)
        }
        _ => Declared::Nothing,
    }
}

/// Takes in a dictionary's order, and says whether it agrees with the one so far: whether one of them is a part of the other.
fn extend_order(order: &mut Vec<String>, array: &ArrayRef) -> bool {
    let values = array.as_any_dictionary().values();
    let Some(cell) = cells_of(values) else {
        return true;
    };
    let level = |row: usize| match cell(row) {
        Value::Cell(Cell::Missing) | Value::Bytes(_) | Value::OutOfRange => None,
        Value::Cell(cell) => Some(crate::io::plain(&cell.to_string()).into_owned()),
    };
    let own = Vec::from_iter((0..values.len()).filter_map(level));
    let is_part = |part: &[String], whole: &[String]| {
        let members: HashSet<&String> = part.iter().collect();
        whole
            .iter()
            .filter(|level| members.contains(level))
            .eq(part)
    };
    if is_part(order, &own) {
        *order = own;
        return true;
    }
    is_part(&own, order)
}

enum Value<'a> {
    Cell(Cell<'a>),
    /// Text, if it is UTF-8.
    Bytes(&'a [u8]),
    OutOfRange,
}

type Cells<'a> = Box<dyn Fn(usize) -> Value<'a> + 'a>;

/// The value of each row, unless the type has none.
fn cells_of(array: &dyn Array) -> Option<Cells<'_>> {
    let value: Cells<'_> = match array.data_type() {
        DataType::Null => typed(|_| Cell::Missing),
        DataType::Boolean => typed(|row| array.as_boolean().value(row)),
        DataType::Int8 => primitives::<types::Int8Type>(array),
        DataType::Int16 => primitives::<types::Int16Type>(array),
        DataType::Int32 => primitives::<types::Int32Type>(array),
        DataType::Int64 => primitives::<types::Int64Type>(array),
        DataType::UInt8 => primitives::<types::UInt8Type>(array),
        DataType::UInt16 => primitives::<types::UInt16Type>(array),
        DataType::UInt32 => primitives::<types::UInt32Type>(array),
        DataType::UInt64 => primitives::<types::UInt64Type>(array),
        DataType::Float16 => {
            typed(|row| shortest_half(array.as_primitive::<types::Float16Type>().value(row)))
        }
        DataType::Float32 => primitives::<types::Float32Type>(array),
        DataType::Float64 => primitives::<types::Float64Type>(array),
        DataType::Decimal32(..) => decimals::<types::Decimal32Type>(array),
        DataType::Decimal64(..) => decimals::<types::Decimal64Type>(array),
        DataType::Decimal128(..) => decimals::<types::Decimal128Type>(array),
        DataType::Decimal256(..) => decimals::<types::Decimal256Type>(array),
        DataType::Utf8 => typed(|row| array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => typed(|row| array.as_string::<i64>().value(row)),
        DataType::Utf8View => typed(|row| array.as_string_view().value(row)),
        DataType::Binary => Box::new(|row| Value::Bytes(array.as_binary::<i32>().value(row))),
        DataType::LargeBinary => Box::new(|row| Value::Bytes(array.as_binary::<i64>().value(row))),
        DataType::BinaryView => Box::new(|row| Value::Bytes(array.as_binary_view().value(row))),
        DataType::FixedSizeBinary(_) => {
            Box::new(|row| Value::Bytes(array.as_fixed_size_binary().value(row)))
        }
        DataType::List(item) if item.data_type().is_numeric() => {
            lists(|row| array.as_list::<i32>().value(row))
        }
        DataType::LargeList(item) if item.data_type().is_numeric() => {
            lists(|row| array.as_list::<i64>().value(row))
        }
        DataType::FixedSizeList(item, _) if item.data_type().is_numeric() => {
            lists(|row| array.as_fixed_size_list().value(row))
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = cells_of(dictionary.keys())?;
            let values = cells_of(dictionary.values())?;
            Box::new(move |row| match keys(row) {
                Value::Cell(Cell::Number(key)) => values(key as usize),
                _ => Value::Cell(Cell::Missing),
            })
        }
        _ => dates_and_times(array)?,
    };
    Some(Box::new(move |row| {
        if array.is_null(row) {
            Value::Cell(Cell::Missing)
        } else {
            value(row)
        }
    }))
}

fn typed<'a, V: Into<Cell<'a>>>(value: impl Fn(usize) -> V + 'a) -> Cells<'a> {
    Box::new(move |row| Value::Cell(value(row).into()))
}

fn primitives<'a, T: ArrowPrimitiveType<Native: Into<Cell<'a>>>>(
    array: &'a dyn Array,
) -> Cells<'a> {
    let array = array.as_primitive::<T>();
    typed(|row| array.value(row))
}

/// Through their digits, which round as those in a file do. A whole number is an integer whatever its scale, so that long
/// identifiers stay distinct.
fn decimals<T: DecimalType>(array: &dyn Array) -> Cells<'_> {
    let array = array.as_primitive::<T>();
    typed(|row| {
        let digits = array.value_as_string(row);
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let is_whole = fraction.bytes().all(|digit| digit == b'0');
        match digits.parse::<f64>() {
            Ok(number) if !is_whole || number.abs() < crate::inputs::INEXACT => Cell::from(number),
            _ => Cell::from(whole.to_owned()),
        }
    })
}

type Half = <types::Float16Type as ArrowPrimitiveType>::Native;

/// The shortest decimal that gives this number.
fn shortest_half(number: Half) -> f64 {
    let exact = number.to_f64();
    let mut decimals = (0..5).filter_map(|places| format!("{exact:.places$e}").parse().ok());
    decimals
        .find(|&decimal| Half::from_f64(decimal) == number)
        .unwrap_or(exact)
}

fn lists<'a>(items: impl Fn(usize) -> ArrayRef + 'a) -> Cells<'a> {
    typed(move |row| {
        let items = items(row);
        let cell = cells_of(&items);
        let number = |item: usize| match cell.as_ref().map(|cell| cell(item)) {
            Some(Value::Cell(Cell::Number(number))) => number,
            _ => f64::NAN,
        };
        Vec::from_iter((0..items.len()).map(number))
    })
}

/// As ISO 8601 text.
fn dates_and_times(array: &dyn Array) -> Option<Cells<'_>> {
    const MILLISECONDS_A_DAY: i64 = 86_400_000;
    let data = array.to_data();
    let is_narrow = matches!(array.data_type(), DataType::Date32 | DataType::Time32(_));
    let count = move |row: usize| {
        if is_narrow {
            i64::from(data.buffer::<i32>(0)[row])
        } else {
            data.buffer::<i64>(0)[row]
        }
    };
    let duration = |count: i64, unit: TimeUnit| match unit {
        TimeUnit::Second => SignedDuration::from_secs(count),
        TimeUnit::Millisecond => SignedDuration::from_millis(count),
        TimeUnit::Microsecond => SignedDuration::from_micros(count),
        TimeUnit::Nanosecond => SignedDuration::from_nanos(count),
    };
    let day = move |milliseconds: i64| {
        let since = SignedDuration::from_millis(milliseconds);
        Some(date(1970, 1, 1).checked_add(since).ok()?.to_string())
    };
    let text: Box<dyn Fn(i64) -> Option<String>> = match array.data_type() {
        DataType::Date32 => Box::new(move |days| day(days * MILLISECONDS_A_DAY)),
        DataType::Date64 => Box::new(day),
        &DataType::Time32(unit) | &DataType::Time64(unit) => Box::new(move |count| {
            Some(
                Time::midnight()
                    .checked_add(duration(count, unit))
                    .ok()?
                    .to_string(),
            )
        }),
        &DataType::Timestamp(unit, ref zone) => {
            let zone = match zone {
                Some(name) => Some(
                    jiff::fmt::temporal::DateTimeParser::new()
                        .parse_time_zone(&**name)
                        .ok()?,
                ),
                None => None,
            };
            Box::new(move |count| {
                let since = duration(count, unit);
                let utc = date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok()?;
                let Some(zone) = &zone else {
                    return Some(utc.to_string());
                };
                // Instants end a day before the calendar does, and 9999-12-31 often stands for "never".
                Some(match Timestamp::from_duration(since) {
                    Ok(instant) => instant
                        .display_with_offset(zone.to_offset(instant))
                        .to_string(),
                    Err(_) => format!("{utc}Z"),
                })
            })
        }
        _ => return None,
    };
    Some(Box::new(move |row| {
        text(count(row)).map_or(Value::OutOfRange, |text| Value::Cell(text.into()))
    }))
}
