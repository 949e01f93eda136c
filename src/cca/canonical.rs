//! CCA of the inputs against the target, and the baseline models that follow from it.

use super::discriminant::{self, Discriminant};
use super::moments::{Axes, Moments, Solution};
use super::{Block, CanonicalPlane, Pair, Sample, least_squares, target_inputs};
use crate::dataset::Scaling;
use crate::model::Pipeline;
use crate::task::Targets;

/// The ridge for classes with no spread along some direction, where the correlation would be exactly 1.
const SEPARABLE_RIDGE: f64 = 1e-3;
/// Up to this many independent inputs for each row, nothing is shrunk.
const UNSHRUNK_RATIO: f64 = 0.1;
/// How fast the ridge grows beyond that ratio. Half of it is as accurate, but gives overconfident probabilities.
const RIDGE_SLOPE: f64 = 2.0;
/// With this many units for each independent input, an exact fit of a number is no accident.
const UNITS_PER_INPUT_OF_EXACT_FIT: usize = 2;

pub(crate) struct Canonical<'a> {
    sample: Sample<'a>,
    /// `None` where the target or every input is constant.
    fit: Option<Fit>,
    /// What was added to the diagonal of the inputs' correlation matrix.
    pub ridge: f64,
}

/// The inputs are the first block, and the target is the second.
pub(super) struct Fit {
    pub moments: Moments,
    pub solution: Solution,
    pub target_scaling: Scaling,
}

impl<'a> Canonical<'a> {
    /// A `ridge` of 0 is chosen from the table's shape. Separable classes get a small one in any case.
    pub fn fit(sample: Sample<'a>, ridge: f64) -> Self {
        let Sample { dataset, rows, standard, device } = sample;
        let target = target_inputs(&dataset.targets);
        let target_scaling = Scaling::standardise_for_analysis(&target, rows);
        let blocks = Pair {
            x: Block { inputs: &dataset.inputs, scaling: standard },
            y: Block { inputs: &target, scaling: &target_scaling },
        };
        let Some(moments) = Moments::new(blocks, rows, device) else { return Self { sample, fit: None, ridge } };

        let mut ridge = if ridge > 0.0 { ridge } else { default_ridge(sample, &moments) };
        let mut solution = moments.solve(Pair { x: ridge, y: 0.0 });
        if solution.is_perfect() && dataset.targets.classes().is_some() {
            ridge = SEPARABLE_RIDGE;
            solution = moments.solve(Pair { x: ridge, y: 0.0 });
        }
        Self { sample, fit: Some(Fit { moments, solution, target_scaling }), ridge }
    }

    pub fn correlations(&self) -> &[f64] {
        self.fit.as_ref().map_or(&[], |fit| &fit.solution.correlations)
    }

    /// `None` if the inputs span no plane.
    pub fn plane(&self) -> Option<CanonicalPlane> {
        let fit = self.fit.as_ref()?;
        CanonicalPlane::new(&fit.moments.axes.x, &fit.solution, self.sample.device)
    }

    /// Linear discriminant analysis for classes, and least squares for a number.
    pub fn linear(&self) -> Pipeline {
        let sample = self.sample;
        match (&sample.dataset.targets, &self.fit) {
            (Targets::Classes(classes), Some(fit)) => Discriminant::new(sample, classes, fit).pooled(),
            (Targets::Classes(classes), None) => discriminant::priors_only(sample, classes),
            (Targets::Numbers(_), fit) => {
                least_squares::pipeline(sample, sample.standard, fit.as_ref().map(|fit| &fit.moments), self.ridge)
            }
        }
    }

    /// The nearest class under each one's own covariance. Without classes or variates, it is the linear model.
    pub fn per_class(&self) -> Pipeline {
        match (self.sample.dataset.targets.classes(), &self.fit) {
            (Some(classes), Some(fit)) => Discriminant::new(self.sample, classes, fit).per_class(),
            _ => self.linear(),
        }
    }
}

fn default_ridge(sample: Sample, moments: &Moments) -> f64 {
    let Sample { dataset, rows, .. } = sample;
    let ridge = shrinkage(&moments.axes.x, rows.len());
    let spoils_exact_fit = ridge > 0.0
        && dataset.targets.numbers().is_some()
        && dataset.units.pick(rows).count >= UNITS_PER_INPUT_OF_EXACT_FIT * moments.ranks().x
        && moments.solve(Pair { x: 0.0, y: 0.0 }).is_perfect();
    if spoils_exact_fit { 0.0 } else { ridge }
}

/// Continuous in the number of rows, so that the folds and the saved model are shrunk alike.
fn shrinkage(axes: &Axes, rows: usize) -> f64 {
    let rank = axes.rank() as f64;
    let excess = (rank / rows as f64 - UNSHRUNK_RATIO).max(0.0);
    // The rank stops at the number of rows, and from there this grows with the inputs instead.
    let mean_variance = axes.variances.iter().sum::<f64>() / rank;
    let ridge = RIDGE_SLOPE * excess * mean_variance;
    // Two significant digits, since notes print it.
    format!("{ridge:.1e}").parse().unwrap_or(ridge)
}
