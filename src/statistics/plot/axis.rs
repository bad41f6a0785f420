//! The range of an axis, and its ticks at round values.

use std::f64::consts::LN_10;

/// The most ticks that fit along an axis.
const TICKS: f64 = 7.0;

pub(crate) struct Axis {
    /// The first may be the greater.
    pub ends: [f64; 2],
    pub ticks: Vec<(f64, String)>,
    pub title: String,
}

impl Axis {
    /// It spans some finite values.
    pub fn linear(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let ends = span(values);
        Self {
            ends,
            ticks: round_values(ends)
                .into_iter()
                .map(|value| (value, label(value)))
                .collect(),
            title: title.to_owned(),
        }
    }

    /// Its places are the natural logarithms of what its ticks say.
    pub fn logarithmic(title: &str, logarithms: impl IntoIterator<Item = f64>) -> Self {
        let ends @ [low, high] = span(logarithms);
        let (first, last) = ((low / LN_10).floor(), (high / LN_10).ceil());
        let ticks = if high - low < 1.5 && low.exp().is_normal() && high.exp().is_normal() {
            round_values(ends.map(f64::exp))
                .into_iter()
                .map(|value| (value.ln(), label(value)))
                .collect()
        } else {
            let multiples: &[f64] = if high - low < 3.0 * LN_10 {
                &[1.0, 2.0, 5.0]
            } else {
                &[1.0]
            };
            let stride = ((last - first) / TICKS).ceil().max(1.0);
            let tick = |power: f64, multiple: f64| {
                let text = if power.abs() < 5.0 {
                    label(multiple * 10_f64.powf(power))
                } else {
                    format!("{multiple}e{power}")
                };
                (power * LN_10 + multiple.ln(), text)
            };
            let powers =
                (0..=TICKS as u32 + 1).map(|n| ((first / stride).floor() + f64::from(n)) * stride);
            powers
                .flat_map(|power| multiples.iter().map(move |&multiple| tick(power, multiple)))
                .filter(|tick| (low..=high).contains(&tick.0))
                .collect()
        };
        Self {
            ends,
            ticks,
            title: title.to_owned(),
        }
    }

    /// From 0 to the `greatest` value. Its places are the square roots of what its ticks say, which spreads the small ones out.
    pub fn root(title: &str, greatest: f64) -> Self {
        let (end, top) = (greatest.sqrt(), greatest.log10().floor());
        let falling = (0..4).flat_map(|n| {
            [5.0, 2.0, 1.0].map(|multiple| multiple * 10_f64.powf(top - f64::from(n)))
        });
        let mut ticks = vec![(0.0, label(0.0))];
        for value in falling.filter(|&value| value <= greatest) {
            if ticks
                .iter()
                .all(|tick: &(f64, String)| (tick.0 - value.sqrt()).abs() > end / TICKS)
            {
                ticks.push((value.sqrt(), label(value)));
            }
        }
        Self {
            ends: span([0.0, end]),
            ticks,
            title: title.to_owned(),
        }
    }

    /// A place for each name, from 0 on.
    pub fn named(title: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks = Vec::from_iter((0..).map(f64::from).zip(names));
        Self {
            ends: [-0.5, ticks.len().max(1) as f64 - 0.5],
            ticks,
            title: title.to_owned(),
        }
    }

    pub fn reversed(self) -> Self {
        Self {
            ends: [self.ends[1], self.ends[0]],
            ..self
        }
    }

    /// How far along it a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [first, last] = self.ends.map(|end| end / 2.0);
        ((value / 2.0 - first) / (last - first)).clamp(0.0, 1.0)
    }
}

/// The title of an axis of estimates and their limits.
pub(crate) fn with_interval(estimate: &str, level: f64) -> String {
    format!("{estimate}, with {}% interval", label(100.0 * level))
}

/// From the least value to the greatest, with a margin.
fn span(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    const MARGIN: f64 = 0.04;
    let finite = values.into_iter().filter(|value| value.is_finite());
    let [low, high] = finite
        .map(|value| [value; 2])
        .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
        .unwrap_or([0.0; 2]);
    let margin = if low < high {
        (MARGIN * high - MARGIN * low).max(1e-300)
    } else {
        (MARGIN * low.abs()).max(0.5)
    };
    [(low - margin).max(f64::MIN), (high + margin).min(f64::MAX)]
}

/// The multiples of 1, 2 or 5 times a power of ten that lie within some ends.
fn round_values([low, high]: [f64; 2]) -> Vec<f64> {
    let least = high / TICKS - low / TICKS;
    let power = 10_f64.powf(least.log10().floor());
    let step = power
        * [1.0, 2.0, 5.0]
            .into_iter()
            .find(|multiple| multiple * power >= least)
            .unwrap_or(10.0);
    let values = (0..=TICKS as u32).map(|n| ((low / step).ceil() + f64::from(n)) * step);
    values
        .filter(|value| (low..=high).contains(value))
        .collect()
}

/// A round value, without the error in its last digits.
pub(crate) fn label(value: f64) -> String {
    let value = format!("{value:.11e}").parse().unwrap_or(value) + 0.0;
    if value == 0.0 || (1e-4..1e10).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}
