//! A table's features, stored as `--layout` and `--f32` ask.

use logitron::io::Table;
use logitron::{AsFeatures, Error, ErrorKind, Features, Real, Result, limits};

use crate::args::Layout;

/// Plain arrays, as a caller of the library would hold them.
pub struct Stored<T> {
    layout: Layout,
    rows: usize,
    columns: usize,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<T>,
}

impl<T: Real> Stored<T> {
    /// Without a `layout`, a table is stored by rows and LIBSVM text as CSR.
    pub fn new(table: &Table, layout: Option<Layout>) -> Result<Self> {
        let x = table.features();
        let layout = match layout {
            // A dense slice without values cannot tell its shape.
            _ if x.rows() * x.columns() == 0 => Layout::Csr,
            Some(layout) => layout,
            None if table.coding().label().is_some() => Layout::Rows,
            None => Layout::Csr,
        };
        let mut stored = Self {
            layout,
            rows: x.rows(),
            columns: x.columns(),
            offsets: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
        };
        match layout {
            Layout::Rows => stored.fill_dense(x, [x.columns(), 1])?,
            Layout::Columns => stored.fill_dense(x, [1, x.rows()])?,
            Layout::Csr => stored.fill_by_rows(x),
            Layout::Csc => stored.fill_by_columns(x),
        }
        Ok(stored)
    }

    fn fill_dense(
        &mut self,
        x: &Features<'_, f64>,
        [row_stride, column_stride]: [usize; 2],
    ) -> Result<()> {
        let Self {
            rows,
            columns,
            values,
            ..
        } = self;
        let cells = *rows * *columns;
        if cells > limits::SCORES || values.try_reserve_exact(cells).is_err() {
            let message = format_args!(
                "{rows} rows of {columns} features are too many to store densely: use --layout csr"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        values.resize(cells, T::zero());
        for row in 0..*rows {
            for (column, value) in x.row(row) {
                values[row * row_stride + column * column_stride] = T::of(value);
            }
        }
        Ok(())
    }

    fn fill_by_rows(&mut self, x: &Features<'_, f64>) {
        for row in 0..self.rows {
            for (column, value) in non_zeros(x, row) {
                self.indices.push(column as u32);
                self.values.push(value);
            }
            self.offsets.push(self.values.len());
        }
    }

    fn fill_by_columns(&mut self, x: &Features<'_, f64>) {
        let entries = (0..self.rows).flat_map(|row| {
            non_zeros::<T>(x, row).map(move |(column, value)| (column, row as u32, value))
        });
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|&(column, ..)| column);
        self.offsets = (0..=self.columns)
            .map(|next| entries.partition_point(|&(column, ..)| column < next))
            .collect();
        (self.indices, self.values) = entries
            .into_iter()
            .map(|(_, row, value)| (row, value))
            .unzip();
    }
}

fn non_zeros<T: Real>(x: &Features<'_, f64>, row: usize) -> impl Iterator<Item = (usize, T)> {
    x.row(row)
        .map(|(column, value)| (column, T::of(value)))
        .filter(|(_, value)| *value != T::zero())
}

impl<T: Real> AsFeatures for Stored<T> {
    type Scalar = T;

    fn as_features(&self) -> Result<Features<'_, T>> {
        let Self {
            layout,
            rows,
            columns,
            offsets,
            indices,
            values,
        } = self;
        match layout {
            Layout::Rows => Features::row_major(values, *columns),
            Layout::Columns => Features::column_major(values, *rows),
            Layout::Csr => Features::csr(*columns, offsets, indices, values),
            Layout::Csc => Features::csc(*rows, offsets, indices, values),
        }
    }
}
