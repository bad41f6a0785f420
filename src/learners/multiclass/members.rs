//! Several binary problems on one matrix: a strategy's splits, or one for each label.

use std::sync::Arc;

use super::Split;
use crate::inputs::{Names, Observations, Targets};
use crate::kernel::parallel;
use crate::models::Decoder;
use crate::outcomes::{Error, Result, StopFlag, ensure, fail, limits};

#[derive(Clone)]
pub(crate) enum Members {
    Splits(Splits),
    Labels(LabelLists),
}

#[derive(Clone)]
pub(crate) struct Splits {
    pub list: Arc<[Split]>,
    /// How the members' scores are joined, if the strategy is a built-in one.
    pub decoder: Option<Decoder>,
    pub index: ClassIndex,
}

/// The rows of each class, so that a split of few classes need not look at all rows.
#[derive(Clone, Debug)]
pub(crate) struct ClassIndex {
    rows: Vec<Vec<usize>>,
    /// The weight of each class.
    totals: Vec<f64>,
}

#[derive(Clone)]
pub(crate) struct LabelLists {
    /// Ready to print.
    pub names: Arc<[String]>,
    /// Each row's labels, by their places among the sorted ones.
    pub by_row: Vec<Arc<[usize]>>,
}

impl Members {
    pub fn of_splits(
        data: &Observations<'_>,
        splits: impl IntoIterator<Item = Split>,
        decoder: Option<Decoder>,
    ) -> Result<Self> {
        Ok(Self::Splits(Splits {
            list: checked_splits(data, splits)?.into(),
            decoder,
            index: ClassIndex::new(data),
        }))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Splits(splits) => splits.list.len(),
            Self::Labels(labels) => labels.names.len(),
        }
    }

    pub fn are_one_vs_all(&self) -> bool {
        let Self::Splits(Splits { list, index, .. }) = self else {
            return false;
        };
        let against_rest = (0..index.classes()).map(|class| Split::against_rest([class]));
        list.iter().cloned().eq(against_rest)
    }

    /// The same members for a `part` that consists of some of the `rows`.
    pub fn on_rows(&self, rows: &[usize], part: &Observations<'_>) -> Self {
        match self {
            Self::Splits(splits) => Self::Splits(Splits {
                list: splits.list.clone(),
                decoder: splits.decoder.clone(),
                index: ClassIndex::new(part),
            }),
            Self::Labels(labels) => Self::Labels(LabelLists {
                names: labels.names.clone(),
                by_row: rows.iter().map(|&row| labels.by_row[row].clone()).collect(),
            }),
        }
    }

    /// One member's rows, with their binary targets.
    pub fn pose<'a>(&self, data: &Observations<'a>, member: usize) -> Result<Observations<'a>> {
        match self {
            Self::Splits(splits) => splits.index.pose(data, &splits.list[member]),
            Self::Labels(labels) => Ok(labels.pose(data, member)),
        }
    }

    /// Puts a member's name in front of its error.
    pub fn blame(&self, member: usize, whole: &Names, error: Error) -> Error {
        match self {
            Self::Splits(splits) => {
                let [negative, positive] = splits.list[member].side_names(whole);
                error.within(format_args!("class {positive} against {negative}"))
            }
            Self::Labels(labels) => error.within(format_args!("label {}", labels.names[member])),
        }
    }

    /// What some work makes of each member's rows, in parallel. It fails if an observer raises `stop`.
    pub fn map<'a, R: Send>(
        &self,
        data: &Observations<'a>,
        stop: &StopFlag,
        work: &(dyn Fn(usize, Observations<'a>) -> Result<R> + Sync),
    ) -> Result<Vec<R>> {
        let results = parallel::try_map(self.count(), &|member| {
            stop.check()?;
            let rows = self.pose(data, member)?;
            work(member, rows).map_err(|error| self.blame(member, &data.names, error))
        });
        stop.check()?;
        results
    }
}

/// Fails unless a strategy can split these rows.
pub(super) fn check_splittable(data: &Observations<'_>) -> Result<()> {
    if matches!(data.targets, Targets::Soft(_)) || data.names.has_offsets {
        return Err(not_splittable());
    }
    data.require_finite()
}

pub(crate) fn not_splittable() -> Error {
    fail!(
        Unsupported,
        "a multiclass strategy takes no offsets or soft targets: use `SoftmaxRegression` or the binary learner itself"
    )
}

pub(super) fn checked_splits(
    data: &Observations<'_>,
    splits: impl IntoIterator<Item = Split>,
) -> Result<Vec<Split>> {
    let splits = Vec::from_iter(splits.into_iter().take(limits::MEMBERS + 1));
    let features = data.design.features();
    ensure!(
        splits.len() <= limits::MEMBERS
            && splits.len().saturating_mul(features) <= limits::COEFFICIENTS,
        TooLarge,
        "the binary problems for {} classes and {features} features are past the limits of {} problems and {} coefficients: use `OneVsAll` or `SoftmaxRegression`, or merge classes",
        data.classes(),
        limits::MEMBERS,
        limits::COEFFICIENTS
    );
    Ok(splits)
}

impl ClassIndex {
    pub(super) fn new(data: &Observations<'_>) -> Self {
        let mut rows = vec![Vec::new(); data.classes()];
        for row in 0..data.rows() {
            rows[data.targets.class(row)].push(row);
        }
        let totals = data.class_weights();
        Self { rows, totals }
    }

    pub fn classes(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn pose<'a>(
        &self,
        data: &Observations<'a>,
        split: &Split,
    ) -> Result<Observations<'a>> {
        let sides = split.sides(self.classes())?;
        let names = split.names(&sides, &data.names, &self.totals);
        if sides.has_all() {
            return Ok(sides.relabel(data.clone(), names));
        }
        let classes = (0..self.classes()).filter(|&class| sides.has(class));
        let mut rows = Vec::from_iter(classes.flat_map(|class| &self.rows[class]).copied());
        // The stable sort merges sorted runs.
        rows.sort();
        Ok(sides.relabel(data.subset(&rows), names))
    }
}

impl LabelLists {
    /// The rows that have each label.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.names.len()];
        for &label in self.by_row.iter().flat_map(|list| &**list) {
            counts[label] += 1;
        }
        counts
    }

    /// Fails unless each label can be learnt from these rows.
    pub(super) fn check(&self, data: &Observations<'_>) -> Result<()> {
        let count = self.names.len();
        let features = data.design.features();
        let offsets = data.offsets_per_row();
        ensure!(
            count <= limits::MEMBERS && count.saturating_mul(features) <= limits::COEFFICIENTS,
            TooLarge,
            "{count} labels of {features} features are past the limits of {} labels and {} coefficients: drop the rare labels",
            limits::MEMBERS,
            limits::COEFFICIENTS
        );
        ensure!(
            offsets == 0 || offsets == count,
            Shape,
            "each row has {offsets} offsets, but this model needs {count}: one for each label"
        );
        data.require_finite()?;
        for (name, rows) in self.names.iter().zip(self.counts()) {
            ensure!(
                rows < data.rows(),
                Classes,
                "label {name}: every row has it, so nothing tells when it applies. Take it off the lists"
            );
        }
        Ok(())
    }

    fn pose<'a>(&self, all: &Observations<'a>, label: usize) -> Observations<'a> {
        let has_it = self
            .by_row
            .iter()
            .map(|list| u16::from(list.contains(&label)));
        let own_offsets = |offsets: &Arc<Vec<f64>>| {
            let own = offsets.iter().skip(label).step_by(self.names.len());
            Arc::new(own.copied().collect())
        };
        let names = Names {
            classes: ["(without it)".to_owned(), self.names[label].clone()].into(),
            event: Some(1),
            ..all.names.clone()
        };
        Observations {
            targets: Targets::Classes(Arc::new(has_it.collect())),
            offsets: all.offsets.as_ref().map(own_offsets),
            names,
            ..all.clone()
        }
    }
}
