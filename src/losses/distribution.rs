//! The distribution `G` behind each link, in logarithms that keep their digits far into both tails.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

/// The function `G` that turns a score into a probability: `P(y = 1) = G(s)`. See [`Loss::link`](crate::Loss::link).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkFunction {
    /// `1/(1 + e⁻ˢ)`, or softmax where each class has a score.
    Logit,
    /// The normal distribution.
    Probit,
    /// `1 − exp(−eˢ)`
    Cloglog,
}

/// Minus the logarithm of a tail's probability, as a function of the point at which the tail begins.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tail {
    pub value: f64,
    /// The size of its slope: the density over the probability.
    pub hazard: f64,
    /// It has one peak at most, so over any range it is least at an end.
    pub curvature: f64,
}

impl LinkFunction {
    /// Of `G(s)`.
    #[inline]
    pub(crate) fn below(self, s: f64) -> Tail {
        match self {
            Self::Logit => logistic_below(s),
            Self::Probit => normal_below(s),
            Self::Cloglog => gumbel_below(s),
        }
    }

    /// Of `1 − G(s)`.
    #[inline]
    pub(crate) fn above(self, s: f64) -> Tail {
        if self != Self::Cloglog {
            return self.below(-s);
        }
        let e = libm::exp(s);
        Tail {
            value: e,
            hazard: e,
            curvature: e,
        }
    }

    /// `ln(G/(1 − G))`, within the finite numbers.
    #[inline]
    pub(crate) fn log_odds(self, s: f64) -> f64 {
        match self {
            Self::Logit => s,
            _ => (self.above(s).value - self.below(s).value).clamp(f64::MIN, f64::MAX),
        }
    }

    /// The score at which two classes are equally likely.
    #[inline]
    pub(crate) fn median(self) -> f64 {
        /// `ln ln 2`
        const GUMBEL: f64 = -0.366_512_920_581_664_35;
        if self == Self::Cloglog { GUMBEL } else { 0.0 }
    }

    /// `G′(s)` and `G″(s)`.
    pub(crate) fn density(self, s: f64) -> [f64; 2] {
        let (
            Tail {
                value,
                hazard,
                curvature,
            },
            sign,
        ) = if s < self.median() {
            (self.below(s), 1.0)
        } else {
            (self.above(s), -1.0)
        };
        let tail = libm::exp(-value);
        if tail == 0.0 {
            [0.0; 2]
        } else {
            [tail * hazard, sign * tail * (hazard * hazard - curvature)]
        }
    }

    /// Fisher's information in one row's score, `G′²/(G·(1 − G))`.
    pub(crate) fn information(self, s: f64) -> f64 {
        let [below, above] = [self.below(s).hazard, self.above(s).hazard];
        if below == 0.0 || above == 0.0 {
            0.0
        } else {
            below * above
        }
    }

    /// The slope of that.
    #[cfg(feature = "frames")]
    pub(crate) fn information_slope(self, s: f64) -> f64 {
        let (below, above) = (self.below(s), self.above(s));
        if below.hazard == 0.0 || above.hazard == 0.0 {
            0.0
        } else {
            below.hazard * above.curvature - above.hazard * below.curvature
        }
    }

    /// The score that has some log-odds, by bisection.
    pub(crate) fn score_at(self, log_odds: f64) -> f64 {
        /// These halve the widest bracket down to rounding.
        const BISECTIONS: usize = 64;
        let mut low = -1.0 - log_odds.abs();
        let mut high = 1.0 + log_odds.abs();
        for _ in 0..BISECTIONS {
            let middle = low.midpoint(high);
            *(if self.log_odds(middle) < log_odds {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        high
    }
}

#[inline]
fn logistic_below(s: f64) -> Tail {
    let e = libm::exp(-s.abs());
    let likelier = 1.0 / (1.0 + e);
    let hazard = if s < 0.0 { likelier } else { e * likelier };
    Tail {
        value: (-s).max(0.0) + libm::log1p(e),
        hazard,
        curvature: e * likelier * likelier,
    }
}

fn normal_below(s: f64) -> Tail {
    /// Below this, `hazard + s` would cancel, and these many terms of Laplace's continued fraction give it in full.
    const FAR: f64 = -5.0;
    const TERMS: u32 = 28;
    let root = (2.0 * PI).sqrt();
    if s < FAR {
        let excess = (1..=TERMS)
            .rev()
            .fold(0.0, |rest, n| f64::from(n) / (rest - s));
        let hazard = excess - s;
        return Tail {
            value: 0.5 * s * s + libm::log(root * hazard),
            hazard,
            curvature: hazard * excess,
        };
    }
    let lesser = 0.5 * libm::erfc(s.abs() * FRAC_1_SQRT_2);
    let (tail, value) = if s < 0.0 {
        (lesser, -libm::log(lesser))
    } else {
        (1.0 - lesser, -libm::log1p(-lesser))
    };
    let hazard = libm::exp(-0.5 * s * s) / (root * tail);
    Tail {
        value,
        hazard,
        curvature: hazard * (hazard + s),
    }
}

fn gumbel_below(s: f64) -> Tail {
    /// Below this `e`, `hazard + e − 1` would cancel, and four terms of Bernoulli's series give it in full.
    const SMALL: f64 = 0.05;
    /// From here on `G` is 1 in every digit, and `e` must not overflow.
    const CERTAIN: f64 = 7.0;
    let e = libm::exp(s.clamp(f64::MIN, CERTAIN));
    if e < SMALL {
        let excess = e * (0.5 + e * (1.0 / 12.0 - e * e * (1.0 / 720.0 - e * e / 30240.0)));
        let hazard = 1.0 - e + excess;
        return Tail {
            value: e - s + libm::log(hazard),
            hazard,
            curvature: hazard * excess,
        };
    }
    let rest = libm::exp(-e);
    let hazard = e * rest / -libm::expm1(-e);
    Tail {
        value: -libm::log1p(-rest),
        hazard,
        curvature: hazard * (hazard + e - 1.0),
    }
}
