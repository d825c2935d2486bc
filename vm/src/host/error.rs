//! Exit statuses, and how an error chooses one.
//!
//! An error means "no verdict" unless it is marked as a wrong call. A bad kernel is not an error:
//! it is a verdict, which a command returns as [`Status::KernelBad`].

use std::fmt::{self, Display};
use std::panic::{self, UnwindSafe};
use std::process::ExitCode;

use anyhow::{Error, Result};

use crate::host::progress;

pub const STATUS_HELP: &str = "Exit status: 0 as expected, 1 the kernel is bad, \
    2 the call is wrong, 125 no verdict.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    /// A failure, a splat, a panic or a hang.
    KernelBad = 1,
    /// A bad flag, or a missing or malformed file.
    Usage = 2,
    /// A patch does not apply, a build fails or a tool is missing. `git bisect run` skips on it.
    NoVerdict = 125,
}

impl Status {
    pub fn of(error: &Error) -> Status {
        if error.is::<Usage>() { Status::Usage } else { Status::NoVerdict }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        ExitCode::from(status as u8)
    }
}

/// Runs a command and reports its error. A panic is no verdict, or a bisection would blame the
/// kernel for it.
pub fn exit_code_of(command: impl FnOnce() -> Result<ExitCode> + UnwindSafe) -> ExitCode {
    match panic::catch_unwind(command) {
        Ok(Ok(code)) => code,
        Ok(Err(error)) => {
            progress::note(format_args!("error: {error:#}"));
            Status::of(&error).into()
        }
        Err(_) => Status::NoVerdict.into(),
    }
}

/// An error that says that the call is wrong. Added context keeps that meaning.
pub fn usage(message: impl Display) -> Error {
    Error::new(Usage(message.to_string()))
}

pub trait OrUsage<T> {
    /// Like `context`, and marks the error as a wrong call.
    fn or_usage(self, context: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> OrUsage<T> for Result<T, E> {
    fn or_usage(self, context: impl Display) -> Result<T> {
        self.map_err(|error| error.into().context(Usage(context.to_string())))
    }
}

#[derive(Debug)]
struct Usage(String);

impl Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn only_marked_errors_are_wrong_calls_and_context_keeps_the_mark() {
        let marked = Err::<(), _>(anyhow!("cause")).or_usage("file").unwrap_err().context("outer");
        assert_eq!(format!("{marked:#}"), "outer: file: cause");
        assert_eq!(Status::of(&marked), Status::Usage);
        assert_eq!(Status::of(&usage("flag").context("outer")), Status::Usage);
        assert_eq!(Status::of(&anyhow!("build")), Status::NoVerdict);
    }

    #[test]
    fn a_panic_is_no_verdict() {
        assert_eq!(exit_code_of(|| panic!("bug")), Status::NoVerdict.into());
    }
}
