//! One-vs-all's members as the outputs of one problem, so that each pass over the rows serves them all.
//!
//! That only gives each a start. Its own fit proves it, and goes on from there if it has to.

use super::Settings;
use crate::inputs::Observations;
use crate::kernel::parallel;
use crate::losses::{AgainstRest, Loss, LossProperties};
use crate::optimizers::Capability;
use crate::solver::{Composite, Monitor, Smooth, Stopping, shared_start};

/// The sum's gap has to be within the tolerance of its least member, which may be this many times below the mean.
const LEAST_MEMBER: f64 = 3.0;

/// Beyond this many joint iterations, separate fits are quicker.
const ITERATIONS: usize = 500;

/// Each member's unknowns, in the coordinates of its own fit.
pub(super) fn shared_starts(
    settings: &Settings,
    loss: &dyn Loss,
    data: &Observations<'_>,
) -> Option<Vec<Vec<f64>>> {
    if !may_share(settings, loss) {
        return None;
    }
    let classes = data.classes();
    let loss = AgainstRest(loss);
    let data = settings.narrowed(data.clone()).ok()?;
    let shard = settings.unchecked_shard(&loss, data).ok()?;
    let solve = || {
        let mut function = Composite::new(Smooth::Risk(&shard), settings.penalty(&shard).ok()?);
        function.penalty.separate = true;
        let tolerance = Monitor::new(settings.stopping()).goal(&function).tolerance;
        let stopping = Stopping {
            tolerance: Some(tolerance / (LEAST_MEMBER * classes as f64)),
            max_iterations: Some(ITERATIONS),
            ..Stopping::default()
        };
        shared_start(&function, &shard, stopping)
    };
    let w = parallel::enter(true, solve)?;
    let of_class = |class: usize| w.iter().skip(class).step_by(classes).copied().collect();
    Some((0..classes).map(of_class).collect())
}

fn may_share(settings: &Settings, loss: &dyn Loss) -> bool {
    let values = &settings.values;
    // Someone who counts or watches a member's iterations is to see all of them.
    let is_watched = settings.observer.is_some()
        || values.max_iterations.is_some()
        || settings.checkpoint.is_some();
    let goes_its_own_way = values.balanced
        || values.firth
        || settings.start.is_some()
        || !settings.optimizer().supports(Capability::WarmStart);
    let is_plain_loss = !loss.is_multinomial() && LossProperties::of(loss).is_provable();
    let is_ridge = values.l1 == 0.0 && values.l2 > 0.0;
    is_plain_loss && is_ridge && !is_watched && !goes_its_own_way
}
