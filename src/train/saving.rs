//! Saving a stack between epochs, so that a long job can be resumed.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::step::State;
use super::stopping::Monitor;
use super::training::Training;
use crate::model::sealed::{Bundle, Sealed};
use crate::model::to_floats;
use crate::{Result, files};

const NAMES: State<&str> =
    State { parameters: "parameters", first_moment: "first_moment", second_moment: "second_moment" };

/// All but the tensors. The monitors are borrowed for writing and owned on reading.
#[derive(Serialize, Deserialize)]
struct Header<Monitors> {
    owner: String,
    epoch: usize,
    monitors: Monitors,
}

impl Training<'_> {
    /// Writes all that is needed to go on from this epoch. `owner` names the experiment and the job.
    pub fn save(&self, path: &Path, owner: &str) -> Result<()> {
        let state = self.backend.guard(|| self.stack.state.clone().map(to_floats))?;
        let mut tensors = Bundle::default();
        tensors.add_list(NAMES.parameters, &state.parameters);
        tensors.add_list(NAMES.first_moment, &state.first_moment);
        tensors.add_list(NAMES.second_moment, &state.second_moment);
        for (index, monitor) in self.monitors.iter().enumerate() {
            tensors.add_list(&format!("best.{index}"), &monitor.best_parameters);
            tensors.add_list(&format!("history.{index}"), &monitor.history);
        }
        let header = Header { owner: owner.to_owned(), epoch: self.epoch, monitors: &self.monitors };
        files::write_unsynced(path, tensors.seal(&header))
    }

    /// Goes on from what [`Self::save`] wrote for the same owner. After an error nothing has changed.
    pub fn restore(&mut self, path: &Path, owner: &str) -> Result<()> {
        let file = Sealed::open(path)?;
        let mut header: Header<Vec<Monitor>> = file.content()?;
        if header.owner != owner || header.monitors.len() != self.runs.len() || header.epoch > self.recipe.epochs {
            return Err(file.fault("holds the state of another experiment or job"));
        }
        let size = self.stack.shape.parameters();
        for (index, monitor) in header.monitors.iter_mut().enumerate() {
            let best_size = if monitor.best.is_some() { size } else { 0 };
            monitor.best_parameters = file.tensor(&format!("best.{index}"), &[best_size])?;
            monitor.history = file.list(&format!("history.{index}"))?;
        }
        let read = NAMES.map(|name| file.tensor::<f32>(name, &[self.runs.len() * size]));
        let state = State {
            parameters: read.parameters?,
            first_moment: read.first_moment?,
            second_moment: read.second_moment?,
        };
        self.stack.state = self.backend.guard(|| state.map(|values| self.stack.upload(values)))?;
        self.epoch = header.epoch;
        self.monitors = header.monitors;
        Ok(())
    }
}
