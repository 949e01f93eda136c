//! What `trainer cca` prints.

use std::fmt::{self, Display, Formatter};

use super::{TOP_ROWS, grids, notes, paragraph};
use crate::cca::{BlockAnalysis, CcaAnalysis, FTest};
use crate::dataset::Unit;
use crate::report::grid::Grid;
use crate::report::numerals::figure;
use crate::wording::counted;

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
