//! Fits across three real processes under `mpirun`. Each test has it start the test's own executable, to be the ranks.

#[path = "../../../examples/distributed/launcher.rs"]
mod launcher;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{PATIENCE, Scenario};
use crate::scale::sample::{Sample, assert_refused};
use logitron::ErrorKind::Unsupported;
use logitron::mpi::collective::CommunicatorCollectives;
use logitron::mpi::topology::{Color, Communicator, SimpleCommunicator};
use logitron::{AllReduce, Engine, LogisticRegression, Result, mpi};
use serde_json::{Value, json};

const RANKS: usize = 3;

/// If this process is a rank, does the job, leaves its result in the test's folder and exits.
fn if_rank(job: impl FnOnce(&SimpleCommunicator, &Path) -> Value) {
    let Some(folder) = std::env::var_os("LOGITRON_FOLDER") else {
        return;
    };
    super::limit_time();
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let (world, folder) = (universe.world(), Path::new(&folder));
    std::fs::write(
        folder.join(format!("rank-{}", world.rank())),
        job(&world, folder).to_string(),
    )
    .unwrap();
    drop(universe);
    std::process::exit(0);
}

/// If this process is a rank, acts as a user's program with this `main`.
fn if_main(main: impl FnOnce(&SimpleCommunicator) -> Result<()>) {
    if std::env::var_os("LOGITRON_FOLDER").is_none() {
        return;
    }
    super::limit_time();
    let outcome = launcher::start_mpi().and_then(|universe| main(&universe.world()));
    if let Err(error) = &outcome {
        // In one write, so that the ranks' lines do not mix.
        let line = format!("Error: {error:?}\n");
        eprint!("{line}");
    }
    std::process::exit(outcome.is_err().into());
}

fn launch() -> Command {
    let launcher = std::env::var("LOGITRON_MPIRUN")
        .expect("LOGITRON_MPIRUN must name the launcher, with any flags");
    let mut words = launcher.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command
        .args(words)
        .args(["-n", &RANKS.to_string()])
        .arg(std::env::current_exe().unwrap());
    command
}

fn start(test: &str, folder: &Path) -> Child {
    start_with(&mut launch(), test, folder)
}

fn start_with(command: &mut Command, test: &str, folder: &Path) -> Child {
    command
        .args([
            &format!("processes::mpi::{test}"),
            "--exact",
            "--nocapture",
            "--include-ignored",
        ])
        .env("LOGITRON_FOLDER", folder);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Whether the job has succeeded, and its complaints.
#[track_caller]
fn ending(command: &mut Command, test: &str) -> (bool, String) {
    let started = Instant::now();
    let output = start_with(command, test, Path::new("."))
        .wait_with_output()
        .unwrap();
    assert!(
        started.elapsed() < 2 * PATIENCE,
        "it was a time limit that ended the job"
    );
    (
        output.status.success(),
        String::from_utf8_lossy(&output.stderr).into_owned(),
    )
}

#[track_caller]
fn assert_job_succeeds(command: &mut Command, test: &str) {
    let (has_succeeded, complaints) = ending(command, test);
    assert!(has_succeeded, "{complaints}");
}

/// Returns the complaints.
#[track_caller]
fn assert_job_fails(command: &mut Command, test: &str, parts: &str) -> String {
    let (has_succeeded, complaints) = ending(command, test);
    assert!(
        !has_succeeded && parts.split('|').all(|part| complaints.contains(part)),
        "{complaints}"
    );
    complaints
}

/// Each rank's result.
fn run(test: &str, folder: &Path) -> [Value; RANKS] {
    let output = start(test, folder).wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    std::array::from_fn(|rank| crate::common::json(folder.join(format!("rank-{rank}"))))
}

fn check(scenario: &Scenario, [a, b, c]: [Value; RANKS]) {
    assert!(a == b && b == c, "{a}\n{b}\n{c}");
    (scenario.check)(a.as_array().unwrap());
}

fn play(test: &str, scenario: Scenario) {
    if_rank(|world, folder| json!((scenario.work)(&Engine::mpi(world).unwrap(), folder)));
    let folder = tempfile::tempdir().unwrap();
    (scenario.prepare)(folder.path());
    check(&scenario, run(test, folder.path()));
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_that_each_lack_a_class_reach_the_single_process_optimum() {
    play(
        "ranks_that_each_lack_a_class_reach_the_single_process_optimum",
        super::MISSING_CLASSES,
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_rank_with_an_empty_shard_gets_the_optimum_too() {
    play(
        "a_rank_with_an_empty_shard_gets_the_optimum_too",
        super::EMPTY_SHARD,
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_bad_shard_fails_all_ranks_with_its_cause_and_they_can_fit_again() {
    play(
        "a_bad_shard_fails_all_ranks_with_its_cause_and_they_can_fit_again",
        super::BAD_SHARD,
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_share_out_a_file_and_a_folder() {
    play("ranks_share_out_a_file_and_a_folder", super::SHARED_FILES);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_that_fall_out_of_step_fail() {
    play("ranks_that_fall_out_of_step_fail", super::OUT_OF_STEP);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn each_part_of_a_split_communicator_fits_its_own_rows() {
    let (parts, learner) = (Sample::new(300, 3, 2).cut(100), LogisticRegression::new());
    if_rank(|world, _| {
        let own = world
            .split_by_color(Color::with_value(world.rank() / 2))
            .unwrap();
        super::described(learner.fit_across(
            &parts[world.rank() as usize].data(),
            &Engine::mpi(&own).unwrap(),
        ))
    });
    let found = run(
        "each_part_of_a_split_communicator_fits_its_own_rows",
        tempfile::tempdir().unwrap().path(),
    );
    super::assert_optimum(&found[1], &learner, &Sample::new(300, 3, 2).select(0..200));
    super::assert_optimum(&found[2], &learner, &parts[2]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs MPI's launcher"]
fn a_killed_rank_ends_the_job_and_the_fit_resumes_from_its_checkpoint() {
    if_rank(|world, folder| {
        let (ranks, victim) = (Engine::mpi(world).unwrap(), folder.join("victim"));
        assert_eq!(ranks.workers(), RANKS);
        match victim.exists() {
            true => json!((super::RESUMED.work)(&ranks, folder)),
            false => super::fit_until_killed(&ranks, folder, 1, move || {
                logitron::save(&victim, &std::process::id()).unwrap()
            }),
        }
    });
    let (test, folder) = (
        "a_killed_rank_ends_the_job_and_the_fit_resumes_from_its_checkpoint",
        tempfile::tempdir().unwrap(),
    );
    let (mut job, victim) = (start(test, folder.path()), folder.path().join("victim"));
    while !victim.exists() && job.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -KILL {}", crate::common::json(victim))])
            .status()
            .unwrap()
            .success()
    );
    let killed = Instant::now();
    assert!(!job.wait_with_output().unwrap().status.success());
    assert!(
        killed.elapsed() < PATIENCE / 4,
        "it was a time limit that ended the job, not the kill"
    );
    check(&super::RESUMED, run(test, folder.path()));
}

fn fit(ranks: &Engine) -> Result<()> {
    LogisticRegression::new()
        .fit_across(
            &Sample::new(300, 3, 2).cut(100)[ranks.worker()].data(),
            ranks,
        )
        .map(drop)
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_rank_that_panics_fails_the_job() {
    if_main(|world| {
        let ranks = Engine::mpi(world)?;
        assert!(world.rank() != 1, "a bug on one rank");
        // One waits in a fit, and one in the user's own code.
        if world.rank() == 0 {
            world.barrier();
        }
        fit(&ranks)
    });
    assert_job_fails(
        &mut launch(),
        "a_rank_that_panics_fails_the_job",
        "a bug on one rank",
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_rank_that_leaves_main_early_fails_the_job() {
    if_main(|world| {
        let ranks = Engine::mpi(world)?;
        if world.rank() == 1 {
            return Ok(());
        }
        fit(&ranks).or_else(|_| fit(&ranks))
    });
    assert_job_fails(
        &mut launch(),
        "a_rank_that_leaves_main_early_fails_the_job",
        "Io: rank 1 left before the fit",
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_rank_that_leaves_between_two_engines_fails_the_job() {
    if_main(|world| {
        let part = world
            .split_by_color(Color::with_value(world.rank() / 2))
            .unwrap();
        fit(&Engine::mpi(&part)?)?;
        fit(&Engine::mpi(world)?)?;
        if world.rank() == 0 {
            return Ok(());
        }
        // Rank 0 is missed in both of its groups.
        fit(&Engine::mpi(world)?).or_else(|error| fit(&Engine::mpi(&part)?).and(Err(error)))
    });
    assert_job_fails(
        &mut launch(),
        "a_rank_that_leaves_between_two_engines_fails_the_job",
        "rank 0 left",
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_that_wait_on_for_one_that_has_left_are_aborted() {
    if_main(|world| {
        let ranks = Engine::mpi(world)?;
        if world.rank() != 2 {
            eprintln!("{}", fit(&ranks).unwrap_err());
            world.barrier();
        }
        Ok(())
    });
    assert_job_fails(
        &mut launch(),
        "ranks_that_wait_on_for_one_that_has_left_are_aborted",
        "left before the fit",
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_that_end_at_their_own_pace_end_cleanly() {
    if_main(|world| {
        let mut ranks = Some(Engine::mpi(world)?);
        ranks.iter().try_for_each(fit)?;
        ranks.take_if(|_| world.rank() == 1);
        world.barrier();
        // A panic that is caught ends nothing, though it drops an engine.
        let engine = Engine::mpi(world)?;
        let unwind = move || {
            let _engine = engine;
            panic!("caught");
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(unwind)).unwrap_err();
        // Longer than the others would wait for a rank that had missed them.
        std::thread::sleep(Duration::from_secs(if world.rank() == 0 { 12 } else { 0 }));
        Ok(())
    });
    assert_job_succeeds(
        &mut launch(),
        "ranks_that_end_at_their_own_pace_end_cleanly",
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_that_all_get_the_same_error_end_without_an_abort() {
    if_main(|world| {
        let ranks = Engine::mpi(world)?;
        LogisticRegression::new()
            .l2(-1.0)
            .fit_across(&Sample::new(50, 3, 2).data(), &ranks)
            .map(drop)
    });
    // `main` prints its error only once MPI has ended in good order.
    let test = "ranks_that_all_get_the_same_error_end_without_an_abort";
    let complaints = assert_job_fails(&mut launch(), test, "Error: InvalidSetting|`l2` is -1");
    assert!(
        !complaints.contains("MPI_ABORT") && !complaints.contains("left before"),
        "{complaints}"
    );
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_single_threaded_mpi_is_refused() {
    if std::env::var_os("LOGITRON_FOLDER").is_some() {
        let universe = mpi::initialize().unwrap();
        assert_refused(
            Engine::mpi(&universe.world()),
            Unsupported,
            "only one thread|Threading::Funneled",
        );
        return;
    }
    assert_job_succeeds(&mut launch(), "a_single_threaded_mpi_is_refused");
}

#[test]
#[ignore = "needs MPI's launcher"]
fn the_example_refuses_tasks_that_mpi_has_not_joined() {
    if_main(|world| fit(&Engine::mpi(world)?));
    let test = "the_example_refuses_tasks_that_mpi_has_not_joined";
    // Without a launcher, a process is rank 0 of 1, as it is under one that MPI cannot talk to.
    let alone = |counts: &[(&str, &str)]| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        for name in launcher::TASK_COUNTS {
            command.env_remove(name);
        }
        command.envs(counts.iter().copied());
        command
    };
    for name in ["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"] {
        assert_job_fails(
            &mut alone(&[(name, "4")]),
            test,
            &format!("{name} is 4|only 1|srun --mpi=pmix|mpirun"),
        );
    }
    assert_job_succeeds(&mut alone(&[]), test);
    assert_job_succeeds(
        &mut alone(&[("SLURM_NTASKS", "4"), ("SLURM_STEP_NUM_TASKS", "1")]),
        test,
    );
    assert_job_succeeds(launch().env("SLURM_NTASKS", "4"), test);
}
