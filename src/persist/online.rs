use std::marker::PhantomData;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Version, check_scalar, loss_name, scalar_name};
use crate::base::{Real, Result, ensure, fail};
use crate::kernel::vector::all_within;
use crate::scale::{Kind, Online, Rule, State, Task};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Online")]
struct WireOnline<C> {
    logitron_online: Version,
    scalar: String,
    loss: String,
    rule: String,
    rate: f64,
    l1: f64,
    l2: f64,
    classes: C,
    features: usize,
    rows: u64,
    weight: f64,
    loss_sum: f64,
    outputs: Vec<Vec<[f64; 2]>>,
    moments: Vec<[f64; 3]>,
    centred: Vec<usize>,
}

const RULES: [(Kind, &str); 3] = [(Kind::Sgd, "sgd"), (Kind::Adaptive, "adaptive"), (Kind::Ftrl, "ftrl")];

impl<T: Real, L: Serialize, F> Serialize for Online<T, L, F> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let (Rule { kind, rate, l1, l2 }, State { features, rows, weight, outputs, moments, centred }) =
            (self.rule, self.state.clone());
        let rule = RULES.iter().filter(|(known, _)| *known == kind).map(|(_, name)| *name).collect();
        let (scalar, loss, classes) = (scalar_name::<T>().into(), loss_name::<F>().into(), &self.classes);
        WireOnline {
            logitron_online: Version,
            scalar,
            loss,
            rule,
            rate,
            l1,
            l2,
            classes,
            features,
            rows,
            weight,
            loss_sum: self.loss,
            outputs,
            moments,
            centred,
        }
        .serialize(out)
    }
}

impl<'de, T: Real, L: Ord + Deserialize<'de>, F> Deserialize<'de> for Online<T, L, F> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let open = |wire: WireOnline<Vec<L>>| {
            let WireOnline {
                scalar,
                loss,
                rule,
                rate,
                l1,
                l2,
                classes,
                features,
                rows,
                weight,
                loss_sum,
                outputs,
                moments,
                centred,
                ..
            } = wire;
            check_scalar::<T>(&scalar)?;
            let task = match loss.as_str() {
                _ if loss != loss_name::<F>() => {
                    return Err(fail!(
                        Format,
                        "it learns with the loss {loss:?}, not {:?}: load it with that marker",
                        loss_name::<F>()
                    ));
                }
                "cross-entropy" => Task::Logistic,
                "softmax" => Task::Softmax,
                _ => Task::Perceptron,
            };
            let (kind, _) = *RULES
                .iter()
                .find(|(_, name)| *name == rule)
                .ok_or_else(|| fail!(Format, "{rule:?} is no known rule"))?;
            let rule = Rule { kind, rate, l1, l2 };
            rule.validate()?;
            let (count, distinct) = (classes.len(), classes.iter().collect::<std::collections::BTreeSet<_>>().len());
            let shaped = distinct == count
                && (rows == 0) == (count == 0)
                && if task == Task::Softmax {
                    outputs.len() == count
                } else {
                    count <= 2 && outputs.len() == count.min(1)
                }
                && outputs.iter().all(|columns| columns.len().checked_sub(1) == Some(features))
                && moments.len() == if kind == Kind::Adaptive && rows > 0 { features } else { 0 }
                && centred.is_sorted_by(|a, b| a < b)
                && centred.last().is_none_or(|&last| last < moments.len());
            ensure!(shaped, Format, "its classes, coefficients and statistics do not agree");
            let in_range = rows < 1 << 62
                && all_within(&[weight, loss_sum], 1e290)
                && (weight > 0.0) == (rows > 0)
                && outputs.iter().flatten().all(|&[z, squares]| z.abs() <= 1e200 && (0.0..=1e290).contains(&squares))
                && moments.iter().all(|&[count, mean, squares]| {
                    mean.abs() <= 1e51 && (0.0..1e290).contains(&squares) && count >= f64::from(squares > 0.0)
                });
            ensure!(in_range, Format, "one of its numbers is out of range");
            Ok(Self {
                task,
                rule,
                classes,
                state: State { features, rows, weight, outputs, moments, centred },
                loss: loss_sum,
                types: PhantomData,
            })
        };
        open(WireOnline::deserialize(input)?).map_err(D::Error::custom)
    }
}
