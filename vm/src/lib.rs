//! The host side of perfsieve. docs/architecture.md is the map.

pub mod assets;
pub mod bench;
pub mod cache;
pub mod commands;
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
pub mod series;
pub mod setup;
pub mod source;
pub mod tree;
pub mod userspace;
pub mod verdict;
