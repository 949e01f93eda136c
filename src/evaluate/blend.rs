//! Weighted sums of candidates' outputs, fitted to their held-out predictions: temperature scaling for one candidate,
//! and stacking (Breiman 1996) for several.

use crate::summaries::{dot, thinned};
use crate::task::{Predicted, Targets, softmax};

/// A probability that rounded to 0 still has a finite logit.
const LEAST_PROBABILITY: f32 = 1e-30;
/// Weights are fitted on at most about this many outputs of each candidate.
const MOST_CELLS: usize = 100_000;
/// But on this many rows, however many classes there are.
const FEWEST_ROWS: usize = 2000;
/// Shares that are fitted freely follow the noise, so they are drawn toward their prior as if by this many more units.
const PRIOR_UNITS: f64 = 8.0;
/// A smaller share is not worth a member's time.
const LEAST_SHARE: f64 = 0.02;
const DESCENT_STEPS: usize = 30;
/// In the mean log-likelihood.
const LEAST_GAIN: f64 = 1e-6;
const MOST_HALVINGS: usize = 20;
const NEWTON_STEPS: usize = 8;
/// Keeps the inverse temperature near 1 and the offset near 0 where the rows say little, as if by this many more.
const PRIOR_ROWS: f64 = 2.0;
const LEAST_FACTOR: f64 = 0.1;
const MOST_FACTOR: f64 = 3.0;

/// Outputs are `offsets + Σ factor × a source's`, where a source's outputs are its log-probabilities or its numbers.
#[derive(Clone, Debug)]
pub(crate) struct Blend {
    /// One for each source.
    pub factors: Vec<f64>,
    /// One for each output.
    pub offsets: Vec<f64>,
}

/// How large an ensemble may be, and what is expected of its sources.
#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    pub members: usize,
    pub parameters: usize,
    /// Of each source.
    pub sizes: &'a [usize],
    /// Each source's share before any row is seen, in proportion.
    pub prior: &'a [f64],
    /// The independent units that the held-out rows make up.
    pub units: usize,
}

/// Held-out predictions of several sources, for the same rows.
pub(crate) struct Stacking {
    /// For each source, `[rows, outputs]`.
    outputs: Vec<Vec<f64>>,
    targets: Targets,
    /// Each counted once, however many passes predict it.
    rows: usize,
}

fn outputs_of(predicted: &Predicted) -> Vec<f64> {
    match predicted {
        Predicted::Probabilities { values, .. } => {
            values.iter().map(|value| value.max(LEAST_PROBABILITY).ln().into()).collect()
        }
        Predicted::Numbers(values) => values.clone(),
    }
}

/// The loss that is left after temperature scaling.
pub(crate) fn calibrated_loss(predicted: &Predicted, targets: &Targets) -> f64 {
    let stacking = Stacking { outputs: vec![outputs_of(predicted)], targets: targets.clone(), rows: targets.rows() };
    let Blend { factors, offsets } = stacking.calibrate(vec![1.0]);
    let scaled =
        stacking.outputs[0].iter().zip(offsets.iter().cycle()).map(|(output, offset)| factors[0] * output + offset);
    stacking.loss(&scaled.collect::<Vec<_>>())
}

impl Blend {
    /// `sources` are predictions for the same rows, one for each factor.
    pub fn apply(&self, sources: &[&Predicted], rows: &[u32]) -> Predicted {
        let width = self.offsets.len();
        let mut sums = self.offsets.repeat(rows.len());
        for (source, &factor) in sources.iter().zip(&self.factors).filter(|(_, factor)| **factor != 0.0) {
            sums.iter_mut().zip(outputs_of(&source.pick(rows))).for_each(|(sum, output)| *sum += factor * output);
        }
        match sources[0] {
            Predicted::Numbers(_) => Predicted::Numbers(sums),
            Predicted::Probabilities { .. } => {
                let logits = sums.into_iter().map(|logit| logit as f32).collect();
                Predicted::Probabilities { values: softmax(logits, width), classes: width }
            }
        }
    }
}

impl Stacking {
    /// `sources` has each source's passes, which all predict the rows of `targets`. Only `rows` of them are used.
    pub fn new(sources: &[Vec<&Predicted>], targets: &Targets, rows: &[u32]) -> Self {
        let rows_per_pass = (MOST_CELLS / targets.outputs()).max(FEWEST_ROWS);
        let passes = sources[0].len().min(rows_per_pass.div_ceil(rows.len().max(1)));
        let rows: Vec<u32> = thinned(rows, rows_per_pass).collect();
        let outputs =
            |source: &Vec<&Predicted>| source[..passes].iter().flat_map(|pass| outputs_of(&pass.pick(&rows))).collect();
        Self {
            outputs: sources.iter().map(outputs).collect(),
            targets: targets.pick(&rows.repeat(passes)),
            rows: rows.len(),
        }
    }

    /// The summed log-loss or squared error.
    fn loss(&self, outputs: &[f64]) -> f64 {
        match &self.targets {
            Targets::Numbers(values) => {
                values.iter().zip(outputs).map(|(value, output)| (value - output).powi(2)).sum()
            }
            Targets::Classes(classes) => {
                let of_row = |(logits, &label): (&[f64], &u32)| {
                    let largest = logits.iter().copied().fold(f64::MIN, f64::max);
                    let total: f32 = logits.iter().map(|logit| ((logit - largest) as f32).exp()).sum();
                    f64::from(total.ln()) + largest - logits[label as usize]
                };
                outputs.chunks(classes.count).zip(&classes.labels).map(of_row).sum()
            }
        }
    }

    fn sum(&self, factors: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.outputs[0].len()];
        for (outputs, &factor) in self.outputs.iter().zip(factors).filter(|(_, factor)| **factor != 0.0) {
            sums.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += factor * output);
        }
        sums
    }

    /// The slope of [`Self::loss`] along each source's factor.
    fn slopes(&self, mut outputs: Vec<f64>) -> Vec<f64> {
        match &self.targets {
            Targets::Numbers(values) => {
                outputs.iter_mut().zip(values).for_each(|(output, value)| *output = 2.0 * (*output - value));
            }
            Targets::Classes(classes) => {
                let probabilities = softmax(outputs.iter().map(|&logit| logit as f32).collect(), classes.count);
                outputs = probabilities.into_iter().map(f64::from).collect();
                outputs
                    .chunks_mut(classes.count)
                    .zip(&classes.labels)
                    .for_each(|(row, &label)| row[label as usize] -= 1.0);
            }
        }
        self.outputs.iter().map(|source| dot(source, &outputs)).collect()
    }

    /// The best shares among all the sources, and then among the weightiest that the budget allows.
    pub fn select(&self, budget: Budget) -> Blend {
        let shares = self.shares(budget.prior, budget.units);
        let mut ranked: Vec<usize> = (0..shares.len()).collect();
        ranked.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        let mut prior = vec![0.0; shares.len()];
        let mut members = 0;
        let mut parameters = 0;
        for source in ranked {
            let has_room = members < budget.members && parameters + budget.sizes[source] <= budget.parameters;
            if members == 0 || (has_room && shares[source] >= LEAST_SHARE) {
                prior[source] = budget.prior[source];
                members += 1;
                parameters += budget.sizes[source];
            }
        }
        self.calibrate(self.shares(&prior, budget.units))
    }

    /// The shares with the least sum of their loss and their divergence from `prior`, by exponentiated gradient.
    fn shares(&self, prior: &[f64], units: usize) -> Vec<f64> {
        let normalised =
            |shares: Vec<f64>| Vec::from_iter(shares.iter().map(|share| share / shares.iter().sum::<f64>()));
        let prior = normalised(prior.to_vec());
        // Makes the loss a mean negative log-likelihood.
        let scale = match &self.targets {
            Targets::Classes(classes) => classes.labels.len() as f64,
            Targets::Numbers(_) => 2.0 * self.outputs.iter().map(|one| self.loss(one)).fold(f64::MAX, f64::min),
        };
        let pull = PRIOR_UNITS / units as f64;
        let log_ratio = |share: f64, source: usize| if share > 0.0 { (share / prior[source]).ln() } else { 0.0 };
        let objective = |shares: &[f64]| {
            let divergence: f64 =
                shares.iter().enumerate().map(|(source, &share)| share * log_ratio(share, source)).sum();
            self.loss(&self.sum(shares)) / scale + pull * divergence
        };
        let mut shares = prior.clone();
        let mut least = objective(&shares);
        let mut rate = 1.0;
        for _ in 0..DESCENT_STEPS {
            let slopes = self.slopes(self.sum(&shares)).into_iter().zip(&shares).enumerate();
            let slopes: Vec<f64> =
                slopes.map(|(source, (slope, &share))| slope / scale + pull * log_ratio(share, source)).collect();
            let centre = dot(&slopes, &shares);
            let moved = |rate: f64| {
                let factors = slopes.iter().map(|slope| (rate * (centre - slope)).clamp(-10.0, 10.0).exp());
                normalised(shares.iter().zip(factors).map(|(share, factor)| share * factor).collect())
            };
            let better = (0..MOST_HALVINGS).find_map(|_| {
                let trial = moved(rate);
                let value = objective(&trial);
                rate *= if value < least { 2.0 } else { 0.5 };
                (value < least).then_some((trial, value))
            });
            let Some((trial, value)) = better else { break };
            let gain = least - value;
            shares = trial;
            least = value;
            if gain < LEAST_GAIN {
                break;
            }
        }
        shares
    }

    /// Temperature scaling (Guo et al. 2017) of a sum with these shares, and for two classes an offset as well (Platt
    /// 1999), by Newton's method. Numbers are left as they are.
    pub fn calibrate(&self, shares: Vec<f64>) -> Blend {
        let mut offsets = vec![0.0; self.targets.outputs()];
        let Targets::Classes(classes) = &self.targets else { return Blend { factors: shares, offsets } };
        let logits = self.sum(&shares);
        // As Platt does, allow for one mistake that these rows do not show. Else rows with none would ask for certainty.
        let doubt = 1.0 / (self.rows + 2) as f64;
        let mut factor = 1.0;
        for _ in 0..NEWTON_STEPS {
            let mut newton = Newton::from_prior(factor, offsets[0]);
            let scaled =
                logits.iter().zip(offsets.iter().cycle()).map(|(logit, offset)| (factor * logit + offset) as f32);
            let probabilities = softmax(scaled.collect(), classes.count);
            let rows = probabilities.chunks(classes.count).zip(logits.chunks(classes.count)).zip(&classes.labels);
            rows.for_each(|((probabilities, logits), &label)| newton.add(probabilities, logits, label as usize, doubt));
            let [factor_step, offset_step] = newton.step(classes.count == 2);
            // A step is held short, since the loss is far from quadratic where predictions are sure.
            factor = (factor - factor_step).clamp(factor / 2.0, factor * 2.0).clamp(LEAST_FACTOR, MOST_FACTOR);
            offsets[0] -= offset_step.clamp(-1.0, 1.0);
        }
        Blend { factors: shares.into_iter().map(|share| share * factor).collect(), offsets }
    }
}

/// The log-loss's slopes and curvatures along the factor on the logits, and an offset on the first class's.
struct Newton {
    factor_slope: f64,
    offset_slope: f64,
    factor_curvature: f64,
    offset_curvature: f64,
    cross_curvature: f64,
}

impl Newton {
    fn from_prior(factor: f64, offset: f64) -> Self {
        Self {
            factor_slope: PRIOR_ROWS * (factor - 1.0),
            offset_slope: PRIOR_ROWS * offset,
            factor_curvature: PRIOR_ROWS,
            offset_curvature: PRIOR_ROWS,
            cross_curvature: 0.0,
        }
    }

    /// `doubt` is the share of the row that counts for the likeliest other class.
    fn add(&mut self, probabilities: &[f32], logits: &[f64], label: usize, doubt: f64) {
        let others = (0..logits.len()).filter(|&class| class != label);
        let rival = others.max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(label);
        let weighted = || probabilities.iter().map(|&probability| f64::from(probability)).zip(logits);
        let expected: f64 = weighted().map(|(probability, logit)| probability * logit).sum();
        let first = f64::from(probabilities[0]);
        self.factor_slope += expected - (1.0 - doubt) * logits[label] - doubt * logits[rival];
        self.offset_slope += first - (1.0 - doubt) * f64::from(label == 0) - doubt * f64::from(rival == 0);
        self.factor_curvature +=
            weighted().map(|(probability, logit)| probability * (logit - expected).powi(2)).sum::<f64>();
        self.offset_curvature += first * (1.0 - first);
        self.cross_curvature += first * (logits[0] - expected);
    }

    fn step(&self, moves_offset: bool) -> [f64; 2] {
        if !moves_offset {
            return [self.factor_slope / self.factor_curvature, 0.0];
        }
        let determinant = self.factor_curvature * self.offset_curvature - self.cross_curvature.powi(2);
        [
            (self.offset_curvature * self.factor_slope - self.cross_curvature * self.offset_slope) / determinant,
            (self.factor_curvature * self.offset_slope - self.cross_curvature * self.factor_slope) / determinant,
        ]
    }
}
