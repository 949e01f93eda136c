//! Workbooks, Parquet and archives read as the same table in CSV does, or the cause is named.

mod containers;
mod xlsx;

use rand::RngExt;

use self::xlsx::{CLOCK, CODE, DATE, ELAPSED, Sheet, Workbook};
use crate::sandbox::*;

const PREDICT: &str = "predict run/model.safetensors";

/// The table of `merged.xls` and `merged.ods`, with `wait` in seconds.
fn trial() -> String {
    table("y,x,wait", 30, |row| format!("{},{}.5,{}", ["a", "b"][row / 15], row * 37 % 41, wait(row)))
}

fn wait(row: usize) -> usize {
    60 + row * 7 % 23 * 30
}

/// A table in `t.csv`, and what training on it gives.
struct Clean {
    sandbox: Sandbox,
    scores: serde_json::Value,
}

impl Clean {
    fn of(csv: &str) -> Self {
        let sandbox = Sandbox::with(csv);
        let scores = sandbox.quick("--target y --set output.report=false")["candidates"].clone();
        Self { sandbox, scores }
    }

    /// The file must score as the clean one, which follows from every cell. Gives the account's words for its format.
    #[track_caller]
    fn assert_same(&self, name: &str) -> String {
        let other = QUICK.replace("t.csv", name).replace("--out run", "--out other");
        let results = self.sandbox.json(&format!("{other} --target y --set output.report=false"));
        assert_eq!(results["candidates"], self.scores, "{name}");
        results["data"]["format"].as_str().unwrap().into()
    }

    #[track_caller]
    fn assert_same_as(&self, bytes: impl AsRef<[u8]>) -> String {
        self.sandbox.write("other.bin", bytes);
        self.assert_same("other.bin")
    }
}

#[test]
fn a_merged_cell_fills_its_range_under_a_merged_title() {
    let clean = Clean::of(&trial());
    let mut sheet = Sheet::at(3, 1, &trial());
    sheet.set(1, 1, "Trial of May");
    sheet.merge(1, 1, 2, 3);
    sheet.merge(4, 1, 15, 1);
    sheet.merge(19, 1, 15, 1);
    assert_mentions(&clean.assert_same_as(sheet.bytes()), &["sheet `s0`", "1 title line"]);
    // These have a larger hidden sheet and durations too.
    assert_mentions(&clean.assert_same_as(include_bytes!("../../fixtures/merged.xls")), &["sheet `data`"]);
    assert_mentions(&clean.assert_same_as(include_bytes!("../../fixtures/merged.ods")), &["sheet `data`"]);
}

#[test]
fn a_word_merged_across_fills_its_cells_in_any_row_of_the_table() {
    let line =
        |row: usize| format!("{},{}.5,{},{}", row % 2, row * 37 % 41, ["p", "q"][row / 15], ["p", "q"][row % 3 / 2]);
    let csv = table("y,x,first,second", 30, line);
    let mut sheet = Sheet::of(&csv);
    [0, 17, 29].into_iter().for_each(|row| sheet.merge(row + 2, 3, 1, 2));
    Clean::of(&csv).assert_same_as(sheet.bytes());
}

#[test]
fn a_title_block_and_summaries_with_merged_cells_are_no_part_of_the_table() {
    let mut sheet =
        Sheet::at(1, 1, &format!("Client:,Example Ltd\nBatch:,B-17\n\n{}\nMean,19.9,377\n* In seconds", trial()));
    for row in [1, 2] {
        sheet.merge(row, 2, 1, 2);
    }
    sheet.merge(37, 1, 1, 3);
    Clean::of(&trial()).assert_same_as(sheet.bytes());
}

#[test]
fn a_heading_merged_across_the_table_is_no_row() {
    let mut sheet = Sheet::of(&trial().replacen("\na,", "\nSite A\na,", 1).replacen("\nb,", "\nSite B\nb,", 1));
    [2, 18].into_iter().for_each(|row| sheet.merge(row, 1, 1, 3));
    assert_mentions(&Clean::of(&trial()).assert_same_as(sheet.bytes()), &["2 merged headings left out from A2"]);
}

#[test]
fn a_code_keeps_the_zeros_that_its_format_shows() {
    let code = |row: usize| [1798, 2139, 94110][row % 3];
    let csv = table("y,x,zip", 30, |row| format!("{},{}.5,{:05}", row % 2, row * 37 % 41, code(row)));
    let mut sheet = Sheet::of(&csv);
    (0..30).for_each(|row| sheet.set_styled(row + 2, 3, CODE, f64::from(code(row))));
    let clean = Clean::of(&csv);
    clean.assert_same_as(sheet.bytes());
    assert_mentions(&clean.sandbox.ok(&format!("{PREDICT} other.bin --keep zip")), &["01798"]);
}

#[test]
fn any_layout_of_a_sheet_predicts_as_its_csv() {
    let line = |row: usize| format!("{},{}.5,{},{}", ["p", "q", "r"][row / 6 % 3], row * 37 % 41, row % 5, row % 3);
    let csv = table("y,x,before,after", 30, line);
    let sandbox = Clean::of(&csv).sandbox;
    let command = format!("{PREDICT} --keep y --keep before --keep after");
    let expected = sandbox.ok(&format!("{command} t.csv"));
    let mut random = Random::new(16).0;
    for case in 0..24 {
        let top = random.random_range(3..9);
        let left = random.random_range(1..30);
        let mut sheet = Sheet::at(top, left, &csv);
        if random.random() {
            sheet.set(1, left, "Results, \"final\"");
            sheet.merge(1, left, random.random_range(1..3), random.random_range(2..7));
        }
        for first in (0..30).step_by(6) {
            sheet.merge(top + 1 + first, left, random.random_range(1..7), 1);
        }
        // In these rows `before` and `after` are equal.
        for row in [1, 2, 15, 16, 17].into_iter().filter(|_| random.random()) {
            sheet.merge(top + 1 + row, left + 2, 1, 2);
        }
        if random.random() {
            sheet.set(random.random_range(20..1_000_000), random.random_range(40..16_000), "checked");
        }
        sandbox.write("t.xlsx", sheet.bytes());
        assert_eq!(sandbox.ok(&format!("{command} t.xlsx")), expected, "case {case}");
    }
}

#[test]
fn a_hidden_sheet_is_read_only_by_name() {
    let mut hidden = Sheet::of(IRIS);
    hidden.is_hidden = true;
    let clean = Clean::of(&trial());
    let workbook = Workbook { sheets: vec![hidden, Sheet::of(&trial())], ..Workbook::default() };
    assert_mentions(&clean.assert_same_as(workbook.bytes()), &["sheet `s1`"]);
    assert_mentions(&clean.sandbox.ok("init other.bin --target species --set data.sheet=s0"), &["150 rows"]);
}

#[test]
fn durations_are_seconds_and_dates_stay_dates() {
    let clean = Clean::of(&trial());
    for style in [CLOCK, ELAPSED] {
        let mut sheet = Sheet::at(3, 1, &trial());
        sheet.set_styled(1, 3, DATE, 45_000.0);
        sheet.set(3, 4, "day");
        for row in 0..30 {
            sheet.set_styled(row + 4, 3, style, wait(row) as f64 / 86_400.0);
            sheet.set_styled(row + 4, 4, DATE, 45_322.0);
        }
        clean.assert_same_as(sheet.bytes());
    }
    assert_mentions(&clean.sandbox.ok(&format!("{PREDICT} other.bin --keep day")), &["2024-01-31"]);
}

#[test]
fn numbers_typed_with_decimal_commas_leave_true_numbers_alone() {
    let csv = table("y,x,dose", 30, |row| format!("{},{}.5,{}", row % 2, row * 37 % 41, ["1.125", "2", "3"][row % 3]));
    let mut sheet = Sheet::of(&csv);
    (0..30).for_each(|row| sheet.set(row + 2, 2, &format!("{},5", row * 37 % 41)));
    Clean::of(&csv).assert_same_as(sheet.bytes());
}

#[test]
fn a_workbook_is_known_by_its_contents() {
    let clean = Clean::of(&trial());
    clean.sandbox.write("t.xls", Sheet::of(&trial()).bytes());
    clean.assert_same("t.xls");
    clean.sandbox.write("t.xlsx", include_bytes!("../../fixtures/merged.xls"));
    clean.assert_same("t.xlsx");
}

#[test]
fn a_formula_with_no_stored_value_is_named_if_it_is_needed() {
    let clean = Clean::of(&trial());
    let with_formulas = |value: &dyn Fn(usize) -> String| {
        let mut sheet = Sheet::of(&trial());
        (0..30).for_each(|row| sheet.set_xml(row + 2, 3, &format!("><f>B{}*2</f><v>{}</v>", row + 2, value(row))));
        Workbook { sheets: vec![sheet], asks_for_calculation: true, ..Workbook::default() }.bytes()
    };
    clean.assert_same_as(with_formulas(&|row| wait(row).to_string()));
    // openpyxl stores nothing, and XlsxWriter stores 0.
    for stored in ["", "0"] {
        clean.sandbox.write("t.xlsx", with_formulas(&|_| stored.into()));
        clean.sandbox.refuses("init t.xlsx --target y", 1, &["cell C2", "formula with no stored value"]);
        clean.sandbox.ok("init t.xlsx --target y --set data.exclude=wait");
    }
}

#[test]
fn cells_far_from_the_table_cost_nothing() {
    let clean = Clean::of(&trial());
    let mut sheet = Sheet::of(&trial());
    sheet.set(1_048_575, 95, "1");
    sheet.set_xml(1_048_576, 16_384, r#" s="1">"#);
    assert_mentions(&clean.assert_same_as(sheet.bytes()), &["1 stray cell left out from CQ1048575"]);

    let cell = r#"<table:table-cell office:value-type="float" office:value="1"/>"#;
    let rows = format!(
        r#"<table:table table:name="a"><table:table-row>{cell}</table:table-row><table:table-row table:number-rows-repeated="999998"/>
           <table:table-row><table:table-cell table:number-columns-repeated="94"/>{cell}</table:table-row></table:table>"#
    );
    clean.sandbox.write("t.ods", xlsx::zipped(zip::CompressionMethod::Stored, &[("content.xml", rows.as_bytes())]));
    clean.sandbox.refuses("init t.ods --target y", 1, &["CQ1000000", "nearly empty"]);
}

#[test]
fn a_long_text_that_repeats_is_refused_before_it_fills_memory() {
    let mut sheet = Sheet::of("note,y");
    (2..5000).for_each(|row| sheet.set_xml(row, 1, r#" t="s"><v>0</v>"#));
    let workbook = Workbook { sheets: vec![sheet], shared_text: "x".repeat(32_000), ..Workbook::default() };
    Sandbox::with(workbook.bytes()).refuses("init t.csv --target y", 1, &["limit of 64 MB", "long texts"]);
}
