//! Small phrases that messages share.

/// A user's text in backticks, cut short and without control characters, so that it is safe on a terminal.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text, 60))
}

/// At most `most` characters of a user's text, on one line.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    let mut short: String = text.chars().take(most).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(most).is_some() {
        short.push('…');
    }
    short
}

/// The first few names, quoted, and a count of the rest.
pub(crate) fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(10).map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// A count with its noun: "1 row", "2 rows".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The choice that a mistyped word is most like.
pub(crate) fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |choice: &str| strsim::jaro_winkler(&word.to_lowercase(), &choice.to_lowercase());
    choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// A number to so many significant digits, whatever its size.
pub(crate) fn significant(value: f64, digits: usize) -> String {
    let decimals = digits - 1;
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e6 => format!("{value:.*}", (decimals as f64 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.decimals$e}"),
    }
}
