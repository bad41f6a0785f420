use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::coding::Scheme;
use super::complete::{self, CompleteRows, Sink};
use super::indicators::Summary;
use super::libsvm::ParsedLines;
use super::{Coding, LibsvmReader, TableReader};
use crate::inputs::{Class, ColumnKinds, Dataset, Features, Weights, check_weight};
use crate::kernel::Tape;
use crate::outcomes::{Result, ensure, limits};
use crate::scale::stream::{Shards, no_such_shard};

/// The numbers in a table's shard, which should stay in cache between being read and being used.
const SHARD: usize = 1 << 17;

/// A file that has been parsed once into temporary binary ones, for [`fit_shards`](crate::LinearClassifier::fit_shards).
///
/// They take 8 bytes for each cell of a table, or 12 for each sparse entry. They lie in the system's temporary folder
/// (`TMPDIR`) and have no names, so they go when this is dropped or the process ends, however it ends.
///
/// An array or `Vec` of spools fits as one, if the files agree on what their columns mean. So give the later readers the first
/// spool's `coding()` if there are columns of words, and set `zero_based` for LIBSVM text. A table with no rows still needs its
/// header.
///
/// ```
/// use logitron::LogisticRegression;
/// use logitron::io::{Spool, TableReader};
///
/// let spool = Spool::table(&TableReader::new(), "x,label\n1,no\n2,yes\n3,no\n4,yes\n".as_bytes())?;
/// let model = LogisticRegression::new().fit_shards(&spool)?;
/// println!("{}", LogisticRegression::new().infer_shards(&spool)?);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Debug)]
pub struct Spool {
    labels: Labels,
    values: Tape<f64>,
    layout: Layout,
    pub(super) coding: Coding,
    names: Option<Arc<[String]>>,
    kinds: ColumnKinds,
    event: Option<Class>,
    declared_weights: Option<Weights>,
}

#[derive(Debug)]
enum Layout {
    /// Each shard has `height` rows.
    Table {
        summary: Box<Summary>,
        weights: Tape<f64>,
        height: usize,
    },
    /// `ends` has the entry at which each row ends, and `cuts` the row and the entry before and after each shard.
    Libsvm {
        indices: Tape<u32>,
        ends: Tape<usize>,
        cuts: Vec<(usize, usize)>,
    },
}

/// A shard's rows, their features, and their weights if they have any.
type Piece = (Range<usize>, Features<'static, f64>, Option<Vec<f64>>);

impl Spool {
    /// Parses a delimited table.
    ///
    /// # Errors
    /// As for [`TableReader::read`], or if the disk is full.
    pub fn table(reader: &TableReader, mut source: impl Read) -> Result<Self> {
        Self::of_scan(|sink| reader.complete_rows(&mut source, Some(sink)))
    }

    pub(super) fn of_scan<'r>(
        scan: impl FnOnce(Sink<'_>) -> Result<CompleteRows<'r>>,
    ) -> Result<Self> {
        let mut codes = Tape::new()?;
        let mut values = Tape::new()?;
        let mut padding = Tape::new()?;
        let mut weights = Tape::new()?;
        let mut take = |batch: &complete::StoredRows| {
            ensure!(
                !batch.labels.is_empty() || batch.cells.is_empty(),
                Shape,
                "the file has no column of labels, so it cannot be fitted: name one with `label`"
            );
            // A weight that is no number is refused by name once the columns are settled.
            let mut numbers = (weights.length..)
                .zip(&batch.weights)
                .filter(|(_, weight)| !weight.is_nan());
            numbers.try_for_each(|(row, &weight)| check_weight(row, weight).map(drop))?;
            codes.append(
                &batch
                    .labels
                    .iter()
                    .map(|&spelling| spelling as u16)
                    .collect::<Vec<_>>(),
            )?;
            values.append(&batch.cells)?;
            padding.append(&batch.padding)?;
            weights.append(&batch.weights).map(drop)
        };
        let mut complete = scan(&mut take)?;
        let width = complete.scan.schema.width;
        let cells_of = |rows: Range<usize>| rows.start * width..rows.end * width;
        if !complete.mixed_columns().is_empty() {
            let mut respelled = Tape::new()?;
            for rows in complete.blocks() {
                let mut cells = values.read(cells_of(rows.clone()))?;
                complete.respell(
                    rows.start,
                    &mut cells,
                    &padding.read(cells_of(rows.clone()))?,
                )?;
                respelled.append(&cells)?;
            }
            values = respelled;
        }
        let summary = complete.settle(&|rows| values.read(cells_of(rows)))?;
        Ok(Self::of_summary(summary, codes, values, weights))
    }

    fn of_summary(
        summary: Summary,
        codes: Tape<u16>,
        values: Tape<f64>,
        weights: Tape<f64>,
    ) -> Self {
        let by_code = summary.classes.clone();
        let labels = Labels {
            codes,
            by_class: by_code.iter().cloned().zip(0..).collect(),
            by_code,
        };
        // Indicators count, so the height is known only now. Each shard of a wide table has to repay a large Hessian.
        let (coding, width) = (
            summary.coding.clone(),
            summary.coding.feature_count().max(1),
        );
        let height = (SHARD / width).max(width.min(16 * SHARD / width)).max(1);
        let (names, layout) = (
            coding.feature_names().map(Arc::from),
            Layout::Table {
                summary: Box::new(summary),
                weights,
                height,
            },
        );
        let kinds = ColumnKinds::default().with_indicators(coding.indicators());
        Self {
            labels,
            values,
            layout,
            coding,
            names,
            kinds,
            event: None,
            declared_weights: None,
        }
    }

    /// A table's spool, with its levels and classes changed.
    pub(super) fn recoded(self, change: impl FnOnce(&mut Summary)) -> Self {
        let Layout::Table {
            mut summary,
            weights,
            ..
        } = self.layout
        else {
            return self;
        };
        change(&mut summary);
        Self::of_summary(*summary, self.labels.codes, self.values, weights)
    }

    /// The classes of the first row and of the last, where no other row has them.
    pub(super) fn lone_classes(&self) -> Result<[Option<&Class>; 2]> {
        let Labels { codes, by_code, .. } = &self.labels;
        let (mut counts, mut last) = (vec![0_usize; by_code.len()], 0);
        for first in (0..codes.length).step_by(SHARD) {
            for code in codes.read(first..codes.length.min(first + SHARD))? {
                last = usize::from(code);
                counts[last] += 1;
            }
        }
        Ok([0, last].map(|code| by_code.get(code).filter(|_| counts[code] == 1)))
    }

    /// Parses LIBSVM text.
    ///
    /// # Errors
    /// As for [`LibsvmReader::read`], or if the disk is full.
    pub fn libsvm(reader: &LibsvmReader, mut source: impl Read) -> Result<Self> {
        Self::of_libsvm(reader, &mut source, 0)
    }

    /// The part of a file that comes after some `lines`.
    pub(super) fn of_libsvm(
        reader: &LibsvmReader,
        source: &mut dyn Read,
        lines: u64,
    ) -> Result<Self> {
        let (mut labels, mut values, mut indices, mut ends) =
            (Labels::new()?, Tape::new()?, Tape::new()?, Tape::new()?);
        let mut cuts = vec![(0, 0)];
        let coding = reader.parse(source, lines, 4 * SHARD, &mut |batch| {
            labels.append(&batch.labels)?;
            ends.append(
                &batch.starts[1..]
                    .iter()
                    .map(|end| values.length + end)
                    .collect::<Vec<_>>(),
            )?;
            values.append(&batch.values)?;
            indices.append(&batch.indices)?;
            cuts.push((ends.length, values.length));
            Ok(())
        })?;
        // Each shard has to repay a gradient over all features, so those of a wide file are joined.
        let end = (ends.length, values.length);
        cuts.dedup_by(|next, kept| *next != end && next.1 - kept.1 < coding.feature_count());
        let (layout, kinds) = (
            Layout::Libsvm {
                indices,
                ends,
                cuts,
            },
            ColumnKinds::default(),
        );
        Ok(Self {
            labels,
            values,
            layout,
            coding,
            names: None,
            kinds,
            event: None,
            declared_weights: None,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.labels.codes.length
    }

    /// The sorted distinct labels.
    pub fn classes(&self) -> Vec<Class> {
        self.labels.by_class.keys().cloned().collect()
    }

    /// How to read another file alike.
    pub fn coding(&self) -> &Coding {
        &self.coding
    }

    /// The number of incomplete rows that were left out.
    pub fn dropped_rows(&self) -> usize {
        if let Layout::Table { summary, .. } = &self.layout {
            summary.dropped
        } else {
            0
        }
    }

    /// As [`Dataset::event`].
    ///
    /// ```
    /// use logitron::io::{Spool, TableReader};
    /// use logitron::{LogisticRegression, Weights};
    ///
    /// let text = "debt,n,label\n0,30,good\n0,10,bad\n1,10,good\n1,30,bad\n";
    /// let spool = Spool::table(&TableReader::new().weight("n"), text.as_bytes())?.event("bad").weights_are(Weights::Counts);
    /// assert!(LogisticRegression::new().fit_shards(&spool)?.coefficients()[0] > 2.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[must_use]
    pub fn event(self, class: impl Into<Class>) -> Self {
        Self {
            event: Some(class.into()),
            ..self
        }
    }

    /// As [`Dataset::weights_are`]. The example of [`event`](Self::event) shows it in use.
    #[must_use]
    pub fn weights_are(self, kind: Weights) -> Self {
        Self {
            declared_weights: Some(kind),
            ..self
        }
    }

    fn read(&self, index: usize) -> Result<Piece> {
        match &self.layout {
            Layout::Table {
                summary,
                weights,
                height,
            } => {
                let (rows, cells) = (
                    index * height..self.rows().min((index + 1) * height),
                    self.values.length / self.rows(),
                );
                let x = summary.expand(
                    self.values.read(rows.start * cells..rows.end * cells)?,
                    rows.len(),
                )?;
                Ok((
                    rows.clone(),
                    x,
                    (weights.length > 0)
                        .then(|| weights.read(rows))
                        .transpose()?,
                ))
            }
            Layout::Libsvm {
                indices,
                ends,
                cuts,
            } => {
                let (rows, entries) = (
                    cuts[index].0..cuts[index + 1].0,
                    cuts[index].1..cuts[index + 1].1,
                );
                let ends = ends
                    .read(rows.clone())?
                    .into_iter()
                    .map(|end| end - entries.start);
                let starts = std::iter::once(0).chain(ends).collect();
                let (values, indices) =
                    (self.values.read(entries.clone())?, indices.read(entries)?);
                let batch = ParsedLines {
                    values,
                    indices,
                    starts,
                    labels: Vec::new(),
                };
                Ok((rows, batch.into_features(&self.coding)?, None))
            }
        }
    }
}

impl Shards for Spool {
    type Scalar = f64;
    type Label = Class;

    fn count(&self) -> usize {
        match &self.layout {
            Layout::Table { height, .. } => self.rows().div_ceil(*height),
            Layout::Libsvm { cuts, .. } => cuts.len() - 1,
        }
    }

    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, f64, Class>) -> Result<()>,
    ) -> Result<()> {
        let (rows, x, weights) = if index < self.count() {
            self.read(index)?
        } else {
            return Err(no_such_shard(index));
        };
        let labels = self.labels.read(rows)?;
        let mut data = Dataset::new(&x, &labels)?;
        data.kinds = self.kinds.clone();
        data.event = self.event.clone();
        data.declared_weights = self.declared_weights;
        data.dropped_rows = if index == 0 { self.dropped_rows() } else { 0 };
        let data = self
            .names
            .iter()
            .cloned()
            .fold(data, Dataset::shared_feature_names);
        visit(&weights.as_deref().into_iter().fold(data, Dataset::weights))
    }

    fn is_reentrant(&self) -> bool {
        true
    }

    fn convention(&self, _: usize) -> Option<String> {
        Some(match &self.coding.scheme {
            Scheme::Indices { width: 0, .. } => return None,
            Scheme::Indices { first, .. } => format!("indices from {first}"),
            Scheme::Columns { features, .. } => {
                let bases: Vec<_> = features
                    .iter()
                    .filter_map(|feature| feature.levels.as_ref()?.first())
                    .collect();
                format!("the base levels {bases:?}")
            }
        })
    }
}

/// The shards of several files, one file after the other.
impl Shards for [Spool] {
    type Scalar = f64;
    type Label = Class;

    fn count(&self) -> usize {
        self.iter().map(Spool::count).sum()
    }

    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, f64, Class>) -> Result<()>,
    ) -> Result<()> {
        let (spool, index) = locate(self, index).ok_or_else(|| no_such_shard(index))?;
        spool.load(index, visit)
    }

    fn is_reentrant(&self) -> bool {
        true
    }

    fn convention(&self, index: usize) -> Option<String> {
        locate(self, index).and_then(|(spool, index)| spool.convention(index))
    }
}

fn locate(spools: &[Spool], mut index: usize) -> Option<(&Spool, usize)> {
    for spool in spools {
        match index.checked_sub(spool.count()) {
            Some(beyond) => index = beyond,
            None => return Some((spool, index)),
        }
    }
    None
}

/// Each row's class, as its number in order of appearance.
#[derive(Debug)]
struct Labels {
    codes: Tape<u16>,
    by_code: Vec<Class>,
    by_class: BTreeMap<Class, u16>,
}

impl Labels {
    fn new() -> Result<Self> {
        Ok(Self {
            codes: Tape::new()?,
            by_code: Vec::new(),
            by_class: BTreeMap::new(),
        })
    }

    fn append(&mut self, labels: &[Class]) -> Result<()> {
        let code = |label: &Class| {
            if let Some(&code) = self.by_class.get(label) {
                return Ok(code);
            }
            let count = self.by_code.len();
            ensure!(
                count < limits::CLASSES,
                Classes,
                "the labels have more than {count} classes, the limit: name the column of classes as the label, or bin it"
            );
            self.by_code.push(label.clone());
            Ok(*self.by_class.entry(label.clone()).or_insert(count as u16))
        };
        self.codes
            .append(&labels.iter().map(code).collect::<Result<Vec<_>>>()?)
            .map(drop)
    }

    fn read(&self, rows: Range<usize>) -> Result<Vec<Class>> {
        // Each shard spells its words anew: threads that cloned the same ones would fight over their counts.
        let mut own = vec![None; self.by_code.len()];
        let spell = |code: usize| Class::from(self.by_code[code].to_string().as_str());
        let label = |code: usize| own[code].get_or_insert_with(|| spell(code)).clone();
        Ok(self
            .codes
            .read(rows)?
            .into_iter()
            .map(usize::from)
            .map(label)
            .collect())
    }
}
