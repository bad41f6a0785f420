//! Laying a picture out at its size, and writing it as SVG.

use std::fmt;

use super::picture::{Mark, Picture, Point};
use super::style::{Anchor, INK, LINE, Stroke, Style, text_width};

/// The room that a title takes, and how much wider its letters are than others.
const TITLE: f64 = 30.0;
const TITLE_LETTERS: f64 = 1.2;

/// The panels shrink to this share at most, or their ticks and lines would collide. Then the whole picture does.
const TIGHTEST: f64 = 0.6;

/// Where the marks go.
struct Layout {
    /// In the units of the marks, and in pixels.
    view: [f64; 2],
    pixels: [f64; 2],
    /// The room to the left and above, for the labels and the title.
    shift: [f64; 2],
    panels: [Point; 2],
    /// What the panels gain.
    stretch: [f64; 2],
}

impl Layout {
    fn of(picture: &Picture) -> Self {
        let room = |text: &str, room: f64| if text.is_empty() { 0.0 } else { room };
        let y_labels = picture.y_labels.iter().map(|(_, label)| room(label, LINE));
        let shift = [y_labels.fold(0.0, f64::max), room(&picture.title, TITLE)];
        let laid_out = [
            picture.canvas[0] + shift[0],
            picture.canvas[1] + shift[1] + room(&picture.x_label, LINE),
        ];

        let [first, last] = picture.panels;
        let middle = shift[0] + first[0].midpoint(last[0]);
        let off_centre = 2.0 * (middle - laid_out[0] / 2.0).abs();
        let across = (TITLE_LETTERS * text_width(&picture.title))
            .max(text_width(&picture.x_label) + off_centre);
        let texts = [across, text_width(&picture.y_labels[0].1)];

        let pixels = picture
            .size
            .unwrap_or([0, 1].map(|k| laid_out[k].max(texts[k]).ceil()));
        let least =
            [0, 1].map(|k| (laid_out[k] - (1.0 - TIGHTEST) * (last[k] - first[k])).max(texts[k]));
        let zoom = (least[0] / pixels[0]).max(least[1] / pixels[1]).max(1.0);
        let view = pixels.map(|size| zoom * size);
        Self {
            view,
            pixels,
            shift,
            panels: picture.panels,
            stretch: [0, 1].map(|k| view[k] - laid_out[k]),
        }
    }

    fn place(&self, point: Point) -> Point {
        let [first, last] = self.panels;
        let share = |k: usize| ((point[k] - first[k]) / (last[k] - first[k])).clamp(0.0, 1.0);
        [0, 1].map(|k| self.shift[k] + point[k] + share(k) * self.stretch[k])
    }

    fn write_mark(&self, f: &mut fmt::Formatter<'_>, mark: &Mark) -> fmt::Result {
        let placed = |points: &[Point]| listed(points.iter().map(|&point| self.place(point)));
        match mark {
            Mark::Text(at, anchor, colour, text) => write_text(
                f,
                self.place(*at),
                *anchor,
                &format!(r#"fill="{colour}""#),
                text,
            ),
            Mark::Line(points, colour, stroke) => {
                let style = match stroke {
                    Stroke::Thin => String::new(),
                    Stroke::Thick => r#" stroke-width="2""#.to_owned(),
                    Stroke::Dashed => r#" stroke-dasharray="4 4""#.to_owned(),
                    Stroke::Of(style) => {
                        format!(r#" stroke-width="2" stroke-dasharray="{}""#, style.dashes())
                    }
                };
                writeln!(
                    f,
                    r#"<polyline points="{}" fill="none" stroke="{colour}"{style}/>"#,
                    placed(points)
                )
            }
            #[cfg(feature = "frames")]
            Mark::Shade(outline, colour) => writeln!(
                f,
                r#"<polygon points="{}" fill="{colour}" fill-opacity="0.18"/>"#,
                placed(outline)
            ),
            Mark::Marker(at, style) => write_marker(f, self.place(*at), *style),
            Mark::Dot(at, radius, colour) => {
                write_circle(f, self.place(*at), *radius, &format!(r#"fill="{colour}""#))
            }
        }
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = Layout::of(self);
        let ([width, height], [right, bottom]) = (layout.pixels, layout.view);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {right:.0} {bottom:.0}" role="img" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(f, "<title>{}</title>", escaped(&self.title))?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        write_text(
            f,
            [right / 2.0, 20.0],
            Anchor::Middle,
            r#"font-size="15""#,
            &self.title,
        )?;
        self.marks
            .iter()
            .try_for_each(|mark| layout.write_mark(f, mark))?;

        let [middle, _] = layout.place([self.panels[0][0].midpoint(self.panels[1][0]), 0.0]);
        write_text(
            f,
            [middle, bottom - 16.0],
            Anchor::Middle,
            &format!(r#"fill="{INK}""#),
            &self.x_label,
        )?;
        for (middle, label) in &self.y_labels {
            let half = text_width(label) / 2.0;
            let y = layout.place([0.0, *middle])[1].min(bottom - half).max(half);
            let turned = format!(r#"fill="{INK}" transform="rotate(-90 16 {y:.1})""#);
            write_text(f, [16.0, y], Anchor::Middle, &turned, label)?;
        }
        writeln!(f, "</svg>")
    }
}

fn write_text(
    f: &mut fmt::Formatter<'_>,
    [x, y]: Point,
    anchor: Anchor,
    style: &str,
    text: &str,
) -> fmt::Result {
    if text.is_empty() {
        return Ok(());
    }
    let side = match anchor {
        Anchor::Start => "start",
        Anchor::Middle => "middle",
        Anchor::End => "end",
    };
    writeln!(
        f,
        r#"<text x="{x:.1}" y="{:.1}" text-anchor="{side}" {style}>{}</text>"#,
        y + 4.0,
        escaped(text)
    )
}

fn write_circle(
    f: &mut fmt::Formatter<'_>,
    [x, y]: Point,
    radius: f64,
    style: &str,
) -> fmt::Result {
    writeln!(
        f,
        r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" {style}/>"#
    )
}

/// A circle, a square, a triangle or a diamond, and then the same in outline.
fn write_marker(f: &mut fmt::Formatter<'_>, [x, y]: Point, style: Style) -> fmt::Result {
    const SHAPES: usize = 4;
    let colour = style.colour();
    let fill = if style.pattern() < SHAPES {
        colour
    } else {
        "white"
    };
    let paint = format!(r#"fill="{fill}" stroke="{colour}""#);
    let corners: &[Point] = match style.pattern() % SHAPES {
        0 => return write_circle(f, [x, y], 3.5, &paint),
        1 => &[[-3.5, -3.5], [3.5, -3.5], [3.5, 3.5], [-3.5, 3.5]],
        2 => &[[0.0, -5.0], [4.5, 3.5], [-4.5, 3.5]],
        _ => &[[0.0, -5.0], [5.0, 0.0], [0.0, 5.0], [-5.0, 0.0]],
    };
    writeln!(
        f,
        r#"<polygon points="{}" {paint}/>"#,
        listed(corners.iter().map(|[right, down]| [x + right, y + down]))
    )
}

fn listed(points: impl Iterator<Item = Point>) -> String {
    Vec::from_iter(points.map(|[x, y]| format!("{x:.1},{y:.1}"))).join(" ")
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
