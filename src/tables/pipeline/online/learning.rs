use std::fmt;

use hashbrown::HashMap;
use serde::Serialize;

use super::scoring::Serving;
use crate::inputs::{Class, Features};
use crate::outcomes::{Result, ensure, fail};
use crate::scale::online::{LARGEST, Online};
use crate::tables::formula::{Entry, FittedFormula, Formula, Rows, Scratch, Space};
use crate::tables::frame::Frame;

/// A [`Formula`] and an [`Online`] learner. It learns from records or frames as they come, and scores records at any time.
///
/// A factor gains each level when that first appears, and until then the level adds nothing to a score. The first rows that
/// are learnt fix all else that a formula learns: each column's kind, knots, bins, fill values and word weights. So where
/// the formula has those, start with a frame of some hundred rows.
///
/// Its memory and its saved state grow with the features that it has seen, however wide its hashes are. Resuming gives the same bits
/// as never stopping.
///
/// A first record that has a number as text needs `I(x)`. `words` needs `bits`, so that it can learn new words. Offsets, `0 +`
/// and `pool_rare` are refused, and scoring is an error until two classes have appeared.
///
/// ```
/// use logitron::{Formula, Online, OnlinePipeline};
///
/// let formula = Formula::new("clicked ~ device + hash(advert, 24)")?;
/// let mut clicks = OnlinePipeline::new(formula, Online::logistic());
/// for _ in 0..100 {
///     clicks.learn_record(&[("clicked", "yes"), ("device", "phone"), ("advert", "shoes")])?;
///     clicks.learn_record(&[("clicked", "no"), ("device", "phone"), ("advert", "loans")])?;
/// }
/// let answer = clicks.score_record(&[("device", "watch"), ("advert", "shoes")])?;
/// assert!(answer.label() == "yes" && answer.reasons(1)[0].term() == "hash(advert, 24)");
/// assert_eq!(clicks.rows(), 200);
/// # Ok::<(), logitron::Error>(())
/// ```
pub struct OnlinePipeline<F> {
    /// It has a column for each feature that has been seen, in the order of their appearance.
    pub(super) learner: Online<f64, Class, F>,
    pub(super) stage: Stage,
}

#[derive(Clone)]
pub(super) enum Stage {
    /// With any column of weights.
    Waiting(Formula, Option<String>),
    Learning(Box<Learnt>),
}

#[derive(Clone)]
pub(super) struct Learnt {
    pub formula: FittedFormula,
    /// The feature behind each of the learner's columns, and that feature's weighted sum over the rows.
    pub features: Vec<u32>,
    pub sums: Vec<f64>,
    pub weight: f64,
    /// The column of each of those features.
    pub columns: HashMap<u32, u32>,
    /// Once there is a model.
    pub serving: Option<Serving>,
}

impl Learnt {
    pub fn new(formula: FittedFormula, features: Vec<u32>, sums: Vec<f64>, weight: f64) -> Self {
        Self {
            columns: features.iter().copied().zip(0..).collect(),
            formula,
            features,
            sums,
            weight,
            serving: None,
        }
    }

    /// The same on a formula that has more levels.
    fn moved_to(&self, grown: FittedFormula) -> Self {
        let moved = |&feature: &u32| {
            self.formula
                .encoder
                .feature_when(&grown.encoder, feature as usize)
        };
        let features = self
            .features
            .iter()
            .filter_map(moved)
            .map(|feature| feature as u32)
            .collect();
        Self::new(grown, features, self.sums.clone(), self.weight)
    }

    /// Some `picked` rows in the learner's columns, with new ones for the features that it has not seen.
    fn encode(&self, rows: &Rows<'_>, picked: &[usize], count: usize) -> Result<Batch> {
        let encoder = &self.formula.encoder;
        let shortcuts = encoder.shortcuts(rows, picked.len());
        let (mut batch, mut scratch, mut added) =
            (Batch::default(), Scratch::default(), HashMap::new());
        for &row in picked {
            let first = batch.entries.len();
            batch.starts.resize(row + 1, first);
            encoder.encode(
                (rows, &shortcuts),
                row,
                Space::Features,
                &mut scratch,
                &mut batch.entries,
            )?;
            for (feature, value) in &mut batch.entries[first..] {
                if value.is_nan() || value.abs() > LARGEST {
                    let name = encoder.name(Space::Features, *feature as usize);
                    let error = fail!(
                        InvalidValue,
                        "`{name}` is {value:e}, and values must be at most {LARGEST:e} in size. Rescale it"
                    );
                    return Err(rows.in_row(error, row));
                }
                let new_column = || {
                    batch.new_features.push(*feature);
                    (self.features.len() + batch.new_features.len() - 1) as u32
                };
                *feature = match self.columns.get(feature) {
                    Some(&column) => column,
                    None => *added.entry(*feature).or_insert_with(new_column),
                };
            }
            crate::kernel::sort_entries(&mut batch.entries[first..]);
        }
        batch.starts.resize(count + 1, batch.entries.len());
        Ok(batch)
    }
}

/// A frame's rows, of which those that are left out are empty.
#[derive(Default)]
struct Batch {
    starts: Vec<usize>,
    entries: Vec<Entry>,
    new_features: Vec<u32>,
}

impl<F> OnlinePipeline<F> {
    /// The learner has to be new.
    pub fn new(formula: Formula, learner: Online<f64, Class, F>) -> Self {
        Self {
            learner,
            stage: Stage::Waiting(formula, None),
        }
    }

    /// Names a column of weights, which act as in [`Online::learn_with`].
    ///
    /// ```
    /// use logitron::{Formula, Frame, Online, OnlinePipeline};
    ///
    /// let week = Frame::new().with("sold", [1, 0, 0, 1])?.with("town", ["Oslo", "Oslo", "Lund", "Lund"])?.with("n", [9, 1, 9, 1])?;
    /// let mut sales = OnlinePipeline::new(Formula::new("sold ~ town")?, Online::logistic()).weight("n")?;
    /// (0..20).try_for_each(|_| sales.learn(&week))?;
    /// assert!(sales.model()?.predict(&week)? == [1, 1, 0, 0]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If rows have been learnt already.
    pub fn weight(mut self, column: impl Into<String>) -> Result<Self> {
        let Stage::Waiting(_, weight) = &mut self.stage else {
            return Err(fail!(
                Unsupported,
                "the weights cannot change once rows have been learnt: start a new pipeline"
            ));
        };
        *weight = Some(column.into());
        Ok(self)
    }

    /// The number of rows learnt.
    pub fn rows(&self) -> u64 {
        self.learner.rows()
    }

    /// Learns from a struct, a map, or pairs of a name and a value, with its label among them.
    ///
    /// # Errors
    /// As for [`learn`](Self::learn).
    pub fn learn_record(&mut self, record: &(impl Serialize + ?Sized)) -> Result<()> {
        self.learn(&Frame::from_records([record])?)
    }

    /// Learns from a frame's rows, in order. The example of [`weight`](Self::weight) shows it in use.
    ///
    /// # Errors
    /// As for [`Formula::fit`] and [`Online::learn_with`]; or if the formula has `0 +`, an offset, `pool_rare`, or `words` that
    /// are not hashed. A frame that is refused leaves the pipeline as it was.
    pub fn learn(&mut self, frame: &Frame) -> Result<()> {
        if frame.rows() == 0 {
            return Ok(());
        }
        let (formula, weight) = match &mut self.stage {
            Stage::Learning(learnt) => return learn(&mut self.learner, learnt, frame),
            Stage::Waiting(formula, weight) => (formula, weight),
        };
        ensure!(
            self.learner.rows() == 0,
            Unsupported,
            "this learner has seen rows of other features: give the pipeline a new one"
        );
        let Some(formula) = formula.start_stream(frame, weight.as_deref())? else {
            return Ok(());
        };
        let mut learnt = Learnt::new(formula, Vec::new(), Vec::new(), 0.0);
        let outcome = learn(&mut self.learner, &mut learnt, frame);
        if self.learner.rows() > 0 {
            self.stage = Stage::Learning(Box::new(learnt));
        }
        outcome
    }
}

fn learn<F>(learner: &mut Online<f64, Class, F>, learnt: &mut Learnt, frame: &Frame) -> Result<()> {
    let (formula, classes) = (learnt.formula.clone(), learner.classes());
    let (mut response, weights) = formula.response(frame, true)?;
    response.respell(&classes);
    let weight =
        |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]) * response.trials(row);
    let picked = Vec::from_iter((0..frame.rows()).filter(|&row| weight(row) > 0.0));
    if picked.is_empty() {
        return Ok(());
    }
    let mut rows = formula.encoder.rows(frame)?;
    rows.is_training = true;
    let grown = formula
        .grown(frame, &rows, &picked)?
        .map(|grown| learnt.moved_to(grown));
    let batch = grown
        .as_ref()
        .unwrap_or(learnt)
        .encode(&rows, &picked, frame.rows())?;

    let (width, rows_before) = (
        learnt.features.len() + batch.new_features.len(),
        learner.rows(),
    );
    let (columns, values) = batch.entries.iter().copied().unzip();
    let x = Features::owned_csr(width, batch.starts.clone(), columns, values)?;
    let mut data = response
        .dataset(x)?
        .owning(weights.clone().map(Into::into), None);
    data.event.clone_from(&formula.event);
    let outcome = learner
        .learn_wider(&data)
        .map_err(|error| frame.explain(error));
    let count = (learner.rows() - rows_before) as usize;
    if count == 0 {
        return outcome;
    }

    if let Some(grown) = grown {
        *learnt = grown;
    }
    learnt.columns.extend(
        batch
            .new_features
            .iter()
            .copied()
            .zip(learnt.features.len() as u32..),
    );
    learnt.features.extend(batch.new_features);
    learnt.sums.resize(width, 0.0);
    for &row in picked.iter().take(count) {
        learnt.weight += weight(row);
        for &(column, value) in &batch.entries[batch.starts[row]..batch.starts[row + 1]] {
            learnt.sums[column as usize] += weight(row) * value;
        }
    }
    if learnt.serving.is_none() || learner.classes().len() > classes.len() {
        learnt.serving = Serving::of(learner, &learnt.formula).ok();
    }
    outcome
}

impl<F> Clone for OnlinePipeline<F> {
    fn clone(&self) -> Self {
        Self {
            learner: self.learner.clone(),
            stage: self.stage.clone(),
        }
    }
}

impl<F> fmt::Debug for OnlinePipeline<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let formula = match &self.stage {
            Stage::Waiting(formula, _) => formula.to_string(),
            Stage::Learning(learnt) => learnt.formula.text().to_owned(),
        };
        f.debug_struct("OnlinePipeline")
            .field("formula", &formula)
            .field("learner", &self.learner)
            .finish()
    }
}
