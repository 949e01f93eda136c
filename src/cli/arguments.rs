//! The command line, as clap parses it.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint, value_parser};
use trainer::{BackendChoice, Shard};

const EXAMPLES: &str = "Examples:
  trainer --data patients.csv --target outcome          Is a linear model enough?
  trainer --set data.builtin=iris                       The same on the built-in iris
  trainer --config configs/three_layers.toml            The paper's main experiment
  trainer init patients.csv --target outcome > my.toml  Start a config
  trainer --config my.toml --set training.epochs=200    Override a key
  trainer predict artifacts/patients/model.safetensors new.csv -o predictions.csv";

/// Does your table need more than a linear model, and if so how deep and how wide?
#[derive(Parser)]
#[command(name = "trainer", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub experiment: ExperimentArguments,
    /// auto, flex, ndarray, wgpu, or wgpu:N for a device that `trainer devices` lists
    #[arg(long, global = true, env = "TRAINER_BACKEND", default_value = "auto", value_name = "NAME")]
    pub backend: BackendChoice,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Leave out progress and notes
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

#[derive(Args, Default, PartialEq)]
pub struct ExperimentArguments {
    /// A TOML file that describes the experiment
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The table: CSV, TSV or whitespace-separated text (gzip too), Parquet or xlsx
    #[arg(long, value_name = "TABLE")]
    pub data: Option<PathBuf>,
    /// The column to predict, of classes or numbers, by name or by position from 1
    #[arg(long, value_name = "COLUMN")]
    pub target: Option<String>,
    /// Override a config key with a TOML value or a bare word (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The run folder [default: artifacts/<config or table name>]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    /// Print only results.json
    #[arg(long)]
    pub json: bool,
    /// Give the account of the table, the plan, and its likely time and memory, and train nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Reuse nothing; an earlier run in the folder is moved aside
    #[arg(long)]
    pub fresh: bool,
    /// Make the run folder ready for shards, moving another experiment aside, and train nothing
    #[arg(long, conflicts_with_all = ["shard", "dry_run"])]
    pub prepare: bool,
    /// Do share I of N in a shared run folder; the same command without --shard then finishes
    #[arg(long, value_name = "I/N", conflicts_with = "fresh")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct TableArguments {
    /// The table
    pub table: PathBuf,
    /// Override a config key, as in data.separator=";" (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args)]
pub struct OutputArguments {
    /// A .csv or .parquet file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Columns of the table to copy to the output, such as an identifier
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub keep: Vec<String>,
}

#[derive(Args)]
pub struct ThresholdArgument {
    /// Of two classes, predict the positive one from this probability up [default: the model's own]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    pub threshold: Option<f64>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print a commented config that fits a table
    #[command(after_help = "Example:\n  trainer init patients.csv --target outcome > patients.toml")]
    Init {
        #[command(flatten)]
        table: TableArguments,
        /// The column to predict, of classes or numbers, by name or by position from 1
        #[arg(long, value_name = "COLUMN")]
        target: String,
    },
    /// Write each row's predicted class and probabilities, or its number and 90% interval
    #[command(after_help = "Example:\n  trainer predict model.safetensors new.csv --keep id -o predictions.csv")]
    Predict {
        /// A checkpoint
        model: PathBuf,
        #[command(flatten)]
        table: TableArguments,
        #[command(flatten)]
        output: OutputArguments,
        #[command(flatten)]
        threshold: ThresholdArgument,
    },
    /// Score a model on labelled rows
    #[command(
        after_help = "Examples:\n  trainer evaluate model.safetensors test.csv --by site --report validation.html\n  trainer evaluate model.safetensors test.csv --set 'data.labels={ ill = [\"sick\"] }'"
    )]
    Evaluate(EvaluateArguments),
    /// Show a model's layers, columns and classes, and how it was trained
    #[command(after_help = "Example:\n  trainer inspect model.safetensors")]
    Inspect {
        /// A checkpoint
        model: PathBuf,
        /// Print only JSON
        #[arg(long)]
        json: bool,
    },
    /// Write what each column added for each row, or the exact linear model that applies there
    #[command(
        after_help = "Examples:\n  trainer explain model.safetensors new.csv --contributions --keep id\n  trainer explain model.safetensors iris.csv --class virginica --against versicolor"
    )]
    Explain {
        /// A checkpoint
        model: PathBuf,
        #[command(flatten)]
        table: TableArguments,
        #[command(flatten)]
        output: OutputArguments,
        /// Give what each column added, beside a typical row, and the top three reasons in words
        #[arg(long)]
        contributions: bool,
        #[command(flatten)]
        threshold: ThresholdArgument,
        /// The class to explain [default: the positive class of two, or else the predicted one]
        #[arg(long, allow_hyphen_values = true)]
        class: Option<String>,
        /// The class to set it against [default: the likeliest other one]
        #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
        against: Option<String>,
    },
    /// Canonical correlation analysis of features against a target, or of two blocks of columns
    #[command(
        after_help = "Examples:\n  trainer cca iris.csv --target species\n  trainer cca savings.csv --x pop15,pop75 --y sr,dpi,ddpi --scores scores.csv"
    )]
    Cca(CcaArguments),
    /// Write a model as ONNX, with its scaling and filling inside the graph
    #[command(after_help = "Example:\n  trainer export model.safetensors --columns -o model.onnx")]
    Export {
        /// A checkpoint
        model: PathBuf,
        /// The file to write
        #[arg(short, long, value_name = "FILE.onnx")]
        output: PathBuf,
        /// Take the table's own columns, text included, in place of one matrix of numbers and indicators
        #[arg(long)]
        columns: bool,
    },
    /// List the backends in this build and the GPUs that wgpu finds
    Devices,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  trainer completions bash > ~/.local/share/bash-completion/completions/trainer")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct EvaluateArguments {
    /// A checkpoint
    pub model: PathBuf,
    #[command(flatten)]
    pub table: TableArguments,
    #[command(flatten)]
    pub threshold: ThresholdArgument,
    /// Also score each level of this column apart, such as each site or sex
    #[arg(long, value_name = "COLUMN")]
    pub by: Option<String>,
    /// Also write a one-file report, with calibration and decision curves
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Print only JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("blocks").required(true).args(["target", "x"])))]
pub struct CcaArguments {
    #[command(flatten)]
    pub table: TableArguments,
    /// Set all features against this column's classes or numbers
    #[arg(long, value_name = "COLUMN", conflicts_with = "y")]
    pub target: Option<String>,
    /// The first block of columns
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "y")]
    pub x: Vec<String>,
    /// The second block of columns
    #[arg(long, value_name = "C,D", value_delimiter = ',', requires = "x")]
    pub y: Vec<String>,
    /// Added to the diagonals of the correlation matrices
    #[arg(long)]
    pub ridge: Option<f64>,
    /// Shuffles for the permutation test [default: 999, or none on a large table]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=10_000_000))]
    pub permutations: Option<u32>,
    /// Write each row's canonical variates to this .csv or .parquet file
    #[arg(long, value_name = "FILE")]
    pub scores: Option<PathBuf>,
    /// Print only JSON
    #[arg(long)]
    pub json: bool,
}
