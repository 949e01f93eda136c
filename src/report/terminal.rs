//! `Display` for everything that a command prints.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::grid::Grid;
use super::numerals::{figure, joined, percent};
use super::{prose, tables};
use crate::cca::{BlockAnalysis, CcaAnalysis, FTest};
use crate::config::Task;
use crate::dataset::{Account, ColumnAccount, Role, Unit};
use crate::folder::RESULTS_FILE;
use crate::model::{Body, Member};
use crate::results::Results;
use crate::task::{COVERAGE, Scores};
use crate::wording::{counted, listed, shortened};
use crate::{Evaluation, Model, Note};

const LINE_WIDTH: usize = 100;
const TOP_ROWS: usize = 8;
const MOST_STORIES: usize = 40;
/// Under resubstitution every candidate's confusion matrix is shown, if there are no more than this.
const FEW_CANDIDATES: usize = 10;

/// Breaks lines between words, and indents those after the first.
fn paragraph(out: &mut Formatter, text: &str) -> fmt::Result {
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

/// Columns with the same role and detail share a line, so that a wide table's account stays short.
struct Story<'a> {
    role: Role,
    detail: &'a str,
    columns: Vec<&'a str>,
}

fn stories(columns: &[ColumnAccount]) -> Vec<Story<'_>> {
    let mut stories: Vec<Story> = Vec::new();
    for ColumnAccount { name, role, detail, .. } in columns {
        match stories.iter_mut().find(|story| story.role == *role && story.detail == detail.as_str()) {
            Some(story) => story.columns.push(name),
            None => stories.push(Story { role: *role, detail, columns: vec![name.as_str()] }),
        }
    }
    stories.sort_by_key(|story| story.role as u8);
    stories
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

impl Display for Results {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        prose::correlations(self).iter().try_for_each(|line| writeln!(out, "{line}\n"))?;
        let shows_all = !self.scheme.holds_out()
            && self.candidates.len() <= FEW_CANDIDATES
            && self.classes.len() <= tables::FEW_CLASSES;
        let shown = self.candidates.iter().filter(|one| shows_all || one.name == self.model);
        grids(
            out,
            shown.map(|one| tables::confusion(tables::confusion_title(self, one), &self.classes, &one.confusion)),
        )?;
        let top = |grid: Option<Grid>| grid.map(|grid| grid.first(TOP_ROWS));
        let binary = self.binary.as_ref().map(|scores| tables::binary(&self.model, scores));
        grids(
            out,
            [
                binary,
                top(tables::odds_ratios(self)),
                top(tables::importance(self)),
                tables::interactions(self),
                tables::circle(self),
                tables::scores(self),
            ],
        )?;
        notes(out, &self.notes)?;
        prose::conclusions(self).iter().try_for_each(|line| paragraph(out, line))
    }
}

/// Rows of a name and a value.
fn evaluation_scores(evaluation: &Evaluation) -> Vec<Vec<String>> {
    let scores = evaluation.scores;
    let has_classes = matches!(scores, Scores::Classes(_));
    let task = if has_classes { Task::Classification } else { Task::Regression };
    let further = if has_classes { "calibration error" } else { "R²" };
    let metrics = task.metrics().iter();
    let mut rows: Vec<Vec<String>> =
        metrics.filter_map(|&metric| Some(vec![metric.to_string(), metric.show(scores.get(metric)?)])).collect();
    rows.extend(tables::further_score(scores).map(|score| vec![further.to_string(), score]));
    let coverage = format!("coverage of the {:.0}% intervals", 100.0 * COVERAGE);
    rows.extend(evaluation.coverage.map(|share| vec![coverage, percent(share)]));
    rows
}

impl Display for Evaluation {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let model = shortened(&self.model, 80);
        let title = format!("Scores of {model} on {}", counted(self.rows, "row"));
        let scores = Grid::new(title, ["score", "value"], evaluation_scores(self));
        let binary = self.binary.as_ref().map(|scores| tables::binary(&model, scores));
        grids(out, [Some(scores), tables::confusion("Confusion".into(), &self.classes, &self.confusion), binary])?;
        notes(out, &self.notes)
    }
}

fn layers(member: &Member) -> String {
    joined(member.network.shape.0.iter().copied(), " > ")
}

/// `None` for a single network.
fn members(body: &Body) -> Option<Grid> {
    let total: f64 = body.members.iter().map(|member| f64::from(member.weight)).sum();
    let rows = body.members.iter().map(|member| vec![layers(member), percent(f64::from(member.weight) / total)]);
    (body.members.len() > 1).then(|| Grid::new("Members", ["layers", "share"], rows))
}

impl Display for Model {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let made = self.provenance();
        let body = &self.pipeline.body;
        let build = match &body.members[..] {
            [only] if only.pieces.is_empty() => format!("layers {}", layers(only)),
            [only] => format!("layers {} on pieces of {}", layers(only), counted(self.pipeline.width(), "input")),
            several => format!("a weighted sum of {}", counted(several.len(), "member")),
        };
        let line = format!("{}: {build}, {}", made.name, counted(self.parameters(), "parameter"));
        writeln!(out, "{}", shortened(&line, 1000))?;
        let kind = match self.task() {
            Task::Classification => format!("one of {}", listed(self.classes())),
            Task::Regression if self.has_intervals() => format!("a number, with a {:.0}% interval", 100.0 * COVERAGE),
            Task::Regression => "a number, with no interval".into(),
        };
        paragraph(out, &format!("Predicts {} as {kind}.", listed([&self.schema.target])))?;
        if let Some((positive, threshold)) = self.threshold() {
            writeln!(out, "Says {} from a probability of {threshold}.", listed([positive]))?;
        }
        let rows = counted(made.rows, "row");
        let line =
            format!("Fitted on {rows} by trainer {} on {}, with seed {}.", made.version, made.backend, made.seed);
        writeln!(out, "{}\n", shortened(&line, 200))?;
        let mut inputs: HashMap<&str, Vec<String>> = HashMap::new();
        for feature in &self.schema.features {
            inputs.entry(&feature.name).or_default().extend(feature.input_names());
        }
        let features = self.features().into_iter().map(|column| vec![column.to_owned(), listed(&inputs[column])]);
        let settings = made.settings.as_object().into_iter().flatten();
        // Members have a grid of their own.
        let settings = settings.filter(|(key, value)| !value.is_null() && *key != "members");
        let settings = settings.map(|(key, value)| vec![key.clone(), value.to_string()]);
        let columns = Grid::new("Columns", ["column", "inputs"], features).all_words();
        grids(out, [members(body), Some(columns), Some(Grid::new("Settings", ["key", "value"], settings).all_words())])
    }
}

/// The statistic, F, its degrees of freedom and p.
fn f_test(test: &FTest) -> [String; 4] {
    [
        format!("{:.8}", test.statistic),
        format!("{:.4}", test.f),
        format!("{}, {}", test.df1, (test.df2 * 100.0).round() / 100.0),
        figure(test.p),
    ]
}

fn roots(analysis: &CcaAnalysis) -> Option<Grid> {
    let rows = analysis.correlations.iter().enumerate().map(|(root, rho)| {
        let test = analysis.wilks.get(root).map(f_test).unwrap_or_default();
        let redundancy = [&analysis.x, &analysis.y].map(|block| format!("{:.4}", block.redundancy[root]));
        [(root + 1).to_string(), format!("{rho:.8}")].into_iter().chain(test).chain(redundancy).collect()
    });
    let header = ["root", "correlation", "Wilks", "Rao's F", "df", "p", "redundancy of x", "redundancy of y"];
    Grid::new(format!("Canonical correlations on {}", counted(analysis.rows, "row")), header, rows).unless_empty()
}

/// Of the first `roots` variates of a block.
fn coefficients(block: &BlockAnalysis, side: &str, variate: &str, roots: usize) -> [Option<Grid>; 3] {
    let grid = |title: &str, matrix: &[Vec<f64>]| {
        let header = ["column".to_string()].into_iter().chain((1..=roots).map(|root| format!("{variate}{root}")));
        let rows =
            block.columns.iter().zip(matrix).map(|(name, row)| {
                [name.clone()].into_iter().chain(row[..roots].iter().copied().map(figure)).collect()
            });
        Some(Grid::new(format!("{title} of {side}"), header, rows))
    };
    [
        grid("Raw coefficients", &block.raw_coefficients),
        grid("Standardised coefficients", &block.standardised_coefficients),
        grid("Loadings", &block.loadings),
    ]
}

impl Display for CcaAnalysis {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        grids(out, [roots(self)])?;
        if let Some([trace, f, freedom, p]) = self.pillai.as_ref().map(f_test) {
            writeln!(out, "Pillai's trace {trace}: F({freedom}) = {f}, p = {p}")?;
        }
        if let Some(test) = &self.permutation {
            let shuffles = counted(test.permutations, "shuffle");
            writeln!(out, "Permutation test of Pillai's trace, {shuffles}: p = {}", figure(test.p))?;
        }
        if self.units.unit != Unit::Row && (self.pillai.is_some() || self.permutation.is_some()) {
            paragraph(out, &format!("These tests count {}.", self.units))?;
        }
        writeln!(out)?;
        let shown = self.correlations.len().min(TOP_ROWS);
        grids(out, coefficients(&self.x, "x", "u", shown))?;
        grids(out, coefficients(&self.y, "y", "v", shown))?;
        notes(out, &self.notes)
    }
}
