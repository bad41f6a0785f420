//! Sharing out a file, or a folder of files, by ranges of bytes. Each line goes to one worker.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::source::{decompressed, is_compressed, with_file};
use crate::kernel::sort_by;
use crate::outcomes::{Result, ensure};
use crate::scale::stream::{Workers, digest};

/// No range within a file is shorter, since a few rows would say too little of a table's columns.
const GRAIN: u64 = 1 << 17;

/// A quote that is still open after this many bytes is taken for a stray one, such as a sign for inches.
const LONGEST_QUOTE: u64 = 1 << 20;

/// One worker's range of a file.
pub(super) struct Part {
    pub path: PathBuf,
    bytes: Range<u64>,
    size: u64,
    quote: Option<u8>,
    /// The lines and the quotes before each end of the range.
    before: [[u64; 2]; 2],
}

/// The rows of a part.
pub(super) struct Share<'f> {
    pub text: Box<dyn Read + Send + 'f>,
    pub lines_before: u64,
    pub ends_file: bool,
}

/// What a worker tells the others of its range.
#[derive(Serialize, Deserialize)]
struct RangeEnd {
    /// A digest of the files that it sees.
    listing: f64,
    /// Whether its last part starts a file.
    starts_file: bool,
    /// The lines and the quotes in that part, if it stops short of its file's end.
    tally: [u64; 2],
}

/// This worker's parts. A line end within a `quote` ends no row.
pub(super) fn share_out(
    path: &Path,
    quote: Option<u8>,
    workers: &Workers<'_>,
) -> Result<Vec<Part>> {
    let (worker, count) = (workers.group.worker(), workers.group.workers());
    let own = files(path).and_then(|files| {
        let listing = digest(Vec::from_iter(
            files.iter().map(|(path, size)| (path.file_name(), size)),
        ));
        let parts = ranges(&files, worker, count).map(|(file, bytes)| {
            let (path, size) = files[file].clone();
            let mut part = Part {
                path,
                bytes,
                size,
                quote,
                before: Default::default(),
            };
            part.before[1] = if part.bytes.end < size {
                part.tally()?
            } else {
                [0; 2]
            };
            Ok(part)
        });
        Ok((listing, parts.collect::<Result<Vec<_>>>()?))
    });
    // Only a worker's last part can stop short of its file's end, and only its first can start after the beginning.
    let end = own
        .as_ref()
        .map_err(Clone::clone)
        .map(|(listing, parts)| RangeEnd {
            listing: *listing,
            starts_file: parts.last().is_some_and(|last| last.bytes.start == 0),
            tally: parts.last().map_or([0; 2], |last| last.before[1]),
        });
    let ends = workers.gather(end)?;
    let (listing, mut parts) = own?;
    let mut before = [0; 2];
    for (other, end) in ends.into_iter().enumerate() {
        ensure!(
            end.listing == listing,
            Io,
            "worker {other} sees other files at {}: put them where all workers can read them, or spool each worker's own",
            path.display()
        );
        if other < worker {
            let earlier = if end.starts_file { [0; 2] } else { before };
            before = [0, 1].map(|n| earlier[n] + end.tally[n]);
        }
    }
    if let Some(first) = parts.first_mut().filter(|first| first.bytes.start > 0) {
        first.before = [before, [0, 1].map(|n| before[n] + first.before[1][n])];
    }
    Ok(parts)
}

/// The file itself, or those of a folder, with their sizes. Hidden ones and markers such as `_SUCCESS` are passed over.
fn files(path: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let list = || -> std::io::Result<Vec<_>> {
        if !path.is_dir() {
            return Ok(vec![(path.to_owned(), path.metadata()?)]);
        }
        let is_shown = |entry: &std::fs::DirEntry| {
            !entry.file_name().to_string_lossy().starts_with(['.', '_'])
        };
        let entries = path
            .read_dir()?
            .filter(|entry| entry.as_ref().map_or(true, is_shown));
        entries
            .map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.path().metadata()?))))
            .collect()
    };
    let mut files =
        list().map_err(|error| crate::outcomes::Error::from(error).within(path.display()))?;
    sort_by(&mut files, |a, b| a.0.cmp(&b.0));
    for (file, facts) in &files {
        ensure!(
            facts.is_file(),
            Io,
            "{} is no plain file: give a file, or a folder that has only files",
            file.display()
        );
    }
    Ok(files
        .into_iter()
        .map(|(file, facts)| (file, facts.len()))
        .collect())
}

/// A worker's even share of all the bytes: the number of each file that it has a range of, and that range.
fn ranges(
    files: &[(PathBuf, u64)],
    worker: usize,
    workers: usize,
) -> impl Iterator<Item = (usize, Range<u64>)> {
    let total: u64 = files.iter().map(|(_, size)| size).sum();
    let (ends, mut first) = (
        [worker, worker + 1].map(|n| (u128::from(total) * n as u128 / workers as u128) as u64),
        0,
    );
    files
        .iter()
        .enumerate()
        .filter_map(move |(file, &(_, size))| {
            let [start, end] = ends.map(|end| match end.saturating_sub(first) {
                within if within >= size => size,
                within => within.min(size.saturating_sub(GRAIN)) / GRAIN * GRAIN,
            });
            first += size;
            (start < end).then_some((file, start..end))
        })
}

impl Part {
    /// The lines and the quotes in its range.
    fn tally(&self) -> Result<[u64; 2]> {
        with_file(&self.path, |file| {
            let (line_end, mut counts) = (line_end(&file)?, [0; 2]);
            let mut reader =
                BufReader::with_capacity(GRAIN as usize, range_of(&file, self.bytes.clone())?);
            while let bytes @ [_, ..] = reader.fill_buf()? {
                let count = |byte: u8| memchr::memchr_iter(byte, bytes).count() as u64;
                (counts[0], counts[1]) = (
                    counts[0] + count(line_end),
                    counts[1] + self.quote.map_or(0, count),
                );
                let length = bytes.len();
                reader.consume(length);
            }
            Ok(counts)
        })
    }

    /// Whether its file can be read from the middle: not if it is compressed, or has an encoding other than UTF-8.
    fn is_divisible(&self, file: &File, encoding: Option<&'static Encoding>) -> Result<bool> {
        let mut start = Vec::new();
        range_of(file, 0..3)?.read_to_end(&mut start)?;
        let is_utf8 =
            Encoding::for_bom(&start).is_none_or(|(marked, _)| marked == encoding_rs::UTF_8);
        Ok(is_utf8 && encoding.is_none() && !is_compressed(&self.path))
    }

    /// Its whole rows. A file that cannot be divided goes to the part that has its first byte.
    ///
    /// The first `head` bytes stay together.
    pub fn open<'f>(
        &self,
        file: &'f File,
        head: usize,
        encoding: Option<&'static Encoding>,
    ) -> Result<Share<'f>> {
        let is_divisible = self.is_divisible(file, encoding)?;
        let cut = |at: u64, before| match at {
            _ if at == self.size => Ok((at, 0)),
            _ if at > 0 && !is_divisible => Ok((self.size, 0)),
            _ if at == 0 || at < head as u64 => Ok((0, 0)),
            _ => self.next_row(file, at, before),
        };
        let ((start, lines), (end, _)) = (
            cut(self.bytes.start, self.before[0])?,
            cut(self.bytes.end, self.before[1])?,
        );
        let bytes = range_of(file, start..end)?;
        Ok(Share {
            text: if start < end {
                decompressed(&self.path, bytes)
            } else {
                Box::new(bytes)
            },
            lines_before: lines,
            ends_file: start < end && end == self.size,
        })
    }

    /// Where the first row after a byte starts, and the lines before it.
    ///
    /// Stray quotes may mislead it into a quoted cell. The part before then fails, with that quote left open.
    fn next_row(&self, file: &File, at: u64, [lines, mut quotes]: [u64; 2]) -> Result<(u64, u64)> {
        let line_end = line_end(file)?;
        let (mut cut, mut first) = ((at, lines), None);
        for byte in BufReader::new(range_of(file, at..self.size)?).bytes() {
            let byte = byte?;
            cut = (cut.0 + 1, cut.1 + u64::from(byte == line_end));
            quotes += u64::from(Some(byte) == self.quote);
            if byte == line_end && quotes % 2 == 0 {
                return Ok(cut);
            }
            first = first.or((byte == line_end).then_some(cut));
            if let Some(first) = first.filter(|first| cut.0 > first.0 + LONGEST_QUOTE) {
                return Ok(first);
            }
        }
        Ok(first.filter(|_| quotes % 2 == 1).unwrap_or(cut))
    }
}

fn range_of(mut file: &File, bytes: Range<u64>) -> Result<Take<&File>> {
    file.seek(SeekFrom::Start(bytes.start))?;
    Ok(file.take(bytes.end.saturating_sub(bytes.start)))
}

/// LF, unless the file's first lines end in a lone CR.
fn line_end(file: &File) -> Result<u8> {
    let mut start = Vec::new();
    range_of(file, 0..GRAIN)?.read_to_end(&mut start)?;
    Ok(if start.contains(&b'\r') && !start.contains(&b'\n') {
        b'\r'
    } else {
        b'\n'
    })
}
