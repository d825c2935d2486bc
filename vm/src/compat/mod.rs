//! What version 0.1 exported and the runner no longer uses itself, or keeps elsewhere.
//!
//! Each module here is re-exported by its namesake. Nothing else may use it.

#![allow(deprecated, reason = "the shims name each other")]

pub(crate) mod bench;
pub(crate) mod commands;
pub(crate) mod kernel;
pub(crate) mod machine;
pub(crate) mod run;
pub(crate) mod series;
mod tools;
pub(crate) mod verdict;
