//! The report: one HTML file that needs no network. The template engine escapes all text.

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use super::charts::{self, Figure};
use super::{prose, tables};
use crate::Note;
use crate::config::Task;
use crate::folder::RESULTS_FILE;
use crate::results::Results;

#[derive(Serialize)]
pub(super) struct Figures {
    map: Option<Figure>,
    scores: Option<Figure>,
    effects: Vec<Figure>,
    canonical: Option<Figure>,
    /// Each drawn model on the plane, or along the only feature.
    panels: Vec<Figure>,
    study: Option<Figure>,
    learning: Option<Figure>,
    losses: Option<Figure>,
    diagnostics: Vec<Figure>,
}

impl Figures {
    pub fn new(results: &Results) -> Self {
        let diagnostics = [
            charts::confusion(results),
            charts::roc(results),
            charts::calibration(results),
            charts::predicted(results),
            charts::residuals(results),
            charts::importance(results),
        ];
        Self {
            map: charts::map(results),
            scores: charts::scores(results),
            effects: charts::effects(results),
            canonical: charts::canonical(results),
            panels: charts::slices(results).into_iter().chain(charts::profiles(results)).collect(),
            study: charts::circle(results).or_else(|| charts::hill(results)),
            learning: charts::learning_curves(results),
            losses: charts::losses(results),
            diagnostics: diagnostics.into_iter().flatten().collect(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Figure> {
        let single = [&self.map, &self.scores, &self.canonical, &self.study, &self.learning, &self.losses];
        single.into_iter().flatten().chain(&self.effects).chain(&self.panels).chain(&self.diagnostics)
    }
}

impl Results {
    /// The report as one HTML page. Results that were read back from JSON give it without the figures that need single
    /// rows or the training history.
    pub fn report_html(&self) -> String {
        render(self, &Figures::new(self))
    }
}

fn sentences(notes: &[Note]) -> Vec<String> {
    notes.iter().map(Note::to_string).collect()
}

pub(super) fn render(results: &Results, figures: &Figures) -> String {
    let pictures = &results.pictures;
    let binary = results.binary.as_ref().map(|scores| tables::binary(&results.model, scores));
    let layers = pictures.slice.iter().flat_map(|slice| &slice.panels).map(|panel| panel.drawing.cuts.len()).max();
    let has_classes = results.task == Task::Classification;
    let values = context! {
        target => Serde(prose::target_name(results)),
        has_classes => Serde(has_classes),
        has_pictures => Serde(pictures.are_known),
        has_profile => Serde(pictures.profile.is_some()),
        results_file => Serde(RESULTS_FILE),
        figures => Serde(figures),
        conclusions => Serde(prose::conclusions(results)),
        notes => Serde(sentences(&results.notes)),
        score_table => Serde(tables::scores(results)),
        interaction_table => Serde(tables::interactions(results)),
        correlations => Serde(prose::correlations(results)),
        slice_note => Serde(charts::slice_note(results)),
        layers => layers.unwrap_or(0),
        geometry_table => Serde(tables::geometry(results)),
        circle_table => Serde(tables::circle(results)),
        diagnostic_tables => Serde([binary, tables::odds_ratios(results)]),
        reading => prose::reading(&results.data),
        column_table => Serde(tables::columns(&results.data).unless_empty()),
        reading_notes => Serde(sentences(&results.data.notes)),
        methods => prose::methods(results),
    };
    // The name's extension turns on escaping.
    Environment::new().render_named_str("page.html", include_str!("page.html"), values).expect("the template is valid")
}
