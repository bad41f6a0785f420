use std::fs::File;
use std::io::{self, Read, Write};

use bytemuck::Pod;

use super::Shards;
use crate::base::{Error, Result, fail};
use crate::data::Dataset;
use crate::io::{Class, Coding, LibsvmBatch, LibsvmReader, Scheme, Summary, TableReader};

/// The numbers in a shard. It should stay in cache between being read and being used.
const SHARD: usize = 1 << 17;

/// A file that has been parsed once into a temporary binary one, for [`fit_shards`](crate::LinearClassifier::fit_shards).
///
/// The temporary file takes 8 bytes for each cell of a table, or 12 for each sparse entry. It lies in the system's
/// temporary folder (`TMPDIR`) and has no name, so it goes when this is dropped or the process ends.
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
    store: Store,
    coding: Coding,
    /// `None` for LIBSVM text.
    summary: Option<Summary>,
    names: Option<std::sync::Arc<[String]>>,
}

#[derive(Debug)]
struct Store {
    file: File,
    length: u64,
    /// For each shard, where each of its arrays starts and how many items it has.
    shards: Vec<Vec<(u64, usize)>>,
    classes: Vec<Class>,
    numbers: std::collections::BTreeMap<Class, u32>,
}

fn disk(error: io::Error) -> Error {
    fail!(
        Io,
        "the temporary spool in {} failed: {error}. Free some space there, or point TMPDIR elsewhere",
        std::env::temp_dir().display()
    )
}

impl Store {
    fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(disk)?,
            length: 0,
            shards: Vec::new(),
            classes: Vec::new(),
            numbers: Default::default(),
        })
    }

    /// Starts a shard with its labels.
    fn begin(&mut self, labels: &[Class]) -> Result<()> {
        let mut number = |label: &Class| match self.numbers.get(label) {
            Some(&number) => Ok(number),
            None if self.classes.len() == crate::base::limits::CLASSES => Err(fail!(
                Classes,
                "the labels have more than {} classes, the limit: if the target is continuous, bin it",
                self.classes.len()
            )),
            None => {
                self.classes.push(label.clone());
                Ok(*self.numbers.entry(label.clone()).or_insert(self.classes.len() as u32 - 1))
            }
        };
        let numbers = labels.iter().map(&mut number).collect::<Result<Vec<u32>>>()?;
        self.shards.push(Vec::new());
        self.put(&numbers)
    }

    fn put<T: Pod>(&mut self, items: &[T]) -> Result<()> {
        self.file.write_all(bytemuck::cast_slice(items)).map_err(disk)?;
        self.shards.last_mut().into_iter().for_each(|arrays| arrays.push((self.length, items.len())));
        self.length += size_of_val(items) as u64;
        Ok(())
    }

    fn get<T: Pod>(&self, shard: usize, array: usize) -> Result<Vec<T>> {
        let (start, count) = self.shards.get(shard).ok_or_else(|| fail!(Shape, "there is no shard {shard}"))?[array];
        let mut items = vec![T::zeroed(); count];
        At(&self.file, start).read_exact(bytemuck::cast_slice_mut(&mut items)).map_err(disk)?;
        Ok(items)
    }
}

/// Reads at a position of its own, so that threads can share the file.
struct At<'a>(&'a File, u64);

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.0, buffer, self.1)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.0, buffer, self.1)?;
        #[cfg(not(any(unix, windows)))]
        let count = Err::<usize, _>(io::Error::from(io::ErrorKind::Unsupported))?;
        self.1 += count as u64;
        Ok(count)
    }
}

impl Spool {
    /// Parses a delimited table.
    ///
    /// # Errors
    /// As for [`TableReader::read`], or if the disk is full.
    pub fn table(reader: &TableReader, mut source: impl Read) -> Result<Self> {
        let mut store = Store::new()?;
        let summary = reader.parse(&mut source, SHARD, &mut |batch| {
            crate::base::ensure!(
                batch.labels.len() == batch.rows,
                Shape,
                "the file has no column of labels, so it cannot be fitted"
            );
            store.begin(&batch.labels).and(store.put(&batch.cells)).and(store.put(&batch.weights))
        })?;
        Ok(Self {
            store,
            names: summary.coding.feature_names().map(Into::into),
            coding: summary.coding.clone(),
            summary: Some(summary),
        })
    }

    /// Parses LIBSVM text.
    ///
    /// # Errors
    /// As for [`LibsvmReader::read`], or if the disk is full.
    pub fn libsvm(reader: &LibsvmReader, mut source: impl Read) -> Result<Self> {
        let mut store = Store::new()?;
        let coding = reader.parse(&mut source, 4 * SHARD, &mut |batch| {
            store
                .begin(&batch.labels)
                .and(store.put(&batch.values))
                .and(store.put(&batch.indices))
                .and(store.put(&batch.starts))
        })?;
        Ok(Self { store, coding, summary: None, names: None })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.store.shards.iter().map(|arrays| arrays[0].1).sum()
    }

    /// The sorted classes.
    pub fn classes(&self) -> Vec<Class> {
        self.store.numbers.keys().cloned().collect()
    }

    /// How to read another file alike.
    pub fn coding(&self) -> &Coding {
        &self.coding
    }

    /// The number of incomplete rows that were left out.
    pub fn dropped_rows(&self) -> usize {
        self.summary.as_ref().map_or(0, |summary| summary.dropped)
    }
}

impl Shards for Spool {
    type Scalar = f64;
    type Label = Class;

    fn count(&self) -> usize {
        self.store.shards.len()
    }

    fn load(&self, index: usize, visit: &mut dyn FnMut(&Dataset<'_, f64, Class>) -> Result<()>) -> Result<()> {
        let store = &self.store;
        let labels: Vec<Class> =
            store.get::<u32>(index, 0)?.iter().map(|&number| store.classes[number as usize].clone()).collect();
        let (values, mut weights) = (store.get(index, 1)?, Vec::new());
        let x = match &self.summary {
            Some(summary) => {
                weights = store.get(index, 2)?;
                summary.expand(values, labels.len())?
            }
            None => {
                LibsvmBatch { values, indices: store.get(index, 2)?, starts: store.get(index, 3)?, labels: Vec::new() }
                    .into_features(&self.coding)?
            }
        };
        let data =
            self.names.iter().cloned().fold(Dataset::new(&x, &labels)?.display_labels(), Dataset::shared_feature_names);
        visit(&if weights.is_empty() { data } else { data.weights(&weights) })
    }

    fn convention(&self) -> Option<String> {
        Some(match &self.coding.0 {
            Scheme::Indices { first, .. } => format!("indices from {first}"),
            Scheme::Columns { features, .. } => format!(
                "base levels {:?}",
                features.iter().filter_map(|feature| feature.levels.as_ref()?.first()).collect::<Vec<_>>()
            ),
        })
    }
}
