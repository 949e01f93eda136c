//! The report of a saved model on another table.

use super::document::{Blocks, Document};
use super::performance::Performance;
use super::prose;
use crate::wording::quoted;
use crate::{Evaluation, Note};

impl Evaluation {
    /// The validation as one HTML page, which needs no network.
    pub fn report_html(&self) -> String {
        let performance = Performance::outside(self);
        let (doubts, notes): (Vec<&Note>, Vec<&Note>) = self.notes.iter().partition(|note| prose::casts_doubt(note));
        let opening = Blocks::default()
            .verdict(prose::validation_summary(self, &performance))
            .warnings(doubts.into_iter().map(Note::to_string))
            .text(prose::suggested_threshold(&performance))
            .notes(notes);
        let subgroups = self.by.as_ref().map(|by| performance.subgroups(by)).unwrap_or_default();
        let sections = [
            performance.quality(None).under("quality", "How good the model is"),
            performance.thresholds().under("thresholds", "Choosing a threshold"),
            subgroups.under("subgroups", "Subgroups"),
            Blocks::default().text([prose::validation_method(self)]).under("methods", "Methods"),
        ];
        let title = format!("How well does the model predict {} on this table?", quoted(&self.target));
        Document { title, opening, sections: sections.into_iter().flatten().collect() }.html()
    }
}
