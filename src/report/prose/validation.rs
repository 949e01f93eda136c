//! How good one model is, in sentences.

use crate::Evaluation;
use crate::evaluate::{BinaryScores, Measure, Statistic, Subgroup, Validation};
use crate::report::numerals::percent;
use crate::report::performance::Performance;
use crate::wording::{counted, quoted};

/// A calibration slope, or observed over expected, that is nearer 1 than this is no fault, however well it is measured.
const SLIGHT: f64 = 0.1;

pub(in crate::report) fn measure_of(group: &Subgroup, statistic: Statistic) -> Option<&Measure> {
    group.measures.iter().find(|measure| measure.statistic == statistic)
}

fn with_interval(measure: &Measure) -> String {
    let show = |value: f64| measure.statistic.show(value);
    let interval = measure.interval.map(|ends| format!(" (95% interval {})", ends.map(show).join(" to ")));
    show(measure.value) + &interval.unwrap_or_default()
}

/// What a threshold does, to follow "it". `positives` says which rows are sought.
fn catch(rates: &BinaryScores, positives: &str) -> Option<String> {
    let found = percent(rates.sensitivity?.value);
    let right =
        rates.positive_predictive_value.map(|rate| format!(", and {} of its flags are right", percent(rate.value)));
    Some(format!(
        "finds {found} of {positives} by flagging {} of all rows{}",
        percent(rates.flagged),
        right.unwrap_or_default()
    ))
}

fn positives(performance: &Performance, rates: &BinaryScores) -> String {
    format!("the rows where {} is {}", quoted(performance.target), quoted(&rates.positive))
}

pub(in crate::report) fn suggested_threshold(performance: &Performance) -> Option<String> {
    let suggested = performance.validation?.suggested_threshold.as_ref()?;
    let in_use = performance.binary?;
    Some(format!(
        "At a threshold of {} the model finds only {} of {}. At {}, chosen on {}, it {}.",
        in_use.threshold,
        percent(in_use.sensitivity?.value),
        positives(performance, in_use),
        suggested.threshold,
        performance.rows,
        catch(suggested, "them")?
    ))
}

/// The first word if a ratio is clearly under 1, and the second if it is clearly over.
fn departure(measure: &Measure, [under, over]: [&'static str; 2]) -> Option<&'static str> {
    let [low, high] = measure.interval.filter(|_| (measure.value - 1.0).abs() > SLIGHT)?;
    (high < 1.0).then_some(under).or((low > 1.0).then_some(over))
}

fn calibration(validation: &Validation) -> Option<String> {
    let slope = validation.measure(Statistic::CalibrationSlope)?;
    let level = validation.measure(Statistic::ObservedOverExpected)?;
    let faults = [departure(level, ["too high", "too low"]), departure(slope, ["too extreme", "too cautious"])];
    let faults: Vec<&str> = faults.into_iter().flatten().collect();
    let finding =
        if faults.is_empty() { "show no clear fault".into() } else { format!("are {}", faults.join(" and ")) };
    let [level, slope] = [level, slope].map(|measure| measure.statistic.show(measure.value));
    Some(format!("Its probabilities {finding}: observed over expected is {level}, and the calibration slope {slope}."))
}

/// The answer to "does the model hold on this table?"
pub(in crate::report) fn validation_summary(evaluation: &Evaluation, performance: &Performance) -> String {
    let validation = &evaluation.validation;
    let [chief, ..] = performance.headline();
    let score = validation.measure(chief).or(validation.measures.first()).map(|measure| {
        let rows = counted(evaluation.rows, "row");
        format!("On {rows}, the {} of {} is {}.", measure.statistic, performance.model, with_interval(measure))
    });
    // A suggestion has a sentence of its own on the threshold in use.
    let threshold = performance.binary.filter(|_| validation.suggested_threshold.is_none()).and_then(|rates| {
        Some(format!("At a threshold of {} it {}.", rates.threshold, catch(rates, &positives(performance, rates))?))
    });
    let coverage = validation.measure(Statistic::Coverage).map(|measure| {
        format!(
            "Its {:.0}% intervals hold {} of the true values.",
            100.0 * crate::task::COVERAGE,
            percent(measure.value)
        )
    });
    let sentences: Vec<String> = [score, calibration(validation), threshold, coverage].into_iter().flatten().collect();
    sentences.join(" ")
}

pub(in crate::report) fn validation_method(evaluation: &Evaluation) -> String {
    let calibration =
        if evaluation.binary.is_some() { format!(" {}", super::methods::RISK_MEASURES) } else { String::new() };
    format!(
        "A saved model was applied, with no refitting or recalibration, to {} that had a target, using trainer {}. Intervals count {}.{calibration}",
        counted(evaluation.rows, "row"),
        crate::VERSION,
        evaluation.validation.units
    )
}
