//! Fits across three real processes on loopback. Each test starts its own executable three times, to be the workers.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{PATIENCE, Scenario, assert_failed, described};
use crate::common::{assert_close, numbers};
use crate::scale::sample::{Sample, assert_refused};
use logitron::ErrorKind::{InvalidSetting, Io, Unsupported};
use logitron::timely::dataflow::operators::{Exchange, Probe, ToStream};
use logitron::{AllReduce, Cluster, Engine, LogisticRegression, Result, timely};
use serde_json::{Value, json};

const KEY: &str = "5f1c0e7a9b3d48e2a6c4f8017d2b9e35";
const OTHER_KEY: &str = "5f1c0e7a9b3d48e2a6c4f8017d2b9e36";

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
    let Ok(worker) = std::env::var("LOGITRON_WORKER") else {
        return;
    };
    super::limit_time();
    let (listener, address) = listen();
    tell(json!(address));
    let addresses: Vec<SocketAddr> = serde_json::from_reader(std::io::stdin()).unwrap();
    let cluster =
        Cluster::join_with(listener, worker.parse().unwrap(), &addresses, PATIENCE, KEY).unwrap();
    job(
        &cluster,
        Path::new(&std::env::var_os("LOGITRON_FOLDER").unwrap()),
    );
    drop(cluster);
    std::process::exit(0);
}

struct Worker(Child, Lines<BufReader<ChildStdout>>);

impl Worker {
    fn hear(&mut self) -> Value {
        let said = self
            .1
            .find_map(|line| Some(line.unwrap().strip_prefix("worker says ")?.parse().unwrap()));
        said.unwrap_or_else(|| panic!("the worker is silent: {}", self.complaints()))
    }

    fn complaints(&mut self) -> String {
        std::io::read_to_string(self.0.stderr.as_mut().unwrap()).unwrap()
    }

    /// Asserts that it ends in good order, and that no thread has panicked or printed a warning.
    fn finish(mut self) {
        assert_eq!(
            (self.complaints().as_str(), self.0.wait().unwrap().success()),
            ("", true)
        );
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
        command.args([
            &format!("processes::cluster::{test}"),
            "--exact",
            "--nocapture",
            "--include-ignored",
        ]);
        command
            .env("LOGITRON_WORKER", worker)
            .env("LOGITRON_FOLDER", folder.as_ref());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Worker(child, lines)
    });
    let addresses = json!(workers.each_mut().map(Worker::hear));
    workers
        .iter_mut()
        .for_each(|worker| write!(worker.0.stdin.take().unwrap(), "{addresses}").unwrap());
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
    play(
        "workers_that_each_lack_a_class_reach_the_single_process_optimum",
        super::MISSING_CLASSES,
    );
}

#[test]
fn a_worker_with_an_empty_shard_gets_the_optimum_too() {
    play(
        "a_worker_with_an_empty_shard_gets_the_optimum_too",
        super::EMPTY_SHARD,
    );
}

#[test]
fn workers_share_out_a_file_and_a_folder() {
    play("workers_share_out_a_file_and_a_folder", super::SHARED_FILES);
}

#[test]
fn a_users_own_workers_fit_while_their_dataflows_run() {
    let workers = timely::execute(timely::Config::process(3), |worker| {
        let probe = worker.dataflow::<u64, _, _>(|scope| {
            (0..100_u64)
                .to_stream(scope)
                .container::<Vec<_>>()
                .exchange(|&n| n)
                .probe()
                .0
        });
        let group = Engine::timely(worker);
        let found = (super::EMPTY_SHARD.work)(&group, Path::new("."));
        assert!(probe.done());
        let elsewhere =
            std::thread::scope(|scope| scope.spawn(|| group.sum(&mut [1.0])).join().unwrap());
        assert_refused(elsewhere, Unsupported, "another thread");
        if worker.index() > 0 {
            assert_refused(group.sum(&mut [1.0]), Io, "worker 0 left");
        }
        found
    });
    workers
        .unwrap()
        .join()
        .into_iter()
        .for_each(|found| (super::EMPTY_SHARD.check)(&found.unwrap()));
}

#[test]
fn two_unix_times_reach_the_optimum_of_their_difference() {
    let mut direct = Sample::new(1500, 1500, 2);
    direct
        .x
        .iter_mut()
        .enumerate()
        .for_each(|(n, x)| *x *= f64::from(n % 97 == 0));
    for (row, &class) in direct.y.iter().enumerate() {
        direct.x[(row, 0)] = 1.7e9 + (row * 7_919_113 % 300_000_000) as f64;
        direct.x[(row, 1)] = (row * 613 % 3600 + 1800 * class) as f64;
    }
    let mut stiff = direct.clone();
    stiff
        .x
        .set_column(1, &(direct.x.column(0) + direct.x.column(1)));
    let learner = LogisticRegression::new().l2(1e-3);
    if_worker(|cluster, _| {
        tell(described(learner.fit_across(
            &stiff.clone().sparse(true).cut(500)[cluster.worker()].data(),
            cluster,
        )));
    });
    let mut workers = start("two_unix_times_reach_the_optimum_of_their_difference", ".");
    // The difference's coefficient stands for the two times', which are opposite.
    let factors = Vec::from_iter((0..1500).map(|j| if j == 1 { 2.0 } else { 1.0 }));
    let best = learner
        .penalty_factors(factors)
        .fit_with(&direct.sparse(true).data())
        .unwrap();
    assert_close(
        &numbers(&agreed(&mut workers)["objective"]),
        &[best.report().objective()],
        1e-9,
    );
    workers.into_iter().for_each(Worker::finish);
}

#[test]
fn a_bad_shard_fails_all_workers_with_its_cause_and_they_can_fit_again() {
    play(
        "a_bad_shard_fails_all_workers_with_its_cause_and_they_can_fit_again",
        super::BAD_SHARD,
    );
}

#[test]
fn a_killed_worker_fails_the_others_and_the_fit_resumes_from_its_checkpoint() {
    if_worker(
        |cluster, folder| match std::fs::read_to_string(folder.join("victim")) {
            Ok(victim) => tell(super::fit_until_killed(
                cluster,
                folder,
                victim.parse().unwrap(),
                || tell(json!("ready")),
            )),
            Err(_) => tell(json!((super::RESUMED.work)(cluster, folder))),
        },
    );
    let (test, folder) = (
        "a_killed_worker_fails_the_others_and_the_fit_resumes_from_its_checkpoint",
        tempfile::tempdir().unwrap(),
    );
    for victim in [0, 2] {
        std::fs::write(folder.path().join("victim"), victim.to_string()).unwrap();
        let mut workers = Vec::from(start(test, &folder));
        assert_eq!(workers[victim].hear(), "ready");
        drop(workers.remove(victim));
        let killed = std::time::Instant::now();
        workers
            .iter_mut()
            .for_each(|worker| worker.assert_fails(&format!("Io: worker {victim} was lost")));
        assert!(
            killed.elapsed() < Duration::from_secs(9),
            "it was the silence that was noticed, not the kill"
        );
        workers.into_iter().for_each(Worker::finish);
    }
    std::fs::remove_file(folder.path().join("victim")).unwrap();
    (super::RESUMED.check)(agreed(&mut start(test, &folder)).as_array().unwrap());
}

#[test]
#[cfg(unix)]
fn a_frozen_worker_is_given_up() {
    if_worker(|cluster, _| {
        cluster.sum(&mut [0.0]).unwrap();
        tell(json!("joined"));
        // The vector is too long for the sockets' buffers, so some thread is left waiting to write.
        let error =
            std::iter::repeat_with(|| cluster.sum(&mut vec![0.0; 1 << 21])).find_map(Result::err);
        tell(json!({"error": error.unwrap().to_string()}));
    });
    let mut workers = start("a_frozen_worker_is_given_up", ".");
    agreed(&mut workers);
    let [frozen, mut others @ ..] = workers;
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -STOP {}", frozen.0.id())])
            .status()
            .unwrap()
            .success()
    );
    others
        .iter_mut()
        .for_each(|worker| worker.assert_fails("worker 0 was lost"));
    others.into_iter().for_each(Worker::finish);
}

#[test]
fn a_slow_worker_is_waited_for() {
    if_worker(|cluster, _| {
        std::thread::sleep(Duration::from_secs(if cluster.worker() == 1 {
            12
        } else {
            0
        }));
        let mut values = [1.0, cluster.worker() as f64];
        cluster.sum(&mut values).unwrap();
        tell(json!([values, cluster.rounds(), cluster.bytes()]));
    });
    assert_eq!(
        agreed(&mut start("a_slow_worker_is_waited_for", ".")),
        json!([[3.0, 3.0], 1, 16])
    );
}

#[test]
fn workers_that_fall_out_of_step_fail() {
    play("workers_that_fall_out_of_step_fail", super::OUT_OF_STEP);
}

#[test]
fn joining_fails_with_the_cause() {
    let ((listener, own), (_idle, other)) = (listen(), listen());
    let brief = Duration::from_millis(50);
    assert_refused(Cluster::join(0, &[own], brief, KEY), Io, "cannot listen");
    assert_refused(
        Cluster::local(0, 1, own.port(), KEY),
        Io,
        &format!("cannot listen at {own}"),
    );
    assert_refused(
        Cluster::join(1, &[own], brief, KEY),
        InvalidSetting,
        "count from 0",
    );
    assert_refused(Cluster::local(0, 3, u16::MAX, KEY), InvalidSetting, "ports");
    let join = |worker, addresses| {
        Cluster::join_with(listener.try_clone().unwrap(), worker, addresses, brief, KEY)
    };
    let (twice, first, second) = ([own, own], [own, other], [other, own]);
    assert_refused(join(0, &twice), InvalidSetting, "of its own");
    assert_refused(join(0, &first), Io, "worker 1|did not join");
    assert_refused(join(1, &second), Io, "worker 0|did not join");
}

#[test]
fn sums_are_exact_over_eight_workers() {
    let (listeners, addresses): (Vec<_>, Vec<_>) = (0..8).map(|_| listen()).unzip();
    let work = &|worker: usize, listener| {
        let cluster = Cluster::join_with(listener, worker, &addresses, PATIENCE, KEY).unwrap();
        for length in [0, 1, 200_000] {
            let mut values: Vec<f64> = (0..length).map(|i| (i << worker) as f64).collect();
            cluster.sum(&mut values).unwrap();
            assert!(values.into_iter().eq((0..length).map(|i| (255 * i) as f64)));
        }
    };
    std::thread::scope(|scope| {
        listeners
            .into_iter()
            .enumerate()
            .for_each(|(worker, listener)| _ = scope.spawn(move || work(worker, listener)))
    });
}

/// The lengths of the handshake's messages.
const CHALLENGE: usize = 40;
const RESPONSE: usize = 72;
const VERDICT: usize = 32;

type Count = JoinHandle<Result<f64>>;

/// Joins on a thread, and counts the workers by a sum.
fn count(
    listener: TcpListener,
    worker: usize,
    addresses: &[SocketAddr],
    patience: Duration,
    key: &'static str,
) -> Count {
    let addresses = addresses.to_vec();
    std::thread::spawn(move || {
        let mut count = [1.0];
        Cluster::join_with(listener, worker, &addresses, patience, key)?.sum(&mut count)?;
        Ok(count[0])
    })
}

#[track_caller]
fn assert_pair_forms(workers: [Count; 2]) {
    assert_eq!(
        workers.map(|worker| worker.join().unwrap().unwrap()),
        [2.0; 2]
    );
}

fn receive<const N: usize>(mut socket: &TcpStream) -> [u8; N] {
    let mut message = [0; N];
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.read_exact(&mut message).unwrap();
    message
}

/// Passes one call on to `target`, and returns what the caller and the listener have sent. Each read of the caller's
/// bytes after the handshake goes through `change`.
fn relay(target: SocketAddr, change: fn(&mut Vec<u8>)) -> (SocketAddr, JoinHandle<[Vec<u8>; 2]>) {
    fn pass(from: &TcpStream, to: &TcpStream, change: fn(&mut Vec<u8>)) -> JoinHandle<Vec<u8>> {
        let [mut from, mut to] = [from, to].map(|socket| socket.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut seen = Vec::new();
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                let mut bytes = buffer[..length].to_vec();
                if seen.len() >= RESPONSE {
                    change(&mut bytes);
                }
                seen.extend(&buffer[..length]);
                _ = to.write_all(&bytes);
            }
            _ = to.shutdown(Shutdown::Write);
            seen
        })
    }
    let (listener, address) = listen();
    let relay = std::thread::spawn(move || {
        let caller = listener.accept().unwrap().0;
        let called = TcpStream::connect(target).unwrap();
        [
            pass(&caller, &called, change),
            pass(&called, &caller, |_| ()),
        ]
        .map(|passed| passed.join().unwrap())
    });
    (address, relay)
}

/// Two workers, of which the second reaches the first through a relay.
fn relayed_pair(change: fn(&mut Vec<u8>)) -> ([Count; 2], JoinHandle<[Vec<u8>; 2]>) {
    let [(first, a), (second, b)] = [listen(), listen()];
    let (a, relay) = relay(a, change);
    (
        [
            count(first, 0, &[a, b], PATIENCE, KEY),
            count(second, 1, &[a, b], PATIENCE, KEY),
        ],
        relay,
    )
}

/// What the caller and the listener of a finished job have sent.
fn recorded_job() -> [Vec<u8>; 2] {
    let (workers, relay) = relayed_pair(|_| ());
    assert_pair_forms(workers);
    relay.join().unwrap()
}

#[test]
fn a_short_key_is_refused_with_how_to_make_one() {
    let (listener, own) = listen();
    let join =
        |key: &str| Cluster::join_with(listener.try_clone().unwrap(), 0, &[own], PATIENCE, key);
    assert_refused(
        join(""),
        InvalidSetting,
        "shorter than 32 bytes|openssl rand -hex 32",
    );
    assert_refused(join(&KEY[..31]), InvalidSetting, "shorter than 32 bytes");
    assert!(!format!("{:?}", join(&KEY[..31]).unwrap_err()).contains(&KEY[..8]));
    // As long as what that command prints.
    join(&KEY.repeat(2)).unwrap();
}

#[test]
fn the_key_is_neither_sent_nor_shown() {
    for sent in recorded_job() {
        assert!(
            !sent
                .windows(8)
                .any(|bytes| KEY.as_bytes().windows(8).any(|part| part == bytes))
        );
    }
    let (listener, own) = listen();
    let shown = format!(
        "{:?}",
        Cluster::join_with(listener, 0, &[own], PATIENCE, KEY).unwrap()
    );
    assert!(
        !shown.contains(&KEY[..8]) && !shown.to_lowercase().contains("key"),
        "{shown}"
    );
}

#[test]
fn workers_with_different_keys_both_name_that_cause() {
    let [(first, a), (second, b)] = [listen(), listen()];
    let caller = count(second, 1, &[a, b], PATIENCE, OTHER_KEY);
    let listener = count(first, 0, &[a, b], Duration::from_secs(5), KEY);
    assert_refused(
        caller.join().unwrap(),
        InvalidSetting,
        &format!("worker 0 at {a}|likely has another key"),
    );
    assert_refused(
        listener.join().unwrap(),
        Io,
        &format!("worker 1 at {b} did not join|likely has another key"),
    );
}

#[test]
fn a_worker_of_another_job_is_refused_and_the_job_forms_without_it() {
    let [(first, a), (second, b), (_third, c)] = [listen(), listen(), listen()];
    let first = count(first, 0, &[a, b], PATIENCE, KEY);
    for (addresses, key) in [(&[a, b][..], OTHER_KEY), (&[a, b, c], KEY)] {
        let stranger = count(listen().0, 1, addresses, PATIENCE, key);
        assert_refused(
            stranger.join().unwrap(),
            InvalidSetting,
            "worker 0|not of this job",
        );
    }
    assert_pair_forms([first, count(second, 1, &[a, b], PATIENCE, KEY)]);
}

#[test]
fn a_proof_holds_only_for_the_two_numbers_that_it_was_made_for() {
    let [(first, a), (second, b), (third, c)] = [listen(), listen(), listen()];
    let first = count(first, 0, &[a, b, c], PATIENCE, KEY);
    let second = count(second, 1, &[a, b, c], PATIENCE, KEY);
    // This one takes worker 1 for worker 0.
    let confused = count(listen().0, 2, &[b, a, c], PATIENCE, KEY);
    assert_refused(
        confused.join().unwrap(),
        InvalidSetting,
        "not of this job|other addresses",
    );

    // Worker 2's response, with worker 1's number.
    let (middle, address) = listen();
    let renumbered = count(listen().0, 2, &[address, b, c], PATIENCE, KEY);
    let mut caller = middle.accept().unwrap().0;
    let mut called = TcpStream::connect(a).unwrap();
    caller.write_all(&receive::<CHALLENGE>(&called)).unwrap();
    let mut response = receive::<RESPONSE>(&caller);
    response[0] = 1;
    called.write_all(&response).unwrap();
    assert_eq!(receive(&called), [0; VERDICT]);
    caller.write_all(&[0; VERDICT]).unwrap();
    assert_refused(
        renumbered.join().unwrap(),
        InvalidSetting,
        "not of this job",
    );

    let third = count(third, 2, &[a, b, c], PATIENCE, KEY);
    assert_eq!(
        [first, second, third].map(|worker| worker.join().unwrap().unwrap()),
        [3.0; 3]
    );
}

#[test]
fn a_listener_refuses_the_response_from_an_earlier_job_with_the_same_key() {
    let [earlier, _] = recorded_job();
    let [(first, a), (second, b)] = [listen(), listen()];
    let first = count(first, 0, &[a, b], PATIENCE, KEY);
    let mut socket = TcpStream::connect(a).unwrap();
    receive::<CHALLENGE>(&socket);
    socket.write_all(&earlier[..RESPONSE]).unwrap();
    assert_eq!(receive(&socket), [0; VERDICT]);
    assert_pair_forms([first, count(second, 1, &[a, b], PATIENCE, KEY)]);
}

#[test]
fn a_caller_refuses_an_earlier_verdict_and_its_own_proof() {
    let [_, earlier] = recorded_job();
    for is_reflected in [false, true] {
        let [(stranger, a), (second, b)] = [listen(), listen()];
        let caller = count(second, 1, &[a, b], PATIENCE, KEY);
        let mut socket = stranger.accept().unwrap().0;
        socket.write_all(&earlier[..CHALLENGE]).unwrap();
        let response = receive::<RESPONSE>(&socket);
        let verdict = if is_reflected {
            &response[RESPONSE - VERDICT..]
        } else {
            &earlier[CHALLENGE..][..VERDICT]
        };
        socket.write_all(verdict).unwrap();
        assert_refused(caller.join().unwrap(), InvalidSetting, "not of this job");
    }
}

#[test]
fn idle_and_slow_callers_do_not_hold_up_the_workers() {
    let [(first, a), (second, b)] = [listen(), listen()];
    let first = count(first, 0, &[a, b], PATIENCE, KEY);
    // More than a listener keeps. To wait even a second for each would outlast its patience.
    let mut strangers = Vec::new();
    for n in 0..300 {
        let mut socket = TcpStream::connect(a).unwrap();
        receive::<CHALLENGE>(&socket);
        socket.write_all(&[1; RESPONSE][..n % RESPONSE]).unwrap();
        strangers.push(socket);
    }
    assert_eq!(
        strangers[0].read(&mut [0]).unwrap(),
        0,
        "the oldest has been dropped"
    );
    assert_pair_forms([first, count(second, 1, &[a, b], PATIENCE, KEY)]);
}

#[test]
fn a_worker_answers_while_its_own_call_waits() {
    let [(first, a), (second, b), (third, c)] = [listen(), listen(), listen()];
    let second = count(second, 1, &[a, b, c], PATIENCE, KEY);
    receive::<CHALLENGE>(&TcpStream::connect(b).unwrap());
    let workers = [
        count(first, 0, &[a, b, c], PATIENCE, KEY),
        second,
        count(third, 2, &[a, b, c], PATIENCE, KEY),
    ];
    assert_eq!(
        workers.map(|worker| worker.join().unwrap().unwrap()),
        [3.0; 3]
    );
}

#[test]
fn a_message_that_is_altered_or_repeated_fails_the_sum() {
    let changes: [fn(&mut Vec<u8>); 3] = [
        // A record is a length of 4 bytes, that many bytes, and a code of 32.
        |bytes| bytes[4] ^= 1,
        |bytes| bytes[..4].fill(u8::MAX),
        |bytes| {
            let first_record = 4 + u32::from_le_bytes(bytes[..4].try_into().unwrap()) as usize + 32;
            *bytes = bytes[..first_record].repeat(2);
        },
    ];
    for change in changes {
        let ([first, second], _) = relayed_pair(change);
        assert_refused(
            first.join().unwrap(),
            Io,
            "worker 1 was lost|altered on the way",
        );
        assert_refused(second.join().unwrap(), Io, "worker 0 was lost");
    }
}
