//! The settings of the table reader.

use super::coding::Coding;

/// Reads a table of UTF-8 text that is delimited by commas, semicolons, tabs, bars or white space.
///
/// It works out the delimiter, the decimal mark, and any title, header or row names from the first lines. Where those
/// are ambiguous, the error names the option to set. Columns of text become indicators, with the first sorted level as
/// the base. Column names are matched in any letter case.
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
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableReader {
    pub(super) label: Option<String>,
    pub(super) weight: Option<String>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) categorical: Vec<String>,
    pub(super) coding: Option<Coding>,
    pub(super) delimiter: Option<u8>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) header: Option<bool>,
    pub(super) skip: Option<usize>,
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
        Self { label: Some(name.into()), ..self }
    }

    /// Names a column of weights.
    pub fn weight(self, name: impl Into<String>) -> Self {
        Self { weight: Some(name.into()), ..self }
    }

    /// Names the columns of features, in the order wanted.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Names columns whose values are levels, even if they are numbers, dates, or a mix of numbers and words.
    pub fn categorical(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { categorical: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Reads the same columns and levels as an earlier table had. The labels may then be absent.
    pub fn coding(self, coding: &Coding) -> Self {
        Self { coding: Some(coding.clone()), ..self }
    }

    /// Leaves out and counts the rows with a missing cell in a column that is used, in place of an error.
    pub fn drop_incomplete(self) -> Self {
        Self { drop_incomplete: true, ..self }
    }

    /// Lists the words or numbers that mean a missing value, in any letter case. An empty cell always does.
    ///
    /// They replace the default, which is `NA`, `N/A`, `#N/A`, `NaN`, `null`, `?` and `.`. The coding keeps them.
    pub fn missing(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { missing: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the delimiter. A space stands for any run of white space.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Says whether the decimal mark is a comma.
    pub fn decimal_comma(self, comma: bool) -> Self {
        Self { decimal_comma: Some(comma), ..self }
    }

    /// Says whether the table's first row names its columns.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Says how many rows of titles come before the table, not counting blank ones.
    pub fn skip_rows(self, rows: usize) -> Self {
        Self { skip: Some(rows), ..self }
    }

    /// Says whether words that differ only in letter case, width, spacing or a final point, such as `Yes` and `yes.`,
    /// are one. Unless this is set, meeting both in a column is an error, and either matches a coding's level.
    pub fn merge_spellings(self, merge: bool) -> Self {
        Self { merge_spellings: Some(merge), ..self }
    }
}
