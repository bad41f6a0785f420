use std::collections::BTreeSet;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Version;
use crate::base::limits;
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
    Table { label: String, weight: Option<String>, columns: Vec<(String, Option<Vec<String>>)> },
    Libsvm { zero_based: bool, features: usize },
}

impl Serialize for Coding {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let scheme = match self.0.clone() {
            Scheme::Columns { label, weight, features } => WireScheme::Table {
                label,
                weight,
                columns: features.into_iter().map(|Feature { name, levels }| (name, levels)).collect(),
            },
            Scheme::Indices { first, width } => WireScheme::Libsvm { zero_based: first == 0, features: width },
        };
        WireCoding { logitron_coding: Version, scheme }.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Coding {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let distinct = |levels: &Vec<String>| levels.iter().collect::<BTreeSet<_>>().len() == levels.len();
        match WireCoding::deserialize(input)?.scheme {
            WireScheme::Table { label, weight, columns }
                if columns.iter().flat_map(|(_, levels)| levels).all(distinct) =>
            {
                Ok(Self(Scheme::Columns {
                    label,
                    weight,
                    features: columns.into_iter().map(|(name, levels)| Feature { name, levels }).collect(),
                }))
            }
            WireScheme::Libsvm { zero_based, features } if features <= limits::FEATURES => {
                Ok(Self(Scheme::Indices { first: u32::from(!zero_based), width: features }))
            }
            _ => Err(D::Error::custom("the coding repeats a level, or has too many features")),
        }
    }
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
