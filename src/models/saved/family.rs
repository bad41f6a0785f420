//! The saved forms of ordinal scores and of multilabel models.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tags::{Version, link_of, loss_name, named_by};
use crate::kernel::Real;
use crate::losses::CrossEntropy;
use crate::models::{Cumulative, Cuts, Linear, Model, MultilabelModel, Scorer};
use crate::outcomes::ensure;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Cumulative")]
struct WireCumulative<S> {
    logitron_cumulative: Version,
    /// That of the binary model with the same link.
    loss: String,
    order: Vec<usize>,
    thresholds: Vec<f64>,
    linear: S,
}

impl<T: Real> Serialize for Cumulative<T> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Cuts {
            link,
            thresholds,
            order,
        } = self.cuts.clone();
        let loss = named_by(link, loss_name::<CrossEntropy>()).to_owned();
        WireCumulative {
            logitron_cumulative: Version(1),
            loss,
            order,
            thresholds,
            linear: &self.linear,
        }
        .serialize(out)
    }
}

impl<'de, T: Real> Deserialize<'de> for Cumulative<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let open = |WireCumulative {
                        loss,
                        order,
                        thresholds,
                        linear,
                        ..
                    }: WireCumulative<Linear<T>>| {
            let link = link_of(&loss);
            ensure!(
                named_by(link, loss_name::<CrossEntropy>()) == loss,
                Format,
                "the loss {loss:?} has no link"
            );
            Self::new(
                linear,
                Cuts {
                    link,
                    thresholds,
                    order,
                },
            )
        };
        open(WireCumulative::deserialize(input)?).map_err(D::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Multilabel")]
struct WireMultilabel<L, M> {
    logitron_multilabel: Version,
    labels: L,
    thresholds: Vec<f64>,
    members: M,
}

impl<L: Serialize, S: Serialize> Serialize for MultilabelModel<L, S> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Self {
            labels,
            members,
            thresholds,
        } = self;
        WireMultilabel {
            logitron_multilabel: Version(1),
            labels,
            thresholds: thresholds.clone(),
            members,
        }
        .serialize(out)
    }
}

impl<'de, L: Ord + Clone + Deserialize<'de>, S: Scorer + Deserialize<'de>> Deserialize<'de>
    for MultilabelModel<L, S>
{
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let open = |WireMultilabel {
                        labels,
                        thresholds,
                        members,
                        ..
                    }: WireMultilabel<Vec<L>, Vec<Model<bool, S>>>| {
            ensure!(
                !labels.is_empty() && labels.is_sorted_by(|a, b| a < b),
                Format,
                "its labels are not one or more, distinct and sorted, in the type that they are loaded as"
            );
            let is_alike = |member: &Model<bool, S>| member.features == members[0].features;
            ensure!(
                members.len() == labels.len() && members.iter().all(is_alike),
                Format,
                "it does not have a model of the same features for each label"
            );
            Self {
                labels,
                members,
                thresholds: Vec::new(),
            }
            .with_thresholds(thresholds)
        };
        open(WireMultilabel::deserialize(input)?).map_err(D::Error::custom)
    }
}
