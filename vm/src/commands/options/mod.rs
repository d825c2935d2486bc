//! The groups of options that several commands share. Each becomes a plain value for the stages.

pub(crate) mod fleet;
pub(crate) mod guest;
pub(crate) mod kernel;
pub(crate) mod leaks;
pub(crate) mod machine;
pub(crate) mod run;
pub(crate) mod suite;
pub(crate) mod target;
pub(crate) mod tools;
