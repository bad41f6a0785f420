//! A risk whose shards are loaded for each sum.

use std::sync::Arc;

use super::Shards;
use super::loader::{Aligned, Loader, Skimmed};
use super::pass::{self, Job, Sum};
use super::store::Filling;
use super::whole::Whole;
use super::workers::Workers;
use crate::inputs::{Observations, RowWeights};
use crate::kernel::Lane;
use crate::learners::multiclass::{Sides, Split, not_splittable};
use crate::learners::{Settings, no_soft_targets};
use crate::losses::Loss;
use crate::outcomes::Result;
use crate::solver::{ProblemInfo, Risk, RowSum, Shape, Shard, Structure, Summand, Thinned};

/// Chooses rows from a shard, given its index.
pub(super) type Choice<'a> = &'a (dyn Fn(usize, &Observations<'_>) -> Vec<usize> + Sync);

#[derive(Clone)]
pub(super) struct Streamed<'a> {
    source: Arc<dyn Loader + 'a>,
    pub workers: Option<&'a Workers<'a>>,
    /// If it shares its passes with other fits.
    lane: Option<&'a Lane<Sum>>,
    pub info: ProblemInfo<'a>,
    /// If it is of only some rows.
    choice: Option<Choice<'a>>,
    /// If it is one of a strategy's binary problems.
    sides: Option<Arc<Sides>>,
    /// The weight of each class, before any balancing.
    totals: Vec<f64>,
    /// Each class's factor, if the classes are to be balanced.
    balance: Option<Vec<f64>>,
    pub weights: RowWeights,
    pub dropped_rows: usize,
}

impl<'a> Streamed<'a> {
    /// The loss on all rows. If a strategy `is_to_split` them, only its members are fitted, and those are balanced by themselves.
    pub fn new<S: Shards + ?Sized>(
        shards: &'a S,
        whole: Whole<S::Label>,
        settings: &Settings,
        (loss, is_to_split): (&'a dyn Loss, bool),
        workers: Option<&'a Workers<'a>>,
    ) -> Result<Self> {
        let Whole {
            classes,
            mut no_rows,
            mut totals,
            columns,
            survey,
        } = whole;
        let mut soft_refusal = loss.is_multinomial().then(no_soft_targets);
        if is_to_split {
            soft_refusal = Some(not_splittable());
        } else {
            settings.check_classes(loss, &no_rows)?;
            if !loss.is_multinomial() && no_rows.names.needs_reversing() {
                no_rows = no_rows.toward_event();
                totals.reverse();
            }
        }

        let mut info = ProblemInfo::new(&no_rows, loss, settings.values.intercept)?;
        info.check_offsets(columns.offsets)?;
        let bytes = survey.entries.saturating_mul(size_of::<f64>());
        info.shape = Shape {
            row_length: survey.entries.div_ceil(survey.rows),
            sparse: columns.sparse,
            in_memory: false,
            budget: settings.budget(&info, bytes, 0)?,
            ..info.shape
        };
        info.centre = survey.centre;
        let source = Arc::new(Aligned {
            shards,
            sizes: survey.sizes,
            classes,
            names: no_rows.names,
            layout: info.layout(),
            offsets: columns.offsets,
            soft_refusal,
        });
        let all = Self {
            source,
            workers,
            lane: None,
            info,
            choice: None,
            sides: None,
            totals: Vec::new(),
            balance: None,
            weights: survey.weights,
            dropped_rows: survey.dropped_rows,
        };
        let balanced = settings.values.balanced && !is_to_split;
        Ok(all
            .of_size(survey.rows, &totals, balanced)
            .with_recorded_balance())
    }

    /// One of a strategy's binary problems, which takes a pass.
    pub fn member(&self, split: &Split, settings: &Settings) -> Result<Self> {
        let sides = split.sides(self.totals.len())?;
        let mut member = Self {
            info: self.info.separate(),
            ..self.clone()
        };
        member.info.names = split.names(&sides, &self.info.names, &self.totals);
        member.sides = Some(Arc::new(sides));
        let no_rows = Shard::without_rows(member.info.with_own_count());
        settings.check_classes(self.info.loss, &no_rows.data)?;
        let (rows, totals) = member.size()?;
        Ok(member
            .of_size(rows, &totals, settings.values.balanced)
            .with_recorded_balance())
    }

    fn with_recorded_balance(mut self) -> Self {
        if let Some(factors) = &self.balance {
            self.info.names.record_factors(factors);
        }
        self
    }

    /// With so many rows, whose classes have these `totals` of weight and may be `balanced` anew.
    fn of_size(mut self, rows: usize, totals: &[f64], balanced: bool) -> Self {
        let total: f64 = totals.iter().sum();
        self.info.shape.rows = rows;
        self.info.scale = 1.0 / rows as f64;
        self.info.observations = total;
        self.totals = totals.to_vec();
        if balanced {
            let factor = |own: &f64| total / (own * totals.len() as f64);
            self.balance = Some(totals.iter().map(factor).collect());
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
        let mut data = data;
        if let Some(choose) = self.choice {
            data = data.select(&choose(index, &data));
        }
        if let Some(sides) = &self.sides {
            if !sides.has_all() {
                let rows = (0..data.rows()).filter(|&row| sides.has(data.targets.class(row)));
                data = data.select(&Vec::from_iter(rows));
            }
            data = sides.relabel(data, self.info.names.clone());
        }
        if data.rows() == 0 {
            return None;
        }
        if let Some(factors) = &self.balance {
            data = data.with_class_factors(factors);
        }
        let unit = self.info.observations / self.info.shape.rows as f64;
        if data.weight_unit != unit {
            let weight = |row: usize| data.weight(row) * (data.weight_unit / unit);
            data.weights = Some(Arc::new((0..data.rows()).map(weight).collect()));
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
            sides: None,
            balance: None,
            ..self.clone()
        }))
    }
}
