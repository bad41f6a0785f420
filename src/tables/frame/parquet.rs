//! Frames from Parquet files, and from partitioned folders of them.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use percent_encoding::percent_decode_str;

use super::Frame;
use super::arrow::ArrowTable;
use super::builder::TypedColumn;
use crate::io::{Declared, Notation, with_file};
use crate::outcomes::{Error, Result, ensure, fail};

/// The folder's name that Hive, Spark and pyarrow give to a missing value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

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
        let path = path.as_ref();
        let mut files = Vec::new();
        list_files(path, 0, &mut files).map_err(|error| error.within(path.display()))?;
        ensure!(
            !files.is_empty(),
            Io,
            "{}: this folder has no files",
            path.display()
        );
        let mut table = ArrowTable::new();
        for file in files {
            let partition = partition_of(file.strip_prefix(path).unwrap_or(&file));
            with_file(&file, |file| {
                let first_row = table.rows;
                append_file(&mut table, file)?;
                append_partition(&mut table, first_row, &partition)
            })?;
        }
        table.finish()
    }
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

/// The names and the values in the folders of a file's path.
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

fn append_file(table: &mut ArrowTable, file: File) -> Result<()> {
    let metadata = ArrowReaderMetadata::load(&file, Default::default()).map_err(unreadable)?;
    table.append(&RecordBatch::new_empty(metadata.schema().clone()))?;
    // A batch that spans two groups of rows would lose the order of its dictionaries.
    for group in 0..metadata.metadata().num_row_groups() {
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata.clone());
        for batch in reader
            .with_row_groups(vec![group])
            .build()
            .map_err(unreadable)?
        {
            table.append(&batch.map_err(unreadable)?)?;
        }
    }
    Ok(())
}

/// Gives the rows from some one on their folders' values, which are read as a delimited file's cells would be.
fn append_partition(
    table: &mut ArrowTable,
    first_row: usize,
    partition: &[(String, Vec<u8>)],
) -> Result<()> {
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
