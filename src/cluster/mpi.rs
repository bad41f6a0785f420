//! A sum by MPI's own collectives.

use mpi::collective::{CommunicatorCollectives, SystemOperation};
use mpi::topology::Communicator;

use super::Engine;
use crate::base::{Result, ensure};
use crate::stream::out_of_step;

impl<'a> Engine<'a> {
    /// The ranks of an MPI communicator: the world, or any part of it.
    ///
    /// Only this thread calls MPI, so `Funneled` threading is enough. If a rank is killed, the launcher ends the job.
    ///
    /// ```
    /// use logitron::{AllReduce, Dataset, Engine, LogisticRegression, mpi};
    ///
    /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    /// let world = universe.world();
    /// let ranks = Engine::mpi(&world)?;
    /// let (x, y) = ([[ranks.worker() as f64]; 3], [true, false, ranks.worker() > 0]);
    /// let model = LogisticRegression::new().fit_across(&Dataset::new(&x, &y), &ranks)?;
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the communicator lies between two groups.
    pub fn mpi(ranks: &'a impl Communicator) -> Result<Self> {
        ensure!(!ranks.test_inter(), Unsupported, "this communicator lies between two groups: merge them first");
        Ok(Self::new(ranks.rank() as usize, ranks.size() as usize, Box::new(|values| sum(ranks, values))))
    }
}

fn sum(ranks: &dyn Communicator, values: &mut [f64]) -> Result<()> {
    /// MPI counts in 32 bits.
    const MOST: usize = 1 << 27;
    // MPI may hang or give a wrong sum if the lengths differ, so the longest and the shortest are found first.
    let (length, mut extremes) = (values.len() as i64, [0_i64; 2]);
    ranks.all_reduce_into(&[length, -length], &mut extremes, SystemOperation::max());
    (extremes == [length, -length]).then_some(()).ok_or_else(out_of_step)?;
    values.chunks_mut(MOST).for_each(|sum| ranks.all_reduce_into(&sum.to_vec(), sum, SystemOperation::sum()));
    Ok(())
}
