//! The risk on a working set's columns, in memory or streamed.

use super::set_shape::{SetShape, features_of};
use crate::outcomes::Result;
use crate::solver::certify::DualPoint;
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};

/// A copy of columns repays itself if the whole has this many times as many.
const FEATURES_TO_A_COPIED_ONE: usize = 2;

/// Members that a set has no use for slow each step, but a change of members takes a pass. So there may be this many times
/// as many as it needs, and a few more.
const SPARE_MEMBERS_FACTOR: usize = 2;
const FEW_SPARE_MEMBERS: usize = 40;

/// The same for the columns of a copy, which takes several passes to replace.
const SPARE_COLUMNS_FACTOR: usize = 4;
const FEW_SPARE_COLUMNS: usize = 100;

/// What a set's passes read.
enum Source<'a> {
    /// A copy of some columns, or a twin of the whole.
    InMemory(Box<Shard<'a>>),
    StreamedCopy(Box<dyn Risk + 'a>),
    StreamedWhole(&'a dyn Risk),
}

pub(super) struct Narrow<'a> {
    source: Source<'a>,
    /// The unknowns that may move, among the whole problem's.
    pub members: Subset,
    /// The same among those of [`risk`](Self::risk). It may have many more, which stay zero.
    pub own: Subset,
    /// The whole problem's number for each column of a copy, the intercept's included.
    columns: Option<Vec<usize>>,
    /// The same for each row, if they have moved.
    rows: Option<Vec<usize>>,
}

impl<'a> Narrow<'a> {
    /// For a set, with the columns of the unknowns that are `likely` to be wanted, among which is the set. They are copied
    /// if there is room, and a pass over the copy is much shorter.
    pub fn new(whole: &'a dyn Risk, set: &[usize], likely: &[usize]) -> Result<Self> {
        let shape = whole.shape();
        let mut features = features_of(shape.layout, likely);
        let has_room = |shard| {
            let row_length = SetShape::of(shard, likely).columns.row_length;
            shape.budget.permits(shape.copy_bytes(row_length))
        };
        let is_copied = FEATURES_TO_A_COPIED_ONE * features.len() <= shape.layout.features
            && whole.in_memory().is_none_or(has_room);
        let (source, rows) = match whole.in_memory() {
            Some(shard) if is_copied => {
                let (copy, rows) = shard.narrowed(&features);
                (Source::InMemory(Box::new(copy)), rows)
            }
            Some(shard) => (Source::InMemory(Box::new(shard.twin())), None),
            None if is_copied => (
                Source::StreamedCopy(whole.summed()?.on_columns(&features)?),
                None,
            ),
            None => (Source::StreamedWhole(whole), None),
        };
        if shape.layout.intercept {
            features.push(shape.layout.features);
        }
        let mut narrow = Self {
            source,
            members: Subset::none(shape.layout.unknowns()),
            own: Subset::none(0),
            columns: is_copied.then_some(features),
            rows,
        };
        narrow.adopt(set);
        Ok(narrow)
    }

    pub fn risk(&self) -> &dyn Risk {
        match &self.source {
            Source::InMemory(shard) => &**shard,
            Source::StreamedCopy(copy) => &**copy,
            Source::StreamedWhole(whole) => *whole,
        }
    }

    /// The same dense columns in `f32`, if there is room for both.
    pub fn rounded(&self) -> Option<Shard<'a>> {
        let Source::InMemory(shard) = &self.source else {
            return None;
        };
        let shape = shard.shape();
        let added = shard.design.rounded_bytes();
        let taken = if self.columns.is_some() {
            shard.design.bytes()
        } else {
            0
        };
        (!shape.sparse && added > 0 && taken + added <= shape.budget.for_method())
            .then(|| shard.rounded())
    }

    /// Of the members, on the columns that a pass reads.
    pub fn shape(&self) -> SetShape {
        let columns = self.risk().shape();
        match &self.source {
            Source::InMemory(shard) => SetShape {
                columns,
                ..SetShape::of(shard, &self.own.places)
            },
            _ => SetShape::of_streamed(columns, self.own.len()),
        }
    }

    /// The whole problem's number for each feature of a copy.
    pub fn features(&self) -> Option<&[usize]> {
        let columns = self.columns.as_ref()?;
        Some(&columns[..self.risk().layout().features])
    }

    pub fn penalty(&self, whole: &Penalty) -> Penalty {
        match &self.columns {
            Some(columns) => whole.on_columns(columns),
            None => whole.clone(),
        }
    }

    /// Whether all of a set may move, and not much more.
    pub fn suits(&self, set: &[usize]) -> bool {
        self.members.len() <= SPARE_MEMBERS_FACTOR * set.len() + FEW_SPARE_MEMBERS
            && set
                .iter()
                .all(|&unknown| self.members.position(unknown).is_some())
    }

    /// Lets another set move, if it has all its columns and not far more. Returns whether it has.
    pub fn reuse_for(&mut self, set: &[usize]) -> bool {
        let most_features = SPARE_COLUMNS_FACTOR * set.len() + FEW_SPARE_COLUMNS;
        self.risk().layout().features <= most_features && self.adopt(set)
    }

    fn adopt(&mut self, set: &[usize]) -> bool {
        let layout = self.risk().layout();
        let own_place = |&unknown: &usize| {
            let Some(columns) = &self.columns else {
                return Some(unknown);
            };
            let column = columns.binary_search(&layout.column(unknown)).ok()?;
            Some(layout.unknown(column, layout.output(unknown)))
        };
        let Some(places) = set.iter().map(own_place).collect() else {
            return false;
        };
        self.members.places = set.to_vec();
        self.own = Subset {
            places,
            whole: layout.unknowns(),
        };
        true
    }

    /// Values for all scores, from the order of the whole data's rows to that of these.
    pub fn in_own_order(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(rows) = &self.rows else {
            return values;
        };
        values
            .chunks_exact(rows.len())
            .flat_map(|plane| rows.iter().map(|&row| plane[row]))
            .collect()
    }

    /// The reverse of [`in_own_order`](Self::in_own_order).
    pub fn in_first_order(&self, values: Vec<f64>) -> Vec<f64> {
        in_first_order(self.rows.as_deref(), values)
    }

    /// A dual point of these rows, as one of the whole data's.
    pub fn for_the_whole(&self, dual: DualPoint) -> DualPoint {
        match dual {
            DualPoint::Slopes(slopes) => DualPoint::Slopes(self.in_first_order(slopes)),
            formula @ DualPoint::Formula(_) => formula,
        }
    }
}

/// Values for all the scores of a copy whose `rows` may have moved, with those in their first order.
pub(super) fn in_first_order(rows: Option<&[usize]>, values: Vec<f64>) -> Vec<f64> {
    let Some(rows) = rows else { return values };
    let height = rows.len().max(1);
    let mut ordered = vec![0.0; values.len()];
    for (to, from) in ordered
        .chunks_exact_mut(height)
        .zip(values.chunks_exact(height))
    {
        for (&row, &value) in rows.iter().zip(from) {
            to[row] = value;
        }
    }
    ordered
}
