//! The settings of the table reader.

use encoding_rs::Encoding;

use super::coding::Coding;
use super::records::Tokenizer;
use crate::outcomes::{Result, ensure, fail};

/// Reads a table of text that is delimited by commas, semicolons, tabs, bars or white space.
///
/// It works out the delimiter and any title or header from the first lines, and the decimal mark and each column's type
/// from all the cells. Where those are ambiguous, the error names the option to set. Columns of text become indicators,
/// with the first sorted level as the base. Column names are matched in any letter case.
///
/// ```
/// use logitron::io::TableReader;
///
/// let text = "Trial results\n\nage,city,won\n31,Oslo,1\n,Rome,0\n45,Rome,0\n";
/// let table = TableReader::new().label("won").drop_incomplete().read(text.as_bytes())?;
/// assert_eq!(table.features().to_matrix().as_slice(), [31.0, 45.0, 0.0, 1.0]);
/// assert_eq!(table.dropped_rows(), 1);
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # What it reads
///
/// It looks for the delimiter, titles and header in the first 1,000 rows. Lines may end in LF, CRLF or CR.
///
/// | what | read without an option | option |
/// |---|---|---|
/// | delimiter | comma, semicolon, tab, bar, or runs of white space | `delimiter` |
/// | decimal mark | point or comma; `1,250` is ambiguous unless another cell shows the mark, as is `1.250` between semicolons | `decimal_comma`, `thousands` |
/// | titles | short rows, `#` notes and Excel's `sep=` line above the table | `skip_rows` |
/// | header | a first row of words, also behind NumPy's `# `; without one, the columns are `x1`, `x2` and so on | `header` |
/// | row names | a first column without a name, or named `Unnamed: 0` by pandas, is left out | `columns`, for several |
/// | quotes | double quotes, which may hold delimiters, line ends and doubled quotes | `quote`, `without_quotes` |
/// | blank lines, and empty unnamed columns | left out | |
/// | label | the column `label`, else the last | `label` |
/// | features | all other columns; names match in any letter case | `columns`, `exclude`, `weight` |
/// | missing values | an empty cell, `NA`, `N/A`, `#N/A`, `NaN`, `null`, `?` or `.` is an error | `missing`, `drop_incomplete` |
///
/// A column is text if most of its cells are words, and at least half of its distinct ones. It becomes indicators named
/// `column=level`, with the first sorted level as the base. A penalty shrinks the others toward that one, so for a penalised
/// fit prefer a pipeline. `1` and `1.0` are one level, and so are spellings that look the same, such as a composed and a
/// decomposed `é`.
///
/// With a coding, columns may come in any order, other columns are passed over, and any labels may be absent. Levels and labels
/// match the training file's in any letter case, and a Boolean matches 1 or 0. Its decimal mark and `thousands` hold too,
/// unless the delimiter shows that the file comes from elsewhere: commas after decimal commas, or semicolons after decimal
/// points.
///
/// `drop_incomplete` looks only at the columns in use. A frame keeps every row, and leaves that to its formula.
/// `Table::dropped_rows` counts the rows that it left out, and `Table::dropped_positions` lists them.
///
/// A row of bare delimiters above the last row of data is a row whose cells are all missing. A fit passes over it. In a frame,
/// or a table that is read with a coding, it keeps its place, so that predictions line up with the file.
///
/// # What it refuses
///
/// | refused | way out |
/// |---|---|
/// | a word in a column of numbers | correct it, or list it in `missing`, or list the column in `categorical` |
/// | grouped digits | set `thousands` |
/// | prices, percentages, and over 8 numbers with one unit, such as `12 kg` | list the column in `amounts`, or in `categorical` |
/// | dates and times | use a formula, or list the column in `categorical` |
/// | words in one column that differ only in letter case, width, spacing or a final point; categorical codes such as `01` and `1` | set `merge_spellings` |
/// | an identifier: over 8 levels, and over two for every three rows | `exclude` it, or list it in `categorical` |
/// | a last column, taken as the label, with over 20 values and under three rows for each | set `label` |
/// | a level that the coding lacks | recode or drop the row |
/// | a note below the table, or a row alone in its class that holds the others' totals or means | set `skip_last_rows` |
/// | a row that ends early | set `fill_short_rows` |
/// | a quote that is not closed, or that takes in lines which look like rows | set `without_quotes`; or `quote`, if those lines are one cell |
/// | a row that is too long | correct the line |
///
/// If each line of a quoted cell would be a whole row without the quotes, it is still one cell if its commas stand before
/// spaces or line ends, if another row needs its quotes, or if half the rows have some. Otherwise the file is refused.
///
/// Some things cannot be told from data. `exclude` a numeric identifier, and months that are named in another language than
/// English. Remove a second row of headings from a table that is all text.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableReader {
    pub(super) label: Option<String>,
    pub(super) weight: Option<String>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) excluded: Vec<String>,
    pub(super) categorical: Vec<String>,
    pub(super) amounts: Vec<String>,
    pub(super) coding: Option<Coding>,
    pub(super) delimiter: Option<u8>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) thousands: Option<char>,
    pub(super) quote: Option<u8>,
    without_quotes: bool,
    encoding: Option<String>,
    pub(super) header: Option<bool>,
    pub(super) skip: Option<usize>,
    pub(super) skip_last: Option<usize>,
    pub(super) fill_short_rows: bool,
    pub(super) missing: Option<Vec<String>>,
    pub(super) merge_spellings: Option<bool>,
    pub(super) drop_incomplete: bool,
}

impl TableReader {
    /// A reader that takes the column `label`, or else the last one, as the label and all others as features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the column of labels. Without a header, the columns are called `x1`, `x2` and so on.
    pub fn label(self, name: impl Into<String>) -> Self {
        Self {
            label: Some(name.into()),
            ..self
        }
    }

    /// Names a column of weights.
    pub fn weight(self, name: impl Into<String>) -> Self {
        Self {
            weight: Some(name.into()),
            ..self
        }
    }

    /// Names the columns of features, in the order wanted.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            columns: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Names columns that are not to be used.
    ///
    /// ```
    /// let table = logitron::io::TableReader::new().exclude(["id"]).read("id,age,won\n7,31,1\n8,45,0\n".as_bytes())?;
    /// assert_eq!(table.feature_names().unwrap(), ["age"]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn exclude(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            excluded: names.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// Names columns of prices, percentages or other numbers with a unit, to be read without it. `12%` is 0.12, and
    /// `($5)` is −5. A column has one unit, which the coding keeps.
    ///
    /// ```
    /// let reader = logitron::io::TableReader::new().amounts(["price", "rate"]);
    /// let table = reader.read("price,rate,sold\n$49.90,12%,1\n".as_bytes())?;
    /// assert_eq!(table.features().to_matrix().as_slice(), [49.9, 0.12]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn amounts(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            amounts: names.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// Names columns whose values are levels, even if they are numbers, dates, or a mix of numbers and words.
    pub fn categorical(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            categorical: names.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// Reads the same columns and levels as an earlier table had. The labels may then be absent.
    pub fn coding(self, coding: &Coding) -> Self {
        Self {
            coding: Some(coding.clone()),
            ..self
        }
    }

    /// Leaves out and counts the rows with a missing cell in a column that is used, in place of an error.
    ///
    /// A frame keeps them, and the formula that is fitted to it leaves out those with a missing value in a column of its own.
    pub fn drop_incomplete(self) -> Self {
        Self {
            drop_incomplete: true,
            ..self
        }
    }

    /// Lists the words or numbers that mean a missing value, in any letter case. An empty cell always does.
    ///
    /// They replace the default, which is `NA`, `N/A`, `#N/A`, `NaN`, `null`, `?` and `.`. The coding keeps them.
    pub fn missing(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            missing: Some(words.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Sets the delimiter. A space stands for any run of white space.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self {
            delimiter: Some(delimiter),
            ..self
        }
    }

    /// Says whether the decimal mark is a comma.
    pub fn decimal_comma(self, comma: bool) -> Self {
        Self {
            decimal_comma: Some(comma),
            ..self
        }
    }

    /// Sets the mark between groups of digits: a comma, a point, an apostrophe or a space. The coding keeps it.
    ///
    /// ```
    /// let table = logitron::io::TableReader::new().thousands('.').read("sum;won\n1.250;1\n1.000,5;0\n".as_bytes())?;
    /// assert_eq!(table.features().to_matrix().as_slice(), [1250.0, 1000.5]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn thousands(self, mark: char) -> Self {
        Self {
            thousands: Some(mark),
            ..self
        }
    }

    /// Sets the quotation mark, in place of the double one.
    ///
    /// ```
    /// let table = logitron::io::TableReader::new().quote(b'\'').read("'age','city'\n'31','Oslo, NO'\n".as_bytes())?;
    /// assert_eq!(table.labels()[0].to_string(), "Oslo, NO");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn quote(self, quote: u8) -> Self {
        Self {
            quote: Some(quote),
            ..self
        }
    }

    /// Takes quotation marks as text like any other, as most files with tabs mean them.
    ///
    /// ```
    /// let text = "stars\treview\n5\t\"Great, they say\n1\tonly 12\"\n";
    /// assert_eq!(logitron::io::TableReader::new().without_quotes().read(text.as_bytes())?.labels().len(), 2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn without_quotes(self) -> Self {
        Self {
            without_quotes: true,
            ..self
        }
    }

    /// Names the encoding of a file that is not UTF-8, such as `windows-1252` or `shift_jis`. Any name that a web page may use
    /// will do. A byte-order mark goes before it, so UTF-16 from Excel needs none.
    ///
    /// ```
    /// let table = logitron::io::TableReader::new().encoding("windows-1252").read(&b"cups,drink\n2,caf\xe9\n"[..])?;
    /// assert_eq!(table.labels()[0].to_string(), "café");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self {
            encoding: Some(name.into()),
            ..self
        }
    }

    /// Says whether the table's first row names its columns.
    pub fn header(self, header: bool) -> Self {
        Self {
            header: Some(header),
            ..self
        }
    }

    /// Says how many rows of titles come before the table, not counting blank ones.
    pub fn skip_rows(self, rows: usize) -> Self {
        Self {
            skip: Some(rows),
            ..self
        }
    }

    /// Says how many rows of totals or notes come after the table, not counting blank ones. With 0, no row is refused
    /// for looking like the totals.
    ///
    /// ```
    /// let text = "age,won\n31,1\n45,0\n\n(2 rows affected)\n";
    /// assert_eq!(logitron::io::TableReader::new().skip_last_rows(1).read(text.as_bytes())?.labels().len(), 2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn skip_last_rows(self, rows: usize) -> Self {
        Self {
            skip_last: Some(rows),
            ..self
        }
    }

    /// Takes the last cells of a row that ends early as empty, in place of an error.
    ///
    /// ```
    /// let reader = logitron::io::TableReader::new().label("won").exclude(["remark"]).fill_short_rows();
    /// assert_eq!(reader.read("won,age,remark\n1,31,called back\n0,45\n".as_bytes())?.labels().len(), 2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn fill_short_rows(self) -> Self {
        Self {
            fill_short_rows: true,
            ..self
        }
    }

    /// Says whether words that differ only in letter case, width, spacing or a final point, such as `Yes` and `yes.`,
    /// are one. Unless this is set, meeting both in a column is an error, and either matches a coding's level or class.
    ///
    /// The same goes for `01` and `1`, or `1.1` and `1.10`, in a `categorical` feature. There `1` and `1.0` are one level
    /// unless this is `false`.
    pub fn merge_spellings(self, merge: bool) -> Self {
        Self {
            merge_spellings: Some(merge),
            ..self
        }
    }

    pub(super) fn quotation_mark(&self) -> Option<u8> {
        (!self.without_quotes).then(|| self.quote.unwrap_or(b'"'))
    }

    pub(super) fn tokenizer(&self, delimiter: u8) -> Tokenizer {
        Tokenizer {
            delimiter,
            quote: self.quotation_mark(),
            is_quote_named: self.quote.is_some(),
        }
    }

    /// `None` for UTF-8, whose faults a decoder would hide.
    pub(super) fn named_encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(name) = &self.encoding else {
            return Ok(None);
        };
        let encoding = Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            fail!(InvalidSetting, "there is no `encoding` {name:?}: name one such as \"windows-1252\", \"utf-16\" or \"shift_jis\"")
        })?;
        Ok(Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8))
    }

    pub(super) fn validate(&self) -> Result<()> {
        ensure!(
            self.quote.is_none() || !self.without_quotes,
            InvalidSetting,
            "`quote` and `without_quotes` contradict each other: leave one out"
        );
        ensure!(
            self.quote.is_none_or(|quote| b"\"'`".contains(&quote)),
            InvalidSetting,
            "`quote` must be \", ' or `"
        );
        ensure!(
            self.delimiter.is_none_or(|byte| byte.is_ascii()
                && !b"\r\n".contains(&byte)
                && Some(byte) != self.quotation_mark()),
            InvalidSetting,
            "`delimiter` must be an ASCII character other than a quote or a line end"
        );
        let decimal = self
            .decimal_comma
            .map(|comma| if comma { ',' } else { '.' });
        ensure!(
            self.thousands
                .is_none_or(|mark| ",.' ".contains(mark) && Some(mark) != decimal),
            InvalidSetting,
            "`thousands` must be a comma, a point, an apostrophe or a space, and not the mark that `decimal_comma` sets"
        );
        ensure!(
            self.coding.is_none()
                || self.columns.is_none()
                    && self.excluded.is_empty()
                    && self.categorical.is_empty(),
            Unsupported,
            "a coding already fixes the columns: leave out `columns`, `exclude` and `categorical`"
        );
        Ok(())
    }
}
