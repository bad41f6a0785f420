//! What folds deal out: whole rows, or the cases that a row stands for.

use crate::inputs::{Observations, RowWeights, Targets, Weights};
use crate::learners::multiclass::LabelLists;
use crate::outcomes::{Result, ensure};

/// The things that are dealt out, row after row. Each is a row, or an equal part of one.
pub(super) struct Cases {
    pub rows: Vec<usize>,
    pub classes: Vec<usize>,
    /// Whether rows of trials have been parted into their failures and their successes.
    pub by_outcome: bool,
}

impl Cases {
    pub fn whole_rows(data: &Observations<'_>) -> Self {
        let rows = Vec::from_iter(0..data.rows());
        let classes = rows.iter().map(|&row| data.targets.class(row)).collect();
        Self {
            rows,
            classes,
            by_outcome: false,
        }
    }

    /// Takes each row's number of cases, and any `shares` of those that are successes.
    pub fn counted(data: &Observations<'_>, counts: &[f64], shares: Option<&[f64]>) -> Self {
        let most = most_cases(counts);
        let shares = shares.filter(|shares| {
            counts
                .iter()
                .zip(*shares)
                .all(|(count, share)| is_whole(count * share))
        });

        let mut cases = Self {
            rows: Vec::new(),
            classes: Vec::new(),
            by_outcome: shares.is_some(),
        };
        let mut add = |row: usize, class: usize, count: f64| {
            if count > 0.0 {
                let length = cases.rows.len() + (count.round() as usize).clamp(1, most);
                cases.rows.resize(length, row);
                cases.classes.resize(length, class);
            }
        };
        for (row, &count) in counts.iter().enumerate() {
            match shares {
                Some(shares) => {
                    add(row, 0, count * (1.0 - shares[row]));
                    add(row, 1, count * shares[row]);
                }
                None => add(row, data.targets.class(row), count),
            }
        }
        cases
    }

    /// Gives each case the class of its row's rarest label, or one for having none.
    pub fn classify_by_rarest(&mut self, lists: &LabelLists) {
        let counts = lists.counts();
        // Among labels as rare, the first to occur wins, so that their names do not decide the folds.
        let mut first_rows = vec![usize::MAX; counts.len()];
        for (row, list) in lists.by_row.iter().enumerate().rev() {
            for &label in &**list {
                first_rows[label] = row;
            }
        }
        for (class, &row) in self.classes.iter_mut().zip(&self.rows) {
            let labels = lists.by_row[row].iter().copied();
            let rarest = labels.min_by_key(|&label| (counts[label], first_rows[label]));
            *class = rarest.unwrap_or(counts.len());
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Each row, with the share of its failures and that of its successes which are `chosen`. For a row that has a single
    /// class, they are equal.
    pub fn portions(
        &self,
        chosen: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (usize, [f64; 2])> {
        let mut next = 0;
        self.rows.chunk_by(|a, b| a == b).map(move |run| {
            let own = next..next + run.len();
            next = own.end;
            let portion = |outcome: usize| {
                let cases = own
                    .clone()
                    .filter(|&case| !self.by_outcome || self.classes[case] == outcome);
                cases.clone().filter(|&case| chosen(case)).count() as f64
                    / cases.count().max(1) as f64
            };
            (run[0], [portion(0), portion(1)])
        })
    }
}

/// The most cases that one of some `counts` is cut into.
pub(super) fn most_cases(counts: &[f64]) -> usize {
    /// Past this many in all, the cases of a heavy row are bundles of several copies.
    const MOST_CASES: usize = 1 << 22;
    /// But a row is still cut finely enough to reach each of the usual ten folds.
    const FEWEST_BUNDLES: usize = 16;
    if counts.iter().sum::<f64>() <= MOST_CASES as f64 {
        MOST_CASES
    } else {
        (MOST_CASES / counts.len()).max(FEWEST_BUNDLES)
    }
}

/// Allows for a share that was stored in `f32`.
fn is_whole(count: f64) -> bool {
    (count - count.round()).abs() <= 1e-6 * count.max(1.0)
}

/// The share of a row's weight that some portions of its failures and its successes make up.
pub(super) fn share_of_row(
    data: &Observations<'_>,
    row: usize,
    [failures, successes]: [f64; 2],
) -> f64 {
    match &data.targets {
        Targets::Soft(targets) if data.names.is_reversed => {
            successes + targets[row] * (failures - successes)
        }
        Targets::Soft(targets) => failures + targets[row] * (successes - failures),
        Targets::Classes(_) => failures,
    }
}

/// Adds a function of the rows up over all their pieces.
pub(crate) type SumOverRows<'a> =
    &'a dyn Fn(&(dyn Fn(&Observations<'_>) -> Vec<f64> + Sync)) -> Result<Vec<f64>>;

/// Asks what the weights or the trials are, if they could be counts and whole rows would make other folds than cases do. A
/// table of counts would else be tested on cells that training never saw, and so choose the strongest penalty.
pub(super) fn check_heavy_rows(
    weights: RowWeights,
    tested_share: f64,
    sum: SumOverRows<'_>,
) -> Result<()> {
    /// The share of a test part, or of all the weight, that can move the choice of a penalty.
    const MUCH: f64 = 0.1;
    const QUESTION: &str = "Are the weights or the trials counts of cases? If so, set `weights_are(Weights::Counts)`, and folds share them out. If each row is to stay whole, set `weights_are(Weights::Sampling)`";
    let RowWeights {
        declared,
        kind,
        total,
        heaviest,
    } = weights;
    if declared.is_some() || kind != Some(Weights::Counts) || heaviest <= 1.0 {
        return Ok(());
    }
    let tested = tested_share * total;
    ensure!(
        heaviest <= 1.0 + MUCH * tested.max(0.0),
        Ambiguous,
        "one row weighs {heaviest}, and a test part about {tested:.0}. {QUESTION}"
    );
    if heaviest >= FEWEST_CASES {
        let by_column = sum(&weight_by_column)?;
        let owners = sum(&|data| vec![weight_of_owners(data, &by_column)])?[0];
        ensure!(
            owners <= MUCH * total,
            Ambiguous,
            "many rows hold most of some level's weight. {QUESTION}"
        );
    }
    Ok(())
}

/// A level with fewer cases has too little to teach for its folds to matter.
const FEWEST_CASES: f64 = 4.0;

/// The weight of the rows in which each column is not zero.
fn weight_by_column(data: &Observations<'_>) -> Vec<f64> {
    let mut totals = vec![0.0; data.design.features()];
    for row in 0..data.rows() {
        let weight = data.weight(row) * data.weight_unit;
        data.design.for_each(row, |column, value| {
            totals[column] += f64::from(value != 0.0) * weight
        });
    }
    totals
}

/// The weight of the rows that each hold a large part of some column's.
fn weight_of_owners(data: &Observations<'_>, by_column: &[f64]) -> f64 {
    /// A level of a table of counts has a row for each class, or a few times that.
    const LARGE_PART: f64 = 0.25;
    let mut total = 0.0;
    for row in 0..data.rows() {
        let weight = data.weight(row) * data.weight_unit;
        let mut is_owner = false;
        data.design.for_each(row, |column, value| {
            is_owner |= value != 0.0 && weight >= LARGE_PART * by_column[column]
        });
        if is_owner && weight >= FEWEST_CASES {
            total += weight;
        }
    }
    total
}
