use super::Curve;
use crate::kernel::sort_by;
use crate::statistics::plot::{Axis, COLOURS, Panel, Picture, Stroke, width_of};

impl Curve {
    /// A line with its band for each class, or over a factor's levels, points with their intervals.
    pub fn plot(&self) -> Picture {
        let count = self.values().len();
        let names = Vec::from_iter(self.values().iter().map(ToString::to_string));
        let place = |n: usize| {
            self.values()[n]
                .as_number()
                .filter(|_| !self.has_levels)
                .unwrap_or(n as f64)
        };
        let (x, width) = match self.has_levels {
            true => (
                Axis::named(&self.variable, names.clone()),
                count as f64 * (width_of(names.iter().map(String::as_str)) + 10.0),
            ),
            false => (Axis::linear(&self.variable, (0..count).map(place)), 0.0),
        };
        let all = self
            .shown
            .iter()
            .flat_map(|&(class, _)| (0..count).flat_map(move |n| self.at(n, class)));
        let panel = Panel::new(
            x,
            Axis::linear("probability", all.chain([0.0])),
            [width.max(480.0), 300.0],
        );
        let legend = Vec::from_iter(
            self.shown
                .iter()
                .map(|(_, name)| name.as_str())
                .filter(|_| self.shown.len() > 1),
        );
        let whose = if legend.is_empty() {
            &self.shown[0].1
        } else {
            "each class"
        };
        let mut picture = panel.picture(
            &format!("Mean probability of {whose}"),
            width_of(legend.iter().copied()),
        );
        panel.legend(
            &mut picture,
            legend.into_iter().zip(COLOURS.into_iter().cycle()),
        );

        let mut order = Vec::from_iter(0..count);
        sort_by(&mut order, |&a, &b| place(a).total_cmp(&place(b)));
        for (k, (&(class, _), colour)) in self
            .shown
            .iter()
            .zip(COLOURS.into_iter().cycle())
            .enumerate()
        {
            // Beside each other within a level's place.
            let aside = if self.has_levels {
                0.5 * ((k as f64 + 0.5) / self.shown.len() as f64 - 0.5)
            } else {
                0.0
            };
            let points = |which: usize| {
                Vec::from_iter(
                    order
                        .iter()
                        .map(|&n| panel.at([place(n) + aside, self.at(n, class)[which]])),
                )
            };
            let [middle, lower, upper] = [0, 1, 2].map(points);
            if self.has_levels || count == 1 {
                lower
                    .into_iter()
                    .zip(upper)
                    .for_each(|(lower, upper)| picture.line([lower, upper], colour, Stroke::Thick));
                middle
                    .into_iter()
                    .for_each(|point| picture.dot(point, 4.0, colour));
            } else {
                picture.shade(lower.into_iter().chain(upper.into_iter().rev()), colour);
                picture.line(middle, colour, Stroke::Thick);
            }
        }
        picture
    }
}
