//! Results as people read them: terminal text, HTML pages, figures, and the run folder's files.

mod canvas;
mod charts;
mod document;
mod files;
mod grid;
mod numerals;
mod page;
mod performance;
mod prose;
mod tables;
mod terminal;
mod validation_page;

pub(crate) use self::files::write_folder;
