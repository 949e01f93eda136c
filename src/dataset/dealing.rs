//! Dividing rows into parts with like shares of each stratum, keeping units whole.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Dataset;
use crate::random::Key;
use crate::task::count_codes;

/// A stratum travels with its row, since shuffled rows would each miss the cache to fetch theirs.
#[derive(Clone, Copy)]
struct Card {
    row: u32,
    stratum: u32,
}

/// Deals `rows` into parts of the given relative sizes. Each part keeps the rows' order.
pub(crate) fn deal(dataset: &Dataset, rows: &[u32], shares: &[f64], key: Key) -> Vec<Vec<u32>> {
    let units = &dataset.units;
    // Deciles come from these rows alone, so that no held-out target steers a split within the training rows.
    let strata = dataset.targets.pick(rows).strata();
    let mut cards: Vec<Card> = rows.iter().zip(&strata.labels).map(|(&row, &stratum)| Card { row, stratum }).collect();
    cards.sort_by_key(|card| units.of(card.row));
    let mut hands: Vec<&[Card]> = cards.chunk_by(|a, b| units.of(a.row) == units.of(b.row)).collect();
    hands.shuffle(&mut key.stream());
    // Large units go first, while there is still room to balance them.
    hands.sort_by_key(|hand| std::cmp::Reverse(hand.len()));

    let totals = count_codes(strata.labels, strata.count);
    let mut held = vec![vec![0.0; totals.len()]; shares.len()];
    let mut parts = vec![Vec::new(); shares.len()];
    for hand in hands {
        let strata = || hand.iter().map(|card| card.stratum as usize);
        // How full the part already is of this unit's strata, and then of rows in general.
        let fullness = |part: usize| {
            let of_strata: f64 = strata().map(|stratum| (held[part][stratum] + 0.5) / totals[stratum] as f64).sum();
            [of_strata / shares[part], parts[part].len() as f64 / shares[part]]
        };
        let ranked = (0..shares.len()).map(|part| (fullness(part), part));
        let emptiest = ranked.reduce(|best, next| if next.0 < best.0 { next } else { best });
        let part = emptiest.map_or(0, |(_, part)| part);
        strata().for_each(|stratum| held[part][stratum] += 1.0);
        parts[part].extend(hand.iter().map(|card| card.row));
    }
    parts.par_iter_mut().for_each(|part: &mut Vec<u32>| part.sort_unstable_by_key(|&row| row));
    parts
}

/// The rows of every part but one, in order.
pub(crate) fn all_but(parts: &[Vec<u32>], left_out: usize) -> Vec<u32> {
    let mut rows = [&parts[..left_out], &parts[left_out + 1..]].concat().concat();
    rows.sort_by_key(|&row| row);
    rows
}

pub(crate) struct SetAside {
    pub kept: Vec<u32>,
    pub aside: Vec<u32>,
}

/// Sets about `fraction` of `rows` aside. Either side may be empty.
pub(crate) fn set_aside(dataset: &Dataset, rows: &[u32], fraction: f64, key: Key) -> SetAside {
    let mut parts = deal(dataset, rows, &[1.0 - fraction, fraction], key).into_iter();
    SetAside { kept: parts.next().unwrap_or_default(), aside: parts.next().unwrap_or_default() }
}
