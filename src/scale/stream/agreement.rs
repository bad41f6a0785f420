//! One survey of all workers' shards.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::Arc;

use super::Shards;
use super::message::Message;
use super::survey::{ShardColumns, Survey};
use super::workers::{Workers, digest};
use crate::inputs::{ColumnKinds, RowWeights, Weights};
use crate::learners::Settings;
use crate::outcomes::{Result, ensure};

/// Each travels as its place here.
const WEIGHTS: [Option<Weights>; 3] = [None, Some(Weights::Counts), Some(Weights::Sampling)];

/// It also makes sure that they will take the same steps, for which all have to make the same `request`.
pub(super) fn survey_across<S: Shards<Label: Display + FromStr> + ?Sized>(
    shards: &S,
    settings: &Settings,
    request: &dyn Debug,
    workers: &Workers<'_>,
) -> Result<Survey<S::Label>> {
    // Vector lanes set the order of rounding, so other instructions would take other steps.
    let program = (
        env!("CARGO_PKG_VERSION"),
        crate::kernel::instructions(),
        size_of::<S::Scalar>(),
    );
    let learner = (
        settings.fingerprint(),
        format!("{request:?}"),
        settings.values.firth && settings.checkpoint.is_some(),
    );
    let (identity, own) = (
        [digest(program), digest(learner)],
        Survey::new(shards, settings),
    );
    let messages = workers.gather(
        own.as_ref()
            .map_err(Clone::clone)
            .and_then(|own| write(own, identity)),
    )?;

    let (own, mut all, mut others) = (own?, Survey::empty(), Vec::new());
    for (worker, mut message) in messages.into_iter().enumerate() {
        let theirs = message.read::<f64>()?;
        ensure!(
            theirs.first() == identity.first(),
            InvalidSetting,
            "worker {worker} has another version, scalar type or vector instructions: run one build on all, and on mixed processors set the same `LOGITRON_SIMD`"
        );
        ensure!(
            theirs == identity,
            InvalidSetting,
            "worker {worker} has other settings: give all the same learner, and the same `start` if any"
        );
        let survey = read(message)?;
        others.push((survey.rows, survey.centre.clone()));
        all = all
            .merge(survey)
            .map_err(|error| error.within(format_args!("worker {worker}")))?;
    }
    let Some(columns) = &mut all.columns else {
        return Ok(all);
    };

    // The worker with the most rows speaks for all on the centre, and on the names if some have no rows to know them by.
    let speaker = (0..others.len())
        .max_by_key(|&worker| others[worker].0)
        .unwrap_or(0);
    all.centre = others[speaker].1.take();
    all.centre
        .iter_mut()
        .for_each(|centre| Arc::make_mut(centre).resize(columns.width, 0.0));
    columns.names = own.columns.and_then(|own| own.names);
    if others.iter().any(|(rows, _)| *rows == 0) {
        let own = columns
            .names
            .take()
            .filter(|_| workers.group.worker() == speaker)
            .unwrap_or_default();
        let names = workers.gather(Ok(Message::default().with(own.iter())))?[speaker].read()?;
        columns.names = (!names.is_empty()).then(|| names.into());
    }
    Ok(Survey {
        sizes: own.sizes,
        ..all
    })
}

/// All of a survey that other workers need. The features' names may be long, so a digest stands for them.
fn write<L: Ord + Display + FromStr>(survey: &Survey<L>, identity: [f64; 2]) -> Result<Message> {
    for class in survey
        .classes
        .keys()
        .chain(survey.listed.keys())
        .chain(&survey.event)
    {
        ensure!(
            class.to_string().parse().ok().as_ref() == Some(class),
            Unsupported,
            "the label \"{class}\" does not parse back to itself, so it cannot be sent: make `Display` and `FromStr` agree"
        );
    }
    let totals = survey.classes.values().map(|(_, total)| total);
    let message = Message::default()
        .with(identity)
        .with(survey.classes.keys())
        .with(totals);
    let factors = survey.listed.values().map(|(_, factor)| factor);
    let message = message
        .with(survey.listed.keys())
        .with(factors)
        .with(&survey.event);
    let RowWeights {
        declared,
        kind,
        total,
        heaviest,
    } = survey.weights;
    let kinds =
        [declared, kind].map(|kind| WEIGHTS.iter().position(|&known| known == kind).unwrap_or(0));
    let message = message.with(kinds).with([total, heaviest]);
    let Some(ShardColumns {
        width,
        sparse,
        offsets,
        names,
        convention,
        kinds,
    }) = &survey.columns
    else {
        return Ok(message.with([0; 0]));
    };
    let counts = [
        survey.rows,
        survey.entries,
        *width,
        usize::from(*sparse),
        *offsets,
    ];
    let centre = survey.centre.iter().flat_map(|centre| centre.iter());
    Ok(message
        .with(counts)
        .with([digest(names)])
        .with(convention)
        .with(kinds.packed())
        .with(centre))
}

fn read<L: Ord + Clone + Send + Display + FromStr>(mut message: Message) -> Result<Survey<L>> {
    let name = |class: &L| format!("{:?}", class.to_string());
    let classes = message.read()?.into_iter().zip(message.read()?);
    let classes = classes
        .map(|(class, total): (L, f64)| (class.clone(), (name(&class), total)))
        .collect();
    let listed = message.read()?.into_iter().zip(message.read()?);
    let listed = listed
        .map(|(class, factor): (L, f64)| (class.clone(), (name(&class), factor)))
        .collect();
    let mut survey = Survey {
        classes,
        listed,
        event: message.read()?.pop(),
        ..Survey::empty()
    };
    if let (&[declared, kind], &[total, heaviest]) =
        (&message.read::<usize>()?[..], &message.read()?[..])
    {
        let [declared, kind] = [declared, kind].map(|place| WEIGHTS.get(place).copied().flatten());
        survey.weights = RowWeights {
            declared,
            kind,
            total,
            heaviest,
        };
    }
    if let Some(&[rows, entries, width, sparse, offsets]) = message.read()?.first_chunk() {
        let (names, convention) = (Some(message.read()?.into()), message.read()?.pop());
        let kinds = ColumnKinds::unpacked(&message.read()?);
        let centre = Some(Arc::new(message.read()?)).filter(|centre| !centre.is_empty());
        (survey.rows, survey.entries, survey.centre) = (rows, entries, centre);
        survey.columns = Some(ShardColumns {
            width,
            sparse: sparse > 0,
            offsets,
            names,
            convention,
            kinds,
        });
    }
    Ok(survey)
}
