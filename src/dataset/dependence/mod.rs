//! Finding a table's independent unit. Each sign names sets of rows that must stay together.

mod blocks;
mod clusters;
mod columns;
mod constants;
mod copies;
mod lookalikes;
mod neighbours;
mod overlap;
mod points;
mod sets;
mod subjects;
#[cfg(test)]
mod tests;

use self::blocks::Blocks;
use self::columns::Column;
use self::lookalikes::Lookalikes;
use self::sets::{Partition, pairs};
pub(super) use self::subjects::names_subjects;
use super::{Inputs, Unit, Units};
use crate::random::Key;
use crate::summaries::mean;
use crate::task::count_codes;

/// A column with repeats that may identify subjects.
pub(super) struct Identifier {
    pub name: String,
    /// For each row; `u32::MAX` is missing.
    pub codes: Vec<u32>,
    /// Whether it is an input as well.
    pub is_feature: bool,
}

pub(super) struct DateColumn {
    pub name: String,
    /// For each row; NaN is missing.
    pub times: Vec<f64>,
}

/// All that the signs are read from.
pub(super) struct Clues<'a> {
    pub inputs: &'a Inputs,
    /// One for each of the inputs' columns.
    pub feature_names: &'a [&'a str],
    /// Each row's class, or its decile of a numeric target.
    pub strata: &'a [u32],
    /// A numeric target.
    pub numbers: Option<&'a [f64]>,
    pub identifiers: &'a [Identifier],
    pub dates: &'a [DateColumn],
    pub key: Key,
}

impl<'a> Clues<'a> {
    fn stratum_count(&self) -> usize {
        self.strata.iter().max().map_or(0, |&last| last as usize + 1)
    }

    /// The features, less the identifiers, which would only vouch for themselves.
    fn columns(&self) -> Vec<Column<'a>> {
        let inputs: &'a Inputs = self.inputs;
        let identifies = |name: &str| self.identifiers.iter().any(|other| other.is_feature && other.name == name);
        let named = inputs.columns.iter().zip(self.feature_names);
        named.filter(|(_, name)| !identifies(name)).map(|(column, _)| Column::of(column)).collect()
    }
}

/// Each sign looks at one row from each unit found so far. So units nest, and no sign fires on another's account.
pub(super) fn find(clues: &Clues) -> Units {
    let rows = clues.strata.len();
    let target = Target::new(clues);
    let mut partition = Partition::new(rows);
    let subject = subjects::join(clues, &target, &mut partition);
    let mut unit = subject.map(|identifier| Unit::Group { column: identifier.name.clone() });

    if copies::find(clues, &target).is_some_and(|sets| partition.join_unless_crossed(&sets)) {
        unit.get_or_insert(Unit::Copies);
    }

    let firsts = partition.firsts();
    // An identifier leaves the inputs only if it names the unit, so blocks must not take that name from it.
    let keeps_name = subject.is_some_and(|identifier| identifier.is_feature);
    let mut blocks = if keeps_name { None } else { blocks::find(clues, &firsts) };
    let lookalikes = constants::find(clues, &target, &firsts).or_else(|| lookalikes::find(clues, &target, &firsts));
    if let Some(lookalikes) = lookalikes
        && blocks.as_ref().is_none_or(|blocks| bind_closer(&lookalikes, blocks, &target))
    {
        partition.join_all(&lookalikes.sets);
        unit = unit.filter(|unit| *unit != Unit::Copies).or(Some(Unit::Lookalikes));
        blocks = blocks.and_then(|_| blocks::find(clues, &partition.firsts()));
    }
    if let Some(blocks) = blocks {
        partition.join_all(&blocks.sets);
        let span = (blocks.span * rows as f64).round() as usize;
        unit = Some(Unit::Block { rows: rows / partition.count(), span, order: blocks.order });
    }
    unit.map_or_else(|| Units::rows(rows), |unit| Units::new(unit, &partition.codes()))
}

/// A series has lookalikes too, wherever it returns to a state. Joining those would scatter neighbours.
fn bind_closer(lookalikes: &Lookalikes, blocks: &Blocks, target: &Target) -> bool {
    let neighbours = blocks.sets.iter().flat_map(|set| set.array_windows()).copied();
    lookalikes.are_clear && target.likeness(pairs(&lookalikes.sets)) > target.likeness(neighbours)
}

/// Over how many neighbouring rows likeness lasts when rows are taken in `order`; 0 if there is none.
pub(super) fn likeness_span(clues: &Clues, order: &[u32]) -> usize {
    neighbours::likeness(clues, order).map_or(0, |likeness| likeness.span().ceil() as usize)
}

/// Measures how far pairs of rows share their target.
struct Target<'a> {
    strata: &'a [u32],
    is_numeric: bool,
    /// The rows of each stratum.
    counts: Vec<usize>,
    /// The mean gap between two rows taken at random.
    chance_gap: f64,
}

impl<'a> Target<'a> {
    fn new(clues: &Clues<'a>) -> Self {
        let counts = count_codes(clues.strata.iter().copied(), clues.stratum_count());
        let shares = || counts.iter().map(|&count| count as f64 / clues.strata.len() as f64).enumerate();
        let chance_gap: f64 = match clues.numbers {
            Some(_) => shares().flat_map(|(a, p)| shares().map(move |(b, q)| p * q * a.abs_diff(b) as f64)).sum(),
            None => shares().map(|(_, share)| share * (1.0 - share)).sum(),
        };
        Self { strata: clues.strata, is_numeric: clues.numbers.is_some(), counts, chance_gap }
    }

    /// 1 where the rows of each pair agree, and 0 where they agree no more than by chance.
    fn likeness(&self, pairs: impl Iterator<Item = [u32; 2]>) -> f64 {
        let gap = |[a, b]: [u32; 2]| {
            let steps = self.strata[a as usize].abs_diff(self.strata[b as usize]);
            f64::from(if self.is_numeric { steps } else { steps.min(1) })
        };
        1.0 - mean(pairs.map(gap)).unwrap_or(0.0) / self.chance_gap.max(f64::MIN_POSITIVE)
    }
}
