//! The main job: from flags to an experiment, with its progress and its results on the terminal.

use std::path::{Path, PathBuf};

use trainer::{BackendChoice, Config, Event, Experiment, Result, Results, RunFile};

use super::arguments::ExperimentArguments;
use super::console::{Console, print, print_as};
use super::status::Status;

pub fn run(arguments: ExperimentArguments, backend: BackendChoice, console: Console) -> Result<()> {
    let config = arguments.config()?;
    let json = arguments.json;
    let folder = arguments.out.clone().unwrap_or_else(|| arguments.default_folder(&config));
    let mut status = Status::new(console);
    let listener = |event: Event| match event {
        Event::Busy(activity) => status.show(activity),
        Event::Progress(_) => {}
        event => {
            status.clear();
            announce(event, &folder, json, console);
        }
    };
    let experiment = Experiment::new(config).backend(backend).fresh(arguments.fresh).on_event(listener);
    if arguments.prepare {
        let prepared = experiment.prepare(&folder);
        status.clear();
        return prepared;
    }
    if arguments.dry_run {
        let forecast = experiment.folder(&folder).forecast();
        status.clear();
        return print_as(json, &forecast?);
    }
    if let Some(shard) = arguments.shard {
        let run = experiment.run_shard(shard, &folder);
        status.clear();
        print_as(json, &run?)?;
        console.note("\nWhen every shard has ended, the same command without --shard writes the results.");
        return Ok(());
    }
    let outcome = experiment.folder(&folder).run();
    status.clear();
    let outcome = outcome?;
    let results = &outcome.results;
    if json {
        print(trainer::to_json(results))?;
        let failed = results.candidates.iter().any(|candidate| candidate.failed_runs > 0);
        results.notes.iter().filter(|_| failed).for_each(|note| console.warn(format_args!("Note: {note}")));
        return Ok(());
    }
    let files = [("Model", RunFile::Model), ("Report", RunFile::Report), ("Results", RunFile::Results)];
    let written = files.iter().map(|(what, file)| (what, file.path_in(&folder))).filter(|(_, path)| path.exists());
    let lines: String = written.map(|(what, path)| format!("{what:<8}{}\n", path.display())).collect();
    print(format_args!("{}\n{}\n{lines}\n{}", results.details(), outcome.run, results.answer()))?;
    next_command(results, &folder).map_or(Ok(()), |command| print(format_args!("Next: {command}\n")))
}

/// `None` if no model is worth using.
fn next_command(results: &Results, folder: &Path) -> Option<String> {
    let model = RunFile::Model.path_in(folder);
    let model = shlex::try_quote(model.to_str()?).ok().filter(|_| results.has_model_to_use())?;
    let suggested = results.validation.as_ref().and_then(|found| found.suggested_threshold.as_ref());
    let threshold = suggested.map(|rates| format!(" --threshold {}", rates.threshold)).unwrap_or_default();
    Some(format!("trainer predict {model} TABLE{threshold} -o predictions.csv"))
}

fn announce(event: Event, folder: &Path, json: bool, console: Console) {
    let folder = folder.display();
    match event {
        Event::Planned { account, backend } if json => console.note(format_args!("{account}Backend: {backend}")),
        Event::Planned { account, backend } if !console.quiet => {
            drop(print(format_args!("{account}Backend: {backend}\n\n")))
        }
        Event::MovedAside { to, reason } => {
            console.warn(format_args!("The earlier run in {folder} was moved to {}: {reason}.", to.display()));
        }
        Event::Training { to_train, reused, resumed: true } => {
            console.note(format_args!("Resuming {folder}: reusing {reused} finished runs, with {to_train} to train."));
        }
        _ => {}
    }
}

impl ExperimentArguments {
    fn config(&self) -> Result<Config> {
        let mut config = self.config.as_ref().map(Config::load).transpose()?.unwrap_or_default();
        if let Some(path) = &self.data {
            config.data.path = Some(path.clone());
            config.data.builtin = None;
            config.data.rows = None;
        }
        if let Some(target) = &self.target {
            config.data.target = Some(target.as_str().into());
        }
        super::flags::apply_overrides(&mut config, &self.set)?;
        Ok(config)
    }

    fn default_folder(&self, config: &Config) -> PathBuf {
        let file = self.config.as_ref().or(config.data.path.as_ref()).map(|path| {
            if path.extension().is_some_and(|end| end == "gz") { path.with_extension("") } else { path.clone() }
        });
        let stem = file
            .as_deref()
            .and_then(Path::file_stem)
            .filter(|stem| !stem.to_string_lossy().trim_matches('.').is_empty());
        let builtin = config.data.builtin.map_or("run".into(), |table| format!("{table:?}").to_lowercase());
        Path::new("artifacts").join(stem.unwrap_or(builtin.as_ref()))
    }
}
