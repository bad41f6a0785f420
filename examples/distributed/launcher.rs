//! Starts MPI, and checks that it has joined all the processes that the launcher started.
//!
//! Under a launcher that it cannot talk to, MPI starts each process as a job of one, and says nothing. Open MPI 5 does so
//! under `srun --mpi=pmi2`.

use logitron::mpi::environment::Universe;
use logitron::mpi::topology::Communicator;
use logitron::{Error, ErrorKind, Result, mpi};

/// Where Open MPI's launcher, MPICH's and Slurm give the number of tasks. The first that is set counts, because `mpirun`
/// may start fewer than a Slurm job has, and so may a step.
pub const TASK_COUNTS: [&str; 4] = [
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_NTASKS",
];

/// `Engine::mpi` checks the level of threading that is granted.
pub fn start_mpi() -> Result<Universe> {
    // MPI may set some of these itself as it starts.
    let launched = TASK_COUNTS
        .into_iter()
        .find_map(|name| Some((name, std::env::var(name).ok()?.parse::<i32>().ok()?)));
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
        .ok_or_else(|| Error::new(ErrorKind::Other, "MPI has been started already"))?;
    let ranks = universe.world().size();
    if let Some((name, tasks)) = launched
        && tasks > ranks
    {
        let message = format!(
            "{name} is {tasks}, but MPI has joined only {ranks} of these tasks: no launcher that it can talk to has \
             started them. Use `srun --mpi=pmix`, or the `mpirun` of the MPI that this program was built with"
        );
        return Err(Error::new(ErrorKind::InvalidSetting, message));
    }
    Ok(universe)
}
