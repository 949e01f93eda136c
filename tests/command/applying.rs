//! `predict`, `evaluate` and `explain`.

use trainer::polars::prelude::{ParquetReader, SerReader};

use crate::sandbox::*;

const MODEL: &str = "run/models/4.safetensors";

fn trained_on(table: &str) -> Sandbox {
    let sandbox = Sandbox::with(table);
    sandbox.quick("--target species");
    sandbox
}

/// The table with only these columns, in this order.
fn pick(table: &str, columns: &[usize]) -> String {
    let line =
        |line: &str| columns.iter().map(|&at| line.split(',').nth(at).unwrap()).collect::<Vec<_>>().join(",") + "\n";
    table.lines().map(line).collect()
}

#[test]
fn columns_are_matched_by_name_or_else_by_count() {
    let sandbox = trained_on(IRIS);
    let command = format!("predict {MODEL} new.csv");
    let rows = IRIS.split_once('\n').unwrap().1;
    let expected = sandbox.ok(&format!("predict {MODEL} t.csv"));
    assert!(expected.starts_with("prediction,p_setosa,p_versicolor,p_virginica\n") && expected.lines().count() == 151);
    for table in [pick(IRIS, &[3, 1, 0, 2]), iris_with("extra", |_| "x".into()), rows.into(), pick(rows, &[0, 1, 2, 3])]
    {
        sandbox.write("new.csv", table);
        assert_eq!(sandbox.ok(&command), expected);
    }
    for (table, words) in [(pick(IRIS, &[0, 1, 2, 4]), "lacks `petal_width`"), (pick(rows, &[0, 1, 2]), "3 columns")] {
        sandbox.write("new.csv", table);
        sandbox.refuses(&command, 1, &[words]);
    }
}

#[test]
fn the_checkpoint_decides_types_and_no_row_affects_another() {
    let table = iris_with("bed", |row| ["1", "2", "x"][row % 3].into());
    let sandbox = trained_on(&table);
    let all = csv_numbers(&sandbox.ok(&format!("predict {MODEL} t.csv")));
    let first_two: String = table.lines().take(3).map(|line| format!("{line}\n")).collect();
    sandbox.write("new.csv", &first_two);
    assert_near(&csv_numbers(&sandbox.ok(&format!("predict {MODEL} new.csv"))), &all[..6], 1e-6);
    sandbox.write("new.csv", first_two + "new,5.0,3.0,,0.2,setosa\n");
    let [output, notes] = sandbox.run(&format!("predict {MODEL} new.csv"), 0);
    assert_eq!(output.lines().count(), 4);
    assert_mentions(&notes, &["1 cell of `bed`", "not seen in training", "1 cell of `petal_length`"]);
}

#[test]
fn many_chunks_keep_their_order_and_their_carried_column() {
    let sandbox = trained_on(IRIS);
    let lines: Vec<&str> = IRIS.lines().collect();
    sandbox.write(
        "new.csv",
        table(&format!("id,{}", lines[0]), 90_000, |row| format!("{row:06},{}", lines[1 + row % 150])),
    );
    let output = sandbox.ok(&format!("predict {MODEL} new.csv --keep id"));
    assert!(output.lines().skip(1).enumerate().all(|(row, line)| line.ends_with(&format!(",{row:06}"))));
    sandbox.ok(&format!("predict {MODEL} new.csv -o out.parquet"));
    let frame = ParquetReader::new(std::fs::File::open(sandbox.path("out.parquet")).unwrap());
    assert_eq!((output.lines().count(), frame.finish().unwrap().shape()), (90_001, (90_000, 4)));
}

#[test]
fn evaluate_lists_unknown_labels_and_knows_its_training_table() {
    let sandbox = trained_on(IRIS);
    let own = sandbox.json(&format!("evaluate {MODEL} t.csv"));
    assert_eq!(own["is_training_table"], true);
    sandbox.write("new.csv", IRIS.replace("setosa", "setosa."));
    sandbox.refuses(&format!("evaluate {MODEL} new.csv"), 1, &["`setosa.`", "data.labels"]);
    let mapped = sandbox.json(&format!("evaluate {MODEL} new.csv --set data.labels={{setosa=['setosa.']}}"));
    assert_eq!(mapped["accuracy"], own["accuracy"]);
}

#[test]
fn an_output_never_replaces_an_input() {
    let sandbox = trained_on(IRIS);
    let model = sandbox.bytes(MODEL);
    for output in ["./t.csv", MODEL] {
        sandbox.refuses(&format!("predict {MODEL} t.csv -o {output}"), 1, &["is an input"]);
        sandbox.refuses(&format!("evaluate {MODEL} t.csv --report {output}"), 1, &["is an input"]);
    }
    sandbox.refuses(&format!("export {MODEL} -o {MODEL}"), 1, &["is an input"]);
    sandbox.refuses(&format!("predict {MODEL} t.csv -o nowhere/out.csv"), 1, &["cannot write", "nowhere"]);
    sandbox.write("out.csv", "earlier");
    sandbox.write("new.csv", iris_with_line(100, "1,2"));
    sandbox.refuses(&format!("predict {MODEL} new.csv -o out.csv"), 1, &["line 100"]);
    assert_eq!(
        (sandbox.text("t.csv"), sandbox.bytes(MODEL), sandbox.text("out.csv")),
        (IRIS.into(), model, "earlier".into())
    );
}

#[test]
fn class_names_stay_text() {
    let sandbox = trained_on(&IRIS.replace("setosa", "=1+1").replace("versicolor", "<b>x").replace("virginica", "-1"));
    let output = sandbox.ok("predict run/models/cca.safetensors t.csv");
    assert_mentions(&output, &["\n'=1+1,", "\n-1,"]);
    assert!(!output.contains("\n=") && !sandbox.text("run/held_out.csv").contains(",="));
    for file in ["run/report.html", "run/figures/confusion.svg"] {
        assert!(!sandbox.text(file).contains("<b>x") && sandbox.text(file).contains("&lt;b&gt;x"), "{file}");
    }
}

#[test]
fn an_explanation_rebuilds_the_predicted_odds_from_the_tables_own_numbers() {
    let sandbox = trained_on(IRIS);
    let output = sandbox.ok(&format!("explain {MODEL} t.csv --class virginica --against setosa"));
    assert!(output.starts_with("prediction,class,against,log_odds,intercept,w_sepal_length,"));
    let local = csv_numbers(&output);
    let inputs = csv_numbers(IRIS);
    let probabilities = csv_numbers(&sandbox.ok(&format!("predict {MODEL} t.csv")));
    assert_eq!(local.len(), 6 * 150);
    for ((local, inputs), p) in local.chunks(6).zip(inputs.chunks(4)).zip(probabilities.chunks(3)) {
        let rebuilt = local[1] + local[2..].iter().zip(inputs).map(|(weight, input)| weight * input).sum::<f64>();
        assert_near(&[local[0], rebuilt], &[(p[2] / p[0]).ln(); 2], 1e-4);
    }
    assert_ne!(sandbox.quick("--target species --set cca.rule=per-class")["verdict"]["baseline"], "cca");
    sandbox.refuses("explain run/models/cca.safetensors t.csv", 1, &["per-class"]);
    sandbox.refuses("export run/models/cca.safetensors -o m.onnx", 1, &["per-class"]);
}

#[test]
fn the_training_file_settles_what_a_few_rows_cannot() {
    let german = iris_with("soil", |row| ["clay", "sand"][row % 2].into()).replace(',', ";").replace('.', ",");
    let sandbox = trained_on(&german);
    let predict = |rows: &str| {
        sandbox.write("new.csv", rows);
        sandbox.ok(&format!("predict {MODEL} new.csv"))
    };
    assert_eq!(predict("clay,\"4,125\",3,1,0\n"), predict("clay,4.125,3,1,0\n"));
    assert_eq!(predict("peat,5,3,1,2\n").lines().count(), 2);
    assert_eq!(predict(",,,,0.2\nclay,5,3,1,0\nsand,6,3,4,1\n").lines().count(), 4);
    sandbox.write("new.csv", "clay\t4.125\t3\t1\t0\n");
    sandbox.refuses(&format!("predict {MODEL} new.csv"), 1, &["`4.125`", "data.decimal"]);
}

#[test]
fn a_line_of_empty_cells_keeps_its_place_in_the_output() {
    let sandbox = trained_on(&iris_with("soil", |row| ["clay", "sand"][row % 2].into()));
    let header = "soil,sepal_length,sepal_width,petal_length,petal_width,unused";
    let predict = |rows: usize, empty: &str, end: &str| {
        // Runs of empty lines start at the very first row, and cross the ends of the reader's chunks.
        let line = |row| if row % 50 < 40 { empty.into() } else { format!("clay,5,3,{row}e-5,1,{:0400}", 0) };
        sandbox.write("new.csv", table(header, rows, line) + end);
        sandbox.run(&format!("predict {MODEL} new.csv --keep soil"), 0)
    };
    let [expected, _] = predict(20_000, ",,,,,x", "");
    let [found, notes] = predict(20_000, ",,,,,", "\n,,,,,\n,,,,,\n");
    assert_eq!(found.lines().count(), 20_001);
    assert!(found == expected);
    assert_mentions(&notes, &["16000 lines"]);

    let sandbox = trained_on(&pick(IRIS, &[2, 4]));
    let predict = |text: &str| {
        sandbox.write("new.csv", text);
        sandbox.ok(&format!("predict {MODEL} new.csv"))
    };
    assert_eq!(
        predict("petal_length\r\n\r\n1.5\r\n\r\n\"\"\r\n5\r\n\r\n"),
        predict("petal_length\nNA\n1.5\nNA\nNA\n5\n")
    );
}

#[test]
fn cells_far_outside_the_training_range_are_counted_by_column() {
    let sandbox = trained_on(IRIS);
    let notes = |rows: &str| {
        sandbox.write("new.csv", format!("sepal_length,sepal_width,petal_length,petal_width\n{rows}"));
        let [_, notes] = sandbox.run(&format!("predict {MODEL} new.csv"), 0);
        notes
    };
    // Iris has sepals 4.3 to 7.9 long, and 2 to 4.4 wide.
    assert!(!notes("8.1,1.9,4,1\n4.3,4.4,4,1\n").contains("training range"));
    let found = notes(&format!("600,1.2,4,1\n{}5,1.9,7,1\n", "5,1.4,4.000000000,1\n".repeat(40_000)));
    assert_mentions(
        &found,
        &["40002 cells of `sepal_width` (as far as 1.20", "1 cell of `sepal_length` (as far as 600"],
    );
    assert!(!found.contains("petal"));
}

#[test]
fn a_threshold_changes_the_class_and_not_the_probabilities() {
    let sandbox = trained_on(IRIS);
    sandbox.refuses(&format!("predict {MODEL} t.csv --threshold 0.3"), 2, &["--threshold", "two classes", "has 3"]);
    let sandbox = trained_on(&IRIS.replace("setosa", "versicolor"));
    let model = "run/models/logistic.safetensors";
    let usual = sandbox.ok(&format!("predict {model} t.csv"));
    let lowered = sandbox.ok(&format!("predict {model} t.csv --threshold 0.05"));
    assert_ne!(lowered, usual);
    assert_eq!(csv_numbers(&lowered), csv_numbers(&usual));
    let explained = sandbox.ok(&format!("explain {model} t.csv --threshold 0.05"));
    assert_eq!(pick(&explained, &[0]), pick(&lowered, &[0]));
    for (line, probabilities) in lowered.lines().skip(1).zip(csv_numbers(&lowered).chunks(2)) {
        assert_eq!(line.starts_with("virginica"), probabilities[1] >= 0.05);
    }
    for wrong in ["0", "1", "-0.1", "20", "NaN"] {
        sandbox.refuses(&format!("evaluate {model} t.csv --threshold {wrong}"), 2, &["--threshold", "below 1"]);
    }
}
