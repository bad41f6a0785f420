//! Reading a later file as a model's training file was read: whole, or in batches.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use logitron::io::{Batch, LibsvmReader, Table, TableReader};
use logitron::{Error, ErrorKind, Frame, Result};

use crate::advice::{refuse_if, within};
use crate::args::{Format, Reading, TruthColumns};
use crate::input::Input;
use crate::parquet::{self, Use};
use crate::progress::Bar;
use crate::saved::Saved;

/// What a model scores.
pub enum Rows {
    Frame(Frame),
    Table(Table),
}

pub fn other_kind_of_rows() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "the rows were read for another kind of model",
    )
}

pub struct LaterFile<'a> {
    input: Input,
    reader: Reader,
    reading: &'a Reading,
}

enum Reader {
    Frames(TableReader),
    TypedFrames,
    Tables(TableReader),
    Libsvm(LibsvmReader),
}

impl<'a> LaterFile<'a> {
    pub fn open(
        path: &Path,
        saved: &Saved,
        reading: &'a Reading,
        truth: &TruthColumns,
    ) -> Result<Self> {
        let is_of_a_table = match saved {
            Saved::Formula(_) => true,
            Saved::Coded(coding, _) => coding
                .as_ref()
                .is_some_and(|coding| coding.label().is_some()),
        };
        let expected = if is_of_a_table {
            Format::Table
        } else {
            Format::Libsvm
        };
        let has_coding = !matches!(saved, Saved::Coded(None, _));
        let mut input = Input::open(path, reading.format, has_coding.then_some(expected))?;
        let format = input.format;
        refuse_if(
            !has_coding && format != Format::Libsvm,
            "this model was saved without a coding, and so scores only LIBSVM text: save it with its table's coding",
        )?;
        refuse_if(
            (format == Format::Libsvm) == is_of_a_table,
            format_args!(
                "the model was fitted to {}, and cannot read {input}: check the file, and --format",
                if is_of_a_table {
                    "a table"
                } else {
                    "LIBSVM text"
                }
            ),
        )?;
        let column_flag = truth
            .label
            .as_ref()
            .map(|_| "--label")
            .or(truth.weight.as_ref().map(|_| "--weight"));
        reading.check(format, column_flag)?;

        let is_typed = format == Format::Parquet
            && matches!(saved, Saved::Formula(_))
            && reading.amounts.is_empty();
        if format == Format::Parquet && !is_typed {
            input = parquet::as_table(&input, true, |_| Use::Possible)?;
        }
        let reader = match saved {
            Saved::Formula(_) if is_typed => Reader::TypedFrames,
            Saved::Formula(model) => {
                Reader::Frames(reading.table_reader(model.formula().reader(), format))
            }
            Saved::Coded(Some(coding), _) if is_of_a_table => {
                let mut reader = reading.table_reader(TableReader::new().coding(coding), format);
                reader = truth.label.iter().fold(reader, TableReader::label);
                reader = truth.weight.iter().fold(reader, TableReader::weight);
                Reader::Tables(if reading.drop_incomplete {
                    reader.drop_incomplete()
                } else {
                    reader
                })
            }
            Saved::Coded(coding, model) => {
                refuse_if(
                    coding.is_some() && reading.zero_based.is_some(),
                    "the model knows where its indices start: leave out --zero-based",
                )?;
                let reader = match coding {
                    Some(coding) => LibsvmReader::new().coding(coding),
                    None => LibsvmReader::new()
                        .zero_based(reading.zero_based == Some(true))
                        .feature_count(model.feature_count()),
                };
                Reader::Libsvm(if reading.drop_unseen_features {
                    reader.drop_unseen_features()
                } else {
                    reader
                })
            }
        };
        Ok(Self {
            input,
            reader,
            reading,
        })
    }

    pub fn name(&self) -> String {
        self.input.to_string()
    }

    pub fn bar(&self) -> Bar {
        self.input.bar()
    }

    pub fn read_whole(self) -> Result<Rows> {
        let Self {
            input,
            reader,
            reading,
        } = self;
        match reader {
            Reader::Frames(reader) => input.read_frame(&reader).map(Rows::Frame),
            Reader::TypedFrames => parquet::read_frame(&input, reading).map(Rows::Frame),
            Reader::Tables(reader) => input.read(|bytes| reader.read(bytes)).map(Rows::Table),
            Reader::Libsvm(reader) => input.read(|bytes| reader.read(bytes)).map(Rows::Table),
        }
    }

    pub fn for_each_part(
        self,
        bar: &Bar,
        mut visit: impl FnMut(Part<'_>) -> Result<()>,
    ) -> Result<()> {
        let Self {
            input,
            reader,
            reading,
        } = self;
        match reader {
            Reader::TypedFrames => {
                parquet::for_each_frame(&input, reading, |frame| visit(Part::Typed(frame)))
            }
            Reader::Frames(reader) | Reader::Tables(reader) => input.read_under(bar, |bytes| {
                reader.read_batches(bytes, |batch| visit(Part::Text(batch)))
            }),
            Reader::Libsvm(reader) => input.read_under(bar, |bytes| {
                reader.read_batches(bytes, |batch| visit(Part::Text(batch)))
            }),
        }
    }
}

/// Some consecutive rows of a file.
pub enum Part<'a> {
    Text(Batch<'a>),
    Typed(Frame),
}

impl Part<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Text(batch) => batch.rows(),
            Self::Typed(frame) => frame.rows(),
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        match self {
            Self::Text(batch) => Ok(Self::Text(batch.slice(rows))),
            Self::Typed(frame) => frame.select_rows(&Vec::from_iter(rows)).map(Self::Typed),
        }
    }

    /// Unless their labels are wanted too, only the columns that the model reads.
    pub fn rows_for(&self, saved: &Saved, with_labels: bool) -> Result<Rows> {
        match (self, saved) {
            (Self::Typed(frame), _) => Ok(Rows::Frame(frame.clone())),
            (Self::Text(batch), Saved::Coded(..)) => batch.table().map(Rows::Table),
            (Self::Text(batch), Saved::Formula(_)) if with_labels => batch.frame().map(Rows::Frame),
            (Self::Text(batch), Saved::Formula(model)) => {
                batch.frame_of(model.formula().variables()).map(Rows::Frame)
            }
        }
    }

    /// Each of some columns' cells, as they were written.
    pub fn texts(&self, columns: &[String]) -> Result<Vec<Vec<Cow<'_, str>>>> {
        match self {
            Self::Text(batch) => columns.iter().map(|name| batch.texts(name)).collect(),
            Self::Typed(_) if columns.is_empty() => Ok(Vec::new()),
            Self::Typed(frame) => {
                let frame = parquet::as_written(frame)?;
                let texts = |name: &String| {
                    Ok(frame
                        .column(name)?
                        .map(|cell| parquet::text_of(&cell).into())
                        .collect())
                };
                columns.iter().map(texts).collect()
            }
        }
    }

    /// Names the line of its only row, where an error has just its place in this part.
    pub fn locate(&self, error: Error) -> Error {
        let message = error.to_string();
        match self {
            Self::Text(batch) if !message.starts_with("line ") => {
                let cause = message
                    .strip_prefix("row 0")
                    .map_or(&*message, |rest| rest.trim_start_matches([',', ':', ' ']));
                within(
                    format_args!("line {}", batch.lines()[0]),
                    Error::new(error.kind(), cause),
                )
            }
            _ => error,
        }
    }
}
