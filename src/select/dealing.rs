//! Dealing rows out to folds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::{Random, Result, ensure, fail};
use crate::data::{Observations, Targets};

pub(super) fn check_count(k: usize, units: usize, unit: &str) -> Result<()> {
    ensure!(
        (2..=units).contains(&k),
        InvalidSetting,
        "{k} folds cannot be made of {units} {unit}: give from 2 to that many"
    );
    Ok(())
}

/// A class is missing from a training part if one fold tests all its rows.
pub(super) fn check_classes(data: &Observations<'_>, homes: &[usize], count: usize) -> Result<()> {
    let mut ranges = vec![(usize::MAX, 0); data.classes()];
    for (row, &home) in homes.iter().enumerate() {
        let classes = match &data.targets {
            Targets::Classes(classes) => [usize::from(classes[row]); 2],
            Targets::Soft(targets) => [targets[row].floor() as usize, targets[row].ceil() as usize],
        };
        classes.iter().for_each(|&class| ranges[class] = (home.min(ranges[class].0), home.max(ranges[class].1)));
    }
    ranges.iter().position(|&(first, last)| first == last && first < count).map_or(Ok(()), |class| {
        Err(fail!(
            Classes,
            "fold {}: class {} has no rows to train on. Merge or drop that class, or get more rows or groups of it",
            ranges[class].0,
            data.names.classes[class]
        ))
    })
}

/// Each row's fold, which `home` gives for its place in a line of the rows, shuffled and then sorted by class.
pub(super) fn deal_classes(data: &Observations<'_>, random: &mut Random, home: impl Fn(usize) -> usize) -> Vec<usize> {
    let (mut line, mut homes): (Vec<usize>, _) = ((0..data.rows()).collect(), vec![0; data.rows()]);
    random.shuffle(&mut line);
    line.sort_by_cached_key(|&row| data.targets.get(row).round() as usize);
    line.iter().enumerate().for_each(|(place, &row)| homes[row] = home(place));
    homes
}

/// Each row's fold. The group with the largest share of a class goes first, and each to the fold that has the least of
/// the classes which it brings, or among those, the fewest rows.
pub(super) fn deal_groups(
    k: usize,
    data: &Observations<'_>,
    groups: &[usize],
    random: &mut Random,
) -> Result<Vec<usize>> {
    let class = |row: usize| data.targets.get(row).round() as usize;
    let (mut totals, mut members) =
        (vec![0.0; data.classes()], vec![BTreeMap::new(); groups.iter().max().map_or(0, |last| last + 1)]);
    for (row, &group) in groups.iter().enumerate() {
        totals[class(row)] += 1.0;
        *members[group].entry(class(row)).or_insert(0.0) += 1.0;
    }
    let shares = |group: usize| members[group].iter().map(|(&class, rows)| (class, rows / totals[class]));
    let mut order: Vec<usize> = (0..members.len()).filter(|&group| !members[group].is_empty()).collect();
    check_count(k, order.len(), "groups")?;
    random.shuffle(&mut order);
    // Positive floats sort as their bits do.
    order.sort_by_cached_key(|&group| Reverse(shares(group).map(|(_, share): (_, f64)| share.to_bits()).max()));

    let (mut held, mut sizes, mut homes) = (vec![BTreeMap::new(); k], vec![0.0; k], vec![0; members.len()]);
    for (place, group) in order.into_iter().enumerate() {
        let load = |fold: usize| {
            let overlap: f64 = shares(group).map(|(class, share)| share * held[fold].get(&class).unwrap_or(&0.0)).sum();
            (overlap.to_bits(), f64::to_bits(sizes[fold]))
        };
        let fold = if place < k { place } else { (0..k).min_by_key(|&fold| load(fold)).unwrap_or(0) };
        shares(group).for_each(|(class, share)| *held[fold].entry(class).or_insert(0.0) += share);
        sizes[fold] += members[group].values().sum::<f64>();
        homes[group] = fold;
    }
    Ok(groups.iter().map(|&group| homes[group]).collect())
}
