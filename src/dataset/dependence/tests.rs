use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::{Clues, DateColumn, Identifier, find, likeness_span, names_subjects};
use crate::dataset::{Encoded, Inputs, Unit, Units};
use crate::random::{Key, Stream};

#[derive(Clone)]
struct Row {
    cells: Vec<f64>,
    class: u32,
    /// The subject, or the time.
    source: u32,
}

fn with_clues<T>(rows: &[Row], identifiers: &[Identifier], dates: &[DateColumn], read: impl Fn(&Clues) -> T) -> T {
    let width = rows[0].cells.len();
    let column =
        |place: usize| Encoded::Numbers { values: rows.iter().map(|row| row.cells[place]).collect(), indicator: false };
    let inputs = Inputs::new((0..width).map(column).collect());
    let strata: Vec<u32> = rows.iter().map(|row| row.class).collect();
    let names = vec!["x"; width];
    let key = Key::new(0);
    read(&Clues { inputs: &inputs, feature_names: &names, strata: &strata, numbers: None, identifiers, dates, key })
}

fn units(rows: &[Row]) -> Units {
    with_clues(rows, &[], &[], find)
}

fn identifier(name: &str, codes: impl Iterator<Item = u32>) -> Identifier {
    Identifier { name: name.into(), codes: codes.collect(), is_feature: false }
}

fn normal(random: &mut Stream) -> f64 {
    random.sample(StandardNormal)
}

fn normals(random: &mut Stream, count: usize) -> Vec<f64> {
    (0..count).map(|_| normal(random)).collect()
}

fn shuffled(mut rows: Vec<Row>) -> Vec<Row> {
    rows.shuffle(&mut Key::new(1).stream());
    rows
}

/// Columns with a correlation of 0.8, and a curved signal.
fn independent(count: u32, width: usize, seed: u64) -> Vec<Row> {
    let mut random = Key::new(seed).stream();
    let row = |source: u32| {
        let common = 2.0 * normal(&mut random);
        let cells: Vec<f64> = normals(&mut random, width).iter().map(|own| common + own).collect();
        Row { class: u32::from(cells[0].abs() + normal(&mut random) > 1.5), cells, source }
    };
    (0..count).map(row).collect()
}

/// Five adjacent rows for each subject, whose class is random.
fn subjects(count: u32, width: usize, noise: f64) -> Vec<Row> {
    let mut random = Key::new(2).stream();
    let mut rows = Vec::new();
    for source in 0..count {
        let centre = normals(&mut random, width);
        let class = random.random_range(0..2_u32);
        for _ in 0..5 {
            let cells = centre.iter().map(|value| value + noise * normal(&mut random)).collect();
            rows.push(Row { cells, class, source });
        }
    }
    rows
}

/// Columns that drift, then columns of noise, and a class that drifts by itself.
fn series(count: u32, drifting: usize, noisy: usize) -> Vec<Row> {
    let mut random = Key::new(3).stream();
    let mut state = vec![0.0; drifting + 1];
    let row = |source: u32| {
        state.iter_mut().for_each(|value: &mut f64| *value = 0.95 * *value + normal(&mut random));
        let cells = [state[1..].to_vec(), normals(&mut random, noisy)].concat();
        Row { cells, class: u32::from(state[0] > 0.0), source }
    };
    (0..count).map(row).collect()
}

/// The share of rows that are not in the unit of their subject's first row.
fn parted(rows: &[Row], units: &Units) -> f64 {
    let mut homes = vec![None; rows.len()];
    let is_parted = |&place: &usize| {
        let unit = units.of(place as u32);
        *homes[rows[place].source as usize].get_or_insert(unit) != unit
    };
    (0..rows.len()).filter(is_parted).count() as f64 / rows.len() as f64
}

#[test]
fn names_of_subjects_are_told_from_their_attributes() {
    for name in ["subject#", "PatientID", "customer_id", "record_id", "Participant No.", "id", "id_patient"] {
        assert!(names_subjects(name), "{name}");
    }
    for name in ["patient_age", "region_id", "user_type", "family", "patients", "ratio", ""] {
        assert!(!names_subjects(name), "{name}");
    }
}

#[test]
fn independent_rows_stand_alone_however_they_are_sorted() {
    for (seed, count) in [4, 30, 150, 600, 9000].into_iter().enumerate() {
        let mut rows = independent(count, 5, seed as u64);
        assert_eq!(units(&rows).unit, Unit::Row, "{count} rows");
        rows.sort_by_key(|row| row.class);
        assert_eq!(units(&rows).unit, Unit::Row, "{count} rows by class");
        rows.sort_by(|a, b| a.cells[0].total_cmp(&b.cells[0]));
        assert_eq!(units(&rows).unit, Unit::Row, "{count} rows by a column");
    }
    assert_eq!(units(&independent(60, 2000, 0)).unit, Unit::Row);
}

#[test]
fn curves_and_categories_are_not_subjects() {
    let mut random = Key::new(4).stream();
    let spiral = |source: u32| {
        let along = random.random_range(0.01..1.0_f64).sqrt();
        let angle = std::f64::consts::PI * (3.0 * along + f64::from(source % 2));
        let cells = [angle.cos(), angle.sin()].map(|side| along * side + 0.04 * normal(&mut random));
        Row { cells: cells.to_vec(), class: source % 2, source }
    };
    assert_eq!(units(&(0..600).map(spiral).collect::<Vec<_>>()).unit, Unit::Row);

    let xor = |source: u32| {
        let sides = [source % 2, source / 2 % 2];
        Row { cells: sides.map(f64::from).to_vec(), class: sides[0] ^ sides[1], source }
    };
    assert_eq!(units(&shuffled((0..400).map(xor).collect())).unit, Unit::Row);
}

#[test]
fn an_identifier_keeps_subjects_whole_but_a_category_does_not() {
    let rows = shuffled(subjects(60, 4, 0.5));
    for name in ["patient", "barcode"] {
        let region = identifier("region_id", rows.iter().map(|row| row.source / 4));
        let found = with_clues(&rows, &[region, identifier(name, rows.iter().map(|row| row.source))], &[], find);
        assert_eq!(found.unit, Unit::Group { column: name.into() });
        assert_eq!(found.count, 60);
    }
}

#[test]
fn crossed_identifiers_do_not_chain_up_the_table() {
    let rows = shuffled(subjects(60, 4, 0.5));
    let patient = identifier("patient", rows.iter().map(|row| row.source));
    let user = identifier("user", (0..300).map(|row| row % 100));
    assert_eq!(with_clues(&rows, &[user, patient], &[], find).count, 60);
}

#[test]
fn copies_share_a_unit_unless_they_are_a_handful() {
    let rows = independent(300, 5, 5);
    assert_eq!(units(&shuffled([&rows[..], &rows[..3]].concat())).unit, Unit::Row);
    let found = units(&shuffled([&rows[..], &rows[..40], &rows[..40]].concat()));
    assert_eq!(found.unit, Unit::Copies);
    assert_eq!(found.count, 300);
}

#[test]
fn shuffled_subjects_are_found_by_their_nearness() {
    for (count, width, noise) in [(60, 4, 0.05), (60, 20, 0.4), (600, 8, 0.02)] {
        let rows = shuffled(subjects(count, width, noise));
        let found = units(&rows);
        assert_eq!(found.unit, Unit::Lookalikes);
        assert!(found.count >= count as usize / 4 && parted(&rows, &found) < 0.05, "{} units", found.count);
    }
}

#[test]
fn overlapping_subjects_are_mostly_kept_together() {
    let rows = shuffled(subjects(90, 10, 0.65));
    let found = units(&rows);
    assert_eq!(found.unit, Unit::Lookalikes);
    // Units drawn at random would part three rows in four.
    assert!(found.count >= 14 && parted(&rows, &found) < 0.5, "{} units", found.count);
}

#[test]
fn a_fine_signal_in_independent_rows_is_not_overlap() {
    let mut random = Key::new(7).stream();
    let parity = |source: u32| {
        let cells = normals(&mut random, 5);
        Row { class: u32::from(cells.iter().product::<f64>() > 0.0), cells, source }
    };
    assert_eq!(units(&(0..1000).map(parity).collect::<Vec<_>>()).unit, Unit::Row);
}

#[test]
fn shuffled_subjects_are_found_by_their_constants() {
    let mut random = Key::new(6).stream();
    let mut rows = shuffled(subjects(60, 3, 0.0));
    for row in &mut rows {
        row.cells.extend(normals(&mut random, 6));
        row.cells.iter_mut().for_each(|cell| *cell = (50.0 + 10.0 * *cell).round());
    }
    let found = units(&rows);
    assert_eq!(found.unit, Unit::Lookalikes);
    assert!(found.count >= 55 && parted(&rows, &found) == 0.0);
}

#[test]
fn blocks_are_cut_between_adjacent_subjects() {
    let rows = subjects(60, 5, 0.6);
    let found = units(&rows);
    std::assert_matches!(found.unit, Unit::Block { order: None, .. });
    assert!(found.count >= 10 && parted(&rows, &found) < 0.05);
}

#[test]
fn a_drifting_series_makes_blocks_longer_than_its_likeness() {
    for rows in [series(2000, 4, 0), series(2000, 2, 10), series(20_000, 4, 0)] {
        let order: Vec<u32> = (0..rows.len() as u32).collect();
        let span = with_clues(&rows, &[], &[], |clues| likeness_span(clues, &order));
        let found = units(&rows);
        assert!((10..=60).contains(&span), "a span of {span}");
        assert!(found.count >= 10 && matches!(found.unit, Unit::Block { rows, .. } if rows >= 3 * span));
    }
}

#[test]
fn a_date_orders_a_shuffled_series() {
    let rows = shuffled(series(600, 4, 0));
    let date = DateColumn { name: "day".into(), times: rows.iter().map(|row| f64::from(row.source)).collect() };
    let found = with_clues(&rows, &[], &[date], find);
    std::assert_matches!(found.unit, Unit::Block { order: Some(name), .. } if name == "day");
}
