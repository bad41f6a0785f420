//! A copy of some columns of every shard: in memory within a budget, and else on disk.

use std::sync::{Mutex, PoisonError};

use super::loader::{Loader, Visit};
#[cfg(feature = "io")]
use super::spill::{Spill, Spilled};
use crate::inputs::Observations;
use crate::outcomes::Result;
use crate::solver::MemoryBudget;

enum StoredShard {
    InMemory(Observations<'static>),
    #[cfg(feature = "io")]
    OnDisk(Spilled),
}

#[derive(Default)]
pub(super) struct Store {
    sizes: Vec<usize>,
    shards: Vec<Option<StoredShard>>,
    #[cfg(feature = "io")]
    spill: Option<Spill>,
}

/// A store that the threads of a pass are filling.
pub(super) struct Filling {
    store: Mutex<Store>,
    /// Each shard has its share of the budget, whatever the order in which they come.
    bytes_to_a_row: f64,
    #[cfg(not(feature = "io"))]
    budget: MemoryBudget,
}

impl Filling {
    /// For shards of up to these `sizes`.
    pub fn new(sizes: &[usize], budget: MemoryBudget) -> Self {
        let mut store = Store::default();
        store.sizes.resize(sizes.len(), 0);
        store.shards.resize_with(sizes.len(), || None);
        Self {
            store: Mutex::new(store),
            bytes_to_a_row: budget.for_held_columns() as f64
                / sizes.iter().sum::<usize>().max(1) as f64,
            #[cfg(not(feature = "io"))]
            budget,
        }
    }

    pub fn keep(&self, index: usize, data: Observations<'static>) -> Result<()> {
        let store = &mut *self.store.lock().unwrap_or_else(PoisonError::into_inner);
        store.sizes[index] = data.rows();
        let is_past_share = data.bytes() as f64 > self.bytes_to_a_row * data.rows() as f64;
        #[cfg(not(feature = "io"))]
        crate::outcomes::ensure!(
            !(is_past_share && self.budget.is_limited()),
            TooLarge,
            "the lasso's columns do not fit in `memory_limit`: raise it, or turn on the `io` feature to keep them on disk"
        );
        store.shards[index] = Some(match data {
            #[cfg(feature = "io")]
            data if is_past_share => StoredShard::OnDisk(Spill::append(&mut store.spill, &data)?),
            data => StoredShard::InMemory(data),
        });
        Ok(())
    }

    pub fn finish(self) -> Store {
        self.store
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Loader for Store {
    fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn load(&self, index: usize, visit: Visit<'_>) -> Result<()> {
        match &self.shards[index] {
            Some(StoredShard::InMemory(data)) => visit(data.clone()),
            #[cfg(feature = "io")]
            Some(StoredShard::OnDisk(place)) => self
                .spill
                .iter()
                .try_for_each(|spill| visit(spill.read(place)?)),
            None => Ok(()),
        }
    }

    fn is_own(&self) -> bool {
        true
    }
}

#[cfg(all(test, not(feature = "io")))]
mod tests {
    use crate::kernel::Random;
    use crate::{Dataset, ErrorKind, Features, LogisticRegression};

    #[test]
    fn without_temporary_files_the_held_columns_keep_to_the_limit() {
        let (rows, columns, mut random) = (1000, 600, Random::new(1));
        let values = Vec::from_iter((0..rows * columns).map(|_| random.unit() - 0.5));
        let labels = Vec::from_iter(
            values
                .chunks(columns)
                .map(|row| row[..40].iter().sum::<f64>() > 0.0),
        );
        let x = Features::row_major(&values, columns).unwrap();
        let (data, learner) = (
            Dataset::new(&x, &labels).unwrap(),
            LogisticRegression::new().l1(0.02),
        );
        let error = learner
            .clone()
            .memory_limit(300_000)
            .fit_shards(&data)
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::TooLarge && error.to_string().contains("`io` feature"),
            "{error}"
        );
        assert!(learner.memory_limit(30_000_000).fit_shards(&data).is_ok());
    }
}
