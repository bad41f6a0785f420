use std::collections::BTreeMap;

/// How a file became features. Give it to a reader, so that a test file is read exactly as the training file was.
///
/// For a table it holds the columns, the levels of those with text, and how numbers and labels were written; for LIBSVM
/// text, the first index and the width. Two codings are equal if they have the same columns and levels.
/// The [module's example](super) shows it in use.
#[derive(Clone, Debug)]
pub struct Coding {
    pub(crate) scheme: Scheme,
    /// `None` for LIBSVM text, and for a coding that was saved in format 1.
    pub(crate) style: Option<Style>,
}

impl PartialEq for Coding {
    fn eq(&self, other: &Self) -> bool {
        self.scheme == other.scheme
    }
}

/// How a table was written, which settles what a later file leaves in doubt.
#[derive(Clone, Debug)]
pub(crate) struct Style {
    pub delimiter: u8,
    /// `None` if no number had decimals.
    pub decimal_comma: Option<bool>,
    pub thousands: Option<char>,
    /// The unit of each column of amounts.
    pub units: BTreeMap<String, String>,
    /// The classes that are words.
    pub classes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scheme {
    Columns {
        label: String,
        weight: Option<String>,
        missing: Option<Vec<String>>,
        features: Vec<Feature>,
    },
    Indices {
        first: u32,
        width: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Feature {
    pub name: String,
    /// The sorted levels of a column of text. Each but the first has an indicator.
    pub levels: Option<Vec<String>>,
}

impl Feature {
    pub(super) fn width(&self) -> usize {
        self.levels
            .as_ref()
            .map_or(1, |levels| levels.len().saturating_sub(1))
    }
}

impl Coding {
    /// The names of a table's features. An indicator is called `column=level`.
    pub fn feature_names(&self) -> Option<Vec<String>> {
        let Scheme::Columns { features, .. } = &self.scheme else {
            return None;
        };
        let names = |Feature { name, levels }: &Feature| match levels {
            Some(levels) => levels
                .iter()
                .skip(1)
                .map(|level| format!("{name}={level}"))
                .collect(),
            None => vec![name.clone()],
        };
        Some(features.iter().flat_map(names).collect())
    }

    /// The name of a table's column of labels.
    pub fn label(&self) -> Option<&str> {
        if let Scheme::Columns { label, .. } = &self.scheme {
            Some(label)
        } else {
            None
        }
    }

    /// The words that stand for a missing value, if not the usual ones.
    pub(crate) fn missing(&self) -> Option<Vec<String>> {
        if let Scheme::Columns { missing, .. } = &self.scheme {
            missing.clone()
        } else {
            None
        }
    }

    /// The number of features.
    pub fn feature_count(&self) -> usize {
        match &self.scheme {
            Scheme::Columns { features, .. } => features
                .iter()
                .map(Feature::width)
                .fold(0, usize::saturating_add),
            Scheme::Indices { width, .. } => *width,
        }
    }

    /// The features that stand for a level, which [`Dataset::indicators`](crate::Dataset::indicators) takes.
    ///
    /// ```
    /// let table = logitron::io::TableReader::new().read("dose,arm,label\n1,a,0\n2,b,1\n3,c,0\n".as_bytes())?;
    /// assert_eq!(table.coding().indicators(), [1, 2]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn indicators(&self) -> Vec<usize> {
        let Scheme::Columns { features, .. } = &self.scheme else {
            return Vec::new();
        };
        let are_levels = features
            .iter()
            .flat_map(|feature| std::iter::repeat_n(feature.levels.is_some(), feature.width()));
        are_levels
            .enumerate()
            .filter(|(_, is_level)| *is_level)
            .map(|(column, _)| column)
            .collect()
    }
}
