//! The risk on a working set's columns.

use nalgebra::DVector;

use crate::solver::penalty::Penalty;
use crate::solver::risk::{Layout, Shape, Shard};

pub(crate) struct Narrow<R> {
    /// A copy of the columns, or else the whole data.
    pub shard: R,
    layout: Layout,
    /// The whole problem's number for each unknown that may move.
    pub unknowns: Vec<usize>,
    /// The shard's number for each of those. It may have many more, which stay zero.
    pub places: Vec<usize>,
    /// The whole problem's number for each of the shard's columns and rows, unless that is its own.
    columns: Option<Vec<usize>>,
    rows: Option<Vec<usize>>,
}

impl<'a> Narrow<Shard<'a>> {
    /// For a set, with the columns of some more unknowns that are `likely` to be wanted. They are copied if there is room,
    /// and a pass over the copy is much shorter.
    pub fn new(whole: &Shard<'a>, set: &[usize], likely: &[usize]) -> Self {
        let (shape, columns) = (whole.shape(), features_of(whole.layout(), likely));
        let copy = SetShape::of(whole, likely).columns;
        if 2 * columns.len() <= shape.layout.features
            && shape.budget.permits(shape.copy_bytes(copy.row_length))
        {
            let (shard, rows) = whole.narrowed(&columns);
            return Self {
                rows,
                ..Self::of(shard, shape.layout, Some(columns), set)
            };
        }
        Self::of(whole.twin(), shape.layout, None, set)
    }

    /// The same dense columns in `f32`, if there is room for both.
    pub fn rounded(&self) -> Option<Shard<'a>> {
        let (shape, added) = (self.shard.shape(), self.shard.design.rounded_bytes());
        let taken = if self.columns.is_some() {
            self.shard.design.bytes()
        } else {
            0
        };
        (!shape.sparse && added > 0 && taken + added <= shape.budget.for_method())
            .then(|| self.shard.rounded())
    }
}

impl<R> Narrow<R> {
    /// For a set, on a `shard` of some `features` of the `whole`, or of all.
    pub fn of(shard: R, whole: Layout, mut features: Option<Vec<usize>>, set: &[usize]) -> Self {
        let layout = Layout {
            features: features.as_ref().map_or(whole.features, Vec::len),
            ..whole
        };
        features
            .iter_mut()
            .for_each(|columns| columns.extend(whole.intercept.then_some(whole.features)));
        let mut narrow = Self {
            shard,
            layout,
            unknowns: Vec::new(),
            places: Vec::new(),
            columns: features,
            rows: None,
        };
        narrow.adopt(set);
        narrow
    }

    /// Those of a copy.
    pub fn features(&self) -> Option<&[usize]> {
        self.columns
            .as_ref()
            .map(|columns| &columns[..self.layout.features])
    }

    /// Lets another set move, if it has all its columns. Returns whether it has.
    pub fn adopt(&mut self, set: &[usize]) -> bool {
        let layout = self.layout;
        let place = |&unknown: &usize| match &self.columns {
            Some(columns) => Some(layout.unknown(
                columns.binary_search(&layout.column(unknown)).ok()?,
                layout.output(unknown),
            )),
            None => Some(unknown),
        };
        let Some(places) = set.iter().map(place).collect() else {
            return false;
        };
        (self.unknowns, self.places) = (set.to_vec(), places);
        true
    }

    /// Whether all of a set may move, and not much more.
    pub fn suits(&self, set: &[usize]) -> bool {
        self.unknowns.len() <= 2 * set.len() + 40
            && set
                .iter()
                .all(|unknown| self.unknowns.binary_search(unknown).is_ok())
    }

    /// Whether it has far more columns than a set needs.
    pub fn is_wasteful_for(&self, set: &[usize]) -> bool {
        self.layout.features > 4 * set.len() + 100
    }

    pub fn penalty(&self, whole: &Penalty) -> Penalty {
        self.columns
            .as_ref()
            .map_or_else(|| whole.clone(), |columns| whole.on_columns(columns))
    }

    /// The values of the unknowns that may move, from among the whole problem's.
    pub fn select(&self, whole: &[f64]) -> DVector<f64> {
        DVector::from_iterator(
            self.unknowns.len(),
            self.unknowns.iter().map(|&unknown| whole[unknown]),
        )
    }

    /// All the shard's unknowns, from those that may move.
    pub fn spread(&self, w: &DVector<f64>) -> Vec<f64> {
        spread(self.layout.unknowns(), &self.places, w.as_slice())
    }

    /// The reverse of [`in_first_order`](Self::in_first_order).
    pub fn in_own_order(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(rows) = &self.rows else {
            return values;
        };
        values
            .chunks_exact(rows.len())
            .flat_map(|plane| rows.iter().map(|&row| plane[row]))
            .collect()
    }

    /// See [`in_first_order`].
    pub fn in_first_order(&self, values: Vec<f64>) -> Vec<f64> {
        in_first_order(self.rows.as_deref(), values)
    }
}

/// All unknowns, of which those at some `places` have values and the others are zero.
pub(crate) fn spread(unknowns: usize, places: &[usize], values: &[f64]) -> Vec<f64> {
    let mut all = vec![0.0; unknowns];
    places
        .iter()
        .zip(values)
        .for_each(|(&place, &value)| all[place] = value);
    all
}

/// Values for all the scores of a copy whose `rows` may have moved, with those in their first order.
pub(crate) fn in_first_order(rows: Option<&[usize]>, values: Vec<f64>) -> Vec<f64> {
    let Some(rows) = rows else { return values };
    let mut ordered = vec![0.0; values.len()];
    for (to, from) in ordered
        .chunks_exact_mut(rows.len().max(1))
        .zip(values.chunks_exact(rows.len().max(1)))
    {
        rows.iter()
            .zip(from)
            .for_each(|(&row, &value)| to[row] = value);
    }
    ordered
}

/// What the cost of solving on a set depends on.
#[derive(Clone, Copy)]
pub(crate) struct SetShape {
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
            set.iter()
                .for_each(|&unknown| counts[shape.layout.column(unknown)] += 1);
            [1, u32::MAX].map(|most| {
                shard
                    .design
                    .probed_row_length(|j| counts[j].min(most) as usize)
            })
        } else {
            [features, set.len()]
        };
        let columns = Shape {
            layout: Layout {
                features,
                ..shape.layout
            },
            row_length,
            ..shape
        };
        Self {
            columns,
            members: set.len(),
            newton_cost: shape.newton_cost_on(set.len(), entries),
        }
    }

    /// The price of a new matrix. A step takes a pass, and about a nanosecond for each entry of the matrix.
    pub fn steps_to_a_matrix(self) -> f64 {
        self.newton_cost / (self.columns.pass_cost() + self.members.pow(2) as f64)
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
}

/// The features of some rising unknowns.
pub(crate) fn features_of(layout: Layout, set: &[usize]) -> Vec<usize> {
    let mut features: Vec<usize> = set
        .iter()
        .filter_map(|&unknown| layout.feature(unknown))
        .collect();
    features.dedup();
    features
}
