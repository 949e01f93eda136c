//! What a reader sees: the pages, and the terminal's text.

use crate::sandbox::*;
use crate::units::unwrapped;

const TERMINAL_WIDTH: usize = 100;

/// A rare outcome whose odds rise with `dose`, so that 0.5 finds few cases.
fn trial(seed: u64, rows: usize) -> String {
    let mut random = Random::new(seed);
    table("dose,weight,site,ill", rows, |row| {
        let dose = random.normal();
        let is_ill = 0.7 * dose + random.normal() > 1.5;
        format!(
            "{dose:.3},{:.3},{},{}",
            random.normal(),
            ["north", "south"][row % 2],
            if is_ill { "yes" } else { "no" }
        )
    })
}

/// `y` is 3 + 2 × `x`, less 5 in the rarer `soil`, to within a hair.
fn plots(seed: u64) -> String {
    let mut random = Random::new(seed);
    table("x,soil,y", 120, |row| {
        let x = (100.0 * random.normal()).round() / 10.0;
        let is_sand = row % 3 == 0;
        let y = 3.0 + 2.0 * x - 5.0 * f64::from(is_sand) + 1e-5 * random.normal();
        format!("{x},{},{y}", if is_sand { "sand" } else { "clay" })
    })
}

/// The part of a page from one anchor to the end of its section.
fn section<'a>(page: &'a str, anchor: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("<section id=\"{anchor}\"")).unwrap_or_else(|| panic!("no {anchor}"));
    rest.split("</section>").next().unwrap()
}

fn anchors(page: &str) -> Vec<&str> {
    page.split("<section id=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

/// The cells of the terminal's line that begins so.
fn cells<'a>(output: &'a str, start: &str) -> Vec<&'a str> {
    let line = output.lines().find_map(|line| line.trim_start().strip_prefix(start));
    line.unwrap_or_else(|| panic!("no {start} in:\n{output}")).split_whitespace().collect()
}

#[test]
fn the_report_follows_a_readers_questions() {
    let sandbox = Sandbox::with(trial(0, 600));
    sandbox.quick("--target ill");
    let page = sandbox.text("run/report.html");
    assert_eq!(
        anchors(&page),
        ["verdict", "columns", "quality", "thresholds", "equation", "networks", "geometry", "methods", "table"]
    );
    assert_mentions(&section(&page, "verdict"), &["id=\"ladder\"", "one layer of 4", "At a threshold of 0.5"]);
    assert_mentions(&section(&page, "columns"), &["id=\"effect-1\"", "<code>dose</code>"]);
    assert_mentions(&section(&page, "quality"), &["Brier", "id=\"calibration\"", "logistic regression"]);
    assert_mentions(&section(&page, "thresholds"), &["(in use)", "(suggested)", "id=\"decision-curve\""]);
    assert_mentions(&section(&page, "equation"), &["log-odds(ill = yes)", "(intercept)", "odds ratio"]);
    assert!(!page.contains('`') && !page.contains("NaN"));
}

#[test]
fn the_terminal_fits_its_width_and_ends_with_the_answer_and_the_next_command() {
    let sandbox = Sandbox::with(trial(0, 600));
    let output = sandbox.ok(&format!("{QUICK} --target ill"));
    assert!(output.lines().all(|line| line.chars().count() <= TERMINAL_WIDTH), "{output}");
    let results = sandbox.json_file("run/results.json");
    let (_, ending) = output.split_once("results.json\n\n").unwrap();
    assert!(unwrapped(ending).starts_with(results["verdict"]["summary"].as_str().unwrap()), "{ending}");

    let next = ending.lines().last().unwrap().strip_prefix("Next: trainer ").unwrap();
    assert_mentions(&next, &[&format!("--threshold {}", results["validation"]["suggested_threshold"]["threshold"])]);
    sandbox.ok(&next.replace("TABLE", "t.csv"));
    assert!(sandbox.text("predictions.csv").lines().filter(|line| line.starts_with("yes")).count() > 60);
}

#[test]
fn the_confusion_matrix_agrees_with_the_rates_beside_it_over_repeats() {
    let sandbox = Sandbox::with(trial(1, 600));
    let output = sandbox.ok(&format!("{QUICK} --target ill --set evaluation.repeats=3 --set evaluation.threshold=0.2"));
    let counts: Vec<f64> = cells(&output, "yes ").iter().map(|cell| cell.parse().unwrap()).collect();
    let sensitivity: f64 = cells(&output, "0.2 (in use)")[1].trim_end_matches('%').parse().unwrap();
    assert_near(&[sensitivity / 100.0 * counts[2]], &[counts[1]], 0.55);
}

#[test]
fn the_equation_is_written_out_in_the_report_and_by_inspect() {
    let sandbox = Sandbox::with(plots(0));
    sandbox.quick("--target y");
    let terms = ["y =", "3.000", "+ 2.000 × x", "- 5.000 × [soil=sand]", "clay"];
    assert_mentions(&section(&sandbox.text("run/report.html"), "equation"), &terms);
    assert_mentions(&sandbox.ok("inspect run/model.safetensors"), &terms);
}

#[test]
fn a_column_that_nearly_gives_the_label_away_is_named_beside_the_verdict() {
    let mut random = Random::new(0);
    let sandbox = Sandbox::with(table("age,treated,ill", 400, |row| {
        let is_ill = random.normal() > 0.0;
        format!("{:.3},{},{is_ill}", random.normal(), u8::from(is_ill != (row == 7)))
    }));
    let output = sandbox.ok(&format!("{QUICK} --target ill"));
    assert_mentions(&output.rsplit("\n\n").next().unwrap(), &["`treated`"]);
    let page = sandbox.text("run/report.html");
    let (_, warning) = section(&page, "verdict").split_once("class=\"warning\"").unwrap();
    assert_mentions(&warning.split("</p>").next().unwrap(), &["<code>treated</code>"]);
}

#[test]
fn a_validation_of_any_task_has_its_own_page() {
    let iris = iris_with("site", |row| ["north", "south"][row % 2].into());
    let cases = [
        (trial(0, 300), trial(1, 300), "ill", "site", ["decision-curve", "roc", "subgroups-auc"]),
        (iris.clone(), iris, "species", "site", ["confusion", "roc", "subgroups-accuracy"]),
        (plots(0), plots(1), "y", "soil", ["predicted", "residuals", "subgroups-rmse"]),
    ];
    for (training, new, target, by, figures) in cases {
        let sandbox = Sandbox::with(training);
        sandbox.write("new.csv", new);
        sandbox.quick(&format!("--target {target}"));
        let output = sandbox.ok(&format!("evaluate run/model.safetensors new.csv --by {by} --report new.html"));
        assert_mentions(&output, &["95% interval", &format!("Scores by `{by}`")]);
        let page = sandbox.text("new.html");
        for figure in figures.into_iter().chain(["calibration"]) {
            assert!(page.contains(&format!("<figure id=\"{figure}\"")), "{target} lacks {figure}");
        }
        assert_eq!(section(&page, "verdict").contains("training table"), target == "species");
    }
}

#[test]
fn names_from_the_table_stay_text_on_both_pages() {
    let csv = trial(0, 300).replace("dose", "<i>`dose").replace("north", "<i>n").replace("yes", "<i>{{y}}");
    let sandbox = Sandbox::with(csv.replace("ill", "<i>ill"));
    sandbox.quick("--target <i>ill");
    sandbox.ok("evaluate run/model.safetensors t.csv --by site --report new.html");
    for page in ["run/report.html", "new.html"].map(|file| sandbox.text(file)) {
        assert!(!page.contains("<i>"));
        assert_mentions(&page, &["&lt;i&gt;ill", "&lt;i&gt;{{y}}"]);
    }
}

#[test]
fn a_validation_on_very_few_rows_still_gives_a_page() {
    for (csv, target) in [(trial(0, 200), "ill"), (plots(0), "y")] {
        let sandbox = Sandbox::with(&csv);
        sandbox.quick(&format!("--target {target}"));
        for rows in [1_usize, 2, 5] {
            sandbox.write("few.csv", csv.lines().take(1 + rows).collect::<Vec<_>>().join("\n"));
            sandbox.ok("evaluate run/model.safetensors few.csv --by 1 --report few.html");
            let page = sandbox.text("few.html");
            assert!(section(&page, "verdict").contains(&format!("On {rows} row")) && !page.contains("NaN"), "{page}");
        }
    }
}
