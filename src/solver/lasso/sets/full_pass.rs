//! The pass of a check: every unknown's slope at each dual point of a batch.

use super::narrow::{Narrow, in_first_order};
use super::screening::Screen;
use super::slopes::Slopes;
use crate::outcomes::Result;
use crate::solver::certify::DualPoint;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{COPIED_ENTRY, Risk, Shard};

pub(super) enum FullPass<'a> {
    /// One pass has found them all. They lie as `Shard::correlate_each` has them.
    Taken(Vec<f64>),
    /// Each dual point gets a pass when its turn comes, unless a screen spares it that.
    Deferred {
        shard: &'a Shard<'a>,
        duals: &'a [&'a DualPoint],
        screen: Option<&'a mut Screen>,
    },
}

impl<'a> FullPass<'a> {
    /// For the dual points of a set, whose formulas speak of the columns of its `narrow` risk, if it has one.
    pub fn new(
        whole: &'a dyn Risk,
        narrow: Option<&Narrow<'_>>,
        duals: &'a [&'a DualPoint],
        screen: Option<&'a mut Screen>,
    ) -> Result<Self> {
        Ok(match whole.in_memory() {
            Some(shard) if screen.is_some() || duals.len() == 1 => Self::Deferred {
                shard,
                duals,
                screen,
            },
            Some(shard) => Self::Taken(correlate(shard, None, duals)),
            None => {
                let features = narrow.and_then(Narrow::features);
                let own = narrow.map_or(whole, Narrow::risk).shape();
                let slope_bytes = duals.len() * own.layout.outputs * size_of::<f64>();
                let bytes_to_a_row = slope_bytes + COPIED_ENTRY * own.row_length;
                let of_shard = |shard: &Shard<'_>| correlate(shard, features, duals);
                Self::Taken(whole.summed()?.sum_curvature(bytes_to_a_row, &of_shard)?)
            }
        })
    }

    /// Brings the slopes to one of the dual points, which is that of a `penalty`.
    pub fn read(&mut self, index: usize, penalty: &Penalty, slopes: &mut Slopes) {
        match self {
            Self::Taken(all) => slopes.select(penalty.layout, all, index),
            Self::Deferred {
                shard,
                duals,
                screen,
            } => {
                let dual = duals[index].slopes(shard);
                match screen {
                    Some(screen) => screen.correlate(shard, penalty, &dual, &mut slopes.values),
                    None => slopes.values = shard.correlate(&dual),
                }
            }
        }
    }
}

/// One shard's part. If the dual points are formulas on some `features`, one copy of those serves them all.
fn correlate(shard: &Shard<'_>, features: Option<&[usize]>, duals: &[&DualPoint]) -> Vec<f64> {
    let slopes: Vec<_> = match features {
        Some(features) => {
            let (copy, rows) = shard.narrowed(features);
            let of_copy = duals.iter().map(|dual| dual.slopes(&copy).into_owned());
            of_copy
                .map(|slopes| in_first_order(rows.as_deref(), slopes).into())
                .collect()
        }
        None => duals.iter().map(|dual| dual.slopes(shard)).collect(),
    };
    let slopes: Vec<&[f64]> = slopes.iter().map(AsRef::as_ref).collect();
    shard.correlate_each(&slopes)
}
