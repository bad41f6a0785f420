//! The features of many frames, in temporary files.

use std::sync::{Mutex, PoisonError};

use super::model::column_means;
use crate::inputs::{Class, Dataset, Features, Targets, Weights};
use crate::kernel::{Buffer, parallel, vector};
use crate::outcomes::Result;
use crate::scale::stream::{STRETCHES, Shards, Spill, Spilled, no_such_shard};
use crate::tables::formula::{FittedFormula, FrameShards, Training};
use crate::tables::frame::Frame;

/// The numbers in a shard, which should stay in cache between being read and being used.
const SHARD: usize = 1 << 19;

pub(super) struct EncodedShards {
    spill: Option<Spill>,
    /// Each with the classes that its codes stand for.
    shards: Vec<(Vec<Class>, Spilled)>,
    event: Option<Class>,
    /// The weighted mean of each feature, over all workers' rows.
    pub means: Vec<f64>,
}

impl EncodedShards {
    pub fn new(
        frames: &FrameShards<'_, impl Fn(usize) -> Result<Frame> + Sync>,
        formula: &FittedFormula,
    ) -> Result<Self> {
        let (spill, width) = (Mutex::new(None), formula.feature_count());
        let encode = |training: &Training<'_>| {
            let data = training.dataset(formula, training.weights.clone())?;
            let (classes, all) = data.encode()?;
            let (rows, height) = (
                Vec::from_iter(0..all.rows()),
                SHARD.max(width).div_ceil(all.design.row_length() + 1),
            );
            let keep = |rows| {
                Spill::append(
                    &mut spill.lock().unwrap_or_else(PoisonError::into_inner),
                    &all.select(rows),
                )
            };
            let shards = rows
                .chunks(height)
                .map(|rows| Ok((classes.clone(), keep(rows)?)))
                .collect::<Result<Vec<_>>>()?;
            // Each feature's weighted sum, and then the weight.
            let weight = all.rows() as f64 * all.weight_unit;
            Ok((
                shards,
                Vec::from_iter(
                    column_means(&data)?
                        .into_iter()
                        .chain([1.0])
                        .map(|mean| mean * weight),
                ),
            ))
        };
        let stretch = |mut indices: std::ops::Range<usize>| {
            indices.try_fold((Vec::new(), vec![0.0; width + 1]), |all, index| {
                Ok(frames
                    .with_training(index, encode)?
                    .into_iter()
                    .fold(all, joined))
            })
        };
        let own: Result<_> =
            parallel::reduce(0..frames.count, STRETCHES, &stretch, |left, right| {
                Ok(joined(left?, right?))
            });
        let sums = own
            .as_ref()
            .map(|(_, sums)| sums.clone())
            .map_err(Clone::clone);
        let sums = frames
            .workers
            .map_or(sums.clone(), |workers| workers.sum(sums, width + 1))?;
        let means = sums[..width].iter().map(|sum| sum / sums[width]).collect();
        Ok(Self {
            shards: own?.0,
            spill: spill.into_inner().unwrap_or_else(PoisonError::into_inner),
            event: formula.event.clone(),
            means,
        })
    }
}

fn joined<T>(
    (mut shards, sums): (Vec<T>, Vec<f64>),
    (more, added): (Vec<T>, Vec<f64>),
) -> (Vec<T>, Vec<f64>) {
    shards.extend(more);
    (shards, vector::added(sums, added))
}

impl Shards for EncodedShards {
    type Scalar = f64;
    type Label = Class;

    fn count(&self) -> usize {
        self.shards.len()
    }

    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, f64, Class>) -> Result<()>,
    ) -> Result<()> {
        let ((classes, place), spill) = self
            .shards
            .get(index)
            .zip(self.spill.as_ref())
            .ok_or_else(|| no_such_shard(index))?;
        let rows = spill.read(place)?;
        let labels =
            Vec::from_iter((0..rows.rows()).map(|row| classes[rows.targets.class(row)].clone()));
        let weights =
            Vec::from_iter((0..rows.rows()).map(|row| rows.weight(row) * rows.weight_unit));
        let weights: Option<Buffer<'_, f64>> = weights
            .iter()
            .any(|&weight| weight != 1.0)
            .then(|| weights.into());
        // A dataset has its offsets score after score, which is the same for the one that a formula gives.
        let offsets = rows.offsets.map(|offsets| offsets.to_vec().into());
        let data = Dataset::of(
            Features::of(rows.design).named(rows.names.features),
            labels.into(),
        )?;
        let is_sampled = weights.is_some() && rows.names.weights == Some(Weights::Sampling);
        let mut data = data.owning(weights, offsets);
        data.kinds = rows.names.kinds;
        data.event = self.event.clone();
        data.declared_weights = is_sampled.then_some(Weights::Sampling);
        visit(&match rows.targets {
            Targets::Soft(shares) => data.with_counts(
                &Vec::from_iter(shares.iter().map(|&share| [share, 1.0])),
                [0, 1].map(Class::from),
            ),
            Targets::Classes(_) => data,
        })
    }

    fn is_reentrant(&self) -> bool {
        true
    }
}
