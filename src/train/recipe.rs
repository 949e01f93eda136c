//! The two recipes: a default for every training key.

use crate::config::{
    BatchSize, ClassWeights, Init, Optimizer, Precision, RecipeName, Schedule, StepChoice, Strength, Task,
    TrainingConfig,
};
use crate::model::Shape;
use crate::task::Loss;

const PLAIN_BATCH_ROWS: usize = 200;
const PLAIN_EPOCHS: usize = 200;
/// Under the tuned recipe small tables get a floor on steps, and large ones a ceiling on rows seen.
const FEWEST_STEPS_FOR_CLASSES: usize = 1200;
const FEWEST_STEPS_FOR_NUMBERS: usize = 2800;
const MOST_ROWS_SEEN: usize = 600_000;
const FEWEST_EPOCHS: usize = 10;
const USUAL_EPOCHS_FOR_CLASSES: usize = 75;
const USUAL_EPOCHS_FOR_NUMBERS: usize = 150;
/// Adam moves a weight by at most about the rate, so a greater sparsity would leave none.
const MOST_SPARSITY: f64 = 0.5;

/// The width at which a strength applies as it is stated.
pub(crate) const REFERENCE_WIDTH: usize = 64;
const MEDIUM_FOR_CLASSES: Restraint = Restraint { share_of_epochs: 0.7, times_decay: 1.4, times_sparsity: 3.5 };
const STRONG_FOR_CLASSES: Restraint = Restraint { share_of_epochs: 0.2, times_decay: 8.0, times_sparsity: 2.5 };
const MEDIUM_FOR_NUMBERS: Restraint = Restraint { share_of_epochs: 0.4, times_decay: 1.0, times_sparsity: 10.0 };
const STRONG_FOR_NUMBERS: Restraint = Restraint { share_of_epochs: 0.1, times_decay: 3.0, times_sparsity: 25.0 };
/// Weight decay acts at each step, so a small table gets little of it in a pass over its rows, and a deep network learns
/// its noise by heart. The strong strength makes that up, to this many steps for each layer after the first.
const STEPS_PER_FURTHER_LAYER: usize = 64;
const MOST_MADE_UP: f64 = 6.0;

/// How a strength departs from the light one.
struct Restraint {
    share_of_epochs: f64,
    times_decay: f64,
    times_sparsity: f64,
}

/// The `[training]` table with nothing left open.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub name: RecipeName,
    /// The other fields are those of the light strength, until [`Self::at_strength`] applies it.
    pub strength: Strength,
    pub epochs: usize,
    pub batch_size: BatchSize,
    pub learning_rate: f64,
    pub optimizer: Optimizer,
    pub momentum: f64,
    pub beta2: f64,
    pub weight_decay: f64,
    pub sparsity: f64,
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
    pub precision: Precision,
    pub loss: Loss,
    /// The table's.
    rows: usize,
}

impl Recipe {
    /// Takes every open key of `config` from its recipe, for a table of this many rows.
    pub fn new(config: &TrainingConfig, rows: usize, task: Task) -> Self {
        let name = config.recipe.unwrap_or(RecipeName::Tuned);
        let tuned = name == RecipeName::Tuned;
        let pick = |tuned_value: f64, plain_value: f64| if tuned { tuned_value } else { plain_value };
        let optimizer = config.optimizer.unwrap_or(Optimizer::Adam);
        let adam = optimizer == Optimizer::Adam;
        let batch_rows = if tuned { tuned_batch_rows(rows) } else { PLAIN_BATCH_ROWS };
        let batch_size = config.batch_size.unwrap_or(BatchSize::Rows(batch_rows));
        // Keys that apply only to classes are left neutral for numbers, so that the recipe says only what is done.
        let has_classes = task == Task::Classification;
        let label_smoothing = if has_classes { config.label_smoothing.unwrap_or(0.0) } else { 0.0 };
        let decay = match task {
            _ if !adam => 0.003,
            Task::Classification => 0.1,
            // Numbers have almost no dropout to hold them back.
            Task::Regression => 0.3,
        };
        let sparsity = if tuned && adam { tuned_sparsity(rows, batch_size, task) } else { 0.0 };
        // A user who sets how long or how hard to train means just that.
        let is_open = config.epochs.is_none()
            && config.weight_decay.is_none()
            && config.sparsity.is_none()
            && config.dropout.is_none()
            && config.patience.is_none();
        Self {
            name,
            strength: config.strength.unwrap_or(if tuned && is_open { Strength::Auto } else { Strength::Light }),
            epochs: config.epochs.unwrap_or(if tuned { tuned_epochs(rows, batch_size, task) } else { PLAIN_EPOCHS }),
            batch_size,
            learning_rate: config.learning_rate.unwrap_or(if adam { pick(0.007, 0.001) } else { pick(0.1, 0.01) }),
            optimizer,
            momentum: config.momentum.unwrap_or(0.9),
            beta2: config.beta2.unwrap_or(pick(0.99, 0.999)),
            weight_decay: config.weight_decay.unwrap_or(pick(decay, 0.0)),
            sparsity: config.sparsity.unwrap_or(sparsity),
            schedule: config.schedule.unwrap_or(if tuned { Schedule::Cosine } else { Schedule::Constant }),
            warmup: config.warmup.unwrap_or(pick(0.05, 0.0)),
            dropout: config.dropout.unwrap_or(pick(if has_classes { 0.15 } else { 0.03 }, 0.0)),
            dropout_width: config.dropout_width.unwrap_or(if tuned { 128 } else { 0 }),
            label_smoothing,
            patience: config.patience.unwrap_or(0),
            validation_fraction: config.validation_fraction.unwrap_or(0.15),
            class_weights: config.class_weights.filter(|_| has_classes).unwrap_or(ClassWeights::None),
            init: config.init.unwrap_or(if tuned { Init::Mirrored } else { Init::He }),
            step: config.step.unwrap_or(StepChoice::Auto),
            precision: config.precision.unwrap_or(Precision::F32),
            loss: Loss::new(task, label_smoothing),
            rows,
        }
    }

    /// The recipe that trains a network with these hidden layers at this strength.
    pub fn at_strength(&self, strength: Strength, hidden: &[usize]) -> Self {
        let restraint = match strength {
            Strength::Auto | Strength::Light => return Self { strength: Strength::Light, ..self.clone() },
            Strength::Medium if self.loss == Loss::Squared => MEDIUM_FOR_NUMBERS,
            Strength::Strong if self.loss == Loss::Squared => STRONG_FOR_NUMBERS,
            Strength::Medium => MEDIUM_FOR_CLASSES,
            Strength::Strong => STRONG_FOR_CLASSES,
        };
        // A narrow network learns slowly and has little room to overfit. Held back as hard as a wide one, it would
        // lose through the recipe alone.
        let narrowest = hidden.iter().copied().min().unwrap_or(REFERENCE_WIDTH).min(2 * REFERENCE_WIDTH);
        // Noisy labels are soon learnt by heart, even by the narrowest.
        let width = if self.loss == Loss::Squared { narrowest } else { narrowest.max(REFERENCE_WIDTH / 2) };
        let capacity = (width as f64 / REFERENCE_WIDTH as f64).sqrt();
        let wanted_steps = STEPS_PER_FURTHER_LAYER * hidden.len().saturating_sub(1);
        let made_up = match strength {
            Strength::Strong => (wanted_steps as f64 / self.steps_per_epoch(self.rows) as f64).clamp(1.0, MOST_MADE_UP),
            _ => 1.0,
        };
        Self {
            strength: Strength::Light,
            epochs: (self.epochs as f64 * (restraint.share_of_epochs / capacity).min(1.0)).ceil() as usize,
            weight_decay: self.weight_decay * (restraint.times_decay * capacity).max(1.0) * made_up,
            sparsity: (self.sparsity * restraint.times_sparsity).min(MOST_SPARSITY).max(self.sparsity),
            ..self.clone()
        }
    }

    /// The table that gives this recipe for any number of rows.
    pub fn to_config(&self) -> TrainingConfig {
        TrainingConfig {
            recipe: Some(self.name),
            strength: Some(self.strength),
            epochs: Some(self.epochs),
            batch_size: Some(self.batch_size),
            learning_rate: Some(self.learning_rate),
            optimizer: Some(self.optimizer),
            momentum: Some(self.momentum),
            beta2: Some(self.beta2),
            weight_decay: Some(self.weight_decay),
            sparsity: Some(self.sparsity),
            schedule: Some(self.schedule),
            warmup: Some(self.warmup),
            dropout: Some(self.dropout),
            dropout_width: Some(self.dropout_width),
            label_smoothing: Some(self.label_smoothing),
            patience: Some(self.patience),
            validation_fraction: Some(self.validation_fraction),
            class_weights: Some(self.class_weights),
            init: Some(self.init),
            step: Some(self.step),
            precision: Some(self.precision),
            start_from: None,
        }
    }

    /// The rows in a whole batch, for a run with this many.
    pub fn batch_rows(&self, rows: usize) -> usize {
        match self.batch_size {
            BatchSize::Full => rows,
            BatchSize::Rows(size) => size.min(rows),
        }
    }

    /// The floats that such a batch takes in all of a network's layers.
    pub fn batch_activations(&self, shape: &Shape, rows: usize) -> usize {
        self.batch_rows(rows) * shape.0.iter().sum::<usize>()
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
    pub fn dropout_for(&self, shape: &Shape) -> f64 {
        let narrowest = shape.hidden().iter().copied().min().unwrap_or(0);
        self.dropout * (narrowest as f64 / self.dropout_width.max(1) as f64).min(1.0)
    }
}

fn tuned_batch_rows(rows: usize) -> usize {
    match rows {
        ..400 => 32,
        400..16_000 => 64,
        16_000..64_000 => 128,
        _ => 256,
    }
}

/// By chance alone, an input that tells nothing has a mean gradient of about `√(batch / rows)` times its spread between
/// batches. That ratio is what Adam moves a weight by, so it is the scale at which to hold weights at zero.
fn tuned_sparsity(rows: usize, batch_size: BatchSize, task: Task) -> f64 {
    let share = match batch_size {
        BatchSize::Full => 1.0,
        BatchSize::Rows(size) => (size as f64 / rows as f64).min(1.0),
    };
    let factor = if task == Task::Classification { 0.3 } else { 0.04 };
    (factor * share.sqrt() * 1e4).round() / 1e4
}

fn tuned_epochs(rows: usize, batch_size: BatchSize, task: Task) -> usize {
    let steps_per_epoch = match batch_size {
        BatchSize::Full => 1,
        BatchSize::Rows(size) => rows.div_ceil(size),
    };
    let has_classes = task == Task::Classification;
    let fewest_steps = if has_classes { FEWEST_STEPS_FOR_CLASSES } else { FEWEST_STEPS_FOR_NUMBERS };
    let usual = if has_classes { USUAL_EPOCHS_FOR_CLASSES } else { USUAL_EPOCHS_FOR_NUMBERS };
    fewest_steps.div_ceil(steps_per_epoch).max((MOST_ROWS_SEEN / rows).clamp(FEWEST_EPOCHS, usual))
}
