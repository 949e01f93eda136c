//! `Display` for everything that a command prints.

mod cca;
mod model;

use std::fmt::{self, Display, Formatter};

use super::grid::Grid;
use super::performance::Performance;
use super::prose;
use super::tables::{self, Story, stories};
use crate::dataset::{Account, Role};
use crate::folder::RESULTS_FILE;
use crate::results::Results;
use crate::wording::listed;
use crate::{Evaluation, Note};

const LINE_WIDTH: usize = 100;
const TOP_ROWS: usize = 8;
const MOST_STORIES: usize = 40;
/// Under resubstitution every candidate's confusion matrix is shown, if there are no more than this.
const FEW_CANDIDATES: usize = 10;

/// Breaks lines between words, and indents those after the first.
pub(super) fn paragraph(out: &mut Formatter, text: &str) -> fmt::Result {
    let mut column = 0;
    for word in text.split(' ') {
        let gap = match column {
            0 => "",
            _ if column + word.chars().count() >= LINE_WIDTH => "\n  ",
            _ => " ",
        };
        column = word.chars().count() + if gap.len() > 1 { 2 } else { column + gap.len() };
        write!(out, "{gap}{word}")?;
    }
    writeln!(out)
}

fn notes(out: &mut Formatter, notes: &[Note]) -> fmt::Result {
    notes.iter().try_for_each(|note| paragraph(out, &format!("Note: {note}")))
}

fn grids(out: &mut Formatter, grids: impl IntoIterator<Item = Option<Grid>>) -> fmt::Result {
    grids.into_iter().flatten().try_for_each(|grid| writeln!(out, "{grid}"))
}

impl Display for Account {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        paragraph(out, &prose::reading(self))?;
        let (left_out, used): (Vec<_>, Vec<_>) =
            stories(&self.columns).into_iter().partition(|story| story.role == Role::LeftOut);
        for stories in [used, left_out] {
            for Story { role, detail, columns } in stories.iter().take(MOST_STORIES) {
                let detail = if detail.is_empty() { String::new() } else { format!(" ({detail})") };
                writeln!(out, "  {:<11} {}{detail}", role.to_string(), listed(columns))?;
            }
            if stories.len() > MOST_STORIES {
                writeln!(out, "  … {RESULTS_FILE} lists the rest")?;
            }
        }
        notes(out, &self.notes)
    }
}

impl Results {
    /// The tables and notes that `Display` begins with.
    pub fn details(&self) -> impl Display {
        fmt::from_fn(|out| details(out, self))
    }

    /// What `Display` ends with: the verdict, any reason to doubt it, and the model to use.
    pub fn answer(&self) -> impl Display {
        let paragraphs = || [prose::verdict(self)].into_iter().chain(prose::doubts(self)).chain(prose::advice(self));
        fmt::from_fn(move |out| paragraphs().try_for_each(|text| paragraph(out, &text)))
    }
}

impl Display for Results {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}\n{}", self.details(), self.answer())
    }
}

fn confusion(performance: &Performance) -> Option<Grid> {
    tables::confusion(&performance.confusion.title, performance.classes, &performance.confusion.counts)
}

fn details(out: &mut Formatter, results: &Results) -> fmt::Result {
    let performance = Performance::held_out(results);
    prose::correlations(results).iter().try_for_each(|line| writeln!(out, "{line}\n"))?;
    let is_small = results.candidates.len() <= FEW_CANDIDATES && results.classes.len() <= tables::FEW_CLASSES;
    if is_small && !results.scheme.holds_out() {
        let each = results.candidates.iter();
        grids(
            out,
            each.map(|one| tables::confusion(&tables::confusion_title(results, one), &results.classes, &one.confusion)),
        )?;
    } else {
        grids(out, [confusion(&performance)])?;
    }
    let top = |grid: Option<Grid>| grid.map(|grid| grid.first(TOP_ROWS));
    grids(
        out,
        [
            tables::thresholds(&performance).or_else(|| tables::error_rates(&performance)),
            top(tables::clearest_coefficients(&results.equation)),
            top(tables::importance(results)),
            tables::interactions(results),
            tables::circle(results),
        ],
    )?;
    tables::narrow_scores(results).iter().try_for_each(|scores| scores.fmt(out))?;
    let mut remarks: Vec<String> = prose::depth_and_width(results).collect();
    remarks.extend(prose::cautions(results).map(|note| format!("Note: {note}")));
    if !remarks.is_empty() {
        writeln!(out)?;
    }
    remarks.iter().try_for_each(|remark| paragraph(out, remark))
}

impl Display for Evaluation {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let performance = Performance::outside(self);
        let subgroups = self.by.as_ref().and_then(|by| tables::subgroups(&performance, by));
        grids(out, [confusion(&performance), tables::thresholds(&performance), tables::error_rates(&performance)])?;
        grids(out, [tables::measures(&performance), subgroups])?;
        paragraph(out, &prose::validation_summary(self, &performance))?;
        prose::suggested_threshold(&performance).iter().try_for_each(|line| paragraph(out, line))?;
        notes(out, &self.notes)
    }
}
