//! A pair of axes within a picture.

use super::axis::Axis;
use super::picture::{Picture, Point};
use super::style::{Anchor, GREY, INK, LINE, Stroke, Style, width_of};

/// The room above a panel, and that below it for its ticks.
const ABOVE: f64 = 14.0;
pub(crate) const BELOW: f64 = 30.0;

/// The length of a legend's sample of a line.
const SAMPLE: f64 = 34.0;

const GRID: &str = "#e8e8e8";

/// The room that a legend of some names takes.
pub(crate) fn legend_width(names: &[String]) -> f64 {
    if names.is_empty() {
        0.0
    } else {
        SAMPLE + 14.0 + width_of(names.iter().map(String::as_str))
    }
}

pub(crate) struct Panel {
    pub x: Axis,
    pub y: Axis,
    /// Its upper left corner, and its size.
    pub corner: Point,
    pub size: [f64; 2],
}

impl Panel {
    /// A panel at the top of a picture, with room on its left for its ticks.
    pub fn new(x: Axis, y: Axis, size: [f64; 2]) -> Self {
        let left = width_of(y.ticks.iter().map(|tick| tick.1.as_str())) + 20.0;
        Self {
            x,
            y,
            corner: [left, ABOVE],
            size,
        }
    }

    /// A picture that ends in this panel, with some room to its right.
    pub fn picture(&self, title: &str, right: f64) -> Picture {
        let mut picture = Picture {
            title: title.to_owned(),
            x_label: self.x.title.clone(),
            y_labels: Vec::new(),
            canvas: [self.right() + right + 20.0, self.bottom() + BELOW],
            panels: [[self.corner[0], ABOVE], [self.right(), self.bottom()]],
            marks: Vec::new(),
            size: None,
        };
        self.draw(&mut picture);
        picture
    }

    pub fn right(&self) -> f64 {
        self.corner[0] + self.size[0]
    }

    fn bottom(&self) -> f64 {
        self.corner[1] + self.size[1]
    }

    /// Where a pair of values lies in the picture.
    pub fn at(&self, [x, y]: [f64; 2]) -> Point {
        [
            self.corner[0] + self.size[0] * self.x.share(x),
            self.corner[1] + self.size[1] * (1.0 - self.y.share(y)),
        ]
    }

    /// A dashed line from top to bottom.
    pub fn mark(&self, picture: &mut Picture, x: f64) {
        picture.line(self.y.ends.map(|y| self.at([x, y])), GREY, Stroke::Dashed);
    }

    /// A dashed line from side to side.
    #[cfg(feature = "frames")]
    pub fn level(&self, picture: &mut Picture, y: f64) {
        picture.line(self.x.ends.map(|x| self.at([x, y])), GREY, Stroke::Dashed);
    }

    /// A tuft on the horizontal axis for each value that lies on it.
    #[cfg(feature = "frames")]
    pub fn rug(&self, picture: &mut Picture, values: &[f64]) {
        for &value in values
            .iter()
            .filter(|value| (self.x.ends[0]..=self.x.ends[1]).contains(value))
        {
            let [x, _] = self.at([value, 0.0]);
            picture.line(
                [[x, self.bottom()], [x, self.bottom() - 7.0]],
                "#555555",
                Stroke::Thin,
            );
        }
    }

    /// A dashed line on which both values are equal, from 0 to some `end`.
    pub fn diagonal(&self, picture: &mut Picture, end: f64) {
        picture.line([0.0, end].map(|at| self.at([at; 2])), GREY, Stroke::Dashed);
    }

    /// The grid, the frame and the ticks. It has to lie above any panel that was drawn before.
    pub fn draw(&self, picture: &mut Picture) {
        let ([left, top], [right, bottom]) = (self.corner, [self.right(), self.bottom()]);
        for (value, text) in &self.x.ticks {
            let [x, _] = self.at([*value, 0.0]);
            picture.line([[x, top], [x, bottom]], GRID, Stroke::Thin);
            picture.text([x, bottom + 14.0], Anchor::Middle, INK, text);
        }
        for (value, text) in &self.y.ticks {
            let [_, y] = self.at([0.0, *value]);
            picture.line([[left, y], [right, y]], GRID, Stroke::Thin);
            picture.text([left - 8.0, y], Anchor::End, INK, text);
        }
        picture.line(
            [[left, top], [left, bottom], [right, bottom]],
            INK,
            Stroke::Thin,
        );
        picture
            .y_labels
            .insert(0, (top.midpoint(bottom), self.y.title.clone()));
    }

    /// The names of some series down the panel's right side, each with a sample of its line or its marker.
    pub fn legend(&self, picture: &mut Picture, names: &[String], has_markers: bool) {
        let (left, room) = (self.right() + 12.0, (self.size[1] / LINE) as usize);
        let named = if names.len() > room {
            room - 1
        } else {
            names.len()
        };
        let height = |n: usize| self.corner[1] + LINE * (n as f64 + 0.5);
        for (n, name) in names[..named].iter().enumerate() {
            let (style, y) = (Style(n), height(n));
            if has_markers {
                picture.marker([left + SAMPLE / 2.0, y], style);
            } else {
                picture.line(
                    [[left, y], [left + SAMPLE, y]],
                    style.colour(),
                    Stroke::Of(style),
                );
            }
            picture.text([left + SAMPLE + 6.0, y], Anchor::Start, INK, name);
        }
        if named < names.len() {
            picture.text(
                [left, height(named)],
                Anchor::Start,
                GREY,
                &format!("{} more", names.len() - named),
            );
        }
    }
}
