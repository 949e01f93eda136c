//! Cells, headers and footers as surveys, laboratories and statistics packages write them.

use serde_json::{Value, json};

use crate::sandbox::*;

/// The account that `init` gives of a table whose target is `y`.
pub fn account(table: impl AsRef<[u8]>, settings: &str) -> String {
    Sandbox::with(table).ok(&format!("init t.csv --target y {settings}"))
}

/// Trains on a table whose target is `y`.
pub fn trained(table: impl AsRef<[u8]>) -> (Sandbox, Value) {
    let sandbox = Sandbox::with(table);
    let results = sandbox.quick("--target y --set output.report=false");
    (sandbox, results)
}

fn inputs(sandbox: &Sandbox) -> Value {
    sandbox.json("inspect run/model.safetensors")["inputs"].clone()
}

/// The logistic model's output lines for a later table, and its notes.
pub fn predict(sandbox: &Sandbox, later: &str) -> (Vec<String>, String) {
    sandbox.write("new.csv", later);
    let [output, notes] = sandbox.run("predict run/models/logistic.safetensors new.csv", 0);
    (output.lines().skip(1).map(String::from).collect(), notes)
}

/// A number from 0 to 100 that keeps step with nothing else in these tables.
pub fn scattered(row: usize) -> usize {
    (row * row * 31 + row * 17) % 101
}

/// 120 rows of `x`, a column of noise and `y`, which alternates.
pub fn with_x(cell: impl Fn(usize) -> String) -> String {
    let mut random = Random::new(0);
    table("x,noise,y", 120, |row| format!("{},{:.3},{}", cell(row), random.normal(), ["no", "yes"][row % 2]))
}

#[test]
fn a_code_far_from_all_values_is_missing_in_training_and_later() {
    let ages = |gap: &str| with_x(|row| if row % 15 == 0 { gap.into() } else { (18 + scattered(row) / 2).to_string() });
    let (_, blank) = trained(ages(""));
    for code in ["-999", "9999", "888888", "-99.9", "-9"] {
        let (sandbox, results) = trained(ages(code));
        assert_eq!(results["candidates"], blank["candidates"], "{code}");
        assert_mentions(&results["data"]["notes"], &["Read as missing in `x`", code]);
        let (lines, _) = predict(&sandbox, &format!("x,noise\n{code},0.5\n,0.5\n70,0.5\n"));
        assert_eq!(lines[0], lines[1]);
        assert_ne!(lines[0], lines[2]);
    }
    for settings in ["--set data.numeric=x", "--set data.missing=[]", "--set data.as_given=true"] {
        assert!(!account(ages("9999"), settings).contains("as missing"), "{settings}");
    }
}

#[test]
fn a_value_among_its_neighbours_is_no_code() {
    for (value, step) in [(999, 9), (9999, 60), (99, 1)] {
        let table = with_x(|row| if row % 15 == 0 { value } else { scattered(row).min(90) * step }.to_string());
        assert!(!account(table, "").contains("missing,"), "{value}");
    }
    let one_outlier = with_x(|row| if row == 3 { 77 } else { scattered(row) % 9 }.to_string());
    assert!(!account(one_outlier, "").contains("missing,"));
    let debts = with_x(|row| if row == 3 { -999 } else { 20 * scattered(row) as i64 - 900 }.to_string());
    assert!(!account(debts, "").contains("missing,"));
}

#[test]
fn a_code_in_the_target_leaves_its_row_out() {
    let line = |row: usize| match row % 20 {
        0 => format!("{row}.5,-999"),
        _ => format!("{}.5,{}.25", row * 7 % 13, scattered(row)),
    };
    let (sandbox, results) = trained(table("x,y", 100, line));
    assert_eq!(results["rows"], 95);
    assert_eq!(sandbox.json("evaluate run/model.safetensors t.csv")["rows"], 95);
    let classes = |code: &str| table("x,y", 90, |row| format!("{}.5,{}", scattered(row), ["1", "2", code][row % 3]));
    assert_mentions(&account(classes("-999"), ""), &["60 rows", "2 classes", "`-999`"]);
    assert_mentions(&account(classes("99"), ""), &["90 rows", "3 classes"]);
}

#[test]
fn a_limit_is_a_marked_number_and_holds_on_new_values() {
    let nitrate = |row: usize| match row % 10 {
        1 => ">100".into(),
        3 | 5 | 7 | 9 => format!("{}.{row:03}", 20 + scattered(row) / 2),
        _ => "<1.32".into(),
    };
    let (sandbox, results) = trained(with_x(nitrate));
    assert_eq!(inputs(&sandbox), json!(["x", "x=(below limit)", "x=(above limit)", "noise"]));
    assert_mentions(&results["data"]["columns"], &["60 below a limit", "12 above a limit"]);
    let (lines, _) = predict(&sandbox, "x,noise\n44.4444,0\n< 0.5,0\n≥100,0\n1.32,0\n<1.32,0\n");
    let classes: Vec<&str> = lines.iter().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(classes[..3], ["yes", "no", "yes"]);
    assert_ne!(lines[3], lines[4]);
}

#[test]
fn one_limit_or_an_unstated_one_is_read_and_bands_stay_levels() {
    let with_first =
        |cell: &str| with_x(|row| if row == 0 { cell.into() } else { format!("{}.5", scattered(row) + 2) });
    for cell in ["<0.26", "BDL", "<LOD"] {
        assert_mentions(&account(with_first(cell), ""), &["120 rows", "1 below a limit"]);
    }
    let (sandbox, _) = trained(with_first("3.5"));
    let (lines, notes) = predict(&sandbox, "x,noise\n<4,0\n4,0\n");
    assert_eq!(lines[0], lines[1]);
    assert_mentions(&notes, &["1 cell of `x` gave only a limit"]);
    assert_mentions(&account(with_x(|row| ["<5", "5-10", ">10"][row % 3].into()), ""), &["`x` (3 levels)"]);
}

#[test]
fn the_levels_that_are_pooled_do_not_follow_their_order() {
    let (sandbox, _) = trained(with_x(|row| format!("v{:02}", scattered(row / 2) % 2 + row / 2)));
    let inputs = inputs(&sandbox);
    let kept: Vec<usize> =
        inputs.as_array().unwrap().iter().filter_map(|name| name.as_str()?.strip_prefix("x=v")?.parse().ok()).collect();
    let low = kept.iter().filter(|&&level| level < 30).count();
    assert!(kept.len() == 32 && (10..=22).contains(&low), "{kept:?}");
}

#[test]
fn a_trailing_minus_is_negative_and_numbers_are_no_identifier() {
    let scores = |spell: fn(usize) -> String| {
        with_x(|row| if row % 3 == 0 { spell(row) } else { format!("{}.{row:03}", scattered(row)) })
    };
    let (_, trailing) = trained(scores(|row| format!("{}.{row:03}-", scattered(row))));
    let (_, leading) = trained(scores(|row| format!("-{}.{row:03}", scattered(row))));
    assert_eq!(trailing["candidates"], leading["candidates"]);
    let flagged = scores(|row| format!("{}.{row:03}*", scattered(row)));
    Sandbox::with(flagged).refuses("init t.csv --target y", 1, &["line 2", "`0.000*`"]);
    let mostly_words = with_x(|row| if row % 3 > 0 { "negative".into() } else { format!("0.{row:03}") });
    Sandbox::with(mostly_words).refuses("init t.csv --target y", 1, &["line 3", "`negative`", "data.missing"]);
}

#[test]
fn the_reason_for_leaving_text_out_is_the_true_one() {
    let code = |row: usize| format!("{}-{}{}Q", 1000 + row * 37, char::from(b'A' + row as u8 % 26), row % 2);
    assert_mentions(
        &account(with_x(|row| code(row).replace(['0', '1'], "7") + &"Z".repeat(row % 5)), ""),
        &["`x` (an identifier"],
    );
    assert_mentions(&account(with_x(|row| format!("{}.{row} kg", scattered(row))), ""), &["numbers with units"]);
    let clock = with_x(|row| format!("{}:{:02}:{:02}", 9 + row / 60, row % 60, scattered(row) % 60));
    assert_mentions(&account(clock, ""), &["times that rise with the rows"]);
}

#[test]
fn durations_are_seconds() {
    let (_, clock) = trained(with_x(|row| format!("0:{:02}:{:02}.5", scattered(row) / 2, row % 7)));
    let (_, seconds) = trained(with_x(|row| format!("{}.5", scattered(row) / 2 * 60 + row % 7)));
    assert_eq!(clock["candidates"], seconds["candidates"]);
}

#[test]
fn ticked_options_get_an_input_each() {
    const ANSWERS: [&[usize]; 8] = [&[1], &[1, 3], &[2], &[2, 3], &[1, 2], &[3, 4], &[4], &[3]];
    let survey = |separator: &str, name: fn(usize) -> String| {
        with_x(|row| format!("\"{}\"", ANSWERS[row % 8].iter().map(|&at| name(at)).collect::<Vec<_>>().join(separator)))
    };
    let (sandbox, digits) = trained(survey(",", |option| option.to_string()));
    assert_eq!(inputs(&sandbox), json!(["x=1", "x=2", "x=3", "x=4", "noise"]));
    assert_eq!(candidate(&digits, "logistic")["accuracy"], 1.0);
    for separator in [", ", ";", "|"] {
        let (_, words) = trained(survey(separator, |option| ["Bike", "Bus", "Own car", "Train"][option - 1].into()));
        assert_eq!(words["candidates"], digits["candidates"], "{separator}");
    }
    let (lines, notes) = predict(&sandbox, "x,noise\n\"1,3\",2.5\n\"3,1\",2.5\n\"1,3,9\",2.5\n\"1,2\",2\n");
    assert!(
        lines[0].starts_with("yes") && lines[3].starts_with("no") && lines[..3].iter().all(|line| *line == lines[0])
    );
    assert_mentions(&notes, &["1 cell of `x` had a level not seen"]);
    // One slip must not turn the options into decimal commas, and so 1.125 into 1125.
    let (lines, _) = predict(&sandbox, "x,noise\n\"2,2\",1.125\n2,1.125\n\"1,3\",1.125\n");
    assert_eq!(lines[..2], predict(&sandbox, "x,noise\n2,1.1250\n2,1.1250\n").0);
    let slipped = survey(",", |option| option.to_string()).replacen("\"1,3\"", "\"3,3\"", 1);
    assert_mentions(&account(slipped, ""), &["4 ticked options"]);
}

#[test]
fn decimal_commas_and_names_with_commas_are_no_ticks() {
    let numbers: [&[&str]; 4] = [
        &["1", "1,5", "2", "2,5", "3", "3,5", "4", "4,5", "5"],
        &["1", "1,3", "1,7", "2", "2,3", "2,7", "3"],
        &["1,2", "2,3", "3,4", "4,5"],
        &["1", "1,2", "2,1", "2,2", "2", "1,3", "3", "2,3"],
    ];
    for cells in numbers {
        let table = table("x;y", 90, |row| format!("{};{}", cells[scattered(row) % cells.len()], row % 2));
        assert_mentions(&account(table, ""), &["decimal commas", "number      `x`"]);
    }
    let towns = ["Salem, OR", "Salem, MA", "Portland, OR", "Boston, MA", "Salem"];
    assert_mentions(&account(with_x(|row| format!("\"{}\"", towns[row % 5])), ""), &["`x` (5 levels)"]);
}

#[test]
fn leading_zeros_make_a_category_unless_they_pad_a_quantity() {
    let zips = with_x(|row| ["01798", "78415", "02353", "40445", "61521"][scattered(row) % 5].into());
    assert_eq!(inputs(&trained(&zips).0), json!(["x=01798", "x=02353", "x=40445", "x=61521", "x=78415", "noise"]));
    assert_mentions(&account(zips, "--set data.numeric=x"), &["number      `x`"]);
    let ages = with_x(|row| format!("{:03}", row * 37 % 55));
    assert_mentions(&account(ages, ""), &["number      `x`"]);
}

#[test]
fn last_zeros_count_where_they_tell_codes_apart() {
    let codes = ["250.1", "250.10", "1", "1.0", "401.90"];
    let (sandbox, results) = trained(table("x,y", 100, |row| format!("{}.5,{}", scattered(row), codes[row % 5])));
    assert_eq!(results["data"]["classes"], json!([["1", 40], ["250.1", 20], ["250.10", 20], ["401.90", 20]]));
    assert_eq!(sandbox.json("evaluate run/model.safetensors t.csv")["rows"], 100);

    let sandbox = Sandbox::with(with_x(|row| codes[row % 2].into()));
    sandbox.quick("--target y --set data.categorical=x");
    let (lines, _) = predict(&sandbox, "x,noise\n250.1,0\n250.10,0\n");
    assert!(lines[0].starts_with("no") && lines[1].starts_with("yes"), "{lines:?}");
}

#[test]
fn the_dots_of_stata_are_missing_but_marks_among_marks_are_levels() {
    let stata = |marks: [&str; 2]| {
        let cell = |row: usize, at: usize, value: String| if row % 11 == at { marks[row % 2].into() } else { value };
        table("income,soil,y", 110, |row| {
            let income = cell(row, 0, format!("{}.5", scattered(row)));
            let soil = cell(row, 1, ["clay", "sand", "loam"][row % 3].into());
            format!("{income},{soil},{}", cell(row, 2, (row / 3 % 2).to_string()))
        })
    };
    let (sandbox, dotted) = trained(stata([".", ".a"]));
    assert_eq!(dotted["candidates"], trained(stata(["", ""])).1["candidates"]);
    assert_eq!(sandbox.json("evaluate run/model.safetensors t.csv")["rows"], 100);
    for levels in [["+", "-", "."], [".c", ".h", ".py"]] {
        assert_mentions(&account(with_x(|row| levels[row % 3].into()), ""), &["`x` (3 levels)"]);
    }
}

const NAMES: &str = "y,iron,zinc\n";

/// Forty rows, whose means are 11.95 and 5.5.
fn samples(classes: [&str; 2]) -> String {
    (0..40)
        .map(|row| format!("{},{:.1},{}\n", classes[row % 2], 10.0 + (row * 7 % 40) as f64 / 10.0, 1 + row * 3 % 10))
        .collect()
}

#[test]
fn only_the_table_is_read_and_the_rest_is_named() {
    let rows = samples(["pass", "fail"]);
    let import_ids = ["QID1", "QID2", "QID3"].map(|id| format!("\"{{\"\"ImportId\"\":\"\"{id}\"\"}}\"")).join(",");
    let forms = [
        (format!("{NAMES}Did it pass?,How much iron?,And zinc?\n{import_ids}\n{rows}"), "2 further header lines"),
        (format!("{NAMES}flag,mg/L,%\n{rows}"), "`flag`"),
        (format!("TOA5,site,CR1000,7,OS\n{NAMES},ppm,ppm\nSmp,Avg,Avg\n{rows}"), "`ppm`, `Smp`"),
        (format!("Client:,Example Ltd,\nBatch:,17,\n,,\n{NAMES}{rows}"), "2 title lines"),
        (format!("{NAMES}{rows},,\nMean,11.95,5.5\nSD,1.17,2.91\n"), "line 43, starting with `Mean`, `SD`"),
        (
            format!("{NAMES}{rows}Average,11.95,5.5\nStd. dev.,1.17,2.91\nSEM,0.18,0.46\n"),
            "`Average`, `Std. dev.`, `SEM`",
        ),
        (format!("{NAMES}{rows}Max,13.9,10\n* below the limit,,\n"), "`* below the limit`"),
        (format!("{NAMES}{rows}Source: the lab, 2024\n"), "`Source: the lab`"),
        (format!("{NAMES}{rows}\nConfidential\nExported:,2024,\n"), "`Confidential`, `Exported:`"),
        (format!("{NAMES}{rows}(40 rows affected)\r\n"), "`(40 rows affected)`"),
    ];
    let (sandbox, clean) = trained(format!("{NAMES}{rows}"));
    let (predictions, _) = predict(&sandbox, &format!("{NAMES}{rows}"));
    for (form, words) in &forms {
        let (_, results) = trained(form);
        assert_eq!(results["candidates"], clean["candidates"], "{form}");
        assert_mentions(&results["data"], &[words]);
        assert_mentions(&Sandbox::with(form).ok("init t.csv --target 1"), &["40 rows"]);
    }
    for (form, _) in &forms[..5] {
        assert_eq!(predict(&sandbox, form).0, predictions, "{form}");
    }
}

#[test]
fn a_row_that_is_only_named_like_a_summary_is_kept() {
    assert_mentions(&account(format!("{NAMES}{}", samples(["Mean", "Total"])), ""), &["Mean (20), Total (20)"]);
    let rows = samples(["pass", "fail"]);
    for last in ["Mean,13.1,2\n", "Max,10.4,3\n", "\npass,11.95,5.5\n"] {
        assert_mentions(&account(format!("{NAMES}{rows}{last}"), ""), &["41 rows"]);
    }
    assert_mentions(&account(format!("{NAMES}{rows}Mean,11.95,5.5\n"), "--set data.as_given=true"), &["41 rows"]);
    Sandbox::with(format!("{NAMES}{rows}pas")).refuses("init t.csv --target y", 1, &["line 42", "1 cell"]);
    Sandbox::with(format!("{NAMES}pass,lost,lost\n{rows}")).refuses("init t.csv --target y", 1, &["line 2", "`lost`"]);
}

#[test]
fn a_footer_and_quoted_line_breaks_are_found_in_a_file_of_many_blocks() {
    let remark = |row: usize| ["6\" pot", "\"two\nlines\"", "\"say \"\"hi\"\"\nagain\"", "none"][row % 4];
    let rows = table("remark,x,y", 70_000, |row| format!("{},{}.{row},{}", remark(row), scattered(row), row / 4 % 2));
    assert_mentions(
        &account(rows + "\nSource: the garden\n", ""),
        &["70000 rows", "(4 levels)", "`Source: the garden`"],
    );
}

#[test]
fn a_column_that_nearly_gives_the_target_away_is_named() {
    let is_yes = |row: usize| (row % 2 == 1) != row.is_multiple_of(40);
    let blank = with_x(|row| if is_yes(row) { format!("{}.5", scattered(row)) } else { String::new() });
    assert_mentions(&account(blank, ""), &["`x` nearly gives the target away", "blank", "97.5%"]);
    let level = with_x(|row| if is_yes(row) { ["refund", "credit"][row / 2 % 2] } else { "none" }.into());
    assert_mentions(&account(level, ""), &["`x` nearly gives the target away", "97.5%"]);
    let amount = with_x(|row| format!("{}.{row}", row % 2 * 200 + scattered(row)));
    assert_mentions(&account(amount, ""), &["`x` nearly gives the target away", "100.0%"]);
    let logarithm = table("x,y", 100, |row| format!("{:.3},{}.5", (scattered(row) as f64 + 0.5).ln(), scattered(row)));
    assert_mentions(&account(logarithm, ""), &["`x` nearly gives the target away", "rank correlation of 1.000"]);
    // Petal width is 96% right by itself, and honestly so.
    assert!(!account(IRIS.replace("species", "y"), "").contains("nearly gives"));
}

#[test]
fn an_encoding_other_than_utf8_is_named_with_its_setting() {
    let prices = with_x(|row| ["café crème", "thé glacé", "pâté"][row % 3].into());
    assert_mentions(&account(encoding_rs::WINDOWS_1252.encode(&prices).0, ""), &["windows-1252", "data.encoding"]);
    assert!(!account(prices, "").contains("encod"));
}

#[test]
fn the_limit_on_a_row_is_the_documented_one() {
    let with_row = |bytes: usize| {
        let remark = "z".repeat(bytes - ",0.5,no\n".len());
        format!("{}{remark},0.5,no\n", with_x(|row| ["a", "b", "c"][row % 3].into()))
    };
    assert_mentions(&account(with_row(64 << 20), "--set data.exclude=x"), &["121 rows"]);
    Sandbox::with(with_row((64 << 20) + 2)).refuses("init t.csv --target y", 1, &["line 122", "64 MiB"]);
}
