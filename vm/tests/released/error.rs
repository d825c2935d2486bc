use std::fmt::{Debug, Display};
use std::panic::UnwindSafe;
use std::process::ExitCode;

use anyhow::{Error, Result};
use perfsieve::error::{self, OrUsage, Status};

fn items() {
    const _: &str = error::STATUS_HELP;
}

fn status(value: Status)
where
    Status: Clone + Copy + Debug + Eq + PartialEq + Send + Sync,
    ExitCode: From<Status>,
{
    match value {
        Status::Success | Status::KernelBad | Status::Usage | Status::NoVerdict => {}
    }
    const { assert!(Status::Success as u8 == 0) };
    const { assert!(Status::KernelBad as u8 == 1) };
    const { assert!(Status::Usage as u8 == 2) };
    const { assert!(Status::NoVerdict as u8 == 125) };
    let _: fn(&Error) -> Status = Status::of;
}

fn error_exit_code_of(command: impl FnOnce() -> Result<ExitCode> + UnwindSafe) -> ExitCode {
    error::exit_code_of(command)
}

fn error_usage(message: impl Display) -> Error {
    error::usage(message)
}

fn or_usage<T, E: Into<Error>>(
    result: std::result::Result<T, E>,
    context: impl Display,
) -> Result<T> {
    OrUsage::<T>::or_usage(result, context)
}

struct Implementor;

impl OrUsage<()> for Implementor {
    fn or_usage(self, _: impl Display) -> Result<()> {
        Ok(())
    }
}
