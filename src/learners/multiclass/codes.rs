use std::collections::BTreeSet;

use super::strategy::inherent_fit;
use super::{MulticlassStrategy, Split, Trainer};
use crate::kernel::{Random, Real};
use crate::learners::BinaryClassifier;
use crate::models::{Decoder, Ensemble};
use crate::outcomes::{Result, ensure, limits};

/// Error-correcting output codes (Dietterich and Bakiri 1995): each binary learner splits the classes in two at random.
///
/// A class's score is the log-likelihood of its sides, with the members' scores read as log-odds.
///
/// ```
/// use logitron::{LogisticRegression, OutputCodes};
///
/// let x = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]];
/// let model = OutputCodes::new(LogisticRegression::new().l2(1e-3)).fit(&x, &[1, 2, 3, 4])?;
/// assert_eq!(model.predict(&x)?, [1, 2, 3, 4]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OutputCodes<B> {
    pub(crate) learner: B,
    length: Option<usize>,
    seed: u64,
}

impl<B> OutputCodes<B> {
    /// Codes with `10·log₂ K` members for `K` classes, or with every possible split if those are fewer.
    pub fn new(learner: B) -> Self {
        Self {
            learner,
            length: None,
            seed: 0,
        }
    }

    /// Sets the number of members.
    #[must_use]
    pub fn length(self, members: usize) -> Self {
        Self {
            length: Some(members),
            ..self
        }
    }

    /// Seeds the choice of splits. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    inherent_fit!();
}

impl<T: Real, B: BinaryClassifier<T>> MulticlassStrategy<T> for OutputCodes<B> {
    type Scorer = Ensemble<B::Scorer>;

    fn train(&self, trainer: &Trainer<'_, T>) -> Result<Self::Scorer> {
        let codes = design(trainer.class_count(), self.length, self.seed)?;
        let splits = codes
            .iter()
            .map(|sides| Split::against_rest((0..sides.len()).filter(|&class| sides[class])));
        Ensemble::new(
            trainer.train(&self.learner, splits)?,
            Decoder::Codes(codes),
            trainer.class_count(),
        )
    }
}

/// Distinct splits that give every class its own code word: of several tries, those whose closest words differ most.
fn design(classes: usize, length: Option<usize>, seed: u64) -> Result<Vec<Vec<bool>>> {
    let bits = classes.next_power_of_two().ilog2() as usize;
    let possible = ((1_usize << (classes - 1).min(30)) - 1)
        .min(limits::MEMBERS)
        .min(limits::COEFFICIENTS / classes);
    let length = length.unwrap_or(((10.0 * (classes as f64).log2()).ceil() as usize).min(possible));
    ensure!(
        (bits..=possible).contains(&length),
        InvalidSetting,
        "`length` is {length}, but {classes} classes need from {bits} to {possible} members"
    );
    let mut random = Random::new(seed);
    let mut attempt = || {
        // The binary digits of shuffled class numbers tell all classes apart, and random splits add the redundancy.
        let mut numbers: Vec<usize> = (0..classes).collect();
        random.shuffle(&mut numbers);
        let mut codes = BTreeSet::new();
        for bit in 0.. {
            let sides: Vec<bool> = numbers
                .iter()
                .map(|number| {
                    if bit < bits {
                        number >> bit & 1 == 1
                    } else {
                        random.below(2) == 1
                    }
                })
                .collect();
            // A split and its mirror image are the same problem.
            codes.extend(
                Some(
                    sides
                        .iter()
                        .map(|&side| side != sides[0])
                        .collect::<Vec<_>>(),
                )
                .filter(|sides| sides.contains(&true)),
            );
            if codes.len() == length {
                break;
            }
        }
        codes.into_iter().collect::<Vec<_>>()
    };
    let closest = |codes: &Vec<Vec<bool>>| {
        crate::models::pairs(classes)
            .map(|(a, b)| codes.iter().filter(|sides| sides[a] != sides[b]).count())
            .min()
    };
    Ok(match (10_000_000 / (classes * classes * length)).min(100) {
        0 | 1 => attempt(),
        tries => (0..tries)
            .map(|_| attempt())
            .max_by_key(closest)
            .unwrap_or_default(),
    })
}
