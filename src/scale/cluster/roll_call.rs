//! Before each sum, every MPI rank says how long its vector is, or that it is leaving.
//!
//! MPI may hang or give a wrong sum if the lengths differ, and it waits for ever for a rank that has left.

use mpi::collective::{CommunicatorCollectives, SystemOperation};
use mpi::request::{Request, StaticScope};
use mpi::topology::{Communicator, SimpleCommunicator};

use crate::outcomes::{Result, fail};
use crate::scale::stream::out_of_step;

/// A length, its negative, and the rank if it is leaving. Their maxima give the longest, the shortest and one that leaves.
type Answer = [i64; 3];

const NONE: i64 = i64::MIN;

/// Fails on all ranks that call it, unless every rank does so with this length.
pub(super) fn check_all_present(ranks: &SimpleCommunicator, length: usize) -> Result<()> {
    let length = length as i64;
    let own: Answer = [length, -length, NONE];
    let mut maxima = [NONE; 3];
    // A farewell cannot block, and MPI matches no blocking collective with one that does not.
    mpi::request::scope(|scope| {
        ranks
            .immediate_all_reduce_into(scope, &own, &mut maxima, SystemOperation::max())
            .wait_without_status();
    });
    let [_, _, leaver] = maxima;
    if leaver != NONE {
        return Err(fail!(
            Io,
            "rank {leaver} left before the fit was over: see its error, and fit on every rank"
        ));
    }
    if maxima == own {
        Ok(())
    } else {
        Err(out_of_step())
    }
}

/// The answer of a rank that is leaving. It does not block, because the rank may belong to several groups.
pub(super) struct Farewell {
    ranks: &'static SimpleCommunicator,
    request: Request<'static, Answer>,
}

pub(super) enum Heard {
    Nothing(Farewell),
    /// Some rank wanted a sum, and has got an error. It may try again, so the farewell has been repeated.
    Sum(Farewell),
    AllLeave,
}

impl Farewell {
    pub fn new(ranks: &'static SimpleCommunicator) -> Self {
        // A request that outlives its call needs static buffers. They are small, and the process is ending.
        let [own, maxima] = Box::leak(Box::new([[NONE, NONE, i64::from(ranks.rank())]; 2]));
        Self {
            ranks,
            request: ranks.immediate_all_reduce_into(
                StaticScope,
                &*own,
                maxima,
                SystemOperation::max(),
            ),
        }
    }

    pub fn listen(self) -> Heard {
        let Self { ranks, request } = self;
        match request.test_with_data() {
            Err(request) => Heard::Nothing(Self { ranks, request }),
            Ok((_, [NONE, ..])) => Heard::AllLeave,
            Ok(_) => Heard::Sum(Self::new(ranks)),
        }
    }
}
