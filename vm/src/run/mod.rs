//! Runs the suite, or one command, on a kernel: the stages of the runner joined together.

mod attempt;
mod boots;
pub mod command;
mod decode;
pub(crate) mod describe;
mod fleet;
pub(crate) mod history;
mod ledger;
mod processes;
pub(crate) mod programme;
mod stint;
pub mod suite;
pub mod terminal;

pub use crate::compat::run::{folder, options};
