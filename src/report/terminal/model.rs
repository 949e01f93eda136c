//! What `trainer inspect` prints.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::{grids, paragraph};
use crate::Model;
use crate::config::Task;
use crate::model::{Body, Equation, Member};
use crate::report::grid::Grid;
use crate::report::numerals::{joined, percent};
use crate::report::{prose, tables};
use crate::task::COVERAGE;
use crate::wording::{counted, listed, shortened};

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
        let line = format!("{}: {build}, {}", prose::title(&made.name), counted(self.parameters(), "parameter"));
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
        let columns = Grid::new("Columns", ["column", "inputs"], features).words(2);
        grids(
            out,
            [members(body), Some(columns), Grid::new("Settings", ["key", "value"], settings).words(2).unless_empty()],
        )?;
        self.equation().map_or(Ok(()), |equation| write_equation(out, equation, &self.schema.target))
    }
}

fn write_equation(out: &mut Formatter, equation: &Equation, target: &str) -> fmt::Result {
    writeln!(out, "The linear equation of the training table. It is a separate fit, not this model's own weights.")?;
    prose::equation_summary(equation).iter().try_for_each(|summary| paragraph(out, summary))?;
    for (index, term) in prose::equation_terms(equation, target).iter().flatten().enumerate() {
        writeln!(out, "{}{term}", if index == 0 { "\n" } else { "    " })?;
    }
    writeln!(out)?;
    grids(out, [tables::narrow_coefficients(equation)])
}
