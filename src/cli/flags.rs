//! The library's errors in the command's own terms.

use trainer::{Argument, Config, Error, Result};

pub fn message(error: &Error) -> String {
    match error {
        Error::Argument { argument, problem } => format!("{}: {problem}", flag(*argument)),
        Error::Folder { .. } => format!("{error} with --out"),
        _ => error.to_string(),
    }
}

fn flag(argument: Argument) -> String {
    let flag = match argument {
        Argument::Carried => "--keep",
        Argument::Subgroups => "--by",
        Argument::Against => "--against",
        Argument::FirstBlock => "--x",
        Argument::SecondBlock => "--y",
        Argument::Blocks => "--x, --y",
        named_alike => return format!("--{named_alike}"),
    };
    flag.into()
}

pub fn apply_overrides(config: &mut Config, assignments: &[String]) -> Result<()> {
    let with_flag = |error| match error {
        Error::Syntax { origin, problem } => Error::Syntax { origin: format!("--set {origin}"), problem },
        other => other,
    };
    assignments.iter().try_for_each(|assignment| config.set(assignment).map_err(with_flag))
}
