use std::collections::BTreeSet;

use super::Split;
use crate::kernel::Random;
use crate::models::{Decoder, pairs};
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

    pub(super) fn plan(&self, classes: usize) -> Result<(impl Iterator<Item = Split>, Decoder)> {
        let codes = design(classes, self.length, self.seed)?;
        let split =
            |sides: Vec<bool>| Split::against_rest((0..sides.len()).filter(|&class| sides[class]));
        Ok((codes.clone().into_iter().map(split), Decoder::Codes(codes)))
    }

    #[cfg(feature = "serde")]
    pub(super) fn name(&self) -> String {
        format!("codes of length {:?} and seed {}", self.length, self.seed)
    }
}

/// For each member, whether each class is on its positive side.
type Codes = Vec<Vec<bool>>;

/// Distinct splits that give every class its own code word: of several tries, those whose closest words differ most.
fn design(classes: usize, length: Option<usize>, seed: u64) -> Result<Codes> {
    /// The comparisons of two classes' bits that the search may take.
    const WORK: usize = 10_000_000;
    const MOST_TRIES: usize = 100;
    let fewest = binary_digits(classes);
    let distinct_splits = (1_usize << (classes - 1).min(30)) - 1;
    let most = distinct_splits
        .min(limits::MEMBERS)
        .min(limits::COEFFICIENTS / classes);
    let usual = (10.0 * (classes as f64).log2()).ceil() as usize;
    let length = length.unwrap_or(usual.min(most));
    ensure!(
        (fewest..=most).contains(&length),
        InvalidSetting,
        "`length` is {length}, but {classes} classes need from {fewest} to {most} members"
    );
    let mut random = Random::new(seed);
    let tries = (WORK / (classes * classes * length)).min(MOST_TRIES);
    if tries <= 1 {
        return Ok(draw(classes, length, &mut random));
    }
    let drawn = (0..tries).map(|_| draw(classes, length, &mut random));
    Ok(drawn
        .max_by_key(|codes| least_distance(codes, classes))
        .unwrap_or_default())
}

fn binary_digits(classes: usize) -> usize {
    classes.next_power_of_two().ilog2() as usize
}

/// The binary digits of shuffled class numbers tell all classes apart, and random splits add the redundancy.
fn draw(classes: usize, length: usize, random: &mut Random) -> Codes {
    let mut numbers = Vec::from_iter(0..classes);
    random.shuffle(&mut numbers);
    let mut codes = BTreeSet::new();
    let mut bit = 0;
    while codes.len() < length {
        let sides: Vec<bool> = if bit < binary_digits(classes) {
            numbers
                .iter()
                .map(|number| number >> bit & 1 == 1)
                .collect()
        } else {
            (0..classes).map(|_| random.below(2) == 1).collect()
        };
        // A split and its mirror image are the same problem.
        let sides = Vec::from_iter(sides.iter().map(|&side| side != sides[0]));
        if sides.contains(&true) {
            codes.insert(sides);
        }
        bit += 1;
    }
    codes.into_iter().collect()
}

/// The least Hamming distance between two classes' code words.
fn least_distance(codes: &Codes, classes: usize) -> Option<usize> {
    let distance =
        |(a, b): (usize, usize)| codes.iter().filter(|sides| sides[a] != sides[b]).count();
    pairs(classes).map(distance).min()
}
