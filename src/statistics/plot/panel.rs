//! A pair of axes within a picture.

use super::axis::Axis;
use super::picture::{Anchor, GREY, LINE, Picture, Point, Stroke, width_of};

/// Above a panel lies the picture's title, and below it its own axis.
pub(crate) const ABOVE: f64 = 44.0;
pub(crate) const BELOW: f64 = 52.0;

const GRID: &str = "#e8e8e8";
pub(crate) const INK: &str = "#222222";

pub(crate) struct Panel {
    pub x: Axis,
    pub y: Axis,
    /// Its upper left corner, and its size.
    pub corner: Point,
    pub size: [f64; 2],
}

impl Panel {
    /// A panel at the top of a picture, with room on its left for its ticks and title.
    pub fn new(x: Axis, y: Axis, size: [f64; 2]) -> Self {
        let left = width_of(y.ticks.iter().map(|tick| tick.1.as_str()))
            + if y.title.is_empty() {
                20.0
            } else {
                20.0 + LINE
            };
        Self {
            x,
            y,
            corner: [left, ABOVE],
            size,
        }
    }

    /// A picture of this panel alone, with some room to its right.
    pub fn picture(&self, title: &str, right: f64) -> Picture {
        let width = (self.right() + right + 20.0).max(1.3 * width_of([title]));
        let mut picture = Picture::new(title, [width, self.corner[1] + self.size[1] + BELOW]);
        self.draw(&mut picture);
        picture
    }

    pub fn right(&self) -> f64 {
        self.corner[0] + self.size[0]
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

    /// The grid, the frame, the ticks and the titles.
    pub fn draw(&self, picture: &mut Picture) {
        let ([left, top], [right, bottom]) =
            (self.corner, [self.right(), self.corner[1] + self.size[1]]);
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
        picture.text(
            [left.midpoint(right), bottom + 14.0 + LINE],
            Anchor::Middle,
            INK,
            &self.x.title,
        );
        if !self.y.title.is_empty() {
            picture.text(
                [16.0, top.midpoint(bottom)],
                Anchor::Upright,
                INK,
                &self.y.title,
            );
        }
    }

    /// Names, each in its colour, down the panel's right side.
    pub fn legend<'a>(
        &self,
        picture: &mut Picture,
        entries: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) {
        for (n, (name, colour)) in entries
            .into_iter()
            .enumerate()
            .take((self.size[1] / LINE) as usize)
        {
            picture.text(
                [
                    self.right() + 12.0,
                    self.corner[1] + LINE * (n as f64 + 0.5),
                ],
                Anchor::Start,
                colour,
                name,
            );
        }
    }
}
