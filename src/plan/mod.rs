//! A config and a table go in, and a checked study comes out: its settings, and which rows train and score.

mod inputs;
mod networks;
mod scheme;
mod settings;
mod splits;
mod start;

pub(crate) use self::networks::Architecture;
pub use self::scheme::Scheme;
pub(crate) use self::settings::{LARGEST_BALANCED_SHARE, Settings};
pub(crate) use self::splits::{Round, RunSpec, SplitId, Splits};
use self::start::{Scorable, without_seen_targets};
use crate::config::{Config, Method, Precision};
use crate::dataset::Dataset;
use crate::train::Steps;
use crate::{Backend, Model, Note, Result};

/// All that is fixed before anything is fitted. Nothing changes it afterwards.
pub(crate) struct Study {
    pub settings: Settings,
    pub dataset: Dataset,
    pub splits: Splits,
    /// The checkpoint that networks start from.
    pub start: Option<Model>,
    pub backend: Backend,
    /// What a reader of the results must know about the splits and the training.
    pub notes: Vec<Note>,
}

impl Study {
    pub fn new(config: &Config, dataset: Dataset, start: Option<Model>, backend: Backend) -> Result<Self> {
        let dataset = without_seen_targets(dataset, start.as_ref());
        let scorable = Scorable::new(&dataset, start.as_ref());
        let mut notes = Vec::new();
        let scheme = match scorable.forced_scheme(config, &dataset, &mut notes)? {
            Some(scheme) => scheme,
            None => Scheme::resolve(config, &dataset, &scorable.own)?,
        };
        let splits = Splits::new(scheme, &dataset, &scorable, config, &mut notes)?;
        let settings = Settings::new(config, &dataset, scheme, &splits, start.as_ref())?;
        if settings.recipe.precision == Precision::Bf16 && !Steps::has_bf16(&backend, settings.recipe.step) {
            notes.push(Note::NoBf16);
        }
        Ok(Self { settings, dataset, splits, start, backend, notes })
    }

    /// The study cut down to one small split, to time its candidates on.
    pub fn on_trial(self, most_rows: usize) -> Self {
        Self { splits: self.splits.on_trial(most_rows), ..self }
    }

    /// For fitting one model on all rows, and scoring nothing. With no hidden layers it is linear.
    pub fn of_one_model(
        config: &Config,
        hidden: &[usize],
        dataset: Dataset,
        start: Option<Model>,
        backend: Backend,
    ) -> Result<Self> {
        let mut config = config.clone();
        let networks = Vec::from_iter((!hidden.is_empty()).then(|| hidden.to_vec()));
        config.model = config.model.with_hidden(Some(networks));
        config.output.baselines = Some(hidden.is_empty());
        config.check()?;
        config.evaluation.method = Some(Method::Resubstitution);
        let dataset = without_seen_targets(dataset, start.as_ref());
        let splits = Splits::only_refit(&dataset, config.seed);
        let settings = Settings::new(&config, &dataset, Scheme::Resubstitution, &splits, start.as_ref())?;
        Ok(Self { settings, dataset, splits, start, backend, notes: Vec::new() })
    }
}
