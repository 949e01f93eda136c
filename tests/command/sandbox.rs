//! An empty folder to run the command in, and small tables to run it on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

pub const IRIS: &str = include_str!("../../src/dataset/iris.csv");
/// A small experiment on `t.csv`, for tests that are not about how well it trains.
pub const QUICK: &str =
    "--data t.csv --out run --set model.hidden=[[4]] --set training.epochs=3 --set evaluation.repeats=1";

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `table` as `t.csv`.
    pub fn with(table: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write("t.csv", table);
        sandbox
    }

    /// With a copy of a folder of the project, under the same name.
    pub fn with_copy_of(folder: &str) -> Self {
        fn copy(from: &Path, to: &Path) {
            fs::create_dir_all(to).unwrap();
            for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
                match (entry.path(), to.join(entry.file_name())) {
                    (from, to) if from.is_dir() => copy(&from, &to),
                    (from, to) => drop(fs::copy(from, to).unwrap()),
                }
            }
        }
        let sandbox = Self::new();
        copy(&project().join(folder), &sandbox.path(folder));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn json_file(&self, name: &str) -> Value {
        serde_json::from_slice(&self.bytes(name)).unwrap()
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trainer"));
        let backend = if cfg!(feature = "flex") { "flex" } else { "auto" };
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env("TRAINER_BACKEND", backend);
        command
    }

    /// Standard output and standard error, of a command that must exit with `status`.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> [String; 2] {
        let Output { status: found, stdout, stderr } = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "trainer {arguments}\n{stdout}\n{stderr}");
        assert!(!stderr.contains("internal fault"), "trainer {arguments} panicked");
        [stdout, stderr]
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let [stdout, _] = self.run(arguments, 0);
        stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// The results of the quick experiment.
    #[track_caller]
    pub fn quick(&self, arguments: &str) -> Value {
        self.json(&format!("{QUICK} {arguments}"))
    }

    /// The command must fail with this status and a short message that holds all of `words`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, words: &[&str]) {
        let [_, message] = self.run(arguments, status);
        assert_mentions(&message, words);
        assert!(message.lines().count() <= 12, "{message}");
    }
}

#[track_caller]
pub fn assert_mentions(text: &impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "expected {words:?} in:\n{text}");
}

/// Every number in a JSON value, in order.
pub fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let miss =
        found.iter().zip(expected).find(|(found, expected)| !(0.0..=tolerance).contains(&(*found - *expected).abs()));
    assert!(miss.is_none(), "found and expected differ: {miss:?}");
}

pub fn candidate<'a>(results: &'a Value, name: &str) -> &'a Value {
    results["candidates"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap()
}

/// The cells of a CSV's data rows that are numbers, in order.
pub fn csv_numbers(csv: &str) -> Vec<f64> {
    csv.lines().skip(1).flat_map(|line| line.split(',')).filter_map(|cell| cell.parse().ok()).collect()
}

pub struct Random(pub Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(rand_distr::StandardNormal)
    }
}

/// A header, and a line for each row.
pub fn table(header: &str, rows: usize, line: impl FnMut(usize) -> String) -> String {
    [header.to_owned()].into_iter().chain((0..rows).map(line)).map(|line| line + "\n").collect()
}

/// Iris with more columns at the front. The closure gets each row's number, from 0.
pub fn iris_with(names: &str, cells: impl Fn(usize) -> String) -> String {
    let lines: Vec<&str> = IRIS.lines().collect();
    table(&format!("{names},{}", lines[0]), 150, |row| format!("{},{}", cells(row), lines[row + 1]))
}

/// Iris with one line, counted from 1, replaced.
pub fn iris_with_line(number: usize, line: &str) -> String {
    IRIS.lines().zip(1..).map(|(old, at)| format!("{}\n", if at == number { line } else { old })).collect()
}
