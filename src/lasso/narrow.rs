//! The risk on a working set's columns.

use nalgebra::DVector;

use crate::penalty::Penalty;
use crate::risk::{Layout, Shape, Shard};

pub(super) struct Narrow<'a> {
    /// A copy of the columns, or else the whole data.
    pub shard: Shard<'a>,
    /// The whole problem's number for each unknown that may move.
    pub unknowns: Vec<usize>,
    /// The shard's number for each of those. It may have many more, which stay zero.
    pub places: Vec<usize>,
    /// The whole problem's number for each of the shard's columns and rows, unless that is its own.
    columns: Option<Vec<usize>>,
    rows: Option<Vec<usize>>,
}

impl<'a> Narrow<'a> {
    /// For a set, with the columns of some more unknowns that are `likely` to be wanted. They are copied if there is room,
    /// and a pass over the copy is much shorter.
    pub fn new(whole: &Shard<'a>, set: &[usize], likely: &[usize]) -> Self {
        let (shape, mut columns) = (whole.shape(), features_of(whole.layout(), likely));
        let copy = SetShape::of(whole, likely).columns;
        let mut narrow =
            if 2 * columns.len() <= shape.layout.features && shape.room.permits(shape.copy_bytes(copy.row_length)) {
                let (shard, rows) = whole.narrowed(&columns);
                columns.extend(shape.layout.intercept.then_some(shape.layout.features));
                Self { shard, unknowns: Vec::new(), places: Vec::new(), columns: Some(columns), rows }
            } else {
                Self { shard: whole.twin(), unknowns: Vec::new(), places: Vec::new(), columns: None, rows: None }
            };
        narrow.adopt(set);
        narrow
    }

    /// The same dense columns in `f32`, if there is room for both.
    pub fn rounded(&self) -> Option<Shard<'a>> {
        let (shape, added) = (self.shard.shape(), self.shard.design.rounded_bytes());
        let taken = if self.columns.is_some() { self.shard.design.bytes() } else { 0 };
        (!shape.sparse && added > 0 && taken + added <= shape.room.for_method()).then(|| self.shard.rounded())
    }

    /// Lets another set move, if it has all its columns. Returns whether it has.
    pub fn adopt(&mut self, set: &[usize]) -> bool {
        let layout = self.shard.layout();
        let place = |&unknown: &usize| match &self.columns {
            Some(columns) => {
                Some(layout.unknown(columns.binary_search(&layout.column(unknown)).ok()?, layout.output(unknown)))
            }
            None => Some(unknown),
        };
        let Some(places) = set.iter().map(place).collect() else { return false };
        (self.unknowns, self.places) = (set.to_vec(), places);
        true
    }

    /// Whether all of a set may move, and not much more.
    pub fn suits(&self, set: &[usize]) -> bool {
        self.unknowns.len() <= 2 * set.len() + 40
            && set.iter().all(|unknown| self.unknowns.binary_search(unknown).is_ok())
    }

    /// Whether it has far more columns than a set needs.
    pub fn is_wasteful_for(&self, set: &[usize]) -> bool {
        self.shard.layout().features > 4 * set.len() + 100
    }

    pub fn penalty(&self, whole: &Penalty) -> Penalty {
        self.columns.as_ref().map_or_else(|| whole.clone(), |columns| whole.on_columns(columns))
    }

    /// The values of the unknowns that may move, from among the whole problem's.
    pub fn select(&self, whole: &[f64]) -> DVector<f64> {
        DVector::from_iterator(self.unknowns.len(), self.unknowns.iter().map(|&unknown| whole[unknown]))
    }

    /// All the shard's unknowns, from those that may move.
    pub fn spread(&self, w: &DVector<f64>) -> Vec<f64> {
        let mut all = vec![0.0; self.shard.layout().unknowns()];
        self.places.iter().zip(w.as_slice()).for_each(|(&place, &w)| all[place] = w);
        all
    }

    /// The reverse of [`in_first_order`](Self::in_first_order).
    pub fn in_own_order(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(rows) = &self.rows else { return values };
        values.chunks_exact(rows.len()).flat_map(|plane| rows.iter().map(|&row| plane[row])).collect()
    }

    /// Values for all the scores, with the rows in their first order.
    pub fn in_first_order(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(rows) = &self.rows else { return values };
        let mut ordered = vec![0.0; values.len()];
        for (to, from) in ordered.chunks_exact_mut(rows.len()).zip(values.chunks_exact(rows.len())) {
            rows.iter().zip(from).for_each(|(&row, &value)| to[row] = value);
        }
        ordered
    }
}

/// What the cost of solving on a set depends on.
#[derive(Clone, Copy)]
pub(super) struct SetShape {
    /// Of a copy of its columns.
    pub columns: Shape,
    pub members: usize,
    /// The time to form and factorise their Hessian.
    pub newton_cost: f64,
}

impl SetShape {
    pub fn of(shard: &Shard<'_>, set: &[usize]) -> Self {
        let (shape, features) = (shard.shape(), features_of(shard.layout(), set).len());
        let [row_length, entries] = if shape.sparse {
            let mut counts = vec![0_u32; shape.layout.columns()];
            set.iter().for_each(|&unknown| counts[shape.layout.column(unknown)] += 1);
            [1, u32::MAX].map(|most| shard.design.probed_row_length(|j| counts[j].min(most) as usize))
        } else {
            [features, set.len()]
        };
        let columns = Shape { layout: Layout { features, ..shape.layout }, row_length, ..shape };
        Self { columns, members: set.len(), newton_cost: shape.newton_cost_on(set.len(), entries) }
    }
}

/// The features of some rising unknowns.
fn features_of(layout: Layout, set: &[usize]) -> Vec<usize> {
    let mut features: Vec<usize> = set.iter().filter_map(|&unknown| layout.feature(unknown)).collect();
    features.dedup();
    features
}
