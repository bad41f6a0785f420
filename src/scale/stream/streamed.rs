//! A risk whose shards are loaded for each sum.

use std::sync::Arc;

use super::Shards;
use super::pass::{self, Job, Sum};
use super::source::{Aligned, Skimmed, Source};
use super::store::Filling;
use super::survey::Survey;
use super::workers::Workers;
use crate::inputs::{Names, Observations, RowWeights, Targets, check_crowding, settle_event};
use crate::kernel::{Dense, Design, Lane};
use crate::learners::Settings;
use crate::losses::Loss;
use crate::outcomes::{Result, ensure, fail};
use crate::solver::{ProblemInfo, Risk, RowSum, Shape, Shard, Structure, Summand, Thinned};

/// Chooses rows from a shard, given its index.
pub(super) type Choice<'a> = &'a (dyn Fn(usize, &Observations<'_>) -> Vec<usize> + Sync);

#[derive(Clone)]
pub(super) struct Streamed<'a> {
    source: Arc<dyn Source + 'a>,
    pub workers: Option<&'a Workers<'a>>,
    /// If it shares its passes with other fits.
    lane: Option<&'a Lane<Sum>>,
    pub info: ProblemInfo<'a>,
    /// If it is of only some rows.
    choice: Option<Choice<'a>>,
    /// Each class's factor, if the classes are to be balanced.
    balance: Option<Vec<f64>>,
    pub weights: RowWeights,
    pub dropped_rows: usize,
}

impl<'a> Streamed<'a> {
    /// Also returns the classes.
    pub fn new<S: Shards + ?Sized>(
        shards: &'a S,
        survey: Survey<S::Label>,
        settings: &Settings,
        loss: &'a dyn Loss,
        workers: Option<&'a Workers<'a>>,
    ) -> Result<(Vec<S::Label>, Self)> {
        survey.check_listed()?;
        let columns = survey
            .columns
            .ok_or_else(|| fail!(Shape, "there are no rows to fit, or every weight is zero"))?;
        let (classes, (class_names, mut totals)): (Vec<_>, (Vec<_>, Vec<f64>)) = survey
            .classes
            .into_iter()
            .filter(|(_, (_, total))| *total != 0.0)
            .unzip();
        let total: f64 = totals.iter().sum();
        ensure!(
            total.is_normal(),
            InvalidValue,
            "the sum of the weights is out of range: rescale them"
        );
        check_crowding(classes.len(), survey.rows, total)?;
        ensure!(
            classes.len() > 1,
            Classes,
            "every row has the class {}: a classifier needs rows of two classes or more",
            class_names[0]
        );

        let factor = |class| survey.listed.get(class).map_or(1.0, |&(_, factor)| factor);
        // No row of this stand-in is read. It carries the names and the width through the usual checks.
        let mut no_rows = Observations {
            design: Design::dense(Dense::<S::Scalar>::row_major(&[], 0, columns.width)),
            targets: Targets::Classes(Arc::default()),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names: Names {
                features: columns.names,
                classes: class_names.into(),
                kinds: columns.kinds,
                event: settle_event(&classes, survey.event.as_ref())
                    .map_err(|error| error.within("`event`"))?,
                weights: survey.weights.kind,
                class_factors: (!survey.listed.is_empty())
                    .then(|| classes.iter().map(factor).collect()),
                has_offsets: columns.offsets > 0,
                ..Names::default()
            },
        };
        settings.check_classes(loss, &no_rows)?;
        if !loss.is_multinomial() && no_rows.names.needs_reversing() {
            no_rows = no_rows.toward_event();
            totals.reverse();
        }
        let mut info = ProblemInfo::new(&no_rows, loss, settings.values.intercept)?;
        info.check_offsets(columns.offsets)?;
        let row_length = survey.entries.div_ceil(survey.rows);
        let budget = settings.budget(&info, survey.entries.saturating_mul(size_of::<f64>()), 0)?;
        info.shape = Shape {
            row_length,
            sparse: columns.sparse,
            in_memory: false,
            budget,
            ..info.shape
        };
        info.centre = survey.centre;
        let (names, layout) = (no_rows.names, info.layout());
        let source = Arc::new(Aligned {
            shards,
            sizes: survey.sizes,
            classes: classes.clone(),
            names,
            layout,
            offsets: columns.offsets,
        });
        let (weights, dropped_rows) = (survey.weights, survey.dropped_rows);
        let all = Self {
            source,
            workers,
            lane: None,
            info,
            choice: None,
            balance: None,
            weights,
            dropped_rows,
        };
        let mut all = all.of_size(survey.rows, &totals, settings.values.balanced);
        if let Some(factors) = &all.balance {
            all.info.names.record_factors(factors);
        }
        Ok((classes, all))
    }

    /// With so many rows, whose classes have these `totals` of weight and may be `balanced` anew.
    fn of_size(mut self, rows: usize, totals: &[f64], balanced: bool) -> Self {
        let total: f64 = totals.iter().sum();
        (
            self.info.shape.rows,
            self.info.scale,
            self.info.observations,
        ) = (rows, 1.0 / rows as f64, total);
        if balanced {
            self.balance = Some(
                totals
                    .iter()
                    .map(|own| total / (own * totals.len() as f64))
                    .collect(),
            );
        }
        self
    }

    /// The same for one of several fits that run side by side.
    pub fn in_lane<'l>(&'l self, lane: &'l Lane<Sum>) -> Streamed<'l> {
        Streamed {
            lane: Some(lane),
            info: self.info.separate(),
            ..self.clone()
        }
    }

    /// The risk of some rows, which takes a pass. If they are to be `trained` on, their classes are balanced anew.
    pub fn of_rows(&self, choice: Choice<'a>, trained: bool) -> Result<Self> {
        let all = if trained {
            self.unbalanced()
        } else {
            self.clone()
        };
        let part = Self {
            choice: Some(choice),
            info: self.info.separate(),
            ..all
        };
        let (rows, totals) = part.size()?;
        if let Some(class) = totals.iter().position(|&total| trained && total == 0.0) {
            return Err(self.info.names.untrained(class));
        }
        Ok(part.of_size(rows, &totals, trained && self.balance.is_some()))
    }

    /// Counts the rows, and the weight of each class.
    fn size(&self) -> Result<(usize, Vec<f64>)> {
        let mut totals = self.sum(&|shard| {
            let totals = shard
                .data
                .class_weights()
                .into_iter()
                .map(|total| total * shard.data.weight_unit);
            totals.chain([shard.rows() as f64]).collect()
        })?;
        Ok((totals.pop().unwrap_or(0.0) as usize, totals))
    }

    /// With the weights and the soft targets as they were given.
    pub fn unbalanced(&self) -> Self {
        Self {
            balance: None,
            ..self.clone()
        }
    }

    pub fn shard_count(&self) -> usize {
        self.source.sizes().len()
    }

    /// Adds a term, which is told each shard's index, and whose results have some `length`.
    pub fn sum_indexed(
        &self,
        term: &(dyn Fn(usize, &Shard<'_>) -> Result<Vec<f64>> + Sync),
        length: &(dyn Fn() -> usize + Sync),
    ) -> Result<Vec<f64>> {
        // The passes so far steer the optimizer, so the rows that are read are summed too.
        let counted = |index: usize, data: Observations<'_>| {
            let Some(shard) = self.shard(index, data) else {
                return Ok(Vec::new());
            };
            let mut sum = term(index, &shard)?;
            shard.info.check_failure()?;
            sum.push(shard.info.rows_read.total());
            Ok(sum)
        };
        let job = Job {
            source: &*self.source,
            term: &counted,
            length: &|| length() + 1,
        };
        let mut sum = match self.lane {
            Some(lane) => lane.ask(job)?,
            None => pass::run(&[job], self.workers)?.remove(0),
        };
        self.info.rows_read.add(sum.pop().unwrap_or(0.0) as usize);
        Ok(sum)
    }

    /// The rows that count, if there are any, with the unit of weight of the whole.
    fn shard<'d>(&self, index: usize, data: Observations<'d>) -> Option<Shard<'d>>
    where
        'a: 'd,
    {
        let data = self
            .choice
            .map(|choose| data.select(&choose(index, &data)))
            .unwrap_or(data);
        let rows = Some(data.rows()).filter(|&rows| rows > 0)?;
        let mut data = self
            .balance
            .iter()
            .fold(data, |data, factors| data.with_class_factors(factors));
        let unit = self.info.observations / self.info.shape.rows as f64;
        if data.weight_unit != unit {
            data.weights = Some(Arc::new(
                (0..rows)
                    .map(|row| data.weight(row) * (data.weight_unit / unit))
                    .collect(),
            ));
        }
        Some(Shard::new(
            self.info.with_own_count(),
            Observations {
                weight_unit: unit,
                ..data
            },
        ))
    }
}

impl Risk for Streamed<'_> {
    fn info(&self) -> &ProblemInfo<'_> {
        &self.info
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Sum(self)
    }

    fn sample(&self, share: f64, w: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        Ok(Box::new(Thinned::new(self, share, w)))
    }
}

impl RowSum for Streamed<'_> {
    fn sum(&self, term: Summand<'_>) -> Result<Vec<f64>> {
        self.sum_indexed(&|_, shard| Ok(term(shard)), &|| {
            term(&Shard::without_rows(self.info.with_own_count())).len()
        })
    }

    fn skim(&self, stride: usize) -> Result<Option<Box<dyn Risk + '_>>> {
        /// The entries on a worker from which a pass takes far longer than the rounds that a fit to the sample adds.
        const LONG_PASS: usize = 20_000_000;
        let (shape, workers) = (
            self.info.shape,
            self.workers.map_or(1, |workers| workers.group.workers()),
        );
        if shape.rows.saturating_mul(shape.row_length + 1) / workers < LONG_PASS {
            return Ok(None);
        }
        let part = Streamed {
            source: Arc::new(Skimmed::new(&*self.source, stride)),
            ..self.clone()
        };
        let (rows, totals) = part.size()?;
        Ok((!totals.contains(&0.0)).then(|| Box::new(part.of_size(rows, &totals, false)) as _))
    }

    fn on_columns(&self, columns: &[usize]) -> Result<Box<dyn Risk + '_>> {
        let Shape {
            rows,
            budget,
            layout,
            ..
        } = self.info.shape;
        let store = Filling::new(self.source.sizes(), budget);
        let copy = |index: usize, shard: &Shard<'_>| {
            let (data, _) = shard.narrowed_rows(columns);
            let entries = data.rows() * data.design.row_length();
            shard.info.rows_read.add(shard.rows());
            store.keep(index, data).map(|()| vec![entries as f64])
        };
        let row_length = (self.sum_indexed(&copy, &|| 1)?[0] as usize).div_ceil(rows);
        let mut info = self.info.narrowed(columns.len(), row_length);
        info.names = info.names.on_columns(columns, layout.features);
        Ok(Box::new(Self {
            source: Arc::new(store.finish()),
            info,
            choice: None,
            balance: None,
            ..self.clone()
        }))
    }
}
