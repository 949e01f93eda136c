//! The phases of an experiment, and how far it is.

use std::fmt;

/// What an experiment is busy with. `Display` gives it in a few words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Reading the table and planning.
    Reading,
    /// Fitting the linear and additive models.
    Baselines,
    /// Letting each split choose how its networks are trained.
    Pilots,
    /// Training networks.
    Networks,
    /// Working out the verdict, the ensemble, the effects and the importance of columns.
    Comparing,
    /// Writing the models and the report.
    Writing,
}

/// A place in an experiment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Activity {
    /// What is being done.
    pub phase: Phase,
    /// The share of that which is behind, where it can be known.
    pub share: Option<f64>,
    /// From 1, in a repeat that was begun because the verdict was not yet settled.
    pub further_repeat: Option<usize>,
}

impl From<Phase> for Activity {
    fn from(phase: Phase) -> Self {
        Self { phase, share: None, further_repeat: None }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Reading => "Reading the table",
            Self::Baselines => "Fitting the simple models",
            Self::Pilots => "Tuning",
            Self::Networks => "Training networks",
            Self::Comparing => "Comparing and explaining",
            Self::Writing => "Writing the results",
        })
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.further_repeat {
            Some(repeat) => write!(out, "{} (repeat {repeat})", self.phase),
            None => self.phase.fmt(out),
        }
    }
}

/// Hears of a sweep, on the thread that runs it.
pub(crate) struct Progress<'a> {
    /// Takes the activity, and the share of all pending jobs that is done.
    listener: &'a mut dyn FnMut(Activity, f64),
    total_cost: f64,
    cost_so_far: f64,
    pub(super) further_repeat: Option<usize>,
}

impl<'a> Progress<'a> {
    pub(super) fn new(listener: &'a mut dyn FnMut(Activity, f64), total_cost: f64) -> Self {
        Self { listener, total_cost: total_cost.max(f64::MIN_POSITIVE), cost_so_far: 0.0, further_repeat: None }
    }

    /// `share` of the phase is behind, and jobs have advanced by `cost` since the last call.
    pub(super) fn tell(&mut self, phase: Phase, share: f64, cost: f64) {
        self.cost_so_far += cost;
        let activity = Activity { phase, share: Some(share.min(1.0)), further_repeat: self.further_repeat };
        (self.listener)(activity, (self.cost_so_far / self.total_cost).min(1.0));
    }
}
