//! Frames from Parquet files, and from partitioned folders of them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use percent_encoding::percent_decode_str;

use super::Frame;
use super::arrow::ArrowTable;
use super::builder::TypedColumn;
use crate::io::{Declared, Notation, Numbering, Origin, with_file};
use crate::outcomes::{Error, Result, ensure, fail};

/// The folder's name that Hive, Spark and pyarrow give to a missing value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Enough to repay setting a frame up.
const BATCH_ROWS: usize = 8192;

/// Folders lie no deeper than this, unless a link leads in a circle.
const DEEPEST: usize = 32;

impl Frame {
    /// Reads a Parquet file, as [`from_arrow`](Self::from_arrow) would its batches. It may be compressed with Snappy,
    /// Zstandard, gzip, Brotli or LZ4. The index of a pandas frame is left out unless it has a name.
    ///
    /// A folder is one frame of all the files within it, in the order of their paths. An inner folder such as `year=2024` gives
    /// its rows a column. Names that start with `.` or `_` are passed over.
    ///
    /// ```
    /// # use logitron::arrow_array::{ArrayRef, Int32Array, RecordBatch};
    /// # let (path, seconds) = (tempfile::NamedTempFile::new()?, std::sync::Arc::new(Int32Array::from(vec![3, 8])));
    /// # let batch = RecordBatch::try_from_iter([("seconds", seconds as ArrayRef)])?;
    /// # let mut writer = parquet::arrow::ArrowWriter::try_new(path.reopen()?, batch.schema(), None)?;
    /// # writer.write(&batch).and(writer.close())?;
    /// let clicks = logitron::Frame::read_parquet(&path)?;
    /// assert_eq!(clicks.rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// With the path, if a file cannot be read as Parquet, fails a checksum, or has other columns than the first.
    pub fn read_parquet(path: impl AsRef<Path>) -> Result<Self> {
        let mut table = ArrowTable::new();
        for_each_batch(path.as_ref(), &mut |batch, partition| {
            append(&mut table, batch, partition)
        })?;
        table.finish()
    }

    /// Reads the same rows in constant memory, and gives them to `visit` some thousands at a time. There is at least one frame,
    /// and any may be empty. Errors number the rows through the whole file.
    ///
    /// ```no_run
    /// let mut rows = 0;
    /// logitron::Frame::read_parquet_batches("clicks.parquet", |frame| Ok(rows += frame.rows()))?;
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// With the path: those of `visit`, or if a file cannot be read as Parquet.
    pub fn read_parquet_batches(
        path: impl AsRef<Path>,
        mut visit: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let mut earlier = 0;
        for_each_batch(path.as_ref(), &mut |batch, partition| {
            let mut table = ArrowTable::new();
            append(&mut table, batch, partition)?;
            let frame = table.finish()?.after_rows(earlier)?;
            earlier += frame.rows as u64;
            visit(frame)
        })
    }

    /// Makes its errors count the `earlier` rows of its file.
    fn after_rows(mut self, earlier: u64) -> Result<Self> {
        let mut origin = Origin::new(Numbering::Rows);
        origin.push(0, earlier, false)?;
        self.origin = origin.into();
        for column in self.columns.iter_mut().filter(|_| earlier > 0) {
            let fault = &mut Arc::make_mut(column).faults.in_any_way;
            *fault = fault
                .take()
                .map(|error| error.within(format_args!("counting from row {earlier}")));
        }
        Ok(self)
    }
}

/// The names and the values in the folders of a file's path.
type Partition = [(String, Vec<u8>)];

/// Visits each file's batches, of which the first is empty.
fn for_each_batch(
    path: &Path,
    visit: &mut dyn FnMut(&RecordBatch, &Partition) -> Result<()>,
) -> Result<()> {
    let mut files = Vec::new();
    list_files(path, 0, &mut files).map_err(|error| error.within(path.display()))?;
    ensure!(
        !files.is_empty(),
        Io,
        "{}: this folder has no files",
        path.display()
    );
    for file in files {
        let partition = partition_of(file.strip_prefix(path).unwrap_or(&file));
        with_file(&file, |file| {
            read_file(&file, &mut |batch| visit(batch, &partition))
        })?;
    }
    Ok(())
}

fn list_files(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    ensure!(
        depth < DEEPEST,
        TooLarge,
        "its folders lie over {DEEPEST} deep: look for a link that leads in a circle"
    );
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_partition = name.contains('=') && entry.path().is_dir();
        if is_partition || !name.starts_with(['.', '_']) {
            list_files(&entry.path(), depth + 1, files)?;
        }
    }
    Ok(())
}

fn partition_of(file: &Path) -> Vec<(String, Vec<u8>)> {
    let pair = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let value = if value == NO_VALUE { "" } else { value };
        Some((
            percent_decode_str(name).decode_utf8_lossy().into_owned(),
            percent_decode_str(value).collect(),
        ))
    };
    file.parent()
        .into_iter()
        .flatten()
        .filter_map(pair)
        .collect()
}

fn read_file(file: &File, visit: &mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
    let metadata = ArrowReaderMetadata::load(file, Default::default()).map_err(unreadable)?;
    visit(&RecordBatch::new_empty(metadata.schema().clone()))?;
    // A batch that spans two groups of rows would lose the order of its dictionaries.
    for group in 0..metadata.metadata().num_row_groups() {
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata.clone());
        for batch in reader
            .with_row_groups(vec![group])
            .with_batch_size(BATCH_ROWS)
            .build()
            .map_err(unreadable)?
        {
            visit(&batch.map_err(unreadable)?)?;
        }
    }
    Ok(())
}

/// Adds some rows with their folders' values, which are read as a delimited file's cells would be.
fn append(table: &mut ArrowTable, batch: &RecordBatch, partition: &Partition) -> Result<()> {
    let first_row = table.rows;
    table.append(batch)?;
    let notation = Notation::new(Some(false), None, None);
    for (name, value) in partition {
        let known = table
            .columns
            .iter()
            .position(|column| column.cells.name == *name);
        let place = known.unwrap_or_else(|| {
            table
                .columns
                .push(TypedColumn::new(name.clone(), Declared::Nothing));
            table.columns.len() - 1
        });
        let column = &mut table.columns[place];
        column.pad(first_row, &table.notation)?;
        while column.rows < table.rows {
            let place = column.next_place()?;
            column.cells.push_text(value, place, &notation)?;
        }
    }
    Ok(())
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    fail!(Format, "this is no Parquet file that can be read: {error}").with_source(error)
}
