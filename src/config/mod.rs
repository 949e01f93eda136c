//! The settings of an experiment: TOML in, checked values out.
//!
//! A key that is `None` takes a default that depends on the table. `docs/config.md` lists every key.

mod check;
mod load;

use std::path::PathBuf;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// Declares a table of keys, all optional, in which an unknown key is an error.
macro_rules! section {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        $item
    )*};
}

/// Declares a choice among words.
macro_rules! choice {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        $item
    )*};
}

// After the macros, which it uses.
mod data;

pub use self::data::DataConfig;

/// Reads a choice as people type it: `AUC`, `Adam`, `log_loss`.
fn in_any_case<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(source: D) -> Result<Option<T>, D::Error> {
    let choose = |word: String| T::deserialize(word.to_lowercase().replace(['_', ' '], "-").into_deserializer());
    Option::deserialize(source)?.map(choose).transpose()
}

section! {
    /// Everything that defines an experiment.
    pub struct Config {
        /// The root of every random choice.
        pub seed: u64,
        /// The table and how to read it.
        pub data: DataConfig,
        /// The networks to train.
        pub model: ModelConfig,
        /// How to train them.
        pub training: TrainingConfig,
        /// How to score and compare them.
        pub evaluation: EvaluationConfig,
        /// The CCA baseline.
        pub cca: CcaConfig,
        /// What to produce.
        pub output: OutputConfig,
    }

    /// The `[model]` table.
    pub struct ModelConfig {
        /// The hidden layers of each network.
        pub hidden: Option<Vec<Vec<usize>>>,
        /// The depths of a grid.
        pub depths: Option<Vec<usize>>,
        /// The widths of a grid.
        pub widths: Option<Vec<usize>>,
        /// In place of `widths`: each depth gets the width that comes nearest to each of these parameter counts.
        pub parameters: Option<Vec<usize>>,
        /// The most candidates that the saved model may average.
        pub members: Option<usize>,
        /// Whether networks also read each number as ramps between its quantiles.
        pub curves: Option<bool>,
        /// Whether one network is trained again with ramps where the others have none, and the reverse.
        pub twin: Option<bool>,
    }

    /// The `[training]` table.
    pub struct TrainingConfig {
        /// The source of defaults for the other keys.
        #[serde(deserialize_with = "in_any_case")]
        pub recipe: Option<RecipeName>,
        /// How much harder than the other keys say to regularise.
        #[serde(deserialize_with = "in_any_case")]
        pub strength: Option<Strength>,
        /// Passes over the training rows.
        pub epochs: Option<usize>,
        /// Rows in each step.
        pub batch_size: Option<BatchSize>,
        /// The peak learning rate.
        pub learning_rate: Option<f64>,
        /// The update rule.
        #[serde(deserialize_with = "in_any_case")]
        pub optimizer: Option<Optimizer>,
        /// SGD's momentum, or Adam's first decay rate.
        pub momentum: Option<f64>,
        /// Adam's second decay rate.
        pub beta2: Option<f64>,
        /// Decoupled weight decay.
        pub weight_decay: Option<f64>,
        /// How hard the first layer's weights are drawn to zero: a decoupled lasso penalty.
        pub sparsity: Option<f64>,
        /// How the rate changes after the warm-up.
        #[serde(deserialize_with = "in_any_case")]
        pub schedule: Option<Schedule>,
        /// The share of steps over which the rate rises to its peak.
        pub warmup: Option<f64>,
        /// The share of hidden units dropped in each step.
        pub dropout: Option<f64>,
        /// Networks narrower than this get proportionally less dropout.
        pub dropout_width: Option<usize>,
        /// The share of each label spread over all classes.
        pub label_smoothing: Option<f64>,
        /// Stop after this many epochs without a better validation loss; 0 runs every epoch.
        pub patience: Option<usize>,
        /// The share of training rows set aside to judge when to stop.
        pub validation_fraction: Option<f64>,
        /// How classes are weighted in the loss.
        #[serde(deserialize_with = "in_any_case")]
        pub class_weights: Option<ClassWeights>,
        /// How the first weights are drawn.
        #[serde(deserialize_with = "in_any_case")]
        pub init: Option<Init>,
        /// Which implementation takes the steps.
        #[serde(deserialize_with = "in_any_case")]
        pub step: Option<StepChoice>,
        /// How finely the factors of large products are kept in training.
        #[serde(deserialize_with = "in_any_case")]
        pub precision: Option<Precision>,
        /// A checkpoint whose weights, columns and classes training starts from.
        pub start_from: Option<PathBuf>,
    }

    /// The `[evaluation]` table.
    pub struct EvaluationConfig {
        /// Which rows score each fit.
        #[serde(deserialize_with = "in_any_case")]
        pub method: Option<Method>,
        /// Folds of cross-validation.
        pub folds: Option<usize>,
        /// Repeats of cross-validation.
        pub repeats: Option<usize>,
        /// Whether the repeats end as soon as more could not change the verdict.
        pub until_settled: Option<bool>,
        /// Initialisations of each network on each split.
        pub seeds: Option<usize>,
        /// The share of rows that a holdout sets aside.
        pub test_fraction: Option<f64>,
        /// A separate file of test rows.
        pub test: Option<PathBuf>,
        /// Rows with one value in this column stay on one side of every split.
        pub groups: Option<ColumnRef>,
        /// Whether to look for rows that are not independent.
        #[serde(deserialize_with = "in_any_case")]
        pub dependence: Option<Dependence>,
        /// A column of dates or numbers, by which every split trains on the past and scores on what follows.
        pub time: Option<ColumnRef>,
        /// A column that gives each row's fold.
        pub fold_column: Option<ColumnRef>,
        /// The score that decides.
        #[serde(deserialize_with = "in_any_case")]
        pub metric: Option<Metric>,
        /// The least gain that matters; for a loss, as a share of the baseline's.
        pub margin: Option<f64>,
        /// How far below the best the recommended candidate may score, in standard errors.
        pub tolerance: Option<f64>,
        /// The positive class of two.
        pub positive: Option<Word>,
        /// The probability from which the positive class is predicted.
        pub threshold: Option<f64>,
    }

    /// The `[cca]` table.
    pub struct CcaConfig {
        /// How a row is classified in canonical space.
        #[serde(deserialize_with = "in_any_case")]
        pub rule: Option<CcaRule>,
        /// Added to the diagonal of the inputs' correlation matrix.
        pub ridge: Option<f64>,
    }

    /// The `[output]` table.
    pub struct OutputConfig {
        /// Whether to fit the linear baselines, without which there is no verdict.
        pub baselines: Option<bool>,
        /// Whether to work out the geometry and importance, and write the report.
        pub report: Option<bool>,
    }
}

choice! {
    /// A table that needs no file.
    pub enum Builtin {
        /// Fisher's irises.
        Iris,
        /// Points of a square, labelled by whether they lie inside the unit circle.
        Circle,
        /// Two noisy concentric rings.
        Circles,
        /// Two interleaved spirals.
        Spirals,
        /// Opposite quadrants.
        Xor,
        /// The height of a smooth hill over a square, as a number to predict.
        Hill,
    }

    /// What is predicted.
    pub enum Task {
        /// One of some classes.
        Classification,
        /// A number.
        Regression,
    }

    /// How the independent unit is found.
    pub enum Dependence {
        /// From the table: repeated subjects, copies, or neighbours that are alike.
        Auto,
        /// Rows are independent whatever they look like, unless groups are given.
        None,
    }

    /// A set of training defaults.
    pub enum RecipeName {
        /// Adam at a constant rate and nothing else.
        Plain,
        /// The regularised recipe that scored best, sized to the table.
        Tuned,
    }

    /// How hard networks are regularised.
    #[derive(PartialOrd, Ord)]
    pub enum Strength {
        /// Each split chooses within its training rows.
        Auto,
        /// As the keys of `[training]` say.
        Light,
        /// Fewer epochs, and more weight decay.
        Medium,
        /// Far fewer epochs, and far more weight decay.
        Strong,
    }

    /// An update rule.
    pub enum Optimizer {
        /// Adam, with decoupled weight decay if any.
        Adam,
        /// Gradient descent with momentum.
        Sgd,
    }

    /// The course of the learning rate.
    pub enum Schedule {
        /// It stays at its peak.
        Constant,
        /// It falls to zero along half a cosine.
        Cosine,
    }

    /// Weights of classes in the loss.
    pub enum ClassWeights {
        /// Every row counts the same.
        None,
        /// Every class counts the same.
        Balanced,
    }

    /// A way to draw the first weights.
    pub enum Init {
        /// He-normal weights and zero biases.
        He,
        /// Units in opposite pairs, so that no layer starts dead; a stronger first layer with random biases; and a
        /// zero last layer.
        Mirrored,
    }

    /// An implementation of the training step.
    pub enum StepChoice {
        /// A fused kernel where the backend has one.
        Auto,
        /// Burn's autodiff.
        Burn,
    }

    /// The numbers that training multiplies. Sums, weights and all scoring stay in f32.
    pub enum Precision {
        /// 24 bits of each factor.
        F32,
        /// 8 bits of each factor of a large product, where the fused step has instructions for it.
        Bf16,
    }

    /// A way to split rows into training and scoring.
    pub enum Method {
        /// Repeated stratified folds.
        CrossValidation,
        /// One stratified split, or a separate test file.
        Holdout,
        /// Train and score on all rows, as the paper does.
        Resubstitution,
    }

    /// A score that can decide the comparison.
    pub enum Metric {
        /// The share of rows classified rightly.
        Accuracy,
        /// The mean over classes of the share classified rightly.
        BalancedAccuracy,
        /// The mean negative log-probability of the true class.
        LogLoss,
        /// The area under the ROC curve, one class against the rest, averaged over classes.
        Auc,
        /// The root of the mean squared error.
        Rmse,
        /// The mean absolute error.
        Mae,
    }

    /// A rule that classifies in canonical space.
    pub enum CcaRule {
        /// One covariance for all classes, with priors: linear discriminant analysis.
        Pooled,
        /// Least Mahalanobis distance under each class's own covariance.
        PerClass,
    }
}

impl ModelConfig {
    /// These settings with exactly these networks, in place of any list or grid.
    pub(crate) fn with_hidden(&self, hidden: Option<Vec<Vec<usize>>>) -> Self {
        Self { hidden, depths: None, widths: None, parameters: None, ..*self }
    }
}

impl DataConfig {
    /// These settings, with the unset ones that describe a file's layout taken from `other`.
    pub(crate) fn or_dialect_of(self, other: &Self) -> Self {
        let other = other.clone();
        Self {
            names: self.names.or(other.names),
            separator: self.separator.or(other.separator),
            decimal: self.decimal.or(other.decimal),
            header: self.header.or(other.header),
            skip_rows: self.skip_rows.or(other.skip_rows),
            sheet: self.sheet.or(other.sheet),
            encoding: self.encoding.or(other.encoding),
            missing: self.missing.or(other.missing),
            as_given: self.as_given || other.as_given,
            ..self
        }
    }
}

/// A column, by name or by position from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a column's name, or its position from 1")]
pub enum ColumnRef {
    /// Counted from 1.
    Position(usize),
    /// Matched exactly, then without regard to case, then as a position.
    Name(String),
}

impl From<&str> for ColumnRef {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

/// A cell's text, which a config may also give as a bare number or boolean.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Word(pub String);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(source)? {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Array(_) | toml::Value::Table(_) => Err(serde::de::Error::custom("expected text or a number")),
            other => Ok(Self(other.to_string())),
        }
    }
}

/// The rows in one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "expected a number of rows, or \"full\"")]
pub enum BatchSize {
    /// All training rows.
    Full,
    /// This many, and what remains at the end of an epoch.
    #[serde(untagged)]
    Rows(usize),
}

impl std::fmt::Display for Strength {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Auto => "auto",
            Self::Light => "light",
            Self::Medium => "medium",
            Self::Strong => "strong",
        })
    }
}
