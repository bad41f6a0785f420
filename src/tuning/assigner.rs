//! Dealing streamed rows out to folds, with no list of them.
//!
//! The rows stand in one line, class after class, which is shuffled within blocks. A row's fold follows from its place. So
//! it depends on the order of the rows, but not on how they are cut into shards or shared between workers.

use crate::inputs::Observations;
use crate::kernel::Random;

/// The rows of a class that are shuffled together. Each shard works out the blocks that it has a part of.
const BLOCK: usize = 512;

pub(crate) struct FoldAssigner {
    pub folds: usize,
    pub(super) seed: u64,
    /// The rows of each class.
    pub(super) totals: Vec<usize>,
    /// The fold that tests a place in the line.
    pub(super) home: Box<dyn Fn(usize) -> usize + Sync>,
}

impl FoldAssigner {
    /// The rows of each class in a shard.
    pub fn count(data: &Observations<'_>) -> Vec<usize> {
        let mut counts = vec![0; data.classes()];
        (0..data.rows()).for_each(|row| counts[data.targets.class(row)] += 1);
        counts
    }

    /// The fold of each row of a shard, which comes after some `earlier` rows of each class.
    pub fn homes(&self, data: &Observations<'_>, earlier: &[usize]) -> Vec<usize> {
        let mut start = 0;
        let line = |(class, (&total, &earlier)): (usize, (&usize, &usize))| {
            let first = start;
            start += total;
            let block = move |block: usize| {
                let mut places =
                    Vec::from_iter(first + block * BLOCK..first + total.min((block + 1) * BLOCK));
                Random::new(self.seed ^ ((class as u64) << 48 | block as u64).rotate_left(8))
                    .shuffle(&mut places);
                places
            };
            (earlier / BLOCK..total.div_ceil(BLOCK))
                .flat_map(block)
                .skip(earlier % BLOCK)
        };
        let mut lines = Vec::from_iter(self.totals.iter().zip(earlier).enumerate().map(line));
        (0..data.rows())
            .map(|row| (self.home)(lines[data.targets.class(row)].next().unwrap_or(0)))
            .collect()
    }
}
