use nalgebra::{DMatrix, DVector};

use super::coupling::{couple, pairs};
use super::{Linear, Scorer, softplus};
use crate::inputs::Features;
use crate::kernel::{Real, check_memory, parallel};
use crate::losses::LogOdds;
use crate::outcomes::{Error, Report, Result, ensure, fail, limits};

/// Binary scorers joined into one for many classes: what the built-in multiclass strategies fit.
///
/// ```
/// use logitron::{LogisticRegression, OneVsOne};
///
/// let model = OneVsOne::new(LogisticRegression::new().l2(0.1)).fit(&[[0.0], [1.0], [2.0]], &['a', 'b', 'c'])?;
/// assert_eq!(model.scorer().members().len(), 3);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ensemble<S: Scorer> {
    members: Vec<S>,
    pub(crate) decoder: Decoder,
    pub(crate) classes: usize,
    /// All members in one matrix, if they are linear.
    stacked: Option<Linear<S::Scalar>>,
}

/// What the members are asked for.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Scores,
    Logits,
    UnbalancedLogits,
}

/// How the members' scores become the classes' scores.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Decoder {
    /// Member `k` scores class `k`.
    Largest,
    /// The members follow [`pairs`], and are positive for the second class of their pair.
    Votes,
    /// For each member, whether each class is on its positive side.
    Codes(Vec<Vec<bool>>),
}

impl Decoder {
    /// Whether a member has a class on its positive side, unless it has not seen that class.
    pub fn sides(&self, classes: usize) -> impl Fn(usize, usize) -> Option<bool> {
        let duels = Vec::from_iter(pairs(if *self == Self::Votes { classes } else { 0 }));
        move |member, class| match self {
            Self::Largest => Some(class == member),
            Self::Votes => [duels[member].0, duels[member].1]
                .contains(&class)
                .then_some(class == duels[member].1),
            Self::Codes(codes) => Some(codes[member][class]),
        }
    }

    /// One row's scores for the classes, from those of the `members`. `out` must be zeros.
    pub fn scores(&self, members: &[f64], out: &mut [f64]) {
        match self {
            Self::Largest => out.copy_from_slice(members),
            Self::Votes => votes(members, out),
            // A perceptron often scores exactly 0, and means its negative side by it.
            Self::Codes(codes) => likelihoods(
                codes,
                members
                    .iter()
                    .map(|&score| if score == 0.0 { -1e-4 } else { score }),
                out,
            ),
        }
    }

    /// The same for the logits.
    pub fn logits(&self, members: &[f64], out: &mut [f64]) {
        match self {
            Self::Largest => out
                .iter_mut()
                .zip(members)
                .for_each(|(out, score)| *out = -softplus(-score)),
            Self::Votes => couple(members, out),
            Self::Codes(codes) => likelihoods(codes, members.iter().copied(), out),
        }
    }
}

impl<T: Real, S: Scorer<Scalar = T>> Ensemble<S> {
    pub(crate) fn new(members: Vec<S>, decoder: Decoder, classes: usize) -> Result<Self> {
        // Each member is copied, and the copies are stacked.
        let each = members
            .first()
            .and_then(S::to_linear)
            .map_or(0, |first| first.coefficients().len());
        check_memory(each.saturating_mul(2 * members.len()), "the ensemble")?;
        let linear: Option<Vec<_>> = members.iter().map(S::to_linear).collect();
        let mut stacked = None;
        if let Some(linear) = linear {
            let features = linear[0].coefficients().ncols();
            if linear
                .iter()
                .any(|member| member.coefficients().shape() != (1, features))
            {
                return Err(several_scores());
            }
            let coefficients =
                DMatrix::from_fn(linear.len(), features, |m, j| linear[m].coefficients()[j]);
            let intercepts = DVector::from_fn(linear.len(), |m, _| linear[m].intercepts()[0]);
            let all = Linear::of(
                coefficients,
                intercepts,
                Report::total(members.iter().filter_map(S::report)),
            );
            ensure!(
                linear.iter().all(|member| member.link == linear[0].link),
                Unsupported,
                "the members differ in their links"
            );
            stacked = Some(all.with_link(linear[0].link));
        }
        Ok(Self {
            members,
            decoder,
            classes,
            stacked,
        })
    }

    /// The binary scorers. One-vs-one has them in the order `(0, 1), (0, 2), …, (1, 2), …`, each positive for the
    /// second class of its pair.
    pub fn members(&self) -> &[S] {
        &self.members
    }

    /// A row for each row of `x`, and a column for each member.
    fn member_scores(&self, x: &Features<'_, T>, wanted: Wanted) -> Result<DMatrix<T>> {
        ensure!(
            x.offsets.is_none(),
            Unsupported,
            "a multiclass strategy takes no offsets: predict without them"
        );
        if let Some(stacked) = &self.stacked
            && (wanted == Wanted::Scores
                || (wanted == Wanted::Logits && self.members.iter().all(S::logits_are_scores)))
        {
            let mut scores = stacked.scores(x)?;
            scores.add_scalar_mut(T::of(0.0 - stacked.link.median()));
            return Ok(scores);
        }
        let score = match wanted {
            Wanted::Scores => S::scores,
            Wanted::Logits => S::logits,
            Wanted::UnbalancedLogits => S::unbalanced_logits,
        };
        let columns = parallel::try_map(self.members.len(), &|m| {
            let scores = score(&self.members[m], x)?;
            ensure!(
                scores.shape() == (x.rows(), 1),
                Shape,
                "member {m} gave scores of shape {:?} for {} rows: it must give one column",
                scores.shape(),
                x.rows()
            );
            ensure!(
                scores.iter().all(|score| score.is_finite()),
                InvalidValue,
                "member {m} gave a score that is NaN or infinite"
            );
            Ok(scores)
        })?;
        Ok(DMatrix::from_fn(x.rows(), columns.len(), |i, m| {
            columns[m][i]
        }))
    }

    fn class_logits(&self, x: &Features<'_, T>, wanted: Wanted) -> Result<DMatrix<T>> {
        match &self.decoder {
            Decoder::Largest => Ok(self
                .member_scores(x, wanted)?
                .map(|score| T::of(-softplus(-score.to_f64())))),
            decoder => self.decode(x, wanted, &|members, out| decoder.logits(members, out)),
        }
    }

    /// Applies a rule to each row's member scores, in batches that bound the memory.
    fn decode(
        &self,
        x: &Features<'_, T>,
        wanted: Wanted,
        rule: &(dyn Fn(&[f64], &mut [f64]) + Sync),
    ) -> Result<DMatrix<T>> {
        let (rows, members) = (x.rows(), self.members.len());
        ensure!(
            rows.saturating_mul(self.classes) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {} scores are past the limit: predict in batches",
            self.classes
        );
        let (mut decoded, batch) = (
            vec![0.0; rows * self.classes],
            ((1 << 20) / members).max(64),
        );
        for (first, decoded) in (0..rows)
            .step_by(batch)
            .zip(decoded.chunks_mut(batch * self.classes))
        {
            let part = if rows <= batch {
                x.clone()
            } else {
                x.select_rows(&(first..rows.min(first + batch)).collect::<Vec<_>>())?
            };
            let scores = self.member_scores(&part, wanted)?.transpose();
            let scores = T::erase(scores.as_slice()).widen();
            parallel::fill(
                decoded,
                self.classes,
                parallel::parts(20 * scores.len(), 0),
                &|part, decoded| {
                    scores[part.start * members..]
                        .chunks_exact(members)
                        .zip(decoded.chunks_exact_mut(self.classes))
                        .for_each(|(scores, out)| rule(scores, out));
                },
            );
        }
        Ok(DMatrix::from_row_slice(
            rows,
            self.classes,
            &T::narrow(decoded),
        ))
    }
}

impl<S: Scorer + PartialEq> PartialEq for Ensemble<S> {
    fn eq(&self, other: &Self) -> bool {
        self.members == other.members && self.decoder == other.decoder
    }
}

impl<T: Real, F> Ensemble<Linear<T, F>> {
    /// The same scores without their marker.
    #[cfg(feature = "serde")]
    pub(crate) fn unmarked(self) -> Ensemble<Linear<T>> {
        let Self {
            members,
            decoder,
            classes,
            stacked,
        } = self;
        Ensemble {
            members: members.into_iter().map(Linear::unmarked).collect(),
            decoder,
            classes,
            stacked,
        }
    }

    pub(crate) fn stacked(&self) -> &Linear<T> {
        self.stacked
            .as_ref()
            .expect("linear members are always stacked")
    }
}

pub(crate) fn several_scores() -> Error {
    fail!(
        Unsupported,
        "each member must give one score: wrap `LogisticRegression`, since `SoftmaxRegression` handles all classes itself"
    )
}

/// Each class's votes, plus less than a third of a vote that grows with its summed confidence.
fn votes(scores: &[f64], out: &mut [f64]) {
    let duels = || pairs(out.len()).zip(scores);
    let (mut votes, mut confidence) = (vec![0.0; out.len()], vec![0.0_f64; out.len()]);
    for ((a, b), &score) in duels() {
        votes[if score > 0.0 { b } else { a }] += 1.0;
        confidence[a] -= score;
        confidence[b] += score;
    }
    // Scaling by the row's largest keeps the order of huge sums, which a fixed squashing would round together.
    let largest = confidence
        .iter()
        .fold(1.0_f64, |largest, sum| largest.max(sum.abs()));
    out.iter_mut()
        .zip(votes)
        .zip(confidence)
        .for_each(|((out, votes), sum)| *out = votes + sum / largest / 3.0);
}

/// The log-likelihood of each class's code word, were the members independent.
fn likelihoods(codes: &[Vec<bool>], scores: impl Iterator<Item = f64>, out: &mut [f64]) {
    for (sides, score) in codes.iter().zip(scores) {
        let losses = [softplus(score), softplus(-score)];
        out.iter_mut()
            .zip(sides)
            .for_each(|(out, &positive)| *out -= losses[usize::from(positive)]);
    }
}

impl<T: Real, S: Scorer<Scalar = T>> Scorer for Ensemble<S> {
    type Scalar = T;

    fn scores(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        match &self.decoder {
            Decoder::Largest => self.member_scores(x, Wanted::Scores),
            decoder => self.decode(x, Wanted::Scores, &|members, out| {
                decoder.scores(members, out)
            }),
        }
    }

    fn logits(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        self.class_logits(x, Wanted::Logits)
    }

    fn unbalanced_logits(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        self.class_logits(x, Wanted::UnbalancedLogits)
    }

    fn has_log_odds(&self) -> bool {
        self.members().iter().all(S::has_log_odds)
    }

    fn adds_offsets(&self) -> bool {
        true
    }

    fn report(&self) -> Option<&Report> {
        self.stacked.as_ref().map(|stacked| &stacked.report)
    }
}

impl<S: Scorer + LogOdds> LogOdds for Ensemble<S> {}
