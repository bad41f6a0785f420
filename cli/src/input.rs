//! A file of rows: where it comes from, which format it has, and reading it under a bar.

use std::fmt;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use logitron::io::TableReader;
use logitron::{Error, Frame, Result};

use crate::advice::{refuse_if, within};
use crate::args::Format;
use crate::progress::{self, Bar};

const BUILT_IN: &[u8] = include_bytes!("../data/wdbc.csv");

pub struct Input {
    pub format: Format,
    name: String,
    /// Unless it is standard input or made in memory.
    path: Option<PathBuf>,
    /// Empty for Parquet, which is not read from its start.
    bytes: Box<dyn Read + Send>,
    /// Their number, if it is known.
    size: Option<u64>,
}

impl Input {
    pub fn built_in(format: Option<Format>) -> Result<Self> {
        refuse_if(
            format.is_some_and(|format| format != Format::Table),
            "the built-in data is a table: name a file, or leave out --format",
        )?;
        Ok(Self::of_table(
            "the built-in data".into(),
            BUILT_IN,
            BUILT_IN.len() as u64,
        ))
    }

    pub fn of_table(name: String, bytes: impl Read + Send + 'static, size: u64) -> Self {
        Self {
            format: Format::Table,
            name,
            path: None,
            bytes: Box::new(bytes),
            size: Some(size),
        }
    }

    /// Its format is the `given` one, or Parquet by its name, or the one that is `expected`, or else what its name or its first
    /// line suggests.
    pub fn open(path: &Path, given: Option<Format>, expected: Option<Format>) -> Result<Self> {
        let is_piped = path == Path::new("-");
        let named = format_by_name(path);
        let known = given
            .or(named.filter(|&format| format == Format::Parquet))
            .or(expected)
            .or(named);
        let mut input = Self {
            format: known.unwrap_or(Format::Table),
            name: if is_piped {
                "standard input".into()
            } else {
                path.display().to_string()
            },
            path: (!is_piped).then(|| path.to_owned()),
            bytes: Box::new(io::empty()),
            size: path
                .metadata()
                .ok()
                .filter(|facts| facts.is_file() && !has_ending(path, "gz"))
                .map(|facts| facts.len()),
        };
        if input.format == Format::Parquet {
            refuse_if(
                is_piped,
                "Parquet is read from its end, and so cannot be piped: give the name of a file",
            )?;
            return Ok(input);
        }
        input.bytes = if is_piped {
            Box::new(io::stdin())
        } else {
            logitron::io::open(path)?
        };
        if known.is_none() {
            input
                .look_at_first_line()
                .map_err(|error| within(&input, error))?;
        }
        Ok(input)
    }

    fn look_at_first_line(&mut self) -> io::Result<()> {
        /// Enough to get past any comments.
        const HEAD: u64 = 1 << 16;
        let mut head = Vec::new();
        self.bytes.by_ref().take(HEAD).read_to_end(&mut head)?;
        if is_libsvm(&String::from_utf8_lossy(&head)) {
            self.format = Format::Libsvm;
        }
        let rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.bytes = Box::new(Cursor::new(head).chain(rest));
        Ok(())
    }

    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("-"))
    }

    pub fn bar(&self) -> Bar {
        if self.format == Format::Parquet {
            Bar::of_waiting("reading")
        } else {
            Bar::of_reading(self.size)
        }
    }

    /// Gives its bytes to a job, and puts its name in front of any error.
    pub fn read<R>(self, job: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<R> {
        let bar = self.bar();
        self.read_under(&bar, job)
    }

    pub fn read_under<R>(
        self,
        bar: &Bar,
        job: impl FnOnce(&mut dyn Read) -> Result<R>,
    ) -> Result<R> {
        job(&mut bar.counting(self.bytes)).map_err(|error: Error| within(self.name, error))
    }

    pub fn read_frame(self, reader: &TableReader) -> Result<Frame> {
        match &self.path {
            // From a path the library knows the size, and takes less time and memory.
            Some(path) if path.is_file() && !progress::is_shown() => reader.read_frame(path),
            _ => self.read(|bytes| reader.read_frame_from(bytes)),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

fn format_by_name(path: &Path) -> Option<Format> {
    let has_any = |endings: &[&str]| endings.iter().any(|ending| has_ending(path, ending));
    if path.is_dir() || has_any(&["parquet", "pq"]) {
        Some(Format::Parquet)
    } else if has_any(&["gz"]) {
        format_by_name(&path.with_extension(""))
    } else if has_any(&["csv", "tsv", "dat"]) {
        Some(Format::Table)
    } else if has_any(&["libsvm", "svm", "svmlight"]) {
        Some(Format::Libsvm)
    } else {
        None
    }
}

/// Whether the first line of data is a number alone, or a number and then `index:value`.
fn is_libsvm(head: &str) -> bool {
    let mut lines = head
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .map(|line| line.split('#').next().unwrap_or(line));
    let mut words = lines
        .find(|line| !line.trim().is_empty())
        .unwrap_or_default()
        .split_whitespace();
    let is_entry = |word: &str| {
        word.split_once(':')
            .is_some_and(|(index, _)| index == "qid" || index.parse::<u64>().is_ok())
    };
    match (words.next(), words.next()) {
        (Some(label), None) => label.parse::<f64>().is_ok(),
        (Some(label), Some(second)) => {
            is_entry(second)
                && label
                    .trim_start_matches(['+', '-'])
                    .starts_with(|first: char| first.is_ascii_digit())
        }
        _ => false,
    }
}
