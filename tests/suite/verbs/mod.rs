//! Every learner through every verb. src/README.md has the table, with the reason for each cell that is left out.

mod every;
mod held_out;
mod labels;
mod search;
mod strata;

use logitron::nalgebra::DMatrix;
use logitron::{Dataset, Frame};

use crate::common::Random;

const ROWS: usize = 120;
const COLUMNS: usize = 3;

/// Each kind of label goes with the first two columns. The third is noise.
struct Sample {
    x: DMatrix<f64>,
    flags: Vec<usize>,
    /// Three, in order.
    classes: Vec<usize>,
    tags: Vec<Vec<usize>>,
    /// Of four rows each.
    strata: Vec<usize>,
    weights: Vec<f64>,
}

impl Sample {
    fn new() -> Self {
        let mut random = Random::new(7);
        let x = DMatrix::from_fn(ROWS, COLUMNS, |_, _| random.normal());
        let mut sample = Self {
            x,
            flags: Vec::new(),
            classes: Vec::new(),
            tags: Vec::new(),
            strata: (0..ROWS).map(|row| row / 4).collect(),
            weights: (0..ROWS).map(|_| 0.5 + random.uniform()).collect(),
        };
        for row in sample.x.row_iter() {
            let score = 1.5 * row[0] - row[1] + random.normal();
            sample.flags.push(usize::from(score > 0.3));
            sample
                .classes
                .push(usize::from(score > -0.5) + usize::from(score > 1.2));
            sample.tags.push(
                (0..2)
                    .filter(|&tag| row[tag] + random.normal() > 0.5)
                    .collect(),
            );
        }
        sample
    }

    fn with<'a, L: logitron::Label>(&'a self, labels: &'a [L]) -> Dataset<'a, f64, L> {
        Dataset::new(&self.x, labels).unwrap()
    }

    fn frame(&self) -> Frame {
        let list = |tags: &Vec<usize>| {
            let words = Vec::from_iter(tags.iter().map(|&tag| ["early", "late"][tag]));
            (!words.is_empty()).then(|| words.join("|"))
        };
        let whole = |labels: &[usize]| Vec::from_iter(labels.iter().map(|&label| label as i32));
        let mut frame = Frame::new();
        for (name, column) in ["a", "b", "c"].into_iter().zip(self.x.column_iter()) {
            frame = frame.with(name, column.iter().copied()).unwrap();
        }
        for (name, labels) in [
            ("flag", &self.flags),
            ("class", &self.classes),
            ("stratum", &self.strata),
        ] {
            frame = frame.with(name, whole(labels)).unwrap();
        }
        frame.with("tags", self.tags.iter().map(list)).unwrap()
    }

    /// Three splits, which cut no stratum.
    fn splits() -> Vec<[Vec<usize>; 2]> {
        let split = |fold: usize| {
            (0..ROWS)
                .partition::<Vec<_>, _>(|row| row / 4 % 3 != fold)
                .into()
        };
        (0..3).map(split).collect()
    }
}
