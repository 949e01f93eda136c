//! `report.html`: one file that needs no network. The template engine escapes all text.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::canvas::Figure;
use super::{charts, planes, prose, tables};
use crate::results::Results;

/// The page, and the figures in it.
pub(super) fn render(results: &Results) -> (String, Vec<Figure>) {
    let map = charts::map(results);
let scores = charts::scores(results);
let canonical = planes::canonical(results);
    let boundaries = planes::boundaries(results);
let circle = charts::circle(results);
let learning = charts::learning_curves(results);
    let diagnostics: Vec<Figure> = [charts::confusion, charts::roc, charts::calibration, charts::importance]
        .iter()
        .filter_map(|chart| chart(results))
        .collect();
    let binary = results.binary.as_ref().map(|scores| tables::binary(&results.model, scores));
    let layers = results.slice.iter().flat_map(|slice| &slice.panels).map(|(_, partition)| partition.cuts.len()).max();
    let target =
        results.data.columns.iter().find(|column| column.role == crate::Role::Target).map(|column| &column.name);
    let values = context! {
        target => Serde(target),
        conclusions => Serde(prose::conclusions(results)),
        notes => Serde(&results.notes),
        map => Serde(&map),
        scores => Serde(&scores),
        score_table => Serde(tables::scores(results)),
        canonical => Serde(&canonical),
        correlations => Serde(prose::correlations(results)),
        boundaries => Serde(&boundaries),
        slice_note => Serde(planes::slice_note(results)),
        layers => layers.unwrap_or(0),
        geometry_table => Serde(tables::geometry(results)),
        circle => Serde(&circle),
        circle_table => Serde(tables::circle(results)),
        learning => Serde(&learning),
        diagnostics => Serde(&diagnostics),
        diagnostic_tables => Serde([binary, tables::odds_ratios(results)]),
        reading => prose::rows_and_classes(&results.data),
        column_table => Serde(tables::columns(&results.data).unless_empty()),
        reading_notes => Serde(&results.data.notes),
        methods => prose::methods(results),
    };
    // The name's extension turns on escaping.
    let html = Environment::new()
        .render_named_str("report.html", include_str!("report.html"), values)
        .expect("the template is valid");
    let single = [map, scores, canonical, circle, learning].into_iter().flatten();
    (html, single.chain(boundaries).chain(diagnostics).collect())
}
