//! A pipeline's part of the saved format.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{LabelsModel, PipelineModel};
use crate::inputs::Class;
use crate::models::MultilabelModel;
use crate::models::saved::{AnyModel, AnyScorer, Version};
use crate::outcomes::{Result, ensure};
use crate::tables::formula::FittedFormula;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Pipeline")]
struct WirePipeline<F, M, B> {
    logitron_pipeline: Version,
    formula: F,
    model: M,
    baselines: B,
}

impl Serialize for PipelineModel {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Self {
            formula,
            model,
            baselines,
            ..
        } = self;
        WirePipeline {
            logitron_pipeline: Version(1),
            formula,
            model,
            baselines,
        }
        .serialize(out)
    }
}

/// It loads only from a format that names its fields.
impl<'de> Deserialize<'de> for PipelineModel {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open(WirePipeline::deserialize(input)?).map_err(D::Error::custom)
    }
}

fn open(
    WirePipeline {
        formula,
        model,
        baselines,
        ..
    }: WirePipeline<FittedFormula, AnyModel<Class>, Vec<f64>>,
) -> Result<PipelineModel> {
    PipelineModel::check(&formula, &model)?;
    let needed = formula.encoder.plan.terms.len() * model.intercepts().len();
    ensure!(
        baselines.len() == needed,
        Format,
        "it does not have a baseline for each term and score"
    );
    Ok(PipelineModel::of(formula, model, baselines))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "LabelsPipeline")]
struct WireLabels<F, M> {
    logitron_labels_pipeline: Version,
    formula: F,
    model: M,
}

impl Serialize for LabelsModel {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let wire = WireLabels {
            logitron_labels_pipeline: Version(1),
            formula: &self.formula,
            model: &self.model,
        };
        wire.serialize(out)
    }
}

/// It loads only from a format that names its fields.
impl<'de> Deserialize<'de> for LabelsModel {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open_labels(WireLabels::deserialize(input)?).map_err(D::Error::custom)
    }
}

fn open_labels(
    wire: WireLabels<FittedFormula, MultilabelModel<Class, AnyScorer>>,
) -> Result<LabelsModel> {
    for member in wire.model.members() {
        PipelineModel::check(&wire.formula, member)?;
        let is_plain = member.scorer.cuts().is_none() && member.scorer.decoder().is_none();
        ensure!(
            is_plain && member.intercepts().len() <= 2 && !wire.formula.encoder.has_offsets(),
            Format,
            "it does not have a binary linear model without an offset for each label"
        );
    }
    Ok(LabelsModel::of(wire.formula, wire.model))
}
