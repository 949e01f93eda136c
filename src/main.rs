//! The `trainer` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    trainer::run_command_line(std::env::args_os()).into()
}
