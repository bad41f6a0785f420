use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use super::cell::{is_missing, number, quoted, text};
use super::class::check_discrete;
use super::coding::Scheme;
use super::{Class, Coding, LONGEST_LINE, Table, from_path};
use crate::base::{Real, Result, ensure, fail, limits};
use crate::data::{AsFeatures, Features};
use crate::kernel::{Design, Pattern};

/// Reads LIBSVM text: a label and then `index:value` pairs on each line.
///
/// Comments, blank lines and `qid` are passed over, and indices may be in any order. They are taken to start at 1
/// unless a 0 occurs.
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
pub(crate) struct Batch {
    pub starts: Vec<usize>,
    pub indices: Vec<u32>,
    pub values: Vec<f64>,
    pub labels: Vec<Class>,
}

impl Default for Batch {
    fn default() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new(), labels: Vec::new() }
    }
}

impl LibsvmReader {
    /// A reader that finds the first index and the width in the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether indices start at 0 or at 1.
    pub fn zero_based(self, zero_based: bool) -> Self {
        Self { first: Some(u32::from(!zero_based)), ..self }
    }

    /// Sets the number of features.
    pub fn features(self, features: usize) -> Self {
        Self { width: Some(features), ..self }
    }

    /// Takes the first index and the number of features from an earlier file.
    pub fn coding(self, coding: &Coding) -> Self {
        Self { coding: Some(coding.clone()), ..self }
    }

    /// Passes over entries beyond the given number of features, such as words that training never saw, in place of an error.
    pub fn drop_unseen_features(self) -> Self {
        Self { drop_unseen: true, ..self }
    }

    /// Reads from any source. It needs no buffering.
    ///
    /// # Errors
    /// With the line: a malformed or non-finite entry, a repeated index, several labels or none, or an index that is
    /// past the width or [`limits::FEATURES`].
    pub fn read(&self, mut source: impl Read) -> Result<Table> {
        let mut whole = Batch::default();
        let coding = self.parse(&mut source, usize::MAX, &mut |batch| Ok(whole = batch))?;
        let labels = std::mem::take(&mut whole.labels);
        Ok(Table { features: whole.into_features(&coding)?, labels, weights: None, coding, dropped: 0 })
    }

    /// Reads from a file.
    ///
    /// # Errors
    /// As for [`read`](Self::read), with the path in front.
    pub fn read_path(&self, path: impl AsRef<Path>) -> Result<Table> {
        from_path(path.as_ref(), |file| self.read(file))
    }

    fn range(&self) -> Result<(Option<u32>, Option<usize>)> {
        let (first, width) = match &self.coding {
            None => (self.first, self.width),
            Some(Coding(Scheme::Indices { first, width })) if self.first.is_none() && self.width.is_none() => {
                (Some(*first), Some(*width))
            }
            Some(Coding(Scheme::Indices { .. })) => {
                return Err(fail!(Unsupported, "a coding already fixes `zero_based` and `features`: leave those out"));
            }
            Some(_) => return Err(fail!(Unsupported, "this coding is for a delimited table, not for LIBSVM text")),
        };
        ensure!(
            width.is_none_or(|width| width <= limits::FEATURES),
            TooLarge,
            "`features` is past the limit of {}",
            limits::FEATURES
        );
        ensure!(
            !self.drop_unseen || (first.is_some() && width.is_some()),
            Unsupported,
            "`drop_unseen_features` needs a coding, or both `zero_based` and `features`"
        );
        Ok((first, width))
    }

    /// Hands the lines to `sink` in batches of about `entries`.
    pub(crate) fn parse(
        &self,
        source: &mut dyn Read,
        entries: usize,
        sink: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<Coding> {
        let (first, width) = self.range()?;
        let end = width.unwrap_or(limits::FEATURES - 1) as u64 + u64::from(first.unwrap_or(1));
        let (mut source, mut buffer, mut batch) =
            (BufReader::with_capacity(1 << 16, source), Vec::new(), Batch::default());
        let (mut line, mut least, mut most, mut words) = (0, u32::MAX, None, BTreeSet::new());
        let mut flush = |batch: Batch| check_discrete(&batch.labels).and_then(|()| sink(batch));
        while (&mut source).take(LONGEST_LINE as u64).read_until(b'\n', &mut buffer)? > 0 {
            ensure!(
                buffer.len() < LONGEST_LINE,
                TooLarge,
                "line {} is longer than the limit of {LONGEST_LINE} bytes",
                line + 1
            );
            let mut rest =
                if line == 0 { buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer) } else { &buffer };
            // A lone carriage return ends a line too.
            while !matches!(rest, [] | [b'\n']) || rest.len() == buffer.len() {
                line += 1;
                let start = batch.indices.len();
                let label = parse_line(&mut rest, first.unwrap_or(0), end, self.drop_unseen, &mut batch)
                    .and_then(|label| label.map(|label| class(label, line, &mut words)).transpose());
                if let Some(label) = label.map_err(|error| {
                    text(&buffer, line).err().unwrap_or_else(|| error.within(format_args!("line {line}")))
                })? {
                    least = batch.indices.get(start).map_or(least, |&index| index.min(least));
                    most = most.max(batch.indices.last().copied());
                    batch.labels.push(label);
                    batch.starts.push(batch.indices.len());
                }
            }
            buffer.clear();
            if batch.indices.len() + batch.labels.len() >= entries {
                flush(std::mem::take(&mut batch))?;
            }
        }
        flush(batch)?;
        let first = first.unwrap_or(least.min(1));
        let needed = most.map_or(0, |most| (most + 1 - first) as usize);
        ensure!(
            width.is_none_or(|width| needed <= width),
            Format,
            "the indices start at 0 and need {needed} features, more than `features` allows"
        );
        Ok(Coding(Scheme::Indices { first, width: width.unwrap_or(needed) }))
    }
}

fn class(label: &[u8], line: u64, words: &mut BTreeSet<Class>) -> Result<Class> {
    ensure!(
        !label.contains(&b':'),
        Format,
        "the line starts with {} and has no label: multi-label and unlabelled data are not supported",
        quoted(label)
    );
    ensure!(
        !label.contains(&b','),
        Format,
        "{} is several labels: multi-label data is not supported. If this is a table, read it as one",
        quoted(label)
    );
    if let Some(class) = number(label, false).and_then(Class::of_number) {
        return Ok(class);
    }
    ensure!(!is_missing(label), InvalidValue, "the label is missing ({})", quoted(label));
    ensure!(!label.contains(&b';'), Format, "{} is not a label. If this is a table, read it as one", quoted(label));
    let class = Class::of_word(text(label, line)?);
    words.insert(class.clone());
    Ok(words.get(&class).cloned().unwrap_or(class))
}

/// Reads one line off `rest`: adds its entries in order of index, and returns its label unless it is blank.
fn parse_line<'t>(
    rest: &mut &'t [u8],
    first: u32,
    end: u64,
    drop_unseen: bool,
    batch: &mut Batch,
) -> Result<Option<&'t [u8]>> {
    let ends_word = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'#';
    let word = |text: &'t [u8]| &text[..text.iter().position(ends_word).unwrap_or(text.len())];
    let (start, mut label, mut text) = (batch.indices.len(), None, *rest);
    loop {
        match text {
            [b' ' | b'\t' | b'\x0c', after @ ..] => text = after,
            [] | [b'\n' | b'\r' | b'#', ..] => break,
            _ if label.is_none() || text.starts_with(b"qid:") => {
                label = label.or(Some(word(text)));
                text = &text[word(text).len()..];
            }
            _ => {
                let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
                let index = text[..digits]
                    .iter()
                    .fold(0_u64, |index, digit| (index * 10 + u64::from(digit - b'0')).min(1 << 40));
                let parsed = text[digits..]
                    .strip_prefix(b":")
                    .and_then(|value| fast_float2::parse_partial::<f64, _>(value).ok());
                let Some((value, length)) =
                    parsed.filter(|(_, length)| digits > 0 && text.get(digits + 1 + length).is_none_or(ends_word))
                else {
                    return Err(fail!(
                        Format,
                        "{} is not `index:value`, with a whole number and a plain one. Notes need a `#` in front",
                        quoted(word(text))
                    ));
                };
                ensure!(value.is_finite(), InvalidValue, "index {index}: {value} is not a usable value");
                ensure!(
                    index >= u64::from(first),
                    Format,
                    "index 0 occurs, but the indices were to start at 1: check `zero_based` or the coding"
                );
                if index < end {
                    batch.indices.push(index as u32);
                    batch.values.push(value);
                } else if !drop_unseen {
                    ensure!(
                        end < limits::FEATURES as u64 - 1,
                        TooLarge,
                        "{} has an index past the limit of {} features: hash or renumber them",
                        quoted(word(text)),
                        limits::FEATURES
                    );
                    return Err(fail!(
                        Format,
                        "index {index} is past the last feature, {}: set `drop_unseen_features` to pass over such entries",
                        end.saturating_sub(1)
                    ));
                }
                text = &text[digits + 1 + length..];
            }
        }
    }
    *rest = text.iter().position(|byte| b"\r\n".contains(byte)).map_or(&[], |end| &text[end + 1..]);

    if !batch.indices[start..].is_sorted_by(|a, b| a < b) {
        let mut entries: Vec<(u32, f64)> = batch.indices.drain(start..).zip(batch.values.drain(start..)).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(fail!(Format, "index {} occurs twice: sum the two values or drop one", pair[0].0));
        }
        batch.indices.extend(entries.iter().map(|entry| entry.0));
        batch.values.extend(entries.iter().map(|entry| entry.1));
    }
    Ok(label)
}

impl Batch {
    pub fn into_features(mut self, coding: &Coding) -> Result<Features<'static, f64>> {
        if matches!(coding.0, Scheme::Indices { first: 1, .. }) {
            self.indices.iter_mut().for_each(|index| *index = index.wrapping_sub(1));
        }
        let (pattern, _) = Pattern::new(self.starts.into(), self.indices.into(), coding.features(), ["row", "column"])?;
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
/// If the lengths differ, a value is not finite, a label would not read back as one word, or writing fails.
pub fn write_libsvm<X: AsFeatures + ?Sized>(out: impl Write, x: &X, labels: &[impl Display]) -> Result<()> {
    let x = x.as_features()?;
    ensure!(
        x.rows() == labels.len(),
        Shape,
        "there are {} rows but {} labels: give one label for each row",
        x.rows(),
        labels.len()
    );
    crate::data::Names::default().non_finite(&x.design).map_or(Ok(()), Err)?;
    let mut out = BufWriter::new(out);
    for (row, label) in labels.iter().map(ToString::to_string).enumerate() {
        let plain = !is_missing(label.as_bytes())
            && !label.contains(|c: char| c.is_whitespace() || c.is_control() || ":,;#".contains(c));
        ensure!(
            plain,
            InvalidValue,
            "row {row}: the label {label:?} is not one plain word, so the format cannot hold it. Number the classes"
        );
        write!(out, "{label}")?;
        for (column, value) in x.row(row).filter(|(_, value)| value.to_f64() != 0.0) {
            write!(out, " {}:{value:?}", column + 1)?;
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
