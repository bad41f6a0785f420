//! Reading a part to which a later version has added fields.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Where a format does not name its fields, the version says how many there are.
pub(super) trait Versioned<'de>: Deserialize<'de> {
    const NAME: &'static str;
    /// Those of the newest version.
    const FIELDS: &'static [&'static str];

    fn from_items<A: SeqAccess<'de>>(items: &mut A) -> Result<Self, A::Error>;

    fn read<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_struct(Self::NAME, Self::FIELDS, Fields(PhantomData))
    }
}

pub(super) fn next<'de, V: Deserialize<'de>, A: SeqAccess<'de>>(items: &mut A) -> Result<V, A::Error> {
    items.next_element()?.ok_or_else(|| A::Error::custom("the model lacks a field"))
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
