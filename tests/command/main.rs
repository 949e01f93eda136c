//! The `trainer` command, driven as a user drives it. These are one program, so that it is linked only once.

mod applying;
mod backends;
mod cca;
mod columns;
mod dialects;
mod errors;
mod folders;
mod manual;
mod paper;
mod reading;
mod sandbox;
mod verdicts;
