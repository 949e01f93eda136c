//! What a column's name says about it.

pub(super) fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

pub(super) fn is_named_as_identifier(name: &str) -> bool {
    let camel_case =
        name.strip_suffix("Id").or(name.strip_suffix("ID")).is_some_and(|stem| stem.ends_with(char::is_lowercase));
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    camel_case
        || words.iter().any(|word| ["id", "uuid", "guid", "identifier", "mrn"].contains(word))
        || matches!(words[..], ["index" | "row" | "rownames" | "rowid" | "subject" | "patient"] | ["unnamed", _])
}

pub(super) fn is_named_as_code(name: &str) -> bool {
    let says_code = |word: &String| ["zip", "postal", "plz", "fips"].contains(&word.as_str()) || word.ends_with("code");
    is_named_as_identifier(name) || words(name).iter().any(says_code)
}

pub(super) fn is_named_as_time(name: &str) -> bool {
    let says_time = |word: &String| {
        ["ts", "at", "created"].contains(&word.as_str()) || word.contains("time") || word.contains("date")
    };
    words(name).iter().any(says_time)
}

/// What the groups of a column are called: `patient` for `PatientID`.
pub(super) fn noun_in(name: &str) -> &'static str {
    const NOUNS: [&str; 12] = [
        "patient",
        "subject",
        "participant",
        "respondent",
        "customer",
        "student",
        "household",
        "animal",
        "speaker",
        "user",
        "device",
        "site",
    ];
    let name = name.to_lowercase();
    NOUNS.into_iter().find(|noun| name.starts_with(noun)).unwrap_or("group")
}
