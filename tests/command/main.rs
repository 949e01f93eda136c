//! The `trainer` command, driven as a user drives it. These are one program, so that it is linked only once.

mod applying;
mod backends;
mod cca;
mod checkpoints;
mod columns;
mod contributions;
mod dialects;
mod errors;
mod exports;
mod folders;
mod ladder;
mod library;
mod manual;
mod numbers;
mod paper;
mod promises;
mod reading;
mod reports;
mod sandbox;
mod surveys;
mod systems;
mod time;
mod units;
mod validation;
mod verdicts;
mod workbooks;
