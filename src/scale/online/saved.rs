use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::{Error as _, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::rule::{RuleKind, RuleState};
use super::scaler::Scaler;
use super::task::Task;
use super::{Online, UpdateRule};
use crate::kernel::{Real, check_memory};
use crate::losses::Loss;
use crate::models::saved::{Since, Version, Versioned, check_scalar, loss_name, next, scalar_name};
use crate::outcomes::{Result, ensure, fail, limits};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Online")]
struct WireOnline<L> {
    logitron_online: Version<2>,
    scalar: String,
    loss: String,
    rule: WireRule,
    /// In order of appearance, like the outputs.
    classes: Vec<L>,
    features: usize,
    feature_names: Option<Vec<String>>,
    rows: u64,
    weight_sum: f64,
    loss_sum: f64,
    outputs: Vec<Vec<[f64; 2]>>,
    scaler: Option<WireScaler>,
    /// From version 2, as are the rest.
    #[serde(default = "Since::default", skip_serializing_if = "Since::is_absent")]
    event: Since<Option<L>>,
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    class_factors: Since<Vec<f64>>,
    /// If the outputs and the moments list only some features: how many were passed over before each.
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    skipped: Since<Option<Vec<usize>>>,
}

impl<'de, L: Deserialize<'de>> Versioned<'de> for WireOnline<L> {
    const NAME: &'static str = "Online";
    const FIELDS: &'static [&'static str] = &[
        "logitron_online",
        "scalar",
        "loss",
        "rule",
        "classes",
        "features",
        "feature_names",
        "rows",
        "weight_sum",
        "loss_sum",
        "outputs",
        "scaler",
        "event",
        "class_factors",
        "skipped",
    ];

    fn from_items<A: SeqAccess<'de>>(items: &mut A) -> Result<Self, A::Error> {
        let logitron_online: Version<2> = next(items)?;
        Ok(Self {
            logitron_online,
            scalar: next(items)?,
            loss: next(items)?,
            rule: next(items)?,
            classes: next(items)?,
            features: next(items)?,
            feature_names: next(items)?,
            rows: next(items)?,
            weight_sum: next(items)?,
            loss_sum: next(items)?,
            outputs: next(items)?,
            scaler: next(items)?,
            event: Since::read(logitron_online.0 >= 2, items)?,
            class_factors: Since::read(logitron_online.0 >= 2, items)?,
            skipped: Since::read(logitron_online.0 >= 2, items)?,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WireRule {
    name: String,
    rate: f64,
    l1: f64,
    l2: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WireScaler {
    moments: Vec<[f64; 2]>,
    means: Vec<(usize, f64)>,
}

const METHODS: [(RuleKind, &str); 3] = [
    (RuleKind::Sgd, "sgd"),
    (RuleKind::Adaptive, "adaptive"),
    (RuleKind::Ftrl, "ftrl"),
];

fn named<V: Copy>(table: &[(V, &str)], name: &str, what: &str) -> Result<V> {
    let entry = table.iter().find(|entry| entry.1 == name);
    entry
        .map(|entry| entry.0)
        .ok_or_else(|| fail!(Format, "{name:?} is no {what} of an online learner"))
}

impl RuleState {
    /// Those of which anything has been learnt.
    fn seen_features(&self) -> Vec<usize> {
        let lists = || {
            self.outputs
                .iter()
                .chain(self.scaler.as_ref().map(|scaler| &scaler.moments))
        };
        let is_seen =
            |&feature: &usize| lists().any(|all| all[feature].map(f64::to_bits) != [0; 2]);
        (0..self.features).filter(is_seen).collect()
    }
}

impl<T: Real, L: Serialize, F> Serialize for Online<T, L, F> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        if size_of::<F>() > 0 {
            let cause = "its loss has fields, which cannot be saved with it: make those constants, or save its `model`";
            return Err(serde::ser::Error::custom(cause));
        }
        let UpdateRule {
            method,
            rate,
            l1,
            l2,
        } = self.rule;
        let state = &self.state;
        let seen = state.seen_features();
        let is_sparse = 2 * seen.len() < state.features;
        let listed = |all: &Vec<[f64; 2]>| match is_sparse {
            true => Vec::from_iter(
                seen.iter()
                    .map(|&feature| all[feature])
                    .chain(all.get(state.features).copied()),
            ),
            false => all.clone(),
        };
        let skipped = seen.iter().scan(0, |next, &feature| {
            Some(feature - std::mem::replace(next, feature + 1))
        });
        let name = METHODS
            .iter()
            .filter(|entry| entry.0 == method)
            .map(|entry| entry.1)
            .collect();
        let by_place: BTreeMap<usize, &L> = self
            .classes
            .iter()
            .map(|(class, &place)| (place, class))
            .collect();
        let event = self.event.as_ref();
        let is_new = event.is_some() || !self.class_factors.is_empty() || is_sparse;
        let wire = WireOnline {
            logitron_online: Version(1 + u32::from(is_new)),
            event: Since::new(is_new, event),
            class_factors: Since::new(is_new, self.class_factors.clone()),
            skipped: Since::new(is_new, is_sparse.then(|| skipped.collect())),
            scalar: scalar_name::<T>().into(),
            loss: loss_name::<F>().into(),
            rule: WireRule { name, rate, l1, l2 },
            classes: by_place.into_values().collect(),
            features: state.features,
            feature_names: self.names.as_deref().map(<[String]>::to_vec),
            rows: state.rows,
            weight_sum: state.weight,
            loss_sum: state.loss,
            outputs: state.outputs.iter().map(listed).collect(),
            scaler: state
                .scaler
                .as_ref()
                .map(|Scaler { moments, means }| WireScaler {
                    moments: listed(moments),
                    means: means.clone(),
                }),
        };
        wire.serialize(out)
    }
}

impl<'de, T: Real, L: Ord + Deserialize<'de>, F: Loss + Default + 'static> Deserialize<'de>
    for Online<T, L, F>
{
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        WireOnline::read(input)?
            .open(Task::of(F::default()))
            .map_err(D::Error::custom)
    }
}

/// The perceptron.
impl<'de, T: Real, L: Ord + Deserialize<'de>> Deserialize<'de> for Online<T, L> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        WireOnline::read(input)?
            .open(Task::Perceptron)
            .map_err(D::Error::custom)
    }
}

impl<L: Ord> WireOnline<L> {
    /// Puts zeros in the place of any features that were passed over.
    fn list_all_features(&mut self) -> Result<()> {
        let Some(skipped) = std::mem::take(&mut self.skipped).or_default() else {
            return Ok(());
        };
        let (features, size) = (
            self.features,
            self.outputs.len().max(1).saturating_mul(self.features),
        );
        let reached = skipped
            .iter()
            .fold(skipped.len(), |sum, &more| sum.saturating_add(more));
        ensure!(
            size <= limits::COEFFICIENTS && reached <= features,
            Format,
            "the features that it lists do not fit its width"
        );
        check_memory(2 * (size + features), "the learner")?;
        for listed in self
            .outputs
            .iter_mut()
            .chain(self.scaler.as_mut().map(|scaler| &mut scaler.moments))
        {
            ensure!(
                listed.len() >= skipped.len(),
                Format,
                "it lacks the numbers of a feature that it lists"
            );
            let mut all = Vec::with_capacity(features + 1);
            for (&skipped, &own) in skipped.iter().zip(&*listed) {
                all.resize(all.len() + skipped, [0.0; 2]);
                all.push(own);
            }
            all.resize(features, [0.0; 2]);
            all.extend(&listed[skipped.len()..]);
            *listed = all;
        }
        Ok(())
    }

    fn open<T: Real, F>(mut self, task: Task) -> Result<Online<T, L, F>> {
        self.list_all_features()?;
        check_scalar::<T>(&self.scalar)?;
        let (saved, asked) = (&self.loss, loss_name::<F>());
        ensure!(
            saved == asked,
            Format,
            "it learns with the loss {saved:?}, not {asked:?}: load it with that marker"
        );
        let WireRule {
            ref name,
            rate,
            l1,
            l2,
        } = self.rule;
        let rule = UpdateRule {
            method: named(&METHODS, name, "rule")?,
            rate,
            l1,
            l2,
        };
        let count = self.classes.len();
        rule.validate()?;
        ensure!(
            self.is_shaped(&task, rule.method),
            Format,
            "its classes, coefficients and statistics do not agree"
        );
        ensure!(
            self.is_in_range(),
            Format,
            "one of its numbers is out of range"
        );

        let classes: BTreeMap<L, usize> = self.classes.into_iter().zip(0..).collect();
        ensure!(classes.len() == count, Format, "it lists a class twice");
        let class_factors = self.class_factors.or_default();
        ensure!(
            [0, count].contains(&class_factors.len())
                && class_factors.iter().all(|factor| factor.is_finite()),
            Format,
            "its `class_factors` are not one number for each class"
        );
        let state = RuleState {
            features: self.features,
            rows: self.rows,
            weight: self.weight_sum,
            loss: self.loss_sum,
            outputs: self.outputs,
            scaler: self
                .scaler
                .map(|WireScaler { moments, means }| Scaler { moments, means }),
        };
        Ok(Online {
            task,
            rule,
            classes,
            names: self.feature_names.map(Arc::from),
            event: self.event.or_default(),
            class_factors,
            state,
            types: PhantomData,
        })
    }

    fn is_shaped(&self, task: &Task, method: RuleKind) -> bool {
        let (classes, features, started) = (self.classes.len(), self.features, self.rows > 0);
        let (most, outputs) = if task.is_multinomial() {
            (limits::CLASSES, classes)
        } else {
            (2, classes.min(1))
        };
        let scaler_fits = |WireScaler { moments, means }: &WireScaler| {
            moments.len() == features
                && means.is_sorted_by(|a, b| a.0 < b.0)
                && means.last().is_none_or(|last| last.0 < features)
        };
        classes <= most
            && started == (classes > 0)
            && self.outputs.len() == outputs
            && self
                .outputs
                .iter()
                .all(|columns| columns.len().checked_sub(1) == Some(features))
            && self
                .feature_names
                .as_ref()
                .is_none_or(|names| started && names.len() == features)
            && self.scaler.is_some() == (started && method == RuleKind::Adaptive)
            && self.scaler.as_ref().is_none_or(scaler_fits)
    }

    /// Whether no row can make a sum overflow.
    fn is_in_range(&self) -> bool {
        let is_sum = |sum: f64| (0.0..=1e290).contains(&sum);
        // Each sum bounds the other: by the largest value, and by Hölder's inequality.
        let agree = |&[squares, cubes]: &[f64; 2]| {
            let most = 2.0
                * (2.0 * self.rows as f64 + self.weight_sum).cbrt()
                * (cubes + 1e-290).cbrt().powi(2);
            is_sum(squares) && is_sum(cubes) && (cubes / 1e51..=most).contains(&squares)
        };
        let scaler_fits = |WireScaler { moments, means }: &WireScaler| {
            moments.iter().all(agree) && means.iter().all(|(_, mean)| mean.abs() <= 1e51)
        };
        self.rows < 1 << 62
            && (is_sum(self.weight_sum) && is_sum(self.loss_sum.abs()))
            && (self.weight_sum > 0.0) == (self.rows > 0)
            && self
                .outputs
                .iter()
                .flatten()
                .all(|&[z, squares]| z.abs() <= 1e150 && is_sum(squares))
            && self.scaler.as_ref().is_none_or(scaler_fits)
    }
}
