//! Which columns are used, and tables at the edge of what can be fitted.

use serde_json::{Value, json};

use crate::sandbox::*;

fn detail(results: &Value, name: &str) -> String {
    let column = results["data"]["columns"].as_array().unwrap().iter().find(|column| column["name"] == name).unwrap();
    format!("{} {}", column["role"], column["detail"])
}

#[test]
fn bookkeeping_and_useless_columns_are_left_out_and_named() {
    let names = "n,sample,tag,seen,remark,kind,always,nothing,again";
    let sandbox = Sandbox::with(iris_with(names, |row| {
        let again = &IRIS.lines().nth(row + 1).unwrap()[..3];
        let date = format!("2024-{:02}-{:02}", row % 12 + 1, row % 28 + 1);
        let kind = ["s", "ve", "vi"][row / 50];
        format!(
            "{},{},F{:x}Q,{date},picked by the gate at post {row},{kind},0.1,,{again}",
            row + 1,
            row % 50 + 1,
            row * 7919
        )
    }));
    let results = sandbox.quick("--target species");
    let reasons = ["counter", "counter", "identifier", "dates", "free text", "copy of the label"];
    for (name, reason) in names.split(',').zip(reasons) {
        assert_mentions(&detail(&results, name), &["left-out", reason, "data.keep"]);
    }
    for (name, reason) in [("always", "constant"), ("nothing", "empty"), ("sepal_length", "the same as `again`")] {
        assert_mentions(&detail(&results, name), &["left-out", reason]);
    }
    assert_near(&numbers(&results["cca"]["correlations"]), &[0.984_820_89, 0.471_197_02], 1e-8);
    assert_eq!(sandbox.quick("--target species --set data.keep=n")["features"][0], "n");
}

#[test]
fn a_measurement_that_the_file_is_sorted_by_is_kept() {
    let sandbox = Sandbox::with(iris_with("age", |row| (20 + row * row / 400).to_string()));
    assert_eq!(sandbox.quick("--target species")["features"][0], "age");
}

#[test]
fn units_change_nothing() {
    let accuracy = |spell: &dyn Fn(f64) -> f64| {
        let mut random = Random::new(0);
        let line =
            |row: usize| format!("{:e},{}", spell((4.0 * random.normal()).round() + 9.25 * (row % 2) as f64), row % 2);
        let results = Sandbox::with(table("x,y", 200, line)).quick("--target y");
        ["cca", "logistic", "4"].map(|name| candidate(&results, name)["log_loss"].as_f64().unwrap())
    };
    let plain = accuracy(&|value| value);
    assert_near(&accuracy(&|value| value * 1e-12), &plain, 1e-5);
    assert_near(&accuracy(&|value| value + 1e9), &plain, 1e-5);
}

#[test]
fn rare_levels_are_pooled_and_text_alone_trains() {
    let line = |row: usize| {
        format!(
            "{},{}",
            if row.is_multiple_of(10) { format!("r{}", row / 10) } else { format!("c{}", row % 2) },
            row % 2
        )
    };
    let sandbox = Sandbox::with(table("town,y", 200, line));
    let results = sandbox.quick("--target y --set data.max_levels=2");
    assert_eq!(sandbox.json("inspect run/model.safetensors")["inputs"], json!(["town=c0", "town=c1", "town=(other)"]));
    assert_eq!(candidate(&results, "logistic")["accuracy"], 1.0);
}

#[test]
fn what_may_mislead_is_counted_with_the_setting_to_consider() {
    let line = |row: usize| format!("p{},{},{}", row / 3, row % 4, row % 7 / 4);
    let data = &Sandbox::with(table("patient_id,ward,y", 90, line)).quick("--target y")["data"];
    assert_mentions(data, &["identifies subjects and repeats", "data.categorical"]);
}

#[test]
fn a_table_that_cannot_be_classified_says_why() {
    let cases = [
        (table("x,y", 60, |row| format!("{}.5,a{row}", row % 7)), "like an identifier"),
        (table("x,y", 60, |row| format!("{}.5,a", row % 7)), "single value"),
        (table("x,y", 60, |row| format!("1,{}", row % 2)), "no usable column"),
        ("x,y\n".into(), "no data rows"),
    ];
    for (table, cause) in cases {
        Sandbox::with(table).refuses("--data t.csv --target y", 1, &[cause]);
    }
}

#[test]
fn defaults_train_on_classes_of_two_rows() {
    let sandbox = Sandbox::with("x,y\n0.1,a\n0.3,a\n1.2,b\n1.1,b\n2.4,c\n2.2,c\n");
    let results = sandbox.json("--data t.csv --target y");
    assert_eq!(results["classes"], json!(["a", "b", "c"]));
    assert_mentions(&results["data"]["notes"], &["under 10 rows", "`a`"]);
    sandbox.refuses("--data t.csv --target y --set evaluation.folds=5", 2, &["the most that can work is 2"]);
}

#[test]
fn degenerate_tables_are_regularised_and_stay_finite() {
    let mut random = Random::new(1);
    let header: String = (0..40).map(|column| format!("x{column},")).collect();
    let wide = table(&(header + "y"), 20, |row| {
        (0..40).map(|_| format!("{:.3},", random.normal())).collect::<String>() + ["a", "b"][row % 2]
    });
    let no_spread = table("x,z,y", 10, |row| format!("{}.5,{:.3},{}", row % 2, random.normal(), row % 2));
    for table in [wide, no_spread] {
        let sandbox = Sandbox::with(table);
        let results = sandbox.quick("--target y");
        assert_mentions(&results["notes"], &["ridge", "no finding"]);
        let probabilities = csv_numbers(&sandbox.ok("predict run/models/cca.safetensors t.csv"));
        assert!(!probabilities.is_empty() && probabilities.iter().all(|value| (0.0..=1.0).contains(value)));
    }
}

#[test]
fn indexes_strides_and_numeric_dates_are_left_out_but_a_designs_factors_are_kept() {
    let sandbox = Sandbox::with(iris_with(",__index_level_0__,pid,day,created_at,dose", |row| {
        let sampled = row * 19 + row * row % 17;
        let day = 20_200_101 + row / 28 * 100 + row % 28;
        format!("{sampled},{},{},{day},{},{}", sampled + 1, 1000 + 10 * row, 1_700_000_000 + sampled * 977, row % 6)
    }));
    let results = sandbox.quick("--target species");
    assert_eq!(results["features"], json!(["dose", "sepal_length", "sepal_width", "petal_length", "petal_width"]));
}

#[test]
fn a_table_as_given_keeps_every_column() {
    let sandbox = Sandbox::with(iris_with("n,always,again", |row| format!("{row},1,{row}")));
    let results = sandbox.quick("--target species --set data.as_given=true");
    assert_eq!(results["features"].as_array().unwrap()[..3], ["n", "always", "again"]);
}
