//! An online pipeline's part of the saved format.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::learning::{Learnt, OnlinePipeline, Stage};
use super::scoring::Serving;
use crate::inputs::Class;
use crate::models::saved::Version;
use crate::outcomes::{Result, ensure};
use crate::scale::Online;
use crate::tables::formula::FittedFormula;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "OnlinePipeline")]
struct WireOnlinePipeline<O> {
    logitron_online_pipeline: Version,
    formula: FittedFormula,
    learner: O,
    features: Vec<u32>,
    sums: Vec<f64>,
    weight: f64,
}

impl<F> Serialize for OnlinePipeline<F> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Stage::Learning(learnt) = &self.stage else {
            return Err(ser::Error::custom(
                "it has learnt nothing yet: save it after its first rows",
            ));
        };
        let wire = WireOnlinePipeline {
            logitron_online_pipeline: Version(1),
            formula: learnt.formula.clone(),
            learner: &self.learner,
            features: learnt.features.clone(),
            sums: learnt.sums.clone(),
            weight: learnt.weight,
        };
        wire.serialize(out)
    }
}

/// It loads only from a format that names its fields.
impl<'de, F> Deserialize<'de> for OnlinePipeline<F>
where
    Online<f64, Class, F>: Deserialize<'de>,
{
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        open(WireOnlinePipeline::deserialize(input)?).map_err(de::Error::custom)
    }
}

fn open<F>(wire: WireOnlinePipeline<Online<f64, Class, F>>) -> Result<OnlinePipeline<F>> {
    let learner = wire.learner;
    let mut learnt = Learnt::new(wire.formula, wire.features, wire.sums, wire.weight);
    let Learnt {
        formula,
        features,
        sums,
        weight,
        columns,
        ..
    } = &learnt;
    ensure!(
        [features.len(), sums.len(), columns.len()] == [learner.features(); 3]
            && features
                .iter()
                .all(|&feature| (feature as usize) < formula.feature_count())
            && sums.iter().all(|sum| (sum / weight).is_finite())
            && *weight > 0.0
            && learner.rows() > 0
            && formula.is_for_stream(),
        Format,
        "its formula, its features and its learner do not agree"
    );
    learnt.serving = Serving::of(&learner, formula).ok();
    Ok(OnlinePipeline {
        learner,
        stage: Stage::Learning(Box::new(learnt)),
    })
}
