//! The linear equation's coefficients.

use std::collections::{HashMap, HashSet};

use super::{Grid, cell};
use crate::model::{Coefficient, Equation, OddsRatio};
use crate::report::numerals::{alike, figure, short};
use crate::wording::{counted, quoted, significant};

const INTERVAL: &str = "95% interval";
const FILL: &str = "if missing";
const COEFFICIENT: &str = "coefficient";

/// Every term, in the table's order.
pub(in crate::report) fn coefficients(equation: &Equation) -> Option<Grid> {
    grid(
        &format!("All {}", counted(equation.coefficients.len(), "coefficient")),
        equation,
        equation.coefficients.iter().collect(),
    )
}

/// The same, narrow enough for a terminal.
pub(in crate::report) fn narrow_coefficients(equation: &Equation) -> Option<Grid> {
    Some(coefficients(equation)?.without_column("p"))
}

/// The terms that lie the most standard errors from zero, as odds ratios if there are any.
pub(in crate::report) fn clearest_coefficients(equation: &Equation) -> Option<Grid> {
    let clarity = |term: &Coefficient| (term.estimate / term.standard_error.unwrap_or(f64::INFINITY)).abs();
    let mut terms: Vec<&Coefficient> = equation.coefficients.iter().filter(|term| !term.is_intercept()).collect();
    terms.sort_by(|a, b| clarity(b).total_cmp(&clarity(a)));
    let grid = grid("The linear equation's clearest terms", equation, terms)?.without_column("p").without_column(FILL);
    Some(if equation.odds_ratios().is_empty() {
        grid
    } else {
        grid.without_column(COEFFICIENT).without_column(INTERVAL)
    })
}

fn odds_ratio(ratio: &OddsRatio) -> String {
    let show = |value: f64| significant(value, 3);
    let interval = cell(ratio.per_step_interval, |ends| format!(" ({})", ends.map(show).join(" to ")));
    show(ratio.per_step) + &interval
}

/// Of `sex=female`, beside `sex=male`: `female`.
fn reference_level<'a>(input: &str, reference: &'a str) -> &'a str {
    let column = reference.split_inclusive('=').next().filter(|column| input.starts_with(column));
    &reference[column.map_or(0, str::len)..]
}

fn grid(title: &str, equation: &Equation, terms: Vec<&Coefficient>) -> Option<Grid> {
    let ratios = equation.odds_ratios();
    let ratios: HashMap<&str, &OddsRatio> = ratios.iter().map(|ratio| (ratio.input.as_str(), ratio)).collect();
    let had_gaps: HashSet<&str> = terms.iter().filter_map(|term| term.input.strip_suffix("=(missing)")).collect();
    let has_many_classes = terms.iter().any(|term| term.class != terms[0].class);
    let rows = terms.iter().map(|term| {
        let ratio = ratios.get(term.input.as_str()).copied();
        vec![
            term.class.clone().filter(|_| has_many_classes).unwrap_or_default(),
            term.input.clone(),
            cell(term.reference.as_deref(), |reference| reference_level(&term.input, reference).into()),
            figure(term.estimate),
            cell(term.interval, |ends| alike(ends).join(" to ")),
            cell(term.p, |p| if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }),
            cell(ratio, odds_ratio),
            cell(ratio.filter(|_| term.standard_deviation.is_some()), |ratio| short(ratio.step, 1)),
            cell(term.fill.filter(|_| had_gaps.contains(term.input.as_str())), |fill| short(fill, 6)),
        ]
    });
    let header = ["class", "input", "against", COEFFICIENT, INTERVAL, "p", "odds ratio (95% interval)", "per", FILL];
    let title = match &equation.fit.reference_class {
        Some(class) => format!("{title}, with odds against {}", quoted(class)),
        None => title.into(),
    };
    Grid::new(title, header, rows).words(3).unless_empty()
}
