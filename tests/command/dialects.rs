//! Seeded property tests: any table in any dialect reads back the same, and no bytes cause a panic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use trainer::{Config, Model, starter_config};

use crate::sandbox::*;

const WORDS: [&str; 6] = ["red", "dark blue", "a, b", "say \"hi\"", "café", "x;y"];
const TICKS: [&str; 7] = ["1", "2", "3", "1,2", "1,3", "2,3", "1,2,3"];
const ZIPS: [&str; 3] = ["01798", "02353", "78415"];

#[derive(Clone, Copy)]
enum Kind {
    Numbers,
    /// With some below a limit.
    Assays,
    Words,
    Ticks,
    Zips,
}

#[derive(Clone, Debug, Default)]
struct Dialect {
    separator: &'static str,
    line_end: &'static str,
    missing: &'static str,
    decimal_comma: bool,
    quote_all: bool,
    title: bool,
    utf16: bool,
    trailing_minus: bool,
    units: bool,
    footer: bool,
}

fn dialects() -> impl Strategy<Value = Dialect> {
    use proptest::sample::select;
    let words = (
        select(vec![",", ";", "\t", "|", ", ", "  "]),
        select(vec!["\n", "\r\n"]),
        select(vec!["NA", "?", "nan", ".", ".a", "-9999"]),
    );
    (words, any::<[bool; 7]>()).prop_map(
        |((separator, line_end, missing), [decimal_comma, quote_all, title, utf16, trailing_minus, units, footer])| {
            Dialect {
                separator,
                line_end,
                missing,
                decimal_comma,
                quote_all,
                title,
                utf16,
                trailing_minus,
                units,
                footer,
            }
        },
    )
}

/// The same seed gives the same table in every dialect.
fn spell(seed: u64, dialect: &Dialect) -> Vec<u8> {
    let mut random = Random::new(seed);
    let others = [Kind::Numbers, Kind::Numbers, Kind::Assays, Kind::Words, Kind::Words, Kind::Ticks, Kind::Zips];
    let count = random.0.random_range(1..6);
    let kinds: Vec<Kind> =
        [Kind::Numbers].into_iter().chain((0..count).map(|_| others[random.0.random_range(0..others.len())])).collect();
    let with_last = |cells: Vec<String>, last: &str| [cells, vec![last.into()]].concat();
    let mut rows = vec![with_last((0..kinds.len()).map(|column| format!("c{column}")).collect(), "y")];
    rows.extend(dialect.units.then(|| with_last(vec!["mg/L".into(); kinds.len()], "flag")));
    let number = |value: f64| {
        let digits = format!("{:.2}", value.abs()).replace('.', if dialect.decimal_comma { "," } else { "." });
        match (value < 0.0, dialect.trailing_minus) {
            (false, _) => digits,
            (true, false) => format!("-{digits}"),
            (true, true) => format!("{digits}-"),
        }
    };
    for row in 0..random.0.random_range(30..80) {
        let cell = |&kind: &Kind| match kind {
            Kind::Words => WORDS[random.0.random_range(0..WORDS.len())].to_owned(),
            Kind::Ticks => TICKS[if row < TICKS.len() { row } else { random.0.random_range(0..TICKS.len()) }].into(),
            Kind::Zips => ZIPS[random.0.random_range(0..ZIPS.len())].into(),
            _ if random.0.random_bool(0.05) => dialect.missing.into(),
            Kind::Assays if random.0.random_bool(0.3) => format!("<{}", number(0.25)),
            _ => number(50.0 * random.normal()),
        };
        rows.push(with_last(kinds.iter().map(cell).collect(), ["yes", "no"][row % 2]));
    }
    if dialect.footer {
        rows.push(Vec::new());
        rows.push(with_last(vec![number(1.5); kinds.len()], "Mean"));
        rows.push(vec!["* provisional".into()]);
    }
    let quote =
        |cell: &String| match dialect.quote_all || cell.contains(['"', dialect.separator.chars().next().unwrap()]) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.clone(),
        };
    let lines = rows.iter().map(|row| row.iter().map(quote).collect::<Vec<_>>().join(dialect.separator));
    let text: String =
        dialect.title.then(|| "Survey".into()).into_iter().chain(lines).map(|line| line + dialect.line_end).collect();
    if dialect.utf16 {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else {
        text.into()
    }
}

fn config_for(sandbox: &Sandbox, target: &str) -> Config {
    let mut config = Config::for_target(target);
    config.data.path = Some(sandbox.path("t.csv"));
    config
}

/// The features and classes, and an analysis that every cell affects.
fn dataset(bytes: Vec<u8>) -> serde_json::Value {
    let sandbox = Sandbox::with(bytes);
    let backend = trainer::Backend::new(Default::default()).unwrap();
    let request = trainer::CcaRequest { permutations: Some(0), ..Default::default() };
    let analysis = trainer::CcaAnalysis::run(&config_for(&sandbox, "y"), &request, &backend).unwrap();
    let mut analysis = serde_json::json!(analysis);
    // The notes say what was skipped, and so differ.
    analysis.as_object_mut().unwrap().retain(|key, _| !key.ends_with("notes"));
    analysis
}

/// Wholly random bytes, or `start` with some bytes overwritten by ones that matter to a parser.
fn damaged(start: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![proptest::sample::select(b"\",;\t\n\r .-e[]=0".to_vec()), any::<u8>()];
    let edited =
        (prop::collection::vec((0..start.len(), byte), 0..12), 0..2 * start.len()).prop_map(|(edits, length)| {
            let mut bytes = start.to_vec();
            edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            bytes.truncate(length);
            bytes
        });
    prop_oneof![1 => prop::collection::vec(any::<u8>(), 0..200), 4 => edited]
}

fn is_one_message(outcome: trainer::Result<impl Sized>) -> bool {
    outcome.err().is_none_or(|error| (1..4000).contains(&error.to_string().len()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_table_reads_back_the_same_in_any_dialect(seed: u64, dialect in dialects()) {
        let clean = Dialect { separator: ",", line_end: "\n", ..Dialect::default() };
        prop_assert_eq!(dataset(spell(seed, &dialect)), dataset(spell(seed, &clean)));
    }

    #[test]
    fn any_bytes_as_a_table_give_a_plan_or_a_message(
        bytes in prop_oneof![
            3 => damaged(b"a,b,y\n1.5,x,p\n2.5,\"z\",q\n0.5,x,p\n3.5,z,q\n,z,p\n"),
            1 => damaged(include_bytes!("../fixtures/iris.xlsx")),
            1 => damaged(b"PAR1\x15\x04\x19\x1c\x48\x06schema\x15\x00\x00\x16\x00\x19\x0c\x00\x14\x00\x00\x00PAR1"),
        ]
    ) {
        prop_assert!(is_one_message(starter_config(&config_for(&Sandbox::with(bytes), "3"))));
    }

    #[test]
    fn any_bytes_as_a_config_give_a_plan_or_a_message(bytes in damaged(include_bytes!("../../configs/paper.toml"))) {
        prop_assert!(is_one_message(Config::load(Sandbox::with(bytes).path("t.csv")).and_then(|config| starter_config(&config))));
    }

    #[test]
    fn any_bytes_as_a_checkpoint_give_a_model_or_a_message(bytes in damaged(include_bytes!("../fixtures/format-1/run/model.safetensors"))) {
        prop_assert!(is_one_message(Model::load(Sandbox::with(bytes).path("t.csv"))));
    }
}
