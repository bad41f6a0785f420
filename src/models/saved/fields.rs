//! Reading a part to which a later version has added fields.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Where a format does not name its fields, the version says how many there are.
pub(crate) trait Versioned<'de>: Deserialize<'de> {
    const NAME: &'static str;
    /// Those of the newest version.
    const FIELDS: &'static [&'static str];

    fn from_items<A: SeqAccess<'de>>(items: &mut A) -> Result<Self, A::Error>;

    fn read<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_struct(Self::NAME, Self::FIELDS, Fields(PhantomData))
    }
}

pub(crate) fn next<'de, V: Deserialize<'de>, A: SeqAccess<'de>>(
    items: &mut A,
) -> Result<V, A::Error> {
    items
        .next_element()?
        .ok_or_else(|| A::Error::custom("the model lacks a field"))
}

/// A field that only later versions have. Those always write it, since a format without names cannot skip one.
pub(crate) struct Since<V>(Option<V>);

impl<V> Since<V> {
    pub fn new(is_in_version: bool, value: V) -> Self {
        Self(is_in_version.then_some(value))
    }

    pub fn read<'de, A: SeqAccess<'de>>(
        is_in_version: bool,
        items: &mut A,
    ) -> Result<Self, A::Error>
    where
        V: Deserialize<'de>,
    {
        is_in_version.then(|| next(items)).transpose().map(Self)
    }

    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self) -> Option<&V> {
        self.0.as_ref()
    }

    pub fn or_default(self) -> V
    where
        V: Default,
    {
        self.0.unwrap_or_default()
    }
}

impl<V> Default for Since<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Serialize> Serialize for Since<V> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        match &self.0 {
            Some(value) => value.serialize(out),
            None => out.serialize_none(),
        }
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Since<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        V::deserialize(input).map(|value| Self(Some(value)))
    }
}

struct Fields<W>(PhantomData<W>);

impl<'de, W: Versioned<'de>> Visitor<'de> for Fields<W> {
    type Value = W;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a `{}`", W::NAME)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<W, A::Error> {
        W::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<W, A::Error> {
        W::from_items(&mut items)
    }
}
