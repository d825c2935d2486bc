//! Runs the suite, or one command, on a kernel: the stages of the runner joined together.

pub mod command;
mod decode;
pub mod folder;
pub mod options;
pub mod suite;
pub mod terminal;
