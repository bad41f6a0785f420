//! TF-IDF as scikit-learn has it: a word's count times `ln((1 + texts)/(1 + texts with it)) + 1`, scaled to a length of 1.
//!
//! Words are those of Unicode's annex 29, in lower case, and each emoji is one too. One that training has not seen has a column only if words are hashed.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use unicode_properties::UnicodeEmoji;
use unicode_segmentation::UnicodeSegmentation;

use super::hashing::bucket;
use super::rows::Entry;
use crate::kernel::sort_by;

/// What is counted in a text, and how.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tokenizing {
    pub pairs: bool,
    pub bits: Option<usize>,
    /// The lengths of the runs of characters that count too.
    pub grams: Vec<usize>,
    /// Whether a count of `n` stands as `1 + ln n`.
    pub is_sublinear: bool,
    /// Not in format 1.
    pub keeps_emoji: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Words {
    pub tokenizing: Tokenizing,
    /// The number of training texts.
    pub texts: u64,
    /// The columns in use, rising, each with the number of texts that have it.
    pub counts: Vec<(u32, u64)>,
    /// The word of each column, unless they are hashed.
    pub names: Vec<String>,
    columns: HashMap<String, u32>,
    weights: HashMap<u32, f64>,
    /// That of a bucket which no training text has, unless those are passed over. An online learner may still meet it.
    pub unseen_weight: Option<f64>,
}

fn inverse_frequency(texts: u64, texts_with_it: u64) -> f64 {
    libm::log((1.0 + texts as f64) / (1.0 + texts_with_it as f64)) + 1.0
}

impl Tokenizing {
    /// Visits each word; each pair of neighbours, with a space between; and each run of characters, in square brackets.
    fn tokens(&self, text: &str, visit: &mut dyn FnMut(&str)) {
        let mut lower = text.to_lowercase().replace('’', "'");
        let mut pair = String::new();
        let mut visit_word = |word: &str| {
            visit(word);
            if self.pairs {
                if !pair.is_empty() {
                    pair.extend([" ", word]);
                    visit(&pair);
                }
                word.clone_into(&mut pair);
            }
        };
        if self.keeps_emoji && !lower.is_ascii() {
            // This only asks for an emoji to be drawn in colour.
            lower.retain(|letter| letter != '\u{fe0f}');
            let counts = |letter: char| {
                letter.is_alphanumeric() || !letter.is_ascii() && letter.is_emoji_char()
            };
            lower
                .split_word_bounds()
                .filter(|word| word.contains(counts))
                .for_each(&mut visit_word);
        } else {
            lower.unicode_words().for_each(&mut visit_word);
        }
        if !self.grams.is_empty() {
            self.runs_of_characters(&lower, visit);
        }
    }

    /// Within each stretch between spaces, which has a space at either end, as scikit-learn's `char_wb` has them.
    fn runs_of_characters(&self, text: &str, visit: &mut dyn FnMut(&str)) {
        let mut token = String::new();
        for stretch in text.split_whitespace() {
            let letters = Vec::from_iter([' '].into_iter().chain(stretch.chars()).chain([' ']));
            for run in self
                .grams
                .iter()
                .flat_map(|&length| letters.windows(length))
            {
                token.clear();
                token.extend(['['].iter().chain(run).chain(&[']']));
                visit(&token);
            }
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
    pub fn of(tokenizing: &Tokenizing, each_text: impl FnOnce(&mut dyn FnMut(&str))) -> Self {
        let (mut by_word, mut by_bucket, mut texts) =
            (Counts::<String>::new(), Counts::<u32>::new(), 0);
        each_text(&mut |text| {
            texts += 1;
            tokenizing.tokens(text, &mut |word| {
                let (count, last) = match tokenizing.bits {
                    Some(bits) => by_bucket.entry(bucket(word, bits)).or_default(),
                    None => by_word.entry_ref(word).or_default(),
                };
                *count += u64::from(std::mem::replace(last, texts) != texts);
            });
        });
        fn sorted<K: Ord>(counts: Counts<K>) -> Vec<(K, u64)> {
            let mut list = Vec::from_iter(counts.into_iter().map(|(key, (count, _))| (key, count)));
            sort_by(&mut list, Ord::cmp);
            list
        }
        Self {
            texts,
            by_word: sorted(by_word),
            by_bucket: sorted(by_bucket),
        }
    }

    pub fn merge(&mut self, other: Self) {
        fn join<K: Ord>(own: &mut Vec<(K, u64)>, other: Vec<(K, u64)>) {
            own.extend(other);
            sort_by(own, Ord::cmp);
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
    pub fn new(
        tokenizing: Tokenizing,
        texts: u64,
        counts: Vec<(u32, u64)>,
        names: Vec<String>,
    ) -> Self {
        let weight = |&(column, count): &(u32, u64)| (column, inverse_frequency(texts, count));
        let (columns, weights) = (
            names.iter().cloned().zip(0..).collect(),
            counts.iter().map(weight).collect(),
        );
        Self {
            tokenizing,
            texts,
            counts,
            names,
            columns,
            weights,
            unseen_weight: None,
        }
    }

    /// The same, where an unseen bucket has the weight of a word in no text. A higher minimum asks for rare words to be left out.
    pub fn with_unseen_buckets(self, min_count: usize) -> Self {
        let are_kept = self.tokenizing.bits.is_some() && min_count <= 1;
        Self {
            unseen_weight: are_kept.then(|| inverse_frequency(self.texts, 0)),
            ..self
        }
    }

    /// Keeps the words, or their hashes, that at least `least` texts have.
    pub(super) fn fit(tokenizing: Tokenizing, least: usize, found: WordCounts) -> Self {
        let WordCounts {
            texts,
            by_word,
            by_bucket,
        } = found;
        let (names, counts): (Vec<String>, Vec<u64>) = by_word
            .into_iter()
            .filter(|own| own.1 >= least as u64)
            .unzip();
        let buckets = by_bucket.into_iter().filter(|own| own.1 >= least as u64);
        let counts = (0..).zip(counts).chain(buckets).collect();
        Self::new(tokenizing, texts, counts, names).with_unseen_buckets(least)
    }

    pub fn width(&self) -> usize {
        self.tokenizing
            .bits
            .map_or(self.names.len(), |bits| 1 << bits)
    }

    /// The words of a text that are hashed to a column, unless words have columns of their own.
    pub fn hashed_to(&self, column: usize, text: &str) -> Option<String> {
        let (bits, mut found) = (self.tokenizing.bits?, Vec::new());
        self.tokenizing.tokens(text, &mut |word| {
            if bucket(word, bits) as usize == column && !found.iter().any(|known| known == word) {
                found.push(word.to_owned());
            }
        });
        Some(found.join("/"))
    }

    /// Appends a text's entries, in order.
    pub fn encode(&self, text: &str, out: &mut Vec<Entry>) {
        let (first, mut found) = (out.len(), Vec::new());
        self.tokenizing.tokens(text, &mut |word| {
            found.extend(self.tokenizing.bits.map_or_else(
                || self.columns.get(word).copied(),
                |bits| Some(bucket(word, bits)),
            ));
        });
        found.sort_unstable();
        let weight = |column: u32| self.weights.get(&column).copied().or(self.unseen_weight);
        let frequency = |count: f64| {
            if self.tokenizing.is_sublinear {
                1.0 + libm::log(count)
            } else {
                count
            }
        };
        let entry =
            |equal: &[u32]| Some((equal[0], frequency(equal.len() as f64) * weight(equal[0])?));
        out.extend(found.chunk_by(|a, b| a == b).filter_map(entry));
        let length = out[first..]
            .iter()
            .map(|(_, value)| value * value)
            .sum::<f64>()
            .sqrt();
        out[first..]
            .iter_mut()
            .for_each(|(_, value)| *value /= length);
    }
}
