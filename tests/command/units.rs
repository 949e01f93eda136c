//! Related rows stay on one side of every split, so that remembering them earns nothing.

use serde_json::{Value, json};

use crate::sandbox::*;

/// One network that is large enough to remember rows, trained in full on `t.csv` to predict `y`.
pub const TRAINED: &str =
    "--data t.csv --target y --out run --set model.hidden=[[32]] --set evaluation.repeats=2 --set output.report=false";

/// A generated row has this many features, and then the noise of its outcome.
const FEATURES: usize = 6;
const NOISE: usize = FEATURES;

/// Independent standard normal values, to three decimals.
pub fn normals(seed: u64, rows: usize, columns: usize) -> Vec<Vec<f64>> {
    let mut random = Random::new(seed);
    (0..rows).map(|_| (0..columns).map(|_| (1000.0 * random.normal()).round() / 1000.0).collect()).collect()
}

pub fn cells(values: &[f64]) -> String {
    values.iter().map(|value| format!("{value:.3}")).collect::<Vec<_>>().join(",")
}

/// `x0,x1,…,y`
pub fn header(features: usize) -> String {
    (0..features).map(|column| format!("x{column},")).collect::<String>() + "y"
}

pub fn yes_if(is_so: bool) -> &'static str {
    if is_so { "yes" } else { "no" }
}

/// The same table with its rows in another order.
pub fn shuffled(csv: &str) -> String {
    let mut random = Random::new(99);
    let mut lines: Vec<(f64, &str)> = csv.lines().skip(1).map(|line| (random.normal(), line)).collect();
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    table(csv.lines().next().unwrap(), lines.len(), |row| lines[row].1.into())
}

/// The same table with more columns at the front.
pub fn with_columns(csv: &str, names: &str, cells: impl Fn(usize) -> String) -> String {
    let lines: Vec<&str> = csv.lines().collect();
    table(&format!("{names},{}", lines[0]), lines.len() - 1, |row| format!("{},{}", cells(row), lines[row + 1]))
}

/// Text without the line breaks that fit it to a terminal.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub fn network_wins(results: &Value) -> bool {
    results["verdict"]["answer"] == "network-is-better"
}

/// The line and the fold of each row that the run held out, in the order of the lines.
pub fn held_out(sandbox: &Sandbox) -> Vec<(usize, usize)> {
    let csv = sandbox.text("run/held_out.csv");
    assert!(csv.starts_with("candidate,repeat,seed,fold,line,"));
    let number = |line: &str, column: usize| line.split(',').nth(column).unwrap().parse::<usize>().unwrap();
    let mut pairs: Vec<(usize, usize)> = csv.lines().skip(1).map(|line| (number(line, 4), number(line, 3))).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// The rows of one subject follow each other, are alike, and share their noise.
fn visits(seed: u64, subjects: usize, each: usize) -> Vec<Vec<f64>> {
    let own = normals(seed, subjects, FEATURES + 1);
    let wobbles = normals(seed + 1000, subjects * each, FEATURES);
    let visit = |(row, wobble): (usize, &Vec<f64>)| -> Vec<f64> {
        let own = &own[row / each];
        own.iter().zip(wobble).map(|(own, wobble)| 0.95 * own + 0.3 * wobble).chain([own[NOISE]]).collect()
    };
    wobbles.iter().enumerate().map(visit).collect()
}

/// Each row is `persistence` times the last, plus `shock` times a new draw.
fn series(mut rows: Vec<Vec<f64>>, persistence: f64, shock: f64) -> Vec<Vec<f64>> {
    for row in 1..rows.len() {
        rows[row] = rows[row - 1].iter().zip(&rows[row]).map(|(last, new)| persistence * last + shock * new).collect();
    }
    rows
}

/// The label is the sign of the noise, so the features say nothing about it.
fn labelled_at_random(rows: &[Vec<f64>]) -> String {
    table(&header(FEATURES), rows.len(), |row| {
        format!("{},{}", cells(&rows[row][..FEATURES]), yes_if(rows[row][NOISE] > 0.0))
    })
}

/// Five visits each, with numbers from `first`.
fn patients(seed: u64, count: usize, first: usize) -> String {
    with_columns(&labelled_at_random(&visits(seed, count, 5)), "patient", |row| format!("P{}", first + row / 5))
}

/// For a run with one repeat, of a table whose units are so many rows in a row.
#[track_caller]
fn assert_kept_whole(sandbox: &Sandbox, rows_in_a_unit: usize) {
    for unit in held_out(sandbox).chunks(rows_in_a_unit) {
        assert!(unit.iter().all(|(_, fold)| *fold == unit[0].1), "lines and folds: {unit:?}");
    }
}

#[test]
fn patients_with_random_labels_score_near_chance_in_any_order() {
    let mut wins = 0;
    let mut scores = Vec::new();
    for csv in (0..10).map(|seed| patients(seed, 60, 0)).flat_map(|csv| [shuffled(&csv), csv]) {
        let results = Sandbox::with(csv).json(TRAINED);
        assert_eq!(results["units"], json!({ "kind": "group", "column": "patient", "count": 60 }));
        wins += usize::from(network_wins(&results));
        scores.push(figure(&candidate(&results, "32")["accuracy"]));
    }
    // A test at the 5% level errs now and then.
    assert!(wins <= 2, "{wins} of 20");
    assert_near(&[scores.iter().sum::<f64>() / 20.0], &[0.5], 0.08);
}

#[test]
fn the_unit_is_said_beside_the_verdict_in_the_terminal_the_report_and_its_methods() {
    let sandbox = Sandbox::with(patients(0, 60, 0));
    let output = sandbox.ok(&format!("{QUICK} --target y --quiet"));
    assert_kept_whole(&sandbox, 5);
    assert_mentions(&unwrapped(&output), &["Scored on 60 patients, kept whole"]);
    let report = sandbox.text("run/report.html");
    assert_mentions(&report, &["Scored on 60 patients, kept whole"]);
    let (_, methods) = report.split_once("All candidates were scored by").unwrap();
    assert_mentions(&methods.split('.').next().unwrap(), &["60 patients, kept whole"]);
}

#[test]
fn given_groups_override_what_is_found() {
    let sandbox = Sandbox::with(with_columns(&patients(0, 60, 0), "site", |row| format!("S{}", row / 25)));
    for dependence in ["auto", "none"] {
        let results =
            sandbox.quick(&format!("--target y --set evaluation.groups=site --set evaluation.dependence={dependence}"));
        assert_eq!(results["units"], json!({ "kind": "group", "column": "site", "count": 12 }));
        assert_kept_whole(&sandbox, 25);
    }
}

#[test]
fn with_dependence_off_rows_are_dealt_one_by_one_and_memory_pays() {
    let results = Sandbox::with(patients(0, 60, 0)).json(&format!("{TRAINED} --set evaluation.dependence=none"));
    assert_eq!(results["units"], json!({ "kind": "row", "count": 300 }));
    assert!(network_wins(&results));
    assert!(figure(&candidate(&results, "32")["accuracy"]) > 0.8);
}

#[test]
fn too_few_units_give_no_verdict_and_the_reason() {
    let rows = visits(0, 6, 40);
    let sandbox = Sandbox::with(table(&format!("patient,{}", header(FEATURES)), 240, |row| {
        format!("P{},{},{}", row / 40, cells(&rows[row][..FEATURES]), yes_if(row % 80 < 40))
    }));
    let results = sandbox.quick("--target y");
    assert_eq!(results.get("verdict"), Some(&Value::Null));
    assert_mentions(&results["coded_notes"], &["too-few-units"]);
    let output = sandbox.ok(&format!("{QUICK} --target y --quiet"));
    assert_mentions(&unwrapped(&output), &["No verdict", "only 6 patients", "evaluation.dependence"]);
    assert_mentions(&sandbox.text("run/report.html"), &["No verdict", "only 6 patients"]);
}

#[test]
fn copies_share_a_fold() {
    let rows = normals(0, 230, FEATURES + 1);
    let oversampled = shuffled(&table(&header(FEATURES), 400, |row| {
        let original = if row < 200 { row } else { 200 + row % 30 };
        format!("{},{}", cells(&rows[original][..FEATURES]), yes_if(row >= 200))
    }));
    let sandbox = Sandbox::with(&oversampled);
    let results = sandbox.json(TRAINED);
    assert_eq!(results["units"], json!({ "kind": "copies", "count": 230 }));
    assert!(!network_wins(&results));

    sandbox.quick("--target y");
    let lines: Vec<&str> = oversampled.lines().collect();
    let mut folds = std::collections::HashMap::new();
    for (line, fold) in held_out(&sandbox) {
        assert_eq!(*folds.entry(lines[line - 1]).or_insert(fold), fold);
    }
}

#[test]
fn unrelated_random_walks_give_no_winner_in_the_order_of_the_file_or_of_a_date() {
    let walks = series(normals(0, 630, 5), 1.0, 1.0);
    let in_order = table(&header(4), 600, |row| {
        format!("{},{}", cells(&walks[row][..4]), yes_if(walks[row + 30][4] > walks[row][4]))
    });
    let date = |row: usize| format!("{}-{:02}-{:02}", 2020 + row / 336, 1 + row / 28 % 12, 1 + row % 28);
    let dated = shuffled(&with_columns(&in_order, "date", date));
    for (csv, order) in [(in_order, Value::Null), (dated, json!("date"))] {
        let results = Sandbox::with(csv).json(TRAINED);
        assert_eq!(results["units"]["kind"], "block");
        assert_eq!(results["units"]["order"], order);
        assert!(!network_wins(&results));
    }
}

#[test]
fn replicates_in_adjacent_rows_give_no_winner() {
    let results = Sandbox::with(labelled_at_random(&visits(0, 100, 3))).json(TRAINED);
    assert!(figure(&results["units"]["count"]) <= 100.0, "{}", results["units"]);
    assert!(!network_wins(&results));
}

#[test]
fn iris_is_independent_rows_however_it_is_sorted() {
    for column in 0..5 {
        let mut lines: Vec<&str> = IRIS.lines().collect();
        lines[1..].sort_by_key(|line| line.split(',').nth(column).unwrap().to_owned());
        let results = Sandbox::with(lines.join("\n")).quick("--target species");
        assert_eq!(results["units"], json!({ "kind": "row", "count": 150 }), "sorted by column {column}");
        // Fisher's discriminant misses three flowers.
        assert_near(&[figure(&candidate(&results, "cca")["accuracy"])], &[0.98], 0.02);
    }
}

#[test]
fn a_table_that_is_sorted_by_the_measurement_that_matters_is_independent_rows() {
    let mut rows = normals(0, 300, FEATURES + 1);
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let csv = table(&header(FEATURES), 300, |row| {
        format!("{},{}", cells(&rows[row][..FEATURES]), yes_if(rows[row][0] + rows[row][NOISE] > 0.0))
    });
    assert_eq!(Sandbox::with(csv).quick("--target y")["units"]["kind"], "row");
}

#[test]
fn two_categories_repeat_rows_by_nature_and_their_xor_is_found() {
    let rows = normals(0, 300, 2);
    let csv = table("colour,size,y", 300, |row| {
        let is_red = rows[row][0] > 0.0;
        let is_big = rows[row][1] > 0.0;
        let colour = if is_red { "red" } else { "blue" };
        let size = if is_big { "big" } else { "small" };
        format!("{colour},{size},{}", yes_if(is_red == is_big))
    });
    let results = Sandbox::with(csv).json(TRAINED);
    assert_eq!(results["units"]["kind"], "row");
    assert!(network_wins(&results));
}

#[test]
fn a_category_that_new_rows_will_share_is_a_feature_and_no_unit() {
    let rows = normals(0, 300, 4);
    let csv = table("ward,a,b,y", 300, |row| {
        let ward = (1000.0 * rows[row][3].abs()).round() % 12.0;
        format!("W{ward},{},{}", cells(&rows[row][..2]), yes_if(rows[row][2] + ward / 3.0 > 2.0))
    });
    let results = Sandbox::with(csv).quick("--target y");
    assert_eq!(results["units"]["kind"], "row");
    assert_eq!(results["features"], json!(["ward", "a", "b"]));
}

#[test]
fn a_test_files_patients_are_matched_as_features_are_or_it_is_refused() {
    let sandbox = Sandbox::with(patients(0, 60, 0));
    // Ten of these thirty are in the training table.
    let new = patients(1, 30, 50);
    sandbox.write("capital.csv", new.replace("patient", "Patient"));
    sandbox.write("unnamed.csv", labelled_at_random(&visits(1, 30, 5)));
    for groups in ["", "--set evaluation.groups=patient"] {
        let results = sandbox.quick(&format!("--target y --set evaluation.test=capital.csv {groups}"));
        assert_eq!(results["data"]["test_rows"], 100);
        assert_eq!(results["units"]["count"], 20);
        let command = format!("{QUICK} --target y --set evaluation.test=unnamed.csv {groups}");
        sandbox.refuses(&command, 1, &["unnamed.csv", "lacks `patient`"]);
    }
}

#[test]
fn the_tests_of_cca_are_those_of_the_patients_means() {
    let rows = visits(0, 60, 5);
    let mean = |visits: &[Vec<f64>], column: usize| visits.iter().map(|visit| visit[column]).sum::<f64>() / 5.0;
    let means: Vec<Vec<f64>> =
        rows.chunks(5).map(|visits| (0..=NOISE).map(|column| mean(visits, column)).collect()).collect();
    let sandbox = Sandbox::with(patients(0, 60, 0));
    sandbox.write("means.csv", labelled_at_random(&means));
    let expected = figure(&sandbox.json("cca means.csv --target y")["pillai"]["p"]);
    for groups in ["", "--set evaluation.groups=patient"] {
        let analysis = sandbox.json(&format!("cca t.csv --target y {groups}"));
        assert_eq!(analysis["units"]["count"], 60);
        assert_eq!(figure(&analysis["pillai"]["df2"]), 60.0 - 6.0 - 1.0);
        assert_near(&[figure(&analysis["pillai"]["p"])], &[expected], 0.005);
        assert_near(&[figure(&analysis["permutation"]["p"])], &[expected], 0.06);
    }
}

/// The kinds of `benches/simulated_tables.py`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Independent,
    Subjects { identified: bool, sorted: bool },
    Copies,
    Drift,
    Rare,
    Wide,
    NumericSubjects,
}

const KINDS: [Kind; 10] = [
    Kind::Independent,
    Kind::Subjects { identified: true, sorted: true },
    Kind::Subjects { identified: true, sorted: false },
    Kind::Subjects { identified: false, sorted: true },
    Kind::Subjects { identified: false, sorted: false },
    Kind::Copies,
    Kind::Drift,
    Kind::Rare,
    Kind::Wide,
    Kind::NumericSubjects,
];
const SIMULATED_ROWS: usize = 400;

impl Kind {
    fn rows(self, seed: u64, is_curved: bool) -> Vec<Vec<f64>> {
        let independent = normals(seed, SIMULATED_ROWS, FEATURES + 1);
        let mut related = match self {
            Self::Independent | Self::Rare | Self::Wide => return independent,
            Self::Copies => return [&independent[..SIMULATED_ROWS / 2]; 2].concat(),
            Self::Drift => series(independent, 0.95, 0.31),
            Self::Subjects { .. } | Self::NumericSubjects => visits(seed, SIMULATED_ROWS / 5, 5),
        };
        if is_curved {
            // The curve's columns vary from row to row, since a few units alone could not show it to any method.
            for (row, own) in related.iter_mut().zip(normals(seed + 2000, SIMULATED_ROWS, 2)) {
                row.iter_mut().zip(own).for_each(|(value, own)| *value = 0.6 * *value + 0.8 * own);
            }
        }
        related
    }

    fn target(self, row: &[f64], is_curved: bool) -> String {
        let bowl = if is_curved { 3.0 * (row[0].powi(2) + row[1].powi(2) - 2.0) } else { 0.0 };
        let outcome = row[NOISE] + bowl;
        match self {
            Self::NumericSubjects => cells(&[50.0 + 5.0 * outcome]),
            Self::Rare => yes_if(outcome > if is_curved { 9.0 } else { 1.4 }).into(),
            _ => yes_if(outcome > 0.0).into(),
        }
    }

    /// A wide table has many noisy measurements of the features.
    fn columns(self, rows: &[Vec<f64>], seed: u64) -> Vec<Vec<f64>> {
        if self != Self::Wide {
            return rows.iter().map(|row| row[..FEATURES].to_vec()).collect();
        }
        let loadings = normals(seed + 3000, 60, FEATURES);
        let mut measured = normals(seed + 4000, rows.len(), loadings.len());
        for (measurements, row) in measured.iter_mut().zip(rows) {
            for (measurement, loading) in measurements.iter_mut().zip(&loadings) {
                *measurement += loading.iter().zip(row).map(|(loading, value)| loading * value).sum::<f64>();
            }
        }
        measured
    }

    fn simulate(self, seed: u64, is_curved: bool) -> Value {
        let rows = self.rows(seed, is_curved);
        let columns = self.columns(&rows, seed);
        let mut csv = table(&header(columns[0].len()), rows.len(), |row| {
            format!("{},{}", cells(&columns[row]), self.target(&rows[row], is_curved))
        });
        if matches!(self, Self::Subjects { identified: true, .. }) {
            csv = with_columns(&csv, "patient", |row| format!("P{}", row / 5));
        }
        if matches!(self, Self::Subjects { sorted: false, .. } | Self::Copies) {
            csv = shuffled(&csv);
        }
        Sandbox::with(csv).json(TRAINED)
    }
}

#[test]
fn with_nothing_to_find_networks_seldom_win_and_little_is_promised() {
    let mut wins = Vec::new();
    let mut broken_promises = Vec::new();
    for kind in KINDS {
        for seed in 0..3 {
            let results = kind.simulate(seed, false);
            wins.extend(network_wins(&results).then_some(kind));
            // On fresh units no model beats a coin, or has less error than the noise.
            let interval = numbers(&results["recommendation"]["interval"]);
            let is_broken = if kind == Kind::NumericSubjects { interval[1] < 5.0 } else { interval[0] > 0.5 };
            broken_promises.extend(is_broken.then_some(kind));
        }
    }
    // Of 30 tables. A kind that always fails is over both limits.
    assert!(wins.len() <= 2, "{wins:?}");
    assert!(broken_promises.len() <= 2, "{broken_promises:?}");
}

#[test]
fn a_real_curve_is_found_in_every_kind_of_table() {
    for kind in KINDS {
        let results = kind.simulate(0, true);
        assert!(network_wins(&results), "{kind:?}: {}", results["verdict"]);
    }
}
