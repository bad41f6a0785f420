//! Dealing rows out to folds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::inputs::Observations;
use crate::kernel::Random;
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
    line.sort_by_key(|&row| times[row]);
    let moments: Vec<&[usize]> = line.chunk_by(|&a, &b| times[a] == times[b]).collect();
    ensure!(
        (2..=moments.len()).contains(&blocks),
        InvalidSetting,
        "{} folds cannot be made of {} distinct times: give from 1 to one fewer than those",
        blocks - 1,
        moments.len()
    );
    let (mut homes, mut block, mut dealt) = (vec![0; times.len()], 0, 0);
    for (moment, rows) in moments.iter().enumerate() {
        let is_full = dealt as f64 >= (block + 1) as f64 * times.len() as f64 / blocks as f64;
        let is_needed_later = moments.len() - moment < blocks - block;
        block += usize::from(moment > 0 && (is_full || is_needed_later));
        rows.iter().for_each(|&row| homes[row] = block);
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
    let class = |row: usize| data.targets.class(row);
    let (mut totals, mut members) = (
        vec![0.0; data.classes()],
        vec![BTreeMap::new(); groups.iter().max().map_or(0, |last| last + 1)],
    );
    for (row, &group) in groups.iter().enumerate() {
        totals[class(row)] += 1.0;
        *members[group].entry(class(row)).or_insert(0.0) += 1.0;
    }
    let shares = |group: usize| {
        members[group]
            .iter()
            .map(|(&class, rows)| (class, rows / totals[class]))
    };
    let mut order: Vec<usize> = (0..members.len())
        .filter(|&group| !members[group].is_empty())
        .collect();
    check_count(k, order.len(), "groups")?;
    random.shuffle(&mut order);
    // Positive floats sort as their bits do.
    order.sort_by_cached_key(|&group| {
        Reverse(
            shares(group)
                .map(|(_, share): (_, f64)| share.to_bits())
                .max(),
        )
    });

    let (mut held, mut sizes, mut homes) = (
        vec![BTreeMap::new(); k],
        vec![0.0; k],
        vec![0; members.len()],
    );
    for (place, group) in order.into_iter().enumerate() {
        let load = |fold: usize| {
            let overlap: f64 = shares(group)
                .map(|(class, share)| share * held[fold].get(&class).unwrap_or(&0.0))
                .sum();
            (overlap.to_bits(), f64::to_bits(sizes[fold]))
        };
        let fold = if place < k {
            place
        } else {
            (0..k).min_by_key(|&fold| load(fold)).unwrap_or(0)
        };
        shares(group).for_each(|(class, share)| *held[fold].entry(class).or_insert(0.0) += share);
        sizes[fold] += members[group].values().sum::<f64>();
        homes[group] = fold;
    }
    Ok(groups.iter().map(|&group| homes[group]).collect())
}
