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
        for row in 0..data.rows() {
            counts[data.targets.class(row)] += 1;
        }
        counts
    }

    /// The fold of each row of a shard, which comes after some `earlier` rows of each class.
    pub fn homes(&self, data: &Observations<'_>, earlier: &[usize]) -> Vec<usize> {
        let line = |class: usize| self.places(class, earlier[class]);
        let mut lines = Vec::from_iter((0..self.totals.len()).map(line));
        let home = |row: usize| {
            let place = lines[data.targets.class(row)].next();
            (self.home)(place.unwrap_or(0))
        };
        (0..data.rows()).map(home).collect()
    }

    /// The places in the line of a class's rows, from its `first` row on.
    fn places(&self, class: usize, first: usize) -> impl Iterator<Item = usize> {
        let start: usize = self.totals[..class].iter().sum();
        let total = self.totals[class];
        let shuffled = move |block: usize| {
            let mut places =
                Vec::from_iter(start + block * BLOCK..start + total.min((block + 1) * BLOCK));
            let stream = ((class as u64) << 48 | block as u64).rotate_left(8);
            Random::new(self.seed ^ stream).shuffle(&mut places);
            places
        };
        (first / BLOCK..total.div_ceil(BLOCK))
            .flat_map(shuffled)
            .skip(first % BLOCK)
    }
}
