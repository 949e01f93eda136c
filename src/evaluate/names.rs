//! Candidates' names as people say them.

use crate::wording::shortened;

const SMALL_NUMBERS: [&str; 9] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/// Ends the name of a network that has ramps where the others have none, and the reverse.
pub(crate) const TWIN_SUFFIX: &str = "-twin";

/// For the middle of a sentence: "logistic regression", "one layer of 16", "layers of 64, 32 and 8".
pub(crate) fn name_in_words(name: &str) -> String {
    match name {
        "cca" => "CCA".into(),
        "cca-pooled" => "linear CCA".into(),
        "logistic" | "ridge" | "lasso" => format!("{name} regression"),
        "additive" => "the additive model".into(),
        "ensemble" => "the ensemble".into(),
        _ => shortened(&layers_in_words(name).unwrap_or_else(|| name.into()), 80),
    }
}

fn layers_in_words(name: &str) -> Option<String> {
    let (shape, twin) = name.strip_suffix(TWIN_SUFFIX).map_or((name, ""), |shape| (shape, " (twin)"));
    let widths: Vec<&str> = shape.split('-').collect();
    let (last, earlier) = widths.split_last().filter(|_| widths.iter().all(|width| width.parse::<u32>().is_ok()))?;
    if earlier.iter().any(|width| width != last) {
        return Some(format!("layers of {} and {last}{twin}", earlier.join(", ")));
    }
    let depth = SMALL_NUMBERS.get(earlier.len()).map_or_else(|| widths.len().to_string(), |&word| word.into());
    Some(format!("{depth} {} of {last}{twin}", if earlier.is_empty() { "layer" } else { "layers" }))
}
