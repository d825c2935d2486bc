pub use crate::commands::series::{Command, run};
