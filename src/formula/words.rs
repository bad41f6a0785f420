//! TF-IDF as scikit-learn has it: a word's count times `ln((1 + texts)/(1 + texts with it)) + 1`, scaled to a length of 1.
//!
//! Words are those of Unicode's annex 29, in lower case. Those that training has not seen are passed over.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::hashing::bucket;
use super::rows::Entry;
use crate::base::sort;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Words {
    pairs: bool,
    bits: Option<usize>,
    /// The number of training texts.
    pub texts: u64,
    /// The columns in use, rising, each with the number of texts that have it.
    pub counts: Vec<(u32, u64)>,
    /// The word of each column, unless they are hashed.
    pub names: Vec<String>,
    columns: HashMap<String, u32>,
    weights: HashMap<u32, f64>,
}

/// Visits each word, and each pair of neighbours with a space between.
fn tokens(text: &str, pairs: bool, visit: &mut dyn FnMut(&str)) {
    let (lower, mut pair) = (text.to_lowercase().replace('’', "'"), String::new());
    for word in lower.unicode_words() {
        visit(word);
        if pairs {
            if !pair.is_empty() {
                pair.extend([" ", word]);
                visit(&pair);
            }
            word.clone_into(&mut pair);
        }
    }
}

/// The number of texts that have each key, and the last of them.
type Counts<K> = HashMap<K, (u64, u64)>;

/// How many of some texts have each word, or each hash. Both lists are sorted.
#[derive(Serialize, Deserialize)]
pub(super) struct WordCounts {
    texts: u64,
    by_word: Vec<(String, u64)>,
    by_bucket: Vec<(u32, u64)>,
}

impl WordCounts {
    pub fn of(pairs: bool, bits: Option<usize>, each_text: impl FnOnce(&mut dyn FnMut(&str))) -> Self {
        let (mut by_word, mut by_bucket, mut texts) = (Counts::<String>::new(), Counts::<u32>::new(), 0);
        each_text(&mut |text| {
            texts += 1;
            tokens(text, pairs, &mut |word| {
                let (count, last) = match bits {
                    Some(bits) => by_bucket.entry(bucket(word, bits)).or_default(),
                    None => by_word.entry_ref(word).or_default(),
                };
                *count += u64::from(std::mem::replace(last, texts) != texts);
            });
        });
        fn sorted<K: Ord>(counts: Counts<K>) -> Vec<(K, u64)> {
            let mut list = Vec::from_iter(counts.into_iter().map(|(key, (count, _))| (key, count)));
            sort::by(&mut list, Ord::cmp);
            list
        }
        Self { texts, by_word: sorted(by_word), by_bucket: sorted(by_bucket) }
    }

    pub fn merge(&mut self, other: Self) {
        fn join<K: Ord>(own: &mut Vec<(K, u64)>, other: Vec<(K, u64)>) {
            own.extend(other);
            sort::by(own, Ord::cmp);
            own.dedup_by(|next, kept| {
                kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
                next.0 == kept.0
            });
        }
        self.texts += other.texts;
        join(&mut self.by_word, other.by_word);
        join(&mut self.by_bucket, other.by_bucket);
    }
}

impl Words {
    pub fn new(pairs: bool, bits: Option<usize>, texts: u64, counts: Vec<(u32, u64)>, names: Vec<String>) -> Self {
        let weight =
            |&(column, count): &(u32, u64)| (column, libm::log((1.0 + texts as f64) / (1.0 + count as f64)) + 1.0);
        let (columns, weights) = (names.iter().cloned().zip(0..).collect(), counts.iter().map(weight).collect());
        Self { pairs, bits, texts, counts, names, columns, weights }
    }

    /// Keeps the words, or their hashes, that at least `least` texts have.
    pub(super) fn fit(pairs: bool, bits: Option<usize>, least: usize, found: WordCounts) -> Self {
        let WordCounts { texts, by_word, by_bucket } = found;
        let (names, counts): (Vec<String>, Vec<u64>) = by_word.into_iter().filter(|own| own.1 >= least as u64).unzip();
        let buckets = by_bucket.into_iter().filter(|own| own.1 >= least as u64);
        Self::new(pairs, bits, texts, (0..).zip(counts).chain(buckets).collect(), names)
    }

    pub fn width(&self) -> usize {
        self.bits.map_or(self.names.len(), |bits| 1 << bits)
    }

    /// Appends a text's entries, in order.
    pub fn encode(&self, text: &str, out: &mut Vec<Entry>) {
        let (first, mut found) = (out.len(), Vec::new());
        tokens(text, self.pairs, &mut |word| {
            found.extend(self.bits.map_or_else(|| self.columns.get(word).copied(), |bits| Some(bucket(word, bits))));
        });
        found.sort_unstable();
        let entry = |equal: &[u32]| Some((equal[0], equal.len() as f64 * self.weights.get(&equal[0])?));
        out.extend(found.chunk_by(|a, b| a == b).filter_map(entry));
        let length = out[first..].iter().map(|(_, value)| value * value).sum::<f64>().sqrt();
        out[first..].iter_mut().for_each(|(_, value)| *value /= length);
    }
}
