//! Fitting the equation: the linear model of a whole table, with no penalty, and with intervals.

mod clusters;
mod design;
mod likelihood;
mod solution;
mod summary;

use burn::tensor::Device;

use self::clusters::Clusters;
use self::design::{Design, most_terms};
use self::likelihood::Likelihood;
use self::solution::{Solution, Uncertainty, least_squares};
use self::summary::Obstacle;
use super::statistics::{critical_value, two_sided_p};
use crate::dataset::Dataset;
use crate::model::{Coefficient, Equation, EquationFit, Estimator};
use crate::summaries::dot;
use crate::summaries::thinned;
use crate::task::{Classes, Decision, Targets, argmax};

const MOST_COEFFICIENTS: usize = 300;
/// Multiplications in one pass over the rows, past which a sample of the units is fitted. Least squares takes two
/// such passes, and logistic regression from ten to a hundred.
const LEAST_SQUARES_WORK: usize = 50_000_000_000;
const LOGISTIC_WORK: usize = 2_000_000_000;
/// With fewer, nearly any classes can be separated, and the penalty alone decides the coefficients.
const ROWS_PER_LOG_ODDS: usize = 2;

/// The classes that some rows have.
struct Outcomes {
    reference: usize,
    /// Each has its own coefficients.
    others: Vec<usize>,
    /// The rows of the rarest.
    fewest_rows: usize,
}

impl Outcomes {
    /// The reference is the negative class of two, and otherwise the commonest.
    fn new(classes: &Classes, rows: &[u32], decision: Decision) -> Result<Self, Obstacle> {
        let counts = classes.counts(rows);
        let reference = decision.positive().map_or_else(|| argmax(&counts), |positive| 1 - positive);
        let others: Vec<usize> = (0..classes.count).filter(|&class| class != reference && counts[class] > 0).collect();
        let fewest_rows = others.iter().map(|&class| counts[class]).min().unwrap_or(0).min(counts[reference]);
        if fewest_rows == 0 { Err(Obstacle::OneClass) } else { Ok(Self { reference, others, fewest_rows }) }
    }
}

struct Regression<'a> {
    design: Design<'a>,
    solution: Solution,
    /// `None` for numbers.
    outcomes: Option<Outcomes>,
    /// `None` if the rows are independent, or the units too few.
    clusters: Option<Clusters>,
}

impl Equation {
    /// Of the dataset's own rows. `device` must have f64.
    pub(crate) fn of(dataset: &Dataset, decision: Decision, device: &Device) -> Self {
        Regression::fit(dataset, decision, device).and_then(Regression::equation).unwrap_or_else(|obstacle| Self {
            coefficients: Vec::new(),
            fit: EquationFit { summary: obstacle.to_string(), ..EquationFit::default() },
        })
    }
}

/// All own rows, or those of as many whole units as the work allows.
fn affordable_rows(dataset: &Dataset, terms: usize, outputs: usize) -> Vec<u32> {
    let work = if dataset.targets.classes().is_some() { LOGISTIC_WORK } else { LEAST_SQUARES_WORK };
    let most_rows = work / (terms * terms * outputs * (outputs + 1) / 2);
    let mut rows = dataset.all_own_rows();
    if rows.len() > most_rows {
        let units = dataset.units.pick(&rows);
        let all: Vec<u32> = (0..units.count as u32).collect();
        let kept: Vec<u32> = thinned(&all, units.count * most_rows / rows.len()).collect();
        rows.retain(|&row| kept.binary_search(&units.of(row)).is_ok());
    }
    rows
}

impl<'a> Regression<'a> {
    fn fit(dataset: &'a Dataset, decision: Decision, device: &'a Device) -> Result<Self, Obstacle> {
        let terms = most_terms(dataset);
        let outputs = dataset.targets.outputs().max(2) - 1;
        let coefficients = terms * outputs;
        let needed = if dataset.targets.classes().is_some() { ROWS_PER_LOG_ODDS * coefficients } else { terms + 1 };
        if coefficients > MOST_COEFFICIENTS {
            return Err(Obstacle::TooLong { coefficients });
        }
        let rows = affordable_rows(dataset, terms, outputs);
        if rows.len() < needed {
            return Err(Obstacle::TooFewRows { coefficients, rows: rows.len() });
        }
        let mut design = Design::new(dataset, rows, device);
        design.leave_out_collinear();
        let mut outcomes = None;
        let solution = match &dataset.targets {
            Targets::Numbers(values) => least_squares(&design, values),
            Targets::Classes(classes) => {
                let others = &outcomes.insert(Outcomes::new(classes, &design.rows, decision)?).others;
                let output_of = |&row: &u32| others.binary_search(&(classes.labels[row as usize] as usize)).ok();
                let labels = design.rows.iter().map(output_of).collect();
                Likelihood::new(&design, labels, others.len()).solve().ok_or(Obstacle::Unstable)?
            }
        };
        let clusters = if dataset.units.are_rows() { None } else { Clusters::new(&design, &solution) };
        Ok(Self { design, solution, outcomes, clusters })
    }

    fn class_name(&self, class: usize) -> String {
        self.design.dataset.schema.labels.classes[class].clone()
    }

    fn equation(self) -> Result<Equation, Obstacle> {
        let width = self.design.width();
        let coefficients: Vec<Coefficient> =
            (0..self.solution.weights.len()).map(|index| self.coefficient(index / width, index % width)).collect();
        let is_finite =
            |one: &Coefficient| one.interval.into_iter().flatten().chain([one.estimate]).all(f64::is_finite);
        if !coefficients.iter().all(is_finite) {
            return Err(Obstacle::Unstable);
        }
        let fit = EquationFit {
            estimator: Some(self.solution.estimator),
            rows: self.design.rows.len(),
            reference_class: self.outcomes.as_ref().map(|outcomes| self.class_name(outcomes.reference)),
            summary: self.summary(),
            left_out: self.design.left_out,
        };
        Ok(Equation { coefficients, fit })
    }

    /// In the table's units.
    fn coefficient(&self, output: usize, column: usize) -> Coefficient {
        let Design { terms, scaling, .. } = &self.design;
        let Solution { weights, head, .. } = &self.solution;
        let mut contrast = vec![0.0; weights.len()];
        let of_output = &mut contrast[output * self.design.width()..];
        of_output[column] = 1.0;
        let mut coefficient = Coefficient { input: Coefficient::INTERCEPT.into(), ..Coefficient::default() };
        let mut scale = head.scale();
        if let Some(term) = column.checked_sub(1).map(|index| &terms[index]) {
            coefficient = term.blank.clone();
            scale *= scaling.scale[term.input];
        } else {
            // The intercept is the output where every input is 0.
            let at_zero = terms.iter().map(|term| -scaling.shift[term.input] * scaling.scale[term.input]);
            of_output[1..].iter_mut().zip(at_zero).for_each(|(factor, value)| *factor = value);
            coefficient.estimate = head.in_table_units(0.0);
        }
        coefficient.estimate += scale * dot(&contrast, weights);
        let estimate = coefficient.estimate;
        coefficient.class = self.outcomes.as_ref().map(|outcomes| self.class_name(outcomes.others[output]));
        if let Some(Uncertainty { variance, freedom }) = self.uncertainty(&contrast, column) {
            let error = scale * variance.max(0.0).sqrt();
            let reach = critical_value(freedom) * error;
            coefficient.standard_error = Some(error);
            coefficient.interval = Some([estimate - reach, estimate + reach]);
            coefficient.p = Some(estimate / error).filter(|t| t.is_finite()).map(|t| two_sided_p(t, freedom));
        }
        coefficient
    }

    /// Of a contrast of the weights, which is about one column of the design.
    fn uncertainty(&self, contrast: &[f64], column: usize) -> Option<Uncertainty> {
        let Solution { estimator, inverse_information, dispersion, freedom, .. } = &self.solution;
        let solved = inverse_information.times(contrast);
        let variance = dispersion * dot(contrast, &solved);
        if self.design.dataset.units.are_rows() {
            return Some(Uncertainty { variance, freedom: *freedom });
        }
        let robust = self.clusters.as_ref()?.uncertainty(&solved, column)?;
        // Separated rows leave no residuals, from which the sandwich would conclude that there is no doubt.
        let least = if *estimator == Estimator::Firth { variance } else { 0.0 };
        Some(Uncertainty { variance: robust.variance.max(least), ..robust })
    }
}
