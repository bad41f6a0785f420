//! One-vs-all's members as the outputs of one problem, so that each pass over the rows serves them all.
//!
//! That only gives each a start. Its own fit proves it, and goes on from there if it has to.

use super::{Samples, Settings};
use crate::kernel::parallel;
use crate::losses::{AgainstRest, Loss, LossProperties};
use crate::optimizers::Capability;
use crate::solver::{Composite, Monitor, Shard, Smooth, Stopping, shared_start};

/// The sum's gap has to be within the tolerance of its least member, which may be this many times below the mean.
const LEAST_MEMBER: f64 = 3.0;

/// The members do better alone than after more.
const ITERATIONS: usize = 500;

/// Each member's unknowns, in the coordinates of its own fit.
pub(super) fn shared_starts<T>(
    settings: &Settings,
    loss: &dyn Loss,
    samples: &Samples<'_, T>,
) -> Option<Vec<Vec<f64>>> {
    // Someone who counts or watches a member's iterations is to see all of them.
    let watched = settings.observer.is_some()
        || settings.values.max_iterations.is_some()
        || settings.checkpoint.is_some();
    let own_way = settings.values.balanced
        || settings.values.firth
        || settings.start.is_some()
        || !settings.optimizer().supports(Capability::WarmStart);
    let plain_loss = !loss.is_multinomial() && LossProperties::of(loss).is_provable();
    (!watched && !own_way && plain_loss && settings.values.l1 == 0.0 && settings.values.l2 > 0.0)
        .then_some(())?;

    let (classes, loss) = (samples.data.classes(), AgainstRest(loss));
    let shard: Shard<'_> = settings
        .unchecked_shard(&loss, settings.narrowed(samples.data.clone()).ok()?)
        .ok()?;
    let solve = || {
        let mut function = Composite::new(Smooth::Risk(&shard), settings.penalty(&shard).ok()?);
        function.penalty.separate = true;
        let tolerance = Monitor::new(settings.stopping()).goal(&function).tolerance
            / (LEAST_MEMBER * classes as f64);
        let stopping = Stopping {
            tolerance: Some(tolerance),
            max_iterations: Some(ITERATIONS),
            ..Stopping::default()
        };
        shared_start(&function, &shard, stopping)
    };
    let w = parallel::enter(true, solve)?;
    Some(
        (0..classes)
            .map(|class| w.iter().skip(class).step_by(classes).copied().collect())
            .collect(),
    )
}
