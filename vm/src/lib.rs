//! The host side of perfsieve. docs/architecture.md is the map.
//!
//! Use it through the `perfsieve` command. The library is not an API: what version 0.1 exported
//! keeps working, and nothing is added to that.

#![doc(hidden)]

pub mod assets;
pub mod bench;
pub mod cache;
pub mod cli;
pub mod commands;
mod compat;
pub mod digest;
pub mod error;
pub mod files;
pub mod guest;
pub mod host;
pub mod kernel;
pub mod machine;
pub mod patches;
pub mod process;
pub mod progress;
pub mod report;
pub mod run;
mod run_folder;
pub mod series;
pub mod setup;
pub mod source;
mod suite;
mod target;
mod text;
pub mod tree;
pub mod userspace;
pub mod verdict;
mod watch;
