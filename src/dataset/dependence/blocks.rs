//! Cutting rows whose neighbours are alike into blocks.

use rayon::prelude::*;

use super::columns::{RANKED_VALUES, Ranked, rank_all, spread};
use super::neighbours::{Likeness, likeness};
use super::{Clues, DateColumn};
use crate::random::Key;
use crate::summaries::mean;

/// Each order costs a sort.
const MOST_DATES: usize = 3;
/// A block is at least this many times longer than the likeness lasts, where the table allows.
const SPANS_IN_A_BLOCK: f64 = 5.0;
/// Each cut leaks a little, and a long table can prove a small gain. So blocks grow in number only as this multiple
/// of the root of the spans, which keeps the leak in step with the standard error.
const BLOCKS_PER_ROOT: f64 = 3.0;
/// Enough for a verdict.
const FEWEST_BLOCKS: f64 = 10.0;
/// A target this alike in neighbours has no noise of its own: each span of it is a single observation.
const NOISELESS: f64 = 0.9;
/// A cut may move this share of a block, and this many spans, to find where one subject ends.
const SLACK_IN_BLOCKS: f64 = 0.4;
const SLACK_IN_SPANS: f64 = 4.0;

pub(super) struct Blocks {
    pub sets: Vec<Vec<u32>>,
    /// The share of the sequence over which its likeness lasts.
    pub span: f64,
    /// The column of dates that orders them, if the file does not.
    pub order: Option<String>,
}

/// An order of the rows in which neighbours are alike.
struct Sequence<'a> {
    rows: Vec<u32>,
    date: Option<&'a DateColumn>,
    likeness: Likeness<'a>,
}

/// Blocks in the order that makes neighbours most alike. A date wins a tie with the file, since it says more.
pub(super) fn find<'a>(clues: &Clues<'a>, rows: &[u32]) -> Option<Blocks> {
    let dates: &'a [DateColumn] = clues.dates;
    let dates = dates.iter().filter(|date| !is_of_birth(&date.name)).take(MOST_DATES);
    let sequences = std::iter::once(None).chain(dates.map(Some)).filter_map(|date: Option<&'a DateColumn>| {
        let rows = date.map_or_else(|| rows.to_vec(), |date| in_order_of(date, rows));
        likeness(clues, &rows).map(|likeness| Sequence { rows, date, likeness })
    });
    let best = sequences.max_by(|a, b| a.likeness.strength.total_cmp(&b.likeness.strength))?;
    let span = best.likeness.span() / rows.len() as f64;
    Some(Blocks { sets: cut(&best, clues.key), span, order: best.date.map(|date| date.name.clone()) })
}

/// Such a date measures age, and is not when the row was observed.
fn is_of_birth(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("birth") || name.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "dob")
}

fn in_order_of(date: &DateColumn, rows: &[u32]) -> Vec<u32> {
    let mut timed: Vec<(f64, u32)> = rows.iter().map(|&row| (date.times[row as usize], row)).collect();
    timed.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    timed.into_iter().map(|(_, row)| row).collect()
}

fn count_blocks(likeness: &Likeness, rows: usize) -> usize {
    let spans = rows as f64 / likeness.span();
    let wanted = (spans / SPANS_IN_A_BLOCK).min(BLOCKS_PER_ROOT * spans.sqrt());
    let observations = rows as f64 / likeness.feature_span.min(likeness.target_span) as f64;
    let fewest = if likeness.target_correlation > NOISELESS { FEWEST_BLOCKS.min(observations) } else { FEWEST_BLOCKS };
    (wanted.max(fewest) as usize).max(2)
}

/// Cuts at the largest step near each even division, so that replicates of one subject stay in one block.
fn cut(sequence: &Sequence, key: Key) -> Vec<Vec<u32>> {
    let rows = sequence.rows.as_slice();
    let count = count_blocks(&sequence.likeness, rows.len());
    let length = rows.len() as f64 / count as f64;
    let slack = (SLACK_IN_BLOCKS * length).min(SLACK_IN_SPANS * sequence.likeness.span()) as usize;

    let columns = rank_all(&sequence.likeness.columns, rows, key);
    let step = |column: &Ranked, place: usize| (column.rank(rows[place]) - column.rank(rows[place - 1])).abs();
    // A column that seldom changes says most when it does.
    let usual_step = |column: &Ranked| {
        mean(spread(rows.len() - 1, RANKED_VALUES, key).map(|at| step(column, at + 1))).unwrap_or(0.0)
    };
    let weights: Vec<f64> = columns.iter().map(|column| 1.0 / usual_step(column).max(1e-4)).collect();
    let surprise =
        |place: usize| columns.iter().zip(&weights).map(|(column, weight)| weight * step(column, place)).sum::<f64>();
    let start_of = |block: usize| {
        let even = block * rows.len() / count;
        if block == 0 || block == count {
            return even;
        }
        let places = (even - slack..=even + slack).map(|place| (surprise(place), place));
        places.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(even, |(_, place)| place)
    };
    let starts: Vec<usize> = (0..count + 1).into_par_iter().map(start_of).collect();
    starts.array_windows().map(|&[start, end]| rows[start..end].to_vec()).collect()
}
