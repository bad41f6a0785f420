use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Coding, Feature, Scheme, Style};
use crate::inputs::Class;
use crate::models::saved::Version;
use crate::outcomes::{Result, ensure, fail, limits};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Coding")]
struct WireCoding {
    logitron_coding: Version<2>,
    scheme: WireScheme,
}

/// A new version adds a variant, because a format that does not name its fields could not tell that one is absent.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Scheme", rename_all = "lowercase")]
enum WireScheme {
    Table {
        label: String,
        weight: Option<String>,
        missing: Option<Vec<String>>,
        columns: Vec<WireColumn>,
    },
    Libsvm {
        zero_based: bool,
        features: usize,
    },
    Delimited {
        label: String,
        weight: Option<String>,
        missing: Option<Vec<String>>,
        columns: Vec<WireColumn>,
        style: WireStyle,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Style")]
struct WireStyle {
    delimiter: char,
    decimal_comma: Option<bool>,
    thousands: Option<char>,
    units: BTreeMap<String, String>,
    classes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Column")]
struct WireColumn {
    name: String,
    levels: Option<Vec<String>>,
}

impl Serialize for Coding {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let scheme = match self.scheme.clone() {
            Scheme::Columns {
                label,
                weight,
                missing,
                features,
            } => {
                let columns = features
                    .into_iter()
                    .map(|Feature { name, levels }| WireColumn { name, levels })
                    .collect();
                match self.style.clone() {
                    None => WireScheme::Table {
                        label,
                        weight,
                        missing,
                        columns,
                    },
                    Some(Style {
                        delimiter,
                        decimal_comma,
                        thousands,
                        units,
                        classes,
                    }) => {
                        let style = WireStyle {
                            delimiter: delimiter.into(),
                            decimal_comma,
                            thousands,
                            units,
                            classes,
                        };
                        WireScheme::Delimited {
                            label,
                            weight,
                            missing,
                            columns,
                            style,
                        }
                    }
                }
            }
            Scheme::Indices { first, width } => WireScheme::Libsvm {
                zero_based: first == 0,
                features: width,
            },
        };
        WireCoding {
            logitron_coding: Version(if self.style.is_some() { 2 } else { 1 }),
            scheme,
        }
        .serialize(out)
    }
}

impl<'de> Deserialize<'de> for Coding {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open(WireCoding::deserialize(input)?.scheme).map_err(D::Error::custom)
    }
}

fn open(scheme: WireScheme) -> Result<Coding> {
    match scheme {
        WireScheme::Table {
            label,
            weight,
            missing,
            columns,
        } => {
            check_distinct(columns.iter().map(|column| &column.name).chain([&label]))?;
            columns
                .iter()
                .try_for_each(|column| check_distinct(column.levels.iter().flatten()))?;
            let features = columns
                .into_iter()
                .map(|WireColumn { name, levels }| Feature { name, levels })
                .collect();
            Ok(Coding {
                scheme: Scheme::Columns {
                    label,
                    weight,
                    missing,
                    features,
                },
                style: None,
            })
        }
        WireScheme::Delimited {
            label,
            weight,
            missing,
            columns,
            style,
        } => {
            let WireStyle {
                delimiter,
                decimal_comma,
                thousands,
                units,
                classes,
            } = style;
            let are_usable = delimiter.is_ascii()
                && !"\r\n".contains(delimiter)
                && thousands.is_none_or(|mark| ",.' ".contains(mark));
            ensure!(
                are_usable,
                Format,
                "its delimiter or its mark for thousands is not one that a table can have"
            );
            let style = Style {
                delimiter: delimiter as u8,
                decimal_comma,
                thousands,
                units,
                classes,
            };
            Ok(Coding {
                style: Some(style),
                ..open(WireScheme::Table {
                    label,
                    weight,
                    missing,
                    columns,
                })?
            })
        }
        WireScheme::Libsvm {
            zero_based,
            features,
        } => {
            ensure!(
                features <= limits::FEATURES,
                Format,
                "its {features} features are past the limit"
            );
            Ok(Coding {
                scheme: Scheme::Indices {
                    first: u32::from(!zero_based),
                    width: features,
                },
                style: None,
            })
        }
    }
}

fn check_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = BTreeSet::new();
    names
        .find(|name| !seen.insert(*name))
        .map_or(Ok(()), |name| {
            Err(fail!(Format, "the coding lists {name:?} twice"))
        })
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
