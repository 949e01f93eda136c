//! Files as people have them give the clean file's result, or a message with the cause.

use std::io::Write;

use serde_json::{Value, json};
use trainer::polars::prelude::*;

use crate::sandbox::*;

/// Every candidate's scores, which follow from every cell.
fn scores(table: impl AsRef<[u8]>, target: &str) -> Value {
    Sandbox::with(table).quick(&format!("--target {target} --set output.report=false"))["candidates"].clone()
}

fn each_line(table: &str, change: impl Fn(&str) -> String) -> String {
    table.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn other_dialects_read_as_the_clean_file() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(IRIS.as_bytes()).unwrap();
    let accented = IRIS.replace("sepal_length", "longueur_sépale").replace("petal_width", "pétale_à_côté");
    let dialects: [(&str, Vec<u8>); 15] = [
        ("semicolons and decimal commas", IRIS.replace(',', ";").replace('.', ",").into()),
        ("tabs", IRIS.replace(',', "\t").into()),
        ("runs of spaces", each_line(IRIS, |line| format!("  {} ", line.replace(',', "   "))).into()),
        ("comma and space", IRIS.replace(',', ", ").into()),
        ("all quoted", each_line(IRIS, |line| format!("\"{}\"", line.replace(',', "\",\""))).into()),
        ("titles", format!("Iris, measured in 1935\n\nCentimetres,,,,\n{IRIS}").into()),
        ("blank lines and a row of commas", format!("{},,,,\n\n", IRIS.replace("\n5.0", "\n\n5.0")).into()),
        ("BOM and CRLF", format!("\u{feff}{}", IRIS.replace('\n', "\r\n")).into()),
        ("bare returns", IRIS.replace('\n', "\r").into()),
        ("no final newline", IRIS.trim_end().into()),
        ("UTF-16", format!("\u{feff}{IRIS}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows-1252", encoding_rs::WINDOWS_1252.encode(&accented).0.into()),
        ("a row of totals", format!("{IRIS}876.5,458.6,563.7,179.9,Total\n").into()),
        ("gzip", gzip.finish().unwrap()),
        ("labels in other spellings", IRIS.replacen("setosa", "Setosa", 3).replacen("setosa", "setosa ", 3).into()),
    ];
    let clean = scores(IRIS, "species");
    for (name, table) in dialects {
        assert_eq!(scores(table, "Species"), clean, "{name}");
    }
    assert_eq!(scores(IRIS.split_once('\n').unwrap().1, "5"), clean, "no header");
    assert_eq!(scores(include_bytes!("../fixtures/iris.xlsx"), "species"), clean, "a workbook with a title and notes");
}

#[test]
fn parquet_reads_as_the_clean_file() {
    let rows: Vec<Vec<&str>> = IRIS.lines().map(|line| line.split(',').collect()).collect();
    let columns = (0..5).map(|at| {
        let text = Column::new(rows[0][at].into(), rows[1..].iter().map(|row| row[at]).collect::<Vec<_>>());
        if at < 4 { text.cast(&DataType::Float64).unwrap() } else { text }
    });
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes).finish(&mut DataFrame::new_infer_height(columns.collect()).unwrap()).unwrap();
    assert_eq!(scores(&bytes, "species"), scores(IRIS, "species"));
    Sandbox::with(&bytes[..bytes.len() / 2]).refuses("--data t.csv --target species", 1, &["t.csv", "Parquet"]);
}

#[test]
fn the_whole_column_decides_its_type() {
    let rows = 60_000;
    let line = |row: usize| match row + 1 == rows {
        true => "2.5,x,b".into(),
        false => format!("{},{},{}", row * 7919 % 1000, row % 2 + 1, ["a", "b"][row % 3 / 2]),
    };
    let sandbox = Sandbox::with(table("amount,code,y", rows, line));
    assert_mentions(
        &sandbox.ok("init t.csv --target y --set data.categorical=code"),
        &["number      `amount`", "`code` (3 levels)"],
    );
    sandbox.refuses("init t.csv --target y", 1, &["line 60001", "`x`", "`code`", "data.categorical"]);
}

#[test]
fn a_line_that_cannot_be_read_is_named() {
    let cases: [(&str, &[&str]); 5] = [
        ("5.0,\"12,5 kg\",1.4,0.2,setosa", &["`12,5 kg`", "`sepal_width`"]),
        ("5.0,inf,1.4,0.2,setosa", &["`inf`", "`sepal_width`"]),
        ("5.0,3.1,1.4", &["3 cells", "5 columns"]),
        ("5.0,3.1,1.4,0.2,setosa,extra", &["6 cells"]),
        ("5.0,3.1,1.4,0.2,\"setosa", &["quote"]),
    ];
    for (line, words) in cases {
        Sandbox::with(iris_with_line(140, line)).refuses(
            "--data t.csv --target species",
            1,
            &[words, &["line 140"]].concat(),
        );
    }
    let inches = iris_with("pot", |row| ["6\"", "8\"", "none"][row % 3].into());
    assert_eq!(Sandbox::with(inches).quick("--target species")["rows"], 150);
}

#[test]
fn missing_cells_are_counted_and_filled_or_dropped() {
    let sandbox = Sandbox::with(iris_with("height,soil", |row| {
        let height =
            ["NA", "?", "nan", ""].get(row).map_or_else(|| format!("{}.5", row * 37 % 11), ToString::to_string);
        format!("{height},{}", ["None", "unknown", "", "clay"][row % 4])
    }));
    assert_mentions(&sandbox.quick("--target species")["data"]["columns"], &["4 missing", "4 levels, one for missing"]);
    let inputs = sandbox.json("inspect run/model.safetensors")["inputs"].clone();
    assert_mentions(&inputs, &["height=(missing)", "soil=(missing)", "soil=None", "soil=unknown"]);
    assert_eq!(sandbox.quick("--target species --set data.drop_incomplete=true")["rows"], 146);
}

#[test]
fn names_must_differ_if_only_in_case() {
    Sandbox::with(IRIS.replace("sepal_width", "sepal_length")).refuses(
        "--data t.csv --target species",
        1,
        &["both named"],
    );
    let results = Sandbox::with(IRIS.replace("sepal_width", "Sepal_Length")).quick("--target species");
    assert_eq!(results["features"], json!(["sepal_length", "Sepal_Length", "petal_length", "petal_width"]));
}

#[test]
fn a_first_row_that_may_be_either_names_the_setting() {
    let sandbox = Sandbox::with("a,1,x\n2.5,2.5,y\n3.5,1.5,x\n1.5,4.5,y\n0.5,0.5,x\n");
    sandbox.refuses("--data t.csv --target 3", 1, &["data.header"]);
}

#[test]
fn labels_are_merged_dropped_and_recoded_openly() {
    let line = |row: usize| format!("{}.5,{}", row * 13 % 17, ["0", "1", "1.0", "2", ""][row % 5]);
    let sandbox = Sandbox::with(table("x,y", 100, line).split_once('\n').unwrap().1);
    let results = sandbox.quick("--target grade --set data.names=['dose','grade']");
    assert_eq!(results["data"]["classes"], json!([["0", 20], ["1", 40], ["2", 20]]));
    assert_mentions(&results["data"]["notes"], &["20 rows left out for having no target", "`1.0`"]);
    let recoded = sandbox.quick("--target 2 --set data.labels={well=['0'],ill=[1,2]}");
    assert_eq!(recoded["data"]["classes"], json!([["ill", 60], ["well", 20]]));
    assert_eq!(sandbox.json("evaluate run/model.safetensors t.csv")["rows"], 80);
}

#[test]
fn an_accent_is_one_letter_however_it_is_typed_and_a_stray_mark_is_named() {
    let sandbox = Sandbox::with(iris_with("cafe\u{301},soil", |row| {
        ["th\u{e9},clay", "the\u{301},sand", "eau,clay.", "eau,sand"][row % 4].into()
    }));
    let data = &sandbox
        .quick("--target species --set data.features=['caf\u{e9}','soil'] --set evaluation.metric=Log_Loss")["data"];
    assert_mentions(data, &["2 levels", "only the last mark", "`clay.`"]);
}

#[test]
fn what_pandas_and_numpy_write_reads_as_the_clean_file() {
    let clean = scores(IRIS, "species");
    let rows = IRIS.split_once('\n').unwrap().1;
    let indexed = table(",0,1,2,3,4", 150, |row| format!("{row},{}", rows.lines().nth(row).unwrap()));
    assert_eq!(scores(indexed, "4"), clean);
    assert_eq!(scores(format!("# {}", IRIS.replace(',', " ")), "species"), clean);
    assert_eq!(scores(include_bytes!("../fixtures/pandas.parquet"), "species"), clean);
    let labels = table("x,y", 40, |row| format!("{}.5,{}.000000000000000000e+00", row * 7 % 11, row % 2));
    assert_eq!(Sandbox::with(labels).quick("--target y")["classes"], json!(["0", "1"]));
}

#[test]
fn labels_that_look_like_other_things_can_be_kept() {
    let sandbox = Sandbox::with(IRIS.replace("setosa", "3.1").replace("versicolor", "3.10").replace("virginica", "NA"));
    let apart = "--target species --set data.match_case=true";
    assert_mentions(&sandbox.quick(apart)["data"]["notes"], &["If `NA` is a class"]);
    assert_eq!(sandbox.quick(&format!("{apart} --set data.missing=[]"))["classes"], json!(["3.1", "3.10", "NA"]));
    assert_eq!(sandbox.json("evaluate run/model.safetensors t.csv")["rows"], 150);
}
