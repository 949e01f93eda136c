//! Where predicted classes and probabilities are right and wrong.

use plotters::style::WHITE;

use super::{Figure, USUAL_HEIGHT};
use crate::report::canvas::{Axis, BLUE, GREY, INK, Layout, Mark, Ticks, tint};
use crate::report::performance::Performance;
use crate::report::{prose, tables};

/// With more classes, empty cells are left blank.
const MOST_CLASSES_WITH_ZEROS: usize = 10;
/// A cell with more than this share of its row is too dark for black figures.
const DARK_SHARE: f64 = 0.55;

pub(in crate::report) fn confusion(performance: &Performance) -> Option<Figure> {
    let counts = Some(&performance.confusion.counts).filter(|counts| counts.len() <= tables::MOST_CLASSES)?;
    let classes = counts.len();
    let digits = counts.iter().flatten().max()?.to_string().len();
    let text_size = ((600 / (classes * digits)).min(340 / classes) as u32).min(18);
    let [across, down] = ["predicted", "true"].map(|label| Axis::names(label, performance.classes));
    let svg = Layout::new((50 * classes as u32).clamp(200, 360), across, down).without_grid().draw(|canvas| {
        for (truth, row) in counts.iter().enumerate() {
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
    let caption = format!("{}. Shading is the share of each true class.", performance.confusion.title);
    Some(Figure::new("confusion", caption, svg))
}

pub(in crate::report) fn roc(performance: &Performance) -> Option<Figure> {
    let curves = performance.curves;
    curves.first().filter(|own| !own.roc.is_empty())?;
    let [x, y] =
        ["false positive rate", "true positive rate"].map(|label| Axis::new(label, [-0.02, 1.02], Ticks::Numbers));
    let layout = Layout::new(USUAL_HEIGHT, x, y).with_series(curves.iter().map(|one| prose::label(&one.name)));
    let svg = layout.draw(|canvas| {
        canvas.dashes([[0.0; 2], [1.0; 2]], GREY);
        for (series, one) in curves.iter().enumerate().rev() {
            let steps = one.roc.len() as f64 - 1.0;
            let points = one.roc.iter().enumerate().map(|(step, &rate)| [step as f64 / steps, f64::from(rate)]);
            canvas.curve([[0.0; 2]].into_iter().chain(points), Mark::nth(series));
        }
    });
    let averaged =
        if performance.classes.len() > 2 { ", each class against the rest and averaged over classes" } else { "" };
    let caption =
        format!("ROC on {}{averaged}. Nearer the top left is better; the diagonal is guessing.", performance.rows);
    Some(Figure::new("roc", caption, svg))
}
