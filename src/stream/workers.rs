//! Workers that keep in step through nothing but sums.

use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Shards;
use super::message::{Message, out_of_step};
use super::survey::{ShardColumns, Survey};
use crate::base::{Error, Result, ensure};
use crate::learn::Settings;
use crate::loss::Loss;

/// A group of workers that can add up a vector together. It is all that a fit across machines needs of them.
///
/// The `cluster` feature implements it on timely dataflow. With MPI, `sum` is `MPI_Allreduce`.
///
/// ```
/// use logitron::{AllReduce, Dataset, LogisticRegression, Result};
///
/// struct Alone;
///
/// impl AllReduce for Alone {
///     fn worker(&self) -> usize {
///         0
///     }
///     fn workers(&self) -> usize {
///         1
///     }
///     fn sum(&self, _: &mut [f64]) -> Result<()> {
///         Ok(())
///     }
/// }
///
/// let mine = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// LogisticRegression::new().fit_across(&mine, &Alone)?;
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait AllReduce: Sync {
    /// This worker's number, from 0.
    fn worker(&self) -> usize;

    /// The number of workers.
    fn workers(&self) -> usize;

    /// Replaces `values` by their sum over all workers, with the same bits on each.
    ///
    /// All workers call it in the same order, with the same length.
    ///
    /// # Errors
    /// If a worker is lost.
    fn sum(&self, values: &mut [f64]) -> Result<()>;
}

pub(super) struct Workers<'a> {
    group: &'a dyn AllReduce,
    signals: Arc<Signals>,
}

/// What happens between two sums. The next one tells all workers.
#[derive(Default)]
struct Signals {
    stop_wanted: AtomicBool,
    stop_agreed: AtomicBool,
    failure: OnceLock<Error>,
}

/// A hash that is small enough for a million of them to add up exactly.
fn digest(value: impl Hash) -> f64 {
    (BuildHasherDefault::<DefaultHasher>::default().hash_one(value) >> 32) as f64
}

impl<'a> Workers<'a> {
    pub fn new(workers: &'a dyn AllReduce) -> Result<Self> {
        check_worker(workers.worker(), workers.workers()).map(|()| Self { group: workers, signals: Arc::default() })
    }

    /// The sum of all workers' `local`, padded with zeros; or the error of the first that has one.
    pub fn sum(&self, local: Result<Vec<f64>>, length: usize) -> Result<Vec<f64>> {
        let error = self.signals.failure.get().or(local.as_ref().err()).cloned();
        let mut values = local.unwrap_or_default();
        values.resize(length, 0.0);
        values.extend([error.is_some(), self.signals.stop_wanted.load(Relaxed)].map(f64::from));
        self.group.sum(&mut values)?;
        let flags = values.split_off(length);
        self.signals.stop_agreed.store(flags[1] > 0.0, Relaxed);
        if flags[0] != 0.0 {
            self.gather(error.map_or_else(|| Ok(Message::default()), Err))?;
            return Err(out_of_step());
        }
        Ok(values)
    }

    /// Every worker's message, or the error of the first that has one.
    ///
    /// Each writes into a stretch of its own, where the others add zeros.
    fn gather(&self, own: Result<Message>) -> Result<Vec<Message>> {
        let (worker, own) = (self.group.worker(), Message::of_outcome(own).0);
        let mut lengths = vec![0.0; self.group.workers()];
        lengths[worker] = own.len() as f64;
        self.group.sum(&mut lengths)?;
        if lengths[worker] != own.len() as f64 || !lengths.iter().all(|length| (1.0..1e10).contains(length)) {
            return Err(out_of_step());
        }
        let zeros = |lengths: &[f64]| std::iter::repeat_n(0.0, lengths.iter().sum::<f64>() as usize);
        let mut all: Vec<f64> = zeros(&lengths[..worker]).chain(own).chain(zeros(&lengths[worker + 1..])).collect();
        self.group.sum(&mut all)?;
        let mut all = all.into_iter();
        let read = |(worker, &length): (usize, &f64)| {
            let message = Message(all.by_ref().take(length as usize).collect());
            message.into_outcome().map_err(|error| error.within(format_args!("worker {worker}")))
        };
        lengths.iter().enumerate().map(read).collect()
    }

    /// Surveys the shards of all workers, and makes sure that they will take the same steps.
    pub fn survey<S: Shards + ?Sized>(
        &self,
        shards: &S,
        settings: &Settings,
        loss: &dyn Loss,
    ) -> Result<Survey<S::Label>>
    where
        S::Label: Display + FromStr,
    {
        // Vector lanes set the order of rounding, so other instructions would take other steps.
        let program = (env!("CARGO_PKG_VERSION"), crate::kernel::instructions(), size_of::<S::Scalar>());
        let learner =
            (settings.fingerprint(), format!("{:?}", loss.family()), settings.firth && settings.checkpoint.is_some());
        let (identity, own) = ([digest(program), digest(learner)], Survey::new(shards));
        let messages = self.gather(own.as_ref().map_err(Clone::clone).and_then(|own| write(own, identity)))?;

        let (own, mut all, mut largest) = (own?, Survey::empty(), (0, 0));
        for (worker, mut message) in messages.into_iter().enumerate() {
            let theirs = message.read_numbers()?;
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
            largest = largest.max((survey.rows, worker));
            all = all.merge(survey).map_err(|error| error.within(format_args!("worker {worker}")))?;
        }

        // The worker with the most rows speaks for all on the centre and the names.
        (all.listed, all.sizes) = (own.listed, own.sizes);
        let offer = all.check_listed().and_then(|()| {
            let Some(columns) = own.columns.filter(|_| self.group.worker() == largest.1) else {
                return Ok(Message::default().numbers([]).numbers([]));
            };
            let centre = all.find_centre(shards, settings)?.unwrap_or_default();
            Ok(Message::default().numbers(centre.iter().copied()).texts(columns.names.unwrap_or_default().iter()))
        });
        let mut message = self.gather(offer)?.swap_remove(largest.1);
        all.centre = Some(Arc::new(message.read_numbers()?)).filter(|centre| !centre.is_empty());
        if let Some(columns) = &mut all.columns {
            columns.names = Some(message.read_texts()?).filter(|names| !names.is_empty()).map(Arc::from);
        }
        Ok(all)
    }

    /// The settings, with the callbacks made to act on all workers at once, from the next sum on.
    pub fn synchronize(&self, settings: &Settings) -> Settings {
        let (mut shared, signals, observer) =
            (settings.clone(), self.signals.clone(), settings.stopping.observer.clone());
        shared.stopping.observer = Some(Arc::new(move |progress| {
            let wanted = observer.as_ref().is_some_and(|observer| observer(progress).is_break());
            signals.stop_wanted.fetch_or(wanted, Relaxed);
            if signals.stop_agreed.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }));
        if let Some(save) = settings.checkpoint.clone() {
            let signals = self.signals.clone();
            shared.checkpoint = Some(Arc::new(move |scorer| {
                _ = save(scorer).map_err(|error| signals.failure.set(error));
                Ok(())
            }));
        }
        shared
    }

    /// One last sum, which reports a checkpoint that failed after the one before, and compares the results.
    ///
    /// An optimizer's own settings cannot be compared beforehand. Where they differ, the sums are of no one point.
    pub fn finish(&self, w: &[f64]) -> Result<()> {
        let own = digest(w.iter().map(|w| w.to_bits()).collect::<Vec<_>>());
        let agreed = self.sum(Ok(vec![own]), 1)?[0] == own * self.group.workers() as f64;
        if agreed { Ok(()) } else { Err(out_of_step()) }
    }
}

pub(crate) fn check_worker(worker: usize, workers: usize) -> Result<()> {
    ensure!(worker < workers, InvalidSetting, "worker {worker} is not among the {workers} workers, which count from 0");
    Ok(())
}

/// All of a survey that other workers need. The features' names may be long, so a digest stands for them.
fn write<L: Ord + Display + FromStr>(survey: &Survey<L>, identity: [f64; 2]) -> Result<Message> {
    for class in survey.classes.keys() {
        ensure!(
            class.to_string().parse().ok().as_ref() == Some(class),
            Unsupported,
            "the label \"{class}\" does not parse back to itself, so it cannot be sent: make `Display` and `FromStr` agree"
        );
    }
    let message = Message::default()
        .numbers(identity)
        .texts(survey.classes.keys().map(L::to_string))
        .numbers(survey.classes.values().map(|(_, total)| *total));
    let Some(ShardColumns { width, sparse, offsets, names, convention }) = &survey.columns else {
        return Ok(message.numbers([]));
    };
    let counts = [survey.rows, survey.entries, *width, usize::from(*sparse), *offsets];
    Ok(message.numbers(counts.map(|count| count as f64)).texts([digest(names).to_string()]).texts(convention))
}

fn read<L: Ord + Clone + Send + FromStr>(mut message: Message) -> Result<Survey<L>> {
    let class =
        |(text, total): (String, f64)| Ok((text.parse().map_err(|_| out_of_step())?, (format!("{text:?}"), total)));
    let classes = message.read_texts()?.into_iter().zip(message.read_numbers()?).map(class).collect::<Result<_>>()?;
    let mut survey = Survey { classes, ..Survey::empty() };
    if let Some(counts) = message.read_numbers()?.first_chunk() {
        let [rows, entries, width, sparse, offsets] = counts.map(|count| count as usize);
        let (names, convention) = (Some(message.read_texts()?.into()), message.read_texts()?.pop());
        (survey.rows, survey.entries) = (rows, entries);
        survey.columns = Some(ShardColumns { width, sparse: sparse > 0, offsets, names, convention });
    }
    Ok(survey)
}
