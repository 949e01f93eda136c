//! Numeric targets, through every command.

use std::fs;

use serde_json::{Value, json};
use trainer::polars::df;
use trainer::polars::prelude::ParquetWriter;

use crate::sandbox::*;
use crate::units::{TRAINED, cells, figure, network_wins, normals, unwrapped, with_columns};

/// The first of Anscombe's (1973) quartet.
const ANSCOMBE: &str =
    "x,y\n10,8.04\n8,6.95\n13,7.58\n9,8.81\n11,8.33\n14,9.96\n6,7.24\n4,4.26\n12,10.84\n7,4.82\n5,5.68\n";

/// `10 + 3a - 2b`, with noise of standard deviation 1, as `spell` writes it.
fn plane_as(seed: u64, count: usize, spell: impl Fn(f64) -> String) -> String {
    let rows = normals(seed, count, 3);
    table("a,b,y", count, |row| {
        let row = &rows[row];
        format!("{},{}", cells(&row[..2]), spell(10.0 + 3.0 * row[0] - 2.0 * row[1] + row[2]))
    })
}

pub fn plane(seed: u64, count: usize) -> String {
    plane_as(seed, count, |y| format!("{y:.3}"))
}

/// A plane whose noise grows with its height.
fn fan(seed: u64, count: usize) -> String {
    let rows = normals(seed, count, 3);
    table("a,b,y", count, |row| {
        let row = &rows[row];
        let noise = row[2] * (1.0 + 0.4 * row[0]).max(0.2);
        cells(&[row[0], row[1], 3.0 * row[0] + row[1] + noise])
    })
}

/// A column of a CSV whose cells there are all numbers.
pub fn column(csv: &str, name: &str) -> Vec<f64> {
    let position = csv.lines().next().unwrap().split(',').position(|one| one == name).unwrap();
    csv.lines().skip(1).map(|line| line.split(',').nth(position).unwrap().parse().unwrap()).collect()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn predictions(sandbox: &Sandbox, model: &str) -> Vec<f64> {
    column(&sandbox.ok(&format!("predict {model}.safetensors t.csv")), "prediction")
}

#[test]
fn the_task_is_found_from_the_target_and_can_be_set() {
    let rings = plane_as(0, 600, |y| format!("{}", y.round() as i32));
    let grades = plane_as(0, 600, |y| format!("{}", (y / 3.0).round().clamp(1.0, 5.0)));
    let rows = normals(0, 600, 2);
    let even_codes = table("a,b,y", 600, |row| format!("{},{}", cells(&rows[row]), row * 7 % 20));
    // Every third code is three times as common as the others.
    let code = |row: usize| if row < 360 { row % 18 } else { 3 * (row % 6) };
    let unequal_codes = table("a,b,y", 600, |row| format!("{},{}", cells(&rows[row]), code(row)));
    for (csv, found, other) in [
        (unequal_codes, "classification", "regression"),
        (rings, "regression", "classification"),
        (grades, "classification", "regression"),
        (even_codes, "classification", "regression"),
    ] {
        let sandbox = Sandbox::with(csv);
        assert_eq!(sandbox.quick("--target y")["task"], found);
        assert_eq!(sandbox.quick(&format!("--target y --set data.task={other}"))["task"], other);
    }
    let [output, account] = Sandbox::with(plane(0, 200)).run(&format!("{QUICK} --target y"), 0);
    assert_mentions(&unwrapped(&(output + &account)), &["200 rows", "to predict a number"]);
}

#[test]
fn what_belongs_to_the_other_task_is_refused() {
    let words_as_numbers = format!("{QUICK} --target species --set data.task=regression");
    Sandbox::with(IRIS).refuses(&words_as_numbers, 2, &["data.task", "`species`", "no number"]);
    let sandbox = Sandbox::with(plane(0, 200));
    for (key, value) in [("evaluation.metric", "auc"), ("evaluation.threshold", "0.2")] {
        sandbox.refuses(&format!("{QUICK} --target y --set {key}={value}"), 2, &[key, "data.task"]);
    }
    sandbox.quick("--target y");
    sandbox.refuses("explain run/model.safetensors t.csv --class 3", 2, &["--class", "predicts a number"]);
}

/// The figures are NumPy's.
#[test]
fn cca_is_least_squares() {
    let sandbox = Sandbox::with(ANSCOMBE);
    let command = "--data t.csv --target y --out run --set model.hidden=[[4]] --set training.epochs=3";
    let results = sandbox.json(&format!("{command} --set evaluation.method=resubstitution --set data.keep=[\"x\"]"));
    let cca = candidate(&results, "cca");
    let found = ["rmse", "mae", "r2"].map(|score| figure(&cca[score]));
    assert_near(&found, &[1.118_549_79, 0.837_404_96, 0.666_542_46], 1e-6);
    assert_near(&numbers(&results["cca"]["correlations"]), &[0.816_420_52], 1e-8);
    let line = sandbox.ok("explain run/models/cca.safetensors t.csv");
    assert_near(&[column(&line, "intercept")[0], column(&line, "w_x")[0]], &[3.000_090_91, 0.500_090_91], 1e-5);

    // No rows were held out to make intervals from.
    let [output, notes] = sandbox.run("predict run/models/cca.safetensors t.csv", 0);
    assert!(output.lines().skip(1).all(|line| line.ends_with(",,")), "{output}");
    assert_mentions(&unwrapped(&notes), &["`lower` and `upper` are empty"]);
}

#[test]
fn intervals_cover_nine_new_rows_in_ten_also_where_the_noise_grows() {
    for make in [plane as fn(u64, usize) -> String, fan] {
        let sandbox = Sandbox::with(make(0, 2000));
        sandbox.write("new.csv", make(1, 4000));
        sandbox.quick("--target y");
        let output = sandbox.ok("predict run/model.safetensors new.csv");
        assert_eq!(output.lines().next(), Some("prediction,lower,upper"));
        let truth = column(&sandbox.text("new.csv"), "y");
        let [prediction, lower, upper] = ["prediction", "lower", "upper"].map(|name| column(&output, name));
        let coverage =
            |rows: &[usize]| mean(rows.iter().map(|&row| f64::from((lower[row]..=upper[row]).contains(&truth[row]))));

        let mut rows: Vec<usize> = (0..truth.len()).collect();
        rows.sort_by(|&a, &b| prediction[a].total_cmp(&prediction[b]));
        assert!(rows.iter().all(|&row| lower[row] < prediction[row] && prediction[row] < upper[row]));
        assert_near(&[coverage(&rows[..2000]), coverage(&rows[2000..])], &[0.9; 2], 0.03);
        let evaluation = sandbox.json("evaluate run/model.safetensors new.csv");
        assert_near(&[figure(&evaluation["coverage"])], &[coverage(&rows)], 1e-9);
    }
}

#[test]
fn evaluate_gives_the_errors_of_predict_and_r2_against_the_training_mean() {
    let sandbox = Sandbox::with(plane(0, 200));
    sandbox.write("new.csv", plane_as(1, 100, |y| format!("{:.3}", y + 2.0)));
    sandbox.quick("--target y");
    let training_mean = mean(column(&sandbox.text("t.csv"), "y").into_iter());
    let truth = column(&sandbox.text("new.csv"), "y");
    for name in ["cca", "ridge", "4"] {
        let model = format!("run/models/{name}.safetensors");
        let predicted = column(&sandbox.ok(&format!("predict {model} new.csv")), "prediction");
        let errors = || truth.iter().zip(&predicted).map(|(truth, predicted)| truth - predicted);
        let squared = mean(errors().map(|error| error * error));
        let guessing = mean(truth.iter().map(|truth| (truth - training_mean).powi(2)));
        let expected = [squared.sqrt(), mean(errors().map(f64::abs)), 1.0 - squared / guessing];
        let evaluation = sandbox.json(&format!("evaluate {model} new.csv"));
        assert_near(&["rmse", "mae", "r2"].map(|score| figure(&evaluation[score])), &expected, 1e-6);
    }
    assert_mentions(&sandbox.ok("evaluate run/model.safetensors new.csv"), &["RMSE", "MAE", "R²", "coverage"]);
}

#[test]
fn explain_rebuilds_each_prediction() {
    let csv = plane(0, 200);
    let sandbox = Sandbox::with(&csv);
    sandbox.quick("--target y");
    let [a, b] = ["a", "b"].map(|name| column(&csv, name));
    for name in ["ridge", "4"] {
        let output = sandbox.ok(&format!("explain run/models/{name}.safetensors t.csv"));
        assert_eq!(output.lines().next(), Some("prediction,intercept,w_a,w_b"));
        let [intercept, w_a, w_b] = ["intercept", "w_a", "w_b"].map(|name| column(&output, name));
        let rebuilt: Vec<f64> = (0..200).map(|row| intercept[row] + w_a[row] * a[row] + w_b[row] * b[row]).collect();
        assert_near(&rebuilt, &column(&output, "prediction"), 1e-4);
        assert_near(&rebuilt, &predictions(&sandbox, &format!("run/models/{name}")), 1e-4);
    }
}

#[test]
fn the_config_of_init_runs_and_gives_a_model_and_a_report_of_numbers() {
    let sandbox = Sandbox::with(plane(0, 200));
    sandbox.write("my.toml", sandbox.ok("init t.csv --target y"));
    let results = sandbox.json("--config my.toml --out run --set training.epochs=3 --set evaluation.repeats=1");
    assert_eq!(results["metric"], "rmse");
    assert_mentions(&sandbox.ok("inspect run/model.safetensors"), &["Predicts `y` as a number", "90% interval"]);
    let description = sandbox.json("inspect run/model.safetensors");
    assert_eq!(description["task"], "regression");
    assert_eq!(description["classes"], json!([]));
    for name in ["predicted", "residuals", "surface-cca"] {
        assert_mentions(&sandbox.text(&format!("run/figures/{name}.svg")), &["<svg"]);
    }
    assert_mentions(&sandbox.text("run/report.html"), &["least squares", "cross-conformal"]);
}

#[test]
fn every_way_to_split_finds_the_size_of_the_noise() {
    let csv = with_columns(&plane(0, 200), "g,f,when", |row| format!("G{},{},{row}", row / 4, row % 4));
    let sandbox = Sandbox::with(csv);
    sandbox.write("new.csv", plane(1, 100));
    let command = "--data t.csv --target y --out run --set model.hidden=[[4]] --set training.epochs=3";
    for (setting, scheme) in [
        ("folds=4", "folds"),
        ("groups=g", "folds"),
        ("metric=mae", "folds"),
        ("method=holdout", "holdout"),
        ("method=resubstitution", "resubstitution"),
        ("test=new.csv", "test-file"),
        ("fold_column=f", "given"),
        ("time=when", "forward"),
    ] {
        let results = sandbox.json(&format!("{command} --set data.features=[\"a\",\"b\"] --set evaluation.{setting}"));
        let holds_out = scheme != "resubstitution";
        assert_eq!(results["scheme"]["kind"], scheme);
        assert_near(&[figure(&candidate(&results, "cca")["rmse"])], &[1.0], 0.25);
        assert_eq!(results["verdict"]["rmse"].is_number(), holds_out, "{setting}");
        assert_eq!(sandbox.json("inspect run/model.safetensors")["intervals"], holds_out, "{setting}");
    }
}

#[test]
fn resuming_and_shards_give_the_same_bytes() {
    let outputs = |sandbox: &Sandbox| {
        sandbox.quick("--target y");
        ["results.json", "held_out.csv", "model.safetensors", "models/4.safetensors"]
            .map(|name| sandbox.bytes(&format!("run/{name}")))
    };
    let whole = Sandbox::with(plane(0, 200));
    let expected = outputs(&whole);
    for name in ["results.json", "runs/ridge.1.safetensors"] {
        fs::remove_file(whole.path(&format!("run/{name}"))).unwrap();
    }
    assert!(outputs(&whole) == expected);
    assert_eq!(whole.json_file("run/run.json")["runs_trained"], 0);

    let shared = Sandbox::with(plane(0, 200));
    for shard in ["1/2", "2/2"] {
        shared.ok(&format!("{QUICK} --target y --shard {shard}"));
    }
    assert!(outputs(&shared) == expected);
    assert_eq!(shared.json_file("run/run.json")["runs_trained"], 0);
}

#[test]
fn ranges_cut_a_number_into_classes() {
    let csv = plane(0, 200);
    let values = column(&csv, "y");
    let low = values.iter().filter(|&&y| y < 8.0).count();
    let high = values.iter().filter(|&&y| y >= 12.0).count();
    let sandbox = Sandbox::with(csv);
    let results = sandbox.quick(r#"--target y --set data.labels={low=["<8"],middle=["8..12"],high=[">=12"]}"#);
    assert_eq!(results["data"]["classes"], json!([["high", high], ["low", low], ["middle", 200 - low - high]]));
    assert_eq!(sandbox.json("evaluate run/model.safetensors t.csv")["rows"], 200);

    let with_labels = |labels: &str| format!("{QUICK} --target y --set data.labels={labels}");
    sandbox.refuses(&with_labels(r#"{low=["<9"],high=[">=8"]}"#), 2, &["data.labels", "both `high` and `low`"]);
    sandbox.refuses(&with_labels(r#"{low=["<8"],high=[">=12"]}"#), 1, &["`y`", "no range of data.labels"]);
}

#[test]
fn the_units_of_the_target_change_nothing_else() {
    let in_plain_units = |scale: f64, shift: f64| {
        let sandbox = Sandbox::with(plane_as(0, 200, |y| format!("{:e}", shift + scale * y)));
        let results = sandbox.quick("--target y");
        let mut found = Vec::new();
        for name in ["cca", "ridge", "4"] {
            let scores = candidate(&results, name);
            found.extend([figure(&scores["rmse"]) / scale, figure(&scores["r2"])]);
            found.extend(predictions(&sandbox, &format!("run/models/{name}")).iter().map(|y| (y - shift) / scale));
        }
        found
    };
    let expected = in_plain_units(1.0, 0.0);
    for (scale, shift) in [(1e30, 0.0), (1e-30, 0.0), (1.0, 1e9)] {
        assert_near(&in_plain_units(scale, shift), &expected, 1e-4);
    }
}

#[test]
fn a_target_that_cannot_be_predicted_says_why() {
    let command = format!("{QUICK} --target y --set data.task=regression");
    for (csv, words) in [
        (plane_as(0, 200, |y| format!("{y}e200")), ["`y`", "use larger units"]),
        (plane_as(0, 200, |y| format!("{y}e-200")), ["`y`", "use smaller units"]),
        (plane_as(0, 200, |_| "2.5".into()), ["`y`", "2.5 in every row"]),
        (plane(0, 200) + "0.1,0.2,lots\n", ["line 202", "`lots`"]),
        (plane(0, 200) + "0.1,0.2,inf\n", ["line 202", "`inf`"]),
    ] {
        Sandbox::with(csv).refuses(&command, 1, &words);
    }
}

#[test]
fn rows_without_a_target_are_left_out_and_counted() {
    let sandbox = Sandbox::with(plane(0, 200));
    let expected = sandbox.quick("--target y");
    sandbox.write("t.csv", plane(0, 200) + "0.1,0.2,\n0.3,0.4,NA\n0.5,0.6,?\n");
    let results = sandbox.quick("--target y");
    assert_eq!(results["candidates"], expected["candidates"]);
    assert_mentions(&results["data"]["notes"], &["3 rows left out"]);
    assert_eq!(predictions(&sandbox, "run/model").len(), 203);
}

#[test]
fn a_skewed_target_gets_its_curve_and_intervals_that_hold() {
    let skewed = |seed: u64, count: usize| plane_as(seed, count, |y| format!("{:.3}", (y / 3.0).exp()));
    let sandbox = Sandbox::with(skewed(0, 600));
    sandbox.write("new.csv", skewed(1, 2000));
    assert!(network_wins(&sandbox.json(TRAINED)));
    // Quantiles from 600 rows are themselves off by a point or two.
    assert_near(&[figure(&sandbox.json("evaluate run/model.safetensors new.csv")["coverage"])], &[0.9], 0.05);
}

#[test]
fn parquet_floats_give_what_the_same_text_gives() {
    let csv = plane(0, 200);
    let sandbox = Sandbox::with(&csv);
    let expected = sandbox.quick("--target y");
    let [a, b, y] = ["a", "b", "y"].map(|name| column(&csv, name));
    let narrow: Vec<f32> = y.iter().map(|&y| y as f32).collect();
    let wide = df!("a" => a.clone(), "b" => b.clone(), "y" => y).unwrap();
    for mut frame in [wide, df!("a" => a, "b" => b, "y" => narrow).unwrap()] {
        ParquetWriter::new(fs::File::create(sandbox.path("t.parquet")).unwrap()).finish(&mut frame).unwrap();
        let results = sandbox.json(&format!("{} --target y", QUICK.replace("t.csv", "t.parquet")));
        for name in ["cca", "ridge", "4"] {
            let scores = |results: &Value| numbers(&candidate(results, name)["split_scores"]);
            assert_near(&scores(&results), &scores(&expected), 1e-5);
        }
    }
}

#[test]
fn the_target_in_other_units_is_a_leak_and_is_said_beside_the_verdict() {
    let rows = normals(0, 200, 4);
    let sandbox = Sandbox::with(table("a,b,fahrenheit,y", 200, |row| {
        let celsius = 20.0 + 5.0 * rows[row][0] + 3.0 * rows[row][2];
        format!("{},{:.1},{celsius:.2}", cells(&rows[row][..2]), 1.8 * celsius + 32.0)
    }));
    let leak = "`fahrenheit` is the target in other units";
    assert_mentions(&unwrapped(&sandbox.ok(&format!("{QUICK} --target y --quiet"))), &[leak, "left out"]);
    assert_eq!(sandbox.json_file("run/results.json")["features"], json!(["a", "b"]));
    let kept = sandbox.ok(&format!("{QUICK} --target y --quiet --set data.keep=[\"fahrenheit\"]"));
    assert_mentions(&unwrapped(&kept), &[leak, "show a leak, not a prediction"]);
    assert_mentions(&sandbox.text("run/report.html"), &["show a leak, not a prediction"]);
}

#[test]
fn parts_that_add_up_to_the_target_are_a_leak() {
    let rows = normals(0, 200, 4);
    let sandbox = Sandbox::with(table("a,casual,registered,y", 200, |row| {
        let row = &rows[row];
        let casual = (50.0 + 10.0 * (row[0] + row[1])).round();
        let registered = (300.0 + 40.0 * (row[0] + row[2])).round();
        format!("{},{casual},{registered},{}", row[0], casual + registered)
    }));
    let output = sandbox.ok(&format!("{QUICK} --target y --quiet"));
    assert_mentions(&unwrapped(&output), &["`casual`, `registered` add up to the target exactly"]);
    assert_eq!(sandbox.json_file("run/results.json")["features"], json!(["a"]));
}

#[test]
fn on_a_plane_networks_seldom_win_and_many_rows_show_that_linear_is_enough() {
    let wins = (0..20).filter(|&seed| network_wins(&Sandbox::with(plane(seed, 300)).json(TRAINED))).count();
    assert!(wins <= 1, "{wins} of 20");
    let results = Sandbox::with(plane(0, 3000)).json(TRAINED);
    assert_eq!(results["verdict"]["answer"], "linear-is-enough");
    // The noise has a variance of 1, and the target of 9 + 4 + 1.
    assert_near(&[figure(&results["verdict"]["rmse"])], &[1.0], 0.05);
    assert_near(&[figure(&results["verdict"]["r2"])], &[13.0 / 14.0], 0.01);
}

#[test]
fn on_the_built_in_hill_a_network_wins() {
    let command = "--set data.builtin=hill --set data.rows=400 --set model.hidden=[[32]] --set evaluation.repeats=1";
    let results = Sandbox::new().json(command);
    assert_eq!(results["task"], "regression");
    assert!(network_wins(&results));
}

#[test]
fn training_from_a_checkpoint_begins_with_its_predictions() {
    let sandbox = Sandbox::with(plane(0, 200));
    sandbox.json(TRAINED);
    fs::copy(sandbox.path("run/models/32.safetensors"), sandbox.path("start.safetensors")).unwrap();
    // The new rows have another mean and spread, which must not rescale what was learned.
    sandbox.write("t.csv", plane_as(1, 200, |y| format!("{:.3}", 2.0 * y + 5.0)));
    let command = "--data t.csv --target y --out more --set training.start_from=start.safetensors";
    sandbox.json(&format!("{command} --set training.epochs=1 --set training.learning_rate=1e-7"));
    assert_near(&predictions(&sandbox, "more/models/32"), &predictions(&sandbox, "start"), 1e-3);
    sandbox.refuses(&format!("{command} --set data.task=classification"), 2, &["data.task", "training.start_from"]);
}
