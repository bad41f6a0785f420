//! The fields of anything that serde can serialise as a record, without a copy of it.

use std::fmt;

use serde::ser::{self, Impossible, Serialize};

use super::Cell;
use crate::outcomes::{Error, Result, fail};

/// Gets a field's name and its cell, or why its value is none.
type Visit<'a> = &'a mut dyn FnMut(&str, Result<Cell<'_>>) -> Result<()>;

/// Visits each field of a struct, a map, or a list of pairs.
pub(crate) fn read_record(record: &(impl Serialize + ?Sized), visit: Visit<'_>) -> Result<()> {
    record
        .serialize(&mut Reader {
            visit,
            name: String::new(),
            list: Vec::new(),
            expected: Part::Record,
        })
        .map_err(|stop| match stop {
            Stop::Misplaced => fail!(
                Shape,
                "this is no record: give a struct, a map, or pairs of a name and a value"
            ),
            Stop::Failed(error) => error,
        })
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Record,
    Pair,
    Name,
    Value,
    /// One of a list's numbers.
    Item,
}

struct Reader<'a> {
    visit: Visit<'a>,
    /// Of the field whose value is next.
    name: String,
    expected: Part,
    /// The numbers of the list that is being read.
    list: Vec<f64>,
}

/// The struct, and its one field, in which serde_json's `arbitrary_precision` wraps a number's digits.
const JSON_NUMBER: &str = "$serde_json::private::Number";

#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("not the part that was expected")]
    Misplaced,
    #[error(transparent)]
    Failed(Error),
}

impl ser::Error for Stop {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Failed(fail!(
            Other,
            "the record could not be serialised: {message}"
        ))
    }
}

type Step<T = ()> = Result<T, Stop>;

impl<'a> Reader<'a> {
    fn scalar(&mut self, cell: Cell<'_>) -> Step {
        match (self.expected, cell) {
            (Part::Value, cell) => (self.visit)(&self.name, Ok(cell)).map_err(Stop::Failed),
            (Part::Name, Cell::Text(name)) => self.set_name(&name),
            (Part::Name, Cell::Missing) => self.set_name(""),
            (Part::Name, number) => self.set_name(&number.to_string()),
            (Part::Item, Cell::Number(number)) => {
                self.list.push(number);
                Ok(())
            }
            (Part::Item, Cell::Missing) => {
                self.list.push(f64::NAN);
                Ok(())
            }
            _ => Err(Stop::Misplaced),
        }
    }

    /// A number's digits, as a typed number would have come.
    fn digits(&mut self, digits: &(impl Serialize + ?Sized)) -> Step {
        let Ok(serde_json::Value::String(digits)) = serde_json::to_value(digits) else {
            return Err(Stop::Misplaced);
        };
        let whole = digits.parse::<i128>().map(Cell::from);
        let number = whole.or_else(|_| digits.parse::<f64>().map(Cell::from));
        self.scalar(number.map_err(|_| Stop::Misplaced)?)
    }

    fn set_name(&mut self, name: &str) -> Step {
        self.name.clear();
        self.name.push_str(name);
        Ok(())
    }

    fn read(&mut self, part: Part, item: &(impl Serialize + ?Sized)) -> Step {
        self.expected = part;
        match item.serialize(&mut *self) {
            Err(Stop::Misplaced) if part == Part::Value => {
                let name = &self.name;
                let error = fail!(
                    Shape,
                    "the field `{name}` holds a record, or a list of other things than numbers: give one value, or leave it out"
                );
                (self.visit)(name, Err(error)).map_err(Stop::Failed)
            }
            other => other,
        }
    }

    fn fields(&mut self) -> Step<&mut Self> {
        if self.expected == Part::Record {
            Ok(self)
        } else {
            Err(Stop::Misplaced)
        }
    }

    fn items(&mut self) -> Step<Items<'_, 'a>> {
        let within = self.expected;
        if matches!(within, Part::Record | Part::Pair | Part::Value) {
            self.list.clear();
            Ok(Items {
                reader: self,
                within,
                count: 0,
            })
        } else {
            Err(Stop::Misplaced)
        }
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(self, value: $type) -> Step {
            self.scalar(value.into())
        }
    )+};
}

impl<'r, 'a> ser::Serializer for &'r mut Reader<'a> {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Items<'r, 'a>;
    type SerializeTuple = Items<'r, 'a>;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleStruct = Impossible<(), Stop>;
    type SerializeTupleVariant = Impossible<(), Stop>;
    type SerializeStructVariant = Impossible<(), Stop>;

    scalars!(serialize_bool: bool, serialize_char: char, serialize_str: &str, serialize_f32: f32, serialize_f64: f64);
    scalars!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    scalars!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);

    fn serialize_none(self) -> Step {
        self.scalar(Cell::Missing)
    }

    fn serialize_unit(self) -> Step {
        self.scalar(Cell::Missing)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Step {
        self.scalar(Cell::Missing)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Step {
        self.scalar(variant.into())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Step {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Step<Items<'r, 'a>> {
        self.items()
    }

    fn serialize_tuple(self, _: usize) -> Step<Items<'r, 'a>> {
        self.items()
    }

    fn serialize_map(self, _: Option<usize>) -> Step<Self> {
        self.fields()
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Step<Self> {
        if name == JSON_NUMBER {
            Ok(self)
        } else {
            self.fields()
        }
    }

    fn serialize_bytes(self, _: &[u8]) -> Step {
        Err(Stop::Misplaced)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Step {
        Err(Stop::Misplaced)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Step<Impossible<(), Stop>> {
        Err(Stop::Misplaced)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Step<Impossible<(), Stop>> {
        Err(Stop::Misplaced)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Step<Impossible<(), Stop>> {
        Err(Stop::Misplaced)
    }
}

impl ser::SerializeStruct for &mut Reader<'_> {
    type Ok = ();
    type Error = Stop;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Step {
        if name == JSON_NUMBER {
            return self.digits(value);
        }
        self.set_name(name)?;
        self.read(Part::Value, value)
    }

    fn skip_field(&mut self, name: &'static str) -> Step {
        self.serialize_field(name, &())
    }

    fn end(self) -> Step {
        Ok(())
    }
}

impl ser::SerializeMap for &mut Reader<'_> {
    type Ok = ();
    type Error = Stop;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, name: &T) -> Step {
        self.read(Part::Name, name)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        self.read(Part::Value, value)
    }

    fn end(self) -> Step {
        Ok(())
    }
}

/// The pairs of a record, the two halves of a pair, or the numbers of a list.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    within: Part,
    count: usize,
}

impl Items<'_, '_> {
    fn finish(self) -> Step {
        let Reader {
            visit, name, list, ..
        } = self.reader;
        match (self.within, self.count) {
            (Part::Value, _) => visit(name, Ok(list[..].into())).map_err(Stop::Failed),
            (Part::Record, _) | (_, 2) => Ok(()),
            _ => Err(Stop::Misplaced),
        }
    }
}

macro_rules! items {
    ($($list:ident),+) => {$(
        impl ser::$list for Items<'_, '_> {
            type Ok = ();
            type Error = Stop;

            fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Step {
                self.count += 1;
                match (self.within, self.count) {
                    (Part::Record, _) => self.reader.read(Part::Pair, item),
                    (Part::Value, _) => self.reader.read(Part::Item, item),
                    (_, 1) => self.reader.read(Part::Name, item),
                    (_, 2) => self.reader.read(Part::Value, item),
                    _ => Err(Stop::Misplaced),
                }
            }

            fn end(self) -> Step {
                self.finish()
            }
        }
    )+};
}
items!(SerializeSeq, SerializeTuple);
