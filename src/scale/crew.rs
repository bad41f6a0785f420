//! Workers that keep in step through nothing but sums.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::streamed::{ColumnFacts, Survey};
use crate::base::{Error, ErrorKind, Result, ensure, fail};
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
/// let mine = [Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?];
/// LogisticRegression::new().fit_across(&mine[..], &Alone)?;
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

pub(super) struct Crew<'a> {
    workers: &'a dyn AllReduce,
    /// Whether this worker's observer wants to stop, and whether all know that one does.
    stop: Arc<[AtomicBool; 2]>,
    /// A failure between two sums, which the next one reports.
    setback: Arc<std::sync::Mutex<Option<Error>>>,
}

impl<'a> Crew<'a> {
    pub fn new(workers: &'a dyn AllReduce) -> Self {
        Self { workers, stop: Arc::default(), setback: Arc::default() }
    }

    /// The sum of all workers' `local`, or the error of the first that has one.
    pub fn sum(&self, local: Result<Vec<f64>>, length: usize) -> Result<Vec<f64>> {
        let setback = self.setback.lock().ok().and_then(|mut setback| setback.take());
        let (mut values, error) = match setback.map_or(local, Err) {
            Ok(values) => (values, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        values.resize(length, 0.0);
        values.extend([f64::from(error.is_some()), f64::from(self.stop[0].load(Relaxed))]);
        self.workers.sum(&mut values)?;
        let flags = values.split_off(length);
        self.stop[1].store(flags[1] > 0.0, Relaxed);
        if flags[0] == 0.0 {
            return Ok(values);
        }
        let mut message = Message::default();
        if let Some(error) = &error {
            message.numbers(&[KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0) as f64]);
            message.texts(&[error.to_string()]);
        }
        let (worker, mut message) = self
            .gather(&message)?
            .into_iter()
            .enumerate()
            .find(|(_, message)| !message.0.is_empty())
            .ok_or_else(garbled)?;
        let kind =
            message.read_numbers()?.first().and_then(|&kind| KINDS.get(kind as usize)).copied().ok_or_else(garbled)?;
        Err(Error::new(kind, message.read_texts()?.concat()).within(format_args!("worker {worker}")))
    }

    /// Every worker's message. Each writes into a stretch of its own, where the others add zeros.
    fn gather(&self, own: &Message) -> Result<Vec<Message>> {
        let (worker, mut lengths) = (self.workers.worker(), vec![0.0; self.workers.workers()]);
        *lengths.get_mut(worker).ok_or_else(|| {
            fail!(InvalidSetting, "worker {worker} is not among the {} workers", self.workers.workers())
        })? = own.0.len() as f64;
        self.workers.sum(&mut lengths)?;
        let mut all = vec![0.0; lengths.iter().sum::<f64>() as usize];
        let start = lengths[..worker].iter().sum::<f64>() as usize;
        all.get_mut(start..start + own.0.len())
            .ok_or_else(garbled)?
            .iter_mut()
            .zip(&own.0)
            .for_each(|(all, own)| *all = *own);
        self.workers.sum(&mut all)?;
        let mut all = all.into_iter();
        Ok(lengths.iter().map(|&length| Message(all.by_ref().take(length as usize).collect())).collect())
    }

    /// Joins all workers' surveys, and makes sure that they will take the same steps.
    pub fn agree<L: Ord + Clone + Send + Display + FromStr>(
        &self,
        own: Result<Survey<L>>,
        settings: &Settings,
        loss: &dyn Loss,
    ) -> Result<Survey<L>> {
        let own = own.and_then(|own| {
            match own.classes.keys().find(|&class| class.to_string().parse().ok().as_ref() != Some(class)) {
                Some(class) => {
                    Err(fail!(Unsupported, "the label \"{class}\" does not parse back to itself, so it cannot be sent"))
                }
                None => Ok(own),
            }
        });
        self.sum(own.as_ref().map(|_| Vec::new()).map_err(Clone::clone), 0)?;
        let (own, mut message, mut hasher) = (own?, Message::default(), DefaultHasher::new());
        // Vector lanes set the order of rounding, so other instructions would take other steps.
        (
            settings.fingerprint(),
            format!("{:?}", loss.family()),
            crate::kernel::instructions(),
            env!("CARGO_PKG_VERSION"),
        )
            .hash(&mut hasher);
        message.numbers(&[(hasher.finish() >> 12) as f64, own.rows as f64, own.entries as f64]);
        message.texts(&own.classes.keys().map(L::to_string).collect::<Vec<_>>());
        message.numbers(&own.classes.values().map(|(_, total)| *total).collect::<Vec<_>>());
        message.texts(own.convention.as_slice());
        if let Some(columns) = &own.columns {
            message.numbers(&[columns.width as f64, f64::from(columns.sparse), columns.offsets as f64]);
            message.texts(columns.names.as_deref().unwrap_or_default());
        }

        let (mut all, mut first_with_rows) = (Survey::empty(), None);
        for (worker, mut message) in self.gather(&message)?.into_iter().enumerate() {
            let [fingerprint, rows, entries] = message.read_numbers()?[..] else { return Err(garbled()) };
            ensure!(
                fingerprint == (hasher.finish() >> 12) as f64,
                InvalidSetting,
                "worker {worker} has other settings, another version or other vector instructions: give all the same learner, and on mixed processors the same `LOGITRON_SIMD`"
            );
            let class =
                |(text, total): (String, f64)| Ok((text.parse().map_err(|_| garbled())?, (format!("{text:?}"), total)));
            let classes =
                message.read_texts()?.into_iter().zip(message.read_numbers()?).map(class).collect::<Result<_>>()?;
            let mut survey = Survey {
                classes,
                rows: rows as usize,
                entries: entries as usize,
                convention: message.read_texts()?.pop(),
                ..Survey::empty()
            };
            if rows > 0.0 {
                let [width, sparse, offsets] = message.read_numbers()?[..] else { return Err(garbled()) };
                let names = Some(message.read_texts()?).filter(|names| !names.is_empty()).map(Arc::from);
                survey.columns = Some(ColumnFacts {
                    width: width as usize,
                    sparse: sparse > 0.0,
                    offsets: offsets as usize,
                    names,
                    centre: None,
                });
                first_with_rows.get_or_insert(worker);
            }
            all = all.merge(survey)?;
        }
        if let Some(columns) = &mut all.columns {
            let centre =
                own.columns.and_then(|own| own.centre).filter(|_| first_with_rows == Some(self.workers.worker()));
            let centre = self.sum(Ok(centre.map(Arc::unwrap_or_clone).unwrap_or_default()), columns.width)?;
            columns.centre = centre.iter().any(|&centre| centre != 0.0).then(|| Arc::new(centre));
        }
        Ok(Survey { sizes: own.sizes, ..all })
    }

    /// The settings, with the callbacks made to act on all workers at once, from the next sum on.
    pub fn synchronize(&self, settings: &Settings) -> Settings {
        let (mut shared, stop, observer) = (settings.clone(), self.stop.clone(), settings.stopping.observer.clone());
        shared.stopping.observer = Some(Arc::new(move |progress| {
            stop[0].fetch_or(observer.as_ref().is_some_and(|observer| observer(progress).is_break()), Relaxed);
            if stop[1].load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }));
        if let Some((save, setback)) = settings.checkpoint.clone().zip(Some(self.setback.clone())) {
            shared.checkpoint = Some(Arc::new(move |scorer| {
                if let (Err(error), Ok(mut setback)) = (save(scorer), setback.lock()) {
                    *setback = Some(error);
                }
                Ok(())
            }));
        }
        shared
    }

    /// One last sum, which reports a checkpoint that failed after the one before.
    pub fn finish<R>(&self, result: Result<R>) -> Result<R> {
        let result = result?;
        self.sum(Ok(Vec::new()), 0).map(|_| result)
    }
}

const KINDS: [ErrorKind; 9] = {
    use ErrorKind::{Classes, Format, InvalidValue, Io, Numerical, Other, Shape, TooLarge, Unsupported};
    [Other, InvalidValue, Shape, Classes, Unsupported, TooLarge, Numerical, Format, Io]
};

fn garbled() -> Error {
    fail!(Io, "the workers are out of step: run the same program on all, and check the `AllReduce`")
}

/// Lists of numbers and of texts, as numbers.
#[derive(Default)]
struct Message(std::collections::VecDeque<f64>);

impl Message {
    fn numbers(&mut self, numbers: &[f64]) {
        self.0.push_back(numbers.len() as f64);
        self.0.extend(numbers);
    }

    fn texts(&mut self, texts: &[String]) {
        self.0.push_back(texts.len() as f64);
        texts.iter().for_each(|text| self.numbers(&text.bytes().map(f64::from).collect::<Vec<_>>()));
    }

    fn read_count(&mut self) -> Result<usize> {
        self.0.pop_front().map(|count| count as usize).filter(|&count| count <= self.0.len()).ok_or_else(garbled)
    }

    fn read_numbers(&mut self) -> Result<Vec<f64>> {
        self.read_count().map(|count| self.0.drain(..count).collect())
    }

    fn read_texts(&mut self) -> Result<Vec<String>> {
        (0..self.read_count()?)
            .map(|_| {
                String::from_utf8(self.read_numbers()?.iter().map(|&byte| byte as u8).collect()).map_err(|_| garbled())
            })
            .collect()
    }
}
