//! Quantiles by linear interpolation, which is R's type 7, and the bins between them.

use serde::{Deserialize, Serialize};

/// A column's values from many shards: all of them up to a limit, and beyond it evenly spaced ones (Manku, Rajagopalan and
/// Lindsay 1998).
#[derive(Serialize, Deserialize)]
pub(super) struct Sketch {
    /// A value stands for twice as many rows as one of the level below.
    levels: Vec<Vec<f64>>,
    /// The least and the greatest of the values that halving has seen. It would lose them, and in a long tail their
    /// neighbours are far off.
    extremes: Option<[f64; 2]>,
}

impl Sketch {
    /// The values that a level holds. Each halving moves a quantile by up to one part in this many.
    const CAPACITY: usize = 1 << 16;

    pub fn of(values: Vec<f64>) -> Self {
        Self {
            levels: vec![values],
            extremes: None,
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.levels
            .resize(self.levels.len().max(other.levels.len()), Vec::new());
        self.levels
            .iter_mut()
            .zip(other.levels)
            .for_each(|(own, other)| own.extend(other));
        if let Some(extremes) = other.extremes {
            self.widen(extremes);
        }
        self.compact();
    }

    /// Brings each level within its capacity.
    pub fn compact(&mut self) {
        while let Some(level) = self
            .levels
            .iter()
            .position(|values| values.len() > Self::CAPACITY)
        {
            self.halve(level);
        }
    }

    fn widen(&mut self, [least, most]: [f64; 2]) {
        let [low, high] = self.extremes.unwrap_or([least, most]);
        self.extremes = Some([low.min(least), high.max(most)]);
    }

    /// Moves every other value up a level.
    fn halve(&mut self, level: usize) {
        let mut values = std::mem::take(&mut self.levels[level]);
        values.sort_unstable_by(f64::total_cmp);
        if let (Some(&least), Some(&most)) = (values.first(), values.last()) {
            self.widen([least, most]);
        }
        self.levels
            .resize(self.levels.len().max(level + 2), Vec::new());
        self.levels[level + 1].extend(values.into_iter().skip(level % 2).step_by(2));
    }

    /// They all stand for as many rows, and the least and the greatest are exact.
    pub fn into_values(mut self) -> Vec<f64> {
        (0..self.levels.len() - 1).for_each(|level| self.halve(level));
        let mut values = self.levels.pop().unwrap_or_default();
        if let Some([least, most]) = self.extremes {
            values.sort_unstable_by(f64::total_cmp);
            if let [first, .., last] = &mut values[..] {
                (*first, *last) = (first.min(least), last.max(most));
            }
        }
        values
    }
}

/// Of some sorted values, at `part/parts`.
pub(super) fn quantile(sorted: &[f64], part: usize, parts: usize) -> f64 {
    // Whole numbers keep a quantile that falls on a value exact.
    let steps = (sorted.len() as u64 - 1) * part as u64;
    let (below, share) = (
        (steps / parts as u64) as usize,
        (steps % parts as u64) as f64 / parts as f64,
    );
    match sorted.get(below + 1) {
        Some(&above) if share > 0.0 && above > sorted[below] => {
            ((1.0 - share) * sorted[below] + share * above).clamp(sorted[below], above)
        }
        _ => sorted[below],
    }
}

/// There is at least one value.
pub(super) fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    let (lower, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    let below = lower
        .iter()
        .copied()
        .reduce(f64::max)
        .filter(|_| count.is_multiple_of(2));
    below.map_or(upper, |below| below.midpoint(upper))
}

/// The cuts between up to `count` bins, each of which holds its upper end. Ties merge bins, so that none is empty.
/// There is none only if all values are equal.
pub(super) fn cuts(sorted: &[f64], count: usize) -> Vec<f64> {
    let up_to = |cut: f64| sorted.partition_point(|&value| value <= cut);
    // Where many rows have the greatest value, a quantile falls on it. They are then a bin of their own.
    let below_greatest = sorted.partition_point(|value| Some(value) < sorted.last());
    let Some(&highest_cut) = sorted[..below_greatest].last() else {
        return Vec::new();
    };
    let cut = |part: usize| match quantile(sorted, part, count) {
        cut if up_to(cut) < sorted.len() => cut,
        _ => highest_cut,
    };
    let mut cuts = Vec::from_iter((1..count).map(cut));
    cuts.dedup_by_key(|cut| up_to(*cut));
    cuts
}

#[inline]
pub(super) fn bin(cuts: &[f64], value: f64) -> usize {
    cuts.partition_point(|&cut| cut < value)
}

/// Twelve digits hide the rounding of an interpolated cut.
pub(super) fn shortened(cut: f64) -> f64 {
    format!("{cut:.11e}").parse().unwrap_or(cut)
}

pub(super) fn bin_name(cuts: &[f64], bin: usize) -> String {
    let lower = bin
        .checked_sub(1)
        .map_or(f64::NEG_INFINITY, |below| shortened(cuts[below]));
    format!(
        "({lower}, {}]",
        cuts.get(bin).map_or(f64::INFINITY, |&cut| shortened(cut))
    )
}
