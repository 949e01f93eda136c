//! The two recipes: a default for every training key.

use crate::config::{BatchSize, ClassWeights, Init, Optimizer, RecipeName, Schedule, StepChoice, TrainingConfig};
use crate::model::Shape;

/// The `[training]` table with nothing left open.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub name: RecipeName,
    pub epochs: usize,
    pub batch_size: BatchSize,
    pub learning_rate: f64,
    pub optimizer: Optimizer,
    pub momentum: f64,
    pub beta2: f64,
    pub weight_decay: f64,
    pub schedule: Schedule,
    pub warmup: f64,
    pub dropout: f64,
    pub dropout_width: usize,
    pub label_smoothing: f64,
    pub patience: usize,
    pub validation_fraction: f64,
    pub class_weights: ClassWeights,
    pub init: Init,
    pub step: StepChoice,
}

impl Recipe {
    /// Fills every open key of `config` from its recipe, for a table of this many rows.
    pub fn resolve(config: &mut TrainingConfig, rows: usize) -> Self {
        let name = *config.recipe.get_or_insert(RecipeName::Tuned);
        let tuned = name == RecipeName::Tuned;
        let pick = |tuned_value: f64, plain_value: f64| if tuned { tuned_value } else { plain_value };
        let optimizer = *config.optimizer.get_or_insert(Optimizer::Adam);
        let adam = optimizer == Optimizer::Adam;

        let batch_rows = match rows {
            ..400 => 32,
            400..16_000 => 64,
            16_000..64_000 => 128,
            _ => 256,
        };
        let batch_size = *config.batch_size.get_or_insert(BatchSize::Rows(if tuned { batch_rows } else { 200 }));
        let steps_per_epoch = match batch_size {
            BatchSize::Full => 1,
            BatchSize::Rows(size) => rows.div_ceil(size),
        };
        // Small tables get a floor on steps, and large ones a ceiling on rows seen.
        let tuned_epochs = 1200_usize.div_ceil(steps_per_epoch).max((600_000 / rows).clamp(10, 150));
        Self {
            name,
            epochs: *config.epochs.get_or_insert(if tuned { tuned_epochs } else { 200 }),
            batch_size,
            learning_rate: *config.learning_rate.get_or_insert(if adam { pick(0.007, 0.001) } else { pick(0.1, 0.01) }),
            optimizer,
            momentum: *config.momentum.get_or_insert(0.9),
            beta2: *config.beta2.get_or_insert(pick(0.99, 0.999)),
            weight_decay: *config.weight_decay.get_or_insert(pick(if adam { 0.1 } else { 0.003 }, 0.0)),
            schedule: *config.schedule.get_or_insert(if tuned { Schedule::Cosine } else { Schedule::Constant }),
            warmup: *config.warmup.get_or_insert(pick(0.05, 0.0)),
            dropout: *config.dropout.get_or_insert(pick(0.2, 0.0)),
            dropout_width: *config.dropout_width.get_or_insert(if tuned { 128 } else { 0 }),
            label_smoothing: *config.label_smoothing.get_or_insert(pick(0.1, 0.0)),
            patience: *config.patience.get_or_insert(0),
            validation_fraction: *config.validation_fraction.get_or_insert(0.15),
            class_weights: *config.class_weights.get_or_insert(ClassWeights::None),
            init: *config.init.get_or_insert(if tuned { Init::Mirrored } else { Init::He }),
            step: *config.step.get_or_insert(StepChoice::Auto),
        }
    }

    /// The rows in a whole batch, for a run with this many.
    pub fn batch_rows(&self, rows: usize) -> usize {
        match self.batch_size {
            BatchSize::Full => rows,
            BatchSize::Rows(size) => size.min(rows),
        }
    }

    pub fn steps_per_epoch(&self, rows: usize) -> usize {
        rows.div_ceil(self.batch_rows(rows))
    }

    /// The learning rate at a step, counted from 0.
    pub(super) fn rate(&self, step: usize, steps: usize) -> f64 {
        let warmup_steps = (self.warmup * steps as f64) as usize;
        let share = match self.schedule {
            _ if step < warmup_steps => (step + 1) as f64 / warmup_steps as f64,
            Schedule::Constant => 1.0,
            Schedule::Cosine => {
                0.5 + 0.5 * (std::f64::consts::PI * (step - warmup_steps) as f64 / (steps - warmup_steps) as f64).cos()
            }
        };
        self.learning_rate * share
    }

    /// A narrow layer has no units to spare, and would lose to a wide one through dropout alone.
    pub(super) fn dropout_for(&self, shape: &Shape) -> f64 {
        let narrowest = shape.hidden().iter().copied().min().unwrap_or(0);
        self.dropout * (narrowest as f64 / self.dropout_width.max(1) as f64).min(1.0)
    }
}
