use super::Split;
use crate::models::{Decoder, pairs};
use crate::outcomes::Result;

/// One binary learner for each pair of classes, on the rows of those two. The most votes win.
///
/// A class's score is its votes, plus at most a third of a vote for its summed confidence, which breaks ties.
/// Probabilities come from pairwise coupling (Wu, Lin and Weng 2004), and in close cases can favour another class.
///
/// ```
/// use logitron::{OneVsOne, Perceptron};
///
/// let x = [[0.0], [1.0], [2.0]];
/// assert_eq!(OneVsOne::new(Perceptron::new()).fit(&x, &["a", "b", "c"])?.predict(&x)?, ["a", "b", "c"]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OneVsOne<B> {
    pub(crate) learner: B,
}

impl<B> OneVsOne<B> {
    /// One-vs-one around a binary learner.
    pub fn new(learner: B) -> Self {
        Self { learner }
    }

    pub(super) fn plan(&self, classes: usize) -> Result<(impl Iterator<Item = Split>, Decoder)> {
        let splits = pairs(classes).map(|(first, second)| Split::new([second], [first]));
        Ok((splits, Decoder::Votes))
    }

    #[cfg(feature = "serde")]
    pub(super) fn name(&self) -> String {
        "one-vs-one".to_owned()
    }
}
