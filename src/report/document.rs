//! A report's parts, and drawing them as one HTML file that needs no network. The template engine escapes all text.

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use super::charts::Figure;
use super::grid::Grid;
use crate::Note;

/// In all text but a table's cells, backticks set a name apart.
#[derive(Serialize)]
pub(super) struct Document {
    pub title: String,
    /// What comes before the first heading.
    pub opening: Blocks,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub(super) struct Section {
    anchor: &'static str,
    heading: &'static str,
    blocks: Blocks,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
enum Block {
    /// The finding that the page is about.
    Verdict(String),
    /// A reason to doubt it.
    Warning(String),
    Text(String),
    Aside(String),
    Equation(Vec<String>),
    /// Side by side, where there is room.
    Figures {
        table: Option<Grid>,
        figures: Vec<Figure>,
    },
    /// Figures under a control that hides the cuts of later layers.
    Layered {
        layers: usize,
        figures: Vec<Figure>,
    },
    Table(Grid),
}

/// Each method adds what it is given, which may be nothing.
#[derive(Default, Serialize)]
pub(super) struct Blocks(Vec<Block>);

impl Blocks {
    fn with(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.0.extend(blocks);
        self
    }

    pub fn verdict(self, text: String) -> Self {
        self.with([Block::Verdict(text)])
    }

    pub fn warnings(self, texts: impl IntoIterator<Item = String>) -> Self {
        self.with(texts.into_iter().map(Block::Warning))
    }

    pub fn text(self, paragraphs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(paragraphs.into_iter().map(|text| Block::Text(text.into())))
    }

    pub fn notes<'a>(self, notes: impl IntoIterator<Item = &'a Note>) -> Self {
        self.with(notes.into_iter().map(|note| Block::Aside(format!("Note: {note}"))))
    }

    pub fn equation(self, terms: Option<Vec<String>>) -> Self {
        self.with(terms.map(Block::Equation))
    }

    pub fn figures(self, figures: impl IntoIterator<Item = Option<Figure>>) -> Self {
        self.beside(None, figures)
    }

    /// A narrow table takes the first place among figures.
    pub fn beside(self, table: Option<Grid>, figures: impl IntoIterator<Item = Option<Figure>>) -> Self {
        let figures: Vec<Figure> = figures.into_iter().flatten().collect();
        if figures.is_empty() { self.tables([table]) } else { self.with([Block::Figures { table, figures }]) }
    }

    pub fn layered(self, layers: usize, figures: Vec<Figure>) -> Self {
        if layers == 0 || figures.is_empty() {
            return self.figures(figures.into_iter().map(Some));
        }
        self.with([Block::Layered { layers, figures }])
    }

    pub fn tables(self, grids: impl IntoIterator<Item = Option<Grid>>) -> Self {
        self.with(grids.into_iter().flatten().map(Block::Table))
    }

    /// `None` if there is nothing to head.
    pub fn under(self, anchor: &'static str, heading: &'static str) -> Option<Section> {
        (!self.0.is_empty()).then_some(Section { anchor, heading, blocks: self })
    }
}

impl Document {
    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        let blocks = self.opening.0.iter().chain(self.sections.iter().flat_map(|section| &section.blocks.0));
        blocks.flat_map(|block| match block {
            Block::Figures { figures, .. } | Block::Layered { figures, .. } => figures.as_slice(),
            _ => &[],
        })
    }

    pub fn html(&self) -> String {
        let values = context! { page => Serde(self), style => include_str!("page.css") };
        // The name's extension turns on escaping.
        let html = Environment::new().render_named_str("page.html", include_str!("page.html"), values);
        html.expect("the template is valid")
    }
}
