//! Reading numbers in the graph from text that may give only a limit, as `<0.26` and `ND` do.

use super::schema::{Element, Graph};
use super::text::{Spelling, any_of};
use crate::table::{Side, UNDETECTED, may_mean_no_data};

/// Each is the name of a value `[rows, 1]`.
pub(super) struct Limited {
    /// A cell at a limit has the limit.
    pub values: String,
    is_below: String,
    is_above: String,
}

impl Limited {
    pub fn is_on(&self, side: Side) -> &str {
        match side {
            Side::Below => &self.is_below,
            Side::Above => &self.is_above,
        }
    }
}

impl Graph {
    /// `undetected` is the value of a cell that states no limit. Text that is no number stops the run, as in `predict`.
    pub fn read_limits(&mut self, cells: &str, undetected: Option<f64>, spelling: &Spelling) -> Limited {
        const UNREADABLE: &str = "unreadable";
        let mut digits = self.replace(cells, None, "", 1);
        for sign in ["<", "≤", ">", "≥", "="] {
            digits = self.replace(&digits, Some(sign), "", 2);
        }
        let point = if spelling.notation.decimal_comma { "," } else { r"\." };
        if spelling.notation.decimal_comma {
            digits = self.replace(&digits, Some(","), ".", 2);
        }
        let number = format!(r"([<≤>≥]=?)?\s*[+-]?(\d+{point}?\d*|{point}\d+)(e[+-]?\d+)?");
        let unstated = format!(r"{}|[<≤]=?\s*[a-z]{{2,4}}", any_of(UNDETECTED));
        let is_number = self.matches(cells, &number);
        let is_unstated = self.matches(cells, &unstated);
        let is_no_data =
            |word: &&str| undetected.is_none() && may_mean_no_data(word) && spelling.notation.has_usual_marks();
        let marks = spelling.marks.iter().map(String::as_str).chain(UNDETECTED.iter().copied().filter(is_no_data));
        let is_missing = self.matches(cells, &any_of(marks));

        // A cast reads as much of a text as it can, so it gets only texts that are numbers throughout, or not at all.
        let mut text = self.text(UNREADABLE);
        let undetected = self.text(&undetected.map_or(UNREADABLE.into(), |value| format!("{value:e}")));
        let missing = self.text("NaN");
        for (condition, chosen) in [(&is_number, &digits), (&is_unstated, &undetected), (&is_missing, &missing)] {
            text = self.apply("Where", &[condition, chosen, &text], None);
        }
        let values = self.cast(&text, Element::Double);
        let is_present = self.apply("Not", &[&is_missing], None);
        let [is_below, is_above] = [format!("{unstated}|[<≤].*"), "[>≥].*".into()].map(|pattern| {
            let has_sign = self.matches(cells, &pattern);
            let is_on = self.apply("And", &[&has_sign, &is_present], None);
            self.upright(&is_on)
        });
        Limited { values: self.upright(&values), is_below, is_above }
    }
}
