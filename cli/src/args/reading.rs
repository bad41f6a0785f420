//! The flags that say how a file is written, and the readers that they make.

use clap::{Args, ValueEnum};
use logitron::Result;
use logitron::io::{LibsvmReader, TableReader};

use crate::advice::refuse_if;

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading the file")]
pub struct Reading {
    /// The file's format. A name that ends in .gz is decompressed [default: detected]
    #[arg(long)]
    pub format: Option<Format>,
    /// Leaves out rows with a missing value, which `predict` gives a blank answer
    #[arg(long)]
    pub drop_incomplete: bool,
    /// The words or numbers that mean a missing value [default: NA, N/A, #N/A, NaN, null, ?, .]
    #[arg(
        long,
        value_name = "WORDS",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub missing: Option<Vec<String>>,
    /// Columns of prices, percentages or other numbers with a unit
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub amounts: Vec<String>,
    /// Whether `Yes` and `yes.` are one word
    #[arg(long, value_name = "BOOL")]
    pub merge_spellings: Option<bool>,
    /// The delimiter, or `tab` [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = ascii)]
    delimiter: Option<u8>,
    /// Whether the decimal mark is a comma [default: detected]
    #[arg(long, value_name = "BOOL")]
    decimal_comma: Option<bool>,
    /// The mark between groups of digits
    #[arg(long, value_name = "CHAR")]
    thousands: Option<char>,
    /// The quotation mark [default: "]
    #[arg(long, value_name = "CHAR", value_parser = ascii)]
    quote: Option<u8>,
    /// Takes quotation marks as text
    #[arg(long)]
    without_quotes: bool,
    /// Whether the first row names the columns [default: detected]
    #[arg(long, value_name = "BOOL")]
    header: Option<bool>,
    /// The rows of titles above the table [default: detected]
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// The rows of totals or notes below the table
    #[arg(long, value_name = "N")]
    skip_last_rows: Option<usize>,
    /// Takes the last cells of a row that ends early as empty
    #[arg(long)]
    fill_short_rows: bool,
    /// That of a file which is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether LIBSVM's indices start at 0 [default: only if a 0 occurs]
    #[arg(long, value_name = "BOOL")]
    pub zero_based: Option<bool>,
    /// Passes over LIBSVM's indices that the training file did not reach
    #[arg(long)]
    pub drop_unseen_features: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    #[value(aliases = ["csv", "tsv", "dat"])]
    Table,
    Libsvm,
    Parquet,
}

fn ascii(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}

/// The first of some flags that is given.
pub(super) fn first_given<const N: usize>(flags: [(&str, bool); N]) -> Option<&str> {
    flags
        .into_iter()
        .find(|(_, is_given)| *is_given)
        .map(|(flag, _)| flag)
}

impl Reading {
    fn flag_of_delimited_text(&self) -> Option<&str> {
        first_given([
            ("--delimiter", self.delimiter.is_some()),
            ("--decimal-comma", self.decimal_comma.is_some()),
            ("--thousands", self.thousands.is_some()),
            ("--quote", self.quote.is_some()),
            ("--without-quotes", self.without_quotes),
            ("--header", self.header.is_some()),
            ("--skip-rows", self.skip_rows.is_some()),
            ("--skip-last-rows", self.skip_last_rows.is_some()),
            ("--fill-short-rows", self.fill_short_rows),
            ("--encoding", self.encoding.is_some()),
        ])
    }

    fn flag_of_columns(&self) -> Option<&str> {
        first_given([
            ("--drop-incomplete", self.drop_incomplete),
            ("--missing", self.missing.is_some()),
            ("--amounts", !self.amounts.is_empty()),
            ("--merge-spellings", self.merge_spellings.is_some()),
        ])
    }

    fn flag_of_libsvm(&self) -> Option<&str> {
        first_given([
            ("--zero-based", self.zero_based.is_some()),
            ("--drop-unseen-features", self.drop_unseen_features),
        ])
    }

    /// Refuses a flag that a format has no use for. The subcommand may have a `column_flag` of its own.
    pub fn check(&self, format: Format, column_flag: Option<&str>) -> Result<()> {
        let (name, stray) = match format {
            Format::Table => ("a table", self.flag_of_libsvm()),
            Format::Parquet => (
                "Parquet",
                self.flag_of_libsvm().or(self.flag_of_delimited_text()),
            ),
            Format::Libsvm => (
                "LIBSVM text",
                column_flag
                    .or(self.flag_of_columns())
                    .or(self.flag_of_delimited_text()),
            ),
        };
        let flag = stray.unwrap_or_default();
        refuse_if(
            stray.is_some(),
            format_args!(
                "the file is read as {name}, which takes no {flag}: leave that out, or set --format"
            ),
        )
    }

    /// The flags of a training file, as far as its coding has not settled them.
    pub fn of_the_test_file(&self, has_formula: bool) -> Self {
        Self {
            zero_based: None,
            amounts: if has_formula {
                self.amounts.clone()
            } else {
                Vec::new()
            },
            ..self.clone()
        }
    }

    /// For a file that had some `format`. One of Parquet has been written out as a table, which leaves nothing to detect.
    pub fn table_reader(&self, reader: TableReader, format: Format) -> TableReader {
        let mut reader = reader.amounts(&self.amounts);
        reader = self.missing.iter().fold(reader, TableReader::missing);
        reader = self
            .merge_spellings
            .into_iter()
            .fold(reader, TableReader::merge_spellings);
        if format == Format::Parquet {
            return reader
                .delimiter(b',')
                .quote(b'"')
                .header(true)
                .skip_rows(0)
                .skip_last_rows(0)
                .decimal_comma(false);
        }
        reader = self
            .delimiter
            .into_iter()
            .fold(reader, TableReader::delimiter);
        reader = self
            .decimal_comma
            .into_iter()
            .fold(reader, TableReader::decimal_comma);
        reader = self
            .thousands
            .into_iter()
            .fold(reader, TableReader::thousands);
        reader = self.quote.into_iter().fold(reader, TableReader::quote);
        reader = self.header.into_iter().fold(reader, TableReader::header);
        reader = self
            .skip_rows
            .into_iter()
            .fold(reader, TableReader::skip_rows);
        reader = self
            .skip_last_rows
            .into_iter()
            .fold(reader, TableReader::skip_last_rows);
        reader = self.encoding.iter().fold(reader, TableReader::encoding);
        if self.without_quotes {
            reader = reader.without_quotes();
        }
        if self.fill_short_rows {
            reader = reader.fill_short_rows();
        }
        reader
    }

    pub fn libsvm_reader(&self, reader: LibsvmReader) -> LibsvmReader {
        self.zero_based
            .into_iter()
            .fold(reader, LibsvmReader::zero_based)
    }
}
