use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// A seeded generator. Its draws are the same on every platform.
#[derive(Clone, Debug)]
pub(crate) struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// A draw from `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// The order in which [`Sgd`](crate::Sgd) or a [`Perceptron`](crate::Perceptron) visits the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[non_exhaustive]
pub enum Order {
    /// Each row is drawn at random, with replacement.
    Random,
    /// Each epoch visits every row once, in a new random order.
    Shuffled,
    /// Each epoch visits the rows as they are stored.
    Cyclic,
}

impl Order {
    /// The endless sequence of the numbers below `count` in this order. It is the same on every platform.
    ///
    /// ```
    /// let rows: Vec<usize> = logitron::Order::Cyclic.sequence(3, 0).take(5).collect();
    /// assert_eq!(rows, [0, 1, 2, 0, 1]);
    /// ```
    pub fn sequence(
        self,
        count: usize,
        seed: u64,
    ) -> impl Iterator<Item = usize> + Clone + Send + Sync {
        let mut visits = Visits::new(self, count, seed);
        std::iter::from_fn(move || (count > 0).then(|| visits.next()))
    }
}

/// The endless sequence of rows that an [`Order`] gives.
#[derive(Clone)]
pub(crate) struct Visits {
    order: Order,
    random: Random,
    epoch: Vec<usize>,
    position: usize,
}

impl Visits {
    pub fn new(order: Order, rows: usize, seed: u64) -> Self {
        Self {
            order,
            random: Random::new(seed),
            epoch: (0..rows).collect(),
            position: rows,
        }
    }

    pub fn next(&mut self) -> usize {
        let rows = self.epoch.len();
        if self.position == rows {
            self.position = 0;
            match self.order {
                Order::Random => self.epoch.fill_with(|| self.random.below(rows)),
                Order::Shuffled => self.random.shuffle(&mut self.epoch),
                Order::Cyclic => {}
            }
        }
        self.position += 1;
        self.epoch[self.position - 1]
    }
}
