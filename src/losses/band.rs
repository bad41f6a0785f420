//! One class of an ordinal model: `P = G(u) − G(l)`, where `u` and `l` are its thresholds less the score.

use super::distribution::{LinkFunction, Tail};

/// A class's lower and upper threshold. The first class's lower one is infinite, and so is the last one's upper.
#[derive(Clone, Copy)]
pub(crate) struct Band {
    link: LinkFunction,
    pub ends: [f64; 2],
    /// Under the logit link, `P = G(u)·(1 − G(l))·(1 − e^(l − u))`. This is of the last factor, which no score moves.
    width: Tail,
}

/// `−ln P` and its derivatives. Pairs are for the lower end, and then the upper.
#[derive(Clone, Copy, Default)]
pub(crate) struct BandLoss {
    pub value: f64,
    /// The sizes of the slopes. The loss rises with `l`, and falls with `u`.
    pub rates: [f64; 2],
    /// The second derivative along a change is `curvatures[0]·dl² + curvatures[1]·du² + coupling·(du − dl)²`.
    pub curvatures: [f64; 2],
    pub coupling: f64,
}

impl Band {
    /// Those of all classes, from low to high.
    pub fn all(link: LinkFunction, thresholds: &[f64]) -> Vec<Self> {
        let ends = [&[f64::NEG_INFINITY], thresholds, &[f64::INFINITY]].concat();
        ends.windows(2)
            .map(|ends| Self {
                link,
                ends: [ends[0], ends[1]],
                width: complement(ends[1] - ends[0]),
            })
            .collect()
    }

    #[inline]
    pub fn loss(&self, score: f64) -> BandLoss {
        let link = self.link;
        let [l, u] = self.ends.map(|end| end - score);
        let has_ends = self.ends.map(f64::is_finite);
        if link == LinkFunction::Logit || has_ends != [true; 2] {
            let lower = if has_ends[0] {
                link.above(l)
            } else {
                Tail::default()
            };
            let upper = if has_ends[1] {
                link.below(u)
            } else {
                Tail::default()
            };
            return BandLoss {
                value: lower.value + upper.value + self.width.value,
                rates: [
                    lower.hazard + self.width.hazard,
                    upper.hazard + self.width.hazard,
                ],
                curvatures: [lower.curvature, upper.curvature],
                coupling: self.width.curvature,
            };
        }
        // Only the smaller tails keep their digits when one is taken from the other.
        if l.midpoint(u) >= link.median() {
            return self.difference(link.above(l), link.above(u));
        }
        let mut loss = self.difference(link.below(u), link.below(l));
        loss.rates.reverse();
        loss.curvatures.reverse();
        loss
    }

    /// The loss of one tail without a second that lies within it. Pairs are in that order.
    fn difference(&self, whole: Tail, beyond: Tail) -> BandLoss {
        // By convexity the second bound holds anyway. It serves where a huge score has rounded both ends to one number.
        let share = complement(
            (beyond.value - whole.value).max(whole.hazard * (self.ends[1] - self.ends[0])),
        );
        // The second tail is then nothing, and its hazard may have overflowed.
        if share.hazard == 0.0 {
            return BandLoss {
                value: whole.value,
                rates: [whole.hazard, 0.0],
                curvatures: [whole.curvature, 0.0],
                coupling: 0.0,
            };
        }
        let q = share.hazard;
        let rise = beyond.hazard - whole.hazard;
        let rates = [(1.0 + q) * whole.hazard, q * beyond.hazard];
        let curvatures = [
            (1.0 + q) * whole.curvature - q * rates[0] * rise,
            (1.0 + q) * rates[1] * rise - q * beyond.curvature,
        ];
        BandLoss {
            value: whole.value + share.value,
            rates,
            curvatures: curvatures.map(|h| h.max(0.0)),
            coupling: rates[0] * rates[1],
        }
    }
}

/// Of `1 − e⁻ˣ`.
#[inline]
fn complement(x: f64) -> Tail {
    let hazard = libm::expm1(x).recip();
    Tail {
        value: libm::log1p(hazard),
        hazard,
        curvature: hazard * (1.0 + hazard),
    }
}
