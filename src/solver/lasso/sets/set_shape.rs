//! What the cost of solving on a set depends on.

use crate::solver::risk::{Layout, Shape, Shard};

#[derive(Clone, Copy)]
pub(super) struct SetShape {
    /// Of a copy of the set's columns.
    pub columns: Shape,
    pub members: usize,
    /// The time to form and factorise their Hessian.
    pub newton_cost: f64,
}

impl SetShape {
    pub fn of(shard: &Shard<'_>, set: &[usize]) -> Self {
        let mut columns = shard.shape();
        let layout = columns.layout;
        columns.layout.features = features_of(layout, set).len();
        columns.row_length = columns.layout.features;
        // A row's entries among the members, where a column counts once for each of its classes in the set.
        let mut entries = set.len();
        if columns.sparse {
            let mut classes = vec![0_u32; layout.columns()];
            for &unknown in set {
                classes[layout.column(unknown)] += 1;
            }
            columns.row_length = shard
                .design
                .probed_row_length(|j| usize::from(classes[j] > 0));
            entries = shard.design.probed_row_length(|j| classes[j] as usize);
        }
        Self {
            columns,
            members: set.len(),
            newton_cost: shard.shape().newton_cost_on(set.len(), entries),
        }
    }

    /// For some `members` of streamed `columns`, over which they are taken to be spread evenly.
    pub fn of_streamed(columns: Shape, members: usize) -> Self {
        let entries = (members * (columns.row_length + 1)).div_ceil(columns.layout.columns());
        Self {
            columns,
            members,
            newton_cost: columns.newton_cost_on(members, entries),
        }
    }

    /// The price of a new matrix. A step takes a pass, and about a nanosecond for each entry of the matrix.
    pub fn steps_to_a_matrix(self) -> f64 {
        self.newton_cost / (self.columns.pass_cost() + self.members.pow(2) as f64)
    }
}

/// The features of some rising unknowns.
pub(super) fn features_of(layout: Layout, set: &[usize]) -> Vec<usize> {
    let mut features: Vec<usize> = set
        .iter()
        .filter_map(|&unknown| layout.feature(unknown))
        .collect();
    features.dedup();
    features
}
