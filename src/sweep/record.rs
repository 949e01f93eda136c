//! What a finished job leaves behind, in memory and as a file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::learn::{Divergence, Fitting};
use crate::model::sealed::{Bundle, Sealed};
use crate::model::{Outline, Pipeline};
use crate::plan::RunSpec;
use crate::task::{Predicted, Scores, Targets};
use crate::{Result, files};

/// One run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub run: RunSpec,
    pub status: Status,
    /// On the split's test rows, if it has any.
    pub scores: Option<Scores>,
    pub fitting: Fitting,
    /// The log-loss or RMSE on some of its training rows, in the first repeat.
    pub training_loss: Option<f64>,
    /// Under resubstitution, in place of the predictions.
    pub confusion: Vec<Vec<usize>>,
    /// For the split's test rows, if they are held out.
    #[serde(skip)]
    pub predicted: Option<Predicted>,
    #[serde(skip)]
    pub pipeline: Option<Pipeline>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Status {
    Finished,
    /// It stopped short, but can be used.
    NotConverged,
    Diverged(Divergence),
}

impl Fit {
    pub(super) fn diverged(run: RunSpec, divergence: Divergence) -> Self {
        Self {
            run,
            status: Status::Diverged(divergence),
            scores: None,
            fitting: Fitting::default(),
            training_loss: None,
            confusion: Vec::new(),
            predicted: None,
            pipeline: None,
        }
    }

    pub fn has_diverged(&self) -> bool {
        self.divergence().is_some()
    }

    pub fn divergence(&self) -> Option<Divergence> {
        if let Status::Diverged(divergence) = self.status { Some(divergence) } else { None }
    }

    pub fn has_failed(&self) -> bool {
        self.status != Status::Finished
    }

    /// Of the fits whose models are kept, the one with the least loss; of equals, the first.
    pub fn least_loss<'a>(fits: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        let loss = |fit: &Self| fit.scores.map_or(0.0, |scores| scores.loss());
        fits.filter(|fit| fit.pipeline.is_some()).min_by(|a, b| loss(a).total_cmp(&loss(b)))
    }
}

/// The training loss in one epoch, summed over runs.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct EpochLoss {
    pub sum: f64,
    pub runs: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Record {
    pub fits: Vec<Fit>,
    pub history: Vec<EpochLoss>,
}

#[derive(Serialize, Deserialize)]
struct Contents<Fits> {
    /// The experiment and the job.
    owner: String,
    fits: Fits,
    outlines: Vec<Option<Outline>>,
}

impl Record {
    /// A run that has ended keeps its last loss, so that the mean does not step where runs of different lengths end.
    pub(super) fn add_history(&mut self, mut epochs: impl ExactSizeIterator<Item = EpochLoss>) {
        let so_far = self.history.last().copied().unwrap_or_default();
        self.history.resize(self.history.len().max(epochs.len()), so_far);
        let mut more = EpochLoss::default();
        for total in &mut self.history {
            more = epochs.next().unwrap_or(more);
            total.sum += more.sum;
            total.runs += more.runs;
        }
    }

    pub(super) fn save(&self, path: &Path, owner: &str) -> Result<()> {
        let mut tensors = Bundle::default();
        tensors.add("history", &[self.history.len(), 2], bytemuck::cast_slice::<_, f64>(&self.history));
        let mut outlines = Vec::new();
        for (index, fit) in self.fits.iter().enumerate() {
            match &fit.predicted {
                Some(Predicted::Probabilities { values, .. }) => tensors.add_list(&predicted_name(index), values),
                Some(Predicted::Numbers(values)) => tensors.add_list(&predicted_name(index), values),
                None => {}
            }
            outlines.push(fit.pipeline.as_ref().map(|pipeline| pipeline.store(&mut tensors, &format!("{index}."))));
        }
        files::write_unsynced(path, tensors.seal(&Contents { owner: owner.into(), fits: &self.fits, outlines }))
    }

    /// Refuses the record of another experiment or job.
    pub(super) fn load(path: &Path, owner: &str, targets: &Targets) -> Result<Self> {
        let file = Sealed::open(path)?;
        let mut contents: Contents<Vec<Fit>> = file.content()?;
        if contents.owner != owner {
            return Err(file.fault("belongs to another experiment or job"));
        }
        for (index, (fit, outline)) in contents.fits.iter_mut().zip(contents.outlines).enumerate() {
            let name = predicted_name(index);
            fit.predicted = match targets.classes() {
                _ if !file.has(&name) => None,
                Some(classes) => Some(Predicted::Probabilities { values: file.list(&name)?, classes: classes.count }),
                None => Some(Predicted::Numbers(file.list(&name)?)),
            };
            fit.pipeline =
                outline.map(|outline| Pipeline::restore(&file, &format!("{index}."), outline)).transpose()?;
        }
        Ok(Self { fits: contents.fits, history: bytemuck::pod_collect_to_vec(&file.list::<f64>("history")?) })
    }
}

fn predicted_name(fit: usize) -> String {
    format!("{fit}.predicted")
}
