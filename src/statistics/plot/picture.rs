use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::style::{Anchor, Stroke, Style, shortened};
use crate::outcomes::{Error, Result, ensure};

/// A picture. It prints as the text of an SVG file, which has no script and no link, and in which every name stays text.
///
/// A forest plot leaves out a spline and what is crossed with one: draw its `odds_ratios` instead. A path is drawn in standard
/// deviations.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("forest.svg");
/// let data = Dataset::trials(&[[0.0], [1.0]], &[10, 30], &[40, 40])?.feature_names(["age < 50"]);
/// let picture = LogisticRegression::new().infer(&data)?.table().forest_plot();
/// assert!(picture.to_string().contains("age &lt; 50"));
/// picture.title("Recovery by day 28").x_label("Odds ratio (95% CI)").y_label("Group").size(500, 160)?.save(&path)?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Picture {
    pub(super) title: String,
    pub(super) x_label: String,
    /// One for each panel, from the top down, with the height of its middle.
    pub(super) y_labels: Vec<(f64, String)>,
    /// The size in which the marks were laid out, without room for the title or the labels.
    pub(super) canvas: [f64; 2],
    /// The first and last corner of the panels. Only what lies between them stretches with the size.
    pub(super) panels: [Point; 2],
    pub(super) marks: Vec<Mark>,
    pub(super) size: Option<[f64; 2]>,
}

pub(crate) type Point = [f64; 2];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mark {
    /// The point is at the middle of the line's height.
    Text(Point, Anchor, &'static str, String),
    Line(Vec<Point>, &'static str, Stroke),
    #[cfg(feature = "frames")]
    Shade(Vec<Point>, &'static str),
    Marker(Point, Style),
    Dot(Point, f64, &'static str),
}

impl Picture {
    /// Replaces the title. An empty one takes no room, as a journal's figure needs.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..self
        }
    }

    /// Replaces the label of the horizontal axis.
    pub fn x_label(self, label: impl Into<String>) -> Self {
        Self {
            x_label: label.into(),
            ..self
        }
    }

    /// Replaces the label of the vertical axis, which of two panels is the upper one's.
    pub fn y_label(mut self, label: impl Into<String>) -> Self {
        self.y_labels[0].1 = label.into();
        self
    }

    /// Sets the size in pixels, of which 96 make an inch. The panels stretch, and the text keeps its size unless it would not fit.
    ///
    /// # Errors
    /// Unless each is from 50 to 20,000.
    pub fn size(self, width: u32, height: u32) -> Result<Self> {
        ensure!(
            [width, height]
                .iter()
                .all(|pixels| (50..=20_000).contains(pixels)),
            InvalidSetting,
            "the size is {width} by {height}: give each in pixels, from 50 to 20000. An inch has 96"
        );
        Ok(Self {
            size: Some([width, height].map(f64::from)),
            ..self
        })
    }

    /// Writes it as an SVG file. Only another picture is replaced.
    ///
    /// # Errors
    /// If the file cannot be written, is there and holds something else, or is named for another format, such as PNG.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        /// How its first line ends. That line is shorter than `HEAD`.
        const SIGNATURE: &str = r#" role="img" font-family="sans-serif" font-size="12">"#;
        const HEAD: u64 = 256;
        let path = path.as_ref();
        let write = || {
            let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
            ensure!(
                !["png", "jpg", "jpeg", "gif", "tif", "tiff", "pdf", "eps"]
                    .iter()
                    .any(|other| ending == *other),
                Unsupported,
                "a picture is saved as SVG: end its name in `.svg`, and convert that, as `rsvg-convert` does"
            );
            if path.is_file() {
                let mut head = Vec::new();
                File::open(path)?.take(HEAD).read_to_end(&mut head)?;
                ensure!(
                    String::from_utf8_lossy(&head)
                        .lines()
                        .next()
                        .is_none_or(|line| line.ends_with(SIGNATURE)),
                    Io,
                    "this file is no picture of logitron's, and would be lost: give another name, or remove it first"
                );
            }
            Ok(std::fs::write(path, self.to_string())?)
        };
        write().map_err(|error: Error| error.within(path.display()))
    }

    pub(crate) fn text(&mut self, at: Point, anchor: Anchor, colour: &'static str, text: &str) {
        self.marks
            .push(Mark::Text(at, anchor, colour, shortened(text)));
    }

    /// Leaves out each point but the last that is very near the one before.
    pub(crate) fn line(
        &mut self,
        points: impl IntoIterator<Item = Point>,
        colour: &'static str,
        stroke: Stroke,
    ) {
        const NEAR: f64 = 0.5;
        let mut points = Vec::from_iter(points);
        let last = points.pop();
        points.dedup_by(|a, b| (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) < NEAR);
        points.extend(last);
        points.shrink_to_fit();
        self.marks.push(Mark::Line(points, colour, stroke));
    }

    #[cfg(feature = "frames")]
    pub(crate) fn shade(&mut self, outline: impl IntoIterator<Item = Point>, colour: &'static str) {
        self.marks
            .push(Mark::Shade(outline.into_iter().collect(), colour));
    }

    pub(crate) fn marker(&mut self, at: Point, style: Style) {
        self.marks.push(Mark::Marker(at, style));
    }

    pub(crate) fn dot(&mut self, at: Point, radius: f64, colour: &'static str) {
        self.marks.push(Mark::Dot(at, radius, colour));
    }
}
