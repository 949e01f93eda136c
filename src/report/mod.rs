//! Results as people read them: terminal tables, the HTML page, figures, and the run folder's files.

mod canvas;
mod charts;
mod files;
mod grid;
mod numerals;
mod page;
mod prose;
mod tables;
mod terminal;

pub(crate) use self::files::write_folder;
