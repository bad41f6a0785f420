//! A risk whose shards are loaded for each sum.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Shards;
use super::crew::Crew;
use crate::base::{Result, ensure, fail, limits};
use crate::data::{Dataset, Names, Observations, Targets};
use crate::kernel::{Dense, Design, parallel, vector};
use crate::learn::Settings;
use crate::loss::Loss;
use crate::model::{Linear, Model};
use crate::risk::{EVEN, Risk, Shape, Shard, Term, choose_centre};

/// What one pass shows of some shards.
#[derive(Clone)]
pub(super) struct Survey<L> {
    /// Each class's name and total weight.
    pub classes: BTreeMap<L, (String, f64)>,
    pub rows: usize,
    pub entries: usize,
    /// `None` until a shard has rows.
    pub columns: Option<ColumnFacts>,
    pub convention: Option<String>,
    /// The rows of each local shard, to notice one that changes.
    pub sizes: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct ColumnFacts {
    pub width: usize,
    /// Whether all shards are sparse, and so may be narrower than the widest.
    pub sparse: bool,
    pub offsets: usize,
    pub names: Option<Arc<[String]>>,
    pub centre: Option<Arc<Vec<f64>>>,
}

impl<L: Ord + Clone + Send> Survey<L> {
    pub fn empty() -> Self {
        Self { classes: BTreeMap::new(), rows: 0, entries: 0, columns: None, convention: None, sizes: Vec::new() }
    }

    /// Checks every value, and gathers the classes and the shape.
    pub fn new<S: Shards<Label = L> + ?Sized>(shards: &S) -> Result<Self> {
        let one = |index: usize| {
            visit(shards, index, |data| {
                let (classes, data) = data.encode()?;
                data.require_finite()?;
                let (design, totals) =
                    (&data.design, data.class_weights().into_iter().map(|total| total * data.weight_unit));
                let columns = (data.rows() > 0).then(|| ColumnFacts {
                    width: design.features(),
                    sparse: design.is_sparse(),
                    offsets: data.offsets_per_row(),
                    names: data.names.features.clone(),
                    centre: choose_centre(design),
                });
                let classes = classes.into_iter().zip(data.names.classes.iter().cloned().zip(totals)).collect();
                Ok(Self {
                    classes,
                    rows: data.rows(),
                    entries: data.rows() * design.row_length(),
                    columns,
                    convention: None,
                    sizes: vec![data.rows()],
                })
            })
        };
        let part = |indices: Range<usize>| indices.map(one).try_fold(Self::empty(), |all, next| all.merge(next?));
        let survey = parallel::reduce(0..shards.count(), 64, &part, |left, right| left?.merge(right?))?;
        Ok(Self { convention: shards.convention().filter(|_| survey.rows > 0), ..survey })
    }

    pub fn merge(mut self, other: Self) -> Result<Self> {
        for (class, (name, total)) in other.classes {
            self.classes.entry(class).or_insert((name, 0.0)).1 += total;
        }
        ensure!(
            self.classes.len() <= limits::CLASSES,
            Classes,
            "the labels have more than {} classes, the limit: if the target is continuous, bin it",
            limits::CLASSES
        );
        if let (Some(a), Some(b)) = (&self.convention, &other.convention) {
            ensure!(
                a == b,
                Shape,
                "the workers read their columns differently, with \"{a}\" and \"{b}\": give all readers the same coding or `zero_based`"
            );
        }
        let columns = match (self.columns, other.columns) {
            (Some(a), Some(b)) => {
                let (width, sparse) = (a.width.max(b.width), a.sparse && b.sparse);
                ensure!(
                    sparse || a.width == b.width,
                    Shape,
                    "one shard has {} features and another {}: give all the same columns",
                    a.width,
                    b.width
                );
                ensure!(
                    a.names == b.names,
                    Shape,
                    "the shards' features have different names: give all the same columns, and read tables with one coding"
                );
                ensure!(
                    a.offsets == b.offsets,
                    Shape,
                    "one shard has {} offsets to a row and another {}",
                    a.offsets,
                    b.offsets
                );
                Some(ColumnFacts { width, sparse, ..a })
            }
            (a, b) => a.or(b),
        };
        self.sizes.extend(other.sizes);
        Ok(Self {
            rows: self.rows + other.rows,
            entries: self.entries + other.entries,
            columns,
            convention: self.convention.or(other.convention),
            ..self
        })
    }
}

/// Loads a shard, and returns what `work` makes of it.
fn visit<S: Shards + ?Sized, R>(
    shards: &S,
    index: usize,
    work: impl FnOnce(&Dataset<'_, S::Scalar, S::Label>) -> Result<R>,
) -> Result<R> {
    let (mut work, mut result) = (Some(work), None);
    let misuse = || fail!(Other, "`Shards::load` must lend its shard exactly once");
    let loaded = shards.load(index, &mut |data| {
        result = Some(work.take().ok_or_else(misuse).and_then(|work| work(data)));
        Ok(())
    });
    loaded
        .and_then(|()| result.unwrap_or_else(|| Err(misuse())))
        .map_err(|error| error.within(format_args!("shard {index}")))
}

pub(super) struct Streamed<'a, S: Shards + ?Sized> {
    shards: &'a S,
    crew: Option<&'a Crew<'a>>,
    shape: Shape<'a>,
    classes: Vec<S::Label>,
    sizes: Vec<usize>,
    /// Each class's factor, if the classes are to be balanced.
    balance: Option<Vec<f64>>,
}

impl<'a, S: Shards + ?Sized> Streamed<'a, S> {
    pub fn new(
        shards: &'a S,
        survey: Survey<S::Label>,
        settings: &Settings,
        loss: &'a dyn Loss,
        crew: Option<&'a Crew<'a>>,
    ) -> Result<Self> {
        let columns =
            survey.columns.ok_or_else(|| fail!(Shape, "there are no rows to fit, or every weight is zero"))?;
        let (classes, (class_names, totals)): (Vec<_>, (Vec<_>, Vec<f64>)) = survey.classes.into_iter().unzip();
        let (total, present) = (totals.iter().sum::<f64>(), totals.iter().position(|&total| total > 0.0).unwrap_or(0));
        ensure!(total.is_normal(), InvalidValue, "the sum of the weights is out of range: rescale them");
        ensure!(
            totals.iter().filter(|&&total| total > 0.0).count() > 1,
            Classes,
            "every row has the class {}: a classifier needs rows of two classes or more",
            class_names[present]
        );

        // No row of this stand-in is read. It carries the names and the width through the usual checks.
        let outline = Observations {
            design: Design::dense(Dense::<S::Scalar>::row_major(&[], 0, columns.width)),
            targets: Targets::Classes(Arc::default()),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names: Names { features: columns.names, classes: class_names.into() },
        };
        settings.check_classes(loss, &outline)?;
        let mut shape = Shape::new(&outline, loss, settings.intercept)?;
        shape.check_offsets(columns.offsets)?;
        (shape.rows, shape.row_length, shape.sparse) =
            (survey.rows, survey.entries.div_ceil(survey.rows), columns.sparse);
        (shape.scale, shape.observations) = (1.0 / survey.rows as f64, total);
        shape.centre = columns.centre.filter(|_| settings.centres()).map(|centre| {
            let mut centre = Arc::unwrap_or_clone(centre);
            centre.resize(columns.width, 0.0);
            Arc::new(centre)
        });
        let balance = settings.balanced.then(|| totals.iter().map(|own| total / (own * totals.len() as f64)).collect());
        Ok(Self { shards, crew, shape, classes, sizes: survey.sizes, balance })
    }

    pub fn classes(&self) -> &[S::Label] {
        &self.classes
    }

    pub fn model<F>(&self, scorer: Linear<S::Scalar, F>) -> Model<S::Label, Linear<S::Scalar, F>> {
        Model {
            classes: self.classes.clone(),
            scorer,
            features: self.shape.features,
            feature_names: self.shape.names.features.clone(),
        }
    }

    /// A shard's rows, with the classes, the width and the unit of weight of the whole.
    fn align<'d>(&self, index: usize, data: &Dataset<'d, S::Scalar, S::Label>) -> Result<Observations<'d>> {
        let (classes, mut data) = data.encode()?;
        let changed = || fail!(Shape, "its rows have changed since the fit began: shards must stay the same");
        let places = classes
            .iter()
            .map(|class| self.classes.binary_search(class).map(|place| place as u16).map_err(|_| changed()))
            .collect::<Result<Vec<_>>>()?;
        let offsets_fit = self.shape.check_offsets(data.offsets_per_row()).is_ok();
        data.design = data
            .design
            .widened(self.shape.features)
            .filter(|_| data.rows() == self.sizes[index] && offsets_fit)
            .ok_or_else(changed)?;
        match &mut data.targets {
            Targets::Classes(codes) if places.len() < self.classes.len() => {
                Arc::make_mut(codes).iter_mut().for_each(|code| *code = places[usize::from(*code)])
            }
            Targets::Classes(_) => {}
            Targets::Soft(_) => ensure!(
                self.shape.outputs == 1,
                Unsupported,
                "`SoftmaxRegression` does not take soft targets: use `LogisticRegression`"
            ),
        }
        data.names = self.shape.names.clone();
        let mut data = self.balance.iter().fold(data, |data, factors| data.with_class_factors(factors));
        let (unit, rows) = (self.shape.observations / self.shape.rows as f64, data.rows());
        if data.weight_unit != unit {
            data.weights = Some(Arc::new((0..rows).map(|row| data.weight(row) * (data.weight_unit / unit)).collect()));
        }
        Ok(Observations { weight_unit: unit, ..data })
    }
}

fn add(left: Result<Vec<f64>>, right: Result<Vec<f64>>) -> Result<Vec<f64>> {
    let (left, right) = (left?, right?);
    Ok(if left.is_empty() { right } else { vector::added(left, right) })
}

impl<S: Shards + ?Sized> Risk for Streamed<'_, S> {
    fn shape(&self) -> &Shape<'_> {
        &self.shape
    }

    fn sum(&self, term: Term<'_>) -> Result<Vec<f64>> {
        let one = |index: usize| {
            visit(self.shards, index, |data| Ok(term(&Shard::new(self.shape.clone(), self.align(index, data)?))))
        };
        let part = |indices: Range<usize>| {
            indices.filter(|&index| self.sizes[index] > 0).try_fold(Vec::new(), |sum, index| add(Ok(sum), one(index)))
        };
        let local = parallel::reduce(0..self.sizes.len(), 16, &part, add);
        let Some(crew) = self.crew else { return local };
        // A worker without rows, or one that has failed, still has to know how many zeros to send.
        let length = match &local {
            Ok(sum) if !sum.is_empty() => sum.len(),
            _ => term(&Shard::without_rows(self.shape.clone())).len(),
        };
        crew.sum(local, length)
    }

    fn in_memory(&self) -> Option<&Shard<'_>> {
        None
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        let shape = self.shape.sampled((share * self.shape.rows as f64) as usize + 1, 1.0 / (EVEN * share));
        Ok(Box::new(Thinned { whole: self, shape, share, w: w.map(<[f64]>::to_vec) }))
    }
}

/// A sample that is drawn again from each shard as it passes, and so takes no memory.
struct Thinned<'a> {
    whole: &'a dyn Risk,
    shape: Shape<'a>,
    share: f64,
    w: Option<Vec<f64>>,
}

impl Risk for Thinned<'_> {
    fn shape(&self) -> &Shape<'_> {
        &self.shape
    }

    fn sum(&self, term: Term<'_>) -> Result<Vec<f64>> {
        self.whole.sum(&|shard| term(&shard.draw(self.share, self.w.as_deref())))
    }

    fn in_memory(&self) -> Option<&Shard<'_>> {
        None
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        self.whole.sample(self.share * share, w)
    }
}
