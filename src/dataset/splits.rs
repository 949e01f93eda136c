//! Dividing rows into parts with like shares of each class, keeping groups whole.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Dataset;
use crate::random::Key;

/// Deals `rows` into parts of the given relative sizes. Each part keeps the rows' order.
pub(crate) fn deal(dataset: &Dataset, rows: &[u32], shares: &[f64], key: Key) -> Vec<Vec<u32>> {
    let group_of = |row: u32| dataset.groups.as_ref().map_or(row, |groups| groups[row as usize]);
    // Labels travel with their rows, since shuffled rows would each miss the cache to fetch theirs.
    let mut sorted: Vec<(u32, u32)> = rows.iter().map(|&row| (row, dataset.labels[row as usize])).collect();
    sorted.sort_by_key(|&(row, _)| group_of(row));
    let mut groups: Vec<&[(u32, u32)]> = sorted.chunk_by(|a, b| group_of(a.0) == group_of(b.0)).collect();
    groups.shuffle(&mut key.stream());
    // Large groups go first, while there is still room to balance them.
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));

    let totals = dataset.class_counts(rows);
    let mut held = vec![vec![0.0; totals.len()]; shares.len()];
    let mut parts = vec![Vec::new(); shares.len()];
    for group in groups {
        let classes = || group.iter().map(|&(_, label)| label as usize);
        // How full the part already is of this group's classes, and then of rows in general.
        let fullness = |part: usize| {
            let of_classes: f64 = classes().map(|class| (held[part][class] + 0.5) / totals[class] as f64).sum();
            (of_classes / shares[part], parts[part].len() as f64 / shares[part])
        };
        let emptiest = (0..shares.len()).map(|part| (fullness(part), part));
        let part = emptiest.reduce(|best, next| if next.0 < best.0 { next } else { best }).map_or(0, |best| best.1);
        classes().for_each(|class| held[part][class] += 1.0);
        parts[part].extend(group.iter().map(|&(row, _)| row));
    }
    parts.par_iter_mut().for_each(|part: &mut Vec<u32>| part.sort_unstable());
    parts
}

/// The rows of every part but one, in order.
pub(crate) fn all_but(parts: &[Vec<u32>], left_out: usize) -> Vec<u32> {
    let mut rows = [&parts[..left_out], &parts[left_out + 1..]].concat().concat();
    rows.sort();
    rows
}

/// The rows to keep, and about `fraction` of them set aside.
pub(crate) fn set_aside(dataset: &Dataset, rows: &[u32], fraction: f64, key: Key) -> (Vec<u32>, Vec<u32>) {
    let mut parts = deal(dataset, rows, &[1.0 - fraction, fraction], key).into_iter();
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// The most folds for which every fold gets a row of the largest class, or a group.
pub(crate) fn most_folds(dataset: &Dataset) -> usize {
    match &dataset.groups {
        Some(groups) => groups.iter().collect::<std::collections::HashSet<_>>().len(),
        None => dataset.account.classes.iter().map(|(_, rows)| *rows).fold(2, usize::max),
    }
}
