//! Subjects that a column identifies.

use super::columns::{MOST_COLUMNS, Ranked, rank_all, sample};
use super::sets::{Partition, equal_sets, pairs, repeats};
use super::{Clues, Identifier, Target};
use crate::summaries::mean;

/// Words that name a subject by themselves.
const SUBJECTS: &str = "subject subj patient participant respondent volunteer individual person donor customer \
    client user student employee speaker player animal mouse rat name mrn pid usubjid";
/// Words that name one only beside a label: `family` alone may be a size, and `device` a type.
const LABELLED_SUBJECTS: &str = "record case family household member account device session specimen pt";
const LABELS: &str = "id identifier uuid guid no nr num number code key name";
/// What new rows will share with these ones.
const CATEGORIES: &str = "ward postcode postal zip zipcode region area district city town county state country site \
    centre center hospital clinic school store shop branch department dept product item brand type category class";

/// A column of up to this many values may be a category, whatever its name: a school's subjects, say.
const FEW_VALUES: usize = 10;
/// Enough pairs to measure a likeness within 0.02.
const MOST_PAIRS: usize = 2048;
/// A weaker likeness gives a model next to nothing to remember.
const LEAST_LIKENESS: f64 = 0.05;
/// The standard errors by which a likeness must exceed none.
const STANDARD_ERRORS: f64 = 3.0;

/// Whether a column's name says that it identifies subjects, as `subject#`, `PatientID` and `record_id` do.
pub(in crate::dataset) fn names_subjects(name: &str) -> bool {
    let letters: String = name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
    let is_labelled = |subject: &str| letters.strip_prefix(subject).is_some_and(|rest| lists(LABELS, rest));
    let follows_label = letters.strip_prefix("id").is_some_and(|rest| rest.is_empty() || lists(SUBJECTS, rest));
    follows_label
        || lists(SUBJECTS, &letters)
        || SUBJECTS.split(' ').chain(LABELLED_SUBJECTS.split(' ')).any(is_labelled)
}

fn names_category(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| lists(CATEGORIES, word.strip_suffix("id").unwrap_or(word)))
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

struct Candidate<'a> {
    identifier: &'a Identifier,
    sets: Vec<Vec<u32>>,
    is_named: bool,
}

/// Joins the rows of each subject, and returns the main identifier: a named one, and then the coarsest.
pub(super) fn join<'a>(clues: &Clues<'a>, target: &Target, partition: &mut Partition) -> Option<&'a Identifier> {
    let identifiers: &'a [Identifier] = clues.identifiers;
    let mut candidates: Vec<_> = identifiers.iter().filter_map(|column| candidate(clues, target, column)).collect();
    candidates.sort_by_key(|candidate| std::cmp::Reverse((candidate.is_named, repeats(&candidate.sets))));
    candidates.retain(|candidate| partition.join_unless_crossed(&candidate.sets));
    candidates.first().map(|candidate| candidate.identifier)
}

fn candidate<'a>(clues: &Clues, target: &Target, identifier: &'a Identifier) -> Option<Candidate<'a>> {
    let is_named = names_subjects(&identifier.name);
    if !is_named && names_category(&identifier.name) {
        return None;
    }
    let present = || (0..identifier.codes.len() as u32).filter(|&row| identifier.codes[row as usize] != u32::MAX);
    let sets = equal_sets(present(), |row| u64::from(identifier.codes[row as usize]));
    let values = present().count() - repeats(&sets);
    // Two values are a yes and a no.
    if sets.is_empty() || values <= 2 {
        return None;
    }
    let pairs = sample(&pairs(&sets).collect::<Vec<_>>(), MOST_PAIRS, clues.key);
    let bar = LEAST_LIKENESS.max(STANDARD_ERRORS / (pairs.len() as f64).sqrt());
    let holds = if is_named {
        values > FEW_VALUES || share_of_alike_columns(clues, &pairs, bar) >= 1.0 / 3.0
    } else {
        // A model profits from memory only if the features give the group away, and the group the target.
        target.likeness(pairs.iter().copied()) > bar && share_of_alike_columns(clues, &pairs, bar) > 0.0
    };
    holds.then_some(Candidate { identifier, sets, is_named })
}

fn share_of_alike_columns(clues: &Clues, pairs: &[[u32; 2]], bar: f64) -> f64 {
    let rows = pairs.as_flattened();
    let is_alike = |column: &Ranked| {
        let gap = |a: u32, b: u32| (column.rank(a) - column.rank(b)).abs();
        let stranger = |place: usize| rows[clues.key.child(place).bits() as usize % rows.len()];
        let by_chance = mean(rows.iter().enumerate().map(|(place, &row)| gap(row, stranger(place)))).unwrap_or(0.0);
        mean(pairs.iter().map(|&[a, b]| gap(a, b))).unwrap_or(0.0) < (1.0 - bar) * by_chance
    };
    let columns = rank_all(&sample(&clues.columns(), MOST_COLUMNS, clues.key), rows, clues.key);
    mean(columns.iter().map(|column| f64::from(u8::from(is_alike(column))))).unwrap_or(0.0)
}
