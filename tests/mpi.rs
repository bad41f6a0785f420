//! Fits across three real processes under `mpirun`. Each test has it start the test's own executable, to be the ranks.

mod common;
mod processes;
#[path = "scale/sample.rs"]
mod sample;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use logitron::mpi::topology::{Color, Communicator, SimpleCommunicator};
use logitron::{AllReduce, Engine, LogisticRegression, mpi};
use processes::{PATIENCE, Scenario};
use sample::Sample;
use serde_json::{Value, json};

const RANKS: usize = 3;

/// If this process is a rank, does the job, leaves its result in the test's folder and exits.
fn if_rank(job: impl FnOnce(&SimpleCommunicator, &Path) -> Value) {
    let Some(folder) = std::env::var_os("LOGITRON_FOLDER") else { return };
    processes::limit_time();
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let (world, folder) = (universe.world(), Path::new(&folder));
    std::fs::write(folder.join(format!("rank-{}", world.rank())), job(&world, folder).to_string()).unwrap();
    drop(universe);
    std::process::exit(0);
}

fn start(test: &str, folder: &Path) -> Child {
    let launcher = std::env::var("LOGITRON_MPIRUN").expect("LOGITRON_MPIRUN must name the launcher, with any flags");
    let mut words = launcher.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["-n", &RANKS.to_string()]).arg(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture", "--include-ignored"]).env("LOGITRON_FOLDER", folder);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Each rank's result.
fn run(test: &str, folder: &Path) -> [Value; RANKS] {
    let output = start(test, folder).wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::array::from_fn(|rank| common::json(folder.join(format!("rank-{rank}"))))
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
    play("ranks_that_each_lack_a_class_reach_the_single_process_optimum", processes::MISSING_CLASSES);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_rank_with_an_empty_shard_gets_the_optimum_too() {
    play("a_rank_with_an_empty_shard_gets_the_optimum_too", processes::EMPTY_SHARD);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn a_bad_shard_fails_all_ranks_with_its_cause_and_they_can_fit_again() {
    play("a_bad_shard_fails_all_ranks_with_its_cause_and_they_can_fit_again", processes::BAD_SHARD);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_share_out_a_file_and_a_folder() {
    play("ranks_share_out_a_file_and_a_folder", processes::SHARED_FILES);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn ranks_that_fall_out_of_step_fail() {
    play("ranks_that_fall_out_of_step_fail", processes::OUT_OF_STEP);
}

#[test]
#[ignore = "needs MPI's launcher"]
fn each_part_of_a_split_communicator_fits_its_own_rows() {
    let (parts, learner) = (Sample::new(300, 3, 2).cut(100), LogisticRegression::new());
    if_rank(|world, _| {
        let own = world.split_by_color(Color::with_value(world.rank() / 2)).unwrap();
        processes::described(learner.fit_across(&parts[world.rank() as usize].data(), &Engine::mpi(&own).unwrap()))
    });
    let found = run("each_part_of_a_split_communicator_fits_its_own_rows", tempfile::tempdir().unwrap().path());
    processes::assert_optimum(&found[1], &learner, &Sample::new(300, 3, 2).select(0..200));
    processes::assert_optimum(&found[2], &learner, &parts[2]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs MPI's launcher"]
fn a_killed_rank_ends_the_job_and_the_fit_resumes_from_its_checkpoint() {
    if_rank(|world, folder| {
        let (ranks, victim) = (Engine::mpi(world).unwrap(), folder.join("victim"));
        assert_eq!(ranks.workers(), RANKS);
        match victim.exists() {
            true => json!((processes::RESUMED.work)(&ranks, folder)),
            false => processes::fit_until_killed(&ranks, folder, 1, move || {
                logitron::save(&victim, &std::process::id()).unwrap()
            }),
        }
    });
    let (test, folder) =
        ("a_killed_rank_ends_the_job_and_the_fit_resumes_from_its_checkpoint", tempfile::tempdir().unwrap());
    let (mut job, victim) = (start(test, folder.path()), folder.path().join("victim"));
    while !victim.exists() && job.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(
        Command::new("sh").args(["-c", &format!("kill -KILL {}", common::json(victim))]).status().unwrap().success()
    );
    let killed = Instant::now();
    assert!(!job.wait_with_output().unwrap().status.success());
    assert!(killed.elapsed() < PATIENCE / 4, "it was a time limit that ended the job, not the kill");
    check(&processes::RESUMED, run(test, folder.path()));
}
