use mpi::collective::{CommunicatorCollectives, SystemOperation};
use mpi::topology::Communicator;

use super::confined::Confined;
use crate::base::{Result, ensure};
use crate::stream::{AllReduce, out_of_step};

/// The ranks of an MPI communicator, as a group for [`fit_across`](crate::LinearClassifier::fit_across).
///
/// Only the thread that makes it calls MPI, so `Funneled` threading is enough. If a rank is killed, the launcher ends the job.
///
/// ```no_run
/// use logitron::{AllReduce, Dataset, LogisticRegression, Mpi, mpi};
///
/// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
/// let world = universe.world();
/// let ranks = Mpi::new(&world)?;
/// let (x, y) = ([[ranks.worker() as f64]; 3], [true, false, ranks.worker() > 0]);
/// let model = LogisticRegression::new().fit_across(&Dataset::new(&x, &y), &ranks)?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Debug)]
pub struct Mpi<'a>(Confined<&'a dyn Communicator>);

impl<'a> Mpi<'a> {
    /// Takes the world, or any part of it.
    ///
    /// # Errors
    /// If the communicator lies between two groups.
    pub fn new(ranks: &'a impl Communicator) -> Result<Self> {
        ensure!(!ranks.test_inter(), Unsupported, "this communicator lies between two groups: merge them first");
        Ok(Self(Confined::new(ranks.rank() as usize, ranks.size() as usize, ranks)))
    }
}

impl AllReduce for Mpi<'_> {
    fn worker(&self) -> usize {
        self.0.worker
    }

    fn workers(&self) -> usize {
        self.0.workers
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        /// MPI counts in 32 bits.
        const MOST: usize = 1 << 27;
        // MPI may hang or give a wrong sum if the lengths differ, so the longest and the shortest are found first.
        let (ranks, length, mut extremes) = (*self.0.get()?, values.len() as i64, [0_i64; 2]);
        ranks.all_reduce_into(&[length, -length], &mut extremes, SystemOperation::max());
        (extremes == [length, -length]).then_some(()).ok_or_else(out_of_step)?;
        values.chunks_mut(MOST).for_each(|sum| ranks.all_reduce_into(&sum.to_vec(), sum, SystemOperation::sum()));
        Ok(())
    }
}
