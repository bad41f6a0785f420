//! Reading files, and storing their features as asked.

use std::path::Path;

use logitron::io::{Coding, LibsvmReader, Table, TableReader};
use logitron::{AsFeatures, Features, Real};

use crate::Outcome;
use crate::options::{Format, Layout, Options};

pub enum Reader {
    Table(Box<TableReader>),
    Libsvm(LibsvmReader),
}

impl Reader {
    pub fn new(options: &Options, coding: Option<&Coding>) -> Outcome<Self> {
        let ending = options.file.as_deref().map(|file| file.extension().unwrap_or_default().to_ascii_lowercase());
        let tabular = ending.is_none_or(|ending| ["csv", "tsv", "dat"].iter().any(|known| ending == *known));
        if !options.format.map_or(tabular, |format| format == Format::Table) {
            let named = options.label.is_some()
                || options.weight.is_some()
                || !options.columns.is_empty()
                || !options.categorical.is_empty();
            let laid_out = options.delimiter.is_some()
                || options.skip_rows.is_some()
                || options.header.or(options.decimal_comma).or(options.case_sensitive).is_some();
            if named || laid_out || options.drop_incomplete {
                return Err(
                    "the file is read as LIBSVM text, which takes no options for tables: add --format table".into()
                );
            }
            let reader = coding.into_iter().fold(LibsvmReader::new(), LibsvmReader::coding);
            return Ok(Self::Libsvm(if coding.is_some() && options.drop_unseen_features {
                reader.drop_unseen_features()
            } else {
                reader
            }));
        }
        let mut reader = options.label.iter().fold(TableReader::new(), TableReader::label);
        reader = options.delimiter.map(u8::try_from).transpose()?.into_iter().fold(reader, TableReader::delimiter);
        reader = options.decimal_comma.into_iter().fold(reader, TableReader::decimal_comma);
        reader = options.header.into_iter().fold(reader, TableReader::header);
        reader = options.skip_rows.into_iter().fold(reader, TableReader::skip_rows);
        reader = options.case_sensitive.into_iter().fold(reader, TableReader::case_sensitive);
        reader = if options.drop_incomplete { reader.drop_incomplete() } else { reader };
        Ok(Self::Table(Box::new(match coding {
            Some(coding) => reader.coding(coding),
            None => {
                reader = options.weight.iter().fold(reader.categorical(&options.categorical), TableReader::weight);
                if options.columns.is_empty() { reader } else { reader.columns(&options.columns) }
            }
        })))
    }

    pub fn read(&self, file: Option<&Path>) -> logitron::Result<Table> {
        let embedded = &include_bytes!("../data/wdbc.csv")[..];
        match self {
            Self::Table(reader) => file.map_or_else(|| reader.read(embedded), |file| reader.read_path(file)),
            Self::Libsvm(reader) => file.map_or_else(|| reader.read(embedded), |file| reader.read_path(file)),
        }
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
    pub fn new(x: &Features<'_, f64>, layout: Layout) -> Outcome<Self> {
        let (rows, columns) = (x.rows(), x.columns());
        let mut stored =
            Self { layout, shape: (rows, columns), offsets: Vec::new(), indices: Vec::new(), values: Vec::new() };
        let entries = (0..rows).flat_map(|i| x.row(i).map(move |(j, value)| (i, j, T::of(value))));
        if matches!(layout, Layout::Rows | Layout::Columns) {
            stored.values.try_reserve_exact(rows * columns)?;
            stored.values.resize(rows * columns, T::zero());
            entries.for_each(|(i, j, value)| {
                stored.values[if layout == Layout::Rows { i * columns + j } else { j * rows + i }] = value
            });
            return Ok(stored);
        }
        let by_rows = layout == Layout::Csr;
        let mut entries: Vec<_> = entries
            .filter(|entry| entry.2 != T::zero())
            .map(|(i, j, value)| if by_rows { (i, j, value) } else { (j, i, value) })
            .collect();
        entries.sort_by_key(|entry| entry.0);
        stored.offsets = (0..=if by_rows { rows } else { columns })
            .map(|line| entries.partition_point(|entry| entry.0 < line))
            .collect();
        (stored.indices, stored.values) = entries.iter().map(|&(_, index, value)| (index as u32, value)).unzip();
        Ok(stored)
    }
}

impl<T: Real> AsFeatures for Stored<T> {
    type Scalar = T;

    fn as_features(&self) -> logitron::Result<Features<'_, T>> {
        let (rows, columns) = self.shape;
        match self.layout {
            _ if self.values.is_empty() && self.offsets.is_empty() => {
                Features::csr::<u32, u32>(columns, &[0], &[], &[])
            }
            Layout::Rows => Features::row_major(&self.values, columns),
            Layout::Columns => Features::column_major(&self.values, rows),
            Layout::Csr => Features::csr(columns, &self.offsets, &self.indices, &self.values),
            Layout::Csc => Features::csc(rows, &self.offsets, &self.indices, &self.values),
        }
    }
}
