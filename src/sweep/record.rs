//! What a finished job leaves behind, in memory and as a file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::evaluate::Scores;
use crate::model::sealed::{Bundle, Sealed};
use crate::model::{Classifier, Outline};
use crate::{Result, files};

/// One run.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fit {
    /// It diverged, or stopped short of convergence.
    pub failed: bool,
    /// On the split's scored rows, if it has any.
    pub scores: Option<Scores>,
    /// A baseline's ridge or penalty.
    pub regularisation: Option<f64>,
    /// Under resubstitution, in place of the probabilities.
    pub confusion: Vec<Vec<usize>>,
    /// `[held-out rows, classes]`.
    #[serde(skip)]
    pub probabilities: Vec<f32>,
    #[serde(skip)]
    pub model: Option<Classifier>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub fits: Vec<Fit>,
    /// For each epoch, the training loss summed over the runs that reached it, and their number.
    pub history: Vec<[f64; 2]>,
    /// The time that this process spent training the runs, and then scoring them.
    pub seconds: [f64; 2],
}

impl Record {
    pub fn add_history(&mut self, epochs: impl ExactSizeIterator<Item = [f64; 2]>) {
        self.history.resize(self.history.len().max(epochs.len()), [0.0; 2]);
        self.history.iter_mut().zip(epochs).for_each(|(sums, more)| *sums = [sums[0] + more[0], sums[1] + more[1]]);
    }

    /// Of the kept models, the one with the least log-loss; of equals, the first.
    pub fn least_loss(fits: &[Fit]) -> Option<usize> {
        let loss = |index: &usize| fits[*index].scores.map_or(0.0, |scores| scores.log_loss);
        (0..fits.len()).filter(|&index| fits[index].model.is_some()).min_by(|a, b| loss(a).total_cmp(&loss(b)))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut tensors = Bundle::default();
        tensors.add("history", &[self.history.len(), 2], self.history.as_flattened());
        let mut outlines = Vec::new();
        for (index, fit) in self.fits.iter().enumerate() {
            tensors.add_list(&format!("{index}.probabilities"), &fit.probabilities);
            outlines.push(fit.model.as_ref().map(|model| model.store(&mut tensors, &format!("{index}."))));
        }
        files::write(path, tensors.seal(&(&self.fits, outlines)))
    }

    pub fn load(path: &Path) -> Result<Self> {
        let ((mut fits, outlines), file) = Sealed::open::<(Vec<Fit>, Vec<Option<Outline>>)>(path)?;
        for (index, (fit, outline)) in fits.iter_mut().zip(outlines).enumerate() {
            fit.probabilities = file.list(&format!("{index}.probabilities"))?;
            fit.model = outline.map(|outline| Classifier::restore(&file, &format!("{index}."), outline)).transpose()?;
        }
        Ok(Self { fits, history: file.list::<f64>("history")?.as_chunks().0.to_vec(), seconds: [0.0; 2] })
    }
}
