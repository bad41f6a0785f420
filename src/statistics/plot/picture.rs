use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::outcomes::{Error, Result, ensure};

/// A picture. It prints as the text of an SVG file, which has no script and no link, and in which every name stays text.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("forest.svg");
/// let data = Dataset::trials(&[[0.0], [1.0]], &[10, 30], &[40, 40])?.feature_names(["age < 50"]);
/// let picture = LogisticRegression::new().infer(&data)?.table().forest_plot();
/// assert!(picture.to_string().contains("age &lt; 50"));
/// picture.save(&path)?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Picture {
    title: String,
    size: [f64; 2],
    body: String,
}

/// Okabe and Ito's colours, which people who are colour-blind can tell apart.
pub(crate) const COLOURS: [&str; 7] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000",
];
pub(crate) const GREY: &str = "#888888";

/// About the width of a character, and the height of a line.
pub(crate) const LETTER: f64 = 7.0;
pub(crate) const LINE: f64 = 22.0;

/// Longer names are cut short.
const LONGEST: usize = 60;

pub(crate) type Point = [f64; 2];

#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
    /// In the middle, and read from below.
    Upright,
}

#[derive(Clone, Copy)]
pub(crate) enum Stroke {
    Thin,
    Thick,
    Dashed,
}

impl Picture {
    /// Writes it as an SVG file. Only another picture is replaced.
    ///
    /// # Errors
    /// If the file cannot be written, or is there and holds something else.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        const START: &[u8] = b"<svg";
        let path = path.as_ref();
        let write = || {
            if path.is_file() {
                let mut head = Vec::new();
                File::open(path)?
                    .take(START.len() as u64)
                    .read_to_end(&mut head)?;
                ensure!(
                    head.is_empty() || head == START,
                    Io,
                    "this file is no picture of logitron's, and would be lost: give another name, or remove it first"
                );
            }
            Ok(std::fs::write(path, self.to_string())?)
        };
        write().map_err(|error: Error| error.within(path.display()))
    }

    pub(crate) fn new(title: &str, size: [f64; 2]) -> Self {
        let body = format!(
            "<text x=\"{:.1}\" y=\"24\" text-anchor=\"middle\" font-size=\"15\">{}</text>\n",
            size[0] / 2.0,
            escaped(title)
        );
        Self {
            title: escaped(title),
            size,
            body,
        }
    }

    /// The point is at the middle of the line's height.
    pub(crate) fn text(&mut self, [x, y]: Point, anchor: Anchor, colour: &str, text: &str) {
        let (side, turn) = match anchor {
            Anchor::Start => ("start", String::new()),
            Anchor::Middle => ("middle", String::new()),
            Anchor::End => ("end", String::new()),
            Anchor::Upright => (
                "middle",
                format!(" transform=\"rotate(-90 {x:.1} {y:.1})\""),
            ),
        };
        let text = escaped(&shortened(text));
        self.body += &format!(
            "<text x=\"{x:.1}\" y=\"{:.1}\" text-anchor=\"{side}\" fill=\"{colour}\"{turn}>{text}</text>\n",
            y + 4.0
        );
    }

    pub(crate) fn line(
        &mut self,
        points: impl IntoIterator<Item = Point>,
        colour: &str,
        stroke: Stroke,
    ) {
        let style = match stroke {
            Stroke::Thin => "",
            Stroke::Thick => " stroke-width=\"2\"",
            Stroke::Dashed => " stroke-dasharray=\"4 4\"",
        };
        self.body += &format!(
            "<polyline points=\"{}\" fill=\"none\" stroke=\"{colour}\"{style}/>\n",
            listed(points)
        );
    }

    #[cfg(feature = "frames")]
    pub(crate) fn shade(&mut self, outline: impl IntoIterator<Item = Point>, colour: &str) {
        self.body += &format!(
            "<polygon points=\"{}\" fill=\"{colour}\" fill-opacity=\"0.18\"/>\n",
            listed(outline)
        );
    }

    pub(crate) fn dot(&mut self, [x, y]: Point, radius: f64, colour: &str) {
        self.body +=
            &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" fill=\"{colour}\"/>\n");
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            title,
            size: [width, height],
            body,
        } = self;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" role="img" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(
            f,
            "<title>{title}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>"
        )
    }
}

/// Leaves out each point but the last that is within half a pixel of the one before.
fn listed(points: impl IntoIterator<Item = Point>) -> String {
    let mut points = Vec::from_iter(points);
    let last = points.pop();
    points.dedup_by(|a, b| (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) < 0.5);
    Vec::from_iter(
        points
            .into_iter()
            .chain(last)
            .map(|[x, y]| format!("{x:.1},{y:.1}")),
    )
    .join(" ")
}

fn shortened(text: &str) -> String {
    if text.chars().count() <= LONGEST {
        text.to_owned()
    } else {
        text.chars().take(LONGEST - 1).chain(['…']).collect()
    }
}

/// The room that the longest of some names takes.
pub(crate) fn width_of<'a>(names: impl IntoIterator<Item = &'a str>) -> f64 {
    let letters = |name: &str| {
        name.chars()
            .take(LONGEST)
            .map(|c| if c < '\u{2e80}' { 1.0 } else { 2.0 })
            .sum()
    };
    LETTER * names.into_iter().map(letters).fold(0.0, f64::max)
}

/// XML has no way to hold most control characters, so those are spelled out.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => {
            c.escape_default().to_string()
        }
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}
