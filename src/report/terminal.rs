//! `Display` for everything that a command prints.

use std::fmt::{self, Display, Formatter};

use super::grid::Grid;
use super::prose;
use super::tables::{self, figure};
use crate::cca::{BlockAnalysis, CcaAnalysis, FTest};
use crate::config::Metric;
use crate::dataset::{Account, ColumnAccount, Role};
use crate::results::Results;
use crate::wording::{counted, listed, shortened};
use crate::{Evaluation, Model};

const LINE_WIDTH: usize = 100;
const TOP_ROWS: usize = 8;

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

fn notes(out: &mut Formatter, notes: &[String]) -> fmt::Result {
    notes.iter().try_for_each(|note| paragraph(out, &format!("Note: {note}")))
}

fn grids(out: &mut Formatter, grids: impl IntoIterator<Item = Option<Grid>>) -> fmt::Result {
    grids.into_iter().flatten().try_for_each(|grid| writeln!(out, "{grid}"))
}

impl Display for Account {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        paragraph(out, &prose::rows_and_classes(self))?;
        // Columns with the same story share a line, so that a wide table's account stays short.
        let mut stories: Vec<(&ColumnAccount, Vec<&str>)> = Vec::new();
        for column in &self.columns {
            match stories.iter_mut().find(|(first, _)| (first.role, &first.detail) == (column.role, &column.detail)) {
                Some((_, names)) => names.push(&column.name),
                None => stories.push((column, vec![&column.name])),
            }
        }
        stories.sort_by_key(|(first, _)| first.role as u8);
        let (left_out, used): (Vec<_>, Vec<_>) =
            stories.into_iter().partition(|(first, _)| first.role == Role::LeftOut);
        for stories in [used, left_out] {
            for (ColumnAccount { role, detail, .. }, names) in stories.iter().take(40) {
                let detail = if detail.is_empty() { String::new() } else { format!(" ({detail})") };
                writeln!(out, "  {:<11} {}{detail}", role.to_string(), listed(names))?;
            }
            if stories.len() > 40 {
                writeln!(out, "  … results.json lists the rest")?;
            }
        }
        notes(out, &self.notes)
    }
}

impl Display for Results {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        prose::correlations(self).iter().try_for_each(|line| writeln!(out, "{line}\n"))?;
        let shows_all = self.is_resubstitution() && self.candidates.len() <= 10 && self.classes.len() <= 8;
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
                tables::circle(self),
                tables::scores(self),
            ],
        )?;
        notes(out, &self.notes)?;
        prose::conclusions(self).iter().try_for_each(|line| paragraph(out, line))
    }
}

impl Display for Evaluation {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let scores = [Metric::Accuracy, Metric::BalancedAccuracy, Metric::LogLoss, Metric::Auc].into_iter();
        let scores = scores.filter_map(|metric| Some(vec![metric.to_string(), metric.show(self.scores.get(metric)?)]));
        let scores = scores.chain([vec!["calibration error".into(), format!("{:.3}", self.scores.calibration_error)]]);
        let scores = Grid::new(
            format!("Scores of {} on {}", shortened(&self.model, 80), counted(self.rows, "row")),
            ["score", "value"],
            scores,
        );
        let binary = self.binary.as_ref().map(|scores| tables::binary(&shortened(&self.model, 80), scores));
        grids(out, [Some(scores), tables::confusion("Confusion".into(), &self.classes, &self.confusion), binary])?;
        notes(out, &self.notes)
    }
}

impl Display for Model {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let made = self.provenance();
let sizes = tables::joined(self.classifier.network.shape.0.iter().copied(), " > ");
        let line = format!("{}: layers {sizes}, {}", made.name, counted(self.parameters(), "parameter"));
        writeln!(out, "{}", shortened(&line, 1000))?;
        paragraph(out, &format!("Predicts {} as one of {}.", listed([&self.schema.target]), listed(self.classes())))?;
        if let Some((positive, threshold)) = self.threshold() {
            writeln!(out, "Says {} from a probability of {threshold}.", listed([positive]))?;
        }
        let line = format!(
            "Fitted on {} by trainer {} on {}, with seed {}.",
            counted(made.rows, "row"),
            made.version,
            made.backend,
            made.seed
        );
        writeln!(out, "{}\n", shortened(&line, 200))?;
        let features =
            self.schema.features.iter().map(|feature| vec![feature.name.clone(), listed(feature.input_names())]);
        let settings = made.settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let settings = settings.map(|(key, value)| vec![key.clone(), value.to_string()]);
        grids(
            out,
            [Grid::new("Columns", ["column", "inputs"], features), Grid::new("Settings", ["key", "value"], settings)]
                .map(|grid| Some(grid.all_words())),
        )
    }
}

fn f_test(test: &FTest) -> [String; 4] {
    [
        format!("{:.8}", test.statistic),
        format!("{:.4}", test.f),
        format!("{}, {}", test.df1, (test.df2 * 100.0).round() / 100.0),
        figure(test.p),
    ]
}

impl Display for CcaAnalysis {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let roots = self.correlations.iter().enumerate().map(|(root, rho)| {
            let test = self.wilks.get(root).map(f_test).unwrap_or_default();
            let redundancy = [&self.x, &self.y].map(|block| format!("{:.4}", block.redundancy[root]));
            [(root + 1).to_string(), format!("{rho:.8}")].into_iter().chain(test).chain(redundancy).collect()
        });
        let header = ["root", "correlation", "Wilks", "Rao's F", "df", "p", "redundancy of x", "redundancy of y"];
        grids(
            out,
            [Grid::new(format!("Canonical correlations on {}", counted(self.rows, "row")), header, roots)
                .unless_empty()],
        )?;
        if let Some([trace, f, freedom, p]) = self.pillai.as_ref().map(f_test) {
            writeln!(out, "Pillai's trace {trace}: F({freedom}) = {f}, p = {p}")?;
        }
        if let Some(test) = self.permutation {
            writeln!(
                out,
                "Permutation test of Pillai's trace, {}: p = {}",
                counted(test.permutations, "shuffle"),
                figure(test.p)
            )?;
        }
        writeln!(out)?;
        for (side, variate, BlockAnalysis { columns, raw_coefficients, standardised_coefficients, loadings, .. }) in
            [("x", "u", &self.x), ("y", "v", &self.y)]
        {
            let matrices = [
                ("Raw coefficients", raw_coefficients),
                ("Standardised coefficients", standardised_coefficients),
                ("Loadings", loadings),
            ];
            let shown = self.correlations.len().min(TOP_ROWS);
            grids(
                out,
                matrices.map(|(title, matrix)| {
                    let header =
                        ["column".into()].into_iter().chain((1..=shown).map(|root| format!("{variate}{root}")));
                    let rows = columns.iter().zip(matrix).map(|(name, row)| {
                        [name.clone()].into_iter().chain(row[..shown].iter().copied().map(figure)).collect()
                    });
                    Some(Grid::new(format!("{title} of {side}"), header, rows))
                }),
            )?;
        }
        notes(out, &self.notes)
    }
}
