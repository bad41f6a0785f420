//! Centres and scales columns from the rows seen so far, at the cost of a row's non-zeros.

#[derive(Clone, Debug)]
pub(crate) struct Scaler {
    /// For each feature, the sums of `d²` and of `|d|³` over its deviations `d` from its centre.
    pub moments: Vec<[f64; 2]>,
    /// The features that are centred, in order, with their means. All others have a centre of 0.
    pub means: Vec<(usize, f64)>,
}

impl Scaler {
    /// Only the columns that are non-zero in the first row are centred. That catches those far from zero, and sparse rows stay
    /// sparse.
    pub fn new(features: usize, first_row: &[(usize, f64)]) -> Self {
        Self {
            moments: vec![[0.0; 2]; features],
            means: first_row.to_vec(),
        }
    }

    /// The size of the deviations that matter. The standard deviation of a rare indicator is far below its one jump.
    pub fn spread(&self, feature: usize) -> f64 {
        /// Below this, a sum of cubes has lost its digits to underflow.
        const LEAST_CUBES: f64 = 1e-290;
        let [squares, cubes] = self.moments[feature];
        if cubes > LEAST_CUBES {
            cubes / squares
        } else {
            // A column that has not varied yet is scaled to 0.
            f64::INFINITY
        }
    }

    /// Counts a row's non-zeros, which are in order, and rewrites them as scaled deviations. `total` is the weight of
    /// all rows so far, with this one's.
    pub fn scale(&mut self, entries: &mut Vec<(usize, f64)>, weight: f64, total: f64) {
        self.centre(entries, total / weight);
        // A light row counts fully towards the spread, or its scaled deviations would have no bound.
        let copies = weight.max(1.0);
        for (feature, deviation) in entries {
            let [squares, cubes] = &mut self.moments[*feature];
            let square = copies * *deviation * *deviation;
            *squares += square;
            *cubes += square * deviation.abs();
            *deviation /= self.spread(*feature);
        }
    }

    /// Moves each mean towards a row that is one among `so_many`, and subtracts it. A centred zero joins the entries at their end.
    fn centre(&mut self, entries: &mut Vec<(usize, f64)>, so_many: f64) {
        let stored = entries.len();
        let mut next = 0;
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
            *mean += (*x - *mean) / so_many;
            *x -= *mean;
        }
    }
}
