//! The linear model as an equation to quote.

use crate::evaluate::Answer;
use crate::model::{Coefficient, Equation};
use crate::report::numerals::figure;
use crate::results::Results;
use crate::wording::shortened;

/// A longer equation is read more easily from its table.
const MOST_TERMS: usize = 40;
const LONGEST_NAME: usize = 60;

/// How it was fitted, or why there is none.
pub(in crate::report) fn equation_summary(equation: &Equation) -> Option<&str> {
    Some(equation.fit.summary.as_str()).filter(|summary| !summary.is_empty())
}

pub(in crate::report) fn equation_caution(results: &Results) -> Option<&'static str> {
    results.equation.coefficients.first()?;
    (results.verdict.as_ref()?.answer == Answer::NetworkIsBetter)
        .then_some("This table needs more than a linear model, so take each coefficient as a straight line through an effect that may bend.")
}

/// Its left side, and then each term with its sign. `None` unless it is one equation, and short.
pub(in crate::report) fn equation_terms(equation: &Equation, target: &str) -> Option<Vec<String>> {
    let terms = &equation.coefficients;
    let class = &terms.first()?.class;
    if terms.len() > MOST_TERMS || terms.iter().any(|term| term.class != *class) {
        return None;
    }
    let target = shortened(target, LONGEST_NAME);
    let left = match class {
        Some(class) => format!("log-odds({target} = {}) =", shortened(class, LONGEST_NAME)),
        None => format!("{target} ="),
    };
    Some([left].into_iter().chain(terms.iter().map(written)).collect())
}

fn written(term: &Coefficient) -> String {
    if term.is_intercept() {
        return figure(term.estimate);
    }
    let sign = if term.estimate < 0.0 { '-' } else { '+' };
    let input = shortened(&term.input, LONGEST_NAME);
    // Brackets make a level 1 where it holds and 0 elsewhere.
    let input = if input.contains('=') { format!("[{input}]") } else { input };
    format!("{sign} {} × {input}", figure(term.estimate.abs()))
}
