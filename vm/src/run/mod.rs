//! Runs the suite, or one command, on a kernel: the stages of the runner joined together.

pub mod command;
mod decode;
pub(crate) mod describe;
pub mod suite;
pub mod terminal;

pub use crate::compat::run::{folder, options};
