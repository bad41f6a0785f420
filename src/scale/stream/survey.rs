//! The first pass over shards, which checks every value and finds the classes and the columns.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Shards;
use super::shards::{check_unchanged, with_shard};
use crate::inputs::{ColumnKinds, Dataset, Features, RowWeights, Weights};
use crate::kernel::{Real, parallel};
use crate::learners::Settings;
use crate::outcomes::{Result, ensure, limits};
use crate::solver::choose_centre;

pub(super) struct Survey<L> {
    /// Each class's name and total weight, which may be zero.
    pub classes: BTreeMap<L, (String, f64)>,
    /// The rows that have weight, and their stored entries.
    pub rows: usize,
    pub entries: usize,
    /// `None` until a shard has rows.
    pub columns: Option<ShardColumns>,
    pub centre: Option<Arc<Vec<f64>>>,
    /// The classes that a shard's `class_weights` lists, each with its name and its factor.
    pub listed: BTreeMap<L, (String, f64)>,
    /// The one that a shard has named.
    pub event: Option<L>,
    pub weights: RowWeights,
    pub dropped_rows: usize,
    /// The rows of each local shard.
    pub sizes: Vec<usize>,
}

pub(super) struct ShardColumns {
    pub width: usize,
    /// Whether all shards are sparse, and so may be narrower than the widest.
    pub sparse: bool,
    pub offsets: usize,
    pub names: Option<Arc<[String]>>,
    pub convention: Option<String>,
    pub kinds: ColumnKinds,
}

pub(super) fn check_total_weight(total: f64) -> Result<()> {
    ensure!(
        total.is_normal(),
        InvalidValue,
        "the sum of the weights is out of range: rescale them"
    );
    Ok(())
}

fn merge_weights(own: RowWeights, other: RowWeights) -> Result<RowWeights> {
    let declared = agreed(own.declared, other.declared, "weights_are")?;
    let has_fractions = [own.kind, other.kind].contains(&Some(Weights::Sampling));
    Ok(RowWeights {
        declared,
        kind: declared
            .or(has_fractions.then_some(Weights::Sampling))
            .or(own.kind)
            .or(other.kind),
        total: own.total + other.total,
        heaviest: own.heaviest.max(other.heaviest),
    })
}

/// What either of two shards has set.
fn agreed<V: PartialEq>(own: Option<V>, other: Option<V>, setting: &str) -> Result<Option<V>> {
    ensure!(
        own.is_none() || other.is_none() || own == other,
        InvalidSetting,
        "the shards differ in their `{setting}`: give all the same"
    );
    Ok(own.or(other))
}

impl<L: Ord + Clone + Send> Survey<L> {
    pub fn empty() -> Self {
        Self {
            classes: BTreeMap::new(),
            rows: 0,
            entries: 0,
            columns: None,
            centre: None,
            listed: BTreeMap::new(),
            event: None,
            weights: RowWeights::default(),
            dropped_rows: 0,
            sizes: Vec::new(),
        }
    }

    pub fn new<S: Shards<Label = L> + ?Sized>(shards: &S, settings: &Settings) -> Result<Self> {
        let one = |index| {
            with_shard(shards, index, |data| {
                Self::of_shard(data, shards.convention(index))
            })
        };
        let part = |indices: Range<usize>| {
            indices
                .map(one)
                .try_fold(Self::empty(), |all, next| all.merge(next?))
        };
        let survey = parallel::reduce(0..shards.count(), 64, &part, |left, right| {
            left?.merge(right?)
        })?;
        Ok(Self {
            centre: survey.find_centre(shards, settings)?,
            ..survey
        })
    }

    fn of_shard<T: Real>(shard: &Dataset<'_, T, L>, convention: Option<String>) -> Result<Self> {
        let part = shard.as_part();
        let (labels, data) = part.encode()?;
        data.require_finite()?;
        let (rows, design) = (data.rows(), &data.design);
        let mut classes: BTreeMap<_, _> = part
            .weighted_classes()
            .map(|class| (class.clone(), (part.class_name(class), 0.0)))
            .collect();
        let totals = data
            .class_weights()
            .into_iter()
            .map(|total| total * data.weight_unit);
        classes.extend(
            labels
                .into_iter()
                .zip(data.names.classes.iter().cloned().zip(totals)),
        );
        let columns = (rows > 0).then(|| ShardColumns {
            width: design.features(),
            sparse: design.is_sparse(),
            offsets: data.offsets_per_row(),
            names: data.names.features.clone(),
            convention,
            kinds: data.names.kinds.clone(),
        });
        let listed = shard.weighted_classes();
        let listed = listed
            .map(|class| {
                (
                    class.clone(),
                    (shard.class_name(class), shard.class_factor(class)),
                )
            })
            .collect();
        Ok(Self {
            classes,
            rows,
            entries: rows * design.row_length(),
            columns,
            centre: None,
            listed,
            event: shard.event.clone(),
            weights: shard.row_weight_summary(),
            dropped_rows: shard.dropped_rows,
            sizes: vec![rows],
        })
    }

    pub fn merge(mut self, other: Self) -> Result<Self> {
        for (class, (name, total)) in other.classes {
            self.classes.entry(class).or_insert((name, 0.0)).1 += total;
        }
        ensure!(
            self.classes.len() <= limits::CLASSES,
            Classes,
            "the labels have more than {} classes, the limit: if the target is continuous, bin it",
            limits::CLASSES
        );
        let columns = match (self.columns, other.columns) {
            (Some(own), Some(other)) => Some(own.merge(&other)?),
            (own, other) => own.or(other),
        };
        self.listed.extend(other.listed);
        self.event = agreed(self.event, other.event, "event")?;
        self.weights = merge_weights(self.weights, other.weights)?;
        self.dropped_rows += other.dropped_rows;
        self.sizes.extend(other.sizes);
        Ok(Self {
            rows: self.rows + other.rows,
            entries: self.entries + other.entries,
            columns,
            ..self
        })
    }

    /// A shard may lack a class that it weighs, but the whole may not.
    pub fn check_listed(&self) -> Result<()> {
        for (class, (name, _)) in &self.listed {
            let found = self.classes.contains_key(class);
            ensure!(
                found,
                InvalidSetting,
                "`class_weights` lists {name}, which no row has: check its spelling"
            );
        }
        Ok(())
    }

    /// The centre of rows spread over all local shards. Any one shard may be too small or too odd to stand for the rest.
    fn find_centre<S: Shards + ?Sized>(
        &self,
        shards: &S,
        settings: &Settings,
    ) -> Result<Option<Arc<Vec<f64>>>> {
        const PROBES: usize = 27;
        let Some(columns) = self
            .columns
            .as_ref()
            .filter(|columns| columns.width > 0 && settings.centres())
        else {
            return Ok(None);
        };
        let rows: usize = self.sizes.iter().sum();
        let (mut probes, mut first) = (
            (0..PROBES)
                .map(|n| (2 * n + 1) * rows / (2 * PROBES))
                .peekable(),
            0,
        );
        let (mut starts, mut indices, mut values) = (vec![0_usize], Vec::new(), Vec::new());
        for (index, &size) in self.sizes.iter().enumerate() {
            if probes.peek().is_some_and(|&row| row < first + size) {
                with_shard(shards, index, |data| {
                    let design = data.as_part().encode()?.1.design;
                    check_unchanged(design.rows() == size && design.features() <= columns.width)?;
                    while let Some(row) = probes.next_if(|&row| row < first + size) {
                        design.for_each(row - first, |column, value| {
                            indices.push(column);
                            values.push(value);
                        });
                        starts.push(indices.len());
                    }
                    Ok(())
                })?;
            }
            first += size;
        }
        let probes = Features::csr(columns.width, &starts, &indices, &values)?;
        if columns.sparse {
            return Ok(choose_centre(&probes.design));
        }
        Ok(choose_centre(
            &Features::column_major(probes.to_matrix().as_slice(), PROBES)?.design,
        ))
    }
}

impl ShardColumns {
    fn merge(self, other: &Self) -> Result<Self> {
        if let (Some(a), Some(b)) = (&self.convention, &other.convention) {
            ensure!(
                a == b,
                Shape,
                "one shard's columns were read with {a} and another's with {b}: give all readers the same coding, or set `zero_based`"
            );
        }
        let (width, sparse) = (self.width.max(other.width), self.sparse && other.sparse);
        let (a, b) = (self.width, other.width);
        ensure!(
            sparse || a == b,
            Shape,
            "one shard has {a} features and another {b}: give all the same columns, and read tables with one coding"
        );
        ensure!(
            self.names == other.names,
            Shape,
            "the shards' features have different names: give all the same columns, and read tables with one coding"
        );
        let (a, b) = (self.offsets, other.offsets);
        ensure!(
            a == b,
            Shape,
            "one shard has {a} offsets to a row and another {b}: give offsets to all or to none"
        );
        Ok(Self {
            width,
            sparse,
            convention: self.convention.or_else(|| other.convention.clone()),
            ..self
        })
    }
}
