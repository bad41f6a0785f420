//! Centres and scales columns from the rows seen so far, at the cost of a row's non-zeros.

#[derive(Clone, Debug)]
pub(crate) struct Scaler {
    /// For each feature, the sums of `d²` and of `|d|³` over its deviations `d` from its centre.
    pub moments: Vec<[f64; 2]>,
    /// The features that are centred, in order, with their means. All others have a centre of 0.
    pub means: Vec<(usize, f64)>,
}

impl Scaler {
    /// A column that lies far from zero is not zero in the first row, and centring no other keeps sparse rows sparse.
    pub fn new(features: usize, first_row: &[(usize, f64)]) -> Self {
        Self {
            moments: vec![[0.0; 2]; features],
            means: first_row.to_vec(),
        }
    }

    /// The size of the deviations that matter. The standard deviation of a rare indicator is far below its one jump.
    fn spread(&self, feature: usize) -> f64 {
        let [squares, cubes] = self.moments[feature];
        if cubes > 1e-290 {
            cubes / squares
        } else {
            f64::INFINITY
        }
    }

    /// Counts a row's non-zeros, which are in order, and rewrites them as scaled deviations. `total` is the weight of
    /// all rows so far, with this one's.
    pub fn scale(&mut self, entries: &mut Vec<(usize, f64)>, weight: f64, total: f64) {
        // A light row counts fully towards the spread, or its scaled deviations would have no bound.
        let copies = weight.max(1.0);
        let (stored, mut next) = (entries.len(), 0);
        for (feature, mean) in &mut self.means {
            next += entries[next..stored]
                .iter()
                .take_while(|entry| entry.0 < *feature)
                .count();
            let place = if next < stored && entries[next].0 == *feature {
                next
            } else {
                entries.push((*feature, 0.0));
                entries.len() - 1
            };
            let x = &mut entries[place].1;
            *mean += (*x - *mean) / (total / weight);
            *x -= *mean;
        }
        for (feature, d) in entries {
            let [squares, cubes] = &mut self.moments[*feature];
            (*squares, *cubes) = (
                *squares + copies * *d * *d,
                *cubes + copies * *d * *d * d.abs(),
            );
            *d /= self.spread(*feature);
        }
    }

    /// Turns the coefficients of scaled entries, with the intercept last, into those of the columns as they came.
    pub fn unscale(&self, w: &mut [f64]) {
        let features = self.moments.len();
        (0..features).for_each(|feature| w[feature] /= self.spread(feature));
        w[features] -= self
            .means
            .iter()
            .map(|&(feature, mean)| w[feature] * mean)
            .sum::<f64>();
    }
}
