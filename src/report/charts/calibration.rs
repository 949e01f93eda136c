//! Whether predictions can be taken at their word, what acting on them is worth, and for whom they hold.

use super::{Figure, USUAL_HEIGHT};
use crate::evaluate::{Measure, Statistic, Subgroup, Subgroups};
use crate::report::canvas::{Axis, GREY, INK, Layout, Mark, Ticks};
use crate::report::performance::Performance;
use crate::report::prose;
use crate::task::CalibrationBin;
use crate::wording::quoted;

/// A decision curve is cut off this far under zero, as a share of its height.
const DEPTH_SHOWN: f64 = 0.2;

pub(in crate::report) fn calibration(performance: &Performance) -> Option<Figure> {
    let Performance { model, rows, curves, .. } = performance;
    let mut series: Vec<&[CalibrationBin]> = curves.iter().map(|one| one.calibration.as_slice()).collect();
    if series.is_empty() {
        series.push(&performance.validation?.calibration);
    }
    let own = series.first().copied().filter(|bins| !bins.is_empty())?;
    let (labels, meaning) = match (performance.binary, performance.classes) {
        (_, []) => (["mean prediction", "mean observed"], "the mean that was observed".into()),
        (Some(rates), _) => {
            (["predicted probability", "observed share"], format!("the share that were {}", quoted(&rates.positive)))
        }
        (None, _) => (["probability of the predicted class", "share right"], "the share that were right".into()),
    };
    let points = series.iter().copied().flatten().flat_map(|bin| [bin.stated, bin.observed]);
    let values: Vec<f64> = points.chain(own.iter().filter_map(|bin| bin.interval).flatten()).collect();
    let ends = [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
    let [x, y] = labels.map(|label| Axis::around(label, ends, Ticks::Numbers));
    let layout = Layout::new(USUAL_HEIGHT, x, y).with_series(curves.iter().map(|one| prose::label(&one.name)));
    let svg = layout.draw(|canvas| {
        canvas.dashes(ends.map(|end| [end; 2]), GREY);
        canvas.band(own.iter().filter_map(|bin| Some((bin.stated, bin.interval?))), Mark::nth(0));
        for (index, bins) in series.iter().enumerate().rev() {
            let points = || bins.iter().map(|bin| [bin.stated, bin.observed]);
            canvas.curve(points(), Mark::nth(index));
            canvas.marks(Mark::nth(index), points(), 32, 1.0);
        }
    });
    let band = if own.iter().any(|bin| bin.interval.is_some()) {
        format!(" The band is 95%, for {model}.")
    } else {
        String::new()
    };
    let caption = format!(
        "Calibration on {rows}, grouped by their prediction: what was predicted, against {meaning}. The diagonal is ideal.{band}"
    );
    Some(Figure::new("calibration", caption, svg))
}

pub(in crate::report) fn decision_curve(performance: &Performance) -> Option<Figure> {
    let curve = &performance.validation?.decision_curve;
    let ends = [curve.first()?.threshold, curve.last()?.threshold];
    let top = curve.iter().flat_map(|point| [point.model, point.treat_all]).fold(0.0, f64::max);
    let x = Axis::around("threshold", ends, Ticks::Numbers);
    let y = Axis::around("net benefit", [-DEPTH_SHOWN * top, top], Ticks::Numbers);
    let [model, all, none] = [Mark::nth(0).colour, Mark::nth(1).colour, INK].map(Mark::line);
    let layout = Layout::new(USUAL_HEIGHT, x, y)
        .with_entry(model, "the model")
        .with_entry(all, "flag every row")
        .with_entry(none, "flag none");
    let svg = layout.draw(|canvas| {
        canvas.curve(ends.map(|end| [end, 0.0]), none);
        canvas.curve(curve.iter().map(|point| [point.threshold, point.treat_all]), all);
        canvas.curve(curve.iter().map(|point| [point.threshold, point.model]), model);
    });
    let caption = format!(
        "The decision curve of {} on {}. Higher is better: the model is worth using at thresholds where it lies above both other lines.",
        performance.model, performance.rows
    );
    Some(Figure::new("decision-curve", caption, svg))
}

pub(in crate::report) fn subgroups(performance: &Performance, by: &Subgroups, statistic: Statistic) -> Option<Figure> {
    let whole = performance.validation?.measure(statistic)?.value;
    let rows: Vec<(&Subgroup, &Measure)> =
        by.groups.iter().filter_map(|group| Some((group, prose::measure_of(group, statistic)?))).collect();
    rows.first()?;
    let values = rows.iter().flat_map(|(_, measure)| measure.interval.unwrap_or([measure.value; 2]));
    let ticks = if statistic == Statistic::Accuracy { Ticks::Percent } else { Ticks::Numbers };
    let x = Axis::around(&statistic.to_string(), values.chain([whole]), ticks);
    let y = Axis::names("", rows.iter().map(|(group, _)| &group.level));
    let svg = Layout::new(24 * rows.len().max(3) as u32, x, y).draw(|canvas| {
        canvas.dashes([[whole, 0.0], [whole, rows.len() as f64]], GREY);
        for (index, (_, measure)) in rows.iter().enumerate() {
            let y = (rows.len() - index) as f64 - 0.5;
            canvas.curve(measure.interval.into_iter().flatten().map(|end| [end, y]), Mark::nth(0));
            canvas.marks(Mark::nth(0), [[measure.value, y]], 45, 1.0);
        }
    });
    let caption = format!(
        "{} by {}, with 95% intervals; {} is better. The dashed line is the whole table's.",
        prose::capitalised(&statistic.to_string()),
        quoted(&by.column),
        statistic.ideal()
    );
    let name: String = statistic.to_string().to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
    Some(Figure::new(&format!("subgroups-{name}"), caption, svg))
}
