//! Fits across three real processes on loopback. Each test starts its own executable three times, to be the workers.

mod common;
mod processes;
#[path = "scale/sample.rs"]
mod sample;

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use common::{assert_close, numbers};
use logitron::ErrorKind::{InvalidSetting, Io, Unsupported};
use logitron::timely::dataflow::operators::{Exchange, Probe, ToStream};
use logitron::{AllReduce, Cluster, Engine, LogisticRegression, timely};
use processes::{PATIENCE, Scenario, assert_failed, described};
use sample::{Sample, assert_refused};
use serde_json::{Value, json};

fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Sends a value from a worker to its test.
fn tell(value: Value) {
    println!("\nworker says {value}");
}

/// If this process is a worker, joins the others, does the job and exits. It is given the test's folder.
fn if_worker(job: impl FnOnce(&Cluster, &Path)) {
    let Ok(worker) = std::env::var("LOGITRON_WORKER") else { return };
    processes::limit_time();
    let (listener, address) = listen();
    tell(json!(address));
    let addresses: Vec<SocketAddr> = serde_json::from_reader(std::io::stdin()).unwrap();
    let cluster = Cluster::join_with(listener, worker.parse().unwrap(), &addresses, PATIENCE).unwrap();
    job(&cluster, Path::new(&std::env::var_os("LOGITRON_FOLDER").unwrap()));
    drop(cluster);
    std::process::exit(0);
}

struct Worker(Child, Lines<BufReader<ChildStdout>>);

impl Worker {
    fn hear(&mut self) -> Value {
        let said = self.1.find_map(|line| Some(line.unwrap().strip_prefix("worker says ")?.parse().unwrap()));
        said.unwrap_or_else(|| panic!("the worker is silent: {}", self.complaints()))
    }

    fn complaints(&mut self) -> String {
        std::io::read_to_string(self.0.stderr.as_mut().unwrap()).unwrap()
    }

    /// Asserts that it ends in good order, and that no thread has panicked or printed a warning.
    fn finish(mut self) {
        assert_eq!((self.complaints().as_str(), self.0.wait().unwrap().success()), ("", true));
    }

    #[track_caller]
    fn assert_fails(&mut self, parts: &str) {
        assert_failed(&self.hear(), parts);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// Starts the named test as three workers. The system chooses their ports.
fn start(test: &str, folder: impl AsRef<Path>) -> [Worker; 3] {
    let mut workers = ["0", "1", "2"].map(|worker| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([test, "--exact", "--nocapture", "--include-ignored"]);
        command.env("LOGITRON_WORKER", worker).env("LOGITRON_FOLDER", folder.as_ref());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Worker(child, lines)
    });
    let addresses = json!(workers.each_mut().map(Worker::hear));
    workers.iter_mut().for_each(|worker| write!(worker.0.stdin.take().unwrap(), "{addresses}").unwrap());
    workers
}

/// The next value, which has to be the same on all workers.
#[track_caller]
fn agreed(workers: &mut [Worker; 3]) -> Value {
    let [a, b, c] = workers.each_mut().map(Worker::hear);
    assert!(a == b && b == c, "{a}\n{b}\n{c}");
    a
}

fn play(test: &str, scenario: Scenario) {
    if_worker(|cluster, folder| tell(json!((scenario.work)(cluster, folder))));
    let folder = tempfile::tempdir().unwrap();
    (scenario.prepare)(folder.path());
    let mut workers = start(test, &folder);
    (scenario.check)(agreed(&mut workers).as_array().unwrap());
    workers.into_iter().for_each(Worker::finish);
}

#[test]
fn workers_that_each_lack_a_class_reach_the_single_process_optimum() {
    play("workers_that_each_lack_a_class_reach_the_single_process_optimum", processes::MISSING_CLASSES);
}

#[test]
fn a_worker_with_an_empty_shard_gets_the_optimum_too() {
    play("a_worker_with_an_empty_shard_gets_the_optimum_too", processes::EMPTY_SHARD);
}

#[test]
fn workers_share_out_a_file_and_a_folder() {
    play("workers_share_out_a_file_and_a_folder", processes::SHARED_FILES);
}

#[test]
fn a_users_own_workers_fit_while_their_dataflows_run() {
    let workers = timely::execute(timely::Config::process(3), |worker| {
        let probe = worker.dataflow::<u64, _, _>(|scope| {
            (0..100_u64).to_stream(scope).container::<Vec<_>>().exchange(|&n| n).probe().0
        });
        let group = Engine::timely(worker);
        let found = (processes::EMPTY_SHARD.work)(&group, Path::new("."));
        assert!(probe.done());
        let elsewhere = std::thread::scope(|scope| scope.spawn(|| group.sum(&mut [1.0])).join().unwrap());
        assert_refused(elsewhere, Unsupported, "another thread");
        if worker.index() > 0 {
            assert_refused(group.sum(&mut [1.0]), Io, "worker 0 left");
        }
        found
    });
    workers.unwrap().join().into_iter().for_each(|found| (processes::EMPTY_SHARD.check)(&found.unwrap()));
}

#[test]
fn two_unix_times_reach_the_optimum_of_their_difference() {
    let mut direct = Sample::new(1500, 1500, 2);
    direct.x.iter_mut().enumerate().for_each(|(n, x)| *x *= f64::from(n % 97 == 0));
    for (row, &class) in direct.y.iter().enumerate() {
        direct.x[(row, 0)] = 1.7e9 + (row * 7_919_113 % 300_000_000) as f64;
        direct.x[(row, 1)] = (row * 613 % 3600 + 1800 * class) as f64;
    }
    let mut stiff = direct.clone();
    stiff.x.set_column(1, &(direct.x.column(0) + direct.x.column(1)));
    let learner = LogisticRegression::new().l2(1e-3);
    if_worker(|cluster, _| {
        tell(described(learner.fit_across(&stiff.clone().sparse(true).cut(500)[cluster.worker()].data(), cluster)));
    });
    let mut workers = start("two_unix_times_reach_the_optimum_of_their_difference", ".");
    // The difference's coefficient stands for the two times', which are opposite.
    let factors = Vec::from_iter((0..1500).map(|j| if j == 1 { 2.0 } else { 1.0 }));
    let best = learner.penalty_factors(factors).fit_with(&direct.sparse(true).data()).unwrap();
    assert_close(&numbers(&agreed(&mut workers)["objective"]), &[best.report().objective()], 1e-9);
    workers.into_iter().for_each(Worker::finish);
}

#[test]
fn a_bad_shard_fails_all_workers_with_its_cause_and_they_can_fit_again() {
    play("a_bad_shard_fails_all_workers_with_its_cause_and_they_can_fit_again", processes::BAD_SHARD);
}

#[test]
fn a_killed_worker_fails_the_others_and_the_fit_resumes_from_its_checkpoint() {
    if_worker(|cluster, folder| match std::fs::read_to_string(folder.join("victim")) {
        Ok(victim) => {
            tell(processes::fit_until_killed(cluster, folder, victim.parse().unwrap(), || tell(json!("ready"))))
        }
        Err(_) => tell(json!((processes::RESUMED.work)(cluster, folder))),
    });
    let (test, folder) =
        ("a_killed_worker_fails_the_others_and_the_fit_resumes_from_its_checkpoint", tempfile::tempdir().unwrap());
    for victim in [0, 2] {
        std::fs::write(folder.path().join("victim"), victim.to_string()).unwrap();
        let mut workers = Vec::from(start(test, &folder));
        assert_eq!(workers[victim].hear(), "ready");
        drop(workers.remove(victim));
        let killed = std::time::Instant::now();
        workers.iter_mut().for_each(|worker| worker.assert_fails(&format!("Io: worker {victim} was lost")));
        assert!(killed.elapsed() < Duration::from_secs(9), "it was the silence that was noticed, not the kill");
        workers.into_iter().for_each(Worker::finish);
    }
    std::fs::remove_file(folder.path().join("victim")).unwrap();
    (processes::RESUMED.check)(agreed(&mut start(test, &folder)).as_array().unwrap());
}

#[test]
#[cfg(unix)]
fn a_frozen_worker_is_given_up() {
    if_worker(|cluster, _| {
        cluster.sum(&mut [0.0]).unwrap();
        tell(json!("joined"));
        // The vector is too long for the sockets' buffers, so some thread is left waiting to write.
        let error = std::iter::repeat_with(|| cluster.sum(&mut vec![0.0; 1 << 21])).find_map(Result::err);
        tell(json!({"error": error.unwrap().to_string()}));
    });
    let mut workers = start("a_frozen_worker_is_given_up", ".");
    agreed(&mut workers);
    let [frozen, mut others @ ..] = workers;
    assert!(Command::new("sh").args(["-c", &format!("kill -STOP {}", frozen.0.id())]).status().unwrap().success());
    others.iter_mut().for_each(|worker| worker.assert_fails("worker 0 was lost"));
    others.into_iter().for_each(Worker::finish);
}

#[test]
fn a_slow_worker_is_waited_for() {
    if_worker(|cluster, _| {
        std::thread::sleep(Duration::from_secs(if cluster.worker() == 1 { 12 } else { 0 }));
        let mut values = [1.0, cluster.worker() as f64];
        cluster.sum(&mut values).unwrap();
        tell(json!([values, cluster.rounds(), cluster.bytes()]));
    });
    assert_eq!(agreed(&mut start("a_slow_worker_is_waited_for", ".")), json!([[3.0, 3.0], 1, 16]));
}

#[test]
fn workers_that_fall_out_of_step_fail() {
    play("workers_that_fall_out_of_step_fail", processes::OUT_OF_STEP);
}

#[test]
fn joining_fails_with_the_cause() {
    let ((listener, own), (_idle, other)) = (listen(), listen());
    let brief = Duration::from_millis(50);
    assert_refused(Cluster::join(0, &[own], brief), Io, "cannot listen");
    assert_refused(Cluster::local(0, 1, own.port()), Io, &format!("cannot listen at {own}"));
    assert_refused(Cluster::join(1, &[own], brief), InvalidSetting, "count from 0");
    assert_refused(Cluster::local(0, 3, u16::MAX), InvalidSetting, "ports");
    let join = |worker, addresses| Cluster::join_with(listener.try_clone().unwrap(), worker, addresses, brief);
    let (twice, first, second) = ([own, own], [own, other], [other, own]);
    assert_refused(join(0, &twice), InvalidSetting, "of its own");
    assert_refused(join(0, &first), Io, "worker 1|did not join");
    assert_refused(join(1, &second), Io, "worker 0|did not join");
}

#[test]
fn sums_are_exact_over_eight_workers() {
    let (listeners, addresses): (Vec<_>, Vec<_>) = (0..8).map(|_| listen()).unzip();
    let work = &|worker: usize, listener| {
        let cluster = Cluster::join_with(listener, worker, &addresses, PATIENCE).unwrap();
        for length in [0, 1, 200_000] {
            let mut values: Vec<f64> = (0..length).map(|i| (i << worker) as f64).collect();
            cluster.sum(&mut values).unwrap();
            assert!(values.into_iter().eq((0..length).map(|i| (255 * i) as f64)));
        }
    };
    std::thread::scope(|scope| {
        listeners.into_iter().enumerate().for_each(|(worker, listener)| _ = scope.spawn(move || work(worker, listener)))
    });
}
