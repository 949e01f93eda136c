use rand::RngExt;

use crate::config::{Config, RecipeName};
use crate::dataset::{Dataset, Encoded, Role, Schema, Unit, Units, fingerprint};
use crate::random::Key;
use crate::summaries::{mean, pick, variance};
use crate::table::Source;

const LEVELS: usize = 5000;
const ROWS: usize = 30_000;

/// A level's parity gives the class, with the chance `agreement`.
fn table(rows: usize, agreement: f64) -> String {
    let mut random = Key::new(1).stream();
    let mut csv = String::from("code,x,remark,y\n");
    for row in 0..rows {
        let level = random.random_range(0..LEVELS);
        let x: f64 = random.random_range(0.0..1.0);
        let class = (level + usize::from(!random.random_bool(agreement))) % 2;
        csv += &format!("k{level},{x},r{row},{class}\n");
    }
    csv
}

fn read_with(csv: &str, config: &Config, inherited: Option<&Schema>) -> Dataset {
    Dataset::read(&Source::from_csv(csv.into(), "a test table", &config.data).unwrap(), config, inherited).unwrap()
}

fn read(csv: &str) -> Dataset {
    read_with(csv, &Config::for_target("y"), None)
}

fn effects(dataset: &Dataset) -> &[f64] {
    let Some(Encoded::Numbers { values, .. }) = dataset.inputs.columns.last() else { panic!("no level effects") };
    values
}

fn labels(dataset: &Dataset) -> &[u32] {
    &dataset.targets.classes().unwrap().labels
}

fn flip(dataset: &mut Dataset, rows: &[u32]) {
    let crate::task::Targets::Classes(classes) = &mut dataset.targets else { panic!("no classes") };
    rows.iter().for_each(|&row| classes.labels[row as usize] ^= 1);
}

fn training_rows() -> Vec<u32> {
    (0..ROWS as u32).filter(|row| !row.is_multiple_of(5)).collect()
}

fn held_out_rows() -> Vec<u32> {
    (0..ROWS as u32).step_by(5).collect()
}

#[test]
fn thousands_of_levels_keep_their_signal() {
    let dataset = read(&table(ROWS, 0.9)).with_level_effects_of(&training_rows());
    assert_eq!(dataset.schema.input_names().last().unwrap(), "code=(effect)");
    assert_eq!(dataset.schema.feature_columns(), ["code", "x"]);
    for rows in [training_rows(), held_out_rows()] {
        let is_right = |&row: &u32| (effects(&dataset)[row as usize] > 0.0) == (labels(&dataset)[row as usize] == 1);
        let accuracy = mean(rows.iter().map(|row| f64::from(is_right(row)))).unwrap();
        assert!(accuracy > 0.82, "{accuracy}");
    }
}

#[test]
fn a_random_target_is_not_given_away() {
    let dataset = read(&table(ROWS, 0.5)).with_level_effects_of(&training_rows());
    for rows in [training_rows(), held_out_rows()] {
        let values = pick(effects(&dataset), &rows);
        let signs = pick(labels(&dataset), &rows).into_iter().map(|label| 2.0 * f64::from(label) - 1.0);
        let covariance = mean(values.iter().zip(signs).map(|(value, sign)| value * sign)).unwrap();
        let correlation = covariance / variance(values).unwrap().sqrt();
        assert!(correlation.abs() < 5.0 / (rows.len() as f64).sqrt(), "{correlation}");
    }
}

#[test]
fn no_value_depends_on_a_held_out_target_or_on_its_own_unit() {
    let mut dataset = read(&table(ROWS, 0.9));
    let unit_of: Vec<u32> = (0..ROWS as u32).map(|row| row / 100).collect();
    dataset.units = Units::new(Unit::Copies, &unit_of);
    let before = dataset.with_level_effects_of(&training_rows());
    flip(&mut dataset, &held_out_rows());
    assert_eq!(effects(&dataset.with_level_effects_of(&training_rows())), effects(&before));

    let unit: Vec<u32> = training_rows().into_iter().filter(|&row| row < 100).collect();
    flip(&mut dataset, &unit);
    assert_eq!(pick(effects(&dataset.with_level_effects_of(&training_rows())), &unit), pick(effects(&before), &unit));
}

#[test]
fn all_own_rows_give_the_schema_and_the_inputs() {
    let dataset = read(&table(10_000, 0.9));
    let again = dataset.with_level_effects_of(&dataset.all_own_rows());
    assert_eq!(again.schema, dataset.schema);
    assert_eq!(effects(&again), effects(&dataset));
    assert!(dataset.account.columns[0].has_level_effects);
    assert_eq!(dataset.account.columns[2].role, Role::LeftOut);
}

#[test]
fn a_checkpoints_effects_are_looked_up_and_its_rows_known() {
    let csv = table(10_000, 0.9);
    let first = read(&csv);
    let stored: Schema = serde_json::from_str(&serde_json::to_string(&first.schema).unwrap()).unwrap();
    let second = read_with(&(csv.clone() + "new,0.5,r,1\n"), &Config::for_target("y"), Some(&stored));
    assert_eq!(second.with_level_effects_of(&[0, 1]).schema.level_effects(), first.schema.level_effects());
    assert_eq!(fingerprint(&second.inputs.row_hashes()[..10_000]), first.rows_hash);
    let level = csv.lines().nth(1).unwrap().split(',').next().unwrap();
    assert_eq!(effects(&second)[0], first.schema.level_effects()[0].1[level]);
    assert_eq!(effects(&second)[10_000], 0.0);
}

#[test]
fn the_plain_recipe_has_none_and_the_same_fingerprint() {
    let csv = table(10_000, 0.9);
    let mut config = Config::for_target("y");
    config.training.recipe = Some(RecipeName::Plain);
    let plain = read_with(&csv, &config, None);
    assert!(!plain.has_level_effects());
    assert_eq!(plain.rows_hash, read(&csv).rows_hash);
}
