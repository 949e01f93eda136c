//! The `trainer` command.

mod cli;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use trainer::Error;

fn main() -> ExitCode {
    let arguments = cli::Arguments::parse();
    // Burn and Polars report some faults by panicking. The library turns those into errors, which say it better.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted != "full") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let (message, status) = match std::panic::catch_unwind(|| cli::run(arguments)) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        // The reader of a pipe, such as `head`, has all that it wants.
        Ok(Err(Error::Io { source, .. })) if source.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Ok(Err(error)) => (cli::message(&error), if error.is_usage() { 2 } else { 1 }),
        Err(_) => {
            ("an internal fault stopped trainer; run again with RUST_BACKTRACE=full and report the output".into(), 1)
        }
    };
    let _ = writeln!(io::stderr(), "error: {message}");
    ExitCode::from(status)
}
