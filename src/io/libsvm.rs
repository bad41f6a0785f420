use std::fmt::Display;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use super::batch::{Batch, Content};
use super::cell::{is_missing, quoted, text};
use super::coding::Scheme;
use super::lines::{Lines, count_lines};
use super::source::from_path;
use super::{Coding, Table};
use crate::inputs::{AsFeatures, Class, Features, check_discrete, check_label_count};
use crate::kernel::{Design, Pattern, Real, digits, number, reserve, short_number};
use crate::outcomes::{Error, Result, ensure, fail, limits};

/// The bytes that are read at a time, which stay in cache.
const BLOCK: usize = 1 << 18;

/// Reads LIBSVM text: a number as the label, and then `index:value` pairs on each line.
///
/// Comments, blank lines and `qid` are passed over, and indices may be in any order. They are taken to start at 1
/// unless a 0 occurs.
///
/// The largest index gives the width. A file read with a coding has the training file's first index and width. An index past
/// that width is an error, unless `drop_unseen_features` is set. A repeated index, a line with several labels or none,
/// XGBoost's `label:weight` and a value that is not finite are errors. `write_libsvm` counts from 1 and keeps every digit.
///
/// ```
/// use logitron::io::LibsvmReader;
///
/// let train = LibsvmReader::new().read("+1 3:0.5 1:2 # a comment\n-1 2:1\n".as_bytes())?;
/// let test = LibsvmReader::new().coding(train.coding()).read("-1 1:7\n".as_bytes())?;
/// assert_eq!(test.features().to_matrix().as_slice(), [7.0, 0.0, 0.0]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LibsvmReader {
    first: Option<u32>,
    width: Option<usize>,
    coding: Option<Coding>,
    drop_unseen: bool,
}

/// Some lines, with their indices as they were written.
pub(crate) struct ParsedLines {
    pub starts: Vec<usize>,
    pub indices: Vec<u32>,
    pub values: Vec<f64>,
    pub labels: Vec<Class>,
}

impl Default for ParsedLines {
    fn default() -> Self {
        Self {
            starts: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
            labels: Vec::new(),
        }
    }
}

impl LibsvmReader {
    /// A reader that finds the first index and the width in the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether indices start at 0 or at 1.
    pub fn zero_based(self, zero_based: bool) -> Self {
        Self {
            first: Some(u32::from(!zero_based)),
            ..self
        }
    }

    /// Sets the number of features.
    pub fn feature_count(self, features: usize) -> Self {
        Self {
            width: Some(features),
            ..self
        }
    }

    /// Takes the first index and the number of features from an earlier file.
    pub fn coding(self, coding: &Coding) -> Self {
        Self {
            coding: Some(coding.clone()),
            ..self
        }
    }

    /// Passes over entries beyond the given number of features, such as words that training never saw, in place of an error.
    pub fn drop_unseen_features(self) -> Self {
        Self {
            drop_unseen: true,
            ..self
        }
    }

    /// Reads from any source. It needs no buffering.
    ///
    /// # Errors
    /// With the line: a malformed or non-finite entry, a repeated index, several labels or none, or an index that is
    /// past the width or [`limits::FEATURES`].
    pub fn read(&self, mut source: impl Read) -> Result<Table> {
        let mut whole = ParsedLines::default();
        let coding = self.parse(&mut source, 0, usize::MAX, &mut |batch| {
            whole = batch;
            Ok(())
        })?;
        whole.into_table(coding)
    }

    /// Reads from a file, which may be compressed as `.gz`.
    ///
    /// # Errors
    /// As for [`read`](Self::read), with the path in front.
    pub fn read_path(&self, path: impl AsRef<Path>) -> Result<Table> {
        from_path(path.as_ref(), |file| self.read(file))
    }

    /// Reads text of any length in constant memory, as [`TableReader::read_batches`](super::TableReader::read_batches) does.
    ///
    /// ```
    /// let (reader, mut rows) = (logitron::io::LibsvmReader::new().zero_based(false).feature_count(2), 0);
    /// reader.read_batches("+1 2:0.5\n-1 1:2\n".as_bytes(), |batch| batch.table().map(|table| rows += table.labels().len()))?;
    /// assert_eq!(rows, 2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `visit`, or if the source fails.
    pub fn read_batches(
        &self,
        source: impl Read,
        mut visit: impl FnMut(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        for_each_block(Lines::new(source, None, 0), &mut |_, lines| {
            visit(Batch(Content::Libsvm(self, lines)))
        })
    }

    pub(super) fn table_of(&self, lines: &[(u64, &[u8])]) -> Result<Table> {
        let (Some(first), Some(width)) = self.range()? else {
            return Err(fail!(
                Unsupported,
                "each batch would have features of its own: give the reader a coding, or both `zero_based` and `feature_count`"
            ));
        };
        let allowed = u64::from(first)..width as u64 + u64::from(first);
        let mut parsed = ParsedLines::default();
        for &line in lines {
            self.add_line(line, &allowed, &mut parsed)?;
        }
        parsed.into_table(Coding {
            scheme: Scheme::Indices { first, width },
            style: None,
        })
    }

    /// The first index and the width, as far as they are set.
    pub(super) fn range(&self) -> Result<(Option<u32>, Option<usize>)> {
        let (first, width) = match self.coding.as_ref().map(|coding| &coding.scheme) {
            None => (self.first, self.width),
            Some(Scheme::Indices { first, width })
                if self.first.is_none() && self.width.is_none() =>
            {
                (Some(*first), Some(*width))
            }
            Some(Scheme::Indices { .. }) => {
                return Err(fail!(
                    Unsupported,
                    "a coding already fixes `zero_based` and `feature_count`: leave those out"
                ));
            }
            Some(_) => {
                return Err(fail!(
                    Unsupported,
                    "this coding is for a delimited table, not for LIBSVM text"
                ));
            }
        };
        ensure!(
            width.is_none_or(|width| width <= limits::FEATURES),
            TooLarge,
            "`feature_count` is past the limit of {}",
            limits::FEATURES
        );
        ensure!(
            !self.drop_unseen || (first.is_some() && width.is_some()),
            Unsupported,
            "`drop_unseen_features` needs a coding, or both `zero_based` and `feature_count`"
        );
        Ok((first, width))
    }

    /// Hands the lines to `sink` in batches of about `entries`.
    pub(crate) fn parse(
        &self,
        source: &mut dyn Read,
        lines_before: u64,
        entries: usize,
        sink: &mut dyn FnMut(ParsedLines) -> Result<()>,
    ) -> Result<Coding> {
        let (first, width) = self.range()?;
        // Until the first index is known, either may hold.
        let allowed = u64::from(first.unwrap_or(0))
            ..width.unwrap_or(limits::FEATURES) as u64 + u64::from(first.unwrap_or(1));

        let mut batch = ParsedLines::default();
        let mut least = u32::MAX;
        let mut most = None;
        let mut flush =
            |batch: ParsedLines| check_discrete(&batch.labels).and_then(|()| sink(batch));
        for_each_block(
            Lines::new(source, None, lines_before),
            &mut |block, lines| {
                // Only a batch that takes all the lines grows with the file.
                if entries == usize::MAX {
                    batch.reserve(block)?;
                }
                for &line in lines {
                    let start = batch.indices.len();
                    self.add_line(line, &allowed, &mut batch)?;
                    least = batch
                        .indices
                        .get(start)
                        .map_or(least, |&index| index.min(least));
                    most = most.max(batch.indices.last().copied());
                    if batch.indices.len() + batch.labels.len() >= entries {
                        flush(std::mem::take(&mut batch))?;
                    }
                }
                Ok(())
            },
        )?;
        flush(batch)?;
        let first = first.unwrap_or(least.min(1));
        let needed = most.map_or(0, |most| (most + 1 - first) as usize);
        ensure!(
            width.is_none_or(|width| needed <= width),
            Format,
            "the indices start at 0 and need {needed} features, more than `feature_count` allows"
        );
        ensure!(
            needed <= limits::FEATURES,
            TooLarge,
            "{needed} features are past the limit: hash or renumber them"
        );
        Ok(Coding {
            scheme: Scheme::Indices {
                first,
                width: width.unwrap_or(needed),
            },
            style: None,
        })
    }

    fn add_line(
        &self,
        (number, line): (u64, &[u8]),
        allowed: &std::ops::Range<u64>,
        batch: &mut ParsedLines,
    ) -> Result<()> {
        let blame = |error| {
            text(line)
                .err()
                .unwrap_or(error)
                .within(format_args!("line {number}"))
        };
        self.parse_line(line, allowed, batch).map_err(blame)
    }

    /// Adds a line that has no comment and no white space at its ends.
    fn parse_line(
        &self,
        line: &[u8],
        allowed: &std::ops::Range<u64>,
        batch: &mut ParsedLines,
    ) -> Result<()> {
        let (start, mut at) = (batch.indices.len(), word(line).len());
        batch.labels.push(class(&line[..at])?);
        while at < line.len() {
            // Each word is followed by white space.
            at += 1;
            let rest = &line[at..];
            let Some((index, value, length)) = entry(rest) else {
                let word = word(rest);
                let is_query = word
                    .strip_prefix(b"qid:")
                    .is_some_and(|query| digits(query, 0, 0).1 == query.len());
                ensure!(
                    word.is_empty() || is_query,
                    Format,
                    "{} is not `index:value`, with a whole index from 0 and a plain number with a decimal point. Notes need a `#` in front",
                    quoted(word)
                );
                at += word.len();
                continue;
            };
            ensure!(
                value.is_finite(),
                InvalidValue,
                "index {index}: {value} is not a usable value"
            );
            if allowed.contains(&index) {
                batch.indices.push(index as u32);
                batch.values.push(value);
            } else if index < allowed.start || !self.drop_unseen {
                return Err(out_of_range(index, word(rest), allowed));
            }
            at += length;
        }
        batch.starts.push(batch.indices.len());
        batch.sort_from(start)
    }
}

type VisitBlock<'a> = &'a mut dyn FnMut(&[u8], &[(u64, &[u8])]) -> Result<()>;

/// Visits each block of text with those of its lines that have data. They are numbered, and have no comments.
fn for_each_block(mut lines: Lines<'_>, visit: VisitBlock<'_>) -> Result<()> {
    while !lines.is_exhausted {
        lines.read_more(BLOCK)?;
        let block = lines.text();
        let mut filled = Vec::new();
        let mut start = 0;
        let mut count = 0;
        for end in memchr::memchr_iter(b'\n', block) {
            let line = &block[start..end];
            start = end + 1;
            count += 1;
            let line = line[..memchr::memchr(b'#', line).unwrap_or(line.len())].trim_ascii();
            if !line.is_empty() {
                filled.push((lines.before + count, line));
            }
        }
        visit(block, &filled)?;
        lines.consume(block.len(), count);
    }
    Ok(())
}

pub(super) fn word(text: &[u8]) -> &[u8] {
    &text[..text
        .iter()
        .position(u8::is_ascii_whitespace)
        .unwrap_or(text.len())]
}

/// The `index:value` that is the first word of `text`, and its length.
#[inline]
fn entry(text: &[u8]) -> Option<(u64, f64, usize)> {
    let (index, colon) = digits(text, 0, 0);
    let rest = text[colon..].strip_prefix(b":").filter(|_| colon > 0)?;
    let ends_word =
        |(_, length): &(f64, usize)| rest.get(*length).is_none_or(u8::is_ascii_whitespace);
    // A space among the first few bytes shows a number that is short enough for the short way.
    let short = rest
        .first_chunk::<16>()
        .is_none_or(|bytes| bytes.iter().fold(false, |any, &byte| any | (byte == b' ')));
    let (value, length) = (if short {
        short_number(rest, b'.').filter(ends_word)
    } else {
        None
    })
    .or_else(|| fast_float2::parse_partial(rest).ok().filter(ends_word))?;
    Some((
        if colon > 18 { u64::MAX } else { index },
        value,
        colon + 1 + length,
    ))
}

#[cold]
fn out_of_range(index: u64, entry: &[u8], allowed: &std::ops::Range<u64>) -> Error {
    let (entry, limit) = (quoted(entry), limits::FEATURES);
    if index < allowed.start {
        fail!(
            Format,
            "index 0 occurs, but the indices were to start at 1: set `zero_based` for the training file"
        )
    } else if allowed.end >= limit as u64 {
        fail!(
            TooLarge,
            "{entry} has an index past the limit of {limit} features: hash or renumber them"
        )
    } else {
        let last = allowed.end.saturating_sub(1);
        fail!(
            Format,
            "{entry} is past the last index, {last}: set `drop_unseen_features` to pass over such entries"
        )
    }
}

fn class(label: &[u8]) -> Result<Class> {
    number(label, false).and_then(Class::of_number).ok_or_else(|| {
        let shown = quoted(label);
        if label.contains(&b':') {
            fail!(Format, "{shown} is XGBoost's `label:weight`, or an entry with no label before it. Weighted, unlabelled and multi-label lines are not read: start each with one plain label, and give any weights to `Dataset::weights`")
        } else if label.contains(&b',') && label.iter().all(|byte| b"0123456789+-,".contains(byte)) {
            fail!(Format, "{shown} is several labels: multi-label data is not supported. If this is a table, read it as one")
        } else if is_missing(label) {
            fail!(InvalidValue, "the label is missing ({shown}): fill it in, or remove the line")
        } else {
            fail!(
                Format,
                "the label {shown} is not a number of up to 15 digits. Number the classes, put a `#` in front of a note, or if this is a table, read it as one"
            )
        }
    })
}

impl ParsedLines {
    /// Makes room for all that some lines can hold.
    fn reserve(&mut self, lines: &[u8]) -> Result<()> {
        let entries = memchr::memchr_iter(b':', lines).count();
        let rows = count_lines(lines) as usize;
        reserve(&mut self.indices, entries)?;
        reserve(&mut self.values, entries)?;
        reserve(&mut self.starts, rows)?;
        reserve(&mut self.labels, rows)
    }

    /// Puts the last line's entries in order of index.
    fn sort_from(&mut self, start: usize) -> Result<()> {
        if self.indices[start..].is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let mut entries: Vec<(u32, f64)> = self
            .indices
            .drain(start..)
            .zip(self.values.drain(start..))
            .collect();
        crate::kernel::sort_entries(&mut entries);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(fail!(
                Format,
                "index {} occurs twice: sum the two values or drop one",
                pair[0].0
            ));
        }
        self.indices.extend(entries.iter().map(|entry| entry.0));
        self.values.extend(entries.iter().map(|entry| entry.1));
        Ok(())
    }

    fn into_table(mut self, coding: Coding) -> Result<Table> {
        let labels = std::mem::take(&mut self.labels);
        Ok(Table {
            features: self.into_features(&coding)?,
            labels,
            weights: None,
            coding,
            dropped: Vec::new(),
            unfit: None,
        })
    }

    pub fn into_features(mut self, coding: &Coding) -> Result<Features<'static, f64>> {
        if matches!(coding.scheme, Scheme::Indices { first: 1, .. }) {
            self.indices
                .iter_mut()
                .for_each(|index| *index = index.wrapping_sub(1));
        }
        let (pattern, _) = Pattern::new(
            self.starts.into(),
            self.indices.into(),
            coding.feature_count(),
            ["row", "column"],
        )?;
        Features::checked(Design::sparse(pattern, self.values.into()))
    }
}

/// Writes rows and their labels as LIBSVM text, with indices from 1 and every digit kept.
///
/// ```
/// let mut text = Vec::new();
/// logitron::io::write_libsvm(&mut text, &[[0.5, 0.0], [0.0, 2.0]], &[1, -1])?;
/// assert_eq!(text, b"1 1:0.5\n-1 2:2.0\n");
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Errors
/// If the lengths differ, a value is not finite, a label is not a number, or writing fails.
pub fn write_libsvm<X: AsFeatures + ?Sized>(
    out: impl Write,
    x: &X,
    labels: &[impl Display],
) -> Result<()> {
    let x = x.as_features()?;
    check_label_count(x.rows(), labels.len())?;
    crate::inputs::Names::default()
        .non_finite(&x.design)
        .map_or(Ok(()), Err)?;
    if let Some(row) = labels
        .iter()
        .position(|label| class(label.to_string().as_bytes()).is_err())
    {
        let label = labels[row].to_string();
        let error = fail!(
            InvalidValue,
            "row {row}: LIBSVM's labels are numbers, but this is {label:?}. Number the classes"
        );
        return Err(error.at(Some(row), None));
    }
    let mut out = BufWriter::new(out);
    for (row, label) in labels.iter().enumerate() {
        write!(out, "{label}")?;
        for (column, value) in x.row(row).filter(|(_, value)| value.to_f64() != 0.0) {
            write!(out, " {}:{value:?}", column + 1)?;
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
