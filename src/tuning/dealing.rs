//! Dealing rows out to folds.

use std::collections::BTreeMap;

use crate::inputs::Observations;
use crate::kernel::{Random, sort_by, sort_by_key};
use crate::outcomes::{Result, ensure};

pub(super) fn check_count(k: usize, units: usize, unit: &str) -> Result<()> {
    ensure!(
        (2..=units).contains(&k),
        InvalidSetting,
        "{k} folds cannot be made of {units} {unit}: give from 2 to that many"
    );
    Ok(())
}

/// Each case's fold, which `home` gives for its place in a line of the cases, shuffled and then sorted by their `classes`.
pub(super) fn deal_classes(
    classes: &[usize],
    random: &mut Random,
    home: impl Fn(usize) -> usize,
) -> Vec<usize> {
    let mut line = Vec::from_iter(0..classes.len());
    random.shuffle(&mut line);
    // Classes come in the order of their first cases, so that their names do not decide the folds.
    let mut firsts = vec![0; classes.iter().max().map_or(0, |last| last + 1)];
    for (case, &class) in classes.iter().enumerate().rev() {
        firsts[class] = case;
    }
    line.sort_by_cached_key(|&case| firsts[classes[case]]);
    let mut homes = vec![0; classes.len()];
    for (place, case) in line.into_iter().enumerate() {
        homes[case] = home(place);
    }
    homes
}

/// The number of folds and each case's, where the user has chosen none. The only case of a class is never tested, since
/// nothing could learn that class without it.
pub(super) fn deal_automatically(
    classes: &[usize],
    random: &mut Random,
) -> Result<(usize, Vec<usize>)> {
    /// With few rows, the fifth that five folds leave out would call for a stronger penalty than all rows need.
    const FEW_ROWS: usize = 2000;
    let mut sizes = vec![0; classes.iter().max().map_or(0, |last| last + 1)];
    for &class in classes {
        sizes[class] += 1;
    }
    let tested = Vec::from_iter((0..classes.len()).filter(|&case| sizes[classes[case]] > 1));
    ensure!(
        !tested.is_empty(),
        Classes,
        "each class has a single row, so none can be held out to choose a penalty: get more rows, or set `l2`"
    );
    let k = tested
        .len()
        .min(if classes.len() <= FEW_ROWS { 10 } else { 5 });
    let dealt = deal_classes(
        &Vec::from_iter(tested.iter().map(|&case| classes[case])),
        random,
        |place| place % k,
    );
    let mut homes = vec![k; classes.len()];
    for (case, home) in tested.into_iter().zip(dealt) {
        homes[case] = home;
    }
    Ok((k, homes))
}

/// For each place in a line of `rows`, 0 if it is among the `share` that is tested, and else 1.
pub(super) fn held_out(share: f64, rows: usize) -> Result<impl Fn(usize) -> usize> {
    let due = move |places: usize| (places as f64 * share).round();
    ensure!(
        due(rows) >= 1.0 && due(rows) < rows as f64,
        InvalidSetting,
        "a hold-out share of {share} leaves none of the {rows} rows to test or to train on: give one well between 0 and 1"
    );
    Ok(move |place| usize::from(due(place + 1) == due(place)))
}

/// Each row's block of time, out of `blocks` that have about as many rows each. Rows of one time stay together.
pub(super) fn cut_times(blocks: usize, times: &[usize]) -> Result<Vec<usize>> {
    let mut line: Vec<usize> = (0..times.len()).collect();
    sort_by_key(&mut line, |&row| times[row]);
    let moments: Vec<&[usize]> = line.chunk_by(|&a, &b| times[a] == times[b]).collect();
    ensure!(
        (2..=moments.len()).contains(&blocks),
        InvalidSetting,
        "{} folds cannot be made of {} distinct times: give from 1 to one fewer than those",
        blocks - 1,
        moments.len()
    );
    let mut homes = vec![0; times.len()];
    let mut block = 0;
    let mut dealt = 0;
    for (moment, rows) in moments.iter().enumerate() {
        let is_full = dealt as f64 >= (block + 1) as f64 * times.len() as f64 / blocks as f64;
        let is_needed_later = moments.len() - moment < blocks - block;
        if moment > 0 && (is_full || is_needed_later) {
            block += 1;
        }
        for &row in *rows {
            homes[row] = block;
        }
        dealt += rows.len();
    }
    Ok(homes)
}

/// Each row's fold. The group with the largest share of a class goes first, and each to the fold that has the least of
/// the classes which it brings, or among those, the fewest rows.
pub(super) fn deal_groups(
    k: usize,
    data: &Observations<'_>,
    groups: &[usize],
    random: &mut Random,
) -> Result<Vec<usize>> {
    let profiles = Profile::of_groups(data, groups);
    let mut order = Vec::from_iter((0..profiles.len()).filter(|&group| profiles[group].rows > 0));
    check_count(k, order.len(), "groups")?;
    random.shuffle(&mut order);
    sort_by(&mut order, |&a, &b| {
        profiles[b]
            .largest_share()
            .total_cmp(&profiles[a].largest_share())
    });

    let mut folds = vec![Profile::default(); k];
    let mut homes = vec![0; profiles.len()];
    for (place, group) in order.into_iter().enumerate() {
        let own = &profiles[group];
        let by_load = |a: &usize, b: &usize| {
            let (a, b) = (&folds[*a], &folds[*b]);
            own.overlap(a)
                .total_cmp(&own.overlap(b))
                .then(a.rows.cmp(&b.rows))
        };
        let fold = if place < k {
            place
        } else {
            (0..k).min_by(by_load).unwrap_or(0)
        };
        folds[fold].add(own);
        homes[group] = fold;
    }
    Ok(groups.iter().map(|&group| homes[group]).collect())
}

/// What a group or a fold holds.
#[derive(Clone, Default)]
struct Profile {
    rows: usize,
    /// Its share of each class that it has.
    shares: BTreeMap<usize, f64>,
}

impl Profile {
    fn of_groups(data: &Observations<'_>, groups: &[usize]) -> Vec<Self> {
        let mut totals = vec![0.0; data.classes()];
        let mut profiles = vec![Self::default(); groups.iter().max().map_or(0, |last| last + 1)];
        for (row, &group) in groups.iter().enumerate() {
            let class = data.targets.class(row);
            totals[class] += 1.0;
            profiles[group].rows += 1;
            *profiles[group].shares.entry(class).or_default() += 1.0;
        }
        for (&class, share) in profiles.iter_mut().flat_map(|own| &mut own.shares) {
            *share /= totals[class];
        }
        profiles
    }

    fn largest_share(&self) -> f64 {
        self.shares.values().copied().fold(0.0, f64::max)
    }

    /// How much of its classes another has already.
    fn overlap(&self, other: &Self) -> f64 {
        let term = |(class, share): (&usize, &f64)| share * other.shares.get(class).unwrap_or(&0.0);
        self.shares.iter().map(term).sum()
    }

    fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        for (&class, share) in &other.shares {
            *self.shares.entry(class).or_default() += share;
        }
    }
}
