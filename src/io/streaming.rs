//! Reading a delimited table in batches. What holds for the whole file is settled here: its layout and its decimal mark.

use std::io::Read;

use super::TableReader;
use super::batch::{Batch, Content, Delimited};
use super::body::Body;
use super::layout::Layout;
use super::lines::Lines;
use super::records::Record;
use super::scan::Scan;
use super::schema::Purpose;
use super::width::Width;
use crate::outcomes::{Result, ensure};

/// With the cells and the answers that are made of them, these take some tens of megabytes.
const BATCH_BYTES: usize = 1 << 21;

/// Each batch sets its columns up anew, so a wide table's has to have a hundred rows or so.
const BYTES_TO_A_COLUMN: usize = 1 << 10;

impl TableReader {
    /// Reads a table of any length in constant memory, and lends `visit` its rows a [`Batch`] at a time. There is at least one
    /// batch, and any may be empty.
    ///
    /// ```
    /// use logitron::io::TableReader;
    ///
    /// let coding = TableReader::new().read("dose,cured\n1,no\n2,yes\n".as_bytes())?.coding().clone();
    /// let mut usable = Vec::new();
    /// TableReader::new().coding(&coding).read_batches("id,dose\n007,3\n008,none\n009,1\n".as_bytes(), |batch| {
    ///     for (row, id) in batch.texts("id")?.into_iter().enumerate() {
    ///         if batch.slice(row..row + 1).table().is_ok() {
    ///             usable.push((id.into_owned(), batch.lines()[row]));
    ///         }
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(usable, [("007".to_owned(), 2), ("009".to_owned(), 4)]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `visit`. Also for a fault that is no single row's: an ambiguous layout, a quote that is not closed, or a decimal
    /// mark that turns out to be another than the earlier batches were read with.
    pub fn read_batches(
        &self,
        mut source: impl Read,
        mut visit: impl FnMut(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        self.for_each_batch(&mut source, &mut visit)
    }

    fn for_each_batch(
        &self,
        source: &mut dyn Read,
        visit: &mut dyn FnMut(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut lines = Lines::new(source, self.named_encoding()?, 0);
        let layout = Layout::detect(&mut lines, self)?;
        let Scan { layout, schema, .. } = Scan::new(self, layout, self.purpose())?;
        let mut width = Width::new(&layout, &schema, self);
        let body = Body {
            skip_first: layout.skipped,
            skip_last: self.skip_last.unwrap_or(0),
            width: layout.names.len(),
            bytes: BATCH_BYTES.max(BYTES_TO_A_COLUMN * layout.names.len()),
        };
        let mut mark = MarkSoFar {
            reader: self.clone(),
            presumed: None,
        };
        let mut is_first = true;
        body.for_each_batch(
            &mut lines,
            self.tokenizer(layout.delimiter),
            &mut |records| {
                let mut misshapen = Vec::new();
                for record in records.iter().filter(|record| !record.marks.is_empty) {
                    if let Err(error) = width.check(record, is_first, &schema.notation) {
                        misshapen.push((record.line, layout.explain(error)));
                    }
                    is_first = false;
                }
                width.check_row_names()?;
                width.forget_row_names();
                if schema.notation.decimal_comma.is_none() {
                    mark.learn(&layout, records)?;
                }
                let rows = Delimited {
                    reader: &mark.reader,
                    layout: &layout,
                    records,
                    misshapen: &misshapen,
                };
                visit(Batch(Content::Delimited(rows)))
            },
        )
    }

    /// What its batches can be read as.
    fn purpose(&self) -> Purpose {
        #[cfg(feature = "frames")]
        if self.suits_a_frame() {
            return Purpose::Frame;
        }
        Purpose::Table
    }
}

/// A file's decimal mark, as far as its rows have shown it.
struct MarkSoFar {
    /// Its `decimal_comma` is set once some cell leaves no doubt.
    reader: TableReader,
    /// What cells such as `1.250` have been read by before that.
    presumed: Option<bool>,
}

impl MarkSoFar {
    fn learn(&mut self, layout: &Layout, records: &[Record<'_>]) -> Result<()> {
        let has_mark =
            |record: &Record<'_>| memchr::memchr2(b'.', b',', record.unparted()).is_some();
        if self.reader.decimal_comma.is_some() || !records.iter().any(has_mark) {
            return Ok(());
        }
        let mut scan = Scan::new(&self.reader, layout.clone(), self.reader.purpose())?;
        records
            .iter()
            .for_each(|record| scan.glance_at_unread(record));
        scan.read(records)?;
        let mark = scan.decimal_mark();
        if !scan.has_sure_mark() {
            self.presumed = self.presumed.or(mark.found);
            return Ok(());
        }

        // Where both marks occur, the cells with the unexpected one are the bad rows.
        let expected = scan
            .schema
            .presumed_mark(&scan.other_marks, layout.delimiter);
        let Some(comma) = mark.found.or(expected) else {
            return mark.faults.into_iter().flatten().next().map_or(Ok(()), Err);
        };
        ensure!(
            self.presumed != Some(!comma),
            Ambiguous,
            "the rows from line {} on have another decimal mark than those before were read with: set `decimal_comma`, and perhaps `thousands`",
            records[0].line
        );
        self.reader.decimal_comma = Some(comma);
        Ok(())
    }
}
