//! A commented config that fits a table, for `trainer init`.

use std::fmt::Write;

use toml::Value;

use crate::config::Config;
use crate::dataset::{Dataset, open_source};
use crate::learn::Candidate;
use crate::plan::Study;
use crate::sweep::Jobs;
use crate::wording::shortened;
use crate::{Backend, BackendChoice, Error, Result};

/// Keys that the default plan fills in, shown as comments with those values.
const FILLED: &[(&str, &str, &str)] = &[
    ("data", "task", "\"classification\" or \"regression\""),
    ("model", "depths", "or list the networks: hidden = [[32], [64, 16]]"),
    ("model", "widths", "or compare depths at equal size: parameters = [1000, 10000]"),
    ("model", "members", "the most that the saved model may average"),
    ("model", "twin", "one more network, with ramps if the others have none and the reverse"),
    ("training", "recipe", "or \"plain\": Adam at a constant rate and nothing else"),
    ("training", "strength", "or \"light\", \"medium\" or \"strong\"; the keys below are for light"),
    ("training", "epochs", ""),
    ("training", "batch_size", "or \"full\""),
    ("training", "learning_rate", ""),
    ("training", "weight_decay", "more for a noisy table"),
    ("training", "sparsity", "more where many columns are useless"),
    ("training", "dropout", ""),
    ("evaluation", "method", "or \"holdout\", or give a test file: test = \"test.csv\""),
    ("evaluation", "folds", "to train on the past and score what follows, add time = \"date\""),
    ("evaluation", "dependence", "or \"none\", or name the unit: groups = \"patient\""),
    ("evaluation", "repeats", ""),
    ("evaluation", "until_settled", "end the repeats once more could not change the verdict"),
    ("evaluation", "seeds", "initialisations of each network on each split"),
    (
        "evaluation",
        "metric",
        "\"accuracy\", \"balanced-accuracy\", \"log-loss\" or \"auc\"; for numbers \"rmse\" or \"mae\"",
    ),
    ("evaluation", "margin", "the least gain that matters"),
    ("evaluation", "positive", ""),
    ("evaluation", "threshold", "the probability from which the positive class is predicted"),
    ("cca", "rule", "for classes, or \"per-class\""),
    ("output", "report", ""),
];

/// Reads the config's table, and writes a config that says how it was read and shows the defaults chosen for it.
pub fn starter_config(config: &Config) -> Result<String> {
    config.check()?;
    let dataset = Dataset::read(&open_source(config)?, config, None)?;
    let study = Study::new(config, dataset, None, Backend::new(BackendChoice::Auto)?)?;
    Jobs::new(&study, Candidate::all(&study), 1)?;
    let as_table = |config: &Config| {
        config.to_toml()?.parse::<toml::Table>().map_err(|error| Error::setting("config", error.to_string()))
    };
    let given = as_table(config)?;
    let filled = as_table(study.settings.as_config())?;
    let blank = as_table(&Config::default())?;
    let find =
        |table: &toml::Table, section: &str, key: &str| table.get(section).and_then(|keys| keys.get(key)).cloned();
    let comment = |line: &str| format!("# {}\n", shortened(line, 400));

    let mut text: String = study.dataset.account.to_string().lines().map(comment).collect();
    text += &comment(&format!("Scores will rest on {}.", study.dataset.units.summary()));
    let _ = writeln!(text, "#\n# Commented keys show their defaults for this table.\n\nseed = {}", config.seed);
    for section in ["data", "model", "training", "evaluation", "cca", "output"] {
        let _ = writeln!(text, "\n[{section}]");
        let set = given.get(section).and_then(Value::as_table).into_iter().flatten();
        for (key, value) in set.filter(|(key, value)| find(&blank, section, key).as_ref() != Some(value)) {
            let _ = writeln!(text, "{key} = {value}");
        }
        if section == "data" {
            text += "# exclude = []       # columns to leave out\n";
            text += "# keep = []          # columns to use although they look like identifiers\n";
            text += "# categorical = []   # numbers that are really codes\n";
        }
        for (_, key, remark) in
            FILLED.iter().filter(|(own, key, _)| *own == section && find(&given, section, key).is_none())
        {
            let line =
                find(&filled, section, key).map(|value| format!("{:<30}# {remark}", format!("{key} = {value} ")));
            text.extend(line.map(|line| comment(line.trim_end_matches(['#', ' ']))));
        }
    }
    Ok(text)
}
