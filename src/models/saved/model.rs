use std::collections::BTreeSet;

use nalgebra::DMatrix;
use serde::de::{Error as _, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fields::{Since, Versioned, next};
use super::report::WireReport;
use super::tags::{Version, check_scalar, link_of, loss_name, named_by, scalar_name};
use crate::inputs::Names;
use crate::kernel::{Real, check_memory};
use crate::losses::LinkFunction;
use crate::models::{Decoder, Ensemble, Linear, Model, Scorer, event_of_given};
use crate::outcomes::{Result, ensure, fail, limits};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Model")]
struct WireModel<C, S> {
    logitron_model: Version<3>,
    classes: C,
    features: usize,
    feature_names: Option<Vec<String>>,
    scorer: S,
    /// From version 2.
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    tie_order: Since<Option<Vec<usize>>>,
    /// From version 3, as are the rest.
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    event: Since<Option<usize>>,
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    needs_offsets: Since<bool>,
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    conditional: Since<bool>,
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    threshold: Since<Option<f64>>,
}

impl<'de, C: Deserialize<'de>, S: Deserialize<'de>> Versioned<'de> for WireModel<C, S> {
    const NAME: &'static str = "Model";
    const FIELDS: &'static [&'static str] = &[
        "logitron_model",
        "classes",
        "features",
        "feature_names",
        "scorer",
        "tie_order",
        "event",
        "needs_offsets",
        "conditional",
        "threshold",
    ];

    fn from_items<A: SeqAccess<'de>>(items: &mut A) -> Result<Self, A::Error> {
        let logitron_model: Version<3> = next(items)?;
        Ok(Self {
            logitron_model,
            classes: next(items)?,
            features: next(items)?,
            feature_names: next(items)?,
            scorer: next(items)?,
            tie_order: Since::read(logitron_model.0 >= 2, items)?,
            event: Since::read(logitron_model.0 >= 3, items)?,
            needs_offsets: Since::read(logitron_model.0 >= 3, items)?,
            conditional: Since::read(logitron_model.0 >= 3, items)?,
            threshold: Since::read(logitron_model.0 >= 3, items)?,
        })
    }
}

impl<'de> Versioned<'de> for WireLinear {
    const NAME: &'static str = "Linear";
    const FIELDS: &'static [&'static str] = &[
        "logitron_linear",
        "scalar",
        "loss",
        "coefficients",
        "intercepts",
        "report",
        "sparse",
        "class_factors",
    ];

    fn from_items<A: SeqAccess<'de>>(items: &mut A) -> Result<Self, A::Error> {
        let logitron_linear: Version<3> = next(items)?;
        Ok(Self {
            logitron_linear,
            scalar: next(items)?,
            loss: next(items)?,
            coefficients: next(items)?,
            intercepts: next(items)?,
            report: next(items)?,
            sparse: Since::read(logitron_linear.0 >= 2, items)?,
            class_factors: Since::read(logitron_linear.0 >= 3, items)?,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Linear")]
struct WireLinear {
    logitron_linear: Version<3>,
    scalar: String,
    loss: String,
    /// One list for each score.
    coefficients: Vec<Vec<f64>>,
    intercepts: Vec<f64>,
    report: Option<WireReport>,
    /// From version 2. With it, the lists of coefficients leave out the zeros.
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    sparse: Since<Option<WireSparse>>,
    /// From version 3.
    #[serde(default, skip_serializing_if = "Since::is_absent")]
    class_factors: Since<Option<Vec<f64>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Sparse")]
struct WireSparse {
    features: usize,
    /// The rising columns of each list.
    columns: Vec<Vec<usize>>,
}

/// Fewer coefficients are written out whatever they are, which is easier to read, and which every release can open.
const FEWEST_SPARSE: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Ensemble")]
struct WireEnsemble<M> {
    logitron_ensemble: Version,
    strategy: String,
    classes: usize,
    codes: Option<Vec<Vec<bool>>>,
    members: M,
}

impl<L: Serialize, S: Serialize> Serialize for Model<L, S> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let feature_names = self.feature_names.as_deref().map(<[String]>::to_vec);
        // Where the labels imply the second class, the older versions say all that there is to say.
        let is_plain_event = self
            .event
            .is_none_or(|event| event == 1 && event_of_given(&self.classes, 1) == Some(1));
        let version = if !is_plain_event
            || self.needs_offsets
            || self.is_conditional
            || self.threshold.is_some()
        {
            3
        } else if self.tie_order.is_some() {
            2
        } else {
            1
        };
        WireModel {
            logitron_model: Version(version),
            classes: &self.classes,
            features: self.features,
            feature_names,
            scorer: &self.scorer,
            tie_order: Since::new(version >= 2, self.tie_order.clone()),
            event: Since::new(version >= 3, self.event),
            needs_offsets: Since::new(version >= 3, self.needs_offsets),
            conditional: Since::new(version >= 3, self.is_conditional),
            threshold: Since::new(version >= 3, self.threshold.map(|own| own.probability)),
        }
        .serialize(out)
    }
}

impl<'de, L: Ord + Clone + Deserialize<'de>, S: Scorer + Deserialize<'de>> Deserialize<'de>
    for Model<L, S>
{
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let open = |wire: WireModel<Vec<L>, S>| {
            let WireModel {
                logitron_model: Version(version),
                classes,
                features,
                feature_names,
                scorer,
                ..
            } = wire;
            ensure!(
                classes.len() >= 2 && classes.is_sorted_by(|a, b| a < b),
                Format,
                "its classes are not two or more, distinct and sorted, in the type that they are loaded as"
            );
            ensure!(
                feature_names
                    .as_ref()
                    .is_none_or(|names| names.len() == features),
                Format,
                "it does not have a name for each of its {features} features"
            );
            let tie_order = wire
                .tie_order
                .or_default()
                .filter(|order| !order.iter().copied().eq(0..classes.len()));
            let lists_each_class = |order: &Vec<usize>| {
                order.len() == classes.len()
                    && order
                        .iter()
                        .copied()
                        .collect::<BTreeSet<_>>()
                        .into_iter()
                        .eq(0..order.len())
            };
            ensure!(
                tie_order.as_ref().is_none_or(lists_each_class),
                Format,
                "its `tie_order` does not list each class once"
            );
            let names = Names {
                features: feature_names.map(Into::into),
                event: wire.event.or_default(),
                has_offsets: wire.needs_offsets.or_default(),
                ..Names::default()
            };
            ensure!(
                names.event.is_none_or(|event| event < classes.len()),
                Format,
                "its `event` is none of its classes"
            );
            let is_conditional = wire.conditional.or_default();
            let mut model = Self {
                tie_order,
                is_conditional,
                ..Self::new(classes, scorer, features, &names)
            };
            // This also shows whether the scorer has the model's width and classes.
            let scores = model
                .score_count()
                .map_err(|error| error.within("its parts do not agree"))?;
            if version < 3 {
                ensure!(
                    names.event.is_none(),
                    Format,
                    "it names an `event`, which its version does not have"
                );
                model.event = event_of_given(&model.classes, scores);
            }
            match wire.threshold.or_default() {
                Some(threshold) => model.deciding_at(threshold),
                None => Ok(model),
            }
        };
        open(WireModel::read(input)?).map_err(D::Error::custom)
    }
}

/// A scorer, with the name of the loss to save it under.
pub(super) struct Marked<'a, S>(pub &'a S, pub &'a str);

impl<T: Real, F> Serialize for Linear<T, F> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        Marked(self, loss_name::<F>()).serialize(out)
    }
}

impl<T: Real, F> Serialize for Marked<'_, Linear<T, F>> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let Self(linear, loss) = *self;
        check_memory(linear.coefficients().len(), "saving it")
            .map_err(serde::ser::Error::custom)?;
        let (all, is_used) = (linear.coefficients(), |w: &T| *w != T::zero());
        let is_sparse =
            all.len() >= FEWEST_SPARSE && 2 * all.iter().filter(|w| is_used(w)).count() < all.len();
        let kept =
            |k: usize| (0..all.ncols()).filter(move |&j| !is_sparse || is_used(&all[(k, j)]));
        let version = if linear.report.is_balanced() {
            3
        } else {
            1 + u32::from(is_sparse)
        };
        let sparse = is_sparse.then(|| WireSparse {
            features: all.ncols(),
            columns: (0..all.nrows()).map(|k| kept(k).collect()).collect(),
        });
        let wire = WireLinear {
            logitron_linear: Version(version),
            scalar: scalar_name::<T>().into(),
            loss: named_by(linear.link, loss).into(),
            coefficients: (0..all.nrows())
                .map(|k| kept(k).map(|j| all[(k, j)].to_f64()).collect())
                .collect(),
            sparse: Since::new(version >= 2, sparse),
            class_factors: Since::new(
                version >= 3,
                linear.report.class_factors.as_deref().map(<[f64]>::to_vec),
            ),
            intercepts: linear.intercepts().iter().map(|b| b.to_f64()).collect(),
            report: Some(WireReport::new(&linear.report)),
        };
        wire.serialize(out)
    }
}

impl WireLinear {
    fn matrix<T: Real>(&self) -> Result<DMatrix<T>> {
        let rows = &self.coefficients;
        let Some(WireSparse { features, columns }) = self.sparse.get().and_then(Option::as_ref)
        else {
            let features = rows.first().map_or(0, Vec::len);
            ensure!(
                self.logitron_linear.0 != 2,
                Format,
                "its coefficients are sparse, but lack their columns"
            );
            ensure!(
                rows.iter().all(|row| row.len() == features),
                Format,
                "its rows of coefficients differ in length"
            );
            return Ok(DMatrix::from_fn(rows.len(), features, |k, j| {
                T::of(rows[k][j])
            }));
        };
        let fits = |(row, columns): (&Vec<f64>, &Vec<usize>)| {
            row.len() == columns.len()
                && columns.is_sorted_by(|a, b| a < b)
                && columns.last().is_none_or(|last| last < features)
        };
        let count = rows.len().max(1).saturating_mul(*features);
        ensure!(
            count <= limits::COEFFICIENTS
                && rows.len() == columns.len()
                && rows.iter().zip(columns).all(fits),
            Format,
            "its sparse coefficients do not fit their columns"
        );
        check_memory(count, "the model")?;
        let mut matrix = DMatrix::from_vec(
            rows.len(),
            *features,
            vec![T::zero(); rows.len() * features],
        );
        for (k, (row, columns)) in rows.iter().zip(columns).enumerate() {
            row.iter()
                .zip(columns)
                .for_each(|(&w, &j)| matrix[(k, j)] = T::of(w));
        }
        Ok(matrix)
    }
}

/// With `F = ()`, scores of any loss load, and give no probabilities.
impl<'de, T: Real, F> Deserialize<'de> for Linear<T, F> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let open = |wire: WireLinear| {
            check_scalar::<T>(&wire.scalar)?;
            let wanted = loss_name::<F>();
            // A user's loss is saved by the link that it states.
            let is_stated_link = wanted == "custom" && link_of(&wire.loss) != LinkFunction::Logit;
            // `Inference::model` marks a multinomial fit as cross-entropy, which gives the same probabilities.
            ensure!(
                wanted == "none"
                    || wanted == wire.loss
                    || is_stated_link
                    || (wanted, &*wire.loss) == ("softmax", "cross-entropy"),
                Format,
                "it was fitted with the loss {:?}, not {wanted:?}: load it with that marker, or with none",
                wire.loss
            );
            let coefficients = wire.matrix()?;
            let features = coefficients.ncols();
            let intercepts = wire
                .intercepts
                .iter()
                .map(|&b| T::of(b))
                .collect::<Vec<_>>()
                .into();
            let mut linear = Self::new(coefficients, intercepts)?.with_link(link_of(&wire.loss));
            ensure!(
                linear.intercepts().len() == 1 || linear.logits_are_scores(),
                Format,
                "its link takes one row of coefficients"
            );
            linear.report = wire
                .report
                .map_or(Ok(linear.report), |report| report.open(features))?;
            let factors = wire.class_factors.or_default();
            let is_factor = |factor: &f64| *factor > 0.0 && factor.is_finite();
            ensure!(
                factors.iter().flatten().all(is_factor),
                Format,
                "one of its `class_factors` is not above 0"
            );
            linear.report.class_factors = factors.map(Into::into);
            Ok(linear)
        };
        open(WireLinear::read(input)?).map_err(D::Error::custom)
    }
}

impl<M> WireEnsemble<M> {
    fn new<S: Scorer>(ensemble: &Ensemble<S>, members: M) -> Self {
        let (strategy, codes) = match &ensemble.decoder {
            Decoder::Largest => ("one-vs-all", None),
            Decoder::Votes => ("one-vs-one", None),
            Decoder::Codes(codes) => ("output-codes", Some(codes.clone())),
        };
        Self {
            logitron_ensemble: Version(1),
            strategy: strategy.into(),
            classes: ensemble.classes,
            codes,
            members,
        }
    }
}

impl<S: Scorer + Serialize> Serialize for Ensemble<S> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        WireEnsemble::new(self, self.members()).serialize(out)
    }
}

impl<T: Real> Serialize for Marked<'_, Ensemble<Linear<T>>> {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        let members: Vec<_> = self
            .0
            .members()
            .iter()
            .map(|member| Marked(member, self.1))
            .collect();
        WireEnsemble::new(self.0, members).serialize(out)
    }
}

impl<'de, S: Scorer + Deserialize<'de>> Deserialize<'de> for Ensemble<S> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let open = |WireEnsemble {
                        strategy,
                        classes,
                        codes,
                        members,
                        ..
                    }: WireEnsemble<Vec<S>>| {
            ensure!(
                (2..=limits::CLASSES).contains(&classes),
                Format,
                "an ensemble cannot have {classes} classes"
            );
            let (needed, decoder) = match (strategy.as_str(), codes) {
                ("one-vs-all", None) => (classes, Decoder::Largest),
                ("one-vs-one", None) => (classes * (classes - 1) / 2, Decoder::Votes),
                ("output-codes", Some(codes))
                    if !codes.is_empty() && codes.iter().all(|sides| sides.len() == classes) =>
                {
                    (codes.len(), Decoder::Codes(codes))
                }
                _ => {
                    return Err(fail!(
                        Format,
                        "the strategy {strategy:?} is unknown, or its codes do not fit it"
                    ));
                }
            };
            ensure!(
                members.len() == needed,
                Format,
                "{strategy} on {classes} classes needs {needed} members, but there are {}",
                members.len()
            );
            Self::new(members, decoder, classes)
        };
        open(WireEnsemble::deserialize(input)?).map_err(D::Error::custom)
    }
}
