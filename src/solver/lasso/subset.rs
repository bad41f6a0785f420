//! Some of the unknowns, and the way between their values and a vector of all.

/// Some rising places in a vector.
#[derive(Clone, Debug)]
pub(crate) struct Subset {
    pub places: Vec<usize>,
    /// The length of the whole vector.
    pub whole: usize,
}

impl Subset {
    pub fn all(whole: usize) -> Self {
        Self {
            places: (0..whole).collect(),
            whole,
        }
    }

    pub fn none(whole: usize) -> Self {
        Self {
            places: Vec::new(),
            whole,
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Which of the subset's own values belongs to a place.
    pub fn position(&self, place: usize) -> Option<usize> {
        self.places.binary_search(&place).ok()
    }

    /// The subset's own values, from among all.
    pub fn gather(&self, all: &[f64]) -> Vec<f64> {
        self.places.iter().map(|&place| all[place]).collect()
    }

    /// All values, of which those outside the subset are zero.
    pub fn scatter(&self, own: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.whole];
        self.write(own, &mut all);
        all
    }

    /// Overwrites the subset's values among all.
    pub fn write(&self, own: &[f64], all: &mut [f64]) {
        for (&place, &value) in self.places.iter().zip(own) {
            all[place] = value;
        }
    }
}
