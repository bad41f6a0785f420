use std::collections::BTreeSet;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tags::Version;
use crate::base::{Result, ensure, fail, limits};
use crate::io::{Class, Coding, Feature, Scheme};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Coding")]
struct WireCoding {
    logitron_coding: Version,
    scheme: WireScheme,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Scheme", rename_all = "lowercase")]
enum WireScheme {
    Table { label: String, weight: Option<String>, missing: Option<Vec<String>>, columns: Vec<WireColumn> },
    Libsvm { zero_based: bool, features: usize },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Column")]
struct WireColumn {
    name: String,
    levels: Option<Vec<String>>,
}

impl Serialize for Coding {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let scheme = match self.0.clone() {
            Scheme::Columns { label, weight, missing, features } => {
                let columns =
                    features.into_iter().map(|Feature { name, levels }| WireColumn { name, levels }).collect();
                WireScheme::Table { label, weight, missing, columns }
            }
            Scheme::Indices { first, width } => WireScheme::Libsvm { zero_based: first == 0, features: width },
        };
        WireCoding { logitron_coding: Version, scheme }.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Coding {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open(WireCoding::deserialize(input)?.scheme).map(Self).map_err(D::Error::custom)
    }
}

fn open(scheme: WireScheme) -> Result<Scheme> {
    match scheme {
        WireScheme::Table { label, weight, missing, columns } => {
            check_distinct(columns.iter().map(|column| &column.name).chain([&label]))?;
            columns.iter().try_for_each(|column| check_distinct(column.levels.iter().flatten()))?;
            let features = columns.into_iter().map(|WireColumn { name, levels }| Feature { name, levels }).collect();
            Ok(Scheme::Columns { label, weight, missing, features })
        }
        WireScheme::Libsvm { zero_based, features } => {
            ensure!(features <= limits::FEATURES, Format, "its {features} features are past the limit");
            Ok(Scheme::Indices { first: u32::from(!zero_based), width: features })
        }
    }
}

fn check_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = BTreeSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(fail!(Format, "the coding lists {name:?} twice")))
}

/// A class is saved as its text.
impl Serialize for Class {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Class {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input).map(|text| text.as_str().into())
    }
}
