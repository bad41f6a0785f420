//! Spools of files that workers share out.

use std::fs::File;
use std::path::Path;

use super::agreement::{Found, agree};
use super::coding::Scheme;
use super::layout::Layout;
use super::lines::Lines;
use super::ranges::{Part, Share, share_out};
use super::source::{decompressed, with_file};
use super::{LibsvmReader, Spool, TableReader};
use crate::inputs::Class;
use crate::outcomes::Result;
use crate::scale::stream::{AllReduce, Workers};

impl Spool {
    /// Parses this worker's share of a table, or of a folder of tables that each have the header.
    ///
    /// All workers call it with the same files. Each takes an even range of the bytes, and then they agree on the levels of
    /// each column of words. Files whose names start with `.` or `_` are passed over. A file that is compressed, or is not UTF-8,
    /// goes to one worker whole.
    ///
    /// Each range settles by itself which columns have words. Where they disagree, `categorical` or a coding settles it beforehand.
    ///
    /// ```
    /// use logitron::io::{LibsvmReader, Spool, TableReader};
    /// use logitron::{AllReduce, LogisticRegression, Result};
    ///
    /// fn work(folder: &std::path::Path, workers: &dyn AllReduce) -> Result<()> {
    ///     let learner = LogisticRegression::new().l2(1e-3);
    ///     learner.fit_across(&Spool::table_across(&TableReader::new(), "examples/data/wdbc.csv", workers)?, workers)?;
    ///     learner.fit_across(&Spool::libsvm_across(&LibsvmReader::new(), folder, workers)?, workers)?;
    ///     Ok(())
    /// }
    /// # struct Alone;
    /// # impl AllReduce for Alone {
    /// #     fn worker(&self) -> usize { 0 }
    /// #     fn workers(&self) -> usize { 1 }
    /// #     fn sum(&self, _: &mut [f64]) -> Result<()> { Ok(()) }
    /// # }
    /// # let folder = tempfile::tempdir().unwrap();
    /// # std::fs::write(folder.path().join("part-0"), "1 1:2\n0 1:1\n").unwrap();
    /// # work(folder.path(), &Alone).unwrap();
    /// ```
    ///
    /// # Errors
    /// As for [`table`](Self::table), with the worker, the file and its line; or if the files, or the parts of one, differ in
    /// their columns. All workers return the same.
    pub fn table_across(
        reader: &TableReader,
        path: impl AsRef<Path>,
        workers: &dyn AllReduce,
    ) -> Result<Vec<Self>> {
        let workers = Workers::new(workers)?;
        let parts = share_out(path.as_ref(), reader.quotation_mark(), &workers)?;
        let own: Result<Vec<_>> = parts
            .iter()
            .map(|part| with_file(&part.path, |file| table_part(reader, part, &file)))
            .collect();
        let found = own
            .as_ref()
            .map(|own| Vec::from_iter(own.iter().map(|(_, found)| found.clone())));
        let mut all = workers.gather(found.map_err(Clone::clone))?.concat();
        all.retain(|found| !found.classes.is_empty());
        let names = agree(reader, &all)?;
        let (own, empty): (Vec<_>, Vec<_>) = own?
            .into_iter()
            .map(|(spool, _)| spool)
            .partition(|spool| spool.rows() > 0);
        let mut dropped: usize = empty.iter().map(Self::dropped_rows).sum();
        Ok(own
            .into_iter()
            .map(|spool| {
                names
                    .apply(spool)
                    .recoded(|summary| summary.dropped += std::mem::take(&mut dropped))
            })
            .collect())
    }

    /// The same as [`table_across`](Self::table_across) for LIBSVM text. The workers agree on the first index and the width.
    ///
    /// # Errors
    /// As for [`libsvm`](Self::libsvm), with the worker, the file and its line. All workers return the same.
    pub fn libsvm_across(
        reader: &LibsvmReader,
        path: impl AsRef<Path>,
        workers: &dyn AllReduce,
    ) -> Result<Vec<Self>> {
        let workers = Workers::new(workers)?;
        let spool = |part: &Part| {
            with_file(&part.path, |file| {
                let mut share = part.open(&file, 0, None)?;
                Self::of_libsvm(reader, &mut share.text, share.lines_before)
            })
        };
        let own: Result<Vec<Self>> = share_out(path.as_ref(), None, &workers)?
            .iter()
            .map(spool)
            .collect();
        let span = |spool: &Self| match spool.coding.scheme {
            Scheme::Indices { first, width } if width > 0 => {
                vec![first as usize, first as usize + width]
            }
            _ => Vec::new(),
        };
        let own_ends = own
            .as_ref()
            .map(|own| Vec::from_iter(own.iter().flat_map(span)));
        let ends = workers.gather(own_ends.map_err(Clone::clone))?.concat();
        let (mut own, (_, width)) = (own?, reader.range()?);
        if let Some((&first, end)) = ends.iter().min().zip(ends.iter().max()) {
            own.iter_mut().for_each(|spool| {
                spool.coding.scheme = Scheme::Indices {
                    first: first as u32,
                    width: width.unwrap_or(end - first),
                }
            });
        }
        Ok(own)
    }
}

fn table_part(reader: &TableReader, part: &Part, file: &File) -> Result<(Spool, Found)> {
    let encoding = reader.named_encoding()?;
    let mut head = Lines::new(decompressed(&part.path, file), encoding, 0);
    let layout = Layout::detect(&mut head, reader)?;
    let Share {
        text,
        lines_before: lines,
        ends_file: is_last,
    } = part.open(file, head.received, encoding)?;
    let mut own = reader.clone();
    if !is_last {
        own.skip_last = Some(0);
    }
    let mut rows = Lines::new(text, encoding, lines);
    let spool = Spool::of_scan(|sink| own.complete_rows_in(&mut rows, layout, Some(sink)))?;
    // The reader knows a row of totals by the sums of all rows, which a part lacks.
    let may_have_totals =
        (lines > 0 || !is_last) && reader.skip_last != Some(0) && reader.coding.is_none();
    let [first, last] = if may_have_totals {
        spool.lone_classes()?
    } else {
        [None; 2]
    };
    let lone = first
        .filter(|_| lines == 0)
        .into_iter()
        .chain(last.filter(|_| is_last))
        .map(Class::to_string)
        .collect();
    let found = Found::of(&spool, &part.path, lone);
    Ok((spool, found))
}
