//! Fitting a formula to frames that are loaded one by one, by one process or by several workers.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::basis::{Basis, Seen};
use super::levels::LevelCounts;
use super::training::{Known, Training};
use super::{FittedFormula, Formula, Roles};
use crate::kernel::parallel;
use crate::outcomes::{Error, Result, ensure, fail};
use crate::scale::stream::{STRETCHES, Workers};
use crate::tables::frame::Frame;

/// This worker's frames, and the formula that reads them.
///
/// It is generic so that only a program which uses it compiles it, with the readers of all its messages.
pub(crate) struct FrameShards<'a, Load> {
    pub formula: &'a Formula,
    pub roles: Roles<'a>,
    pub count: usize,
    pub load: Load,
    pub workers: Option<&'a Workers<'a>>,
}

/// What some frames have shown, of each variable or of each atom.
#[derive(Serialize, Deserialize)]
struct Summary<T> {
    /// Each atom's text, and whether it is a factor.
    atoms: Vec<(String, bool)>,
    classes: LevelCounts,
    items: Vec<T>,
}

/// The summary of some frames, unless they have no rows to fit, and the number of rows that they have left out.
type Summarized<T> = (Option<Summary<T>>, usize);

/// What adds up over frames.
trait Mergeable: Serialize + DeserializeOwned + Send {
    fn merge(&mut self, other: Self) -> Result<()>;

    /// Makes it small enough to send.
    fn compact(&mut self);
}

impl Mergeable for Seen {
    fn merge(&mut self, other: Self) -> Result<()> {
        Seen::merge(self, other)
    }

    fn compact(&mut self) {
        if let Self::Values(values) = self {
            values.compact();
        }
    }
}

impl Mergeable for Option<Known> {
    fn merge(&mut self, other: Self) -> Result<()> {
        if let (Some(own), Some(other)) = (self, other) {
            own.values.merge(other.values);
            own.has_missing_values |= other.has_missing_values;
        }
        Ok(())
    }

    fn compact(&mut self) {
        self.iter_mut().for_each(|known| known.values.compact());
    }
}

fn merged<T: Mergeable>(left: Summarized<T>, right: Summarized<T>) -> Result<Summarized<T>> {
    let dropped = left.1 + right.1;
    let (mut own, other) = match (left.0, right.0) {
        (Some(own), Some(other)) => (own, other),
        (own, other) => return Ok((own.or(other), dropped)),
    };
    let texts =
        |atoms: &[(String, bool)]| Vec::from_iter(atoms.iter().map(|(text, _)| text.clone()));
    ensure!(
        texts(&own.atoms) == texts(&other.atoms),
        Shape,
        "the shards have different columns: give all the same, in the same order"
    );
    if let Some(((text, _), _)) = own
        .atoms
        .iter()
        .zip(&other.atoms)
        .find(|(own, other)| own != other)
    {
        return Err(fail!(
            Format,
            "`{text}` has words in one shard and none in another: correct it, or write `factor({text})`"
        ));
    }
    for (n, (item, theirs)) in own.items.iter_mut().zip(other.items).enumerate() {
        item.merge(theirs)
            .map_err(|error| error.within(format_args!("`{}`", own.atoms[n].0)))?;
    }
    own.classes
        .merge(other.classes)
        .map_err(|error| error.within("the response"))?;
    Ok((Some(own), dropped))
}

impl<Load: Fn(usize) -> Result<Frame> + Sync> FrameShards<'_, Load> {
    /// It loads every frame once, or twice to impute, and one of them once more.
    pub fn fit(&self) -> Result<FittedFormula> {
        let request = format!("{:?}", (self.formula, self.roles));
        let other = self
            .gather(Ok(request.clone()))?
            .iter()
            .position(|theirs| *theirs != request);
        other.map_or(Ok(()), |worker| {
            Err(fail!(
                InvalidSetting,
                "worker {worker} has another formula: give all the same pipeline"
            ))
        })?;
        let mut medians = Vec::new();
        if self.formula.options.impute {
            let known = self.summarize(&|training| {
                training.imputed(training.weights.as_deref(), false, |known| known)
            })?;
            medians = known
                .0
                .items
                .into_iter()
                .map(|known| known.map(Known::median))
                .collect();
        }
        let with_fills = |training: &Training<'_>| match self.formula.options.impute {
            true => training.with_fills(&medians, false),
            false => training.with_fills(
                &training.imputed(training.weights.as_deref(), false, Known::median)?,
                false,
            ),
        };
        let (seen, dropped) = self.summarize(&|training| {
            let (plan, fills) = with_fills(training)?;
            training.see(&plan, &fills, training.weights.as_deref(), &|_, seen| {
                Ok(seen)
            })
        })?;

        // Any frame with rows shows the plan and the dialect. Workers that have none take the formula from one that has.
        let mut items = seen.items;
        let own = (0..self.count).find_map(|index| {
            let formula = self.with_training(index, |training| {
                let (plan, fills) = with_fills(training)?;
                let bases = items
                    .drain(..)
                    .enumerate()
                    .map(|(atom, seen)| Basis::fit(&plan, atom, seen, false));
                Ok(bases
                    .collect::<Result<_>>()
                    .and_then(|bases| training.formula(plan.clone(), bases, fills, dropped)))
            });
            formula.transpose()
        });
        let all = self.gather(own.map(|own| own.and_then(|formula| formula)).transpose())?;
        all.into_iter().flatten().next().ok_or_else(no_rows)
    }

    /// What a `job` makes of a frame, unless that has no rows to fit.
    pub fn with_training<R>(
        &self,
        index: usize,
        job: impl FnOnce(&Training<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.with_frame(index, job).map(|(result, _)| result)
    }

    /// The same, and the rows that it leaves out.
    fn with_frame<R>(
        &self,
        index: usize,
        job: impl FnOnce(&Training<'_>) -> Result<R>,
    ) -> Result<(Option<R>, usize)> {
        let run = |frame: Frame| {
            if frame.rows() == 0 {
                return Ok((None, 0));
            }
            let training = self.formula.training(
                &frame,
                Roles {
                    is_shard: true,
                    ..self.roles
                },
            )?;
            Ok((
                (!training.is_empty()).then(|| job(&training)).transpose()?,
                training.dropped,
            ))
        };
        // A thread that waited within one frame would load another.
        parallel::alone(|| (self.load)(index).and_then(run))
            .map_err(|error| error.within(format_args!("shard {index}")))
    }

    fn summarize<T: Mergeable>(
        &self,
        look: &(dyn Fn(&Training<'_>) -> Result<Vec<T>> + Sync),
    ) -> Result<(Summary<T>, usize)> {
        let one = |training: &Training<'_>| {
            let atoms = training
                .plan
                .atoms
                .iter()
                .map(|atom| (atom.text.clone(), atom.call.is_factor()))
                .collect();
            let mut items = look(training)?;
            items.iter_mut().for_each(T::compact);
            Ok(Summary {
                atoms,
                classes: LevelCounts::of_classes(training.response.classes()),
                items,
            })
        };
        let stretch = |mut indices: Range<usize>| {
            indices.try_fold((None, 0), |all, index| {
                merged(all, self.with_frame(index, one)?)
            })
        };
        let own = parallel::reduce(0..self.count, STRETCHES, &stretch, |left, right| {
            merged(left?, right?)
        });
        let (summary, dropped) = self.gather(own)?.into_iter().try_fold((None, 0), merged)?;
        Ok((summary.ok_or_else(no_rows)?, dropped))
    }

    /// Every worker's value, or the error of the first that has one.
    pub fn gather<V: Serialize + DeserializeOwned>(&self, own: Result<V>) -> Result<Vec<V>> {
        match self.workers {
            Some(workers) => workers.gather(own),
            None => Ok(vec![own?]),
        }
    }
}

fn no_rows() -> Error {
    fail!(
        Shape,
        "there are no rows to fit, or each has a missing value or a weight of zero"
    )
}
