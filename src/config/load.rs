//! Reading and writing a config as TOML, with errors that give the line and the nearest valid key.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::Config;
use crate::wording::{nearest, quoted, shortened};
use crate::{Error, Result, limits};

impl Config {
    /// The default experiment for a column to predict.
    pub fn for_target(target: &str) -> Self {
        let mut config = Self::default();
        config.data.target = Some(target.into());
        config
    }

    /// Reads a config file. Its paths are taken relative to it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let origin = path.display().to_string();
        let mut bytes = Vec::new();
        if let Err(error) = File::open(path).and_then(|file| file.take(limits::CONFIG_BYTES).read_to_end(&mut bytes)) {
            return Err(Error::Syntax { origin, problem: format!("cannot read this config: {error}") });
        }
        if bytes.len() as u64 == limits::CONFIG_BYTES {
            return Err(Error::Syntax { origin, problem: "too large for a config; is it a table?".into() });
        }
        let mut config = parse(&crate::files::encoding_of(&bytes).decode(&bytes).0, &origin)?;
        for file in config.paths_mut().into_iter().flatten() {
            *file = path.parent().unwrap_or(Path::new("")).join(&file);
        }
        Ok(config)
    }

    /// Reads a config from TOML text.
    pub fn from_toml(text: &str) -> Result<Self> {
        parse(text, "config")
    }

    /// Applies one `KEY=VALUE`, where the value is TOML or a bare word.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let refuse = |problem: String| Error::Syntax { origin: shortened(assignment, 60), problem };
        let (key, text) =
            assignment.split_once('=').ok_or_else(|| refuse("expected KEY=VALUE, as in training.epochs=200".into()))?;
        let key = key.trim();
        let word = Value::String(text.trim().into());
        let value = text.trim().parse::<Value>().unwrap_or_else(|_| word.clone());

        // A key takes one spelling of a choice at a time, so an override displaces the others.
        let mut base = self.clone();
        match key {
            "model.hidden" => base.model = base.model.with_hidden(None),
            "model.depths" => base.model.hidden = None,
            "model.widths" | "model.parameters" => {
                (base.model.hidden, base.model.widths, base.model.parameters) = (None, None, None);
            }
            "data.path" | "data.builtin" => (base.data.path, base.data.builtin) = (None, None),
            _ => {}
        }
        let settings = Table::try_from(&base).map_err(|error| refuse(error.to_string()))?;
        let with = |value: Value| -> std::result::Result<Self, String> {
            let mut settings = Value::Table(settings.clone());
            let mut place = &mut settings;
            for part in key.split('.') {
                let table = place.as_table_mut().ok_or_else(|| format!("there is no key {}", quoted(key)))?;
                place = table.entry(part).or_insert_with(|| Table::new().into());
            }
            *place = value;
            settings.try_into().map_err(|error: toml::de::Error| explain(error.message()))
        };
        let lenient = |problem| with(word).or_else(|_| with(vec![value.clone()].into())).map_err(|_| refuse(problem));
        *self = with(value.clone()).or_else(lenient)?;
        Ok(())
    }

    /// The config as TOML, with absolute paths so that it can be run from anywhere.
    pub fn to_toml(&self) -> Result<String> {
        let mut config = self.clone();
        for file in config.paths_mut().into_iter().flatten() {
            *file = std::path::absolute(&file).map_err(Error::reading(&file.clone()))?;
        }
        toml::to_string(&config).map_err(|error| Error::Syntax { origin: "config".into(), problem: error.to_string() })
    }

    pub(crate) fn paths_mut(&mut self) -> [&mut Option<PathBuf>; 3] {
        [&mut self.data.path, &mut self.evaluation.test, &mut self.training.start_from]
    }
}

fn parse(text: &str, origin: &str) -> Result<Config> {
    toml::from_str(text).map_err(|error| {
        let mut problem = explain(error.message());
        let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
            return Error::Syntax { origin: origin.into(), problem };
        };
        let index = before.matches('\n').count();
        let line = text.lines().nth(index).unwrap_or_default();
        if line.contains(['“', '”', '‘', '’']) {
            problem += "; TOML needs straight quotes";
        } else if line.contains('\\') {
            problem += "; put a path with backslashes in 'single quotes'";
        }
        Error::Syntax { origin: format!("{origin}, line {} ({})", index + 1, quoted(line.trim())), problem }
    })
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`" to name the nearest choice.
fn explain(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let (Some(word), true) = (words.next(), message.starts_with("unknown ")) else {
        return shortened(message.trim(), 200);
    };
    let choices: Vec<&str> = words.collect();
    if message.starts_with("unknown variant") {
        return format!("unknown value {}; choose from {}", quoted(word), choices.join(", "));
    }
    let in_section = |section: &&str| toml::from_str::<Config>(&format!("[{section}]\n{word} = 0")).err();
    let home = ["data", "model", "training", "evaluation", "cca", "output"]
        .iter()
        .find(|section| in_section(section).is_none_or(|error| error.message().starts_with("invalid")));
    match home {
        Some(section) if word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            format!("unknown key {} here; it belongs in [{section}], as {section}.{word}", quoted(word))
        }
        _ => format!("unknown key {}; did you mean `{}`?", quoted(word), nearest(word, choices).unwrap_or_default()),
    }
}
