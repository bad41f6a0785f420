use std::fmt;
use std::str::FromStr;

use super::comparisons::check_comparisons;
use super::plan::{Options, Plan};
use super::response::Roles;
use super::syntax::spelled;
use super::{FittedFormula, Predictor, Training};
use crate::inputs::Class;
use crate::learners::needs_a_likelihood;
use crate::outcomes::{Error, Result, fail};
use crate::tables::frame::Frame;

/// A description of a model's response and terms, in R's grammar. A [`Pipeline`](crate::Pipeline) joins it to a learner.
///
/// | written | means |
/// |---|---|
/// | `a + b`, `a:b`, `a * b`, `a / b`, `b %in% a`, `(a + b + c)^2` | as in R, with its rule for when a factor keeps all its levels |
/// | `.`, `- a`, `0 +` | every column but the response and the weights; without a term; without the intercept |
/// | `` `Total Charges` `` | a name with spaces or signs. Names match in any letter case |
/// | a column of text, `factor(x)`, `factor(x, "base")` | indicators against the first level, or the one named; under a penalty, one for each level. Numbers sort first, and then words by their bytes |
/// | `log`, `log1p`, `log2`, `log10`, `exp`, `sqrt`, `abs`, `I(arithmetic)` | of each value. A comparison is a factor of `false` and `true`. Within arithmetic it is 0 or 1, and so it is as the response: `I(quality > 6) ~ .` |
/// | `x == "a"`, `x != "a"`, `x %in% c("a", "b")`, `&`, `\|`, `!` | conditions, within `I(..)` or another call. Texts match as levels do. One that looks mistyped, or a condition that no training row can meet, is an error |
/// | `ifelse(condition, a, b)`, `pmin(a, b)`, `pmax(a, b)` | as in R. With texts for `a` and `b`, `ifelse` is a factor. `ifelse(is.na(x), 0, x)` needs no value of `x` |
/// | `cut(x, c(0, 18, Inf))`, `factor(pmin(x, 3))` | a factor of intervals, with R's `labels`, `right` and `include.lowest`; or of computed values. A value outside the breaks is an error |
/// | `scale(x)` | standard deviations from the training mean |
/// | `poly(x, degree)` | R's orthogonal polynomial |
/// | `ns(x, df)`, `ns(x, knots = c(..))` | R's natural cubic spline, which is linear beyond the range or the `Boundary.knots`. `df` puts `df − 1` inner knots at quantiles. If those all fall on the ends, the rows between the ends give them |
/// | `bins(x, k)` | a factor of `k` quantile bins, or fewer where values tie |
/// | `offset(x)` | a known term of the score, in fitting and in prediction |
/// | `is.na(x)` | 1 where `x` is missing |
/// | `hash(x, bits)`, `hash(a:b, bits)` | `2^bits` indicators, for identifiers. The default is 18 |
/// | `words(x, pairs = FALSE, bits, min_count = 1, chars, sublinear = FALSE)` | TF-IDF of the words, and perhaps of their pairs, that `min_count` texts have. `chars = 3:5` adds runs of so many characters. With `bits` they are hashed |
/// | `year(x)`, `month(x)`, `weekday(x)`, `hour(x)`, `days(from, to)` | numbers from ISO 8601 dates, or from those of a `format` such as `"%d/%m/%Y"` |
/// | a column of lists | their numbers, which keep their scale |
/// | `s(x)`, `s(x, k = 20)`, `s(x, by = g)` | a curve that finds its own smoothness; on `k` knots in place of 10; for each level of `g` |
/// | `(1 \| g)`, `(1 \| a/b)`, `(1 + x \|\| g)` | random intercepts, nested ones, and uncorrelated random slopes |
/// | `ridge(term)` | any term, under a ridge whose strength is chosen for it. Around a curve, that goes for its slope |
/// | `rising(..)`, `falling(..)` | around `s(x)`, `bins(x, k)` or a number, a term that goes only one way |
///
/// A missing value, or a level that training has not seen, is an error unless an option says what to do with it.
///
/// ```
/// use logitron::{Formula, Frame};
///
/// let frame = Frame::new().with("y", [0, 1, 1])?.with("dose", [Some(1.0), None, Some(4.0)])?.with("arm", ["a", "b", "b"])?;
/// let fitted = Formula::new("y ~ sqrt(dose) * arm")?.impute().fit(&frame)?;
/// assert_eq!(fitted.feature_names(), ["sqrt(dose)", "arm=b", "sqrt(dose):arm=b", "is.na(dose)"]);
///
/// let mistake = Formula::new("y ~ dose + ram")?.fit(&frame).unwrap_err();
/// assert!(mistake.to_string().contains("Did you mean `arm`?"));
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Details
///
/// - A hash is the low bits of XXH64, with seed 0, of the value's UTF-8. The values of `a:b` are joined by the byte 0x1F. Text
///   that is a number counts as that number, so `007` is `7`. Letter case counts. Each term has columns of its own.
/// - Words are those of Unicode's annex 29, in lower case, and each emoji. A word's count, or with `sublinear` `1 + ln count`,
///   is multiplied by `ln((1 + texts)/(1 + texts with it)) + 1`, and each text is scaled to a length of 1, as in scikit-learn.
/// - A hashed word that training has not seen has the weight of a word in no text, so an online learner can still learn it.
/// - A term needs a value in every column that it names, unless it asks `is.na` of that column. R keeps more rows: there `%in%`
///   is false for a missing value, and a branch that is not taken may have one.
/// - Knots, cuts and medians come from the rows that are fitted, each counted once. R also counts those that it drops.
/// - A formula with a factor, a hash or words gives sparse rows, unless lists and curves make up two thirds of its columns.
/// - Dates go by the clock where they happened, and Monday is 1. `days` counts with fractions, and either end may be a fixed
///   date in quotes, as it may in `I(x >= "2024-01-01")`.
/// - Outside `factor()`, a column with over 8 levels may have at most two for every three rows. More are taken for an
///   identifier.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Formula {
    text: String,
    pub(super) options: Options,
    trials: Option<String>,
    event: Option<Class>,
    /// Whether it was written from a table, and so has every column that it was not told to leave out.
    is_automatic: bool,
}

impl Formula {
    /// Reads a formula such as `y ~ a + log(b)`.
    ///
    /// # Errors
    /// With the place of a mistake. Also past [`limits::TERMS`](crate::limits::TERMS) or
    /// [`limits::NESTING`](crate::limits::NESTING).
    pub fn new(text: impl Into<String>) -> Result<Self> {
        let (text, options) = (text.into(), Options::default());
        Plan::new(&text, options, None, &[]).map(|_| Self {
            text,
            options,
            trials: None,
            event: None,
            is_automatic: false,
        })
    }

    /// The same from a response's name and its [`Predictor`], whose example shows it in use.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn of(response: &str, predictor: Predictor) -> Result<Self> {
        Self::new(format!("{} ~ {predictor}", spelled(response)))
    }

    /// Names the class that scores, odds ratios, `probability` and `reasons` speak of, as
    /// [`Dataset::event`](crate::Dataset::event) does.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let loans = Frame::new().with("loan", ["good", "bad", "good", "bad"])?.with("debt", [1, 2, 3, 4])?;
    /// let model = Pipeline::new(Formula::new("loan ~ debt")?.event("bad"), LogisticRegression::new()).fit(&loans)?;
    /// assert!(model.score_record(&[("debt", 0)])?.probability()? < 0.1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn event(self, class: impl Into<Class>) -> Self {
        Self {
            event: Some(class.into()),
            ..self
        }
    }

    /// Makes the response a count of successes out of this column's trials, as R's `cbind(y, trials - y)` does. The classes are
    /// then 0 and 1, and `.` leaves the column out. See [`Dataset::trials`](crate::Dataset::trials).
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("cured", [10, 30])?.with("patients", [40, 40])?.with("dose", [0, 1])?;
    /// let model = Pipeline::new(Formula::new("cured ~ .")?.trials("patients"), LogisticRegression::new()).fit(&frame)?;
    /// assert!((model.score_record(&[("dose", 1)])?.probability()? - 0.75).abs() < 1e-5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn trials(self, column: impl Into<String>) -> Self {
        Self {
            trials: Some(column.into()),
            ..self
        }
    }

    /// Fills missing values in. A number gets its column's median, and a term `is.na(x)` flags those rows. In a factor or a hash a missing value is a
    /// level of its own, and in `words` an empty text.
    ///
    /// Where training had no missing value, there is no flag, and a factor's missing value is scored as its average level.
    pub fn impute(self) -> Self {
        Self {
            options: Options {
                impute: true,
                ..self.options
            },
            ..self
        }
    }

    /// Leaves out the training rows with a missing value in a column that is used. With [`impute`](Self::impute), those are only the
    /// rows that lack a response or a weight. A row that is to be predicted cannot be left out, and is an error.
    pub fn drop_incomplete(self) -> Self {
        Self {
            options: Options {
                drop_incomplete: true,
                ..self.options
            },
            ..self
        }
    }

    /// Joins each factor's levels of fewer than so many `cases` into one, `(rare)`, which unseen levels then join too. Where no
    /// level was rare, an unseen one is scored as the average. A row is one case, times its trials and any count.
    ///
    /// ```
    /// use logitron::{Formula, Frame};
    ///
    /// let frame = Frame::new().with("y", [0, 1, 0, 1])?.with("town", ["a", "a", "b", "c"])?;
    /// assert_eq!(Formula::new("y ~ town")?.pool_rare(2).fit(&frame)?.feature_count(), 1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn pool_rare(self, cases: usize) -> Self {
        Self {
            options: Options {
                pool_rare: Some(cases),
                ..self.options
            },
            ..self
        }
    }

    /// Scores a level that training has not seen as the average of those that it has, by their shares of the rows.
    ///
    /// ```
    /// use logitron::{Formula, Frame};
    ///
    /// let frame = Frame::new().with("y", [0, 1, 0, 1])?.with("town", ["a", "a", "a", "b"])?;
    /// let fitted = Formula::new("y ~ town")?.average_unseen().fit(&frame)?;
    /// assert_eq!(fitted.features(&Frame::new().with("town", ["c"])?)?.to_matrix()[(0, 0)], 0.25);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn average_unseen(self) -> Self {
        Self {
            options: Options {
                average_unseen: true,
                ..self.options
            },
            ..self
        }
    }

    /// Whether some term finds its own penalty or has a direction, as `s(x)`, `(1 | g)`, `ridge(..)` and `rising(..)` do. Such a formula
    /// takes a pipeline's `fit`, `fit_tuned` or `infer`, and no grid of penalties.
    ///
    /// ```
    /// assert!(logitron::Formula::new("y ~ s(age) + sex")?.has_own_penalties());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn has_own_penalties(&self) -> bool {
        Plan::new(&self.text, self.options, None, &[])
            .is_ok_and(|(plan, _)| plan.own_atom().is_some())
    }

    /// Fixes the levels, knots, fill values and word weights from some training rows.
    ///
    /// # Errors
    /// If a column is absent or cannot be used as asked, with the nearest name or the way out; or for a row's missing value. Also
    /// past [`limits::FORMULA_COLUMNS`](crate::limits::FORMULA_COLUMNS).
    pub fn fit(&self, frame: &Frame) -> Result<FittedFormula> {
        self.training(frame, Roles::default())?.fit()
    }

    pub(super) fn written_from_a_table(self) -> Self {
        Self {
            is_automatic: true,
            ..self
        }
    }

    pub(crate) fn training<'a>(&self, frame: &'a Frame, roles: Roles<'_>) -> Result<Training<'a>> {
        let reserved = Vec::from_iter(
            [roles.weight, roles.strata, self.trials.as_deref()]
                .into_iter()
                .flatten(),
        );
        let options = Options {
            drop_incomplete: self.options.drop_incomplete || frame.drops_incomplete,
            ..self.options
        };
        let (mut plan, flagged) = Plan::new(&self.text, options, Some(frame), &reserved)?;
        if let Some(term) = plan.own_atom().filter(|_| roles.is_shard) {
            return Err(needs_a_likelihood(term));
        }
        let is_read = |name: &&&str| {
            self.is_automatic
                && plan
                    .variables
                    .iter()
                    .any(|variable| variable.eq_ignore_ascii_case(name))
        };
        if let Some(name) = reserved.iter().find(is_read) {
            return Err(fail!(
                InvalidSetting,
                "the automatic formula reads `{name}`, which has another part here: make it with `Formula::automatic_without`"
            ));
        }
        if !roles.is_shard && frame.rows() > 0 {
            check_comparisons(&plan, frame)?;
        }
        plan.trials = self.trials.clone();
        if roles.is_penalized {
            plan.keep_base_levels();
        }
        Training::new((plan, flagged), self.event.clone(), frame, roles)
    }
}

impl FromStr for Formula {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

/// Its text, without the options.
impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
