//! A risk whose shards are loaded for each sum.

use std::ops::Range;
use std::sync::Arc;

use super::Shards;
use super::shards::{changed, with_shard};
use super::survey::Survey;
use super::workers::Workers;
use crate::base::{Result, ensure, fail};
use crate::data::{Dataset, Names, Observations, Targets, check_crowding};
use crate::kernel::{Dense, Design, parallel, vector};
use crate::learn::Settings;
use crate::loss::Loss;
use crate::model::{Linear, Model};
use crate::risk::{Outline, Risk, Shape, Shard, Summand, Thinned};

pub(super) struct Streamed<'a, S: Shards + ?Sized> {
    shards: &'a S,
    workers: Option<&'a Workers<'a>>,
    outline: Outline<'a>,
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
        workers: Option<&'a Workers<'a>>,
    ) -> Result<Self> {
        survey.check_listed()?;
        let columns =
            survey.columns.ok_or_else(|| fail!(Shape, "there are no rows to fit, or every weight is zero"))?;
        let (classes, (class_names, totals)): (Vec<_>, (Vec<_>, Vec<f64>)) =
            survey.classes.into_iter().filter(|(_, (_, total))| *total != 0.0).unzip();
        let total: f64 = totals.iter().sum();
        ensure!(total.is_normal(), InvalidValue, "the sum of the weights is out of range: rescale them");
        check_crowding(classes.len(), survey.rows, total)?;
        ensure!(
            classes.len() > 1,
            Classes,
            "every row has the class {}: a classifier needs rows of two classes or more",
            class_names[0]
        );

        // No row of this stand-in is read. It carries the names and the width through the usual checks.
        let no_rows = Observations {
            design: Design::dense(Dense::<S::Scalar>::row_major(&[], 0, columns.width)),
            targets: Targets::Classes(Arc::default()),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names: Names { features: columns.names, classes: class_names.into(), ..Names::default() },
        };
        settings.check_classes(loss, &no_rows)?;
        let mut outline = Outline::new(&no_rows, loss, settings.intercept)?;
        outline.check_offsets(columns.offsets)?;
        let (rows, row_length) = (survey.rows, survey.entries.div_ceil(survey.rows));
        let room = settings.room(&outline, survey.entries.saturating_mul(size_of::<f64>()), 0)?;
        outline.shape = Shape { rows, row_length, sparse: columns.sparse, in_memory: false, room, ..outline.shape };
        (outline.scale, outline.observations) = (1.0 / survey.rows as f64, total);
        outline.centre = survey.centre;
        let balance = settings.balanced.then(|| totals.iter().map(|own| total / (own * totals.len() as f64)).collect());
        Ok(Self { shards, workers, outline, classes, sizes: survey.sizes, balance })
    }

    pub fn classes(&self) -> &[S::Label] {
        &self.classes
    }

    pub fn model<F>(&self, scorer: Linear<S::Scalar, F>) -> Model<S::Label, Linear<S::Scalar, F>> {
        Model::new(self.classes.clone(), scorer, self.outline.layout().features, self.outline.names.features.clone())
    }

    /// A shard's rows, with the classes, the width and the unit of weight of the whole.
    fn align<'d>(&self, index: usize, data: &Dataset<'d, S::Scalar, S::Label>) -> Result<Observations<'d>> {
        let (classes, mut data) = data.as_part().encode()?;
        let places = classes
            .iter()
            .map(|class| self.classes.binary_search(class).map(|place| place as u16).map_err(|_| changed()))
            .collect::<Result<Vec<_>>>()?;
        let offsets_fit = self.outline.check_offsets(data.offsets_per_row()).is_ok();
        data.design = data
            .design
            .widened(self.outline.layout().features)
            .filter(|_| data.rows() == self.sizes[index] && offsets_fit)
            .ok_or_else(changed)?;
        match &mut data.targets {
            Targets::Classes(codes) if places.len() < self.classes.len() => {
                Arc::make_mut(codes).iter_mut().for_each(|code| *code = places[usize::from(*code)])
            }
            Targets::Classes(_) => {}
            Targets::Soft(_) => ensure!(
                !self.outline.layout().is_multinomial(),
                Unsupported,
                "`SoftmaxRegression` does not take soft targets: use `LogisticRegression`"
            ),
        }
        data.names = self.outline.names.clone();
        let mut data = self.balance.iter().fold(data, |data, factors| data.with_class_factors(factors));
        let (unit, rows) = (self.outline.observations / self.outline.shape.rows as f64, data.rows());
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
    fn outline(&self) -> &Outline<'_> {
        &self.outline
    }

    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>> {
        let one = |index: usize| {
            with_shard(self.shards, index, |data| Ok(term(&Shard::new(self.outline.clone(), self.align(index, data)?))))
        };
        let part = |indices: Range<usize>| {
            indices.filter(|&index| self.sizes[index] > 0).try_fold(Vec::new(), |sum, index| add(Ok(sum), one(index)))
        };
        let earlier = self.outline.passes();
        let local = parallel::reduce(0..self.sizes.len(), 16, &part, add);
        let Some(workers) = self.workers else { return local };
        // A worker without rows, or one that has failed, still has to know how many zeros to send.
        let length = match &local {
            Ok(sum) if !sum.is_empty() => sum.len(),
            _ => term(&Shard::without_rows(self.outline.clone())).len(),
        };
        // The passes so far steer the optimizer, so every worker has to count the rows of all.
        let read = ((self.outline.passes() - earlier) * self.outline.shape.rows as f64).round();
        let mut sum = workers.sum(local.map(|sum| [&[read], &sum[..]].concat()), length + 1)?;
        self.outline.rows_read.add((sum.remove(0) - read) as usize);
        Ok(sum)
    }

    fn in_memory(&self) -> Option<&Shard<'_>> {
        None
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        Ok(Box::new(Thinned::new(self, share, w)))
    }
}
