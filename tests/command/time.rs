//! Forward splits train on the past and score what follows.

use serde_json::json;

use crate::sandbox::*;
use crate::units::{cells, held_out, normals, yes_if};

const FORWARD: &str = "--target y --set evaluation.time=when";
const DAYS: usize = 240;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// The file has each day once, out of order.
fn day_on_line(line: usize) -> usize {
    (line - 2) * 77 % DAYS
}

fn diary(spell: impl Fn(usize) -> String) -> Sandbox {
    let rows = normals(0, DAYS, 3);
    Sandbox::with(table("when,a,b,y", DAYS, |row| {
        let label = yes_if(rows[row].iter().sum::<f64>() > 0.0);
        format!("{},{},{label}", spell(day_on_line(row + 2)), cells(&rows[row][..2]))
    }))
}

/// In eight ways. The days cross a new year, in months of 28 days.
fn spellings(number: usize) -> [String; 8] {
    let since_january = number + 200;
    let year = 2023 + since_january / 336;
    let month = 1 + since_january / 28 % 12;
    let day = 1 + since_january % 28;
    let name = MONTHS[month - 1];
    [
        format!("{year}-{month:02}-{day:02}"),
        format!("{year}-{month:02}-{day:02}T09:30:00Z"),
        format!("{day}/{month}/{year}"),
        format!("{month}/{day}/{year}"),
        format!("{day:02}.{month:02}.{year}"),
        format!("{day} {name} {year}"),
        format!("\"{name} {day}, {year}\""),
        format!("{year}{month:02}{day:02}"),
    ]
}

#[test]
fn numbers_and_dates_in_any_spelling_cut_the_later_half_into_the_same_five_periods() {
    let later_half = (2..DAYS + 2).filter(|&line| day_on_line(line) >= 120);
    let expected: Vec<(usize, usize)> = later_half.map(|line| (line, 1 + (day_on_line(line) - 120) / 24)).collect();
    let dated = (0..8).map(|way| diary(|day| spellings(day)[way].clone()));
    for sandbox in dated.chain([diary(|day| day.to_string())]) {
        let results = sandbox.quick(FORWARD);
        assert_eq!(results["scheme"], json!({ "kind": "forward", "folds": 5, "fraction": 0.5 }));
        assert_eq!(results["features"], json!(["a", "b"]));
        assert_eq!(held_out(&sandbox), expected, "{}", &sandbox.text("t.csv")[..60]);
    }
}

#[test]
fn a_holdout_is_the_latest_rows() {
    let sandbox = diary(|day| day.to_string());
    sandbox.quick(&format!("{FORWARD} --set evaluation.method=holdout"));
    let mut days: Vec<usize> = held_out(&sandbox).into_iter().map(|(line, _)| day_on_line(line)).collect();
    days.sort_unstable();
    assert_eq!(days, (180..DAYS).collect::<Vec<_>>());
}

#[test]
fn changing_the_future_changes_no_earlier_score() {
    let rows = normals(0, DAYS, 3);
    let with_signs_turned_from = |turn: usize| {
        let csv = table("when,a,b,y", DAYS, |day| {
            let sign = if day >= turn { -1.0 } else { 1.0 };
            format!("{day},{},{:.3}", cells(&rows[day][..2]), sign * rows[day].iter().sum::<f64>())
        });
        Sandbox::with(csv).quick(FORWARD)
    };
    let steady = with_signs_turned_from(DAYS);
    // The third period starts here.
    let turned = with_signs_turned_from(168);
    for name in ["cca", "ridge", "4"] {
        let steady = numbers(&candidate(&steady, name)["split_scores"]);
        let turned = numbers(&candidate(&turned, name)["split_scores"]);
        assert_near(&turned[..2], &steady[..2], 1e-6);
        assert!(turned[2] > 1.2 * steady[2], "{name} was not taken by surprise");
    }
}

#[test]
fn rows_of_one_time_stay_in_one_period() {
    let sandbox = diary(|day| (day / 7).to_string());
    sandbox.quick(FORWARD);
    let mut fold_of_day = [0; DAYS];
    for (line, fold) in held_out(&sandbox) {
        fold_of_day[day_on_line(line)] = fold;
    }
    assert!(fold_of_day.is_sorted());
    assert_eq!(fold_of_day[DAYS - 1], 5);
    assert!(fold_of_day.chunks(7).all(|week| week.iter().all(|fold| *fold == week[0])), "{fold_of_day:?}");
}

#[test]
fn times_that_cannot_be_put_in_order_are_named() {
    let command = format!("{QUICK} {FORWARD}");
    let ambiguous = diary(|day| format!("{}/{}/{}", 1 + day % 12, 1 + day / 12 % 12, 2020 + day / 144));
    ambiguous.refuses(&command, 1, &["line 3", "`6/7/2020`", "`when`", "day or the month first"]);
    let with_cell =
        |cell: &str| diary(|day| if day == day_on_line(3) { cell.into() } else { spellings(day)[0].clone() });
    with_cell("soon").refuses(&command, 1, &["line 3", "`soon`", "`when`"]);
    with_cell("").refuses(&command, 1, &["line 3", "`when` is missing"]);
    let three_times = diary(|day| (day / 80).to_string());
    let five_folds = format!("{command} --set evaluation.folds=5");
    three_times.refuses(&five_folds, 2, &["evaluation.time", "3 different times", "need 6"]);
    assert_eq!(three_times.quick(FORWARD)["settings"]["evaluation"]["folds"], 2);
}
