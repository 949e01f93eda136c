//! Cutting a table's rows by one column: into subgroups to score, or into independent units.

use std::cmp::Reverse;

use crate::dataset::{Levels, Unit, Units};
use crate::table::Notation;

const MOST_SUBGROUPS: usize = 30;
/// A column of more numbers than this is cut at its quartiles.
const MOST_NUMBERS: usize = 12;
const QUARTERS: usize = 4;

pub(super) struct Part {
    pub name: String,
    pub rows: Vec<u32>,
}

/// Every row is in one part. Some may be empty.
pub(super) fn parts(levels: &Levels, notation: &Notation) -> Vec<Part> {
    let is_named = |&level: &usize| !levels.names[level].is_empty();
    let named: Vec<usize> =
        (0..levels.names.len()).filter(|&level| levels.counts[level] > 0).filter(is_named).collect();
    let number = |&level: &usize| {
        let name = &levels.names[level];
        Some((name.parse().ok().or_else(|| notation.number(name.as_bytes()))?, level))
    };
    let sets = match named.iter().map(number).collect::<Option<Vec<(f64, usize)>>>() {
        Some(mut numbers) if numbers.len() > MOST_NUMBERS => {
            numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
            quarters(levels, numbers.into_iter().map(|(_, level)| level).collect())
        }
        _ => commonest(levels, named),
    };
    let mut part_of = vec![sets.len(); levels.names.len()];
    for (part, set) in sets.iter().enumerate() {
        set.levels.iter().for_each(|&level| part_of[level] = part);
    }
    let names = sets.into_iter().map(|set| set.name).chain(["(missing)".into()]);
    let mut parts: Vec<Part> = names.map(|name| Part { name, rows: Vec::new() }).collect();
    levels.codes.iter().zip(0..).for_each(|(&level, row)| parts[part_of[level as usize]].rows.push(row));
    parts
}

struct LevelSet {
    name: String,
    levels: Vec<usize>,
}

/// `rising` are the levels by their value. Each goes to the quarter that holds its middle row.
fn quarters(levels: &Levels, rising: Vec<usize>) -> Vec<LevelSet> {
    let rows: usize = rising.iter().map(|&level| levels.counts[level]).sum();
    let mut quarters = vec![Vec::new(); QUARTERS];
    let mut below = 0;
    for level in rising {
        quarters[QUARTERS * (below + levels.counts[level] / 2) / rows].push(level);
        below += levels.counts[level];
    }
    let named = |members: Vec<usize>| {
        let name = match members[..] {
            [] => return None,
            [only] => levels.names[only].clone(),
            [least, .., most] => format!("{} to {}", levels.names[least], levels.names[most]),
        };
        Some(LevelSet { name, levels: members })
    };
    quarters.into_iter().filter_map(named).collect()
}

fn commonest(levels: &Levels, mut named: Vec<usize>) -> Vec<LevelSet> {
    named.sort_by_key(|&level| Reverse(levels.counts[level]));
    let rare = named.split_off(named.len().min(MOST_SUBGROUPS));
    named.sort_unstable();
    let alone = named.into_iter().map(|level| LevelSet { name: levels.names[level].clone(), levels: vec![level] });
    alone.chain([LevelSet { name: "(other)".into(), levels: rare }]).collect()
}

/// A row with an empty cell stands alone. `None` if the column does not tell two groups apart.
pub(super) fn units(levels: &Levels, column: &str) -> Option<Units> {
    let rows = levels.codes.len();
    let code = |(&level, alone): (&u32, u32)| if levels.names[level as usize].is_empty() { alone } else { level };
    let codes: Vec<u32> = levels.codes.iter().zip(levels.names.len() as u32..).map(code).collect();
    let units = Units::new(Unit::Group { column: column.into() }, &codes);
    let groups = levels.present().filter(|&(_, rows)| rows > 0).count();
    (groups > 1).then(|| if units.count == rows { Units::rows(rows) } else { units })
}
