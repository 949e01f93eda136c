//! An experiment's report, in the order of a reader's questions.

use super::document::{Blocks, Document, Section};
use super::performance::Performance;
use super::{charts, prose, tables};
use crate::config::Task;
use crate::results::Results;
use crate::wording::quoted;

impl Results {
    /// The report as one HTML page. Results that were read back from JSON give it without the figures that need single
    /// rows or the training history.
    pub fn report_html(&self) -> String {
        document(self).html()
    }
}

pub(super) fn document(results: &Results) -> Document {
    let performance = Performance::held_out(results);
    let sections = [
        bends(results),
        performance.quality(prose::two_scores(results)).under("quality", "How good the model is"),
        performance.thresholds().under("thresholds", "Choosing a threshold"),
        equation(results),
        depth_and_width(results),
        geometry(results),
        Blocks::default().text(prose::methods(results)).under("methods", "Methods"),
        account(results),
    ];
    Document {
        title: format!("Is a linear model enough for {}?", quoted(prose::target_name(results))),
        opening: answer(results),
        sections: sections.into_iter().flatten().collect(),
    }
}

fn answer(results: &Results) -> Blocks {
    // With no verdict, the scores are all that there is to tell.
    let scores = tables::scores(results).filter(|_| results.verdict.is_none());
    Blocks::default()
        .verdict(prose::verdict(results))
        .warnings(prose::doubts(results))
        .text(prose::advice(results))
        .figures([charts::ladder(results), charts::scores(results)])
        .tables([scores])
        .notes(prose::cautions(results))
}

fn bends(results: &Results) -> Option<Section> {
    let curves = charts::effects(results);
    let heading = if curves.is_empty() || prose::is_straight(results) {
        "What each column does"
    } else {
        "Where the table bends"
    };
    Blocks::default()
        .text(curves.first().and_then(|_| prose::reading_effects(results)))
        .figures(curves.into_iter().map(Some).chain([charts::interactions(results), charts::importance(results)]))
        .under("columns", heading)
}

fn equation(results: &Results) -> Option<Section> {
    let equation = &results.equation;
    Blocks::default()
        .text(prose::equation_summary(equation))
        .text(prose::equation_caution(results))
        .equation(prose::equation_terms(equation, prose::target_name(results)))
        .tables([tables::coefficients(equation)])
        .under("equation", "The linear equation")
}

fn depth_and_width(results: &Results) -> Option<Section> {
    Blocks::default()
        .text(prose::depth_and_width(results))
        .tables([tables::scores(results).filter(|_| results.verdict.is_some())])
        .figures([charts::map(results), charts::losses(results), charts::learning_curves(results)])
        .under("networks", "Depth and width")
}

fn geometry(results: &Results) -> Option<Section> {
    let pictures = &results.pictures;
    let mut panels = charts::slices(results);
    panels.extend(charts::profiles(results));
    let layers = pictures.slice.iter().flat_map(|slice| &slice.panels).map(|panel| panel.drawing.cuts.len()).max();
    let table = tables::geometry(results);
    let introduction = match panels.first() {
        Some(_) => Some(reading_panels(results)),
        None if table.is_none() => None,
        None if pictures.are_known => {
            Some("No slice is drawn: the inputs span no plane, or are too many for CCA.".into())
        }
        None => {
            Some("This page was made from stored results, which hold neither the rows nor the regions to draw.".into())
        }
    };
    Blocks::default()
        .text(introduction)
        .layered(layers.unwrap_or(0), panels)
        .tables([table, tables::circle(results)])
        .text(prose::correlations(results))
        .figures([charts::canonical(results), charts::circle(results).or_else(|| charts::hill(results))])
        .under("geometry", "The exact geometry")
}

fn reading_panels(results: &Results) -> String {
    let lines = if results.task == Task::Classification {
        "Thin lines show where a unit switches on or an input bends, and thick lines where the predicted class changes. Both are computed exactly, not sampled."
    } else if results.pictures.profile.is_some() {
        "With one feature it is a chain of straight pieces, with a kink wherever a unit switches on or the input bends. The kinks are computed exactly, not sampled."
    } else {
        "The shading is the predicted value, and each point has the colour of its observed value. Thin lines show where a unit switches on or an input bends, and thick lines are contours. Both are computed exactly, not sampled."
    };
    let slice = charts::slice_note(results).map(|note| note + " ").unwrap_or_default();
    format!(
        "A ReLU network is linear within each of its regions. {lines} {slice}Each depth is shown by its best network that has few enough regions to draw."
    )
}

fn account(results: &Results) -> Option<Section> {
    Blocks::default()
        .text([prose::reading(&results.data)])
        .tables([tables::columns(&results.data)])
        .notes(&results.data.notes)
        .under("table", "How the table was read")
}
