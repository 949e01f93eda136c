//! Parquet, frames, archives, encodings and the formats that are only named.

use std::fs;
use std::io::Write;

use ::zip::CompressionMethod;
use trainer::polars::prelude::*;

use super::xlsx::zipped;
use super::{Clean, PREDICT, trial, wait};
use crate::sandbox::*;

/// These rows of the trial, with labels as bytes and `wait` as a duration.
fn trial_frame(rows: std::ops::Range<usize>) -> DataFrame {
    let waits: Vec<i64> = rows.clone().map(|row| 1000 * wait(row) as i64).collect();
    let columns = vec![
        Column::new("y".into(), rows.clone().map(|row| [&b"a"[..], b"b"][row / 15]).collect::<Vec<_>>()),
        Column::new("x".into(), rows.map(|row| (row * 37 % 41) as f64 + 0.5).collect::<Vec<_>>()),
        Column::new("wait".into(), waits).cast(&DataType::Duration(TimeUnit::Milliseconds)).unwrap(),
    ];
    DataFrame::new_infer_height(columns).unwrap()
}

fn parquet(mut frame: DataFrame) -> Vec<u8> {
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes).finish(&mut frame).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

fn kept(predictions: &str, name: &str) -> Vec<String> {
    let column = predictions.lines().next().unwrap().split(',').position(|other| other == name).unwrap();
    predictions.lines().skip(1).map(|line| line.split(',').nth(column).unwrap().into()).collect()
}

#[test]
fn bytes_are_text_and_durations_are_seconds_in_parquet_and_in_a_frame() {
    let clean = Clean::of(&trial());
    clean.assert_same_as(parquet(trial_frame(0..30)));
    assert_eq!(clean.sandbox.json_file("other/results.json")["classes"], serde_json::json!(["a", "b"]));

    let mut frame = trial_frame(0..30);
    let lists: Vec<Series> = (0..30).map(|row| Series::new("".into(), [row % 2, 7])).collect();
    frame.with_column(Column::new("tags".into(), lists)).unwrap();
    let config = trainer::Config::load(clean.sandbox.path("run/config.toml")).unwrap();
    let results = serde_json::json!(trainer::Experiment::on_frame(&frame, config).run().unwrap().results);
    assert_eq!(results["features"], serde_json::json!(["x", "wait"]));
    assert_mentions(&results["data"]["format"], &["`tags` taken as empty"]);
}

#[test]
fn arrow_types_keep_their_values_or_are_named() {
    let sandbox = Clean::of(&trial()).sandbox;
    sandbox.write("t.parquet", include_bytes!("../../fixtures/arrow.parquet"));
    let columns = [
        ("clock", ["00:16:17", "", "01:00:00"]),
        ("uuid", ["9e3779b9-7f4a-4c15-b39c-c0605cedc835", "", "00000000-0000-0000-0000-000000000001"]),
        ("flag", ["1", "", "0"]),
        ("wait", ["90", "", "86400"]),
        ("bytes", ["no", "", "café"]),
        ("id", ["20240000001", "", "20240000008"]),
    ];
    for (name, cells) in columns {
        assert_eq!(kept(&sandbox.ok(&format!("{PREDICT} t.parquet --keep {name}")), name), cells);
    }
    for name in ["list", "vast"] {
        sandbox.refuses(&format!("{PREDICT} t.parquet --keep {name}"), 1, &[name, "nested or unknown type"]);
    }
}

#[test]
fn long_codes_stored_as_floats_stay_apart() {
    let mut frame = trial_frame(0..30);
    let codes: Vec<f64> = (0..30).map(|row| 20_240_000_001.0 + f64::from(row % 3)).collect();
    frame.with_column(Column::new("code".into(), codes)).unwrap();
    let results = Sandbox::with(parquet(frame)).quick("--target code --set data.task=classification");
    assert_eq!(results["classes"], serde_json::json!(["20240000001", "20240000002", "20240000003"]));
}

#[test]
fn a_partitioned_folder_is_one_table() {
    let clean = Clean::of(&trial());
    let sandbox = &clean.sandbox;
    let parts = [("y=a/part-2", 0..7), ("y=a/part-10", 7..15), ("y=%62/part-0", 15..30)];
    // `%62` is `b`, and the outer folders keep it last.
    for ((name, rows), outer) in parts.into_iter().zip(["1", "1", "2"]) {
        let path = sandbox.path(&format!("parts/{outer}/{name}.parquet"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, parquet(trial_frame(rows).drop("y").unwrap())).unwrap();
    }
    sandbox.write("parts/_SUCCESS", "");
    assert_eq!(clean.assert_same("parts"), "3 Parquet files");
    assert_eq!(sandbox.ok(&format!("{PREDICT} parts --keep y")), sandbox.ok(&format!("{PREDICT} t.csv --keep y")));
    sandbox.refuses(&format!("{PREDICT} parts -o parts/out.parquet"), 1, &["inside the folder"]);

    sandbox.write("parts/extra.parquet", parquet(trial_frame(0..3).drop("wait").unwrap()));
    sandbox.refuses("init parts --target y", 1, &["extra.parquet", "column `wait`"]);
    fs::create_dir(sandbox.path("parts/_delta_log")).unwrap();
    sandbox.refuses("init parts --target y", 1, &["Delta table"]);
}

#[test]
fn a_zipped_table_is_read_and_checked() {
    let csv = trial();
    let clean = Clean::of(&csv);
    for method in [CompressionMethod::Stored, CompressionMethod::DEFLATE] {
        let mut bytes = zipped(method, &[("data/t.csv", csv.as_bytes()), ("__MACOSX/data/._t.csv", b"\0")]);
        clean.assert_same_as(&bytes);
        bytes[100] ^= 1;
        clean.sandbox.write("bad.zip", bytes);
        clean.sandbox.refuses("init bad.zip --target y", 1, &["bad.zip"]);
    }
    let two = zipped(CompressionMethod::DEFLATE, &[("a.csv", csv.as_bytes()), ("b.csv", csv.as_bytes())]);
    Sandbox::with(two).refuses("init t.csv --target y", 1, &["zip of 2 files", "`a.csv`, `b.csv`"]);
}

#[test]
fn other_formats_are_named_with_a_way_out() {
    let spss = b"$FL2@(#) IBM SPSS STATISTICS\0\0";
    let cases: [(Vec<u8>, &[&str]); 9] = [
        (spss.into(), &["SPSS", "CSV"]),
        (zipped(CompressionMethod::DEFLATE, &[("survey.sav", spss)]), &["SPSS"]),
        (b"<stata_dta><header><release>118".into(), &["Stata", "export delimited"]),
        (b"\x72\x02\x01\x00\x03\x00".into(), &["Stata"]),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!".into(), &["SAS", "PROC EXPORT"]),
        (gzip(b"X\n\0\0\0\x03"), &["R data", "write.csv"]),
        (gzip(&parquet(trial_frame(0..3))), &["unpack it"]),
        (b"\r\n<HTML><table><tr><td>1".into(), &["HTML"]),
        (br#"{"x": 1, "y": 2}"#.into(), &["JSON"]),
    ];
    for (bytes, words) in cases {
        Sandbox::with(bytes).refuses("init t.csv --target y", 1, words);
    }
    assert_mentions(
        &Sandbox::with(IRIS.replace("sepal_length", "PAR1")).ok("init t.csv --target species"),
        &["`PAR1`"],
    );
}

#[test]
fn a_lone_sign_does_not_decide_the_encoding_but_words_do() {
    let cases = [
        (encoding_rs::WINDOWS_1252, ["£10 plus", "£5"]),
        (encoding_rs::WINDOWS_1250, ["mężczyzna", "Łódź"]),
        (encoding_rs::WINDOWS_1251, ["Москва", "нет"]),
        (encoding_rs::SHIFT_JIS, ["いいえ", "東京"]),
    ];
    for (encoding, labels) in cases {
        let csv = table("x,y", 200, |row| format!("{}.5,{}", row * 37 % 211, labels[row % 2]));
        assert_mentions(&Sandbox::with(encoding.encode(&csv).0).ok("init t.csv --target y"), &labels);
    }
}
