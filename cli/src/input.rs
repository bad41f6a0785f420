//! Reading files, and storing their features as asked.

use std::path::Path;

use logitron::io::{Coding, LibsvmReader, Table, TableReader};
use logitron::{AsFeatures, Features, Real, limits};

use crate::Outcome;
use crate::options::{Format, Layout, Options};

pub enum Reader {
    Table(Box<TableReader>),
    Libsvm(LibsvmReader),
}

impl Reader {
    /// The reader of the training file, or with its coding, of a later one.
    pub fn new(options: &Options, coding: Option<&Coding>) -> Outcome<Self> {
        let ending = options.file.as_deref().map(ending_of);
        let named =
            ending.is_none_or(|ending| ["csv", "tsv", "dat"].iter().any(|known| ending == *known));
        let implied = coding.map_or(named, |coding| coding.feature_names().is_some());
        match options.format.map_or(implied, |format| format == Format::Table) {
            true if options.zero_based.is_some() || options.drop_unseen_features => {
                Err("the file is read as a table, which takes no flags for LIBSVM text: add --format libsvm".into())
            }
            true => Ok(Self::Table(Box::new(table_reader(options, coding)))),
            false if options.describes_a_table() => {
                Err("the file is read as LIBSVM text, which takes no flags for tables: add --format table".into())
            }
            false => Ok(Self::Libsvm(match coding {
                Some(coding) if options.drop_unseen_features => {
                    LibsvmReader::new().coding(coding).drop_unseen_features()
                }
                Some(coding) => LibsvmReader::new().coding(coding),
                None => options.zero_based.into_iter().fold(LibsvmReader::new(), LibsvmReader::zero_based),
            })),
        }
    }

    pub fn read(&self, file: Option<&Path>) -> logitron::Result<Table> {
        let embedded = &include_bytes!("../../examples/data/wdbc.csv")[..];
        match self {
            Self::Table(reader) => {
                file.map_or_else(|| reader.read(embedded), |file| reader.read_path(file))
            }
            Self::Libsvm(reader) => {
                file.map_or_else(|| reader.read(embedded), |file| reader.read_path(file))
            }
        }
    }
}

/// In lower case, and before any `.gz`.
fn ending_of(file: &Path) -> std::ffi::OsString {
    let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
    if ending == "gz" {
        ending_of(&file.with_extension(""))
    } else {
        ending
    }
}

/// Applies the flags that say how a table is written.
pub fn with_dialect(options: &Options, mut reader: TableReader) -> TableReader {
    reader = options
        .delimiter
        .into_iter()
        .fold(reader, TableReader::delimiter);
    reader = options
        .decimal_comma
        .into_iter()
        .fold(reader, TableReader::decimal_comma);
    reader = options.header.into_iter().fold(reader, TableReader::header);
    reader = options
        .skip_rows
        .into_iter()
        .fold(reader, TableReader::skip_rows);
    reader = options
        .merge_spellings
        .into_iter()
        .fold(reader, TableReader::merge_spellings);
    reader = options.missing.iter().fold(reader, TableReader::missing);
    reader = options
        .thousands
        .into_iter()
        .fold(reader, TableReader::thousands);
    reader = options.quote.into_iter().fold(reader, TableReader::quote);
    reader = options
        .skip_last_rows
        .into_iter()
        .fold(reader, TableReader::skip_last_rows);
    reader = options.encoding.iter().fold(reader, TableReader::encoding);
    if options.without_quotes {
        reader = reader.without_quotes();
    }
    if options.fill_short_rows {
        reader.fill_short_rows()
    } else {
        reader
    }
}

/// Applies the flags that choose a training table's columns.
pub fn with_columns(options: &Options, reader: TableReader) -> TableReader {
    let reader = reader
        .categorical(&options.categorical)
        .exclude(&options.exclude);
    // A frame that is read for want of a formula needs the columns that other flags name too.
    let roles = options.label.iter().chain(options.roles());
    let roles = roles.filter(|role| {
        options.reads_a_frame() && options.formula.is_none() && !options.columns.contains(role)
    });
    if options.columns.is_empty() {
        reader
    } else {
        reader.columns(options.columns.iter().chain(roles))
    }
}

fn table_reader(options: &Options, coding: Option<&Coding>) -> TableReader {
    let mut reader = with_dialect(
        options,
        options
            .label
            .iter()
            .fold(TableReader::new(), TableReader::label),
    );
    if options.drop_incomplete {
        reader = reader.drop_incomplete();
    }
    // A test file may lack the weights of the training file, and the coding finds them if it has them.
    if coding.is_none() || options.load.is_some() {
        reader = options
            .weight
            .iter()
            .fold(reader, TableReader::weight)
            .amounts(&options.amounts);
    }
    match coding {
        Some(coding) => reader.coding(coding),
        None => with_columns(options, reader),
    }
}

/// Plain arrays, as a caller of the library would hold them.
pub struct Stored<T> {
    layout: Layout,
    shape: (usize, usize),
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<T>,
}

impl<T: Real> Stored<T> {
    /// Without a `layout`, a table is stored by rows and LIBSVM text as CSR.
    pub fn new(table: &Table, layout: Option<Layout>) -> Outcome<Self> {
        let (x, own) = (
            table.features(),
            if table.feature_names().is_some() {
                Layout::Rows
            } else {
                Layout::Csr
            },
        );
        let (rows, columns) = (x.rows(), x.columns());
        // A dense slice without values cannot tell its shape.
        let layout = if rows * columns == 0 {
            Layout::Csr
        } else {
            layout.unwrap_or(own)
        };
        let mut stored = Self {
            layout,
            shape: (rows, columns),
            offsets: Vec::new(),
            indices: Vec::new(),
            values: Vec::new(),
        };
        let entries = (0..rows).flat_map(|i| x.row(i).map(move |(j, value)| (i, j, T::of(value))));
        if matches!(layout, Layout::Rows | Layout::Columns) {
            if rows * columns > limits::SCORES
                || stored.values.try_reserve_exact(rows * columns).is_err()
            {
                return Err(format!(
                    "{rows} rows of {columns} features are too many to store densely: use --layout csr"
                )
                .into());
            }
            stored.values.resize(rows * columns, T::zero());
            entries.for_each(|(i, j, value)| {
                stored.values[if layout == Layout::Rows {
                    i * columns + j
                } else {
                    j * rows + i
                }] = value
            });
            return Ok(stored);
        }
        let by_rows = layout == Layout::Csr;
        let mut entries: Vec<_> = entries
            .filter(|entry| entry.2 != T::zero())
            .map(|(i, j, value)| {
                if by_rows {
                    (i, j, value)
                } else {
                    (j, i, value)
                }
            })
            .collect();
        entries.sort_by_key(|entry| entry.0);
        stored.offsets = (0..=if by_rows { rows } else { columns })
            .map(|line| entries.partition_point(|entry| entry.0 < line))
            .collect();
        (stored.indices, stored.values) = entries
            .iter()
            .map(|&(_, index, value)| (index as u32, value))
            .unzip();
        Ok(stored)
    }
}

impl<T: Real> AsFeatures for Stored<T> {
    type Scalar = T;

    fn as_features(&self) -> logitron::Result<Features<'_, T>> {
        let (rows, columns) = self.shape;
        match self.layout {
            Layout::Rows => Features::row_major(&self.values, columns),
            Layout::Columns => Features::column_major(&self.values, rows),
            Layout::Csr => Features::csr(columns, &self.offsets, &self.indices, &self.values),
            Layout::Csc => Features::csc(rows, &self.offsets, &self.indices, &self.values),
        }
    }
}
