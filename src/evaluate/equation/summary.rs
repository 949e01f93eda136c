//! How an equation was fitted, or why it could not be, in plain words.

use super::{MOST_COEFFICIENTS, Outcomes, Regression};
use crate::model::Estimator;
use crate::wording::{counted, listed, quoted};

/// The usual rule for logistic regression (Peduzzi et al. 1996).
const ROWS_OF_RAREST_CLASS_PER_TERM: usize = 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error(
        "There is no equation: it would have {coefficients} coefficients, and at most {} are given.",
        MOST_COEFFICIENTS
    )]
    TooLong { coefficients: usize },
    #[error("There is no equation: {rows} rows are too few to fix {coefficients} coefficients without a penalty.")]
    TooFewRows { coefficients: usize, rows: usize },
    #[error("There is no equation: its rows hold only one class.")]
    OneClass,
    #[error("There is no equation: without a penalty, the fit does not settle on finite coefficients.")]
    Unstable,
}

impl Regression<'_> {
    pub(super) fn summary(&self) -> String {
        let terms = &self.design.terms;
        let left_out = &self.design.left_out;
        let mut sentences = vec![self.method(), self.intervals()];
        if self.solution.estimator == Estimator::Firth {
            sentences.push(
                "The inputs settle the class of some rows perfectly, as a rare level can, so Firth's correction keeps \
                 the coefficients finite; the intervals of the largest are rough."
                    .into(),
            );
        }
        if terms.iter().any(|term| term.blank.fill.is_some()) {
            sentences.push(
                "A missing number counts as its column's median (0 in a column of 0 and 1), and adds the coefficient \
                 of `(missing)`."
                    .into(),
            );
        }
        if !left_out.is_empty() {
            sentences.push(format!("Left out, as constant or fixed by earlier inputs: {}.", listed(left_out)));
        }
        if let Some(Outcomes { fewest_rows, .. }) = self.outcomes
            && fewest_rows < ROWS_OF_RAREST_CLASS_PER_TERM * terms.len()
        {
            sentences.push(format!(
                "The rarest class has {} for {}, so the coefficients are uncertain.",
                counted(fewest_rows, "row"),
                counted(terms.len(), "input")
            ));
        }
        sentences.join(" ")
    }

    fn method(&self) -> String {
        let dataset = self.design.dataset;
        let rows = match self.design.rows.len() {
            all if all == dataset.own_rows => format!("all {all} rows"),
            some => format!("a sample of {some} of the {} rows, to bound its time", dataset.own_rows),
        };
        let Some(Outcomes { reference, others, .. }) = &self.outcomes else {
            return format!("Least squares for {}, fitted on {rows}.", quoted(&dataset.schema.target));
        };
        let reference = quoted(&self.class_name(*reference));
        let (method, class) = match others[..] {
            [only] => ("Logistic", quoted(&self.class_name(only))),
            _ => ("Multinomial logistic", "each class".into()),
        };
        format!("{method} regression for the log-odds of {class} against {reference}, fitted on {rows}.")
    }

    fn intervals(&self) -> String {
        let dataset = self.design.dataset;
        if dataset.units.are_rows() {
            let spread = if self.outcomes.is_none() { ", with errors of equal spread" } else { "" };
            return format!("The 95% intervals take the rows as independent{spread}.");
        }
        let units = dataset.units.pick(&self.design.rows).summary();
        match &self.clusters {
            None => format!("It has no intervals: they need more independent units than {units}."),
            Some(clusters) if clusters.has_concentrated_term() => format!(
                "The 95% intervals are cluster-robust, over {units}; an input that varies in few of them has a wider one, or none."
            ),
            Some(_) => format!("The 95% intervals are cluster-robust, over {units}."),
        }
    }
}
