//! A module a command.

pub mod bench;
pub mod build;
pub mod clean;
pub mod dist;
pub mod doctor;
pub(crate) mod options;
mod output;
pub(crate) mod series;
pub mod vm_run;
pub mod vm_test;
