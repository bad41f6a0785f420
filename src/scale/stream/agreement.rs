//! One survey of all workers' shards.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Shards;
use super::survey::{ShardColumns, Survey, check_total_weight};
use super::workers::{Workers, digest, out_of_step};
use crate::inputs::{ColumnKind, ColumnKinds, RowWeights};
use crate::learners::Settings;
use crate::outcomes::{Result, ensure};

/// What has to be the same on all workers, for them to take the same steps.
#[derive(Serialize, Deserialize)]
struct Identity {
    program: f64,
    learner: f64,
}

/// All of a [`Survey`] that other workers need. Labels travel as text.
#[derive(Serialize, Deserialize)]
struct SentSurvey {
    totals: Vec<(String, f64)>,
    factors: Vec<(String, f64)>,
    event: Option<String>,
    weights: RowWeights,
    rows: usize,
    entries: usize,
    columns: Option<SentColumns>,
    centre: Option<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
struct SentColumns {
    width: usize,
    sparse: bool,
    offsets: usize,
    /// The features' names may be long, so this stands for them.
    digest_of_names: f64,
    convention: Option<String>,
    kinds: Vec<(Range<usize>, ColumnKind)>,
    by_formula: bool,
    are_derived: bool,
}

/// It also makes sure that they will take the same steps, for which all have to make the same `request`.
pub(super) fn survey_across<S: Shards<Label: Display + FromStr> + ?Sized>(
    shards: &S,
    settings: &Settings,
    request: &dyn Debug,
    workers: &Workers<'_>,
) -> Result<Survey<S::Label>> {
    let own = Survey::new(shards, settings);
    let sent = own.as_ref().map_err(Clone::clone).and_then(SentSurvey::of);
    let identity = Identity::new(size_of::<S::Scalar>(), settings, request);
    let received = exchange(identity, sent, workers)?;
    let own = own?;

    // The worker with the most rows speaks for all on the centre, and on the names if some have no rows to know them by.
    let speaker = (0..received.len())
        .max_by_key(|&worker| received[worker].rows)
        .unwrap_or(0);
    let has_idle_worker = received.iter().any(|survey| survey.rows == 0);
    let centre = received[speaker].centre.clone();
    let mut all = Survey::empty();
    for (worker, survey) in received.into_iter().enumerate() {
        all = all
            .merge(survey.open()?)
            .map_err(|error| error.within(format_args!("worker {worker}")))?;
    }
    let Some(columns) = &mut all.columns else {
        return Ok(all);
    };
    all.sizes = own.sizes;
    all.centre = centre.map(|mut centre| {
        centre.resize(columns.width, 0.0);
        Arc::new(centre)
    });
    columns.names = own.columns.and_then(|own| own.names);
    if has_idle_worker {
        columns.names = names_of(speaker, columns.names.take(), workers)?;
    }
    Ok(all)
}

fn exchange(
    own: Identity,
    survey: Result<SentSurvey>,
    workers: &Workers<'_>,
) -> Result<Vec<SentSurvey>> {
    let (program, learner) = (own.program, own.learner);
    let mut surveys = Vec::new();
    for (worker, (theirs, survey)) in workers
        .gather(survey.map(|survey| (own, survey)))?
        .into_iter()
        .enumerate()
    {
        ensure!(
            theirs.program == program,
            InvalidSetting,
            "worker {worker} has another version, scalar type or vector instructions: run one build on all, and on mixed processors set the same `LOGITRON_SIMD`"
        );
        ensure!(
            theirs.learner == learner,
            InvalidSetting,
            "worker {worker} has other settings: give all the same learner, and the same `start` if any"
        );
        surveys.push(survey);
    }
    Ok(surveys)
}

fn names_of(
    speaker: usize,
    own: Option<Arc<[String]>>,
    workers: &Workers<'_>,
) -> Result<Option<Arc<[String]>>> {
    let own = own.filter(|_| workers.group.worker() == speaker);
    let mut all = workers.gather(Ok(own.as_deref().map(<[String]>::to_vec)))?;
    Ok(all.swap_remove(speaker).map(Arc::from))
}

impl Identity {
    fn new(scalar_bytes: usize, settings: &Settings, request: &dyn Debug) -> Self {
        // Vector lanes set the order of rounding, so other instructions would take other steps.
        let program = (
            env!("CARGO_PKG_VERSION"),
            crate::kernel::instructions(),
            scalar_bytes,
        );
        // Workers may differ in their checkpoints, but Firth's fit refuses one.
        let is_refused = settings.values.firth && settings.checkpoint.is_some();
        Self {
            program: digest(program),
            learner: digest((settings.fingerprint(), format!("{request:?}"), is_refused)),
        }
    }
}

impl SentSurvey {
    fn of<L: Ord + Display + FromStr>(survey: &Survey<L>) -> Result<Self> {
        let with_text = |classes: &BTreeMap<L, (String, f64)>| {
            let each = classes
                .iter()
                .map(|(class, &(_, number))| Ok((text_of(class)?, number)));
            each.collect::<Result<Vec<_>>>()
        };
        let totals = with_text(&survey.classes)?;
        // JSON has no infinity.
        let total = totals
            .iter()
            .fold(survey.weights.total, |most, (_, total)| most.max(*total));
        if total != 0.0 {
            check_total_weight(total)?;
        }
        Ok(Self {
            totals,
            factors: with_text(&survey.listed)?,
            event: survey.event.as_ref().map(text_of).transpose()?,
            weights: survey.weights,
            rows: survey.rows,
            entries: survey.entries,
            columns: survey.columns.as_ref().map(SentColumns::of),
            centre: survey.centre.as_deref().cloned(),
        })
    }

    fn open<L: Ord + Clone + Send + FromStr>(self) -> Result<Survey<L>> {
        let parse = |text: &str| text.parse::<L>().map_err(|_| out_of_step());
        let named = |classes: Vec<(String, f64)>| {
            let each = classes.iter().map(|(text, number)| {
                Ok((parse(text)?, (crate::outcomes::in_quotes(text), *number)))
            });
            each.collect::<Result<BTreeMap<_, _>>>()
        };
        Ok(Survey {
            classes: named(self.totals)?,
            listed: named(self.factors)?,
            event: self.event.as_deref().map(parse).transpose()?,
            weights: self.weights,
            rows: self.rows,
            entries: self.entries,
            columns: self.columns.map(SentColumns::open),
            ..Survey::empty()
        })
    }
}

fn text_of<L: Ord + Display + FromStr>(class: &L) -> Result<String> {
    let text = class.to_string();
    ensure!(
        text.parse().ok().as_ref() == Some(class),
        Unsupported,
        "the label \"{class}\" does not parse back to itself, so it cannot be sent: make `Display` and `FromStr` agree"
    );
    Ok(text)
}

impl SentColumns {
    fn of(columns: &ShardColumns) -> Self {
        Self {
            width: columns.width,
            sparse: columns.sparse,
            offsets: columns.offsets,
            digest_of_names: digest(&columns.names),
            convention: columns.convention.clone(),
            kinds: columns.kinds.runs.to_vec(),
            by_formula: columns.kinds.by_formula,
            are_derived: columns.kinds.are_derived,
        }
    }

    fn open(self) -> ShardColumns {
        ShardColumns {
            width: self.width,
            sparse: self.sparse,
            offsets: self.offsets,
            names: Some([self.digest_of_names.to_string()].into()),
            convention: self.convention,
            kinds: ColumnKinds {
                runs: self.kinds.into(),
                by_formula: self.by_formula,
                are_derived: self.are_derived,
                own_term: None,
            },
        }
    }
}
