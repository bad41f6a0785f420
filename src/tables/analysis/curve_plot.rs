//! Curves over a variable, with their bands.

use super::curve::Series;
use super::{Curve, DoseResponse};
use crate::kernel::sort_by;
use crate::statistics::plot::{
    Axis, Panel, Picture, Stroke, Style, each_class, legend_width, width_of, with_interval,
};
use crate::tables::frame::Cell;

/// What both kinds of curves draw.
struct Curves<'a> {
    variable: &'a str,
    series: &'a [Series],
    outcomes: &'a [String],
    has_levels: bool,
    rug: &'a [f64],
}

impl Curves<'_> {
    fn has_classes(&self) -> bool {
        self.series
            .iter()
            .any(|series| series.class != self.series[0].class)
    }

    /// What the title speaks of.
    fn outcome(&self) -> String {
        if self.has_classes() {
            each_class(self.outcomes)
        } else {
            self.outcomes[self.series[0].class].clone()
        }
    }

    fn estimates(&self) -> impl Iterator<Item = f64> {
        self.series
            .iter()
            .flat_map(|series| &series.points)
            .flat_map(|point| point.1)
    }

    fn place(&self, n: usize, value: &Cell<'_>) -> f64 {
        value
            .as_number()
            .filter(|_| !self.has_levels)
            .unwrap_or(n as f64)
    }

    /// With a dashed line across at any height that is `level`.
    fn draw(&self, title: &str, y: Axis, level: Option<f64>) -> Picture {
        let (x, width) = if self.has_levels {
            let names = Vec::from_iter(
                self.series[0]
                    .points
                    .iter()
                    .map(|point| point.0.to_string()),
            );
            let width = names.len() as f64 * (width_of(names.iter().map(String::as_str)) + 10.0);
            (Axis::named(self.variable, names), width)
        } else {
            let values = self.series.iter().flat_map(|series| &series.points);
            (
                Axis::linear(
                    self.variable,
                    values.filter_map(|point| point.0.as_number()),
                ),
                0.0,
            )
        };
        let name = |series: &Series| {
            let class = self
                .has_classes()
                .then(|| self.outcomes[series.class].clone());
            Vec::from_iter(class.into_iter().chain(series.subgroup.clone())).join(", ")
        };
        let names = Vec::from_iter(self.series.iter().map(name).filter(|name| !name.is_empty()));
        let panel = Panel::new(x, y, [width.max(440.0), 280.0]);
        let mut picture = panel.picture(title, legend_width(&names));
        panel.legend(&mut picture, &names, self.has_levels);
        level.into_iter().for_each(|y| panel.level(&mut picture, y));
        if !self.has_levels {
            panel.rug(&mut picture, self.rug);
        }
        for (k, series) in self.series.iter().enumerate() {
            self.draw_series(&panel, &mut picture, k, series);
        }
        picture
    }

    fn draw_series(&self, panel: &Panel, picture: &mut Picture, k: usize, series: &Series) {
        // Beside each other within a level's place.
        let aside = if self.has_levels {
            0.5 * ((k as f64 + 0.5) / self.series.len() as f64 - 0.5)
        } else {
            0.0
        };
        let placed = series
            .points
            .iter()
            .enumerate()
            .map(|(n, (value, estimates))| (self.place(n, value) + aside, *estimates));
        let mut points = Vec::from_iter(placed);
        sort_by(&mut points, |a, b| a.0.total_cmp(&b.0));
        let [middle, lower, upper] = [0, 1, 2]
            .map(|which| Vec::from_iter(points.iter().map(|&(x, y)| panel.at([x, y[which]]))));
        let style = Style(k);
        if self.has_levels || points.len() == 1 {
            for ((lower, upper), middle) in lower.into_iter().zip(upper).zip(middle) {
                picture.line([lower, upper], style.colour(), Stroke::Thick);
                picture.marker(middle, style);
            }
        } else {
            picture.shade(
                lower.into_iter().chain(upper.into_iter().rev()),
                style.colour(),
            );
            picture.line(middle, style.colour(), Stroke::Of(style));
        }
    }
}

impl Curve {
    /// A line with its band for each class and subgroup, above a rug of the fitted rows. Over a factor's levels, it has points
    /// with their intervals.
    pub fn plot(&self) -> Picture {
        let curves = Curves {
            variable: &self.variable,
            series: &self.series,
            outcomes: &self.outcomes,
            has_levels: self.has_levels,
            rug: &self.rug,
        };
        let y = Axis::linear(
            &with_interval("mean probability", self.level),
            curves.estimates().chain([0.0]),
        );
        curves.draw(&format!("Probability of {}", curves.outcome()), y, None)
    }
}

impl DoseResponse {
    /// A line with its band for each subgroup, on a logarithmic axis, above a rug of the fitted rows.
    pub fn plot(&self) -> Picture {
        let outcomes = self.outcomes.as_deref().unwrap_or_default();
        let curves = Curves {
            variable: &self.variable,
            series: &self.series,
            outcomes,
            has_levels: false,
            rug: &self.rug,
        };
        let caption = with_interval(self.heading.ratio.unwrap_or_default(), self.level);
        let y = Axis::logarithmic(&caption, curves.estimates().chain([0.0]));
        let title = format!(
            "{} {}, against {} = {}",
            self.heading.ratio_title(),
            curves.outcome(),
            self.variable,
            self.reference
        );
        curves.draw(&title, y, Some(0.0))
    }
}
