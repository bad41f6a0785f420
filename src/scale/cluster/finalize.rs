//! A rank that finalizes MPI tells those that it has fitted with.
//!
//! Leaving `main` drops the `Universe`, and `MPI_Finalize` then waits for ranks that are waiting for this one's sum. But
//! first it deletes the attributes of `MPI_COMM_SELF`, which is the standard's way for a library to run last. An engine's
//! own `Drop` would not do: a rank can leave between two engines, and one that is dropped need not be leaving.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::attribute::CommAttribute;
use mpi::topology::traits::AnyCommunicator;
use mpi::topology::{Communicator, CommunicatorRelation, SimpleCommunicator};

use super::roll_call::{Farewell, Heard};

/// The time that the others have to report their errors and finalize too, which an abort would cut short.
const GRACE: Duration = Duration::from_secs(10);

/// Between two looks at the others, which may work on for hours.
const PAUSE: Duration = Duration::from_millis(1);

/// The exit codes that Rust gives a `main` that fails, and one that panics.
const FAILED: i32 = 1;
const PANICKED: i32 = 101;

/// A copy of a user's communicator. No message on it can meet one of theirs, and it lasts until MPI ends.
#[derive(Clone, Copy)]
struct Duplicate {
    ranks: &'static SimpleCommunicator,
    /// Two threads may fit at once, and their sums must not meet either.
    thread: ThreadId,
}

/// The attribute. It is never cloned, since `CLONE_ON_DUP` is false.
#[derive(Clone, Default)]
struct FinalizeHook(RefCell<Vec<Duplicate>>);

impl CommAttribute for FinalizeHook {}

fn with_duplicates<R>(action: impl FnOnce(&mut Vec<Duplicate>) -> R) -> R {
    // MPI hands an attribute to any thread that asks.
    static LOCK: Mutex<()> = Mutex::new(());
    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let mut own = SimpleCommunicator::self_comm();
    loop {
        match own.get_attr::<FinalizeHook>() {
            Some(hook) => return action(&mut hook.0.borrow_mut()),
            None => own.set_attr(FinalizeHook::default()),
        }
    }
}

/// The same ranks, on a communicator where each will say that it leaves. The first call for a group waits for all of them.
pub(super) fn watched(ranks: &impl Communicator) -> &'static SimpleCommunicator {
    let thread = thread::current().id();
    let is_same = |known: &&Duplicate| {
        known.thread == thread && ranks.compare(known.ranks) == CommunicatorRelation::Congruent
    };
    if let Some(known) = with_duplicates(|all| all.iter().find(is_same).copied()) {
        return known.ranks;
    }
    let ranks = Box::leak(Box::new(ranks.duplicate()));
    with_duplicates(|all| all.push(Duplicate { ranks, thread }));
    ranks
}

impl Drop for FinalizeHook {
    fn drop(&mut self) {
        if thread::panicking() {
            SimpleCommunicator::world().abort(PANICKED);
        }
        let mut farewells = Vec::from_iter(
            self.0
                .get_mut()
                .iter()
                .map(|duplicate| Farewell::new(duplicate.ranks)),
        );
        let mut missed_since = None;
        while !farewells.is_empty() {
            thread::sleep(PAUSE);
            // The others have had their error, but may now wait for this rank in the user's own code.
            if missed_since.is_some_and(|since: Instant| since.elapsed() > GRACE) {
                SimpleCommunicator::world().abort(FAILED);
            }
            for farewell in std::mem::take(&mut farewells) {
                match farewell.listen() {
                    Heard::Nothing(farewell) => farewells.push(farewell),
                    Heard::Sum(farewell) => {
                        missed_since.get_or_insert_with(Instant::now);
                        farewells.push(farewell);
                    }
                    Heard::AllLeave => {}
                }
            }
        }
    }
}
