//! Rows and cells that only look like footers, codes or ticks are kept as they are, and the real ones are still found.

use serde_json::json;

use crate::sandbox::*;
use crate::surveys::{account, predict, scattered, trained, with_x};

fn cycling(cells: &[&str]) -> String {
    with_x(|row| cells[scattered(row) % cells.len()].into())
}

fn with_target(cell: impl Fn(usize) -> String) -> String {
    table("x,y", 120, |row| format!("{}.5,{}", row * 7 % 13, cell(row)))
}

#[test]
fn a_later_table_loses_no_row_that_the_model_can_read() {
    let line = |row: usize| {
        format!(
            "{},{},{}",
            ["2", "4", "5more", "N"][row % 4],
            ["2", "more", "(none)"][row % 3],
            ["p", "q"][row / 7 % 2]
        )
    };
    let (sandbox, _) = trained(table("doors,seats,y", 80, line));
    let tables = [
        "doors,seats\n5more,more\n2,2\n4,2\n",
        "doors,seats\n2,2\n4,2\nN,2\n",
        "seats,doors\nmore,2\n2,4\n(none),N\n",
        "name,doors,seats\nAnn,2,2\nBob,4,2\nMary Ann Lee,,\n",
        "remark,doors,seats\n,2,2\n,4,2\n\nsee: lab,N,more\n",
    ];
    for later in tables {
        assert_eq!(predict(&sandbox, later).0.len(), 3, "{later}");
    }
}

#[test]
fn a_dash_after_a_whole_amount_or_a_grade_is_no_minus() {
    let amounts = |whole: &str| with_x(|row| format!("{}{}", scattered(row), [whole, ".50"][row % 3 / 2]));
    assert_eq!(trained(amounts(".-")).1["candidates"], trained(amounts(".00")).1["candidates"]);
    assert_mentions(&account(cycling(&["0-", "10-", "20-"]), ""), &["`x` (3 levels)"]);
    assert_mentions(&account(cycling(&["1", "1-", "2", "2-"]), ""), &["`x` (4 levels)"]);
}

#[test]
fn lists_show_no_decimal_comma_and_doses_and_rankings_are_no_ticks() {
    let line =
        |row: usize| format!("{},\"{},500\",{}", ["1", "2", "\"1,2\""][row % 3], 1 + scattered(row) % 9, row % 2);
    let read = account(table("x,income,y", 90, line), "");
    assert!(read.contains("`x` (3 levels)") && !read.contains("decimal commas"), "{read}");
    let semicolons = |cells: &[&str]| table("x;y", 90, |row| format!("{};{}", cells[row % cells.len()], row / 9 % 2));
    assert_mentions(&account(semicolons(&["1,2", "1,5", "2,5", "5", "1", "2"]), ""), &["number      `x`"]);
    assert_mentions(&account(semicolons(&["1,2", "1,3", "2,3", "3", "1", "2"]), ""), &["3 ticked options"]);
    assert_mentions(&account(cycling(&["a;b;c", "b;a;c", "c;a;b", "c;b;a"]), ""), &["`x` (4 levels)"]);
}

#[test]
fn tiers_prices_and_zones_are_no_codes() {
    for cells in [&["9", "19", "29", "99"][..], &["-8", "-7", "-6", "0", "1", "2"], &["4.99", "9.99", "20.5", "99.99"]]
    {
        assert!(!account(with_x(|row| cells[row / 2 % cells.len()].into()), "").contains("as missing"), "{cells:?}");
    }
    for classes in [["199", "299", "999"], ["-6", "0", "6"]] {
        assert_mentions(&account(with_target(|row| classes[row % 3].into()), ""), &["120 rows", "3 classes"]);
    }
}

#[test]
fn codes_are_found_on_a_scale_in_families_and_beside_limits_or_words() {
    assert_mentions(&account(with_x(|row| ["1", "2", "3", "4", "99"][row % 5].into()), ""), &["99 counts as missing"]);
    let days = with_x(|row| if row % 10 == 0 { 77 + 11 * (row % 3) } else { 1 + row % 30 }.to_string());
    assert_mentions(&account(days, ""), &["`77`, `88`, `99`"]);
    for mark in ["-32768", "9.96921e36", "N/D"] {
        let table = with_x(|row| if row % 15 == 0 { mark.into() } else { format!("{}.5", scattered(row)) });
        assert_mentions(&account(table, ""), &["8 missing"]);
    }
    assert_mentions(&account(with_target(|row| ["yes", "no", "-999"][row % 3].into()), ""), &["80 rows", "2 classes"]);
    let assay = |row: usize| match row {
        3 => "<0.5".into(),
        _ if row.is_multiple_of(10) => "-999".into(),
        _ => format!("{}.25", scattered(row)),
    };
    assert_mentions(&account(with_target(assay), ""), &["108 rows"]);
}

#[test]
fn totals_are_left_out_wherever_they_stand_and_names_are_not() {
    let row = |at: usize| format!("S{at},N,{},{}\n", 10 + at % 5, 100 + 7 * at);
    let rows = |from: usize, to: usize| (from..to).map(row).collect::<String>();
    let store = |body: String| format!("store,region,x,y\n{body}");
    let forms = [
        (rows(0, 20) + "Total,,12.0,3330\n", "`Total`"),
        (rows(0, 20) + "Average,All,12.0,166.5\n", "`Average`"),
        (
            rows(0, 10) + "Subtotal,,120,1315\n" + &rows(10, 20) + "Subtotal,,120,2015\nGrand total,,240,3330\n",
            "subtotals",
        ),
        (rows(0, 10) + "store,region,x,y\n" + &rows(10, 20), "the header again"),
        ("store,1,2,y\n".to_owned() + &rows(0, 20), "1 further header line"),
    ];
    for (body, words) in forms {
        assert_mentions(&account(store(body), ""), &["20 rows", words]);
    }
    for last in ["\nMax Weber,,12,150\n", "\nAlien: Covenant,N,12,150\n"] {
        assert_mentions(&account(store(rows(0, 20) + last), ""), &["21 rows"]);
    }
    assert_mentions(&account("Outcome,y,Date,2024-01-01\n".to_owned() + &store(rows(0, 20)), ""), &["1 title line"]);
    let (sandbox, _) = trained(store(rows(0, 40)));
    sandbox.write("new.csv", store(rows(0, 20) + "Total,,240,3330\n"));
    assert_eq!(sandbox.json("evaluate run/model.safetensors new.csv")["rows"], json!(20));
}

#[test]
fn padded_quantities_and_finishing_times_are_numbers_and_a_stripped_zero_still_matches() {
    assert_mentions(&account(with_x(|row| format!("{:04}", 90 + 2 * (row * 7 % 40))), ""), &["number      `x`"]);
    let counts = with_target(|row| format!("{:02}", row.pow(3) / 80_000));
    assert_mentions(&account(counts, ""), &["to predict a number"]);
    let race = with_x(|row| format!("0:{}:{:02}", 20 + row / 4, row % 4 * 15 + scattered(row) % 15));
    assert_mentions(&account(race, ""), &["number      `x`"]);
    let (sandbox, _) = trained(with_x(|row| format!("{:02}", 1 + row % 12)));
    let (lines, _) = predict(&sandbox, "x,noise\n3,0\n03,0\n");
    assert_eq!(lines[0], lines[1]);
}
