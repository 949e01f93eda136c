//! Where predicted classes and probabilities are right and wrong.

use plotters::style::WHITE;

use super::{Figure, USUAL_HEIGHT};
use crate::evaluate::Curves;
use crate::report::canvas::{Axis, BLUE, Canvas, GREY, INK, Layout, Mark, Ticks, tint};
use crate::report::tables;
use crate::results::Results;

/// With more classes, empty cells are left blank.
const MOST_CLASSES_WITH_ZEROS: usize = 10;
/// A cell with more than this share of its row is too dark for black figures.
const DARK_SHARE: f64 = 0.55;

pub(in crate::report) fn confusion(results: &Results) -> Option<Figure> {
    let model = results.candidate(&results.model).filter(|model| model.confusion.len() <= tables::MOST_CLASSES)?;
    let classes = model.confusion.len();
    let digits = model.confusion.iter().flatten().max()?.to_string().len();
    let text_size = ((680 / (classes * digits)).min(380 / classes) as u32).min(18);
    let [across, down] = ["predicted", "true"].map(|label| Axis::names(label, &results.classes));
    let svg = Layout::new((50 * classes as u32).clamp(200, 400), across, down).without_grid().draw(|canvas| {
        for (truth, row) in model.confusion.iter().enumerate() {
            let total = row.iter().sum::<usize>().max(1);
            let shown = row.iter().enumerate().filter(|(_, count)| **count > 0 || classes <= MOST_CLASSES_WITH_ZEROS);
            for (predicted, &count) in shown {
                let x = predicted as f64;
                let y = (classes - 1 - truth) as f64;
                let share = count as f64 / total as f64;
                let colour = if share > DARK_SHARE { WHITE } else { INK };
                canvas.block([[x, y], [x + 1.0, y + 1.0]], tint(BLUE, share.sqrt()));
                canvas.text([x + 0.5, y + 0.5], 0, &count.to_string(), text_size, colour);
            }
        }
    });
    let caption = tables::confusion_title(results, model) + ". Shading is the share of each true class.";
    Some(Figure::new("confusion", caption, svg))
}

/// A square from 0 to 1 with its diagonal, and something for each featured candidate.
fn against_diagonal(
    results: &Results,
    labels: [&str; 2],
    paint: impl Fn(&mut Canvas, Mark, &Curves),
) -> Option<String> {
    results.curves.first()?;
    let [x, y] = labels.map(|label| Axis::new(label, [-0.02, 1.02], Ticks::Numbers));
    let layout = Layout::new(USUAL_HEIGHT, x, y).with_series(results.curves.iter().map(|curves| &curves.name));
    Some(layout.draw(|canvas| {
        canvas.dashes([[0.0; 2], [1.0; 2]], GREY);
        for (series, curves) in results.curves.iter().enumerate().rev() {
            paint(canvas, Mark::nth(series), curves);
        }
    }))
}

pub(in crate::report) fn roc(results: &Results) -> Option<Figure> {
    let svg = against_diagonal(results, ["false positive rate", "true positive rate"], |canvas, mark, curves| {
        let steps = curves.roc.len() as f64 - 1.0;
        let points = curves.roc.iter().enumerate().map(|(step, &rate)| [step as f64 / steps, f64::from(rate)]);
        canvas.line([[0.0; 2]].into_iter().chain(points), mark.colour, 2);
    })?;
    let averaged =
        if results.classes.len() > 2 { ", each class against the rest and averaged over classes" } else { "" };
    Some(Figure::new("roc", format!("ROC curves on held-out rows{averaged}."), svg))
}

pub(in crate::report) fn calibration(results: &Results) -> Option<Figure> {
    let svg = against_diagonal(results, ["stated probability", "observed frequency"], |canvas, mark, curves| {
        canvas.line(curves.calibration.iter().map(|bin| [bin.stated, bin.observed]), mark.colour, 1);
        for bin in &curves.calibration {
            canvas.marks(mark, [[bin.stated, bin.observed]], 20 + (70.0 * bin.share.sqrt()) as i32, 0.85);
        }
    })?;
    let class = if results.classes.len() > 2 { "predicted" } else { "positive" };
    let caption = format!(
        "Calibration of the {class} class on held-out rows. Larger marks hold more rows; the diagonal is ideal."
    );
    Some(Figure::new("calibration", caption, svg))
}
