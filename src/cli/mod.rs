//! The only code that knows clap or prints.

mod arguments;
mod console;
mod experiment;
mod flags;
mod status;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser};
use trainer::config::ColumnRef;
use trainer::{Backend, BackendChoice, CcaAnalysis, CcaRequest, Config, Error, Model, Predictor, Result, Written};

use self::arguments::{Arguments, CcaArguments, Command, EvaluateArguments, TableArguments, ThresholdArgument};
use self::console::{Console, print, print_as};
use crate::files::PendingFile;

/// Runs the `trainer` command, and gives its exit status. The first argument is the program's name.
///
/// It prints, and sets the process's panic hook and thread pool, so it is for a program that does nothing else.
pub fn run_command_line(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    match Arguments::try_parse_from(arguments.into_iter().map(Into::<OsString>::into)) {
        Ok(arguments) => exit_status(arguments),
        // Help and the version come this way too.
        Err(error) => {
            let _ = error.print();
            error.exit_code() as u8
        }
    }
}

fn exit_status(arguments: Arguments) -> u8 {
    // Burn and Polars report some faults by panicking. The library turns those into errors, which say it better.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted != "full") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let (message, status) = match std::panic::catch_unwind(|| run(arguments)) {
        Ok(Ok(())) => return 0,
        // The reader of a pipe, such as `head`, has all that it wants.
        Ok(Err(Error::Io { source, .. })) if source.kind() == io::ErrorKind::BrokenPipe => return 0,
        Ok(Err(error)) => (flags::message(&error), if error.is_usage() { 2 } else { 1 }),
        Err(_) => {
            ("an internal fault stopped trainer; run again with RUST_BACKTRACE=full and report the output".into(), 1)
        }
    };
    let _ = writeln!(io::stderr(), "error: {message}");
    status
}

fn run(Arguments { command, experiment, backend, threads, quiet }: Arguments) -> Result<()> {
    if let Some(threads) = threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        pool.map_err(|error| Error::Limit(format!("cannot start {threads} threads: {error}")))?;
    }
    let console = Console { quiet };
    match command {
        None => experiment::run(experiment, backend, console),
        Some(command) if experiment == Default::default() => run_command(command, backend, console),
        Some(_) => Err(Error::Syntax {
            origin: "command line".into(),
            problem: "a subcommand's options go after its name".into(),
        }),
    }
}

fn run_command(command: Command, backend: BackendChoice, console: Console) -> Result<()> {
    let tell = |written: Written| {
        written.notes.iter().for_each(|note| console.warn(format_args!("Note: {note}")));
        console.note(format_args!("Rows written: {}, on {}.", written.rows, written.backend));
    };
    match command {
        Command::Init { table, target } => print(trainer::starter_config(&table.config(Some(&target))?)?),
        Command::Predict { model, table, output, threshold } => {
            let model = Model::load(model)?;
            let predictor = threshold.set(table.predictor(&model, backend)?)?.carry(columns(&output.keep));
            predictor.write_predictions(&*table.table, output.output.as_deref()).map(tell)
        }
        Command::Explain { model, table, output, contributions, threshold, class, against } => {
            let model = Model::load(model)?;
            let predictor = threshold.set(table.predictor(&model, backend)?)?.carry(columns(&output.keep));
            let write = if contributions { Predictor::write_contributions } else { Predictor::write_explanations };
            write(&predictor, table.table.as_path(), [class.as_deref(), against.as_deref()], output.output.as_deref())
                .map(tell)
        }
        Command::Evaluate(arguments) => evaluate(arguments, backend, console),
        Command::Inspect { model, json: true } => print(trainer::to_json(&Model::load(model)?.describe())),
        Command::Inspect { model, json: false } => print(Model::load(model)?),
        Command::Cca(arguments) => cca(arguments, backend),
        Command::Export { model, output, columns } => {
            let export = if columns { Model::export_onnx_columns } else { Model::export_onnx };
            export(&Model::load(model)?, &output)?;
            console.note(format_args!("Wrote {}.", output.display()));
            Ok(())
        }
        Command::Devices => devices(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "trainer", &mut script);
            print(String::from_utf8_lossy(&script))
        }
    }
}

fn columns(names: &[String]) -> Vec<ColumnRef> {
    names.iter().map(|name| name.as_str().into()).collect()
}

impl ThresholdArgument {
    fn set<'a>(&self, predictor: Predictor<'a>) -> Result<Predictor<'a>> {
        match self.threshold {
            Some(threshold) => predictor.threshold(threshold),
            None => Ok(predictor),
        }
    }
}

impl TableArguments {
    fn config(&self, target: Option<&str>) -> Result<Config> {
        let mut config = target.map(Config::for_target).unwrap_or_default();
        config.data.path = Some(self.table.clone());
        flags::apply_overrides(&mut config, &self.set)?;
        Ok(config)
    }

    fn predictor<'a>(&self, model: &'a Model, backend: BackendChoice) -> Result<Predictor<'a>> {
        const READING_KEYS: [&str; 9] =
            ["names", "separator", "decimal", "header", "skip_rows", "sheet", "encoding", "missing", "labels"];
        let config = self.config(None)?;
        let is_for_reading = |assignment: &&String| {
            assignment
                .trim()
                .strip_prefix("data.")
                .is_some_and(|key| READING_KEYS.iter().any(|known| key.starts_with(known)))
        };
        match self.set.iter().find(|assignment| !is_for_reading(assignment)) {
            Some(other) => {
                let problem = format!(
                    "the checkpoint settles this; here only these data keys apply: {}",
                    READING_KEYS.join(", ")
                );
                Err(Error::Setting { key: format!("--set {other}"), problem })
            }
            None => Ok(model.predictor().backend(backend).reading(config.data)),
        }
    }
}

fn evaluate(arguments: EvaluateArguments, backend: BackendChoice, console: Console) -> Result<()> {
    let EvaluateArguments { model: checkpoint, table, threshold, by, report, json } = arguments;
    let model = Model::load(&checkpoint)?;
    let predictor = threshold.set(table.predictor(&model, backend)?)?;
    let inputs = [checkpoint.as_path(), table.table.as_path()];
    let page = report.as_deref().map(|path| PendingFile::create_apart_from(path, &inputs)).transpose()?;
    let evaluation = match by {
        Some(column) => predictor.evaluate_by(&*table.table, column.as_str())?,
        None => predictor.evaluate(&*table.table)?,
    };
    console.note(format_args!("Evaluated on {}.", evaluation.backend));
    if let Some((page, path)) = page.zip(report) {
        page.finish_with(evaluation.report_html().as_bytes())?;
        console.note(format_args!("Wrote {}.", path.display()));
    }
    print_as(json, &evaluation)
}

fn cca(
    CcaArguments { table, target, x, y, ridge, permutations, scores, json }: CcaArguments,
    backend: BackendChoice,
) -> Result<()> {
    let mut config = table.config(target.as_deref())?;
    config.cca.ridge = ridge.or(config.cca.ridge);
    let blocks = target.is_none().then(|| [columns(&x), columns(&y)]);
    let request = CcaRequest { blocks, permutations: permutations.map(|count| count as usize), scores };
    print_as(json, &CcaAnalysis::run(&config, &request, &Backend::new(backend)?)?)
}

fn devices() -> Result<()> {
    let built_in = Backend::built_in();
    let gpus = Backend::gpus();
    let mut lines: Vec<String> =
        built_in.iter().filter(|&&name| name != "wgpu").map(|name| format!("{name:<9}CPU\n")).collect();
    lines.extend(gpus.iter().enumerate().map(|(index, gpu)| format!("wgpu:{index:<4}{gpu}\n")));
    if let Some(error) = gpus.is_empty().then(|| Backend::new(BackendChoice::Wgpu(None)).err()).flatten() {
        let cause = if let Error::Argument { problem, .. } = error { problem } else { error.to_string() };
        lines.push(format!("wgpu     none: {cause}\n"));
    }
    print(format_args!("{}\nauto takes {}.\n", lines.concat(), Backend::new(BackendChoice::Auto)?))
}
