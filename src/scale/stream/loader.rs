//! A worker's own rows, in the form in which they are summed.

use std::sync::Arc;

use super::Shards;
use super::shards::{changed, with_shard};
use crate::inputs::{Dataset, Names, Observations, Targets};
use crate::outcomes::{Error, Result};
use crate::solver::Layout;

/// What to do with a shard's rows.
pub(super) type Visit<'v> = &'v mut dyn FnMut(Observations<'_>) -> Result<()>;

pub(super) trait Loader: Send + Sync {
    /// The rows of each shard.
    fn sizes(&self) -> &[usize];

    /// Takes a shard that has rows.
    fn load(&self, index: usize, visit: Visit<'_>) -> Result<()>;

    /// Whether it is a small part that one fit reads by itself.
    fn is_own(&self) -> bool;
}

/// Some of another source's shards.
pub(super) struct Skimmed<'a> {
    source: &'a dyn Loader,
    sizes: Vec<usize>,
}

impl<'a> Skimmed<'a> {
    /// The middle one of each `stride`.
    pub fn new(source: &'a dyn Loader, stride: usize) -> Self {
        let size = |(index, &size): (usize, &usize)| {
            if index % stride == stride / 2 {
                size
            } else {
                0
            }
        };
        Self {
            source,
            sizes: source.sizes().iter().enumerate().map(size).collect(),
        }
    }
}

impl Loader for Skimmed<'_> {
    fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn load(&self, index: usize, visit: Visit<'_>) -> Result<()> {
        self.source.load(index, visit)
    }

    fn is_own(&self) -> bool {
        true
    }
}

/// The user's shards, each with the classes, the width and the names of the whole.
pub(super) struct Aligned<'a, S: Shards + ?Sized> {
    pub shards: &'a S,
    pub sizes: Vec<usize>,
    pub classes: Vec<S::Label>,
    pub names: Names,
    pub layout: Layout,
    /// To a row.
    pub offsets: usize,
    /// What soft targets meet, if the learner takes none.
    pub soft_refusal: Option<Error>,
}

impl<S: Shards + ?Sized> Aligned<'_, S> {
    fn align<'d>(
        &self,
        index: usize,
        data: &Dataset<'d, S::Scalar, S::Label>,
    ) -> Result<Observations<'d>> {
        let (classes, mut data) = data.as_part().encode()?;
        let places = classes
            .iter()
            .map(|class| {
                self.classes
                    .binary_search(class)
                    .map(|place| place as u16)
                    .map_err(|_| changed())
            })
            .collect::<Result<Vec<_>>>()?;
        let is_unchanged =
            data.rows() == self.sizes[index] && data.offsets_per_row() == self.offsets;
        data.design = data
            .design
            .widened(self.layout.features)
            .filter(|_| is_unchanged)
            .ok_or_else(changed)?;
        match &mut data.targets {
            Targets::Classes(codes) if places.len() < self.classes.len() => Arc::make_mut(codes)
                .iter_mut()
                .for_each(|code| *code = places[usize::from(*code)]),
            Targets::Classes(_) => {}
            Targets::Soft(_) => {
                if let Some(refusal) = &self.soft_refusal {
                    return Err(refusal.clone());
                }
            }
        }
        if self.names.is_reversed {
            data.targets = data.targets.reversed();
        }
        Ok(Observations {
            names: self.names.clone(),
            ..data
        })
    }
}

impl<S: Shards + ?Sized> Loader for Aligned<'_, S> {
    fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn load(&self, index: usize, visit: Visit<'_>) -> Result<()> {
        with_shard(self.shards, index, |data| visit(self.align(index, data)?))
    }

    fn is_own(&self) -> bool {
        false
    }
}
