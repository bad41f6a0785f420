//! A sum by MPI's own collectives.

use mpi::Threading;
use mpi::collective::{CommunicatorCollectives, SystemOperation};
use mpi::topology::{Communicator, SimpleCommunicator};

use super::Engine;
use super::finalize::watched;
use super::roll_call::check_all_present;
use crate::outcomes::{Result, ensure};

impl<'a> Engine<'a> {
    /// The ranks of an MPI communicator: the world, or any part of it.
    ///
    /// It is a collective call: every rank of the communicator makes it at the same point of its program, and if
    /// several threads call MPI, on the same one of them. A fit has threads, but only this one calls MPI, so `Funneled`
    /// threading is enough.
    ///
    /// From a rank's first engine on, even after that is dropped, no fit waits for ever for the rank. So make one before
    /// anything that can fail. If a panic drops the rank's `Universe`, the job is aborted. If the rank leaves `main`, the
    /// others' fits fail with its number, and the job is aborted unless they have ended ten seconds later. If it is
    /// killed, the launcher ends the job.
    ///
    /// Open MPI 5 under `srun --mpi=pmi2` makes every process rank 0 of 1, with no warning; `srun --mpi=list` shows the other
    /// choices. With several MPIs installed, `MPICC` names the compiler of the one to build with.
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
    /// If the communicator lies between two groups, or MPI has granted only `Single` threading, as `mpi::initialize`
    /// asks it to.
    pub fn mpi(ranks: &'a impl Communicator) -> Result<Self> {
        ensure!(
            !ranks.test_inter(),
            Unsupported,
            "this communicator lies between two groups: merge them first"
        );
        ensure!(
            mpi::environment::threading_support() >= Threading::Funneled,
            Unsupported,
            "MPI allows this process only one thread, and a fit has several: start it with \
             `initialize_with_threading(Threading::Funneled)`. If that is not granted, your MPI was built without threads"
        );
        let ranks = watched(ranks);
        Ok(Self::new(
            ranks.rank() as usize,
            ranks.size() as usize,
            Box::new(|values| sum(ranks, values)),
        ))
    }
}

fn sum(ranks: &SimpleCommunicator, values: &mut [f64]) -> Result<()> {
    /// MPI counts in 32 bits.
    const MOST: usize = 1 << 27;
    check_all_present(ranks, values.len())?;
    for sum in values.chunks_mut(MOST) {
        ranks.all_reduce_into(&sum.to_vec(), sum, SystemOperation::sum());
    }
    Ok(())
}
