//! Shards in temporary files.

use std::ops::Range;
use std::sync::Arc;

use crate::inputs::{Names, Observations, Targets};
use crate::kernel::{Dense, Design, Pattern, Tape};
use crate::outcomes::Result;

pub(crate) struct Spill {
    numbers: Tape<f64>,
    indices: Tape<u32>,
    starts: Tape<usize>,
    classes: Tape<u16>,
}

/// Where a shard's lists lie. Those that it lacks are empty.
pub(crate) struct Spilled {
    features: usize,
    starts: Range<usize>,
    indices: Range<usize>,
    values: Range<usize>,
    classes: Range<usize>,
    soft: Range<usize>,
    weights: Range<usize>,
    offsets: Range<usize>,
    weight_unit: f64,
    names: Names,
}

impl Spill {
    /// The files are made for the first shard that needs them.
    pub fn append(spill: &mut Option<Self>, data: &Observations<'_>) -> Result<Spilled> {
        let spill = match spill {
            Some(spill) => spill,
            None => spill.insert(Self {
                numbers: Tape::new()?,
                indices: Tape::new()?,
                starts: Tape::new()?,
                classes: Tape::new()?,
            }),
        };
        let (design, mut starts, mut indices, mut values) =
            (&data.design, vec![0], Vec::new(), Vec::new());
        for row in 0..data.rows() {
            design.for_each(row, |column, value| {
                indices.extend(design.is_sparse().then_some(column as u32));
                values.push(value);
            });
            starts.push(values.len());
        }
        let (classes, soft) = match &data.targets {
            Targets::Classes(classes) => (&classes[..], &[][..]),
            Targets::Soft(soft) => (&[][..], &soft[..]),
        };
        Ok(Spilled {
            features: design.features(),
            starts: spill
                .starts
                .append(if design.is_sparse() { &starts } else { &[] })?,
            indices: spill.indices.append(&indices)?,
            values: spill.numbers.append(&values)?,
            classes: spill.classes.append(classes)?,
            soft: spill.numbers.append(soft)?,
            weights: spill
                .numbers
                .append(data.weights.as_deref().map_or(&[], Vec::as_slice))?,
            offsets: spill
                .numbers
                .append(data.offsets.as_deref().map_or(&[], Vec::as_slice))?,
            weight_unit: data.weight_unit,
            names: data.names.clone(),
        })
    }

    pub fn read(&self, at: &Spilled) -> Result<Observations<'static>> {
        let list = |range: &Range<usize>| {
            (!range.is_empty())
                .then(|| self.numbers.read(range.clone()).map(Arc::new))
                .transpose()
        };
        let values = self.numbers.read(at.values.clone())?;
        let design = if at.starts.is_empty() {
            Design::dense(Dense::owned(
                values,
                at.classes.len() + at.soft.len(),
                at.features,
            ))
        } else {
            let (starts, indices) = (
                self.starts.read(at.starts.clone())?,
                self.indices.read(at.indices.clone())?,
            );
            Design::sparse(
                Pattern::new(
                    starts.into(),
                    indices.into(),
                    at.features,
                    ["row", "column"],
                )?
                .0,
                values.into(),
            )
        };
        let classes = Targets::Classes(self.classes.read(at.classes.clone())?.into());
        let (targets, weights, offsets) = (
            list(&at.soft)?.map_or(classes, Targets::Soft),
            list(&at.weights)?,
            list(&at.offsets)?,
        );
        Ok(Observations {
            design,
            targets,
            weights,
            offsets,
            weight_unit: at.weight_unit,
            names: at.names.clone(),
        })
    }
}
